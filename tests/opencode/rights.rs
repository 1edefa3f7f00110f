//! The promise: after `enable`, each agent can run just what it could before.

use std::collections::BTreeSet;

use mcp_triage::opencode::Major;
use serde_json::json;

use crate::reach::Right::{Allow, Ask, Deny};
use crate::reach::{Subagents, Survey, generated_subagents};
use crate::support::generate::{SERVERS, scatter, scatter_native};
use crate::support::{OpenCode, Sandbox, seeds};
use crate::{CONFIG, GLOBAL_CONFIG};

/// Checks the promise across `command`, and gives what the agents can run afterwards.
#[track_caller]
fn checked(sandbox: &Sandbox, command: &str, agents: &[&str], servers: &[&str]) -> Survey {
    let before = Survey::of(sandbox, agents, servers, &Subagents::new());
    let output = sandbox.ok(command);
    let after = Survey::of(sandbox, agents, servers, &generated_subagents(sandbox));
    after.assert_same_rights_as(&before, &output);
    after
}

#[test]
#[ignore = "needs OpenCode"]
fn top_level_rules_hold_by_every_way() {
    let rules = json!({ "notes_write_item": "ask", "*_delete_item": "deny" });
    let sandbox = Sandbox::with(&["notes"], json!({ "permission": rules }));
    let after = checked(&sandbox, "enable", &["build", "@general", "@explore"], &["notes"]);
    for (tool, right) in
        [("notes_read_item", Allow), ("notes_write_item", Ask), ("notes_delete_item", Deny)]
    {
        let reach = after.reach("build", tool);
        let ways = (reach.by_name, reach.by_proxy, reach.by_its_subagent);
        assert_eq!(ways, (right, right, Some(right)), "{tool}");
        assert_eq!(after.reach("@general", tool).by_proxy, right, "{tool}");
    }
}

#[test]
#[ignore = "needs OpenCode"]
fn agents_that_differ_each_keep_their_rights() {
    let agents = json!({
        "build": { "permission": { "notes_write_item": "allow" } },
        "plan": { "permission": { "notes_delete_item": "deny" } },
        "reader": { "mode": "primary", "permission": { "*": "deny", "*_read_item": "allow" } },
    });
    let rest = json!({ "permission": { "*_write_item": "ask" }, "agent": agents });
    let sandbox = Sandbox::with(&["notes"], rest);
    sandbox.write(
        "project/.opencode/agents/wary.md",
        "---\nmode: primary\npermission:\n  \"notes_*\": ask\n---\nThink twice.\n",
    );
    let agents = ["build", "plan", "reader", "wary"];
    let after = checked(&sandbox, "enable", &agents, &["notes"]);
    assert_eq!(
        agents.map(|agent| after.rights(agent, "notes")),
        [[Allow; 3], [Allow, Ask, Deny], [Allow, Deny, Deny], [Ask; 3]]
    );
}

#[test]
#[ignore = "needs OpenCode"]
fn a_global_install_obeys_a_project_that_it_never_saw() {
    let plan = json!({ "permission": { "repo_write_item": "deny" } });
    let rest = json!({ "permission": { "repo_delete_item": "ask" }, "agent": { "plan": plan } });
    let sandbox = Sandbox::with(&["repo_ci"], rest);
    sandbox.configure(GLOBAL_CONFIG, &["repo"], json!({}));
    let after = checked(&sandbox, "enable --global", &["plan"], &["repo", "repo_ci"]);
    assert_eq!(after.rights("plan", "repo"), [Allow, Deny, Ask]);
    assert_eq!(after.rights("plan", "repo_ci"), [Allow; 3]);
}

#[test]
#[ignore = "needs OpenCode"]
fn rights_hold_in_every_mode() {
    let servers = ["notes", "maps", "mail"];
    let rules = json!({ "*_write_item": "ask", "*_delete_item": "deny" });
    let sandbox = Sandbox::with(&servers, json!({ "agent": { "plan": { "permission": rules } } }));
    OpenCode::new(&sandbox);
    for command in ["mode notes lazy", "mode maps proxy", "mode mail direct"] {
        sandbox.ok(command);
    }
    let after = Survey::of(&sandbox, &["plan"], &servers, &generated_subagents(&sandbox));
    sandbox.ok("uninstall --yes");
    let before = Survey::of(&sandbox, &["plan"], &servers, &Subagents::new());
    after.assert_same_rights_as(&before, &sandbox.read(CONFIG));
    assert_eq!(servers.map(|server| after.rights("plan", server)), [[Allow, Ask, Deny]; 3]);
}

#[test]
#[ignore = "needs OpenCode"]
fn generated_configs_keep_every_right() {
    let mut rights_seen = BTreeSet::new();
    for seed in 0..seeds(2) {
        let mut sandbox = Sandbox::new();
        let opencode = OpenCode::new(&sandbox);
        if opencode.major == Major::V2 {
            scatter_native(&mut sandbox, seed);
        } else {
            let has_newer_shapes = !opencode.is_old();
            scatter(&mut sandbox, seed, has_newer_shapes);
        }
        println!("seed {seed}");
        let after = checked(&sandbox, "enable", &["build", "plan", "@general"], &SERVERS);
        rights_seen.extend(after.0.values().map(|reach| reach.most()));
    }
    assert_eq!(Vec::from_iter(rights_seen), [Deny, Ask, Allow], "the seeds test too little");
}
