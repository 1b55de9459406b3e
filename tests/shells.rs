//! What holds for every shell, tried with the system's usual one.

use crate::support::dialect::{FOLDER_NAME, KEEP, await_file, pick};
use crate::support::*;

#[test]
fn a_bad_argument_runs_nothing() {
    let (machine, chat) = Machine::started("full");
    chat.refused(
        "INVALID_ARGUMENT",
        "shell_run",
        json!({ "command": "mkdir ran", "until": "(" }),
    );
    chat.refused(
        "INVALID_ARGUMENT",
        "shell_run",
        json!({ "command": "mkdir ran\0" }),
    );
    chat.refused(
        "NOT_FOUND",
        "shell_run",
        json!({ "command": "mkdir ran", "cwd": "missing" }),
    );
    chat.refused("NOT_FOUND", "shell_poll", json!({ "id": 999 }));
    assert!(!machine.has("ran"));
}

#[test]
fn the_middle_that_is_cut_from_long_output_can_be_paged() {
    let (_machine, chat) = Machine::started("full");
    let whole: String = (1..=30_000).map(|number| format!("{number}界\n")).collect();
    let count = pick(
        "seq 30000 | sed 's/$/界/'",
        r#"(1..30000 | ForEach-Object { "${_}界" }) -join "`n""#,
    );
    let answer = chat.call("shell_run", json!({ "command": count, "wait_ms": 50_000 }));
    assert!(answer.body.len() <= 16_000);
    let (start, rest) = answer.body.split_once("[… ").expect(&answer.text);
    let (note, end) = rest.split_once(" …]\n").unwrap();
    assert!(whole.starts_with(start) && whole.ends_with(end) && end.len() > start.len());
    let mut offset = note.rsplit('=').next().unwrap().to_owned();
    let mut paged = start.to_owned();
    while !offset.is_empty() {
        let page = chat.call(
            "shell_poll",
            json!({
                "id": answer.number("id"),
                "offset": offset.parse::<u64>().unwrap(),
                "max_bytes": 50_000,
            }),
        );
        paged += page.body.split("[… ").next().unwrap();
        offset = page.field("next_offset").to_owned();
    }
    assert_eq!(paged, whole);
}

#[test]
fn a_poll_shows_only_what_is_new_or_redrawn() {
    let (machine, chat) = Machine::started("full");
    let start = pick(
        r"printf 'start\n10%%'",
        r#"[Console]::Write("start`r`n10%")"#,
    );
    let redraw = pick(r"printf '\r90%%'", r#"[Console]::Write("`r90%")"#);
    let id = chat.background(
        &format!(
            "{start}; {}; {redraw}; {}; echo ' done'",
            await_file("a"),
            await_file("b")
        ),
        "10%",
    );
    machine.write("a", "");
    assert_eq!(
        chat.call("shell_poll", json!({ "id": id, "until": "^9" }))
            .body,
        "90%"
    );
    machine.write("b", "");
    assert_eq!(
        chat.call("shell_poll", json!({ "id": id })).done(0),
        " done"
    );
    assert_eq!(
        machine
            .chat("later")
            .call("shell_poll", json!({ "id": id }))
            .done(0),
        "start\n90% done"
    );
}

#[test]
fn a_running_jobs_record_survives_a_kill() {
    let mut machine = Machine::new();
    let half = pick("printf 'half a line'", "[Console]::Write('half a line')");
    let id = machine
        .start("full")
        .background(&format!("echo listening; {half}; sleep 300"), "half");
    until("the log is on disk", || {
        let files = machine.files_with("../state/jobs", "half a line");
        files
            .iter()
            .any(|file| file.extension().is_some_and(|ending| ending == "log"))
    });
    machine.kill();
    let chat = machine.start("full");
    let log = chat.call("shell_poll", json!({ "id": id, "offset": 0 }));
    assert_eq!(
        (log.field("status"), log.body.as_str()),
        ("done", "listening\nhalf a line")
    );
    assert_has(&log.text, "Longarm was stopped");
    assert!(chat.run("echo next").number("id") > id);
}

#[test]
fn a_shell_that_cannot_start_says_why() {
    let mut machine = Machine::new().with("LONGARM_SHELL", "/nowhere/bash");
    let chat = machine.start("full");
    assert_has(
        &chat.refused("UNAVAILABLE", "shell_run", json!({ "command": "true" })),
        "/nowhere/bash",
    );
    assert_has(
        &chat.call("system_info", json!({})).body,
        "shell: unavailable",
    );
}

#[test]
fn at_the_limit_only_idle_shells_make_way() {
    let (machine, chat) = Machine::started("full");
    chat.output(&format!("mkdir sub; cd sub; {KEEP}"));
    let sleep_in = |name: usize| {
        json!({
            "command": "sleep 300",
            "shell_name": name.to_string(),
            "wait_ms": 0,
        })
    };
    let ids: Vec<u64> = (0..16)
        .map(|name| chat.call("shell_run", sleep_in(name)).number("id"))
        .collect();
    chat.refused("LIMIT_EXCEEDED", "shell_run", sleep_in(16));
    assert_eq!(machine.chat("other").output("echo fine"), "fine");
    chat.call("shell_stop", json!({ "id": ids[0], "shell_name": "" }));
    let back = chat.run(&format!("echo \"{FOLDER_NAME}$KEPT\""));
    assert_eq!(back.done(0), "subyes");
    assert_has(&back.text, "another shell needed its place");
}

#[test]
fn a_killed_server_takes_its_commands_with_it() {
    let mut machine = Machine::new();
    machine
        .start(BALANCED)
        .background(&machine.lingering(), "up");
    until("the command runs", || machine.lingers());
    machine.kill();
    until("the command ends", || !machine.lingers());
}
