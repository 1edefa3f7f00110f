//! Forwards one call through the proxy. It runs at most once, whatever happens to it.

use std::sync::atomic::{AtomicU64, Ordering};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::base::error::{Error, Result};
use crate::mcp::catalog::Verbatim;
use crate::mcp::results::explained;
use crate::mcp::stateless::{Members, members};
use crate::mcp::tool_text::expected_parameters;
use crate::offer::Item;
use crate::serve::live::Live;
use crate::upstream::{Cause, Failure, Message, Progress, Request, ServerSpec, error_text};

pub fn unavailable(server: &str, failure: &Failure) -> Error {
    Error::new(format!("{server} is not available: {}.", failure.explained()))
}

#[derive(Serialize)]
#[serde(untagged)]
enum Params<'a> {
    Call { name: &'a str, arguments: Verbatim, _meta: Members },
    Read { uri: &'a str, _meta: Members },
}

/// `meta` is that of the client's own call.
pub async fn call(
    live: &Live,
    spec: &ServerSpec,
    item: &Item,
    arguments: Verbatim,
    meta: Option<Verbatim>,
) -> Result<Verbatim> {
    // We ask for progress even if the client does not, since it shows that a long call is alive.
    static CALLS: AtomicU64 = AtomicU64::new(1);
    let token = CALLS.fetch_add(1, Ordering::Relaxed);
    let mut meta = members(meta.as_ref());
    let clients_token = meta.insert("progressToken".to_owned(), Verbatim::of(&token));
    let report = |params: Verbatim| {
        let Some(token) = &clients_token else { return };
        let mut params = members(Some(&params));
        params.insert("progressToken".to_owned(), token.clone());
        live.client
            .send(Message::notification("notifications/progress", Some(Verbatim::of(&params))));
    };
    let (method, params) = match &item.resource {
        Some(uri) => ("resources/read", Params::Read { uri, _meta: meta }),
        None => ("tools/call", Params::Call { name: &item.tool.name, arguments, _meta: meta }),
    };
    let request = Request {
        method,
        params: Some(Verbatim::of(&params)),
        progress: Some(Progress { token, limit: spec.call_timeout, report: &report }),
    };
    let reply =
        live.server(spec).request(&request).await.map_err(|failure| match failure.cause {
            Cause::NotRun | Cause::NeedsLogin => unavailable(&spec.name, &failure),
            Cause::BadRequest => {
                Error::new(format!("The call to {} failed: {}.", spec.name, failure.explained()))
            }
            Cause::Unknown => Error::new(format!(
                "The call to {} failed: {}. It may have run, and was not sent again.",
                spec.name,
                failure.explained()
            )),
        })?;
    let result = reply.map_err(|error| {
        Error::new(format!(
            "{}\n{}",
            error_text(&error),
            expected_parameters(&item.full_name, &item.tool)
        ))
    })?;
    Ok(match item.resource {
        Some(_) => Verbatim::of(&resource_as_result(&result)),
        None => explained(result, &item.full_name, &item.tool),
    })
}

fn resource_as_result(read: &Verbatim) -> Value {
    #[derive(Default, Deserialize)]
    struct Read {
        contents: Vec<Value>,
    }
    let as_content = |resource: Value| match (&resource["text"], resource["mimeType"].as_str()) {
        (Value::String(text), _) => json!({ "type": "text", "text": text }),
        (_, Some(kind)) if kind.starts_with("image/") => {
            json!({ "type": "image", "data": resource["blob"], "mimeType": kind })
        }
        _ => json!({ "type": "resource", "resource": resource }),
    };
    json!({ "content": read.parse::<Read>().unwrap_or_default().contents.into_iter().map(as_content).collect::<Vec<_>>() })
}
