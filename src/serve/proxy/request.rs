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

pub enum Intent {
    Servers,
    Tools,
    Search(Search),
    Describe(String),
    Call(String),
    Connect,
}

/// With the server that it names.
pub fn read(fields: &Fields) -> Result<(Intent, Option<String>), String> {
    let unless_flag = |key| if fields.flag(key).is_some() { Ok(None) } else { fields.text(key) };
    let server = fields.text("server")?;
    let tool = fields.text("tool")?;
    let connect = unless_flag("connect")?;
    let describe = unless_flag("describe")?;
    let search = fields.text("search")?.or(fields.text("query")?);
    let wants_description = fields.flag("describe") == Some(true);

    if let Some(named) = describe.or(tool.clone().filter(|_| wants_description)) {
        return Ok((Intent::Describe(named), server));
    }
    if let Some(tool) = tool {
        if search.is_some() && !fields.has_call_arguments() {
            let either = SEARCH_FIELDS.join(" or ");
            return Err(format!(
                "Nothing was run: tool and {either} were both given. A tool's own parameters go inside args."
            ));
        }
        return Ok((Intent::Call(tool), server));
    }
    if fields.has_call_arguments() && search.is_none() {
        return Err(format!("Nothing was run: args needs tool. {USAGE}"));
    }
    if connect.is_some() || fields.flag("connect") == Some(true) {
        return Ok((Intent::Connect, connect.or(server)));
    }
    if let Some(query) = search {
        let search = Search {
            query,
            is_regex: fields.flag("regex") == Some(true),
            with_schemas: fields.flag("includeSchemas") != Some(false),
            limit: fields.limit(),
        };
        return Ok((Intent::Search(search), server));
    }
    if let Some(strays) = fields.strays(&OWN_FIELDS) {
        return Err(format!("These are not known: {strays}. {USAGE}"));
    }
    if wants_description {
        return Err("Give the tool's name as describe.".to_owned());
    }
    let request = if server.is_some() { Intent::Tools } else { Intent::Servers };
    Ok((request, server))
}
