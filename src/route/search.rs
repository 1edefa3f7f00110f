//! Ranks tools for a query.

use super::evidence::Evidence;
use super::index::Index;
use super::query::Query;

/// Each further tool of one server counts this much less, so that its look-alikes do not crowd others out.
const SPREAD: f64 = 0.9;
/// Added for an exact name, which no sum of word matches reaches.
const EXACT_NAME: f64 = 100.0;

#[derive(Clone, Debug, PartialEq)]
pub struct ToolHit {
    pub server: String,
    pub name: String,
    pub score: f64,
}

impl ToolHit {
    /// The query gave its very name.
    pub fn is_exact(&self) -> bool {
        self.score >= EXACT_NAME
    }
}

/// A tool, by its position in the index.
#[derive(Clone, Copy)]
pub(super) struct Scored {
    pub tool: usize,
    pub score: f64,
}

impl Index {
    /// The tools that fit a query, best first. An exact name, bare or as `server_tool`, leads.
    pub fn search(&self, query: &str, server: Option<&str>, limit: usize) -> Vec<ToolHit> {
        let evidence = self.weigh(&Query::parse(query));
        let is_wanted = |&at: &usize| server.is_none_or(|name| name == self.servers[at].name);
        let best = self.best_tools(&evidence, (0..self.servers.len()).filter(is_wanted), limit);
        best.into_iter().map(|scored| self.hit(scored)).collect()
    }

    pub(super) fn best_tools(
        &self,
        evidence: &Evidence,
        servers: impl Iterator<Item = usize>,
        limit: usize,
    ) -> Vec<Scored> {
        let mut ranked = self.spread(servers, |tool| self.tool_evidence(evidence, tool));
        for scored in &mut ranked {
            if evidence.exact_tools[scored.tool] {
                scored.score += EXACT_NAME;
            }
        }
        self.keep_best(ranked, limit)
    }

    /// The tools of these servers, each scored less for every better tool of its server.
    pub(super) fn spread(
        &self,
        servers: impl Iterator<Item = usize>,
        score_of: impl Fn(usize) -> f64,
    ) -> Vec<Scored> {
        let mut all = Vec::new();
        for server in servers {
            let tools = self.servers[server].tools.clone();
            let mut ranked: Vec<Scored> =
                tools.map(|tool| Scored { tool, score: score_of(tool) }).collect();
            ranked.sort_unstable_by(|a, b| self.best_first(a, b));
            for (scored, rank) in ranked.iter_mut().zip(0..) {
                scored.score *= SPREAD.powi(rank);
            }
            all.append(&mut ranked);
        }
        all
    }

    /// The best of those that scored at all, in order.
    pub(super) fn keep_best(&self, mut tools: Vec<Scored>, limit: usize) -> Vec<Scored> {
        tools.retain(|scored| scored.score > 0.0);
        if limit < tools.len() {
            tools.select_nth_unstable_by(limit, |a, b| self.best_first(a, b));
            tools.truncate(limit);
        }
        tools.sort_unstable_by(|a, b| self.best_first(a, b));
        tools
    }

    fn best_first(&self, a: &Scored, b: &Scored) -> std::cmp::Ordering {
        let names = |scored: &Scored| {
            let tool = &self.tools[scored.tool];
            (&self.servers[tool.server].name, &tool.name)
        };
        b.score.total_cmp(&a.score).then_with(|| names(a).cmp(&names(b)))
    }

    pub(super) fn hit(&self, Scored { tool, score }: Scored) -> ToolHit {
        let tool = &self.tools[tool];
        ToolHit { server: self.servers[tool.server].name.clone(), name: tool.name.clone(), score }
    }
}
