//! Gathers what a plan needs from the disk and from git.

use std::path::PathBuf;
use std::sync::Arc;

use super::git::{self, Answer, Repository};
use super::{Entries, Workspace, catalogs, exclude, installs, view_of};
use crate::apply::{self, launcher};
use crate::base::env::Env;
use crate::base::error::Result;
use crate::base::fs;
use crate::base::maps::HashMap;
use crate::base::watch::Watch;
use crate::install::Origin;
use crate::opencode::instructions::{self, Instruction};
use crate::opencode::{self, Level, PROGRAM, Scope, Sources};
use crate::plan::{self, Files, Inputs, Install, Plan, Removal, Request, Sharing, Standing};
use crate::upstream::cache::Cache;

#[derive(Clone, Copy, PartialEq)]
pub enum Launcher {
    /// Look at the `PATH`.
    Choose,
    /// Keep the one in the config. Under OpenCode, the `PATH` may not be the user's.
    Keep,
}

impl Workspace {
    pub fn plan(
        &self,
        scope: &Scope,
        request: &Request,
        entries: &Entries,
        cache: &Cache,
        launcher: &str,
    ) -> Result<Plan> {
        let unlisted;
        let install = match self.install(scope) {
            Some(install) => install,
            None => {
                unlisted = installs::read_install(&self.sources, scope, &mut Watch::default())?;
                &unlisted
            }
        };
        let was_personal = || !install.locks.exist() && exclude::shows_personal_install(scope);
        let personal = request.personal.or_else(|| was_personal().then_some(true));
        let request = &Request { personal, ..request.clone() };
        let signed_in = self.servers().filter(|server| self.needs_opencodes_login(server, cache));
        let instructions = self.instructions(scope);
        let inputs = Inputs {
            files: files(&self.sources, install, &instructions, request.personal == Some(true))?,
            major: self.running.major(),
            has_plugin_proxy: self.running.has_plugin_proxy(),
            config: &self.config,
            baseline: &self.baseline_sources,
            others: self.installs.iter().filter(|install| install.scope != *scope).collect(),
            catalogs: &catalogs(entries),
            instructions,
            signed_in: signed_in.map(|server| server.name.clone()).collect(),
            launcher: launcher.to_owned(),
        };
        finish(plan::enable(&inputs, request)?, &inputs.files)
    }

    fn instructions(&self, scope: &Scope) -> Vec<Instruction> {
        let repository = Repository::around(&scope.root).filter(|_| !scope.global);
        let inner = repository.map(|own| own.folders_with(&scope.root, &instructions::RULE_FILES));
        instructions::read(
            &self.env,
            &self.baseline_sources,
            &self.baseline,
            scope,
            &inner.unwrap_or_default(),
        )
    }

    /// The tools that this project's instructions name, and that a global install alone would hide.
    pub fn missing_pins(&self, entries: &Entries, cache: &Cache) -> Vec<String> {
        let (governing, project) = (self.governing_scope(), Scope::nearest(&self.env));
        let is_the_projects = |own: &Instruction| own.files[0].starts_with(&project.root);
        if !governing.global
            || !self.is_enabled(&governing)
            || !self.instructions(&project).iter().any(is_the_projects)
        {
            return Vec::new();
        }
        let plan = self.plan(
            &project,
            &Request::default(),
            entries,
            cache,
            &self.launcher(Launcher::Keep),
        );
        let after = plan.ok().and_then(|plan| plan.after);
        let wanted = after.as_ref().map(|after| after.pins()).unwrap_or_default();
        wanted.difference(&self.config.pins()).map(ToString::to_string).collect()
    }

    /// The program that a config should name to start us.
    pub fn launcher(&self, launcher: Launcher) -> String {
        let router =
            self.config.servers.get(&self.router.name).filter(|_| launcher == Launcher::Keep);
        match router.map(|router| router.endpoint.command()) {
            Some([program, subcommand, ..])
                if subcommand == "serve"
                    && (program == PROGRAM || PathBuf::from(program).is_absolute()) =>
            {
                program.clone()
            }
            _ => launcher::choose(&self.env),
        }
    }
}

/// A scope's install and files, read without asking what the config means.
pub struct ScopeFiles {
    pub sources: Sources,
    pub install: Install,
}

impl ScopeFiles {
    pub fn load(env: &Arc<Env>, scope: &Scope) -> Result<Self> {
        let watch = &mut Watch::default();
        let sources = opencode::discover(env, view_of(scope), watch);
        Ok(Self { install: installs::read_install(&sources, scope, watch)?, sources })
    }

    pub fn plan(&self, removal: Removal) -> Result<Plan> {
        let files = files(&self.sources, &self.install, &[], false)?;
        finish(plan::withdraw(&files, removal)?, &files)
    }
}

fn files<'a>(
    sources: &'a Sources,
    install: &'a Install,
    instructions: &[Instruction],
    wants_personal: bool,
) -> Result<Files<'a>> {
    let scope = &install.scope;
    let mut owned_texts = HashMap::default();
    for path in scope.owned_files() {
        // A file that is not UTF-8 is not as we wrote it, and so stays.
        owned_texts.extend(fs::read_lossy(&path)?.map(|(text, _)| (path, text)));
    }
    let created = install.files.iter().filter(|file| file.record.origin == Origin::Created);
    Ok(Files {
        sources,
        install,
        sharing: Sharing::new(
            scope,
            sources,
            standings(sources, install, instructions, wants_personal),
        ),
        owned_texts,
        bare_folders: apply::bare_folders(
            scope,
            created.map(|file| file.now.path.clone()).collect(),
        ),
    })
}

/// OpenCode's own files in a config folder, which a team may have committed.
fn opencodes_files(scope: &Scope) -> [PathBuf; 2] {
    [".gitignore", "package.json"].map(|name| scope.config_folder().join(name))
}

/// `None` where there is no team. Dotfiles in git are still one person's.
fn standings(
    sources: &Sources,
    install: &Install,
    instructions: &[Instruction],
    wants_personal: bool,
) -> Option<HashMap<PathBuf, Standing>> {
    let (scope, personal) = (&install.scope, &install.locks.personal);
    let in_project =
        sources.list.iter().filter(|source| source.level == Level::Project && source.exists());
    let mut paths: Vec<PathBuf> = in_project.map(|source| source.path.clone()).collect();
    paths.extend(instructions.iter().map(|own| own.files[0].clone()));
    paths.extend([scope.lock_file(), scope.personal_lock_file()]);
    paths.extend(
        scope.folder_configs().into_iter().chain(scope.owned_files()).chain(opencodes_files(scope)),
    );

    let is_project =
        !scope.global && sources.list.iter().any(|source| source.level == Level::Project);
    let mut answers = match Repository::around(&scope.root).filter(|_| is_project) {
        Some(own) => {
            git::standings(paths.iter(), |repository| repository.top.starts_with(&own.top))
        }
        // Outside git, a personal install keeps out of the files that are there.
        None if wants_personal || personal.text.is_some() => {
            (paths.into_iter().filter(|path| path.exists()))
                .map(|path| (path, Answer { standing: Standing::Untracked, is_assumed: true }))
                .collect()
        }
        None => return None,
    };
    // What we made personal stays so, until git says that it is tracked.
    let listed = personal.receipt.files.keys().chain(personal.receipt.owned_files.keys());
    let listed = listed.map(|name| scope.root.join(name));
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

fn finish(mut plan: Plan, files: &Files) -> Result<Plan> {
    let scope = &files.install.scope;
    if opencodes_files(scope).iter().any(|path| files.sharing.is_tracked(path)) {
        plan.kept_folders.extend(scope.relative(&scope.config_folder()));
    }
    plan.exclude = exclude::change_for(&plan)?;
    Ok(plan)
}
