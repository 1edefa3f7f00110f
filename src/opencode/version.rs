//! The versions of OpenCode, and what tells them apart.

use std::fmt;

use super::v1::V1;
use super::v2::V2;
use super::{Dialect, Format, Source, Sources};
use crate::document::Node;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Major {
    V1,
    V2,
}

impl Major {
    pub fn dialect(self) -> &'static dyn Dialect {
        match self {
            Self::V1 => &V1,
            Self::V2 => &V2,
        }
    }

    #[must_use]
    pub fn other(self) -> Self {
        match self {
            Self::V1 => Self::V2,
            Self::V2 => Self::V1,
        }
    }

    pub fn number(self) -> u8 {
        match self {
            Self::V1 => 1,
            Self::V2 => 2,
        }
    }
}

/// A release, such as 1.19.5, without its patch number.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Release {
    pub major: Major,
    pub minor: u32,
}

impl Release {
    /// From `1.19.5` or `opencode v2.2.5`. Development builds call themselves 0.0.0, which says nothing.
    pub fn parse(text: &str) -> Option<Self> {
        let mut numbers = text.split_whitespace().last()?.trim_start_matches('v').split('.');
        let major = match numbers.next()?.parse::<u32>().ok()? {
            0 => return None,
            1 => Major::V1,
            _ => Major::V2,
        };
        Some(Self { major, minor: numbers.next()?.parse().ok()? })
    }
}

impl fmt::Display for Release {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}.{}", self.major.number(), self.minor)
    }
}

impl Source {
    /// Whether it has a `permissions` list, which only version 2 understands.
    pub fn needs_version_2(&self) -> bool {
        let has_list = |entry: &Node| entry.get("permissions").and_then(Node::as_list).is_some();
        self.outline().is_some_and(|root| match self.format {
            Format::Json => has_list(root) || root.entries_of("agents").into_values().any(has_list),
            Format::Agent(_) | Format::Mode(_) => has_list(root),
            Format::Permission | Format::Command(_) | Format::Tool(_) => false,
        })
    }
}

impl Sources {
    /// A source that version 1 would read, and would not understand.
    pub fn first_for_version_2(&self) -> Option<&Source> {
        self.list.iter().find(|source| source.is_read_by(Major::V1) && source.needs_version_2())
    }
}
