//! The texts that tell a main agent what to do, and may name the tools to do it with.

use std::path::{Path, PathBuf};

use super::{AgentMode, Config, Format, Level, Scope, Sources};
use crate::base::env::Env;
use crate::base::fs;
use crate::document::Node;

/// OpenCode reads the first of these that a folder has.
const RULE_FILES: [&str; 2] = ["AGENTS.md", "CLAUDE.md"];

/// A pattern such as `**/*.md` must not make every command slow.
const MOST_VISITED: usize = 5000;

pub struct Instruction {
    /// The file or command, as the user would name it.
    pub origin: String,
    pub text: String,
    /// Teammates have it too.
    pub is_in_project: bool,
}

pub fn read(env: &Env, sources: &Sources, config: &Config, scope: &Scope) -> Vec<Instruction> {
    let is_in_project = |path: &Path| !scope.global && path.starts_with(&scope.root);
    let instruction = |path: &Path, text: &str| Instruction {
        origin: env.show(path),
        text: text.to_owned(),
        is_in_project: is_in_project(path),
    };
    let global = sources.global_scope().root;
    let mut files: Vec<PathBuf> = [&scope.root, &global]
        .into_iter()
        .filter_map(|folder| {
            RULE_FILES.map(|name| folder.join(name)).into_iter().find(|file| file.is_file())
        })
        .collect();
    let mut found = Vec::new();
    for source in sources.list.iter().filter(|source| source.level != Level::Environment) {
        let (Format::Json, Some(root)) = (&source.format, source.outline()) else { continue };
        let patterns = root.get("instructions").and_then(Node::as_list).unwrap_or_default();
        for pattern in patterns.iter().filter_map(Node::as_str) {
            files.extend(matching(&scope.root, pattern));
        }
    }
    for agent in config.tool_users().filter(|agent| agent.mode != AgentMode::Subagent) {
        for place in &agent.places {
            let source = &sources.list[place.source];
            if source.format != Format::Json {
                // The front matter holds rules, which name tools without asking for them.
                let body = source.text().and_then(|text| text.split_once("\n---"));
                found.extend(body.map(|(_, body)| instruction(&source.path, body)));
                continue;
            }
            let entry = source.outline().and_then(|root| root.at(&place.path));
            let prompt =
                entry.and_then(|entry| entry.get("prompt").or(entry.get("system"))?.as_str());
            let Some(prompt) = prompt.filter(|_| source.level != Level::Environment) else {
                continue;
            };
            found.push(instruction(&source.path, prompt));
            let included = prompt.split("{file:").skip(1).filter_map(|rest| rest.split_once('}'));
            files.extend(included.map(|(file, _)| source.path.with_file_name(file)));
        }
    }
    files.sort();
    files.dedup();
    for file in files {
        if let Ok(Some(bytes)) = fs::read_bytes(&file, fs::MAX_FILE_BYTES) {
            found.push(instruction(&file, &String::from_utf8_lossy(&bytes)));
        }
    }
    found
}

/// The files that an entry of `instructions` stands for. An address stands for none.
fn matching(root: &Path, pattern: &str) -> Vec<PathBuf> {
    let pattern = match pattern.strip_prefix("~/").zip(std::env::home_dir()) {
        Some((rest, home)) => home.join(rest),
        None => root.join(pattern.trim_start_matches("./")),
    };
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
