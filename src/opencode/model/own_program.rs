//! Tells a command that runs mcp-triage from one that runs a namesake.

use std::path::Path;

use crate::base::env::Env;
use crate::opencode::{Endpoint, Server};

pub const PROGRAM: &str = "mcp-triage";

/// The ways to run a package from npm by its name.
const NPM_RUNNERS: [&[&str]; 6] =
    [&["npx"], &["bunx"], &["pnpx"], &["bun", "x"], &["pnpm", "dlx"], &["yarn", "dlx"]];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum OwnSubcommand {
    Serve,
    Wrap,
}

/// `npx -y mcp-triage@1 serve` is ours. `npx @acme/mcp-triage serve` and `uvx mcp-triage serve` are not.
pub fn own_subcommand(command: &[String], env: &Env) -> Option<OwnSubcommand> {
    let words: Vec<&str> = command.iter().map(String::as_str).collect();
    let words = words.strip_prefix(&["cmd", "/c"]).unwrap_or(&words);
    let arguments = match NPM_RUNNERS.iter().find_map(|runner| words.strip_prefix(*runner)) {
        Some(rest) => {
            let is_flag = |word: &&&str| word.starts_with('-') && !word.contains('=');
            let (package, arguments) =
                rest[rest.iter().take_while(is_flag).count()..].split_first()?;
            let (name, version) = package.split_once('@').unwrap_or((package, ""));
            (name == PROGRAM && !version.contains([':', '/'])).then_some(arguments)?
        }
        None => words.split_first().filter(|(program, _)| is_our_path(program, env))?.1,
    };
    match arguments {
        ["serve"] | ["serve", "--prefixed"] => Some(OwnSubcommand::Serve),
        ["wrap", ..] => Some(OwnSubcommand::Wrap),
        _ => None,
    }
}

/// Whether a program's file is called like ours.
pub fn has_our_name(program: &str) -> bool {
    let file = program.rsplit(['/', '\\']).next().unwrap_or(program);
    matches!(file.strip_prefix(PROGRAM), Some("" | ".exe" | ".cmd"))
}

fn is_our_path(program: &str, env: &Env) -> bool {
    let path = Path::new(program);
    let search = env.var("PATH").unwrap_or_default();
    has_our_name(program)
        && (!program.contains(['/', '\\'])
            || path == env.exe
            || path == env.binary_copy()
            || std::env::split_paths(search).any(|folder| path.parent() == Some(&folder)))
}

/// Our arguments that go before a local server's command. Its variables tell its catalog from others.
pub fn wrap_arguments(server: &Server, idle_seconds: Option<u64>) -> Option<Vec<String>> {
    let Endpoint::Local { environment, .. } = &server.endpoint else { return None };
    let mut words = vec!["wrap".to_owned()];
    words.extend(server.timeout.map(|limit| format!("--timeout={}", limit.as_secs_f64())));
    words.extend(idle_seconds.map(|seconds| format!("--idle-timeout={seconds}")));
    words.extend(environment.keys().map(|name| format!("--env={name}")));
    words.push("--".to_owned());
    Some(words)
}
