//! The tool reference, generated from the registry for `longarm tools` and the wiki.

use serde_json::Value;

use super::{REGISTRY, ToolEntry};

const INTRODUCTION: &str = "\
# Tools

This page is the output of `longarm tools`. [Results](tools/results.md) describes what they return. How they behave is in
[Shells](tools/shells.md), [Files](tools/files.md), [Web](tools/web.md), [Subagents](tools/subagents.md) and
[Desktop](tools/desktop.md).
";

pub fn reference() -> String {
    let sections: String = REGISTRY.iter().map(section).collect();
    format!("{INTRODUCTION}{sections}")
}

fn section(tool: &ToolEntry) -> String {
    let (description, schema) = (tool.describe)();
    let mark = if tool.is_read_only() {
        " (read-only)"
    } else {
        ""
    };
    let required = schema
        .get("required")
        .and_then(Value::as_array)
        .cloned()
        .unwrap_or_default();
    let row = |(name, property): (&String, &Value)| {
        let choices = property["enum"].as_array().map(|all| {
            all.iter()
                .filter_map(Value::as_str)
                .collect::<Vec<_>>()
                .join(", ")
        });
        let kind =
            choices.unwrap_or_else(|| property["type"].as_str().unwrap_or_default().to_owned());
        let need = if required.contains(&name.as_str().into()) {
            ", required"
        } else {
            ""
        };
        format!(
            "| `{name}` | {kind}{need} | {} |\n",
            property["description"].as_str().unwrap_or_default()
        )
    };
    let rows: String = schema
        .get("properties")
        .and_then(Value::as_object)
        .into_iter()
        .flatten()
        .map(row)
        .collect();
    let table = if rows.is_empty() {
        rows
    } else {
        format!("\n| Argument | Type | Meaning |\n|---|---|---|\n{rows}")
    };
    format!(
        "\n## {}{mark}\n\n{}\n{table}",
        tool.name,
        description.replace('*', "\\*").replace('<', "\\<")
    )
}
