//! Serves a client that never sends `initialize`, by doing that for it.

use std::sync::{Arc, Mutex, PoisonError};

use serde_json::json;
use tokio_util::task::AbortOnDropHandle;

use super::{Client, Handler};
use crate::base::maps::HashMap;
use crate::mcp::catalog::Verbatim;
use crate::mcp::stateless::{
    CAPABILITIES_KEY, CLIENT_KEY, LOG_LEVEL_KEY, Members, SERVER_KEY, SUBSCRIPTION_KEY,
    UNSUPPORTED_VERSION, VERSION, VERSION_KEY, members, with_meta,
};
use crate::upstream::{Message, NEWEST_PROTOCOL, Reply};

const QUESTION: &str = "question";

pub struct StatelessRequest {
    pub id: Verbatim,
    pub method: String,
    pub params: Option<Verbatim>,
    pub stamp: Members,
}

#[derive(Default)]
pub struct Stateless {
    /// The capabilities that its requests have offered so far, and the answer to a greeting with those.
    greeting: tokio::sync::Mutex<(Members, Option<Verbatim>)>,
    /// The calls that wait for the client to answer a server, by the `requestState` that it was given.
    paused: Mutex<HashMap<String, (Verbatim, AbortOnDropHandle<Reply>)>>,
    log_level: Mutex<Option<Verbatim>>,
}

impl Stateless {
    pub async fn answer(
        &self,
        client: &Client,
        handler: Arc<impl Handler>,
        request: StatelessRequest,
    ) -> Reply {
        let StatelessRequest { id, method, params, stamp } = request;
        if stamp[VERSION_KEY].parse::<String>().as_deref() != Some(VERSION) {
            let data = json!({ "supported": [VERSION], "requested": stamp[VERSION_KEY] });
            return Err(Verbatim::of(
                &json!({ "code": UNSUPPORTED_VERSION, "message": "unsupported protocol version", "data": data }),
            ));
        }
        let questions = client.turn_stateless();
        let capabilities = members(stamp.get(CAPABILITIES_KEY));
        let greeting = &self.greeting(&*handler, &stamp, &capabilities).await?;
        let level = stamp.get(LOG_LEVEL_KEY);
        let last_level = std::mem::replace(
            &mut *self.log_level.lock().unwrap_or_else(PoisonError::into_inner),
            level.cloned(),
        );
        if level.is_some() && level != last_level.as_ref() {
            let _ = handler
                .answer("logging/setLevel", Some(Verbatim::of(&json!({ "level": level }))))
                .await;
        }
        let result = match method.as_str() {
            "server/discover" => {
                let mut found = members(Some(greeting));
                found.retain(|key, _| matches!(key.as_str(), "capabilities" | "instructions"));
                found.insert("supportedVersions".to_owned(), Verbatim::of(&[VERSION]));
                Verbatim::of(&found)
            }
            "subscriptions/listen" => {
                return subscribe(client, &*handler, id, params.as_ref()).await;
            }
            _ => {
                let mut call = self.resume(client, params.as_ref()).unwrap_or_else(|| {
                    let params = with_meta(params.as_ref(), |meta| {
                        meta.retain(|key, _| !key.starts_with("io.modelcontextprotocol/"))
                    });
                    let method = method.clone();
                    AbortOnDropHandle::new(tokio::spawn(async move {
                        handler.answer(&method, Some(params)).await
                    }))
                });
                let may_ask =
                    matches!(method.as_str(), "tools/call" | "prompts/get" | "resources/read");
                tokio::select! {
                    reply = &mut call => reply.unwrap_or_else(|_| Message::internal_error("the call was cut short"))?,
                    question = questions.next_for(&capabilities), if may_ask => return Ok(self.pause(call, question)),
                }
            }
        };
        Ok(completed(&method, &result, greeting))
    }

    /// Greets again when a request offers something that the server has not heard of.
    async fn greeting(&self, handler: &impl Handler, stamp: &Members, offered: &Members) -> Reply {
        let (known, greeting) = &mut *self.greeting.lock().await;
        greeting.take_if(|_| offered.keys().any(|name| !known.contains_key(name)));
        known.extend(offered.clone());
        match greeting {
            Some(greeting) => Ok(greeting.clone()),
            None => {
                let fresh = handler.answer("initialize", Some(hello(stamp, known))).await?;
                Ok(greeting.insert(fresh).clone())
            }
        }
    }

    fn pause(&self, call: AbortOnDropHandle<Reply>, question: Message) -> Verbatim {
        let id = question.id.unwrap_or_else(|| Verbatim::of(&0));
        let state = id.text().to_owned();
        self.paused
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .insert(state.clone(), (id, call));
        let asked = json!({ "method": question.method, "params": question.params.unwrap_or_else(|| Verbatim::of(&json!({}))) });
        Verbatim::of(
            &json!({ "resultType": "input_required", "inputRequests": { QUESTION: asked }, "requestState": state }),
        )
    }

    /// The call that a request goes on with, once the server has the answer in it.
    fn resume(
        &self,
        client: &Client,
        params: Option<&Verbatim>,
    ) -> Option<AbortOnDropHandle<Reply>> {
        let state: String = params?.member("requestState")?.parse()?;
        let Some((id, call)) =
            self.paused.lock().unwrap_or_else(PoisonError::into_inner).remove(&state)
        else {
            // Starting afresh could run the call a second time.
            return Some(AbortOnDropHandle::new(tokio::spawn(async {
                Message::internal_error("that call is no longer waiting")
            })));
        };
        let answer = params?.member("inputResponses").and_then(|all| all.member(QUESTION));
        client.take_answer(Message::response(
            id,
            answer.map_or_else(|| Message::internal_error("the client gave no answer"), Ok),
        ));
        Some(call)
    }
}

fn hello(stamp: &Members, capabilities: &Members) -> Verbatim {
    let client = stamp
        .get(CLIENT_KEY)
        .cloned()
        .unwrap_or_else(|| Verbatim::of(&json!({ "name": "unknown", "version": "0" })));
    Verbatim::of(
        &json!({ "protocolVersion": NEWEST_PROTOCOL, "capabilities": capabilities, "clientInfo": client }),
    )
}

/// It lasts until the client cancels it.
async fn subscribe(
    client: &Client,
    handler: &impl Handler,
    id: Verbatim,
    params: Option<&Verbatim>,
) -> Reply {
    struct Subscription<'a>(&'a Client, Verbatim);
    impl Drop for Subscription<'_> {
        fn drop(&mut self) {
            self.0.subscribe(self.1.clone(), None);
        }
    }
    let wanted =
        Verbatim::of(&members(params.and_then(|params| params.member("notifications")).as_ref()));
    let resources: Vec<String> =
        wanted.member("resourceSubscriptions").and_then(|all| all.parse()).unwrap_or_default();
    for uri in resources {
        handler.answer("resources/subscribe", Some(Verbatim::of(&json!({ "uri": uri })))).await?;
    }
    let agreed = json!({ "notifications": wanted, "_meta": { SUBSCRIPTION_KEY: id } });
    client.send(Message::notification(
        "notifications/subscriptions/acknowledged",
        Some(Verbatim::of(&agreed)),
    ));
    client.subscribe(id.clone(), Some(wanted));
    let _subscription = Subscription(client, id);
    std::future::pending().await
}

fn completed(method: &str, result: &Verbatim, greeting: &Verbatim) -> Verbatim {
    let server = greeting.member("serverInfo").map(|server| (SERVER_KEY.to_owned(), server));
    let mut result = members(Some(&with_meta(Some(result), |meta| meta.extend(server))));
    let mut add = |key: &str, value: Verbatim| {
        result.entry(key.to_owned()).or_insert(value);
    };
    add("resultType", Verbatim::of("complete"));
    if method.ends_with("/list") || matches!(method, "server/discover" | "resources/read") {
        add("ttlMs", Verbatim::of(&0));
        add("cacheScope", Verbatim::of("private"));
    }
    Verbatim::of(&result)
}
