//! Puts each of the user's choices in the lock file that it belongs to.

use super::modes::{self, Access};
use super::{Locks, Part, Request};
use crate::base::maps::HashSet;
use crate::install::{Choices, ServerChoices};

pub struct SplitChoices {
    pub shared: Choices,
    pub personal: Choices,
}

impl SplitChoices {
    pub fn of(locks: &Locks) -> Self {
        let [shared, personal] =
            [&locks.shared, &locks.personal].map(|lock| lock.receipt.choices.clone());
        Self { shared, personal }
    }

    /// Makes everything personal, as the shared lock file is about to go.
    pub fn end_sharing(&mut self) {
        let Choices { mode, no_plugin, model, mut servers, mut omitted, .. } =
            std::mem::take(&mut self.shared);
        servers.append(&mut self.personal.servers);
        omitted.append(&mut self.personal.omitted);
        self.personal = Choices {
            mode: self.personal.mode.or(mode),
            no_plugin: self.personal.no_plugin || no_plugin,
            model: self.personal.model.clone().or(model),
            servers,
            omitted,
            ..self.personal.clone()
        };
    }

    /// Takes what is not about one of the team's servers out of the shared lock file. One that
    /// `is_new` starts with the personal choices for those servers.
    pub fn share(&mut self, team_servers: &HashSet<&String>, is_new: bool) {
        let Self { shared, personal } = self;
        for (name, choices) in shared.servers.extract_if(.., |name, _| !team_servers.contains(name))
        {
            personal.servers.entry(name).or_insert(choices);
        }
        if is_new {
            shared.mode = shared.mode.or(personal.mode);
            shared.model = personal.model.take().or(shared.model.take());
            shared.no_plugin |= std::mem::take(&mut personal.no_plugin);
            shared
                .servers
                .extend(personal.servers.extract_if(.., |name, _| team_servers.contains(name)));
            shared.omitted.extend(personal.omitted.clone());
        }
    }

    /// `team_servers` are those that the shared part covers, if this run may change that part.
    pub fn apply(&mut self, request: &Request, team_servers: Option<&HashSet<&String>>) {
        if let Some(plugin) = request.plugin {
            self.personal.no_plugin = !plugin && team_servers.is_none();
            if team_servers.is_some() {
                self.shared.no_plugin = !plugin;
            }
        }
        if request.mode.is_some() {
            let shared = team_servers.map(|_| &mut self.shared);
            for choices in shared.into_iter().chain([&mut self.personal]) {
                choices.mode = request.mode;
                choices.servers.values_mut().for_each(|server| server.mode = None);
            }
        }
        if let Some(model) = &request.model {
            self.personal.model = None;
            let choices =
                if team_servers.is_some() { &mut self.shared } else { &mut self.personal };
            choices.model.clone_from(model);
        }
        for pin in &request.pins {
            self.personal
                .servers
                .entry(pin.server.clone())
                .and_modify(|own| own.pins.retain(|tool, _| *tool != pin.tool));
            self.owner_of(&pin.server, team_servers).pins.insert(pin.tool.clone(), pin.on);
        }
        // A group with one personal server is personal as a whole.
        let mut joining = request.groups.iter().filter(|(_, group)| group.is_some());
        let is_teams =
            joining.all(|(server, _)| team_servers.is_some_and(|all| all.contains(server)));
        for (server, group) in &request.groups {
            self.personal.servers.entry(server.clone()).and_modify(|own| own.group = None);
            let choices =
                self.owner_of(server, team_servers.filter(|_| is_teams || group.is_none()));
            choices.group.clone_from(group);
            choices.deleted = false;
        }
        let Some(request) = &request.server else { return };
        let wants_subagent = modes::effects(request.mode).access == Access::Subagent;
        let choices = if team_servers.is_some_and(|servers| servers.contains(&request.name)) {
            self.personal.servers.remove(&request.name);
            self.shared.server_mut(&request.name)
        } else {
            self.personal.server_mut(&request.name)
        };
        *choices = ServerChoices {
            mode: Some(request.mode),
            deleted: choices.deleted && !wants_subagent,
            idle_timeout: request
                .idle_timeout
                .or(choices.idle_timeout)
                .filter(|seconds| *seconds > 0),
            no_resources: request.resources.map_or(choices.no_resources, |on| !on),
            ..choices.clone()
        };
    }

    fn owner_of(
        &mut self,
        server: &String,
        team_servers: Option<&HashSet<&String>>,
    ) -> &mut ServerChoices {
        let is_teams = team_servers.is_some_and(|servers| servers.contains(server));
        if is_teams { &mut self.shared } else { &mut self.personal }.server_mut(server)
    }

    pub fn wants_plugin(&self, part: Part) -> bool {
        !self.shared.no_plugin && (part == Part::Shared || !self.personal.no_plugin)
    }

    /// What the personal part goes by for a server. The team's choice beats a personal default,
    /// unless the user has opted out of the team's install.
    pub fn personal_settings(&self, server: &str, is_teams: bool) -> ServerChoices {
        let (own, team) = (self.personal.server(server), self.shared.server(server));
        let default = self.personal.mode.filter(|_| self.personal.personal || !is_teams);
        ServerChoices {
            deleted: own.deleted || (team.deleted && own.mode.is_none()),
            mode: own.mode.or(default).or(self.shared.mode_of(server)),
            idle_timeout: own.idle_timeout.or(team.idle_timeout),
            signs_in: team.signs_in,
            pins: team.pins.into_iter().chain(own.pins.clone()).collect(),
            group: own.group.clone().or(team.group),
            tools: if own.tools.is_empty() { team.tools } else { own.tools.clone() },
            ..own
        }
    }
}
