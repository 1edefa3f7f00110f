//! A login belongs to one entry, and so does what its account sees.

use serde_json::json;

use super::service::{Protected, sign_in};
use crate::scripted::{project, remote, works, wrap};
use crate::support::{Client, Sandbox};
use crate::{CONFIG, assert_has, assert_lacks};

fn work_and_home() -> (Protected, Sandbox) {
    let far = Protected::start();
    let sandbox = project(json!({ "work": remote(&far.url), "home": remote(&far.url) }));
    (far, sandbox)
}

#[test]
fn two_entries_with_one_url_call_with_their_own_accounts() {
    let (far, sandbox) = work_and_home();
    sign_in(&sandbox, "work");
    sign_in(&sandbox, "home");
    sandbox.ok("enable --no-plugin --mode proxy");
    let mut client = Client::start(sandbox.command(&["serve"]));
    for tool in ["work_run", "home_run"] {
        assert_eq!(client.ask("mcp_proxy", json!({ "tool": tool })), "ran");
    }
    assert_eq!(far.callers(), ["access-1", "access-2"]);
}

#[test]
fn each_entry_shows_the_tools_of_its_own_account() {
    let (_far, sandbox) = work_and_home();
    sign_in(&sandbox, "work");
    assert_lacks(&sandbox.run(&["list", "home"]).all(), "of_access_1");
    sign_in(&sandbox, "home");
    assert_has(&sandbox.ok("list work"), "of_access_1");
    assert_has(&sandbox.ok("list home"), "of_access_2");
}

#[test]
fn the_accounts_that_opencode_has_signed_in_stay_apart_too() {
    let (far, sandbox) = work_and_home();
    let entry = |token: &str| json!({ "serverUrl": far.url, "tokens": { "accessToken": token } });
    let store = json!({ "work": entry("first-1"), "home": entry("second-2") });
    sandbox.write("data/opencode/mcp-auth.json", store.to_string());
    sandbox.ok("measure");
    assert_has(&sandbox.ok("list work"), "of_first_1");
    assert_has(&sandbox.ok("list home"), "of_second_2");
}

#[test]
fn status_names_each_entrys_own_login() {
    let (_far, sandbox) = work_and_home();
    sandbox.refused("measure");
    let output = sandbox.ok("status");
    assert_has(&output, "mcp-triage login work");
    assert_has(&output, "mcp-triage login home");
}

#[test]
fn logout_ends_one_login_with_its_catalog() {
    let (_far, sandbox) = work_and_home();
    sign_in(&sandbox, "work");
    sign_in(&sandbox, "home");
    sandbox.ok("logout work");
    assert_lacks(&sandbox.run(&["list", "work"]).all(), "of_access");
    assert_has(&sandbox.run(&["measure"]).all(), "mcp-triage login work");
    assert_has(&sandbox.ok("list home"), "of_access_2");
}

#[test]
fn a_login_does_not_follow_its_entry_to_another_url() {
    let (far, sandbox) = Protected::in_project();
    let other = Protected::start();
    sign_in(&sandbox, "far");
    sandbox.replace(CONFIG, &far.url, &other.url);
    assert_has(&sandbox.refused("measure"), "mcp-triage login far");
}

#[test]
fn the_login_of_a_url_is_not_an_entrys() {
    let (far, sandbox) = Protected::in_project();
    sign_in(&sandbox, &format!("--url {}", far.url));
    assert_has(&sandbox.refused("measure"), "mcp-triage login far");
    sign_in(&sandbox, "far");
    assert!(works(&mut wrap(&sandbox, &far.url)));
    assert_eq!(far.callers(), ["access-1"]);
}

#[test]
fn the_login_of_a_url_borrows_the_client_of_the_entry_that_has_it() {
    let (far, sandbox) = Protected::in_project();
    sandbox.edit(CONFIG, |config| config["mcp"]["far"]["oauth"] = json!({ "clientId": "ours" }));
    assert_eq!(sign_in(&sandbox, &format!("--url {}", far.url))["client_id"], "ours");
}

#[test]
fn a_new_account_does_not_go_on_in_the_session_of_the_last() {
    let (far, sandbox) = Protected::in_project();
    let target = format!("--url {}", far.url);
    sign_in(&sandbox, &target);
    let mut client = wrap(&sandbox, &far.url);
    assert!(works(&mut client));
    sign_in(&sandbox, &target);
    assert!(works(&mut client));
    let state = far.state();
    let calls = state.at_server.iter().filter(|request| request.method() == "tools/call");
    let sessions: Vec<&str> = calls.map(|call| call.header("mcp-session-id")).collect();
    assert_ne!(sessions[0], sessions[1]);
}

#[test]
fn a_running_wrapper_sees_a_logout() {
    let (far, sandbox) = Protected::in_project();
    sign_in(&sandbox, &format!("--url {}", far.url));
    let mut client = wrap(&sandbox, &far.url);
    assert!(works(&mut client));
    sandbox.ok(&format!("logout --url {}", far.url));
    assert_has(&client.call("run", json!({})).to_string(), "mcp-triage login");
}
