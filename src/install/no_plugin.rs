//! `enable --no-plugin`, where the files alone have to move a server.
//!
//! ```jsonc
//! "agent": {
//!   "build": { "tools": { "github_**": false } },      // and each other primary agent here
//!   "github": {                                        // an open subagent, with a deny list
//!     "tools": { "mcp-triage:github": false, "wiki_*": false, "bash": false /* ... */ }
//!   }
//! }
//! ```
//!
//! The subagent has the top-level rules on its server. So a server moves only if everyone who may
//! call the subagent has just those rules on it. `proxy` mode is a top-level disable, and `serve`
//! makes the calls. `lazy` and `proxy` put `mcp-triage wrap` in front of the command.

use super::choices::{Mode, ServerChoices};
use super::decider::{Decider, Decision, Needs, Prefixes};
use super::entries::{self, READING, WORKING_TOOLS};
use super::router::Router;
use super::setup::Setup;
use super::subagents::Namer;
use crate::base::error::{Error, Result};
use crate::base::maps::{HashSet, IndexMap};
use crate::base::text::thousands;
use crate::opencode::{
    Action, Agent, AgentMode, CALL_TIMEOUT, Config, Major, OwnSubcommand, PROGRAM, Server, glob,
    names, wrap_arguments,
};

/// Each subagent denies every other server, so a config grows with the square of their number.
const MOST_SERVERS: usize = 200;

pub(super) struct WithoutPlugin<'a> {
    decider: &'a Decider<'a>,
    router: &'a Router,
    prefixes: &'a Prefixes,
    /// The same files as each version of OpenCode reads them, as far as it can.
    versions: Vec<Config>,
}

impl<'a> WithoutPlugin<'a> {
    pub fn new(decider: &'a Decider, router: &'a Router, prefixes: &'a Prefixes) -> Result<Self> {
        let count = decider.config.servers.len();
        if count > MOST_SERVERS {
            let count = thousands(count);
            let message = format!(
                "the config has {count} MCP servers, and without the plugin the limit is {MOST_SERVERS}"
            );
            return Err(Error::new(message).hint("nothing was written; run `enable --plugin`"));
        }
        let view = decider.inputs.view_of(decider.part);
        let versions = [Major::V1, Major::V2].map(|major| major.dialect().resolve(&view));
        Ok(Self { decider, router, prefixes, versions: versions.into_iter().flatten().collect() })
    }

    /// A server that cannot be in `proxy` or `lazy` mode gets a plain subagent, if it can.
    pub fn place<'s>(
        &self,
        server: &'s Server,
        choices: &ServerChoices,
        namer: &mut Namer,
        needs: &mut Needs<'s>,
    ) {
        let stem = names::stem(&server.name);
        let covered = self.decider.covered;
        if let Some(inherited) = covered.subagents.get(&stem) {
            // An entry of the same name merges with the other install's, and completes its deny list.
            if !inherited.is_closed && self.has_restricted_server_beyond(&inherited.knows) {
                needs.subagents.entry(inherited.name.clone()).or_default().push(server);
            }
            return;
        }
        if covered.disables.contains(&stem) {
            return;
        }
        if choices.mode == Some(Mode::Proxy) {
            match self.obstacle_to_proxy(server) {
                Some(why) => needs.refuse(server, Mode::Proxy, why),
                None => {
                    needs.disables.push(server);
                    if self.obstacle_to_wrapping(server).is_none() {
                        needs.wrappers.push((server, choices.idle_timeout));
                    }
                    return;
                }
            }
        }
        if choices.mode == Some(Mode::Lazy) {
            match self.obstacle_to_wrapping(server) {
                Some(why) => needs.refuse(server, Mode::Lazy, why),
                None => needs.wrappers.push((server, choices.idle_timeout)),
            }
        }
        if choices.deleted {
            let why = format!(
                "you deleted its subagent; `mcp-triage mode {} subagent` brings it back",
                server.name
            );
            return needs.refuse(server, Mode::Subagent, why);
        }
        let name = namer.group_of(server).unwrap_or_else(|| namer.name_for(server));
        match self.obstacle_to_subagent(server, &name) {
            Some(why) => needs.refuse(server, Mode::Subagent, why),
            None => needs.subagents.entry(name).or_default().push(server),
        }
    }

    /// Whether some agent has rules of its own on a server that is not among the `known` ones.
    fn has_restricted_server_beyond(&self, known: &HashSet<String>) -> bool {
        let config = self.decider.config;
        let mut others =
            self.router.others(config).filter(|server| !known.contains(&names::stem(&server.name)));
        others.any(|server| {
            let mut callers = config.tool_users().filter(|agent| agent.mode != AgentMode::Subagent);
            callers.any(|agent| has_own_rules_on(agent, &names::prefix(&server.name), config))
        })
    }

    fn obstacle_to_any_rule(&self, server: &Server) -> Option<String> {
        let is_apart = self.decider.can_single_out(server, self.prefixes)
            && !self.prefixes.is_reached(&server.name);
        (!is_apart).then(|| "its tools' names start like those of other tools".to_owned())
    }

    fn obstacle_to_subagent(&self, server: &Server, subagent: &str) -> Option<String> {
        let prefix = names::prefix(&server.name);
        for config in &self.versions {
            if config.primary_only.iter().any(|tools| glob::may_start_with(tools, &prefix)) {
                return Some(
                    "`primary_tools` or `subagent_depth` keeps its tools from subagents".into(),
                );
            }
            let mut callers = config.tool_users().filter(|agent| agent.may_delegate_to(subagent));
            if let Some(agent) = callers.find(|agent| has_own_rules_on(agent, &prefix, config)) {
                return Some(format!("{} has rules of its own on it", agent.name));
            }
        }
        let mut found = self.decider.found.iter().flat_map(|config| &config.subagents);
        if found.any(|old| old.entry.name == subagent && old.is_closed && old.has_allow) {
            return Some(format!(
                "only the plugin keeps what you allowed @{subagent} within its caller's rights"
            ));
        }
        let main = self.decider.config.main_agent();
        if main.delegation(subagent) != Action::Allow {
            return Some(format!("{} may not call a subagent for it without a prompt", main.name));
        }
        if !self.agents_to_deny(subagent).contains(&&main.key) {
            return Some(format!(
                "{} is not a primary agent in the config that we edit",
                main.name
            ));
        }
        self.obstacle_to_any_rule(server)
    }

    /// The proxy cannot tell who calls, and cannot ask.
    fn obstacle_to_proxy(&self, server: &Server) -> Option<String> {
        if (self.decider.inputs.signed_in)(&server.name) {
            return Some("it signs in with OAuth; run `mcp-triage login` for it first".to_owned());
        }
        let prefix = names::prefix(&server.name);
        let proxy_tool = self.router.proxy_tool();
        for config in &self.versions {
            let rules = config.top_level.within(&prefix);
            if rules.0.iter().any(|rule| rule.action != Action::Deny) {
                return Some("a top-level rule allows its tools or asks for them".to_owned());
            }
            for agent in config.tool_users() {
                let gate = agent.rules.call(&proxy_tool);
                if gate == Action::Deny && agent.rules.deny_all_of(&prefix) {
                    continue;
                }
                if gate != Action::Allow {
                    return Some(format!(
                        "{} may not call {proxy_tool} without a prompt",
                        agent.name
                    ));
                }
                if has_own_rules_on(agent, &prefix, config) {
                    return Some(format!("{} has rules of its own on it", agent.name));
                }
            }
        }
        self.obstacle_to_any_rule(server)
    }

    fn obstacle_to_wrapping(&self, server: &Server) -> Option<&'static str> {
        let sharing = &self.decider.inputs.files.sharing;
        let is_editable = sharing.editable(self.decider.part).contains(&server.defined.source);
        (!is_editable).then_some("its entry is in a file that this install may not edit")
    }

    /// The primary agents that may call `subagent` unasked, and that an entry in our config can
    /// reach without defining a new agent. All others keep their tools.
    fn agents_to_deny(&self, subagent: &str) -> Vec<&String> {
        let Ok(target) = self.decider.target() else { return Vec::new() };
        let root = self.decider.inputs.files.sources.list[target].outline();
        let has_entry = |block: &str, agent: &Agent| {
            root.is_some_and(|root| root.at(&[block, &agent.key]).is_some())
        };
        let delegates = |key: &String, config: &Config| {
            config.agents.get(key).is_some_and(|agent| {
                agent.mode == AgentMode::Primary && agent.delegation(subagent) == Action::Allow
            })
        };
        let agents = self.decider.config.tool_users();
        agents
            .filter(|agent| agent.is_built_in() || has_entry("agent", agent))
            .filter(|agent| !has_entry("agents", agent))
            .map(|agent| &agent.key)
            .filter(|key| self.versions.iter().all(|config| delegates(key, config)))
            .collect()
    }

    pub fn deny_list(&self, subagent: &str, servers: &[&Server]) -> Vec<String> {
        let mut others: Vec<&String> = Vec::new();
        let mut restricts_reading = false;
        for config in &self.versions {
            others.extend(config.servers.keys());
            for caller in config.tool_users().filter(|agent| agent.may_delegate_to(subagent)) {
                let mut limits =
                    caller.entry_rules.0.iter().filter(|rule| rule.action != Action::Allow);
                restricts_reading |= limits
                    .any(|rule| READING.iter().any(|name| glob::matches(&rule.permission, name)));
            }
        }
        others.retain(|name| servers.iter().all(|server| server.name != **name));
        others.push(&self.router.name);
        let mut keys: Vec<String> = others.iter().map(|name| names::prefix(name) + "*").collect();
        for script in &self.decider.config.custom_tools {
            keys.extend([script.clone(), format!("{script}_*")]);
        }
        keys.extend(WORKING_TOOLS.map(str::to_owned));
        keys.push("opencode_*".to_owned());
        if restricts_reading {
            keys.push("read".to_owned());
        }
        keys
    }

    /// OpenCode must wait for our server as long as it would have for any behind its proxy.
    pub fn call_timeout(needs: &Needs) -> Option<u64> {
        let longest = needs.disables.iter().filter_map(|server| server.timeout).max();
        longest.filter(|timeout| *timeout > CALL_TIMEOUT).map(|timeout| timeout.as_millis() as u64)
    }

    /// The agents' disables and the wrappers.
    pub fn add_entries(&self, needs: &Needs, decision: &mut Decision) -> Result<()> {
        for (subagent, servers) in &needs.subagents {
            let config = decision.entries.entry(self.decider.target()?).or_default();
            for agent in self.agents_to_deny(subagent) {
                for server in servers {
                    decision.servers[&server.name].denied_to.push(agent.clone());
                    config.set(
                        &[],
                        &["agent", agent, "tools", &entries::disable_key(&server.name)],
                        false,
                    );
                }
            }
        }
        let inputs = self.decider.inputs;
        for (server, idle_timeout) in &needs.wrappers {
            let Some(mut words) = wrap_arguments(server, *idle_timeout) else { continue };
            if server.own_subcommand == Some(OwnSubcommand::Wrap) {
                continue;
            }
            let path = [&server.defined.path[..], &["command".to_owned()]].concat();
            let file = &inputs.files.sources.list[server.defined.source];
            let is_tracked = inputs.files.sharing.is_tracked(&file.path);
            let is_new =
                !self.decider.found.iter().any(|old| old.ours.wrappers.contains_key(&path));
            if is_tracked && is_new && inputs.launcher != PROGRAM {
                let message = "without the plugin, this mode needs mcp-triage on your PATH in a tracked config";
                return Err(Error::new(message)
                    .hint("nothing was written; install it, or use `enable --plugin`"));
            }
            words.insert(1, entries::wrapper_sign());
            words.insert(0, if is_tracked { PROGRAM } else { &inputs.launcher }.to_owned());
            decision.entries.entry(server.defined.source).or_default().wrappers.insert(path, words);
            if is_tracked {
                let name = inputs.files.name_of(server.defined.source);
                decision.notes.push(format!(
                    "git tracks {name}. Its wrapped servers work only for teammates who have mcp-triage."
                ));
            }
        }
        Ok(())
    }
}

fn has_own_rules_on(agent: &Agent, prefix: &str, config: &Config) -> bool {
    agent.rules.within(prefix) != config.inherited.within(prefix)
}

/// Each open subagent through which some agent would get round its own rules, with how. That
/// happens when rules or servers come after `enable`, or are in files that it could not see.
pub fn unsafe_subagents(config: &Config, setup: &Setup) -> IndexMap<String, String> {
    let mut found = IndexMap::default();
    let unguarded = || setup.subagents.values().filter(|subagent| subagent.is_unguarded);
    if unguarded().next().is_none() {
        return found;
    }
    for server in config.enabled_servers() {
        let prefix = names::prefix(&server.name);
        for agent in config.tool_users().filter(|agent| has_own_rules_on(agent, &prefix, config)) {
            for subagent in unguarded() {
                let has_server = !subagent.denied.contains(&format!("{prefix}*"));
                if has_server && agent.may_delegate_to(&subagent.name) {
                    found.entry(subagent.name.clone()).or_insert_with(|| {
                        format!(
                            "{} can get round its rules on {} through it",
                            agent.name, server.name
                        )
                    });
                }
            }
        }
    }
    found
}
