//! Small catalogs for the tests.

use serde_json::{Value, json};

use super::{Clues, Index, Profile, ServerDoc, Target, describe};
use crate::mcp::catalog::{Catalog, Tool, Verbatim};

pub fn tool(name: &str, description: &str, properties: Value) -> Tool {
    let schema = json!({"type": "object", "properties": properties});
    let definition = json!({"name": name, "description": description, "inputSchema": schema});
    Tool::read(Verbatim::of(&definition)).unwrap()
}

pub fn catalog(tools: &[(&str, &str)]) -> Catalog {
    let tools = tools.iter().map(|(name, text)| tool(name, text, json!({})));
    Catalog { tools: tools.collect(), ..Catalog::default() }
}

/// Configured servers, each with a subagent of its own name.
pub struct Setup {
    pub servers: Vec<(&'static str, Catalog)>,
    pub use_profiles: bool,
}

impl Setup {
    pub fn uncached(names: &[&'static str]) -> Self {
        let servers = names.iter().map(|&name| (name, Catalog::default()));
        Self { servers: servers.collect(), use_profiles: true }
    }

    pub fn cached() -> Self {
        let mut cluster = catalog(&[
            ("listPods", "List the pods of a namespace with the time each started."),
            ("getPodLogs", "Read the logs of a pod. Shows why a container crashed."),
        ]);
        let strategy =
            json!({"strategy": {"enum": ["canary"], "description": "How traffic shifts"}});
        cluster.tools.push(tool("scale-workload", "Set the number of replicas.", strategy));
        cluster.instructions = Some("Operates the Frankfurt datacenter.".to_owned());
        let github = catalog(&[
            ("create_issue", "Open an issue in a repository."),
            ("list_issues", "List the issues of a repository by time of creation."),
            ("merge_pull_request", "Merge a pull request."),
        ]);
        let tracker = catalog(&[
            ("create_issue", "Add an issue to a sprint, with notes on it."),
            ("delete_sprint", "Delete a sprint for good."),
        ]);
        let browser = catalog(&[
            ("take_screenshot", "Take a screenshot of the page."),
            ("navigate", "Load a URL and render it."),
        ]);
        let servers = vec![
            ("browser", browser),
            ("cluster", cluster),
            ("github", github),
            ("kueche", catalog(&[("rezept", "Rezepte für Crème brûlée, и другие десерты.")])),
            ("tianqi", catalog(&[("chaxun", "查询城市的天气预报")])),
            ("time", catalog(&[("convert_zone", "Convert between time zones.")])),
            ("tracker", tracker),
        ];
        Self { servers, use_profiles: false }
    }

    pub fn docs(&self) -> Vec<ServerDoc<'_>> {
        let docs = self.servers.iter().map(|(name, catalog)| ServerDoc {
            name,
            description: None,
            profile: Profile::recognise(&Clues { name, ..Clues::default() })
                .filter(|_| self.use_profiles),
            instructions: catalog.instructions.as_deref(),
            tools: catalog.tools.iter().collect(),
        });
        docs.collect()
    }

    pub fn index(&self) -> Index {
        Index::build(&self.docs())
    }

    pub fn targets(&self) -> Vec<Target> {
        let servers = self.docs().into_iter().zip(&self.servers);
        let targets = servers.map(|(doc, (_, catalog))| {
            target(doc.name, &describe(doc.name, None, doc.profile, Some(catalog)), &[doc.name])
        });
        targets.collect()
    }
}

pub fn target(agent: &str, description: &str, servers: &[&str]) -> Target {
    Target {
        agent: agent.to_owned(),
        description: description.to_owned(),
        servers: servers.iter().map(|&server| server.to_owned()).collect(),
    }
}
