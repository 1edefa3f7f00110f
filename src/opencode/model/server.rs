//! An MCP server as the merged config defines it.

use std::path::PathBuf;
use std::time::Duration;

use crate::base::maps::IndexMap;
use crate::opencode::{OwnSubcommand, Place};

/// How long OpenCode waits for a call unless an entry says otherwise.
pub const CALL_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Clone, Debug, PartialEq)]
pub struct Server {
    pub name: String,
    pub endpoint: Endpoint,
    pub enabled: bool,
    /// Its tools are called from scripts, and only their signatures are sent.
    pub uses_code_mode: bool,
    /// Set if its command runs mcp-triage itself.
    pub own_subcommand: Option<OwnSubcommand>,
    pub timeout: Option<Duration>,
    pub oauth: OAuthSettings,
    /// The user's own words, which OpenCode ignores.
    pub description: Option<String>,
    /// The entry that supplies the command or the URL.
    pub defined: Place,
}

/// What an entry's `oauth` object says.
#[derive(Clone, Default, PartialEq)]
pub struct OAuthSettings {
    pub client_id: Option<String>,
    pub client_secret: Option<String>,
    pub scope: Option<String>,
    pub redirect_uri: Option<String>,
    pub callback_port: Option<u64>,
    /// Where the sign-in service's metadata is, for a server that does not lead there itself.
    pub metadata_url: Option<String>,
}

impl std::fmt::Debug for OAuthSettings {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("OAuthSettings")
    }
}

/// How to reach a server. Any part of it may be a secret.
#[derive(Clone, PartialEq)]
pub enum Endpoint {
    Local {
        command: Vec<String>,
        cwd: Option<PathBuf>,
        environment: IndexMap<String, String>,
    },
    Remote {
        url: String,
        headers: IndexMap<String, String>,
        /// `None` when the config does not say, in which case OpenCode signs in if asked to.
        oauth: Option<bool>,
    },
}

impl Endpoint {
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Local { .. } => "local",
            Self::Remote { .. } => "remote",
        }
    }

    pub fn command(&self) -> &[String] {
        if let Self::Local { command, .. } = self { command } else { &[] }
    }

    pub fn url(&self) -> Option<&str> {
        if let Self::Remote { url, .. } = self { Some(url) } else { None }
    }

    pub fn host(&self) -> Option<String> {
        url::Url::parse(self.url()?).ok()?.host_str().map(str::to_owned)
    }

    /// Its URL, unless it rules OAuth out or has an `Authorization` header of its own.
    pub fn sign_in_url(&self) -> Option<&str> {
        let Self::Remote { url, headers, oauth } = self else { return None };
        let has_header = headers.keys().any(|name| name.eq_ignore_ascii_case("authorization"));
        (*oauth != Some(false) && !has_header).then_some(url)
    }

    /// The URL that OpenCode 2 tries first for a server in code mode. It asks a server that has a
    /// code mode of its own for its plain tools. `None` where OpenCode adds nothing.
    pub fn plain_tools_url(&self) -> Option<url::Url> {
        let mut url = url::Url::parse(self.url()?).ok()?;
        let is_exempt = match url.host()? {
            url::Host::Ipv4(address) => address.is_loopback(),
            url::Host::Ipv6(address) => address.is_loopback(),
            url::Host::Domain(name) => {
                name == "localhost"
                    || name.ends_with(".googleapis.com")
                    || format!(".{name}").contains(".zohomcp.")
            }
        };
        if is_exempt || url.query_pairs().any(|(name, _)| name == "codemode") {
            return None;
        }
        url.query_pairs_mut().append_pair("codemode", "false");
        Some(url)
    }

    /// The program's name or the URL's host: all that is safe to show.
    pub fn location(&self) -> String {
        // A whole command line is sometimes put in the first item, arguments and all.
        let program = self.command().first().and_then(|program| {
            let word = program.split_whitespace().next().filter(|word| !word.contains('='))?;
            let path = if program.ends_with(".exe") { program } else { word };
            path.rsplit(['/', '\\']).next().map(str::to_owned)
        });
        program.or_else(|| self.host()).unwrap_or_else(|| "?".to_owned())
    }
}

impl std::fmt::Debug for Endpoint {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "{} {}", self.kind(), self.location())
    }
}
