//! Keeps a server's credentials out of what we print and cache, should the server echo them.

mod catalog;
mod parts;

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, PoisonError};

use crate::base::env::Env;
use crate::opencode::Endpoint;

pub const MASK: &str = "[hidden]";

/// Shorter values would mask ordinary words and numbers.
const SHORTEST: usize = 4;

const SHORTEST_LIKELY: usize = 8;
const SHORTEST_PASSWORD: usize = 3;

/// Each renewal brings new tokens, and those of long ago are worthless.
const MOST_LEARNED: usize = 32;

const TELLING_NAMES: [&str; 8] =
    ["key", "token", "secret", "pass", "pwd", "auth", "credential", "cookie"];

#[derive(Clone, Default)]
pub struct Secrets {
    /// Everything that the server was given, longest first.
    possible: Vec<String>,
    /// Those that are named or shaped like a credential.
    likely: Vec<String>,
    /// Those among them that cannot be a setting, as the value of `TEAM_KEY` can.
    certain: Vec<String>,
    /// Those that are named as a password is.
    passwords: Vec<String>,
    /// Tokens, which come and go while we run. All clones share them.
    learned: Arc<Mutex<VecDeque<String>>>,
}

impl Secrets {
    pub fn of(endpoint: &Endpoint, env: &Env) -> Self {
        let mut secrets = Self::default();
        match endpoint {
            Endpoint::Local { command, environment, .. } => {
                for (before, argument) in command.iter().zip(command.iter().skip(1)) {
                    secrets.add_argument(before, argument);
                }
                environment.iter().for_each(|(name, value)| secrets.add(name, value));
                // The server inherits our environment as well.
                let inherited = env.vars().filter(|(name, value)| {
                    (is_telling(name) && !value.starts_with('/')) || has_password(value)
                });
                inherited.for_each(|(name, value)| secrets.add(name, value));
            }
            Endpoint::Remote { url, headers, .. } => {
                secrets.add("url", url);
                headers.iter().for_each(|(name, value)| secrets.add(name, value));
                // An HTTP proxy's error page may quote its own credentials.
                let proxies = env.vars().filter(|(name, value)| {
                    name.to_lowercase().ends_with("_proxy") && has_password(value)
                });
                proxies.for_each(|(name, value)| secrets.add(name, value));
            }
        }
        secrets.sorted()
    }

    /// Adds a token or a client's secret, for this value and all its clones.
    pub fn learn(&self, token: &str) {
        let mut learned = self.learned.lock().unwrap_or_else(PoisonError::into_inner);
        if !token.is_empty() && !learned.iter().any(|known| known == token) {
            learned.truncate(MOST_LEARNED - 1);
            learned.push_front(token.to_owned());
        }
    }

    fn with_learned(&self) -> Self {
        let mut secrets = self.clone();
        for token in self.learned.lock().unwrap_or_else(PoisonError::into_inner).iter() {
            secrets.add("token", token);
        }
        secrets.sorted()
    }

    /// Longest first, so that hiding a part does not leave the rest of the whole in sight.
    fn sorted(mut self) -> Self {
        for values in [&mut self.possible, &mut self.likely, &mut self.certain] {
            values.sort_by(|a, b| b.len().cmp(&a.len()).then(a.cmp(b)));
            values.dedup();
        }
        self
    }

    /// One word of a command line, and the word before it.
    fn add_argument(&mut self, before: &str, argument: &str) {
        if let Some((name, value)) = argument.split_once('=')
            && !name.contains(['/', ' '])
        {
            self.add(name, value);
        } else if argument.starts_with("--") || argument.starts_with('@') {
            // The name of an option or of a package.
        } else if argument.starts_with('-') {
            // A short option may have its value attached, as in `-pVALUE`.
            let (option, value) = argument.split_at_checked(2).unwrap_or_default();
            if option == "-p" && !value.bytes().all(|b| b.is_ascii_digit()) {
                self.add("password", argument);
                self.add("key", value);
            }
            self.add("", value);
        } else if matches!(before, "-u" | "--user") && argument.contains(':') {
            self.add("credential", argument);
        } else {
            self.add(before, argument);
        }
    }

    /// A value, and its parts: the words of a header, the pieces of a URL or a connection string.
    fn add(&mut self, name: &str, value: &str) {
        self.add_one(name, value);
        parts::of(name, value).iter().for_each(|(name, part)| self.add_one(name, part));
        // With the password, a connection string gives away its host and its account.
        if has_password(value) {
            self.add_one("password", value);
        }
    }

    fn add_one(&mut self, name: &str, value: &str) {
        let is_named = is_telling(name) && !names_a_setting(name);
        let is_certain = looks_random(value)
            || (is_named
                && names_a_password(name)
                && value.len() >= SHORTEST_PASSWORD
                && !matches!(value, "true" | "false" | "none"))
            || (is_named && value.len() >= SHORTEST_LIKELY && !is_one_word(value));
        if is_certain && names_a_password(name) {
            self.passwords.push(value.to_owned());
        }
        if is_certain {
            self.certain.push(value.to_owned());
            for form in parts::escaped_forms(value) {
                self.possible.push(form.clone());
                self.likely.push(form.clone());
                self.certain.push(form);
            }
        }
        if is_certain || (is_named && value.len() >= SHORTEST_LIKELY) {
            self.likely.push(value.to_owned());
        }
        if value.len() >= SHORTEST {
            self.possible.push(value.to_owned());
        }
    }

    /// Hides only what is likely a secret, so that an address stays readable.
    pub fn mask_known(&self, text: &str) -> String {
        parts::mask_passwords(&mask_words(text, &self.with_learned().likely))
    }

    /// For diagnostics, where hiding too much costs little. It also hides whatever looks like a
    /// key, since a server may have secrets from places that we do not know.
    pub fn scrub(&self, text: &str) -> String {
        let secrets = self.with_learned();
        let known = secrets
            .possible
            .iter()
            .fold(text.to_owned(), |text, secret| text.replace(secret, MASK));
        let known = parts::mask_passwords(&mask_words(&known, &secrets.likely));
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
}

/// Hides each of `secrets`. A short one counts only as a whole word, since it may be part of others.
fn mask_words(text: &str, secrets: &[String]) -> String {
    secrets.iter().filter(|secret| text.contains(*secret)).fold(text.to_owned(), |text, secret| {
        let mut masked = String::new();
        let mut copied = 0;
        for (at, _) in text.match_indices(secret) {
            let before = &text[..at];
            let after = &text[at + secret.len()..];
            if secret.len() >= SHORTEST_LIKELY
                || !(before.ends_with(char::is_alphanumeric)
                    || after.starts_with(char::is_alphanumeric))
            {
                masked.extend([&text[copied..at], MASK]);
                copied = at + secret.len();
            }
        }
        masked + &text[copied..]
    })
}

fn has_password(value: &str) -> bool {
    parts::passwords_in(value).next().is_some()
}

fn is_one_word(value: &str) -> bool {
    value.chars().all(|c| c.is_alphabetic() || matches!(c, '_' | '-'))
}

/// Such as `DB_PASSWORD` or `--pwd`, and unlike `BYPASS_CACHE` or the shell's `OLDPWD`.
fn names_a_password(name: &str) -> bool {
    let name = name.to_lowercase();
    let last = name.rsplit(|c: char| !c.is_alphanumeric()).next().unwrap_or_default();
    matches!(last, "pass" | "pwd" | "pw" | "sig" | "signature")
        || ["password", "passwd", "passphrase", "secret", "token"]
            .iter()
            .any(|word| last.ends_with(word))
}

/// Such as `AUTH_MODE`, `TOKEN_URL` or `PROJECT_KEY`.
fn names_a_setting(name: &str) -> bool {
    let name = name.to_lowercase();
    let keyed = name.strip_suffix("key").unwrap_or_default().trim_end_matches(['_', '-']);
    ["mode", "type", "method", "url", "file", "path"].iter().any(|ending| name.ends_with(ending))
        || ["project", "space", "issue", "sort", "partition"]
            .iter()
            .any(|kind| keyed.ends_with(kind))
}

fn is_telling(name: &str) -> bool {
    let name = name.to_lowercase();
    TELLING_NAMES.iter().any(|word| name.contains(word)) || names_a_password(&name)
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
