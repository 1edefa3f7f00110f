//! What the arguments of the proxy tool ask for. What is not understood is refused.

use crate::mcp::fields::Fields;
use crate::offer::search::Search;

/// The first two name the tool to call.
pub const OWN_FIELDS: [&str; 9] = [
    "tool",
    "server",
    "search",
    "query",
    "describe",
    "connect",
    "regex",
    "includeSchemas",
    "limit",
];

/// With `tool`, these could be its own parameters, put in the wrong place.
const SEARCH_FIELDS: [&str; 2] = ["search", "query"];

const USAGE: &str =
    "Give search to find a tool, describe to see one, or tool and args to call one.";

pub enum Request {
    Servers,
    Tools,
    Search(Search),
    Describe(String),
    Call(String),
    Connect,
}

/// With the server that it names.
pub fn read(fields: &Fields) -> Result<(Request, Option<String>), String> {
    let unless_flag = |key| if fields.flag(key).is_some() { Ok(None) } else { fields.text(key) };
    let (server, tool, connect, describe) = (
        fields.text("server")?,
        fields.text("tool")?,
        unless_flag("connect")?,
        unless_flag("describe")?,
    );
    let search = fields.text("search")?.or(fields.text("query")?);
    let request = match (tool, describe) {
        (Some(tool), None) if fields.flag("describe") == Some(true) => Request::Describe(tool),
        (_, Some(named)) => Request::Describe(named),
        (Some(_), None) if search.is_some() && !fields.has_call_arguments() => {
            let either = SEARCH_FIELDS.join(" or ");
            return Err(format!(
                "Nothing was run: tool and {either} were both given. A tool's own parameters go inside args."
            ));
        }
        (Some(tool), None) => Request::Call(tool),
        _ if fields.has_call_arguments() && search.is_none() => {
            return Err(format!("Nothing was run: args needs tool. {USAGE}"));
        }
        _ if connect.is_some() => return Ok((Request::Connect, connect)),
        _ if fields.flag("connect") == Some(true) => Request::Connect,
        _ if let Some(query) = search => Request::Search(Search {
            query,
            is_regex: fields.flag("regex") == Some(true),
            with_schemas: fields.flag("includeSchemas") != Some(false),
            limit: fields.limit(),
        }),
        _ if let Some(strays) = fields.strays(&OWN_FIELDS) => {
            return Err(format!("These are not known: {strays}. {USAGE}"));
        }
        _ if fields.flag("describe") == Some(true) => {
            return Err("Give the tool's name as describe.".to_owned());
        }
        _ if server.is_some() => Request::Tools,
        _ => Request::Servers,
    };
    Ok((request, server))
}
