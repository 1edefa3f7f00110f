//! Each server's state and the reason for it, for `status` and `mcp_stats`.

use serde::Serialize;

use super::notes::{breach_notes, failure_notes, missing_pins_note, notes_on_carriers, pin_notes};
use super::{Costs, Routes, Savings, Way, costs};
use crate::base::error::Result;
use crate::base::text::{counted, listed};
use crate::install::{Mode, Version};

use crate::opencode::{Level, OwnSubcommand, Scope, Server};
use crate::plan::{Holder, Install, Placement, Plan, Reason, Request, proxy_policy};
use crate::route::is_placeholder_description;
use crate::upstream::cache::Cache;
use crate::workspace::{Entries, Launcher, Workspace};

const UNGUARDED: &str = "Without the plugin, subagents are not guarded against other plugins' tools and rules, \
    or against servers and rules that came after `enable`.";

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ServerStatus {
    pub name: String,
    pub defined_in: String,
    pub mode: Mode,
    /// The default agent's requests carry none of its tools.
    pub hidden: bool,
    /// How it is reached if it is hidden, and otherwise why it is not.
    pub why: String,
    /// What it adds to a request without triage, if it was ever listed.
    pub tokens: Option<usize>,
}

pub struct Overview {
    /// A sentence on where triage is on.
    pub state: String,
    pub enabled: bool,
    pub servers: Vec<ServerStatus>,
    /// The servers that the default agent reaches through neither a subagent nor the proxy.
    pub unassigned: Vec<String>,
    pub savings: Savings,
    /// Who else still carries what, and whatever needs attention.
    pub remarks: Vec<String>,
    /// The `enable` command that would change something, if one would.
    pub outdated: Option<String>,
}

/// What `enable` would do in the scope that governs the working folder.
pub struct NextSync {
    scope: Scope,
    /// What a global plan is made from.
    global_view: Option<Workspace>,
    plan: Result<Plan>,
}

impl NextSync {
    pub fn of(
        workspace: &Workspace,
        entries: &Entries,
        cache: &Cache,
        launcher: Launcher,
    ) -> Result<Self> {
        let scope = workspace.governing_scope();
        let global_view =
            scope.global.then(|| Workspace::for_scope(&workspace.env, &scope)).transpose()?;
        let planner = global_view.as_ref().unwrap_or(workspace);
        let global_entries = global_view.as_ref().map(|view| view.entries(cache));
        // The state is worth showing even where no plan can be made.
        let plan = planner.plan(
            &scope,
            &Request::default(),
            global_entries.as_ref().unwrap_or(entries),
            cache,
            &planner.launcher(launcher),
        );
        Ok(Self { scope, global_view, plan })
    }
}

impl Overview {
    pub fn of(
        workspace: &Workspace,
        routes: &Routes,
        entries: &Entries,
        cache: &Cache,
        savings: Savings,
        NextSync { scope, global_view, plan }: &NextSync,
    ) -> Self {
        let enabled = workspace.is_enabled(scope);
        let planner = global_view.as_ref().unwrap_or(workspace);
        let placements = plan
            .as_ref()
            .ok()
            .filter(|_| enabled)
            .map(|plan| plan.placements.as_slice())
            .unwrap_or_default();

        let costs = costs(workspace, &workspace.baseline, workspace.baseline.main_agent(), entries);
        let status = |server: &Server| {
            let placement = placements.iter().find(|placement| placement.server == server.name);
            server_status(workspace, routes, &costs, server, placement, enabled)
        };
        let is_assigned =
            |server: &&Server| routes.ways_to(&server.name).any(|to| to.way != Way::Direct);
        // The most urgent come first, since `status` shows only as many as fit.
        let mut remarks = failure_notes(workspace, workspace.servers(), cache);
        remarks.extend(workspace.skipped());
        let mut breaches = broken_promises(workspace, routes);
        breaches.extend(missing_pins_note(workspace, entries, cache));
        remarks.extend(breaches.iter().map(|breach| format!("As the config stands, {breach}.")));
        remarks.extend(
            plan.as_ref().err().map(|error| format!("`enable` would fail: {}", error.with_hint())),
        );
        if workspace.has_plugin() {
            remarks.extend(workspace.npm_wait_note());
        } else if enabled && routes.subagents().next().is_some() {
            remarks.push(UNGUARDED.to_owned());
        }
        remarks.extend(pin_notes(workspace, &workspace.config, entries));
        let has_better_line = |server: &&Server| {
            let mut lines = routes.ways_to(&server.name).filter(|to| to.way == Way::Subagent);
            entries.contains_key(&server.name)
                && lines.any(|to| is_placeholder_description(&to.description))
        };
        let vague = listed(workspace.servers().filter(has_better_line).map(|server| &server.name));
        remarks.extend((!vague.is_empty()).then(|| {
            format!(
                "The model has only a placeholder for {vague}. Run `mcp-triage enable --refresh`."
            )
        }));
        if let Some(plan) = plan.as_ref().ok().filter(|_| enabled) {
            remarks.extend(notes_on_carriers(plan, planner, entries, false));
        }
        let needs_project = scope.global
            && (!breaches.is_empty()
                || workspace
                    .servers()
                    .filter(|server| {
                        workspace.sources.list[server.defined.source].level == Level::Project
                    })
                    .any(|server| !planner.baseline.servers.contains_key(&server.name)));

        let would_move =
            !workspace.installs.is_empty() || plan.as_ref().map_or(true, Plan::moves_a_server);
        let has_work = enabled || (would_move && workspace.servers().next().is_some());
        let outdated = if workspace.installs.iter().any(Install::is_older_global) {
            Some("mcp-triage enable --global".to_owned())
        } else if has_work && !plan.as_ref().is_ok_and(Plan::is_empty) {
            Some(format!("mcp-triage enable{}", scope.flag()))
        } else {
            needs_project.then(|| "mcp-triage enable".to_owned())
        };
        Self {
            state: state(workspace),
            enabled,
            servers: workspace.servers().map(status).collect(),
            unassigned: workspace
                .servers()
                .filter(|server| !is_assigned(server))
                .map(|server| server.name.clone())
                .collect(),
            savings,
            remarks,
            outdated,
        }
    }

    pub fn coverage(&self) -> String {
        let hidden = self.servers.iter().filter(|server| server.hidden).count();
        format!("{hidden} of {} out of the main prompt", counted(self.servers.len(), "server"))
    }

    /// The saving as a sentence, or what it takes to know it.
    pub fn saving(&self) -> String {
        let Savings { unmeasured, before, .. } = &self.savings;
        if unmeasured.len() == self.servers.len() {
            return "Not measured yet; run `mcp-triage measure`.".to_owned();
        }
        let figure = if self.enabled {
            let caveat = self.savings.caveat().map(|text| format!("\n{text}"));
            format!("Triage {}.{}", self.savings.clause(), caveat.unwrap_or_default())
        } else {
            format!("The servers add {} a turn.", counted(before.tokens, "token"))
        };
        if unmeasured.is_empty() {
            figure
        } else {
            format!("{figure} Not measured: {}.", listed(unmeasured))
        }
    }
}

fn state(workspace: &Workspace) -> String {
    let describe = |install: &Install| {
        let place = match workspace.env.show(&install.scope.root) {
            _ if install.scope.global => "globally".to_owned(),
            folder if folder == "." => "for this project".to_owned(),
            folder => format!("for {folder}"),
        };
        match &install.locks {
            locks if !locks.exist() => format!("set up {place}, but its lock file is missing"),
            locks if locks.shared.receipt.version == Version::NpmPlugin => {
                format!("set up {place} by the npm plugin opencode-mcp-triage")
            }
            locks if locks.receipts().any(|receipt| receipt.pending) => {
                format!("half applied {place}, as a run was cut short")
            }
            locks if locks.are_enabled() => format!("enabled {place}"),
            _ => format!("disabled {place}"),
        }
    };
    let parts: Vec<String> = workspace.installs.iter().map(describe).collect();
    format!(
        "Triage is {}.",
        if parts.is_empty() { "not enabled".to_owned() } else { parts.join(" and ") }
    )
}

fn server_status(
    workspace: &Workspace,
    routes: &Routes,
    costs: &Costs,
    server: &Server,
    placement: Option<&Placement>,
    enabled: bool,
) -> ServerStatus {
    let name = &server.name;
    let way = routes.ways_to(name).next().map(|to| to.way);
    let reason = placement.and_then(|placement| {
        if let Holder::Nobody(reason) = &placement.holder { Some(reason) } else { None }
    });
    let is_sent = way != Some(Way::Proxy)
        && routes.footprints[name].is_sent(&workspace.config.main_agent().rules);
    let is_marked = workspace.config.is_marked_for_proxy(name);
    let why = match (way, reason) {
        _ if let Some(why) =
            workspace.why_plugin_leaves(&workspace.config, server).filter(|_| is_marked) =>
        {
            format!("not proxied, as {why}")
        }
        _ if let Some(agent) = workspace.config.plugin_default.as_ref().filter(|_| is_sent) => {
            let then = if workspace.has_plugin() {
                "; the plugin hides it if that agent can delegate"
            } else {
                ""
            };
            format!("no file defines the default agent {}{then}", agent.name)
        }
        (Some(Way::Direct), _)
            if workspace.sources.list[server.defined.source].level == Level::Environment =>
        {
            "an OPENCODE_* variable supplies it".to_owned()
        }
        (Some(Way::Subagent), _) if is_sent => {
            "a rule of yours lets some of its tools back in".to_owned()
        }
        (Some(Way::Subagent), _) => {
            format!("through {}", listed(routes.ways_to(name).map(|to| format!("@{}", to.name))))
        }
        (Some(Way::Proxy), _) => format!("through {}", workspace.router.proxy_tool()),
        (Some(Way::Direct), Some(reason)) => reason.to_string(),
        (Some(Way::Direct), None) if enabled => "not covered yet".to_owned(),
        (Some(Way::Direct), None) => "triage is not enabled".to_owned(),
        (None, _) if routes.footprints[name].is_sent(&workspace.baseline.main_agent().rules) => {
            "out of reach, as it has no subagent that may be called".to_owned()
        }
        (None, _) => Reason::AlreadyDenied.to_string(),
    };
    let is_wrapped = workspace.config.servers.get(name).is_some_and(|now| {
        now.endpoint != server.endpoint || now.own_subcommand == Some(OwnSubcommand::Wrap)
    });
    let is_direct =
        placement.map_or(way == Some(Way::Direct), |placement| placement.mode == Mode::Direct);
    ServerStatus {
        name: name.clone(),
        defined_in: workspace.file_of(server),
        mode: match way {
            Some(Way::Proxy) => Mode::Proxy,
            _ if is_wrapped => Mode::Lazy,
            _ if is_direct => Mode::Direct,
            _ if is_marked => Mode::Proxy,
            _ => Mode::Subagent,
        },
        hidden: !is_sent,
        why,
        tokens: costs.get(name.as_str()).map(|cost| cost.size.tokens),
    }
}

/// Where the config as it is departs from the user's own rules.
fn broken_promises(workspace: &Workspace, routes: &Routes) -> Vec<String> {
    let proxied = routes.footprints.iter().filter(|(name, _)| !workspace.config.starts(name));
    let strained = proxied.filter_map(|(name, footprint)| {
        let why =
            proxy_policy::obstacle(&workspace.baseline, footprint, &workspace.router.proxy_tool())?;
        Some(format!("the proxy refuses some calls to {name}: {why}"))
    });
    breach_notes(&routes.breaches).into_iter().chain(strained).collect()
}
