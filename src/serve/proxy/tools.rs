//! What the proxy may offer and run, under the user's rules as they are now.

use std::time::Duration;

use serde::Deserialize;
use serde_json::json;

use crate::base::error::{Error, Result};
use crate::base::maps::{HashMap, HashSet};
use crate::base::text::{listed, one_line};
use crate::mcp::catalog::{Tool, Verbatim};
use crate::mcp::tool_text::{loosely, no_such_tool};
use crate::opencode::{Action, Major, Rule, Rules, glob, names};
use crate::plan::proxy_policy::ProxyPolicy;
use crate::report::{OfferedTools, ServerTools};
use crate::serve::live::Launch;
use crate::upstream::ServerSpec;
use crate::upstream::cache::Entry;
use crate::workspace::{Entries, Workspace};

/// Whose rights a request is judged by.
#[derive(Clone, PartialEq)]
pub enum Caller {
    /// An MCP call does not say which agent made it.
    Unknown,
    /// The plugin knows the agent's rules, and can ask the user.
    Agent(Rules),
}

impl Caller {
    /// Without the rules that decide nothing here, so that agents with the same rights are equal.
    pub fn narrowed_to(&self, workspace: &Workspace) -> Self {
        let Self::Agent(rules) = self else { return Self::Unknown };
        let prefixes: Vec<String> =
            workspace.servers().map(|server| names::prefix(&server.name)).collect();
        let matters = |rule: &&Rule| {
            glob::matches(&rule.permission, "read")
                || prefixes.iter().any(|prefix| glob::may_start_with(&rule.permission, prefix))
        };
        Self::Agent(Rules(rules.0.iter().filter(matters).cloned().collect()))
    }
}

pub struct ProxyTools {
    pub offered: OfferedTools,
    /// The proxied servers, in the order of `offered.servers`.
    pub specs: Vec<ServerSpec>,
    /// Every tool, whether or not it may run.
    items: Vec<Item>,
    /// Positions in `items`, by each name that finds them, with hyphens as underscores.
    by_name: HashMap<String, Vec<usize>>,
}

#[derive(Clone)]
pub struct Item {
    pub server: usize,
    /// `server_tool`, as OpenCode would name it.
    pub full_name: String,
    /// `server/tool`, which is shown where two tools have the same full name.
    exact_name: String,
    pub tool: Tool,
    /// It stands for reading this resource.
    pub resource: Option<String>,
    verdict: Action,
}

impl ProxyTools {
    pub fn of(workspace: &Workspace, entries: &Entries, launch: &Launch, caller: &Caller) -> Self {
        let policy = match caller {
            Caller::Unknown => workspace.proxy_policy(|agent| launch.callers.contains(&agent.key)),
            Caller::Agent(rules) => ProxyPolicy::of_one(&workspace.baseline, rules.clone()),
        };
        // On version 2 OpenCode makes the plugin's calls, and has tools of its own for resources.
        let offers_resources = *caller == Caller::Unknown || workspace.running.major() == Major::V1;
        let (mut servers, mut specs, mut items) = (Vec::new(), Vec::new(), Vec::new());
        for server in workspace.servers().filter(|server| {
            workspace.is_proxied(&server.name) || launch.proxied.contains(&server.name)
        }) {
            let settings = workspace.choices_for(&server.name);
            let entry = entries.get(&server.name).map(AsRef::as_ref);
            let tools = entry
                .iter()
                .flat_map(|entry| &entry.catalog.tools)
                .map(|tool| (tool.clone(), None));
            let resources = entry
                .filter(|_| offers_resources && !settings.iter().any(|record| record.no_resources))
                .map(resource_tools)
                .unwrap_or_default();
            let mut proxied = ServerTools::new(server, entry, |_| false);
            for (tool, resource) in tools.chain(resources) {
                let full_name = names::tool_name(&server.name, &tool.name);
                let reading = resource
                    .as_ref()
                    .map_or(Action::Allow, |uri| policy.resource(&server.name, uri));
                let verdict = match policy.tool(&full_name).min(reading) {
                    Action::Ask if *caller != Caller::Unknown => Action::Allow,
                    verdict => verdict,
                };
                proxied.tools.extend((verdict == Action::Allow).then(|| tool.clone()));
                let exact_name = names::exact_name(&server.name, &tool.name);
                items.push(Item {
                    server: specs.len(),
                    full_name,
                    exact_name,
                    tool,
                    resource,
                    verdict,
                });
            }
            servers.push(proxied);
            let mut spec = ServerSpec::configured(server, &workspace.env);
            spec.idle_timeout =
                settings.iter().find_map(|record| record.idle_timeout).map(Duration::from_secs);
            specs.push(spec);
        }
        let mut by_name: HashMap<String, Vec<usize>> = HashMap::default();
        for (position, item) in items.iter().enumerate() {
            let shown = one_line(&item.exact_name, 200);
            for name in [&item.full_name, &item.tool.name, &item.exact_name, &shown] {
                let positions = by_name.entry(loosely(name)).or_default();
                positions.extend((positions.last() != Some(&position)).then_some(position));
            }
        }
        Self { offered: OfferedTools::new(servers), specs, items, by_name }
    }

    /// `other` must be of the same config.
    pub fn allows_the_same(&self, other: &Self) -> bool {
        let verdict = |item: &Item| item.verdict;
        self.items.iter().map(verdict).eq(other.items.iter().map(verdict))
    }

    /// The position of a proxied server.
    pub fn server(&self, name: &str) -> Result<usize> {
        let position =
            |same: &dyn Fn(&str) -> bool| self.specs.iter().position(|spec| same(&spec.name));
        position(&|own| own == name)
            .or_else(|| position(&|own| loosely(own).eq_ignore_ascii_case(&loosely(name))))
            .ok_or_else(|| {
                let known = listed(self.specs.iter().map(|spec| &spec.name));
                Error::new(format!(
                    "No server named \"{}\" is behind the proxy. These are: {known}.",
                    one_line(name, 100)
                ))
            })
    }

    /// The tool that `name` means: by the exact name first, then with hyphens and underscores alike.
    pub fn find(&self, name: &str, server: Option<usize>) -> Result<&Item> {
        let in_scope = |item: &&Item| server.is_none_or(|server| item.server == server);
        let alike = self
            .by_name
            .get(&loosely(name))
            .into_iter()
            .flatten()
            .map(|position| &self.items[*position])
            .filter(in_scope);
        let distance = |item: &Item| match () {
            () if item.exact_name == name || (item.full_name == name && server.is_none()) => 0,
            // With `server`, `git_status` could be either of git's `status` and `git_status`.
            () if item.tool.name == name || item.full_name == name => 1,
            () => 2,
        };
        let Some(nearest) = alike.clone().map(distance).min() else {
            let offered =
                self.items.iter().filter(in_scope).filter(|item| item.verdict == Action::Allow);
            return Err(Error::new(no_such_tool(
                name,
                offered.map(|item| item.full_name.as_str()),
            )));
        };
        let matches: Vec<&Item> = alike.filter(|item| distance(item) == nearest).collect();
        match matches
            .iter()
            .copied()
            .filter(|item| item.verdict == Action::Allow)
            .collect::<Vec<_>>()[..]
        {
            [item] => Ok(item),
            [] if matches.iter().any(|item| item.verdict == Action::Ask) => {
                Err(Error::new(format!(
                    "{name} was not run: the user's rules say to ask first, and the proxy cannot ask. \
                 After `mcp-triage enable` and a restart, its server has a subagent, which can."
                )))
            }
            [] => Err(Error::new(format!("{name} is not available: the user's rules deny it."))),
            ref several => {
                let choices = several.iter().map(|item| &item.exact_name);
                Err(Error::new(format!(
                    "\"{name}\" is ambiguous. Give one of: {}.",
                    listed(choices)
                )))
            }
        }
    }

    /// A server that was never listed, and that a call to `name` is plainly meant for.
    pub fn unlisted_owner(&self, name: &str, server: Option<usize>) -> Option<usize> {
        let is_meant = |position: usize| {
            server.map_or_else(
                || loosely(name).starts_with(&loosely(&names::prefix(&self.specs[position].name))),
                |named| named == position,
            )
        };
        let unlisted = (0..self.specs.len())
            .filter(|position| !self.offered.servers[*position].is_listed && is_meant(*position));
        unlisted.max_by_key(|position| self.specs[*position].name.len())
    }
}

/// A `get_*` tool without parameters for each resource, with its URI.
fn resource_tools(entry: &Entry) -> Vec<(Tool, Option<String>)> {
    #[derive(Deserialize)]
    struct Resource {
        uri: String,
        name: Option<String>,
        description: Option<String>,
    }
    let mut taken: HashSet<String> =
        entry.catalog.tools.iter().map(|tool| loosely(&tool.name)).collect();
    let as_tool = |(position, resource): (usize, Resource)| {
        let title = resource.name.unwrap_or_else(|| resource.uri.clone());
        let words: Vec<&str> = title
            .split(|c: char| !c.is_ascii_alphanumeric())
            .filter(|word| !word.is_empty())
            .take(12)
            .collect();
        let stem = format!(
            "get_{}",
            if words.is_empty() { "resource".to_owned() } else { words.join("_").to_lowercase() }
        );
        let name = [stem.clone()]
            .into_iter()
            .chain((position + 1..).map(|n| format!("{stem}_{n}")))
            .find(|name| taken.insert(name.clone()))?;
        let description =
            resource.description.unwrap_or_else(|| format!("Read the resource {title}."));
        let definition = json!({ "name": name, "description": description, "inputSchema": { "type": "object", "properties": {} } });
        Some((Tool::read(Verbatim::of(&definition))?, Some(resource.uri)))
    };
    // One whose URI held a secret cannot be read from what the cache has.
    let resources = entry.catalog.resources.iter().filter_map(Verbatim::parse::<Resource>);
    resources
        .filter(|resource| !resource.uri.contains(crate::upstream::secrets::MASK))
        .enumerate()
        .filter_map(as_tool)
        .collect()
}
