//! MCP over HTTP: handshakes, bad requests, chats, and calls that are sent twice.

use crate::support::dialect::{FOLDER_NAME, KEEP, append, await_file, pick};
use crate::support::http::request;
use crate::support::*;

fn legacy_call(chat: &Chat, headers: &[(&str, &str)], meta: Value, command: &str) -> String {
    let params = json!({ "name": "shell_run", "arguments": { "command": command }, "_meta": meta });
    let message = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params });
    chat::Answer::of(request("POST", &chat.url, headers, &message.to_string()).json()).done(0)
}

#[test]
fn every_revision_can_shake_hands_and_none_gets_a_session() {
    let mut machine = Machine::new();
    let chat = machine.start("full");
    for version in ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"] {
        let params = json!({ "protocolVersion": version, "capabilities": {}, "clientInfo": { "name": "t", "version": "1" } });
        let response = request(
            "POST",
            &chat.url,
            &[],
            &json!({ "jsonrpc": "2.0", "id": 1, "method": "initialize", "params": params })
                .to_string(),
        );
        assert_eq!(response.json()["result"]["protocolVersion"], version);
        assert!(!response.headers.contains("mcp-session-id"));
        let start: String = response.json()["result"]["instructions"]
            .as_str()
            .unwrap()
            .chars()
            .take(512)
            .collect();
        ["project_open", "shell_run", "shell_poll", "apply_patch"]
            .into_iter()
            .for_each(|tool| assert_has(&start, tool));
    }
    assert_eq!(request("GET", &chat.url, &[], "").status, 405);
}

#[test]
fn bad_requests_name_their_cause_and_the_server_goes_on() {
    let mut machine = Machine::new();
    let chat = machine.start("full");
    let nested = format!(
        r#"{{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{{"name":"x","arguments":{{"a":{}{}}}}}}}"#,
        "[".repeat(50_000),
        "]".repeat(50_000)
    );
    for (body, status, cause) in [
        ("", 400, "not JSON"),
        ("{", 400, "not JSON"),
        (&"[".repeat(100_000), 400, "not JSON"),
        (&nested, 400, "recursion limit"),
        ("\"text\"", 400, "Invalid"),
        (&"x".repeat(17 << 20), 413, "16 MiB"),
    ] {
        let response = request("POST", &chat.url, &[], body);
        assert_eq!(response.status, status, "{}", response.body);
        assert_has(response.json()["error"]["message"].as_str().unwrap(), cause);
    }
    assert_has(
        &chat.refused("INVALID_ARGUMENT", "shel_run", json!({})),
        "Did you mean `shell_run`?",
    );
    assert_has(
        &chat.refused("INVALID_ARGUMENT", "shell_run", json!({ "comand": "x" })),
        "Did you mean `command`?",
    );
    assert_has(
        &chat.refused(
            "INVALID_ARGUMENT",
            "shell_run",
            json!({ "command": "x", "wait_ms": -1 }),
        ),
        "wait_ms",
    );
    assert_has(
        &chat.refused("INVALID_ARGUMENT", "file_read", json!({})),
        "missing argument `path`",
    );
    let lenient = json!({ "command": "echo ok", "cwd": null, "background": null, "wait_ms": 20000.0, "max_bytes": u64::MAX });
    assert_eq!(chat.call("shell_run", lenient).done(0), "ok");
}

#[test]
fn each_identifier_names_a_chat_within_its_entrance() {
    let mut machine = Machine::new();
    let chat = machine.start("full");
    let namings: [(&[(&str, &str)], Value); 4] = [
        (&[], json!({ "openai/session": "a" })),
        (&[], json!({ "com.anthropic/session": "b" })),
        (&[("X-Longarm-Chat", "c")], json!({})),
        (&[], json!({})),
    ];
    for (index, (headers, meta)) in namings.iter().enumerate() {
        let claim = format!("echo \"[$WHO]\"; {}={index}", pick("WHO", "$WHO"));
        assert_eq!(legacy_call(&chat, headers, meta.clone(), &claim), "[]");
        assert_eq!(
            legacy_call(&chat, headers, meta.clone(), "echo $WHO"),
            index.to_string()
        );
    }
    assert_eq!(
        Chat::new(&machine.cli(&["url"]), "a").output("echo \"[$WHO]\""),
        "[]"
    );
}

#[test]
fn past_the_cap_idle_chats_go_and_a_running_command_stays() {
    let mut machine = Machine::new();
    let (busy, idle) = (machine.start("full"), machine.chat("idle"));
    let job = busy.background("echo up; sleep 300", "up");
    idle.output(&format!("mkdir sub; cd sub; {KEEP}"));
    (0..300).for_each(|number| assert_eq!(machine.chat(&number.to_string()).status(), 200));
    assert_has(&machine.cli(&["status"]), "chats: 256, running commands: 1");
    assert_eq!(
        busy.call("shell_poll", json!({ "id": job, "wait_ms": 0 }))
            .field("status"),
        "running"
    );
    assert_eq!(
        idle.output(&format!("echo \"{FOLDER_NAME} [$KEPT]\"")),
        "sub []"
    );
}

#[test]
fn a_call_that_is_sent_again_acts_once() {
    let mut machine = Machine::new();
    let chat = machine.start("full");
    let slow = json!({ "command": format!("{}; {}; echo finished", append("once", "count"), await_file("go")) });
    let first = chat.begin("shell_run", slow.clone());
    until("the command starts", || machine.has("count"));
    first.hang_up();
    machine.write("go", "");
    until("the call ends", || {
        machine.audit()[0]["outcome"].is_string()
    });
    let again = chat.call("shell_run", slow.clone());
    assert_eq!(
        (
            again.done(0).as_str(),
            again.field("replayed"),
            machine.read("count").as_str()
        ),
        ("finished", "true", "once\n")
    );
    assert_eq!(chat.call("shell_run", slow).field("replayed"), "");
    assert_eq!(machine.read("count"), "once\nonce\n");

    let keyed = json!({ "command": append("keyed", "log"), "request_id": "r1" });
    chat.call("shell_run", keyed.clone());
    chat.output("echo between");
    assert_eq!(chat.call("shell_run", keyed).field("replayed"), "true");
    chat.refused(
        "CONFLICT",
        "shell_run",
        json!({ "command": append("other", "log"), "request_id": "r1" }),
    );
    assert_eq!(machine.read("log"), "keyed\n");
}

#[test]
fn a_poll_that_nobody_collects_loses_no_output() {
    let mut machine = Machine::new();
    let chat = machine.start("full");
    let id = chat.background(&format!("echo up; {}; echo late", await_file("go")), "up");
    let poll = chat.begin("shell_poll", json!({ "id": id }));
    until("the poll waits", || machine.audit().len() == 2);
    poll.hang_up();
    until("the poll is dropped", || {
        machine.audit()[1]["outcome"] == "the caller hung up"
    });
    machine.write("go", "");
    assert_eq!(
        chat.call("shell_poll", json!({ "id": id })).done(0).trim(),
        "late"
    );
}

#[test]
fn stopping_answers_the_call_in_progress() {
    let mut machine = Machine::new();
    let mut call = machine
        .start("full")
        .begin("shell_run", json!({ "command": machine.lingering() }));
    until("the command starts", || machine.lingers());
    assert_eq!(machine.cli(&["stop"]), "Stopped.");
    assert_has(&call.answer().text, "Longarm was stopped");
    assert!(!machine.lingers());
    assert_has(&machine.cli_error(&["status"]), "No server is running");
}
