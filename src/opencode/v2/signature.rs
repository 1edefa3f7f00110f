//! A tool as the code mode catalog shows it: a TypeScript signature. It is used only for its size.

use serde_json::Value as Json;

use crate::mcp::catalog::Tool;

const MOST_DESCRIPTION_CHARS: usize = 120;
const MOST_DEPTH: usize = 8;
/// A longer comment is spread over three lines.
const LONGEST_ONE_LINE_COMMENT: usize = 100;
const TAGS: [&str; 9] = [
    "default",
    "format",
    "minimum",
    "maximum",
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
    "pattern",
];

/// `tools.gh.search`, or `tools["a-b"].search` where a name is no identifier.
pub fn path(namespace: &str, tool: &str) -> String {
    let step = |name: &str| match name {
        "" => String::new(),
        _ if is_identifier(name) => format!(".{name}"),
        _ => format!("[{}]", Json::from(name)),
    };
    format!("tools{}{}", step(namespace), step(tool))
}

fn is_identifier(name: &str) -> bool {
    !name.starts_with(|c: char| c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

pub fn catalog_line(namespace: &str, tool: &Tool) -> String {
    let definition: Json = serde_json::from_str(tool.definition()).unwrap_or_default();
    let render = |schema: &Json| Renderer { root: schema }.kind(schema, 0);
    let input = &definition["inputSchema"];
    let has_input = input["properties"].as_object().is_some_and(|all| !all.is_empty());
    let summary = tool.description().trim().lines().next().unwrap_or_default();
    format!(
        "  - {}({}): Promise<{}> // {}",
        path(namespace, &tool.name),
        if has_input { render(input) } else { String::new() },
        render(&definition["outputSchema"]),
        summary.chars().take(MOST_DESCRIPTION_CHARS).collect::<String>()
    )
}

struct Renderer<'a> {
    root: &'a Json,
}

impl Renderer<'_> {
    fn kind(&self, schema: &Json, depth: usize) -> String {
        let union = |kinds: Vec<String>| kinds.join(" | ");
        let variants = schema["anyOf"].as_array().or(schema["oneOf"].as_array());
        let target =
            schema["$ref"].as_str().and_then(|to| self.root.pointer(to.strip_prefix('#')?));
        if depth > MOST_DEPTH {
            return "unknown".to_owned();
        }
        if let Some(target) = target {
            // Each use of a reference doubles the depth, which bounds a schema that refers to itself.
            return self.kind(target, 2 * depth + 1);
        }
        if let Some(values) = schema["enum"].as_array() {
            return union(values.iter().map(Json::to_string).collect());
        }
        if let Some(value) = schema.get("const") {
            return value.to_string();
        }
        if let Some(variants) = variants {
            return union(variants.iter().map(|variant| self.kind(variant, depth + 1)).collect());
        }
        match &schema["type"] {
            Json::Array(names) => {
                union(names.iter().map(|name| self.named(name, schema, depth)).collect())
            }
            name => self.named(name, schema, depth),
        }
    }

    fn named(&self, name: &Json, schema: &Json, depth: usize) -> String {
        match (name.as_str(), schema["properties"].as_object()) {
            (Some("array"), _) => format!("Array<{}>", self.kind(&schema["items"], depth + 1)),
            (Some("object") | None, Some(properties)) => {
                let indent = "  ".repeat(depth + 1);
                let required = schema["required"].as_array().map(Vec::as_slice).unwrap_or_default();
                let field = |(name, property): (&String, &Json)| {
                    let mark = if required.iter().any(|key| key == name) { "" } else { "?" };
                    let comment = comment(property, &indent);
                    format!("{comment}{indent}{name}{mark}: {},\n", self.kind(property, depth + 1))
                };
                format!(
                    "{{\n{}{}}}",
                    properties.iter().map(field).collect::<String>(),
                    &indent[2..]
                )
            }
            (Some("object"), None) => "{ [key: string]: unknown }".to_owned(),
            (Some("integer"), _) => "number".to_owned(),
            (name, _) => name.unwrap_or("unknown").to_owned(),
        }
    }
}

fn comment(schema: &Json, indent: &str) -> String {
    let tags = TAGS.iter().filter_map(|tag| Some(format!("@{tag} {}", schema.get(tag)?)));
    let words = schema["description"].as_str().map(str::to_owned).into_iter();
    let words = words.chain((schema["type"] == "integer").then(|| "@integer".to_owned()));
    match words.chain(tags).collect::<Vec<_>>().join(" ") {
        text if text.is_empty() => text,
        text if text.len() <= LONGEST_ONE_LINE_COMMENT && !text.contains('\n') => {
            format!("{indent}/** {text} */\n")
        }
        text => {
            let lines: String = text.lines().map(|line| format!("{indent} * {line}\n")).collect();
            format!("{indent}/**\n{lines}{indent} */\n")
        }
    }
}
