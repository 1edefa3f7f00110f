//! Tries a plan on the version of OpenCode that it was not made for. Teammates upgrade on different days.

use super::promise::{Breach, breaches};
use super::{Footprint, Footprints, Router};
use crate::opencode::{Config, Dialect, Sources};

pub struct OtherVersion {
    dialect: &'static dyn Dialect,
    /// Without any install.
    pub baseline: Config,
    /// With all but the part that is being planned.
    pub base: Config,
    footprints: Footprints,
}

impl OtherVersion {
    /// `None` if that version cannot load the config, and so never runs our edits either.
    pub fn of(
        dialect: &'static dyn Dialect,
        baseline: &Sources,
        base: &Sources,
        router: &Router,
        known: &Footprints,
    ) -> Option<Self> {
        let (baseline, base) = (dialect.resolve(baseline).ok()?, dialect.resolve(base).ok()?);
        let tools_of = |server: &str| known.get(server).map(|own| own.tools.clone());
        let footprints =
            Footprint::of_all(&baseline, router, |server| tools_of(server).unwrap_or_default());
        Some(Self { dialect, baseline, base, footprints })
    }

    /// The breaches in `edited` that this part's edits cause or could mend.
    pub fn breaches(&self, edited: &Sources) -> Vec<Breach> {
        let found = self
            .dialect
            .resolve(edited)
            .map(|after| breaches(&self.baseline, &after, &self.footprints));
        let mut found = found.unwrap_or_default();
        if !found.is_empty() {
            let inherited = breaches(&self.baseline, &self.base, &self.footprints);
            found.retain(|breach| breach.via().is_some() || !inherited.contains(breach));
        }
        found
    }

    pub fn lets_call(&self, agent: &str, subagent: &str) -> bool {
        self.base.agents.get(agent).is_some_and(|agent| agent.may_delegate_to(subagent))
    }
}
