//! What failed attempts have taught. It only grows, so the attempts come to an end.

use super::promise::{Breach, Kind};
use super::{Placement, Reason};
use crate::base::maps::{HashMap, HashSet};
use crate::opencode::{IntentId, Purpose};

#[derive(Default)]
pub struct Backoff {
    /// For each intent, how many of its spellings have lost.
    attempts: HashMap<IntentId, usize>,
    /// The intents that have no spelling left.
    exhausted: HashSet<IntentId>,
    /// The servers that must stay where they are.
    unmovable: HashMap<String, Reason>,
    /// The other installs' subagents that cannot be made safe here.
    unusable: HashSet<String>,
    /// Each agent and server that must stay together, for the sake of OpenCode's other version.
    kept: HashSet<(String, String)>,
    /// Likewise, each agent and the server whose subagent it must not call.
    barred: HashSet<(String, String)>,
}

impl Backoff {
    pub fn attempt(&self, intent: &IntentId) -> usize {
        self.attempts.get(intent).copied().unwrap_or_default()
    }

    pub fn try_next_spelling(&mut self, intent: IntentId) {
        *self.attempts.entry(intent).or_default() += 1;
    }

    pub fn give_up(&mut self, intent: IntentId) {
        if let (Purpose::Extend, Some(subagent)) = (intent.purpose, &intent.agent) {
            self.unusable.insert(subagent.clone());
        }
        self.exhausted.insert(intent);
    }

    pub fn gave_up(&self) -> bool {
        !self.exhausted.is_empty()
    }

    pub fn is_exhausted(&self, intent: &IntentId) -> bool {
        self.exhausted.contains(intent)
    }

    /// Why no disable works for this agent and server, if none does.
    pub fn why_not_hidden(&self, agent: &str, server: &str) -> Option<Reason> {
        let intent = IntentId::new(Purpose::Hide, server, Some(agent));
        let reason = if self.attempt(&intent) == 0 { Reason::OutOfReach } else { Reason::RulesWin };
        self.is_exhausted(&intent).then_some(reason)
    }

    pub fn why_unmovable(&self, server: &str) -> Option<Reason> {
        self.unmovable.get(server).cloned()
    }

    pub fn is_unusable(&self, subagent: &str) -> bool {
        self.unusable.contains(subagent)
    }

    pub fn must_keep(&self, agent: &str, server: &str) -> bool {
        self.kept.iter().any(|(own, its)| own == agent && its == server)
    }

    pub fn must_bar(&self, agent: &str, server: &str) -> bool {
        self.barred.iter().any(|(own, its)| own == agent && its == server)
    }

    /// Answers a breach that only OpenCode's other version shows: first by leaving the agent its
    /// tools, then by another spelling of its bar, and last by a retreat. Returns whether that is news.
    pub fn make_room_for_other_version(
        &mut self,
        breach: &Breach,
        placements: &[Placement],
    ) -> bool {
        let (agent, mut is_news) = (&breach.agent, false);
        for placement in placements.iter().filter(|placement| breach.is_caused_by(placement)) {
            let pair = (agent.clone(), placement.server.clone());
            let bar = breach.via().map(|via| IntentId::new(Purpose::Bar, via, Some(agent)));
            is_news |= match bar {
                Some(bar) if placement.barred.contains(agent) && !self.is_exhausted(&bar) => {
                    self.try_next_spelling(bar);
                    true
                }
                Some(_) => self.barred.insert(pair),
                None => self.kept.insert(pair),
            };
        }
        is_news || self.retreat(breach, placements)
    }

    /// Leaves in place the servers whose move caused a breach. Returns whether that is news.
    pub fn retreat(&mut self, breach: &Breach, placements: &[Placement]) -> bool {
        let known = self.unmovable.len() + self.unusable.len();
        let agent = &breach.agent;
        let mut reason = Reason::WouldChangeRights(agent.clone());
        if let Kind::Gains { via: Some(via), .. } = &breach.kind {
            self.unusable.insert(via.clone());
            if self.is_exhausted(&IntentId::new(Purpose::Bar, via, Some(agent))) {
                reason = Reason::CannotBar(agent.clone());
            }
        }
        for placement in placements.iter().filter(|placement| breach.is_caused_by(placement)) {
            self.unmovable.entry(placement.server.clone()).or_insert_with(|| reason.clone());
        }
        self.unmovable.len() + self.unusable.len() > known
    }
}
