//! What the default agent's requests no longer carry, and what we add to them.

use serde::Serialize;

use crate::mcp::own_tools;
use crate::mcp::tokens::{Counter, Size, tool_on_the_wire};
use crate::opencode::cost::{Sizes, subagent_on_the_wire};
use crate::opencode::{AgentMode, Config, Rules, names};
use crate::upstream::cache::{Cache, Entry};
use crate::workspace::{Entries, Workspace};

/// What one server adds to each request of an agent.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cost {
    pub tools: usize,
    pub size: Size,
}

impl Cost {
    pub fn of(server: &str, entry: &Entry, rules: &Rules) -> Self {
        let sizes = entry
            .sizes
            .clone()
            .unwrap_or_else(|| Sizes::of(server, &entry.catalog, &Counter::Estimate));
        let rules = rules.within(&names::prefix(server));
        let tools = entry.catalog.tools.iter().zip(sizes.tools);
        let sent: Vec<Size> = tools
            .filter(|(tool, _)| rules.sends(&names::tool_name(server, &tool.name)))
            .map(|(_, size)| size)
            .collect();
        // A server's instructions go only when the last of its tools does.
        let instructions =
            (!sent.is_empty() || entry.catalog.tools.is_empty()).then_some(sizes.instructions);
        Self { tools: sent.len(), size: sent.into_iter().chain(instructions).sum() }
    }
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Savings {
    /// What the servers add without triage.
    pub before: Size,
    /// What they still add.
    pub remaining: Size,
    /// Our tools, and a line for each subagent.
    pub overhead: Size,
    /// The servers that are in none of these figures, because they were never listed.
    pub unmeasured: Vec<String>,
}

impl Savings {
    /// Compares the baseline with `after`.
    pub fn of(
        workspace: &Workspace,
        after: &Config,
        entries: &Entries,
        cache: &Cache,
        counter: &Counter,
    ) -> Self {
        let (mut before, mut remaining, mut unmeasured) = (Vec::new(), Vec::new(), Vec::new());
        for name in workspace.servers().map(|server| &server.name) {
            let Some(entry) = entries.get(name) else {
                unmeasured.push(name.clone());
                continue;
            };
            before.push(Cost::of(name, entry, &workspace.baseline.main_agent().rules).size);
            remaining.extend(
                after.starts(name).then(|| Cost::of(name, entry, &after.main_agent().rules).size),
            );
        }
        let any_proxied = workspace.servers().any(|server| !after.starts(&server.name));
        let own_tools = if after.starts(&workspace.router.name) {
            own_tools::served(true, any_proxied)
        } else {
            Vec::new()
        };
        let lead = after.main_agent();
        let tools = own_tools
            .iter()
            .map(|tool| (names::tool_name(&workspace.router.name, &tool.name), tool));
        let tools = tools
            .filter(|(name, _)| lead.rules.sends(name))
            .map(|(name, tool)| tool_on_the_wire(&name, tool));
        let generated = after.agents.values().filter(|agent| {
            agent.mode != AgentMode::Primary
                && !workspace.baseline.agents.contains_key(&agent.key)
                && lead.may_delegate_to(&agent.key)
        });
        let lines = generated.map(|agent| {
            subagent_on_the_wire(&agent.name, agent.description.as_deref().unwrap_or_default())
        });
        let overhead = counted(&tools.chain(lines).collect::<String>(), cache, counter);
        Self {
            before: before.into_iter().sum(),
            remaining: remaining.into_iter().sum(),
            overhead,
            unmeasured,
        }
    }

    /// Below zero where the servers cost less than we do.
    pub fn net_tokens(&self) -> i64 {
        self.before.tokens as i64 - (self.remaining.tokens + self.overhead.tokens) as i64
    }

    /// The saving as a clause, such as "saves 1,200 tokens a turn (1,500 down to 300)".
    pub fn clause(&self) -> String {
        use crate::base::text::thousands;
        let (net, after) = (self.net_tokens(), self.remaining.tokens + self.overhead.tokens);
        let (verb, direction) = if net < 0 { ("costs", "up") } else { ("saves", "down") };
        let amount = thousands(net.unsigned_abs() as usize);
        format!(
            "{verb} {amount} tokens a turn ({} {direction} to {})",
            thousands(self.before.tokens),
            thousands(after)
        )
    }
}

/// A real count is kept, so that a command without the tokenizer can report the same figure.
fn counted(text: &str, cache: &Cache, counter: &Counter) -> Size {
    let size = counter.size(text);
    match counter {
        Counter::Tokenizer(_) => cache.remember_tokens(text, size.tokens),
        Counter::Estimate => {
            return Size { tokens: cache.recall_tokens(text).unwrap_or(size.tokens), ..size };
        }
    }
    size
}
