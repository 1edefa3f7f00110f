//! Lists several servers at once, with a progress display, and caches what they say.

use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use indicatif::{ProgressBar, ProgressStyle};

use super::{App, block_on};
use crate::base::error::{Error, Result};
use crate::base::text::{listed, one_line};
use crate::mcp::tokens::Counter;
use crate::opencode::Server;
use crate::opencode::cost::Sizes;
use crate::upstream::{Failure, Gateway, ServerSpec, termination};

pub struct Listing {
    pub failures: Vec<(String, Failure)>,
    pub counter: Counter,
}

/// `None` if the user interrupted it. Either way, no server is left running.
pub fn list_all(app: &App, servers: &[&Server], timeout: Duration) -> Result<Option<Listing>> {
    // Loading it takes about as long as a quick server takes to answer.
    let loading = std::thread::spawn(Counter::load);
    let spec = |server: &&Server| {
        let mut spec = ServerSpec::configured(server, &app.env);
        spec.start_timeout = timeout;
        spec
    };
    let specs: Vec<ServerSpec> = servers.iter().map(spec).collect();
    let gateway = Gateway::new(Arc::clone(&app.env), Arc::clone(&app.cache));
    block_on(async {
        let interrupted = termination();
        let progress = progress_bar(specs.len());
        let listing = async {
            let mut waiting: FuturesUnordered<_> =
                specs.iter().map(async |spec| (spec, gateway.list_once(spec).await)).collect();
            let mut done: Vec<(&ServerSpec, _)> = Vec::new();
            loop {
                let slow = specs
                    .iter()
                    .filter(|spec| !done.iter().any(|(listed, _)| listed.name == spec.name));
                progress.set_message(one_line(&listed(slow.map(|spec| &spec.name)), 200));
                let Some(outcome) = waiting.next().await else { return done };
                done.push(outcome);
                progress.inc(1);
            }
        };
        let outcomes = tokio::select! {
            outcomes = listing => Some(outcomes),
            () = interrupted => None,
        };
        progress.finish_and_clear();
        // The servers are stopping meanwhile.
        let cache = Arc::clone(&app.cache);
        let outcomes = outcomes.map(|done| {
            done.into_iter().map(|(spec, outcome)| (spec.clone(), outcome)).collect::<Vec<_>>()
        });
        let counting = tokio::task::spawn_blocking(move || {
            let Some(outcomes) = outcomes else { return Ok(None) };
            let counter =
                loading.join().unwrap_or_else(|_| Err(Error::new("cannot load the tokenizer")))?;
            let mut failures = Vec::new();
            for (spec, outcome) in outcomes {
                match outcome.map(Arc::new) {
                    Ok(catalog) => cache.store(
                        &spec.key,
                        Arc::clone(&catalog),
                        Some(Sizes::of(&spec.name, &catalog, &counter)),
                        &spec.secrets,
                    ),
                    Err(failure) => {
                        cache.note_failure(&spec.key, &failure);
                        failures.push((spec.name, failure));
                    }
                }
            }
            failures.sort_by(|a, b| a.0.cmp(&b.0));
            Ok(Some(Listing { failures, counter }))
        });
        gateway.shut_down().await;
        counting.await.unwrap_or_else(|_| Err(Error::new("cannot count the tokens")))
    })?
}

/// It draws nothing unless stderr is a terminal.
fn progress_bar(servers: usize) -> ProgressBar {
    let style = ProgressStyle::with_template("{spinner} Listing tools {pos}/{len}: {wide_msg}");
    let bar = ProgressBar::new(servers as u64)
        .with_style(style.unwrap_or_else(|_| ProgressStyle::default_spinner()));
    if !bar.is_hidden() {
        bar.enable_steady_tick(Duration::from_millis(100));
    }
    bar
}
