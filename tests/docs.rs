//! What is generated from the tool registry stays true, and small.

use crate::support::*;

#[test]
fn the_tool_reference_is_current() {
    let message = "run `cargo run -q -- tools > wiki/tools.md`";
    assert!(Machine::new().cli(&["tools"]) == include_str!("../wiki/tools.md").trim(), "{message}");
}

#[test]
fn the_catalogue_is_plain_and_within_its_budget() {
    let mut machine = Machine::new();
    let tools = machine.start("read-only").rpc("tools/list", json!({})).json()["result"]["tools"].clone();
    let text = tools.to_string();
    assert!(text.len() < 760 * tools.as_array().unwrap().len(), "{} bytes", text.len());
    assert!(!["anyOf", "oneOf", "allOf", "$ref", "null", "outputSchema"].iter().any(|word| text.contains(word)));
    let write = tools.as_array().unwrap().iter().find(|tool| tool["name"] == "file_write").unwrap();
    assert_eq!(write["_meta"]["openai/fileParams"], json!(["file"]));
    assert_eq!(write["inputSchema"]["properties"]["file"]["required"], json!(["download_url", "file_id"]));
}
