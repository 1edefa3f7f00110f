//! The stateless revision of MCP, in which each request says what `initialize` used to.

use super::catalog::Verbatim;
use crate::base::maps::IndexMap;

pub const VERSION: &str = "2026-07-28";
pub const UNSUPPORTED_VERSION: i64 = -32022;

pub const VERSION_KEY: &str = "io.modelcontextprotocol/protocolVersion";
pub const CAPABILITIES_KEY: &str = "io.modelcontextprotocol/clientCapabilities";
pub const CLIENT_KEY: &str = "io.modelcontextprotocol/clientInfo";
pub const SERVER_KEY: &str = "io.modelcontextprotocol/serverInfo";
pub const LOG_LEVEL_KEY: &str = "io.modelcontextprotocol/logLevel";
pub const SUBSCRIPTION_KEY: &str = "io.modelcontextprotocol/subscriptionId";

/// An object whose values stay text.
pub type Members = IndexMap<String, Verbatim>;

pub fn members(object: Option<&Verbatim>) -> Members {
    object.and_then(Verbatim::parse).unwrap_or_default()
}

/// `params` with a change to its `_meta`.
pub fn with_meta(params: Option<&Verbatim>, change: impl FnOnce(&mut Members)) -> Verbatim {
    let mut params = members(params);
    let mut meta = members(params.get("_meta"));
    change(&mut meta);
    if meta.is_empty() {
        params.shift_remove("_meta");
    } else {
        params.insert("_meta".to_owned(), Verbatim::of(&meta));
    }
    Verbatim::of(&params)
}

/// The `_meta` of a request that names its version.
pub fn stamp_of(params: Option<&Verbatim>) -> Option<Members> {
    let params = params.filter(|params| params.text().contains("protocolVersion"))?;
    Some(members(params.member("_meta").as_ref())).filter(|meta| meta.contains_key(VERSION_KEY))
}
