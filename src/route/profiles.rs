//! Well-known servers, from `data/profiles.toml`, and how to tell that a server is one of them.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;

/// The build turns the TOML into JSON, which is ten times quicker to read.
const DATA: &str = include_str!(concat!(env!("OUT_DIR"), "/profiles.json"));

/// A test checks that the data parses.
static PROFILES: LazyLock<Vec<Profile>> = LazyLock::new(|| parse(DATA).unwrap_or_default());

/// What may give away which product a server is. The command and host can hold secrets.
#[derive(Clone, Copy, Default)]
pub struct Clues<'a> {
    /// The name that the user chose.
    pub name: &'a str,
    pub command: &'a [String],
    pub host: Option<&'a str>,
    /// The name that the server gives itself.
    pub server_info: Option<&'a str>,
}

#[derive(Debug, Default, Deserialize, PartialEq)]
#[serde(default, deny_unknown_fields)]
pub struct Profile {
    #[serde(skip)]
    pub id: String,
    pub description: String,
    /// Other names for the product, which count as naming the server.
    pub aliases: Vec<String>,
    /// Everyday words of its domain, with spaces between them.
    pub words: String,
    /// A coding agent does the same with its built-in tools, so it is hinted only where it is named.
    pub only_when_named: bool,
    packages: Vec<String>,
    images: Vec<String>,
    hosts: Vec<String>,
    server_info: Vec<String>,
}

fn parse(data: &str) -> serde_json::Result<Vec<Profile>> {
    let tables: BTreeMap<String, Profile> = serde_json::from_str(data)?;
    let profiles = tables.into_iter().map(|(id, profile)| Profile { id, ..profile });
    Ok(profiles.collect())
}

impl Profile {
    /// Tries the package or image, the host, the server's own name and last the user's name for it.
    pub fn recognise(clues: &Clues) -> Option<&'static Profile> {
        recognise_among(&PROFILES, clues)
    }
}

fn recognise_among<'a>(profiles: &'a [Profile], clues: &Clues) -> Option<&'a Profile> {
    let arguments = arguments(clues.command);
    if let Some(profile) = arguments.iter().find_map(|argument| by_program(profiles, argument)) {
        return Some(profile);
    }
    // Bridges such as mcp-remote take the server's address as an argument.
    let bridged = arguments.iter().filter_map(|argument| host_of(argument));
    let hosts: Vec<&str> = bridged.chain(clues.host).collect();
    let profile = (hosts.iter().find_map(|host| by_host(profiles, host)))
        .or_else(|| by_server_info(profiles, clues.server_info?))
        .or_else(|| by_name(profiles, clues.name))?;

    // `docs.mcp.acme.com`, or `@acme/docs-mcp` under the name `acme`, cannot run Acme's product.
    // The user's name for a server is no such sign: their `docs` may well be Notion.
    let packages = arguments.iter().map(String::as_str).filter(|argument| {
        argument.contains("mcp")
            && !argument.starts_with(['/', '.', '~'])
            && !argument.contains("://")
    });
    let subdomains = hosts.iter().filter_map(|host| host.rsplitn(3, '.').nth(2));
    let serves_docs = packages.chain(subdomains).chain(clues.server_info).any(says_docs);
    if serves_docs && !profile.aliases.iter().chain([&profile.id]).any(|name| says_docs(name)) {
        let id = format!("{}-docs", profile.id);
        return profiles.iter().find(|other| other.id == id);
    }
    Some(profile)
}

fn says_docs(name: &str) -> bool {
    let mut words = name.split(|letter: char| !letter.is_alphanumeric());
    words.any(|word| ["docs", "documentation"].iter().any(|docs| word.eq_ignore_ascii_case(docs)))
}

/// A command's arguments in lower case. A shell's `-c` holds a whole command in one.
fn arguments(command: &[String]) -> Vec<String> {
    let arguments = command.iter().flat_map(|argument| argument.split_whitespace());
    let plain =
        |argument: &str| argument.trim_matches(['"', '\'']).to_lowercase().replace('\\', "/");
    arguments.map(plain).collect()
}

fn host_of(argument: &str) -> Option<&str> {
    let address = argument.strip_prefix("https://").or_else(|| argument.strip_prefix("http://"))?;
    address.split(['/', '?', '#']).next()?.rsplit('@').next()
}

fn by_program<'a>(profiles: &'a [Profile], argument: &str) -> Option<&'a Profile> {
    if host_of(argument).is_some() {
        return None;
    }
    let program = program(argument);
    profiles.iter().find(|profile| {
        let mut known = profile.packages.iter().chain(&profile.images);
        // `php artisan boost:mcp` has a colon that starts no tag.
        known.any(|known| known == argument || is_program(program, known))
    })
}

/// An argument without the option before it, or the version, tag, extras or extension after it.
fn program(argument: &str) -> &str {
    let options = ["--package=", "--from=", "--spec=", "npm:"];
    let value = options.iter().find_map(|option| argument.strip_prefix(option));
    let value = value.unwrap_or(argument);
    let value = value.split_once("@sha256:").map_or(value, |(image, _)| image);
    let last_part = value.rfind('/').map_or(0, |slash| slash + 1);
    let suffix = value[last_part..].find(['@', ':', '=', '[', '<', '>', '~']);
    let bare = &value[..suffix.map_or(value.len(), |at| last_part + at)];
    let extensions = [".exe", ".cmd", ".js", ".py", ".git"];
    extensions.iter().find_map(|extension| bare.strip_suffix(extension)).unwrap_or(bare)
}

fn is_program(program: &str, known: &str) -> bool {
    // Python treats the two separators alike, and runs `mcp-server-git` as `-m mcp_server_git`.
    let plain = |letter: u8| {
        if letter == b'_' { b'-' } else { letter.to_ascii_lowercase() }
    };
    let same = |text: &str| text.bytes().map(plain).eq(known.bytes().map(plain));
    let installed = program.rsplit_once("node_modules/").is_some_and(|(_, path)| {
        path.split_at_checked(known.len())
            .is_some_and(|(package, rest)| same(package) && rest.starts_with('/'))
    });
    // A folder that is merely called `redis` is not that server, and `@other/x-mcp` is not `x-mcp`.
    let ends_path = !program.starts_with('@')
        && program.match_indices('/').any(|(at, _)| same(&program[at + 1..]))
        && (known.contains('/') || known.contains("mcp"));
    same(program) || installed || ends_path
}

fn by_host<'a>(profiles: &'a [Profile], host: &str) -> Option<&'a Profile> {
    let host = host.split(':').next()?.to_lowercase();
    let parents = host.match_indices('.').map(|(dot, _)| &host[dot + 1..]);
    std::iter::once(host.as_str()).chain(parents).find_map(|domain| {
        profiles.iter().find(|profile| profile.hosts.iter().any(|known| known == domain))
    })
}

fn by_server_info<'a>(profiles: &'a [Profile], name: &str) -> Option<&'a Profile> {
    let is_known = |known: &String| known.eq_ignore_ascii_case(name.trim());
    profiles.iter().find(|profile| profile.server_info.iter().any(is_known))
}

fn by_name<'a>(profiles: &'a [Profile], name: &str) -> Option<&'a Profile> {
    let name = essence(name);
    let has_alias = |profile: &&Profile| profile.aliases.iter().any(|alias| essence(alias) == name);
    let by_id = profiles.iter().find(|profile| essence(&profile.id) == name);
    by_id.or_else(|| profiles.iter().find(has_alias))
}

/// A name without what people add to it: `GitHub-work` and `mcp_github` are both `github`.
fn essence(name: &str) -> String {
    const ADDITIONS: [&str; 12] = [
        "mcp",
        "server",
        "official",
        "remote",
        "local",
        "work",
        "personal",
        "prod",
        "production",
        "staging",
        "dev",
        "readonly",
    ];
    let name = name.to_lowercase();
    let words = name.split(|letter: char| !letter.is_alphanumeric());
    words.filter(|word| !ADDITIONS.contains(word)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const SAMPLE: &str = r#"
        [acme]
        aliases = ["roadrunner"]
        packages = ["@acme/mcp", "acme-mcp", "anvil"]
        images = ["acme/server"]
        hosts = ["acme.test"]
        server_info = ["Acme Server"]
        [other]
    "#;

    fn id(clues: Clues) -> Option<String> {
        let sample = serde_json::to_string(&SAMPLE.parse::<toml::Table>().unwrap()).unwrap();
        Some(recognise_among(&parse(&sample).unwrap(), &clues)?.id.clone())
    }

    fn id_of_command(line: &str) -> Option<String> {
        let command: Vec<String> = line.split(' ').map(str::to_owned).collect();
        id(Clues { name: "other", command: &command, ..Clues::default() })
    }

    #[test]
    fn the_command_outranks_the_name() {
        for line in [
            "npx -y @acme/mcp@1.2.3",
            "bunx --package=@acme/mcp serve",
            "uvx acme-mcp[all]==2.0",
            "pipx run acme-mcp",
            "python -m acme_mcp",
            "anvil",
            r"C:\bin\Acme-MCP.exe",
            "node /lib/node_modules/@acme/mcp/dist/index.js",
            "docker run -i registry.test:5000/acme/server:v1",
            "docker run acme/server@sha256:abc",
            "npx mcp-remote https://user:secret@mcp.acme.test:443/sse?key=1",
        ] {
            assert_eq!(id_of_command(line).as_deref(), Some("acme"), "{line}");
        }
    }

    #[test]
    fn a_lookalike_is_not_recognised() {
        for line in [
            "npx acme-mcp-extra",
            "npx @evil/acme-mcp",
            "serve /home/anvil",
            "x https://notacme.test",
        ] {
            assert_eq!(id_of_command(line).as_deref(), Some("other"), "{line}");
        }
    }

    #[test]
    fn recognises_by_host_server_info_and_name() {
        let named = |name| Clues { name, ..Clues::default() };
        for clues in [
            Clues { host: Some("MCP.acme.test"), ..named("other") },
            Clues { server_info: Some("acme server"), ..named("other") },
            named("Acme_MCP"),
            named("roadrunner-work"),
        ] {
            assert_eq!(id(clues).as_deref(), Some("acme"));
        }
        assert_eq!(id(named("acme-billing")), None);
        assert_eq!(id(named("")), None);
    }

    #[test]
    fn a_docs_server_does_not_get_its_products_profile() {
        let acme = Clues { name: "acme", ..Clues::default() };
        let command = ["npx".to_owned(), "@acme/mcp-docs-server".to_owned()];
        for clues in [
            Clues { host: Some("docs.acme.test"), ..acme },
            Clues { command: &command, ..acme },
            Clues { server_info: Some("Acme Documentation"), ..acme },
        ] {
            assert_eq!(id(clues), None);
        }
        let named_docs = Clues { name: "docs", host: Some("acme.test"), ..Clues::default() };
        assert_eq!(id(named_docs).as_deref(), Some("acme"));
    }

    #[test]
    fn the_profile_data_is_valid() {
        let profiles = parse(DATA).unwrap();
        assert!(!profiles.is_empty());
        for profile in &profiles {
            let Profile { id, description, .. } = profile;
            assert!((1..=80).contains(&description.len()), "{id}: description's length");
            assert!(!description.contains(char::is_control), "{id}: description");
            assert!(!profile.words.is_empty(), "{id}: no words");
            // Each identifier must lead back here, so none is shared or unreachable.
            let check = |clue: &str, found: Option<&Profile>| {
                assert_eq!(found.map(|found| &found.id), Some(id), "{clue}");
            };
            for name in profile.aliases.iter().chain([id]) {
                check(name, by_name(&profiles, name));
            }
            for program in profile.packages.iter().chain(&profile.images) {
                check(program, by_program(&profiles, &program.to_lowercase()));
            }
            for host in &profile.hosts {
                check(host, by_host(&profiles, host));
            }
            for name in &profile.server_info {
                check(name, by_server_info(&profiles, name));
            }
        }
    }
}
