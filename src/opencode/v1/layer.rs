//! What one source contributes to the config. Each is checked alone, before merging.

use super::block::Block;
use super::server_entry::{self, ServerEntry};
use crate::base::maps::IndexMap;
use crate::document::Node;
use crate::opencode::AgentMode;
use crate::opencode::expect::{
    Checked, Field, Pasted, flag, natural, object, positive, text, texts,
};

#[derive(Default)]
pub struct Layer {
    pub servers: IndexMap<String, ServerEntry>,
    pub tools: IndexMap<String, bool>,
    pub permission: Block,
    pub agents: IndexMap<String, AgentEntry>,
    /// The legacy `mode` block, whose agents are primary and are merged last.
    pub modes: IndexMap<String, AgentEntry>,
    /// With the offset at which it is set.
    pub default_agent: Option<(String, usize)>,
    pub mcp_timeout_ms: Option<u64>,
    pub primary_tools: Option<Vec<String>>,
    pub subagent_depth: Option<u64>,
}

#[derive(Clone, Default)]
pub struct AgentEntry {
    pub path: Vec<String>,
    pub name: Option<String>,
    pub mode: Option<AgentMode>,
    pub description: Option<String>,
    pub hidden: Option<bool>,
    pub disable: Option<bool>,
    pub permission: Block,
}

impl Layer {
    pub fn read(root: &Node, pasted: Pasted) -> Checked<Self> {
        let root = Field::root(root);
        object(&root)?;
        refuse_newer_permissions(&root)?;
        let agents =
            |key| root.optional(key, |block| block.map_of(|agent| AgentEntry::read(agent, pasted)));
        let timeout =
            root.optional("experimental", |block| block.optional("mcp_timeout", positive))?;
        let mut layer = Self {
            servers: root
                .optional("mcp", |mcp| server_entry::read_block(mcp, pasted))?
                .unwrap_or_default(),
            tools: root.optional("tools", |tools| tools.map_of(flag))?.unwrap_or_default(),
            permission: root.optional("permission", Block::read_permission)?.unwrap_or_default(),
            agents: agents("agent")?.unwrap_or_default(),
            modes: agents("mode")?.unwrap_or_default(),
            default_agent: root
                .optional("default_agent", |name| Ok((text(name)?, name.node.range.start)))?,
            mcp_timeout_ms: timeout.flatten(),
            primary_tools: root
                .optional("experimental", |block| block.optional("primary_tools", texts))?
                .flatten(),
            subagent_depth: root.optional("subagent_depth", natural)?,
        };
        layer.add_newer_shapes(&root, pasted)?;
        Ok(layer)
    }

    /// `agents`. A malformed entry is dropped, and the older key wins whole.
    fn add_newer_shapes(&mut self, root: &Field, pasted: Pasted) -> Checked<()> {
        let agents = root.get("agents");
        for agent in agents.iter().flat_map(|block| block.entries().unwrap_or_default()) {
            refuse_newer_permissions(&agent)?;
            if let Ok(entry) = AgentEntry::read_common(&agent, "disabled", pasted) {
                self.agents.entry(agent.key.to_owned()).or_insert(entry);
            }
        }
        Ok(())
    }
}

fn refuse_newer_permissions(field: &Field) -> Checked<()> {
    field.get("permissions").map_or(Ok(()), |key| {
        Err(key.fault("is for OpenCode 2, and version 1 cannot load it; its key is `permission`"))
    })
}

impl AgentEntry {
    pub fn read(field: &Field, pasted: Pasted) -> Checked<Self> {
        object(field)?;
        // In Markdown the body is the prompt, and `permissions` is just an unknown key.
        if !field.path().is_empty() {
            refuse_newer_permissions(field)?;
            field.optional("prompt", text)?;
        }
        Self::read_old_shape(field, pasted)
    }

    pub fn read_old_shape(field: &Field, pasted: Pasted) -> Checked<Self> {
        let tools = field.optional("tools", |tools| tools.map_of(flag))?.unwrap_or_default();
        let mut permission = Block::from_tools(&tools);
        permission
            .assign(field.optional("permission", Block::read_permission)?.unwrap_or_default());
        let name = field.node.get("name").and_then(Node::as_str).map(str::to_owned);
        Ok(Self { name, permission, ..Self::read_common(field, "disable", pasted)? })
    }

    pub fn read_common(field: &Field, disable_key: &str, pasted: Pasted) -> Checked<Self> {
        object(field)?;
        let description = field.optional("description", |field| {
            Ok(Some(text(field)?).filter(|_| !pasted(field.node)))
        })?;
        let modes = [AgentMode::Primary, AgentMode::Subagent, AgentMode::All];
        Ok(Self {
            path: field.path(),
            mode: field
                .optional("mode", |mode| Ok(modes[mode.one_of(&modes.map(AgentMode::word))?]))?,
            description: description.flatten(),
            hidden: field.optional("hidden", flag)?,
            disable: field.optional(disable_key, flag)?,
            ..Self::default()
        })
    }

    pub fn merge(&mut self, later: &Self) {
        self.name = later.name.clone().or(self.name.take());
        self.description = later.description.clone().or(self.description.take());
        self.mode = later.mode.or(self.mode);
        self.hidden = later.hidden.or(self.hidden);
        self.disable = later.disable.or(self.disable);
        self.permission.merge(&later.permission);
    }
}
