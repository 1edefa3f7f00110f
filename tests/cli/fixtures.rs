//! Each folder in `fixtures/enable` is a project `before`, and the files that differ `after` enable.
//! Their lock files are the golden copies of the current format.
//! With `UPDATE_FIXTURES=1` the `after` files are written anew.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use crate::LOCK;
use crate::support::{Sandbox, assert_same_files, files};

/// Each case's folder, with a sandbox that has its project.
fn cases() -> Vec<(PathBuf, Sandbox)> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/enable");
    let mut cases = Vec::new();
    for case in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        let sandbox = Sandbox::new();
        for (name, path) in files(&case.join("before")) {
            sandbox.write(&format!("project/{name}"), fs::read(path).unwrap());
        }
        cases.push((case, sandbox));
    }
    assert!(!cases.is_empty());
    cases
}

/// The files of `folder`, without the plugin and the slash command, which are the same everywhere.
fn texts(folder: &Path) -> BTreeMap<String, String> {
    let mut files = files(folder);
    files.retain(|(name, _)| {
        ![".git/", ".opencode/plugins/", ".opencode/commands/"]
            .iter()
            .any(|skipped| name.starts_with(skipped))
    });
    files.into_iter().map(|(name, path)| (name, fs::read_to_string(path).unwrap())).collect()
}

#[test]
#[allow(clippy::disallowed_methods)]
fn enable_writes_the_expected_files() {
    for (case, sandbox) in cases() {
        sandbox.ok("enable --offline");
        let (before, after) = (texts(&case.join("before")), case.join("after"));
        let mut changed = texts(&sandbox.cwd);
        changed.retain(|name, text| before.get(name) != Some(text));
        // The lock file has the plugin's fingerprint, which each change to `plugin/src` would alter.
        let lock = changed.get_mut(".opencode/mcp-triage.json").unwrap();
        let print = &sandbox.json(LOCK)["ownedFiles"][".opencode/plugins/mcp-triage.js"][0];
        *lock = lock.replace(print.as_str().unwrap(), &"0".repeat(32));
        if std::env::var_os("UPDATE_FIXTURES").is_some() {
            let _ = fs::remove_dir_all(&after);
            for (name, text) in &changed {
                fs::create_dir_all(after.join(name).parent().unwrap()).unwrap();
                fs::write(after.join(name), text).unwrap();
            }
        }
        assert_same_files(&changed, &texts(&after), &case.display().to_string());
    }
}

#[test]
fn enabling_again_gives_the_same_files() {
    for (case, sandbox) in cases() {
        sandbox.ok("enable --offline");
        let enabled = sandbox.tree();
        for commands in [["enable --offline", "status --check"], ["disable", "enable --offline"]] {
            sandbox.ok_all(&commands);
            assert_same_files(&sandbox.tree(), &enabled, &format!("{case:?} {commands:?}"));
        }
    }
}

#[test]
fn uninstall_restores_the_files() {
    for (case, sandbox) in cases() {
        let original = sandbox.tree();
        sandbox.ok_all(&["enable --offline", "uninstall --yes"]);
        assert_same_files(&sandbox.tree(), &original, &case.display().to_string());
    }
}
