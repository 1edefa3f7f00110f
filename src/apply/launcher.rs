//! The program that a config names to start us. It must still be there tomorrow.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::binary_copy;
use crate::base::env::Env;
use crate::base::error::{Error, Result};
use crate::base::fs::{self, real_path};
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
    let is_suitable =
        |path: &Path| !is_windows_shim(path) && !is_temporary(&real_path(path)) && is_us(path, env);
    if found.is_some_and(|path| is_suitable(&path)) {
        return PROGRAM.to_owned();
    }
    env.binary_copy().to_string_lossy().into_owned()
}

/// npm's `mcp-triage.cmd` keeps `cmd` and Node running beside the binary, and Node cannot start it.
fn is_windows_shim(program: &Path) -> bool {
    cfg!(windows) && !program.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("exe"))
}

/// Another program may have our name, and a script that starts us is not our file, so this asks.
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
    let copy = env.binary_copy();
    binary_copy::sweep(&copy);
    if Path::new(launcher) != copy {
        return Ok(());
    }
    add_user(env, scope).map_err(|cause| Error::io("write", &users_folder(env), &cause))?;
    if env.exe == real_path(&copy) {
        return Ok(());
    }
    match binary_copy::replace(&copy, &env.exe) {
        Err(cause) if !copy.exists() => Err(Error::io("write", &copy, &cause)),
        // An older copy that could not be replaced still works.
        _ => Ok(()),
    }
}

fn add_user(env: &Env, scope: &Scope) -> std::io::Result<()> {
    let users = users_folder(env);
    // Release 0.1 kept no list, so its copy may be named anywhere.
    let has_unknown_users = env.binary_copy().exists() && !users.exists();
    std::fs::create_dir_all(&users)?;
    if has_unknown_users {
        std::fs::write(users.join("unknown"), "")?;
    }
    std::fs::write(user_file(env, scope), "")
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
    if was_last.is_ok() {
        binary_copy::remove(&copy);
    }
    binary_copy::sweep(&copy);
}
