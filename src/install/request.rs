//! What a command asks for, and the lock file in which each part of that belongs.

use super::choices::{Choices, Mode, ServerChoices};
use super::lock::Locks;
use crate::base::maps::HashSet;

/// What the user asks of `enable`. The default is a plain sync.
#[derive(Clone, Default)]
pub struct Request {
    pub pins: Vec<PinRequest>,
    /// Servers, each with the group that it joins. `None` takes it out of its group.
    pub groups: Vec<(String, Option<String>)>,
    /// `--model`, where `Some(None)` goes back to the caller's model.
    pub model: Option<Option<String>>,
    /// The mode for every server.
    pub mode: Option<Mode>,
    pub servers: Vec<ServerRequest>,
    /// `--personal` or `--shared`.
    pub personal: Option<bool>,
    /// `--plugin` or `--no-plugin`.
    pub plugin: Option<bool>,
    /// Write descriptions anew from the catalogs.
    pub refresh: bool,
    /// Nobody ran a command, so no tracked file may change.
    pub is_automatic: bool,
}

#[derive(Clone)]
pub struct PinRequest {
    pub server: String,
    /// As OpenCode shows it.
    pub tool: String,
    pub on: bool,
}

#[derive(Clone)]
pub struct ServerRequest {
    pub name: String,
    pub mode: Mode,
    pub idle_timeout: Option<u64>,
    pub resources: Option<bool>,
}

impl ServerRequest {
    pub fn new(name: &str, mode: Mode) -> Self {
        Self { name: name.to_owned(), mode, idle_timeout: None, resources: None }
    }
}

impl Request {
    pub fn automatic() -> Self {
        Self { is_automatic: true, ..Self::default() }
    }
}

/// The choices for the team's lock file and for the personal one.
pub struct SplitChoices<'a> {
    pub shared: Choices,
    pub personal: Choices,
    /// The servers in the team's files, if this run may change the team's lock file.
    team_servers: Option<HashSet<&'a String>>,
}

impl<'a> SplitChoices<'a> {
    pub fn of(locks: &Locks) -> Self {
        Self {
            shared: locks.shared.receipt.choices.clone(),
            personal: locks.personal.receipt.choices.clone(),
            team_servers: None,
        }
    }

    /// Makes everything personal, as the team's lock file is about to go.
    pub fn end_sharing(&mut self) {
        let Choices { mode, no_plugin, model, mut servers, .. } = std::mem::take(&mut self.shared);
        let personal = &mut self.personal;
        servers.append(&mut personal.servers);
        personal.servers = servers;
        personal.mode = personal.mode.or(mode);
        personal.no_plugin |= no_plugin;
        personal.model = personal.model.take().or(model);
    }

    /// Takes what is not about one of `team_servers` out of the team's lock file. If there is no
    /// such file yet, it starts with the personal choices for those servers.
    pub fn share(&mut self, team_servers: HashSet<&'a String>, locks: &Locks) {
        let Self { shared, personal, .. } = self;
        for (name, choices) in shared.servers.extract_if(.., |name, _| !team_servers.contains(name))
        {
            personal.servers.entry(name).or_insert(choices);
        }
        if locks.shared.text.is_none() {
            shared.mode = shared.mode.or(personal.mode);
            shared.model = personal.model.take().or(shared.model.take());
            shared.no_plugin |= std::mem::take(&mut personal.no_plugin);
            let theirs = personal.servers.extract_if(.., |name, _| team_servers.contains(name));
            shared.servers.extend(theirs);
        }
        if personal.mode == shared.mode {
            personal.mode = None;
        }
        self.team_servers = Some(team_servers);
    }

    pub fn apply(&mut self, request: &Request) {
        if let Some(wants_plugin) = request.plugin {
            self.personal.no_plugin = false;
            self.for_all().no_plugin = !wants_plugin;
        }
        if request.mode.is_some() {
            self.personal.mode = None;
            self.personal.servers.values_mut().for_each(|server| server.mode = None);
            self.for_all().mode = request.mode;
            self.for_all().servers.values_mut().for_each(|server| server.mode = None);
        }
        if let Some(model) = &request.model {
            self.personal.model = None;
            self.for_all().model.clone_from(model);
        }
        for pin in &request.pins {
            self.personal.server_mut(&pin.server).pins.remove(&pin.tool);
            self.for_server(&pin.server).pins.insert(pin.tool.clone(), pin.on);
        }
        self.apply_groups(&request.groups);
        for server in &request.servers {
            self.apply_mode(server);
        }
        self.shared.tidy();
        self.personal.tidy();
    }

    /// A group with one personal server is personal as a whole.
    fn apply_groups(&mut self, groups: &[(String, Option<String>)]) {
        let mut joining = groups.iter().filter(|(_, group)| group.is_some());
        let is_personal = joining.any(|(server, _)| !self.is_the_teams(server));
        for (server, group) in groups {
            self.personal.server_mut(server).group = None;
            let choices = if is_personal && group.is_some() {
                self.personal.server_mut(server)
            } else {
                self.for_server(server)
            };
            choices.group.clone_from(group);
            choices.deleted = false;
        }
    }

    fn apply_mode(&mut self, request: &ServerRequest) {
        if self.is_the_teams(&request.name) {
            let personal = self.personal.server_mut(&request.name);
            personal.mode = None;
            personal.idle_timeout = None;
            personal.deleted = false;
        }
        let choices = self.for_server(&request.name);
        choices.mode = Some(request.mode);
        choices.deleted &= !request.mode.has_subagent();
        if let Some(seconds) = request.idle_timeout {
            choices.idle_timeout = Some(seconds).filter(|seconds| *seconds > 0);
        }
        if let Some(offers_resources) = request.resources {
            choices.no_resources = !offers_resources;
        }
    }

    fn is_the_teams(&self, server: &String) -> bool {
        self.team_servers.as_ref().is_some_and(|servers| servers.contains(server))
    }

    /// Where a choice about all servers goes.
    fn for_all(&mut self) -> &mut Choices {
        if self.team_servers.is_some() { &mut self.shared } else { &mut self.personal }
    }

    fn for_server(&mut self, server: &String) -> &mut ServerChoices {
        let choices = if self.is_the_teams(server) { &mut self.shared } else { &mut self.personal };
        choices.server_mut(server)
    }
}
