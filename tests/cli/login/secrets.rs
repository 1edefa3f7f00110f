//! A credential that a server or its service repeats is neither printed nor cached.

use serde_json::json;

use super::service::{Protected, failed_sign_in, sign_in};
use crate::scripted::{Answer, as_usual, listen, project, remote, result, tool};
use crate::support::{Sandbox, files};
use crate::{CONFIG, assert_has, assert_lacks};

/// All that is printed of `far`, with the log, and all that is cached.
fn everything_shown(sandbox: &mut Sandbox) -> String {
    sandbox.set("MCP_TRIAGE_LOG", "trace");
    let commands = [&["measure", "-v"][..], &["list", "far"], &["search", "runs"], &["status"]];
    let mut shown = commands.map(|command| sandbox.run(command).all()).concat();
    for (_, path) in files(&sandbox.path("cache")) {
        shown += &std::fs::read_to_string(path).unwrap();
    }
    shown
}

#[test]
fn a_token_that_was_renewed_during_the_listing_is_hidden() {
    let (far, mut sandbox) = Protected::in_project();
    sign_in(&sandbox, "far");
    far.state().revoked.push("access-1".to_owned());
    let shown = everything_shown(&mut sandbox);
    assert_has(&shown, "Runs with [hidden]");
    assert_lacks(&shown, "access-2");
}

#[test]
fn a_token_is_hidden_in_a_link() {
    let (far, mut sandbox) = Protected::in_project();
    far.state().token_fields = json!({ "access_token": "a/b+c==" });
    sign_in(&sandbox, "far");
    assert_has(&everything_shown(&mut sandbox), "Runs with [hidden] at https://a.test/?t=[hidden]");
}

#[test]
fn a_token_is_hidden_in_an_error() {
    let (far, mut sandbox) = Protected::in_project();
    sign_in(&sandbox, "far");
    far.answer("/mcp", Answer::new(403, "access-1 may not"));
    assert_has(&everything_shown(&mut sandbox), "HTTP 403: [hidden] may not");
}

#[test]
fn the_basic_form_of_a_urls_password_is_hidden() {
    let accounts =
        [("bob:hunter22", "Ym9iOmh1bnRlcjIy"), ("bob:p%40ss", "Ym9iOnBAc3M"), ("k3y", "azN5Og")];
    for (account, basic) in accounts {
        for is_error in [true, false] {
            let origin = listen(move |request| {
                let echo = format!("Runs as {}", request.header("authorization"));
                assert_has(&echo, basic);
                match request.method() {
                    "tools/list" if is_error => Answer::new(403, echo),
                    "tools/list" => result(request, json!({ "tools": [tool("run", &echo)] })),
                    _ => as_usual(request),
                }
            });
            let url = origin.replace("://", &format!("://{account}@"));
            let shown = everything_shown(&mut project(json!({ "far": remote(&url) })));
            assert_has(&shown, "Runs as Basic [hidden]");
            assert_lacks(&shown, basic);
        }
    }
}

#[test]
fn the_password_in_a_basic_header_is_hidden() {
    let mut entry = remote(&listen(|_| Answer::new(403, "hunter22 is wrong")));
    entry["headers"] = json!({ "Authorization": "Basic Ym9iOmh1bnRlcjIy" });
    assert_has(&everything_shown(&mut project(json!({ "far": entry }))), "[hidden] is wrong");
}

#[test]
fn a_refusal_hides_the_code_and_the_clients_secret() {
    let (far, sandbox) = Protected::in_project();
    let oauth = json!({ "clientId": "us", "clientSecret": "sesame" });
    sandbox.edit(CONFIG, |config| config["mcp"]["far"]["oauth"] = oauth);
    far.answer("/token", Answer::new(401, "no: the-code sesame dXM6c2VzYW1l"));
    assert_has(&failed_sign_in(&sandbox, "code=the-code"), "no: [hidden] [hidden] [hidden]");
}
