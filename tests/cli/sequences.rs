//! Random sequences of commands and user edits. A twin project gets the edits alone, and so
//! shows the rights that must hold after each step and the bytes that `uninstall` must give back.

use crate::support::generate::Dice;
use crate::support::rights::{VERBS, assert_same_rights};
use crate::support::{Client, Sandbox, local};
use crate::{CONFIG, GLOBAL_CONFIG};

const SERVERS: [&str; 4] = ["notes", "maps", "mail", "diary"];
const WRITER: &str = "project/.opencode/agents/writer.md";

fn project() -> Sandbox {
    let sandbox = Sandbox::new();
    let lines = [
        "{",
        "\t\"permission\": { /* top */ \"bash\": \"ask\" },",
        "\t\"agent\": { \"plan\": { \"permission\": { /* plan */ \"edit\": \"deny\" } } },",
        "\t\"mcp\": {",
        "\t\t/* servers */",
        &format!("\t\t\"notes\": {},", local("notes")),
        &format!("\t\t\"maps\": {}, // mine", local("maps")),
        "\t},",
        "}",
    ];
    sandbox.write(CONFIG, lines.join("\r\n"));
    sandbox.write("project/.opencode/agents/.keep", "");
    sandbox.configure(GLOBAL_CONFIG, &["diary"], serde_json::json!({}));
    sandbox
}

fn user_edit(dice: &mut Dice, both: [&Sandbox; 2]) -> String {
    let rule = format!(
        "\"{}_{}\": \"{}\"",
        dice.pick(&SERVERS),
        dice.pick(&["*", "write_item"]),
        dice.pick(&["deny", "ask", "allow"])
    );
    let (choice, is_new) = (dice.below(5), |part: &str| !both[1].read(CONFIG).contains(part));
    let (marker, addition) = match choice {
        0 => ("/* top */", format!("{rule},")),
        1 => ("/* plan */", format!("{rule},")),
        2 => ("/* servers */", format!("\"mail\": {},", local("mail"))),
        3 => {
            both.iter().for_each(|sandbox| {
                sandbox.write(WRITER, format!("---\nmode: primary\npermission:\n  {rule}\n---\n"))
            });
            return format!("writer gets {rule}");
        }
        _ => {
            both.iter().for_each(|sandbox| drop(std::fs::remove_file(sandbox.path(WRITER))));
            return "writer goes".to_owned();
        }
    };
    if is_new(addition.split(':').next().unwrap()) {
        both.iter()
            .for_each(|sandbox| sandbox.replace(CONFIG, marker, &format!("{marker} {addition}")));
    }
    format!("{marker} {addition}")
}

/// What the proxy runs must be allowed to every primary agent, and what it refuses to none.
fn check_proxy(sandbox: &Sandbox, twin: &Sandbox, server: &str, story: &str) {
    let (agents, mut client) = (twin.agents(), Client::start(sandbox.command(&["serve"])));
    for tool in VERBS.map(|verb| format!("{server}_{verb}")) {
        let ran =
            client.ask("mcp_proxy", serde_json::json!({ "tool": tool })).starts_with("called");
        for name in ["build", "plan"] {
            assert_eq!(
                agents[name].action(&tool, "*"),
                if ran { "allow" } else { "deny" },
                "{story}: {name} {tool}"
            );
        }
    }
    client.close();
}

#[test]
fn the_promise_holds_after_every_step() {
    for seed in 0..10 {
        let (sandbox, twin, mut dice) = (project(), project(), Dice(seed));
        sandbox.ok("measure");
        let (mut story, mut project_is_on, mut global_is_on) =
            (format!("seed {seed}"), false, false);
        for _ in 0..14 {
            let step = match dice.below(10) {
                0 | 1 => "enable --offline".to_owned(),
                2 => dice.pick(&["disable", "uninstall --yes"]).to_owned(),
                3 => dice
                    .pick(&[
                        "enable --offline --global",
                        "enable --offline --global --mode lazy",
                        "uninstall --yes --global",
                    ])
                    .to_owned(),
                4..7 => format!(
                    "mode {} {} --offline",
                    dice.pick(&["notes", "maps"]),
                    dice.pick(&["subagent", "lazy", "proxy", "direct"])
                ),
                _ => String::new(),
            };
            if step.is_empty() {
                story += &format!("; {}", user_edit(&mut dice, [&sandbox, &twin]));
            } else {
                story += &format!("; {step}");
                sandbox.ok(&step);
                *(if step.contains("--global") { &mut global_is_on } else { &mut project_is_on }) =
                    step.contains("--offline");
            }
            // A user's edit takes effect with the next sync, and a global install needs one in a stricter project.
            if step.is_empty() && project_is_on || global_is_on && !project_is_on {
                sandbox.ok("enable");
                project_is_on = true;
            }
            let (now, bare) = (sandbox.model(), twin.model());
            let (started, proxied): (Vec<&str>, Vec<&str>) = bare
                .servers
                .keys()
                .map(String::as_str)
                .partition(|name| now.servers[*name].enabled);
            assert_same_rights(&twin.agents(), &sandbox.agents(), &started, &story);
            proxied.iter().for_each(|server| check_proxy(&sandbox, &twin, server, &story));
        }
        sandbox.ok("uninstall --yes");
        sandbox.ok("uninstall --yes --global");
        assert_eq!(sandbox.tree(), twin.tree(), "{story}");
    }
}
