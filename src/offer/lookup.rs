//! Finds the server or the tool that a model means by a name.

use crate::base::error::{Error, Result};
use crate::base::maps::HashMap;
use crate::base::text::{listed, one_line};
use crate::mcp::catalog::Tool;
use crate::mcp::tool_text::{loosely, no_such_tool};
use crate::opencode::{Action, names};
use crate::report::{OfferedTools, ServerTools};
use crate::route::ToolHit;

pub struct ToolLookup {
    pub offered: OfferedTools,
    /// Every tool, whether or not it may run.
    items: Vec<Item>,
    /// Positions in `items`, by each name that finds them, with hyphens as underscores.
    by_name: HashMap<String, Vec<usize>>,
    /// By each server's name, and by its plain form where no server has that as its name.
    server_positions: HashMap<String, usize>,
}

#[derive(Clone)]
pub struct Item {
    /// A position in `offered.servers`.
    pub server: usize,
    /// `server_tool`, as OpenCode would name it.
    pub full_name: String,
    /// `server/tool`, which is shown where two tools have the same full name.
    exact_name: String,
    pub tool: Tool,
    /// It stands for reading this resource.
    pub resource: Option<String>,
    /// Only `Allow` lets it run.
    pub verdict: Action,
    /// A search leaves out a tool that the model has in its list already.
    pub is_hidden: bool,
}

impl Item {
    /// A tool that may run.
    pub fn new(server: usize, server_name: &str, tool: Tool) -> Self {
        Self {
            server,
            full_name: names::tool_name(server_name, &tool.name),
            exact_name: names::exact_name(server_name, &tool.name),
            tool,
            resource: None,
            verdict: Action::Allow,
            is_hidden: true,
        }
    }

    /// A tool of the only server there is, which goes by its bare name.
    pub fn alone(tool: Tool) -> Self {
        let name = tool.name.clone();
        Self { full_name: name.clone(), exact_name: name, ..Self::new(0, "", tool) }
    }

    pub fn is(&self, other: &Self) -> bool {
        self.server == other.server && self.tool.name == other.tool.name
    }

    fn is_offered(&self) -> bool {
        self.verdict == Action::Allow && self.is_hidden
    }

    /// How far `name` is from this tool's. With a server given, `git_status` could be either of
    /// git's `status` and `git_status`, so the two are equally far.
    fn distance_from(&self, name: &str, is_server_given: bool) -> u8 {
        if self.exact_name == name || (self.full_name == name && !is_server_given) {
            0
        } else if self.tool.name == name || self.full_name == name {
            1
        } else {
            2
        }
    }
}

/// `My.DB` as `my_db`.
fn plain_server_name(name: &str) -> String {
    loosely(&names::stem(name)).to_lowercase()
}

impl ToolLookup {
    /// Each of `servers` is given those of `items` that may run.
    pub fn new(mut servers: Vec<ServerTools>, items: Vec<Item>) -> Self {
        let mut by_name: HashMap<String, Vec<usize>> = HashMap::default();
        for (position, item) in items.iter().enumerate() {
            if item.is_offered() {
                servers[item.server].tools.push(item.tool.clone());
            }
            let shown = one_line(&item.exact_name, 200);
            for name in [&item.full_name, &item.tool.name, &item.exact_name, &shown] {
                let positions = by_name.entry(loosely(name)).or_default();
                if positions.last() != Some(&position) {
                    positions.push(position);
                }
            }
        }
        let names = || servers.iter().map(|listing| listing.server.clone()).zip(0..);
        let mut server_positions: HashMap<String, usize> = names().collect();
        for (name, position) in names() {
            server_positions.entry(plain_server_name(&name)).or_insert(position);
        }
        Self { offered: OfferedTools::new(servers), items, by_name, server_positions }
    }

    pub fn server_names(&self) -> impl Iterator<Item = &str> {
        self.offered.servers.iter().map(|listing| listing.server.as_str())
    }

    pub fn position_of(&self, server: &str) -> Option<usize> {
        let positions = &self.server_positions;
        positions.get(server).or_else(|| positions.get(&plain_server_name(server))).copied()
    }

    /// The position of a server, or what to tell the model.
    pub fn server(&self, name: &str) -> Result<usize> {
        self.position_of(name).ok_or_else(|| {
            Error::new(format!(
                "No server named \"{}\" is behind the proxy. These are: {}.",
                one_line(name, 100),
                listed(self.server_names())
            ))
        })
    }

    pub fn hidden_tools_of(&self, server: usize) -> impl Iterator<Item = &Item> {
        self.items.iter().filter(move |item| item.server == server && item.is_offered())
    }

    pub fn item_of(&self, hit: &ToolHit) -> Option<&Item> {
        self.alike(&hit.name).find(|item| {
            item.tool.name == hit.name && self.offered.servers[item.server].server == hit.server
        })
    }

    /// A name that calls this very tool, with or without its server.
    pub fn shown_name(&self, item: &Item) -> String {
        match self.offered.servers[item.server].server.as_str() {
            "" => item.full_name.clone(),
            server => self.offered.shown_name(server, &item.tool.name),
        }
    }

    fn alike(&self, name: &str) -> impl Iterator<Item = &Item> + Clone + use<'_> {
        let positions = self.by_name.get(&loosely(name)).into_iter().flatten();
        positions.map(|position| &self.items[*position])
    }

    /// By the exact name first, then with hyphens and underscores alike.
    fn nearest(&self, name: &str, server: Option<usize>) -> Vec<&Item> {
        let distance = |item: &Item| item.distance_from(name, server.is_some());
        let alike = self.alike(name).filter(|item| server.is_none_or(|given| item.server == given));
        let least = alike.clone().map(distance).min();
        alike.filter(|item| Some(distance(item)) == least).collect()
    }

    /// The tool that `name` means, if there is just one and it may run.
    pub fn get(&self, name: &str, server: Option<usize>) -> Option<&Item> {
        let mut matches = self.nearest(name, server);
        matches.retain(|item| item.verdict == Action::Allow);
        matches.pop().filter(|_| matches.is_empty())
    }

    /// The same, or what to tell the model.
    pub fn find(&self, name: &str, server: Option<usize>) -> Result<&Item> {
        let may_run = |item: &&Item| item.verdict == Action::Allow;
        let matches = self.nearest(name, server);
        if matches.is_empty() {
            let in_scope = |item: &&Item| server.is_none_or(|server| item.server == server);
            let offered = self.items.iter().filter(in_scope).filter(may_run);
            let names = offered.map(|item| item.full_name.as_str());
            return Err(Error::new(no_such_tool(name, names)));
        }
        let runnable: Vec<&Item> = matches.iter().copied().filter(may_run).collect();
        let problem = match runnable[..] {
            [item] => return Ok(item),
            [] if matches.iter().any(|item| item.verdict == Action::Ask) => format!(
                "{name} was not run: the user's rules say to ask first, and the proxy cannot ask \
                 without the mcp-triage plugin."
            ),
            [] => format!("{name} is not available: the user's rules deny it."),
            _ => {
                let choices = listed(runnable.iter().map(|item| &item.exact_name));
                format!("\"{name}\" is ambiguous. Give one of: {choices}.")
            }
        };
        Err(Error::new(problem))
    }
}
