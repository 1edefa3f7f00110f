//! Tokens stay alive.

use serde_json::{Value, json};

use super::service::{Protected, sign_in};
use crate::assert_has;
use crate::scripted::{Answer, works, wrap};
use crate::support::Sandbox;

/// After a `login --url` whose token came with these fields.
fn signed_in(far: &Protected, token_fields: Value) -> Sandbox {
    let sandbox = Sandbox::new();
    far.state().token_fields = token_fields;
    sign_in(&sandbox, &format!("--url {}", far.url));
    far.state().token_fields = json!({});
    sandbox
}

/// Makes the stored token two hours older.
fn wait_two_hours(sandbox: &Sandbox) {
    let files = crate::support::files(&sandbox.path("data"));
    let (name, _) = files.iter().find(|(name, _)| name.ends_with(".json")).unwrap();
    sandbox.edit(&format!("data/{name}"), |grant| {
        let issued_at = &mut grant["tokens"]["issued_at"];
        *issued_at = (issued_at.as_u64().unwrap() - 7200).into();
    });
}

fn first_error(sandbox: &Sandbox, far: &Protected) -> String {
    wrap(sandbox, &far.url).greeting["error"]["message"].to_string()
}

#[test]
fn an_expired_token_is_renewed_though_the_server_would_take_it() {
    for lifetime in [json!(3600), json!("3600"), json!(3599.5)] {
        let far = Protected::start();
        let sandbox = signed_in(&far, json!({ "expires_in": lifetime }));
        wait_two_hours(&sandbox);
        assert!(works(&mut wrap(&sandbox, &far.url)));
        assert_eq!(far.callers(), ["access-2"], "{lifetime}");
    }
}

#[test]
fn a_token_with_time_left_or_no_usable_lifetime_is_kept() {
    for lifetime in [json!(86_400), json!(1e30), json!(-1), json!("never"), json!(null)] {
        let far = Protected::start();
        let sandbox = signed_in(&far, json!({ "expires_in": lifetime }));
        wait_two_hours(&sandbox);
        assert!(works(&mut wrap(&sandbox, &far.url)));
        assert_eq!(far.callers(), ["access-1"], "{lifetime}");
    }
}

#[test]
fn two_processes_share_the_renewal_of_a_rejected_token() {
    let far = Protected::start();
    let sandbox = signed_in(&far, json!({}));
    let mut clients = [wrap(&sandbox, &far.url), wrap(&sandbox, &far.url)];
    far.state().revoked.push("access-1".to_owned());
    let calls =
        clients.each_mut().map(|client| client.begin("tools/call", json!({ "name": "run" })));
    for (client, call) in clients.iter_mut().zip(calls) {
        assert_eq!(client.finish(call)["content"][0]["text"], "ran");
    }
    assert_eq!(far.token_requests().len(), 2);
}

#[test]
fn a_refresh_names_the_resource_as_the_sign_in_did() {
    for ending in ["", "/", "/mcp/"] {
        let far = Protected::start();
        let resource = far.url.replace("/mcp", ending);
        far.state().description["resource"] = resource.clone().into();
        let sandbox = signed_in(&far, json!({}));
        far.state().revoked.push("access-1".to_owned());
        assert!(works(&mut wrap(&sandbox, &far.url)));
        let named = far.token_requests().into_iter().map(|form| form["resource"].clone());
        assert_eq!(Vec::from_iter(named), [&*resource; 2]);
    }
}

#[test]
fn a_refresh_token_that_is_not_replaced_is_kept() {
    let far = Protected::start();
    let sandbox = signed_in(&far, json!({}));
    far.state().token_fields = json!({ "refresh_token": null });
    for token in ["access-1", "access-2"] {
        far.state().revoked.push(token.to_owned());
        assert!(works(&mut wrap(&sandbox, &far.url)));
    }
    assert_eq!(far.token_requests()[2]["refresh_token"], "refresh-1");
}

#[test]
fn a_refused_renewal_asks_for_a_login_with_the_reason() {
    let far = Protected::start();
    let sandbox = signed_in(&far, json!({ "expires_in": 3600 }));
    wait_two_hours(&sandbox);
    let refusal = json!({ "error": "invalid_grant", "error_description": "refresh-1 is revoked" });
    far.answer("/token", Answer::new(400, refusal));
    let message = first_error(&sandbox, &far);
    assert_has(&message, "run `mcp-triage login");
    assert_has(&message, "invalid_grant: [hidden] is revoked");
}

#[test]
fn an_outage_of_the_service_does_not_end_the_login() {
    let far = Protected::start();
    let sandbox = signed_in(&far, json!({}));
    far.state().revoked.push("access-1".to_owned());
    far.answer("/token", Answer::new(503, "down for repairs"));
    assert_has(&first_error(&sandbox, &far), "HTTP 503: down for repairs; try again");
    far.state().overrides.clear();
    assert!(works(&mut wrap(&sandbox, &far.url)));
}

#[test]
fn a_token_may_come_as_a_form() {
    let far = Protected::start();
    far.answer("/token", Answer::new(200, "access_token=from-a-form&scope=repo"));
    assert!(works(&mut wrap(&signed_in(&far, json!({})), &far.url)));
    assert_eq!(far.callers(), ["from-a-form"]);
}
