//! A server's tools as lite mode shows them. `wrap --lite` and the library share it.

use std::sync::Arc;

use serde_json::Value;

use crate::mcp::catalog::{Tool, Verbatim};
use crate::mcp::fields::Fields;
use crate::mcp::own_tools::{self, EXECUTE, SEARCH};
use crate::mcp::results::{answer, refusal};
use crate::mcp::tool_text;
use crate::offer::search::{self, Search};
use crate::offer::{Conversation, Item, ToolLookup};
use crate::report::ServerTools;

pub struct LiteTools {
    pub tools: Vec<Tool>,
    visible: Vec<Tool>,
    lookup: ToolLookup,
}

/// What to do with a call.
pub enum Step<'a> {
    /// Give this result.
    Answer(Value),

    /// Pass the call on as it is.
    Direct,
    Execute(&'a Tool, Verbatim),
}

impl LiteTools {
    /// The view in `slot`, made anew if the tools have changed.
    pub fn current(
        slot: &mut Option<Arc<Self>>,
        tools: &[Tool],
        always_visible: &[String],
    ) -> Arc<Self> {
        slot.take_if(|view| view.tools != tools);
        Arc::clone(slot.get_or_insert_with(|| Arc::new(Self::new(tools, always_visible))))
    }

    fn new(tools: &[Tool], always_visible: &[String]) -> Self {
        let mut visible = Vec::new();
        let mut items = Vec::new();
        for tool in tools {
            let is_wanted = tool.is_always_visible() || always_visible.contains(&tool.name);
            // A tool named like one of our two can only be reached through `execute`.
            let is_visible = is_wanted && ![SEARCH, EXECUTE].contains(&tool.name.as_str());
            if is_visible {
                visible.push(tool.clone());
            }
            let mut item = Item::alone(tool.clone());
            item.is_hidden = !is_visible;
            items.push(item);
        }
        // The client has the server's instructions from its greeting.
        let server = ServerTools { is_listed: true, ..ServerTools::default() };
        Self { tools: tools.to_vec(), visible, lookup: ToolLookup::new(vec![server], items) }
    }

    pub fn listed(&self) -> Vec<Tool> {
        let hidden = self.tools.len() - self.visible.len();
        own_tools::lite(hidden).into_iter().chain(self.visible.iter().cloned()).collect()
    }

    /// Whether a call is for a tool that is not here.
    pub fn lacks(&self, name: &str, fields: &Fields) -> bool {
        let wanted = match name {
            SEARCH => None,
            EXECUTE => fields.text("tool").unwrap_or_default(),
            _ => Some(name.to_owned()),
        };
        wanted.is_some_and(|wanted| self.lookup.get(&wanted, None).is_none())
    }

    pub fn step(&self, name: &str, fields: &Fields) -> Step<'_> {
        match name {
            SEARCH => Step::Answer(self.search(fields).map_or_else(refusal, answer)),
            EXECUTE => self.execute(fields),
            _ if self.visible.iter().any(|tool| tool.name == name) => Step::Direct,
            _ => Step::Answer(refusal(match self.lookup.find(name, None) {
                Ok(_) => format!("{name} is not listed. Call it through {EXECUTE}."),
                Err(error) => error.with_hint(),
            })),
        }
    }

    fn search(&self, fields: &Fields) -> Result<String, String> {
        let query = fields.text("query")?;
        if let (None, Some(strays)) = (&query, fields.strays(&["query", "limit"])) {
            return Err(format!("These are not known: {strays}. Give query."));
        }
        let query = query.unwrap_or_default();
        let wanted = Search { query, is_regex: false, with_schemas: true, limit: fields.limit() };
        search::results(&self.lookup, &wanted, None, &mut Conversation::default())
            .map_err(|error| error.with_hint())
    }

    fn execute(&self, fields: &Fields) -> Step<'_> {
        let wanted = fields.text("tool").unwrap_or_default().unwrap_or_default();
        let tool = match self.lookup.find(&wanted, None) {
            Ok(item) => &item.tool,
            Err(error) => return Step::Answer(refusal(error.with_hint())),
        };
        if fields.flag("describe") == Some(true) {
            return Step::Answer(answer(tool_text::in_full(&tool.name, tool)));
        }
        let unused = fields.flag("describe").map(|_| "describe");
        match fields.call_arguments(tool, &["tool"], unused.as_slice()) {
            Ok(arguments) => Step::Execute(tool, arguments),
            Err(problem) => Step::Answer(failed(tool, &problem)),
        }
    }
}

/// The result for a call that was refused before the tool could run.
pub fn failed(tool: &Tool, problem: &str) -> Value {
    refusal(format!("{problem}\n{}", tool_text::expected_parameters(&tool.name, tool)))
}
