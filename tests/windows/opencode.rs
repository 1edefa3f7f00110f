//! The Windows build of OpenCode, which ignores case in its rules.

use serde_json::json;

use crate::CONFIG;
use crate::support::opencode::Step;
use crate::support::{OpenCode, Sandbox};

#[test]
#[ignore = "needs OpenCode"]
fn a_rule_in_another_case_denies_through_the_proxy_tool_and_the_subagent() {
    let rules = json!({ "permission": { "github_delete_*": "deny" } });
    let sandbox = Sandbox::with(&["GitHub"], rules);
    let opencode = OpenCode::new(&sandbox);
    sandbox.ok("enable");
    let subagent = &sandbox.subagents(CONFIG)[0];

    let turn = opencode.start().turn([
        Step::proxied("GitHub_delete_item"),
        Step::proxied("GitHub_read_item"),
        Step::delegate(
            subagent,
            [Step::call("GitHub", "delete_item"), Step::call("GitHub", "write_item")],
        ),
    ]);
    assert!(!turn.first_request().offers("GitHub_read_item"));
    // The two calls that ran show that both ways were open.
    assert_eq!(turn.ran, ["GitHub_read_item", "GitHub_write_item"], "{}", turn.results());
}
