//! `route`, `search`, and the `triage_mcp` and `mcp_stats` tools.

use serde_json::{Value, json};

use crate::support::{Client, Sandbox, local, wait_until};
use crate::{CONFIG, assert_has, assert_lacks};

const CATALOGS: [(&str, &[(&str, &str)]); 3] = [
    (
        "github",
        &[
            ("list_issues", "List the issues of a repository."),
            ("merge_pull_request", "Merge a pull request."),
            ("delete_repository", "Delete a repository."),
        ],
    ),
    (
        "zorbo",
        &[
            ("water_plants", "Water the plants in a greenhouse."),
            ("read_humidity", "Read the soil humidity."),
            ("查询天气", "查询城市的天气预报"),
        ],
    ),
    (
        "quux",
        &[
            ("send_invoice", "Send an invoice to a customer."),
            ("refund_payment", "Refund a payment."),
        ],
    ),
];

fn project(rest: Value) -> Sandbox {
    let sandbox = Sandbox::new();
    let schema = json!({ "properties": { "repo": { "type": "string" } }, "required": ["repo"] });
    for (name, tools) in CATALOGS {
        let tools: Vec<Value> = tools
            .iter()
            .map(|(name, text)| json!({ "name": name, "description": text, "inputSchema": schema }))
            .collect();
        sandbox.write(&format!("{name}.json"), json!({ "tools": tools }).to_string());
    }
    let servers = CATALOGS.map(|(name, _)| format!("{name} catalog=../{name}.json"));
    sandbox.configure(CONFIG, &servers.each_ref().map(String::as_str), rest);
    sandbox.ok("enable");
    sandbox
}

fn triage(client: &mut Client, query: &str) -> String {
    client.ask("triage_mcp", json!({ "query": query }))
}

#[test]
fn a_named_server_gets_the_exact_call() {
    let sandbox = project(json!({}));
    let mut client = Client::start(sandbox.command(&["serve"]));
    let answer = triage(&mut client, "manage GitHub issues");
    assert_has(&answer, "Use @github.");
    assert_has(&answer, "github_list_issues");
    assert_has(
        &answer,
        r#"task({"subagent_type":"github","description":"manage GitHub issues","prompt":"manage GitHub issues"})"#,
    );
}

#[test]
fn the_terminal_shows_the_answer_that_the_model_gets() {
    let sandbox = project(json!({}));
    let terminal = sandbox.ok("route manage GitHub issues");
    let mut with_plugin = sandbox.command(&["serve", "--prefixed"]);
    with_plugin.env("MCP_TRIAGE_PLUGIN", "1");
    let mut in_opencode = Client::as_opencode("1.19.5", with_plugin);
    assert_eq!(in_opencode.tools(), ["mcp", "mcp_stats"]);
    assert_has(&terminal, &in_opencode.ask("mcp", json!({ "query": "manage GitHub issues" })));
    assert_has(&terminal, "(15 x 3)");
}

fn answer_to(sandbox: &Sandbox, task: &str) -> String {
    sandbox.report(&format!("route {task}"))["answer"].as_str().unwrap().to_owned()
}

#[test]
fn a_routed_task_gets_both_ways() {
    let answer = answer_to(&project(json!({})), "merge the GitHub pull request");
    assert_has(&answer, "github_merge_pull_request: Merge a pull request.\n  (repo: string)");
    assert_has(&answer, "For a call or two, use triage_mcp_proxy({tool, args});");
    assert_has(&answer, r#"for a long job or a large result, task({"subagent_type":"github""#);
    assert_has(&answer, "A subagent cannot write files.");
}

#[test]
fn the_proxy_is_not_advised_where_the_model_lacks_it() {
    let denied = project(json!({ "permission": { "triage_mcp_proxy": "deny" } }));
    let without_plugin = project(json!({}));
    without_plugin.ok("enable --no-plugin");
    for sandbox in [denied, without_plugin] {
        let answer = answer_to(&sandbox, "merge the GitHub pull request");
        assert_has(&answer, r#"Delegate with task({"subagent_type":"github""#);
        assert_lacks(&answer, "proxy");
    }
}

#[test]
fn a_verb_is_not_taken_for_the_noun_of_its_spelling() {
    let sandbox = Sandbox::new();
    let tool = |name, text| json!({ "name": name, "description": text, "inputSchema": {} });
    let tools =
        [tool("add_file", "Add a file to a ticket."), tool("create_ticket", "Create a ticket.")];
    sandbox.write("tools.json", json!({ "tools": tools }).to_string());
    sandbox.configure(CONFIG, &["desk catalog=../tools.json"], json!({}));
    sandbox.ok("enable");
    assert_eq!(sandbox.report("search file a ticket")["tools"][0]["name"], "create_ticket");
}

#[test]
fn a_tie_lists_only_real_rivals() {
    let sandbox = project(json!({}));
    let task = "water the plants, refund the payment, and list them";
    assert_eq!(sandbox.report(&format!("route {task}"))["candidates"][2]["agent"], "github");
    let answer = answer_to(&sandbox, task);
    assert_has(&answer, "@zorbo: zorbo_water_plants(repo)");
    assert_has(&answer, "@quux: quux_refund_payment(repo)");
    assert_lacks(&answer, "github");
}

#[test]
fn a_vendors_docs_server_is_described_as_one() {
    let sandbox = Sandbox::new();
    let remote = |url: &str| json!({ "type": "remote", "url": url });
    let servers = json!({
        "manuals": remote("https://docs.mcp.cloudflare.com/mcp"),
        "stripe": remote("https://docs.stripe.com/mcp"),
    });
    sandbox.write(CONFIG, json!({ "mcp": servers }).to_string());
    sandbox.ok("enable --offline");
    let agents = sandbox.json(CONFIG)["agent"].take();
    assert_has(agents["manuals"]["description"].as_str().unwrap(), "Cloudflare documentation");
    assert_lacks(agents["stripe"]["description"].as_str().unwrap(), "payments");
}

#[test]
fn a_server_is_found_without_its_exact_name() {
    let sandbox = project(json!({}));
    for (query, agent) in
        [("the greenhouse soil is dry", "zorbo"), ("gihub", "github"), ("明天的天气", "zorbo")]
    {
        assert_eq!(
            sandbox.report(&format!("route {query}"))["candidates"][0]["agent"],
            agent,
            "{query}"
        );
    }
}

#[test]
fn a_task_that_names_two_servers_gets_a_choice() {
    let sandbox = project(json!({}));
    let both = sandbox.report("route copy the github issues to quux");
    assert_eq!(both["decision"], "choose");
    assert_has(both["answer"].as_str().unwrap(), "several servers");
}

#[test]
fn a_query_with_nothing_in_it_lists_every_subagent() {
    let sandbox = project(json!({}));
    let mut client = Client::start(sandbox.command(&["serve"]));
    for query in ["", "?!… ---", &"xq ".repeat(500_000)] {
        let answer = triage(&mut client, query);
        CATALOGS.iter().for_each(|(name, _)| assert_has(&answer, &format!("@{name}: ")));
        assert!(answer.len() < 1000);
    }
}

#[test]
fn a_shortlist_stays_under_200_tokens() {
    let sandbox = Sandbox::new();
    let tool = |n: u32| json!({ "name": format!("getWidgetReportV{n}ForOrganizationUnitById"), "description": "Get a widget report.", "inputSchema": {} });
    sandbox.write("tools.json", json!({ "tools": [tool(1), tool(2), tool(3)] }).to_string());
    let servers: Vec<String> =
        (1..=7).map(|n| format!("acme-production-{n} catalog=../tools.json")).collect();
    sandbox.configure(CONFIG, &servers.iter().map(String::as_str).collect::<Vec<_>>(), json!({}));
    sandbox.ok("enable");
    let report = sandbox.report("route widget report");
    let answer = report["answer"].as_str().unwrap();
    assert_eq!((answer.matches('@').count(), &report["decision"]), (5, &json!("choose")));
    assert!(tiktoken_rs::o200k_base().unwrap().encode_ordinary(answer).len() < 200, "{answer}");
}

#[test]
fn denied_tools_and_servers_are_never_offered() {
    let sandbox =
        project(json!({ "permission": { "github_delete_repository": "deny", "quux_*": "deny" } }));
    let shown = sandbox.ok("route delete the github repository and refund the payment")
        + &sandbox.ok("search delete refund repository");
    assert_has(&shown, "list_issues");
    for hidden in ["delete_repository", "refund_payment", "@quux"] {
        assert_lacks(&shown, hidden);
    }
}

#[test]
fn search_follows_its_flags() {
    let sandbox = project(json!({}));
    let names = |line: &str| -> Vec<Value> {
        sandbox.report(line)["tools"]
            .as_array()
            .unwrap()
            .iter()
            .map(|tool| tool["name"].clone())
            .collect()
    };
    assert_eq!(names("search read_humidity")[0], "read_humidity");
    assert_eq!(names("search --limit 1 merging pull requests"), ["merge_pull_request"]);
    assert_eq!(names("search --regex --server quux ^ref"), ["refund_payment"]);
    assert_has(&sandbox.refused("search --regex ("), "--regex");
}

#[test]
fn an_empty_cache_is_named_in_each_answer() {
    let sandbox = project(json!({}));
    std::fs::remove_dir_all(sandbox.path("cache")).unwrap();
    assert_has(&sandbox.ok("search issues"), "Not indexed: github, zorbo, quux");
    let answer = sandbox.ok("route manage GitHub issues");
    assert_has(&answer, "Use @github.");
    assert_has(&answer, "mcp-triage measure");
    sandbox.ok("status --check");
}

#[test]
fn descriptions_say_what_a_server_does() {
    let agents = project(json!({})).json(CONFIG)["agent"].take();
    assert_has(agents["github"]["description"].as_str().unwrap(), "pull requests");
    assert_has(agents["quux"]["description"].as_str().unwrap(), "invoice");
}

#[test]
fn serve_follows_a_config_that_changes() {
    let sandbox = project(json!({}));
    let mut client = Client::start(sandbox.command(&["serve"]));
    let stats = client.ask("mcp_stats", json!({}));
    assert_has(&stats, "3 of 3 servers");
    assert_has(&stats, "@zorbo -> zorbo");
    triage(&mut client, "reload");

    sandbox.edit(CONFIG, |config| config["mcp"]["notes"] = local("notes"));
    assert_has(&client.ask("mcp_stats", json!({})), "of 4 servers");
    assert_has(&triage(&mut client, "reload"), "restart");
    // Its subagent is not loaded before that restart.
    assert_has(&triage(&mut client, "notes"), "Use notes (proxied).");

    sandbox.write(CONFIG, "{ broken");
    assert_has(&triage(&mut client, "notes"), "opencode.json:1");
}

#[test]
fn serve_syncs_at_start_only_where_the_user_enabled_it() {
    let sandbox = project(json!({}));
    sandbox.edit(CONFIG, |config| config["mcp"]["notes"] = local("notes"));
    sandbox.forget_events();
    let before = sandbox.tree();

    let mut elsewhere = sandbox.command(&["serve"]);
    elsewhere.env("XDG_STATE_HOME", sandbox.path("another-machine"));
    let mut client = Client::start(elsewhere);
    assert_has(&triage(&mut client, "reload"), "not enabled here on this machine");
    client.close();
    assert_eq!(sandbox.tree(), before);

    let _client = Client::start(sandbox.command(&["serve"]));
    wait_until("the new server is hidden", || sandbox.read(CONFIG).contains("notes_*"));
    assert!(sandbox.events("start").is_empty());
}
