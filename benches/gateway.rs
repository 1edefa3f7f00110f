//! The proxy and the wrapper beside direct connections and lazy-mcp, on five real servers.
//! `benches/install-peers DIR` installs them. Memory is read from Linux's `/proc`.
//! `--calls` after the folder gives only the second table, that of [`calls`].

mod calls;
mod common;
#[path = "../tests/support/mod.rs"]
mod support;

use std::path::Path;
use std::process::Command;

use common::{median, median_of, milliseconds, tokens};
use serde_json::{Value, json};
use support::{Client, Sandbox, text_of};

const SERVERS: [(&str, &str); 5] = [
    ("github", "mcp-server-github"),
    ("filesystem", "mcp-server-filesystem"),
    ("memory", "mcp-server-memory"),
    ("everything", "mcp-server-everything"),
    ("playwright", "playwright-mcp"),
];

type Call = (&'static str, Value);

struct Contender<'a> {
    label: &'static str,
    /// What a client starts. The last one leads to the `everything` server.
    commands: Vec<Box<dyn Fn() -> Command + 'a>>,
    /// The calls that lead to the parameters of GitHub's `create_issue`.
    find: Vec<Call>,
    echo: Call,
}

fn command_of(folder: &Path, server: &str) -> Vec<String> {
    let (_, program) = SERVERS.iter().find(|(name, _)| *name == server).unwrap();
    let program = folder.join("node_modules/.bin").join(program).display().to_string();
    [program].into_iter().chain((server == "filesystem").then(|| ".".to_owned())).collect()
}

fn main() {
    let folder = common::folder("benches/install-peers DIR && cargo bench --bench gateway -- DIR");
    if !std::env::args().any(|argument| argument == "--calls") {
        compare_with_peer(&sandbox_with_node(), &folder);
        println!();
    }
    calls::report(&sandbox_with_node(), &folder);
}

fn sandbox_with_node() -> Sandbox {
    let mut sandbox = Sandbox::new();
    let node = which::which("node").unwrap();
    sandbox.set("PATH", format!("{}:{}", sandbox.env["PATH"], node.parent().unwrap().display()));
    sandbox.set("DO_NOT_TRACK", "1");
    sandbox
}

fn compare_with_peer(sandbox: &Sandbox, folder: &Path) {
    let entries: Value = SERVERS
        .iter()
        .map(|(name, _)| (*name, json!({ "type": "local", "command": command_of(folder, name) })))
        .collect();
    sandbox.configure("project/opencode.json", &[], json!({ "mcp": entries }));
    sandbox.ok("enable --no-plugin --mode proxy");
    let servers = SERVERS.map(|(name, _)| json!({ "name": name, "description": name, "command": command_of(folder, name) }));
    sandbox.write(
        "peer.json",
        json!({ "servers": servers, "healthMonitor": { "enabled": false } }).to_string(),
    );

    let each = |prefix: &'static [&'static str]| {
        let start = |name: &'static str| -> Box<dyn Fn() -> Command> {
            Box::new(move || {
                let words: Vec<String> = prefix
                    .iter()
                    .map(ToString::to_string)
                    .chain(command_of(folder, name))
                    .collect();
                let mut command = sandbox.program(&words[0]);
                command.args(&words[1..]);
                command
            })
        };
        ["github", "filesystem", "memory", "playwright", "everything"].map(start).into()
    };
    let peer = move || {
        let mut command = sandbox.program(folder.join("venv/bin/lazy-mcp"));
        command.arg("--config").arg(sandbox.path("peer.json"));
        command
    };
    let message = json!({ "message": "hi" });
    let contenders = [
        Contender {
            label: "direct",
            commands: each(&[]),
            find: vec![],
            echo: ("echo", message.clone()),
        },
        Contender {
            label: "wrap",
            commands: each(&["mcp-triage", "wrap", "--"]),
            find: vec![],
            echo: ("echo", message.clone()),
        },
        Contender {
            label: "proxy",
            commands: vec![Box::new(|| sandbox.command(&["serve"]))],
            find: vec![("mcp_proxy", json!({ "search": "create an issue on GitHub" }))],
            echo: ("mcp_proxy", json!({ "tool": "everything_echo", "args": message })),
        },
        Contender {
            label: "lazy-mcp",
            commands: vec![Box::new(peer)],
            find: vec![
                ("list_commands", json!({ "server": "github" })),
                (
                    "describe_commands",
                    json!({ "server": "github", "command_names": ["create_issue"] }),
                ),
            ],
            echo: (
                "invoke_command",
                json!({ "server": "everything", "command_name": "echo", "parameters": message }),
            ),
        },
    ];
    println!(
        "           prompt  + finding  processes  idle MiB  largest  first result ms  call ms  x direct"
    );
    contenders.iter().for_each(|contender| contender.report(&contenders[0]));
}

impl Contender<'_> {
    /// Starts everything at once and lists the tools, as OpenCode does.
    fn launch(&self) -> Vec<(Client, Value)> {
        let commands: Vec<Command> = self.commands.iter().map(|command| command()).collect();
        let start = |command| {
            std::thread::spawn(move || {
                let mut client = Client::capable_of(json!({}), command);
                let tools = client.request("tools/list", json!({}))["tools"].take();
                (client, tools)
            })
        };
        commands
            .into_iter()
            .map(start)
            .collect::<Vec<_>>()
            .into_iter()
            .map(|thread| thread.join().unwrap())
            .collect()
    }

    fn call(&self, clients: &mut [(Client, Value)]) {
        // OpenCode asks for progress on each call.
        let params = json!({ "name": self.echo.0, "arguments": self.echo.1, "_meta": { "progressToken": 1 } });
        let result = clients.last_mut().unwrap().0.request("tools/call", params);
        assert!(text_of(&result).contains("Echo: hi"), "{}: {result}", self.label);
    }

    fn report(&self, direct: &Self) {
        // Some servers ignore the end of their input, and lazy-mcp needs it to stop its own.
        let close = |mut clients: Vec<(Client, Value)>| {
            clients.iter_mut().for_each(|(client, _)| drop(client.process.stdin.take()));
            std::thread::sleep(std::time::Duration::from_secs(3));
        };
        let first = median(5, || {
            let mut clients = Vec::new();
            let time = milliseconds(|| {
                clients = self.launch();
                self.call(&mut clients);
            });
            close(clients);
            time
        });

        let mut clients = self.launch();
        std::thread::sleep(std::time::Duration::from_secs(2));
        let memory: Vec<f64> =
            clients.iter().flat_map(|(client, _)| resident_mib(client.process.id())).collect();
        let sent = |tool: &Value| {
            json!({ "name": tool["name"], "description": tool["description"], "parameters": tool["inputSchema"] }).to_string()
        };
        let prompt: usize = clients
            .iter()
            .flat_map(|(_, tools)| tools.as_array().unwrap())
            .map(|tool| tokens(&sent(tool)))
            .sum();
        let found: Vec<String> = self
            .find
            .iter()
            .map(|(tool, arguments)| clients[0].0.ask(tool, arguments.clone()))
            .collect();
        assert!(
            found
                .last()
                .is_none_or(|text| text.contains("create_issue") && text.contains("assignees")),
            "{found:?}"
        );
        let mut direct_clients = direct.launch();
        let time = |caller: &Self, clients: &mut [_]| {
            median(101, || milliseconds(|| caller.call(clients)))
        };
        // In turns, so that a slow spell of the machine falls on both. The first two rounds warm up.
        let rounds = (0..23).map(|_| (time(self, &mut clients), time(direct, &mut direct_clients)));
        let rounds = rounds.collect::<Vec<_>>().split_off(2);
        let call = median_of(rounds.iter().map(|(ours, _)| *ours));
        let ratio = median_of(rounds.iter().map(|(ours, direct)| ours / direct));
        close(clients);
        close(direct_clients);

        let (total, largest) =
            (memory.iter().sum::<f64>(), memory.iter().copied().fold(0.0, f64::max));
        let finding = prompt + tokens(&found.concat());
        println!(
            "{:9}  {prompt:6}  {finding:9}  {:9}  {total:8.1}  {largest:7.1}  {first:15.0}  {call:7.3}  {ratio:8.2}",
            self.label,
            memory.len()
        );
    }
}

/// The resident memory of a process and of each of its descendants.
fn resident_mib(pid: u32) -> Vec<f64> {
    let read =
        |file: &str| std::fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap_or_default();
    let status = read("status");
    let kib = status.lines().find_map(|line| {
        line.strip_prefix("VmRSS:")?.trim().strip_suffix(" kB")?.parse::<f64>().ok()
    });
    let children = read(&format!("task/{pid}/children"));
    kib.map(|kib| kib / 1024.0)
        .into_iter()
        .chain(children.split_whitespace().flat_map(|child| resident_mib(child.parse().unwrap())))
        .collect()
}
