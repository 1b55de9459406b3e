//! The audit log.

use std::fs;

use crate::support::*;

fn write() -> Value {
    json!({ "path": "new", "content": "x" })
}

#[test]
fn with_no_audit_log_nothing_acts() {
    let (machine, chat) = Machine::started(BALANCED);
    let log = machine.state.join("audit.jsonl");
    fs::create_dir(&log).unwrap();
    assert_has(
        &chat.refused("UNAVAILABLE", "file_write", write()),
        "audit log",
    );
    chat.refused(
        "UNAVAILABLE",
        "shell_run",
        json!({ "command": "mkdir new" }),
    );
    assert!(!machine.has("new"));
    fs::remove_dir(&log).unwrap();
    chat.call("file_write", write());
}

#[test]
fn a_torn_line_loses_no_other() {
    let (mut machine, chat) = Machine::started(BALANCED);
    let log = machine.state.join("audit.jsonl");
    fs::write(&log, r#"{"version":1,"time":"20"#).unwrap();
    chat.call("file_write", write());
    chat.refused(
        "PERMISSION_DENIED",
        "file_read",
        json!({ "path": "../outside" }),
    );
    machine.stop();
    let summary = |entry: &Value| {
        ["tool", "decision", "rule"].map(|key| entry[key].as_str().unwrap().to_owned())
    };
    let audit = machine.audit();
    assert_eq!(
        audit.iter().map(summary).collect::<Vec<_>>(),
        [
            ["file_write", "allow", "policy"],
            ["file_read", "deny", "allowed_folders"]
        ]
    );
    assert_eq!(
        (&audit[0]["effects"][0], &audit[0]["outcome"]),
        (
            &json!(format!("write {}", machine.work.join("new").display())),
            &json!("change=1")
        )
    );
}

#[test]
fn a_follower_misses_nothing_when_the_log_is_rotated() {
    let (machine, chat) = Machine::started("full");
    chat.output("echo early");
    let followed = machine.root.join("followed");
    let mut follower = machine
        .command(BINARY)
        .args(["audit", "-f"])
        .stdout(fs::File::create(&followed).unwrap())
        .spawn()
        .unwrap();
    let shows = |text: &str| {
        until(text, || {
            fs::read_to_string(&followed).unwrap().contains(text)
        })
    };
    shows("echo early");
    machine.resize("../state/audit.jsonl", 8 << 20);
    chat.output("echo late");
    shows("echo late");
    follower.kill().unwrap();
    follower.wait().unwrap();
    assert!(machine.has("../state/audit.1.jsonl"));
    assert_eq!(
        machine
            .audit()
            .iter()
            .map(|entry| entry["summary"].as_str().unwrap())
            .collect::<Vec<_>>(),
        ["echo early", "echo late"]
    );
}
