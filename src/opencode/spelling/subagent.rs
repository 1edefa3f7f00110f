//! The entry of a generated subagent.

use serde_json::Value as Json;

use super::spell::Entry;
use super::{places, signs};
use crate::base::error::Result;
use crate::opencode::v1::built_in::BUILT_INS;
use crate::opencode::v2::built_in::OWN_TOOLS;
use crate::opencode::{Action, AgentMode, Change, Intent, Prose, Site, Subagent, Write, names, v2};

const PROMPT_START: &str = "You operate the ";
const PROMPT_END: &str = " MCP server for another agent. Do the task with its tools, then report \
    what you did and found, with the IDs, links and errors that the caller needs. \
    If the tools cannot do it, say so.";

const ALL_OWN_TOOLS: &str = "opencode_*";

/// Whether a key names tools of OpenCode's that every subagent of ours goes without.
pub fn is_working_tool(key: &str) -> bool {
    BUILT_INS.working.contains(&key) || key == ALL_OWN_TOOLS || OWN_TOOLS.contains(&key)
}

/// The server that a prompt of ours is about.
pub fn server_in_prompt(prompt: &str) -> Option<&str> {
    prompt.strip_prefix(PROMPT_START)?.strip_suffix(PROMPT_END)
}

/// Rules on servers are not optional, because the promise rests on them.
pub fn optional_setting(keys: &[impl AsRef<str>]) -> Option<String> {
    let keys: Vec<&str> = keys.iter().map(AsRef::as_ref).collect();
    let is_optional = match keys[..] {
        ["mode" | "description" | "prompt"] => true,
        ["tools", tool] => is_working_tool(tool),
        _ => false,
    };
    is_optional.then(|| keys.join("."))
}

pub fn spell(site: &Site, intent: &Intent, subagent: &Subagent) -> Result<Vec<Write>> {
    let mut place = places::new_entry(site, "agent", &subagent.name)?;
    place.source = subagent.edited_in.unwrap_or(place.source);
    let mut entry = Entry::new(intent, &place);
    let extended = match intent {
        Intent::ExtendSubagent(_) => site.config.agents.get(&subagent.name),
        _ => None,
    };
    entry.add(&["mode"], AgentMode::Subagent.word());
    subagent.model.iter().for_each(|model| entry.add(&["model"], model.as_str()));
    let servers: Vec<&str> =
        [&subagent.server].into_iter().chain(&subagent.grouped).map(String::as_str).collect();
    if extended.is_none() {
        let prompt = format!("{PROMPT_START}{}{PROMPT_END}", servers.join(" MCP server and the "));
        entry.push(&["description"], Change::AddProse(Prose::of(&subagent.description)));
        entry.push(&["prompt"], Change::AddProse(Prose::of(&prompt)));
        servers.iter().for_each(|server| entry.add(&["tools", &signs::marker(server)], false));
    }

    entry.label = entry.label.for_rules();
    // An extension leaves alone what the user has let the other install's subagent use.
    let is_granted = |key: &&str| {
        extended.is_some_and(|agent| {
            let is_it = |own: &str| own == *key || own == v2::renamed_key(key);
            match agent.own.0.iter().rfind(|rule| is_it(&rule.permission)) {
                Some(rule) => rule.action != Action::Deny,
                None => BUILT_INS.working.contains(key),
            }
        })
    };
    let others = subagent.denied.iter().map(String::as_str);
    let is_namesake = servers.iter().any(|server| names::prefix(server).starts_with("opencode_"));
    let own_tools = if is_namesake { &OWN_TOOLS[..] } else { &[ALL_OWN_TOOLS] };
    let working = || BUILT_INS.working.iter().chain(own_tools).copied();
    let denied = others.filter(|key| !working().any(|own| own == *key));
    for key in denied.chain(working()).filter(|key| !is_granted(key)) {
        entry.add(&["tools", key], false);
    }
    subagent.rules.iter().for_each(|(key, action)| entry.add(&["permission", key], action.word()));
    entry.writes.retain(|write| {
        subagent.omitted.is_empty()
            || optional_setting(write.leaf.keys())
                .is_none_or(|name| !subagent.omitted.contains(&name))
    });

    let values = entry.writes.iter().map(|Write { leaf, .. }| match &leaf.change {
        Change::Add(value) => (leaf.keys(), value.clone()),
        Change::AddProse(prose) => (leaf.keys(), prose.text.clone().into()),
        Change::Replace { .. } | Change::Prefix(_) | Change::Append(_) => (leaf.keys(), Json::Null),
    });
    let checksum = signs::checksum(values);
    entry.add(&["tools", &checksum], false);
    for write in entry.writes.iter_mut().filter(|write| write.leaf.keys().len() > 1) {
        write.goes_first = subagent.edited_in.is_some();
    }
    Ok(entry.writes)
}
