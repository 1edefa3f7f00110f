//! The tool names that belong to each server, and the rules that single them out.

use std::collections::HashSet;

use indexmap::{IndexMap, IndexSet};

use super::{Catalogs, Install, OwnServer};
use crate::opencode::{Action, Config, Rules, glob, names};

/// More wildcard rules than this on one server are tried singly, and not in every pair.
const MOST_PAIRED_GLOBS: usize = 48;

pub type Footprints = IndexMap<String, Footprint>;

#[derive(Clone, Debug)]
pub struct Footprint {
    pub prefix: String,
    /// The full names of its tools, as far as we know them.
    pub tools: Vec<String>,
    /// One name for each way in which the user's rules can tell its tools apart. Rights that
    /// agree on these agree on the tools that it gains later too.
    pub probes: Vec<String>,
    /// The other servers whose tools `prefix*` would hit.
    pub neighbours: Vec<String>,
    /// `prefix*` would hit a built-in permission or a custom tool.
    pub hits_built_in: bool,
    /// One of its tools has the very name of something else.
    pub shares_a_name: bool,
}

impl Footprint {
    pub fn of_all(
        baseline: &Config,
        own: &OwnServer,
        catalogs: &Catalogs,
        installs: &[&Install],
    ) -> Footprints {
        let known = |server: &str| match catalogs.get(server) {
            Some(catalog) => {
                catalog.tools.iter().map(|tool| names::tool_name(server, &tool.name)).collect()
            }
            None => {
                let recorded =
                    installs.iter().flat_map(|install| install.receipt.server(server).tools);
                recorded
                    .filter(|tool| {
                        tool.starts_with(&names::prefix(server)) && glob::is_literal(tool)
                    })
                    .collect()
            }
        };
        let servers: Vec<(&str, String, IndexSet<String>)> = own
            .others(baseline)
            .map(|server| (&*server.name, names::prefix(&server.name), known(&server.name)))
            .collect();
        let built_in =
            names::WORKING_TOOLS.iter().chain(&names::OTHER_PERMISSIONS).map(ToString::to_string);
        let reserved: HashSet<String> = built_in.chain(baseline.custom_tools.clone()).collect();
        let globs: IndexSet<&str> = baseline
            .tool_users()
            .flat_map(|agent| &agent.rules.0)
            .map(|rule| rule.permission.as_str())
            .collect();

        let footprint = |(name, prefix, tools): &(&str, String, IndexSet<String>)| {
            let related = servers.iter().filter(|(other, theirs, _)| {
                other != name && (theirs.starts_with(prefix) || prefix.starts_with(theirs))
            });
            let hit = related.clone().filter(|(_, theirs, tools)| {
                theirs.starts_with(prefix) || tools.iter().any(|tool| tool.starts_with(prefix))
            });
            let taken = |tool: &String| {
                reserved.contains(tool) || related.clone().any(|(.., theirs)| theirs.contains(tool))
            };
            let mut footprint = Self {
                prefix: prefix.clone(),
                tools: tools.iter().cloned().collect(),
                probes: Vec::new(),
                neighbours: hit.map(|(other, ..)| other.to_string()).collect(),
                hits_built_in: reserved.iter().any(|name| name.starts_with(prefix))
                    || baseline
                        .custom_tools
                        .iter()
                        .any(|file| prefix.starts_with(&format!("{file}_"))),
                shares_a_name: tools.iter().any(taken),
            };
            footprint.probes = if footprint.is_entangled() && !tools.is_empty() {
                footprint.tools.clone()
            } else {
                let nested = |probe: &String| {
                    related.clone().any(|(_, theirs, _)| {
                        theirs.len() > prefix.len() && probe.starts_with(theirs)
                    })
                };
                probes(prefix, &globs)
                    .into_iter()
                    .filter(|probe| !taken(probe) && !nested(probe))
                    .collect()
            };
            (name.to_string(), footprint)
        };
        servers.iter().map(footprint).collect()
    }

    /// Its glob hits more than its own tools.
    pub fn is_entangled(&self) -> bool {
        self.hits_built_in || !self.neighbours.is_empty()
    }

    pub fn glob(&self) -> String {
        format!("{}*", self.prefix)
    }

    /// Rule keys that match all its tools and nothing else, other than the tools of the
    /// neighbours that `goes_too` accepts. `None` if there are no such keys.
    pub fn keys(&self, goes_too: impl Fn(&str) -> bool) -> Option<Vec<String>> {
        if !self.hits_built_in && self.neighbours.iter().all(|server| goes_too(server)) {
            return Some(vec![self.glob()]);
        }
        (!self.tools.is_empty() && !self.shares_a_name).then(|| self.tools.clone())
    }

    /// Likewise, where no neighbour's tool may be hit.
    pub fn own_keys(&self) -> Option<Vec<String>> {
        self.keys(|_| false)
    }

    /// The verdict on each probe.
    pub fn rights(&self, rules: &Rules) -> Vec<Action> {
        let rules = rules.within(&self.prefix);
        self.probes.iter().map(|probe| rules.call(probe)).collect()
    }

    /// Whether any of its tools goes into the requests of an agent with these rules.
    pub fn is_sent(&self, rules: &Rules) -> bool {
        let rules = rules.within(&self.prefix);
        let names = if self.tools.is_empty() { &self.probes } else { &self.tools };
        names.iter().any(|name| rules.sends(name))
    }
}

/// Two rule lists can differ only on a name that one rule of each decides, so an example of each
/// glob and of each pair of globs finds any difference.
fn probes(prefix: &str, globs: &IndexSet<&str>) -> IndexSet<String> {
    let narrowed: IndexSet<String> =
        ["*"].iter().chain(globs).flat_map(|rule| glob::narrow(rule, prefix)).collect();
    let mut probes: IndexSet<String> = narrowed.iter().map(|rule| glob::example(rule)).collect();
    let wild: Vec<&String> = narrowed
        .iter()
        .skip(1)
        .filter(|rule| !glob::is_literal(rule))
        .take(MOST_PAIRED_GLOBS)
        .collect();
    for (index, left) in wild.iter().enumerate() {
        probes
            .extend(wild[index + 1..].iter().filter_map(|right| glob::common_example(left, right)));
    }
    probes.shift_remove(prefix);
    probes
}
