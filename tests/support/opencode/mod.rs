//! The real OpenCode, offline, with a scripted model on loopback.

mod api;
mod conversation;
mod model;
mod request;

use std::path::PathBuf;
use std::process::Command;

use mcp_triage::opencode::Major;
use serde_json::Value;

use self::api::{Api, PASSWORD};
pub use self::conversation::{Message, Running, Turn};
pub use self::model::{PROXY, Step};
pub use self::request::Request;
use super::rules::{Agent, Agents};
use super::{Run, Sandbox};

/// The release that `OPENCODE_BIN` names, in one sandbox.
pub struct OpenCode<'a> {
    sandbox: &'a Sandbox,
    binary: PathBuf,
    pub major: Major,
}

impl<'a> OpenCode<'a> {
    /// Also puts it on the sandbox's `PATH`, where `mcp-triage` looks for its version.
    pub fn new(sandbox: &'a Sandbox) -> Self {
        let binary = std::env::var_os("OPENCODE_BIN")
            .expect("set OPENCODE_BIN to an OpenCode binary; .ci/opencode installs one");
        let binary = PathBuf::from(binary);
        let is_v2 = binary.iter().any(|part| part == "@opencode");
        if !sandbox.program_path("bin/opencode").exists() {
            sandbox.add_program("opencode", &binary);
        }
        Self { sandbox, binary, major: if is_v2 { Major::V2 } else { Major::V1 } }
    }

    pub fn command(&self, args: &[&str]) -> Command {
        // A run that ends during OpenCode's npm install leaves a lock, for which the next would wait a minute.
        let _ = std::fs::remove_dir_all(self.sandbox.path("state/opencode/locks"));
        let mut command = self.sandbox.program(&self.binary);
        let switched_off =
            ["MODELS_FETCH", "AUTOUPDATE", "DEFAULT_PLUGINS", "LSP_DOWNLOAD", "SHARE"];
        command.envs(switched_off.map(|name| (format!("OPENCODE_DISABLE_{name}"), "1")));
        command.envs([("npm_config_offline", "true"), ("DO_NOT_TRACK", "1")]).args(args);
        command.env("OPENCODE_PASSWORD", PASSWORD);
        command
    }

    /// Starts it as a server, which stops when the result is dropped.
    pub fn start(&self) -> Running<'a> {
        Running::start(self.sandbox, self.command(&[]), self.major)
    }

    /// Through a file, since OpenCode cuts long output to a pipe short.
    fn output(&self, args: &[&str]) -> String {
        let file = std::fs::File::create(self.sandbox.path("opencode.out")).unwrap();
        let run = Run::of(self.command(args).stdout(file));
        assert_eq!(run.code, Some(0), "{}", run.stderr);
        self.sandbox.read("opencode.out")
    }

    /// Whether it is a release from before the newer config shapes.
    pub fn is_old(&self) -> bool {
        self.output(&["--version"]).starts_with("1.14.")
    }

    /// Each agent's rules, as OpenCode resolves them.
    pub fn agents(&self) -> Agents {
        let (name_key, rules_key, rule_keys) = match self.major {
            Major::V1 => ("name", "permission", ["permission", "pattern", "action"]),
            Major::V2 => ("id", "permissions", ["action", "resource", "effect"]),
        };
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        let listed = Api::start(self.command(&[]), self.major).get("agent");
        let mut agents = Agents::new();
        for agent in listed.as_array().unwrap() {
            let rules = agent[rules_key].as_array().unwrap().iter();
            let rules = rules.map(|rule| rule_keys.map(|key| text(&rule[key]))).collect();
            let mode = text(&agent["mode"]);
            agents.insert(text(&agent[name_key]), Agent { major: self.major, mode, rules });
        }
        agents
    }
}
