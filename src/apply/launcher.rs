//! The program that a config names to start us. It must still be there tomorrow.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::base::env::Env;
use crate::base::error::{Error, Result};
use crate::base::fs::{self, draft_path, real_path};
use crate::base::text::fingerprint;
use crate::opencode::{PROGRAM, Scope};

/// The bare name if it is on the `PATH`. Anywhere else this binary may be in a cache, a download
/// or a build folder, so the config names a copy of our own.
pub fn choose(env: &Env) -> String {
    let folders = std::env::split_paths(env.var("PATH").unwrap_or_default());
    let lasting = folders.filter(|folder| {
        folder.is_absolute() && !is_temporary(folder) && !folder.ends_with("node_modules/.bin")
    });
    let found = std::env::join_paths(lasting)
        .ok()
        .and_then(|path| which::which_in(PROGRAM, Some(path), &env.cwd).ok());
    if found.is_some_and(|path| !is_temporary(&real_path(&path)) && is_us(&path, env)) {
        return PROGRAM.to_owned();
    }
    env.binary_copy().to_string_lossy().into_owned()
}

/// Other programs go by the same name, and a shim for ours is not our file.
fn is_us(program: &Path, env: &Env) -> bool {
    let version = || Command::new(program).arg("--version").stdin(Stdio::null()).output();
    let ours = concat!("mcp-triage ", env!("CARGO_PKG_VERSION"));
    real_path(program) == env.exe
        || version().is_ok_and(|output| output.stdout.trim_ascii() == ours.as_bytes())
}

/// Whether a path is in a folder of `npx`, `pnpm dlx`, `yarn dlx` or `bunx`.
fn is_temporary(path: &Path) -> bool {
    let mut parts = path.iter().filter_map(|part| part.to_str());
    path.ancestors().any(|folder| folder.ends_with("install/cache"))
        || parts.any(|part| {
            matches!(part, "_npx" | "dlx")
                || ["dlx-", "bunx-", ".bunx-", "xfs-"].iter().any(|start| part.starts_with(start))
        })
}

/// It has a file for each scope that names the copy.
fn users_folder(env: &Env) -> PathBuf {
    env.binary_copy().with_file_name("users")
}

fn user_file(env: &Env, scope: &Scope) -> PathBuf {
    let identity = if scope.global { String::new() } else { fs::identity(&scope.root) };
    users_folder(env).join(fingerprint(&identity))
}

/// Makes or refreshes the copy for a scope, if that is what `launcher` names.
pub fn provide(env: &Env, scope: &Scope, launcher: &str) -> Result<()> {
    let (copy, users) = (env.binary_copy(), users_folder(env));
    if Path::new(launcher) != copy {
        return Ok(());
    }
    // Release 0.1 kept no list, so its copy may be named anywhere.
    let unknown = (copy.exists() && !users.exists()).then(|| users.join("unknown"));
    let mut files = unknown.into_iter().chain([user_file(env, scope)]);
    std::fs::create_dir_all(&users)
        .and_then(|()| files.try_for_each(|file| std::fs::write(file, "")))
        .map_err(|cause| Error::io("write", &users, &cause))?;
    if env.exe == real_path(&copy) {
        return Ok(());
    }
    let draft = draft_path(&copy);
    match std::fs::copy(&env.exe, &draft).and_then(|_| std::fs::rename(&draft, &copy)) {
        // Windows cannot replace a running program, and the older copy still works.
        Err(cause) if !copy.exists() => Err(Error::io("write", &copy, &cause)),
        _ => Ok(()),
    }
}

/// Keeps the copy for a scope, if that is what runs now.
pub fn note_use(env: &Env, scope: &Scope) {
    if env.exe == real_path(&env.binary_copy()) {
        let _ = std::fs::write(user_file(env, scope), "");
    }
}

/// Says that a scope no longer names the copy, and removes it once none does.
pub fn release(env: &Env, scope: &Scope) {
    let copy = env.binary_copy();
    let was_last = std::fs::remove_file(user_file(env, scope))
        .and_then(|()| std::fs::remove_dir(users_folder(env)));
    if was_last.and_then(|()| std::fs::remove_file(&copy)).is_ok() {
        let _ = std::fs::remove_dir(copy.parent().unwrap_or(&copy));
    }
}
