//! Forwards one call through the proxy. It is sent once, whatever happens to it.

use std::sync::Arc;

use rmcp::RoleServer;
use rmcp::model::{CustomNotification, ServerNotification};
use rmcp::service::RequestContext;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::tools::Item;
use crate::base::error::{Error, Result};
use crate::mcp::catalog::Verbatim;
use crate::mcp::results::explain_failure;
use crate::mcp::tool_text::{Arguments, expected_parameters};
use crate::upstream::{Event, Failure, LazyServer, Reply, error_text};

pub fn unavailable(server: &str, failure: &Failure) -> Error {
    Error::new(format!("{server} is not available: {}.", failure.explained()))
}

pub async fn call(
    server: &Arc<LazyServer>,
    item: &Item,
    arguments: Arguments,
    context: &RequestContext<RoleServer>,
) -> Result<Value> {
    let failed = |problem: &str| {
        Error::new(format!("{problem}\n{}", expected_parameters(&item.full_name, &item.tool)))
    };
    let mut params = Map::new();
    let method = if let Some(uri) = &item.resource {
        params.insert("uri".to_owned(), uri.clone().into());
        "resources/read"
    } else {
        params.insert("name".to_owned(), item.tool.name.clone().into());
        params.insert("arguments".to_owned(), arguments.into());
        "tools/call"
    };
    // Dropping the exchange tells the server to cancel.
    let outcome = context.ct.run_until_cancelled(exchange(server, method, params, context)).await;
    let result = outcome
        .ok_or_else(|| Error::new("The call was cancelled."))??
        .map_err(|error| failed(&error_text(&error)))?;
    if item.resource.is_some() {
        return Ok(resource_as_result(&result));
    }
    let mut result = result.parse().ok_or_else(|| {
        Error::new("The tool ran, but its result is nested too deeply to pass on.")
    })?;
    explain_failure(&mut result, &item.full_name, &item.tool);
    Ok(result)
}

async fn exchange(
    server: &Arc<LazyServer>,
    method: &str,
    params: Map<String, Value>,
    context: &RequestContext<RoleServer>,
) -> Result<Reply> {
    let (name, limit) = (&server.spec.name, server.spec.call_timeout);
    let session = server.connect().await.map_err(|failure| unavailable(name, &failure))?;
    let mut call = session.begin_with_progress(method, params);
    loop {
        // As in OpenCode, progress starts the wait afresh.
        match tokio::time::timeout(limit, call.next())
            .await
            .unwrap_or_else(|_| Event::Done(Err(session.timed_out(limit))))
        {
            Event::Progress(params) => report_progress(&params, context).await,
            Event::Done(outcome) => {
                let lost = |failure: Failure| {
                    Error::new(format!(
                        "The call to {name} failed: {}. It may have run, and was not sent again.",
                        failure.explained()
                    ))
                };
                return outcome.map_err(lost);
            }
        }
    }
}

async fn report_progress(params: &Verbatim, context: &RequestContext<RoleServer>) {
    let Some((token, mut params)) =
        context.meta.get_progress_token().zip(params.parse::<Map<String, Value>>())
    else {
        return;
    };
    params.insert("progressToken".to_owned(), json!(token));
    let notification = CustomNotification::new("notifications/progress", Some(params.into()));
    let _ =
        context.peer.send_notification(ServerNotification::CustomNotification(notification)).await;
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
