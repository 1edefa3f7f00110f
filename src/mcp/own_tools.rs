//! The definitions of our own tools. Every word here is sent on every turn.

use serde_json::{Value, json};

use crate::mcp::catalog::{Tool, Verbatim};

pub const STATS: &str = "mcp_stats";
pub const PROXY: &str = "mcp_proxy";
pub const SEARCH: &str = "search";
pub const EXECUTE: &str = "execute";

/// How a client shows our tools to its model.
#[derive(Clone, Copy, PartialEq)]
pub enum Naming {
    /// With the server's name in front, as OpenCode does. The tool `mcp` then reads `triage_mcp`.
    Prefixed,
    AsListed,
}

pub fn router_name(naming: Naming) -> &'static str {
    match naming {
        Naming::Prefixed => "mcp",
        Naming::AsListed => "triage_mcp",
    }
}

fn tool(name: &str, description: &str, properties: Value, required: &[&str]) -> Option<Tool> {
    let mut schema = json!({ "type": "object", "properties": properties });
    if !required.is_empty() {
        schema["required"] = required.into();
    }
    Tool::read(Verbatim::of(
        &json!({ "name": name, "description": description, "inputSchema": schema }),
    ))
}

/// What `serve` lists.
pub fn served(naming: Naming, with_proxy: bool) -> Vec<Tool> {
    let router = tool(
        router_name(naming),
        "MCP tools are not listed here. Describe a task to learn which subagent or call can do it. \"reload\" syncs the config.",
        json!({ "query": { "type": "string" } }),
        &["query"],
    );
    let stats = tool(STATS, "MCP routing status, coverage and tokens saved.", json!({}), &[]);
    let proxy = tool(
        PROXY,
        "Find and call MCP tools. First search, then call with tool and args. No arguments: list servers. server alone: list its tools.",
        json!({
            "search": { "type": "string", "description": "What you need, in words" },
            "tool": { "type": "string", "description": "Tool to call" },
            "args": { "type": "object", "additionalProperties": true, "description": "Its arguments" },
            "describe": { "type": "string", "description": "Tool to show in full" },
            "server": { "type": "string" },
            "connect": { "type": "string", "description": "Server to start and refresh" },
            "regex": { "type": "boolean" },
            "includeSchemas": { "type": "boolean" },
            "limit": { "type": "integer" },
        }),
        &[],
    );
    [router, stats, proxy.filter(|_| with_proxy)].into_iter().flatten().collect()
}

const PROXY_USAGE: &str = "Give search to find one, then tool and args to call it.";
const WHEN_TO_DELEGATE: &str = "Use this for a call or two. Delegate a long job or a large result; a subagent cannot write files.";

/// The proxy tool as `plugin/src/proxy.js` defines it, for a forecast of its size. The hidden servers
/// come in two lists, since those with a subagent are named there and not here.
pub fn for_plugin(without_subagent: &[String], with_subagent: &[String]) -> Option<Tool> {
    let mut named: Vec<&str> = without_subagent.iter().map(String::as_str).collect();
    let mut advice = PROXY_USAGE.to_owned();
    if !with_subagent.is_empty() {
        named.insert(0, "the MCP subagents");
        advice = format!("{advice} {WHEN_TO_DELEGATE}");
    }
    let properties = json!({
        "search": { "type": "string" },
        "tool": { "type": "string" },
        "args": { "type": "string", "description": "JSON object" },
        "server": { "type": "string" },
    });
    tool(PROXY, &format!("Tools of {}. {advice}", named.join(", ")), properties, &[])
}

/// What lite mode lists in place of `hidden` tools.
pub fn lite(hidden: usize) -> Vec<Tool> {
    let search = tool(
        SEARCH,
        &format!(
            "Find tools among {hidden} that are not listed. Gives their names and parameters, for execute."
        ),
        json!({
            "query": { "type": "string", "description": "What you need, or a tool's name for its full schema" },
            "limit": { "type": "integer" },
        }),
        &["query"],
    );
    let execute = tool(
        EXECUTE,
        "Call a tool that search found.",
        json!({ "tool": { "type": "string" }, "arguments": { "type": "object", "additionalProperties": true } }),
        &["tool"],
    );
    [search, execute].into_iter().flatten().collect()
}

#[cfg(test)]
mod tests {
    use crate::mcp::tokens::{Counter, tool_on_the_wire};

    #[test]
    fn the_forecast_has_the_plugins_own_words() {
        let source = include_str!("../../plugin/src/proxy.js");
        for text in [super::PROXY_USAGE, super::WHEN_TO_DELEGATE] {
            assert!(source.contains(text), "{text}");
        }
    }

    #[test]
    fn the_proxy_tool_fits_in_250_tokens() {
        let with_proxy = true;
        let proxy = &super::served(super::Naming::Prefixed, with_proxy)[2];
        let size = Counter::load().unwrap().size(&tool_on_the_wire("triage_mcp_proxy", proxy));
        assert!((100..=250).contains(&size.tokens), "{size:?}");
    }
}
