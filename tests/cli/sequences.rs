//! Random sequences of commands, edits and syncs by two teammates. Each has a twin that gets the
//! edits alone, and so shows the rights that must hold and the bytes that `uninstall` must give back.

use serde_json::json;

use crate::support::generate::Dice;
use crate::support::rights::{VERBS, assert_same_rights};
use crate::support::{Client, Sandbox, assert_same_files, local, seeds};
use crate::{CONFIG, GLOBAL_CONFIG};

const WRITER: &str = "project/.opencode/agents/writer.md";

struct Person {
    name: &'static str,
    /// The server that only they have.
    own_server: &'static str,
    real: Sandbox,
    twin: Sandbox,
}

fn config(servers: &[&str]) -> String {
    let mut lines = vec![
        "{".to_owned(),
        "\t\"permission\": { /* top */ \"bash\": \"ask\" },".to_owned(),
        "\t\"agent\": { \"plan\": { \"permission\": { /* plan */ \"edit\": \"deny\" } } },"
            .to_owned(),
        "\t\"mcp\": {\r\n\t\t/* servers */".to_owned(),
    ];
    lines.extend(servers.iter().map(|name| format!("\t\t\"{name}\": {}, // mine", local(name))));
    lines.join("\r\n") + "\r\n\t},\r\n}"
}

fn team() -> [Person; 2] {
    let [first, twin] = [(); 2].map(|()| {
        let sandbox = Sandbox::new();
        sandbox.write(CONFIG, config(&["notes", "maps"]));
        sandbox.write("project/.opencode/agents/.keep", "");
        sandbox.commit();
        sandbox
    });
    let second = Person {
        name: "second",
        own_server: "journal",
        real: first.teammate(),
        twin: twin.teammate(),
    };
    let team = [Person { name: "first", own_server: "diary", real: first, twin }, second];
    for person in &team {
        person.both(|sandbox| sandbox.write(GLOBAL_CONFIG, config(&[person.own_server])));
    }
    // The second has no catalogs.
    team[0].real.ok("measure");
    team
}

impl Person {
    fn both(&self, change: impl Fn(&Sandbox)) {
        [&self.real, &self.twin].into_iter().for_each(change);
    }

    fn edit(&self, dice: &mut Dice) -> String {
        let file = dice.pick(&[CONFIG, CONFIG, GLOBAL_CONFIG]);
        let rule = format!(
            "\"{}_{}\": \"{}\"",
            dice.pick(&[
                "notes",
                "maps",
                "mail",
                if file == CONFIG { "notes" } else { self.own_server }
            ]),
            dice.pick(&["*", "write_item"]),
            dice.pick(&["deny", "ask", "allow"])
        );
        let (marker, addition) = match dice.below(5) {
            0 => ("/* top */", format!("{rule},")),
            1 => ("/* plan */", format!("{rule},")),
            2 if file == CONFIG => ("/* servers */", format!("\"mail\": {},", local("mail"))),
            3 if file == CONFIG => {
                self.both(|sandbox| {
                    sandbox
                        .write(WRITER, format!("---\nmode: primary\npermission:\n  {rule}\n---\n"))
                });
                return format!("writer gets {rule}");
            }
            _ => {
                self.both(|sandbox| drop(std::fs::remove_file(sandbox.path(WRITER))));
                return "writer goes".to_owned();
            }
        };
        if !self.twin.read(file).contains(addition.split(':').next().unwrap()) {
            self.both(|sandbox| sandbox.replace(file, marker, &format!("{marker} {addition}")));
        }
        format!("{file} {marker} {addition}")
    }

    fn pull_from(&self, other: &Self) {
        other.both(Sandbox::commit);
        self.real.git(&format!("pull -q --ff-only {} main", other.real.cwd.display()));
        self.twin.git(&format!("pull -q --ff-only {} main", other.twin.cwd.display()));
    }

    fn check_rights(&self, story: &str) {
        let (now, bare) = (self.real.model(), self.twin.model());
        let servers = bare.servers.keys().map(String::as_str);
        let (started, proxied): (Vec<&str>, Vec<&str>) =
            servers.partition(|name| now.servers[*name].enabled);
        assert_same_rights(&self.twin.agents(), &self.real.agents(), &started, story);
        proxied.iter().for_each(|server| check_proxy(&self.real, &self.twin, server, story));
    }
}

/// What the proxy runs must be allowed to every primary agent, and what it refuses to none.
fn check_proxy(sandbox: &Sandbox, twin: &Sandbox, server: &str, story: &str) {
    let (agents, mut client) = (twin.agents(), Client::start(sandbox.command(&["serve"])));
    for tool in VERBS.map(|verb| format!("{server}_{verb}")) {
        let ran = client.ask("mcp_proxy", json!({ "tool": tool })).starts_with("called");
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

/// Why a random command may rightly be refused.
const REFUSALS: [&str; 9] = [
    "cannot join",
    "already in the group",
    "belongs to",
    "cannot be in",
    "uses no subagent",
    "there is no group",
    "there is no tool",
    "needs the plugin",
    "is not enabled here",
];

fn command(dice: &mut Dice, person: &Person) -> String {
    let mode = dice.pick(&["subagent", "lazy", "proxy", "direct"]);
    match dice.below(10) {
        7 => dice
            .pick(&["pin notes_read_item", "unpin notes_read_item", "advise --apply"])
            .to_owned(),
        8 if dice.one_in(2) => format!("group both notes {} --offline", person.own_server),
        8 => "group both notes maps --offline".to_owned(),
        9 => dice.pick(&["ungroup both --offline", "enable --offline --model m/m"]).to_owned(),
        0 | 1 => "enable --offline".to_owned(),
        2 => dice.pick(&["disable", "uninstall --yes"]).to_owned(),
        3 => dice
            .pick(&[
                "enable --offline --global",
                "enable --offline --global --mode lazy",
                "uninstall --yes --global",
            ])
            .to_owned(),
        4 => format!("mode {} {mode} --offline", person.own_server),
        _ => format!("mode {} {mode} --offline", dice.pick(&["notes", "maps"])),
    }
}

#[test]
fn two_teammates_keep_every_right_and_the_same_tracked_files() {
    for seed in 0..seeds(8) {
        let (team, mut dice, mut story) = (team(), Dice(seed), format!("seed {seed}"));
        for _ in 0..10 {
            let turn = dice.below(2);
            let (actor, other) = (&team[turn], &team[1 - turn]);
            if dice.one_in(3) {
                story += &format!("; {}: {}", actor.name, actor.edit(&mut dice));
                actor.both(Sandbox::commit);
            } else {
                let line = command(&mut dice, actor);
                story += &format!("; {}: {line}", actor.name);
                let before = actor.real.team_files();
                let run = actor.real.run(&line.split(' ').collect::<Vec<_>>());
                if run.code != Some(0) {
                    assert!(
                        REFUSALS.iter().any(|cause| run.all().contains(cause)),
                        "{story}: {}",
                        run.all()
                    );
                    assert_same_files(&actor.real.team_files(), &before, &story);
                }
            }
            // Edits take effect with the next sync, and a global install needs one in a stricter project.
            let is_on = |person: &Person| person.real.report("status")["enabled"] == true;
            if team.iter().any(is_on) {
                actor.real.ok("enable --offline");
            }
            actor.check_rights(&story);

            other.pull_from(actor);
            other.real.sync();
            if is_on(other) {
                other.real.ok("enable --offline");
            }
            other.check_rights(&story);
            assert_eq!(other.real.git("status --porcelain"), "", "{story}");
            assert_same_files(&other.real.team_files(), &actor.real.team_files(), &story);
            for text in actor.real.team_files().values() {
                assert!(team.iter().all(|person| !text.contains(person.own_server)), "{story}");
            }
        }
        for person in &team {
            person.real.ok("uninstall --yes");
            person.real.ok("uninstall --yes --global");
            assert_same_files(&person.real.tree(), &person.twin.tree(), &story);
        }
    }
}
