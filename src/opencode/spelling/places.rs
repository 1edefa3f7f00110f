//! Which file an entry goes in, and where in it an agent's rules go.

use super::RULE_LIST;
use crate::base::error::{Error, Result};
use crate::document::{Node, key_path};
use crate::opencode::{Agent, AgentMode, Format, Place, Site, v2};

/// A place for an agent's rules.
#[derive(Clone, PartialEq)]
pub struct RulePlace {
    pub place: Place,
    /// The entry does not define the agent, so it must say that it is primary. Otherwise, once
    /// the definition is deleted, it would live on as an unrestricted subagent.
    pub repeats_mode: bool,
}

/// The entry `block.name` in the config that takes new entries.
pub fn new_entry(site: &Site, block: &str, name: &str) -> Result<Place> {
    Ok(Place { path: key_path(&[block, name]), ..top_level(site)? })
}

/// The root of that config.
pub fn top_level(site: &Site) -> Result<Place> {
    let source = *site.configs.first().ok_or_else(|| {
        Error::new("no config here can take your personal settings, as git tracks them all")
            .hint("stop tracking .opencode/opencode.jsonc, or use --global")
    })?;
    Ok(Place { source, path: Vec::new() })
}

/// What stands at these keys of an entry, as written.
pub fn node<'a>(site: &'a Site, place: &Place, keys: &[&str]) -> Option<&'a Node> {
    site.sources.list[place.source].outline()?.at(&place.path)?.at(keys)
}

/// Whether the agent's entry at `place` keeps its rules in a list, and would ignore the old keys.
pub fn is_native(site: &Site, place: &Place) -> bool {
    match place.path.first() {
        Some(block) => block == "agents",
        None => node(site, place, &[]).is_some_and(v2::has_native_front_matter),
    }
}

/// Whether a source has `agent` under the native `agents` key. Of that entry and one under
/// `agent`, each version reads another.
fn has_native_entry(site: &Site, agent: &Agent, source: usize) -> bool {
    let source = &site.sources.list[source];
    source.format == Format::Json
        && source.outline().is_some_and(|root| root.at(&["agents", &agent.key]).is_some())
}

/// Version 1 dies on a list of rules in JSON, so only a file that has one already may get ours.
fn takes_rules(site: &Site, agent: &Agent, place: &Place) -> bool {
    site.editable.contains(&place.source)
        && (!has_native_entry(site, agent, place.source)
            || (is_native(site, place) && site.sources.list[place.source].needs_version_2()))
}

/// Where rules for `agent` may go, best first.
pub fn for_rules(site: &Site, agent: &Agent) -> Vec<RulePlace> {
    let defining = agent.places.iter().rev().filter(|place| takes_rules(site, agent, place));
    let mut places: Vec<RulePlace> =
        defining.map(|place| RulePlace { place: place.clone(), repeats_mode: false }).collect();
    // A bar must last as long as the rule that it guards, and a Markdown file is easily deleted.
    places.sort_by_key(|RulePlace { place, .. }| {
        let rules = ["permission", "tools", RULE_LIST]
            .into_iter()
            .find_map(|key| node(site, place, &[key]));
        !(rules.is_some() && site.sources.list[place.source].format == Format::Json)
    });
    if agent.is_built_in() || agent.mode == AgentMode::Primary {
        let free = site.configs.iter().filter(|source| !has_native_entry(site, agent, **source));
        for (rank, source) in free.enumerate() {
            let place = Place { source: *source, path: key_path(&["agent", &agent.key]) };
            if !places.iter().any(|known| known.place == place) {
                let position = if rank == 0 && agent.is_built_in() { 0 } else { places.len() };
                places.insert(position, RulePlace { place, repeats_mode: !agent.is_built_in() });
            }
        }
    }
    places
}
