//! The figures of `stats`: what was saved by day, and what each server's results cost.

use chrono::{Days, NaiveDate, Weekday};
use serde::Serialize;

use super::observed::{Saved, ServerNames, ServerResults};
use crate::base::maps::IndexMap;
use crate::base::text::thousands;
use crate::workspace::usage::{Day, Record};

const USUAL_DAYS: u16 = 30;

#[derive(Serialize)]
pub struct Stats {
    pub today: Saved,
    /// Since Monday.
    pub week: Saved,
    pub total: Saved,
    /// The oldest first, and today last.
    pub days: Vec<SavedOnDay>,
    pub results: IndexMap<String, ServerResults>,
}

#[derive(Serialize)]
pub struct SavedOnDay {
    pub date: NaiveDate,
    #[serde(flatten)]
    pub saved: Saved,
}

impl Stats {
    /// Without `last_days`, `results` covers the whole record.
    pub fn of(
        record: &Record,
        names: &ServerNames,
        today: NaiveDate,
        last_days: Option<u16>,
    ) -> Self {
        let count = last_days.unwrap_or(USUAL_DAYS);
        let first = today - Days::new(u64::from(count) - 1);
        let on = |date: NaiveDate| Saved::of(record.days.get(&date).unwrap_or(&Day::default()));
        let dates = first.iter_days().take(count.into());
        let total = record.total();
        Self {
            today: on(today),
            week: Saved::of(&record.since(today.week(Weekday::Mon).first_day())),
            total: Saved::of(&total),
            days: dates.map(|date| SavedOnDay { date, saved: on(date) }).collect(),
            results: match last_days {
                Some(_) => names.results_in(&record.since(first)),
                None => names.results_in(&total),
            },
        }
    }

    /// What was saved today and this week, as a sentence, once a request was seen.
    pub fn lately(&self) -> Option<String> {
        let [today, week] = [self.today, self.week].map(|saved| {
            let sign = if saved.tokens_saved < 0 { "-" } else { "" };
            format!("{sign}{}", thousands(saved.tokens_saved.unsigned_abs() as usize))
        });
        (self.total.requests > 0)
            .then(|| format!("Tokens saved today: {today}. This week: {week}."))
    }
}
