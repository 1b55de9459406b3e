//! A command's traps do what a script's would, and its background jobs lose no output.

use crate::shell_output::{each_shell, startup_file};
use crate::support::*;

/// Stops `command` once it has printed "up", and gives its whole log.
fn stop(chat: &Chat, command: &str) -> String {
    let id = chat
        .call("shell_run", json!({ "command": command, "until": "up" }))
        .number("id");
    let stopped = chat.call("shell_stop", json!({ "id": id }));
    assert!(!stopped.text.contains("shell ended"), "{}", stopped.text);
    log_of(chat, id)
}

fn log_of(chat: &Chat, id: u64) -> String {
    let whole = json!({ "id": id, "offset": 0, "max_bytes": 200_000 });
    chat.call("shell_poll", whole).body
}

#[test]
fn no_trap_turns_off_set_e() {
    each_shell(|mut machine, policy| {
        let chat = machine.start(policy);
        for trap in [
            "trap : EXIT INT TERM",
            "trap '' INT",
            "trap : ERR",
            "trap - INT ERR EXIT",
        ] {
            chat.run(&format!("set -euo pipefail; {trap}; false\ntouch ran"))
                .done(1);
            chat.output(trap);
            let later = chat.run("set -e; false\ntouch ran");
            assert!(!machine.has("ran"), "{trap}");
            assert!(!later.text.contains("shell ended"), "{}", later.text);
        }
    });
}

#[test]
fn a_cleanup_runs_once_at_the_end_of_its_command() {
    each_shell(|mut machine, policy| {
        let chat = machine.start(policy);
        let traps = "trap 'echo failed $?' ERR; trap 'code=$?; echo clean; exit $code' EXIT";
        assert_eq!(chat.output(&format!("{traps}; echo work")), "work\nclean");
        let failed = chat.run(&format!("set -e; {traps}; sh -c 'exit 3'; echo no"));
        assert_eq!(failed.done(3), "failed 3\nclean");
        assert!(!failed.text.contains("shell ended"), "{}", failed.text);
        assert_eq!(chat.run("false").done(1), "");
    });
}

#[test]
fn a_stopped_command_cleans_up_and_goes_no_further() {
    each_shell(|mut machine, policy| {
        let chat = machine.start(policy);
        for work in [
            "sh -c 'echo up; exec sleep 300'",
            "echo up; while :; do :; done",
        ] {
            let traps = "trap '/bin/echo stopped' INT; trap 'echo clean' EXIT";
            let log = stop(&chat, &format!("set -e; {traps}; {work}; touch ran"));
            assert_has(&log, "stopped\nclean");
            stop(&chat, &format!("trap '' INT; {work}; touch ran"));
            stop(&chat, &format!("{work}; touch ran"));
        }
        assert!(!machine.has("ran"));
    });
}

#[test]
fn state_outlives_an_exit_with_a_cleanup() {
    each_shell(|mut machine, policy| {
        let chat = machine.start(policy);
        let exited = chat.run("KEPT=yes; trap 'echo clean $?; exit 6' EXIT; exit 5");
        assert_eq!(exited.done(6), "clean 5");
        assert_eq!(chat.output("echo $KEPT"), "yes");
    });
}

#[test]
fn an_unset_variable_ends_a_strict_command() {
    each_shell(|mut machine, policy| {
        let chat = machine.start(policy);
        for start in [
            "set -u\necho $NOPE",
            "set -o nounset; : $NOPE",
            ": ${NOPE:?}",
        ] {
            let answer = chat.run(&format!("{start}\ntouch ran # comment"));
            assert_has(&answer.done(1), "NOPE");
            assert!(!machine.has("ran"), "{start}");
        }
    });
}

#[test]
fn every_line_of_a_job_is_in_one_log() {
    each_shell(|mut machine, policy| {
        startup_file(
            &machine,
            "precmd() { echo hook; export A=1; }; PROMPT_COMMAND=precmd",
        );
        let chat = machine.start(policy);
        let job = "(for i in $(seq 5000); do echo bg; [ $((i % 20)) != 0 ] || sleep .001; done) &";
        let first = chat.run(job).number("id");
        for _ in 0..40 {
            chat.run("true").done(0);
        }
        let last = chat.run("wait").number("id");
        let logs: Vec<String> = (first..=last).map(|id| log_of(&chat, id)).collect();
        let lines = || logs.iter().flat_map(|log| log.lines());
        assert_eq!(lines().filter(|line| *line == "bg").count(), 5000);
        assert!(!lines().any(|line| line == "hook"));
    });
}
