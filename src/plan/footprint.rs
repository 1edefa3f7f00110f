//! The tool names that belong to each server, and the rules that single them out.

use super::{Catalogs, Router};
use crate::base::maps::{HashSet, IndexMap};
use crate::opencode::{Config, NameSet, Rights, Rules, Selection, glob, names};

/// One for each enabled server, by its name.
pub type Footprints = IndexMap<String, Footprint>;

#[derive(Clone, Debug)]
pub struct Footprint {
    /// Every name that its tools have or may come to have.
    pub names: NameSet,
    /// The full names of its tools, as far as we know them.
    pub tools: Vec<String>,
    /// The other servers, on or off, whose tools `prefix*` would hit.
    pub neighbours: Vec<String>,
    /// `prefix*` would hit a built-in permission or a custom tool.
    pub hits_built_in: bool,
    /// One of its tools has the very name of something else.
    pub shares_a_name: bool,
}

impl Footprint {
    /// `tools_of` gives the full names of a server's tools, where they are known.
    pub fn of_all(
        baseline: &Config,
        router: &Router,
        tools_of: impl Fn(&str) -> Vec<String>,
    ) -> Footprints {
        let servers: Vec<(&String, String, Vec<String>)> = (router.others(baseline))
            .map(|server| {
                let prefix = names::prefix(&server.name);
                let known = if server.enabled { tools_of(&server.name) } else { Vec::new() };
                let is_own = |tool: &String| {
                    tool.starts_with(&prefix)
                        && tool.bytes().all(|byte| names::is_name_character(byte.into()))
                };
                let tools = known.into_iter().filter(is_own).collect();
                (&server.name, prefix, tools)
            })
            .collect();
        let built_in = baseline.built_ins.all().map(str::to_owned);
        let reserved: HashSet<String> = built_in.chain(baseline.custom_tools.clone()).collect();

        let footprint = |(name, prefix, tools): &(&String, String, Vec<String>)| {
            let mut names = NameSet { prefix: prefix.clone(), ..NameSet::default() };
            names.except.extend(reserved.iter().filter(|name| name.starts_with(prefix)).cloned());
            let exports = |file: &String| prefix.starts_with(&format!("{file}_"));
            let hits_built_in =
                !names.except.is_empty() || baseline.custom_tools.iter().any(exports);
            let mut shares_a_name = names.except.iter().any(|name| tools.contains(name));
            let mut neighbours = Vec::new();
            for (other, their_prefix, theirs) in servers.iter().filter(|(other, ..)| other != name)
            {
                let hit: Vec<String> = if their_prefix.starts_with(prefix) {
                    (their_prefix != prefix)
                        .then(|| format!("{their_prefix}*"))
                        .into_iter()
                        .collect()
                } else if prefix.starts_with(their_prefix) {
                    theirs.iter().filter(|tool| tool.starts_with(prefix)).cloned().collect()
                } else {
                    continue;
                };
                neighbours
                    .extend((!hit.is_empty() || their_prefix == prefix).then(|| (*other).clone()));
                shares_a_name |=
                    !tools.iter().collect::<HashSet<_>>().is_disjoint(&theirs.iter().collect());
                names.except.extend(hit);
            }
            let is_excepted =
                |tool: &&String| names.except.iter().any(|glob| glob::matches(glob, tool));
            names.also = tools.iter().filter(is_excepted).cloned().collect();
            let tools = tools.clone();
            ((*name).clone(), Self { names, tools, neighbours, hits_built_in, shares_a_name })
        };
        servers.iter().filter(|(name, ..)| baseline.starts(name)).map(footprint).collect()
    }

    /// The full names of a server's tools, if its catalog is at hand.
    pub fn listed_tools(catalogs: &Catalogs, server: &str) -> Option<Vec<String>> {
        let tools = catalogs.get(server)?.tools.iter();
        Some(tools.map(|tool| names::tool_name(server, &tool.name)).collect())
    }

    pub fn prefix(&self) -> &str {
        &self.names.prefix
    }

    /// Its glob hits more than its own tools.
    pub fn is_entangled(&self) -> bool {
        self.hits_built_in || !self.neighbours.is_empty()
    }

    /// What matches all its tools and nothing else, other than the tools of the neighbours that
    /// `goes_too` accepts. `None` if nothing does.
    pub fn selection(&self, goes_too: impl Fn(&str) -> bool) -> Option<Selection> {
        if !self.hits_built_in && self.neighbours.iter().all(|server| goes_too(server)) {
            return Some(Selection::All);
        }
        (!self.tools.is_empty() && !self.shares_a_name)
            .then(|| Selection::Named(self.tools.clone()))
    }

    /// Whether rules can match its tools alone.
    pub fn can_be_singled_out(&self) -> bool {
        self.selection(|_| false).is_some()
    }

    pub fn rights(&self, rules: &Rules) -> Rights {
        Rights::of(rules, self.prefix())
    }

    /// Whether a tool that it has, or may come to have, goes into requests under these rules.
    pub fn may_be_sent(&self, rules: &Rules) -> bool {
        Rights::sent(rules, self.prefix()).allow_any(&self.names)
    }

    /// Likewise, going by the tools that it has now where those are known.
    pub fn is_sent(&self, rules: &Rules) -> bool {
        self.may_be_sent(rules) && {
            let rules = rules.within(self.prefix());
            self.tools.is_empty() || self.tools.iter().any(|tool| rules.sends(tool))
        }
    }
}
