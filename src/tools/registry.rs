//! Every tool, in the order in which clients list them.

use super::{
    ToolEntry, apps, browser, change, fetch, find, hand_over, input, inspect, project, read,
    request, screen, shell, subagent, system, undo,
};
use crate::failure::{Result, failure};
use crate::text;

pub static REGISTRY: &[ToolEntry] = &[
    ToolEntry::of::<project::ProjectOpen>(),
    ToolEntry::of::<hand_over::ProjectNote>(),
    ToolEntry::of::<system::SystemInfo>(),
    ToolEntry::of::<project::SkillLoad>(),
    ToolEntry::of::<shell::ShellRun>(),
    ToolEntry::of::<inspect::ShellInspect>(),
    ToolEntry::of::<shell::ShellPoll>(),
    ToolEntry::of::<shell::ShellInput>(),
    ToolEntry::of::<shell::ShellStop>(),
    ToolEntry::of::<shell::ShellList>(),
    ToolEntry::of::<change::ApplyPatch>(),
    ToolEntry::of::<read::FileRead>(),
    ToolEntry::of::<change::FileWrite>(),
    ToolEntry::of::<change::FileEdit>(),
    ToolEntry::of::<find::FileList>(),
    ToolEntry::of::<find::FileSearch>(),
    ToolEntry::of::<change::FileManage>(),
    ToolEntry::of::<undo::FileUndo>(),
    ToolEntry::of::<undo::ProjectChanges>(),
    ToolEntry::of::<fetch::WebFetch>(),
    ToolEntry::of::<request::HttpRequest>(),
    ToolEntry::of::<browser::BrowserAct>(),
    ToolEntry::of::<browser::BrowserRead>(),
    ToolEntry::of::<subagent::SubagentRun>(),
    ToolEntry::of::<subagent::SubagentResult>(),
    ToolEntry::of::<screen::ScreenCapture>(),
    ToolEntry::of::<screen::ScreenInspect>(),
    ToolEntry::of::<input::ComputerInput>(),
    ToolEntry::of::<apps::WindowList>(),
    ToolEntry::of::<apps::WindowControl>(),
    ToolEntry::of::<apps::AppLaunch>(),
    ToolEntry::of::<screen::Clipboard>(),
    ToolEntry::of::<super::mcp::McpList>(),
    ToolEntry::of::<super::mcp::McpCall>(),
];

pub fn names() -> Vec<&'static str> {
    REGISTRY.iter().map(|tool| tool.name).collect()
}

pub fn find(name: &str) -> Result<&'static ToolEntry> {
    REGISTRY
        .iter()
        .find(|tool| tool.name == name)
        .ok_or_else(|| {
            let suggestion = text::suggestion(name, names());
            let all = names().join(", ");
            failure!(
                InvalidArgument,
                "there is no tool `{}`.{suggestion} The tools are {all}.",
                text::clip(name, 64)
            )
        })
}
