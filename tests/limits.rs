//! The limits that refuse, from `wiki/limits.md`, with too little memory and processor time to do
//! the job anyway.

use crate::support::http::{request, site};
use crate::support::*;

const MIB: u64 = 1 << 20;

/// Only Linux enforces a cap on memory.
fn start_capped(machine: &mut Machine, policy: &str) -> Chat {
    if !cfg!(target_os = "linux") {
        return machine.start(policy);
    }
    let mut command = machine.command("prlimit");
    command.args([&format!("--data={}", 192 * MIB), "--cpu=20", &binary()]);
    machine.start_with(command, policy)
}

#[track_caller]
fn assert_names_limit(chat: &Chat, limit: &str, tool: &str, arguments: Value) {
    let answer = chat.attempt(tool, arguments);
    assert!(
        answer.error.is_some() && answer.text.contains(limit) && answer.text.len() < 400,
        "{tool}: {}",
        answer.text
    );
}

#[test]
fn oversized_content_is_refused_unread() {
    let mut machine = Machine::new();
    let sparse = |name: &str, start: &[u8], size: u64| {
        machine.write(name, start);
        machine.resize(name, size);
    };
    let mut bitmap = Vec::new();
    image::RgbImage::new(1, 1)
        .write_to(
            &mut std::io::Cursor::new(&mut bitmap),
            image::ImageFormat::Bmp,
        )
        .unwrap();
    // Its width and height.
    bitmap[18..26].copy_from_slice(&[20_000_u32.to_le_bytes(); 2].concat());
    machine.write("bomb.bmp", &bitmap);
    sparse("big.bmp", &bitmap, 64 * MIB + 1);
    sparse("big.pdf", b"%PDF-1.4", 64 * MIB + 1);
    sparse("text", b"text", 64 * MIB + 1);
    // NTFS sets the space aside.
    sparse(
        "tree/huge",
        b"",
        if cfg!(windows) {
            2048 * MIB + 1
        } else {
            1 << 40
        },
    );
    let site = site(|path| {
        let (kind, size) = path[1..].rsplit_once('/').unwrap();
        format!("HTTP/1.1 200 OK\r\nContent-Type: {kind}\r\nContent-Length: {size}\r\n\r\n").into()
    });
    let over = |kind: &str, limit: u64| format!("{site}/{kind}/{}", limit * MIB + 1);
    let chat = start_capped(&mut machine, OFFLINE);
    for (tool, arguments) in [
        (
            "file_edit",
            json!({ "path": "text", "old_text": "text", "new_text": "" }),
        ),
        (
            "file_write",
            json!({ "path": "tree/huge", "content": "more", "append": true }),
        ),
        (
            "apply_patch",
            patch(&["*** Update File: tree/huge", "+more"]),
        ),
        (
            "file_manage",
            json!({ "action": "copy", "path": "tree", "to": "copy" }),
        ),
        ("file_read", json!({ "path": "big.bmp" })),
        ("file_read", json!({ "path": "bomb.bmp" })),
        ("file_read", json!({ "path": "big.pdf" })),
        (
            "file_write",
            json!({ "path": "new", "file": { "download_url": over("a/b", 512), "file_id": "f" } }),
        ),
        ("web_fetch", json!({ "url": over("text/html", 16) })),
        ("web_fetch", json!({ "url": over("application/pdf", 64) })),
        (
            "http_request",
            json!({ "url": over("a/b", 4096), "save_to": "new" }),
        ),
    ] {
        chat.refused("LIMIT_EXCEEDED", tool, arguments);
    }
    assert_eq!(
        chat.call("file_read", json!({ "path": "tree/huge" }))
            .field("type"),
        "binary"
    );
    assert_eq!(machine.names("."), "big.bmp big.pdf bomb.bmp text tree");
}

#[test]
fn oversized_arguments_are_refused_before_anything_starts() {
    let machine = Machine::new();
    // It need only exist, since it is not to be started.
    let browser = machine.script(
        if cfg!(windows) {
            "../chrome.exe"
        } else {
            "../chrome"
        },
        r#"touch "$0.ran""#,
    );
    let mut machine = machine.with("LONGARM_CHROME", browser.to_str().unwrap());
    let chat = start_capped(&mut machine, "full");
    let long = "x".repeat(4 << 20);
    let agent = |name: &str, prompt: &str| json!({ "agent_id": name, "prompt": prompt });
    let upload = json!({ "action": "upload", "ref": "e1", "text": "file\n".repeat(21) });
    for (limit, tool, arguments) in [
        ("4096", "file_read", json!({ "path": long })),
        (
            "64",
            "shell_run",
            json!({ "command": "true", "shell_name": long }),
        ),
        (
            "size limit",
            "shell_run",
            json!({ "command": "true", "until": "((x{999}){999}){999}" }),
        ),
        (
            "50",
            "browser_act",
            json!({ "steps": vec![json!({ "action": "reload" }); 51] }),
        ),
        ("20", "browser_act", json!({ "steps": [upload] })),
        (
            "3",
            "subagent_run",
            json!({ "agents": (["a", "b", "c", "d"].map(|name| agent(name, "hi"))) }),
        ),
        (
            "64",
            "subagent_run",
            json!({ "agents": [agent(&long, "hi")] }),
        ),
        (
            "49000",
            "subagent_run",
            json!({ "agents": [agent("a", &long)] }),
        ),
        ("10", "subagent_result", json!({ "turn_ids": vec![1; 11] })),
    ] {
        assert_names_limit(&chat, limit, tool, arguments);
    }
    assert!(!machine.has("../chrome.ran"));
}

#[test]
fn an_oversized_request_is_refused() {
    let mut machine = Machine::new();
    let chat = start_capped(&mut machine, "full");
    let long = "x".repeat(4 << 20);
    assert_eq!(
        chat.begin(
            "file_write",
            json!({ "path": "new", "content": long.repeat(4) })
        )
        .receive()
        .status,
        413
    );
    assert_eq!(
        request(
            "POST",
            &format!("{}/oauth/register", machine.remote_base()),
            &[],
            &long[..17_000]
        )
        .status,
        413
    );
}

#[test]
fn an_oversized_message_from_the_owner_is_refused() {
    let (machine, chat) = Machine::started("full");
    chat.call("shell_list", json!({}));
    assert_has(&machine.cli_error(&["say", &"x".repeat(8001)]), "8000");
}

#[cfg(target_os = "linux")]
#[test]
fn oversized_desktop_input_is_refused() {
    let mut machine = Machine::new();
    let _display = display::Display::bare(&mut machine, "640x480");
    let chat = start_capped(&mut machine, "full");
    let long = "x".repeat(4 << 20);
    let point = json!({ "x": 1, "y": 1 });
    let action = |action: Value| json!({ "actions": [action] });
    for (limit, tool, arguments) in [
        (
            "50",
            "computer_input",
            json!({ "actions": vec![json!({ "type": "screenshot" }); 51] }),
        ),
        (
            "5000",
            "computer_input",
            action(json!({ "type": "type", "text": long })),
        ),
        (
            "200",
            "computer_input",
            action(json!({ "type": "drag", "path": vec![point; 201] })),
        ),
        (
            "20000",
            "computer_input",
            action(json!({ "type": "scroll", "x": 1, "y": 1, "scroll_y": 20_001 })),
        ),
        (
            "6",
            "computer_input",
            action(json!({ "type": "keypress", "keys": ["a+b+c+d+e+f+g"] })),
        ),
        ("1.0 MiB", "clipboard", json!({ "text": long })),
    ] {
        assert_names_limit(&chat, limit, tool, arguments);
    }
}

#[test]
fn a_full_queue_of_requests_refuses_more() {
    let mut machine = Machine::new().with("LONGARM_MAX_WAIT_MS", "0");
    let chat = start_capped(&mut machine, "approval = 'changes'");
    let write = |number: usize| json!({ "path": number.to_string(), "content": "" });
    for number in 0..64 {
        chat.refused("APPROVAL_PENDING", "file_write", write(number));
    }
    chat.refused("LIMIT_EXCEEDED", "file_write", write(64));
}

#[test]
fn a_full_queue_of_messages_refuses_more() {
    let mut machine = Machine::new();
    start_capped(&mut machine, "balanced").call("shell_list", json!({}));
    for _ in 0..32 {
        machine.cli(&["say", "hello"]);
    }
    assert_has(&machine.cli_error(&["say", "hello"]), "32");
}

#[test]
fn idle_chats_make_way_for_new_ones() {
    let mut machine = Machine::new();
    start_capped(&mut machine, "balanced");
    for number in 0..300 {
        machine
            .chat(&number.to_string())
            .call("shell_list", json!({}));
    }
    assert_has(&machine.cli(&["status"]), "chats: 256,");
}
