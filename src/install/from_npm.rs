//! Takes over from the npm plugin opencode-mcp-triage.
//!
//! The plugin denied `SERVER_*` at the top level and allowed it again in a subagent. Its lock
//! names only the servers it made a subagent for, so only their entries count as its own.

use super::entries;
use super::lock::Lock;
use crate::base::error::Result;
use crate::base::maps::HashSet;
use crate::document::{Document, Fault, Member, Node, Patch};
use crate::opencode::{Format, Scope, Source, Sources};

pub const PACKAGE: &str = "opencode-mcp-triage";

pub(super) const TOOK_OVER: &str = "Took out the set-up of the npm plugin opencode-mcp-triage.";

/// The items of `plugin` lists that load it, each with the file that has it.
#[derive(Clone, Default)]
pub struct NpmPlugin(HashSet<(usize, String)>);

impl NpmPlugin {
    /// `is_its_path` says whether a path in a source leads into its package.
    pub fn find(sources: &Sources, is_its_path: impl Fn(&Source, &str) -> bool) -> Self {
        let mut found = HashSet::default();
        for (index, source) in
            sources.list.iter().enumerate().filter(|(_, source)| source.format == Format::Json)
        {
            let items = source.outline().and_then(|root| root.get("plugin")?.as_list());
            for spec in items.unwrap_or_default().iter().filter_map(spec_of) {
                let is_it = match spec.strip_prefix("file://").or(spec.strip_prefix("file:")) {
                    Some(path) => is_its_path(source, path),
                    None if spec.starts_with(['.', '/']) => is_its_path(source, spec),
                    None => spec.split('@').next() == Some(PACKAGE),
                };
                if is_it {
                    found.insert((index, spec.to_owned()));
                }
            }
        }
        Self(found)
    }

    pub fn is_loaded(&self) -> bool {
        !self.0.is_empty()
    }

    pub(super) fn is_loaded_by(&self, index: usize) -> bool {
        self.0.iter().any(|(source, _)| *source == index)
    }

    /// Takes out the `plugin` entry and the plugin's slash command. They are often in the global
    /// config, and must go from there too: a plugin that still ran would write its entries again.
    pub(super) fn unload(&self, sources: &mut Sources, scope: &Scope) -> Result<()> {
        let global = sources.global_scope();
        for index in 0..sources.list.len() {
            let source = &sources.list[index];
            let mut document = source.document();
            if source.format == Format::Command("mcp-triage".to_owned()) {
                let is_near = [scope, &global]
                    .iter()
                    .any(|scope| source.path.starts_with(scope.config_folder()));
                if is_near && source.path != scope.command_file() && is_its_command(&document.text)
                {
                    sources.set_text(index, None);
                }
            } else if self.is_loaded_by(index) && may_unload(sources, scope, source) {
                let is_it = |item: &Node| {
                    spec_of(item).is_some_and(|spec| self.0.contains(&(index, spec.to_owned())))
                };
                document
                    .remove_items(&["plugin"], is_it)
                    .and_then(|emptied| {
                        remove_top_level(&mut document, if emptied { &["plugin"] } else { &[] })
                    })
                    .map_err(|fault| source.error(&fault))?;
                sources.set_text(index, Some(&document.text));
            }
        }
        Ok(())
    }

    /// Whether the source at `index` is still as the plugin left it.
    pub(super) fn has_entries(&self, sources: &Sources, index: usize, lock: &Lock) -> bool {
        let Some((made, root)) = lock.npm_subagents.as_ref().zip(sources.list[index].outline())
        else {
            return false;
        };
        let flag = |path: &[&str]| root.at(path).and_then(Node::as_bool);
        self.is_loaded_by(index)
            || made.iter().any(|name| {
                let key = rule_key(name);
                flag(&["tools", &key]) == Some(false)
                    || flag(&["agent", name, "tools", &key]) == Some(true)
            })
    }
}

/// A `plugin` item is a name, or a list of a name and its options.
fn spec_of(item: &Node) -> Option<&str> {
    item.as_list().map_or(Some(item), <[Node]>::first)?.as_str()
}

fn rule_key(server: &str) -> String {
    format!("{server}_*")
}

fn default_description(server: &str) -> String {
    format!("{server} operations")
}

/// The plugin's subagent for a server, if this file has it.
fn subagent<'a>(root: &'a Node, name: &str) -> Option<&'a Node> {
    let entry = root.at(&["agent", name])?;
    entry.at(&["tools", &rule_key(name)])?.as_bool()?.then_some(entry)
}

/// Whether it holds more than a description, a mode and the plugin's rule.
fn is_customised(entry: &Node) -> bool {
    let keys = entry.as_map().map(|map| map.entries()).unwrap_or_default();
    !keys.keys().all(|key| matches!(*key, "description" | "mode" | "tools"))
        || entry.entries_of("tools").len() > 1
        || entry.get("mode").and_then(Node::as_str) != Some("subagent")
}

/// Takes the plugin's entries out of a scope's configs, and notes the user's choices in `lock`.
pub(super) fn take_over(sources: &mut Sources, scope: &Scope, lock: &mut Lock) -> Result<()> {
    let Some(made) = lock.npm_subagents.clone() else { return Ok(()) };
    let configs = sources.files_of(scope).filter(|(_, source)| source.format == Format::Json);
    let configs: Vec<(usize, Source)> =
        configs.map(|(index, source)| (index, source.clone())).collect();
    let is_first_try = lock.is_from_npm_plugin();
    for name in made.iter().filter(|_| is_first_try) {
        // With a record that has no wording, a customised subagent's description is the user's.
        lock.receipt.servers.entry(name.clone()).or_default().subagent = Some(name.clone());
        let choices = lock.receipt.choices.server_mut(name);
        let defines_it = |source: &Source| match &source.format {
            Format::Agent(agent) => agent == name,
            _ => source.outline().is_some_and(|root| root.at(&["agent", name]).is_some()),
        };
        choices.deleted = !sources.list.iter().any(defines_it);
        let entry = configs.iter().find_map(|(_, source)| subagent(source.outline()?, name));
        let text = entry
            .filter(|entry| !is_customised(entry))
            .and_then(|entry| entry.get("description")?.as_str());
        choices.description =
            text.filter(|text| *text != default_description(name)).map(str::to_owned);
    }
    for (index, source) in &configs {
        let Some(root) = source.outline() else { continue };
        let mut document = source.document();
        strip(&mut document, root, &made).map_err(|fault| source.error(&fault))?;
        sources.set_text(*index, Some(&document.text));
    }
    Ok(())
}

/// A subagent that the user has added to loses only the plugin's allow and its default
/// description. It gets our marker, and so carries on as an edited one of ours.
fn strip(document: &mut Document, root: &Node, made: &[String]) -> Result<(), Fault> {
    let (customised, plain): (Vec<_>, Vec<_>) = (made.iter())
        .filter_map(|name| Some((name, subagent(root, name)?)))
        .partition(|(_, entry)| is_customised(entry));
    for (name, _) in customised {
        let mut patch = Patch::default();
        patch.add_in_front_of(&["agent", name, "tools"]);
        if root.at(&["agent", name, "tools", "*"]).is_none() {
            patch.set(&["agent", name, "tools", "*"], false);
        }
        patch.set(&["agent", name, "tools", &entries::marker(name)], false);
        document.apply(&patch)?;
        document
            .remove_members(&["agent", name, "tools"], |member| member.key == rule_key(name))?;
        let is_default = |member: &Member| member.node.as_str() == Some(&default_description(name));
        document.remove_members(&["agent", name], is_default)?;
    }
    let is_disable = |member: &Member| {
        member.node.as_bool() == Some(false)
            && made.iter().any(|server| rule_key(server) == member.key)
    };
    let mut emptied = Vec::new();
    if document
        .remove_members(&["agent"], |member| plain.iter().any(|(name, _)| **name == member.key))?
    {
        emptied.push("agent");
    }
    if document.remove_members(&["tools"], is_disable)? {
        emptied.push("tools");
    }
    remove_top_level(document, &emptied)
}

fn remove_top_level(document: &mut Document, keys: &[&str]) -> Result<(), Fault> {
    document.remove_members(&[] as &[&str], |member| keys.contains(&member.key.as_str())).map(drop)
}

/// The plugin's versions of the command name its package, or hand their arguments straight to the program.
pub(super) fn is_its_command(text: &str) -> bool {
    text.contains(PACKAGE)
        || text.lines().any(|line| line.contains("mcp-triage") && line.contains("$ARGUMENTS"))
}

pub(super) fn may_unload(sources: &Sources, scope: &Scope, source: &Source) -> bool {
    scope.owns(&source.path) || sources.global_scope().owns(&source.path)
}
