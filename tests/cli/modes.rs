//! What each mode writes, and when a server cannot take one. `no_plugin.rs` has the rest.

use serde_json::json;

use crate::support::{Client, Sandbox, assert_same_files};
use crate::{CONFIG, LOCK, assert_has};

const SERVERS: [&str; 4] = ["a", "b", "c", "d"];

fn in_every_mode(enable: &str) -> Sandbox {
    let sandbox = Sandbox::with(&SERVERS, json!({}));
    sandbox.ok_all(&[enable, "mode b lazy --idle-timeout 90", "mode c proxy", "mode d direct"]);
    sandbox
}

fn with_either_install() -> [Sandbox; 2] {
    ["enable", "enable --no-plugin"].map(in_every_mode)
}

#[test]
fn each_mode_has_its_entries() {
    let sandbox = in_every_mode("enable");
    assert_eq!(sandbox.disables(CONFIG), ["a", "b", "c"]);
    assert_eq!(sandbox.subagents(CONFIG), ["a", "b"]);
}

#[test]
fn no_mode_edits_a_servers_entry() {
    let mut servers = in_every_mode("enable").json(CONFIG)["mcp"].take();
    servers.as_object_mut().unwrap().shift_remove("triage");
    assert_eq!(servers, Sandbox::with(&SERVERS, json!({})).json(CONFIG)["mcp"]);
}

#[test]
fn every_mode_is_reported() {
    for sandbox in with_either_install() {
        let expected = json!({ "a": "subagent", "b": "lazy", "c": "proxy", "d": "direct" });
        assert_eq!(sandbox.modes(), expected);
        assert_eq!(sandbox.exposed(), json!(["d"]));
        assert_eq!(sandbox.report("measure")["total"]["tools"], 12);
    }
}

#[test]
fn every_mode_survives_disable() {
    for sandbox in with_either_install() {
        let enabled = (sandbox.json(CONFIG), sandbox.read(LOCK));
        sandbox.ok("disable");
        assert_eq!(sandbox.exposed(), json!(SERVERS));
        sandbox.ok("enable");
        assert_eq!((sandbox.json(CONFIG), sandbox.read(LOCK)), enabled);
    }
}

#[test]
fn every_mode_is_undone() {
    let original = Sandbox::with(&SERVERS, json!({})).tree();
    for sandbox in with_either_install() {
        sandbox.ok("uninstall --yes");
        assert_same_files(&sandbox.tree(), &original, "uninstalled");
    }
}

#[test]
fn a_remote_server_cannot_be_lazy() {
    let remote = json!({ "type": "remote", "url": "https://crm.example/mcp" });
    let sandbox = Sandbox::with(&[], json!({ "mcp": { "crm": remote } }));
    let reason = "crm cannot be in lazy mode: it is remote";
    assert_has(&sandbox.refused("mode crm lazy --offline"), reason);
    assert_has(&sandbox.ok("enable --offline --mode lazy"), reason);
    assert_eq!(sandbox.subagents(CONFIG), ["crm"]);
}

#[test]
fn a_server_that_the_user_switched_off_is_not_behind_the_proxy() {
    let sandbox = Sandbox::with(&["on", "off"], json!({}));
    sandbox.edit(CONFIG, |config| config["mcp"]["off"]["enabled"] = false.into());
    sandbox.ok("enable --no-plugin --mode proxy");
    let listing = Client::start(sandbox.command(&["serve"])).ask("mcp_proxy", json!({}));
    assert!(listing.starts_with("on: ") && listing.lines().count() == 1, "{listing}");
}

#[test]
fn one_command_sets_the_mode_of_several_servers() {
    let sandbox = Sandbox::with(&["notes", "maps", "mail"], json!({}));
    sandbox.ok_all(&["enable", "mode notes mail lazy"]);
    assert_eq!(sandbox.modes(), json!({ "notes": "lazy", "maps": "subagent", "mail": "lazy" }));
}

#[test]
fn one_unknown_name_among_several_changes_nothing() {
    let sandbox = Sandbox::with(&["notes", "maps"], json!({}));
    sandbox.ok("enable");
    crate::assert_has(&sandbox.refused("mode notes mapz lazy"), "mapz");
}
