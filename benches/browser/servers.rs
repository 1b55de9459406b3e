//! How each server is started, and how it does a stage of a job in as few calls as it can.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::client::{Client, Reply};
use crate::jobs::Action;
use crate::support::{Machine, Value, binary, json};

/// One of the two servers that are compared.
#[derive(Clone, Copy)]
pub enum Server {
    Longarm,
    Playwright,
}

impl Server {
    /// Both drive the same Chromium. `apps` is the folder that `scripts/web-apps` fills.
    pub fn command(self, machine: &Machine, apps: &Path) -> Command {
        let (program, arguments): (PathBuf, Vec<&str>) = match self {
            Self::Longarm => (binary().into(), vec!["stdio"]),
            Self::Playwright => (
                apps.join("node_modules/.bin/playwright-mcp"),
                vec![
                    "--headless",
                    "--no-sandbox",
                    "--executable-path",
                    machine.env["LONGARM_CHROME"].as_str(),
                ],
            ),
        };
        let mut command = machine.command(program.to_str().unwrap());
        command.args(arguments);
        command
    }

    /// Takes the snapshot that the stage starts from, and gives the one that it ends with.
    pub fn run_stage(self, client: &mut Client, page: &str, stage: &[Action]) -> String {
        match self {
            Self::Longarm => {
                let steps: Vec<Value> = stage.iter().map(|action| step(page, action)).collect();
                text_of(client.call("browser_act", json!({ "steps": steps })))
            }
            Self::Playwright => {
                let are_fields = |one: &Action, next: &Action| {
                    matches!((one, next), (Action::Type(..), Action::Type(..)))
                };
                for actions in stage.chunk_by(are_fields) {
                    call_playwright(client, page, actions);
                }
                // Its other results only name a file with the snapshot.
                text_of(client.call("browser_snapshot", json!({})))
            }
        }
    }
}

fn step(page: &str, action: &Action) -> Value {
    let on = |verb: &str, label: &str, text: &str| {
        let element = reference(page, label);
        json!({ "action": verb, "ref": element, "text": text })
    };
    match action {
        Action::Open(url) => json!({ "action": "open", "url": url }),
        Action::Wait(text) => json!({ "action": "wait", "text": text }),
        Action::Click(label) => json!({ "action": "click", "ref": reference(page, label) }),
        Action::Type(label, text) => on("type", label, text),
        Action::Code(label, text) => on("type", label, text),
        Action::Choose(label, option) => on("select", label, option),
    }
}

/// `actions` is one action, or several fields to fill.
fn call_playwright(client: &mut Client, page: &str, actions: &[Action]) {
    let click = |target: String| ("browser_click", json!({ "target": target }));
    let calls = match &actions[0] {
        Action::Open(url) => vec![("browser_navigate", json!({ "url": url }))],
        Action::Wait(text) => vec![("browser_wait_for", json!({ "text": text }))],
        Action::Click(label) => vec![click(selector(label))],
        Action::Type(..) => {
            let fields: Vec<Value> = actions.iter().filter_map(|one| field(page, one)).collect();
            vec![("browser_fill_form", json!({ "fields": fields }))]
        }
        Action::Choose(label, option) => {
            let option = selector(&format!("option \"{option}\""));
            vec![click(reference(page, label)), click(option)]
        }
        // One script is its shortest way to exact text, though it must know the page's variable.
        Action::Code(_, text) => {
            let function = format!("() => editor.setValue({})", json!(text));
            vec![("browser_evaluate", json!({ "function": function }))]
        }
    };
    for (tool, arguments) in calls {
        text_of(client.call(tool, arguments));
    }
}

/// Its references do not outlive a popup, so a selector spares it another look at the page.
fn selector(label: &str) -> String {
    let (role, name) = label.split_once(' ').unwrap();
    format!("role={role}[name={name}]")
}

fn field(page: &str, action: &Action) -> Option<Value> {
    let Action::Type(label, text) = action else {
        return None;
    };
    let target = reference(page, label);
    Some(json!({ "target": target, "name": "field", "type": "textbox", "value": text }))
}

/// From `[e12]` or `[ref=e12]`, on the first line that has `label` in any letter case.
fn reference(page: &str, label: &str) -> String {
    let wanted = label.to_lowercase();
    let line = page
        .lines()
        .find(|line| line.to_lowercase().contains(&wanted));
    let line = line.unwrap_or_else(|| panic!("no {label} in {page}"));
    let (_, rest) = line.split_once("[ref=").or(line.rsplit_once('[')).unwrap();
    rest.split(']').next().unwrap().to_owned()
}

fn text_of(reply: Reply) -> String {
    assert!(reply.result["isError"] != true, "{}", reply.result);
    reply.result["content"][0]["text"]
        .as_str()
        .unwrap()
        .to_owned()
}
