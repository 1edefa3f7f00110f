//! An install is safe to share.

use std::fs;

use serde_json::json;

use crate::support::rights::assert_no_gains;
use crate::support::{Client, Sandbox, assert_same_files, local};
use crate::{CONFIG, GLOBAL_CONFIG, LOCK, PERSONAL_CONFIG, PERSONAL_LOCK, assert_has};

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
fn a_teammates_personal_set_up_stays_out_of_git() {
    let teammate = shared().teammate();
    let stricter = json!({ "agent": { "plan": { "tools": { "maps_write_item": false } } } });
    teammate.configure(GLOBAL_CONFIG, &["diary"], stricter);
    teammate.write("home/.config/opencode/agents/poet.md", PRIMARY);
    teammate.ok_all(&["enable", "status --check"]);
    assert_clean(&teammate);
    assert_eq!(teammate.subagents(PERSONAL_CONFIG), ["diary"]);
}

#[test]
fn whoever_enables_first_commits_the_same_bytes() {
    let first = committed();
    let second = first.teammate();
    second.configure(GLOBAL_CONFIG, &["diary"], json!({ "permission": { "*": "ask" } }));
    second.write("project/.opencode/agents/draft.md", PRIMARY);
    second.remove_program("mcp-triage");
    first.ok("enable");
    second.ok("enable");
    let mut theirs = second.team_files();
    assert_eq!(theirs.remove(".opencode/agents/draft.md").unwrap(), PRIMARY);
    assert_same_files(&theirs, &first.team_files(), "second");
    let copy = json!(second.program_path("data/mcp-triage/mcp-triage"));
    assert_has(&second.read(PERSONAL_CONFIG), &copy.to_string());
}

#[test]
fn descriptions_change_only_on_refresh() {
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
fn a_start_covers_a_new_server_of_the_team_in_personal_files_until_enable() {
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
fn a_personal_install_stays_personal_until_it_is_shared() {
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
    assert_has(&sandbox.ok("uninstall --yes"), "The team's install still applies");
    assert_clean(&sandbox);
    assert!(!sandbox.path(PERSONAL_LOCK).exists() && !sandbox.path(EXCLUDE).exists());
}

#[test]
fn disabling_ones_own_part_does_not_claim_that_the_teams_tools_are_back() {
    let sandbox = shared();
    sandbox.ok("enable --personal");
    assert_has(&sandbox.ok("disable"), "Your own part is disabled.");
}

#[test]
fn personal_edits_grant_nothing_on_a_branch_without_the_install() {
    let (sandbox, twin) = (shared(), committed());
    for project in [&sandbox, &twin] {
        project.configure(GLOBAL_CONFIG, &["diary"], json!({}));
    }
    sandbox.ok("enable");
    sandbox.git("checkout -q HEAD~1");
    assert_no_gains(&twin.agents(), &sandbox.agents(), &["notes", "maps", "diary"], "older");
}

#[test]
#[cfg(unix)]
fn when_git_cannot_answer_every_file_counts_as_tracked() {
    let sandbox = committed();
    sandbox.configure(GLOBAL_CONFIG, &["diary"], json!({}));
    sandbox.script("git", "exit 128");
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
    assert_has(&sandbox.ok("enable"), "Wrote nothing for guest");
    assert_same_files(&sandbox.tree(), &enabled, "after");
}

#[test]
fn a_personal_rule_never_stops_enable() {
    let strict = json!({ "agent": { "plan": { "tools": { "notes_*": false } } } });
    let (mut sandbox, usual) = (committed(), shared());
    sandbox.configure(
        GLOBAL_CONFIG,
        &[],
        json!({ "permission": { "*": "ask", "maps_*": "deny" } }),
    );
    sandbox.set("OPENCODE_CONFIG_CONTENT", strict.to_string());
    sandbox.ok("enable");
    assert_same_files(&sandbox.team_files(), &usual.team_files(), "with personal rules");
}

#[test]
fn consent_follows_the_repository_but_no_clone() {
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
fn a_project_has_entries_for_a_global_server_only_while_no_global_install_does() {
    let mut sandbox = Sandbox::with(&["maps"], json!({}));
    sandbox.configure(GLOBAL_CONFIG, &["notes"], json!({}));
    sandbox.ok_all(&["enable --global", "enable"]);
    assert!(!sandbox.path(PERSONAL_CONFIG).exists());
    sandbox.cwd = sandbox.path("home");
    sandbox.ok("uninstall --yes --global");
    assert_eq!(sandbox.disables(PERSONAL_CONFIG), ["notes"]);
}

#[test]
fn a_teammate_may_give_a_shared_subagent_a_model() {
    let sandbox = shared();
    sandbox.write(PERSONAL_CONFIG, r#"{ "agent": { "notes": { "model": "a/small" } } }"#);
    assert_has(&sandbox.ok("enable"), "Already up to date");
}

#[test]
fn status_tells_a_teammate_whose_agent_has_a_subagents_name() {
    let teammate = shared().teammate();
    teammate.write("home/.config/opencode/agents/notes.md", PRIMARY);
    let status = teammate.report("status");
    assert_has(status["notes"][0].as_str().unwrap(), "agents/notes.md");
}

#[test]
fn status_tells_a_teammate_whose_rule_has_our_spelling() {
    let teammate = shared().teammate();
    teammate.configure(GLOBAL_CONFIG, &[], json!({ "permission": { "notes_**": "ask" } }));
    let status = teammate.ok("status");
    assert_has(&status, "notes_**");
    assert_has(&status, "~/.config/opencode/opencode.json");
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
fn a_rule_from_a_placeholder_does_not_shape_a_tracked_file() {
    let mut sandbox =
        Sandbox::with(&["notes", "maps"], json!({ "permission": { "notes_*": "{env:VERDICT}" } }));
    sandbox.set("VERDICT", "ask");
    sandbox.ok("enable");
    sandbox.commit();
    sandbox.set("VERDICT", "deny");
    sandbox.ok("enable");
    assert_clean(&sandbox);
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
