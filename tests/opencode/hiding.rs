//! What a request carries. OpenCode does not promise that our hooks take effect, so each release
//! must show it.

use mcp_triage::opencode::Major;
use serde_json::json;

use crate::support::opencode::{Message, PROXY, Step};
use crate::support::{OpenCode, Sandbox, assert_has, assert_lacks, local};
use crate::{CONFIG, after};

const NOTES: [&str; 3] = ["notes_delete_item", "notes_read_item", "notes_write_item"];

#[test]
#[ignore = "needs OpenCode"]
fn no_agent_is_sent_anything_of_a_hidden_server() {
    let agents = json!({
        "plan": { "permission": { "notes_delete_item": "deny" } },
        "loner": { "mode": "primary", "permission": { "task": "deny" } },
    });
    let sandbox = after("enable", &["notes rich"], json!({ "agent": agents }));
    let opencode = OpenCode::new(&sandbox).start();
    let mut requests = opencode.turn([Step::delegate("general", [])]).requests;
    assert!(requests[1].is_from_subagent());
    for agent in ["plan", "loner"] {
        requests.extend(opencode.send(Message::to(agent), []).requests);
    }
    for request in requests {
        assert!(request.offers(PROXY), "{:?}", request.offered());
        // A tool's description, and the server's instructions.
        assert_lacks(&request.text(), "Write one item");
        assert_lacks(&request.text(), "Handle items with care");
    }
}

#[test]
#[ignore = "needs OpenCode"]
fn each_request_extends_the_last_so_that_the_prompt_cache_holds() {
    let sandbox = after("enable", &["notes"], json!({}));
    let opencode = OpenCode::new(&sandbox).start();
    let task = Message { text: "Read item 1 in notes", ..Message::default() };
    let first = opencode.send(task, [Step::proxied("notes_read_item")]);
    let second = opencode.send(Message { session: Some(&first.session), ..Message::default() }, []);
    assert_eq!(first.ran, ["notes_read_item"]);
    for pair in [first.requests, second.requests].concat().windows(2) {
        let [earlier, later] = [0, 1].map(|at| pair[at].0["messages"].as_array().unwrap());
        assert_eq!(earlier[..], later[..earlier.len()]);
        assert_eq!(pair[0].0["tools"], pair[1].0["tools"]);
    }
}

#[test]
#[ignore = "needs OpenCode"]
fn only_what_the_user_chose_stays_in_sight() {
    let sandbox = after("enable", &["notes", "maps", "mail"], json!({}));
    sandbox.ok("mode notes direct");
    sandbox.ok("pin maps_read_item");
    let turn = OpenCode::new(&sandbox).start().turn([]);
    assert_eq!(turn.first_request().server_tools(), [&["maps_read_item"][..], &NOTES].concat());
}

#[test]
#[ignore = "needs OpenCode"]
fn a_users_subagent_keeps_the_server_that_its_rules_name() {
    let clerk = json!({ "mode": "subagent", "permission": { "notes_*": "allow" } });
    let sandbox = after("enable", &["notes", "maps"], json!({ "agent": { "clerk": clerk } }));
    let turn = OpenCode::new(&sandbox).start().turn([Step::delegate("clerk", [])]);
    assert_eq!(turn.subagent_request().unwrap().server_tools(), NOTES);
}

#[test]
#[ignore = "needs OpenCode"]
fn a_server_that_came_after_enable_is_found_without_being_carried() {
    let sandbox = after("enable", &["notes"], json!({}));
    sandbox.commit();
    sandbox.edit(CONFIG, |config| config["mcp"]["ledger"] = local("ledger"));
    let search = Step::proxy(json!({ "search": "write an item to the ledger" }));
    let turn = OpenCode::new(&sandbox).start().turn([search]);
    assert_eq!(turn.first_request().server_tools(), [""; 0]);
    assert_has(&turn.results(), "ledger_write_item");
}

#[test]
#[ignore = "needs OpenCode"]
fn disable_puts_the_tools_back() {
    let sandbox = after("enable", &["notes"], json!({}));
    sandbox.ok("disable");
    assert_eq!(OpenCode::new(&sandbox).start().turn([]).first_request().server_tools(), NOTES);
}

#[test]
#[ignore = "needs OpenCode"]
fn a_server_is_hidden_with_code_mode_the_other_way_round() {
    let mut sandbox = Sandbox::with(&["notes"], json!({}));
    match OpenCode::new(&sandbox).major {
        Major::V1 => sandbox.set("OPENCODE_EXPERIMENTAL_CODE_MODE", "1"),
        Major::V2 => {
            sandbox.edit(CONFIG, |config| config["mcp"]["notes"]["codemode"] = false.into())
        }
    }
    sandbox.ok("enable");
    let turn = OpenCode::new(&sandbox).start().turn([
        Step::proxied("notes_read_item"),
        Step::delegate("notes", [Step::call("notes", "write_item")]),
    ]);
    assert_lacks(&turn.first_request().text(), "Delete one item");
    assert_eq!(turn.ran, ["notes_read_item", "notes_write_item"]);
}
