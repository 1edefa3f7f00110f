//! Timing and arguments for the benchmarks.

#![allow(dead_code)]

use std::path::PathBuf;
use std::time::Instant;

/// What the user asks for where a benchmark needs a task.
pub const TASK: &str = "List the open GitHub issues of acme/site";

/// The folder that follows `--`. Without one it prints `usage` and ends.
pub fn folder(usage: &str) -> PathBuf {
    let Some(folder) = std::env::args().skip(1).find(|argument| !argument.starts_with('-')) else {
        println!("usage: {usage}");
        std::process::exit(0);
    };
    dunce::canonicalize(&folder).unwrap_or_else(|cause| panic!("{folder}: {cause}"))
}

/// Each `NAME.json` in a folder of catalogs, as the words for a mock server that replays it.
pub fn replays(folder: &std::path::Path) -> Vec<String> {
    let files = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let catalogs =
        files.filter(|path| path.extension().is_some_and(|extension| extension == "json"));
    let mut words: Vec<String> = catalogs
        .map(|path| format!("{} catalog={}", path.file_stem().unwrap().display(), path.display()))
        .collect();
    words.sort();
    words
}

pub fn milliseconds<T>(work: impl FnOnce() -> T) -> f64 {
    let start = Instant::now();
    let _kept_until_timed = work();
    start.elapsed().as_secs_f64() * 1000.0
}

pub fn median(runs: usize, mut sample: impl FnMut() -> f64) -> f64 {
    median_of((0..runs).map(|_| sample()))
}

pub fn median_of(samples: impl Iterator<Item = f64>) -> f64 {
    let mut samples: Vec<f64> = samples.collect();
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

pub fn tokens(text: &str) -> usize {
    tiktoken_rs::o200k_base_singleton().encode_ordinary(text).len()
}

/// The six servers that the headline figures are for.
pub fn popular(replays: &[String]) -> Vec<&str> {
    let six = ["clickup", "context7", "github", "netlify", "playwright", "supabase"];
    replays
        .iter()
        .map(String::as_str)
        .filter(|words| six.contains(&words.split(' ').next().unwrap()))
        .collect()
}
