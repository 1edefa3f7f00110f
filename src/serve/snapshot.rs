//! The config at one moment, and what is worked out from it when first needed.

use super::launch::Launch;
use super::proxy_tools::ProxyTools;
use crate::base::env::Env;
use crate::base::error::{Error, Result};
use crate::base::text::listed;
use crate::install::Request;
use crate::opencode::View;
use crate::report::{OfferedTools, Routes};
use crate::upstream::cache::Cache;
use crate::workspace::{self, CachedCatalogs, Launcher, Workspace};
use std::sync::{Arc, OnceLock};

pub struct Snapshot {
    pub workspace: Workspace,
    pub cached: CachedCatalogs,
    pub cache_revision: u64,
    routes: OnceLock<Routes>,
    offered: OnceLock<OfferedTools>,
    proxied: OnceLock<Arc<ProxyTools>>,
    awaits_enable: OnceLock<bool>,
    other_plugins: OnceLock<String>,
}

impl Snapshot {
    pub fn load(env: &Arc<Env>, cache: &Cache) -> Result<Self> {
        let mut workspace = Workspace::load(env, View::Project)?;
        workspace.watch.note(&cache.catalog_folder());
        let cache_revision = cache.revision();
        let cached = workspace.cached_catalogs(cache);
        Ok(Self {
            workspace,
            cached,
            cache_revision,
            routes: OnceLock::new(),
            offered: OnceLock::new(),
            proxied: OnceLock::new(),
            awaits_enable: OnceLock::new(),
            other_plugins: OnceLock::new(),
        })
    }

    /// Without the subagents that came after OpenCode had read its config.
    pub fn routes(&self, launch: &Launch) -> &Routes {
        let is_loaded = |name: &str| launch.has_subagent(name);
        self.routes.get_or_init(|| Routes::among(&self.workspace, &self.cached, is_loaded))
    }

    pub fn offered_tools(&self, launch: &Launch) -> &OfferedTools {
        self.offered
            .get_or_init(|| self.routes(launch).offered_tools(&self.workspace, &self.cached))
    }

    /// The proxy goes by the rules in the files. Where it stands in for our plugin, another plugin
    /// may have defined an agent whose rules it cannot see.
    pub fn check_callers_are_known(&self) -> Result<()> {
        let Workspace { env, setup, sources, .. } = &self.workspace;
        if !setup.needs_plugin || !workspace::runs_without_plugin(env) || env.flag("OPENCODE_PURE")
        {
            return Ok(());
        }
        let others = self.other_plugins.get_or_init(|| listed(sources.other_plugins()));
        if others.is_empty() {
            return Ok(());
        }
        Err(Error::new(format!(
            "Nothing was run. The mcp-triage plugin has not loaded, and other plugins ({others}) may have rules that this proxy cannot see."
        ))
        .hint("ask the user to run `mcp-triage status`"))
    }

    /// Whether the project's tracked files are out of date, which no sync may mend.
    pub fn awaits_enable(&self, cache: &Cache) -> bool {
        *self.awaits_enable.get_or_init(|| {
            let workspace = &self.workspace;
            let request = Request::automatic();
            let scope = workspace.governing_scope();
            let launcher = workspace.launcher(Launcher::Keep);
            !scope.global
                && workspace.is_enabled(&scope)
                && workspace
                    .plan(&scope, &request, &self.cached, cache, &launcher)
                    .is_ok_and(|plan| plan.awaits_enable)
        })
    }

    /// `when_made` is called the first time only.
    pub fn proxy_tools(
        &self,
        launch: &Launch,
        when_made: impl FnOnce(&ProxyTools),
    ) -> Arc<ProxyTools> {
        Arc::clone(self.proxied.get_or_init(|| {
            let tools = ProxyTools::of(&self.workspace, &self.cached, launch);
            when_made(&tools);
            Arc::new(tools)
        }))
    }
}
