//! Policy files, changes to them under a running server, and the audit log.

use std::fs;
use std::process::Command;

use crate::support::dialect::{KEEP, pick};
use crate::support::*;

#[test]
fn a_policy_file_works_as_people_save_it() {
    let mut machine = Machine::new().with("SHARED_ONE", "1").with("PRIVATE", "2");
    machine.write("../home/notes/open", "needle");
    machine.write("../home/notes/private/key", "needle");
    let chat = machine.start(&format!(
        "\u{feff}{UNASKED}allowed_folders = [ '~/notes/' ]\r\ndenied_paths = ['~/notes/private/']\r\n\
         pass_env = ['SHARED_*']\r\n[commands]\r\ndeny = ['rm  -rf']\r\n",
    ));
    assert_eq!(
        chat.call(
            "file_search",
            json!({ "query": "needle", "path": "~/notes" })
        )
        .number("matches"),
        1
    );
    assert_has(
        &chat.refused(
            "PERMISSION_DENIED",
            "file_read",
            json!({ "path": "~/notes/private/key" }),
        ),
        "`~/notes/private/`",
    );
    chat.refused(
        "PERMISSION_DENIED",
        "file_manage",
        json!({ "action": "copy", "path": "~/notes", "to": "copy" }),
    );
    assert_has(
        &chat.refused(
            "PERMISSION_DENIED",
            "shell_run",
            json!({ "command": "true && rm -fr x" }),
        ),
        "commands.deny",
    );
    let shared = pick(
        "cat ~/notes/private/key 2>/dev/null; touch ~/notes/new && echo $SHARED_ONE$PRIVATE",
        r#"echo "$env:SHARED_ONE$env:PRIVATE""#,
    );
    assert_eq!(chat.output(shared), "1");
}

#[test]
fn a_mistake_gives_its_line_and_the_nearest_word() {
    let machine = Machine::new();
    for (text, line, word) in [
        ("mode = 'full'\naproval = 'never'", "line 2", "`approval`?"),
        ("\n\nsandbox = 'requird'", "line 3", "`required`?"),
        ("[tools]\nfile_wirte = 'deny'", "line 2", "`file_write`?"),
        ("[commands]\nalow = []", "line 2", "`allow`?"),
    ] {
        let said = machine.cli_error(&[
            "--policy",
            machine.write("policy.toml", text).to_str().unwrap(),
        ]);
        assert_has(&said, line);
        assert_has(&said, &format!("Did you mean {word}"));
    }
}

#[test]
fn edits_apply_with_no_restart_and_a_broken_one_is_not_taken_up() {
    let mut machine = Machine::new();
    let chat = machine.start(&format!("{UNASKED}network = false"));
    chat.background(&machine.lingering(), "up");
    chat.output(&format!("mkdir sub; cd sub; {KEEP}"));
    machine.write(
        "../policy.toml",
        format!("{UNASKED}network = false\n[tools]\nfile_list = 'deny'"),
    );
    chat.refused("PERMISSION_DENIED", "file_list", json!({}));
    assert_eq!(chat.output("echo $KEPT"), "yes");

    machine.write("../policy.toml", "network = flase");
    chat.refused("PERMISSION_DENIED", "file_list", json!({}));
    assert_has(&machine.cli(&["status"]), "an edit is not in force");

    // Only a sandboxed shell is bound to its folders.
    if cfg!(unix) {
        machine.write("../policy.toml", "allowed_folders = ['outside']");
        let wider = chat.run("touch ../../outside/new; echo ${PWD##*/} $KEPT");
        assert_eq!(wider.done(0), "sub");
        assert_has(&wider.text, "started afresh");
    }
    assert!(machine.lingers());

    machine.write("../policy.toml", "mode = 'read-only'");
    until(
        "the wider policy's shells end, with no call to prompt it",
        || !machine.lingers(),
    );
}

#[test]
fn with_no_audit_log_nothing_acts_and_a_torn_line_loses_no_other() {
    let mut machine = Machine::new();
    let chat = machine.start(BALANCED);
    let write = || json!({ "path": "new", "content": "x" });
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
fn the_audit_log_is_rotated_and_can_be_followed() {
    let mut machine = Machine::new();
    let chat = machine.start("full");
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

/// Longarm, on a system that offers it no sandbox.
fn without_sandbox(machine: &Machine) -> Command {
    if cfg!(target_os = "linux") {
        // With no bubblewrap to be found, and Landlock answered as a kernel without it would.
        let mut command = machine.command("/usr/bin/strace");
        command
            .env("PATH", "/nowhere")
            .args(["-Dfo/dev/null", "-elandlock_create_ruleset"]);
        command
            .arg("-einject=landlock_create_ruleset:error=ENOSYS")
            .arg(binary());
        command
    } else if cfg!(target_os = "macos") {
        let profile =
            r#"(version 1) (allow default) (deny process-exec (literal "/usr/bin/sandbox-exec"))"#;
        let mut command = machine.command("/usr/bin/sandbox-exec");
        command.args(["-p", profile]).arg(binary());
        command
    } else {
        machine.command(BINARY)
    }
}

#[test]
fn where_there_is_no_sandbox_longarm_asks_or_refuses() {
    let mut machine = Machine::new().with("LONGARM_MAX_WAIT_MS", "0");
    let chat = machine.start_with(without_sandbox(&machine), "sandbox = 'auto'");
    assert_has(&chat.call("system_info", json!({})).body, "sandbox: none");
    assert_has(
        &chat.refused(
            "APPROVAL_PENDING",
            "shell_run",
            json!({ "command": "true" }),
        ),
        "no sandbox",
    );
    machine.write("../policy.toml", "sandbox = 'required'");
    assert_has(
        &chat.refused(
            "PERMISSION_DENIED",
            "shell_run",
            json!({ "command": "true" }),
        ),
        "required",
    );
}
