//! The main job, with the system's usual shell, and paths as the system has them.

use std::fs;

use crate::client::*;

#[test]
fn a_project_is_opened_searched_patched_run_and_undone() {
    let mut client = Client::start(if cfg!(windows) { "full" } else { "balanced" }, chosen_powershell());
    let file = client.work.join("notes.txt");
    fs::write(&file, "one\r\ntwö\r\n").unwrap();
    assert_has(&client.call("project_open", json!({})), "notes.txt");
    assert_has(&client.call("file_search", json!({ "query": "twö" })), "notes.txt:2:twö");
    let patch = "*** Begin Patch\n*** Update File: notes.txt\n-twö\n+thrée\n*** Add File: a/b.txt\n+new\n*** End Patch";
    assert_has(&client.call("apply_patch", json!({ "patch": patch })), "change=1");
    assert_eq!(fs::read_to_string(&file).unwrap(), "one\r\nthrée\r\n");
    assert_eq!(client.run("cat notes.txt; cd a", 0), "one\nthrée");
    assert_eq!(client.run("cat b.txt; cd ..", 0), "new");
    assert_has(&client.cli(&["restart"]), "Restarted");
    assert_has(&client.call("file_undo", json!({})), "change=2");
    assert_eq!(
        (fs::read_to_string(&file).unwrap(), client.work.join("a").exists()),
        ("one\r\ntwö\r\n".to_owned(), false)
    );
    assert_has(&client.call("file_read", json!({ "path": "../state/server.json" })), "PERMISSION_DENIED");
    assert_has(&client.cli(&["logs"]), "Local URL");
}

#[test]
fn a_long_path_works() {
    let (mut client, path) = (Client::start("balanced", None), format!("{}file.txt", "a long folder name/".repeat(20)));
    assert_has(&client.call("file_write", json!({ "path": path, "content": "far" })), "change=1");
    assert_has(
        &client.call("file_edit", json!({ "path": path, "old_text": "far", "new_text": "farther" })),
        "change=2",
    );
    assert_has(&client.call("file_search", json!({ "query": "farther" })), "file.txt:1:farther");
}

#[cfg(any(windows, target_os = "macos"))]
#[test]
fn letter_case_neither_hides_a_file_nor_slips_past_a_rule() {
    let mut client = Client::start("balanced", None);
    fs::create_dir(client.work.join(".ssh")).unwrap();
    for name in ["Plain.txt", ".ssh/id"] {
        fs::write(client.work.join(name), "content").unwrap();
    }
    let shouted = client.work.join("plain.txt").to_str().unwrap().to_uppercase();
    assert_has(&client.call("file_read", json!({ "path": shouted })), "content");
    assert_has(&client.call("file_read", json!({ "path": ".SSH/id" })), "PERMISSION_DENIED");
}

#[cfg(windows)]
#[test]
fn windows_spellings_are_taken_or_refused_and_a_brief_lock_is_waited_out() {
    use std::os::windows::fs::OpenOptionsExt;
    let mut client = Client::start("balanced", None);
    let file = client.work.join("a.txt");
    fs::write(&file, "content").unwrap();
    let whole = file.to_str().unwrap();
    for path in [whole.replace('\\', "/"), format!(r"\\?\{whole}"), r".\b\..\a.txt".to_owned()] {
        assert_has(&client.call("file_read", json!({ "path": path })), "content");
    }
    for path in ["a.txt:stream", "NUL", "com1.log", "a.txt.", "C:a.txt", r"\\.\pipe\a"] {
        assert_has(&client.call("file_write", json!({ "path": path, "content": "" })), "INVALID_ARGUMENT");
    }
    let lock = fs::File::options().read(true).share_mode(0).open(&file).unwrap();
    // A moment's hold is what is being tested.
    std::thread::spawn(move || (std::thread::sleep(std::time::Duration::from_millis(200)), drop(lock)));
    assert_has(
        &client.call("file_edit", json!({ "path": "a.txt", "old_text": "content", "new_text": "new" })),
        "change=1",
    );
}
