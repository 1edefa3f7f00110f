//! What the plugin saw, as `status`, `stats` and `mcp_stats` tell it.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::base::maps::IndexMap;
use crate::base::text::{counted, listed, thousands};
use crate::install::Mode;
use crate::opencode::names;
use crate::workspace::Workspace;
use crate::workspace::usage::{Current, Day, Record, Results, Trouble};

const DID_NOT_LOAD: &str = "At the last start the plugin did not load, so the subagents had no tools and the \
    proxy ran only what needs no approval. Start OpenCode without --pure, or look for the cause in its log.";
const CANNOT_HIDE: &str = "In the last session the plugin could not hide tools from this OpenCode, so its \
    requests carried them all. No right has changed. A newer mcp-triage may help.";
const CANNOT_LIFT: &str = "In the last session the plugin could not switch the servers' tools back on in this \
    OpenCode, so some were out of reach. Update mcp-triage, or run `mcp-triage disable`.";

/// What went wrong in the last session, with its cause and the way on.
pub fn trouble(workspace: &Workspace, current: &Current) -> Option<String> {
    if !workspace.setup.has_plugin {
        return None;
    }
    let request = &current.main_request;
    let names = ServerNames::of(workspace);
    let mut not_hidden: Vec<String> =
        request.not_hidden.iter().map(|stem| names.name_of(stem)).collect();
    // The user may have chosen direct mode since.
    not_hidden.retain(|name| {
        workspace.setup.servers.get(name).is_none_or(|server| server.mode != Mode::Direct)
    });
    let sentence = match current.trouble {
        Some(Trouble::DidNotLoad) => DID_NOT_LOAD.to_owned(),
        Some(Trouble::CannotHide) => CANNOT_HIDE.to_owned(),
        Some(Trouble::CannotLift) => CANNOT_LIFT.to_owned(),
        None if not_hidden.is_empty() => return None,
        None => format!(
            "The last request of {} carried {}, since that agent may use neither {} nor their subagents. Allow one of the two.",
            request.agent,
            listed(&not_hidden),
            super::PLUGIN_PROXY
        ),
    };
    Some(sentence)
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Saved {
    pub requests: u64,
    pub chars_saved: i64,
    pub tokens_saved: i64,
}

impl Saved {
    pub fn of(day: &Day) -> Self {
        Self {
            requests: day.requests,
            chars_saved: day.chars_saved,
            tokens_saved: day.tokens_saved(),
        }
    }

    /// "Seen: triage saved 1,200 tokens in 3 requests."
    pub fn sentence(self) -> Option<String> {
        let verb = if self.tokens_saved < 0 { "cost" } else { "saved" };
        let tokens = self.tokens_saved.unsigned_abs();
        let each = thousands(tokens.checked_div(self.requests)? as usize);
        let tokens = tokens as usize;
        let requests = self.requests as usize;
        Some(format!(
            "Seen: triage {verb} {} in {} ({each} each).",
            counted(tokens, "token"),
            counted(requests, "request")
        ))
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ServerResults {
    pub calls: u64,
    pub tokens: u64,
    /// The part that went into main conversations.
    pub main_tokens: u64,
    /// The tool whose results took the most tokens.
    pub dearest_tool: String,
    pub dearest_tokens: u64,
}

impl ServerResults {
    fn of(tools: &BTreeMap<String, Results>) -> Option<Self> {
        let sum = Results::sum(tools.values());
        let (tool, dearest) = tools.iter().max_by_key(|(_, each)| (each.chars, each.calls))?;
        Some(Self {
            calls: sum.calls,
            tokens: sum.tokens(),
            main_tokens: sum.main_tokens(),
            dearest_tool: tool.clone(),
            dearest_tokens: dearest.tokens(),
        })
    }
}

/// Turns the names that tools give their servers, such as `my_db`, into those of the config: `my.db`.
#[derive(Default)]
pub struct ServerNames(IndexMap<String, String>);

impl ServerNames {
    pub fn of(workspace: &Workspace) -> Self {
        let servers = workspace.baseline.servers.keys();
        Self(servers.map(|name| (names::stem(name), name.clone())).collect())
    }

    pub fn stems(&self) -> Vec<String> {
        self.0.keys().cloned().collect()
    }

    fn name_of(&self, stem: &String) -> String {
        self.0.get(stem).unwrap_or(stem).clone()
    }

    /// By server, the dearest first.
    pub fn results_in(&self, day: &Day) -> IndexMap<String, ServerResults> {
        let of_server = |(stem, tools)| Some((self.name_of(stem), ServerResults::of(tools)?));
        let mut results: IndexMap<_, _> = day.results.iter().filter_map(of_server).collect();
        results.sort_by_key(|_, server| std::cmp::Reverse((server.tokens, server.calls)));
        results
    }
}

/// All that was seen in this project.
#[derive(Serialize)]
pub struct Observed {
    #[serde(flatten)]
    pub saved: Saved,
    /// The servers that the last main request carried.
    pub exposed: Vec<String>,
    pub results: IndexMap<String, ServerResults>,
}

impl Observed {
    /// `None` before the first session.
    pub fn of(workspace: &Workspace, current: &Current) -> Option<Self> {
        let names = ServerNames::of(workspace);
        let total = Record::of_project(&workspace.env, &names.stems()).total();
        (!total.is_empty()).then(|| Self {
            saved: Saved::of(&total),
            exposed: current.main_request.exposed.iter().map(|stem| names.name_of(stem)).collect(),
            results: names.results_in(&total),
        })
    }

    /// The servers with the largest results, as a sentence.
    pub fn dearest_servers(&self) -> Option<String> {
        const MOST_SHOWN: usize = 5;
        let clause = |(name, server): (&String, &ServerResults)| {
            let tokens = counted(server.tokens as usize, "token");
            let calls = counted(server.calls as usize, "call");
            format!("{name} {tokens} in {calls} (most from {})", server.dearest_tool)
        };
        let clauses = listed(self.results.iter().take(MOST_SHOWN).map(clause));
        (!clauses.is_empty()).then(|| format!("Results: {clauses}."))
    }
}
