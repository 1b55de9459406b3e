//! Commands beside other writers: file tools, other chats and the owner.

use super::undo;
use crate::support::dialect::await_file;
use crate::support::*;

#[test]
fn a_patch_in_a_command_is_counted_once_and_keeps_the_head() {
    let (machine, chat) = Machine::started("balanced");
    machine.write("a", "0\n");
    let answer = chat.run(
        "echo 1 > a\napply_patch <<'EOF'\n*** Begin Patch\n*** Update File: a\n-1\n+2\n\
         *** End Patch\nEOF\necho 3 > b",
    );
    assert_eq!(answer.number("change"), 2);
    assert_has_all(&answer.text, &["Change 1: M a. ", "Change 3: A b. "]);
    for expected in ["2\n", "1\n", "0\n"] {
        chat.call("file_undo", json!({}));
        assert_eq!(machine.read("a"), expected);
    }
}

#[test]
fn a_file_tools_change_during_a_command_is_not_the_commands() {
    let (machine, chat) = Machine::started("balanced");
    let command = format!("touch began; {}", await_file("dir/go"));
    let mut call = chat.begin("shell_run", json!({ "command": command }));
    until("it runs", || machine.has("began"));
    let write = json!({ "path": "dir/go", "content": "" });
    machine.chat("other").call("file_write", write);
    assert_has(&call.answer().text, "Change 2: A began. file_undo");
    chat.call("file_undo", json!({}));
    assert_eq!(machine.names("."), "dir");
}

#[test]
fn commands_that_overlap_are_uncertain() {
    let (machine, chat) = Machine::started("balanced");
    let command = format!("touch first; {}", await_file("second"));
    let mut call = chat.begin("shell_run", json!({ "command": command }));
    until("it runs", || machine.has("first"));
    let other = machine.chat("other");
    other.run("touch second");
    assert_has(&call.answer().text, "uncertain");
    chat.refused("CONFLICT", "file_undo", json!({}));
}

#[test]
fn beside_a_server_only_what_a_command_names_is_certain() {
    let (machine, chat) = Machine::started("balanced");
    machine.write("make", "touch unnamed");
    let id = chat.background("echo up; sleep 600", "up");
    machine.write("owners", "mine");
    assert_has(
        &chat.run("touch named").text,
        "A named. file_undo takes it back",
    );
    chat.call("file_undo", json!({}));
    assert_has(&chat.run("sh make").text, "A unnamed. It is uncertain");

    let stopped = chat.call("shell_stop", json!({ "id": id }));
    assert_has(&stopped.text, "A owners. It is uncertain");
    chat.refused("CONFLICT", "file_undo", json!({}));
    assert_eq!(machine.names("."), "make owners unnamed");
}

#[test]
fn an_interactive_commands_change_comes_with_its_end() {
    let (machine, chat) = Machine::started("balanced");
    let id = chat.run("read -r name; touch $name").number("id");
    let ended = chat.call("shell_input", json!({ "id": id, "text": "typed\n" }));
    undo(&chat, ended.number("change"));
    assert_eq!(machine.names("."), "");
}

#[test]
fn commands_sent_together_to_one_shell_each_have_their_own_change() {
    let (_machine, chat) = Machine::started("balanced");
    chat.output("true");
    let calls = ["a", "b"].map(|name| {
        let command = format!("touch {name}");
        (name, chat.begin("shell_run", json!({ "command": command })))
    });
    for (name, mut call) in calls {
        assert_has(&call.answer().text, &format!(": A {name}. file_undo"));
    }
}

#[test]
fn a_chat_may_overwrite_what_its_own_command_changed() {
    let (machine, chat) = Machine::started("balanced");
    machine.write("a", "one\n");
    chat.call("file_read", json!({ "path": "a" }));
    chat.output("echo two > a");
    chat.call("file_write", json!({ "path": "a", "content": "three\n" }));
    assert_eq!(machine.read("a"), "three\n");
}

#[test]
fn what_a_job_writes_between_calls_is_an_uncertain_change() {
    let (machine, chat) = Machine::started("balanced");
    machine.write("tests/a", "a");
    chat.run(&format!("({}; rm -rf tests) &", await_file("go")));
    machine.write("go", "");
    until("the job has run", || !machine.has("tests"));
    assert_has_all(
        &chat.run("true").text,
        &["Change 1: ", "D tests/a", "uncertain"],
    );
    chat.refused("CONFLICT", "file_undo", json!({}));
    undo(&chat, 1);
    assert_eq!(machine.read("tests/a"), "a");
}

#[test]
fn a_slow_command_says_that_the_owners_edits_would_go_with_it() {
    let (machine, chat) = Machine::started("balanced");
    machine.write("format", "sleep 2.1; touch unnamed");
    assert_has(&chat.run("sh format").text, "any edit that the owner made");
    chat.call("file_undo", json!({}));
    assert_eq!(machine.names("."), "format");
}
