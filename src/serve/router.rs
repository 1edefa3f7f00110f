//! The `triage_mcp` and `mcp_stats` tools.

use std::sync::Arc;
use std::time::Duration;

use super::live::Live;
use crate::base::error::{Error, Result};
use crate::base::text::listed;
use crate::mcp::fields::Fields;
use crate::report::observed::ServerNames;
use crate::report::stats::Stats;
use crate::report::{NextSync, Overview, Savings, Way, Wording, observed};
use crate::upstream::{List, Message, ServerSpec};
use crate::workspace::usage::{self, Current, Record, Usage};
use crate::workspace::{self, Launcher};

/// A reload must finish within the time that OpenCode gives a call.
const LISTING_TIME: Duration = Duration::from_secs(20);

const RESTART: &str = "OpenCode reads its config only at start, so ask the user to restart it.";

const ENABLE_IS_DUE: &str =
    "The set-up in git is out of date. The user can run `mcp-triage enable` and commit the result.";

const PLUGIN_IS_MISSING: &str = "The mcp-triage plugin has not loaded, so its subagents have no tools, \
    and the proxy runs only what needs no approval. The user can run `mcp-triage status`.";

pub async fn triage(live: &Arc<Live>, fields: &Fields) -> Result<String> {
    let query = &fields.text("query").map_err(Error::new)?.unwrap_or_default();
    if query.trim().eq_ignore_ascii_case("reload") {
        let had_proxy = live.has_proxy();
        let report = reload(live).await;
        if live.has_proxy() != had_proxy {
            live.client.send(Message::notification(&List::Tools.changed_notification(), None));
        }
        return report;
    }
    let launch = live.launch();
    let snapshot = live.snapshot()?;
    let workspace = &snapshot.workspace;
    let cache = &live.gateway.cache;
    let answer = snapshot.routes(launch).answer(snapshot.offered_tools(launch), query);
    let mut lines = vec![answer.in_full(&Wording::of(workspace, live.naming), cache)];
    let signed = answer.signed_tools().iter();
    let servers = signed.filter_map(|hit| snapshot.offered_tools(launch).server(&hit.server));
    lines.extend(live.in_conversation(|conversation| conversation.new_instructions_of(servers)));
    if workspace.setup.needs_plugin && !workspace.setup.has_plugin {
        lines.push(PLUGIN_IS_MISSING.to_owned());
    }
    let trouble = observed::trouble(workspace, &Current::of_project(&workspace.env));
    lines.extend(trouble.map(|sentence| format!("Tell the user: {sentence}")));
    if snapshot.awaits_enable(cache) {
        lines.push(ENABLE_IS_DUE.to_owned());
    }
    Ok(lines.join("\n"))
}

async fn reload(live: &Arc<Live>) -> Result<String> {
    live.launch();
    let snapshot = live.snapshot()?;
    let workspace = &snapshot.workspace;
    let gateway = &live.gateway;
    if !workspace
        .installs
        .iter()
        .any(|install| workspace::may_sync(&gateway.env, &install.scope).is_ok_and(|may| may))
    {
        return Ok("Nothing was changed: triage was not enabled here on this machine. The user can run `mcp-triage enable`.".to_owned());
    }
    let unlisted = workspace.servers().filter(|server| !snapshot.cached.contains_key(&server.name));
    let listings = unlisted.map(async |server| {
        let mut spec = ServerSpec::configured(server, &gateway.env);
        spec.start_timeout = spec.start_timeout.min(LISTING_TIME);
        match gateway.list_once(&spec).await {
            Ok(catalog) => gateway.cache.store(&spec.key, Arc::new(catalog), None, &spec.secrets),
            Err(failure) => {
                gateway.cache.note_failure(&spec.key, &failure);
                return Some(format!("{} could not be listed: {}.", server.name, failure.reason));
            }
        }
        None
    });
    let failures = futures::future::join_all(listings).await;
    let syncing = Arc::clone(gateway);
    let plans =
        tokio::task::spawn_blocking(move || workspace::sync(&syncing.env, &syncing.cache)).await;
    let plans = plans.map_err(|_| Error::new("the sync was cut short").hint("try again"))??;

    let changed = listed(
        plans.iter().flat_map(|plan| &plan.changes).map(|change| gateway.env.show(&change.path)),
    );
    let synced = live.snapshot()?;
    // This stops the proxied servers that are gone.
    live.proxy_tools(&synced);
    let is_stale =
        synced.workspace.setup.subagents.keys().any(|name| !live.launch().has_subagent(name));
    let is_due = plans.iter().any(|plan| plan.awaits_enable);
    let restart =
        if live.launch().is_current { "OpenCode applies that by itself." } else { RESTART };
    let mut sentences = Vec::new();
    if !changed.is_empty() {
        sentences.push(format!("Synced {changed}. {restart}"));
    }
    if is_due {
        sentences.push(ENABLE_IS_DUE.to_owned());
    }
    if sentences.is_empty() {
        sentences.push("The config is in sync.".to_owned());
        if is_stale {
            sentences.push(RESTART.to_owned());
        }
    }
    let headline = sentences.join(" ");
    let notes = plans.into_iter().flat_map(|plan| plan.notes);
    Ok([headline]
        .into_iter()
        .chain(failures.into_iter().flatten())
        .chain(notes)
        .collect::<Vec<_>>()
        .join("\n"))
}

pub fn stats(live: &Live) -> Result<String> {
    let snapshot = live.snapshot()?;
    let routes = snapshot.routes(live.launch());
    let workspace = &snapshot.workspace;
    let cached = &snapshot.cached;
    let cache = &live.gateway.cache;
    let sync = NextSync::of(workspace, cached, cache, Launcher::Keep)?;
    let overview = Overview::of(
        workspace,
        routes,
        cached,
        cache,
        Savings::now(workspace, cached, cache),
        &sync,
    );
    let mut lines = vec![
        overview.state.clone(),
        workspace.running.explain(),
        format!("Coverage: {}.", overview.coverage()),
        overview.saving(),
    ];
    let names = ServerNames::of(workspace);
    let record = Record::of_project(&workspace.env, &names.stems());
    lines.extend(Stats::of(&record, &names, usage::today(), None).lately());
    lines.extend(
        routes
            .subagents()
            .map(|subagent| format!("@{} -> {}", subagent.name, listed(&subagent.servers))),
    );
    for server in &overview.servers {
        let is_on_the_map = routes.ways_to(&server.name).any(|to| to.way == Way::Subagent);
        if !is_on_the_map || server.mode == crate::install::Mode::Lazy {
            let visibility = if server.hidden { "hidden" } else { "exposed" };
            lines.push(format!(
                "{} ({} mode) is {visibility}: {}",
                server.name,
                server.mode.word(),
                server.why
            ));
        }
    }
    lines.extend(overview.remarks);
    lines.extend(overview.observed.and_then(|observed| observed.dearest_servers()));
    lines.extend(Usage::of_project(&workspace.env).summary());
    lines.extend(
        live.sync_problem.get().map(|problem| format!("The sync at start failed: {problem}")),
    );
    lines.extend(
        overview
            .outdated
            .map(|command| format!("The config is not in sync; `{command}` updates it.")),
    );
    Ok(lines.join("\n"))
}
