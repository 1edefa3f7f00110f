//! Keeps a server's credentials out of what we print and cache, should the server echo them.

use serde_json::Value;

use crate::catalog::Catalog;
use crate::env::Env;
use crate::opencode::Endpoint;

pub const MASK: &str = "[hidden]";

/// Shorter values would mask ordinary words and numbers.
const SHORTEST: usize = 4;

const SHORTEST_LIKELY: usize = 8;

const TELLING_NAMES: [&str; 8] =
    ["key", "token", "secret", "pass", "pwd", "auth", "credential", "cookie"];

#[derive(Clone, Default)]
pub struct Secrets {
    /// Everything that the server was given, longest first.
    possible: Vec<String>,
    /// Those that are named or shaped like a credential.
    likely: Vec<String>,
}

impl Secrets {
    pub fn of(endpoint: &Endpoint, token: Option<&str>, env: &Env) -> Self {
        let mut secrets = Self::default();
        match endpoint {
            Endpoint::Local { command, environment, .. } => {
                for (before, argument) in command.iter().zip(command.iter().skip(1)) {
                    match argument.split_once('=') {
                        Some((name, value)) if !name.contains(['/', ' ']) => {
                            secrets.add(name, value)
                        }
                        _ if argument.starts_with("--") || argument.starts_with('@') => {}
                        // A short option may have its value attached, as in `-pVALUE`.
                        _ if argument.starts_with('-') => {
                            secrets.add("", argument.get(2..).unwrap_or_default())
                        }
                        _ => secrets.add(before, argument),
                    }
                }
                environment.iter().for_each(|(name, value)| secrets.add(name, value));
                // The server inherits our environment as well.
                let inherited = env.vars().filter(|(name, value)| {
                    (is_telling(name) && !value.starts_with('/'))
                        || (value.contains("://") && value.contains('@'))
                });
                inherited.for_each(|(name, value)| secrets.add(name, value));
            }
            Endpoint::Remote { url, headers, .. } => {
                secrets.add("url", url);
                headers.iter().for_each(|(name, value)| secrets.add(name, value));
                secrets.add("token", token.unwrap_or_default());
            }
        }
        for values in [&mut secrets.possible, &mut secrets.likely] {
            values.sort_by(|a, b| b.len().cmp(&a.len()).then(a.cmp(b)));
            values.dedup();
        }
        secrets
    }

    /// A value, and its parts: the words of a header or a shell line, the pieces of a URL.
    fn add(&mut self, name: &str, value: &str) {
        self.add_one(name, value);
        let words: Vec<&str> = value.split_whitespace().collect();
        for word in
            words.iter().filter(|word| words.len() > 1 && (is_telling(name) || word.len() >= 8))
        {
            self.add_one(
                name,
                word.rsplit('=')
                    .find(|part| !part.is_empty())
                    .unwrap_or(word)
                    .trim_matches(['"', '\'']),
            );
        }
        for url in
            words.iter().filter_map(|word| url::Url::parse(word).ok()).filter(url::Url::has_host)
        {
            self.add_one("password", url.password().unwrap_or_default());
            url.path_segments()
                .into_iter()
                .flatten()
                .chain([url.username()])
                .for_each(|part| self.add_one("", part));
            url.query_pairs().for_each(|(name, value)| self.add_one(&name, &value));
            url.query()
                .into_iter()
                .flat_map(|query| query.split(['&', '=']))
                .filter(|part| part.contains('%'))
                .for_each(|part| self.add_one("", part));
        }
    }

    fn add_one(&mut self, name: &str, value: &str) {
        if looks_random(value)
            || (is_telling(name) && value.len() >= SHORTEST_LIKELY && !names_a_setting(name))
        {
            self.likely.push(value.to_owned());
        }
        if value.len() >= SHORTEST {
            self.possible.push(value.to_owned());
        }
    }

    /// For diagnostics, where hiding too much costs little. It also hides whatever looks like a
    /// key, since a server may have secrets from places that we do not know.
    pub fn scrub(&self, text: &str) -> String {
        let known =
            self.possible.iter().fold(text.to_owned(), |text, secret| text.replace(secret, MASK));
        let is_break = |c: char| !c.is_ascii_alphanumeric() && !matches!(c, '-' | '_' | '+');
        let mut follows_name = false;
        let piece = |piece: &str| {
            let word = piece.trim_end_matches(is_break);
            let is_secret = !word.is_empty()
                && (follows_name
                    || (word.len() >= 20 && word.contains(|c: char| c.is_ascii_digit())));
            follows_name = (piece.ends_with('=') && is_telling(word))
                || (follows_name && piece.ends_with(['"', '\'']) && word.is_empty());
            if is_secret { piece.replacen(word, MASK, 1) } else { piece.to_owned() }
        };
        known.split_inclusive(is_break).map(piece).collect()
    }

    /// A catalog's JSON with the likely secrets hidden, or `None` if it holds none.
    pub fn scrub_catalog(&self, catalog: &Catalog) -> Option<String> {
        let json = serde_json::to_string(catalog).unwrap_or_default();
        // What a server puts in a tool's name is a setting. Hiding it would make the tool uncallable.
        let is_shown = |secret: &&String| {
            json.contains(Value::from(secret.as_str()).to_string().trim_matches('"'))
                && !catalog.tools.iter().any(|tool| tool.name.contains(*secret))
        };
        let shown: Vec<&String> = self.likely.iter().filter(is_shown).collect();
        (!shown.is_empty()).then(|| {
            let mut value = serde_json::from_str(&json).unwrap_or_default();
            mask(&mut value, &shown);
            value.to_string()
        })
    }
}

fn mask(value: &mut Value, secrets: &[&String]) {
    match value {
        Value::String(text) => {
            *text = secrets.iter().fold(text.clone(), |text, secret| text.replace(*secret, MASK))
        }
        Value::Array(items) => items.iter_mut().for_each(|item| mask(item, secrets)),
        Value::Object(members) => members.values_mut().for_each(|member| mask(member, secrets)),
        _ => {}
    }
}

/// Such as `AUTH_MODE` or `TOKEN_URL`.
fn names_a_setting(name: &str) -> bool {
    let name = name.to_lowercase();
    ["mode", "type", "method", "url", "file", "path"].iter().any(|ending| name.ends_with(ending))
}

fn is_telling(name: &str) -> bool {
    let name = name.to_lowercase();
    TELLING_NAMES.iter().any(|word| name.contains(word))
}

/// Long, and neither a path nor words in one case or in camel case.
fn looks_random(value: &str) -> bool {
    let has = |test: fn(&u8) -> bool| value.as_bytes().iter().any(test);
    let shouts = value.as_bytes().windows(4).any(|run| run.iter().all(u8::is_ascii_uppercase));
    value.len() >= 16
        && !value.contains([' ', '/', '\\', '@'])
        && has(u8::is_ascii_alphabetic)
        && (value.bytes().filter(u8::is_ascii_digit).count() >= 2
            || (shouts && has(u8::is_ascii_lowercase)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_server_was_given_and_what_looks_like_a_key_is_hidden() {
        let inherited = [("DATABASE_URL".to_owned(), "postgres://bob:first@db/x".to_owned())];
        let env = Env::new("/".into(), "/".into(), inherited);
        let command = ["db", "-psecond", "--token=third"].map(String::from).into();
        let secrets = Secrets::of(
            &Endpoint::Local { command, cwd: None, environment: Default::default() },
            None,
            &env,
        );
        let scrubbed = secrets.scrub(
            "failed: first second third API_KEY=\"fourth\" ghp_0123456789abcdefghij port=80",
        );
        assert_eq!(
            scrubbed,
            "failed: [hidden] [hidden] [hidden] API_KEY=\"[hidden]\" [hidden] port=80"
        );
    }
}
