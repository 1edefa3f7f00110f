//! The logins that release 0.1 stored, one for each URL.

use serde_json::json;
use sha2::{Digest, Sha256};

use super::service::Protected;
use crate::scripted::{project, remote, works, wrap};
use crate::support::{Sandbox, files};
use crate::{CONFIG, GLOBAL_CONFIG, assert_has};

/// A project with these entries for `far`, and the release's file for a login there.
fn signed_in_by_the_release(far: &Protected, names: &[&str], received_at: u64) -> Sandbox {
    let sandbox = project(names.iter().map(|name| (*name, remote(&far.url))).collect());
    let grant = json!({
        "credentials": {
            "client_id": "old-client",
            "token_response": {
                "access_token": "old-access",
                "token_type": "bearer",
                "expires_in": 3600,
                "refresh_token": "old-refresh",
                "scope": "items",
            },
            "granted_scopes": ["items"],
            "token_received_at": received_at,
            "issuer": far.issuer,
        },
        "client_secret": null,
        "metadata": far.state().metadata,
        "resource": far.url,
        "challenge": null,
    });
    let digest = Sha256::digest(&far.url);
    let name: String = digest[..16].iter().map(|byte| format!("{byte:02x}")).collect();
    sandbox.write(&format!("data/mcp-triage/logins/{name}.json"), grant.to_string());
    sandbox
}

fn now() -> u64 {
    std::time::UNIX_EPOCH.elapsed().unwrap().as_secs()
}

#[test]
fn the_only_entry_with_the_url_keeps_it_when_a_second_is_added() {
    let far = Protected::start();
    let sandbox = signed_in_by_the_release(&far, &["work"], now());
    sandbox.ok("status");
    sandbox.edit(CONFIG, |config| config["mcp"]["home"] = remote(&far.url));
    assert_has(&sandbox.run(&["measure"]).all(), "mcp-triage login home");
    assert_has(&sandbox.ok("list work"), "of_old_access");
}

#[test]
fn an_expired_one_is_renewed_as_its_own_client() {
    let far = Protected::start();
    signed_in_by_the_release(&far, &["work"], now() - 7200).ok("measure");
    let [refresh] = &far.token_requests()[..] else { panic!("not one refresh") };
    let sent = ["client_id", "refresh_token", "resource"].map(|key| refresh[key].as_str());
    assert_eq!(sent, ["old-client", "old-refresh", &far.url]);
}

#[test]
fn two_entries_with_the_url_ask_for_new_ones_even_after_one_is_gone() {
    let far = Protected::start();
    let sandbox = signed_in_by_the_release(&far, &["work", "home"], now());
    let output = sandbox.refused("measure");
    assert_has(&output, "mcp-triage login work");
    assert_has(&output, "mcp-triage login home");
    sandbox.configure(CONFIG, &[], json!({ "mcp": { "home": remote(&far.url) } }));
    assert_has(&sandbox.refused("measure"), "mcp-triage login home");
}

#[test]
fn a_global_command_counts_the_projects_entries_too() {
    let far = Protected::start();
    let sandbox = signed_in_by_the_release(&far, &["work"], now());
    sandbox.configure(GLOBAL_CONFIG, &[], json!({ "mcp": { "home": remote(&far.url) } }));
    assert_has(&sandbox.run(&["enable", "--global"]).all(), "mcp-triage login home");
}

#[test]
fn a_wrapper_keeps_one_that_no_entry_takes() {
    let far = Protected::start();
    let sandbox = signed_in_by_the_release(&far, &[], now());
    assert!(works(&mut wrap(&sandbox, &far.url)));
    assert_eq!(far.callers(), ["old-access"]);
}

#[test]
fn logout_deletes_it() {
    let sandbox = signed_in_by_the_release(&Protected::start(), &["work"], now());
    assert_has(&sandbox.ok("logout work"), "Signed out.");
    assert!(files(&sandbox.path("data")).iter().all(|(name, _)| !name.ends_with(".json")));
}
