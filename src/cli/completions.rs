//! `completions`, which also prints the man page.

use std::io;
use std::process::ExitCode;

use clap::CommandFactory;
use clap_complete::Shell;
use clap_mangen::Man;

use super::App;
use super::args::{Cli, Completions, Printable};

pub fn run(app: &App, args: &Completions) -> ExitCode {
    let shell = match args.target {
        Printable::Bash => Some(Shell::Bash),
        Printable::Zsh => Some(Shell::Zsh),
        Printable::Fish => Some(Shell::Fish),
        Printable::Elvish => Some(Shell::Elvish),
        Printable::Powershell => Some(Shell::PowerShell),
        Printable::Man => None,
    };
    let mut text = Vec::new();
    match shell {
        Some(shell) => clap_complete::generate(shell, &mut Cli::command(), "mcp-triage", &mut text),
        None => drop(man_page(&mut text)),
    }
    if app.out.json {
        app.out.report(&serde_json::json!({ "text": String::from_utf8_lossy(&text) }));
    } else {
        app.out.raw(&text);
    }
    ExitCode::SUCCESS
}

/// One page, with a section for each command.
fn man_page(page: &mut Vec<u8>) -> io::Result<()> {
    let mut command = Cli::command().disable_help_subcommand(true);
    command.build();
    let main = Man::new(command.clone());
    main.render_title(page)?;
    main.render_name_section(page)?;
    main.render_synopsis_section(page)?;
    main.render_options_section(page)?;
    for subcommand in command.get_subcommands() {
        let man = Man::new(subcommand.clone());
        let mut section = Vec::new();
        man.render_synopsis_section(&mut section)?;
        man.render_description_section(&mut section)?;
        man.render_options_section(&mut section)?;
        page.extend(format!(".SH {}\n", subcommand.get_name().to_uppercase()).bytes());
        for line in String::from_utf8_lossy(&section).lines() {
            page.extend(if line.starts_with(".SH") { ".PP" } else { line }.bytes().chain([b'\n']));
        }
    }
    main.render_version_section(page)
}
