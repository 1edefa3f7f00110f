//! Fetches a server's lists, page by page.

use std::time::Duration;

use serde_json::json;
use tokio::time::Instant;

use super::{Cause, Failure, Session};
use crate::base::maps::HashSet;
use crate::mcp::catalog::{Catalog, Tool, Verbatim};

/// Ends a list that would go on for ever.
const MAX_LIST_BYTES: usize = 32 << 20;
const MOST_PAGES: usize = 10_000;
/// Only tools are needed, so the other lists may not hold things up for long.
const OPTIONAL_LIST_TIME: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum List {
    Tools,
    Prompts,
    Resources,
    Templates,
}

impl List {
    pub const ALL: [Self; 4] = [Self::Tools, Self::Prompts, Self::Resources, Self::Templates];

    pub fn method(self) -> &'static str {
        match self {
            Self::Tools => "tools/list",
            Self::Prompts => "prompts/list",
            Self::Resources => "resources/list",
            Self::Templates => "resources/templates/list",
        }
    }

    /// The member of a result that holds the items.
    pub fn field(self) -> &'static str {
        if self == Self::Templates { "resourceTemplates" } else { self.capability() }
    }

    pub fn capability(self) -> &'static str {
        match self {
            Self::Tools => "tools",
            Self::Prompts => "prompts",
            Self::Resources | Self::Templates => "resources",
        }
    }

    pub fn changed_notification(self) -> String {
        format!("notifications/{}/list_changed", self.capability())
    }

    /// Each as JSON.
    pub fn items(self, catalog: &Catalog) -> Vec<&str> {
        match self {
            Self::Tools => catalog.tools.iter().map(Tool::definition).collect(),
            Self::Prompts => catalog.prompts.iter().map(Verbatim::text).collect(),
            Self::Resources => catalog.resources.iter().map(Verbatim::text).collect(),
            Self::Templates => catalog.resource_templates.iter().map(Verbatim::text).collect(),
        }
    }

    pub fn is_offered(self, catalog: &Catalog) -> bool {
        catalog
            .capabilities
            .as_ref()
            .is_some_and(|capabilities| capabilities.member(self.capability()).is_some())
    }
}

/// `known` with the session's greeting and fresh copies of `lists`.
pub async fn fetch(
    session: &Session,
    lists: &[List],
    known: Catalog,
    deadline: Instant,
) -> Result<Catalog, Failure> {
    let Catalog { protocol_version, server_info, capabilities, instructions, .. } =
        session.greeting.clone();
    let mut catalog =
        Catalog { protocol_version, server_info, capabilities, instructions, ..known };
    catalog.missing_lists.retain(|method| !lists.iter().any(|list| list.method() == method));
    let fetches = lists.iter().map(async |list| {
        let is_optional = *list != List::Tools && lists.len() > 1;
        pages(
            session,
            *list,
            if is_optional { deadline.min(Instant::now() + OPTIONAL_LIST_TIME) } else { deadline },
        )
        .await
    });
    for (list, items) in lists.iter().zip(futures::future::join_all(fetches).await) {
        match (list, items) {
            (List::Tools, items) => set_tools(&mut catalog, items?),
            (List::Prompts, Ok(items)) => catalog.prompts = items,
            (List::Resources, Ok(items)) => catalog.resources = items,
            (List::Templates, Ok(items)) => catalog.resource_templates = items,
            (list, Err(_)) => catalog.missing_lists.push(list.method().to_owned()),
        }
    }
    Ok(catalog)
}

fn set_tools(catalog: &mut Catalog, definitions: Vec<Verbatim>) {
    let listed = definitions.len();
    catalog.tools = definitions.into_iter().filter_map(Tool::read).collect();
    catalog.malformed_tools = listed - catalog.tools.len();
    let mut names = HashSet::default();
    catalog.tools.retain(|tool| names.insert(tool.name.clone()));
}

async fn pages(session: &Session, list: List, deadline: Instant) -> Result<Vec<Verbatim>, Failure> {
    let offered = list.is_offered(&session.greeting);
    let mut items = Vec::new();
    let mut seen = HashSet::default();
    let mut cursors = HashSet::default();
    let mut bytes = 0;
    let mut params = json!({});
    // Some servers have tools without saying so.
    if !offered && list != List::Tools {
        return Ok(items);
    }
    loop {
        // An empty cursor is a cursor. But some servers send one on their last page, and refuse it.
        let may_be_past_the_end = params["cursor"] == "";
        let page = match session.ask(list.method(), Some(Verbatim::of(&params)), deadline).await {
            Ok(Ok(page)) => page,
            // Few servers that have resources have templates, and the others refuse the method.
            Ok(Err(_)) if !offered || list == List::Templates || may_be_past_the_end => break,
            Ok(Err(error)) => return Err(session.refusal(list.method(), &error)),
            Err(failure) if may_be_past_the_end && failure.cause == Cause::BadRequest => break,
            Err(failure) => return Err(failure),
        };
        let listed: Vec<Verbatim> = match page.member(list.field()).and_then(|all| all.parse()) {
            Some(listed) => listed,
            None if !offered || may_be_past_the_end => Vec::new(),
            None => {
                return Err(Failure::new(format!("its answer to {} holds no list", list.method())));
            }
        };
        items.extend(listed.into_iter().filter(|item| seen.insert(item.clone())));
        bytes += page.text().len();
        let cursor: Option<String> = page.member("nextCursor").and_then(|cursor| cursor.parse());
        let Some(cursor) = cursor.filter(|cursor| cursors.insert(cursor.clone())) else {
            break;
        };
        if bytes > MAX_LIST_BYTES || cursors.len() >= MOST_PAGES {
            return Err(Failure::new(format!(
                "its {} is over the limit of {MOST_PAGES} pages or {} MiB",
                list.method(),
                MAX_LIST_BYTES >> 20
            )));
        }
        params = json!({ "cursor": cursor });
    }
    Ok(items)
}
