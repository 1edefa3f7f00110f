//! A throw-away project and home.

use std::collections::BTreeMap;
use std::env::consts::EXE_SUFFIX;
use std::ffi::OsStr;
use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{MAIN_SEPARATOR, Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use walkdir::WalkDir;

use super::system;

pub const BINARY: &str = env!("CARGO_BIN_EXE_mcp-triage");

/// Built here, since `cargo test --test NAME` builds no examples. Where the tests run without
/// Cargo, as under Wine, `MOCK_SERVER` names it.
pub fn mock_server() -> &'static Path {
    static PATH: OnceLock<PathBuf> = OnceLock::new();
    PATH.get_or_init(|| {
        if let Some(path) = std::env::var_os("MOCK_SERVER") {
            return path.into();
        }
        let mut cargo = Command::new(env!("CARGO"));
        cargo
            .args(["build", "--example", "mock-server", "--message-format=json"])
            .current_dir(env!("CARGO_MANIFEST_DIR"));
        // Build scripts watch these, and would rebuild everything on seeing a test's values.
        let set_for_tests =
            |name: &String| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_");
        std::env::vars()
            .map(|(name, _)| name)
            .filter(set_for_tests)
            .for_each(|name| _ = cargo.env_remove(name));
        let output = cargo.output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let mut messages = output
            .stdout
            .lines()
            .map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
        messages.find_map(|message| Some(message["executable"].as_str()?.into())).unwrap()
    })
}

/// The config entry for a mock server: its name, then its options.
pub fn local(words: &str) -> Value {
    json!({ "type": "local", "command": (["mock-server"].into_iter().chain(words.split(' ')).collect::<Vec<_>>()) })
}

/// Each file below a folder, by its relative name and its path.
pub fn files(folder: &Path) -> Vec<(String, PathBuf)> {
    let entries = WalkDir::new(folder).into_iter().map(Result::unwrap);
    let paths = entries.filter(|entry| entry.file_type().is_file()).map(|entry| entry.into_path());
    paths.map(|path| (name_below(folder, &path), path)).collect()
}

/// With `/` between its parts on every system.
fn name_below(folder: &Path, path: &Path) -> String {
    path.strip_prefix(folder).unwrap().display().to_string().replace(MAIN_SEPARATOR, "/")
}

/// Polls until `done`. The limit only keeps a failing test from hanging.
#[track_caller]
pub fn wait_until(what: &str, mut done: impl FnMut() -> bool) {
    let start = Instant::now();
    while !done() {
        assert!(start.elapsed() < Duration::from_secs(30), "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

pub struct Sandbox {
    pub root: PathBuf,
    pub cwd: PathBuf,
    pub env: BTreeMap<String, String>,
    _folder: tempfile::TempDir,
}

#[derive(Debug)]
pub struct Run {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            code: output.status.code(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }

    pub fn all(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }
}

impl Sandbox {
    /// An empty project, in a repository that has no commit yet.
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = dunce::canonicalize(folder.path()).unwrap();
        for name in ["project/.git/objects", "project/.git/refs", "home", "bin"] {
            fs::create_dir_all(root.join(name)).unwrap();
        }
        let at = |name: &str| root.join(name).display().to_string();
        let env = [
            ("PATH", system::search_path(&root.join("bin"))),
            ("HOME", at("home")),
            ("USERPROFILE", at("home")),
            ("XDG_CACHE_HOME", at("cache")),
            ("XDG_DATA_HOME", at("data")),
            ("XDG_STATE_HOME", at("state")),
            ("OPENCODE_TEST_MANAGED_CONFIG_DIR", at("managed")),
            ("MOCK_LOG", at("mock.log")),
        ];
        let env = env.into_iter().chain(system::needed_variables());
        let env = env.map(|(name, value)| (name.to_owned(), value)).collect();
        let sandbox = Self { cwd: root.join("project"), root, env, _folder: folder };
        sandbox.write("project/.git/HEAD", "ref: refs/heads/main\n");
        sandbox.add_program("mcp-triage", BINARY);
        sandbox.add_program("mock-server", mock_server());
        sandbox
    }

    /// A project whose `opencode.json` has these mock servers, and the members of `rest`.
    pub fn with(servers: &[&str], rest: Value) -> Self {
        let sandbox = Self::new();
        sandbox.configure("project/opencode.json", servers, rest);
        sandbox
    }

    /// Its servers have names of equal length. Use `--offline`, or each is started.
    pub fn with_many(count: usize) -> Self {
        let names: Vec<String> = (0..count).map(|number| format!("s{number:04}x")).collect();
        Self::with(&Vec::from_iter(names.iter().map(String::as_str)), json!({}))
    }

    pub fn configure(&self, file: &str, servers: &[&str], mut rest: Value) {
        for words in servers {
            rest["mcp"][words.split(' ').next().unwrap()] = local(words);
        }
        self.write(file, format!("{rest:#}\n"));
    }

    /// The words for a mock server that has this many tools.
    pub fn with_tools(&self, server: &str, count: usize) -> String {
        let id = serde_json::json!({ "id": { "type": "string", "description": "Which record" } });
        let schema = serde_json::json!({ "type": "object", "properties": id });
        let tool = |n| serde_json::json!({ "name": format!("get_{n}"), "description": "Gets a record.", "inputSchema": schema });
        let file = format!("bin/{server}.json");
        self.write(
            &file,
            serde_json::json!({ "tools": Value::from_iter((0..count).map(tool)) }).to_string(),
        );
        format!("{server} catalog={}", self.path(&file).display())
    }

    pub fn set(&mut self, name: &str, value: impl AsRef<OsStr>) {
        self.env.insert(name.to_owned(), value.as_ref().to_str().unwrap().to_owned());
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.join(name).components().collect()
    }

    /// Like `path`, with `.exe` on Windows.
    pub fn program_path(&self, name: &str) -> PathBuf {
        self.path(&format!("{name}{EXE_SUFFIX}"))
    }

    /// Puts a program on the `PATH`. Windows gets a copy, since links need a privilege there.
    pub fn add_program(&self, name: &str, program: impl AsRef<Path>) {
        #[cfg(unix)]
        self.link(&format!("bin/{name}"), program);
        #[cfg(windows)]
        fs::copy(program, self.program_path(&format!("bin/{name}"))).unwrap();
    }

    pub fn remove_program(&self, name: &str) {
        fs::remove_file(self.program_path(&format!("bin/{name}"))).unwrap();
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), bytes).unwrap();
    }

    pub fn remove(&self, name: &str) {
        fs::remove_file(self.path(name)).unwrap();
    }

    /// Puts a shell script on the `PATH`.
    #[cfg(unix)]
    pub fn script(&self, name: &str, body: &str) {
        // A shell writes it, since no file can be run while another test's fork holds it open.
        let write = r#"printf '#!/bin/sh\n%s\n' "$1" >"$0" && chmod +x "$0""#;
        let mut shell = self.program("sh");
        shell.args(["-c", write]).arg(self.path("bin").join(name)).arg(body);
        assert!(shell.status().unwrap().success());
    }

    /// An `opencode` that prints this version, adds a line to `runs`, and litters its home as the
    /// real one does.
    pub fn pretend_opencode(&self, version: &str) {
        let runs = self.path("runs").display().to_string();
        #[cfg(windows)]
        self.write(
            "bin/opencode.cmd",
            format!("@echo.>>\"{runs}\"\r\n@mkdir \"%HOME%\\litter\"\r\n@echo {version}\r\n"),
        );
        #[cfg(unix)]
        self.script(
            "opencode",
            &format!("echo >>{runs}\nmkdir \"$HOME/litter\"\necho '{version}'"),
        );
    }

    #[cfg(unix)]
    pub fn link(&self, name: &str, target: impl AsRef<Path>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::os::unix::fs::symlink(target, self.path(name)).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn json(&self, name: &str) -> Value {
        json5::from_str(&self.read(name)).unwrap()
    }

    /// Edits a config as a user might, with an editor that reformats all of it.
    pub fn edit(&self, name: &str, change: impl FnOnce(&mut Value)) {
        let mut config = self.json(name);
        change(&mut config);
        self.write(name, format!("{config:#}\n"));
    }

    #[track_caller]
    pub fn replace(&self, name: &str, from: &str, to: &str) {
        let text = self.read(name);
        assert!(text.contains(from), "{from} is not in {text}");
        self.write(name, text.replacen(from, to, 1));
    }

    /// Every file, link and folder of the project and the home.
    pub fn tree(&self) -> BTreeMap<String, String> {
        let entries = ["project", "home"]
            .into_iter()
            .flat_map(|top| WalkDir::new(self.path(top)))
            .map(Result::unwrap);
        let describe = |path: &Path| match fs::read_link(path) {
            Ok(target) => format!("link to {}", target.display()),
            Err(_) if path.is_dir() => "folder".to_owned(),
            Err(_) => fs::read(path).unwrap().escape_ascii().to_string(),
        };
        let named = entries.map(|entry| (name_below(&self.root, entry.path()), entry));
        named
            .filter(|(name, _)| !name.contains("/.git/"))
            .map(|(name, entry)| (name, describe(entry.path())))
            .collect()
    }

    pub fn program(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .env_clear()
            .envs(&self.env)
            .env("PWD", &self.cwd)
            .current_dir(&self.cwd)
            .stdin(Stdio::null());
        command
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.program(BINARY);
        command.args(args);
        command
    }

    pub fn run(&self, args: &[&str]) -> Run {
        Run::of(&mut self.command(args))
    }

    /// Runs a command line that must succeed, and gives all that it printed.
    #[track_caller]
    pub fn ok(&self, line: &str) -> String {
        let run = self.run(&line.split(' ').collect::<Vec<_>>());
        assert_eq!(run.code, Some(0), "{line}: {}", run.all());
        run.all()
    }

    #[track_caller]
    pub fn ok_all(&self, lines: &[&str]) {
        for line in lines {
            self.ok(line);
        }
    }

    /// Runs a command line that must exit with 1 and change nothing.
    #[track_caller]
    pub fn refused(&self, line: &str) -> String {
        let before = self.tree();
        let run = self.run(&line.split(' ').collect::<Vec<_>>());
        assert_eq!(run.code, Some(1), "{line}: {}", run.all());
        assert_same_files(&self.tree(), &before, line);
        run.all()
    }

    #[track_caller]
    pub fn report(&self, line: &str) -> Value {
        let run = self.run(&["--json"].into_iter().chain(line.split(' ')).collect::<Vec<_>>());
        serde_json::from_str(&run.stdout).unwrap_or_else(|_| panic!("{line}: {run:?}"))
    }

    /// A command line with its exit code, stdout and stderr, for a snapshot.
    pub fn transcript(&self, line: &str) -> String {
        let Run { code, stdout, stderr } = self.run(&line.split(' ').collect::<Vec<_>>());
        let text = format!(
            "$ mcp-triage {line}\nexit {}\n--- stdout\n{stdout}--- stderr\n{stderr}\n",
            code.unwrap()
        );
        text.replace(self.root.to_str().unwrap(), "[ROOT]").replace(MAIN_SEPARATOR, "/")
    }

    /// Starts `serve` as OpenCode does, has it finish a sync, and gives what it says of that.
    pub fn sync(&self) -> String {
        let mut client = super::Client::start(self.command(&["serve"]));
        let answer = client.ask("triage_mcp", json!({ "query": "reload" }));
        client.close();
        answer
    }

    /// What the mock servers have logged of one kind.
    pub fn events(&self, kind: &str) -> Vec<Value> {
        let log = fs::read_to_string(self.path("mock.log")).unwrap_or_default();
        log.lines()
            .filter_map(|line| serde_json::from_str::<Value>(line).ok())
            .filter(|event| event["event"] == kind)
            .collect()
    }

    /// One field of each such event.
    pub fn logged(&self, kind: &str, field: &str) -> Vec<String> {
        self.events(kind).iter().map(|event| event[field].as_str().unwrap().to_owned()).collect()
    }

    pub fn forget_events(&self) {
        let _ = fs::remove_file(self.path("mock.log"));
    }

    /// The mock servers and their descendants that are still running.
    pub fn survivors(&self) -> Vec<String> {
        let pids = [self.events("start"), self.events("descendant")]
            .concat()
            .into_iter()
            .map(|event| event["pid"].to_string());
        pids.filter(|pid| system::is_running(pid)).collect()
    }

    /// Starts a mock server on loopback, such as `docs http` or `docs sse token=T`.
    pub fn listen(&self, words: &str) -> Listener {
        let mut child = self
            .program(mock_server())
            .args(words.split(' '))
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let port = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        Listener { url: format!("http://127.0.0.1:{port}/mcp"), port, child }
    }

    #[track_caller]
    pub fn git(&self, line: &str) -> String {
        let mut git = self.program("git");
        git.args(["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]);
        let run = Run::of(git.args(line.split(' ')));
        assert_eq!(run.code, Some(0), "git {line}: {}", run.all());
        run.stdout
    }

    pub fn commit(&self) {
        self.git("add -A");
        self.git("commit -q --allow-empty -m work");
    }

    /// What `git add -A` would commit.
    pub fn team_files(&self) -> BTreeMap<String, String> {
        let names = self.git("ls-files --cached --others --exclude-standard");
        let read =
            |name: &str| Some((name.to_owned(), fs::read_to_string(self.cwd.join(name)).ok()?));
        names.lines().filter_map(read).collect()
    }

    /// Another person's machine, with a clone of this project.
    pub fn teammate(&self) -> Self {
        let other = Self::new();
        fs::remove_dir_all(other.path("project/.git")).unwrap();
        other.git(&format!("clone -q {} .", self.cwd.display()));
        other
    }

    #[cfg(unix)]
    pub fn signal(&self, name: &str, pid: u32) {
        assert!(
            self.program("sh")
                .args(["-c", &format!("kill -s {name} {pid}")])
                .status()
                .unwrap()
                .success()
        );
    }
}

/// Like `assert_eq!`, but it shows only the lines that differ.
#[track_caller]
pub fn assert_same_files(
    found: &BTreeMap<String, String>,
    expected: &BTreeMap<String, String>,
    context: &str,
) {
    let lines = |files: &BTreeMap<String, String>| -> Vec<String> {
        let split = |(name, text): (&String, &String)| {
            text.replace("\\n", "\n")
                .split('\n')
                .map(|line| format!("{name}: {line}"))
                .collect::<Vec<_>>()
        };
        files.iter().flat_map(split).collect()
    };
    let only = |a, b| {
        lines(a).into_iter().filter(|line| !lines(b).contains(line)).collect::<Vec<_>>().join("\n")
    };
    assert!(
        found == expected,
        "{context}\nfound:\n{}\nexpected:\n{}",
        only(found, expected),
        only(expected, found)
    );
}

pub struct Listener {
    pub url: String,
    pub port: String,
    child: Child,
}

impl Drop for Listener {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
