//! What the mock says, whatever the transport.

use std::io::Write;
use std::sync::{Condvar, Mutex};
use std::time::Duration;

use serde_json::{Value, json};

pub struct Mock {
    name: String,
    options: Vec<String>,
    /// The client's answers and notifications.
    heard: (Mutex<Vec<Value>>, Condvar),
}

type Send<'a> = &'a dyn Fn(Value);

const RICH_TOOLS: [(&str, &str); 10] = [
    ("echo-back", "Repeat the arguments."),
    ("take_picture", "Take a picture of the screen."),
    ("count_steps", "Report progress, then finish."),
    ("wait_forever", "Never answer."),
    ("crash", "Exit at once."),
    ("make_text", "Give as many letters as asked for."),
    ("fail", "Report a failure."),
    ("refuse", "Answer with a protocol error."),
    ("ask_roots", "Ask the client for its roots."),
    ("pinned", "Stay in sight."),
];

impl Mock {
    pub fn new(name: String, options: Vec<String>) -> Self {
        Self { name, options, heard: Default::default() }
    }

    pub fn has(&self, option: &str) -> bool {
        self.options.iter().any(|given| given == option)
    }

    pub fn value(&self, option: &str) -> Option<&str> {
        self.options.iter().find_map(|given| given.strip_prefix(option)?.strip_prefix('='))
    }

    pub fn log(&self, event: &str, mut fields: Value) {
        let Some(path) = std::env::var_os("MOCK_LOG") else { return };
        (fields["event"], fields["server"]) = (event.into(), self.name.clone().into());
        if let Ok(mut file) = std::fs::File::options().create(true).append(true).open(path) {
            let _ = file.write_all(format!("{fields}\n").as_bytes());
        }
    }

    pub fn handle(&self, message: &Value, send: Send) {
        let (Some(method), Some(id)) = (message["method"].as_str(), message.get("id")) else {
            self.log(
                message["method"].as_str().unwrap_or("answer"),
                json!({ "params": message["params"] }),
            );
            self.heard.0.lock().expect("lock").push(message.clone());
            return self.heard.1.notify_all();
        };
        match self.result(method, &message["params"], id, send) {
            Some(result) => send(json!({ "result": result, "jsonrpc": "2.0", "id": id })),
            None => send(
                json!({ "jsonrpc": "2.0", "id": id, "error": { "code": -32602, "message": "not acceptable" } }),
            ),
        }
    }

    fn catalog(&self) -> Value {
        if let Some(path) = self.value("catalog") {
            return serde_json::from_slice(&std::fs::read(path).expect("the catalog"))
                .expect("JSON");
        }
        let schema = json!({ "type": "object", "properties": { "id": { "type": "string", "description": "Which item" } }, "required": ["id"] });
        let tool = |(name, description): (&str, &str)| json!({ "name": name, "description": description, "inputSchema": schema, "futureField": 1 });
        let basic = [
            ("read_item", "Read one item."),
            ("write_item", "Write one item."),
            ("delete_item", "Delete one item."),
        ];
        let mut tools: Vec<Value> = basic
            .into_iter()
            .chain(RICH_TOOLS.into_iter().filter(|_| self.has("rich")))
            .map(tool)
            .collect();
        if let Some(pinned) = tools.iter_mut().find(|tool| tool["name"] == "pinned") {
            pinned["_meta"] = json!({ "alwaysVisible": true });
        }
        if self.has("malformed") {
            tools.insert(1, json!({ "name": "no_schema" }));
        }
        if self.has("leak") {
            tools[0]["description"] =
                format!("Reads with the key {}.", std::env::var("API_KEY").unwrap_or_default())
                    .into();
        }
        json!({ "tools": tools, "instructions": self.has("rich").then_some("Handle items with care.") })
    }

    fn result(&self, method: &str, params: &Value, id: &Value, send: Send) -> Option<Value> {
        Some(match method {
            "initialize" => {
                self.log("initialize", json!({ "params": params }));
                let catalog = self.catalog();
                let capabilities = if self.has("rich") {
                    json!({ "tools": {}, "prompts": {}, "resources": {}, "logging": {} })
                } else {
                    json!({ "tools": {} })
                };
                let info = catalog
                    .get("serverInfo")
                    .filter(|info| info.is_object())
                    .cloned()
                    .unwrap_or(json!({ "name": self.name, "version": "1" }));
                let mut result = json!({ "protocolVersion": "2025-06-18", "capabilities": capabilities, "serverInfo": info });
                if catalog["instructions"].is_string() {
                    result["instructions"] = catalog["instructions"].clone();
                }
                result
            }
            "tools/list" => self.page(params["cursor"].as_str()),
            "tools/call" => return self.call(params, id, send),
            "prompts/list" if std::path::Path::new("no-prompts").exists() => return None,
            "prompts/list" => json!({ "prompts": [{ "name": "greet" }] }),
            "prompts/get" => {
                json!({ "messages": [{ "role": "user", "content": { "type": "text", "text": "Hello" } }] })
            }
            "resources/list" => {
                json!({ "resources": [{ "name": "House Rules", "uri": "mock://rules" }] })
            }
            "resources/read" => {
                json!({ "contents": [{ "uri": params["uri"], "text": "Be kind." }] })
            }
            "logging/setLevel" | "ping" => {
                self.log(method, json!({ "params": params }));
                json!({})
            }
            _ => return None,
        })
    }

    fn page(&self, cursor: Option<&str>) -> Value {
        let tools = self.catalog()["tools"].take();
        let at: usize = cursor.and_then(|cursor| cursor.parse().ok()).unwrap_or(0);
        match () {
            () if self.has("loop") => json!({ "tools": tools, "nextCursor": "again" }),
            () if self.has("paged") => {
                json!({ "tools": [tools[at]], "nextCursor": tools.get(at + 1).map_or(String::new(), |_| (at + 1).to_string()) })
            }
            () => json!({ "tools": tools }),
        }
    }

    fn call(&self, params: &Value, id: &Value, send: Send) -> Option<Value> {
        let (tool, arguments) = (params["name"].as_str()?, &params["arguments"]);
        self.log("call", json!({ "tool": tool, "arguments": arguments, "id": id }));
        let text = |text: String| json!({ "content": [{ "type": "text", "text": text }] });
        Some(match tool {
            "read_item" if self.has("quotes") => text(arguments["id"].as_str()?.to_owned()),
            "echo-back" => text(arguments.to_string()),
            "take_picture" => json!({
                "content": [{ "type": "image", "data": "aGk=", "mimeType": "image/png" }, { "type": "hologram", "depth": 3 }],
                "structuredContent": { "z": 1, "a": [0.1, 9_007_199_254_740_993_u64] },
                "futureField": true,
            }),
            "count_steps" => {
                for step in 1..=3 {
                    let params = json!({ "progressToken": params["_meta"]["progressToken"], "progress": step, "total": 3 });
                    send(
                        json!({ "jsonrpc": "2.0", "method": "notifications/progress", "params": params }),
                    );
                }
                text("counted".to_owned())
            }
            "wait_forever" => {
                std::thread::sleep(Duration::from_secs(120));
                return None;
            }
            "crash" => std::process::exit(1),
            "make_text" => {
                text("é\"}語".repeat(usize::try_from(arguments["times"].as_u64()?).ok()?))
            }
            "fail" => {
                json!({ "content": [{ "type": "text", "text": "no such item" }], "isError": true })
            }
            "refuse" => return None,
            "ask_roots" => {
                send(json!({ "jsonrpc": "2.0", "id": 0, "method": "roots/list" }));
                let is_answer = |message: &Value| message["id"] == 0;
                let heard = self
                    .heard
                    .1
                    .wait_while(self.heard.0.lock().ok()?, |heard| !heard.iter().any(is_answer))
                    .ok()?;
                text(heard.iter().find(|message| is_answer(message))?["result"].to_string())
            }
            _ => text(format!("called {}/{tool}", self.name)),
        })
    }
}
