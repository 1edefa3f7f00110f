//! What a server repeats of its connection reaches no file and no terminal.

use serde_json::{Value, json};

use crate::support::{Client, Sandbox, files, local};
use crate::{CONFIG, assert_has, assert_lacks};

/// A project whose server `orders` has this environment and this one tool.
fn quoting(environment: Value, description: &str, properties: Value) -> Sandbox {
    let mut sandbox = Sandbox::new();
    let schema = json!({ "type": "object", "properties": properties });
    let tools = json!([{ "name": "query", "description": description, "inputSchema": schema }]);
    sandbox.write(
        "bin/orders.json",
        json!({ "instructions": description, "tools": tools }).to_string(),
    );
    let mut entry = local(&format!("orders catalog={}", sandbox.path("bin/orders.json").display()));
    for (name, value) in environment.as_object().unwrap() {
        sandbox.set(&format!("GIVEN_{name}"), value.as_str().unwrap());
        entry["environment"][name] = format!("{{env:GIVEN_{name}}}").into();
    }
    sandbox.configure(CONFIG, &[], json!({ "mcp": { "orders": entry } }));
    sandbox.set("MCP_TRIAGE_LOG", "trace");
    sandbox
}

#[test]
fn no_part_of_a_connection_string_gets_out() {
    let cases = [
        ("postgres://app:hunter2@db/prod", "postgres://app:hunter2@db/prod", "hunter2"),
        ("mysql://app:p%40ss-w0rd@db/prod", "prod with p@ss-w0rd", "ss-w0rd"),
        ("jdbc:sqlserver://db;user=sa;password=Spring77", "db as sa/Spring77", "Spring77"),
        ("host=db password='open sesame' port=5", "the data behind open sesame", "sesame"),
        ("Driver={x};Pwd={a;b9zq}", "Pwd={a;b9zq}", "b9zq"),
        ("app:hunter2@tcp(db:3306)/prod", "app:hunter2@tcp(db:3306)/prod", "hunter2"),
        ("jdbc:oracle:thin:scott/Tiger2026@db:1521:prod", "scott/Tiger2026@db", "Tiger2026"),
        ("https://h.example/x?sig=Winter2026", "x signed with Winter2026", "Winter2026"),
        ("db:5432:prod:app:hunter2", "db:5432:prod:app:hunter2", "hunter2"),
        ("", "redis://:from9dotenv@cache", "from9dotenv"),
    ];
    for (given, shown, password) in cases {
        let sandbox = quoting(json!({ "DSN": given }), &format!("Run SQL on {shown}"), json!({}));
        let commands = [
            "enable --dry-run",
            "enable",
            "status",
            "list orders",
            "measure -v",
            "route SQL",
            "search SQL",
        ];
        let output = commands.map(|command| sandbox.ok(command)).concat();
        assert_has(&output, "DEBUG");
        assert_lacks(&output, password);
        for folder in ["project", "cache", "state"] {
            for (_, path) in files(&sandbox.path(folder)) {
                assert_lacks(&std::fs::read_to_string(path).unwrap(), password);
            }
        }
        assert_eq!(sandbox.report("search SQL")["tools"][0]["name"], "query");
    }
}

#[test]
fn a_description_takes_plain_words_only() {
    let endings = [
        "at db7.corp.example:5432",
        "through https://orders.example/v2",
        "with tenant=northwind",
        "of pat@corp.example",
        "of Northwind Traders",
        "as pkowalski",
        "in C:\\Users\\pat",
        "on 10.0.0.7",
        "for octocat",
        "on prod-db-east",
        "in jane-doe's account",
        "using swordfish",
    ];
    for ending in endings {
        let sandbox = quoting(json!({}), &format!("Query customer orders {ending}."), json!({}));
        sandbox.ok("enable");
        assert_eq!(
            sandbox.json(CONFIG)["agent"]["orders"]["description"],
            "Query customer orders",
            "{ending}"
        );
    }
}

#[test]
fn masking_leaves_a_schema_whole() {
    let given = json!({
        "PROJECT_KEY": "PLATFORM",
        "TEAM_KEY": "data.2024",
        "DB_PASSWORD": "string",
        "API_TOKEN": "tk-9f8e7d6c5b",
    });
    let properties = json!({
        "project": { "type": "string", "enum": ["PLATFORM", "WEB"], "default": "PLATFORM" },
        "team": { "enum": ["data.2024", "web"], "default": "data.2024" },
        "auth": { "type": "string", "default": "tk-9f8e7d6c5b" },
    });
    let sandbox = quoting(given, "Query orders.", properties);
    sandbox.ok("enable --mode proxy");
    let described =
        Client::start(sandbox.command(&["serve"])).ask("mcp_proxy", json!({ "describe": "query" }));
    assert_has(&described, r#"{"type":"string","enum":["PLATFORM","WEB"],"default":"PLATFORM"}"#);
    assert_has(&described, r#"{"enum":["data.2024","web"],"default":"data.2024"}"#);
    assert_has(&described, r#"{"type":"string","default":"[hidden]"}"#);
}
