//! Forwards one call through the proxy. It runs at most once, whatever happens to it.

use serde::Deserialize;
use serde_json::{Value, json};

use super::tools::Item;
use crate::base::error::{Error, Result};
use crate::mcp::catalog::Verbatim;
use crate::mcp::results::explained;
use crate::mcp::stateless::{Members, members};
use crate::mcp::tool_text::expected_parameters;
use crate::serve::live::Live;
use crate::upstream::{Cause, Failure, Message, Progress, Request, ServerSpec, error_text};

pub fn unavailable(server: &str, failure: &Failure) -> Error {
    Error::new(format!("{server} is not available: {}.", failure.explained()))
}

/// `meta` is that of the client's own call.
pub async fn call(
    live: &Live,
    spec: &ServerSpec,
    item: &Item,
    arguments: Verbatim,
    meta: Option<Verbatim>,
) -> Result<Verbatim> {
    let token = meta.as_ref().and_then(|meta| meta.member("progressToken"));
    let report = |params: Verbatim| {
        let Some(token) = &token else { return };
        let mut params = members(Some(&params));
        params.insert("progressToken".to_owned(), token.clone());
        live.client
            .send(Message::notification("notifications/progress", Some(Verbatim::of(&params))));
    };
    let (method, params) = match &item.resource {
        Some(uri) => ("resources/read", vec![("uri", Verbatim::of(uri))]),
        None => {
            ("tools/call", vec![("name", Verbatim::of(&item.tool.name)), ("arguments", arguments)])
        }
    };
    let params = params.into_iter().chain(meta.map(|meta| ("_meta", meta)));
    let params = Some(Verbatim::of(
        &params.map(|(key, value)| (key.to_owned(), value)).collect::<Members>(),
    ));
    let request = Request {
        method,
        params,
        progress: Some(Progress { limit: spec.call_timeout, report: &report }),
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
