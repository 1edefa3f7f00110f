//! Starts a server so that neither it nor its descendants can outlive us, even after SIGKILL.

use std::io;
use std::process::{ExitStatus, Stdio};

use tokio::process::{ChildStderr, ChildStdin, ChildStdout, Command};

pub struct Pipes {
    pub stdin: ChildStdin,
    pub stdout: ChildStdout,
    pub stderr: ChildStderr,
}

impl Pipes {
    fn attach(command: &mut Command) {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    }

    fn of(
        stdin: Option<ChildStdin>,
        stdout: Option<ChildStdout>,
        stderr: Option<ChildStderr>,
    ) -> io::Result<Self> {
        let pipes = stdin.zip(stdout).zip(stderr).map(|((stdin, stdout), stderr)| Self {
            stdin,
            stdout,
            stderr,
        });
        pipes.ok_or_else(|| io::ErrorKind::BrokenPipe.into())
    }
}

/// How many servers fit in the limit on open files, with room to spare.
pub fn most_at_once() -> usize {
    #[cfg(unix)]
    let limit = rustix::process::getrlimit(rustix::process::Resource::Nofile).current;
    #[cfg(not(unix))]
    let limit: Option<u64> = None;
    (limit.unwrap_or(u64::MAX).saturating_sub(32) / 8).clamp(1, 1000) as usize
}

#[cfg(unix)]
pub use unix::Family;
#[cfg(windows)]
pub use windows::Family;

#[cfg(unix)]
mod unix {
    use std::io::Write;
    use std::sync::atomic::{AtomicU64, Ordering};

    use process_wrap::tokio::{ChildWrapper, CommandWrap, ProcessSession};
    use tokio::process::Child;

    use super::{Command, ExitStatus, Pipes, Stdio, io};
    use crate::base::env::Env;

    /// Descendants inherit it, which finds those that leave the process group, as browsers do.
    const MARK: &str = "MCP_TRIAGE_FAMILY";

    const WATCHDOG: &str = include_str!("watchdog.sh");

    pub struct Family {
        server: Box<dyn ChildWrapper>,
        watchdog: Child,
        /// The watchdog's stdin. The system closes it if we are killed.
        lifeline: io::PipeWriter,
    }

    impl Family {
        pub fn spawn(mut command: Command, env: &Env) -> io::Result<(Self, Pipes)> {
            static SPAWNED: AtomicU64 = AtomicU64::new(0);
            let started = std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros();
            let family = format!(
                "{}-{started}-{}",
                std::process::id(),
                SPAWNED.fetch_add(1, Ordering::Relaxed)
            );
            let (reader, mut lifeline) = io::pipe()?;
            // The script shows in the list of processes, so its comments are left out.
            let script: Vec<&str> =
                WATCHDOG.lines().map(str::trim).filter(|line| !line.starts_with('#')).collect();
            // The watchdog comes first, so that there is no moment in which the server has none.
            let watchdog = Command::new("/bin/sh")
                .args([
                    "-c",
                    &script.join("\n"),
                    "mcp-triage-watchdog",
                    &format!("{MARK}={family}"),
                ])
                .env_clear()
                .env(
                    "PATH",
                    format!("/usr/bin:/bin:{}", env.var("PATH").unwrap_or("/usr/local/bin")),
                )
                .current_dir("/")
                .stdin(reader)
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .process_group(0)
                .spawn()?;
            Pipes::attach(&mut command);
            command.env(MARK, family);
            // In a session of its own it has no terminal, so it can neither be stopped by ours nor take it.
            let mut server = CommandWrap::from(command).wrap(ProcessSession).spawn()?;
            writeln!(lifeline, "{}", server.id().unwrap_or_default())?;
            let pipes =
                Pipes::of(server.stdin().take(), server.stdout().take(), server.stderr().take())?;
            Ok((Self { server, watchdog, lifeline }, pipes))
        }

        /// Tells the watchdog of descendants that it could not trace once the server has exited.
        pub fn note_descendants(&mut self) {
            let mut family: Vec<String> = self.server.id().iter().map(u32::to_string).collect();
            let mut next = 0;
            while let Some(pid) = family.get(next) {
                let threads =
                    std::fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
                let children: String = threads
                    .filter_map(|thread| {
                        std::fs::read_to_string(thread.path().join("children")).ok()
                    })
                    .collect();
                family.extend(children.split_whitespace().map(str::to_owned));
                next += 1;
            }
            let _ = writeln!(self.lifeline, "{}", family.get(1..).unwrap_or_default().join(" "));
        }

        pub async fn wait(&mut self) -> io::Result<ExitStatus> {
            self.server.inner_mut().wait().await
        }

        pub async fn end(mut self) {
            drop(self.lifeline);
            let ended = async {
                let _ = self.watchdog.wait().await;
            };
            tokio::pin!(ended);
            tokio::select! {
                _ = self.server.inner_mut().wait() => ended.await,
                // Someone may have killed the watchdog before it could act.
                () = &mut ended => drop(Box::into_pin(self.server.kill()).await),
            }
        }
    }
}

#[cfg(windows)]
mod windows {
    use process_wrap::tokio::{ChildWrapper, CommandWrap, JobObject, KillOnDrop};

    use super::{Command, ExitStatus, Pipes, io};
    use crate::base::env::Env;

    /// A job object, which the system ends when our handle to it closes.
    pub struct Family(Box<dyn ChildWrapper>);

    impl Family {
        pub fn spawn(mut command: Command, _: &Env) -> io::Result<(Self, Pipes)> {
            Pipes::attach(&mut command);
            let mut child = CommandWrap::from(command).wrap(KillOnDrop).wrap(JobObject).spawn()?;
            let pipes =
                Pipes::of(child.stdin().take(), child.stdout().take(), child.stderr().take())?;
            Ok((Self(child), pipes))
        }

        /// The job holds every descendant already.
        pub fn note_descendants(&mut self) {}

        pub async fn wait(&mut self) -> io::Result<ExitStatus> {
            self.0.inner_mut().wait().await
        }

        pub async fn end(mut self) {
            let _ = Box::into_pin(self.0.kill()).await;
        }
    }
}
