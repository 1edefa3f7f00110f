//! The plugins that OpenCode loads besides ours.

use std::collections::BTreeSet;

use super::{Format, Sources};

impl Sources {
    /// The plugins that the configs name, and the files beside ours. A path gives only its last part.
    pub fn other_plugins(&self) -> BTreeSet<String> {
        let configs = || self.list.iter().filter(|source| source.format == Format::Json);
        let named =
            configs().filter_map(|source| source.outline()?.get("plugin")?.as_list()).flatten();
        let named =
            named.filter_map(|item| item.as_str().or_else(|| item.as_list()?.first()?.as_str()));
        let short = |name: &str| {
            let name = name.split(['?', '#']).next().unwrap_or_default();
            if name.starts_with('@') { name } else { name.rsplit('/').next().unwrap_or(name) }
                .to_owned()
        };
        let global = self.global_scope().root;
        let folders = configs().filter_map(|source| source.path.parent());
        let folders = folders.filter(|folder| folder.ends_with(".opencode") || *folder == global);
        let files = folders
            .flat_map(|folder| ["plugin", "plugins"].map(|name| folder.join(name).read_dir()));
        let files = files
            .flatten()
            .flatten()
            .flatten()
            .filter_map(|entry| entry.file_name().into_string().ok());
        let files = files.filter(|name| {
            (name.ends_with(".js") || name.ends_with(".ts"))
                && !matches!(&**name, "mcp-triage.js" | "mcp-triage.local.js")
        });
        named.map(short).chain(files).collect()
    }
}
