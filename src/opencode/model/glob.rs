//! OpenCode's wildcards: `*` is any run, `?` is one character, and all else is literal.

use crate::base::maps::HashSet;

/// Stands for "any other character" in an example name. No tool name can hold it.
pub const FILLER: char = '\u{1}';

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
    // A prefix is ASCII, so bytes will do.
    let mut glob = glob.bytes();
    for wanted in prefix.bytes() {
        match glob.next() {
            Some(b'*') => return true,
            Some(found) if found == b'?' || found == wanted => {}
            _ => return false,
        }
    }
    true
}

/// A name that `glob` matches, and that as few other globs match as can be.
pub fn example(glob: &str) -> String {
    glob.chars().map(|c| if matches!(c, '*' | '?') { FILLER } else { c }).collect()
}

/// Whether `glob` matches every name that starts with `prefix`, as `gh_*` and `gh_**` do.
pub fn is_all_of(glob: &str, prefix: &str) -> bool {
    glob.strip_prefix(prefix)
        .is_some_and(|tail| !tail.is_empty() && tail.bytes().all(|b| b == b'*'))
}

/// One step through two globs at once: the positions after it, and the symbol that it spells.
type Step = (usize, usize, Option<char>);

fn steps(left: &[char], right: &[char], l: usize, r: usize) -> [Option<Step>; 2] {
    match (left.get(l).copied(), right.get(r).copied()) {
        (Some('*'), Some('*')) => [Some((l + 1, r, Some('*'))), Some((l, r + 1, Some('*')))],
        (Some('*'), c) => [Some((l + 1, r, None)), c.map(|c| (l, r + 1, Some(c)))],
        (c, Some('*')) => [Some((l, r + 1, None)), c.map(|c| (l + 1, r, Some(c)))],
        (Some('?'), Some(c)) | (Some(c), Some('?')) => [Some((l + 1, r + 1, Some(c))), None],
        (Some(a), Some(b)) if a == b => [Some((l + 1, r + 1, Some(a))), None],
        _ => [None, None],
    }
}

/// Whether some name matches both globs.
pub fn overlap(left: &str, right: &str) -> bool {
    let (left, right): (Vec<char>, Vec<char>) = (left.chars().collect(), right.chars().collect());
    let (mut seen, mut waiting) = (HashSet::default(), vec![(0, 0)]);
    while let Some((l, r)) = waiting.pop() {
        if (l, r) == (left.len(), right.len()) {
            return true;
        }
        let next = steps(&left, &right, l, r).into_iter().flatten().map(|(l, r, _)| (l, r));
        waiting.extend(next.filter(|position| seen.insert(*position)));
    }
    false
}

/// Globs that together match the names that both match: `*a*` and `*b*` give `*a*b*` and `*b*a*`.
/// There can be very many, so each step uses up some of `budget`. `None` if it runs out.
pub fn intersection(left: &str, right: &str, budget: &mut usize) -> Option<Vec<String>> {
    let (left, right): (Vec<char>, Vec<char>) = (left.chars().collect(), right.chars().collect());
    let (mut found, mut spelled) = (Vec::new(), String::new());
    let mut waiting: Vec<(Step, usize)> = vec![((0, 0, None), 0)];
    while let Some(((l, r, symbol), length)) = waiting.pop() {
        *budget = budget.checked_sub(1)?;
        spelled.truncate(length);
        spelled.extend(symbol.filter(|symbol| *symbol != '*' || !spelled.ends_with('*')));
        if (l, r) == (left.len(), right.len()) {
            found.push(spelled.clone());
        }
        let next = steps(&left, &right, l, r).into_iter().flatten();
        waiting.extend(next.map(|step| (step, spelled.len())));
    }
    found.sort_unstable();
    found.dedup();
    Some(found)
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
        fn an_intersection_matches_what_both_match(a in "[ab*?]{0,5}", b in "[ab*?]{0,5}", name in "[ab]{0,5}") {
            let both = intersection(&a, &b, &mut 100_000).unwrap();
            prop_assert_eq!(both.iter().any(|glob| matches(glob, &name)), matches(&a, &name) && matches(&b, &name));
            prop_assert_eq!(overlap(&a, &b), !both.is_empty());
        }
    }
}
