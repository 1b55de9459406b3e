//! Paths as each system has them.

use crate::support::*;

#[test]
fn a_long_path_works() {
    let (_machine, chat) = Machine::started("balanced");
    let path = format!("{}file.txt", "a long folder name/".repeat(20));
    chat.call("file_write", json!({ "path": path, "content": "far" }));
    chat.call(
        "file_edit",
        json!({ "path": path, "old_text": "far", "new_text": "farther" }),
    );
    assert_has(
        &chat.call("file_search", json!({ "query": "farther" })).body,
        "file.txt:1:farther",
    );
}

#[cfg(any(windows, target_os = "macos"))]
#[test]
fn letter_case_neither_hides_a_file_nor_slips_past_a_rule() {
    let mut machine = Machine::new();
    machine.write("Plain.txt", "content");
    machine.write(".ssh/id", "content");
    let chat = machine.start("balanced");
    let shouted = machine
        .work
        .join("plain.txt")
        .to_str()
        .unwrap()
        .to_uppercase();
    assert_eq!(
        chat.call("file_read", json!({ "path": shouted })).body,
        "content"
    );
    chat.refused(
        "PERMISSION_DENIED",
        "file_read",
        json!({ "path": ".SSH/id" }),
    );
}

#[cfg(windows)]
#[test]
fn the_usual_windows_spellings_are_taken() {
    let mut machine = Machine::new();
    let file = machine.write("a.txt", "content");
    let chat = machine.start("balanced");
    let whole = file.to_str().unwrap();
    for path in [
        whole.replace('\\', "/"),
        format!(r"\\?\{whole}"),
        r".\b\..\a.txt".to_owned(),
    ] {
        assert_eq!(
            chat.call("file_read", json!({ "path": path })).body,
            "content"
        );
    }
}

#[cfg(windows)]
#[test]
fn windows_spellings_that_name_no_plain_file_are_refused() {
    let (machine, chat) = Machine::started("balanced");
    machine.write("a.txt", "content");
    for path in [
        "a.txt:stream",
        "NUL",
        "com1.log",
        "a.txt.",
        "C:a.txt",
        r"\\.\pipe\a",
    ] {
        chat.refused(
            "INVALID_ARGUMENT",
            "file_write",
            json!({ "path": path, "content": "" }),
        );
    }
}

#[cfg(windows)]
#[test]
fn a_brief_lock_is_waited_out() {
    use std::os::windows::fs::OpenOptionsExt;
    let mut machine = Machine::new();
    let file = machine.write("a.txt", "content");
    let chat = machine.start("balanced");
    let lock = std::fs::File::options()
        .read(true)
        .share_mode(0)
        .open(&file)
        .unwrap();
    std::thread::spawn(move || {
        // A moment's hold is what is being tested.
        std::thread::sleep(std::time::Duration::from_millis(200));
        drop(lock);
    });
    chat.call(
        "file_edit",
        json!({ "path": "a.txt", "old_text": "content", "new_text": "new" }),
    );
    assert_eq!(machine.read("a.txt"), "new");
}
