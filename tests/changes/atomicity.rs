//! A change lands whole or not at all, whatever else happens meanwhile.

use std::fs;

use super::edit;
use crate::support::*;

#[test]
fn parallel_edits_from_many_chats_all_land() {
    let mut machine = Machine::new();
    machine.write(
        "list",
        (0..32)
            .map(|number| format!("<{number}> todo\n"))
            .collect::<String>(),
    );
    machine.start("balanced");
    let tick = |number| {
        machine.chat(&format!("c{number}")).begin(
            "file_edit",
            edit("list", &format!("<{number}> todo"), "done"),
        )
    };
    let calls: Vec<_> = (0..32).map(tick).collect();
    for mut call in calls {
        assert_eq!(call.answer().error, None);
    }
    assert_eq!(machine.read("list"), "done\n".repeat(32));
}

#[test]
fn a_kill_in_mid_commit_leaves_all_or_nothing() {
    let mut machine = Machine::new();
    let names: Vec<String> = (0..150).map(|number| format!("f{number}")).collect();
    let sections: Vec<String> = names
        .iter()
        .map(|name| format!("*** Update File: {name}\n@@\n-old\n+new"))
        .collect();
    for sign in [".new", ".old"] {
        for name in &names {
            machine.write(name, "old\n");
        }
        let _call = machine
            .start("full")
            .begin("apply_patch", patch(&[&sections.join("\n")]));
        let is_named = |entry: fs::DirEntry| entry.file_name().to_string_lossy().ends_with(sign);
        let is_done =
            || fs::read(machine.work.join("f99")).is_ok_and(|content| content == b"new\n");
        until("the commit is under way", || {
            fs::read_dir(&machine.work).unwrap().flatten().any(is_named) || is_done()
        });
        machine.kill();
        machine.start("full");
        let first = machine.read("f0");
        assert!(["old\n", "new\n"].contains(&first.as_str()), "{first}");
        for name in &names {
            assert_eq!(machine.read(name), first, "{name}");
        }
        assert_eq!(machine.names(".").split(' ').count(), names.len());
        machine.stop();
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_changes_nothing() {
    let mut machine = Machine::new();
    let mut command = machine.command("unshare");
    let script = r#"mount -t tmpfs -o size=256k none "$PWD"; echo old > "$PWD/small"; exec "$@""#;
    command.args(["-Urm", "sh", "-c", script, "sh", &binary()]);
    let chat = machine.start_with(command, "full");
    let both = patch(&[
        "*** Update File: small",
        "@@",
        "-old",
        "+new",
        "*** Add File: too/big",
        &format!("+{}", "x".repeat(300_000)),
    ]);
    assert_has(
        &chat.refused("FAILED", "apply_patch", both),
        "Nothing was changed",
    );
    assert_eq!(chat.output("ls -A; cat small"), "small\nold");
}

#[test]
fn an_attachment_is_saved_whole_or_not_at_all() {
    let site = http::site(|path| {
        let response = match path {
            "/moved" => "302 Found\r\nLocation: /file\r\nContent-Length: 0\r\n\r\n",
            "/file" => "200 OK\r\nContent-Length: 4\r\n\r\n\0a\r\n",
            "/torn" => "200 OK\r\nContent-Length: 99\r\n\r\npart",
            "/huge" => "200 OK\r\nContent-Length: 999999999\r\n\r\n",
            _ => "404 Not Found\r\nContent-Length: 0\r\n\r\n",
        };
        format!("HTTP/1.1 {response}").into()
    });
    let (machine, chat) = Machine::started("balanced");
    let save = |url: String| {
        json!({
            "path": "in/file",
            "file": { "download_url": url, "file_id": "f1", "extra": 1 },
        })
    };
    let own_port = format!("http://127.0.0.1:{}/healthz", machine.port);
    for (code, url) in [
        ("FAILED", format!("{site}/torn")),
        ("LIMIT_EXCEEDED", format!("{site}/huge")),
        ("FAILED", format!("{site}/gone")),
        ("PERMISSION_DENIED", own_port),
        ("INVALID_ARGUMENT", "file:///nowhere".into()),
    ] {
        chat.refused(code, "file_write", save(url));
    }
    assert_eq!(machine.tree(), "");
    chat.call("file_write", save(format!("{site}/moved")));
    assert_eq!(machine.read("in/file"), "\0a\r\n");
}
