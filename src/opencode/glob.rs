//! OpenCode's wildcards: `*` is any run, `?` is one character, and all else is literal.

use std::collections::{HashSet, VecDeque};

/// Stands for "any other character" in an example name. No tool name can hold it.
const FILLER: char = '\u{1}';

pub fn is_literal(glob: &str) -> bool {
    !glob.contains(['*', '?'])
}

pub fn matches(glob: &str, text: &str) -> bool {
    // `git *` also matches a bare `git`.
    covers(glob, text) || glob.strip_suffix(" *").is_some_and(|bare| covers(bare, text))
}

fn covers(glob: &str, text: &str) -> bool {
    let slash = |c: char| if c == '\\' { '/' } else { c };
    let (mut glob, mut text) = (glob.chars(), text.chars());
    let mut last_star = None;
    loop {
        let wanted = glob.next();
        if wanted == Some('*') {
            last_star = Some((glob.clone(), text.clone()));
            continue;
        }
        match (wanted, text.next()) {
            (None, None) => return true,
            (Some(wanted), Some(found)) if wanted == '?' || slash(wanted) == slash(found) => {}
            _ => {
                let Some((after_star, skipped)) = &mut last_star else { return false };
                if skipped.next().is_none() {
                    return false;
                }
                (glob, text) = (after_star.clone(), skipped.clone());
            }
        }
    }
}

/// Globs that start with `prefix` and together match what `glob` matches among such names:
/// `*_delete` within `gh_` is `gh_*_delete` and `gh_delete`.
pub fn narrow(glob: &str, prefix: &str) -> Vec<String> {
    if !may_start_with(glob, prefix) {
        return Vec::new();
    }
    let mut tails = vec![glob];
    for wanted in prefix.chars() {
        let mut next = Vec::new();
        for mut tail in tails {
            if tail.starts_with('*') {
                next.push(tail);
                tail = tail.trim_start_matches('*');
            }
            next.extend(tail.strip_prefix([wanted, '?']));
        }
        next.sort_by_key(|tail| std::cmp::Reverse(tail.len()));
        next.dedup();
        tails = next;
    }
    tails.into_iter().map(|tail| format!("{prefix}{tail}")).collect()
}

/// Whether some name that starts with `prefix` matches.
pub fn may_start_with(glob: &str, prefix: &str) -> bool {
    let mut glob = glob.chars();
    for wanted in prefix.chars() {
        match glob.next() {
            Some('*') => return true,
            Some(found) if found == '?' || found == wanted => {}
            _ => return false,
        }
    }
    true
}

/// A name that `glob` matches, and that as few other globs match as can be.
pub fn example(glob: &str) -> String {
    glob.chars().map(|c| if matches!(c, '*' | '?') { FILLER } else { c }).collect()
}

/// Likewise for a name that both globs match, if there is one.
pub fn common_example(left: &str, right: &str) -> Option<String> {
    let (left, right): (Vec<char>, Vec<char>) = (left.chars().collect(), right.chars().collect());
    let mut seen = HashSet::new();
    // Steps that keep the two globs' literals apart come first, which gives the most general name.
    let mut waiting = VecDeque::from([(0, 0, String::new())]);
    while let Some((l, r, name)) = waiting.pop_front() {
        if !seen.insert((l, r)) {
            continue;
        }
        let grown = |c: char| format!("{name}{}", if c == '?' { FILLER } else { c });
        let steps = match (left.get(l).copied(), right.get(r).copied()) {
            (None, None) => return Some(name),
            (Some('*'), Some('*')) => vec![(l + 1, r, grown(FILLER)), (l, r + 1, grown(FILLER))],
            (Some('*'), Some(c)) => vec![(l, r + 1, grown(c)), (l + 1, r, name.clone())],
            (Some(c), Some('*')) => vec![(l + 1, r, grown(c)), (l, r + 1, name.clone())],
            (Some('*'), None) => vec![(l + 1, r, name.clone())],
            (None, Some('*')) => vec![(l, r + 1, name.clone())],
            (Some('?'), Some(c)) | (Some(c), Some('?')) => vec![(l + 1, r + 1, grown(c))],
            (Some(a), Some(b)) if a == b => vec![(l + 1, r + 1, grown(a))],
            _ => Vec::new(),
        };
        steps.into_iter().rev().for_each(|step| waiting.push_front(step));
    }
    None
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_glob_covers_the_whole_name() {
        assert!(matches("x_*", "x_") && matches("x_**", "x_a") && matches("?_[a]", "x_[a]"));
        assert!(matches("git *", "git") && matches("*.env", "a\\b.env"));
        assert!(!matches("x_*", "X_a") && !matches("x", "xy") && !matches("x_?", "x_"));
    }

    #[test]
    fn narrowing_splits_a_leading_star() {
        assert_eq!(narrow("*_delete", "gh_"), ["gh_*_delete", "gh_delete"]);
        assert!(narrow("bash", "gh_").is_empty());
    }

    proptest! {
        #![proptest_config(crate::seeded(3000))]

        #[test]
        fn narrowing_keeps_the_meaning(glob in "[ab_*?]{0,6}", prefix in "[ab]{1,2}_", tail in "[ab_]{0,4}") {
            let name = format!("{prefix}{tail}");
            let narrowed = narrow(&glob, &prefix).iter().any(|part| matches(part, &name));
            prop_assert_eq!(narrowed, matches(&glob, &name));
        }

        #[test]
        fn a_common_example_exists_when_globs_overlap(a in "[ab*?]{0,5}", b in "[ab*?]{0,5}", name in "[ab]{0,5}") {
            match common_example(&a, &b) {
                Some(example) => prop_assert!(matches(&a, &example) && matches(&b, &example)),
                None => prop_assert!(!(matches(&a, &name) && matches(&b, &name))),
            }
        }
    }
}
