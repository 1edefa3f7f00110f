//! The text of a tool or a server, sorted into the fields that BM25 weighs.

use std::ops::Range;

use super::bm25::{Document, Field};
use super::profiles::Profile;
use super::vocabulary::{Reader, Term};
use crate::base::text::first_sentence;
use crate::mcp::catalog::Tool;
use crate::mcp::parameters::Parameter;

/// What is known about one server.
#[derive(Clone)]
pub struct ServerDoc<'a> {
    pub name: &'a str,
    /// The user's description of it.
    pub description: Option<&'a str>,
    pub profile: Option<&'static Profile>,
    pub instructions: Option<&'a str>,
    /// The tools that may be offered; empty if the server is not cached.
    pub tools: Vec<&'a Tool>,
}

pub const TOOL_FIELDS: [Field; 6] = [
    Field::new(3.0, 0.6), // name
    Field::new(1.5, 0.6), // server's name
    Field::new(1.5, 0.6), // first sentence
    Field::new(0.7, 0.6), // rest of the description
    Field::new(0.4, 0.6), // parameters' names and choices
    Field::new(0.3, 0.6), // parameters' descriptions
];
pub const TOOL_SATURATION: f64 = 1.2;

pub const SERVER_FIELDS: [Field; 7] = [
    Field::new(8.0, 0.0), // name and aliases
    Field::new(6.0, 0.3), // the user's description and the profile
    Field::new(2.0, 0.7), // instructions
    Field::new(1.0, 0.7), // tools' names
    Field::new(0.5, 0.7), // tools' first sentences
    Field::new(0.3, 0.7), // rest of the tools' descriptions
    Field::new(0.1, 0.7), // tools' parameters
];
pub const SERVER_SATURATION: f64 = 3.0;

pub fn of_tool(
    tool: &Tool,
    parameters: &[Parameter],
    server_name: &[Term],
    reader: &mut Reader,
) -> Document<6> {
    let description = tool.description().trim_start();
    let summary = first_sentence(description);
    let details = description.strip_prefix(summary).unwrap_or(description);
    let mut parameter_names = Vec::new();
    let mut parameter_details = Vec::new();
    for parameter in parameters {
        for name in std::iter::once(&parameter.name).chain(&parameter.choices) {
            parameter_names.extend(reader.identifier(name));
        }
        parameter_details.extend(reader.prose(&parameter.description));
    }
    let name = reader.identifier(&tool.name);
    let summary = reader.prose(summary);
    [
        reader.with_pairs(name),
        server_name.to_vec(),
        reader.with_pairs(summary),
        reader.prose(details),
        parameter_names,
        parameter_details,
    ]
}

/// `tools` are the documents of its tools.
pub fn of_server(
    server: &ServerDoc,
    mut names: Vec<Term>,
    tools: &[Document<6>],
    reader: &mut Reader,
) -> Document<7> {
    let mut about: Vec<&str> = Vec::from_iter(server.description);
    if let Some(profile) = server.profile {
        names.extend(profile.aliases.iter().flat_map(|alias| reader.prose(alias)));
        about.push(&profile.description);
    }
    let mut purpose = Vec::new();
    for text in about {
        let terms = reader.prose(text);
        purpose.extend(reader.with_pairs(terms));
    }
    purpose.extend(reader.prose(server.profile.map_or("", |profile| &profile.words)));
    let of_tools = |fields: Range<usize>| {
        let fields = tools.iter().flat_map(|tool| &tool[fields.clone()]);
        fields.flatten().copied().collect()
    };
    [
        names,
        purpose,
        reader.prose(server.instructions.unwrap_or_default()),
        of_tools(0..1),
        of_tools(2..3),
        of_tools(3..4),
        of_tools(4..6),
    ]
}
