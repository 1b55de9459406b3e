//! Shells: their start, a flood, and a quiet chat beside busy ones.

use std::io::Read;
use std::process::{Child, Stdio};

use portable_pty::{CommandBuilder, PtySize, native_pty_system};

use crate::support::http::Connection;
use crate::support::*;
use crate::timing::*;

pub fn shells() {
    starting();
    flooding();
}

fn starting() {
    let new_shell = |policy: &str| {
        let mut machine = Machine::new();
        machine.start(policy);
        repeat(40, |round| {
            assert_eq!(machine.chat(&round.to_string()).output("echo hi"), "hi")
        })
    };
    let bare = new_shell("full");
    let sandboxed = new_shell("balanced");
    report(
        "First answer of a new shell",
        format!("{bare:.1} ms"),
        "25 ms",
    );
    report(
        "What the sandbox adds to that",
        format!("{:.1} ms", sandboxed - bare),
        "20 ms",
    );
}

fn flooding() {
    let mut machine = Machine::new();
    let chat = machine.start("full");
    chat.output("seq 20000");
    let before = machine.memory_mib("VmHWM");
    machine.write(
        "flood",
        format!("{}\n", "0123456789".repeat(10)).repeat(2_000_000),
    );
    let share = median((0..5).map(|_| {
        let bare = timed(|| drain_bare_terminal(&machine));
        bare / timed(|| assert!(chat.output("cat flood; echo LAST").ends_with("789\nLAST")))
    }));
    report(
        "A 200 MB flood's speed, against a bare reader",
        format!("{:.0}%", share * 100.0),
        "80%",
    );
    report(
        "Peak memory that the flood adds",
        format!("{:.1} MiB", machine.memory_mib("VmHWM") - before),
        "10 MiB",
    );

    let quiet = machine.chat("quiet");
    let on_own_terminal = |_| {
        let mut command = machine.command("setsid");
        command
            .args(["script", "-qc", "yes", "/dev/null"])
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .spawn()
            .unwrap()
    };
    let others: Vec<Child> = (0..16).map(on_own_terminal).collect();
    let explained = echo(&quiet, 200);
    for mut other in others {
        other.kill().and_then(|()| other.wait()).unwrap();
    }
    for number in 0..16 {
        machine
            .chat(&format!("busy{number}"))
            .background("seq 200000; yes", "^y");
    }
    let crowded = echo(&quiet, 200);
    report(
        "`echo` beside 16 chats that flood",
        format!("{crowded:.1} ms"),
        &format!("{explained:.1} ms, beside 16 floods elsewhere"),
    );
}

/// The time of `echo`, over one connection.
pub fn echo(chat: &Chat, rounds: usize) -> f64 {
    let mut connection = Connection::open(&chat.url);
    repeat(rounds, |_| {
        chat.send_on(
            &mut connection,
            "tools/call",
            json!({ "name": "shell_run", "arguments": { "command": "echo hi" } }),
        );
        assert_eq!(connection.answer().done(0), "hi");
    })
}

fn drain_bare_terminal(machine: &Machine) {
    let pair = native_pty_system().openpty(PtySize::default()).unwrap();
    let mut child = pair
        .slave
        .spawn_command(CommandBuilder::from_argv(vec![
            "cat".into(),
            machine.work.join("flood").into(),
        ]))
        .unwrap();
    drop(pair.slave);
    let mut reader = pair.master.try_clone_reader().unwrap();
    let mut buffer = vec![0; 65_536];
    while reader.read(&mut buffer).unwrap() > 0 {}
    assert!(child.wait().unwrap().success());
}
