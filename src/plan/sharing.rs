//! Which files are the team's, and which are one person's.
//!
//! An install in a git repository has two parts. The shared part is planned from the team's files
//! alone, so everyone gets the same bytes. The personal part adds what this machine needs.

use std::path::{Path, PathBuf};

use crate::base::maps::HashMap;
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
    /// `git add -A` would add it.
    Untracked,
    /// It is ignored, is outside the repository, or does not exist.
    Unseen,
}

pub struct Sharing {
    scope: Scope,
    /// `None` where there is no team: outside git, and in the global scope.
    standings: Option<HashMap<PathBuf, Standing>>,
    /// git tracks one of the scope's configs.
    pub is_committed: bool,
}

impl Sharing {
    pub fn new(
        scope: &Scope,
        sources: &Sources,
        standings: Option<HashMap<PathBuf, Standing>>,
    ) -> Self {
        let mut sharing = Self { scope: scope.clone(), standings, is_committed: false };
        sharing.is_committed = sources
            .files_of(scope)
            .any(|(_, source)| source.format == Format::Json && sharing.is_tracked(&source.path));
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
        let [json, jsonc] = self.scope.folder_configs();
        // One of the two must be left for personal edits.
        let is_spare = source.path == jsonc && self.standing(&json) != Standing::Unseen;
        match self.standing(&source.path) {
            _ if !self.has_team() => Part::Shared,
            Standing::Tracked => Part::Shared,
            Standing::Untracked if !self.is_committed && !is_spare => Part::Shared,
            Standing::Untracked | Standing::Unseen => Part::Personal,
        }
    }

    /// Whether teammates have all of these files, or will with the first commit.
    pub fn has_all(&self, files: &[PathBuf]) -> bool {
        let is_shared = |standing| {
            standing == Standing::Tracked || (standing == Standing::Untracked && !self.is_committed)
        };
        files.iter().all(|file| is_shared(self.standing(file)))
    }

    /// Whether a part's plan may depend on a source.
    pub fn sees(&self, part: Part, source: &Source) -> bool {
        source.level != Level::Environment
            && (part == Part::Personal || self.part_of(source) == Part::Shared)
    }

    /// The positions of the sources that a part may edit.
    pub fn editable(&self, part: Part, sources: &Sources) -> Vec<usize> {
        let may_edit = |source: &Source| {
            let is_folder_config = self.scope.folder_configs().contains(&source.path);
            let (standing, is_own) = (self.standing(&source.path), self.part_of(source) == part);
            let is_allowed = match part {
                _ if !self.has_team() => is_own,
                // A tracked file must not come to depend on a config that is not.
                Part::Shared => is_own && (self.is_committed || standing != Standing::Tracked),
                // Any other untracked file may be committed at any moment.
                Part::Personal => is_own && (standing == Standing::Unseen || is_folder_config),
            };
            // A project's link to a personal config must not carry the project's rules into it.
            let is_alias = |other: &Source| other.real == source.real && other.level == Level::User;
            is_allowed
                && (source.exists() || is_folder_config)
                && !source.is_lossy
                && source.level != Level::Environment
                && self.scope.owns(&source.path)
                && !(source.level == Level::Project && sources.list.iter().any(is_alias))
        };
        (0..sources.list.len()).filter(|index| may_edit(&sources.list[*index])).collect()
    }

    /// The configs that may take a part's new entries: the strongest that exists, down to those
    /// that we would have to create.
    pub fn configs(&self, part: Part, sources: &Sources) -> Vec<usize> {
        let editable = self.editable(part, sources).into_iter();
        let (existing, absent): (Vec<usize>, Vec<usize>) = editable
            .filter(|index| sources.list[*index].format == Format::Json)
            .partition(|index| sources.list[*index].exists());
        existing.into_iter().rev().chain(absent).collect()
    }
}
