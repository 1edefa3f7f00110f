//! Every command and flag. Help, completions and the man page all come from here.

use std::time::Duration;

use clap::{Args, Parser, Subcommand, ValueEnum};

use crate::base::env::VersionFlag;
use crate::install::Mode;

/// Takes MCP tools out of OpenCode's prompt, safely and reversibly
#[derive(Parser)]
#[command(
    name = "mcp-triage",
    version,
    arg_required_else_help = true,
    max_term_width = 100,
    after_help = "\
Examples:
  mcp-triage measure             See what your servers cost on each turn
  mcp-triage enable              Take their tools out of the main prompt
  mcp-triage route \"open a PR\"   See where a task would go
  mcp-triage uninstall           Give back every byte"
)]
pub struct Cli {
    /// Print the result as JSON
    #[arg(long, global = true, display_order = 100)]
    pub json: bool,
    /// The version of OpenCode that you run, which `enable` remembers
    #[arg(long, global = true, value_name = "VERSION", display_order = 99)]
    pub opencode: Option<VersionFlag>,
    #[command(subcommand)]
    pub command: Command,
}

impl Command {
    pub fn is_dry_run(&self) -> bool {
        match self {
            Self::Enable(Enable { edit, .. })
            | Self::Mode(SetMode { edit, .. })
            | Self::Pin(Pin { edit, .. })
            | Self::Unpin(Pin { edit, .. })
            | Self::Group(Group { edit, .. })
            | Self::Ungroup(Ungroup { edit, .. })
            | Self::Advise(Advise { edit, .. })
            | Self::Disable(edit) => edit.dry_run,
            _ => false,
        }
    }
}

#[derive(Subcommand)]
pub enum Command {
    /// Take MCP tools out of the main prompt, or bring that up to date
    #[command(after_help = "\
Examples:
  mcp-triage enable --dry-run     Show the edits and write nothing
  mcp-triage enable --global      Cover the global config's servers everywhere
  mcp-triage enable --personal    Touch no file that git tracks
  mcp-triage enable --mode lazy   Also start servers only when they are used")]
    Enable(Enable),
    /// Put the tools back, and keep your choices for later
    #[command(after_help = "Example:\n  mcp-triage disable --dry-run")]
    Disable(Edit),
    /// Remove everything that mcp-triage wrote
    #[command(after_help = "Example:\n  mcp-triage uninstall --global --yes")]
    Uninstall(Uninstall),
    /// Show which servers are hidden, why, and what that saves
    #[command(after_help = "Example:\n  mcp-triage status --check || mcp-triage enable")]
    Status(Status),
    /// Show the tokens that were saved, and what each server's results cost
    #[command(after_help = "Example:\n  mcp-triage stats --global --days 7")]
    Stats(Stats),
    /// List the servers and subagents, or one server's tools
    #[command(after_help = "Example:\n  mcp-triage list github")]
    List(List),
    /// Connect to each server and count what it adds to every request
    #[command(after_help = "Example:\n  mcp-triage measure --timeout=10 --verbose")]
    Measure(Measure),
    /// Show where triage_mcp would send a task, and why
    #[command(after_help = "Example:\n  mcp-triage route \"why is the pod crash-looping\"")]
    Route(Route),
    /// Search the tools of all servers
    #[command(after_help = "\
Examples:
  mcp-triage search \"take a screenshot\"
  mcp-triage search --regex '^list_' --server github")]
    Search(Search),
    /// Choose how a server is reached
    #[command(after_help = "\
Examples:
  mcp-triage mode playwright lazy --idle-timeout 600
  mcp-triage mode context7 time direct")]
    Mode(SetMode),
    /// Keep single tools in the main prompt
    #[command(after_help = "Example:\n  mcp-triage pin github_get_issue")]
    Pin(Pin),
    /// Let pinned tools leave the main prompt again
    #[command(after_help = "Example:\n  mcp-triage unpin github_get_issue")]
    Unpin(Pin),
    /// Give several servers one subagent
    #[command(after_help = "Example:\n  mcp-triage group planning linear notion")]
    Group(Group),
    /// Give each server of a group its own subagent again
    #[command(after_help = "Example:\n  mcp-triage ungroup planning")]
    Ungroup(Ungroup),
    /// Say which modes and pins would cost less
    #[command(after_help = "Example:\n  mcp-triage advise --apply")]
    Advise(Advise),
    /// Sign in to a remote server, so that it can be measured and proxied
    #[command(
        after_help = "Examples:\n  mcp-triage login linear\n  mcp-triage login --url https://mcp.example.com/mcp"
    )]
    Login(Login),
    /// Delete the token that `login` stored
    #[command(after_help = "Example:\n  mcp-triage logout linear")]
    Logout(Login),
    /// Run the MCP server that OpenCode starts
    #[command(after_help = "`enable` adds this to your config, so you rarely run it yourself.")]
    Serve(Serve),
    /// Answer the OpenCode plugin, which starts this itself
    #[command(hide = true)]
    Plugin,
    /// Sync the config for `serve`, which starts this itself
    #[command(hide = true)]
    BackgroundSync {
        /// The version of the OpenCode that started it
        #[arg(long)]
        client: Option<String>,
    },
    /// Stand in for an MCP server, and start it on first use
    #[command(after_help = "\
Examples:
  mcp-triage wrap -- npx -y @playwright/mcp
  mcp-triage wrap --lite --always-visible get_issue -- github-mcp-server stdio
  mcp-triage wrap --lite --url https://mcp.example.com/mcp")]
    Wrap(Wrap),
    /// Print shell completions or the man page
    #[command(after_help = "\
Examples:
  mcp-triage completions zsh > ~/.zfunc/_mcp-triage
  mcp-triage completions man > ~/.local/share/man/man1/mcp-triage.1")]
    Completions(Completions),
}

#[derive(Args)]
pub struct Edit {
    /// Edit OpenCode's global config, not the project's
    #[arg(long)]
    pub global: bool,
    /// Show the edits as a diff, and write nothing
    #[arg(long)]
    pub dry_run: bool,
}

#[derive(Args)]
pub struct Connect {
    /// Connect to no server, and use only what is cached
    #[arg(long)]
    pub offline: bool,
    /// How long to wait for each server
    #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = seconds)]
    pub timeout: Duration,
}

#[derive(Args)]
pub struct Enable {
    #[command(flatten)]
    pub edit: Edit,
    #[command(flatten)]
    pub connect: Connect,
    /// Put every server in this mode
    #[arg(long)]
    pub mode: Option<Mode>,
    /// Keep everything out of git, and leave the team's files alone
    #[arg(long, overrides_with = "shared", conflicts_with = "global")]
    pub personal: bool,
    /// Write the team's servers into the team's files (the default, until --personal is given)
    #[arg(long, overrides_with = "personal", conflicts_with = "global")]
    pub shared: bool,
    /// Leave out the OpenCode plugin; only servers on which all agents have the same rights then move
    #[arg(long, overrides_with = "plugin")]
    pub no_plugin: bool,
    /// Write the plugin (the default, until --no-plugin is given)
    #[arg(long, overrides_with = "no_plugin")]
    pub plugin: bool,
    /// Rewrite the subagents' descriptions from the servers' current tools
    #[arg(long)]
    pub refresh: bool,
    /// Run the subagents on this model; `default` goes back to the caller's
    #[arg(long, value_name = "PROVIDER/MODEL", value_parser = model)]
    pub model: Option<String>,
}

#[derive(Args)]
pub struct Pin {
    /// Each as SERVER_TOOL, such as github_get_issue
    #[arg(required = true)]
    pub tools: Vec<String>,
    #[command(flatten)]
    pub edit: Edit,
    #[command(flatten)]
    pub connect: Connect,
}

#[derive(Args)]
pub struct Group {
    /// The subagent's name
    pub name: String,
    /// The servers to put in it
    #[arg(required = true)]
    pub servers: Vec<String>,
    #[command(flatten)]
    pub edit: Edit,
    #[command(flatten)]
    pub connect: Connect,
}

#[derive(Args)]
pub struct Ungroup {
    /// The group's name
    pub name: String,
    #[command(flatten)]
    pub edit: Edit,
    #[command(flatten)]
    pub connect: Connect,
}

#[derive(Args)]
pub struct Advise {
    /// Follow the advice
    #[arg(long)]
    pub apply: bool,
    #[command(flatten)]
    pub edit: Edit,
}

#[derive(Args)]
pub struct SetMode {
    /// The servers' names in the config
    #[arg(required = true, value_name = "SERVER")]
    pub servers: Vec<String>,
    /// How they are to be reached
    pub mode: Mode,
    /// Stop it after this long without a call (lazy and proxy; 0 means never)
    #[arg(long, value_name = "SECONDS")]
    pub idle_timeout: Option<u64>,
    /// Whether the proxy offers its resources as get_* tools
    #[arg(long, value_name = "on|off", hide_possible_values = true, value_parser = clap::builder::BoolishValueParser::new())]
    pub resources: Option<bool>,
    #[command(flatten)]
    pub edit: Edit,
    #[command(flatten)]
    pub connect: Connect,
}

#[derive(Args)]
pub struct Uninstall {
    /// Remove the global install, not the project's
    #[arg(long)]
    pub global: bool,
    /// Do not ask
    #[arg(long, short)]
    pub yes: bool,
}

#[derive(Args)]
pub struct Status {
    /// Exit with 1 if `enable` would change something, or git has our entries without the plugin
    #[arg(long)]
    pub check: bool,
    /// Also show every note, where each server is defined, the subagents, and the calls
    #[arg(long, short)]
    pub verbose: bool,
}

#[derive(Args)]
pub struct Stats {
    /// Show the last so many days [default: 30 in the chart, and all results]
    #[arg(long, value_parser = clap::value_parser!(u16).range(1..=3660))]
    pub days: Option<u16>,
    /// Add up all projects
    #[arg(long)]
    pub global: bool,
}

#[derive(Args)]
pub struct List {
    /// List this server's cached tools
    pub server: Option<String>,
}

#[derive(Args)]
pub struct Measure {
    /// How long to wait for each server
    #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = seconds)]
    pub timeout: Duration,
    /// Show HTTP codes, spawn errors and the end of a failed server's stderr
    #[arg(long, short)]
    pub verbose: bool,
}

#[derive(Args)]
pub struct Route {
    /// The task, in plain words
    pub query: Vec<String>,
}

#[derive(Args)]
pub struct Search {
    /// Words, or a tool's name
    pub query: Vec<String>,
    /// Search only this server
    #[arg(long)]
    pub server: Option<String>,
    /// Show at most this many tools
    #[arg(long, default_value_t = 10, value_parser = clap::value_parser!(u32).range(1..))]
    pub limit: u32,
    /// Read the query as a regular expression
    #[arg(long)]
    pub regex: bool,
}

#[derive(Args)]
pub struct Serve {
    /// List triage_mcp as `mcp`, for a client that puts the server's name in front
    #[arg(long)]
    pub prefixed: bool,
}

#[derive(Args)]
pub struct Wrap {
    /// List only `search` and `execute`
    #[arg(long)]
    pub lite: bool,
    /// Keep a tool listed and directly callable (repeat it, or use commas)
    #[arg(long, value_name = "TOOL", requires = "lite", value_delimiter = ',')]
    pub always_visible: Vec<String>,
    /// Wrap a remote server, over streamable HTTP or SSE
    #[arg(long, conflicts_with = "command")]
    pub url: Option<String>,
    /// Send a header to the remote server; {env:NAME} in it is filled in
    #[arg(long, value_name = "NAME: VALUE", requires = "url")]
    pub header: Vec<String>,
    /// A variable whose value decides which tools the server has
    #[arg(long, value_name = "NAME")]
    pub env: Vec<String>,
    /// How long to wait for the server to start
    #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = seconds)]
    pub timeout: Duration,
    /// Stop the server after this long without a call [default: never]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub idle_timeout: Option<Duration>,
    /// The server's command, after `--`
    #[arg(last = true, required_unless_present = "url")]
    pub command: Vec<String>,
}

#[derive(Args)]
pub struct Login {
    /// The server's name in the config
    #[arg(required_unless_present = "url")]
    pub server: Option<String>,
    /// The address of a server that `wrap --url` stands in for
    #[arg(long, conflicts_with = "server")]
    pub url: Option<String>,
}

#[derive(Args)]
pub struct Completions {
    /// What to print
    pub target: Printable,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Printable {
    Bash,
    Zsh,
    Fish,
    Elvish,
    Powershell,
    Man,
}

/// A year is as good as for ever, and keeps every deadline within range.
fn seconds(text: &str) -> Result<Duration, String> {
    let number = text.parse::<f64>().ok().filter(|number| *number > 0.0);
    number
        .map(|number| Duration::from_secs_f64(number.min(31_536_000.0)))
        .ok_or_else(|| "give a number of seconds above 0".to_owned())
}

/// Braces are refused, since OpenCode would read `{env:…}` as a placeholder.
fn model(text: &str) -> Result<String, String> {
    let has_both = text
        .split_once('/')
        .is_some_and(|(provider, model)| !provider.is_empty() && !model.is_empty());
    let is_plain = !text.contains(|c: char| c.is_control() || "{}".contains(c));
    (text == "default" || (has_both && is_plain))
        .then(|| text.to_owned())
        .ok_or_else(|| "give PROVIDER/MODEL as `opencode models` shows it, or `default`".to_owned())
}
