//! The installs in `fixtures/released`, whose README says how each was made.

use std::fs;
use std::path::{Path, PathBuf};

use super::{Sandbox, files};

fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/released")
}

pub fn cases() -> Vec<String> {
    let paths = folder().read_dir().unwrap().map(|entry| entry.unwrap().path());
    let paths = paths.filter(|path| path.join("after").is_dir());
    let mut names =
        Vec::from_iter(paths.map(|path| path.file_name().unwrap().display().to_string()));
    names.sort();
    assert!(!names.is_empty());
    names
}

fn copy_of(case: &str, state: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    for (name, path) in files(&folder().join(case).join(state)) {
        sandbox.write(&name, fs::read(path).unwrap());
    }
    sandbox
}

/// The files that the release found.
pub fn before(case: &str) -> Sandbox {
    copy_of(case, "before")
}

/// The files that the release left.
pub fn after(case: &str) -> Sandbox {
    let sandbox = copy_of(case, "after");
    if let Ok(exclude) = fs::read(folder().join(case).join("git-exclude")) {
        sandbox.write("project/.git/info/exclude", exclude);
    }
    let scopes =
        [("project", ".opencode/mcp-triage.json"), ("home/.config/opencode", "mcp-triage.json")];
    for (root, lock) in scopes {
        let lock = format!("{root}/{lock}");
        if !case.starts_with("lock-3") || !sandbox.path(&lock).exists() {
            continue;
        }
        for name in sandbox.json(&lock)["ownedFiles"].as_object().unwrap().keys() {
            let shared = folder().join("lock-3-files").join(Path::new(name).file_name().unwrap());
            sandbox.write(&format!("{root}/{name}"), fs::read(shared).unwrap());
        }
    }
    sandbox
}
