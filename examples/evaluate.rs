//! Measures routing and search on labelled queries.
//!
//! The folder of catalogs has one `SERVER.json` for each server. Only `tools`, as `tools/list` returns
//! them, is needed. A `description` stands in for missing `instructions`.
//!
//! ```json
//! {"serverInfo": {"name": "acme"}, "instructions": "Runs the shop.",
//!  "tools": [{"name": "refund", "description": "Refund an order.", "inputSchema": {"type": "object"}}]}
//! ```
//!
//! Each line of the queries lists every server and tool that would be right. Empty lists mean that none fits.
//!
//! ```json
//! {"query": "give the customer her money back", "servers": ["acme"], "tools": ["acme/refund"]}
//! ```

use std::error::Error;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{Parser, ValueEnum};
use mcp_triage::mcp::catalog::Catalog;
use mcp_triage::route::{Clues, Decision, Index, Profile, ServerDoc, Target, describe};
use serde::Deserialize;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Prints the accuracy of routing and search, beside that of keywords alone.
#[derive(Parser)]
struct Arguments {
    /// A folder with one SERVER.json for each server
    catalogs: PathBuf,
    /// A file with one labelled query on each line
    queries: PathBuf,
    /// Treat every server as unknown
    #[arg(long)]
    no_profiles: bool,
    /// Use every other query only
    #[arg(long)]
    half: Option<Half>,
    /// List the queries that went wrong
    #[arg(long)]
    misses: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Half {
    /// The first, third, fifth and so on
    Tune,
    /// The second, fourth, sixth and so on
    Check,
}

#[derive(Deserialize)]
struct Labelled {
    query: String,
    servers: Vec<String>,
    #[serde(default)]
    tools: Vec<String>,
}

struct Server {
    name: String,
    catalog: Catalog,
    profile: Option<&'static Profile>,
}

/// How one query fared.
struct Outcome<'a> {
    labelled: &'a Labelled,
    routed: bool,
    /// The place of the first right server, from 0.
    place: Option<usize>,
    /// Likewise of the first right tool, among the 30 that a search through the proxy names.
    tool_place: Option<usize>,
    shortlist: String,
}

fn main() -> ExitCode {
    match run(&Arguments::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run(arguments: &Arguments) -> Result<()> {
    let servers = read_servers(&arguments.catalogs, !arguments.no_profiles)?;
    let queries = read_queries(&arguments.queries, arguments.half)?;
    let docs: Vec<ServerDoc> = servers.iter().map(Server::doc).collect();
    let targets: Vec<Target> = servers.iter().map(Server::target).collect();
    let outcomes = |index: Index| -> Vec<Outcome> {
        queries.iter().map(|labelled| answer(labelled, &index, &targets)).collect()
    };
    let full = outcomes(Index::build(&docs));
    // An empty index has no evidence to add.
    let keywords = outcomes(Index::build(&[]));
    if arguments.misses {
        print_misses(&full);
    }
    println!(
        "{} servers ({} with a profile), {} tools, {} queries\n",
        servers.len(),
        servers.iter().filter(|server| server.profile.is_some()).count(),
        docs.iter().map(|doc| doc.tools.len()).sum::<usize>(),
        queries.len(),
    );
    println!("{:<28}{:>8}{:>16}", "Percent", "Engine", "Keywords alone");
    for ((measure, ours), (_, theirs)) in figures(&full).into_iter().zip(figures(&keywords)) {
        println!("{measure:<28}{ours:>8}{theirs:>16}");
    }
    Ok(())
}

impl Server {
    fn read(path: &Path, use_profiles: bool) -> Result<Self> {
        #[derive(Deserialize)]
        struct Listing {
            description: Option<String>,
        }
        let text = fs::read_to_string(path)?;
        let mut catalog: Catalog = serde_json::from_str(&text)?;
        if catalog.instructions.as_deref().is_none_or(str::is_empty) {
            catalog.instructions = serde_json::from_str::<Listing>(&text)?.description;
        }
        let name = path.file_stem().unwrap_or_default().to_string_lossy();
        let product = catalog.product_name();
        let clues = Clues { name: &name, server_info: product.as_deref(), ..Clues::default() };
        Ok(Self {
            profile: Profile::recognise(&clues).filter(|_| use_profiles),
            name: name.into_owned(),
            catalog,
        })
    }

    fn doc(&self) -> ServerDoc<'_> {
        ServerDoc {
            name: &self.name,
            description: None,
            profile: self.profile,
            instructions: self.catalog.instructions.as_deref(),
            tools: self.catalog.tools.iter().collect(),
        }
    }

    fn target(&self) -> Target {
        Target {
            agent: self.name.clone(),
            description: describe(&self.name, None, self.profile, Some(&self.catalog)),
            servers: vec![self.name.clone()],
        }
    }
}

fn read_servers(folder: &Path, use_profiles: bool) -> Result<Vec<Server>> {
    let mut servers = Vec::new();
    for entry in fs::read_dir(folder).map_err(|error| format!("{}: {error}", folder.display()))? {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == "json") {
            let server = Server::read(&path, use_profiles);
            servers.push(server.map_err(|error| format!("{}: {error}", path.display()))?);
        }
    }
    servers.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(servers)
}

fn read_queries(path: &Path, half: Option<Half>) -> Result<Vec<Labelled>> {
    let file = path.display();
    let text = fs::read_to_string(path).map_err(|error| format!("{file}: {error}"))?;
    let lines = (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty());
    let (skip, step) = match half {
        None => (0, 1),
        Some(Half::Tune) => (0, 2),
        Some(Half::Check) => (1, 2),
    };
    let parse = |(number, line): (usize, &str)| {
        serde_json::from_str(line).map_err(|error| format!("{file}:{number}: {error}").into())
    };
    lines.skip(skip).step_by(step).map(parse).collect()
}

fn answer<'a>(labelled: &'a Labelled, index: &Index, targets: &[Target]) -> Outcome<'a> {
    let routing = index.route(&labelled.query, targets);
    // When nothing matches, the targets are listed by name, and a good place is only luck.
    let ranked = || routing.candidates.iter().filter(|one| one.score > 0.0);
    let hits = index.search(&labelled.query, None, 30);
    let mut tools = hits.iter().map(|hit| format!("{}/{}", hit.server, hit.name));
    let shortlist = ranked().take(3).map(|one| format!("{} {:.0}", one.agent, one.score));
    Outcome {
        labelled,
        routed: routing.decision == Decision::Routed,
        place: ranked().position(|one| labelled.servers.contains(&one.agent)),
        tool_place: tools.position(|tool| labelled.tools.contains(&tool)),
        shortlist: shortlist.collect::<Vec<_>>().join(", "),
    }
}

fn shows_tool(outcome: &Outcome) -> bool {
    outcome.tool_place.is_some_and(|place| place < 5)
}

fn figures(outcomes: &[Outcome]) -> [(&'static str, String); 7] {
    type Test = fn(&Outcome) -> bool;
    let percent = |among: Test, test: Test| {
        let among = outcomes.iter().filter(|outcome| among(outcome));
        match among.clone().count() {
            0 => "-".to_owned(),
            all => {
                let passed = among.filter(|outcome| test(outcome)).count();
                format!("{:.1}", 100.0 * passed as f64 / all as f64)
            }
        }
    };
    let routable: Test = |outcome| !outcome.labelled.servers.is_empty();
    let unroutable: Test = |outcome| outcome.labelled.servers.is_empty();
    let has_tools: Test = |outcome| !outcome.labelled.tools.is_empty();
    let routed: Test = |outcome| outcome.routed;
    let first: Test = |outcome| outcome.place == Some(0);
    let top_three: Test = |outcome| outcome.place.is_some_and(|place| place < 3);
    let tool_named: Test = |outcome| outcome.tool_place.is_some();
    [
        ("Right server first", percent(routable, first)),
        ("Right server in top three", percent(routable, top_three)),
        ("Routed outright", percent(routable, routed)),
        ("Right when routed", percent(routed, first)),
        ("Routed though none fits", percent(unroutable, routed)),
        ("Right tool in top five", percent(has_tools, shows_tool)),
        ("Right tool in top 30", percent(has_tools, tool_named)),
    ]
}

fn print_misses(outcomes: &[Outcome]) {
    for outcome in outcomes {
        let Labelled { query, servers, tools } = outcome.labelled;
        let (fault, wanted) = match outcome.place {
            Some(0) if shows_tool(outcome) || tools.is_empty() => continue,
            Some(0) => ("tool not found", tools),
            _ if outcome.routed => ("wrong route", servers),
            _ if servers.is_empty() => continue,
            _ => ("not first", servers),
        };
        println!(
            "{fault}: {query}\n    wanted [{}], got [{}]",
            wanted.join(", "),
            outcome.shortlist
        );
    }
    println!();
}
