//! Whether a plan does what the user asked for, or anything at all.

use crate::base::error::{Error, Result};
use crate::install::Mode;
use crate::plan::{Holder, Placement, Plan, Reason, Request, ServerRequest};

/// Refuses a plan in which a named server does not get its mode or its group, or a pin cannot hold.
pub fn check(plan: &Plan, request: &Request) -> Result<()> {
    let placement_of = |server: &String| plan.placements.iter().find(|own| own.server == *server);
    if let Some(ServerRequest { name, mode, .. }) = &request.server
        && let Some(why) = placement_of(name).and_then(|own| why_not_in(*mode, own))
    {
        let others = if *mode == Mode::Proxy { "subagent" } else { "proxy" };
        return Err(Error::new(format!("{name} cannot be in {} mode: {why}", mode.word()))
            .hint(format!("nothing was written; try {others} or direct mode")));
    }
    for (server, group) in &request.groups {
        let Some((placement, group)) = placement_of(server).zip(group.as_ref()) else { continue };
        let why = match &placement.holder {
            Holder::Generated(own) if own == group => continue,
            Holder::Generated(own) => {
                format!(
                    "you have changed @{own}, or the global or the team's install has a group of that name"
                )
            }
            Holder::Existing(own) => format!("your subagent @{own} has it"),
            Holder::Proxy => "it is in proxy mode".to_owned(),
            Holder::Nobody(reason) => reason.to_string(),
        };
        return Err(Error::new(format!("{server} cannot join {group}: {why}"))
            .hint("nothing was written; change that, or leave the server out"));
    }
    if request.pins.iter().any(|pin| pin.on) && !plan.has_plugin {
        return Err(
            Error::new("a pin needs the plugin").hint("run `mcp-triage enable --plugin` first")
        );
    }
    Ok(())
}

fn why_not_in(mode: Mode, placement: &Placement) -> Option<String> {
    match (&placement.refused_mode, &placement.holder) {
        (Some((_, why)), _) => Some(why.clone()),
        (None, Holder::Nobody(reason))
            if mode == Mode::Subagent && reason.rules_out_a_subagent() =>
        {
            Some(reason.to_string())
        }
        _ => None,
    }
}

/// Why a plan moves no server, if so, and the mode that would work.
pub fn why_nothing_moves(
    plan: &Plan,
    proxied: impl FnOnce() -> Result<Plan>,
) -> Option<&'static str> {
    let stays = |own: &Placement| {
        matches!(own.holder, Holder::Nobody(Reason::AlreadyDenied | Reason::DirectMode))
    };
    match () {
        () if plan.moves_a_server() => None,
        () if plan.placements.iter().all(stays) => Some("No server needs to move."),
        () if proxied().is_ok_and(|plan| plan.moves_a_server()) => Some(
            "No server can move into a subagent, but `mcp-triage enable --mode proxy` would work.",
        ),
        () => Some("No server can move."),
    }
}
