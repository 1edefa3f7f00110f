//! All that the plan for `enable` depends on.

use super::baseline::UsersDisable;
use super::installed::Install;
use super::plan::Files;
use super::teams::Part;
use crate::base::error::Result;
use crate::base::maps::HashMap;
use crate::mcp::catalog::Catalog;
use crate::opencode::{Config, Major, Source, Sources};
use std::sync::Arc;

/// The catalogs at hand, by server name.
pub type Catalogs = HashMap<String, Arc<Catalog>>;

/// All that a plan depends on.
pub struct Inputs<'a> {
    pub files: Files<'a>,
    /// The version of OpenCode that runs here.
    pub major: Major,
    /// The sources without any install.
    pub baseline: &'a Sources,
    /// What they amount to on that version.
    pub everything: &'a Config,
    pub users_disables: &'a [UsersDisable],
    /// The other installs that apply here, the outermost first.
    pub others: Vec<&'a Install>,
    pub catalogs: &'a Catalogs,
    /// The servers that need a sign-in which only OpenCode has.
    pub signed_in: &'a dyn Fn(&str) -> bool,
    /// The program that starts us on this machine.
    pub launcher: String,
}

impl Inputs<'_> {
    /// The user's files that a part may depend on.
    pub(super) fn view_of(&self, part: Part) -> Sources {
        self.baseline.only(|source| self.files.sharing.sees(part, source))
    }

    /// What those amount to. `None` where that is `everything`.
    pub(super) fn config_of(&self, part: Part) -> Result<Option<Config>> {
        let sharing = &self.files.sharing;
        let present = || self.baseline.list.iter().filter(|source| source.exists());
        // The team's files must not depend on who runs which version.
        let is_native = |source: &Source| sharing.sees(part, source) && source.needs_version_2();
        let major = if part == Part::Personal || !sharing.has_team() {
            self.major
        } else if present().any(is_native) {
            Major::V2
        } else {
            Major::V1
        };
        if major == self.major && present().all(|source| sharing.sees(part, source)) {
            return Ok(None);
        }
        major.dialect().resolve(&self.view_of(part)).map(Some)
    }
}
