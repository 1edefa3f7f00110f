//! The two files that keep OpenCode 1 from waiting for npm where it is out of reach.

use serde_json::json;

use crate::support::{Sandbox, assert_same_files};
use crate::{assert_has, assert_lacks};

const FOLDERS: [&str; 2] = ["home/.config/opencode", "project/.opencode"];
const GITIGNORE: &str = "home/.config/opencode/.gitignore";

/// OpenCode has written its `.gitignore`, and the install that follows it has left nothing.
fn after_a_failed_install() -> Sandbox {
    let sandbox = Sandbox::with(&["notes"], json!({}));
    sandbox.write(GITIGNORE, "node_modules\npackage.json\npackage-lock.json\nbun.lock\n.gitignore");
    sandbox
}

fn has_npmrc(sandbox: &Sandbox) -> [bool; 2] {
    FOLDERS.map(|folder| sandbox.path(folder).join(".npmrc").exists())
}

#[test]
fn each_config_folder_gets_them_after_a_failed_install() {
    let sandbox = after_a_failed_install();
    assert_has(&sandbox.ok("enable --offline"), ".npmrc");
    for folder in FOLDERS {
        assert_has(&sandbox.read(&format!("{folder}/.npmrc")), "fetch-retries=0");
        assert_eq!(sandbox.path(folder).join("node_modules").read_dir().unwrap().count(), 0);
    }
}

#[test]
fn git_does_not_see_them() {
    let sandbox = after_a_failed_install();
    sandbox.ok("enable --offline");
    assert_eq!(has_npmrc(&sandbox), [true; 2]);
    assert_lacks(&sandbox.git("status --porcelain --untracked-files"), ".npmrc");
}

#[test]
fn uninstall_removes_them() {
    let sandbox = after_a_failed_install();
    let original = sandbox.tree();
    sandbox.ok_all(&["enable --offline", "status --check", "uninstall --yes"]);
    assert_same_files(&sandbox.tree(), &original, "uninstalled");
}

#[test]
fn the_global_folder_keeps_them_until_the_last_install_goes() {
    let mut sandbox = after_a_failed_install();
    sandbox.configure("other/opencode.json", &["maps"], json!({}));
    let steps = [
        ("project", "enable --offline", true),
        ("other", "enable --offline", true),
        ("project", "uninstall --yes", true),
        ("other", "uninstall --yes", false),
    ];
    for (folder, command, is_there) in steps {
        sandbox.cwd = sandbox.path(folder);
        sandbox.ok(command);
        assert_eq!(has_npmrc(&sandbox)[0], is_there, "{folder}: {command}");
    }
}

#[test]
fn they_are_not_written_where_no_start_would_wait() {
    type Case = (fn(&Sandbox), &'static str);
    let cases: [Case; 5] = [
        (|sandbox| sandbox.remove(GITIGNORE), "enable --offline"),
        (|sandbox| sandbox.write(GITIGNORE, "node_modules\n*.bak\n"), "enable --offline"),
        (
            |sandbox| sandbox.write("home/.config/opencode/node_modules/x/a.js", ""),
            "enable --offline",
        ),
        (|_| (), "enable --offline --opencode 2"),
        (|_| (), "enable --offline --no-plugin"),
    ];
    for (number, (prepare, command)) in cases.into_iter().enumerate() {
        let sandbox = after_a_failed_install();
        prepare(&sandbox);
        sandbox.ok(command);
        assert_eq!(has_npmrc(&sandbox), [false; 2], "case {number}");
    }
}

#[test]
fn an_npmrc_of_the_users_is_left_alone() {
    let (sandbox, npmrc) = (after_a_failed_install(), "project/.opencode/.npmrc");
    sandbox.write(npmrc, "save-exact=true\n");
    for command in ["enable --offline", "uninstall --yes"] {
        sandbox.ok(command);
        assert_eq!(sandbox.read(npmrc), "save-exact=true\n");
    }
}

#[test]
fn packages_that_arrived_since_stay_in_the_global_folder() {
    let (sandbox, package) =
        (after_a_failed_install(), "home/.config/opencode/node_modules/x/a.js");
    sandbox.ok("enable --offline");
    sandbox.write(package, "");
    sandbox.ok("uninstall --yes");
    assert_eq!(has_npmrc(&sandbox), [false; 2]);
    assert!(sandbox.path(package).exists());
}

#[test]
fn a_gitignore_from_dotfiles_is_no_sign_of_a_failed_install() {
    let sandbox = Sandbox::with(&["notes"], json!({}));
    sandbox.write("home/.config/opencode/.gitignore", "secrets/\nnode_modules\n");
    crate::assert_lacks(&sandbox.ok("enable --opencode 1"), "npm");
}

#[cfg(target_os = "linux")]
#[test]
fn only_a_lock_whose_opencode_has_gone_is_cleared() {
    let sandbox = after_a_failed_install();
    let here = std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap();
    let owners = [
        ("gone", u32::MAX, here.trim()),
        ("running", std::process::id(), here.trim()),
        ("elsewhere", u32::MAX, "another-host"),
    ];
    let lock_of = |name: &str| format!("state/opencode/locks/{name}.lock/meta.json");
    for (name, pid, hostname) in owners {
        sandbox.write(&lock_of(name), json!({ "pid": pid, "hostname": hostname }).to_string());
    }
    sandbox.ok("enable --offline");
    assert_eq!(owners.map(|(name, ..)| sandbox.path(&lock_of(name)).exists()), [false, true, true]);
}
