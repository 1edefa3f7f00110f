//! Shows a plan: as a list of files, as a diff, or as JSON.

use serde::Serialize;

use super::App;
use super::output::{BAD, BOLD, DIM, GOOD, PLAIN};
use crate::base::maps::{IndexMap, IndexSet};
use crate::base::text::{listed, one_line};
use crate::install::Plan;
use crate::opencode::Major;
use crate::workspace::Changed;

#[derive(Serialize)]
pub struct FileReport {
    path: String,
    /// `create`, `edit` or `delete`.
    action: &'static str,
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    diff: IndexMap<String, Vec<String>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PlanReport {
    /// The files were written, and not just previewed.
    pub applied: bool,
    pub files: Vec<FileReport>,
    pub notes: Vec<String>,
}

impl PlanReport {
    pub fn preview(app: &App, plan: &Plan) -> Self {
        let file = |path, before: bool, after: bool, diff| FileReport {
            path: app.env.show(path),
            action: if !before {
                "create"
            } else if after {
                "edit"
            } else {
                "delete"
            },
            diff,
        };
        let edits = plan.changes.iter().chain(&plan.exclude).map(|change| {
            file(
                &change.path,
                change.before.is_some(),
                change.after.is_some(),
                change.hunks.clone(),
            )
        });
        let locks = plan.locks.iter().rev().filter(|lock| lock.before != lock.after);
        let locks = locks.map(|lock| {
            file(&lock.path, lock.before.is_some(), lock.after.is_some(), IndexMap::default())
        });
        Self { applied: false, files: edits.chain(locks).collect(), notes: plan.notes.clone() }
    }

    /// With the changes to the projects that followed.
    pub fn of_all(app: &App, changed: &Changed, applied: bool) -> Self {
        let mut report = Self { applied, ..Self::preview(app, &changed.plan) };
        for (scope, plan) in &changed.followers {
            let project = app.env.show(&scope.root);
            match plan {
                Ok(plan) if plan.is_empty() => {}
                Ok(plan) => {
                    report.files.extend(Self::preview(app, plan).files);
                    report
                        .notes
                        .extend(plan.notes.iter().map(|note| format!("In {project}: {note}")));
                }
                Err(error) => report.notes.push(format!(
                    "The project in {project} could not follow: {}",
                    error.with_hint()
                )),
            }
        }
        report
    }

    /// What was done to each file, or, for a preview, the diff.
    pub fn print_files(&self, app: &App) {
        for FileReport { path, action, diff } in &self.files {
            if self.applied {
                let done = match *action {
                    "create" => "Created",
                    "edit" => "Edited ",
                    _ => "Deleted",
                };
                app.out.say(&format!("{done} {path}"));
                continue;
            }
            app.out.styled(BOLD, &format!("Would {action} {path}"));
            for (place, lines) in diff {
                app.out.styled(DIM, &format!("@@ {place}"));
                lines.iter().for_each(|line| {
                    app.out.styled(if line.starts_with('+') { GOOD } else { BAD }, line)
                });
            }
        }
    }

    /// A preview with one line for each map that changes, short enough to read before a question.
    pub fn print_outline(&self, app: &App) {
        for FileReport { path, action, diff } in &self.files {
            app.out.styled(BOLD, &format!("Would {action} {path}"));
            for (place, lines) in diff {
                let keys: IndexSet<&str> =
                    lines.iter().filter_map(|line| line.split('"').nth(1)).collect();
                app.out.styled(
                    PLAIN,
                    &format!("  {}", one_line(&format!("{place}: {}", listed(keys)), 78)),
                );
            }
        }
    }

    pub fn print_notes(&self, app: &App) {
        if !self.notes.is_empty() {
            app.out.say("");
            app.out.bullets(&self.notes);
        }
    }

    pub fn print_when_it_applies(&self, app: &App, opencode: Option<Major>) {
        if self.applied && !self.files.is_empty() {
            app.out.say(when_it_applies(opencode));
        }
    }
}

pub fn when_it_applies(opencode: Option<Major>) -> &'static str {
    match opencode {
        Some(Major::V1) => "Restart OpenCode to apply it.",
        Some(Major::V2) => "OpenCode follows its files, so this holds from your next message.",
        None => "Restart OpenCode 1 to apply it. OpenCode 2 follows its files.",
    }
}
