//! An MCP server for tests, written without rmcp: `mock-server NAME [OPTION...]`.
//!
//! It has `read_item`, `write_item` and `delete_item`, and logs to `$MOCK_LOG`. Options:
//!
//! - `rich`: more tools, a prompt, a resource and instructions
//! - `quotes`: `read_item` answers with the text of its `id`
//! - `catalog=FILE`: the tools of that file, read anew for each listing
//! - `http`, `sse`: listen on loopback and print the port; `port=N` picks it, and `token=T` demands a token
//! - `delay=MS`: wait before starting; `saves`: take a moment to exit
//! - faults: `hang`, `exit`, `junk`, `paged`, `loop`, `noisy`, `malformed`, `family`, `stubborn`, `leak`

#![allow(clippy::disallowed_methods)]

mod protocol;
mod web;

use std::io::{BufRead, Write};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use protocol::Mock;
use serde_json::json;

fn main() {
    let mut args = std::env::args().skip(1);
    let mock = Arc::new(Mock::new(args.next().expect("a name"), args.collect()));
    mock.log("start", json!({ "pid": std::process::id() }));
    if mock.has("family") {
        start_descendants(&mock);
    }
    if mock.has("exit") {
        eprintln!("error: the key {} was refused", std::env::var("API_KEY").unwrap_or_default());
        std::process::exit(3);
    }
    let delay = mock.value("delay").map_or(0, |ms| ms.parse().expect("milliseconds"));
    std::thread::sleep(Duration::from_millis(if mock.has("hang") { 120_000 } else { delay }));
    if mock.has("http") || mock.has("sse") {
        return web::listen(&mock);
    }
    for line in std::io::stdin().lock().lines().map_while(Result::ok) {
        if mock.has("junk") {
            let _ = std::io::stdout().write_all(b"listening \xff\n{\"id\":1,\"level\":\"info\"}\n");
        }
        if mock.has("noisy") {
            eprint!("{}", "debug\n".repeat(200_000));
        }
        let (mock, message) = (Arc::clone(&mock), serde_json::from_str(&line).expect("JSON"));
        std::thread::spawn(move || {
            mock.handle(&message, &|reply| drop(writeln!(std::io::stdout().lock(), "{reply}")))
        });
    }
    if mock.has("saves") {
        std::thread::sleep(Duration::from_millis(400));
        mock.log("saved", json!({}));
    }
    if mock.has("stubborn") {
        std::thread::sleep(Duration::from_secs(120));
    }
}

/// One that ignores SIGTERM, and one that leaves the process group, as a browser does.
#[allow(clippy::zombie_processes)]
fn start_descendants(mock: &Mock) {
    for detached in [false, true] {
        let descendant = sleeper(detached).stdin(Stdio::null()).spawn().expect("a descendant");
        mock.log("descendant", json!({ "pid": descendant.id(), "detached": detached }));
    }
}

#[cfg(unix)]
fn sleeper(detached: bool) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", "trap '' TERM; exec sleep 120"]);
    if detached {
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
    }
    command
}

#[cfg(windows)]
fn sleeper(detached: bool) -> Command {
    const DETACHED_PROCESS: u32 = 8;
    let mut command = Command::new(std::env::current_exe().expect("this program's path"));
    command.args(["sleeper", "hang"]).env_remove("MOCK_LOG");
    if detached {
        std::os::windows::process::CommandExt::creation_flags(&mut command, DETACHED_PROCESS);
    }
    command
}
