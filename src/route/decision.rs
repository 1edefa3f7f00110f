//! Adds keyword points to catalog evidence, and decides whether one subagent clearly leads.

use std::collections::BTreeSet;

use serde::Serialize;

use super::cues;
use super::evidence::Evidence;
use super::index::Index;
use super::keywords::{self, Keywords, Points};
use super::ordinary_talk::is_ordinary_talk;
use super::query::Query;
use super::search::{Scored, ToolHit};
use super::target::Target;

const EVIDENCE_POINTS: f64 = 60.0;
const DECISIVE_LEAD: f64 = 30.0;
const SHORTLIST: usize = 5;
const TOOLS_PER_CANDIDATE: usize = 3;
/// The share of a task's words that a target must exceed to be routed to without being named.
const LEAST_MATCHED: f64 = 0.4;
/// The share of the best score that a candidate needs to be a rival.
const RIVAL_SHARE: f64 = 0.6;
/// Ordinary talk can earn nearly this much from words that a catalog happens to use.
const CHANCE_POINTS: f64 = 85.0;

#[derive(Clone, Copy, Debug, Eq, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Decision {
    /// The first candidate clearly leads.
    Routed,
    /// The candidates are a shortlist.
    Choose,
    /// Nothing matched.
    None,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Routing {
    pub decision: Decision,
    /// At most five, best first; or, when nothing matched, every target by name.
    pub candidates: Vec<Candidate>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Candidate {
    /// The position among the targets given.
    pub target: usize,
    pub agent: String,
    pub servers: Vec<String>,
    pub score: f64,
    /// The task names it.
    pub named: bool,
    /// It is worth a mention when no candidate clearly leads.
    pub is_rival: bool,
    /// The query words that counted.
    pub matched: Vec<String>,
    /// The parts that sum to the score.
    pub points: Vec<Points>,
    /// Its best tools, up to three.
    pub tools: Vec<ToolHit>,
    /// The tools that find the IDs which the first of those needs.
    pub finders: Vec<ToolHit>,
}

impl Index {
    /// Ranks the targets for a task. Indexed servers that no target names are left out.
    pub fn route(&self, query: &str, targets: &[Target]) -> Routing {
        let query = Query::parse(query);
        let evidence = self.weigh(&query);
        let keywords = keywords::score(&query, targets, self);
        let naming = keywords.iter().flat_map(|keywords| &keywords.naming);
        let naming: BTreeSet<usize> = naming.copied().collect();
        let scored = targets.iter().zip(keywords);
        let mut candidates: Vec<Candidate> = scored
            .enumerate()
            .map(|(at, (target, keywords))| self.candidate(at, target, keywords, &query, &evidence))
            .collect();
        if matches_only_by_chance(&query, &naming, &candidates) {
            for candidate in &mut candidates {
                candidate.score = 0.0;
                candidate.matched.clear();
                candidate.points.clear();
            }
        }
        let several_named = candidates.iter().filter(|one| one.named).count() > 1;
        candidates.sort_by(|a, b| b.score.total_cmp(&a.score).then_with(|| a.agent.cmp(&b.agent)));
        if several_named {
            candidates.sort_by_key(|candidate| !candidate.named);
        }
        if candidates.iter().all(|candidate| candidate.score == 0.0) {
            return Routing { decision: Decision::None, candidates };
        }
        let decision = if is_clear(&candidates, &query)
            && !self.points_elsewhere(&query, &naming, &candidates)
        {
            Decision::Routed
        } else {
            Decision::Choose
        };
        candidates.retain(|candidate| candidate.score > 0.0);
        candidates.truncate(SHORTLIST);
        mark_rivals(&mut candidates);
        for candidate in &mut candidates {
            let servers = candidate.servers.iter().filter_map(|name| self.position(name));
            let best = self.best_tools(&evidence, servers, TOOLS_PER_CANDIDATE);
            let finders = best.iter().take(1).flat_map(|first| self.finders(first.tool, &query));
            let finders = finders.filter(|&tool| best.iter().all(|shown| shown.tool != tool));
            candidate.finders = finders.map(|tool| self.hit(Scored { tool, score: 0.0 })).collect();
            candidate.tools = best.into_iter().map(|scored| self.hit(scored)).collect();
        }
        Routing { decision, candidates }
    }

    /// Whether the task names the leader only in passing, as in "commit the Netlify config".
    ///
    /// The sign is that the rest of its words suit another target far better.
    fn points_elsewhere(
        &self,
        query: &Query,
        naming: &BTreeSet<usize>,
        ranked: &[Candidate],
    ) -> bool {
        const FEWEST_WORDS: usize = 3;
        let Some((first, others)) = ranked.split_first().filter(|(first, _)| first.named) else {
            return false;
        };
        let rest = query.without(naming);
        // Without a catalog, a lack of evidence means nothing.
        let is_cached =
            |name: &String| self.position(name).is_some_and(|at| !self.tools_of(at).is_empty());
        if rest.content().count() < FEWEST_WORDS
            || !first.servers.iter().all(is_cached)
            || naming.iter().any(|&at| cues::marks_as_destination(query, at))
        {
            return false;
        }
        let evidence = self.weigh(&rest);
        let points =
            |one: &Candidate| self.best_evidence(&evidence, &one.servers) * EVIDENCE_POINTS;
        let far_better = 1.5 * points(first) + DECISIVE_LEAD / 3.0;
        others.iter().any(|other| points(other) > far_better)
    }

    /// A group of servers has the evidence of its best member.
    fn best_evidence(&self, evidence: &Evidence, servers: &[String]) -> f64 {
        let servers = servers.iter().filter_map(|name| self.position(name));
        servers.map(|server| self.server_evidence(evidence, server)).fold(0.0, f64::max)
    }

    fn candidate(
        &self,
        position: usize,
        target: &Target,
        keywords: Keywords,
        query: &Query,
        evidence: &Evidence,
    ) -> Candidate {
        let Keywords { mut points, mut matched, naming } = keywords;
        let best = self.best_evidence(evidence, &target.servers);
        for server in target.servers.iter().filter_map(|name| self.position(name)) {
            matched.extend(&evidence.matched[server]);
        }
        if best > 0.0 {
            points.push(Points {
                reason: format!("catalog evidence ({best:.2} x {EVIDENCE_POINTS})"),
                points: best * EVIDENCE_POINTS,
            });
        }
        Candidate {
            target: position,
            agent: target.agent.clone(),
            servers: target.servers.clone(),
            score: points.iter().fold(0.0, |sum, part| sum + part.points),
            named: !naming.is_empty(),
            is_rival: false,
            matched: matched.iter().map(|&at| query.words[at].folded.clone()).collect(),
            points,
            tools: Vec::new(),
            finders: Vec::new(),
        }
    }
}

/// Whether the task is a greeting or a coding chore, whatever words it shares with a catalog.
fn matches_only_by_chance(query: &Query, naming: &BTreeSet<usize>, all: &[Candidate]) -> bool {
    // In "fix the memory leak", a server's name is just a word.
    let is_meant = |&at: &usize| !query.words[at].is_everyday() || cues::marks_as_name(query, at);
    let is_weak = |candidate: &Candidate| candidate.named || candidate.score < CHANCE_POINTS;
    !naming.iter().any(is_meant) && all.iter().all(is_weak) && is_ordinary_talk(query)
}

/// A name is worth 90 points, so a candidate without one is measured against its like.
/// A task that names several has said which it means.
fn mark_rivals(candidates: &mut [Candidate]) {
    let several_named = candidates.iter().filter(|one| one.named).count() > 1;
    let unnamed = candidates.iter().filter(|one| !one.named);
    let least_score = RIVAL_SHARE * unnamed.map(|one| one.score).fold(0.0, f64::max);
    for candidate in candidates {
        candidate.is_rival = candidate.named || (!several_named && candidate.score >= least_score);
    }
}

/// Whether the first of the ranked candidates may be chosen without asking.
fn is_clear(ranked: &[Candidate], query: &Query) -> bool {
    let Some((first, others)) = ranked.split_first() else {
        return false;
    };
    let lead = first.score - others.first().map_or(0.0, |second| second.score);
    // One stray word can give a lead when no server suits the task.
    let fits = first.matched.len() as f64 > LEAST_MATCHED * query.content().count() as f64;
    lead >= DECISIVE_LEAD && (first.named || fits) && !others.iter().any(|other| other.named)
}
