//! An install is safe to share.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::support::rights::assert_same_rights;
use crate::support::{Client, Sandbox, assert_same_files, local};
use crate::{
    CONFIG, GLOBAL_CONFIG, LOCK, PERSONAL_CONFIG, PERSONAL_LOCK, assert_has, assert_lacks,
};

const EXCLUDE: &str = "project/.git/info/exclude";
const PRIMARY: &str = "---\nmode: primary\n---\nWork.\n";

fn committed() -> Sandbox {
    let sandbox = Sandbox::with(&["notes", "maps"], json!({}));
    sandbox.write("project/.opencode/agents/writer.md", PRIMARY);
    sandbox.commit();
    sandbox
}

fn shared() -> Sandbox {
    let sandbox = committed();
    sandbox.ok("enable");
    sandbox.commit();
    sandbox
}

#[track_caller]
fn assert_clean(sandbox: &Sandbox) {
    assert_eq!(sandbox.git("status --porcelain"), "");
}

#[test]
fn a_teammates_own_servers_and_agents_stay_out_of_git() {
    let teammate = shared().teammate();
    let twin = committed();
    for sandbox in [&teammate, &twin] {
        let stricter = json!({ "agent": { "plan": { "tools": { "maps_write_item": false } } } });
        sandbox.configure(GLOBAL_CONFIG, &["diary"], stricter);
        sandbox.write("home/.config/opencode/agents/poet.md", PRIMARY);
    }
    teammate.ok("enable");
    assert_clean(&teammate);
    assert_same_rights(&twin.agents(), &teammate.agents(), &["notes", "maps", "diary"], "teammate");
    for (agent, tool) in
        [("poet", "notes_read_item"), ("writer", "diary_read_item"), ("notes", "diary_read_item")]
    {
        assert_eq!(teammate.verdict(agent, tool, "*"), "deny", "{agent} {tool}");
    }
    assert_eq!(teammate.verdict("plan", "maps_read_item", "*"), "allow");
    assert_lacks(&teammate.read(PERSONAL_CONFIG), "allow");
    teammate.ok("status --check");
}

#[test]
fn whoever_enables_first_commits_the_same_bytes() {
    let first = committed();
    let second = first.teammate();
    second.configure(GLOBAL_CONFIG, &["diary"], json!({ "permission": { "*": "ask" } }));
    second.write("project/.opencode/agents/draft.md", PRIMARY);
    fs::remove_file(second.path("bin/mcp-triage")).unwrap();
    first.ok("enable");
    second.ok("enable");
    let mut theirs = second.team_files();
    assert_eq!(theirs.remove(".opencode/agents/draft.md").unwrap(), PRIMARY);
    assert_same_files(&theirs, &first.team_files(), "second");
    assert_has(&second.read(PERSONAL_CONFIG), "data/mcp-triage/mcp-triage");
}

#[test]
fn descriptions_and_exact_names_change_only_on_refresh() {
    let sandbox = Sandbox::with(&["repo", "repo_search", "acme"], json!({}));
    sandbox.commit();
    sandbox.ok("enable --offline");
    assert_has(&sandbox.read(CONFIG), "Tasks that mention acme");
    sandbox.ok("enable");
    assert_has(&sandbox.read(CONFIG), "Tasks that mention acme");
    sandbox.commit();
    let teammate = sandbox.teammate();
    teammate.ok("enable --offline");
    assert_clean(&teammate);
    teammate.ok("enable --refresh");
    assert_has(&teammate.read(CONFIG), "acme: read item");
}

#[test]
fn a_start_changes_no_tracked_file_and_says_that_enable_is_due() {
    let sandbox = shared();
    sandbox.edit(CONFIG, |config| config["mcp"]["mail"] = local("mail"));
    sandbox.commit();
    assert_has(&sandbox.sync(), "mcp-triage enable");
    assert_clean(&sandbox);
    assert_eq!(sandbox.verdict("build", "mail_read_item", "*"), "deny");
    let mut client = Client::start(sandbox.command(&["serve"]));
    assert_has(&client.ask("triage_mcp", json!({ "query": "mail" })), "mcp-triage enable");
    client.close();
    sandbox.refused("status --check");
    sandbox.ok("enable");
    assert_has(&sandbox.read(CONFIG), "mail_**");
    assert!(!sandbox.path(PERSONAL_CONFIG).exists() && !sandbox.path(PERSONAL_LOCK).exists());
}

#[test]
fn a_start_leaves_tracked_dotfiles_alone() {
    let mut sandbox = Sandbox::new();
    sandbox.configure(GLOBAL_CONFIG, &["notes"], json!({}));
    sandbox.ok("enable --global");
    sandbox.edit(GLOBAL_CONFIG, |config| config["mcp"]["mail"] = local("mail"));
    sandbox.cwd = sandbox.path("home/.config");
    sandbox.git("init -q");
    sandbox.commit();
    assert_has(&sandbox.sync(), "mcp-triage enable");
    assert_clean(&sandbox);
}

#[test]
fn personal_and_shared_are_remembered_and_undo_each_other() {
    let sandbox = committed();
    sandbox.write(EXCLUDE, "*.log");
    let original = sandbox.tree();
    sandbox.ok("enable");
    let team = sandbox.team_files();
    for command in
        ["enable --personal", "mode maps proxy", "disable", "enable", "mode maps subagent"]
    {
        sandbox.ok(command);
        assert_clean(&sandbox);
    }
    assert_eq!(sandbox.report("status")["mcpVisibility"]["hidden"], json!(["notes", "maps"]));
    sandbox.ok("enable --shared");
    assert_eq!(sandbox.team_files()["opencode.json"], team["opencode.json"]);
    assert_eq!(sandbox.read(EXCLUDE), "*.log");
    sandbox.ok("enable --personal");
    sandbox.ok("uninstall --yes");
    assert_same_files(&sandbox.tree(), &original, "uninstalled");
    assert_eq!(sandbox.read(EXCLUDE), "*.log");
}

#[test]
fn opting_out_leaves_a_committed_install_alone() {
    let sandbox = shared();
    for command in ["enable --personal", "mode maps direct"] {
        sandbox.ok(command);
        assert_clean(&sandbox);
    }
    assert_eq!(sandbox.report("status")["mcpVisibility"]["exposed"], json!(["maps"]));
    assert_same_rights(&committed().agents(), &sandbox.agents(), &["notes", "maps"], "direct");
    assert_has(&sandbox.ok("uninstall --yes"), "The team's install still applies");
    assert_clean(&sandbox);
    assert!(!sandbox.path(PERSONAL_LOCK).exists() && !sandbox.path(EXCLUDE).exists());
}

#[test]
fn personal_edits_grant_nothing_on_a_branch_without_the_install() {
    let (sandbox, twin) = (shared(), committed());
    for project in [&sandbox, &twin] {
        project.configure(GLOBAL_CONFIG, &["diary"], json!({}));
    }
    sandbox.ok("enable");
    sandbox.git("checkout -q HEAD~1");
    assert_same_rights(&twin.agents(), &sandbox.agents(), &["notes", "maps", "diary"], "older");
}

#[test]
fn when_git_cannot_answer_every_file_counts_as_tracked() {
    let sandbox = committed();
    sandbox.configure(GLOBAL_CONFIG, &["diary"], json!({}));
    sandbox.write("bin/git", "#!/bin/sh\nexit 128\n");
    fs::set_permissions(sandbox.path("bin/git"), fs::Permissions::from_mode(0o755)).unwrap();
    sandbox.ok("enable");
    sandbox.ok("status --check");
    fs::remove_file(sandbox.path("bin/git")).unwrap();
    assert!(sandbox.team_files().values().all(|text| !text.contains("diary")));
    assert_eq!(sandbox.verdict("build", "diary_read_item", "*"), "deny");
}

#[test]
fn a_place_for_personal_edits_that_git_would_see_is_refused() {
    let sandbox = committed();
    sandbox.configure(GLOBAL_CONFIG, &["diary"], json!({}));
    sandbox.write("project/.gitignore", "!.opencode/*\n");
    let mut transcript = sandbox.transcript("enable --offline");
    sandbox.write("project/.gitignore", "");
    ["json", "jsonc"]
        .iter()
        .for_each(|kind| sandbox.write(&format!("project/.opencode/opencode.{kind}"), "{}"));
    sandbox.commit();
    transcript += &sandbox.transcript("enable --offline");
    insta::assert_snapshot!(transcript);
    assert_clean(&sandbox);
}

#[test]
fn one_runs_environment_is_never_written_down() {
    let mut sandbox = Sandbox::with(&["notes", "maps"], json!({}));
    sandbox.ok("enable");
    let enabled = sandbox.tree();
    sandbox.configure("once.json", &["guest"], json!({ "mcp": { "maps": { "enabled": false } } }));
    sandbox.set("OPENCODE_CONFIG", sandbox.path("once.json"));
    sandbox.set("OPENCODE_PERMISSION", r#"{ "notes_*": "deny" }"#);
    sandbox.sync();
    assert_has(&sandbox.ok("enable"), "Left guest alone");
    assert_same_files(&sandbox.tree(), &enabled, "after");
}

#[test]
fn edits_that_would_grant_a_right_under_this_environment_are_refused() {
    let mut sandbox = Sandbox::with(&["notes"], json!({}));
    sandbox.set(
        "OPENCODE_CONFIG_CONTENT",
        r#"{ "agent": { "plan": { "tools": { "notes_*": false } } } }"#,
    );
    assert_has(&sandbox.refused("enable"), "plan gains rights on notes");
}

#[test]
fn consent_survives_a_rename_and_covers_a_worktree_but_no_clone() {
    let mut sandbox = shared();
    sandbox.configure(GLOBAL_CONFIG, &["diary"], json!({}));
    fs::rename(sandbox.path("project"), sandbox.path("moved")).unwrap();
    sandbox.cwd = sandbox.path("moved");
    sandbox.git("worktree add -q ../tree");
    sandbox.git("clone -q . ../project");
    for (folder, syncs) in [("moved", true), ("tree", true), ("project", false)] {
        sandbox.cwd = sandbox.path(folder);
        sandbox.sync();
        assert_eq!(sandbox.verdict("build", "diary_read_item", "*") == "deny", syncs, "{folder}");
        assert_clean(&sandbox);
    }
    sandbox.cwd = sandbox.path("tree");
    sandbox.ok("uninstall --yes");
    sandbox.cwd = sandbox.path("moved");
    assert_clean(&sandbox);
}

#[test]
fn a_project_does_not_copy_the_global_install_and_follows_it() {
    let mut sandbox = Sandbox::with(&["maps"], json!({}));
    sandbox.configure(GLOBAL_CONFIG, &["notes"], json!({}));
    sandbox.ok("enable --global");
    sandbox.ok("enable");
    sandbox
        .edit(GLOBAL_CONFIG, |config| config["agent"]["notes-mcp"]["description"] = "Mine".into());
    assert_eq!(sandbox.model().agents["notes-mcp"].description.as_deref(), Some("Mine"));
    assert_lacks(&sandbox.read(PERSONAL_CONFIG), "notes_**");
    sandbox.cwd = sandbox.path("home");
    sandbox.ok("uninstall --yes --global");
    assert_has(&sandbox.read(PERSONAL_CONFIG), "notes_**");
}

#[test]
fn a_teammate_may_give_a_shared_subagent_a_model() {
    let sandbox = shared();
    sandbox.write(PERSONAL_CONFIG, r#"{ "agent": { "notes": { "model": "a/small" } } }"#);
    assert_has(&sandbox.ok("enable"), "Already up to date");
}

#[test]
fn a_personal_agent_with_a_subagents_name_is_not_replaced() {
    let sandbox = committed();
    sandbox.write("home/.config/opencode/agents/notes.md", PRIMARY);
    sandbox.configure(GLOBAL_CONFIG, &["triage"], json!({}));
    assert_has(&sandbox.refused("enable"), "--personal");
    sandbox.ok("enable --personal");
    assert_eq!(sandbox.agents()["notes"].mode, "primary");
}

#[test]
fn outside_git_one_lock_file_has_it_all() {
    let sandbox = Sandbox::with(&["maps"], json!({}));
    fs::remove_dir_all(sandbox.path("project/.git")).unwrap();
    sandbox.configure(GLOBAL_CONFIG, &["diary"], json!({}));
    let (original, config) = (sandbox.tree(), sandbox.read(CONFIG));
    sandbox.ok("enable");
    assert_has(&sandbox.read(LOCK), "diary");
    sandbox.ok("enable --personal");
    sandbox.ok("status --check");
    assert_eq!(sandbox.read(CONFIG), config);
    sandbox.ok("uninstall --yes");
    assert_same_files(&sandbox.tree(), &original, "uninstalled");
}

#[test]
fn a_rule_from_a_placeholder_is_not_copied_into_a_tracked_file() {
    let build = json!({ "permission": { "notes_write_item": "{env:VERDICT}" } });
    let mut sandbox = Sandbox::with(&["notes", "maps"], json!({ "agent": { "build": build } }));
    sandbox.commit();
    sandbox.set("VERDICT", "ask");
    assert_has(&sandbox.ok("enable"), "a rule of build on it comes from");
    sandbox.commit();
    sandbox.set("VERDICT", "deny");
    sandbox.ok("enable");
    assert_clean(&sandbox);
}

#[test]
fn a_stricter_agent_that_is_not_in_git_yet_is_pointed_out() {
    let sandbox = shared();
    let strict = "---\nmode: primary\npermission:\n  notes_delete_item: deny\n---\nCareful.\n";
    sandbox.write("project/.opencode/agents/safe.md", strict);
    assert_has(&sandbox.ok("enable"), ".opencode/agents/safe.md is not in git");
}

#[test]
fn personal_outlasts_git_clean() {
    let sandbox = committed();
    sandbox.ok("enable --personal");
    sandbox.git("clean -fdx");
    sandbox.ok("enable");
    assert_clean(&sandbox);
    assert_eq!(sandbox.json(PERSONAL_LOCK)["personal"], true);
}
