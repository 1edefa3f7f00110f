//! Takes a value apart, since a server may repeat only a piece of it.

use std::ops::Range;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::{MASK, is_telling, names_a_password};

/// What documentation writes where a password goes.
const STAND_INS: [&str; 6] = ["pass", "secret", "token", "your", "example", "xxx"];

/// Each part of a value that is called `name`, with a name of its own.
pub fn of(name: &str, value: &str) -> Vec<(String, String)> {
    let mut parts: Vec<(&str, &str)> = Vec::new();
    let words: Vec<&str> = value.split_whitespace().collect();
    // The first word of `Bearer abc` is no secret.
    for word in words.iter().skip(1).filter(|word| is_telling(name) || word.len() >= 8) {
        parts.push((
            name,
            word.rsplit('=')
                .find(|part| !part.is_empty())
                .unwrap_or(word)
                .trim_matches(['"', '\'']),
        ));
    }
    parts.extend(settings_in(value).map(|(name, range)| (name, &value[range])));
    parts.extend(url_passwords_in(value).map(|range| ("password", &value[range])));
    parts.extend(
        words
            .iter()
            .filter_map(|word| bare_password_in(word))
            .map(|password| ("password", password)),
    );
    if is_telling(name) && !value.contains("://") {
        // As in `user:password`.
        parts.extend(value.split_once(':').map(|(_, second)| ("password", second)));
    }
    let mut parts: Vec<(String, String)> = (parts.into_iter())
        .flat_map(|(name, part)| {
            [part.into(), percent_decode_str(part).decode_utf8_lossy()]
                .map(|form| (name.to_owned(), form.into_owned()))
        })
        .collect();
    for url in words.iter().filter_map(|word| url::Url::parse(word).ok()).filter(url::Url::has_host)
    {
        let pieces = url.path_segments().into_iter().flatten().chain([url.username()]);
        parts.extend(pieces.map(|piece| (String::new(), piece.to_owned())));
        parts.extend(basic_forms(&url).into_iter().map(|form| ("password".to_owned(), form)));
    }
    if let Some(pair) = basic_pair_in(value) {
        // Some services take a key as the user's name, with no password.
        let (user, password) = pair.split_once(':').unwrap_or((&pair, ""));
        parts.push((String::new(), user.to_owned()));
        parts.push(("password".to_owned(), password.to_owned()));
    }
    parts
}

/// `https://bob:hunter22@host` is sent as `Authorization: Basic Ym9iOmh1bnRlcjIy`.
fn basic_forms(url: &url::Url) -> Vec<String> {
    if url.username().is_empty() && url.password().is_none() {
        return Vec::new();
    }
    let pair = format!("{}:{}", url.username(), url.password().unwrap_or_default());
    let pair: Vec<u8> = percent_decode_str(&pair).collect();
    vec![STANDARD.encode(&pair), STANDARD_NO_PAD.encode(&pair)]
}

/// The `bob:hunter22` in `Basic Ym9iOmh1bnRlcjIy`.
fn basic_pair_in(header: &str) -> Option<String> {
    let (_, encoded) =
        header.split_once(' ').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("basic"))?;
    String::from_utf8(STANDARD_NO_PAD.decode(encoded.trim().trim_end_matches('=')).ok()?).ok()
}

/// How else a secret such as `a/b+c` is written: `a%2Fb%2Bc` in a link, and `a\/b+c` in JSON.
pub fn escaped_forms(secret: &str) -> impl Iterator<Item = String> {
    const IN_A_LINK: &AsciiSet =
        &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
    const KEEPING_SLASHES: &AsciiSet = &IN_A_LINK.remove(b'/');
    let forms = [
        utf8_percent_encode(secret, IN_A_LINK).to_string(),
        utf8_percent_encode(secret, KEEPING_SLASHES).to_string(),
        secret.replace('/', "\\/"),
    ];
    forms.into_iter().filter(move |form| form != secret)
}

/// The password of a connection string that has no `://`:
///
/// ```text
/// app:hunter2@tcp(db)/prod    scott/hunter2@db    db:5432:prod:app:hunter2
/// ```
fn bare_password_in(word: &str) -> Option<&str> {
    if let [_, port, _, _, password] = word.splitn(5, ':').collect::<Vec<_>>()[..]
        && port.parse::<u16>().is_ok()
    {
        return Some(password);
    }
    let (account, host) = word.rsplit_once('@').filter(|_| !word.contains("://"))?;
    // Packages and images are named alike: `@scope/name@latest`, `owner/image@sha256:...`.
    let is_version = host.starts_with(|c: char| !c.is_ascii_alphabetic() && c != '/')
        || ["latest", "next", "beta", "main", "sha256"].iter().any(|tag| host.starts_with(tag));
    let (user, password) = account.rsplit_once('/').or(account.split_once(':'))?;
    let is_address = host.split('.').count() == 4;
    (!user.is_empty() && !user.contains(['@', '/']) && (is_address || !is_version))
        .then_some(password)
}

/// Each `name=value` of a query or a connection string, and each `"name": "value"` of JSON.
fn settings_in(text: &str) -> impl Iterator<Item = (&str, Range<usize>)> {
    text.match_indices(['=', ':']).filter_map(|(at, sign)| {
        let before = if sign == ":" {
            text[..at].strip_suffix('"')?
        } else {
            text[..at].trim_end_matches(' ')
        };
        let name =
            before.rsplit(|c: char| !c.is_alphanumeric() && !matches!(c, '_' | '-')).next()?;
        let rest = text[at + 1..].trim_start_matches(' ');
        let (value, ends): (_, &[char]) = match rest.chars().next()? {
            '"' => (&rest[1..], &['"']),
            '\'' => (&rest[1..], &['\'']),
            '{' if sign == "=" => (&rest[1..], &['}']),
            _ if sign == ":" => return None,
            _ => (rest, &[';', '&', ' ', '\n', '"', '\'', '`']),
        };
        let start = text.len() - value.len();
        // No password is longer, and this keeps a text full of `=` from taking quadratic time.
        let value = &value[..value.floor_char_boundary(1024)];
        Some((name, start..start + value.find(ends).unwrap_or(value.len())))
    })
}

/// The password of each `scheme://user:password@host`, which may itself hold `@` or `/`.
fn url_passwords_in(text: &str) -> impl Iterator<Item = Range<usize>> {
    text.match_indices("://").filter_map(|(at, _)| {
        let rest = &text[at + 3..text.floor_char_boundary(at + 1024)];
        let rest = rest.split(char::is_whitespace).next()?;
        let (user, password) = rest[..rest.rfind('@')?].split_once(':')?;
        let is_port = password.split_once('/').is_some_and(|(port, _)| port.parse::<u16>().is_ok());
        let start = at + 3 + user.len() + 1;
        (!user.contains('/') && !is_port).then_some(start..start + password.len())
    })
}

/// Where a text has a password in a URL or a connection string.
pub fn passwords_in(text: &str) -> impl Iterator<Item = Range<usize>> {
    let named = settings_in(text)
        .filter(|(name, _)| names_a_password(name) && !name.to_lowercase().ends_with("token"));
    url_passwords_in(text).chain(named.map(|(_, range)| range)).filter(|range| !range.is_empty())
}

/// Hides the passwords that a server may have from places that we do not know.
pub fn mask_passwords(text: &str) -> String {
    let is_real = |range: &Range<usize>| {
        let password = text[range.clone()].to_lowercase();
        password.starts_with(char::is_alphanumeric)
            && !matches!(&*password, "true" | "false" | "pw" | "pwd")
            && !(STAND_INS.iter().any(|word| password.contains(word))
                && super::is_one_word(&password))
    };
    let mut ranges: Vec<Range<usize>> = passwords_in(text).filter(is_real).collect();
    ranges.sort_by_key(|range| range.start);
    let mut masked = String::new();
    let mut copied = 0;
    for range in ranges {
        if range.start >= copied {
            masked.extend([&text[copied..range.start], MASK]);
        }
        copied = copied.max(range.end);
    }
    masked + &text[copied..]
}
