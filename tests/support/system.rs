//! What the tests need to do differently on Windows.

#[cfg(unix)]
pub use unix::*;
#[cfg(windows)]
pub use windows::*;

#[cfg(unix)]
mod unix {
    use std::path::Path;
    use std::process::{Child, Command};

    /// A `PATH` with `first`, the system's shell, and git.
    pub fn search_path(first: &Path) -> String {
        format!("{}:/usr/bin:/bin", first.display())
    }

    pub fn needed_variables() -> Vec<(&'static str, String)> {
        Vec::new()
    }

    /// A zombie does not count.
    pub fn is_running(pid: &str) -> bool {
        let state = if cfg!(target_os = "linux") {
            let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default();
            stat.rsplit(") ").next().unwrap().to_owned()
        } else {
            let listed = Command::new("ps").args(["-o", "stat=", "-p", pid]).output().unwrap();
            String::from_utf8(listed.stdout).unwrap()
        };
        state.trim().starts_with(['R', 'S', 'D', 'I', 'U'])
    }

    /// Asks a process to end, so that it can end its children.
    pub fn stop(process: &mut Child) {
        let _ = Command::new("kill").arg(process.id().to_string()).status();
    }
}

#[cfg(windows)]
mod windows {
    use std::path::{Path, PathBuf};
    use std::process::Child;

    use windows_sys::Win32::Foundation::{CloseHandle, WAIT_TIMEOUT};
    use windows_sys::Win32::System::Threading::{
        OpenProcess, PROCESS_SYNCHRONIZE, WaitForSingleObject,
    };

    /// A `PATH` with `first`, the system's shell, and git.
    pub fn search_path(first: &Path) -> String {
        let folder_of = |program| Some(which::which(program).ok()?.parent()?.to_owned());
        let mut folders: Vec<PathBuf> = vec![first.to_owned()];
        folders.extend(["cmd", "git"].into_iter().filter_map(folder_of));
        std::env::join_paths(folders).unwrap().into_string().unwrap()
    }

    /// Without these a program cannot open a socket, find a `.cmd` file or make a temporary one.
    pub fn needed_variables() -> Vec<(&'static str, String)> {
        let names = ["SystemRoot", "ComSpec", "PATHEXT", "TEMP", "TMP"];
        names.into_iter().filter_map(|name| Some((name, std::env::var(name).ok()?))).collect()
    }

    pub fn is_running(pid: &str) -> bool {
        // SAFETY: the handle is used only if it was opened, and is closed once.
        unsafe {
            let process = OpenProcess(PROCESS_SYNCHRONIZE, 0, pid.parse().unwrap());
            if process.is_null() {
                return false;
            }
            let is_running = WaitForSingleObject(process, 0) == WAIT_TIMEOUT;
            CloseHandle(process);
            is_running
        }
    }

    /// Windows has no signal that asks a process to end. Its servers end as their stdin closes.
    pub fn stop(process: &mut Child) {
        let _ = process.kill();
    }
}
