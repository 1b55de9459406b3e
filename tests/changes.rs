//! Changing files: only what was asked, all or nothing, and undoably.

mod atomicity;
mod undo;

use std::fs;

use crate::support::*;

fn edit(path: &str, old: &str, new: &str) -> Value {
    json!({ "path": path, "old_text": old, "new_text": new })
}

#[test]
fn every_tool_keeps_a_files_text_format() {
    type Encode = fn(&str) -> Vec<u8>;
    let formats: [Encode; 5] = [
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
    let (machine, chat) = Machine::started("balanced");
    for encode in formats {
        let path = machine.write("file", encode("one\nun café très chaud\nthree\n"));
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
            assert_eq!(fs::read(&path).unwrap(), encode(expected), "{tool}");
            assert_eq!(
                chat.call("file_read", json!({ "path": "file" })).body,
                expected
            );
        }
    }
}

#[test]
fn each_line_of_a_mixed_file_keeps_its_own_ending() {
    let (machine, chat) = Machine::started("balanced");
    machine.write("mixed", "a\r\nb\nc\r\nd");
    chat.call("file_edit", edit("mixed", "a\nb\nc\nd", "A\nB\nC\nD"));
    assert_eq!(machine.read("mixed"), "A\r\nB\nC\r\nD");
}

#[cfg(unix)]
#[test]
fn an_edit_keeps_a_files_metadata() {
    use std::os::unix::fs::MetadataExt;
    let mut machine = Machine::new();
    let plain = machine.write("plain", "old");
    let twin = machine.write("twin", "old");
    machine.sh(
        "chmod 751 plain; chown 1234:4321 plain 2>/dev/null || true; ln twin twin2; \
        ln -s \"$PWD/plain\" alias",
    );
    rustix::fs::setxattr(&plain, "user.tag", b"kept", rustix::fs::XattrFlags::empty()).unwrap();
    let identity = |metadata: fs::Metadata| (metadata.mode(), metadata.uid(), metadata.gid());
    let before = identity(plain.metadata().unwrap());
    let inode = twin.metadata().unwrap().ino();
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
fn bad_input_changes_nothing() {
    let mut machine = Machine::new();
    machine.write("dir/file", "let total = price * count;\naaa\n");
    machine.write("binary", b"\0\x01old");
    machine.write("latin", b"old caf\xe9\n");
    let before = machine.tree();
    let chat = machine.start("full");
    let manage = |action: &str, path: &str, to: Option<&str>| {
        json!({
            "action": action,
            "path": path,
            "to": to,
        })
    };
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
}

#[test]
fn a_file_too_big_to_edit_is_refused() {
    let (machine, chat) = Machine::started("full");
    machine.resize("huge", 65 << 20);
    chat.refused("LIMIT_EXCEEDED", "file_edit", edit("huge", "a", "b"));
}

#[cfg(unix)]
#[test]
fn a_path_that_leads_to_no_regular_file_is_refused() {
    let mut machine = Machine::new();
    machine.sh("mkfifo pipe; ln -s loop loop");
    let before = machine.tree();
    let chat = machine.start("full");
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

#[cfg(unix)]
#[test]
fn no_link_swapped_in_leads_out_of_the_allowed_folders() {
    use std::sync::atomic::{AtomicBool, Ordering};
    let mut machine = Machine::new();
    machine.write("dir/secret", "inside");
    machine.write("../outside/secret", "hidden");
    machine.sh("ln -s ../outside link");
    let chat = machine.start("balanced");
    let done = AtomicBool::new(false);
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
