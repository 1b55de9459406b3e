//! Asking the owner, standing approvals, and steering.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use crate::support::dialect::pick;
use crate::support::*;

fn impatient() -> Machine {
    Machine::new().with("LONGARM_MAX_WAIT_MS", "1500")
}

fn unsandboxed(command: &str) -> Value {
    json!({ "command": command, "unsandboxed": true })
}

/// Sends a call, and gives it `answer` while it waits.
fn answered(
    machine: &Machine,
    chat: &Chat,
    tool: &str,
    arguments: Value,
    answer: &[&str],
) -> chat::Answer {
    let mut call = chat.begin(tool, arguments);
    machine.cli(&[&answer[..1], &[&machine.pending()], &answer[1..]].concat());
    call.answer()
}

fn assert_asks(machine: &Machine, chat: &Chat, tool: &str, arguments: Value) {
    assert_has(
        &answered(machine, chat, tool, arguments, &["deny"]).text,
        "PERMISSION_DENIED: the owner denied",
    );
}

#[test]
fn an_approval_is_bound_to_the_diff_that_the_owner_saw() {
    let mut machine = impatient();
    machine.write("file", "one\n");
    let chat = machine.start("approval = 'changes'");
    let write = || json!({ "path": "file", "content": "two\x1b[2J\u{202e}\n" });
    let pending = chat.refused("APPROVAL_PENDING", "file_write", write());
    let id = machine.pending();
    assert_has(&pending, &format!("longarm approve {id}"));
    assert_has(
        &machine.cli(&["approvals"]),
        "│ -one\n  │ +two\\u{1b}[2J\\u{202e}\n",
    );
    machine.cli(&["approve", &id]);
    assert_has(&machine.cli_error(&["approve", &id]), "not waiting");
    machine.write("file", "the owner's own edit\n");
    chat.refused("APPROVAL_PENDING", "file_write", write());
    machine.cli(&["approve", &machine.pending()]);
    chat.call("file_write", write());
    assert!(machine.read("file").starts_with("two"));
}

#[cfg(unix)]
#[test]
fn a_standing_approval_covers_one_prefix_in_one_project_until_it_is_revoked() {
    let mut machine = Machine::new().with("OWN_TOKEN", "mine");
    machine.sh("git init -q; git commit -q --allow-empty -m first; git init -q --bare ../outside; git remote add origin ../outside");
    let chat = machine.start("balanced");
    assert_has(
        &chat.run("git push -u origin main").text,
        "unsandboxed=true",
    );
    answered(
        &machine,
        &chat,
        "shell_run",
        unsandboxed("git push -u origin main"),
        &["approve", "--always"],
    )
    .done(0);
    assert_eq!(
        answered(
            &machine,
            &chat,
            "shell_run",
            unsandboxed("echo $OWN_TOKEN"),
            &["approve", "--chat"]
        )
        .done(0),
        "mine"
    );
    machine.stop();
    machine.start("balanced");
    let chat = machine.chat("later");
    chat.call("shell_run", unsandboxed("git push")).done(0);
    for command in [
        "git push; touch ../outside/x",
        "git push --force",
        "git fetch",
        "echo $OWN_TOKEN",
    ] {
        assert_asks(&machine, &chat, "shell_run", unsandboxed(command));
    }
    assert_asks(
        &machine,
        &chat,
        "shell_run",
        json!({ "command": "git push", "unsandboxed": true, "cwd": "../outside" }),
    );
    let grants = machine.cli(&["grants"]);
    assert!(
        grants.lines().count() == 1 && grants.contains("`git push …`"),
        "{grants}"
    );
    machine.cli(&["revoke", grants.split(' ').next().unwrap()]);
    assert_asks(&machine, &chat, "shell_run", unsandboxed("git push"));
}

#[test]
fn a_chats_approval_is_for_that_chat_and_that_row() {
    let mut machine = Machine::new();
    machine.write(".git/config", "");
    machine.resize("huge", 300 << 20);
    let chat = machine.start("balanced");
    let hook = |name: &str| json!({ "path": format!(".git/hooks/{name}"), "content": "x" });
    assert_asks(
        &machine,
        &chat,
        "file_manage",
        json!({ "action": "move", "path": ".git", "to": "moved" }),
    );
    assert_eq!(
        answered(
            &machine,
            &chat,
            "file_write",
            hook("a"),
            &["approve", "--chat"]
        )
        .error,
        None
    );
    chat.call("file_write", hook("b"));
    assert_asks(&machine, &machine.chat("other"), "file_write", hook("c"));
    assert_asks(
        &machine,
        &chat,
        "shell_run",
        json!({ "command": "git clean -f" }),
    );
    let delete = json!({ "action": "delete", "path": "huge" });
    assert_asks(
        &machine,
        &machine.chat("other"),
        "file_manage",
        delete.clone(),
    );
    assert_has(&chat.call("file_manage", delete).body, "too big to undo");
    chat.refused("LIMIT_EXCEEDED", "file_undo", json!({}));
}

#[test]
fn a_folder_is_asked_for_or_allowed_until_it_is_revoked() {
    let mut machine = Machine::new();
    machine.write("../outside/file", "");
    let (chat, other) = (machine.start("balanced"), machine.chat("other"));
    let read = || json!({ "path": machine.outside.join("file") });
    assert_eq!(
        answered(
            &machine,
            &chat,
            "project_open",
            json!({ "path": "../outside" }),
            &["approve"]
        )
        .error,
        None
    );
    chat.call("file_read", read());
    other.refused("PERMISSION_DENIED", "file_read", read());
    let grant = machine.cli(&["allow", "../outside/"]);
    other.call("file_read", read());
    machine.cli(&["revoke", grant.split(' ').nth(1).unwrap()]);
    other.refused("PERMISSION_DENIED", "file_read", read());
}

#[cfg(unix)]
#[test]
fn a_new_folder_widens_the_sandbox_and_revoking_it_ends_its_shells() {
    let mut machine = Machine::new();
    let (chat, other) = (machine.start("balanced"), machine.chat("other"));
    chat.output("true");
    assert_eq!(
        answered(
            &machine,
            &chat,
            "project_open",
            json!({ "path": "../outside" }),
            &["approve"]
        )
        .error,
        None
    );
    assert_has(&chat.run("touch new").text, "started afresh");
    assert!(machine.has("../outside/new"));
    let grant = machine.cli(&["allow", "../outside/"]);
    other.background(&machine.lingering(), "up");
    until("the wider shell runs", || machine.lingers());
    machine.cli(&["revoke", grant.split(' ').nth(1).unwrap()]);
    until("the wider shell ends", || !machine.lingers());
}

#[test]
fn with_no_sandbox_commands_and_their_input_ask() {
    let mut machine = Machine::new();
    let chat = machine.start("sandbox = 'off'");
    let command = json!({ "command": "echo up; sleep 300", "until": "up" });
    let id = answered(&machine, &chat, "shell_run", command, &["approve"]).number("id");
    assert_asks(
        &machine,
        &chat,
        "shell_input",
        json!({ "id": id, "text": "x\n" }),
    );
    chat.call("shell_stop", json!({ "id": id }));
}

#[test]
fn a_watcher_shows_requests_and_takes_typed_answers() {
    let mut machine = Machine::new();
    let chat = machine.start("balanced");
    let mut watcher = machine
        .command(BINARY)
        .args(["approvals", "--watch"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut call = chat.begin("shell_run", unsandboxed("echo ran"));
    let mut shown = BufReader::new(watcher.stdout.take().unwrap())
        .lines()
        .map(Result::unwrap);
    assert!(shown.any(|line| line == "  │ echo ran"));
    writeln!(watcher.stdin.as_mut().unwrap(), "y").unwrap();
    assert!(shown.any(|line| line.starts_with("Type `approve ID`")));
    writeln!(
        watcher.stdin.as_mut().unwrap(),
        "approve {}",
        machine.pending()
    )
    .unwrap();
    assert_eq!(call.answer().done(0), "ran");
    watcher.kill().unwrap();
    watcher.wait().unwrap();
}

#[test]
fn the_servers_own_terminal_takes_answers() {
    // One Longarm's shell is the terminal of another.
    let (mut host, mut machine) = (Machine::new(), Machine::new());
    let terminal = host.start("full");
    let (work, state, program) = (
        machine.work.display().to_string(),
        machine.state.display().to_string(),
        binary(),
    );
    let start = pick(
        &format!("cd '{work}'; LONGARM_HOME='{state}' '{program}' --port 0 --tunnel none"),
        &format!(
            "cd '{work}'; $env:LONGARM_HOME = '{state}'; & '{program}' --port 0 --tunnel none"
        ),
    )
    .to_owned();
    let id = terminal.background(&start, "Local URL.*mcp");
    let status: Value = serde_json::from_str(&machine.cli(&["status", "--json"])).unwrap();
    machine.port = url::Url::parse(status["local_url"].as_str().unwrap())
        .unwrap()
        .port()
        .unwrap();
    let mut call = machine
        .chat("first")
        .begin("shell_run", unsandboxed("echo ran"));
    terminal.call("shell_poll", json!({ "id": id, "until": "Answer with" }));
    terminal.call(
        "shell_input",
        json!({ "id": id, "text": format!("approve {}\n", machine.pending()) }),
    );
    assert_eq!(call.answer().done(0), "ran");
}

#[cfg(target_os = "linux")]
#[test]
fn with_a_desktop_and_nobody_watching_a_request_notifies_and_opens_its_page() {
    let mut machine = Machine::new().with("DISPLAY", ":none");
    machine.sh(r#"mkdir ../bin; for name in notify-send xdg-open; do
        printf '#!/bin/sh\necho "$@" > "%s/%s"\n' "$HOME" $name > ../bin/$name; chmod +x ../bin/$name; done"#);
    machine.env.insert(
        "PATH".into(),
        format!("{}/bin:/usr/bin:/bin", machine.root.display()),
    );
    let _call = machine
        .start("balanced")
        .begin("shell_run", unsandboxed("true"));
    let said = |name: &str, text: &str| {
        until(name, || {
            std::fs::read_to_string(machine.home.join(name)).is_ok_and(|said| said.contains(text))
        })
    };
    said("notify-send", &format!("Request {}", machine.pending()));
    said("xdg-open", "/dashboard#");
}

#[test]
fn pausing_holds_even_an_approved_call_and_a_message_reaches_one_chat_once() {
    let mut machine = Machine::new();
    let (chat, other) = (machine.start("balanced"), machine.chat("other"));
    let id = other
        .call("system_info", json!({}))
        .field("chat")
        .to_owned();
    let mut call = chat.begin("shell_run", unsandboxed("mkdir ran"));
    let request = machine.pending();
    machine.cli(&["pause"]);
    machine.cli(&["approve", &request]);
    assert_eq!(call.answer().error.unwrap(), "PAUSED");
    machine.cli(&["say", "use staging", "--chat", &id]);
    assert!(
        !chat
            .refused("PAUSED", "file_list", json!({}))
            .contains("staging")
    );
    machine.cli(&["resume"]);
    assert_eq!(
        [0, 1].map(|_| other
            .call("shell_list", json!({}))
            .text
            .contains("owner: use staging")),
        [true, false]
    );
    assert!(!machine.has("ran"));
}
