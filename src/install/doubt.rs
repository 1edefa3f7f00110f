//! An entry that looks like ours, and that no lock file lists.

use crate::document::KeyPath;

#[derive(Clone, Debug)]
pub struct Doubt {
    pub source: usize,
    pub path: KeyPath,
    /// Otherwise `enable` may take it for the user's, and only a removal has to stop.
    pub stops_enable: bool,
}
