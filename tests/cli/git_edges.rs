//! Repositories as they really come: skipped files, sparse checkouts, submodules and other owners.

use serde_json::json;

use crate::support::{Sandbox, assert_same_files, local};
use crate::{CONFIG, assert_has, assert_lacks};

const EXCLUDE: &str = "project/.git/info/exclude";
const WAYS_TO_SKIP: [&str; 2] = ["--skip-worktree", "--assume-unchanged"];

fn committed_after(commands: &[&str]) -> Sandbox {
    let sandbox = Sandbox::with(&["notes"], json!({}));
    sandbox.write("project/src/main.c", "");
    sandbox.ok_all(commands);
    sandbox.commit();
    sandbox
}

fn skip_config_and_add_a_server(sandbox: &Sandbox, way: &str) {
    sandbox.git(&format!("update-index {way} opencode.json"));
    sandbox.edit(CONFIG, |config| config["mcp"]["sidejob"] = local("sidejob"));
}

#[test]
fn a_skipped_config_is_personal() {
    for way in WAYS_TO_SKIP {
        for commands in [&[][..], &["enable"]] {
            let sandbox = committed_after(commands);
            skip_config_and_add_a_server(&sandbox, way);
            sandbox.ok("enable");
            assert_eq!(sandbox.hidden(), json!(["notes", "sidejob"]), "{way} {commands:?}");
            assert_eq!(sandbox.git("status --porcelain"), "", "{way} {commands:?}");
        }
    }
}

#[test]
fn a_skipped_config_is_given_back() {
    for way in WAYS_TO_SKIP {
        let sandbox = committed_after(&[]);
        skip_config_and_add_a_server(&sandbox, way);
        let before = sandbox.tree();
        sandbox.ok_all(&["enable", "uninstall --yes"]);
        assert_same_files(&sandbox.tree(), &before, way);
    }
}

fn sparse() -> Sandbox {
    let sandbox = committed_after(&["enable"]);
    // git keeps the setting only in a repository that has a config.
    sandbox.git("init -q");
    sandbox.git("sparse-checkout set --cone src");
    sandbox
}

#[test]
fn a_sparse_checkout_without_our_files_is_refused() {
    let sandbox = sparse();
    for command in ["enable", "enable --personal", "mode notes lazy", "disable", "uninstall --yes"]
    {
        assert_has(&sandbox.refused(command), "`git sparse-checkout add .opencode`");
    }
}

#[test]
fn the_command_that_is_named_makes_a_sparse_checkout_whole() {
    let sandbox = sparse();
    sandbox.git("sparse-checkout add .opencode");
    sandbox.ok("enable");
    assert_eq!(sandbox.git("status --porcelain"), "");
}

fn sparse_before_any_install() -> Sandbox {
    let sandbox = committed_after(&[]);
    sandbox.git("init -q");
    sandbox.git("sparse-checkout set --cone src");
    sandbox
}

#[test]
fn a_first_install_that_a_sparse_checkout_could_not_commit_is_refused() {
    let sandbox = sparse_before_any_install();
    assert_has(&sandbox.refused("enable"), "`git sparse-checkout add .opencode`");
    sandbox.git("sparse-checkout add .opencode");
    sandbox.ok("enable");
    sandbox.git("add .opencode");
}

#[test]
fn a_folder_beside_the_plugin_gives_it_a_place_in_a_sparse_checkout() {
    let sandbox = sparse_before_any_install();
    sandbox.git("sparse-checkout add .opencode/plugins/lib");
    sandbox.ok("enable");
    sandbox.git("add .opencode/plugins/mcp-triage.js .opencode/mcp-triage.json");
}

#[test]
fn a_personal_install_needs_no_place_in_a_sparse_checkout() {
    let sandbox = sparse_before_any_install();
    sandbox.ok("enable --personal");
    assert_eq!(sandbox.git("status --porcelain"), "");
}

#[test]
fn a_config_above_the_repository_counts_only_if_git_refuses_it() {
    let sandbox = Sandbox::with(&["notes"], json!({}));
    sandbox.configure("opencode.json", &["outer"], json!({}));
    assert_eq!(sandbox.exposed(), json!(["notes"]));
    sandbox.write("project/.git/config", "[core]\nrepositoryformatversion = 99\n");
    assert_eq!(sandbox.exposed(), json!(["outer", "notes"]));
}

#[test]
fn an_exclude_file_with_crlf_is_given_back() {
    let sandbox = committed_after(&[]);
    sandbox.write(EXCLUDE, "# mine\r\n*.log\r\n");
    sandbox.ok("enable --personal");
    assert_eq!(sandbox.git("status --porcelain"), "");
    sandbox.ok("uninstall --yes");
    assert_eq!(sandbox.read(EXCLUDE), "# mine\r\n*.log\r\n");
}

#[test]
fn our_block_is_found_after_an_editor_has_given_it_crlf() {
    let sandbox = committed_after(&[]);
    sandbox.write(EXCLUDE, "*.log\n");
    sandbox.ok("enable --personal");
    sandbox.write(EXCLUDE, sandbox.read(EXCLUDE).replace('\n', "\r\n"));
    sandbox.ok("uninstall --yes");
    assert_eq!(sandbox.read(EXCLUDE), "*.log\r\n");
}

#[test]
fn a_submodule_and_its_worktree_uninstall_one_by_one() {
    let library = committed_after(&[]);
    let mut sandbox = Sandbox::new();
    let source = library.cwd.display();
    sandbox.git(&format!("-c protocol.file.allow=always submodule add -q {source} library"));
    sandbox.git("-C library worktree add -q --detach ../../second");
    for folder in ["project/library", "second"] {
        sandbox.cwd = sandbox.path(folder);
        sandbox.ok("enable --personal");
    }
    sandbox.ok("uninstall --yes");
    sandbox.cwd = sandbox.path("project/library");
    assert_eq!(sandbox.git("status --porcelain"), "");
    sandbox.ok("uninstall --yes");
    let exclude = sandbox.path("project/.git/modules/library/info/exclude");
    assert_lacks(&std::fs::read_to_string(exclude).unwrap_or_default(), "mcp-triage");
}
