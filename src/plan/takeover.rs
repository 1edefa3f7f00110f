//! Takes over from the npm plugin opencode-mcp-triage.
//!
//! The plugin denied `SERVER_*` at the top level and allowed it again in a subagent. Its lock
//! names only the servers it made a subagent for, so only their entries count as its own.

use super::{Install, Situation};
use crate::document::{Document, Fault, Member, Node};
use crate::error::Result;
use crate::opencode::{Action, Config, Format, Scope, Source, Sources, names, plugin_spec};
use crate::receipt::{Receipt, SubagentRecord};
use crate::text::{listed, one_line};

pub const PLUGIN: &str = "opencode-mcp-triage";

/// What to do with a subagent of the plugin's to which the user has added.
#[derive(Clone, Copy, PartialEq)]
pub enum Customised {
    Remove,
    /// Take out only the plugin's allow and its stock description.
    Keep,
}

pub struct PluginSubagent {
    pub source: usize,
    pub entry: Node,
    /// It holds more than a description, a mode and the plugin's rule.
    pub customised: bool,
}

/// The name alone, with a version, or as a path.
fn is_plugin(spec: &str) -> bool {
    let is_path = spec.starts_with(['.', '/']) || spec.starts_with("file:");
    let names_it = |part: &str| {
        part.strip_prefix(PLUGIN).is_some_and(|rest| {
            rest.is_empty()
                || rest.starts_with(['@', '.'])
                || rest
                    .strip_prefix('-')
                    .is_some_and(|tail| tail.starts_with(|c: char| c.is_ascii_digit()))
        })
    };
    if is_path {
        spec.split([':', '/', '\\']).any(|part| names_it(part) || part == "mcp-triage")
    } else {
        names_it(spec)
    }
}

fn loads_plugin(source: &Source) -> bool {
    source.plugins().iter().any(|spec| is_plugin(spec))
}

fn rule_key(server: &str) -> String {
    format!("{server}_*")
}

fn stock_description(server: &str) -> String {
    format!("{server} operations")
}

fn configs<'a>(sources: &'a Sources, scope: &'a Scope) -> impl Iterator<Item = usize> + 'a {
    (0..sources.list.len()).filter(|index| {
        let source = &sources.list[*index];
        source.format == Format::Json
            && scope.owns(&source.path)
            && source.document().outline().is_ok()
    })
}

pub fn find_subagent(sources: &Sources, scope: &Scope, name: &str) -> Option<PluginSubagent> {
    configs(sources, scope).find_map(|source| {
        let entry = sources.list[source].document().outline().ok()?.at(&["agent", name])?.clone();
        let tools = entry.get("tools")?;
        let stock =
            |member: &Member| matches!(member.key.as_str(), "description" | "mode" | "tools");
        let customised = !entry.as_map()?.members.iter().all(stock)
            || tools.as_map()?.members.len() > 1
            || entry.get("mode").and_then(Node::as_str) != Some("subagent");
        (tools.get(&rule_key(name))?.as_bool()?).then_some(PluginSubagent {
            source,
            entry,
            customised,
        })
    })
}

/// The file of a customised subagent that a takeover, cut short, had adopted.
pub fn unfinished(sources: &Sources, install: &Install, name: &str) -> Option<usize> {
    let record = install
        .receipt
        .subagents
        .get(name)
        .filter(|record| record.omit.iter().any(|key| key == "mode"))?;
    install.source_of(sources, &record.file)
}

/// Reads the user's choices out of the plugin's set-up, before it is taken out.
pub fn adopt_choices(situation: &Situation, choices: &mut Receipt) -> Result<()> {
    let Install { scope, receipt, .. } = situation.install;
    let Some(made) = receipt.plugin.as_ref().filter(|_| receipt.version == 1) else {
        return Ok(());
    };
    let config = situation.sources.resolve()?;
    for name in made {
        let record = choices.servers.entry(name.clone()).or_default();
        match find_subagent(situation.sources, scope, name) {
            None => record.deleted = !config.agents.contains_key(name),
            Some(found) if found.customised => {
                let file =
                    scope.relative(&situation.sources.list[found.source].path).unwrap_or_default();
                let subagent =
                    SubagentRecord { server: name.clone(), file, omit: vec!["mode".to_owned()] };
                choices.subagents.insert(name.clone(), subagent);
            }
            Some(found) => {
                let text = found.entry.get("description").and_then(Node::as_str);
                record.description =
                    text.filter(|text| *text != stock_description(name)).map(str::to_owned);
            }
        }
    }
    let commands = scope.command_file().parent().map(ToOwned::to_owned);
    let folders = [scope.config_folder()].into_iter().chain(commands);
    choices.folders.extend(
        folders.filter_map(|folder| scope.relative(&folder)).filter(|folder| !folder.is_empty()),
    );
    Ok(())
}

/// Whether a file is still as the plugin left it.
pub fn has_entries(source: &Source, receipt: &Receipt) -> bool {
    let Some(made) = &receipt.plugin else { return false };
    let Ok(root) = source.document().outline() else { return false };
    let flag = |path: &[&str]| root.at(path).and_then(Node::as_bool);
    loads_plugin(source)
        || made.iter().any(|name| {
            let key = rule_key(name);
            flag(&["tools", &key]) == Some(false)
                || flag(&["agent", name, "tools", &key]) == Some(true)
        })
}

/// Takes the plugin's entries out of the install's configs.
pub fn strip(sources: &mut Sources, install: &Install, customised: Customised) -> Result<()> {
    let Some(made) = &install.receipt.plugin else { return Ok(()) };
    let found = |name: &String| match find_subagent(sources, &install.scope, name) {
        Some(found) => Some((found.source, name.clone(), found.customised)),
        None => Some((unfinished(sources, install, name)?, name.clone(), true)),
    };
    let subagents: Vec<(usize, String, bool)> = made.iter().filter_map(found).collect();
    for index in configs(sources, &install.scope).collect::<Vec<_>>() {
        let mut document = sources.list[index].document();
        let here = subagents.iter().filter(|(source, ..)| *source == index);
        let here: Vec<_> = here
            .map(|(_, name, own)| (name.as_str(), *own && customised == Customised::Keep))
            .collect();
        strip_file(&mut document, made, &here)
            .map_err(|fault| sources.list[index].error(&fault))?;
        sources.set_text(index, Some(&document.text))?;
    }
    Ok(())
}

/// `subagents` holds each name with whether the rest of it stays.
fn strip_file(
    document: &mut Document,
    made: &[String],
    subagents: &[(&str, bool)],
) -> Result<(), Fault> {
    let is_disable = |member: &Member| {
        member.node.as_bool() == Some(false)
            && made.iter().any(|server| rule_key(server) == member.key)
    };
    let mut emptied = Vec::new();
    for (name, _) in subagents.iter().filter(|(_, stays)| *stays) {
        let no_tools = document
            .remove_members(&["agent", name, "tools"], |member| member.key == rule_key(name))?;
        let is_stock = |member: &Member| member.node.as_str() == Some(&stock_description(name));
        document.remove_members(&["agent", name], |member| {
            is_stock(member) || (no_tools && member.key == "tools")
        })?;
    }
    if document.remove_members(&["agent"], |member| subagents.contains(&(&member.key, false)))? {
        emptied.push("agent");
    }
    if document.remove_members(&["tools"], is_disable)? {
        emptied.push("tools");
    }
    document.remove_members(&[], |member| emptied.contains(&member.key.as_str())).map(drop)
}

pub fn is_loaded(sources: &Sources) -> bool {
    sources.list.iter().any(loads_plugin)
}

/// The plugin's versions of the command name its package, or hand their arguments straight to the program.
pub fn is_its_command(text: &str) -> bool {
    text.contains(PLUGIN)
        || text.lines().any(|line| line.contains("mcp-triage") && line.contains("$ARGUMENTS"))
}

/// Takes out the `plugin` entry and the plugin's slash command. They are often in the global
/// config, and must go from there too: a plugin that still ran would write its entries again.
pub fn unload(sources: &mut Sources, install: &Install) -> Result<()> {
    if install.receipt.plugin.is_none() {
        return Ok(());
    }
    let (scope, global) = (&install.scope, sources.global_scope());
    for index in 0..sources.list.len() {
        let source = &sources.list[index];
        let mut document = source.document();
        if source.format == Format::Command("mcp-triage".to_owned()) {
            let is_near =
                [scope, &global].iter().any(|scope| source.path.starts_with(scope.config_folder()));
            if is_near && source.path != scope.command_file() && is_its_command(&document.text) {
                sources.set_text(index, None)?;
            }
        } else if (scope.owns(&source.path) || global.owns(&source.path)) && loads_plugin(source) {
            let emptied =
                document.remove_items(&["plugin"], |item| plugin_spec(item).is_some_and(is_plugin));
            emptied
                .and_then(|emptied| {
                    document.remove_members(&[], |member| emptied && member.key == "plugin")
                })
                .map_err(|fault| source.error(&fault))?;
            sources.set_text(index, Some(&document.text))?;
        }
    }
    Ok(())
}

/// What the user should know about a takeover that leads to the config `after`.
pub fn notes(situation: &Situation, after: &Config) -> Result<Vec<String>> {
    let Install { scope, receipt, .. } = situation.install;
    let mut notes = Vec::new();
    let taking_over = receipt.plugin.is_some();
    if taking_over {
        notes.push(format!("Took out the set-up of the npm plugin {PLUGIN}."));
        let before = situation.sources.resolve()?;
        let bare = situation.baseline.resolve()?;
        for agent in after.tool_users().filter(|agent| bare.agents.contains_key(&agent.key)) {
            let regained = after.enabled_servers().map(|server| &server.name).filter(|server| {
                let tool = crate::opencode::glob::example(&format!("{}*", names::prefix(server)));
                let had = before.agents.get(&agent.key).map(|old| old.rules.call(&tool));
                had == Some(Action::Deny) && agent.rules.call(&tool) != Action::Deny
            });
            let regained = listed(regained.map(|server| one_line(server, 60)));
            if !regained.is_empty() {
                notes.push(format!(
                    "{} regains the tools of {regained}, which the plugin had denied it.",
                    agent.name
                ));
            }
        }
    }
    for source in &situation.sources.list {
        if loads_plugin(source)
            && !(taking_over
                && (scope.owns(&source.path)
                    || situation.sources.global_scope().owns(&source.path)))
        {
            let file = source.path.display();
            notes.push(format!("{file} still loads {PLUGIN}. Take it out of `plugin` there, or it will edit this config again."));
        }
    }
    Ok(notes)
}
