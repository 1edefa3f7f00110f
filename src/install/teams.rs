//! Which files are the team's, and which are one person's.
//!
//! An install in a git repository has two parts. The shared part is planned from the team's files
//! alone, so everyone gets the same bytes. The personal part adds what this machine needs.

use std::path::{Path, PathBuf};

use crate::base::maps::{HashMap, HashSet};
use crate::opencode::{Format, Level, Scope, Source, Sources};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Part {
    Shared,
    Personal,
}

/// What git says of a file.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Standing {
    Tracked,
    /// It is tracked, and git has been told to pass over its changes: `skip-worktree` or
    /// `assume-unchanged`. So what it holds here is one person's.
    Skipped,
    /// `git add -A` would add it.
    Untracked,
    /// It is ignored, is outside the repository, or does not exist.
    Unseen,
}

/// What git and the disk say of a scope's files.
#[derive(Default)]
pub struct FileFacts {
    /// `None` where there is no team: outside git, and in the global scope.
    pub standings: Option<HashMap<PathBuf, Standing>>,
    /// git would leave the plugin out of a commit.
    pub ignores_plugin: bool,
    /// The configs that are links to files outside the scope, as into dotfiles.
    pub linked_away: HashSet<PathBuf>,
}

pub struct Sharing {
    scope: Scope,
    standings: Option<HashMap<PathBuf, Standing>>,
    pub ignores_plugin: bool,
    /// git tracks one of the scope's configs.
    pub is_committed: bool,
    /// One of them is [`Standing::Skipped`], so what the team has in it cannot be seen here.
    pub has_skipped_config: bool,
    /// For the shared part and the personal one, the positions of the configs that it may edit.
    editable: [Vec<usize>; 2],
    /// Those among them that may take new entries, best first.
    targets: [Vec<usize>; 2],
}

impl Sharing {
    pub fn new(scope: &Scope, sources: &Sources, facts: FileFacts) -> Self {
        let mut sharing = Self {
            scope: scope.clone(),
            standings: facts.standings,
            ignores_plugin: facts.ignores_plugin,
            is_committed: false,
            has_skipped_config: false,
            editable: Default::default(),
            targets: Default::default(),
        };
        let configs = sources.files_of(scope).filter(|(_, source)| source.format == Format::Json);
        let standings: Vec<Standing> =
            configs.map(|(_, source)| sharing.standing(&source.path)).collect();
        sharing.has_skipped_config = standings.contains(&Standing::Skipped);
        sharing.is_committed = sharing.has_skipped_config || standings.contains(&Standing::Tracked);
        for part in [Part::Shared, Part::Personal] {
            let all = 0..sources.list.len();
            let editable: Vec<usize> = all
                .filter(|index| sharing.may_edit(part, &sources.list[*index], sources))
                .collect();
            // Through a link, our entries would reach other machines without the plugin.
            // Version 2 does not read `config.json`.
            let takes_entries = |index: &usize| {
                let path = &sources.list[*index].path;
                !facts.linked_away.contains(path) && !path.ends_with("config.json")
            };
            let (existing, absent): (Vec<usize>, Vec<usize>) = (editable.iter().copied())
                .filter(takes_entries)
                .partition(|index| sources.list[*index].exists());
            sharing.targets[part as usize] = existing.into_iter().rev().chain(absent).collect();
            sharing.editable[part as usize] = editable;
        }
        sharing
    }

    pub fn has_team(&self) -> bool {
        self.standings.is_some()
    }

    pub fn standing(&self, path: &Path) -> Standing {
        let known = self.standings.as_ref().and_then(|standings| standings.get(path));
        known.copied().unwrap_or(Standing::Unseen)
    }

    pub fn is_tracked(&self, path: &Path) -> bool {
        self.standing(path) == Standing::Tracked
    }

    /// Until a config is committed, what `git add -A` would add stands for the team's files.
    pub fn part_of(&self, source: &Source) -> Part {
        if !self.has_team() {
            return Part::Shared;
        }
        let [json, jsonc] = self.scope.folder_configs();
        // One of the two must be left for personal edits.
        let is_spare = source.path == jsonc && self.standing(&json) != Standing::Unseen;
        match self.standing(&source.path) {
            Standing::Tracked => Part::Shared,
            Standing::Untracked if !self.is_committed && !is_spare => Part::Shared,
            Standing::Skipped | Standing::Untracked | Standing::Unseen => Part::Personal,
        }
    }

    /// Whether a part's plan may depend on a source.
    pub fn sees(&self, part: Part, source: &Source) -> bool {
        source.level != Level::Environment
            && (part == Part::Personal || self.part_of(source) == Part::Shared)
    }

    fn may_edit(&self, part: Part, source: &Source, sources: &Sources) -> bool {
        if source.format != Format::Json
            || source.is_lossy
            || source.level == Level::Environment
            || !self.scope.owns(&source.path)
            || self.part_of(source) != part
        {
            return false;
        }
        // A project's link to a personal config must not carry the project's entries into it.
        let is_alias = |other: &Source| other.real == source.real && other.level == Level::User;
        if source.level == Level::Project && sources.list.iter().any(is_alias) {
            return false;
        }
        let is_in_our_folder = self.scope.folder_configs().contains(&source.path);
        // An untracked config elsewhere may be committed at any moment.
        let may_be_committed =
            part == Part::Personal && self.standing(&source.path) == Standing::Untracked;
        is_in_our_folder || (source.exists() && !may_be_committed)
    }

    pub fn editable(&self, part: Part) -> &[usize] {
        &self.editable[part as usize]
    }

    /// The configs that may take a part's new entries: the strongest that exists, down to those
    /// that we would have to create.
    pub fn configs(&self, part: Part) -> &[usize] {
        &self.targets[part as usize]
    }
}
