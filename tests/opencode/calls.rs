//! Every call is OpenCode's own, by whichever way the model makes it.

use serde_json::json;

use crate::after;
use crate::support::opencode::{Message, Step};
use crate::support::{OpenCode, assert_has};

/// A plugin of the user's that forbids one tool by its name.
const VETO_PLUGIN: &str = r#"function veto(call) {
  if (call.tool === "notes_delete_item") throw new Error("vetoed");
}
export default {
  id: "veto",
  server: async () => ({ "tool.execute.before": async (call) => veto(call) }),
  setup: async (context) => void (await context.tool.hook("execute.before", veto)),
};
"#;

/// By name, through the proxy tool, and in the subagent.
fn every_way(verb: &str) -> [Step; 3] {
    let call = Step::call("notes", verb);
    [call.clone(), Step::proxied(&format!("notes_{verb}")), Step::delegate("notes", [call])]
}

#[test]
#[ignore = "needs OpenCode"]
fn all_ways_share_one_copy_of_the_server() {
    let sandbox = after("enable", &["notes"], json!({}));
    let turn = OpenCode::new(&sandbox).start().turn(every_way("read_item"));
    assert_eq!(turn.ran, ["notes_read_item"; 3]);
    assert_eq!(sandbox.logged("start", "server"), ["notes"]);
}

#[test]
#[ignore = "needs OpenCode"]
fn a_rejected_prompt_runs_nothing() {
    let sandbox = after("enable", &["notes"], json!({ "permission": { "notes_*": "ask" } }));
    let opencode = OpenCode::new(&sandbox).start();
    for step in every_way("write_item") {
        let turn = opencode.send(Message { approves: false, ..Message::default() }, [step]);
        assert_eq!(turn.asked, ["notes_write_item"]);
        assert_eq!(turn.ran, [""; 0]);
    }
}

#[test]
#[ignore = "needs OpenCode"]
fn another_plugin_can_block_a_call() {
    let sandbox = after("enable", &["notes"], json!({}));
    sandbox.write("home/.config/opencode/plugins/veto.js", VETO_PLUGIN);
    let steps = [every_way("delete_item"), every_way("read_item")].concat();
    assert_eq!(OpenCode::new(&sandbox).start().turn(steps).ran, ["notes_read_item"; 3]);
}

#[test]
#[ignore = "needs OpenCode"]
fn a_server_starts_on_its_first_call_in_the_modes_that_say_so() {
    let sandbox = after("enable --mode lazy", &["notes", "maps"], json!({}));
    sandbox.ok("mode maps proxy");
    sandbox.forget_events();
    let opencode = OpenCode::new(&sandbox).start();
    opencode.turn([]);
    assert_eq!(sandbox.logged("start", "server"), [""; 0]);
    assert_eq!(opencode.state_of("maps").as_deref(), Some("connected"));
    let turn = opencode.turn([
        Step::delegate("notes", [Step::call("notes", "read_item")]),
        Step::proxied("maps_read_item"),
    ]);
    assert_eq!(turn.ran, ["notes_read_item", "maps_read_item"]);
}

#[test]
#[ignore = "needs OpenCode"]
fn a_server_that_is_switched_off_runs_nothing() {
    let sandbox = after("enable", &["notes"], json!({}));
    let opencode = OpenCode::new(&sandbox).start();
    assert_eq!(opencode.turn([Step::proxied("notes_read_item")]).ran, ["notes_read_item"]);
    opencode.switch_off("notes");
    assert_eq!(opencode.turn(every_way("read_item")).ran, [""; 0]);
}

#[test]
#[ignore = "needs OpenCode"]
fn a_proxied_result_reaches_the_model_as_the_server_wrote_it() {
    let sandbox = after("enable", &["notes quotes"], json!({}));
    let record = r#"{"serial":18446744073709551615,"7":true}"#;
    let args = json!({ "id": record }).to_string();
    let call = Step::proxy(json!({ "tool": "notes_read_item", "args": args }));
    assert_has(&OpenCode::new(&sandbox).start().turn([call]).results(), record);
}
