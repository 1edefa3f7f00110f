//! `route`.

use std::process::ExitCode;

use serde::Serialize;

use super::App;
use super::args::Route;
use super::list::say_if_no_servers;
use crate::base::error::Result;
use crate::mcp::own_tools::Naming;
use crate::opencode::View;
use crate::report::{Routes, Way, Wording};
use crate::route::{Candidate, Decision};
use crate::workspace::Workspace;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Report<'a> {
    decision: Decision,
    candidates: Vec<CandidateReport<'a>>,
    /// What the model is told.
    answer: &'a str,
    not_indexed: Vec<&'a str>,
}

#[derive(Serialize)]
struct CandidateReport<'a> {
    /// The subagent. For a proxied or exposed server, the server.
    agent: &'a str,
    way: Way,
    servers: &'a [String],
    score: f64,
    matched: &'a [String],
    tools: Vec<&'a str>,
    points: Vec<PointsReport<'a>>,
}

#[derive(Serialize)]
struct PointsReport<'a> {
    points: f64,
    reason: &'a str,
}

pub fn rounded(score: f64) -> f64 {
    (score * 100.0).round() / 100.0
}

pub fn run(app: &App, args: &Route) -> Result<ExitCode> {
    let workspace = Workspace::load(&app.env, View::Project)?;
    let cached = workspace.cached_catalogs(&app.cache);
    let routes = Routes::of(&workspace, &cached);
    let offered = routes.offered_tools(&workspace, &cached);
    let query = args.query.join(" ");
    let answer = routes.answer(&offered, &query);
    let text = answer.in_full(&Wording::of(&workspace, Naming::Prefixed), &app.cache);
    let candidates = answer
        .candidates
        .iter()
        .map(|(candidate, to)| CandidateReport::of(candidate, to.way))
        .collect();
    let report = Report {
        decision: answer.decision,
        candidates,
        answer: &text,
        not_indexed: offered.unlisted(),
    };
    app.out.report(&report);
    if say_if_no_servers(app, &workspace) {
        return Ok(ExitCode::SUCCESS);
    }
    app.out.say(&text);
    if report.decision != Decision::None {
        app.out.heading("Points (a subagent is chosen if it leads by 30)");
        let rows = report.candidates.iter().flat_map(|candidate| {
            let head = vec![
                candidate.agent.to_owned(),
                format!("{:.1}", candidate.score),
                "in all".to_owned(),
            ];
            let parts = candidate.points.iter().map(|part| {
                vec![String::new(), format!("{:.1}", part.points), part.reason.to_owned()]
            });
            [head].into_iter().chain(parts)
        });
        app.out.table(&["~Candidate", ">Points", "~For"], rows);
    }
    Ok(ExitCode::SUCCESS)
}

impl<'a> CandidateReport<'a> {
    fn of(candidate: &'a Candidate, way: Way) -> Self {
        Self {
            agent: &candidate.agent,
            way,
            servers: &candidate.servers,
            score: rounded(candidate.score),
            matched: &candidate.matched,
            tools: candidate.tools.iter().map(|hit| hit.name.as_str()).collect(),
            points: candidate
                .points
                .iter()
                .map(|part| PointsReport { points: rounded(part.points), reason: &part.reason })
                .collect(),
        }
    }
}
