//! The plans that `enable` must not carry out, and the remarks on those that it does.

use super::choices::Mode;
use super::from_npm::{PACKAGE, TOOK_OVER, may_unload};
use super::inputs::Inputs;
use super::plan::{Files, Plan};
use super::request::Request;
use crate::base::error::{Error, Result};
use crate::base::text::listed;
use crate::opencode::{Format, Level, Skip, names};

/// Refuses a plan that does not do what was asked, or that lands where OpenCode would skip it.
pub fn check(inputs: &Inputs, request: &Request, plan: &Plan, uses_plugin: bool) -> Result<()> {
    if request.pins.iter().any(|pin| pin.on) && !uses_plugin {
        let hint = "run `mcp-triage enable --plugin` first";
        return Err(Error::new("a pin needs the plugin").hint(hint));
    }
    for server in &request.servers {
        let mut obstacles = plan.obstacles.iter();
        let found =
            obstacles.find(|found| found.server == server.name && found.mode == server.mode);
        let Some(obstacle) = found else { continue };
        let name = &server.name;
        let mode = server.mode.word();
        let other = if server.mode == Mode::Proxy { "subagent" } else { "proxy" };
        return Err(Error::new(format!("{name} cannot be in {mode} mode: {}", obstacle.why))
            .hint(format!("nothing was written; try {other} or direct mode")));
    }
    for (server, group) in &request.groups {
        let Some(group) = group else { continue };
        if let Some(why) = obstacle_to_joining(inputs, plan, server, group) {
            return Err(Error::new(format!("{server} cannot join {group}: {why}"))
                .hint("nothing was written; change that, or leave the server out"));
        }
    }
    check_nothing_is_skipped(inputs, plan)
}

fn obstacle_to_joining(inputs: &Inputs, plan: &Plan, server: &str, group: &str) -> Option<String> {
    if inputs.everything.inherited.deny_all_of(&names::prefix(server)) {
        return Some("your top-level rules deny it".to_owned());
    }
    let stem = names::stem(server);
    let edited = inputs.files.install.subagents().find(|subagent| {
        subagent.entry.is_edited && subagent.entry.name != group && subagent.servers.contains(&stem)
    });
    if let Some(subagent) = edited {
        return Some(format!("you have changed @{}", subagent.entry.name));
    }
    let obstacle = plan.obstacles.iter().find(|found| found.server == server && found.stays)?;
    Some(obstacle.why.clone())
}

/// Our edits must not land where OpenCode would skip them, or beside rules that it skips.
fn check_nothing_is_skipped(inputs: &Inputs, plan: &Plan) -> Result<()> {
    let sources = &inputs.files.sources.list;
    let scope = &inputs.files.install.scope;
    let is_in_the_way = |skip: &&Skip| {
        let source = &sources[skip.source];
        let is_unread = source.format == Format::Json && source.outline().is_none();
        let is_edited = plan.changes.iter().any(|change| change.path == source.path);
        skip.holds_rules && (is_edited || (is_unread && scope.owns(&source.path)))
    };
    match inputs.everything.skipped.iter().find(is_in_the_way) {
        Some(skip) if !plan.changes.is_empty() => {
            Err(Error::at(&sources[skip.source].path, skip.line, &skip.cause)
                .hint("nothing was written; correct it, then run the command again"))
        }
        _ => Ok(()),
    }
}

pub fn check_nothing_tracked_changes(files: &Files, plan: &Plan) -> Result<()> {
    let Some(path) = plan.paths().find(|path| files.sharing.is_tracked(path)) else {
        return Ok(());
    };
    let message =
        format!("a personal install would have to change {}, which git tracks", path.display());
    Err(Error::new(message).hint("nothing was written; use `mcp-triage enable --shared`"))
}

pub fn notes(inputs: &Inputs) -> Vec<String> {
    let mut notes = Vec::new();
    if inputs.others.iter().any(|install| install.scope.global && install.is_older()) {
        let note = "The global install is from an older release. Run `mcp-triage enable --global` to update it.";
        notes.push(note.to_owned());
    }
    let sources = &inputs.files.sources.list;
    let servers = inputs.everything.enabled_servers();
    let for_one_run =
        servers.filter(|server| sources[server.defined.source].level == Level::Environment);
    let names = listed(for_one_run.map(|server| &server.name));
    if !names.is_empty() {
        notes.push(format!(
            "Wrote nothing for {names}: what an OPENCODE_* variable supplies is never written down."
        ));
    }
    notes
}

/// What the user should know about a takeover.
pub fn takeover_notes(inputs: &Inputs) -> Vec<String> {
    let install = inputs.files.install;
    let sources = inputs.files.sources;
    let mut notes = Vec::new();
    if install.takes_over {
        notes.push(TOOK_OVER.to_owned());
    }
    if install.locks.shared.npm_subagents.as_ref().is_some_and(|made| !made.is_empty()) {
        let note = "That plugin denied the servers to every agent. Each can reach them again, within your own rules.";
        notes.push(note.to_owned());
    }
    for (index, source) in sources.list.iter().enumerate() {
        if install.npm_plugin.is_loaded_by(index)
            && !(install.takes_over && may_unload(sources, &install.scope, source))
        {
            let file = source.path.display();
            notes.push(format!("{file} still loads {PACKAGE}. Take it out of `plugin` there, or it will edit this config again."));
        }
    }
    notes
}
