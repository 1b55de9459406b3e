//! Whatever a command changes in the project is a change that can be shown and undone.

#[cfg(unix)]
mod coverage;
#[cfg(unix)]
mod random;
#[cfg(unix)]
mod writers;

use crate::support::chat::Answer;
use crate::support::dialect::{append, await_file, pick};
use crate::support::*;

fn undo(chat: &Chat, change: u64) -> Answer {
    chat.call("file_undo", json!({ "change": change }))
}

#[test]
fn a_commands_change_is_named_audited_and_undone() {
    let (machine, chat) = Machine::started(BALANCED);
    machine.write("src/deep/a.txt", "a\n");
    machine.write("keep.txt", "one\n");
    machine.make_folder("src/empty");
    let before = machine.tree();
    let remove = pick("rm -rf src", "Remove-Item -Recurse src");
    let answer = chat.run(&format!(
        "{remove}; {}; echo done",
        append("two", "keep.txt")
    ));
    assert_eq!(answer.done(0), "done");
    assert_has_all(&answer.text, &["M keep.txt", &native("D src/deep/a.txt")]);
    let outcome = machine.audit().pop().unwrap()["outcome"].to_string();
    assert_has(&outcome, &format!("change={}", answer.number("change")));
    chat.call("file_undo", json!({}));
    assert_eq!(machine.tree(), before);
}

#[test]
fn the_owners_edit_between_commands_is_what_comes_back() {
    let (machine, chat) = Machine::started(BALANCED);
    // Each is of one size, and most share a tick of the clock with a scan.
    for round in 10..30 {
        machine.write("a", format!("{round}\n"));
        assert_eq!(chat.run("echo nothing").field("change"), "");
        machine.write("a", format!("{}\n", round + 50));
        undo(&chat, chat.run(&append("x", "a")).number("change"));
        assert_eq!(machine.read("a"), format!("{}\n", round + 50));
    }
}

#[test]
fn one_path_of_a_change_is_taken_back_and_then_the_rest() {
    let (machine, chat) = Machine::started(BALANCED);
    machine.write("a", "a");
    machine.write("b", "b");
    let change = chat.run("rm a; rm b").number("change");
    let part = |path: &str| json!({ "change": change, "path": path });
    chat.refused("NOT_FOUND", "file_undo", part("c"));
    chat.call("file_undo", part("a"));
    assert_eq!(machine.names("."), "a");
    undo(&chat, change);
    assert_eq!(machine.names("."), "a b");
}

#[test]
fn an_undo_refuses_over_a_later_edit() {
    let (machine, chat) = Machine::started(BALANCED);
    chat.run(&format!("{}; {}", append("1", "a"), append("1", "b")));
    machine.write("a", "the owner's");
    chat.refused("CONFLICT", "file_undo", json!({}));
    assert_eq!(machine.names("."), "a b");
}

#[test]
fn a_stretch_is_shown_and_taken_back_as_one_change() {
    let (machine, chat) = Machine::started(BALANCED);
    machine.write("dir/a.py", "a = 1\n");
    let before = machine.tree();
    let edit = json!({ "path": "dir/a.py", "old_text": "1", "new_text": "2" });
    let first = chat.call("file_edit", edit).number("change");
    chat.run(&append("b", "dir/a.py"));
    let shown = chat.call("project_changes", json!({})).body;
    assert_has_all(&shown, &["(+2 -1) change 1, 2\n", "-a = 1\n+a = 2\n+b\n"]);

    let rename = json!({ "action": "move", "path": "dir", "to": "far/away" });
    chat.call("file_manage", rename);
    chat.run(&append("c", "far/away/a.py"));
    let after = machine.tree();
    let undone = chat.call("file_undo", json!({ "since": first }));
    assert_eq!(machine.tree(), before);
    assert_eq!(chat.call("project_changes", json!({})).number("files"), 0);
    undo(&chat, undone.number("change"));
    assert_eq!(machine.tree(), after);
}

#[test]
fn the_net_diff_has_nobody_elses_edits() {
    let (machine, chat) = Machine::started(BALANCED);
    chat.call("file_write", json!({ "path": "a", "content": "mine\n" }));
    machine.write("a", "mine\nthe owner's\n");
    machine.chat("other").run(&append("another", "b"));
    let shown = chat.call("project_changes", json!({})).body;
    assert_has(&shown, "+mine\n");
    assert!(
        !shown.contains("owner") && !shown.contains("another"),
        "{shown}"
    );
}

#[test]
fn a_change_that_outlived_its_call_goes_only_by_its_number() {
    let (machine, chat) = Machine::started(BALANCED);
    let first = chat.run(&append("1", "first")).number("change");
    let command = format!("echo up; {}; {}", await_file("go"), append("1", "made"));
    let id = chat.background(&command, "up");
    machine.write("go", "");
    // Nobody polls.
    let is_audited = |entry: &Value| entry["outcome"] == "change=2 uncertain=true";
    until("it is recorded", || machine.audit().iter().any(is_audited));
    let ended = chat.call("shell_poll", json!({ "id": id }));
    assert_has_all(&ended.text, &["change=2", "A made", "uncertain"]);

    assert_has(
        &chat.refused("CONFLICT", "file_undo", json!({})),
        "change=2",
    );
    assert_has(
        &chat.call("file_undo", json!({ "since": first })).body,
        "Passed over",
    );
    assert_eq!(machine.names("."), "go made");
    undo(&chat, 2);
    assert_eq!(machine.names("."), "");
}

#[test]
fn a_command_that_a_kill_cut_off_is_recorded_by_the_next_server() {
    let (mut machine, chat) = Machine::started(BALANCED);
    machine.write("work", "two hours\n");
    let command = format!("rm work; echo removed; {}", await_file("never"));
    let id = chat.background(&command, "removed");
    machine.kill();
    let chat = machine.start(BALANCED);
    let ended = chat.call("shell_poll", json!({ "id": id }));
    assert_has_all(&ended.text, &["D work", "uncertain"]);
    undo(&chat, ended.number("change"));
    assert_eq!(machine.read("work"), "two hours\n");
}

#[test]
fn thousands_of_files_come_back() {
    let (machine, chat) = Machine::started(BALANCED);
    for number in 0..2000 {
        machine.write(
            &format!("many/{}/{number}", number / 700),
            number.to_string(),
        );
    }
    let before = machine.tree();
    let answer = chat.run(pick("rm -rf many", "Remove-Item -Recurse many"));
    assert_has(&answer.text, "(2003 entries)");
    chat.call("file_undo", json!({}));
    assert!(machine.tree() == before);
}

/// The state that a server left when it was killed during a command.
#[cfg(unix)]
fn with_stored_checkpoints() -> Machine {
    let machine = Machine::new();
    let work = machine.work.to_str().unwrap().to_owned();
    let project = blake3::hash(work.as_bytes()).to_hex();
    let samples = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/released/3");
    let files = ignore::WalkBuilder::new(&samples)
        .standard_filters(false)
        .build();
    for file in files.flatten().filter(|file| file.path().is_file()) {
        let name = file
            .path()
            .strip_prefix(&samples)
            .unwrap()
            .to_str()
            .unwrap();
        let name = name.replace("{project}", &project[..32]);
        let text = std::fs::read_to_string(file.path()).unwrap();
        machine.write(&format!("../state/{name}"), text.replace("{work}", &work));
    }
    machine.write("notes", "new\n");
    machine.sh("chmod 755 .; chmod 644 notes");
    machine
}

#[cfg(unix)]
#[test]
fn news_of_a_recovery_stays_out_of_json() {
    let machine = with_stored_checkpoints();
    let mut command = machine.command(BINARY);
    let output = command.args(["jobs", "--json"]).output().unwrap();
    assert_has(&String::from_utf8_lossy(&output.stderr), "was cut off");
    let jobs: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert!(jobs.is_array());
}

#[cfg(unix)]
#[test]
fn stored_checkpoints_are_recovered_and_undone() {
    let mut machine = with_stored_checkpoints();
    let chat = machine.start("balanced");
    assert_has(&machine.cli_error(&["undo"]), "uncertain");
    undo(&chat, 2);
    undo(&chat, 1);
    assert_eq!(machine.sh("cat gone notes"), "kept\nold");
}
