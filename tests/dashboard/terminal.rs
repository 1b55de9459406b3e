//! `jobs`, `kill`, `diff`, and `--chat`.

use super::{id_of, next_result, write};
use crate::support::*;

#[test]
fn one_command_is_listed_and_stopped_while_paused() {
    let (machine, chat) = Machine::started(BALANCED);
    let job = chat.background("echo up; sleep 301", "up").to_string();
    machine.chat("other").background("echo up; sleep 302", "up");
    let own = machine.cli(&["jobs", "--chat", &id_of(&chat)[..6]]);
    assert_has_all(&own, &["running", "sleep 301"]);
    assert!(!own.contains("sleep 302"), "{own}");

    machine.cli(&["pause"]);
    assert_has(&machine.cli(&["kill", &job]), "Stopped command");
    assert_has(&machine.cli(&["kill", &job]), "already ended");
    assert_has(&machine.cli_error(&["kill", "99"]), "longarm jobs");
    assert_eq!(machine.cli(&["jobs"]).matches("running").count(), 1);
}

#[test]
fn the_diff_is_of_the_chat_that_last_changed_something() {
    let (machine, first) = Machine::started(BALANCED);
    assert_has(&machine.cli_error(&["diff"]), "no chat has changed");
    write(&first, "first.txt", "one\n");
    write(&machine.chat("second"), "second.txt", "two\n");
    let first_id = id_of(&first);
    let latest = machine.cli(&["diff"]);
    assert!(
        latest.contains("+two") && !latest.contains("+one"),
        "{latest}"
    );
    assert_has(&machine.cli(&["diff", "--chat", &first_id]), "+one");
    assert_has(&machine.cli_error(&["diff", "--chat", "zz"]), &first_id);
    assert_has(
        &machine.cli_error(&["diff", "--chat", &first_id, "2"]),
        "not one of",
    );
}

#[test]
fn the_diff_of_an_undo_is_whole_and_marked() {
    let (machine, chat) = Machine::started(BALANCED);
    machine.write("file", "old\n");
    write(&chat, "file", "new\n");
    machine.cli(&["undo"]);
    machine.write("file", "the owner's edit\n");
    let printed = machine.cli(&["diff", "2"]);
    assert_has_all(&printed, &["an undo of change 1", "-new\n+old"]);
}

#[test]
fn a_chat_hears_of_an_undo_that_was_made_while_no_server_ran() {
    let (mut machine, chat) = Machine::started(BALANCED);
    write(&chat, "one", "text");
    write(&chat, "two", "text");
    write(&machine.chat("other"), "theirs", "kept");
    let id = id_of(&chat);
    machine.stop();

    assert_has(&machine.cli(&["undo", "--chat", &id]), "Undid 2 changes");
    assert_has(
        &machine.cli_error(&["undo", "--chat", &id]),
        "no change left",
    );
    assert!(!machine.work.join("one").exists());
    assert_eq!(machine.read("theirs"), "kept");
    let audit = machine.cli(&["audit", "--chat", &id]);
    assert!(
        audit.contains("undo") && !audit.contains("theirs"),
        "{audit}"
    );

    let chat = machine.start(BALANCED);
    assert_has(&next_result(&chat), "The owner undid 2 changes");
    assert!(!next_result(&chat).contains("The owner"));
}

#[test]
fn a_change_of_line_endings_alone_is_said() {
    let (machine, chat) = Machine::started(BALANCED);
    machine.write("file", "a\n");
    // "a\r\n", as exact bytes.
    let crlf = json!({ "path": "file", "content": "YQ0K", "base64": true });
    chat.call("file_write", crlf);
    write(&chat, "file", "b\n");
    let note = "differ only in their line endings";
    assert_has(&machine.cli(&["diff", "1"]), note);
    assert!(!machine.cli(&["diff", "2"]).contains(note));
}

#[test]
fn an_answer_is_among_what_the_owner_did_to_a_chat() {
    let (machine, chat) = Machine::started("approval = 'changes'");
    let chat_id = id_of(&chat);
    let _call = chat.begin("file_write", json!({ "path": "file", "content": "text" }));
    let id = machine.pending();
    machine.cli(&["deny", &id]);
    let audit = machine.cli(&["audit", "--chat", &chat_id]);
    assert_has(&audit, &format!("request {id}: Deny"));
}

#[cfg(target_os = "linux")]
#[test]
fn a_command_that_waits_for_input_is_listed_as_such() {
    let (machine, chat) = Machine::started(BALANCED);
    chat.run("read -p 'Name? ' name");
    until("the command waits", || {
        machine.cli(&["jobs"]).contains("[waits for input]")
    });
}

#[test]
fn a_message_goes_only_to_a_chat_that_is_named_clearly() {
    let (machine, chat) = Machine::started(BALANCED);
    let id = id_of(&chat);
    assert_has(&machine.cli_error(&["say", "lost", "--chat", ""]), &id);
    machine.cli(&["say", "found", "--chat", &id[..6]]);
    let result = next_result(&chat);
    assert_has(&result, "Message from the owner: found");
    assert!(!result.contains("lost"), "{result}");
}
