//! What `enable` writes into a config: for each server, one disable and one closed subagent.

use serde_json::{Value, json};

use crate::support::rights::assert_no_gains;
use crate::support::{Sandbox, assert_same_files, local};
use crate::{CONFIG, GLOBAL_CONFIG, PERSONAL_CONFIG, assert_has};

fn enabled(servers: &[&str], rest: Value) -> Sandbox {
    let sandbox = Sandbox::with(servers, rest);
    sandbox.ok("enable --offline");
    sandbox
}

#[test]
fn a_server_gets_one_disable_with_one_closed_subagent() {
    let config = enabled(&["notes"], json!({})).json(CONFIG);
    assert_eq!(config["tools"], json!({ "notes_**": false }));
    let subagent = &config["agent"]["notes"];
    let keys: Vec<&String> = subagent.as_object().unwrap().keys().collect();
    assert_eq!(keys, ["mode", "description", "prompt", "tools"]);
    assert_eq!(subagent["mode"], "subagent");
    assert_eq!(subagent["tools"].to_string(), r#"{"*":false,"mcp-triage:notes":false}"#);
}

#[test]
fn a_servers_entries_are_the_same_size_among_any_number_of_others() {
    let added_bytes = |count| {
        let sandbox = Sandbox::with_many(count);
        let before = sandbox.read(CONFIG).len();
        sandbox.ok("enable --offline");
        sandbox.read(CONFIG).len() - before
    };
    let [two, three, forty] = [2, 3, 40].map(added_bytes);
    assert_eq!(forty - two, 38 * (three - two));
    assert!(three - two <= 450, "a server adds {} bytes", three - two);
}

#[test]
fn the_entries_do_not_depend_on_the_rules_of_agents() {
    let agents = json!({
        "build": { "permission": { "*": "ask", "*_delete_item": "deny" } },
        "plan": { "tools": { "notes_*": false } },
        "loner": { "mode": "primary", "permission": { "task": "deny" } },
        "clerk": { "mode": "subagent", "permission": { "notes_*": "allow" } },
    });
    let mut expected = enabled(&["notes"], json!({})).json(CONFIG);
    expected["agent"].as_object_mut().unwrap().extend(agents.as_object().unwrap().clone());
    assert_eq!(enabled(&["notes"], json!({ "agent": agents })).json(CONFIG), expected);
}

#[test]
fn no_markdown_agent_is_edited() {
    let sandbox = Sandbox::with(&["notes"], json!({}));
    let agents: [(&str, &[u8]); 3] = [
        ("project/.opencode/agents/writer.md", b"---\nmode: primary\n---\nWrite.\n"),
        ("project/.opencode/agents/build.md", b"---\npermission:\n  \"*\": ask\n---\nDon\x92t."),
        ("home/.config/opencode/agents/poet.md", b"No front matter.\n"),
    ];
    for (file, bytes) in agents {
        sandbox.write(file, bytes);
    }
    sandbox.ok("enable --offline");
    for (file, bytes) in agents {
        assert_eq!(std::fs::read(sandbox.path(file)).unwrap(), bytes);
    }
}

#[test]
fn entries_follow_the_order_of_the_servers() {
    let sandbox = enabled(&["zoo", "art"], json!({}));
    sandbox.edit(CONFIG, |config| {
        config["mcp"].as_object_mut().unwrap().shift_insert(1, "maps".into(), local("maps"));
    });
    sandbox.ok("enable --offline");
    assert_eq!(sandbox.disables(CONFIG), ["zoo", "maps", "art"]);
    assert_eq!(sandbox.subagents(CONFIG), ["zoo", "maps", "art"]);
}

#[test]
fn a_second_enable_changes_nothing() {
    let sandbox = Sandbox::with(&["notes", "repo", "repo_search"], json!({}));
    let wary = json!({ "agent": { "build": { "permission": { "notes_delete_item": "ask" } } } });
    sandbox.configure(GLOBAL_CONFIG, &["diary"], wary);
    sandbox.write("project/.opencode/agents/writer.md", "---\nmode: primary\n---\nWrite.\n");
    sandbox.commit();
    sandbox.ok("enable");
    let once = sandbox.tree();
    sandbox.ok("status --check");
    assert_has(&sandbox.ok("enable"), "Already up to date");
    assert_same_files(&sandbox.tree(), &once, "enabled twice");
}

#[test]
fn no_disable_is_written_where_it_would_hit_other_tools() {
    let servers = ["repo", "repo_search", "external", "opencode", "notes", "my.db", "my_db"];
    let sandbox = Sandbox::with(&servers, json!({}));
    sandbox.write("project/.opencode/tools/notes_backup.ts", "");
    sandbox.ok("enable --offline");
    assert_eq!(sandbox.disables(CONFIG), ["repo_search"]);
    for server in ["repo", "external", "opencode", "notes"] {
        assert!(sandbox.subagents(CONFIG).iter().any(|name| name == server), "{server}");
    }
}

#[test]
fn a_server_that_nobody_can_use_gets_nothing() {
    let off = json!({ "type": "local", "command": ["x"], "enabled": false });
    let rest = json!({ "mcp": { "vault": off }, "permission": { "mail_*": "deny" } });
    let sandbox = enabled(&["notes", "mail"], rest);
    assert_eq!(sandbox.disables(CONFIG), ["notes"]);
    assert_eq!(sandbox.subagents(CONFIG), ["notes"]);
}

#[test]
fn a_users_deny_keeps_its_place_behind_their_allow() {
    let sandbox = Sandbox::with(
        &["notes"],
        json!({ "permission": { "*": "allow", "notes_*": "deny", "notes_read_item": "allow" } }),
    );
    let before = sandbox.agents();
    sandbox.ok("enable --offline");
    assert_eq!(sandbox.disables(CONFIG), ["notes"]);
    assert_no_gains(&before, &sandbox.agents(), &["notes"], "enabled");
}

#[test]
fn a_subagents_name_gives_way_to_every_agent() {
    let sandbox = Sandbox::with(&["plan", "rota", "@acme/my.db", "42"], json!({}));
    sandbox
        .write("home/.config/opencode/agents/rota.md", "---\nmode: primary\n---\nPlan shifts.\n");
    sandbox.ok("enable --offline");
    assert_eq!(sandbox.subagents(CONFIG), ["plan-mcp", "rota-mcp", "acme-my-db", "42-mcp"]);
}

#[test]
fn a_subagent_keeps_its_name_on_a_machine_without_that_agent() {
    let sandbox = Sandbox::with(&["rota"], json!({}));
    sandbox
        .write("home/.config/opencode/agents/rota.md", "---\nmode: primary\n---\nPlan shifts.\n");
    sandbox.ok("enable --offline");
    sandbox.commit();
    let teammate = sandbox.teammate();
    teammate.ok("enable --offline");
    assert_eq!(teammate.git("status --porcelain"), "");
}

#[test]
fn our_servers_name_gives_way_to_one_of_the_users() {
    let config = enabled(&["triage"], json!({})).json(CONFIG);
    assert_eq!(config["mcp"]["triage"], local("triage"));
    assert_eq!(config["mcp"]["mcp-triage"]["command"][1], "serve");
}

#[test]
fn a_server_of_the_global_config_gets_personal_entries() {
    let sandbox = Sandbox::with(&["notes"], json!({}));
    sandbox.configure(GLOBAL_CONFIG, &["diary"], json!({}));
    sandbox.ok("enable --offline");
    assert_eq!(sandbox.disables(CONFIG), ["notes"]);
    assert_eq!(sandbox.disables(PERSONAL_CONFIG), ["diary"]);
}

#[test]
fn a_thousand_servers_make_the_round_trip() {
    let sandbox = Sandbox::with_many(1000);
    let original = sandbox.tree();
    sandbox.ok("enable --offline");
    assert_eq!(sandbox.subagents(CONFIG).len(), 1000);
    sandbox.ok("uninstall --yes");
    assert!(sandbox.tree() == original);
}
