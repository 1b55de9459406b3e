//! The main job from end to end, through a bridge, with each of the system's usual shells.

use std::fs;

use crate::support::bridge::Bridge;
use crate::support::*;

fn do_the_job(machine: Machine) {
    let machine = machine.with(
        "LONGARM_POLICY",
        if cfg!(windows) { "full" } else { "balanced" },
    );
    let file = machine.write("../Zoë's work 界/notes.txt", "one\r\ntwö\r\n");
    let folder = machine.root.join("Zoë's work 界");
    let mut bridge = Bridge::open(&machine, &folder);
    let mut call = |tool: &str, arguments: Value| bridge.attempt(tool, arguments);
    assert_has(&call("project_open", json!({})).body, "notes.txt");
    assert_has(
        &call("file_search", json!({ "query": "twö" })).body,
        "notes.txt:2:twö",
    );
    let change = patch(&[
        "*** Update File: notes.txt",
        "-twö",
        "+thrée",
        "*** Add File: a/b.txt",
        "+new",
    ]);
    assert_eq!(call("apply_patch", change).number("change"), 1);
    assert_eq!(fs::read_to_string(&file).unwrap(), "one\r\nthrée\r\n");
    assert_eq!(
        call("shell_run", json!({ "command": "cat notes.txt; cd a" })).done(0),
        "one\nthrée"
    );
    assert_eq!(
        call("shell_run", json!({ "command": "cat b.txt; cd .." })).done(0),
        "new"
    );
    assert_has(&machine.cli(&["restart"]), "Restarted");
    assert_eq!(call("file_undo", json!({})).number("change"), 2);
    assert_eq!(fs::read_to_string(&file).unwrap(), "one\r\ntwö\r\n");
    assert!(!folder.join("a").exists());
    assert_has(
        &call("file_read", json!({ "path": "../state/server.json" })).text,
        "PERMISSION_DENIED",
    );
    assert_has(&machine.cli(&["logs"]), "Local URL");
    bridge.close();
}

#[test]
fn the_main_job_works_from_end_to_end() {
    if cfg!(windows) {
        do_the_job(Machine::new());
    } else {
        for shell in SHELLS {
            do_the_job(Machine::new().with("LONGARM_SHELL", shell));
        }
    }
}
