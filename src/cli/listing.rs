//! Lists several servers at once, with a progress display, and caches what they say.

use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use indicatif::{ProgressBar, ProgressStyle};

use super::{App, block_on};
use crate::error::{Error, Result};
use crate::opencode::Server;
use crate::text::{listed, one_line};
use crate::tokens::Counter;
use crate::upstream::{Failure, Gateway, Target, termination};

pub struct Listing {
    pub failures: Vec<(String, Failure)>,
    pub counter: Counter,
}

/// `None` if the user interrupted it. Either way, no server is left running.
pub fn list_all(app: &App, servers: &[&Server], timeout: Duration) -> Result<Option<Listing>> {
    // Loading it takes about as long as a quick server takes to answer.
    let loading = std::thread::spawn(Counter::load);
    let target = |server: &&Server| {
        let mut target = Target::configured(server, &app.env);
        target.start_timeout = timeout;
        target
    };
    let targets: Vec<Target> = servers.iter().map(target).collect();
    let gateway = Gateway::new(Arc::clone(&app.env), Arc::clone(&app.cache));
    block_on(async {
        let interrupted = termination();
        let progress = progress_bar(targets.len());
        let listing = async {
            let mut waiting: FuturesUnordered<_> = targets
                .iter()
                .map(async |target| (target, gateway.list_once(target).await))
                .collect();
            let mut done: Vec<(&Target, _)> = Vec::new();
            loop {
                let slow = targets
                    .iter()
                    .filter(|target| !done.iter().any(|(listed, _)| listed.name == target.name));
                progress.set_message(one_line(&listed(slow.map(|target| &target.name)), 200));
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
            done.into_iter().map(|(target, outcome)| (target.clone(), outcome)).collect::<Vec<_>>()
        });
        let counting = tokio::task::spawn_blocking(move || {
            let Some(outcomes) = outcomes else { return Ok(None) };
            let counter =
                loading.join().unwrap_or_else(|_| Err(Error::new("cannot load the tokenizer")))?;
            let mut failures = Vec::new();
            for (target, outcome) in outcomes {
                match outcome.map(Arc::new) {
                    Ok(catalog) => cache.store(
                        &target.key,
                        Arc::clone(&catalog),
                        Some(counter.sizes(&target.name, &catalog)),
                        &target.secrets,
                    ),
                    Err(failure) => failures.push((target.name, failure)),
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
