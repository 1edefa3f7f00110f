//! A server's tools as lite mode shows them. `wrap --lite` and the library share it.

use std::sync::{Arc, OnceLock};

use serde_json::Value;

use crate::base::text::listed;
use crate::mcp::catalog::{Tool, Verbatim};
use crate::mcp::fields::Fields;
use crate::mcp::own_tools::{self, EXECUTE, SEARCH};
use crate::mcp::results::{answer, refusal};
use crate::mcp::tool_text::{self, loosely};
use crate::route::{Index, ServerDoc};

/// How many names a search that finds nothing lists instead.
const MOST_NAMES: usize = 100;

pub struct LiteTools {
    pub tools: Vec<Tool>,
    always_visible: Vec<String>,
    index: OnceLock<Index>,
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
        let fresh = || {
            Arc::new(Self {
                tools: tools.to_vec(),
                always_visible: always_visible.to_vec(),
                index: OnceLock::new(),
            })
        };
        Arc::clone(slot.get_or_insert_with(fresh))
    }

    /// A tool named like one of our two can only be reached through `execute`.
    fn is_visible(&self, tool: &Tool) -> bool {
        (tool.is_always_visible() || self.always_visible.contains(&tool.name))
            && ![SEARCH, EXECUTE].contains(&tool.name.as_str())
    }

    fn hidden(&self) -> impl Iterator<Item = &Tool> {
        self.tools.iter().filter(|tool| !self.is_visible(tool))
    }

    pub fn listed(&self) -> Vec<Tool> {
        let visible = self.tools.iter().filter(|tool| self.is_visible(tool)).cloned();
        own_tools::lite(self.hidden().count()).into_iter().chain(visible).collect()
    }

    /// Whether a call is for a tool that is not here.
    pub fn lacks(&self, name: &str, fields: &Fields) -> bool {
        let wanted = if name == EXECUTE {
            fields.text("tool").unwrap_or_default()
        } else {
            Some(name.to_owned())
        };
        name != SEARCH && wanted.is_some_and(|wanted| self.find(wanted.trim()).is_none())
    }

    pub fn step(&self, name: &str, fields: &Fields) -> Step<'_> {
        let text = |key: &str| fields.text(key).unwrap_or_default().unwrap_or_default();
        match name {
            SEARCH => {
                Step::Answer(match (fields.text("query"), fields.strays(&["query", "limit"])) {
                    (Err(problem), _) => refusal(problem),
                    (Ok(None), Some(strays)) => {
                        refusal(format!("These are not known: {strays}. Give query."))
                    }
                    (Ok(query), _) => {
                        answer(self.search(&query.unwrap_or_default(), fields.limit()))
                    }
                })
            }
            EXECUTE => {
                let wanted = text("tool");
                let Some(tool) = self.find(&wanted) else {
                    return Step::Answer(self.unknown(&wanted));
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
            _ if self.tools.iter().any(|tool| tool.name == name && self.is_visible(tool)) => {
                Step::Direct
            }
            _ if self.find(name).is_some() => {
                Step::Answer(refusal(format!("{name} is not listed. Call it through {EXECUTE}.")))
            }
            _ => Step::Answer(self.unknown(name)),
        }
    }

    /// By its exact name, else by the only name that differs in hyphens and underscores.
    fn find(&self, name: &str) -> Option<&Tool> {
        let mut alike = self.tools.iter().filter(|tool| loosely(&tool.name) == loosely(name));
        self.tools
            .iter()
            .find(|tool| tool.name == name)
            .or_else(|| alike.next().filter(|_| alike.next().is_none()))
    }

    fn unknown(&self, name: &str) -> Value {
        refusal(tool_text::no_such_tool(name, self.tools.iter().map(|tool| tool.name.as_str())))
    }

    fn search(&self, query: &str, limit: usize) -> String {
        if let Some(tool) = self
            .find(query)
            .filter(|tool| !self.is_visible(tool) && !tool.name.chars().all(char::is_lowercase))
        {
            return tool_text::in_full(&tool.name, tool);
        }
        let index = self.index.get_or_init(|| {
            Index::build(&[ServerDoc {
                name: "",
                description: None,
                profile: None,
                instructions: None,
                tools: self.hidden().collect(),
            }])
        });
        let hits = index.search(query, None, limit.max(MOST_NAMES));
        let asked_for = hits.iter().filter(|hit| hit.is_exact()).count();
        let found = hits.iter().take(limit.max(asked_for)).filter_map(|hit| self.find(&hit.name));
        let describe = |tool: &Tool| {
            if tool.name == query {
                tool_text::in_full(query, tool)
            } else {
                tool_text::signature(&tool.name, tool)
            }
        };
        let lines: Vec<String> = found.map(describe).collect();
        if lines.is_empty() {
            return format!(
                "Nothing matches. Tools include: {}",
                listed(self.hidden().take(MOST_NAMES).map(|tool| &tool.name))
            );
        }
        lines.join("\n")
    }
}

/// The result for a call that was refused before the tool could run.
pub fn failed(tool: &Tool, problem: &str) -> Value {
    refusal(format!("{problem}\n{}", tool_text::expected_parameters(&tool.name, tool)))
}
