//! What one source contributes. Nothing in it is fatal: OpenCode skips what it cannot read.

use super::{policies, server_entry};
use crate::base::maps::IndexMap;
use crate::document::Fault;
use crate::opencode::expect::Pasted;
use crate::opencode::expect::{Checked, Field, action, flag, natural, object, positive, text};
use crate::opencode::v1::block::Block;
use crate::opencode::v1::layer::AgentEntry as Common;
use crate::opencode::v1::server_entry::is_group;
use crate::opencode::{AgentMode, Rule, Rules};

#[derive(Default)]
pub struct Layer {
    pub servers: IndexMap<String, server_entry::DeclaredServer>,
    pub rules: Rules,
    pub agents: IndexMap<String, AgentEntry>,
    pub policies: Rules,
    pub default_agent: Option<String>,
    pub call_timeout_ms: Option<u64>,
    pub subagent_depth: Option<u64>,
    pub skipped: Vec<Skipped>,
}

/// What goes with a part that OpenCode skips.
#[derive(Clone, Copy, PartialEq)]
pub enum Lost {
    Rules,
    NoRules,
}

pub struct Skipped {
    /// Such as "the agent `review`".
    pub what: String,
    pub fault: Fault,
    /// Rules are lost with it, and ours might be too.
    pub holds_rules: bool,
}

pub struct AgentEntry {
    pub common: Common,
    pub rules: Rules,
}

impl Layer {
    pub fn of_json(root: &Field, pasted: Pasted) -> Checked<Self> {
        object(root)?;
        let mut layer = Self::default();
        layer.add_servers(root, pasted);
        let tools = root.optional("tools", |tools| Ok(Block::from_tools(&tools.map_of(flag)?)));
        for block in [tools, root.optional("permission", Block::read_permission)] {
            let block = layer.keep("these rules", Lost::Rules, block).flatten();
            layer.rules.0.extend(block.iter().flat_map(|block| renamed(block).0));
        }
        let listed = layer.each_of(root.get("permissions"), "this rule", rule);
        layer.rules.0.extend(listed);
        let experimental = root.get("experimental");
        for list in
            [experimental.as_ref().and_then(|block| block.get("policies")), root.get("policies")]
        {
            let listed = layer.each_of(list, "this policy", policies::read);
            layer.policies.0.extend(listed);
        }
        // Within one file, a later block's entry replaces an earlier one whole.
        for (key, is_native) in [("agent", false), ("mode", false), ("agents", true)] {
            let block = root.get(key);
            for field in block.iter().flat_map(|block| block.entries().unwrap_or_default()) {
                let entry = AgentEntry::read(&field, is_native, pasted);
                if let Some(mut entry) =
                    layer.keep(&format!("the agent `{}`", field.key), Lost::Rules, entry)
                {
                    entry.common.mode =
                        (key == "mode").then_some(AgentMode::Primary).or(entry.common.mode);
                    layer.agents.insert(field.key.to_owned(), entry);
                }
            }
        }
        layer.default_agent = root.optional("default_agent", text).unwrap_or_default();
        layer.subagent_depth =
            experimental.and_then(|block| block.optional("subagent_depth", natural).ok()?);
        Ok(layer)
    }

    fn add_servers(&mut self, root: &Field, pasted: Pasted) {
        let Some(mcp) = root.get("mcp") else { return };
        let is_setting =
            |field: &Field| matches!(field.key, "servers" | "timeout") && is_group(field.node);
        let group = mcp.get("servers").filter(is_setting);
        let flat = mcp.entries().unwrap_or_default().into_iter().filter(|field| !is_setting(field));
        let nested = group.iter().flat_map(|group| group.entries().unwrap_or_default());
        for (field, is_nested) in
            flat.map(|field| (field, false)).chain(nested.map(|field| (field, true)))
        {
            let entry = server_entry::read(&field, is_nested, pasted);
            let entry =
                self.keep(&format!("the server `{}`", field.key), Lost::NoRules, entry).flatten();
            self.servers.extend(entry.map(|entry| (field.key.to_owned(), entry)));
        }
        let timeouts = mcp.get("timeout").filter(is_setting);
        self.call_timeout_ms =
            timeouts.and_then(|limits| limits.optional("execution", positive).ok()?);
    }

    /// The items of a list that can be read.
    fn each_of(
        &mut self,
        list: Option<Field>,
        what: &str,
        read: fn(&Field) -> Checked<Rule>,
    ) -> Vec<Rule> {
        let items =
            list.as_ref().and_then(|list| self.keep("this list", Lost::Rules, list.items()));
        items.iter().flatten().filter_map(|item| self.keep(what, Lost::Rules, read(item))).collect()
    }

    pub fn keep<T>(&mut self, what: &str, lost: Lost, read: Checked<T>) -> Option<T> {
        read.map_err(|fault| {
            self.skipped.push(Skipped {
                what: what.to_owned(),
                fault,
                holds_rules: lost == Lost::Rules,
            })
        })
        .ok()
    }
}

impl AgentEntry {
    /// Rules in the other shape's spelling are dropped.
    pub fn read(field: &Field, is_native: bool, pasted: Pasted) -> Checked<Self> {
        if !is_native {
            let common = Common::read_old_shape(field, pasted)?;
            return Ok(Self { rules: renamed(&common.permission), common });
        }
        let common = Common::read_common(field, "disabled", pasted)?;
        let mut rules = Rules::default();
        let list = field.get("permissions");
        for item in list.as_ref().map(Field::items).transpose()?.unwrap_or_default() {
            rules.0.push(rule(&item)?);
        }
        Ok(Self { common, rules })
    }
}

fn rule(field: &Field) -> Checked<Rule> {
    Ok(Rule {
        permission: field.required("action", text)?,
        pattern: field.required("resource", text)?,
        action: field.required("effect", action)?,
    })
}

fn renamed(block: &Block) -> Rules {
    let mut rules = block.rules();
    for rule in &mut rules.0 {
        if renamed_key(&rule.permission) != rule.permission {
            rule.permission = renamed_key(&rule.permission).to_owned();
        }
    }
    rules
}

/// Only these exact keys take their new names. A glob such as `tas?` does not.
fn renamed_key(key: &str) -> &str {
    match key {
        "bash" => "shell",
        "task" => "subagent",
        "write" | "patch" | "apply_patch" => "edit",
        _ => key,
    }
}
