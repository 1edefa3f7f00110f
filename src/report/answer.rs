//! The answer to "who can do this?", for `triage_mcp` and for `route`.

use serde_json::json;

use super::notes::failure_notes;
use super::routes::Destination;
use super::sight::{Proxy, Sight};
use super::tool_lines::tool_line;
use super::{OfferedTools, PLUGIN_PROXY, Routes, Way};
use crate::base::text::{listed, one_line};
use crate::mcp::own_tools;
use crate::opencode::{Dialect, names};
use crate::route::{Candidate, Decision, Detail, Target, ToolHit};
use crate::upstream::cache::Cache;
use crate::workspace::Workspace;

/// Tool names run to about three bytes a token, so this keeps a shortlist under 200 tokens.
const SHORTLIST_BYTES: usize = 680;
const MOST_TOOLS_PER_RIVAL: usize = 3;
/// A longer task is not repeated back in the call.
const LONGEST_ECHO: usize = 160;
/// What a call of the proxy takes, as the model is shown it.
const TOOL_AND_ARGS: &str = "{tool, args}";

pub struct Answer<'a> {
    pub decision: Decision,
    pub candidates: Vec<(Candidate, &'a Destination)>,
    /// The matches that we may not route to.
    pub withheld: Vec<&'a Destination>,
    query: &'a str,
    offered: &'a OfferedTools,
}

/// How the model spells its calls.
pub struct Wording<'a> {
    workspace: &'a Workspace,
    dialect: &'a dyn Dialect,
    /// The client puts the server's name before each of our tools.
    is_prefixed: bool,
}

impl<'a> Wording<'a> {
    pub fn of(workspace: &'a Workspace, naming: own_tools::Naming) -> Self {
        let is_prefixed = naming == own_tools::Naming::Prefixed;
        Self { workspace, dialect: workspace.dialect(), is_prefixed }
    }

    fn script_path(&self, server: &str, tool: &str) -> Option<String> {
        self.dialect.script_path(&self.workspace.baseline, server, tool)
    }

    fn proxy_call(&self, arguments: &str) -> String {
        let router = &self.workspace.setup.router;
        if self.is_prefixed && self.workspace.setup.has_plugin {
            return format!("{PLUGIN_PROXY}({arguments})");
        }
        if let Some(path) = self.script_path(&router.name, own_tools::PROXY) {
            return format!("{path}({arguments}) inside execute");
        }
        let name = if self.is_prefixed { &router.proxy_tool() } else { own_tools::PROXY };
        format!("{name}({arguments})")
    }

    fn proxy_search(&self, task: &str, server: &str) -> String {
        self.proxy_call(&json!({ "search": task, "server": server }).to_string())
    }

    /// Whether the model has a proxy tool that calls this destination's tools.
    fn has_proxy_to(&self, to: &Destination) -> bool {
        let workspace = self.workspace;
        let is_proxied = |name: &String| {
            workspace.baseline.servers.get(name).is_some_and(|server| {
                let sight = Sight::of(workspace, &workspace.setup, server);
                match sight.proxy {
                    Some(Proxy::Plugin) => self.is_prefixed && !sight.is_denied,
                    Some(Proxy::Serve) => !sight.is_denied,
                    None => false,
                }
            })
        };
        to.way == Way::Proxy || (to.way == Way::Subagent && to.servers.iter().all(is_proxied))
    }

    /// One sentence on how to use a subagent's tools. `delegation` is the call that starts it.
    fn call_or_delegate(&self, to: &Destination, delegation: &str) -> String {
        // A subagent of the user's has whatever tools they gave it.
        let is_ours = self.workspace.setup.subagents.contains_key(&to.name);
        let limit = if is_ours { " A subagent cannot write files." } else { "" };
        if !self.has_proxy_to(to) {
            return format!("Delegate with {delegation}.{limit}");
        }
        let call = self.proxy_call(TOOL_AND_ARGS);
        format!(
            "For a call or two, use {call}; for a long job or a large result, {delegation}.{limit}"
        )
    }
}

impl Routes {
    pub fn answer<'a>(&'a self, offered: &'a OfferedTools, query: &'a str) -> Answer<'a> {
        let target = |to: &Destination| Target {
            agent: to.name.clone(),
            description: to.description.clone(),
            servers: to.servers.clone(),
        };
        let targets: Vec<Target> = self.destinations.iter().map(target).collect();
        let routing = offered.index().route(query, &targets);
        let leader = routing.candidates.first().map(|first| &self.destinations[first.target]);
        let mut candidates = Vec::new();
        let mut withheld = Vec::new();
        for candidate in routing.candidates {
            let to = &self.destinations[candidate.target];
            if to.danger.is_some() {
                withheld.push(to);
            } else {
                candidates.push((candidate, to));
            }
        }
        let mut decision = routing.decision;
        if candidates.is_empty() {
            decision = Decision::None;
        } else if decision == Decision::Routed && leader.is_some_and(|to| to.danger.is_some()) {
            decision = Decision::Choose;
        }
        Answer { decision, candidates, withheld, query, offered }
    }
}

impl Answer<'_> {
    /// The tools that the answer shows with their whole signature.
    pub fn signed_tools(&self) -> &[ToolHit] {
        match self.candidates.first() {
            Some((first, to)) if self.decision == Decision::Routed && to.way != Way::Direct => {
                &first.tools
            }
            _ => &[],
        }
    }

    /// All that the model is told.
    pub fn in_full(&self, wording: &Wording, cache: &Cache) -> String {
        let mut lines = Vec::from_iter(self.refusal());
        let unlisted_note = self.unlisted_note();
        if let Some((first, to)) = self.candidates.first() {
            lines.extend(match self.decision {
                Decision::Routed => self.route(first, to, wording),
                Decision::Choose => {
                    let taken = unlisted_note.as_ref().map_or(0, String::len);
                    self.shortlist_within(SHORTLIST_BYTES.saturating_sub(taken), wording)
                }
                Decision::None => self.everything(wording),
            });
        } else if lines.is_empty() {
            lines.push("No MCP server is available here.".to_owned());
        }
        lines.extend(unlisted_note);
        lines.extend(self.pinned_note(wording.workspace));
        lines.extend(self.failure_notes(wording.workspace, cache));
        lines.join("\n")
    }

    fn route(&self, candidate: &Candidate, to: &Destination, wording: &Wording) -> Vec<String> {
        let mut lines = vec![format!("Use {}. {}", label(to), to.description)];
        if to.way == Way::Direct && !candidate.tools.is_empty() {
            // The model has their definitions already.
            let name = |hit: &ToolHit| one_line(&names::tool_name(&hit.server, &hit.name), 100);
            lines.push(format!("Best tools: {}", listed(candidate.tools.iter().map(name))));
        } else if !candidate.tools.is_empty() {
            lines.push("Best tools:".to_owned());
            lines.extend(self.tool_lines(&candidate.tools, Detail::Signature));
            if !candidate.finders.is_empty() {
                let finders = self.tool_lines(&candidate.finders, Detail::Line);
                lines.push(format!("To find an ID: {}", finders.join(" ")));
            }
        }
        lines.push(self.how_to_call(candidate, to, wording));
        lines
    }

    fn how_to_call(&self, candidate: &Candidate, to: &Destination, wording: &Wording) -> String {
        let query = self.query.trim();
        let task = if query.len() <= LONGEST_ECHO { query } else { "<the task, in full>" };
        match to.way {
            Way::Subagent => {
                let title = task.split_whitespace().take(5).collect::<Vec<_>>().join(" ");
                let delegation = wording.dialect.delegation_call(&to.name, &title, task);
                let advice = wording.call_or_delegate(to, &delegation);
                format!("{advice} It sees only its prompt, so add any detail that it needs.")
            }
            Way::Proxy if candidate.tools.is_empty() => format!(
                "Call {}, then call it again with tool and args.",
                wording.proxy_search(task, &to.name)
            ),
            Way::Proxy => format!(
                "Call one with {}, or find others with {}.",
                wording.proxy_call(TOOL_AND_ARGS),
                wording.proxy_search("…", &to.name)
            ),
            Way::Direct => match wording.script_path(&to.name, "") {
                Some(path) => format!("Its tools are under {path}. Call them inside execute."),
                None => format!(
                    "Its tools are in your own list, as {}*. Call them directly.",
                    names::prefix(&to.name)
                ),
            },
        }
    }

    /// The shortlist with as many tools for each rival as there is room for.
    fn shortlist_within(&self, room: usize, wording: &Wording) -> Vec<String> {
        let fits =
            |lines: &Vec<String>| lines.iter().map(|line| line.len() + 1).sum::<usize>() <= room;
        let mut lists =
            (1..=MOST_TOOLS_PER_RIVAL).rev().map(|tools| self.shortlist(tools, wording));
        lists.find(fits).unwrap_or_else(|| self.shortlist(0, wording))
    }

    fn shortlist(&self, most_tools: usize, wording: &Wording) -> Vec<String> {
        // The first is no rival where the real ones were all withheld.
        let others = self.candidates.iter().skip(1).filter(|(candidate, _)| candidate.is_rival);
        let rivals: Vec<_> = self.candidates.iter().take(1).chain(others).collect();
        let heading = if rivals.len() == 1 {
            "The closest match, which may not fit:"
        } else if rivals.iter().all(|(candidate, _)| candidate.named) {
            "The task names several servers. Use each that it needs:"
        } else {
            "Pick one:"
        };
        let mut lines = vec![heading.to_owned()];
        for (candidate, to) in &rivals {
            let tools = &candidate.tools[..most_tools.min(candidate.tools.len())];
            lines.push(if most_tools == 0 {
                label(to)
            } else if tools.is_empty() {
                format!("{}: {}", label(to), one_line(&to.description, 25 * most_tools))
            } else {
                format!("{}: {}", label(to), self.tool_lines(tools, Detail::Line).join(" "))
            });
        }
        let destinations: Vec<&Destination> = rivals.iter().map(|(_, to)| *to).collect();
        lines.extend(example_calls(&destinations, wording));
        lines
    }

    /// Every destination, for a task that matches none.
    fn everything(&self, wording: &Wording) -> Vec<String> {
        let is_empty = self.query.trim().is_empty();
        let heading = if is_empty { "Available:" } else { "Nothing matches. Available:" };
        let destinations: Vec<&Destination> = self.candidates.iter().map(|(_, to)| *to).collect();
        let mut lines = vec![heading.to_owned()];
        lines.extend(destinations.iter().map(|to| format!("{}: {}", label(to), to.description)));
        lines.extend(example_calls(&destinations, wording));
        lines
    }

    fn tool_lines(&self, hits: &[ToolHit], detail: Detail) -> Vec<String> {
        hits.iter().filter_map(|hit| tool_line(self.offered, hit, detail)).collect()
    }

    fn refusal(&self) -> Option<String> {
        let (first, others) = self.withheld.split_first()?;
        let why = first.danger.as_ref()?;
        let more = match others.len() {
            0 => String::new(),
            count => format!(" Likewise {count} more."),
        };
        Some(format!(
            "Not routing to {}: {why}.{more} Ask the user to run `mcp-triage enable --plugin`.",
            listed(&first.servers)
        ))
    }

    fn unlisted_note(&self) -> Option<String> {
        let count = self.offered.unlisted().len();
        (count > 0).then(|| {
            format!("Servers not indexed: {count}. `mcp-triage measure` would improve routing.")
        })
    }

    fn pinned_note(&self, workspace: &Workspace) -> Option<String> {
        let (first, to) = self.candidates.first()?;
        if to.way != Way::Subagent || !workspace.setup.has_plugin {
            return None;
        }
        let best = first.tools.iter().map(|hit| names::tool_name(&hit.server, &hit.name));
        let pinned = listed(best.filter(|tool| workspace.setup.pins.contains(tool.as_str())));
        (!pinned.is_empty())
            .then(|| format!("You have these yourself, without a delegation: {pinned}"))
    }

    /// For the best match, or for all where nothing matched.
    fn failure_notes(&self, workspace: &Workspace, cache: &Cache) -> Vec<String> {
        let shown = if self.decision == Decision::None { usize::MAX } else { 1 };
        let names = self.candidates.iter().take(shown).flat_map(|(_, to)| &to.servers);
        let servers = names.filter_map(|name| workspace.baseline.servers.get(name));
        let notes = failure_notes(workspace, servers, cache).into_iter();
        notes.map(|note| note + " If it has no tools, tell the user.").collect()
    }
}

/// How to use each kind of destination, with the first of its kind as the example.
fn example_calls(destinations: &[&Destination], wording: &Wording) -> Vec<String> {
    let first = |way| destinations.iter().find(|to| to.way == way);
    let mut lines = Vec::new();
    if let Some(to) = first(Way::Subagent) {
        let delegation = wording.dialect.delegation_call(&to.name, "…", "…");
        lines.push(wording.call_or_delegate(to, &delegation));
    }
    if let Some(to) = first(Way::Proxy) {
        let search = wording.proxy_search("…", &to.name);
        lines.push(format!("Proxied: {search} finds a tool; give tool and args to call it."));
    }
    lines
}

fn label(to: &Destination) -> String {
    match to.way {
        Way::Subagent => format!("@{}", to.name),
        Way::Proxy => format!("{} (proxied)", to.name),
        Way::Direct => format!("{} (your own tools)", to.name),
    }
}
