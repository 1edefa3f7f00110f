//! What a search shows of a tool: a signature that is true, and all of it for its exact name.

use serde_json::{Value, json};

use crate::support::{Client, Sandbox, local};
use crate::{CONFIG, assert_has, assert_lacks};

/// The binary as the plugin runs it, for an agent that may call each tool of some servers.
pub struct Offer {
    pub helper: Client,
    pub tools: Vec<Value>,
    _sandbox: Sandbox,
}

impl Offer {
    pub fn of(servers: Value) -> Self {
        Self::in_sandbox(Sandbox::new(), servers)
    }

    fn in_sandbox(sandbox: Sandbox, servers: Value) -> Self {
        let mut helper = Client::as_opencode("1.19.5", sandbox.command(&["plugin"]));
        let learned = helper.request("triage/learn", json!({ "servers": servers }));
        let by_server = learned["tools"].as_object().unwrap().values();
        let tools = by_server.flat_map(|names| names.as_array().unwrap().clone()).collect();
        Self { helper, tools, _sandbox: sandbox }
    }

    fn step(&mut self, session: &str, arguments: Value) -> Value {
        let question = json!({ "session": session, "tools": self.tools, "arguments": arguments });
        self.helper.request("triage/step", question)
    }

    pub fn search(&mut self, session: &str, query: &str) -> String {
        let answer = self.step(session, json!({ "search": query }));
        answer["text"].as_str().unwrap_or_else(|| panic!("no text in {answer}")).to_owned()
    }

    /// What is added to a text of this kind, which may be nothing.
    pub fn hint(&mut self, session: &str, kind: &str, text: &str) -> String {
        let question =
            json!({ "session": session, "tools": self.tools, "kind": kind, "text": text });
        let answer = self.helper.request("triage/hint", question);
        let hint = answer.get("hint").unwrap_or_else(|| panic!("no hint in {answer}"));
        hint.as_str().unwrap_or_default().to_owned()
    }
}

pub fn tool(name: &str, description: &str, schema: Value) -> Value {
    json!({ "name": name, "description": description, "inputSchema": schema })
}

fn desk(schema: Value) -> Offer {
    let job = tool("handle_job", "Handle a job. It may take a week.", schema);
    Offer::of(json!([{ "name": "desk", "tools": [job], "instructions": "Amounts are in cents." }]))
}

fn nested() -> Value {
    let due = json!({ "type": "string", "description": "A day such as 2027-01-31" });
    json!({ "properties": { "job": { "properties": { "due": due } } } })
}

#[test]
fn a_search_shows_each_branch_of_a_union() {
    let branch =
        |action| json!({ "properties": { "action": { "const": action } }, "required": ["action"] });
    let mut offer = desk(json!({ "oneOf": [branch("launch"), branch("cancel")] }));
    assert_has(&offer.search("a", "handle a job"), "(action: 'launch') or (action: 'cancel')\n");
}

#[test]
fn a_shortened_signature_says_how_to_get_the_rest() {
    let zones = Vec::from_iter((0..200).map(|number| format!("zone-{number}")));
    let mut offer = desk(json!({ "properties": { "zone": { "enum": zones } } }));
    assert_has(&offer.search("a", "handle a job"), "|…) [shortened: search its name for all]");
    assert_has(&offer.search("a", "desk_handle_job"), "zone-199");
}

#[test]
fn a_name_in_any_usual_spelling_gives_the_whole_description_and_schema() {
    let mut offer = desk(nested());
    assert_lacks(&offer.search("a", "handle a job"), "A day such as");
    for name in ["desk_handle_job", "`handle_job`", "desk.handle_job", "mcp__desk__handle_job"] {
        let shown = offer.search("a", name);
        assert_has(&shown, "It may take a week.");
        assert_has(&shown, "A day such as");
    }
}

#[test]
fn a_schema_of_a_megabyte_gives_a_bounded_answer_that_names_what_it_left_out() {
    let essay = json!({ "type": "string", "description": "word ".repeat(200_000) });
    let mut offer = desk(json!({ "properties": { "essay": essay, "id": { "type": "integer" } } }));
    let shown = offer.search("a", "desk_handle_job");
    assert_has(&shown, "[Left out, as the schema is too long to show: essay]");
    assert_has(&shown, "(essay?: string, id?: integer)");
    assert!(shown.len() < 1000, "{shown}");
}

#[test]
fn a_recursive_schema_is_given_whole_by_its_reference() {
    let node = json!({ "properties": { "next": { "$ref": "#/$defs/Node" } } });
    let mut offer = desk(json!({ "$ref": "#/$defs/Node", "$defs": { "Node": node } }));
    assert_has(&offer.search("a", "handle a job"), "[shortened");
    assert_has(&offer.search("a", "desk_handle_job"), &format!("$defs: {{\"Node\":{node}}}"));
}

#[test]
fn any_keys_are_shown_though_opencode_1_has_closed_the_schema() {
    let with_other_keys = |schema: Value| {
        json!([tool("set_labels", "Set labels.", json!({ "additionalProperties": schema }))])
    };
    let sandbox = Sandbox::new();
    let catalog = json!({ "tools": with_other_keys(json!({ "type": "string" })) });
    sandbox.write("desk.json", catalog.to_string());
    let words = format!("desk catalog={}", sandbox.path("desk.json").display());
    sandbox.configure(CONFIG, &[&words], json!({}));
    sandbox.ok("enable");
    let live =
        json!([{ "name": "desk", "entry": local(&words), "tools": with_other_keys(false.into()) }]);
    assert_has(&Offer::in_sandbox(sandbox, live).search("a", "set labels"), "([any key]: string)");
}

#[test]
fn each_name_that_is_shown_calls_its_own_tool() {
    let tools = ["status", "git_status"].map(|name| tool(name, "Show the state.", json!({})));
    let mut offer = Offer::of(json!([{ "name": "git", "tools": tools }]));
    let shown = offer.search("a", "show the state");
    let names = shown.lines().filter_map(|line| line.strip_suffix(": Show the state."));
    let call = |name| offer.step("a", json!({ "tool": name }))["call"]["name"].to_string();
    let mut called: Vec<String> = names.map(call).collect();
    called.sort();
    assert_eq!(called, [r#""git_git_status""#, r#""git_status""#]);
}

#[test]
fn a_servers_instructions_come_once_in_each_session() {
    let mut offer = desk(nested());
    let told = ["a", "a", "b"].map(|session| offer.search(session, "job").contains("in cents"));
    assert_eq!(told, [true, false, true]);
}

#[test]
fn a_session_that_has_lost_its_start_is_told_the_instructions_again() {
    let mut offer = desk(nested());
    offer.search("a", "job");
    offer.helper.request("triage/forget", json!({ "session": "a" }));
    assert_has(&offer.search("a", "job"), "Instructions of desk: Amounts are in cents.");
}
