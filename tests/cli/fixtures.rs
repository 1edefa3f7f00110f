//! Each folder in `fixtures/enable` is a project `before`, and the files that differ `after` enable.
//! Their lock files are the golden copies of the current format.
//! With `UPDATE_FIXTURES=1` the `after` files are written anew.

use std::fs;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::support::Sandbox;

pub fn files(folder: &Path) -> Vec<(String, PathBuf)> {
    let paths = WalkDir::new(folder)
        .into_iter()
        .map(Result::unwrap)
        .filter(|entry| entry.file_type().is_file());
    paths
        .map(|entry| {
            (
                entry.path().strip_prefix(folder).unwrap().display().to_string(),
                entry.path().to_owned(),
            )
        })
        .collect()
}

#[test]
#[allow(clippy::disallowed_methods)]
fn enable_writes_the_expected_files_and_uninstall_restores_them() {
    let cases: Vec<_> =
        Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/enable").read_dir().unwrap().collect();
    assert!(!cases.is_empty());
    for case in cases.into_iter().map(|entry| entry.unwrap().path()) {
        let sandbox = Sandbox::new();
        let before = files(&case.join("before"));
        before.iter().for_each(|(name, path)| {
            sandbox.write(&format!("project/{name}"), fs::read(path).unwrap())
        });
        let original = sandbox.tree();

        sandbox.ok("enable --dry-run --offline");
        assert_eq!(sandbox.tree(), original);
        sandbox.ok("enable --offline");
        let lock = (".opencode/mcp-triage.json".to_owned(), PathBuf::new());
        for (name, path) in before.iter().chain([&lock]) {
            let (now, expected) =
                (sandbox.read(&format!("project/{name}")), case.join("after").join(name));
            if std::env::var_os("UPDATE_FIXTURES").is_some()
                && now != fs::read_to_string(path).unwrap_or_default()
            {
                fs::create_dir_all(expected.parent().unwrap()).unwrap();
                fs::write(&expected, &now).unwrap();
            }
            assert_eq!(
                now,
                fs::read_to_string(expected).or(fs::read_to_string(path)).unwrap(),
                "{case:?} {name}"
            );
        }

        let enabled = sandbox.tree();
        for commands in
            [&["enable --offline", "status --check"][..], &["disable", "enable --offline"]]
        {
            commands.iter().for_each(|command| drop(sandbox.ok(command)));
            assert_eq!(sandbox.tree(), enabled, "{case:?} {commands:?}");
        }
        sandbox.ok("uninstall --yes");
        assert_eq!(sandbox.tree(), original, "{case:?}");
    }
}
