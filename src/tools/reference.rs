//! The tool reference, generated from the registry for `longarm tools` and the wiki.

use serde_json::{Map, Value};

use super::{REGISTRY, ToolEntry};

const INTRODUCTION: &str = "\
# Tools

This page is the output of `longarm tools`. [Results](tools/results.md) describes what they \
return. How they behave is in
[Shells](tools/shells.md), [Files](tools/files.md), [Web](tools/web.md), \
[Subagents](tools/subagents.md) and
[Desktop](tools/desktop.md).
";

/// Every tool's description and arguments, as Markdown.
pub fn reference() -> String {
    let sections: String = REGISTRY.iter().map(section).collect();
    format!("{INTRODUCTION}{sections}")
}

fn section(tool: &ToolEntry) -> String {
    let (description, schema) = (tool.describe)();
    let description = description.replace('*', "\\*").replace('<', "\\<");
    let mark = if tool.is_read_only() {
        " (read-only)"
    } else {
        ""
    };
    let table = argument_table(&schema);
    format!("\n## {}{mark}\n\n{description}\n{table}", tool.name)
}

/// Empty for a tool that takes no arguments.
fn argument_table(schema: &Map<String, Value>) -> String {
    let properties = match schema.get("properties") {
        Some(Value::Object(properties)) if !properties.is_empty() => properties,
        _ => return String::new(),
    };
    let required = schema.get("required").and_then(Value::as_array);
    let mut table = "\n| Argument | Type | Meaning |\n|---|---|---|\n".to_owned();
    for (name, property) in properties {
        let mut kind = type_or_choices(property);
        if required.is_some_and(|names| names.contains(&Value::from(name.as_str()))) {
            kind += ", required";
        }
        let meaning = property["description"].as_str().unwrap_or_default();
        table += &format!("| `{name}` | {kind} | {meaning} |\n");
    }
    table
}

fn type_or_choices(property: &Value) -> String {
    let Some(choices) = property["enum"].as_array() else {
        return property["type"].as_str().unwrap_or_default().to_owned();
    };
    let names: Vec<&str> = choices.iter().filter_map(Value::as_str).collect();
    names.join(", ")
}
