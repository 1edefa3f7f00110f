//! Answers a wrapped server's client: from the cache where it can, and otherwise by forwarding.

use std::sync::{Arc, Mutex, PoisonError};

use serde_json::{Map, Value, json};

use crate::base::maps::IndexMap;
use crate::lite::tools::{self, LiteTools, Step};
use crate::mcp::catalog::{Catalog, Verbatim};
use crate::mcp::fields::ToolCall;
use crate::mcp::results::explained;
use crate::serve::connection::Handler;
use crate::upstream::{
    Failure, LazyServer, List, Message, NEWEST_PROTOCOL, Reply, Request, Status, error_text,
};

pub struct Relay {
    server: Arc<LazyServer>,
    /// In lite mode, the tools that stay visible.
    lite: Option<Vec<String>>,
    view: Mutex<Option<Arc<LiteTools>>>,
}

impl Relay {
    pub fn new(server: Arc<LazyServer>, lite: Option<Vec<String>>) -> Self {
        Self { server, lite, view: Mutex::default() }
    }
}

impl Handler for Relay {
    fn hear(&self, notification: Message) {
        self.server.notify(notification);
    }

    async fn answer(&self, method: &str, params: Option<Verbatim>) -> Reply {
        let outcome = match (method, &self.lite) {
            ("initialize", _) => self.initialize(params).await.map(Ok),
            ("logging/setLevel", _) => self.set_log_level(method, params).await,
            ("tools/call", Some(visible)) => self.call_lite(params, visible).await,
            _ => match List::ALL.into_iter().find(|list| list.method() == method) {
                Some(list) => self.list(list).await.map(Ok),
                None => self.forward(method, params).await,
            },
        };
        outcome.unwrap_or_else(|failure| {
            Message::internal_error(&format!("{}: {}", self.server.spec.name, failure.explained()))
        })
    }
}

impl Relay {
    fn is_running(&self) -> bool {
        matches!(self.server.status(), Status::Connected)
    }

    async fn forward(&self, method: &str, params: Option<Verbatim>) -> Result<Reply, Failure> {
        self.server.request(&Request { method, params, progress: None }).await
    }

    /// The level is kept for later sessions. A stateless server gets it with each request.
    async fn set_log_level(
        &self,
        method: &str,
        params: Option<Verbatim>,
    ) -> Result<Reply, Failure> {
        self.server.set_up_with(method, params.clone());
        if !self.is_running()
            || self.server.connect().await.is_ok_and(|session| session.is_stateless())
        {
            return Ok(Message::empty_result());
        }
        self.forward(method, params).await
    }

    async fn initialize(&self, params: Option<Verbatim>) -> Result<Verbatim, Failure> {
        let mut hello: Map<String, Value> =
            params.and_then(|params| params.parse()).unwrap_or_default();
        // Revisions are dates, so they compare as text.
        let offered = hello
            .get("protocolVersion")
            .and_then(Value::as_str)
            .unwrap_or(NEWEST_PROTOCOL)
            .min(NEWEST_PROTOCOL)
            .to_owned();
        hello.insert("protocolVersion".to_owned(), offered.clone().into());
        self.server.greet_with(Verbatim::of(&hello));
        let greeting = match self.server.catalog() {
            Some(catalog) => catalog,
            None => Arc::new(self.server.connect().await?.greeting.clone()),
        };
        let mut capabilities: Map<String, Value> =
            greeting.capabilities.as_ref().and_then(Verbatim::parse).unwrap_or_default();
        if self.lite.is_some() || !greeting.tools.is_empty() {
            capabilities.entry("tools").or_insert_with(|| json!({}));
        }
        // The live lists may turn out to differ from the cached ones.
        for list in List::ALL {
            if let Some(Value::Object(flags)) = capabilities.get_mut(list.capability()) {
                flags.insert("listChanged".to_owned(), true.into());
            }
        }
        let unnamed = || Verbatim::of(&json!({ "name": self.server.spec.name, "version": "0" }));
        let mut result = json!({
            "protocolVersion": greeting.protocol_version.clone().map_or(offered.clone(), |servers| servers.min(offered)),
            "capabilities": capabilities,
            "serverInfo": greeting.server_info.clone().unwrap_or_else(unnamed),
        });
        if let Some(instructions) = &greeting.instructions {
            result["instructions"] = instructions.clone().into();
        }
        Ok(Verbatim::of(&result))
    }

    /// The cached catalog, if it has this list.
    async fn known_catalog(&self, list: List) -> Result<Arc<Catalog>, Failure> {
        let has_list = |known: &Arc<Catalog>| {
            !known.missing_lists.iter().any(|method| method == list.method())
        };
        match self.server.catalog().filter(has_list) {
            Some(known) => Ok(known),
            None => self.fresh_catalog(list).await,
        }
    }

    /// The cached catalog only if the server gives no list.
    async fn fresh_catalog(&self, list: List) -> Result<Arc<Catalog>, Failure> {
        let known = self.server.catalog();
        self.server.refresh(&[list]).await.or_else(|failure| known.ok_or(failure))
    }

    fn view(&self, catalog: &Catalog, visible: &[String]) -> Arc<LiteTools> {
        LiteTools::current(
            &mut self.view.lock().unwrap_or_else(PoisonError::into_inner),
            &catalog.tools,
            visible,
        )
    }

    /// The whole list in one page.
    async fn list(&self, list: List) -> Result<Verbatim, Failure> {
        // A running server is asked again, as a direct client's would be.
        let catalog = if self.is_running() {
            self.fresh_catalog(list).await?
        } else {
            self.known_catalog(list).await?
        };
        let items = match (list, &self.lite) {
            (List::Tools, Some(visible)) => Verbatim::of(&self.view(&catalog, visible).listed()),
            _ => serde_json::from_str(&format!("[{}]", list.items(&catalog).join(",")))
                .map_err(|_| Failure::new("its cached list is damaged"))?,
        };
        Ok(Verbatim::of(&IndexMap::from_iter([(list.field(), items)])))
    }

    async fn call_lite(
        &self,
        params: Option<Verbatim>,
        visible: &[String],
    ) -> Result<Reply, Failure> {
        let call: ToolCall = params.as_ref().and_then(Verbatim::parse).unwrap_or_default();
        let arguments = call.arguments.unwrap_or_default();
        let mut view = self.view(&*self.known_catalog(List::Tools).await?, visible);
        // The cache may be older than the tool.
        if view.lacks(&call.name, &arguments) {
            view = self.view(&*self.fresh_catalog(List::Tools).await?, visible);
        }
        let (tool, arguments) = match view.step(&call.name, &arguments) {
            Step::Answer(result) => return Ok(Ok(Verbatim::of(&result))),
            Step::Direct => return self.forward("tools/call", params).await,
            Step::Execute(tool, arguments) => (tool, arguments),
        };
        let mut inner =
            IndexMap::from_iter([("name", Verbatim::of(&tool.name)), ("arguments", arguments)]);
        if let Some(meta) = call.meta {
            inner.insert("_meta", meta);
        }
        let result = match self.forward("tools/call", Some(Verbatim::of(&inner))).await? {
            Ok(result) => explained(result, &tool.name, tool),
            Err(error) => Verbatim::of(&tools::failed(tool, &error_text(&error))),
        };
        Ok(Ok(result))
    }
}
