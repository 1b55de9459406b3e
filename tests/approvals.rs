//! Asking the owner, standing approvals, and steering.

#[cfg(unix)]
mod commands;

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

/// Sends a call. While it waits, the owner runs `answer`: a verb, and flags to follow the id.
fn answered(
    machine: &Machine,
    chat: &Chat,
    tool: &str,
    arguments: Value,
    answer: &[&str],
) -> chat::Answer {
    let (verb, flags) = answer.split_first().unwrap();
    let mut call = chat.begin(tool, arguments);
    let request = machine.pending();
    machine.cli(&[&[*verb, request.as_str()], flags].concat());
    call.answer()
}

/// Opens the folder outside the workspace, with the owner's approval.
fn open_outside(machine: &Machine, chat: &Chat) {
    let outside = json!({ "path": "../outside" });
    let opened = answered(machine, chat, "project_open", outside, &["approve"]);
    assert_eq!(opened.error, None);
}

/// Allows the folder outside the workspace for every chat, and gives the grant's id.
fn allow_outside(machine: &Machine) -> String {
    let said = machine.cli(&["allow", "../outside/"]);
    said.split(' ').nth(1).unwrap().to_owned()
}

#[track_caller]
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

fn hook(name: &str) -> Value {
    json!({ "path": format!(".git/hooks/{name}"), "content": "x" })
}

/// The owner has approved one dangerous change to a file, and its like for the rest of the chat.
fn with_a_chats_approval() -> (Machine, Chat) {
    let mut machine = Machine::new();
    machine.write(".git/config", "");
    let chat = machine.start("balanced");
    let first = answered(
        &machine,
        &chat,
        "file_write",
        hook("a"),
        &["approve", "--chat"],
    );
    assert_eq!(first.error, None);
    (machine, chat)
}

#[test]
fn moving_gits_folder_asks() {
    let mut machine = Machine::new();
    machine.write(".git/config", "");
    let chat = machine.start("balanced");
    assert_asks(
        &machine,
        &chat,
        "file_manage",
        json!({ "action": "move", "path": ".git", "to": "moved" }),
    );
}

#[test]
fn a_chats_approval_is_for_that_chat_alone() {
    let (machine, chat) = with_a_chats_approval();
    chat.call("file_write", hook("b"));
    assert_asks(&machine, &machine.chat("other"), "file_write", hook("c"));
}

#[test]
fn a_chats_approval_is_for_one_permission_alone() {
    let (machine, chat) = with_a_chats_approval();
    assert_asks(
        &machine,
        &chat,
        "shell_run",
        json!({ "command": "git clean -f" }),
    );
}

#[test]
fn a_deletion_too_big_to_undo_needs_approval() {
    let (machine, chat) = with_a_chats_approval();
    machine.resize("huge", 300 << 20);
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
fn a_folder_that_a_chat_asked_for_is_for_that_chat_alone() {
    let (machine, chat) = Machine::started("balanced");
    let read = json!({ "path": machine.write("../outside/file", "") });
    open_outside(&machine, &chat);
    chat.call("file_read", read.clone());
    machine
        .chat("other")
        .refused("PERMISSION_DENIED", "file_read", read);
}

#[test]
fn a_folder_is_allowed_until_it_is_revoked() {
    let (machine, chat) = Machine::started("balanced");
    let read = json!({ "path": machine.write("../outside/file", "") });
    let grant = allow_outside(&machine);
    chat.call("file_read", read.clone());
    machine.cli(&["revoke", &grant]);
    chat.refused("PERMISSION_DENIED", "file_read", read);
}

#[cfg(unix)]
#[test]
fn a_new_folder_widens_the_sandbox() {
    let (machine, chat) = Machine::started("balanced");
    chat.output("true");
    open_outside(&machine, &chat);
    chat.output("touch new");
    assert!(machine.has("../outside/new"));
}

#[cfg(unix)]
#[test]
fn revoking_a_folder_ends_its_shells() {
    let (machine, chat) = Machine::started("balanced");
    let grant = allow_outside(&machine);
    chat.background(&machine.lingering(), "up");
    until("the wider shell runs", || machine.lingers());
    machine.cli(&["revoke", &grant]);
    until("the wider shell ends", || !machine.lingers());
}

#[test]
fn with_no_sandbox_even_a_commands_input_asks() {
    let (machine, chat) = Machine::started("sandbox = 'off'");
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
fn a_watcher_takes_a_typed_answer_to_the_request_that_it_shows() {
    let (machine, chat) = Machine::started("balanced");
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
fn a_watcher_of_json_keeps_its_replies_out_of_the_json() {
    let (machine, _chat) = Machine::started("balanced");
    let mut watcher = machine
        .command(BINARY)
        .args(["approvals", "--watch", "--json"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    writeln!(watcher.stdin.as_mut().unwrap(), "y").unwrap();
    let mut replies = BufReader::new(watcher.stderr.take().unwrap()).lines();
    assert!(replies.any(|line| line.unwrap().starts_with("Type `approve ID`")));
    watcher.kill().unwrap();
    assert!(watcher.wait_with_output().unwrap().stdout.is_empty());
}

#[test]
fn the_servers_own_terminal_takes_answers() {
    // One Longarm's shell is the terminal of another.
    let mut host = Machine::new();
    let mut machine = Machine::new();
    let terminal = host.start("full");
    let work = machine.work.display().to_string();
    let state = machine.state.display().to_string();
    let program = binary();
    let start = pick(
        &format!("cd '{work}'; LONGARM_HOME='{state}' '{program}' --port 0 --tunnel none"),
        &format!(
            "cd '{work}'; $env:LONGARM_HOME = '{state}'; & '{program}' --port 0 --tunnel none \
             --shell '{}'",
            machine
                .env
                .get("LONGARM_SHELL")
                .map_or("powershell", String::as_str)
        ),
    )
    .to_owned();
    let id = terminal.background(&start, "Local URL.*mcp");
    let status = machine.status();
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
fn a_request_that_nobody_watches_is_brought_to_the_desktop() {
    let mut machine = Machine::new().with("DISPLAY", ":none");
    for name in ["notify-send", "xdg-open"] {
        machine.script(
            &format!("../bin/{name}"),
            &format!(r#"echo "$@" >"$HOME/{name}""#),
        );
    }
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
fn pausing_holds_even_an_approved_call() {
    let (machine, chat) = Machine::started("balanced");
    let mut call = chat.begin("shell_run", unsandboxed("mkdir ran"));
    let request = machine.pending();
    machine.cli(&["pause"]);
    machine.cli(&["approve", &request]);
    assert_eq!(call.answer().error.unwrap(), "PAUSED");
    machine.cli(&["resume"]);
    chat.call("shell_list", json!({}));
    assert!(!machine.has("ran"));
}

#[test]
fn a_message_reaches_one_chat_once() {
    let (machine, chat) = Machine::started("balanced");
    let other = machine.chat("other");
    let info = other.call("system_info", json!({}));
    machine.cli(&["pause"]);
    machine.cli(&["say", "use staging", "--chat", info.field("chat")]);
    assert!(
        !chat
            .refused("PAUSED", "file_list", json!({}))
            .contains("staging")
    );
    machine.cli(&["resume"]);
    let next_result = || other.call("shell_list", json!({})).text;
    assert_has(&next_result(), "owner: use staging");
    assert!(!next_result().contains("use staging"));
}

#[test]
fn a_call_too_long_to_show_is_refused_before_anyone_is_asked() {
    let (machine, chat) = Machine::started("approval = 'changes'");
    let long = "x".repeat(300_000);
    for (tool, arguments) in [
        ("shell_run", json!({ "command": format!("echo {long}") })),
        ("file_write", json!({ "path": "new", "content": long })),
    ] {
        let refusal = chat.refused("LIMIT_EXCEEDED", tool, arguments);
        assert_has(&refusal, "too long to show");
    }
    assert!(machine.requests().is_empty());
    assert!(!machine.has("new"));
}

#[test]
fn a_long_command_is_shown_to_its_end() {
    let (machine, chat) = Machine::started("approval = 'changes'");
    let command = format!("echo {} the-end", "x".repeat(260_000));
    let _call = chat.begin("shell_run", json!({ "command": command }));
    machine.pending();
    assert_has(&machine.cli(&["approvals"]), &command);
}

#[test]
fn deleting_a_long_file_asks_with_the_start_of_its_diff() {
    let (machine, chat) = Machine::started("approval = 'changes'");
    machine.write("long", "x".repeat(300_000).as_str());
    let _call = chat.begin("file_manage", json!({ "action": "delete", "path": "long" }));
    machine.pending();
    assert_has(&machine.cli(&["approvals"]), "more bytes are not shown");
}

#[test]
fn a_long_address_is_shown_to_its_end() {
    let (machine, chat) = Machine::started("approval = 'always'");
    let url = format!("http://127.0.0.1:18080/?{}=the-end", "x".repeat(3000));
    let _call = chat.begin("http_request", json!({ "url": url }));
    machine.pending();
    assert_has(&machine.cli(&["approvals"]), "=the-end");
}

#[test]
fn a_patch_of_many_files_is_shown_whole_with_the_protected_one_first() {
    let (machine, chat) = Machine::started("balanced");
    let add = |number: u32| format!("*** Add File: file{number}\n+line{number}\n");
    let ordinary: String = (100..220).map(add).collect();
    let change = patch(&[&ordinary, "*** Add File: last/.envrc\n+protected"]);
    let _call = chat.begin("apply_patch", change);
    machine.pending();
    let requests = machine.requests();
    let detail = requests[0]["detail"].as_str().unwrap();
    assert_has(detail.lines().next().unwrap(), ".envrc");
    assert_has_all(detail, &["+protected", "+line219"]);
}
