//! OpenCode's wildcards: `*` is any run, `?` is one character, and all else is literal.

#[derive(Clone, Copy)]
enum Case {
    Matters,
    Ignored,
}

/// On Windows, OpenCode's `github_*` also matches `GitHub_search`.
const CASE: Case = if cfg!(windows) { Case::Ignored } else { Case::Matters };

impl Case {
    fn accepts(self, wanted: char, found: char) -> bool {
        let slash = |c: char| if c == '\\' { '/' } else { c };
        wanted == '?'
            || slash(wanted) == slash(found)
            || (matches!(self, Self::Ignored) && wanted.to_lowercase().eq(found.to_lowercase()))
    }
}

pub fn is_literal(glob: &str) -> bool {
    !glob.contains(['*', '?'])
}

pub fn matches(glob: &str, text: &str) -> bool {
    // `git *` also matches a bare `git`.
    covers(glob, text, CASE) || glob.strip_suffix(" *").is_some_and(|bare| covers(bare, text, CASE))
}

fn covers(glob: &str, text: &str, case: Case) -> bool {
    let mut glob = glob.chars();
    let mut text = text.chars();
    let mut last_star = None;
    loop {
        let wanted = glob.next();
        if wanted == Some('*') {
            last_star = Some((glob.clone(), text.clone()));
            continue;
        }
        match (wanted, text.next()) {
            (None, None) => return true,
            (Some(wanted), Some(found)) if case.accepts(wanted, found) => {}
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

/// Whether some name that starts with `prefix` matches.
pub fn may_start_with(glob: &str, prefix: &str) -> bool {
    let mut glob = glob.chars();
    for found in prefix.chars() {
        match glob.next() {
            Some('*') => return true,
            Some(wanted) if CASE.accepts(wanted, found) => {}
            _ => return false,
        }
    }
    true
}

/// Whether every name that starts with `prefix` matches, as for `gh_` with `gh_*`, `g*` and `*`.
pub fn matches_all_with(glob: &str, prefix: &str) -> bool {
    glob.ends_with('*') && covers(glob, prefix, CASE)
}

/// Whether `glob` is `prefix` and then stars, as `gh_*` and `gh_**` are.
pub fn is_all_of(glob: &str, prefix: &str) -> bool {
    glob.strip_prefix(prefix)
        .is_some_and(|tail| !tail.is_empty() && tail.bytes().all(|b| b == b'*'))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_glob_covers_the_whole_name() {
        assert!(matches("x_*", "x_") && matches("x_**", "x_a") && matches("?_[a]", "x_[a]"));
        assert!(matches("git *", "git") && matches("*.env", "a\\b.env"));
        assert!(!matches("x", "xy") && !matches("x_?", "x_"));
    }

    #[test]
    fn case_is_ignored_on_windows_alone() {
        assert!(covers("github_delete_*", "GitHub_Delete_item", Case::Ignored));
        assert!(!covers("github_delete_*", "GitHub_delete_item", Case::Matters));
        assert_eq!(matches("x_*", "X_a"), cfg!(windows));
    }

    proptest! {
        #![proptest_config(crate::seeded(3000))]

        #[test]
        fn what_is_said_of_a_prefix_holds_for_its_names(glob in "[ab_*?]{0,6}", prefix in "[ab]{1,2}_", tail in "[ab_]{0,4}") {
            let is_match = matches(&glob, &format!("{prefix}{tail}"));
            prop_assert!(is_match || !matches_all_with(&glob, &prefix));
            prop_assert!(!is_match || may_start_with(&glob, &prefix));
        }
    }
}
