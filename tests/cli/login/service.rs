//! A server behind OAuth, its sign-in service on another origin, and a user who agrees.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, ChildStderr, Stdio};
use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::{Value, json};
use url::{Url, form_urlencoded};

use crate::scripted::{Answer, Request, as_usual, listen, project, remote, result, tool};
use crate::support::{Run, Sandbox};

pub type Form = HashMap<String, String>;

pub const DESCRIPTION: &str = "/.well-known/oauth-protected-resource/mcp";
pub const METADATA: &str = "/.well-known/oauth-authorization-server";

/// What the two say and what they have heard. Tokens are `access-1`, `refresh-1`, and so on.
#[derive(Default)]
pub struct State {
    pub challenge: String,
    pub description: Value,
    pub metadata: Value,
    /// Fields that are added to each answer with a token.
    pub token_fields: Value,
    /// What a path answers in place of the usual.
    pub overrides: HashMap<&'static str, Answer>,
    /// The tokens that get a 401.
    pub revoked: Vec<String>,
    pub at_server: Vec<Request>,
    pub at_service: Vec<Request>,
    issued: usize,
}

pub struct Protected {
    pub url: String,
    pub issuer: String,
    state: Arc<Mutex<State>>,
}

impl Protected {
    pub fn start() -> Self {
        let state = Arc::new(Mutex::new(State::default()));
        let (for_server, for_service) = (Arc::clone(&state), Arc::clone(&state));
        let origin = listen(move |request| for_server.lock().unwrap().answer_as_server(request));
        let issuer = listen(move |request| for_service.lock().unwrap().answer_as_service(request));
        let url = format!("{origin}/mcp");
        *state.lock().unwrap() = State {
            challenge: format!(r#"Bearer resource_metadata="{origin}{DESCRIPTION}""#),
            description: json!({ "resource": url, "authorization_servers": [issuer] }),
            metadata: json!({
                "issuer": issuer,
                "authorization_endpoint": format!("{issuer}/agree"),
                "token_endpoint": format!("{issuer}/token"),
                "registration_endpoint": format!("{issuer}/register"),
                "code_challenge_methods_supported": ["S256"],
            }),
            token_fields: json!({}),
            ..State::default()
        };
        Self { url, issuer, state }
    }

    /// With a project in which it is the entry `far`.
    pub fn in_project() -> (Self, Sandbox) {
        let far = Self::start();
        let sandbox = project(json!({ "far": remote(&far.url) }));
        (far, sandbox)
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn answer(&self, path: &'static str, answer: Answer) {
        self.state().overrides.insert(path, answer);
    }

    pub fn token_requests(&self) -> Vec<Form> {
        let state = self.state();
        let requests = state.at_service.iter().filter(|request| request.path == "/token");
        requests.map(|request| form_of(&request.text)).collect()
    }

    /// The token of each call.
    pub fn callers(&self) -> Vec<String> {
        let state = self.state();
        let calls = state.at_server.iter().filter(|request| request.method() == "tools/call");
        calls.map(|call| token_of(call).to_owned()).collect()
    }
}

fn form_of(text: &str) -> Form {
    form_urlencoded::parse(text.as_bytes()).into_owned().collect()
}

fn token_of(request: &Request) -> &str {
    request.header("authorization").strip_prefix("Bearer ").unwrap_or_default()
}

impl State {
    /// Each token sees a tool of its own, such as `of_access_1`.
    fn answer_as_server(&mut self, request: &Request) -> Answer {
        self.at_server.push(request.clone());
        let token = token_of(request);
        match request.path.as_str() {
            path if self.overrides.contains_key(path) => self.overrides[path].clone(),
            DESCRIPTION => Answer::new(200, &self.description),
            "/mcp" if token.is_empty() || self.revoked.iter().any(|revoked| revoked == token) => {
                Answer::new(401, "").with("www-authenticate", &self.challenge)
            }
            "/mcp" if request.method() == "tools/list" => {
                let in_link: String = form_urlencoded::byte_serialize(token.as_bytes()).collect();
                let tools = [
                    tool("run", &format!("Runs with {token} at https://a.test/?t={in_link}")),
                    tool(&format!("of_{}", token.replace('-', "_")), "Is the account's own."),
                ];
                result(request, json!({ "tools": tools }))
            }
            "/mcp" => as_usual(request),
            _ => Answer::new(404, ""),
        }
    }

    fn answer_as_service(&mut self, request: &Request) -> Answer {
        self.at_service.push(request.clone());
        match request.path.as_str() {
            path if self.overrides.contains_key(path) => self.overrides[path].clone(),
            METADATA => Answer::new(200, &self.metadata),
            "/register" => Answer::new(201, json!({ "client_id": "registered" })),
            "/token" => {
                self.issued += 1;
                let mut fields = json!({
                    "access_token": format!("access-{}", self.issued),
                    "refresh_token": format!("refresh-{}", self.issued),
                });
                let more = self.token_fields.as_object().unwrap().clone();
                fields.as_object_mut().unwrap().extend(more);
                Answer::new(200, fields)
            }
            _ => Answer::new(404, ""),
        }
    }
}

/// A `login` that waits for the browser.
pub struct Waiting {
    /// The query of the sign-in page.
    pub asked: Form,
    pub process: Child,
    stderr: BufReader<ChildStderr>,
}

impl Waiting {
    /// `target` is what follows `login`.
    pub fn start(sandbox: &Sandbox, target: &str) -> Self {
        let mut command = sandbox.command(&["login"]);
        command.args(target.split(' ')).env("BROWSER", "true");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut process = command.spawn().unwrap();
        let mut stderr = BufReader::new(process.stderr.take().unwrap());
        let mut said = String::new();
        let page = loop {
            let start = said.len();
            assert!(stderr.read_line(&mut said).unwrap() > 0, "no page in: {said}");
            if said[start..].starts_with("http") {
                break Url::parse(said[start..].trim()).unwrap();
            }
        };
        Self { asked: form_of(page.query().unwrap()), process, stderr }
    }

    /// Where the service sends the browser, with this query and the right `state`.
    pub fn address_with(&self, query: &str) -> String {
        format!("{}?{query}&state={}", self.asked["redirect_uri"], self.asked["state"])
    }

    pub fn come_back_with(self, query: &str) -> Run {
        let address = Url::parse(&self.address_with(query)).unwrap();
        self.come_back_at(address.authority(), query)
    }

    pub fn come_back_at(self, host_and_port: &str, query: &str) -> Run {
        let address = Url::parse(&self.address_with(query)).unwrap();
        let mut browser = TcpStream::connect(host_and_port).unwrap();
        write!(browser, "GET {} HTTP/1.1\r\n\r\n", &address[url::Position::BeforePath..]).unwrap();
        self.finish()
    }

    pub fn finish(mut self) -> Run {
        let mut stderr = String::new();
        self.stderr.read_to_string(&mut stderr).unwrap();
        let output = self.process.wait_with_output().unwrap();
        Run {
            code: output.status.code(),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr,
        }
    }
}

/// Signs in, and gives the query of the sign-in page.
#[track_caller]
pub fn sign_in(sandbox: &Sandbox, target: &str) -> Form {
    let waiting = Waiting::start(sandbox, target);
    let asked = waiting.asked.clone();
    let run = waiting.come_back_with("code=the-code");
    assert_eq!(run.code, Some(0), "{}", run.all());
    asked
}

/// What a sign-in prints that fails after the browser has come back with this query.
#[track_caller]
pub fn failed_sign_in(sandbox: &Sandbox, query: &str) -> String {
    let run = Waiting::start(sandbox, "far").come_back_with(query);
    assert_eq!(run.code, Some(1), "{}", run.all());
    run.all()
}
