//! The debug log on stderr, which `MCP_TRIAGE_LOG` switches on.

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

use crate::base::env::Env;

/// Only our own events are shown. Those of libraries quote URLs, headers and messages.
pub fn start(env: &Env) {
    let wanted = env.var("MCP_TRIAGE_LOG").filter(|level| !matches!(*level, "0" | "off"));
    let Some(wanted) = wanted else { return };
    let level = if wanted == "trace" { Level::TRACE } else { Level::DEBUG };
    let log = tracing_subscriber::fmt().with_max_level(level).with_writer(std::io::stderr).finish();
    let _ = log.with(Targets::new().with_target(env!("CARGO_CRATE_NAME"), level)).try_init();
}
