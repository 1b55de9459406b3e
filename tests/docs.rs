//! The manual holds together, and what is generated from the tool registry stays true and small.

use std::fs;

use crate::support::*;

#[test]
fn the_tool_reference_is_current() {
    let message = "run `cargo run -q -- tools > wiki/tools.md`";
    assert!(
        Machine::new().cli(&["tools"]) == include_str!("../wiki/tools.md").trim(),
        "{message}"
    );
}

fn catalogue() -> Value {
    let (_machine, chat) = Machine::started("read-only");
    chat.rpc("tools/list", json!({})).json()["result"]["tools"].take()
}

#[test]
fn the_catalogue_is_within_its_budget() {
    let tools = catalogue();
    let text = tools.to_string();
    assert!(
        text.len() < 760 * tools.as_array().unwrap().len(),
        "{} bytes",
        text.len()
    );
}

#[test]
fn the_catalogue_uses_only_plain_schemas() {
    let text = catalogue().to_string();
    for word in ["anyOf", "oneOf", "allOf", "$ref", "null", "outputSchema"] {
        assert!(!text.contains(word), "{word}");
    }
}

#[test]
fn the_catalogue_marks_the_argument_that_takes_an_attachment() {
    let tools = catalogue();
    let write = tools
        .as_array()
        .unwrap()
        .iter()
        .find(|tool| tool["name"] == "file_write")
        .unwrap();
    assert_eq!(write["_meta"]["openai/fileParams"], json!(["file"]));
    assert_eq!(
        write["inputSchema"]["properties"]["file"]["required"],
        json!(["download_url", "file_id"])
    );
}

#[test]
fn every_link_has_its_target() {
    let link = regex::Regex::new(r"\]\(([^):#]*)#?([\w-]*)\)").unwrap();
    let pages = ignore::Walk::new(env!("CARGO_MANIFEST_DIR"))
        .flatten()
        .map(ignore::DirEntry::into_path);
    for page in pages.filter(|page| page.extension().is_some_and(|ending| ending == "md")) {
        for (whole, [target, anchor]) in link
            .captures_iter(&fs::read_to_string(&page).unwrap())
            .map(|found| found.extract())
        {
            let target = if target.is_empty() {
                page.clone()
            } else {
                page.with_file_name(target)
            };
            let is_heading = |line: &str| {
                let words = line
                    .trim_start_matches('#')
                    .trim()
                    .to_lowercase()
                    .replace(['`', '\'', ','], "");
                line.starts_with('#') && words.replace(' ', "-") == anchor
            };
            let has_heading = || fs::read_to_string(&target).unwrap().lines().any(is_heading);
            assert!(
                target.exists() && (anchor.is_empty() || has_heading()),
                "{}: {whole}",
                page.display()
            );
        }
    }
}
