//! We read a config as OpenCode does. The proxy of `serve` and `--no-plugin` rely on that.

use mcp_triage::opencode::Major;

use crate::support::generate::{SERVERS, scatter, scatter_native};
use crate::support::rules::Agents;
use crate::support::{OpenCode, Sandbox, VERBS, seeds};

#[track_caller]
fn assert_same_verdicts(ours: &Agents, theirs: &Agents, is_old: bool, context: &str) {
    assert_eq!(ours.keys().collect::<Vec<_>>(), theirs.keys().collect::<Vec<_>>(), "{context}");
    let tools = SERVERS
        .iter()
        .flat_map(|server| VERBS.map(|verb| mcp_triage::opencode::names::tool_name(server, verb)));
    let others =
        ["bash", "edit", "read", "external_directory", "doom_loop", "question", "todowrite", "7"]
            .map(String::from);
    let mut questions: Vec<(String, &str)> =
        tools.chain(others).map(|permission| (permission, "*")).collect();
    // Only the newer release keeps `general` from `plan`.
    questions.extend(
        ours.keys()
            .filter(|name| !is_old || *name != "general")
            .map(|name| ("task".to_owned(), name.as_str())),
    );
    for (name, agent) in ours {
        assert_eq!(agent.mode, theirs[name].mode, "{context}: {name}");
        for (permission, subject) in &questions {
            assert_eq!(
                agent.action(permission, subject),
                theirs[name].action(permission, subject),
                "{context}: {name} {permission} {subject}"
            );
        }
    }
}

#[test]
#[ignore = "needs OpenCode"]
fn generated_configs_are_read_as_opencode_reads_them() {
    let probe = Sandbox::new();
    let (is_old, major) = (OpenCode::new(&probe).is_old(), OpenCode::new(&probe).major);
    for seed in 0..seeds(6) {
        let mut sandbox = Sandbox::new();
        if major == Major::V2 && seed % 3 > 0 {
            scatter_native(&mut sandbox, seed);
        } else {
            scatter(&mut sandbox, seed, !is_old);
        }
        let (ours, theirs) = (sandbox.agents_on(major), OpenCode::new(&sandbox).agents());
        assert_same_verdicts(&ours, &theirs, is_old, &format!("seed {seed}"));
    }
}

#[test]
#[ignore = "needs OpenCode"]
fn markdown_agents_are_read_as_opencode_reads_them() {
    let sandbox = Sandbox::new();
    let agents = [
        ("bad-yaml", "---\nmode: primary\npermission:\n  *: deny\n---\n"),
        (
            "bad-yaml-and-colon",
            "---\ndescription: a: b\nmode: primary\npermission:\n  *: deny\n---\n",
        ),
        ("repeated-key", "---\nmode: primary\nmode: subagent\n---\n"),
        ("bom", "\u{feff}---\r\nmode: primary\r\ntools:\r\n  bash: false\r\n---\r\n"),
        ("bom-and-colon", "\u{feff}---\ndescription: a: b\nmode: primary\n---\n"),
        ("spaces", "--- \nmode: primary\n--- \n"),
        ("blank-first", "\n---\nmode: primary\n---\n"),
        ("old-mac", "---\rmode: primary\r---\r"),
        ("nul", "---\nmode: primary\ndescription: a\0\n---\n"),
        ("escape", "---\nmode: primary\ndescription: \u{1b}[32ma\n---\n"),
        ("unclosed", "---\nmode: primary\n"),
        ("merged", "---\noptions: &o\n  bash: deny\npermission:\n  <<: *o\n---\n"),
        ("team/nested", "---\nmode: subagent\n---\n"),
        ("renamed", "---\nname: other\n---\n"),
    ];
    agents.iter().for_each(|(name, text)| {
        sandbox.write(&format!("project/.opencode/agents/{name}.md"), text)
    });
    sandbox.write("project/.opencode/modes/legacy.md", "---\ntools:\n  write: false\n---\n");
    let opencode = OpenCode::new(&sandbox);
    assert_same_verdicts(
        &sandbox.agents_on(opencode.major),
        &opencode.agents(),
        opencode.is_old(),
        "Markdown",
    );
}
