//! MCP over HTTP: handshakes, bad requests, and chats.

use crate::support::dialect::{FOLDER_NAME, KEEP, await_file, pick};
use crate::support::http::request;
use crate::support::*;

fn legacy_call(chat: &Chat, headers: &[(&str, &str)], meta: Value, command: &str) -> String {
    let params = json!({ "name": "shell_run", "arguments": { "command": command }, "_meta": meta });
    let message = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params });
    chat::Answer::of(request("POST", &chat.url, headers, &message.to_string()).json()).done(0)
}

#[test]
fn no_revisions_handshake_makes_a_session() {
    let (_machine, chat) = Machine::started("full");
    for version in ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"] {
        let response = chat.initialize(version);
        assert_eq!(response.json()["result"]["protocolVersion"], version);
        assert!(!response.headers.contains("mcp-session-id"));
    }
    assert_eq!(request("GET", &chat.url, &[], "").status, 405);
}

/// Some clients show the model no more than that.
#[test]
fn the_first_512_characters_of_the_instructions_name_the_main_tools() {
    let (_machine, chat) = Machine::started("full");
    let start: String = chat.instructions().chars().take(512).collect();
    assert_has_all(
        &start,
        &["project_open", "shell_run", "shell_poll", "apply_patch"],
    );
}

#[test]
fn a_bad_body_is_refused_with_its_cause() {
    let (_machine, chat) = Machine::started("full");
    let deep = "[".repeat(50_000) + &"]".repeat(50_000);
    let params = json!({ "name": "x", "arguments": { "a": "DEEP" } });
    let call = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params });
    let nested = call.to_string().replace("\"DEEP\"", &deep);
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
    assert_eq!(chat.output("echo ok"), "ok");
}

#[test]
fn a_bad_call_is_refused_with_its_cause() {
    let (_machine, chat) = Machine::started("full");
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
}

#[test]
fn arguments_are_taken_as_models_write_them() {
    let (_machine, chat) = Machine::started("full");
    let lenient = json!({
        "command": "echo ok",
        "cwd": null,
        "background": null,
        "wait_ms": 20000.0,
        "max_bytes": u64::MAX,
    });
    assert_eq!(chat.call("shell_run", lenient).done(0), "ok");
}

#[test]
fn each_identifier_names_a_chat_within_its_entrance() {
    let (machine, chat) = Machine::started("full");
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
fn past_the_cap_only_idle_chats_go() {
    let mut machine = Machine::new();
    let busy = machine.start("full");
    let idle = machine.chat("idle");
    let job = busy.background("echo up; sleep 300", "up");
    idle.output(&format!("mkdir sub; cd sub; {KEEP}"));
    for number in 0..300 {
        assert_eq!(machine.chat(&number.to_string()).status(), 200);
    }
    assert_has(&machine.cli(&["status"]), "chats: 256, running commands: 1");
    assert_eq!(
        busy.call("shell_poll", json!({ "id": job, "wait_ms": 0 }))
            .field("status"),
        "running"
    );
    let refusal = idle.refused("CONFLICT", "shell_run", json!({ "command": "echo ran" }));
    assert_has(&refusal, "KEPT");
    assert_eq!(
        idle.output(&format!("echo \"{FOLDER_NAME} [$KEPT]\"")),
        "sub []"
    );
}

#[test]
fn a_poll_that_nobody_collects_loses_no_output() {
    let (machine, chat) = Machine::started("full");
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
