//! The program that a config names to start us. It must still be there tomorrow.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::env::Env;
use crate::error::{Error, Result};
use crate::fs::{draft_path, real_path};

const PROGRAM: &str = "mcp-triage";

/// The bare name if it is on the `PATH`, which suits a shared config. Otherwise this binary's
/// path, or that of a lasting copy if a package runner has only lent it to us.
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
    let path = if is_temporary(&env.exe) { lasting_copy(env) } else { env.exe.clone() };
    path.to_string_lossy().into_owned()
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
    parts.any(|part| {
        matches!(part, "_npx" | "dlx")
            || ["dlx-", "bunx-", "xfs-"].iter().any(|start| part.starts_with(start))
    })
}

fn lasting_copy(env: &Env) -> PathBuf {
    env.data_home().join("mcp-triage").join(format!("{PROGRAM}{}", std::env::consts::EXE_SUFFIX))
}

/// Makes or refreshes the copy, if that is what `launcher` names.
pub fn provide(env: &Env, launcher: &str) -> Result<()> {
    let copy = lasting_copy(env);
    if Path::new(launcher) != copy || !is_temporary(&env.exe) {
        return Ok(());
    }
    let draft = draft_path(&copy);
    let copied = std::fs::create_dir_all(copy.parent().unwrap_or(&copy))
        .and_then(|()| std::fs::copy(&env.exe, &draft))
        .and_then(|_| std::fs::rename(&draft, &copy));
    match copied {
        // Windows cannot replace a running program, and the older copy still works.
        Err(cause) if !copy.exists() => Err(Error::io("write", &copy, &cause)),
        _ => Ok(()),
    }
}

/// Removes the copy, once no config names it.
pub fn discard_copy(env: &Env) {
    let copy = lasting_copy(env);
    if std::fs::remove_file(&copy).is_ok() {
        let _ = std::fs::remove_dir(copy.parent().unwrap_or(&copy));
    }
}
