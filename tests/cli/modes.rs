//! What each mode writes, and when a server cannot take one.

use serde_json::json;

use crate::support::{Client, Sandbox};
use crate::{CONFIG, GLOBAL_CONFIG, PERSONAL_CONFIG, assert_has};

#[test]
fn every_mode_is_reported_survives_disable_and_is_undone() {
    let sandbox = Sandbox::with(&["a", "b", "c", "d"], json!({}));
    sandbox.edit(CONFIG, |config| {
        config["mcp"]["b"]["environment"] = json!({ "REGION": "north" });
        config["mcp"]["c"]["enabled"] = true.into();
        config["mcp"]["c"]["timeout"] = 300_000.into();
    });
    let original = sandbox.tree();
    for command in
        ["enable --no-plugin", "mode b lazy --idle-timeout 90", "mode c proxy", "mode d direct"]
    {
        sandbox.ok(command);
    }
    let servers = &sandbox.json(CONFIG)["mcp"];
    assert_eq!(
        servers["b"]["command"],
        json!([
            "mcp-triage",
            "wrap",
            "--idle-timeout=90",
            "--env=REGION",
            "--",
            "mock-server",
            "b"
        ])
    );
    assert_eq!(
        (&servers["c"]["enabled"], &servers["triage"]["timeout"]),
        (&json!(false), &json!(300_000))
    );

    let status = sandbox.report("status");
    let modes: Vec<_> = status["servers"]
        .as_array()
        .unwrap()
        .iter()
        .map(|server| server["mode"].as_str().unwrap())
        .collect();
    assert_eq!(modes, ["subagent", "lazy", "proxy", "direct"]);
    assert_eq!(status["mcpVisibility"]["exposed"], json!(["d"]));
    assert_eq!(sandbox.report("list")["disabled"], json!([]));
    assert_eq!(sandbox.report("measure")["total"]["tools"], 12);

    let enabled = sandbox.tree();
    sandbox.ok("disable");
    assert_eq!(sandbox.json(CONFIG)["mcp"]["c"]["enabled"], true);
    sandbox.ok("enable");
    assert_eq!(sandbox.tree(), enabled);
    sandbox.ok("uninstall --yes");
    assert_eq!(sandbox.tree(), original);
}

#[test]
fn a_lazy_entry_is_answered_from_the_catalog_that_enable_cached() {
    let sandbox = Sandbox::with(&["notes"], json!({}));
    sandbox.edit(CONFIG, |config| {
        config["mcp"]["notes"]["environment"] = json!({ "REGION": "north", "EMPTY": "" })
    });
    sandbox.ok("enable --mode lazy");
    sandbox.forget_events();
    let words: Vec<String> =
        serde_json::from_value(sandbox.json(CONFIG)["mcp"]["notes"]["command"].take()).unwrap();
    let mut command = sandbox.program(&words[0]);
    command.args(&words[1..]).envs([("REGION", "north"), ("EMPTY", "")]);
    assert_eq!(Client::start(command).tools().len(), 3);
    assert!(sandbox.events("start").is_empty());
}

#[test]
fn a_server_that_cannot_take_a_mode_stays_a_subagent_and_says_why() {
    let rules = json!({
        "mcp": { "remote": { "type": "remote", "url": "https://crm.example/mcp", "oauth": {} } },
        "permission": { "asks_write_item": "ask" },
        "agent": {
            "plan": { "tools": { "differs_write_item": false } },
            "clerk": { "mode": "subagent", "permission": { "triage_*": "deny", "*_item": "deny", "only_*": "allow" } },
        },
    });
    let sandbox = Sandbox::with(&["asks", "differs", "only"], rules);
    sandbox.configure(GLOBAL_CONFIG, &["personal"], json!({}));
    let output = sandbox.ok("enable --offline --no-plugin --mode proxy");
    for reason in [
        "remote cannot be in proxy mode: it signs in",
        "only cannot be in proxy mode: clerk may use it",
    ] {
        assert_has(&output, reason);
    }
    sandbox.edit(CONFIG, |config| config["agent"]["clerk"]["permission"] = json!({}));
    let output = sandbox.ok("enable --offline");
    assert_has(&output, "asks cannot be in proxy mode: one of its tools is set to ask");
    assert_has(&output, "differs cannot be in proxy mode: your agents differ");
    assert_eq!(sandbox.json(PERSONAL_CONFIG)["mcp"]["personal"], json!({ "enabled": false }));

    let output = sandbox.ok("enable --offline --mode lazy");
    assert_has(&output, "remote cannot be in lazy mode: it is remote");
    assert_has(&output, "personal cannot be in lazy mode: it is defined outside this scope");
    assert_eq!(sandbox.json(PERSONAL_CONFIG)["agent"]["personal"]["mode"], "subagent");
}

#[test]
fn a_server_that_the_user_switched_off_stays_off() {
    let sandbox = Sandbox::with(&["on", "off"], json!({}));
    sandbox.edit(CONFIG, |config| config["mcp"]["off"]["enabled"] = false.into());
    sandbox.ok("enable --no-plugin --mode proxy");
    let listing = Client::start(sandbox.command(&["serve"])).ask("mcp_proxy", json!({}));
    assert_eq!(listing.lines().count(), 1, "{listing}");
    sandbox.ok("uninstall --yes");
    assert_eq!(sandbox.json(CONFIG)["mcp"]["off"]["enabled"], false);
}
