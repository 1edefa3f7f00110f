//! Seeded configs that spread awkward rules over many layers.

use serde_json::{Map, Value, json};

use super::{Sandbox, local};

pub const SERVERS: [&str; 5] = ["repo", "repo_search", "my.db", "external", "notes"];

const RULE_KEYS: [&str; 14] = [
    "*",
    "repo_*",
    "repo_search_*",
    "repo*",
    "my_db_*",
    "notes_*",
    "notes_write_item",
    "*_delete_item",
    "notes_?ead_item",
    "external_*",
    "*_item",
    "bash",
    "write",
    "7",
];
const ACTIONS: [&str; 3] = ["allow", "ask", "deny"];

/// SplitMix64.
pub struct Dice(pub u64);

impl Dice {
    pub fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        (mixed ^ (mixed >> 31)) as usize % limit
    }

    pub fn one_in(&mut self, odds: usize) -> bool {
        self.below(odds) == 0
    }

    pub fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())]
    }

    /// A `tools` and a `permission` block, each perhaps absent.
    fn rules(&mut self, allow_string: bool) -> Map<String, Value> {
        let mut entry = Map::new();
        if self.one_in(3) {
            entry.insert(
                "tools".into(),
                (0..=self.below(2)).map(|_| (self.pick(&RULE_KEYS), self.one_in(2))).collect(),
            );
        }
        if allow_string && self.one_in(10) {
            entry.insert("permission".into(), self.pick(&ACTIONS[..2]).into());
        } else if self.one_in(2) {
            let mut rules: Value =
                (0..=self.below(3)).map(|_| (self.pick(&RULE_KEYS), self.pick(&ACTIONS))).collect();
            match self.below(10) {
                0 => rules["task"] = self.pick(&ACTIONS).into(),
                1 => {
                    rules["task"] = json!({ "*": self.pick(&ACTIONS), self.pick(&["general", "notes*"]): self.pick(&ACTIONS) })
                }
                2 => rules["notes_*"] = json!({ self.pick(&["*", "x"]): self.pick(&ACTIONS) }),
                _ => {}
            }
            entry.insert("permission".into(), rules);
        }
        entry
    }

    fn agent(&mut self, name: &str, newer: bool) -> Map<String, Value> {
        let mut entry = self.rules(newer);
        if name.starts_with("my-") {
            entry.insert(
                "mode".into(),
                self.pick(&["primary", "primary", "subagent", "all"]).into(),
            );
        }
        entry
    }
}

/// `newer` allows the shapes that OpenCode 1.14 rejects.
pub fn scatter(sandbox: &mut Sandbox, seed: u64, newer: bool) {
    let mut dice = Dice(seed);
    let files = [
        "home/.config/opencode/config.json",
        "home/.config/opencode/opencode.jsonc",
        "project/opencode.json",
        "project/opencode.jsonc",
        "project/.opencode/opencode.json",
        "home/.opencode/opencode.json",
    ];
    let mut configs: Vec<Value> = files
        .iter()
        .map(|_| if dice.one_in(3) { dice.rules(true).into() } else { json!({}) })
        .collect();
    for server in SERVERS {
        let config = &mut configs[dice.below(5)];
        if newer && dice.one_in(6) {
            config["mcp"]["servers"][server] = local(server);
        } else {
            config["mcp"][server] = local(server);
        }
    }
    for name in ["build", "plan", "general", "explore", "my-lead", "my-helper", "plan"] {
        let mut entry = dice.agent(name, newer);
        match dice.below(8) {
            0..3 => configs[dice.below(files.len())]["agent"][name] = entry.into(),
            3 if newer => {
                entry.retain(|key, _| key == "mode");
                configs[2 + dice.below(3)]["agents"][name] = entry.into();
            }
            4 | 5 => {
                let folder = dice.pick(&[
                    "project/.opencode/agents",
                    "project/.opencode/agent",
                    "home/.config/opencode/agents",
                ]);
                let inline: String =
                    entry.iter().map(|(key, value)| format!("{key}: {value}\n")).collect();
                let yaml = if dice.one_in(3) || entry.is_empty() {
                    inline
                } else {
                    yaml_serde::to_string(&entry).unwrap()
                };
                if !["agents", "agent"].iter().any(|twin| {
                    sandbox.path(&format!("project/.opencode/{twin}/{name}.md")).exists()
                }) {
                    sandbox.write(
                        &format!("{folder}/{name}.md"),
                        format!(
                            "---\ndescription: Does: things\n{}---\nWork.\n",
                            forgivable(&yaml)
                        ),
                    );
                }
            }
            _ => {}
        }
    }
    for (file, mut config) in
        files.into_iter().zip(configs).filter(|(_, config)| *config != json!({}))
    {
        config["$schema"] = "https://opencode.ai/config.json".into();
        sandbox
            .write(file, if dice.one_in(4) { config.to_string() } else { format!("{config:#}\n") });
    }
    if dice.one_in(6) {
        let rule = json!({ dice.pick(&["*_delete_item", "notes_*", "bash"]): "deny" });
        sandbox.set("OPENCODE_PERMISSION", rule.to_string());
    }
}

/// Like [`scatter`], with some of the rules and agents moved to the native shape of version 2.
pub fn scatter_native(sandbox: &mut Sandbox, seed: u64) {
    scatter(sandbox, seed, true);
    let mut dice = Dice(!seed);
    let rules = |dice: &mut Dice| -> Value {
        let rule = |dice: &mut Dice| {
            let action = if dice.one_in(8) { "subagent" } else { dice.pick(&RULE_KEYS) };
            json!({ "action": action, "resource": "*", "effect": dice.pick(&ACTIONS) })
        };
        (0..dice.below(3)).map(|_| rule(dice)).collect()
    };
    for file in ["home/.config/opencode/opencode.jsonc", "project/opencode.json"] {
        if sandbox.path(file).exists() && !dice.one_in(3) {
            let (top_level, of_agent) = (rules(&mut dice), rules(&mut dice));
            let agent = dice.pick(&["build", "plan", "general", "my-lead"]);
            sandbox.edit(file, |config| {
                config["permissions"] = top_level;
                config["agents"][agent]["permissions"] = of_agent;
            });
        }
    }
    if dice.one_in(2) {
        let entry =
            json!({ "mode": dice.pick(&["primary", "all"]), "permissions": rules(&mut dice) });
        let yaml = yaml_serde::to_string(&entry).unwrap();
        sandbox.write("project/.opencode/agents/my-native.md", format!("---\n{yaml}---\nWork.\n"));
    }
}

/// The description's unquoted colon makes OpenCode read any top-level line with a second colon
/// as text, so an inline map has to start on a line of its own.
fn forgivable(yaml: &str) -> String {
    yaml.replace(": {\"", ":\n  {\"")
}
