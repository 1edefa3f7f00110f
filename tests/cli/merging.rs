//! Two branches that merge without us merge with us.

use serde_json::json;

use crate::support::{Sandbox, assert_same_files, local};
use crate::{CONFIG, assert_has};

/// Commits an install, runs each change on a branch of its own, and merges the two.
fn merged(first: impl Fn(&Sandbox), second: impl Fn(&Sandbox)) -> Sandbox {
    let sandbox = Sandbox::with(&["notes", "maps", "mail", "shop"], json!({}));
    sandbox.ok("enable --offline");
    sandbox.commit();
    sandbox.git("checkout -q -b first");
    first(&sandbox);
    sandbox.commit();
    sandbox.git("checkout -q -b second main");
    second(&sandbox);
    sandbox.commit();
    sandbox.git("merge -q --no-edit first");
    sandbox
}

/// Adds one line to the `mcp` block, before the server `next`.
fn add_server(sandbox: &Sandbox, name: &str, next: &str) {
    let start = format!("    \"{next}\": {{\n      \"type\"");
    sandbox.replace(CONFIG, &start, &format!("    \"{name}\": {},\n{start}", local(name)));
    sandbox.ok("enable --offline");
}

#[track_caller]
fn assert_settled(sandbox: &Sandbox) {
    let before = sandbox.tree();
    assert_has(&sandbox.ok("enable --offline"), "Already up to date");
    assert_same_files(&sandbox.tree(), &before, "after the merge");
}

#[test]
fn two_branches_may_each_add_a_server() {
    let sandbox = merged(
        |sandbox| add_server(sandbox, "alpha", "notes"),
        |sandbox| add_server(sandbox, "omega", "shop"),
    );
    assert_eq!(sandbox.disables(CONFIG), ["alpha", "notes", "maps", "mail", "omega", "shop"]);
    assert_settled(&sandbox);
}

#[test]
fn the_new_servers_may_have_just_one_between_them() {
    let sandbox = merged(
        |sandbox| add_server(sandbox, "alpha", "maps"),
        |sandbox| add_server(sandbox, "omega", "mail"),
    );
    assert_eq!(sandbox.subagents(CONFIG), ["notes", "alpha", "maps", "omega", "mail", "shop"]);
    assert_settled(&sandbox);
}

#[test]
fn two_branches_may_each_choose_a_mode() {
    let sandbox = merged(
        |sandbox| drop(sandbox.ok("mode notes proxy --offline")),
        |sandbox| drop(sandbox.ok("mode mail direct --offline")),
    );
    let expected =
        json!({ "notes": "proxy", "maps": "subagent", "mail": "direct", "shop": "subagent" });
    assert_eq!(sandbox.modes(), expected);
    assert_settled(&sandbox);
}

#[test]
fn a_merged_install_uninstalls_without_a_trace() {
    let sandbox = merged(
        |sandbox| add_server(sandbox, "alpha", "notes"),
        |sandbox| add_server(sandbox, "omega", "shop"),
    );
    sandbox.ok("uninstall --yes");
    let servers = ["alpha", "notes", "maps", "mail", "omega", "shop"];
    assert_eq!(sandbox.json(CONFIG), Sandbox::with(&servers, json!({})).json(CONFIG));
    assert!(!sandbox.path("project/.opencode").exists());
}
