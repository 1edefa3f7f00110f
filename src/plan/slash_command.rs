//! The `/mcp-triage` command's file.

use indexmap::IndexMap;

use super::{FileChange, Goal, Situation, takeover};
use crate::receipt::Receipt;
use crate::text::fingerprint;

const TEMPLATE: &str = include_str!("../../commands/mcp-triage.md");

/// git may convert line ends on checkout, and that is no edit of the user's.
fn print_of(text: &str) -> String {
    fingerprint(&text.replace("\r\n", "\n"))
}

/// Writes, updates or removes the file, unless it is the user's own.
pub fn settle(
    situation: &Situation,
    goal: Goal,
    receipt: &mut Receipt,
    notes: &mut Vec<String>,
) -> Option<FileChange> {
    let (old, path) = (&situation.install.receipt, situation.install.scope.command_file());
    let wanted = TEMPLATE.replace("{launcher}", &situation.launcher);
    let before = situation.command_text.as_deref();
    let is_plugins =
        before.is_some_and(|text| old.plugin.is_some() && takeover::is_its_command(text));
    let is_ours = before.is_some_and(|text| old.command.contains(&print_of(text)));
    let after = match goal {
        Goal::Disable if !is_plugins => return None,
        _ if before.is_some() && !is_ours && !is_plugins => {
            if before.map(print_of) != Some(print_of(&wanted))
                && (matches!(goal, Goal::Enable(_)) || !old.command.is_empty())
            {
                let file = situation.install.scope.relative(&path).unwrap_or_default();
                notes.push(format!("Kept {file}, because it is not as mcp-triage wrote it."));
            }
            return None;
        }
        Goal::Enable(_) => Some(wanted.as_str()),
        Goal::Disable | Goal::Uninstall => None,
    };
    receipt.command = after.map(print_of).into_iter().collect();
    (before.map(print_of) != after.map(print_of)).then(|| FileChange {
        path,
        before: before.map(Into::into),
        after: after.map(Into::into),
        hunks: IndexMap::new(),
    })
}
