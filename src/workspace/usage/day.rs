//! The numbers of one day, and a bounded history of days.

use std::collections::BTreeMap;

use chrono::NaiveDate;
use serde::{Deserialize, Serialize};

use crate::mcp::tokens::CHARS_PER_TOKEN;

/// With these limits, a project's two files together stay under 1 MB.
pub(super) const MOST_TOOLS: usize = 1000;
pub(super) const LONGEST_NAME: usize = 64;
const LONGEST_HISTORY_BYTES: usize = 500_000;

/// Where the calls of any further tools are counted.
const OTHERS: &str = "(others)";

/// Results are mostly JSON and prose, which have more tokens than tool definitions do.
const RESULT_CHARS_PER_TOKEN: u64 = 4;

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Day {
    pub requests: u64,
    /// What was left out of them, less what we added.
    pub chars_saved: i64,
    /// By server, then by tool.
    pub results: BTreeMap<String, BTreeMap<String, Results>>,
}

/// Stored as `[calls, chars, main_chars]`, since a year has thousands.
#[derive(Clone, Copy, Default, Deserialize, Serialize)]
#[serde(from = "[u64; 3]", into = "[u64; 3]")]
pub struct Results {
    pub calls: u64,
    pub chars: u64,
    /// The part that went into a main conversation, and not a subagent's.
    pub main_chars: u64,
}

impl From<[u64; 3]> for Results {
    fn from([calls, chars, main_chars]: [u64; 3]) -> Self {
        Self { calls, chars, main_chars }
    }
}

impl From<Results> for [u64; 3] {
    fn from(results: Results) -> Self {
        [results.calls, results.chars, results.main_chars]
    }
}

impl Results {
    pub fn sum<'a>(all: impl IntoIterator<Item = &'a Self>) -> Self {
        all.into_iter().fold(Self::default(), |sum, next| sum.plus(*next))
    }

    fn plus(self, other: Self) -> Self {
        Self {
            calls: self.calls.saturating_add(other.calls),
            chars: self.chars.saturating_add(other.chars),
            main_chars: self.main_chars.saturating_add(other.main_chars),
        }
    }

    pub fn tokens(self) -> u64 {
        self.chars.div_ceil(RESULT_CHARS_PER_TOKEN)
    }

    pub fn main_tokens(self) -> u64 {
        self.main_chars.div_ceil(RESULT_CHARS_PER_TOKEN)
    }
}

impl Day {
    pub fn tokens_saved(&self) -> i64 {
        (self.chars_saved as f64 / CHARS_PER_TOKEN).round() as i64
    }

    pub fn is_empty(&self) -> bool {
        self.requests == 0 && self.results.is_empty()
    }

    pub(super) fn add_requests(&mut self, requests: u64, chars_saved: i64) {
        self.requests = self.requests.saturating_add(requests);
        self.chars_saved = self.chars_saved.saturating_add(chars_saved);
    }

    pub(super) fn add_results(&mut self, server: &str, tool: &str, results: Results) {
        if let Some(known) = self.results.get_mut(server).and_then(|tools| tools.get_mut(tool)) {
            *known = known.plus(results);
            return;
        }
        let is_full = self.results.values().map(BTreeMap::len).sum::<usize>() >= MOST_TOOLS;
        let (server, tool) = if is_full { (OTHERS, OTHERS) } else { (server, tool) };
        let tools = self.results.entry(server.to_owned()).or_default();
        let known = tools.entry(tool.to_owned()).or_default();
        *known = known.plus(results);
    }

    pub(super) fn add(&mut self, other: Self) {
        if self.is_empty() {
            *self = other;
        } else {
            self.add_from(&other);
        }
    }

    pub(super) fn add_from(&mut self, other: &Self) {
        self.add_requests(other.requests, other.chars_saved);
        for (server, tools) in &other.results {
            for (tool, results) in tools {
                self.add_results(server, tool, *results);
            }
        }
    }
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub(super) struct History {
    pub days: BTreeMap<NaiveDate, Day>,
    /// The sum of the days that there was no more room for.
    pub earlier: Day,
}

impl History {
    /// Adds the oldest days to `earlier` until the whole fits. No total changes.
    pub fn shrink_to_limit(&mut self) {
        let mut days_size = json_size(&self.days);
        while days_size + json_size(&self.earlier) > LONGEST_HISTORY_BYTES
            && let Some((_, oldest)) = self.days.pop_first()
        {
            days_size = days_size.saturating_sub(json_size(&oldest));
            self.earlier.add(oldest);
        }
    }
}

fn json_size(value: &impl Serialize) -> usize {
    serde_json::to_vec(value).map_or(0, |json| json.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn years_of_days_fit_the_limit_and_keep_their_totals() {
        let mut history = History::default();
        for (number, date) in NaiveDate::default().iter_days().take(1500).enumerate() {
            let day = history.days.entry(date).or_default();
            day.add_requests(10, 1000);
            for tool in number..number + 20 {
                day.add_results("server", &format!("tool_{tool}"), [1, 400, 0].into());
            }
        }
        history.shrink_to_limit();

        assert!(json_size(&history) <= LONGEST_HISTORY_BYTES + 100);
        assert!(history.days.len() > 365);
        let mut total = history.earlier;
        history.days.values().for_each(|day| total.add_from(day));
        let results = Results::sum(total.results.values().flat_map(BTreeMap::values));
        assert_eq!((total.requests, total.chars_saved, results.calls), (15_000, 1_500_000, 30_000));
    }
}
