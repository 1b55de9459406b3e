//! What a model reads, word for word: the instructions, typical results and common errors.
//!
//! Each test keeps its calls and their results in `snapshots/`. After a change of wording, run the
//! tests with `INSTA_UPDATE=always` and review the diff.

use insta::assert_snapshot;
use regex::Regex;

use crate::support::chat::Answer;
use crate::support::site::{Site, pages};
use crate::support::*;

const PRICES: &str = "def with_tax(price, rate):\n    return price - price * rate\n";

/// What differs between machines or runs, and what stands in its place.
const VARIABLE_PARTS: [(&str, &str); 7] = [
    (r"(?m)^(os|shell|sandbox): .*", "$1: [this machine's]"),
    (r"127\.0\.0\.1:\d+", "[site]"),
    (r"\d{4}-\d\d-\d\d \d\d:\d\d", "[time]"),
    (r"(?m)^date: .*", "date: [time]"),
    (r"running for \d+ \w+", "running for [time]"),
    (r"(?m)^[0-9a-f]{7,} ", "[commit] "),
    (r"longarm approve \d+", "longarm approve [id]"),
];

/// A chat in a small project, which notes each call with its result.
struct Transcript {
    machine: Machine,
    chat: Chat,
    entries: Vec<String>,
}

impl Transcript {
    fn new() -> Self {
        Self::on(Machine::new(), "balanced")
    }

    fn on(machine: Machine, policy: &str) -> Self {
        let mut machine = machine.with("LONGARM_SHELL", "bash");
        machine.write("AGENTS.md", "Run the tests before each commit.\n");
        machine.write("src/prices.py", PRICES);
        let chat = machine.start(policy);
        Self {
            machine,
            chat,
            entries: Vec::new(),
        }
    }

    fn call(&mut self, tool: &str, arguments: Value) -> Answer {
        let answer = self.chat.attempt(tool, arguments.clone());
        let result = answer.text.trim_end();
        self.entries
            .push(format!(">>> {tool} {arguments}\n{result}"));
        answer
    }

    /// The same on every machine.
    fn text(&self) -> String {
        let mut text = self.entries.join("\n\n");
        text = text.replace(self.machine.work.to_str().unwrap(), "[workspace]");
        text = text.replace(self.machine.root.to_str().unwrap(), "[root]");
        for (pattern, replacement) in VARIABLE_PARTS {
            let pattern = Regex::new(pattern).unwrap();
            text = pattern.replace_all(&text, replacement).into_owned();
        }
        text
    }
}

fn replacing_line(old: &str, new: &str) -> Value {
    patch(&[
        "*** Update File: src/prices.py",
        "@@",
        &format!("-    {old}"),
        &format!("+    {new}"),
    ])
}

fn editing(old: &str, new: &str) -> Value {
    json!({ "path": "src/prices.py", "old_text": old, "new_text": new })
}

#[test]
fn the_instructions() {
    let (_machine, chat) = Machine::started("balanced");
    assert_snapshot!("instructions", chat.instructions());
}

#[test]
fn opening_a_project() {
    let mut transcript = Transcript::new();
    let machine = &transcript.machine;
    machine.write(
        "skills/release/SKILL.md",
        "---\ndescription: Cut a release\n---\nTag it.\n",
    );
    machine.sh("git init -q; git add .; git commit -qm 'Add prices'");
    machine.write("notes.txt", "Check the tax.\n");
    transcript.call("project_open", json!({}));
    transcript.call("project_open", json!({ "path": "missing" }));
    transcript.call("skill_load", json!({ "name": "release" }));
    transcript.call("skill_load", json!({ "name": "deploy" }));
    assert_snapshot!("project", transcript.text());
}

#[test]
fn a_command_that_ends() {
    let mut transcript = Transcript::new();
    transcript.call("shell_run", json!({ "command": "echo hello" }));
    transcript.call("shell_run", json!({ "command": "echo broken; (exit 3)" }));
    transcript.call("shell_poll", json!({ "id": 99 }));
    assert_snapshot!("shell_done", transcript.text());
}

#[test]
fn a_command_that_keeps_its_shell_busy() {
    let mut transcript = Transcript::new();
    let serve = json!({ "command": "echo up; sleep 300", "until": "up\n" });
    let id = transcript.call("shell_run", serve).number("id");
    transcript.call("shell_run", json!({ "command": "echo next" }));
    transcript.call("shell_poll", json!({ "id": id, "wait_ms": 0 }));
    transcript.call("shell_list", json!({}));
    transcript.call("shell_stop", json!({ "id": id }));
    assert_snapshot!("shell_running", transcript.text());
}

#[test]
fn a_command_that_waits_for_input() {
    let mut transcript = Transcript::new();
    let ask = json!({ "command": "read -p 'Name: ' name; echo Hello, $name" });
    let id = transcript.call("shell_run", ask).number("id");
    transcript.call(
        "shell_input",
        json!({ "id": id, "text": "Ada\n", "wait_ms": 30_000 }),
    );
    transcript.call("shell_input", json!({ "id": id, "text": "Again\n" }));
    assert_snapshot!("shell_waiting", transcript.text());
}

#[test]
fn patching() {
    let mut transcript = Transcript::new();
    let fixed = "return price + price * rate";
    transcript.call(
        "apply_patch",
        replacing_line("return price - price * tax", fixed),
    );
    transcript.call("apply_patch", patch(&["*** Add File: new", "+one", "two"]));
    transcript.call(
        "apply_patch",
        replacing_line("return price - price * rate", fixed),
    );
    assert_snapshot!("patch", transcript.text());
}

#[test]
fn reading() {
    let mut transcript = Transcript::new();
    transcript.call("file_read", json!({ "path": "src/prices.py" }));
    transcript.call("file_read", json!({ "path": "src/prices.py", "lines": 1 }));
    transcript.call("file_read", json!({ "path": "src/price.py" }));
    transcript.call("file_read", json!({ "path": "src" }));
    assert_snapshot!("read", transcript.text());
}

#[test]
fn editing_a_file() {
    let mut transcript = Transcript::new();
    transcript.call("file_edit", editing("price - price * tax", "price"));
    transcript.call("file_edit", editing("price", "cost"));
    transcript.call("file_edit", editing("price - price", "price + price"));
    assert_snapshot!("edit", transcript.text());
}

#[test]
fn managing_files() {
    let mut transcript = Transcript::new();
    transcript.call("file_write", json!({ "path": "notes", "content": "one\n" }));
    transcript.call(
        "file_manage",
        json!({ "action": "move", "path": "notes", "to": "src/notes" }),
    );
    transcript.call("file_manage", json!({ "action": "delete", "path": "src" }));
    assert_snapshot!("manage", transcript.text());
}

#[test]
fn listing() {
    let mut transcript = Transcript::new();
    transcript.call("file_list", json!({ "depth": 2 }));
    transcript.call("file_list", json!({ "limit": 1 }));
    transcript.call("file_list", json!({ "path": "missing" }));
    assert_snapshot!("list", transcript.text());
}

#[test]
fn searching() {
    let mut transcript = Transcript::new();
    transcript.call("file_search", json!({ "query": "price" }));
    transcript.call("file_search", json!({ "query": "prices", "mode": "names" }));
    transcript.call("file_search", json!({ "query": "absent" }));
    transcript.call("file_search", json!({ "query": "(", "regex": true }));
    assert_snapshot!("search", transcript.text());
}

#[test]
fn undoing() {
    let mut transcript = Transcript::new();
    transcript.call("file_undo", json!({}));
    transcript.call("file_edit", editing("price - price", "price + price"));
    transcript.call("file_undo", json!({}));
    transcript.call("file_write", json!({ "path": "notes", "content": "one\n" }));
    transcript.machine.write("notes", "the owner's own edit\n");
    transcript.call("file_undo", json!({}));
    assert_snapshot!("undo", transcript.text());
}

#[test]
fn fetching() {
    let guide = "<title>Guide</title><main><h1>Install</h1>\
        <p>Run <code>make</code>, then see <a href=/more>more</a>.</main>";
    let site = Site::serve(pages(&[("/guide", guide)]));
    let mut transcript = Transcript::on(Machine::new(), OFFLINE);
    transcript.call("web_fetch", json!({ "url": site.at("/guide") }));
    transcript.call("web_fetch", json!({ "url": site.at("/gone") }));
    transcript.call("web_fetch", json!({ "url": "file:///guide.html" }));
    transcript.call("http_request", json!({ "url": site.at("/guide") }));
    assert_snapshot!("web", transcript.text());
}

#[test]
fn a_call_that_needs_approval() {
    let impatient = Machine::new().with("LONGARM_MAX_WAIT_MS", "0");
    let mut transcript = Transcript::on(impatient, "balanced");
    let push = json!({ "command": "git push", "unsandboxed": true });
    transcript.call("shell_run", push.clone());
    transcript
        .machine
        .cli(&["deny", &transcript.machine.pending()]);
    transcript.call("shell_run", push);
    assert_snapshot!("approval", transcript.text());
}

#[test]
fn refusals() {
    let mut transcript = Transcript::new();
    transcript.call("file_read", json!({ "path": "../outside/file" }));
    transcript.call("file_read", json!({ "path": "../state/server.json" }));
    transcript.machine.cli(&["pause"]);
    transcript.call("file_list", json!({}));
    assert_snapshot!("refusals", transcript.text());
}

#[test]
fn mistaken_calls() {
    let mut transcript = Transcript::new();
    transcript.call("shel_run", json!({}));
    transcript.call("shell_run", json!({ "comand": "ls" }));
    transcript.call("shell_run", json!({ "command": "ls", "wait_ms": "soon" }));
    transcript.call("file_read", json!({}));
    assert_snapshot!("mistaken_calls", transcript.text());
}
