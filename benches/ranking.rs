//! Times indexing and queries, with the tools of a folder of catalogs and with ten times as many.

mod common;

use std::error::Error;
use std::fs;
use std::hint::black_box;
use std::path::Path;

use mcp_triage::mcp::catalog::Catalog;
use mcp_triage::route::{Clues, Index, Profile, ServerDoc, Target, describe};

const INDEX_ROUNDS: usize = 15;
const QUERY_ROUNDS: usize = 301;
const QUERIES: [&str; 6] = [
    "manage GitHub issues",
    "why is the pod crash-looping",
    "take a screnshot of the checkout page",
    "find a free hour next week and invite the design team",
    "which customers ordered twice last month but never paid",
    "read https://example.com/changelog and post a summary of the release to #announcements",
];

fn main() -> Result<(), Box<dyn Error>> {
    let folder = common::folder("cargo bench --bench ranking -- CATALOG_DIR");
    let catalogs =
        read_catalogs(&folder).map_err(|error| format!("{}: {error}", folder.display()))?;
    println!("Medians, in milliseconds");
    println!("servers   tools    index    route   search");
    for copies in [1, 10] {
        measure(&catalogs, copies);
    }
    Ok(())
}

fn read_catalogs(folder: &Path) -> Result<Vec<(String, Catalog)>, Box<dyn Error>> {
    let mut catalogs = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == "json") {
            let name = path.file_stem().unwrap_or_default().to_string_lossy();
            let catalog = serde_json::from_str(&fs::read_to_string(&path)?)?;
            catalogs.push((name.into_owned(), catalog));
        }
    }
    Ok(catalogs)
}

fn measure(catalogs: &[(String, Catalog)], copies: usize) {
    let copied = (0..copies).flat_map(|copy| {
        catalogs.iter().map(move |(name, catalog)| {
            let profile = Profile::recognise(&Clues { name, ..Clues::default() });
            let suffix = if copy == 0 { String::new() } else { format!("-{copy}") };
            (format!("{name}{suffix}"), profile, catalog)
        })
    });
    let servers: Vec<_> = copied.collect();
    let (mut docs, mut targets) = (Vec::new(), Vec::new());
    for &(ref name, profile, catalog) in &servers {
        docs.push(ServerDoc {
            name,
            description: None,
            profile,
            instructions: catalog.instructions.as_deref(),
            tools: catalog.tools.iter().collect(),
        });
        targets.push(Target {
            agent: name.clone(),
            description: describe(name, None, profile, Some(catalog)),
            servers: vec![name.clone()],
        });
    }
    let indexing = median_ms(INDEX_ROUNDS, || Index::build(&docs));
    let index = Index::build(&docs);
    let queries = QUERIES.len() as f64;
    let routing =
        median_ms(QUERY_ROUNDS, || QUERIES.map(|query| index.route(query, &targets))) / queries;
    let searching =
        median_ms(QUERY_ROUNDS, || QUERIES.map(|query| index.search(query, None, 10))) / queries;
    let tools: usize = docs.iter().map(|doc| doc.tools.len()).sum();
    println!("{:>7} {tools:>7} {indexing:>8.1} {routing:>8.3} {searching:>8.3}", docs.len());
}

fn median_ms<T>(rounds: usize, work: impl Fn() -> T) -> f64 {
    common::median(rounds, || common::milliseconds(|| black_box(work())))
}
