//! What the plugin does here at run time, as far as the files tell.

use super::{Running, Workspace};
use crate::base::text::listed;
use crate::opencode::{Config, Endpoint, Major, Scope, Server};
use crate::upstream::cache::{self, Cache};

/// The plugin sets it for our server once it proxies.
const PLUGIN_VARIABLE: &str = "MCP_TRIAGE_PLUGIN";

impl Workspace {
    pub fn has_plugin(&self) -> bool {
        self.installs.iter().any(|install| {
            let (scope, file) = (&install.scope, install.scope.plugin_file());
            let mut names = install.locks.receipts().flat_map(|receipt| receipt.owned_files.keys());
            names.any(|name| scope.root.join(name) == file)
                && file.metadata().is_ok_and(|own| own.len() > 0)
        })
    }

    /// Whether the model reaches a server through a proxy tool under `config`.
    pub fn is_proxied_in(&self, config: &Config, server: &Server) -> bool {
        let name = &server.name;
        !config.starts(name)
            || (config.is_marked_for_proxy(name)
                && self.why_plugin_leaves(config, server).is_none())
    }

    pub fn proxied_by_plugin<'a>(&'a self, config: &'a Config) -> impl Iterator<Item = &'a Server> {
        self.servers()
            .filter(move |server| config.starts(&server.name) && self.is_proxied_in(config, server))
    }

    /// Why a server that is in proxy mode stays with OpenCode on this machine.
    pub fn why_plugin_leaves(&self, config: &Config, server: &Server) -> Option<&'static str> {
        let is_v2 = self.running.major() == Major::V2;
        let is_inactive = matches!(self.running, Running::Client(_))
            && !self.env.is_plugin_helper
            && !self.env.flag(PLUGIN_VARIABLE);
        let needs_login = || {
            let is_remote =
                matches!(server.endpoint, Endpoint::Remote { oauth: None | Some(true), .. });
            let cache = Cache::new(&self.env);
            let is_unknown = || !cache.has(&cache::key(&server.endpoint, &self.env));
            is_remote && (self.needs_opencodes_login(server, &cache) || is_unknown())
        };
        Some(match () {
            () if !self.running.has_plugin_proxy() => {
                "the plugin cannot proxy on this release of OpenCode"
            }
            () if std::ptr::eq(config, &self.config) && !self.has_plugin() => {
                "the plugin's file is missing"
            }
            () if is_inactive => "the plugin is not proxying in this OpenCode",
            () if self.servers().any(|own| !config.starts(&own.name)) => {
                "another install has proxy mode without the plugin"
            }
            () if is_v2 && !server.uses_code_mode => "it has `codemode: false`",
            () if !is_v2 && needs_login() => {
                "it may need a sign-in; `mcp-triage login` gives us one"
            }
            () => return None,
        })
    }

    /// On version 1, the binary makes a proxied call, so no other plugin's hook sees its name.
    pub fn bypassed_plugins_note(&self) -> Option<String> {
        let others = listed(self.sources.other_plugins());
        (self.running.major() == Major::V1 && !others.is_empty()).then(|| {
            format!("On OpenCode 1, other plugins do not see a proxied call by its name, so they cannot block it: {others}.")
        })
    }

    /// Version 1 installs a package of its own in each config folder, and waits for that once it has a plugin.
    pub fn npm_wait_note(&self) -> Option<String> {
        let global = Scope::global(&self.env).root;
        let is_offline = self.env.flag("npm_config_offline")
            || self.env.var("npm_config_fetch_retries") == Some("0");
        let has_failed =
            global.join(".gitignore").exists() && !global.join("node_modules").exists();
        (self.running.major() == Major::V1 && has_failed && !is_offline).then(|| {
            "OpenCode 1 could not reach npm, and with a plugin it waits for that at each start. \
             Set npm_config_offline=true, or run `mcp-triage enable --no-plugin`."
                .to_owned()
        })
    }
}
