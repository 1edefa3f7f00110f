//! What the plugin has seen in a project: names and numbers, never a message, an argument or a result.
//!
//! A project has two files, so that a request rewrites only a small one. `ID.json` is the
//! [`Current`] state with the latest day, and `ID.days.json` the [`History`] before it.

mod day;
mod files;
mod recorder;

use std::collections::BTreeMap;
use std::path::Path;

use chrono::NaiveDate;
use day::History;
pub use day::{Day, Results};
pub(super) use files::{forget, forget_all_but};
pub use recorder::{Call, Recorder, SeenRequest};
use serde::{Deserialize, Serialize};

use crate::base::env::Env;
use crate::base::text::{counted, listed};

const MOST_SHOWN: usize = 10;

/// The calls since the project was first seen.
#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Usage {
    pub sessions: usize,
    /// By the name that OpenCode shows.
    pub tools: BTreeMap<String, ToolUsage>,
}

#[derive(Clone, Copy, Default, Deserialize, Serialize)]
pub struct ToolUsage {
    pub calls: usize,
    /// The sessions with at least one call.
    pub sessions: usize,
}

/// Why the plugin did not do its work at the last start.
#[derive(Clone, Copy, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Trouble {
    DidNotLoad,
    CannotHide,
    CannotLift,
}

/// The last request of a session that the user started.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct MainRequest {
    pub agent: String,
    /// The servers that it carried.
    pub exposed: Vec<String>,
    /// Those of them whose mode says to hide them.
    pub not_hidden: Vec<String>,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Current {
    #[serde(flatten)]
    pub usage: Usage,
    pub trouble: Option<Trouble>,
    pub main_request: MainRequest,
    /// The calls from a file that had no days, by the name that OpenCode shows.
    undated_calls: Option<BTreeMap<String, u64>>,
    latest: Option<(NaiveDate, Day)>,
}

impl Current {
    pub fn of_project(env: &Env) -> Self {
        Self::read(&files::of_project(env))
    }

    fn read(file: &Path) -> Self {
        let mut current: Self = files::read(file);
        let calls = current.usage.tools.iter();
        let calls = calls.map(|(tool, usage)| (tool.clone(), usage.calls as u64));
        current.undated_calls.get_or_insert_with(|| calls.collect());
        current
    }
}

impl Usage {
    pub fn of_project(env: &Env) -> Self {
        Current::of_project(env).usage
    }

    /// The most called tools, as a sentence.
    pub fn summary(&self) -> Option<String> {
        let mut tools: Vec<_> = self.tools.iter().collect();
        tools.sort_by_key(|(_, counts)| std::cmp::Reverse(counts.calls));
        let shown =
            tools.iter().take(MOST_SHOWN).map(|(name, counts)| format!("{name} {}", counts.calls));
        let more = if tools.len() > MOST_SHOWN { ", …" } else { "" };
        (!tools.is_empty()).then(|| {
            format!("Calls in {}: {}{more}.", counted(self.sessions, "session"), listed(shown))
        })
    }
}

/// The days of one project, or of several added up.
#[derive(Default)]
pub struct Record {
    pub days: BTreeMap<NaiveDate, Day>,
    /// The sum of all that is too old to have a date.
    earlier: Day,
}

impl Record {
    /// `servers` are the names as tools spell them. They tell whose an undated call was.
    pub fn of_project(env: &Env, servers: &[String]) -> Self {
        let mut record = Self::default();
        record.add_file(&files::of_project(env), servers);
        record
    }

    pub fn of_all_projects(env: &Env, servers: &[String]) -> Self {
        let mut record = Self::default();
        for file in files::of_all_projects(env) {
            record.add_file(&file, servers);
        }
        record
    }

    fn add_file(&mut self, file: &Path, servers: &[String]) {
        let current = Current::read(file);
        let mut history: History = files::read(&files::history_beside(file));
        history.days.extend(current.latest);
        for (date, day) in history.days {
            self.days.entry(date).or_default().add(day);
        }
        self.earlier.add(history.earlier);
        for (full_name, calls) in current.undated_calls.unwrap_or_default() {
            let (server, tool) = split_name(&full_name, servers);
            self.earlier.add_results(server, tool, Results { calls, ..Results::default() });
        }
    }

    pub fn total(&self) -> Day {
        let mut total = self.since(NaiveDate::MIN);
        total.add_from(&self.earlier);
        total
    }

    pub fn since(&self, first: NaiveDate) -> Day {
        let mut sum = Day::default();
        for (_, day) in self.days.range(first..) {
            sum.add_from(day);
        }
        sum
    }
}

/// `gh_ci_run` is `run` of `gh_ci` if that is among `servers`, and otherwise `ci_run` of `gh`.
fn split_name<'a>(full_name: &'a str, servers: &[String]) -> (&'a str, &'a str) {
    let splits =
        full_name.match_indices('_').map(|(at, _)| (&full_name[..at], &full_name[at + 1..]));
    let known = splits.clone().rfind(|(server, _)| servers.iter().any(|name| name == server));
    known.or_else(|| splits.clone().next()).unwrap_or((full_name, ""))
}

/// In the user's time zone.
pub fn today() -> NaiveDate {
    chrono::Local::now().date_naive()
}
