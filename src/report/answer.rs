//! The answer to "who can do this?", for `triage_mcp` and for `route`.

use serde_json::json;

use super::notes::failure_notes;
use super::routes::Destination;
use super::{OfferedTools, PLUGIN_PROXY, Routes, Way};
use crate::base::text::{listed, one_line};
use crate::mcp::own_tools;
use crate::opencode::{Dialect, names};
use crate::route::{Candidate, Decision, Target};
use crate::upstream::cache::Cache;
use crate::workspace::Workspace;

/// Tool names run to about three bytes a token, so this keeps a shortlist under 200 tokens.
const SHORTLIST_BYTES: usize = 600;
/// A longer task is not repeated back in the call.
const LONGEST_ECHO: usize = 160;

pub struct Answer<'a> {
    pub decision: Decision,
    pub candidates: Vec<(Candidate, &'a Destination)>,
    /// The matches that we may not route to.
    pub withheld: Vec<&'a Destination>,
    query: &'a str,
    unlisted: usize,
}

/// How the model spells its calls.
pub struct Wording<'a> {
    workspace: &'a Workspace,
    dialect: &'a dyn Dialect,
    /// The client puts the server's name before each of our tools.
    is_prefixed: bool,
}

impl<'a> Wording<'a> {
    pub fn of(workspace: &'a Workspace, is_prefixed: bool) -> Self {
        Self { workspace, dialect: workspace.dialect(), is_prefixed }
    }

    fn script_path(&self, server: &str, tool: &str) -> Option<String> {
        self.dialect.script_path(&self.workspace.baseline, server, tool)
    }

    fn proxy_search(&self, task: &str, server: &str) -> String {
        let (router, arguments) =
            (&self.workspace.setup.router, json!({ "search": task, "server": server }));
        if self.is_prefixed && self.workspace.setup.has_plugin {
            return format!("{PLUGIN_PROXY}({arguments})");
        }
        match self.script_path(&router.name, own_tools::PROXY) {
            Some(path) => format!("{path}({arguments}) inside execute"),
            None if self.is_prefixed => format!("{}({arguments})", router.proxy_tool()),
            None => format!("{}({arguments})", own_tools::PROXY),
        }
    }
}

impl Routes {
    pub fn answer<'a>(&'a self, offered: &OfferedTools, query: &'a str) -> Answer<'a> {
        let target = |to: &Destination| Target {
            agent: to.name.clone(),
            description: to.description.clone(),
            servers: to.servers.clone(),
        };
        let routing =
            offered.index().route(query, &self.destinations.iter().map(target).collect::<Vec<_>>());
        let matches = routing.candidates.into_iter().map(|candidate| {
            let destination = &self.destinations[candidate.target];
            (candidate, destination)
        });
        let matches: Vec<_> = matches.collect();
        let leader_is_safe = matches.first().is_some_and(|(_, to)| to.danger.is_none());
        let (candidates, withheld): (Vec<_>, Vec<_>) =
            matches.into_iter().partition(|(_, to)| to.danger.is_none());
        let decision = match routing.decision {
            _ if candidates.is_empty() => Decision::None,
            Decision::Routed if !leader_is_safe => Decision::Choose,
            decision => decision,
        };
        let withheld = withheld.into_iter().map(|(_, to)| to).collect();
        Answer { decision, candidates, withheld, query, unlisted: offered.unlisted().len() }
    }
}

impl Answer<'_> {
    /// `text`, with what the model should know of the best match.
    pub fn in_full(&self, wording: &Wording, cache: &Cache) -> String {
        let workspace = wording.workspace;
        let shown = if self.decision == Decision::None { usize::MAX } else { 1 };
        let servers = self.candidates.iter().take(shown).flat_map(|(_, to)| &to.servers);
        let failures = failure_notes(
            workspace,
            servers.filter_map(|name| workspace.baseline.servers.get(name)),
            cache,
        );
        let failures =
            failures.into_iter().map(|note| note + " If it has no tools, tell the user.");
        let delegated = self
            .candidates
            .first()
            .filter(|(_, to)| to.way == Way::Subagent && workspace.setup.has_plugin);
        let best = delegated.into_iter().flat_map(|(candidate, _)| &candidate.tools);
        let pins = &workspace.setup.pins;
        let at_hand = listed(
            best.map(|hit| names::tool_name(&hit.server, &hit.name))
                .filter(|tool| pins.contains(tool.as_str())),
        );
        let at_hand = (!at_hand.is_empty())
            .then(|| format!("You have these yourself, without a delegation: {at_hand}"));
        [self.text(wording)]
            .into_iter()
            .chain(at_hand)
            .chain(failures)
            .collect::<Vec<_>>()
            .join("\n")
    }

    fn text(&self, wording: &Wording) -> String {
        let mut lines = Vec::new();
        if let Some((first, why)) =
            self.withheld.first().and_then(|to| Some((to, to.danger.as_ref()?)))
        {
            let more = if self.withheld.len() > 1 {
                format!(" Likewise {} more.", self.withheld.len() - 1)
            } else {
                String::new()
            };
            lines.push(format!(
                "Not routing to {}: {why}.{more} Ask the user to run `mcp-triage enable --plugin`.",
                listed(&first.servers)
            ));
        }
        let hint = (self.unlisted > 0).then(|| {
            format!(
                "Servers not indexed: {}. `mcp-triage measure` would improve routing.",
                self.unlisted
            )
        });
        match (self.decision, self.candidates.first()) {
            (_, None) if lines.is_empty() => {
                lines.push("No MCP server is available here.".to_owned())
            }
            (_, None) => {}
            (Decision::Routed, Some((candidate, to))) => {
                lines.extend(self.route(candidate, to, wording))
            }
            (Decision::Choose, _) => {
                let room = SHORTLIST_BYTES.saturating_sub(hint.as_ref().map_or(0, String::len));
                let mut lists = (0..=3).rev().map(|tools| self.shortlist(tools, wording));
                lines.push(
                    lists
                        .find(|text| text.len() <= room)
                        .unwrap_or_else(|| self.shortlist(0, wording)),
                );
            }
            (Decision::None, _) => {
                lines.push(
                    if self.query.trim().is_empty() {
                        "Available:"
                    } else {
                        "Nothing matches. Available:"
                    }
                    .to_owned(),
                );
                lines.extend(
                    self.candidates
                        .iter()
                        .map(|(_, to)| format!("{}: {}", label(to), to.description)),
                );
                lines.extend(self.general_calls(wording));
            }
        }
        lines.extend(hint);
        lines.join("\n")
    }

    fn route(&self, candidate: &Candidate, to: &Destination, wording: &Wording) -> Vec<String> {
        let tools = listed(
            candidate
                .tools
                .iter()
                .map(|hit| one_line(&names::tool_name(&hit.server, &hit.name), 100)),
        );
        let task = Some(self.query.trim())
            .filter(|task| task.len() <= LONGEST_ECHO)
            .unwrap_or("<the task, in full>");
        let call = match to.way {
            Way::Subagent => {
                let title = task.split_whitespace().take(5).collect::<Vec<_>>().join(" ");
                let call = wording.dialect.delegation_call(&to.name, &title, task);
                format!("Call {call}, and add to the prompt any detail it needs.")
            }
            Way::Proxy => format!(
                "Call {}, then call it again with tool and args.",
                wording.proxy_search(task, &to.name)
            ),
            Way::Direct if let Some(path) = wording.script_path(&to.name, "") => {
                format!("Its tools are under {path}. Call them inside execute.")
            }
            Way::Direct => format!(
                "Its tools are in your own list, as {}*. Call them directly.",
                names::prefix(&to.name)
            ),
        };
        let best = (!tools.is_empty()).then(|| format!("Best tools: {tools}"));
        [Some(format!("Use {}. {}", label(to), to.description)), best, Some(call)]
            .into_iter()
            .flatten()
            .collect()
    }

    fn shortlist(&self, most_tools: usize, wording: &Wording) -> String {
        let several = self.candidates.iter().filter(|(candidate, _)| candidate.named).count() > 1;
        let heading = if several {
            "The task names several servers. Use each that it needs:"
        } else {
            "Pick one:"
        };
        let line = |(candidate, to): &(Candidate, &Destination)| match listed(
            candidate.tools.iter().take(most_tools).map(|hit| one_line(&hit.name, 60)),
        ) {
            tools if !tools.is_empty() => format!("{}: {tools}", label(to)),
            _ if most_tools > 0 => {
                format!("{}: {}", label(to), one_line(&to.description, 25 * most_tools))
            }
            _ => label(to),
        };
        let lines = [heading.to_owned()]
            .into_iter()
            .chain(self.candidates.iter().map(line))
            .chain(self.general_calls(wording));
        lines.collect::<Vec<_>>().join("\n")
    }

    /// How to use each kind of candidate, with the first of its kind as the example.
    fn general_calls(&self, wording: &Wording) -> Vec<String> {
        let first = |way| self.candidates.iter().map(|(_, to)| *to).find(|to| to.way == way);
        let task = first(Way::Subagent).map(|to| {
            format!("Call, for example, {}", wording.dialect.delegation_call(&to.name, "…", "…"))
        });
        let proxy =
            first(Way::Proxy).map(|to| format!("Proxied: {}", wording.proxy_search("…", &to.name)));
        task.into_iter().chain(proxy).collect()
    }
}

fn label(to: &Destination) -> String {
    match to.way {
        Way::Subagent => format!("@{}", to.name),
        Way::Proxy => format!("{} (proxied)", to.name),
        Way::Direct => format!("{} (your own tools)", to.name),
    }
}
