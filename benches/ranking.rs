//! Times indexing and queries, with the tools of a folder of catalogs and with ten times as many.

use std::error::Error;
use std::fs;
use std::hint::black_box;
use std::path::Path;
use std::time::Instant;

use mcp_triage::catalog::Catalog;
use mcp_triage::route::{Clues, Index, Profile, ServerDoc, Target, describe};

const ROUNDS: usize = 9;
const QUERIES: [&str; 6] = [
    "manage GitHub issues",
    "why is the pod crash-looping",
    "take a screnshot of the checkout page",
    "find a free hour next week and invite the design team",
    "which customers ordered twice last month but never paid",
    "read https://example.com/changelog and post a summary of the release to #announcements",
];

fn main() -> Result<(), Box<dyn Error>> {
    let Some(folder) = std::env::args().skip(1).find(|argument| !argument.starts_with('-')) else {
        println!("usage: cargo bench --bench ranking -- CATALOG_DIR");
        return Ok(());
    };
    let catalogs =
        read_catalogs(Path::new(&folder)).map_err(|error| format!("{folder}: {error}"))?;
    println!("Median of {ROUNDS} rounds, in milliseconds");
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
    let indexing = median_ms(|| Index::build(&docs));
    let index = Index::build(&docs);
    let queries = QUERIES.len() as f64;
    let routing = median_ms(|| QUERIES.map(|query| index.route(query, &targets))) / queries;
    let searching = median_ms(|| QUERIES.map(|query| index.search(query, None, 10))) / queries;
    let tools: usize = docs.iter().map(|doc| doc.tools.len()).sum();
    println!("{:>7} {tools:>7} {indexing:>8.1} {routing:>8.3} {searching:>8.3}", docs.len());
}

fn median_ms<T>(work: impl Fn() -> T) -> f64 {
    let mut times: [f64; ROUNDS] = std::array::from_fn(|_| {
        let start = Instant::now();
        black_box(work());
        start.elapsed().as_secs_f64() * 1000.0
    });
    times.sort_by(f64::total_cmp);
    times[ROUNDS / 2]
}
