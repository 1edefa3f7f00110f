//! A forwarded call behaves like a direct one. Each test runs against all three fronts.

use serde_json::{Value, json};

use crate::assert_has;
use crate::support::{Client, Sandbox, text_of, wait_until};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Front {
    Wrap,
    Lite,
    Proxy,
}

struct Gateway {
    front: Front,
    client: Client,
    sandbox: Sandbox,
}

/// Runs `test` on each front, with a warm cache, in front of a mock with these options.
fn on_each_front(options: &str, test: impl Fn(&mut Gateway) + Sync) {
    let run = |front: Front| {
        let words = format!("shop rich{options}");
        let sandbox = Sandbox::with(&[&words], json!({}));
        if front == Front::Proxy {
            sandbox.edit(crate::CONFIG, |config| config["mcp"]["shop"]["timeout"] = 100_000.into());
        }
        sandbox.ok("enable --mode proxy");
        sandbox.forget_events();
        let line = match front {
            Front::Wrap => format!("wrap -- mock-server {words}"),
            Front::Lite => format!("wrap --lite -- mock-server {words}"),
            Front::Proxy => "serve".to_owned(),
        };
        let client = Client::start(sandbox.command(&line.split(' ').collect::<Vec<_>>()));
        test(&mut Gateway { front, client, sandbox });
    };
    std::thread::scope(|scope| {
        for front in [Front::Wrap, Front::Lite, Front::Proxy] {
            std::thread::Builder::new()
                .name(format!("{front:?}"))
                .spawn_scoped(scope, move || run(front))
                .unwrap();
        }
    });
}

impl Gateway {
    fn begin(&mut self, tool: &str, arguments: Value) -> u64 {
        let (name, arguments) = match self.front {
            Front::Wrap => (tool, arguments),
            Front::Lite => ("execute", json!({ "tool": tool, "arguments": arguments })),
            Front::Proxy => ("mcp_proxy", json!({ "tool": tool, "args": arguments })),
        };
        self.client.begin(
            "tools/call",
            json!({ "name": name, "arguments": arguments, "_meta": { "progressToken": "mine" } }),
        )
    }

    fn call(&mut self, tool: &str, arguments: Value) -> Value {
        let id = self.begin(tool, arguments);
        self.client.finish(id)
    }

    fn assert_works(&mut self) {
        assert_eq!(text_of(&self.call("read_item", json!({}))), "called shop/read_item");
    }
}

fn is_failure(result: &Value) -> bool {
    result.get("error").is_some() || result["isError"] == true
}

#[test]
fn each_call_runs_exactly_once_across_a_crash() {
    on_each_front("", |gateway| {
        gateway.assert_works();
        gateway.assert_works();
        assert!(is_failure(&gateway.call("crash", json!({}))));
        gateway.assert_works();
        assert_eq!(
            gateway.sandbox.logged("call", "tool"),
            ["read_item", "read_item", "crash", "read_item"]
        );
        assert_eq!(gateway.sandbox.events("start").len(), 2);
    });
}

#[test]
fn a_crash_is_noticed_while_a_descendant_holds_the_pipes() {
    on_each_front(" family", |gateway| {
        assert_has(&gateway.call("crash", json!({})).to_string(), "exited with status 1")
    });
}

#[test]
fn racing_first_calls_share_one_process() {
    on_each_front(" delay=200", |gateway| {
        gateway.begin("wait_forever", json!({}));
        let ids: Vec<u64> = (0..8).map(|n| gateway.begin("echo-back", json!({ "n": n }))).collect();
        for (n, id) in ids.into_iter().enumerate() {
            assert_eq!(text_of(&gateway.client.finish(id)), format!("{{\"n\":{n}}}"));
        }
        assert_eq!(gateway.sandbox.events("start").len(), 1);
    });
}

#[test]
fn progress_arrives_in_order_before_the_result() {
    on_each_front("", |gateway| {
        assert_eq!(text_of(&gateway.call("count_steps", json!({}))), "counted");
        let steps: Vec<Value> =
            gateway.client.unread.iter().map(|message| message["params"].clone()).collect();
        assert_eq!(
            steps,
            [1, 2, 3].map(|step| json!({ "progressToken": "mine", "progress": step, "total": 3 }))
        );
    });
}

#[test]
fn cancellation_reaches_the_server_under_its_own_id() {
    on_each_front("", |gateway| {
        let id = gateway.begin("wait_forever", json!({}));
        wait_until("the call arrives", || !gateway.sandbox.events("call").is_empty());
        gateway
            .client
            .send(json!({ "method": "notifications/cancelled", "params": { "requestId": id } }));
        wait_until("the cancellation arrives", || {
            !gateway.sandbox.events("notifications/cancelled").is_empty()
        });
        assert_eq!(
            gateway.sandbox.events("notifications/cancelled")[0]["params"]["requestId"],
            gateway.sandbox.events("call")[0]["id"]
        );
        gateway.assert_works();
    });
}

#[test]
fn results_arrive_intact() {
    on_each_front("", |gateway| {
        let expected = r#"{"content":[{"type":"image","data":"aGk=","mimeType":"image/png"},{"type":"hologram","depth":3}],"structuredContent":{"z":1,"a":[0.1,9007199254740993]},"futureField":true}"#;
        assert_eq!(gateway.call("take_picture", json!({})).to_string(), expected);
        let failed = gateway.call("fail", json!({}));
        assert_eq!(
            (&failed["isError"], &failed["content"][0]["text"]),
            (&json!(true), &json!("no such item"))
        );
        assert_eq!(text_of(&failed).contains("Expected parameters"), gateway.front != Front::Wrap);
        assert!(
            text_of(&gateway.call("make_text", json!({ "times": 200_000 })))
                == "é\"}語".repeat(200_000)
        );
    });
}

#[test]
fn a_message_over_16_mib_fails_that_call_alone() {
    on_each_front("", |gateway| {
        let waiting = gateway.begin("wait_forever", json!({}));
        assert_has(&gateway.call("make_text", json!({ "times": 2_200_000 })).to_string(), "16 MiB");
        let oversized = gateway.call("echo-back", json!({ "text": "x".repeat(17 << 20) }));
        assert!(is_failure(&oversized));
        gateway.assert_works();
        assert!(gateway.client.unread.iter().all(|message| message["id"] != waiting));
        assert_eq!(gateway.sandbox.events("start").len(), 1);
    });
}

#[test]
fn a_servers_bad_habits_are_survived() {
    for options in [" paged junk malformed", " loop noisy"] {
        on_each_front(options, |gateway| {
            gateway.assert_works();
            assert_eq!(text_of(&gateway.call("pinned", json!({}))), "called shop/pinned");
        });
    }
}

#[test]
fn no_descendant_survives_however_we_end() {
    let endings: &[&str] = if cfg!(unix) { &["stdin", "TERM", "KILL"] } else { &["stdin", "KILL"] };
    for &ending in endings {
        on_each_front(" family stubborn", |gateway| {
            gateway.assert_works();
            assert_eq!(gateway.sandbox.survivors().len(), 3);
            match ending {
                "stdin" => gateway.client.close(),
                #[cfg(unix)]
                "TERM" => gateway.sandbox.signal("TERM", gateway.client.process.id()),
                _ => gateway.client.process.kill().unwrap(),
            }
            wait_until("the family is gone", || gateway.sandbox.survivors().is_empty());
        });
    }
}

#[test]
fn an_idle_server_stops_only_if_the_user_says_so() {
    let sandbox = Sandbox::with(&["kept", "idle"], json!({}));
    sandbox.ok("enable --mode proxy");
    sandbox.ok("mode idle proxy --idle-timeout 1");
    sandbox.forget_events();
    let mut proxy = Client::start(sandbox.command(&["serve"]));
    let mut wrap =
        Client::start(sandbox.command(&["wrap", "--idle-timeout=1", "--", "mock-server", "idle"]));
    for _ in 0..2 {
        for server in ["kept", "idle"] {
            assert_has(
                &proxy.ask("mcp_proxy", json!({ "tool": "read_item", "server": server })),
                "called",
            );
        }
        assert_has(&wrap.ask("read_item", json!({})), "called");
        wait_until("only one server runs", || sandbox.survivors().len() == 1);
    }
    assert_eq!(sandbox.logged("start", "server"), ["kept", "idle", "idle", "idle", "idle"]);
}
