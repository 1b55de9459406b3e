//! Edits that lose no one's work, and paths and patches as models write them.

use std::fs;
use std::io::Write;

use crate::support::*;

fn write(path: &str, content: &str) -> Value {
    json!({ "path": path, "content": content })
}

fn append(path: &str, content: &str) -> Value {
    json!({ "path": path, "content": content, "append": true })
}

/// A chat has read `file`, and then someone else has added a line.
fn with_unseen_change() -> (Machine, Chat) {
    let (machine, chat) = Machine::started("balanced");
    machine.write("file", "one\n");
    chat.call("file_read", json!({ "path": "file" }));
    machine.write("file", "one\ntheirs\n");
    (machine, chat)
}

#[test]
fn a_program_goes_on_writing_after_an_append_and_its_undo() {
    let (machine, chat) = Machine::started("balanced");
    let path = machine.write("log", "one\n");
    let mut log = fs::File::options().append(true).open(path).unwrap();
    chat.call("file_write", append("log", "kept\n"));
    log.write_all(b"two\n").unwrap();
    chat.call("file_write", append("log", "undone\n"));
    chat.call("file_undo", json!({}));
    log.write_all(b"three\n").unwrap();
    assert_eq!(machine.read("log"), "one\nkept\ntwo\nthree\n");
    assert_eq!(machine.names("."), "log");
}

#[test]
fn overwriting_an_unseen_change_is_refused_once() {
    for (tool, arguments) in [
        ("file_write", write("file", "mine\n")),
        ("apply_patch", patch(&["*** Add File: file", "+mine"])),
        (
            "file_manage",
            json!({ "action": "move", "path": "other", "to": "file", "overwrite": true }),
        ),
    ] {
        let (machine, chat) = with_unseen_change();
        machine.write("other", "mine\n");
        assert_has(
            &chat.refused("CONFLICT", tool, arguments.clone()),
            "+theirs",
        );
        assert_eq!(machine.read("file"), "one\ntheirs\n");
        chat.call(tool, arguments);
        assert_eq!(machine.read("file"), "mine\n");
    }
}

#[test]
fn an_edit_elsewhere_in_the_file_does_not_hide_an_unseen_change() {
    let (_machine, chat) = with_unseen_change();
    chat.call(
        "file_edit",
        json!({ "path": "file", "old_text": "one", "new_text": "1" }),
    );
    chat.refused("CONFLICT", "file_write", write("file", "1\n"));
}

#[test]
fn a_chats_own_changes_are_no_conflict() {
    let (machine, chat) = with_unseen_change();
    chat.call("file_read", json!({ "path": "file" }));
    for (tool, arguments) in [
        ("file_write", append("file", "more\n")),
        (
            "apply_patch",
            patch(&["*** Update File: file", "-one", "+1"]),
        ),
        ("file_undo", json!({})),
    ] {
        chat.call(tool, arguments);
        chat.call("file_write", write("file", "one\n"));
    }
    machine
        .chat("other")
        .call("file_write", write("file", "unread\n"));
    assert_eq!(machine.read("file"), "unread\n");
}

#[test]
fn a_git_diff_applies() {
    let (machine, chat) = Machine::started("balanced");
    machine.write("old", "a\nb\n");
    machine.write("gone", "x\n");
    let diff = [
        "```diff",
        "diff --git a/old b/dir/moved",
        "rename from old",
        "rename to dir/moved",
        "--- a/old",
        "+++ b/dir/moved",
        "@@ -2 +2 @@ a",
        "-b",
        "+c",
        "diff --git a/gone b/gone",
        "deleted file mode 100644",
        "--- a/gone",
        "+++ /dev/null",
        "@@ -1 +0,0 @@",
        "-x",
        "--- /dev/null",
        "+++ b/made",
        "@@ -0,0 +1 @@",
        "+y",
        "\\ No newline at end of file",
        "```",
    ];
    chat.call("apply_patch", json!({ "patch": diff.join("\n") }));
    assert_eq!(machine.names("."), "dir made");
    assert_eq!(
        [machine.read("dir/moved"), machine.read("made")],
        ["a\nc\n", "y"]
    );
}

#[test]
fn the_misses_of_every_file_are_reported() {
    let (machine, chat) = Machine::started("balanced");
    machine.write("first", "a\n");
    let lines = [
        "*** Update File: first",
        "-x",
        "*** Update File: second",
        "-y",
    ];
    let refusal = chat.refused("NOT_FOUND", "apply_patch", patch(&lines));
    assert_has(&refusal, "chunk 1 of");
    assert_has(&refusal, "second does not exist");
}

#[test]
fn a_read_agrees_with_an_edit_about_a_stray_byte() {
    let (machine, chat) = Machine::started("balanced");
    let filler = "x\n".repeat(50_000);
    let with = |first: &[u8]| [first, filler.as_bytes(), "Zoë\n".as_bytes()].concat();
    let path = machine.write("file", with(b"# \xa9 2009\n"));
    let read = chat.call("file_read", json!({ "path": "file", "lines": 1 }));
    assert_eq!(read.body, "# \u{fffd} 2009\n");
    let lines = ["*** Update File: file", "-# \u{fffd} 2009", "+# \u{fffd} é"];
    chat.call("apply_patch", patch(&lines));
    assert_eq!(fs::read(path).unwrap(), with(b"# \xa9 \xc3\xa9\n"));
}

#[test]
fn a_path_is_understood_or_refused() {
    let (machine, chat) = Machine::started("balanced");
    let url = url::Url::from_file_path(machine.work.join("a b")).unwrap();
    for path in [url.as_str(), "$PWD/c", " \"d\" "] {
        chat.call("file_write", write(path, "x"));
    }
    for path in ["e/", "$TMPDIR/e", "https://example.com/e"] {
        chat.refused("INVALID_ARGUMENT", "file_write", write(path, "x"));
    }
    chat.call(
        "file_manage",
        json!({ "action": "move", "path": "c", "to": "into/" }),
    );
    assert_eq!(machine.names("."), "a b d into");
    assert_eq!(machine.names("into"), "c");
}

#[test]
fn a_diff_deletes_a_file_only_if_it_lists_what_that_holds() {
    let (machine, chat) = Machine::started("balanced");
    machine.write("x", "\u{feff}real\r\nmore\r\n");
    let diff = |lines: &str| json!({ "patch": format!("--- a/x\n+++ /dev/null\n@@\n{lines}") });
    for lines in ["-zzz", "-real"] {
        chat.refused("NOT_FOUND", "apply_patch", diff(lines));
    }
    chat.call("apply_patch", diff("-real\n-more"));
    assert!(!machine.has("x"));
}

#[cfg(unix)]
#[test]
fn a_file_too_big_to_undo_keeps_its_mode_and_may_be_read_only() {
    let (machine, chat) = Machine::started("approval = 'never'\nsandbox = 'off'");
    for name in ["private", "locked"] {
        machine.resize(name, 257 << 20);
    }
    machine.sh("chmod 600 private; chmod 444 locked; ln private link");
    let answer = chat.call("file_write", write("private", "new"));
    assert_has(&answer.text, "hard links");
    assert_eq!(machine.read("private"), "new");
    assert_eq!(machine.sh("ls -l private | cut -c1-10"), "-rw-------");
    // Root may write to any file.
    if !rustix::process::geteuid().is_root() {
        chat.refused("PERMISSION_DENIED", "file_write", write("locked", "new"));
    }
}
