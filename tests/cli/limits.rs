//! Files that would take too long to parse, or too much memory to hold.

use serde_json::json;

use crate::assert_has;
use crate::support::Sandbox;

fn with_front_matter(yaml: &str) -> Sandbox {
    let sandbox = Sandbox::with(&["notes"], json!({}));
    sandbox.write("project/.opencode/agents/deep.md", format!("---\n{yaml}\n---\n"));
    sandbox
}

#[test]
fn deep_front_matter_is_refused_whatever_stands_between_its_brackets() {
    for level in ["[", "{a: ", "[it's, ", "[\"]\", ", "[\"\\\"]\", ", "['a'']', ", "[ # ]\n "] {
        let sandbox = with_front_matter(&format!("x: {}", level.repeat(200)));
        assert_has(&sandbox.refused("enable"), "the front matter is nested deeper than the limit");
    }
}

#[test]
fn many_brackets_that_are_not_nested_are_read() {
    let line = |number| format!("x{number}: [it's, \"[\", '{{'] # [a]\n");
    let sandbox = with_front_matter(&(0..200).map(line).collect::<String>());
    sandbox.ok("enable");
    assert_eq!(sandbox.hidden(), json!(["notes"]));
}

#[test]
fn agents_are_read_only_up_to_a_total_size() {
    let sandbox = Sandbox::with(&["notes"], json!({}));
    for number in 0..12 {
        let name = format!("project/.opencode/agents/{number}.md");
        sandbox.write(&name, "");
        std::fs::File::create(sandbox.path(&name)).unwrap().set_len(7 << 20).unwrap();
    }
    assert_has(&sandbox.run(&["status"]).all(), "together are over the limit of 64 MiB");
}
