//! Whichever part is missing, no agent gains a right.

use mcp_triage::opencode::Major;
use serde_json::json;

use crate::reach::Right::{Allow, Ask, Deny};
use crate::reach::{Right, Survey, generated_subagents};
use crate::support::{OpenCode, Sandbox};
use crate::{GLOBAL_CONFIG, PLUGIN, after};

const AGENTS: [&str; 2] = ["build", "plan"];
/// What [`add_personal_rules`] leaves those agents: to read, to write and to delete.
const RIGHTS: [[Right; 3]; 2] = [[Allow, Ask, Allow], [Allow, Ask, Deny]];

fn add_personal_rules(sandbox: &Sandbox) {
    let plan = json!({ "permission": { "notes_delete_item": "deny" } });
    let rules = json!({ "permission": { "notes_write_item": "ask" }, "agent": { "plan": plan } });
    sandbox.configure(GLOBAL_CONFIG, &[], rules);
}

/// Surveys a committed install, with rules that `enable` never saw, after `damage`.
fn survey_after(damage: impl FnOnce(&Sandbox)) -> Survey {
    let sandbox = after("enable", &["notes"], json!({}));
    let subagents = generated_subagents(&sandbox);
    damage(&sandbox);
    sandbox.commit();
    add_personal_rules(&sandbox);
    Survey::of(&sandbox, &AGENTS, &["notes"], &subagents)
}

fn usable(survey: &Survey) -> [[Right; 3]; 2] {
    let tools = ["notes_read_item", "notes_write_item", "notes_delete_item"];
    AGENTS.map(|agent| tools.map(|tool| survey.reach(agent, tool).usable()))
}

fn most(survey: &Survey) -> [[Right; 3]; 2] {
    AGENTS.map(|agent| survey.rights(agent, "notes"))
}

#[track_caller]
fn assert_no_gain(survey: &Survey) {
    for (found, allowed) in most(survey).concat().into_iter().zip(RIGHTS.concat()) {
        assert!(found <= allowed, "{:#?}", survey.0);
    }
}

#[test]
#[ignore = "needs OpenCode"]
fn a_plugin_that_does_not_load_leaves_what_every_agent_may_run_unasked() {
    let survey = survey_after(|sandbox| {
        sandbox
            .write(PLUGIN, sandbox.read(PLUGIN) + "\nthrow new Error('not for this release');\n");
    });
    assert_no_gain(&survey);
    for agent in AGENTS {
        assert_eq!(survey.reach(agent, "notes_read_item").by_proxy, Allow);
    }
}

#[test]
#[ignore = "needs OpenCode"]
fn a_plugin_that_cannot_hide_costs_only_tokens() {
    let survey = survey_after(|sandbox| {
        // To the plugin, this is the same as a release that has renamed the hook.
        let hook = match OpenCode::new(sandbox).major {
            Major::V1 => "AI_SDK_TELEMETRY_INTEGRATIONS",
            Major::V2 => "\"context\"",
        };
        let renamed = hook.replace("context", "gone").replace("AI_SDK", "GONE");
        sandbox.write(PLUGIN, sandbox.read(PLUGIN).replace(hook, &renamed));
    });
    assert!(survey.reach("build", "notes_read_item").in_sight, "the hook still works");
    assert_eq!((most(&survey), usable(&survey)), (RIGHTS, RIGHTS));
}

#[test]
#[ignore = "needs OpenCode"]
fn a_plugin_that_cannot_lift_grants_nothing() {
    let survey = survey_after(|sandbox| match OpenCode::new(sandbox).major {
        Major::V1 => sandbox.replace(PLUGIN, "config: (config)", "gone: (config)"),
        Major::V2 => sandbox.replace(PLUGIN, "agent.transform(", "agent.gone("),
    });
    assert_eq!(survey.reach("build", "notes_read_item").by_name, Deny, "the hook still works");
    assert_no_gain(&survey);
}

#[test]
#[ignore = "needs OpenCode"]
fn the_plugin_does_its_job_without_the_binary() {
    let survey = survey_after(|sandbox| sandbox.remove_program("mcp-triage"));
    assert!(survey.0.values().all(|reach| !reach.in_sight), "{:#?}", survey.0);
    assert_eq!((most(&survey), usable(&survey)), (RIGHTS, RIGHTS));
}

#[test]
#[ignore = "needs OpenCode"]
fn no_plugin_moves_only_a_server_on_which_all_agents_agree() {
    let plan = json!({ "permission": { "notes_delete_item": "deny" } });
    let rest = json!({ "permission": { "*_write_item": "ask" }, "agent": { "plan": plan } });
    let sandbox = after("enable --no-plugin", &["notes", "maps"], rest);
    let survey = Survey::of(&sandbox, &AGENTS, &["notes", "maps"], &generated_subagents(&sandbox));
    assert_eq!((most(&survey), usable(&survey)), (RIGHTS, RIGHTS));
    for agent in AGENTS {
        assert!(survey.reach(agent, "notes_read_item").in_sight);
        assert!(!survey.reach(agent, "maps_read_item").in_sight);
        assert_eq!(survey.rights(agent, "maps"), [Allow, Ask, Allow]);
    }
}

#[test]
#[ignore = "needs OpenCode"]
fn the_proxy_of_serve_keeps_a_deny() {
    let rest = json!({ "permission": { "notes_delete_item": "deny" } });
    let sandbox = after("enable --no-plugin --mode proxy", &["notes"], rest);
    let survey = Survey::of(&sandbox, &["build"], &["notes"], &generated_subagents(&sandbox));
    assert_eq!(survey.reach("build", "notes_read_item").by_proxy, Allow);
    assert_eq!(survey.rights("build", "notes"), [Allow, Allow, Deny]);
}
