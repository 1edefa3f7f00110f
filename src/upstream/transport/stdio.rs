//! The transport to a local server: lines on its stdin and stdout.

use std::io::{self, Write};
use std::sync::mpsc::{SyncSender, sync_channel};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures::future::{FusedFuture, FutureExt};
use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStderr, Command};
use tokio::time::{timeout, timeout_at};

use super::process::{Family, Pipes};
use super::program;
use crate::base::env::Env;
use crate::opencode::Endpoint;
use crate::upstream::inbox::{Inbox, Link};
use crate::upstream::{Failure, Lines};

/// How long a dead server's last output may take, since a descendant may hold the pipes open.
const DRAIN_TIME: Duration = Duration::from_millis(100);

pub fn start(link: Link, env: &Env) -> Result<impl Future<Output = ()> + use<>, Failure> {
    let spec = &link.inbox.spec;
    let Endpoint::Local { command: words, cwd, environment } = &spec.endpoint else {
        return Err(Failure::new("it is not a local server"));
    };
    let (program, arguments) =
        words.split_first().ok_or_else(|| Failure::new("its command is empty"))?;
    let folder = cwd.as_deref().unwrap_or(&env.cwd);
    if !folder.is_dir() {
        return Err(Failure::new("its working folder does not exist"));
    }
    let entrys_path = environment
        .iter()
        .find(|(name, _)| *name == "PATH" || (cfg!(windows) && name.eq_ignore_ascii_case("PATH")));
    let search_path = entrys_path.map(|(_, path)| path.as_str()).or(env.var("PATH"));
    let (found, leading_words) = program::find(program, search_path, folder);
    let mut command = Command::new(found);
    command.args(leading_words);
    if spec.configured {
        command.envs([("OPENCODE", "1"), ("AGENT", "1")]);
    }
    // OpenCode is also the Bun runtime, and runs a script when this is set.
    if program == "opencode" {
        command.env("BUN_BE_BUN", "1");
    }
    command.args(arguments).current_dir(folder).envs(environment);
    let (family, pipes) = Family::spawn(command, env).map_err(|cause| {
        let problem = if cause.kind() == io::ErrorKind::NotFound {
            "was not found"
        } else {
            "cannot be started"
        };
        Failure::new(format!("`{}` {problem}", spec.endpoint.location())).detail(cause.to_string())
    })?;
    Ok(drive(link, family, pipes))
}

async fn drive(
    Link { mut outgoing, inbox, stop }: Link,
    mut family: Family,
    Pipes { mut stdin, stdout, stderr }: Pipes,
) {
    let mut stderr = tokio::spawn(read_stderr(stderr, Arc::clone(&inbox)));
    let mut lines = Lines::new(BufReader::with_capacity(64 << 10, stdout));
    let reading = async {
        while let Some(line) = lines.next().await {
            inbox.deliver_line(line);
            inbox.backlog.room().await;
        }
    };
    let writing = async {
        while let Some(message) = outgoing.recv().await {
            if stdin.write_all(&message.encode()).await.is_err() {
                return;
            }
        }
    };
    let mut reading = std::pin::pin!(reading.fuse());
    tokio::select! {
        () = &mut reading => {}
        () = writing => {}
        _ = family.wait() => {}
        () = stop.cancelled() => {}
    }
    family.note_descendants();
    drop(stdin);
    let patience = if stop.is_cancelled() { inbox.spec.exit_grace } else { 2 * DRAIN_TIME };
    let exit = async {
        (timeout(patience, family.wait()).await, tokio::time::Instant::now() + DRAIN_TIME)
    };
    // Its output is read meanwhile, so that a full pipe cannot keep it from exiting.
    let (status, drained_by) = tokio::select! {
        exit = exit => exit,
        never = async { (&mut reading).await; std::future::pending().await } => never,
    };
    let reason = match status {
        Ok(Ok(status)) => status.code().map_or("it was killed by a signal".to_owned(), |code| {
            format!("it exited with status {code}")
        }),
        _ => "it closed the connection".to_owned(),
    };
    if stop.is_cancelled() {
        inbox.close(Failure::new("it was stopped"));
    } else {
        let rest = async {
            if !reading.is_terminated() {
                reading.await
            }
        };
        let _ = timeout_at(drained_by, async { tokio::join!(rest, &mut stderr) }).await;
        inbox.close(Failure::new(reason));
    }
    family.end().await;
    stderr.abort();
}

/// Always reads on, so that a flood cannot block the server.
async fn read_stderr(mut stderr: ChildStderr, inbox: Arc<Inbox>) {
    let mut buffer = vec![0; 16 << 10];
    while let Ok(length @ 1..) = stderr.read(&mut buffer).await {
        inbox.stderr.push(&buffer[..length]);
        if !inbox.spec.configured {
            let _ = our_stderr().try_send(buffer[..length].to_vec());
        }
    }
}

/// Passes a wrapped server's log on to our client. What the client does not read in time is dropped.
fn our_stderr() -> &'static SyncSender<Vec<u8>> {
    static SENDER: OnceLock<SyncSender<Vec<u8>>> = OnceLock::new();
    SENDER.get_or_init(|| {
        let (sender, chunks) = sync_channel::<Vec<u8>>(32);
        std::thread::spawn(move || {
            chunks.into_iter().try_for_each(|chunk| io::stderr().write_all(&chunk))
        });
        sender
    })
}
