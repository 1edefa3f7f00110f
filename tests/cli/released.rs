//! Installs with a version 2 lock file. Each folder in `fixtures/released` holds what release 0.1
//! (commit 9c22d1f) found `before`, and what it left `after`.

use std::path::Path;

use serde_json::{Value, json};

use crate::fixtures::files;
use crate::support::rights::assert_same_rights;
use crate::support::{Sandbox, assert_same_files};
use crate::{CONFIG, GLOBAL_CONFIG, LOCK, PERSONAL_LOCK, assert_has, assert_lacks};

fn install(case: &str, state: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let folder = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join(format!("fixtures/released/lock-2-{case}/{state}"));
    files(&folder)
        .iter()
        .for_each(|(name, path)| sandbox.write(name, std::fs::read(path).unwrap()));
    sandbox
}

fn cases() -> [(&'static str, Value); 5] {
    [
        (
            "modes",
            json!({ "notes": "subagent", "maps": "lazy", "mail": "proxy", "clock": "direct" }),
        ),
        (
            "strict-agents",
            json!({ "notes": "subagent", "repo": "subagent", "repo_search": "subagent" }),
        ),
        ("both-scopes", json!({ "notes": "lazy", "maps": "subagent" })),
        ("disabled", json!({ "notes": "lazy", "maps": "lazy" })),
        ("deleted-subagent", json!({ "notes": "subagent", "maps": "subagent" })),
    ]
}

#[track_caller]
fn assert_uninstalls(sandbox: &Sandbox, case: &str) {
    sandbox.ok("uninstall --yes");
    sandbox.ok("uninstall --yes --global");
    assert_same_files(&sandbox.tree(), &install(case, "before").tree(), case);
}

#[test]
fn each_uninstalls_to_the_original_bytes() {
    cases().iter().for_each(|(case, _)| assert_uninstalls(&install(case, "after"), case));
}

#[test]
fn each_keeps_its_choices_and_rights_through_a_sync() {
    for (case, modes) in cases() {
        let sandbox = install(case, "after");
        if sandbox.path(GLOBAL_CONFIG).exists() {
            assert_has(&sandbox.ok("status"), "Run `mcp-triage enable --global`");
            sandbox.ok("enable --global");
        }
        sandbox.ok("enable");
        assert_eq!(sandbox.json(LOCK)["version"], 3);
        let status = sandbox.report("status");
        let servers = status["servers"].as_array().unwrap().iter();
        let found: Value =
            servers.map(|own| (own["name"].as_str().unwrap(), own["mode"].clone())).collect();
        assert_eq!((found, &status["upToDate"]), (modes.clone(), &json!(true)), "{case}");
        let started = modes.as_object().unwrap().iter().filter(|(_, mode)| *mode != "proxy");
        let started: Vec<&str> = started.map(|(name, _)| name.as_str()).collect();
        assert_same_rights(&install(case, "before").agents(), &sandbox.agents(), &started, case);
        match case {
            "modes" => assert_has(&sandbox.read(CONFIG), "--idle-timeout=45"),
            "deleted-subagent" => assert_eq!(status["unassigned"], json!(["maps"])),
            _ => assert_has(&sandbox.read(CONFIG), "_**"),
        }
        assert_uninstalls(&sandbox, case);
    }
}

#[test]
fn only_a_command_migrates_a_tracked_lock_file() {
    let sandbox = install("strict-agents", "after");
    sandbox.commit();
    // Release 0.1 recorded consent under the hash of the project's path.
    let hash = mcp_triage::base::text::fingerprint(sandbox.cwd.to_str().unwrap());
    sandbox.write(&format!("state/mcp-triage/enabled/{hash}"), "");
    sandbox.configure(GLOBAL_CONFIG, &["diary"], json!({}));
    assert_has(&sandbox.sync(), "mcp-triage enable");
    assert_eq!(sandbox.git("status --porcelain"), "");
    assert_has(&sandbox.read(PERSONAL_LOCK), "diary");
    assert_has(&sandbox.ok("enable"), "Teammates must upgrade");
}

#[test]
fn a_description_that_leaked_is_written_anew() {
    let sandbox = install("deleted-subagent", "after");
    for file in [CONFIG, LOCK] {
        sandbox.replace(file, "notes: read item", "notes: at postgres://app:hunter2@db");
    }
    let output = sandbox.ok("enable --dry-run") + &sandbox.ok("enable");
    assert_lacks(&(output + &sandbox.read(CONFIG) + &sandbox.read(LOCK)), "hunter2");
}

#[test]
fn without_its_lock_file_each_entry_is_named() {
    let sandbox = install("modes", "after");
    std::fs::remove_file(sandbox.path(LOCK)).unwrap();
    sandbox.refused("enable");
    insta::assert_snapshot!(sandbox.transcript("uninstall --yes"));
}

#[test]
fn a_renamed_agent_is_followed_and_a_copy_is_named() {
    let (sandbox, agents) = (install("strict-agents", "after"), "project/.opencode/agents");
    sandbox.write(
        &format!("{agents}/copy.md"),
        sandbox.read(&format!("{agents}/writer.md")) + "More.",
    );
    assert_has(&sandbox.refused("uninstall --yes"), "copy.md:4: tools.notes_*");
    std::fs::rename(
        sandbox.path(&format!("{agents}/writer.md")),
        sandbox.path(&format!("{agents}/copy.md")),
    )
    .unwrap();
    sandbox.ok("uninstall --yes");
    assert_eq!(sandbox.read(&format!("{agents}/copy.md")), "---\nmode: primary\n---\nWrite.\n");
}
