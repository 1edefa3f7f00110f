//! The entry of a generated subagent.

use indexmap::IndexMap;

use super::Footprint;
use super::context::Context;
use crate::catalog::Catalog;
use crate::document::Patch;
use crate::opencode::{Action, Agent, Server, glob, names};
use crate::route::{Clues, Profile, describe};

pub fn profile_of(server: &Server, catalog: Option<&Catalog>) -> Option<&'static Profile> {
    let (host, product) = (server.endpoint.host(), catalog.and_then(Catalog::product_name));
    let command = server.endpoint.command();
    Profile::recognise(&Clues {
        name: &server.name,
        command,
        host: host.as_deref(),
        server_info: product.as_deref(),
    })
}

/// Whether the user may take this key out of a subagent for good. Rules on servers come back,
/// because the promise rests on them.
pub fn is_optional_key(key: &str) -> bool {
    let built_in = |tool: &str| names::WORKING_TOOLS.contains(&tool);
    matches!(key, "mode" | "description" | "prompt")
        || key.strip_prefix("tools.").is_some_and(built_in)
}

/// Adds the subagent `name` for `server`. `running` are the servers that OpenCode starts.
pub fn write(context: &Context, patch: &mut Patch, name: &str, server: &str, running: &[&str]) {
    let omitted = context
        .choices
        .subagents
        .get(name)
        .map(|record| record.omit.as_slice())
        .unwrap_or_default();
    let is_wanted = |key: &str| !omitted.iter().any(|gone| gone == key);
    let description = match context.baseline.servers.get(server) {
        Some(server) => description(context, server),
        None => context.survey.descriptions.get(server).cloned().unwrap_or_default(),
    };
    let fields =
        [("mode", "subagent".to_owned()), ("description", description), ("prompt", prompt(server))];
    for (key, value) in fields.into_iter().filter(|(key, _)| is_wanted(key)) {
        patch.add(&["agent", name], key, value);
    }
    let (tools, permission) = (["agent", name, "tools"], ["agent", name, "permission"]);
    for key in denials(context, name, server, running)
        .into_iter()
        .filter(|key| is_wanted(&format!("tools.{key}")))
    {
        patch.add(&tools, &key, false);
    }
    let lead = context.baseline.default_agent();
    for (key, action) in
        context.footprints.get(server).map(|own| mirror(lead, own)).unwrap_or_default()
    {
        patch.add(&permission, &key, action.word());
    }
    if context.survey.edited.contains_key(name) {
        // The user's own rules in it must keep the last word.
        patch.add_in_front_of(&tools);
        patch.add_in_front_of(&permission);
    }
}

fn description(context: &Context, server: &Server) -> String {
    if let Some(reworded) = context.choices.server(&server.name).description {
        return reworded;
    }
    let catalog = context.situation.catalogs.get(&server.name).map(AsRef::as_ref);
    let own = server.description.as_deref().filter(|text| !text.trim().is_empty());
    match context.survey.descriptions.get(&server.name) {
        // The cache is disposable, so losing it must not make a description worse.
        Some(earlier) if own.is_none() && catalog.is_none() => earlier.clone(),
        _ => describe(&server.name, own, profile_of(server, catalog), catalog),
    }
}

fn prompt(server: &str) -> String {
    format!(
        "You operate the {server} MCP server for another agent. Do the task with its tools, then report \
         what you did and found, with the IDs, links and errors that the caller needs. If the tools cannot do it, say so."
    )
}

/// Everything but its own server and `read`. Plan mode can call it, so it must not change files.
fn denials(context: &Context, name: &str, server: &str, running: &[&str]) -> Vec<String> {
    let mut keys = Vec::new();
    for other in
        running.iter().filter(|other| **other != server).map(|other| &context.footprints[*other])
    {
        keys.extend(
            other.keys(|neighbour| neighbour != server).unwrap_or_else(|| vec![other.glob()]),
        );
    }
    keys.push(context.own.glob());
    keys.extend(names::WORKING_TOOLS.map(str::to_owned));
    let own_prefix = names::prefix(server);
    for file in &context.baseline.custom_tools {
        let exports = format!("{file}_*");
        keys.push(file.clone());
        keys.extend((!glob::may_start_with(&exports, &own_prefix)).then_some(exports));
    }
    if context
        .baseline
        .tool_users()
        .any(|caller| caller.may_delegate_to(name) && reads_less(context, caller))
    {
        keys.push("read".to_owned());
    }
    keys
}

/// Whether `caller` is kept from a file that a subagent could read for it.
fn reads_less(context: &Context, caller: &Agent) -> bool {
    let own = caller.own.rules();
    ["read", "external_directory"].into_iter().any(|permission| {
        let mut subjects = own
            .0
            .iter()
            .filter(|rule| glob::matches(&rule.permission, permission))
            .map(|rule| glob::example(&rule.pattern));
        subjects.any(|subject| {
            caller.rules.action(permission, &subject)
                < context.baseline.inherited.action(permission, &subject)
        })
    })
}

/// The default agent's own rules, narrowed to one server. The subagent inherits all the others.
pub fn mirror(lead: &Agent, footprint: &Footprint) -> IndexMap<String, Action> {
    let mut mirrored = IndexMap::new();
    for rule in lead.own.rules().0.iter().filter(|rule| glob::matches(&rule.pattern, "*")) {
        let keys = if footprint.is_entangled() {
            footprint
                .tools
                .iter()
                .filter(|tool| glob::matches(&rule.permission, tool))
                .cloned()
                .collect()
        } else {
            glob::narrow(&rule.permission, &footprint.prefix)
        };
        for key in keys {
            mirrored.shift_remove(&key);
            mirrored.insert(key, rule.action);
        }
    }
    mirrored
}
