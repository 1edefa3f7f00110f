//! What a request to the proxy tool comes to: a text for the model, or a call that is yet to be made.

use super::request::{Intent, OWN_FIELDS};
use crate::base::error::{Error, Result};
use crate::base::text::counted;
use crate::mcp::catalog::Verbatim;
use crate::mcp::fields::Fields;
use crate::mcp::tool_text;
use crate::offer::{Conversation, Item, ToolLookup, search};
use crate::report::ServerTools;

pub enum Step<'a> {
    Answer(String),
    Call { item: &'a Item, arguments: Verbatim },
}

/// `request` and `server` were read from `fields`.
pub fn step<'a>(
    lookup: &'a ToolLookup,
    request: &Intent,
    server: Option<&str>,
    fields: &Fields,
    conversation: &mut Conversation,
) -> Result<Step<'a>> {
    let position = server.map(|name| lookup.server(name)).transpose()?;
    let text = match (request, position) {
        (Intent::Call(tool), _) => {
            let item = lookup.find(tool, position)?;
            return Ok(Step::Call { item, arguments: arguments_for(item, fields)? });
        }
        (Intent::Describe(tool), _) => {
            search::in_full(lookup, lookup.find(tool, position)?, conversation)
        }
        (Intent::Search(wanted), _) => search::results(lookup, wanted, position, conversation)?,
        (Intent::Connect, None) => return Err(Error::new("Give the server's name as connect.")),
        (Intent::Tools | Intent::Connect, Some(position)) => {
            search::tools_of(lookup, position, conversation)
        }
        (Intent::Servers | Intent::Tools, _) => servers(lookup),
    };
    Ok(Step::Answer(text))
}

fn arguments_for(item: &Item, fields: &Fields) -> Result<Verbatim> {
    let (naming, unused) = OWN_FIELDS.split_at(2);
    fields.call_arguments(&item.tool, naming, unused).map_err(|problem| {
        let expected = tool_text::expected_parameters(&item.full_name, &item.tool);
        Error::new(format!("{problem}\n{expected}"))
    })
}

fn servers(lookup: &ToolLookup) -> String {
    let line = |listing: &ServerTools| {
        format!("{}: {}", listing.server, counted(listing.tools.len(), "tool"))
    };
    lookup.offered.servers.iter().map(line).collect::<Vec<_>>().join("\n")
}
