//! Kills, full disks and races lose nothing.

use std::collections::BTreeMap;
use std::process::Stdio;
use std::time::Instant;

use serde_json::json;

use crate::support::generate::Dice;
use crate::support::{Run, Sandbox, assert_same_files};
use crate::{CONFIG, GLOBAL_CONFIG, PLUGIN, assert_has};

type Tree = BTreeMap<String, String>;
type Make = fn() -> Sandbox;

fn one_file() -> Sandbox {
    Sandbox::with(&["notes", "maps"], json!({}))
}

/// The personal server's entries go into a second config.
fn two_files() -> Sandbox {
    let sandbox = one_file();
    sandbox.configure(GLOBAL_CONFIG, &["diary"], json!({}));
    sandbox
}

fn from_an_earlier_release() -> Sandbox {
    crate::support::released::after("lock-3-strict-agents")
}

fn from_plugin() -> Sandbox {
    let sandbox = crate::takeover::plugin_project("opencode-mcp-triage");
    sandbox.edit(CONFIG, |config| config["agent"]["notes"]["model"] = "a/small".into());
    sandbox
}

fn already_enabled() -> Sandbox {
    let sandbox = two_files();
    sandbox.ok("enable --offline");
    sandbox
}

fn after(make: Make, commands: &[&str]) -> Tree {
    let sandbox = make();
    sandbox.ok_all(commands);
    sandbox.tree()
}

/// Each config is as it was or fully edited, and has our entries only beside the plugin.
#[track_caller]
fn assert_whole(now: &Tree, old: &Tree, new: &Tree) {
    let is_config = |name: &&String| name.ends_with("opencode.json") || name.contains("/agents/");
    for name in old.keys().chain(new.keys()).filter(is_config) {
        let text = now.get(name);
        assert!(text == old.get(name) || text == new.get(name), "{name} is {text:?}");
        let has_entries = text.is_some_and(|text| text.contains("_**"));
        assert!(!has_entries || now.contains_key(PLUGIN), "{name} is without the plugin");
    }
}

#[test]
#[cfg_attr(not(debug_assertions), ignore = "only a debug build injects faults")]
fn dying_at_any_step_loses_nothing() {
    let cases: [(Make, &str); 6] = [
        (two_files, "enable --offline"),
        (from_plugin, "enable --offline"),
        (from_an_earlier_release, "enable --offline"),
        (already_enabled, "enable --offline --mode proxy"),
        (already_enabled, "disable"),
        (already_enabled, "uninstall --yes"),
    ];
    for (make, command) in cases {
        let (old, new, removed) =
            (after(make, &[]), after(make, &[command]), after(make, &[command, "uninstall --yes"]));
        let mut deaths = 0;
        'steps: for step in 1.. {
            for (recovery, expected) in [(command, &new), ("uninstall --yes", &removed)] {
                let sandbox = make();
                let words: Vec<&str> = command.split(' ').collect();
                if Run::of(sandbox.command(&words).env("MCP_TRIAGE_FAULT", format!("die:{step}")))
                    .code
                    == Some(0)
                {
                    break 'steps;
                }
                deaths += 1;
                assert_whole(&sandbox.tree(), &old, &new);
                // How much of a customised subagent stays depends on whether it had been adopted.
                if old.contains_key(crate::LOCK)
                    && old[CONFIG].contains("a/small")
                    && recovery != command
                {
                    sandbox.ok(command);
                }
                sandbox.ok(recovery);
                assert_same_files(
                    &sandbox.tree(),
                    expected,
                    &format!("{command}, step {step}, then {recovery}"),
                );
            }
        }
        assert!(deaths >= 8, "{command}");
    }
}

#[test]
#[cfg_attr(not(debug_assertions), ignore = "only a debug build injects faults")]
fn a_write_that_fails_at_any_step_is_rolled_back() {
    for make in [one_file, two_files, from_plugin] {
        let failures = (1..).take_while(|step| {
            let sandbox = make();
            let before = sandbox.tree();
            let run = Run::of(
                sandbox
                    .command(&["enable", "--offline"])
                    .env("MCP_TRIAGE_FAULT", format!("fail:{step}")),
            );
            if run.code != Some(0) {
                assert_has(&run.stderr, "free some disk space");
                assert_eq!(sandbox.tree(), before, "step {step}");
            }
            run.code != Some(0)
        });
        assert!(failures.count() >= 6);
    }
}

#[test]
#[cfg(unix)]
fn a_real_limit_on_file_size_changes_nothing() {
    use crate::support::BINARY;

    let sandbox = one_file();
    sandbox.write(CONFIG, format!("{}// {}\n", sandbox.read(CONFIG), "x".repeat(100_000)));
    let before = sandbox.tree();
    let script = "trap '' XFSZ; ulimit -f 64; exec \"$0\" enable --offline";
    let run = Run::of(sandbox.program("sh").args(["-c", script, BINARY]));
    assert_eq!(run.code, Some(1), "{run:?}");
    assert_eq!(sandbox.tree(), before);
}

#[test]
fn a_hundred_kills_at_random_moments_lose_nothing() {
    let sandbox = one_file();
    let (old, start) = (sandbox.tree(), Instant::now());
    sandbox.ok("enable --offline");
    let (duration, new) = (start.elapsed(), sandbox.tree());
    let mut dice = Dice(1);
    for _ in 0..100 {
        sandbox.ok("uninstall --yes");
        assert_eq!(sandbox.tree(), old);
        let mut child =
            sandbox.command(&["enable", "--offline"]).stdout(Stdio::null()).spawn().unwrap();
        std::thread::sleep(duration.mul_f64(dice.below(1000) as f64 / 1000.0));
        child.kill().unwrap();
        child.wait().unwrap();
        assert_whole(&sandbox.tree(), &old, &new);
        if dice.one_in(2) {
            sandbox.ok("enable --offline");
            assert_eq!(sandbox.tree(), new);
        }
    }
}

#[test]
fn eight_runs_at_once_all_succeed() {
    for make in [one_file, two_files] {
        let sandbox = make();
        for (command, expected) in
            [("enable", after(make, &["enable"])), ("uninstall --yes", sandbox.tree())]
        {
            std::thread::scope(|scope| {
                (0..8).for_each(|_| drop(scope.spawn(|| sandbox.ok(command))))
            });
            assert_eq!(sandbox.tree(), expected);
        }
    }
}
