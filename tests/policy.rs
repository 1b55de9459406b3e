//! Policy files, and changes to them under a running server.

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
        "\u{feff}{UNASKED}allowed_folders = [ '~/notes/' ]\r\n\
         denied_paths = ['~/notes/private/']\r\n\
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
fn a_mistake_is_pointed_out_with_the_nearest_word() {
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

/// A server under a policy file, with one command running and the main shell in `sub`.
fn at_work() -> (Machine, Chat) {
    let (machine, chat) = Machine::started(&format!("{UNASKED}network = false"));
    chat.background(&machine.lingering(), "up");
    chat.output(&format!("mkdir sub; cd sub; {KEEP}"));
    until("the command runs", || machine.lingers());
    (machine, chat)
}

#[test]
fn an_edit_applies_with_no_restart() {
    let (machine, chat) = at_work();
    machine.write(
        "../policy.toml",
        format!("{UNASKED}network = false\n[tools]\nfile_list = 'deny'"),
    );
    chat.refused("PERMISSION_DENIED", "file_list", json!({}));
    assert_eq!(chat.output("echo $KEPT"), "yes");
    assert!(machine.lingers());
}

#[test]
fn a_broken_edit_is_not_taken_up() {
    let (machine, chat) = Machine::started("[tools]\nfile_list = 'deny'");
    machine.write("../policy.toml", "network = flase");
    chat.refused("PERMISSION_DENIED", "file_list", json!({}));
    assert_has(&machine.cli(&["status"]), "an edit is not in force");
}

/// Only a sandboxed shell is bound to its folders.
#[cfg(unix)]
#[test]
fn a_wider_policy_applies_to_a_shell_that_keeps_its_state() {
    let (machine, chat) = at_work();
    machine.write("../policy.toml", "allowed_folders = ['outside']");
    let wider = chat.run("touch ../../outside/new; echo ${PWD##*/} $KEPT");
    assert_eq!(wider.done(0), "sub yes");
    assert!(machine.lingers());
}

#[test]
fn a_narrower_policy_ends_the_wider_ones_shells() {
    let (machine, _) = at_work();
    machine.write("../policy.toml", "mode = 'read-only'");
    until(
        "the wider policy's shells end, with no call to prompt it",
        || !machine.lingers(),
    );
}

/// A server that only its `config.toml` makes read-only.
fn read_only_by_its_settings() -> (Machine, Chat) {
    let mut machine = Machine::new();
    machine.write("../state/config.toml", "policy = \"read-only\"\n");
    let chat = machine.launch(machine.command(BINARY));
    (machine, chat)
}

#[track_caller]
fn assert_read_only(chat: &Chat) {
    let write = json!({ "path": "new", "content": "" });
    chat.refused("PERMISSION_DENIED", "file_write", write);
}

/// Some editors save a file so.
#[test]
fn a_read_only_policy_stays_while_the_settings_are_renamed_away() {
    let (machine, chat) = read_only_by_its_settings();
    let settings = machine.state.join("config.toml");
    let backup = machine.state.join("config.toml~");
    fs::rename(&settings, &backup).unwrap();
    assert_read_only(&chat);
    fs::rename(&backup, &settings).unwrap();
    assert_read_only(&chat);
}

/// Other editors save it so.
#[test]
fn a_read_only_policy_stays_while_the_settings_are_empty() {
    let (machine, chat) = read_only_by_its_settings();
    machine.write("../state/config.toml", "");
    assert_read_only(&chat);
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
