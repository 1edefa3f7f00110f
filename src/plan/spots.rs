//! Which file to write in, and where in it an agent's rules go.

use std::cell::OnceCell;

use super::context::Context;
use crate::document::Node;
use crate::error::{Error, Result};
use crate::opencode::{Agent, AgentMode, Format, Place, Source};

/// A place for an agent's rules.
#[derive(Clone, PartialEq)]
pub struct Spot {
    pub place: Place,
    /// The entry does not define the agent, so it must say that it is primary. Otherwise, once
    /// the definition is deleted, it would live on as an unrestricted subagent.
    pub repeats_mode: bool,
}

pub struct Spots<'a> {
    context: &'a Context<'a>,
    /// The plan names things that teammates do not have, so files in git are out of bounds.
    personal: bool,
    /// The configs that we may write, best first. There is at least one.
    configs: Vec<usize>,
    outlines: Vec<OnceCell<Option<Node>>>,
}

impl<'a> Spots<'a> {
    pub fn new(context: &'a Context<'a>, personal: bool) -> Result<Self> {
        let list = &context.ground_sources.list;
        let mut spots = Self {
            context,
            personal,
            configs: Vec::new(),
            outlines: vec![OnceCell::new(); list.len()],
        };
        let scope = &context.situation.install.scope;
        let writable =
            |index: &usize| list[*index].format == Format::Json && spots.may_edit(&list[*index]);
        let (existing, absent): (Vec<usize>, Vec<usize>) =
            (0..list.len()).filter(writable).partition(|index| list[*index].text.is_some());
        let beside_lock = |index: &usize| {
            let path = &list[*index].path;
            path.parent() == Some(&scope.config_folder()) && !path.ends_with("config.json")
        };
        spots.configs =
            existing.into_iter().rev().chain(absent.into_iter().filter(beside_lock)).collect();
        if spots.configs.is_empty() {
            let message = format!(
                "there is no config in {} that can take your personal settings",
                scope.root.display()
            );
            return Err(Error::new(message)
                .hint("stop tracking .opencode/opencode.jsonc in git, or use --global"));
        }
        Ok(spots)
    }

    /// The file for our server and the subagents.
    pub fn target(&self) -> usize {
        self.configs[0]
    }

    fn may_edit(&self, source: &Source) -> bool {
        let situation = self.context.situation;
        let is_alias = |other: &Source| other.real == source.real && !other.in_project;
        situation.install.scope.owns(&source.path)
            && !(self.personal && situation.tracked.contains(&source.path))
            // A project's link to a personal config must not carry the project's rules into it.
            && !(source.in_project && self.context.ground_sources.list.iter().any(is_alias))
    }

    /// What stands at these keys of an entry, as written.
    pub fn node(&self, place: &Place, keys: &[&str]) -> Option<&Node> {
        let outline = self.outlines[place.source].get_or_init(|| {
            let mut document = self.context.ground_sources.list[place.source].document();
            document.add_root();
            document.outline().ok()
        });
        outline.as_ref()?.at(&place.within(keys))
    }

    /// Where rules for `agent` may go, best first.
    pub fn for_agent(&self, agent: &Agent) -> Vec<Spot> {
        let list = &self.context.ground_sources.list;
        let defining = agent.places.iter().rev().filter(|place| {
            let source = &list[place.source];
            self.may_edit(source)
                && !source.has_newer_agent(&agent.key)
                && self.node(place, &[]).is_some()
        });
        let mut spots: Vec<Spot> =
            defining.map(|place| Spot { place: place.clone(), repeats_mode: false }).collect();
        // A bar must last as long as the rule that it guards, and a Markdown file is easily deleted.
        spots.sort_by_key(|Spot { place, .. }| {
            let has_rules =
                self.node(place, &["permission"]).or(self.node(place, &["tools"])).is_some();
            !(has_rules && list[place.source].format == Format::Json)
        });
        if agent.is_built_in() || agent.mode == AgentMode::Primary {
            let free =
                self.configs.iter().filter(|index| !list[**index].has_newer_agent(&agent.key));
            for (rank, source) in free.enumerate() {
                let place =
                    Place { source: *source, path: vec!["agent".to_owned(), agent.key.clone()] };
                if !spots.iter().any(|spot| spot.place == place) {
                    let position = if rank == 0 && agent.is_built_in() { 0 } else { spots.len() };
                    spots.insert(position, Spot { place, repeats_mode: !agent.is_built_in() });
                }
            }
        }
        spots
    }
}
