//! Seeded configs, whose awkward rules are spread over many layers.

use mcp_triage::opencode::Major;

use crate::support::generate::{Dice, SERVERS, scatter, scatter_native};
use crate::support::rights::{assert_no_gains, assert_same_rights};
use crate::support::{Sandbox, assert_same_files, seeds};

/// Every third is in the native shape. With it come the versions that can load it.
fn generated(seed: u64) -> (Sandbox, &'static [Major]) {
    let mut sandbox = Sandbox::new();
    if seed % 3 == 2 {
        scatter_native(&mut sandbox, seed);
        sandbox.pretend_opencode("opencode v2.2.5");
        return (sandbox, &[Major::V2]);
    }
    scatter(&mut sandbox, seed, true);
    (sandbox, &[Major::V1, Major::V2])
}

#[test]
fn the_entries_grant_nothing() {
    let mut subagents = 0;
    for seed in 0..seeds(30) {
        let (sandbox, versions) = generated(seed);
        let before = Vec::from_iter(versions.iter().map(|major| sandbox.agents_on(*major)));
        let output = sandbox.ok("enable --offline");
        for (major, before) in versions.iter().zip(&before) {
            let after = sandbox.agents_on(*major);
            assert_no_gains(before, &after, &SERVERS, &format!("seed {seed}, {major:?}: {output}"));
            subagents += after.len() - before.len();
        }
    }
    assert!(subagents > 100, "only {subagents} subagents were written");
}

#[test]
fn without_the_plugin_the_files_keep_every_right() {
    let mut subagents = 0;
    for seed in 0..seeds(60) {
        let (mut sandbox, versions) = generated(seed);
        // A tracked file cannot follow personal rules, nor any file those of one run.
        std::fs::remove_dir_all(sandbox.path("project/.git")).unwrap();
        sandbox.env.remove("OPENCODE_PERMISSION");
        let before = Vec::from_iter(versions.iter().map(|major| sandbox.agents_on(*major)));
        let output = sandbox.ok("enable --offline --no-plugin");
        for (major, before) in versions.iter().zip(&before) {
            let after = sandbox.agents_on(*major);
            let context = format!("seed {seed}, {major:?}: {output}");
            // Version 2 does not read `config.json`, so it may lack some of the servers.
            let loaded = sandbox.model_on(*major).servers;
            let servers =
                Vec::from_iter(SERVERS.into_iter().filter(|name| loaded.contains_key(*name)));
            assert_same_rights(before, &after, &servers, &context);
            subagents += after.len() - before.len();
        }
    }
    assert!(subagents > 20, "only {subagents} subagents were written");
}

#[test]
fn one_enable_is_enough() {
    for seed in 0..seeds(30) {
        let (sandbox, _) = generated(seed);
        let line = Dice(seed).pick(&[
            "enable --offline",
            "enable --offline --personal",
            "enable --offline --mode proxy",
            "enable --offline --no-plugin --mode lazy",
        ]);
        sandbox.ok(line);
        let once = sandbox.tree();
        sandbox.ok(line);
        assert_same_files(&sandbox.tree(), &once, &format!("seed {seed}: {line}"));
    }
}

#[test]
fn uninstall_gives_back_every_byte_after_any_commands() {
    const COMMANDS: [&str; 12] = [
        "enable --offline --mode lazy",
        "enable --offline --mode proxy",
        "enable --offline --mode subagent",
        "enable --offline --no-plugin",
        "enable --offline --plugin",
        "enable --offline --personal",
        "enable --offline --shared",
        "enable --offline --global",
        "enable --offline --model cheap/small",
        "mode notes direct --offline",
        "group both notes repo_search --offline",
        "disable",
    ];
    let mut successes = 0;
    for seed in 0..seeds(30) {
        let ((sandbox, _), mut dice) = (generated(seed), Dice(seed));
        let original = sandbox.tree();
        let lines: Vec<&str> = (0..4).map(|_| dice.pick(&COMMANDS)).collect();
        sandbox.ok("enable --offline");
        for line in &lines {
            let before = sandbox.tree();
            let run = sandbox.run(&Vec::from_iter(line.split(' ')));
            if run.code == Some(0) {
                successes += 1;
            } else {
                assert_eq!(run.code, Some(1), "seed {seed}: {lines:?}: {run:?}");
                assert_same_files(&sandbox.tree(), &before, &format!("seed {seed}: {line}"));
            }
        }
        sandbox.ok_all(&["uninstall --yes", "uninstall --yes --global"]);
        assert_same_files(&sandbox.tree(), &original, &format!("seed {seed}: {lines:?}"));
    }
    assert!(successes > 90, "only {successes} commands were carried out");
}
