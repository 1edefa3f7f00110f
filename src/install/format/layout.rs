//! Lays a lock file out for review: one line for each intent, so that a diff stays short.

use serde_json::Value;

const WIDTH: usize = 100;

pub fn for_review(lock: &Value) -> String {
    spread(lock, "") + "\n"
}

fn spread(value: &Value, indent: &str) -> String {
    let inner = format!("{indent}  ");
    let (open, lines, close): (_, Vec<String>, _) = match value {
        Value::Object(members) if !members.is_empty() => {
            let line = |(key, value): (&String, &Value)| {
                let (key, short) = (Value::from(key.as_str()), value.to_string());
                let is_nested =
                    value.as_object().is_some_and(|map| map.values().any(Value::is_object));
                if short.len() <= WIDTH && !is_nested {
                    format!("{key}: {short}")
                } else {
                    format!("{key}: {}", spread(value, &inner))
                }
            };
            ('{', members.iter().map(line).collect(), '}')
        }
        Value::Array(items) if items.iter().any(Value::is_object) => {
            ('[', items.iter().map(Value::to_string).collect(), ']')
        }
        _ => return value.to_string(),
    };
    format!("{open}\n{inner}{}\n{indent}{close}", lines.join(&format!(",\n{inner}")))
}
