//! Which tools stay at the main agent's hand: those that the user pinned, or that instructions name.

use std::collections::BTreeMap;

use super::context::Context;
use super::{Holder, Placement};
use crate::base::maps::HashMap;
use crate::base::text::listed;
use crate::opencode::{Intent, names};

/// By a tool's full name, the instructions that asked for it. `None` if the user did.
type Pins = BTreeMap<String, Option<String>>;

pub fn intents(context: &Context, placements: &[Placement]) -> Vec<Intent> {
    let (inherited, wanted) = (context.base.pins(), wanted(context, placements));
    let added = wanted.into_keys().filter(|tool| !inherited.contains(tool.as_str()));
    let unpinned = context.settings.values().flat_map(|own| &own.pins);
    let unpinned = unpinned.filter(|(tool, on)| !**on && inherited.contains(tool.as_str()));
    (added.map(|tool| Intent::Pin { tool, on: true }))
        .chain(unpinned.map(|(tool, _)| Intent::Pin { tool: tool.clone(), on: false }))
        .collect()
}

/// Says which instructions asked for the pins that are new.
pub fn notes(context: &Context, placements: &[Placement]) -> Vec<String> {
    let (mut by_origin, known) = (BTreeMap::<String, Vec<String>>::new(), context.current.pins());
    if !context.has_plugin {
        let lost = (!known.is_empty())
            .then(|| format!("Without the plugin, these are no longer pinned: {}.", listed(known)));
        return lost.into_iter().collect();
    }
    for (tool, origin) in wanted(context, placements) {
        if let Some(origin) = origin.filter(|_| !known.contains(tool.as_str())) {
            by_origin.entry(origin).or_default().push(tool);
        }
    }
    let note = |(origin, tools)| {
        format!(
            "Pinned {}, which {origin} names. `mcp-triage unpin TOOL` undoes that.",
            listed::<String>(tools)
        )
    };
    by_origin.into_iter().map(note).collect()
}

fn wanted(context: &Context, placements: &[Placement]) -> Pins {
    let mut pins = Pins::new();
    if !context.has_plugin {
        return pins;
    }
    let (words, written) = (words(context), context.current.pins());
    // Only those that a word may stand for.
    let tools_of = |server: &String| {
        let catalog = context.inputs.catalogs.get(server).filter(|_| !words.is_empty());
        let prefix = names::prefix(server);
        let has_full_names = words.keys().any(|word| word.starts_with(&prefix));
        let tools = catalog.into_iter().flat_map(|catalog| &catalog.tools);
        let tools = tools.filter(|tool| has_full_names || words.contains_key(&*tool.name));
        tools.map(|tool| names::tool_name(server, &tool.name)).collect::<Vec<_>>()
    };
    let mut owners: HashMap<String, usize> = HashMap::default();
    for (server, footprint) in &context.footprints {
        for tool in tools_of(server) {
            *owners.entry(tool[footprint.prefix().len()..].to_owned()).or_default() += 1;
        }
    }
    for placement in placements.iter().filter(|own| !matches!(own.holder, Holder::Nobody(_))) {
        let (chosen, prefix) =
            (&context.settings[&placement.server].pins, names::prefix(&placement.server));
        // A teammate who could not list the server must not take its pins out.
        let listed = tools_of(&placement.server);
        for tool in listed
            .iter()
            .map(String::as_str)
            .chain(written.iter().copied())
            .filter(|_| !words.is_empty())
        {
            let Some(bare) = tool.strip_prefix(&prefix) else { continue };
            // `search` is too common a word, and two servers may each have a `read_item`.
            let is_distinctive =
                bare.contains(['_', '-']) && owners.get(bare).is_none_or(|count| *count == 1);
            if let Some(origin) = words.get(tool).or(words.get(bare).filter(|_| is_distinctive)) {
                pins.insert(tool.to_owned(), Some(origin.clone()));
            }
        }
        for (tool, on) in chosen {
            pins.remove(tool);
            pins.extend(on.then(|| (tool.clone(), None)));
        }
    }
    pins
}

/// Whether the rest of a clause names what not to call. "Never answer without `x_y`" asks for it.
fn forbids(word: &str, clause: &str) -> bool {
    let is_exception = ["without", "before", "unless", "until", "forget", "skip", "instead"];
    ["never", "not", "don", "avoid"].iter().any(|own| word.eq_ignore_ascii_case(own))
        && !is_exception.iter().any(|own| clause.contains(own))
}

/// Each word of the instructions that could be a tool's name, with where it first stands.
fn words<'a>(context: &Context<'a>) -> HashMap<&'a str, String> {
    let files =
        context.inputs.instructions.iter().filter(|own| {
            !context.is_for_team() || context.inputs.files.sharing.has_all(&own.files)
        });
    let commands = context.baseline.commands.iter();
    let texts = (files.map(|own| (own.origin.clone(), &own.text)))
        .chain(commands.map(|(name, own)| (format!("the command /{name}"), &own.template)));
    let mut words = HashMap::default();
    for (origin, text) in texts {
        let clauses = text.split(['\n', ';', ',', ':']).flat_map(|line| line.split(". "));
        let wanted = clauses.flat_map(|clause| {
            let words = clause.split(|c| !names::is_name_character(c));
            words.take_while(|word| !forbids(word, clause))
        });
        for word in wanted.filter(|word| word.contains(['_', '-'])) {
            words.entry(word).or_insert_with(|| origin.clone());
        }
    }
    words
}
