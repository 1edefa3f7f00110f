//! The texts that tell a main agent what to do, and may name the tools to do it with.

use std::path::{Path, PathBuf};

use super::{AgentMode, Config, Format, Level, Scope, Source, Sources, project_folders};
use crate::base::env::Env;
use crate::base::fs;
use crate::document::{BOM, Node};

/// OpenCode reads the first of these that a folder has.
pub const RULE_FILES: [&str; 2] = ["AGENTS.md", "CLAUDE.md"];

/// A pattern such as `**/*.md` must not make every command slow.
const MOST_VISITED: usize = 5000;
const MOST_ALTERNATIVES: usize = 64;

pub struct Instruction {
    /// The file, as the user would name it.
    pub origin: String,
    pub text: String,
    /// That file, and the config that leads to it. Teammates get the text only if they have both.
    pub files: Vec<PathBuf>,
}

/// `inner` are the project's folders that have rules of their own.
pub fn read(
    env: &Env,
    sources: &Sources,
    config: &Config,
    scope: &Scope,
    inner: &[PathBuf],
) -> Vec<Instruction> {
    let rules_in = |folder: &Path| {
        RULE_FILES.map(|name| folder.join(name)).into_iter().find(|file| file.is_file())
    };
    let mut folders = if scope.global { Vec::new() } else { project_folders(env) };
    folders.extend(inner.iter().map(PathBuf::as_path));
    let personal = rules_in(&sources.global_scope().root)
        .unwrap_or_else(|| env.home.join(".claude/CLAUDE.md"));
    let rule_files = folders.into_iter().filter_map(rules_in).chain([personal]);
    let mut files: Vec<Vec<PathBuf>> = rule_files.map(|file| vec![file]).collect();

    let is_written = |source: &&Source| source.level != Level::Environment;
    for source in sources.list.iter().filter(is_written) {
        let (Format::Json, Some(root)) = (&source.format, source.outline()) else { continue };
        let patterns = root.get("instructions").and_then(Node::as_list).unwrap_or_default();
        let patterns = patterns.iter().filter_map(Node::as_str).flat_map(alternatives);
        let found = patterns.flat_map(|pattern| matching(&resolved(env, &scope.root, &pattern)));
        files.extend(found.map(|file| vec![file, source.path.clone()]));
    }
    let mut found = Vec::new();
    let leads = config.tool_users().filter(|agent| agent.mode != AgentMode::Subagent);
    for place in leads.flat_map(|agent| &agent.places) {
        let source = &sources.list[place.source];
        let Some(prompt) = prompt_in(source, &place.path).filter(|_| is_written(&source)) else {
            continue;
        };
        let (origin, folder) =
            (env.show(&source.path), source.path.parent().unwrap_or(&scope.root));
        found.push(Instruction {
            origin,
            text: prompt.to_owned(),
            files: vec![source.path.clone()],
        });
        let included = prompt.split("{file:").skip(1).filter_map(|rest| rest.split_once('}'));
        files.extend(
            included.map(|(file, _)| vec![resolved(env, folder, file), source.path.clone()]),
        );
    }
    files.sort();
    files.dedup();
    for files in files {
        if let Ok(Some((text, _))) = fs::read_lossy(&files[0]) {
            found.push(Instruction { origin: env.show(&files[0]), text, files });
        }
    }
    found
}

fn prompt_in<'a>(source: &'a Source, entry: &[String]) -> Option<&'a str> {
    if source.format == Format::Json {
        let entry = source.outline()?.at(entry)?;
        return entry.get("prompt").or(entry.get("system"))?.as_str();
    }
    // The front matter holds rules, which name tools without asking for them.
    let text = source.text()?.trim_start_matches(BOM);
    let body = text.strip_prefix("---").and_then(|rest| rest.split_once("\n---"));
    Some(body.map_or(text, |(_, body)| body))
}

fn resolved(env: &Env, folder: &Path, path: &str) -> PathBuf {
    match path.strip_prefix("~/") {
        Some(rest) => env.home.join(rest),
        None => folder.join(path.trim_start_matches("./")),
    }
}

/// `*.{md,txt}` is `*.md` and `*.txt`.
fn alternatives(pattern: &str) -> Vec<String> {
    let mut pieces = pattern.split(['{', '}']);
    let mut all = Vec::from_iter(pieces.next().map(str::to_owned));
    while let Some((choices, rest)) = pieces.next().zip(pieces.next()) {
        let longer = all
            .iter()
            .flat_map(|start| choices.split(',').map(move |own| format!("{start}{own}{rest}")));
        all = longer.take(MOST_ALTERNATIVES).collect();
    }
    all
}

/// The files that an entry of `instructions` stands for. An address stands for none.
fn matching(pattern: &Path) -> Vec<PathBuf> {
    let is_literal = |path: &&Path| !path.to_string_lossy().contains(['*', '?']);
    let Some(start) = pattern.ancestors().find(is_literal) else { return Vec::new() };
    let glob = pattern.to_string_lossy().replace('\\', "/");
    let depth = if glob.contains("**") {
        usize::MAX
    } else {
        pattern.components().count() - start.components().count()
    };
    let glob = glob.replace("**/", "*");
    let entries = walkdir::WalkDir::new(start).max_depth(depth).sort_by_file_name().into_iter();
    let is_searched = |entry: &walkdir::DirEntry| {
        !["node_modules", ".git"].iter().any(|name| entry.file_name() == *name)
    };
    let paths = entries
        .filter_entry(is_searched)
        .take(MOST_VISITED)
        .flatten()
        .map(walkdir::DirEntry::into_path);
    paths
        .filter(|path| super::glob::matches(&glob, &path.to_string_lossy().replace('\\', "/")))
        .collect()
}
