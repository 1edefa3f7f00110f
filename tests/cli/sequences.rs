//! Random sequences of commands, edits and syncs by two teammates. Each has a twin that gets the
//! edits alone, and so shows the rights that must hold and the bytes that `uninstall` must give back.

use serde_json::json;

use crate::support::generate::Dice;
use crate::support::rights::assert_no_gains;
use crate::support::{Client, Sandbox, VERBS, assert_same_files, local, seeds};
use crate::{CONFIG, GLOBAL_CONFIG, PERSONAL_CONFIG, PLUGIN};

const WRITER: &str = "project/.opencode/agents/writer.md";

struct Person {
    name: &'static str,
    /// The server that only they have.
    private_server: &'static str,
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
        private_server: "journal",
        real: first.teammate(),
        twin: twin.teammate(),
    };
    let team = [Person { name: "first", private_server: "diary", real: first, twin }, second];
    for person in &team {
        person.both(|sandbox| sandbox.write(GLOBAL_CONFIG, config(&[person.private_server])));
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
                if file == CONFIG { "notes" } else { self.private_server }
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

    /// Checks what holds when the plugin does not load, and gives whether each call to the proxy
    /// of `serve` ran.
    fn check_rights(&self, story: &str) -> Vec<bool> {
        let bare = self.twin.model();
        let servers: Vec<&str> = bare.servers.keys().map(String::as_str).collect();
        assert_no_gains(&self.twin.agents(), &self.real.agents(), &servers, story);
        let mut disabled = Vec::new();
        for config in [CONFIG, PERSONAL_CONFIG, GLOBAL_CONFIG] {
            if self.real.path(config).exists() {
                disabled.extend(self.real.disables(config));
            }
        }
        self.check_proxy(&disabled, story)
    }

    /// The proxy cannot tell who calls, so it must run just what every agent may run unasked.
    fn check_proxy(&self, servers: &[String], story: &str) -> Vec<bool> {
        let agents = self.twin.agents();
        let callers = ["build", "plan", "general", "writer"].map(|name| agents.get(name));
        let mut client = Client::start(self.real.command(&["serve"]));
        let mut outcomes = Vec::new();
        for tool in servers.iter().flat_map(|server| VERBS.map(|verb| format!("{server}_{verb}"))) {
            let answer = client.ask("mcp_proxy", json!({ "tool": tool }));
            let is_free = callers.iter().flatten().all(|agent| agent.action(&tool, "*") == "allow");
            assert_eq!(answer.starts_with("called"), is_free, "{story}: {tool}: {answer}");
            outcomes.push(is_free);
        }
        client.close();
        outcomes
    }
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
        8 if dice.one_in(2) => format!("group both notes {} --offline", person.private_server),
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
        4 => format!("mode {} {mode} --offline", person.private_server),
        _ => format!("mode {} {mode} --offline", dice.pick(&["notes", "maps"])),
    }
}

#[test]
fn the_promise_holds_between_two_teammates() {
    let mut proxy_outcomes = Vec::new();
    for seed in 0..seeds(5) {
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
            // The entries follow an edit with the next sync.
            let is_on = |person: &Person| person.real.report("status")["enabled"] == true;
            if team.iter().any(is_on) {
                actor.real.ok("enable --offline");
            }
            proxy_outcomes.extend(actor.check_rights(&story));

            other.pull_from(actor);
            other.real.sync();
            if is_on(other) {
                other.real.ok("enable --offline");
            }
            proxy_outcomes.extend(other.check_rights(&story));
            assert_eq!(other.real.git("status --porcelain"), "", "{story}");
            assert_same_files(&other.real.team_files(), &actor.real.team_files(), &story);
            let has_entries = !other.real.disables(CONFIG).is_empty();
            assert!(!has_entries || other.real.path(PLUGIN).exists(), "{story}");
            for text in actor.real.team_files().values() {
                assert!(team.iter().all(|person| !text.contains(person.private_server)), "{story}");
            }
        }
        for person in &team {
            person.real.ok("uninstall --yes");
            person.real.ok("uninstall --yes --global");
            assert_same_files(&person.real.tree(), &person.twin.tree(), &story);
        }
    }
    assert!(
        proxy_outcomes.contains(&true) && proxy_outcomes.contains(&false),
        "the proxy was not tried"
    );
}
