//! One file's `mcp` block, in the older and the newer shape.

use std::time::Duration;

use crate::base::env::Env;
use crate::base::maps::IndexMap;
use crate::document::Node;
use crate::opencode::expect::Pasted;
use crate::opencode::expect::{Checked, Field, flag, positive, text, texts};
use crate::opencode::model::own_program::own_subcommand;
use crate::opencode::{Endpoint, OAuthSettings, Place, Server};

/// What one file says about one server. Later files fill in and override earlier ones.
#[derive(Clone, Default)]
pub struct ServerEntry {
    pub path: Vec<String>,
    pub command: Option<Vec<String>>,
    pub url: Option<String>,
    pub cwd: Option<String>,
    pub environment: IndexMap<String, String>,
    pub headers: IndexMap<String, String>,
    pub oauth: Option<bool>,
    pub oauth_settings: OAuthSettings,
    pub enabled: Option<bool>,
    pub timeout_ms: Option<u64>,
    pub description: Option<String>,
}

const TIMEOUT_PARTS: [&str; 3] = ["startup", "catalog", "execution"];

pub fn read_block(mcp: &Field, pasted: Pasted) -> Checked<IndexMap<String, ServerEntry>> {
    let mut servers = IndexMap::default();
    let mut grouped = None;
    let mut keep = |field: &Field, entry: ServerEntry| {
        let description = field.node.get("description").filter(|node| !pasted(node));
        let description = description.and_then(Node::as_str).map(str::to_owned);
        servers.entry(field.key.to_owned()).or_insert(ServerEntry {
            path: field.path(),
            description,
            ..entry
        });
    };
    for field in mcp.entries()? {
        match field.key {
            "servers" if is_group(field.node) => grouped = Some(field),
            "timeout" if is_group(field.node) && is_timeouts(field.node) => {}
            _ => {
                let newer = has_newer_keys(field.node).then(|| newer(&field).ok()).flatten();
                keep(&field, newer.map_or_else(|| older(&field), Ok)?);
            }
        }
    }
    for field in grouped.as_ref().map(Field::entries).transpose()?.unwrap_or_default() {
        if field.node.get("enabled").and_then(Node::as_bool).is_some()
            && field.node.get("disabled").is_none()
        {
            keep(&field, older(&field)?);
        } else if let Ok(entry) = newer(&field) {
            keep(&field, entry);
        }
    }
    Ok(servers)
}

/// A map that is not itself a server.
pub fn is_group(node: &Node) -> bool {
    let is_setting = |key| node.get(key).is_some_and(|value| value.as_map().is_none());
    node.as_map().is_some() && !is_setting("type") && !is_setting("enabled")
}

fn is_timeouts(node: &Node) -> bool {
    node.as_map().is_some_and(|map| map.members.is_empty())
        || TIMEOUT_PARTS.iter().any(|part| node.get(part).is_some())
}

fn has_newer_keys(node: &Node) -> bool {
    node.get("disabled").or(node.get("codemode")).is_some()
        || node.get("timeout").is_some_and(|timeout| timeout.as_map().is_some())
}

/// A malformed entry that has a boolean `enabled` is reduced to that.
fn older(field: &Field) -> Checked<ServerEntry> {
    let enabled = field.optional("enabled", flag)?;
    let whole = connection(field).and_then(|entry| {
        Ok(ServerEntry { timeout_ms: field.optional("timeout", positive)?, ..entry })
    });
    let entry = if enabled.is_some() { whole.unwrap_or_default() } else { whole? };
    Ok(ServerEntry { enabled, ..entry })
}

fn newer(field: &Field) -> Checked<ServerEntry> {
    let timeout = field.optional("timeout", |timeout| {
        crate::opencode::expect::object(timeout)?;
        let [startup, catalog, execution] =
            TIMEOUT_PARTS.map(|part| timeout.optional(part, positive));
        let startup = startup?;
        let catalog = catalog?;
        let execution = execution?;
        Ok(catalog.filter(|_| startup.is_none() && catalog == execution))
    })?;
    let on = field.optional("disabled", flag)? != Some(true);
    let enabled = field.optional("enabled", flag)?.or(Some(on));
    Ok(ServerEntry { enabled, timeout_ms: timeout.flatten(), ..connection(field)? })
}

pub fn connection(field: &Field) -> Checked<ServerEntry> {
    crate::opencode::expect::object(field)?;
    let strings = |key| field.optional(key, |map| map.map_of(text)).map(Option::unwrap_or_default);
    if field.required("type", |kind| kind.one_of(&["local", "remote"]))? == 0 {
        return Ok(ServerEntry {
            command: Some(field.required("command", texts)?),
            cwd: field.optional("cwd", text)?,
            environment: strings("environment")?,
            ..ServerEntry::default()
        });
    }
    let oauth = field.optional("oauth", |oauth| match oauth.node.as_bool() {
        Some(false) => Ok(false),
        _ if oauth.node.as_map().is_some() => Ok(true),
        _ => Err(oauth.fault("must be an object or false")),
    })?;
    Ok(ServerEntry {
        url: Some(field.required("url", text)?),
        headers: strings("headers")?,
        oauth,
        oauth_settings: field.get("oauth").as_ref().map(oauth_settings).unwrap_or_default(),
        ..ServerEntry::default()
    })
}

/// Each has a name in the old shape, and one in the native shape.
fn oauth_settings(oauth: &Field) -> OAuthSettings {
    let word = |keys: [&str; 2]| keys.iter().find_map(|key| oauth.optional(key, text).ok()?);
    OAuthSettings {
        client_id: word(["clientId", "client_id"]),
        client_secret: word(["clientSecret", "client_secret"]),
        scope: word(["scope", "scope"]),
        redirect_uri: word(["redirectUri", "redirect_uri"]),
        callback_port: ["callbackPort", "callback_port"]
            .iter()
            .find_map(|key| oauth.optional(key, positive).ok()?),
        metadata_url: oauth.optional("auth_server_metadata_url", text).ok().flatten(),
    }
}

impl ServerEntry {
    /// `None` if it has neither a command nor a URL.
    pub fn into_server(self, name: &str, env: &Env, defined: Place) -> Option<Server> {
        let endpoint = match (self.command, self.url) {
            (Some(command), _) => {
                let cwd = self.cwd.map(|folder| env.cwd.join(folder));
                Endpoint::Local { command, cwd, environment: self.environment }
            }
            (None, url) => Endpoint::Remote { url: url?, headers: self.headers, oauth: self.oauth },
        };
        Some(Server {
            name: name.to_owned(),
            own_subcommand: own_subcommand(endpoint.command(), env),
            endpoint,
            enabled: self.enabled != Some(false),
            uses_code_mode: false,
            timeout: self.timeout_ms.map(Duration::from_millis),
            oauth: self.oauth_settings,
            description: self.description,
            defined,
        })
    }

    pub fn merge(&mut self, later: &Self) {
        if later.command.is_some() || later.url.is_some() {
            (self.command, self.url) = (later.command.clone(), later.url.clone());
        }
        self.environment.extend(later.environment.clone());
        self.headers.extend(later.headers.clone());
        self.cwd = later.cwd.clone().or(self.cwd.take());
        self.description = later.description.clone().or(self.description.take());
        self.oauth = later.oauth.or(self.oauth);
        if later.oauth.is_some() {
            self.oauth_settings = later.oauth_settings.clone();
        }
        self.enabled = later.enabled.or(self.enabled);
        self.timeout_ms = later.timeout_ms.or(self.timeout_ms);
    }
}
