//! What servers cost in code mode, where their signatures share one small budget.

use super::built_in::OWN_TOOLS;
use crate::mcp::tokens::{Counter, Size};
use crate::opencode::cost::{Cost, Line, Listed};
use crate::opencode::{Agent, names};

/// In OpenCode's own unit, which is four characters.
const BUDGET: usize = 2000;

/// The length of the line of each of [`OWN_TOOLS`], and of the comment on their heading.
const OWN_LINES: [usize; 8] = [560, 1982, 607, 452, 376, 141, 161, 416];
const OWN_COMMENT: usize = 143;

/// The paragraph on `search`, which a catalog gets once it is partial.
const PARTIAL_NOTICE: usize = 720;

pub fn is_on_for(agent: &Agent) -> bool {
    agent.rules.sends("execute")
}

struct Namespace {
    name: String,
    /// The cheapest first.
    lines: Vec<Line>,
    comment: usize,
    shown: usize,
}

impl Namespace {
    fn new(name: &str, mut lines: Vec<Line>, comment: usize) -> Self {
        lines.sort_by_key(|line| line.chars);
        Self { name: names::stem(name), lines, comment, shown: 0 }
    }

    fn heading(&self) -> String {
        match (self.lines.len(), self.shown) {
            (0, _) => String::new(),
            (all, shown) if all == shown => format!("- {} ({all} tools)\\n", self.name),
            (all, 0) => format!("- {} ({all} tools, none shown)\\n", self.name),
            (all, shown) => format!("- {} ({all} tools, {shown} shown)\\n", self.name),
        }
    }

    fn shown_size(&self) -> Size {
        self.lines[..self.shown].iter().map(|line| line.sent).sum()
    }
}

pub fn costs(agent: &Agent, servers: &[Listed]) -> Vec<Cost> {
    let built_in = OWN_TOOLS.iter().zip(OWN_LINES).filter(|(tool, _)| agent.rules.sends(tool));
    let built_in: Vec<Line> = built_in.map(|(_, chars)| Line::of_length(chars)).collect();
    costs_beside(&built_in, agent, servers, |server| server.uses_code_mode && is_on_for(agent))
}

/// Version 1's experimental code mode has the same catalog, with none of OpenCode's tools in it.
pub fn costs_on_version_1(agent: &Agent, servers: &[Listed]) -> Vec<Cost> {
    costs_beside(&[], agent, servers, |_| true)
}

fn costs_beside(
    built_in: &[Line],
    agent: &Agent,
    servers: &[Listed],
    is_scripted: impl Fn(&Listed) -> bool,
) -> Vec<Cost> {
    let mut costs: Vec<Cost> = servers.iter().map(|server| server.in_full(agent)).collect();
    let built_in_space = || Namespace::new("opencode", built_in.to_vec(), OWN_COMMENT);
    let of_server = |server: &Listed| {
        let sent = server.sent_to(agent).filter(|_| is_scripted(server));
        Namespace::new(server.name, sent.map(|index| server.sizes.lines[index]).collect(), 0)
    };
    let mut alone = [built_in_space()];
    let mut all = Vec::from_iter(servers.iter().map(of_server).chain([built_in_space()]));
    deal(&mut alone);
    deal(&mut all);

    // The servers push some of OpenCode's own lines out, so each is charged its share of the growth.
    let total = |spaces: &[Namespace]| {
        let is_partial = spaces.iter().any(|space| space.shown < space.lines.len());
        let notice = is_partial.then(|| Line::of_length(PARTIAL_NOTICE).sent);
        spaces.iter().map(Namespace::shown_size).chain(notice).sum::<Size>()
    };
    let growth = total(&all).less(total(&alone));
    let shown: usize = all[..servers.len()].iter().map(|space| space.shown_size().chars).sum();
    for ((cost, server), space) in costs.iter_mut().zip(servers).zip(&all) {
        if is_scripted(server) {
            let share = |whole: usize| whole * space.shown_size().chars / shown.max(1);
            let lines = Size { chars: share(growth.chars), tokens: share(growth.tokens) };
            let instructions = server.sizes.instructions;
            let instructions = (cost.tools > 0 && instructions.chars > 0).then(|| {
                let pointer = format!(
                    "    Use tools from this server through `execute` under `tools[\\\"{}\\\"]`.\\n",
                    server.name
                );
                [instructions, Counter::Estimate.size(&pointer)].into_iter().sum()
            });
            let heading = Counter::Estimate.size(&space.heading());
            cost.size = [lines, heading].into_iter().chain(instructions).sum();
        }
    }
    costs
}

/// Gives each namespace its next line in turn, for as long as any fits.
fn deal(spaces: &mut [Namespace]) {
    let price = |chars: usize| (chars + 2) / 4;
    let headings = spaces.iter().map(|space| price(space.heading().len() + space.comment));
    let mut left = BUDGET.saturating_sub(headings.sum());
    let mut waiting: Vec<&mut Namespace> = spaces.iter_mut().collect();
    waiting.sort_by(|a, b| a.name.cmp(&b.name));
    while !waiting.is_empty() {
        waiting.retain_mut(|space| {
            let next = space.lines.get(space.shown);
            let rest = next.and_then(|line| left.checked_sub(price(line.chars)));
            rest.map(|rest| (left, space.shown) = (rest, space.shown + 1)).is_some()
        });
    }
}
