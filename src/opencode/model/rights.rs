//! Compares what rule lists allow, on every name that a tool could ever have.
//!
//! Trying a few names is not enough. These two agree on all but names like `gh_delete_item`:
//!
//! ```text
//! { "gh_delete_*": "deny", "gh_*_item": "allow" }
//! { "gh_*_item": "allow", "gh_delete_*": "deny" }
//! ```
//!
//! So we look for one rule of each list, and a name that those match and no later rule does.

use super::glob::{self, FILLER};
use super::names::is_name_character;
use super::permission::{Action, Rule, Rules};
use crate::base::maps::{HashMap, HashSet};

/// The steps that one comparison may take. Past that, it gives the cautious answer.
const MOST_STEPS: usize = 1_000_000;

/// The tool names that start with `prefix`, without those that `except` matches, plus `also`.
#[derive(Clone, Debug, Default)]
pub struct NameSet {
    pub prefix: String,
    pub except: Vec<String>,
    pub also: Vec<String>,
}

/// What rules say about the names with one prefix. The first rule covers them all, and the last
/// match wins.
#[derive(Clone, Debug, PartialEq)]
pub struct Rights(Vec<(String, Action)>);

impl Rights {
    /// What happens when a tool is called.
    pub fn of(rules: &Rules, prefix: &str) -> Self {
        Self::or_else(Action::Ask, rules, prefix)
    }

    /// Likewise, with `default` for the names that no rule matches.
    pub fn or_else(default: Action, rules: &Rules, prefix: &str) -> Self {
        let verdict = |rule: &Rule| glob::matches(&rule.pattern, "*").then_some(rule.action);
        Self::narrowed(default, rules, prefix, verdict)
    }

    /// `Allow` for the tools whose definitions go into each request.
    pub fn sent(rules: &Rules, prefix: &str) -> Self {
        let verdict = |rule: &Rule| Some(if rule.hides() { Action::Deny } else { Action::Allow });
        Self::narrowed(Action::Allow, rules, prefix, verdict)
    }

    /// What one permission, such as `read`, allows on each subject.
    pub fn on_subjects(rules: &Rules, permission: &str) -> Self {
        let own = rules.0.iter().filter(|rule| glob::matches(&rule.permission, permission));
        let own = own.map(|rule| (rule.pattern.replace('\\', "/"), rule.action));
        Self([("*".to_owned(), Action::Ask)].into_iter().chain(own).collect())
    }

    fn narrowed(
        mut default: Action,
        rules: &Rules,
        prefix: &str,
        verdict: impl Fn(&Rule) -> Option<Action>,
    ) -> Self {
        let fits_a_name = |c: char| is_name_character(c) || matches!(c, '*' | '?');
        let (mut last_first, mut seen) = (Vec::new(), HashSet::default());
        for rule in rules.0.iter().rev() {
            if !glob::may_start_with(&rule.permission, prefix)
                || !rule.permission.chars().all(fits_a_name)
            {
                continue;
            }
            let Some(action) = verdict(rule) else { continue };
            if glob::is_all_of(&rule.permission, "") || glob::is_all_of(&rule.permission, prefix) {
                default = action;
                break;
            }
            let parts = glob::narrow(&rule.permission, prefix);
            if parts.iter().any(|part| glob::is_all_of(part, prefix)) {
                default = action;
                break;
            }
            let unseen = parts.into_iter().filter(|part| seen.insert(part.clone()));
            last_first.extend(unseen.map(|part| (part, action)));
        }
        last_first.push((format!("{prefix}*"), default));
        last_first.reverse();
        Self(last_first)
    }

    #[must_use]
    pub fn map(&self, change: impl Fn(Action) -> Action) -> Self {
        Self(self.0.iter().map(|(glob, action)| (glob.clone(), change(*action))).collect())
    }

    /// As rules, of which the first covers the whole prefix.
    pub fn rules(&self) -> &[(String, Action)] {
        &self.0
    }

    /// These rights with a deny for each of `names`.
    #[must_use]
    pub fn without(&self, names: &[String]) -> Self {
        let kept = self.0.iter().filter(|(glob, _)| !names.contains(glob)).cloned();
        Self(kept.chain(names.iter().map(|name| (name.clone(), Action::Deny))).collect())
    }

    fn action(&self, name: &str) -> Action {
        let last = self.0.iter().rfind(|(glob, _)| glob::matches(glob, name));
        last.map_or(Action::Deny, |(_, action)| *action)
    }

    /// Whether these rights give more on one of `names` than the best of `others` does.
    /// It also says yes where the rules are too tangled to rule that out.
    pub fn may_exceed(&self, others: &[&Self], names: &NameSet) -> bool {
        let uniform =
            |rights: &Self| if let [(_, action)] = rights.0[..] { Some(action) } else { None };
        let best =
            others.iter().try_fold(Action::Deny, |best, other| Some(best.max(uniform(other)?)));
        if let Some((own, best)) = uniform(self).zip(best).filter(|_| names.except.is_empty()) {
            return own > best;
        }
        let is_witness = |name: &String| {
            let best = others.iter().map(|other| other.action(name)).max();
            self.action(name) > best.unwrap_or(Action::Deny)
        };
        let is_alone_at = |level: Action| {
            let own = Filter::of(self, |action| action >= level);
            let theirs = others.iter().map(|other| Filter::of(other, |action| action < level));
            let filters: Vec<Filter> = [own].into_iter().chain(theirs).collect();
            Search::new(&filters, names).run().unwrap_or(true)
        };
        !others.contains(&self)
            && (names.also.iter().any(is_witness)
                || [Action::Ask, Action::Allow].into_iter().any(is_alone_at))
    }

    /// Whether any of `names` is not denied.
    pub fn allow_any(&self, names: &NameSet) -> bool {
        self.may_exceed(&[], names)
    }

    pub fn may_differ(&self, other: &Self, names: &NameSet) -> bool {
        self.may_exceed(&[other], names) || other.may_exceed(&[self], names)
    }
}

/// Rules that each accept or reject a name. The last match wins.
struct Filter<'a> {
    rules: Vec<(&'a str, bool)>,
    positions: HashMap<&'a str, usize>,
    last_accepting: usize,
}

impl<'a> Filter<'a> {
    fn of(rights: &'a Rights, accepts: impl Fn(Action) -> bool) -> Self {
        let mut rules: Vec<(&str, bool)> =
            rights.0.iter().map(|(glob, action)| (glob.as_str(), accepts(*action))).collect();
        let repeats = rules.iter().take_while(|(_, accepted)| *accepted == rules[0].1).count();
        rules.drain(1..repeats);
        let positions = rules.iter().enumerate().map(|(at, (glob, _))| (*glob, at)).collect();
        let last_accepting = rules.iter().rposition(|(_, accepted)| *accepted).unwrap_or(0);
        Self { rules, positions, last_accepting }
    }

    /// Whether one of its closing rules rejects all that `glob` matches.
    fn rules_out(&self, glob: &str) -> bool {
        self.has_after(glob, self.last_accepting)
    }

    fn has_after(&self, glob: &str, position: usize) -> bool {
        self.positions.get(glob).is_some_and(|found| *found > position)
    }
}

/// Looks for a name that every filter accepts. Its methods give `None` when the steps run out.
struct Search<'a> {
    filters: Vec<&'a Filter<'a>>,
    names: &'a NameSet,
    /// The position of the deciding rule, for each filter so far.
    chosen: Vec<usize>,
    /// The most `?` in one glob. No glob can tell longer runs of other characters apart.
    most_marks: usize,
    steps_left: usize,
}

impl<'a> Search<'a> {
    fn new(filters: &'a [Filter<'a>], names: &'a NameSet) -> Self {
        let globs = filters.iter().flat_map(|filter| &filter.rules).map(|(glob, _)| *glob);
        let globs = globs.chain(names.except.iter().map(String::as_str));
        let most_marks = globs.map(|glob| glob.matches('?').count()).max().unwrap_or(0);
        let accepts_all = |filter: &&Filter| matches!(filter.rules[..], [(_, true)]);
        let filters = filters.iter().filter(|filter| !accepts_all(filter)).collect();
        Self { filters, names, chosen: Vec::new(), most_marks, steps_left: MOST_STEPS }
    }

    fn run(&mut self) -> Option<bool> {
        if self.filters.iter().any(|filter| filter.rules.len() == 1) {
            return Some(false);
        }
        for start in self.starting_points() {
            if self.finds_within(&start)? {
                return Some(true);
            }
        }
        Some(false)
    }

    fn rules_out(&self, glob: &str) -> bool {
        self.filters.iter().any(|filter| filter.rules_out(glob))
    }

    /// Agents share the top-level rules. Where two filters begin as each other's opposites, a
    /// name can pass both only if it matches one of their later rules.
    fn starting_points(&self) -> Vec<String> {
        if let [first, .., last] = &self.filters[..] {
            let pairs = first.rules.iter().zip(&last.rules);
            let opposed = pairs.take_while(|(a, b)| a.0 == b.0 && a.1 != b.1).count();
            if opposed > 0 {
                let later = first.rules[opposed..].iter().chain(&last.rules[opposed..]);
                return later.map(|(glob, _)| (*glob).to_owned()).collect();
            }
        }
        vec![format!("{}*", self.names.prefix)]
    }

    fn finds_within(&mut self, pattern: &str) -> Option<bool> {
        if self.rules_out(pattern) || !self.has_undecided_name(pattern)? {
            return Some(false);
        }
        let Some(filter) = self.filters.get(self.chosen.len()).copied() else { return Some(true) };
        for (position, (glob, accepts)) in filter.rules.iter().enumerate().rev() {
            let is_overruled = self.filters.iter().zip(&self.chosen).any(|(earlier, chosen)| {
                earlier.has_after(glob, *chosen)
                    || filter.has_after(earlier.rules[*chosen].0, position)
            });
            if *accepts && !is_overruled && !self.rules_out(glob) {
                self.chosen.push(position);
                for narrower in glob::intersection(pattern, glob, &mut self.steps_left)? {
                    if self.finds_within(&narrower)? {
                        return Some(true);
                    }
                }
                self.chosen.pop();
            }
        }
        Some(false)
    }

    /// Whether `pattern` has a name that no rule after the chosen ones matches. Only the length
    /// of what a wildcard stands for matters, since `FILLER` is in no glob.
    fn has_undecided_name(&mut self, pattern: &str) -> Option<bool> {
        let lengths = if self.most_marks == 0 { 1..2 } else { 0..self.most_marks + 2 };
        let stars = u32::try_from(pattern.matches('*').count()).ok()?;
        for mut choice in 0..lengths.len().checked_pow(stars)? {
            let mut name = String::new();
            for symbol in pattern.chars() {
                match symbol {
                    '*' => {
                        let length = lengths.end - 1 - choice % lengths.len();
                        name.extend(std::iter::repeat_n(FILLER, length));
                        choice /= lengths.len();
                    }
                    '?' => name.push(FILLER),
                    _ => name.push(symbol),
                }
            }
            let chosen = self.filters.iter().zip(&self.chosen);
            let later = chosen.flat_map(|(filter, position)| &filter.rules[position + 1..]);
            let mut rivals =
                later.map(|(glob, _)| *glob).chain(self.names.except.iter().map(String::as_str));
            let mut tried = 1;
            let is_decided = rivals.any(|glob| {
                tried += 1;
                glob::matches(glob, &name)
            });
            self.steps_left = self.steps_left.checked_sub(tried)?;
            if !is_decided && name != self.names.prefix {
                return Some(true);
            }
        }
        Some(false)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::Action::{Allow, Ask, Deny};
    use super::*;

    fn rules(list: &[(String, Action)]) -> Rules {
        Rules::of(&list.iter().map(|(glob, action)| (&**glob, "*", *action)).collect::<Vec<_>>())
    }

    fn any_rules(most: usize) -> impl Strategy<Value = Vec<(String, Action)>> {
        prop::collection::vec(
            ("[ab*?]{1,3}", prop::sample::select(vec![Allow, Ask, Deny])),
            0..most,
        )
    }

    /// Every name of up to seven letters.
    fn all_names() -> Vec<String> {
        let mut names = vec![String::new()];
        for at in 0..1093 {
            names.extend(['a', 'b', 'c'].map(|letter| format!("{}{letter}", names[at])));
        }
        names.split_off(1)
    }

    #[test]
    fn a_later_rule_that_covers_one_order_of_two_globs_does_not_hide_the_other() {
        let of = |list: &[(&str, &str, Action)]| Rights::of(&Rules::of(list), "");
        let (all, a, b) = (("*", "*", Deny), ("*a*", "*", Allow), ("*b*", "*", Deny));
        let cover = ("*a*b*", "*", Deny);
        assert!(
            of(&[all, b, a, cover]).may_exceed(&[&of(&[all, a, b, cover])], &NameSet::default())
        );
    }

    #[test]
    fn long_lists_are_compared_without_giving_up() {
        let of = |action: fn(usize) -> Action| {
            let list: Vec<_> = (0..200).map(|n| (format!("*verb{n}*"), action(n))).collect();
            Rights::or_else(Deny, &rules(&list), "gh_")
        };
        let names = NameSet { prefix: "gh_".to_owned(), ..NameSet::default() };
        assert!(!of(|n| [Ask, Deny][n % 2]).may_exceed(&[&of(|_| Allow)], &names));
    }

    proptest! {
        #![proptest_config(crate::seeded(300))]

        #[test]
        fn the_search_agrees_with_trying_every_name(
            shared in any_rules(4), own in any_rules(3), second in any_rules(3), third in any_rules(2)
        ) {
            let lists = [own, second, third].map(|list| rules(&[shared.clone(), list].concat()));
            let rights = lists.each_ref().map(|list| Rights::of(list, ""));
            let exceeds = |name: &String| lists[0].call(name) > lists[1].call(name).max(lists[2].call(name));
            let found = rights[0].may_exceed(&[&rights[1], &rights[2]], &NameSet::default());
            prop_assert_eq!(found, all_names().iter().any(exceeds));
        }
    }
}
