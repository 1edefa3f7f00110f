//! A text that names a tool brings its signature, at no cost to the prompt cache.

#[cfg(unix)]
use mcp_triage::opencode::Major;
use serde_json::json;

use crate::after;
use crate::support::opencode::{Request, Step};
use crate::support::{OpenCode, assert_has, assert_lacks};

#[track_caller]
fn assert_extends(later: &Request, earlier: &Request) {
    let [start, whole] = [earlier, later].map(|request| request.0["messages"].as_array().unwrap());
    assert_eq!(start[..], whole[..start.len()]);
    assert_eq!(earlier.0["tools"], later.0["tools"]);
}

#[test]
#[ignore = "needs OpenCode"]
fn agents_md_brings_signatures_also_of_a_server_that_we_never_listed() {
    let sandbox = after("enable --offline", &["notes"], json!({}));
    sandbox.write("project/AGENTS.md", "Save drafts with `mcp__notes__write_item`.\n");
    let turn = OpenCode::new(&sandbox).start().turn([Step::proxied("notes_write_item")]);
    let system = turn.first_request().said_by("system");
    assert_has(&system, "notes_write_item: Write one item.\n  (id: string)");
    assert_lacks(&system, "Delete one item");
    assert_extends(&turn.requests[1], turn.first_request());
}

#[test]
#[ignore = "needs OpenCode"]
#[cfg(unix)]
fn a_skill_brings_signatures_when_it_loads() {
    let sandbox = after("enable", &["notes"], json!({}));
    let skill = "---\nname: tidy\ndescription: Tidy up.\n---\n\nEnd with `notes.delete_item`.\n";
    sandbox.write("project/.agents/skills/tidy/SKILL.md", skill);
    // Version 1 lists a skill's files with ripgrep, which it would download.
    sandbox.script("rg", "exit 1");
    let opencode = OpenCode::new(&sandbox).start();
    let key = if opencode.major == Major::V2 { "id" } else { "name" };
    let load = Step::BuiltIn { name: "skill".to_owned(), arguments: json!({ key: "tidy" }) };
    let turn = opencode.turn([load]);
    assert_lacks(&turn.first_request().text(), "Delete one item");
    assert_has(&turn.results(), "notes_delete_item: Delete one item.\n  (id: string)");
    assert_extends(&turn.requests[1], turn.first_request());
}
