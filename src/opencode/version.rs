//! The versions of OpenCode, and what tells them apart.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Major {
    V1,
    V2,
}

impl Major {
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
