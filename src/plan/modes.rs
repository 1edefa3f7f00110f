//! What each mode does to a server, and what keeps a server from taking one.

use super::backoff::Backoff;
use super::context::Context;
use super::proxy_policy;
use crate::install::Mode;
use crate::opencode::{Endpoint, IntentId, Purpose, Server};

/// How the main agent comes to call a server's tools.
#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Subagent,
    Proxy,
    Direct,
}

pub struct Effects {
    pub access: Access,
    /// Its command goes behind `mcp-triage wrap`.
    pub is_wrapped: bool,
}

pub fn effects(mode: Mode) -> Effects {
    match mode {
        Mode::Subagent => Effects { access: Access::Subagent, is_wrapped: false },
        Mode::Lazy => Effects { access: Access::Subagent, is_wrapped: true },
        Mode::Proxy => Effects { access: Access::Proxy, is_wrapped: false },
        Mode::Direct => Effects { access: Access::Direct, is_wrapped: false },
    }
}

/// Why `server` cannot be in `mode`, if it cannot.
pub fn obstacle(
    context: &Context,
    backoff: &Backoff,
    server: &Server,
    mode: Mode,
) -> Option<String> {
    let Effects { access, is_wrapped } = effects(mode);
    let has_failed = |purpose| backoff.is_exhausted(&IntentId::new(purpose, &server.name, None));
    let why = if is_wrapped && matches!(server.endpoint, Endpoint::Remote { .. }) {
        "it is remote, so there is no process to delay"
    } else if is_wrapped && has_failed(Purpose::Wrap) {
        context.why_not_editable(server.defined.source)
    } else if access != Access::Proxy {
        return None;
    } else if has_failed(Purpose::SwitchOff) || has_failed(Purpose::Proxy) {
        "its entry cannot be changed from here"
    } else if context.settings[&server.name].signs_in {
        "it signs in with OAuth; run `mcp-triage login` for it first"
    } else if context.plugin_proxies {
        return None;
    } else {
        let footprint = &context.footprints[&server.name];
        return proxy_policy::obstacle(context.baseline, footprint, &context.router.proxy_tool());
    };
    Some(why.to_owned())
}
