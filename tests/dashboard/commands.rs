//! Stopping a command, reading its log, and typing into it.

use super::{Page, next_result};
use crate::support::*;

fn open_command(machine: &Machine, job: u64) -> Page {
    let mut page = Page::open(machine);
    page.click("nav-running");
    page.click(&format!("job-{job}"));
    page
}

#[test]
fn stopping_one_command_spares_the_other_and_tells_the_chat() {
    let (machine, chat) = Machine::started(BALANCED);
    let stopped = chat.background("echo up; sleep 301", "up");
    let other = chat.background("echo up; sleep 302", "up");
    let mut page = open_command(&machine, stopped);
    page.click(&format!("stop-{stopped}"));
    page.await_text("report", "Stopped command");
    page.await_text("job-status", "Exit");
    let notice = format!("The owner stopped command {stopped}");
    assert_has(&next_result(&chat), &notice);
    let polled = chat.call("shell_poll", json!({ "id": other, "wait_ms": 0 }));
    assert_eq!(polled.field("status"), "running");
}

#[test]
fn a_command_can_be_stopped_while_its_call_still_waits() {
    let (machine, chat) = Machine::started(BALANCED);
    let mut call = chat.begin("shell_run", json!({ "command": "sleep 303" }));
    let mut page = Page::open(&machine);
    page.await_text("timeline", "Running");
    page.evaluate("timeline.querySelector('.command button').click()");
    page.click("stop-1");
    assert_has(&call.answer().text, "The owner stopped command 1");
}

#[cfg(unix)]
#[test]
fn all_of_a_long_log_can_be_read() {
    let (machine, chat) = Machine::started(BALANCED);
    let job = chat.background("seq -f 'é%g' 100000; sleep 300", "é100000");
    let mut page = open_command(&machine, job);
    page.await_text("output", "é100000");
    page.press("log-all-0");
    page.await_true("!document.querySelector('#output .gap')");
    let expected: Vec<String> = (1..=100_000).map(|line| format!("é{line}")).collect();
    assert!(page.text("output").lines().eq(&expected));
}

#[cfg(unix)]
#[test]
fn a_password_reaches_the_command_and_nothing_else() {
    let (machine, chat) = Machine::started(BALANCED);
    let command = "read -rsp 'Password: ' word; echo \"got ${#word}\"";
    let job = chat.run(command).number("id");
    let mut page = open_command(&machine, job);
    page.await_true("typed.type === 'password'");
    page.type_into("typed", "hunter2-é");
    page.press("typed");
    page.await_text("output", "got ");

    let polled = chat.call("shell_poll", json!({ "id": job, "offset": 0 }));
    assert_has(&polled.body, "got ");
    for record in [
        polled.text,
        machine.cli(&["audit", "--json"]),
        machine.log(),
    ] {
        assert!(!record.contains("hunter2"), "{record}");
    }
}

#[cfg(unix)]
#[test]
fn hidden_text_is_not_sent_to_a_command_that_would_echo_it() {
    let (machine, chat) = Machine::started(BALANCED);
    let job = chat.run("read -rp 'Name: ' name").number("id");
    let mut page = open_command(&machine, job);
    page.click("hide");
    page.type_into("typed", "hunter2");
    page.press("typed");
    page.await_text("error", "not asking for a password");
    assert_eq!(page.evaluate("typed.value"), "hunter2");
    assert!(!page.text("output").contains("hunter2"));
}
