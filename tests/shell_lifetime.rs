//! How bash, zsh and their processes start, end and come back.

use crate::shell_output::{each_shell, startup_file};
use crate::support::processes::Process;
use crate::support::*;

/// Runs a program in a session of its own. Only Linux can keep hold of such an orphan.
const APART: &str = if cfg!(target_os = "linux") {
    "setsid"
} else {
    "env"
};

fn daemons() -> String {
    format!(
        "nohup sleep 301 >/dev/null 2>&1 & ({APART} sleep 302 >/dev/null 2>&1 &); \
         (trap '' HUP TERM; sleep 303) & disown"
    )
}

fn await_daemons(machine: &Machine, running: bool) {
    until("the daemons start or end", || {
        ["sleep 301", "sleep 302", "sleep 303"]
            .into_iter()
            .all(|mark| machine.runs(mark) == running)
    });
}

#[test]
fn no_process_outlives_its_shell() {
    each_shell(|mut machine, policy| {
        let chat = machine.start(policy);
        chat.output(&daemons());
        await_daemons(&machine, true);
        chat.call("shell_stop", json!({ "shell_name": "main" }));
        await_daemons(&machine, false);
    });
}

#[test]
fn no_process_outlives_a_killed_server() {
    each_shell(|mut machine, policy| {
        let chat = machine.start(policy);
        chat.output(&daemons());
        await_daemons(&machine, true);
        machine.kill();
        until("nothing is left", || !machine.runs(""));
    });
}

#[test]
fn stopping_a_command_takes_exactly_what_it_started() {
    each_shell(|mut machine, policy| {
        let chat = machine.start(policy);
        chat.output("KEPT=yes; sleep 400 &");
        let spreading = format!("sleep 300 & {APART} sleep 300 | (echo up; cat); touch after");
        for command in ["echo up; while :; do :; done", &spreading] {
            let id = chat
                .call("shell_run", json!({ "command": command, "until": "up" }))
                .number("id");
            until("its processes run", || {
                command != spreading || machine.runs("sleep 300")
            });
            chat.call("shell_stop", json!({ "id": id })).done(130);
        }
        assert!(machine.runs("sleep 400") && !machine.runs("sleep 300") && !machine.has("after"));
        assert_eq!(chat.output("echo $KEPT"), "yes");
    });
}

#[test]
fn a_command_that_ignores_signals_is_stopped_all_the_same() {
    let (_machine, chat) = Machine::started("full");
    let stop = |command: &str| {
        let id = chat
            .call("shell_run", json!({ "command": command, "until": "up" }))
            .number("id");
        chat.call("shell_stop", json!({ "id": id }))
    };
    assert!(
        !stop(r#"while :; do sh -c 'trap "" INT TERM HUP; echo up; sleep 300'; done"#)
            .text
            .contains("shell ended")
    );
    assert_has(
        &stop("builtin trap '' INT; echo up; while :; do :; done").text,
        "The shell ended",
    );
    assert_eq!(chat.output("echo back"), "back");
}

#[test]
fn a_background_job_copies_even_a_busy_shell() {
    each_shell(|mut machine, policy| {
        let chat = machine.start(policy);
        chat.output("mkdir sub; cd sub; export SHARED='a b\nc'; OWN=1");
        let busy = chat
            .call("shell_run", json!({ "command": "sleep 300", "wait_ms": 0 }))
            .number("id");
        let job = json!({
            "command": "echo \"${PWD##*/} $SHARED [$OWN]\"",
            "background": true,
            "wait_ms": 30_000,
        });
        assert_eq!(chat.call("shell_run", job).done(0), "sub a b\nc [1]");
        let listed = chat.call("shell_list", json!({})).text;
        assert_has(&listed, &format!("id={busy} shell=main"));
    });
}

#[test]
fn the_end_of_a_background_job_is_announced_once() {
    each_shell(|mut machine, policy| {
        let chat = machine.start(policy);
        let id = chat.background(
            "echo up; until [ -e go ]; do sleep 0.02; done; exit 4",
            "up",
        );
        machine.write("go", "");
        until("the job is announced", || {
            chat.call("shell_list", json!({}))
                .text
                .contains(&format!("Finished: id={id} exit=4"))
        });
        let listed = chat.call("shell_list", json!({})).text;
        assert!(!listed.contains("Finished"));
        let log = chat.call("shell_poll", json!({ "id": id, "offset": 0 }));
        assert_eq!(log.done(4), "up");
    });
}

#[test]
fn a_start_up_file_that_misbehaves_costs_only_a_notice() {
    let troubles = [
        ("sleep 300", "did not finish"),
        ("exec sh", "started another"),
        ("exit 1", "ended the shell"),
        ("nosuchprogram", "reported an error"),
    ];
    std::thread::scope(|scope| {
        for (shell, (text, notice)) in SHELLS
            .into_iter()
            .flat_map(|shell| troubles.map(|trouble| (shell, trouble)))
        {
            scope.spawn(move || {
                let mut machine = Machine::new().with("LONGARM_SHELL", shell);
                startup_file(&machine, text);
                let mut call = machine
                    .start("full")
                    .begin("shell_run", json!({ "command": "echo works" }));
                until("a first try that hangs is seen", || {
                    text != "sleep 300" || machine.runs(text)
                });
                let answer = call.answer();
                assert_eq!(answer.done(0), "works");
                assert_has(&answer.text, notice);
                until("the first try is gone", || !machine.runs("sleep 300"));
            });
        }
    });
}

#[test]
fn a_shell_follows_its_folder_when_that_is_replaced() {
    let (machine, chat) = Machine::started("full");
    chat.output("mkdir sub; cd sub");
    machine.sh("rmdir sub; mkdir sub; touch sub/new");
    assert_eq!(chat.output("ls"), "new");
}

#[test]
fn nothing_runs_elsewhere_unasked_when_the_folder_is_deleted() {
    let (machine, chat) = Machine::started("full");
    chat.output("mkdir sub; cd sub");
    machine.sh("rm -r sub");
    assert_has(&chat.run("ls").text, "no longer exists");
    chat.run("exit");
    assert_has(
        &chat.refused("NOT_FOUND", "shell_run", json!({ "command": "touch ran" })),
        "no longer exists",
    );
    assert_eq!(chat.output("ls"), "");
}

#[test]
fn ended_shells_leave_no_descriptors_behind() {
    let (machine, chat) = Machine::started("full");
    chat.output("true");
    let open = || Process(machine.pid()).open_files();
    let before = open();
    for _ in 0..20 {
        chat.call(
            "shell_run",
            json!({ "command": "echo hi", "background": true, "wait_ms": 30_000 }),
        )
        .done(0);
    }
    until("they are closed", || open() <= before);
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_under_the_log_costs_only_its_middle() {
    let mut machine = Machine::new();
    let mut command = machine.command("unshare");
    command.args([
        "-Urm",
        "sh",
        "-c",
        r#"mkdir "$LONGARM_HOME"; mount -t tmpfs -o size=2m none "$LONGARM_HOME"; exec "$@""#,
        "sh",
        &binary(),
    ]);
    let chat = machine.start_with(command, "full");
    let flood = chat.run("echo FIRST; seq 900000; echo LAST");
    assert!(flood.done(0).starts_with("FIRST\n1\n") && flood.body.ends_with("900000\nLAST\n"));
    assert_has(&flood.text, "No space left");
    assert_eq!(machine.chat("other").output("echo fine"), "fine");
}

/// bash 3.2, which macOS has, says 0 for the first.
#[test]
fn a_strict_shell_that_meets_an_unset_variable_has_failed() {
    for shell in SHELLS {
        let mut machine = Machine::new().with("LONGARM_SHELL", shell);
        let chat = machine.start("balanced");
        chat.run("set -eu; echo $NOPE").done(1);
        chat.run("set -eu; exit 0").done(0);
    }
}
