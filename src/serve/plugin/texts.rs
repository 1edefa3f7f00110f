//! What the plugin adds to a system prompt, a message, a skill or a subagent's task.

use crate::mcp::tool_text::without_tags;
use crate::offer::{Conversation, Item, ToolLookup, named, subagent};
use crate::report::{Hint, PLUGIN_PROXY};

/// The signatures of the tools that `text` names.
pub fn for_text(
    lookup: &ToolLookup,
    text: &str,
    conversation: &mut Conversation,
) -> Option<String> {
    let items = named::tools_in(lookup, text);
    let mut lines = named_tools(lookup, &items);
    lines.extend(conversation.new_instructions(lookup, &items));
    tagged(&lines)
}

/// The same, with `hint` for the tools that the message needs and does not name.
pub fn for_message(
    lookup: &ToolLookup,
    message: &str,
    hint: Option<Hint>,
    conversation: &mut Conversation,
) -> Option<String> {
    let signed = hint.iter().flat_map(|hint| &hint.signed);
    let mut shown: Vec<&Item> = signed.filter_map(|hit| lookup.item_of(hit)).collect();
    let mut only_named = named::tools_in(lookup, message);
    only_named.retain(|item| !shown.iter().any(|hinted| hinted.is(item)));

    let mut parts = Vec::from_iter(tagged(&named_tools(lookup, &only_named)));
    parts.extend(hint.map(|hint| hint.text));
    if parts.is_empty() || conversation.repeats(&parts.concat()) {
        return None;
    }
    shown.extend(only_named);
    parts.extend(tagged(&conversation.new_instructions(lookup, &shown)));
    Some(parts.join("\n").replace(&format!("{CLOSING_TAG}\n{OPENING_TAG}\n"), ""))
}

/// A subagent has its servers' instructions in its system prompt, so these two add none.
pub fn for_task(lookup: &ToolLookup, task: &str) -> Option<String> {
    tagged(&under("Of your tools, these seem to fit:", subagent::likely_tools(lookup, task)))
}

pub fn for_task_in_code_mode(lookup: &ToolLookup, task: &str) -> Option<String> {
    let heading = "Call these inside execute, each with one object of arguments.";
    tagged(&under(heading, subagent::tools_in_code_mode(lookup, task)))
}

fn named_tools(lookup: &ToolLookup, items: &[&Item]) -> Vec<String> {
    let heading = format!("Tools named above. Call one with {PLUGIN_PROXY}({{tool, args}}).");
    under(&heading, named::signatures(lookup, items))
}

fn under(heading: &str, mut lines: Vec<String>) -> Vec<String> {
    if !lines.is_empty() {
        lines.insert(0, heading.to_owned());
    }
    lines
}

const OPENING_TAG: &str = "<mcp-hint>";
const CLOSING_TAG: &str = "</mcp-hint>";

fn tagged(lines: &[String]) -> Option<String> {
    let text = without_tags(&lines.join("\n"));
    (!text.is_empty()).then(|| format!("{OPENING_TAG}\n{text}\n{CLOSING_TAG}"))
}
