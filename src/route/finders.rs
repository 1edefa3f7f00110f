//! The tool that finds an ID which another tool needs: `search_dashboards` for `update_dashboard`.

use super::action::Action;
use super::index::Index;
use super::query::Query;
use super::tool_facts::{IdParameter, ToolFacts};
use super::values::Value;
use super::vocabulary::Term;
use super::words;

const MOST_FINDERS: usize = 2;
/// How the name of a tool that says who the user is ends, without separators.
const WHO_AM_I: [&str; 6] = ["whoami", "viewer", "currentuser", "getme", "getself", "userinfo"];

impl Index {
    /// The tools of the same server that find the IDs which `tool` needs and the task does not give.
    pub(super) fn finders(&self, tool: usize, query: &Query) -> Vec<usize> {
        let facts = &self.tools[tool].facts;
        let is_given =
            |id: &IdParameter| id.value.is_some_and(|value| query.values.contains(&value));
        // `#general` names a channel, but a tool wants its ID.
        let is_missing = |id: &&IdParameter| !is_given(id) || id.value == Some(Value::Channel);
        // `update_dashboard` may not require its `uid`, but it changes nothing without one.
        let is_needed = |id: &&IdParameter| {
            id.is_required || (facts.action == Some(Action::Change) && id.of == facts.nouns)
        };
        let ids = facts.ids.iter().filter(is_needed).filter(is_missing);
        let mut finders: Vec<usize> = ids.filter_map(|id| self.finder(tool, &id.of)).collect();
        finders.dedup();
        finders.truncate(MOST_FINDERS);
        if speaks_of_self(query) && facts.ids.iter().any(|id| self.is_a_person(&id.of)) {
            finders.extend(self.who_am_i(self.tools[tool].server));
        }
        finders
    }

    /// A tool named for the thing itself is best (`list_pages`), then its product's plain `search`.
    fn finder(&self, tool: usize, thing: &[Term]) -> Option<usize> {
        let needy = &self.tools[tool];
        let search = self.vocabulary.get("search");
        let resolve = self.vocabulary.get("resolv");
        let is_named_for_it = |facts: &ToolFacts| {
            // `resolve_library_id`
            let is_resolver =
                facts.nouns.first().copied() == resolve && facts.nouns.get(1..) == Some(thing);
            is_resolver || (facts.action == Some(Action::Read) && facts.nouns == thing)
        };
        let is_plain_search = |facts: &ToolFacts| {
            facts.verb.is_some() && facts.verb == search && facts.nouns.is_empty()
        };
        // The lowest wins: named for the thing, then needing the fewest IDs itself, then a search.
        let rank = |other: usize| {
            let facts = &self.tools[other].facts;
            let required: Vec<_> = facts.ids.iter().filter(|id| id.is_required).collect();
            let fits = is_named_for_it(facts) || is_plain_search(facts);
            let can_find = fits
                && other != tool
                && !thing.is_empty()
                && facts.prefix == needy.facts.prefix
                && required.iter().all(|id| id.of != thing);
            can_find.then_some((
                facts.nouns.is_empty(),
                required.len(),
                facts.verb != search,
                other,
            ))
        };
        self.servers[needy.server].tools.clone().filter_map(rank).min().map(|(.., other)| other)
    }

    fn is_a_person(&self, thing: &[Term]) -> bool {
        let people = ["user", "assigne", "owner", "author"];
        people.iter().filter_map(|stem| self.vocabulary.get(stem)).any(|term| thing == [term])
    }

    fn who_am_i(&self, server: usize) -> Option<usize> {
        self.servers[server].tools.clone().find(|&tool| {
            let name = words::of_identifier(&self.tools[tool].name).concat();
            WHO_AM_I.iter().any(|ending| name.ends_with(ending))
        })
    }
}

/// "my issues" and "assign it to me", but not "show me the issues".
fn speaks_of_self(query: &Query) -> bool {
    let has = |wanted: &str| query.words.iter().any(|word| word.folded == wanted);
    let to_me = query.words.windows(2).any(|pair| pair[0].folded == "to" && pair[1].folded == "me");
    has("my") || has("mine") || has("myself") || to_me
}
