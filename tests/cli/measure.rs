use serde_json::{Value, json};

use crate::support::Sandbox;
use crate::{CONFIG, assert_has, assert_lacks};

#[test]
fn it_counts_only_what_opencode_sends() {
    let sandbox = Sandbox::new();
    let tool = json!({ "name": "a.b", "title": "Unsent", "description": "é", "inputSchema": { "type": "object" }, "outputSchema": { "type": "object" } });
    sandbox.write(
        "tools.json",
        json!({ "tools": [tool, { "name": "denied", "inputSchema": {} }] }).to_string(),
    );
    sandbox.configure(
        CONFIG,
        &["small catalog=../tools.json", "large rich"],
        json!({ "tools": { "small_denied": false } }),
    );
    let sent = r#"{"type":"function","function":{"name":"small_a_b","description":"é","parameters":{"type":"object","properties":{},"additionalProperties":false}}},"#;
    let report = sandbox.report("measure");
    let tokens = tiktoken_rs::o200k_base().unwrap().encode_ordinary(sent).len();
    assert_eq!(
        report["savings"]["small"],
        json!({ "tools": 1, "chars": sent.chars().count(), "tokensEst": tokens })
    );
    assert_eq!(
        report["savings"].as_object().unwrap().keys().collect::<Vec<_>>(),
        ["large", "small"]
    );

    // The same net figure before, during and after enable. One tool asks to stay in sight.
    let saved = report["total"]["tokensEst"].as_i64().unwrap()
        - report["net"]["remaining"]["tokens"].as_i64().unwrap()
        - report["net"]["overhead"]["tokens"].as_i64().unwrap();
    for command in ["measure", "enable", "status"] {
        assert_eq!(sandbox.report(command)["tokensSaved"], saved, "{command}");
    }
}

#[test]
fn each_misbehaving_server_has_a_count_or_a_reason() {
    let working = [
        "junk junk",
        "paged paged",
        "loop loop",
        "noisy noisy",
        "odd malformed",
        "family family stubborn",
    ];
    let missing =
        json!({ "mcp": { "missing": { "type": "local", "command": ["no-such-program"] } } });
    let sandbox = Sandbox::with(&[&working[..], &["hang hang", "exit exit"]].concat(), missing);
    let run = sandbox.run(&["measure", "--json", "--timeout=5"]);
    assert_eq!(sandbox.survivors(), [""; 0]);
    let report: Value = serde_json::from_str(&run.stdout).unwrap();
    let counts: Vec<_> = report["savings"]
        .as_object()
        .unwrap()
        .values()
        .map(|row| row["tools"].as_u64().unwrap())
        .collect();
    assert_eq!((run.code, counts), (Some(1), vec![3; 6]));
    let failures = json!({ "exit": "it exited with status 3", "hang": "no answer within 5 s", "missing": "`no-such-program` was not found" });
    assert_eq!(report["failures"], failures);
}

#[test]
#[cfg(unix)]
fn no_process_outlives_an_interrupt() {
    use crate::support::wait_until;

    for signal in ["INT", "TERM"] {
        let sandbox = Sandbox::with(&["stuck family hang"], json!({}));
        let mut child =
            sandbox.command(&["measure"]).stdout(std::process::Stdio::null()).spawn().unwrap();
        wait_until("the descendants start", || sandbox.events("descendant").len() == 2);
        sandbox.signal(signal, child.id());
        assert_eq!(child.wait().unwrap().code(), Some(130));
        assert_eq!(sandbox.survivors(), [""; 0]);
    }
}

#[test]
fn a_secret_that_a_server_repeats_is_masked_everywhere() {
    let sandbox = Sandbox::with(&["exit exit", "leak leak"], json!({}));
    sandbox.edit(CONFIG, |config| {
        ["exit", "leak"]
            .iter()
            .for_each(|name| config["mcp"][name]["environment"] = json!({ "API_KEY": "huntertwo" }))
    });
    assert_lacks(&sandbox.run(&["measure"]).all(), "was refused");
    let output = sandbox.run(&["measure", "--verbose"]).all()
        + &sandbox.ok("enable")
        + &sandbox.ok("list leak");
    assert_has(&output, "error: the key [hidden] was refused");
    assert_has(&output, "Reads with the key [hidden].");
    assert_lacks(&output, "huntertwo");
    for entry in walkdir::WalkDir::new(&sandbox.root)
        .into_iter()
        .map(Result::unwrap)
        .filter(|entry| entry.file_type().is_file())
    {
        let copies = std::fs::read_to_string(entry.path()).unwrap().matches("huntertwo").count();
        assert_eq!(
            copies,
            if entry.path().ends_with(CONFIG) { 2 } else { 0 },
            "{:?}",
            entry.path()
        );
    }
}

#[test]
fn remote_servers_are_reached_over_http_and_then_sse() {
    let sandbox = Sandbox::new();
    let (new, old) = (
        sandbox.listen("new http paged malformed token=t0k3n"),
        sandbox.listen("old sse rich token=t0k3n"),
    );
    let remote = |url: &str| json!({ "type": "remote", "url": url, "oauth": false, "headers": { "Authorization": "Bearer t0k3n" } });
    sandbox.configure(
        CONFIG,
        &[],
        json!({ "mcp": { "new": remote(&new.url), "old": remote(&old.url) } }),
    );
    let report = sandbox.report("measure");
    assert_eq!(
        (&report["savings"]["new"]["tools"], &report["savings"]["old"]["tools"]),
        (&json!(3), &json!(13)),
        "{report}"
    );

    sandbox.replace(CONFIG, "t0k3n", "wrong");
    drop(old);
    let output = sandbox.refused("measure --verbose");
    assert_has(&output, "new: HTTP 401");
    assert_has(&output, "old failed: cannot reach 127.0.0.1");
    assert_lacks(&output, "/mcp");
}

#[test]
fn a_stored_token_is_used_only_for_its_own_url_and_never_rewritten() {
    for transport in ["http", "sse"] {
        let sandbox = Sandbox::new();
        let server = sandbox.listen(&format!("crm {transport} token=stored"));
        sandbox.configure(
            CONFIG,
            &[],
            json!({ "mcp": { "crm": { "type": "remote", "url": server.url } } }),
        );
        let store = |url: &str, expires: u64| {
            let tokens =
                json!({ "accessToken": "stored", "refreshToken": "r", "expiresAt": expires });
            let text =
                json!({ "broken": 1, "crm": { "serverUrl": url, "tokens": tokens } }).to_string();
            sandbox.write("data/opencode/mcp-auth.json", &text);
            text
        };
        for (url, expires) in
            [(format!("{}/other", server.url), 9_999_999_999), (server.url.clone(), 1)]
        {
            store(&url, expires);
            assert_has(&sandbox.refused("measure"), "mcp-triage login crm");
            assert!(sandbox.events("http").iter().all(|event| event["authorization"].is_null()));
        }
        let stored = store(&server.url, 9_999_999_999);
        assert_eq!(sandbox.report("measure")["savings"]["crm"]["tools"], 3);
        assert_eq!(sandbox.read("data/opencode/mcp-auth.json"), stored);
        assert_has(&sandbox.ok("enable --no-plugin --mode proxy"), "signs in with OAuth");
    }
}

#[test]
fn a_command_that_needs_no_catalog_starts_no_server() {
    let sandbox = Sandbox::with(&["down exit"], json!({}));
    for command in ["enable --offline", "status", "list", "route x", "search x", "disable"] {
        sandbox.ok(command);
    }
    assert!(sandbox.events("start").is_empty());
}

#[test]
fn an_unreachable_server_is_still_hidden() {
    let sandbox = Sandbox::with(&["down exit"], json!({}));
    assert_has(&sandbox.ok("enable"), "down could not be listed");
    assert_eq!(sandbox.report("status")["mcpVisibility"]["hidden"], json!(["down"]));
}
