//! The authorisation chapter of the specification, and services that depart from it.

use std::io::Write;
use std::net::TcpListener;

use serde_json::{Value, json};

use super::service::{DESCRIPTION, METADATA, Protected, Waiting, failed_sign_in, sign_in};
use crate::scripted::{Answer, listen, project, remote};
use crate::support::Sandbox;
use crate::{CONFIG, assert_has, assert_lacks};

fn set_oauth(sandbox: &Sandbox, oauth: Value) {
    sandbox.edit(CONFIG, |config| config["mcp"]["far"]["oauth"] = oauth);
}

#[test]
fn the_scope_is_the_challenges_else_the_servers_else_none() {
    let cases = [
        (r#", scope="items""#, json!(["items", "admin"]), Some("items")),
        ("", json!(["read", "write"]), Some("read write")),
        (r#", scope="""#, json!([]), None),
        ("", json!(null), None),
    ];
    for (in_challenge, servers_list, expected) in cases {
        let (far, sandbox) = Protected::in_project();
        far.state().challenge += in_challenge;
        far.state().description["scopes_supported"] = servers_list;
        far.state().metadata["scopes_supported"] = json!(["everything"]);
        assert_eq!(sign_in(&sandbox, "far").get("scope").map(String::as_str), expected);
    }
}

#[test]
fn a_scope_that_was_demanded_is_added_to_those_granted() {
    let (far, sandbox) = Protected::in_project();
    far.state().challenge += r#", scope="read""#;
    sign_in(&sandbox, "far");
    let demand = r#"Bearer error="insufficient_scope", scope="write""#;
    far.answer("/mcp", Answer::new(403, "").with("www-authenticate", demand));
    assert_has(&sandbox.refused("measure"), "mcp-triage login far");
    far.state().overrides.clear();
    assert_eq!(sign_in(&sandbox, "far")["scope"], "read write");
}

#[test]
fn a_page_on_another_origin_needs_no_iss_that_was_not_promised() {
    let (far, sandbox) = Protected::in_project();
    let elsewhere = listen(|_| Answer::new(404, ""));
    far.state().metadata["authorization_endpoint"] = format!("{elsewhere}/agree?tenant=a").into();
    assert_eq!(sign_in(&sandbox, "far")["tenant"], "a");
}

#[test]
fn an_answer_that_may_be_another_issuers_is_neither_used_nor_shown() {
    let (far, sandbox) = Protected::in_project();
    far.state().metadata["authorization_response_iss_parameter_supported"] = true.into();
    for iss in
        [String::new(), "&iss=https://other.test".to_owned(), format!("&iss={}/", far.issuer)]
    {
        for answer in ["code=the-code", "error=ZEBRA&error_description=ZEBRA"] {
            let output = failed_sign_in(&sandbox, &format!("{answer}{iss}"));
            assert_has(&output, &far.issuer);
            assert_lacks(&output, "ZEBRA");
        }
    }
    assert!(far.token_requests().is_empty());
}

#[test]
fn an_error_of_the_right_issuer_is_shown() {
    let (far, sandbox) = Protected::in_project();
    let answer = format!("error=access_denied&error_description=Ask+Pat&iss={}", far.issuer);
    assert_has(&failed_sign_in(&sandbox, &answer), "access_denied: Ask Pat");
}

#[test]
fn the_entrys_headers_go_to_the_servers_origin_alone() {
    let (far, sandbox) = Protected::in_project();
    sandbox.edit(CONFIG, |config| config["mcp"]["far"]["headers"] = json!({ "X-Gate": "open" }));
    let description = Answer::new(200, &far.state().description);
    far.answer("/moved", description);
    far.answer(DESCRIPTION, Answer::new(302, "").with("location", format!("{}/moved", far.issuer)));
    sign_in(&sandbox, "far");
    let state = far.state();
    assert!(state.at_server.iter().all(|request| request.header("x-gate") == "open"));
    assert!(state.at_service.iter().all(|request| request.header("x-gate").is_empty()));
}

#[test]
fn each_version_has_its_own_callback_path() {
    for (version, path) in [(1, "/mcp/oauth/callback"), (2, "/callback")] {
        let (_far, sandbox) = Protected::in_project();
        let asked = sign_in(&sandbox, &format!("far --opencode {version}"));
        assert_eq!(url::Url::parse(&asked["redirect_uri"]).unwrap().path(), path);
    }
}

#[test]
fn version_2_listens_on_the_callback_port_behind_a_redirect_uri() {
    let far = Protected::start();
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let mut entry = remote(&far.url);
    entry["oauth"] =
        json!({ "redirect_uri": "https://tunnel.test/back", "callback_port": address.port() });
    let sandbox = project(json!({ "servers": { "far": entry } }));
    let run =
        Waiting::start(&sandbox, "far --opencode 2").come_back_at(&address.to_string(), "code=c");
    assert_eq!(run.code, Some(0), "{}", run.all());
    assert_eq!(far.token_requests()[0]["redirect_uri"], "https://tunnel.test/back");
}

#[test]
fn the_browsers_last_address_can_be_pasted_after_a_wrong_one() {
    let (far, sandbox) = Protected::in_project();
    let mut waiting = Waiting::start(&sandbox, "far");
    let right = waiting.address_with("code=pasted");
    let lines = format!("\n{}x\n  '{right}#_=_'\r\n", waiting.address_with("code=stale"));
    waiting.process.stdin.as_mut().unwrap().write_all(lines.as_bytes()).unwrap();
    let run = waiting.finish();
    assert_eq!(run.stderr.matches("That is not where this sign-in ends").count(), 1, "{run:?}");
    assert_eq!((run.code, far.token_requests()[0]["code"].as_str()), (Some(0), "pasted"));
}

#[test]
fn the_end_of_input_does_not_end_the_wait() {
    let (_far, sandbox) = Protected::in_project();
    let mut waiting = Waiting::start(&sandbox, "far");
    waiting.process.stdin.take();
    assert_eq!(waiting.come_back_with("code=c").code, Some(0));
}

#[test]
fn a_wrong_issuer_is_refused_with_both_values_and_a_way_on_that_works() {
    let (far, sandbox) = Protected::in_project();
    let named = "https://login.test/3f2504e0-4f89-11d3-9a0c-0305e82c3301";
    far.state().metadata["issuer"] = named.into();
    let output = sandbox.refused("login far");
    assert_has(&output, &format!("should be {}, but its metadata says {named}", far.issuer));
    assert_has(&output, "oauth.auth_server_metadata_url");
    set_oauth(&sandbox, json!({ "auth_server_metadata_url": format!("{}{METADATA}", far.issuer) }));
    sign_in(&sandbox, "far");
}

#[test]
fn the_entrys_client_is_not_shown_to_a_new_issuer() {
    let (far, sandbox) = Protected::in_project();
    set_oauth(&sandbox, json!({ "clientId": "us", "clientSecret": "sesame" }));
    sign_in(&sandbox, "far");
    let other = Protected::start();
    far.state().description["authorization_servers"] = json!([other.issuer]);
    assert_has(&sandbox.refused("login far"), &format!("the server now names {}", other.issuer));
}

#[test]
fn a_fault_before_the_browser_opens_is_named() {
    let huge = " ".repeat(2 << 20);
    let cases = [
        (
            DESCRIPTION,
            Answer::new(200, r#"{"resource": "https://other.test"}"#),
            "as https://other.test",
        ),
        (METADATA, Answer::new(404, ""), "publishes no OAuth metadata"),
        (METADATA, Answer::new(500, "<h1>Try later</h1>"), "HTTP 500: Try later"),
        (METADATA, Answer::new(200, r#"{"issuer": 5}"#), "it is not OAuth metadata"),
        (METADATA, Answer::new(200, "[".repeat(100_000)), "not OAuth metadata"),
        (METADATA, Answer::new(200, huge), "over the limit of 1 MiB"),
        (METADATA, Answer::new(302, "").with("location", METADATA), "redirected more than 10"),
        (METADATA, Answer::new(0, ""), "broke"),
        (
            "/register",
            Answer::new(403, r#"{"error": {"message": "not listed"}}"#),
            "403: not listed",
        ),
        ("/register", Answer::new(200, r#"{"ok": false, "error": "no_apps"}"#), "refused: no_apps"),
        ("/register", Answer::new(201, "{}"), "has no `client_id`"),
    ];
    for (path, answer, cause) in cases {
        let (far, sandbox) = Protected::in_project();
        far.answer(path, answer);
        let output = sandbox.refused("login far");
        assert_has(&output, cause);
        assert_has(&output, "hint:");
    }
}

#[test]
fn metadata_that_cannot_serve_is_refused() {
    let cases = [
        ("authorization_endpoint", json!("file:///page"), "is not a web address"),
        ("token_endpoint", json!(""), "is not a web address"),
        ("code_challenge_methods_supported", json!(["plain"]), "does not offer PKCE"),
        ("registration_endpoint", json!(null), "oauth.clientId"),
    ];
    for (field, value, cause) in cases {
        let (far, sandbox) = Protected::in_project();
        far.state().metadata[field] = value;
        assert_has(&sandbox.refused("login far"), cause);
    }
}

#[test]
fn an_answer_without_a_token_is_named_and_keeps_the_earlier_login() {
    let (far, sandbox) = Protected::in_project();
    sign_in(&sandbox, "far");
    let cases = [
        (200, r#"{"ok": false, "error": "bad_redirect_uri"}"#, "refused: bad_redirect_uri"),
        (200, "error=bad_code&error_description=Too+old", "bad_code: Too old"),
        (200, r#"{"access_token": ""}"#, "has no `access_token`"),
        (200, r#"{"access_token": "a\nb"}"#, "no header can hold"),
        (200, r#"{"access_token": "cut-sho"#, "is not JSON\n"),
        (400, r#"{"error": "invalid_grant\u001b[2J"}"#, "HTTP 400: invalid_grant\u{fffd}"),
        (502, "<html><p>Bad gateway</p></html>", "HTTP 502: Bad gateway"),
    ];
    for (status, body, cause) in cases {
        far.answer("/token", Answer::new(status, body));
        assert_has(&failed_sign_in(&sandbox, "code=the-code"), cause);
    }
    assert_eq!(sandbox.report("measure")["savings"]["far"]["tools"], 2);
}
