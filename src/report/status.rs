//! Each server's state and the reason for it, for `status` and `mcp_stats`.

use serde::Serialize;

use super::notes::{clash_notes, danger_notes, failure_notes, obstacle_notes, pin_notes};
use super::observed::{self, Observed};
use super::sight::{PLUGIN_PROXY, Proxy, Sight};
use super::{Routes, Savings, Way, costs};
use crate::base::error::Result;
use crate::base::text::{counted, listed};
use crate::install::{Install, Mode, Obstacle, Plan, Request, Setup};
use crate::opencode::{Scope, Server};
use crate::route::is_placeholder_description;
use crate::upstream::cache::Cache;
use crate::workspace::usage::Current;
use crate::workspace::{CachedCatalogs, Launcher, Workspace};

const PLUGIN_IS_MISSING: &str = "The plugin is missing or has not loaded. Until it does, the subagents have no tools, \
    and the proxy runs only what every agent may run unasked.";

const NPM_WAIT: &str = "OpenCode 1 could not reach npm, and may wait for that at each start. `mcp-triage enable` ends the wait.";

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
    /// A forecast from the files.
    pub savings: Savings,
    pub observed: Option<Observed>,
    /// What went wrong in the last session. It is the first of `remarks` too.
    pub trouble: Option<String>,
    /// Whatever needs attention, the most urgent first.
    pub remarks: Vec<String>,
    /// The `enable` command that would change something, if one would.
    pub outdated: Option<String>,
    /// Our entries are in git, and the plugin that they need is not.
    pub lacks_plugin_in_git: bool,
}

/// What `enable` would do in the scope that governs the working folder.
pub struct NextSync {
    scope: Scope,
    plan: Result<Plan>,
}

impl NextSync {
    pub fn of(
        workspace: &Workspace,
        cached: &CachedCatalogs,
        cache: &Cache,
        launcher: Launcher,
    ) -> Result<Self> {
        let scope = workspace.governing_scope();
        let global_view =
            scope.global.then(|| Workspace::for_scope(&workspace.env, &scope)).transpose()?;
        let planner = global_view.as_ref().unwrap_or(workspace);
        let global_cached = global_view.as_ref().map(|view| view.cached_catalogs(cache));
        // The state is worth showing even where no plan can be made.
        let plan = planner.plan(
            &scope,
            &Request::default(),
            global_cached.as_ref().unwrap_or(cached),
            cache,
            &planner.launcher(launcher),
        );
        Ok(Self { scope, plan })
    }
}

impl Overview {
    pub fn of(
        workspace: &Workspace,
        routes: &Routes,
        cached: &CachedCatalogs,
        cache: &Cache,
        savings: Savings,
        NextSync { scope, plan }: &NextSync,
    ) -> Self {
        let setup = &workspace.setup;
        let enabled = workspace.is_enabled(scope);
        let obstacles =
            plan.as_ref().ok().filter(|_| enabled).map_or(&[][..], |plan| &plan.obstacles);
        let costs = costs(workspace, cached);
        let status = |server: &Server| {
            let sight = Sight::of(workspace, setup, server);
            ServerStatus {
                name: server.name.clone(),
                defined_in: workspace.file_of(server),
                mode: setup.servers[&server.name].mode,
                hidden: sight.is_hidden || sight.is_denied,
                why: explain(workspace, setup, server, obstacles).text(routes, &server.name),
                tokens: costs.get(server.name.as_str()).map(|cost| cost.size.tokens),
            }
        };
        let is_assigned =
            |server: &&Server| routes.ways_to(&server.name).any(|to| to.way != Way::Direct);

        let current = Current::of_project(&workspace.env);
        let trouble = observed::trouble(workspace, &current);
        let mut remarks = Vec::from_iter(trouble.clone());
        remarks.extend(clash_notes(workspace, setup));
        remarks.extend(danger_notes(workspace, setup));
        let alone_in_git =
            plan.as_ref().ok().and_then(|plan| workspace.committed_without_plugin(plan));
        if let Some(config) = &alone_in_git {
            let [config, plugin] =
                [config, &scope.plugin_file()].map(|path| workspace.env.show(path));
            let git_add = plan.as_ref().map_or("git add", Plan::git_add);
            remarks.push(format!(
                "git has our entries in {config} without the plugin that they need. Run `{git_add} {plugin}`."
            ));
        }
        if setup.needs_plugin && !setup.has_plugin {
            remarks.push(PLUGIN_IS_MISSING.to_owned());
        }
        remarks.extend(failure_notes(workspace, workspace.servers(), cache));
        remarks.extend(workspace.skipped());
        if let Err(error) = plan {
            remarks.push(format!("`enable` would fail: {}", error.with_hint()));
        }
        if setup.has_plugin && !workspace.folders_that_wait(scope).is_empty() {
            remarks.push(NPM_WAIT.to_owned());
        }
        remarks.extend(pin_notes(workspace, setup, cached));
        remarks.extend(placeholder_note(workspace, routes, cached));
        remarks.extend(obstacle_notes(obstacles.iter().filter(|obstacle| !obstacle.stays)));

        let has_work = enabled || workspace.servers().next().is_some();
        let outdated = if workspace.installs.iter().any(|old| old.scope.global && old.is_older()) {
            Some("mcp-triage enable --global".to_owned())
        } else if has_work && !plan.as_ref().is_ok_and(Plan::is_empty) {
            Some(format!("mcp-triage enable{}", scope.flag()))
        } else {
            None
        };
        let unassigned = workspace.servers().filter(|server| !is_assigned(server));
        Self {
            state: state(workspace),
            enabled,
            servers: workspace.servers().map(status).collect(),
            unassigned: unassigned.map(|server| server.name.clone()).collect(),
            savings,
            observed: Observed::of(workspace, &current),
            trouble,
            remarks,
            outdated,
            lacks_plugin_in_git: alone_in_git.is_some(),
        }
    }

    pub fn coverage(&self) -> String {
        let hidden = self.servers.iter().filter(|server| server.hidden).count();
        let claim = if self.trouble.is_some() { " should be" } else { "" };
        format!(
            "{hidden} of {}{claim} out of the main prompt",
            counted(self.servers.len(), "server")
        )
    }

    /// What was seen to be saved, if anything was seen, and then the forecast.
    pub fn saving(&self) -> String {
        match self.observed.as_ref().and_then(|observed| observed.saved.sentence()) {
            Some(seen) => format!("{seen}\n{}", self.forecast()),
            None => self.forecast(),
        }
    }

    fn forecast(&self) -> String {
        let Savings { unmeasured, before, .. } = &self.savings;
        if unmeasured.len() == self.servers.len() {
            return "Not measured yet; run `mcp-triage measure`.".to_owned();
        }
        let figure = if self.enabled {
            let caveat = self.savings.caveat().map(|text| format!("\n{text}"));
            format!("Forecast: triage {}.{}", self.savings.clause(), caveat.unwrap_or_default())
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

fn placeholder_note(
    workspace: &Workspace,
    routes: &Routes,
    cached: &CachedCatalogs,
) -> Option<String> {
    let has_better_line = |server: &&Server| {
        let mut lines = routes.ways_to(&server.name).filter(|to| to.way == Way::Subagent);
        cached.contains_key(&server.name)
            && lines.any(|to| is_placeholder_description(&to.description))
    };
    let vague = listed(workspace.servers().filter(has_better_line).map(|server| &server.name));
    (!vague.is_empty()).then(|| {
        format!("The model has only a placeholder for {vague}. Run `mcp-triage enable --refresh`.")
    })
}

fn state(workspace: &Workspace) -> String {
    let describe = |install: &Install| {
        let locks = &install.locks;
        let folder = workspace.env.show(&install.scope.root);
        let place = if install.scope.global {
            "globally".to_owned()
        } else if folder == "." {
            "for this project".to_owned()
        } else {
            format!("for {folder}")
        };
        if !locks.exist() {
            format!("set up {place} ({} is missing)", workspace.env.show(&locks.shared.path))
        } else if locks.shared.is_from_npm_plugin() {
            format!("set up {place} by the npm plugin opencode-mcp-triage")
        } else if locks.existing().any(|lock| lock.is_pending) {
            format!("half applied {place}, as a run was cut short")
        } else if !locks.are_enabled() {
            format!("disabled {place}")
        } else if install.is_older() {
            format!("enabled {place} by an older release")
        } else {
            format!("enabled {place}")
        }
    };
    let parts: Vec<String> = workspace.installs.iter().map(describe).collect();
    if parts.is_empty() {
        return "Triage is not enabled.".to_owned();
    }
    format!("Triage is {}.", parts.join(" and "))
}

/// How the default agent gets to a server's tools.
pub enum Explanation {
    /// The ways, such as `@github` and the proxy tool.
    Through(Vec<String>),
    /// Why the tools are still in its requests.
    Stays(String),
    Denied,
}

impl Explanation {
    fn text(self, routes: &Routes, server: &str) -> String {
        let users = listed(routes.ways_to(server).map(|to| format!("@{}", to.name)));
        match self {
            Self::Through(ways) if ways.is_empty() => "its subagent may not be called".to_owned(),
            Self::Through(ways) => format!("through {}", ways.join(" or ")),
            Self::Stays(why) => why,
            Self::Denied if users.is_empty() => "your rules already deny it".to_owned(),
            Self::Denied => format!("through {users}"),
        }
    }
}

pub fn explain(
    workspace: &Workspace,
    setup: &Setup,
    server: &Server,
    obstacles: &[Obstacle],
) -> Explanation {
    let sight = Sight::of(workspace, setup, server);
    if sight.is_denied {
        return Explanation::Denied;
    }
    if sight.is_hidden {
        let proxy = sight.proxy.map(|proxy| match proxy {
            Proxy::Plugin => PLUGIN_PROXY.to_owned(),
            Proxy::Serve => setup.router.proxy_tool(),
        });
        let subagent = sight.subagent.map(|subagent| format!("@{}", subagent.name));
        return Explanation::Through(subagent.into_iter().chain(proxy).collect());
    }
    let state = &setup.servers[&server.name];
    let obstacle = obstacles.iter().find(|found| found.stays && found.server == server.name);
    let why = if !state.is_covered {
        "triage is not enabled".to_owned()
    } else if state.mode == Mode::Direct {
        "it is in direct mode".to_owned()
    } else if setup.has_plugin {
        let main = &workspace.baseline.main_agent().name;
        format!("{main} may use neither the proxy tool nor a subagent for it")
    } else if let Some(obstacle) = obstacle {
        obstacle.why.clone()
    } else {
        "not covered yet".to_owned()
    };
    Explanation::Stays(why)
}
