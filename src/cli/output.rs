//! Results go to stdout and diagnostics to stderr. All text is made printable on the way,
//! so nothing from a server or a config can drive the terminal.

use std::io::{ErrorKind, IsTerminal, Write};
use std::process::ExitCode;
use std::sync::OnceLock;

use anstyle::{AnsiColor, Style};
use comfy_table::{CellAlignment, ColumnConstraint, ContentArrangement, Table, presets};
use serde::Serialize;

use crate::base::error::Error;
use crate::base::text::printable;

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();
pub const DIM: Style = Style::new().dimmed();

/// Why stdout first failed to take what we wrote.
static LOST_OUTPUT: OnceLock<std::io::Error> = OnceLock::new();

#[derive(Clone, Copy)]
pub struct Output {
    pub json: bool,
    /// The terminal's columns, if stdout is one.
    width: Option<usize>,
}

impl Output {
    pub fn of_terminal() -> Self {
        let width = std::io::stdout().is_terminal().then(|| Table::new().width()).flatten();
        Self { json: false, width: width.map(usize::from).filter(|width| *width >= 40) }
    }

    /// A failure must not stop an edit half way, so it is kept for [`Self::finish`].
    /// A reader that has gone away is no failure.
    pub fn raw(self, bytes: &[u8]) {
        let mut stdout = anstream::stdout();
        match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
            Err(cause) if cause.kind() != ErrorKind::BrokenPipe => drop(LOST_OUTPUT.set(cause)),
            _ => {}
        }
    }

    /// The exit code of a command that ended with `code`.
    pub fn finish(self, code: ExitCode) -> ExitCode {
        let Some(cause) = LOST_OUTPUT.get() else { return code };
        self.diagnostic(BAD.bold(), "error: ", &format!("cannot write the output: {cause}"));
        ExitCode::FAILURE
    }

    /// A line for people, left as it is. With `--json` it is dropped.
    pub fn styled(self, style: Style, text: &str) {
        if !self.json {
            self.raw(format!("{style}{}{style:#}\n", printable(text)).as_bytes());
        }
    }

    /// Prose, folded to the terminal's width.
    pub fn say(self, text: &str) {
        self.say_in(PLAIN, text);
    }

    pub fn say_in(self, style: Style, text: &str) {
        text.split('\n').for_each(|line| self.styled(style, &self.fold(line, "")));
    }

    pub fn heading(self, text: &str) {
        self.styled(BOLD, &format!("\n{text}"));
    }

    pub fn bullets(self, items: &[String]) {
        items.iter().for_each(|item| self.styled(PLAIN, &self.fold(&format!("- {item}"), "  ")));
    }

    fn fold(self, line: &str, indent: &str) -> String {
        let Some(width) = self.width else { return line.to_owned() };
        let mut folded = String::new();
        let mut column = 0;
        for word in line.split_inclusive(' ') {
            if column > indent.len() && column + word.trim_end().chars().count() > width {
                folded = format!("{}\n{indent}", folded.trim_end());
                column = indent.len();
            }
            folded.push_str(word);
            column += word.chars().count();
        }
        folded
    }

    /// A heading that starts with `>` aligns its column right. One that starts with `~` may wrap.
    pub fn table(self, headings: &[&str], rows: impl IntoIterator<Item = Vec<String>>) {
        let mut table = Table::new();
        table
            .load_style(presets::NOTHING)
            .set_header(headings.iter().map(|heading| heading.trim_start_matches(['>', '~'])));
        table.add_rows(
            rows.into_iter().map(|row| row.iter().map(|cell| printable(cell)).collect::<Vec<_>>()),
        );
        if self.width.is_some() {
            table.set_content_arrangement(ContentArrangement::Dynamic);
        }
        for (column, heading) in table.column_iter_mut().zip(headings) {
            column.set_padding((0, 2));
            if heading.starts_with('>') {
                column.set_cell_alignment(CellAlignment::Right);
            }
            if !heading.starts_with('~') {
                column.set_constraint(ColumnConstraint::ContentWidth);
            }
        }
        table.lines().enumerate().for_each(|(index, line)| {
            self.styled(if index == 0 { DIM } else { PLAIN }, line.trim_end())
        });
    }

    /// The result for programs. Without `--json` it is dropped.
    pub fn report(self, value: &impl Serialize) {
        if self.json {
            // JSON lets some control characters through, and a terminal would obey them.
            let escape = |c: char| {
                if c.is_ascii() && c != '\x7f' || printable(&c.to_string()).starts_with(c) {
                    c.to_string()
                } else {
                    format!("\\u{:04x}", u32::from(c))
                }
            };
            let text: String = serde_json::to_string_pretty(value)
                .unwrap_or_default()
                .chars()
                .map(escape)
                .collect();
            self.raw((text + "\n").as_bytes());
        }
    }

    pub fn diagnostic(self, style: Style, label: &str, text: &str) {
        let _ = writeln!(anstream::stderr(), "{style}{label}{style:#}{}", printable(text));
    }

    pub fn warn(self, text: &str) {
        self.diagnostic(AnsiColor::Yellow.on_default().bold(), "warning: ", text);
    }

    pub fn hint(self, text: &str) {
        self.diagnostic(AnsiColor::Cyan.on_default().bold(), "hint: ", text);
    }

    pub fn error(self, error: &Error) {
        self.report(&serde_json::json!({ "error": error.message, "hint": error.hint }));
        self.diagnostic(BAD.bold(), "error: ", &error.message);
        error.hint.iter().for_each(|hint| self.hint(hint));
    }
}

/// A path or a name as one word of a command line.
pub fn as_argument(path: &str) -> String {
    if path.chars().all(|c| c.is_alphanumeric() || "._-/\\~".contains(c)) {
        return path.to_owned();
    }
    format!("'{}'", path.replace('\'', r"'\''"))
}
