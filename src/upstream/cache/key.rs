//! The key of a catalog: a hash of all that decides which tools a server shows.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::json;

use crate::base::env::Env;
use crate::base::fs;
use crate::base::maps::IndexMap;
use crate::base::text::fingerprint;
use crate::opencode::{Endpoint, Server};
use crate::upstream::account::Account;

/// Programs that run something of the project's, unless they are given a path or a package.
const PROJECT_RUNNERS: [&str; 24] = [
    "sh", "bash", "zsh", "cmd", "env", "node", "deno", "bun", "npm", "pnpm", "yarn", "python",
    "uv", "poetry", "ruby", "bundle", "php", "cargo", "go", "dotnet", "make", "just", "mise",
    "direnv",
];

/// The key for an entry, and for the account that is now signed in to it.
pub fn key(server: &Server, env: &Env) -> String {
    let account = Account::of_entry(&server.name, &server.endpoint, env);
    let plain_tools_url = server.endpoint.plain_tools_url().filter(|_| server.uses_code_mode);
    key_of(&server.endpoint, plain_tools_url.as_ref(), account.id(env).as_deref(), env)
}

pub fn key_without_account(endpoint: &Endpoint, env: &Env) -> String {
    key_of(endpoint, None, None, env)
}

pub fn key_of(
    endpoint: &Endpoint,
    plain_tools_url: Option<&url::Url>,
    account: Option<&str>,
    env: &Env,
) -> String {
    let identity = match endpoint {
        Endpoint::Local { command, cwd, environment } => {
            let command = without_cmd(command);
            let folder = cwd.as_deref().unwrap_or(&env.cwd);
            let real = || fs::real_path(folder).to_string_lossy().into_owned();
            json!([command, sorted(environment), depends_on_folder(command, folder).then(real)])
        }
        Endpoint::Remote { url, headers, .. } => {
            json!([plain_tools_url.map_or(url.as_str(), url::Url::as_str), sorted(headers)])
        }
    };
    fingerprint(&format!("{identity}{}", account.unwrap_or_default()))
}

fn sorted(pairs: &IndexMap<String, String>) -> BTreeMap<&String, &String> {
    pairs.iter().filter(|(_, value)| !value.is_empty()).collect()
}

/// `cmd /c npx some-server`, as it is often written for Windows, is `npx some-server`.
fn without_cmd(command: &[String]) -> &[String] {
    let Some((program, rest)) = command.split_first() else { return command };
    let name = program.rsplit(['/', '\\']).next().unwrap_or_default().to_lowercase();
    let switches = rest.iter().take_while(|word| word.starts_with('/') && word.len() == 2).count();
    let (switches, inner) = rest.split_at(switches);
    let runs_inner = switches.last().is_some_and(|last| last.eq_ignore_ascii_case("/c"));
    // In `cmd /c "node server.js"` the words are the shell's to find.
    let is_split = inner.first().is_some_and(|program| !program.contains(' '));
    if matches!(name.as_str(), "cmd" | "cmd.exe") && runs_inner && is_split {
        inner
    } else {
        command
    }
}

/// `node server.js` and `pnpm mcp` are other servers in other folders; `npx some-server` is not.
fn depends_on_folder(command: &[String], folder: &Path) -> bool {
    let program = command
        .first()
        .and_then(|program| Path::new(program).file_stem()?.to_str())
        .unwrap_or_default();
    let subject = command.iter().skip(1).find(|word| !word.starts_with('-'));
    let is_runner =
        PROJECT_RUNNERS.contains(&program.trim_end_matches(|c: char| c.is_ascii_digit()));
    let is_local = |word: &String| {
        word == "compose"
            || (word.contains(['.', '/', '\\'])
                && Path::new(word).is_relative()
                && folder.join(word).exists())
    };
    (is_runner && subject.is_some_and(|word| word != "dlx" && !Path::new(word).is_absolute()))
        || command.iter().any(is_local)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key_in(folder: &str, line: &str) -> String {
        let command = line.split(' ').map(str::to_owned).collect();
        let endpoint = Endpoint::Local { command, cwd: None, environment: IndexMap::default() };
        key_without_account(&endpoint, &Env::new(folder.into(), "/".into(), []))
    }

    #[test]
    fn a_package_behind_cmd_has_one_key_in_every_folder() {
        assert_eq!(key_in("/a", "cmd /c npx -y docs"), key_in("/b", "npx -y docs"));
        assert_eq!(key_in("/a", "CMD.EXE /d /C npx -y docs"), key_in("/b", "npx -y docs"));
    }

    #[test]
    fn a_script_behind_cmd_has_a_key_for_each_folder() {
        assert_ne!(key_in("/a", "cmd /c pnpm mcp"), key_in("/b", "cmd /c pnpm mcp"));
    }
}
