//! Which of a scope's files are the team's, going by git, and whether this checkout has them all.

use std::path::PathBuf;

use super::exclude;
use super::git::{self, Answer, Repository};
use crate::base::error::{Error, Result};
use crate::base::maps::HashMap;
use crate::install::{FileFacts, Install, Plan, Standing};
use crate::opencode::{Level, Scope, Sources};

pub fn file_facts(sources: &Sources, install: &Install, wants_personal: bool) -> Result<FileFacts> {
    let scope = &install.scope;
    // Dotfiles in git are still one person's.
    let is_project =
        !scope.global && sources.list.iter().any(|source| source.level == Level::Project);
    let repository = Repository::around(&scope.root).filter(|_| is_project);
    let mut standings = standings(sources, install, repository.as_ref(), wants_personal);
    if let Some((standings, repository)) = standings.as_mut().zip(repository.as_ref()) {
        check_nothing_is_left_out(standings, scope, repository)?;
        // Only a config can be made personal that way. Our own files stay the team's.
        for (path, standing) in standings {
            if *standing == Standing::Skipped && !scope.owns(path) {
                *standing = Standing::Tracked;
            }
        }
    }
    let is_plugin_seen =
        standings.as_ref().is_some_and(|seen| seen.contains_key(&scope.plugin_file()));
    let root = git::real_path(&scope.root);
    let links = sources.files_of(scope).filter(|(_, source)| source.path.is_symlink());
    let away = links.filter(|(_, source)| !source.real.starts_with(&root));
    Ok(FileFacts {
        ignores_plugin: !is_plugin_seen
            && repository.is_some_and(|repository| exclude::ignores_plugin(scope, &repository)),
        linked_away: away.map(|(_, source)| source.path.clone()).collect(),
        standings,
    })
}

/// A sparse checkout lacks files that the team has, and we would write ours in their place.
fn check_nothing_is_left_out(
    standings: &HashMap<PathBuf, Standing>,
    scope: &Scope,
    repository: &Repository,
) -> Result<()> {
    let skipped = standings.iter().filter(|(_, standing)| **standing == Standing::Skipped);
    let Some(missing) = skipped.map(|(path, _)| path).filter(|path| !path.exists()).min() else {
        return Ok(());
    };
    let folder = scope.config_folder();
    let to_add = if missing.starts_with(&folder) { &folder } else { missing };
    let [missing, to_add] = [missing, to_add].map(|path| repository.inner_path(path));
    Err(Error::new(format!("git tracks {missing}, and this checkout leaves it out")).hint(format!(
        "nothing was changed; run `git sparse-checkout add {to_add}` at the top of the repository"
    )))
}

/// In a sparse checkout, `git add` would take the edited config and refuse the plugin that it needs.
pub fn check_can_be_committed(plan: &Plan) -> Result<()> {
    let scope = &plan.scope;
    let plugin = scope.plugin_file();
    if plugin.exists() || !plan.to_commit.contains(&plugin) {
        return Ok(());
    }
    match Repository::around(&scope.root) {
        Some(repository) if repository.is_outside_checkout(&plugin) => {
            let folder = repository.inner_path(&scope.config_folder());
            Err(Error::new(format!("this checkout leaves out {folder}, so git would not take our files"))
                .hint(format!(
                    "nothing was changed; run `git sparse-checkout add {folder}` at the top of the repository, or use `enable --personal`"
                )))
        }
        _ => Ok(()),
    }
}

/// OpenCode's own files in a config folder, which a team may have committed.
pub fn opencodes_files(scope: &Scope) -> [PathBuf; 2] {
    [".gitignore", "package.json"].map(|name| scope.config_folder().join(name))
}

/// `None` where there is no team.
fn standings(
    sources: &Sources,
    install: &Install,
    repository: Option<&Repository>,
    wants_personal: bool,
) -> Option<HashMap<PathBuf, Standing>> {
    let scope = &install.scope;
    let personal = &install.locks.personal;
    let in_project =
        sources.list.iter().filter(|source| source.level == Level::Project && source.exists());
    let mut paths: Vec<PathBuf> = in_project.map(|source| source.path.clone()).collect();
    paths.extend([scope.lock_file(), scope.personal_lock_file()]);
    if repository.is_some() {
        paths.extend(scope.root_configs().into_iter().filter(|path| !path.exists()));
    }
    paths.extend(
        scope.folder_configs().into_iter().chain(scope.owned_files()).chain(opencodes_files(scope)),
    );

    let mut answers = match repository {
        Some(project) => git::standings(paths.iter(), |inner| inner.top.starts_with(&project.top)),
        // Outside git, a personal install keeps out of the files that are there.
        None if wants_personal || personal.text.is_some() => {
            (paths.into_iter().filter(|path| path.exists()))
                .map(|path| (path, Answer { standing: Standing::Untracked, is_assumed: true }))
                .collect()
        }
        None => return None,
    };
    // What we made personal stays so, until git says that it is tracked.
    let listed = personal.listed_files().map(|name| scope.root.join(name));
    let excluded = listed
        .filter(|path| scope.folder_configs().contains(path) || scope.owned_files().contains(path));
    for path in excluded.chain([personal.path.clone()]) {
        if answers
            .get(&path)
            .is_some_and(|answer| answer.is_assumed || answer.standing == Standing::Untracked)
        {
            answers.remove(&path);
        }
    }
    Some(answers.into_iter().map(|(path, answer)| (path, answer.standing)).collect())
}
