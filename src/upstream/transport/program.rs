//! Finds a local server's program as OpenCode does.

use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

/// The program to start, then any words that go before the entry's arguments.
/// `search_path` is the server's own `PATH`, and `folder` its working folder.
pub fn find(program: &str, search_path: Option<&str>, folder: &Path) -> (PathBuf, Vec<OsString>) {
    if cfg!(windows) {
        return find_as_on_windows(program, search_path.unwrap_or_default(), folder);
    }
    let found = which::which_in(program, search_path, folder);
    (found.unwrap_or_else(|_| program.into()), Vec::new())
}

/// There the working folder is searched first, `npx` is `npx.cmd`, and the system does not read a
/// script's `#!` line itself.
fn find_as_on_windows(program: &str, search_path: &str, folder: &Path) -> (PathBuf, Vec<OsString>) {
    let mut folders = vec![folder.to_owned()];
    folders.extend(std::env::split_paths(search_path).map(|entry| folder.join(entry)));
    let locate = |name: &str| {
        let mut candidates = folders.iter().map(|folder| folder.join(name));
        let executable = candidates.clone().find_map(|candidate| which::which(candidate).ok());
        executable
            .or_else(|| candidates.find(|candidate| candidate.is_file()))
            .unwrap_or_else(|| name.into())
    };
    let file = locate(program);
    let Some((interpreter, mut words)) = interpreter_of(&file) else { return (file, Vec::new()) };
    words.push(file.into());
    (locate(&interpreter), words)
}

/// `#!/usr/bin/env node` gives `node`, and `#!/bin/sh -e` gives `sh` and `-e`.
fn interpreter_of(script: &Path) -> Option<(String, Vec<OsString>)> {
    let mut start = Vec::new();
    File::open(script).ok()?.take(256).read_to_end(&mut start).ok()?;
    let start = String::from_utf8_lossy(&start);
    let mut words = start.strip_prefix("#!")?.lines().next()?.split_whitespace();
    let mut name = words.next()?.rsplit('/').next()?;
    if name == "env" {
        name = words.find(|word| !word.starts_with('-'))?;
    }
    Some((name.to_owned(), words.map(OsString::from).collect()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn on_windows_a_program_in_the_working_folder_is_found() {
        let folder = tempfile::tempdir().unwrap();
        let program = folder.path().join("here-server.exe");
        std::fs::write(&program, "MZ").unwrap();
        assert_eq!(find_as_on_windows("here-server.exe", "", folder.path()), (program, vec![]));
    }

    #[test]
    fn on_windows_a_script_is_given_to_its_interpreter() {
        let folder = tempfile::tempdir().unwrap();
        let script = folder.path().join("server");
        for first_line in ["#!/usr/bin/env -S runner -q\r\n", "#! /opt/runner -q\n"] {
            std::fs::write(&script, first_line).unwrap();
            let expected = ("runner".into(), vec!["-q".into(), script.clone().into()]);
            assert_eq!(find_as_on_windows("server", "", folder.path()), expected);
        }
    }
}
