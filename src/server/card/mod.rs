//! The card that a host of MCP Apps shows for `project_changes`: the diff, by file.
//!
//! It is one static page that needs no network. It draws the result's own text, since some hosts
//! drop a result's `_meta`, and others hide the text from the model once there is structured
//! content. No other tool has a card, because each costs the host's tab much memory.

pub const TOOL: &str = "project_changes";
pub const URI: &str = "ui://longarm/changes";
pub const MIME_TYPE: &str = "text/html;profile=mcp-app";

pub const PAGE: &str = concat!(
    "<!doctype html><html lang=en><meta charset=utf-8><title>Changes</title>",
    "<meta name=viewport content='width=device-width, initial-scale=1'><style>",
    include_str!("card.css"),
    "</style><main></main><script type=module>",
    include_str!("card.js"),
    "</script>",
);
