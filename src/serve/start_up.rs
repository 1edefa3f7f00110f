//! The sync at OpenCode's start. It runs in a process of its own, so that the memory which planning
//! takes is not held for as long as OpenCode runs.

use std::process::Stdio;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};
use tokio::sync::watch;

use super::launch::Launch;
use super::live::Live;
use crate::base::env::Env;
use crate::mcp::own_tools::Naming;
use crate::workspace;

const PATIENCE: Duration = Duration::from_secs(2);

/// One line of that process's output.
#[derive(Deserialize, Serialize)]
pub enum Report {
    /// The config before the sync.
    Launch(Launch),
    Problem(String),
}

/// What the process does.
pub fn sync(env: Arc<Env>, report: impl Fn(Report)) {
    let live = Live::new(env, Naming::AsListed);
    if let Ok(snapshot) = live.snapshot() {
        snapshot.workspace.note_start();
    }
    report(Report::Launch(live.launch().clone()));
    if let Err(error) = workspace::sync(&live.gateway.env, &live.gateway.cache) {
        tracing::debug!(error = ?error.message, "the sync at start failed");
        report(Report::Problem(error.with_hint()));
    }
}

/// That process, as `serve` sees it.
#[derive(Default)]
pub(super) struct StartUp(OnceLock<watch::Receiver<bool>>);

impl StartUp {
    /// Only the first call starts it.
    pub fn begin(&self, live: &Arc<Live>) {
        self.0.get_or_init(|| {
            let (has_reported, progress) = watch::channel(false);
            tokio::spawn(follow(Arc::clone(live), has_reported));
            progress
        });
    }

    /// Until then, reading the config ourselves could show what the sync has already changed.
    pub async fn has_read_config(&self) {
        if let Some(progress) = self.0.get().filter(|progress| !*progress.borrow()) {
            let _ = progress.clone().wait_for(|has_reported| *has_reported).await;
        }
    }

    /// Waits a while for it to end. Cutting it short loses nothing.
    pub async fn finish(&self) {
        if let Some(mut progress) = self.0.get().cloned() {
            let _ = tokio::time::timeout(PATIENCE, progress.wait_for(|_| false)).await;
        }
    }
}

async fn follow(live: Arc<Live>, has_reported: watch::Sender<bool>) {
    let mut child = match spawn(&live.gateway.env) {
        Ok(child) => child,
        Err(cause) => {
            return drop(live.sync_problem.set(format!("cannot start mcp-triage: {cause}")));
        }
    };
    let Some(output) = child.stdout.take() else { return };
    let mut lines = BufReader::new(output).lines();
    while let Ok(Some(line)) = lines.next_line().await {
        match serde_json::from_str(&line) {
            Ok(Report::Launch(launch)) => live.take_launch(launch),
            Ok(Report::Problem(problem)) => drop(live.sync_problem.set(problem)),
            Err(_) => {}
        }
        has_reported.send_replace(true);
    }
    let _ = child.wait().await;
}

fn spawn(env: &Env) -> std::io::Result<Child> {
    let mut command = Command::new(&env.exe);
    command
        .arg("background-sync")
        .args(env.opencode_client.get().map(|version| format!("--client={version}")));
    let flag = env.opencode_flag.as_ref().and_then(clap::ValueEnum::to_possible_value);
    command.args(flag.map(|flag| format!("--opencode={}", flag.get_name())));
    command.stdin(Stdio::null()).stdout(Stdio::piped()).kill_on_drop(true).spawn()
}
