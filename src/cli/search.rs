//! `search`.

use std::process::ExitCode;

use serde::Serialize;

use super::App;
use super::args::Search;
use super::list::{gist, say_if_no_servers};
use super::route::rounded;
use crate::base::error::{Error, Result};
use crate::base::text::{counted, listed, one_line};
use crate::opencode::View;
use crate::report::Routes;
use crate::workspace::Workspace;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Report<'a> {
    tools: Vec<ToolReport<'a>>,
    not_indexed: Vec<&'a str>,
}

#[derive(Serialize)]
struct ToolReport<'a> {
    server: &'a str,
    name: &'a str,
    score: f64,
    description: String,
}

pub fn run(app: &App, args: &Search) -> Result<ExitCode> {
    let workspace = Workspace::load(&app.env, View::Project)?;
    let cached = workspace.cached_catalogs(&app.cache);
    let server = args
        .server
        .as_deref()
        .map(|name| workspace.server(name))
        .transpose()?
        .map(|server| server.name.as_str());
    let offered = Routes::of(&workspace, &cached).offered_tools(&workspace, &cached);
    let hits = offered.search(&args.query.join(" "), args.regex, server, args.limit as usize);
    let hits = hits.map_err(|fault| {
        Error::new(fault.to_string()).hint("correct the pattern, or leave out --regex")
    })?;
    let is_wanted = |name: &&str| server.is_none_or(|wanted| wanted == *name);
    let tools = hits.iter().map(|(hit, tool)| ToolReport {
        server: &hit.server,
        name: &hit.name,
        score: rounded(hit.score),
        description: gist(tool),
    });
    let report = Report {
        tools: tools.collect(),
        not_indexed: offered.unlisted().into_iter().filter(is_wanted).collect(),
    };
    app.out.report(&report);
    if say_if_no_servers(app, &workspace) {
        return Ok(ExitCode::SUCCESS);
    }
    if report.tools.is_empty() {
        let searched = offered
            .servers
            .iter()
            .filter(|listing| is_wanted(&listing.server.as_str()))
            .map(|listing| listing.tools.len())
            .sum();
        let advice = "Say in a few words what the tool does, or see `mcp-triage list SERVER`.";
        app.out.say(&format!("No match among {}. {advice}", counted(searched, "tool")));
    } else {
        let row = |tool: &ToolReport| {
            vec![tool.server.to_owned(), one_line(tool.name, 200), tool.description.clone()]
        };
        app.out.table(&["~Server", "~Tool", "~Description"], report.tools.iter().map(row));
    }
    if !report.not_indexed.is_empty() {
        app.out.say(&format!(
            "\nNot indexed: {}. `mcp-triage measure` adds them.",
            listed(&report.not_indexed)
        ));
    }
    Ok(ExitCode::SUCCESS)
}
