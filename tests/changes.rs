//! Changing files: only what was asked, all or nothing, and undoably.

use std::fs;

use crate::support::*;

fn edit(path: &str, old: &str, new: &str) -> Value {
    json!({ "path": path, "old_text": old, "new_text": new })
}

#[test]
fn every_tool_keeps_a_files_form() {
    type Form = fn(&str) -> Vec<u8>;
    let forms: [Form; 5] = [
        |text| text.replace('\n', "\r\n").into(),
        |text| format!("\u{feff}{text}").into(),
        |text| text.chars().map(|letter| letter as u8).collect(),
        |text| {
            format!("\u{feff}{text}")
                .replace('\n', "\r\n")
                .encode_utf16()
                .flat_map(u16::to_le_bytes)
                .collect()
        },
        |text| {
            format!("\u{feff}{text}")
                .encode_utf16()
                .flat_map(u16::to_be_bytes)
                .collect()
        },
    ];
    let mut machine = Machine::new();
    let chat = machine.start("balanced");
    for form in forms {
        let path = machine.write("file", form("one\nun café très chaud\nthree\n"));
        for (tool, arguments, expected) in [
            (
                "file_edit",
                edit("file", "one\nun café", "1\n2\nun thé"),
                "1\n2\nun thé très chaud\nthree\n",
            ),
            (
                "apply_patch",
                patch(&["*** Update File: file", "@@", "-1", "+à", " 2"]),
                "à\n2\nun thé très chaud\nthree\n",
            ),
            (
                "file_write",
                json!({ "path": "file", "content": "été\n", "append": true }),
                "à\n2\nun thé très chaud\nthree\nété\n",
            ),
            (
                "file_write",
                json!({ "path": "file", "content": "le café est prêt\n" }),
                "le café est prêt\n",
            ),
        ] {
            chat.call(tool, arguments);
            assert_eq!(fs::read(&path).unwrap(), form(expected), "{tool}");
            assert_eq!(
                chat.call("file_read", json!({ "path": "file" })).body,
                expected
            );
        }
    }
    machine.write("mixed", "a\r\nb\nc\r\nd");
    chat.call("file_edit", edit("mixed", "a\nb\nc\nd", "A\nB\nC\nD"));
    assert_eq!(machine.read("mixed"), "A\r\nB\nC\r\nD");
}

#[cfg(unix)]
#[test]
fn mode_owner_attributes_and_links_stay() {
    use std::os::unix::fs::MetadataExt;
    let mut machine = Machine::new();
    let (plain, twin) = (machine.write("plain", "old"), machine.write("twin", "old"));
    machine.sh("chmod 751 plain; chown 1234:4321 plain 2>/dev/null || true; ln twin twin2; ln -s \"$PWD/plain\" alias");
    rustix::fs::setxattr(&plain, "user.tag", b"kept", rustix::fs::XattrFlags::empty()).unwrap();
    let identity = |metadata: fs::Metadata| (metadata.mode(), metadata.uid(), metadata.gid());
    let (before, inode) = (
        identity(plain.metadata().unwrap()),
        twin.metadata().unwrap().ino(),
    );
    let chat = machine.start("balanced");
    for name in ["alias", "twin"] {
        chat.call("file_edit", edit(name, "old", "new"));
    }
    assert_eq!(
        [machine.read("plain"), machine.read("twin2")],
        ["new", "new"]
    );
    assert_eq!(
        (
            identity(plain.metadata().unwrap()),
            twin.metadata().unwrap().ino()
        ),
        (before, inode)
    );
    assert_eq!(
        rustix::fs::getxattr(&plain, "user.tag", &mut [0; 8][..]),
        Ok(4)
    );
    assert!(machine.work.join("alias").is_symlink());
}

#[test]
fn bad_input_gets_its_error_and_changes_nothing() {
    let mut machine = Machine::new();
    machine.write("dir/file", "let total = price * count;\naaa\n");
    machine.write("binary", b"\0\x01old");
    machine.write("latin", b"old caf\xe9\n");
    let (before, chat) = (machine.tree(), machine.start("full"));
    let manage = |action: &str, path: &str, to: Option<&str>| json!({ "action": action, "path": path, "to": to });
    for (code, tool, arguments, expected) in [
        (
            "NOT_FOUND",
            "file_edit",
            edit("dir/file", "total = price * amount", "x"),
            "1: let total = price * count;",
        ),
        (
            "NOT_FOUND",
            "file_edit",
            edit("dir/fiel", "a", "b"),
            "Did you mean",
        ),
        (
            "CONFLICT",
            "file_edit",
            edit("dir/file", "aa", "b"),
            "2 times",
        ),
        (
            "INVALID_ARGUMENT",
            "file_edit",
            edit("dir/file", "", "b"),
            "empty",
        ),
        (
            "INVALID_ARGUMENT",
            "file_edit",
            edit("binary", "old", "b"),
            "binary",
        ),
        (
            "INVALID_ARGUMENT",
            "file_edit",
            edit("latin", "old", "界"),
            "cannot hold",
        ),
        (
            "INVALID_ARGUMENT",
            "file_write",
            json!({ "path": "dir", "content": "" }),
            "folder",
        ),
        (
            "INVALID_ARGUMENT",
            "file_write",
            json!({ "path": "binary/x", "content": "" }),
            "is a file",
        ),
        (
            "INVALID_ARGUMENT",
            "file_write",
            json!({ "path": "a\0", "content": "" }),
            "NUL",
        ),
        (
            "INVALID_ARGUMENT",
            "file_write",
            json!({ "path": "new", "content": "!", "base64": true }),
            "base64",
        ),
        (
            "INVALID_ARGUMENT",
            "file_manage",
            manage("move", "dir", Some("dir/inner")),
            "itself",
        ),
        (
            "CONFLICT",
            "file_manage",
            manage("copy", "latin", Some("binary")),
            "overwrite=true",
        ),
        (
            "INVALID_ARGUMENT",
            "file_manage",
            manage("delete", "", None),
            "empty",
        ),
        (
            "CONFLICT",
            "file_manage",
            manage("delete", "dir", None),
            "recursive=true",
        ),
        (
            "PERMISSION_DENIED",
            "file_manage",
            json!({ "action": "delete", "path": ".", "recursive": true }),
            "workspace",
        ),
        (
            "PERMISSION_DENIED",
            "file_manage",
            manage("move", "..", Some("../../longarm-moved")),
            "Longarm itself",
        ),
        (
            "NOT_FOUND",
            "apply_patch",
            patch(&["*** Add File: new", "+x", "*** Delete File: missing"]),
            "missing",
        ),
        (
            "INVALID_ARGUMENT",
            "apply_patch",
            patch(&["*** Add File: new", "+x", "oops"]),
            "line 4",
        ),
        ("NOT_FOUND", "file_undo", json!({}), "no change"),
    ] {
        assert_has(&chat.refused(code, tool, arguments), expected);
    }
    assert_eq!(machine.tree(), before);
    machine.resize("huge", 65 << 20);
    chat.refused("LIMIT_EXCEEDED", "file_edit", edit("huge", "a", "b"));
}

#[cfg(unix)]
#[test]
fn a_pipe_and_a_loop_of_links_get_their_errors() {
    let mut machine = Machine::new();
    machine.sh("mkfifo pipe; ln -s loop loop");
    let (before, chat) = (machine.tree(), machine.start("full"));
    for (tool, arguments, expected) in [
        ("file_edit", edit("pipe", "a", "b"), "pipe"),
        ("file_edit", edit("loop", "a", "b"), "loop"),
        (
            "file_manage",
            json!({ "action": "copy", "path": "pipe", "to": "new" }),
            "pipe",
        ),
    ] {
        assert_has(&chat.refused("INVALID_ARGUMENT", tool, arguments), expected);
    }
    assert_eq!(machine.tree(), before);
}

#[test]
fn repeated_undos_step_back_through_every_kind_of_change() {
    let mut machine = Machine::new();
    machine.make_folder("dir/empty");
    machine.write("dir/a", "a\n");
    machine.write("other/b", "b\n");
    #[cfg(unix)]
    machine.sh("chmod 700 dir dir/a; ln -s a dir/link");
    // The other systems refuse a name that is not Unicode.
    #[cfg(target_os = "linux")]
    machine.sh(r#"echo x > "dir/$(printf '\377')""#);
    let chat = machine.start("balanced");
    let mut trees = Vec::new();
    for (tool, arguments) in [
        (
            "file_manage",
            json!({ "action": "copy", "path": "dir/", "to": "-copy/файл 界" }),
        ),
        (
            "file_manage",
            json!({ "action": "move", "path": "dir", "to": "other", "overwrite": true }),
        ),
        (
            "file_manage",
            json!({ "action": "move", "path": "other/a", "to": "deep/er/a" }),
        ),
        (
            "file_write",
            json!({ "path": "deep/er/a", "content": "AAEC", "base64": true }),
        ),
        (
            "apply_patch",
            patch(&[
                "*** Delete File: deep/er/a",
                "*** Add File: deep/er/a/b",
                "+b",
            ]),
        ),
        (
            "file_manage",
            json!({ "action": "mkdir", "path": "made/here" }),
        ),
        (
            "file_manage",
            json!({ "action": "delete", "path": "other", "recursive": true }),
        ),
    ] {
        trees.push(machine.tree());
        chat.call(tool, arguments);
    }
    for tree in trees.into_iter().rev() {
        chat.call("file_undo", json!({}));
        assert_eq!(machine.tree(), tree);
    }
}

#[test]
fn undo_spares_later_work_and_needs_no_server() {
    let mut machine = Machine::new();
    let chat = machine.start("balanced");
    let made = chat
        .call("file_write", json!({ "path": "dir/mine", "content": "1" }))
        .number("change");
    machine
        .chat("other")
        .refused("NOT_FOUND", "file_undo", json!({}));
    machine.write("dir/theirs", "later");
    machine.write("dir/mine", "2");
    chat.refused("CONFLICT", "file_undo", json!({ "change": made }));
    machine.write("dir/mine", "1");
    machine.stop();
    assert_has(&machine.cli(&["undo"]), &format!("Undid change {made}"));
    assert!(!machine.has("dir/mine") && machine.has("dir/theirs"));
    machine.start("balanced");
    machine.cli(&["undo", &(made + 1).to_string()]);
    assert_eq!(machine.read("dir/mine"), "1");
}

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
    (0..32)
        .map(tick)
        .collect::<Vec<_>>()
        .iter_mut()
        .for_each(|call| assert_eq!(call.answer().error, None));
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
        names
            .iter()
            .for_each(|name| drop(machine.write(name, "old\n")));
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
        names
            .iter()
            .for_each(|name| assert_eq!(machine.read(name), first, "{name}"));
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

#[cfg(unix)]
#[test]
fn no_link_swapped_in_leads_out_of_the_allowed_folders() {
    use std::sync::atomic::{AtomicBool, Ordering};
    let mut machine = Machine::new();
    machine.write("dir/secret", "inside");
    machine.write("../outside/secret", "hidden");
    machine.sh("ln -s ../outside link");
    let (chat, done) = (machine.start("balanced"), AtomicBool::new(false));
    let texts: Vec<String> = std::thread::scope(|scope| {
        scope.spawn(|| {
            let folder = fs::File::open(&machine.work).unwrap();
            while !done.load(Ordering::Relaxed) {
                rustix::fs::renameat_with(
                    &folder,
                    "dir",
                    &folder,
                    "link",
                    rustix::fs::RenameFlags::EXCHANGE,
                )
                .unwrap();
            }
        });
        let calls = [
            ("file_read", json!({ "path": "dir/secret" })),
            ("file_search", json!({ "query": "idde" })),
            ("file_write", json!({ "path": "dir/new", "content": "x" })),
        ];
        let texts = calls
            .iter()
            .cycle()
            .take(300)
            .map(|(tool, arguments)| chat.begin(tool, arguments.clone()).receive().body)
            .collect();
        done.store(true, Ordering::Relaxed);
        texts
    });
    assert!(!texts.concat().contains("hidden"));
    assert_eq!(machine.names("../outside"), "secret");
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
    let mut machine = Machine::new();
    let chat = machine.start("balanced");
    let save = |url: String| json!({ "path": "in/file", "file": { "download_url": url, "file_id": "f1", "extra": 1 } });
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
