//! What a server offers: its tools, prompts and resources, as plain data.

use serde::{Deserialize, Serialize};

pub use super::tool::Tool;
pub use super::verbatim::Verbatim;

/// Everything that a server says about itself when asked.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Catalog {
    pub protocol_version: Option<String>,
    pub server_info: Option<Verbatim>,
    pub capabilities: Option<Verbatim>,
    pub instructions: Option<String>,
    pub tools: Vec<Tool>,
    pub prompts: Vec<Verbatim>,
    pub resources: Vec<Verbatim>,
    pub resource_templates: Vec<Verbatim>,
    /// Tools left out because their definitions could not be read.
    pub malformed_tools: usize,
    /// The methods of the lists that the server has, but did not give.
    pub missing_lists: Vec<String>,
}

impl Catalog {
    /// The name that the server gives itself.
    pub fn product_name(&self) -> Option<String> {
        #[derive(Deserialize)]
        struct Info {
            name: String,
        }
        Some(self.server_info.as_ref()?.parse::<Info>()?.name)
    }
}
