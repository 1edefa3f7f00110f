//! What an install looks like from outside: in a config, and in `status`.

use serde_json::Value;

use super::Sandbox;

impl Sandbox {
    /// The servers that have our top-level disable in this config, in its order.
    pub fn disables(&self, config: &str) -> Vec<String> {
        let tools = self.json(config)["tools"].take();
        let keys = tools.as_object().into_iter().flat_map(|tools| tools.keys());
        keys.filter_map(|key| key.strip_suffix("_**").map(str::to_owned)).collect()
    }

    /// The agents that have our marker in this config, in its order.
    pub fn subagents(&self, config: &str) -> Vec<String> {
        let agents = self.json(config)["agent"].take();
        let agents = agents.as_object().into_iter().flatten();
        let marked =
            agents.filter(|(_, agent)| agent["tools"].to_string().contains("\"mcp-triage:"));
        marked.map(|(name, _)| name.clone()).collect()
    }

    pub fn hidden(&self) -> Value {
        self.report("status")["mcpVisibility"]["hidden"].take()
    }

    pub fn exposed(&self) -> Value {
        self.report("status")["mcpVisibility"]["exposed"].take()
    }

    /// Each server's mode, by its name.
    pub fn modes(&self) -> Value {
        let status = self.report("status");
        let servers = status["servers"].as_array().unwrap().iter();
        servers.map(|server| (server["name"].as_str().unwrap(), server["mode"].clone())).collect()
    }
}
