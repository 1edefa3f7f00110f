//! The types of the settings that we do not use, but that OpenCode refuses to start without.

use crate::opencode::expect::{
    Checked, Field, flag, natural, number, object, positive, text, texts,
};

#[derive(Clone, Copy)]
pub enum Shape {
    Text,
    Flag,
    Number,
    Natural,
    Positive,
    Texts,
    List,
    Color,
    Word(&'static [&'static str]),
    Object(Table),
    /// An object whose every value has this shape.
    MapOf(&'static Shape),
    Either(&'static Shape, &'static Shape),
}

type Table = &'static [(&'static str, Shape)];

const ANY_OBJECT: Shape = Shape::Object(&[]);

pub const TOP_LEVEL: Table = &[
    ("$schema", Shape::Text),
    ("shell", Shape::Text),
    ("username", Shape::Text),
    ("model", Shape::Either(&Shape::Text, &ANY_OBJECT)),
    ("small_model", Shape::Text),
    ("logLevel", Shape::Word(&["DEBUG", "INFO", "WARN", "ERROR"])),
    ("share", Shape::Word(&["manual", "auto", "disabled"])),
    ("layout", Shape::Word(&["auto", "stretch"])),
    ("snapshot", Shape::Flag),
    ("autoshare", Shape::Flag),
    ("autoupdate", Shape::Either(&Shape::Flag, &Shape::Word(&["notify"]))),
    ("plugin", Shape::List),
    ("instructions", Shape::Texts),
    ("disabled_providers", Shape::Texts),
    ("enabled_providers", Shape::Texts),
    ("provider", Shape::MapOf(&ANY_OBJECT)),
    ("formatter", Shape::Either(&Shape::MapOf(&ANY_OBJECT), &Shape::Flag)),
    ("lsp", Shape::Either(&Shape::MapOf(&ANY_OBJECT), &Shape::Flag)),
    (
        "skills",
        Shape::Either(
            &Shape::Object(&[("paths", Shape::Texts), ("urls", Shape::Texts)]),
            &Shape::Texts,
        ),
    ),
    (
        "server",
        Shape::Object(&[
            ("port", Shape::Positive),
            ("hostname", Shape::Text),
            ("cors", Shape::Texts),
        ]),
    ),
    ("watcher", Shape::Object(&[("ignore", Shape::Texts)])),
    ("enterprise", Shape::Object(&[("url", Shape::Text)])),
    (
        "tool_output",
        Shape::Object(&[("max_lines", Shape::Positive), ("max_bytes", Shape::Positive)]),
    ),
    (
        "compaction",
        Shape::Object(&[
            ("auto", Shape::Flag),
            ("prune", Shape::Flag),
            ("reserved", Shape::Natural),
        ]),
    ),
    ("experimental", Shape::Object(&[("batch_tool", Shape::Flag)])),
];

pub const AGENT: Table = &[
    ("model", Shape::Text),
    ("variant", Shape::Text),
    ("temperature", Shape::Number),
    ("top_p", Shape::Number),
    ("options", ANY_OBJECT),
    ("color", Shape::Color),
    ("steps", Shape::Positive),
    ("maxSteps", Shape::Positive),
];

pub const COMMAND: Table = &[("description", Shape::Text), ("model", Shape::Text)];

const THEME_COLORS: [&str; 7] =
    ["primary", "secondary", "accent", "success", "warning", "error", "info"];

pub fn check(field: &Field, table: Table) -> Checked<()> {
    object(field)?;
    table
        .iter()
        .try_for_each(|(key, shape)| field.optional(key, |field| shape.check(field)).map(drop))
}

impl Shape {
    fn check(self, field: &Field) -> Checked<()> {
        match self {
            Self::Text => text(field).map(drop),
            Self::Flag => flag(field).map(drop),
            Self::Number => number(field).map(drop),
            Self::Natural => natural(field).map(drop),
            Self::Positive => positive(field).map(drop),
            Self::Texts => texts(field).map(drop),
            Self::List => {
                field.node.as_list().map(drop).ok_or_else(|| field.fault("must be a list"))
            }
            Self::Word(words) => field.one_of(words).map(drop),
            Self::Object(table) => check(field, table),
            Self::MapOf(shape) => field.map_of(|field| shape.check(field)).map(drop),
            Self::Either(usual, other) => other.check(field).or_else(|_| usual.check(field)),
            Self::Color => {
                let color = text(field)?;
                let digits = color
                    .strip_prefix('#')
                    .filter(|hex| hex.bytes().all(|b| b.is_ascii_hexdigit()));
                if digits.is_some_and(|hex| hex.len() == 6)
                    || THEME_COLORS.contains(&color.as_str())
                {
                    return Ok(());
                }
                Err(field.fault("must be a theme colour or a hex code such as \"#FF5733\""))
            }
        }
    }
}
