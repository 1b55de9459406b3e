//! The server, its shells and its file tools.

use std::io::Read;
use std::process::{Child, Stdio};

use portable_pty::{CommandBuilder, PtySize, native_pty_system};

use crate::support::bridge::Bridge;
use crate::support::http::{Connection, request};
use crate::support::*;
use crate::timing::*;

pub fn server() {
    idle();
    let mut machine = Machine::new();
    let ready = median((0..30).map(|_| {
        let time = timed(|| {
            assert_eq!(
                request(
                    "GET",
                    &machine.start("balanced").url.replace("mcp", "healthz"),
                    &[],
                    ""
                )
                .status,
                200
            )
        });
        machine.stop();
        time
    }));
    report("Launch to `/healthz`", format!("{ready:.1} ms"), "30 ms");
    let chat = machine.start("balanced");
    chat.rpc("tools/list", json!({}));
    report(
        "Idle server (RSS)",
        format!("{:.1} MiB", machine.memory_mib("VmRSS")),
        "20 MiB",
    );
    report(
        "Of that, its own data, and not mapped code",
        format!("{:.1} MiB", machine.memory_mib("RssAnon")),
        "",
    );
    report(
        "`echo` in a warm sandboxed shell, over HTTP",
        format!("{:.2} ms", echo(&chat, 2000)),
        "2 ms",
    );
    let reconnecting = repeat(1000, |_| assert_eq!(chat.output("echo hi"), "hi"));
    report(
        "The same, with a new connection each call",
        format!("{reconnecting:.2} ms"),
        "2 ms",
    );
    let (mut connection, quiet) = (Connection::open(&chat.url), machine.chat("quiet"));
    let mut cost = |method: &str, params: Value| {
        repeat(3000, |_| {
            quiet.send_on(&mut connection, method, params.clone());
            assert!(connection.receive().body.contains("\"result\""));
        })
    };
    let gate =
        cost("tools/call", json!({ "name": "shell_list" })) - cost("server/discover", json!({}));
    report(
        "Gate and audit: `shell_list` less `server/discover`",
        format!("{gate:.3} ms"),
        "0.1 ms",
    );
}

pub fn shells() {
    let new_shell = |policy: &str| {
        let mut machine = Machine::new();
        machine.start(policy);
        repeat(40, |round| {
            assert_eq!(machine.chat(&round.to_string()).output("echo hi"), "hi")
        })
    };
    let (bare, sandboxed) = (new_shell("full"), new_shell("balanced"));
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

pub fn files() {
    let mut machine = Machine::new();
    machine.write("read", numbered_lines(250));
    let chat = machine.start("balanced");
    let mut bridge = Bridge::open(&machine, &machine.work);
    let read = repeat(3000, |_| {
        bridge.begin(1, "file_read", json!({ "path": "read" }));
        assert!(bridge.receive_line().contains("line 249 "));
    });
    bridge.close();
    report(
        "Reading 10 KB over stdio",
        format!("{read:.2} ms"),
        "0.45 ms",
    );

    let search = |folder: &str, count: usize| {
        for number in 0..count {
            let needle = if number % 1000 == 0 { "needle\n" } else { "" };
            machine.write(
                &format!("{folder}/{}/{}/{number}.rs", number / 500, number / 25),
                numbered_lines(100) + needle,
            );
        }
        let ours = || {
            assert_eq!(
                chat.call("file_search", json!({ "query": "needle", "path": folder }))
                    .number("matches"),
                count.div_ceil(1000) as u64
            )
        };
        let theirs = || {
            assert!(
                machine
                    .command("rg")
                    .args(["-nF", "needle", folder])
                    .output()
                    .unwrap()
                    .status
                    .success()
            )
        };
        let (ours, theirs): (Vec<f64>, Vec<f64>) =
            (0..15).map(|_| (timed(ours), timed(theirs))).unzip();
        (median(ours.into_iter()), median(theirs.into_iter()))
    };
    let ((small, _), (large, ripgrep)) = (search("small", 2500), search("large", 25_000));
    report(
        "Searching 25,000 files",
        format!("{large:.0} ms, {:.2}× ripgrep", large / ripgrep),
        "1.2×",
    );
    report(
        "The same, against 2,500 files",
        format!("{:.1}×", large / small),
        "10×",
    );

    // A sync costs nothing in memory.
    let mut in_memory = Machine::under("/dev/shm");
    let quick = in_memory.start("balanced");
    report(
        "A one-line patch, without its syncs",
        format!("{:.2} ms", patching(&in_memory, &quick, 250, 1, 500)),
        "1 ms",
    );
    report(
        "The same, on disk",
        format!("{:.2} ms", patching(&machine, &chat, 250, 1, 200)),
        "",
    );
    let growth = patching(&in_memory, &quick, 200_000, 2000, 6)
        / patching(&in_memory, &quick, 20_000, 200, 6);
    report(
        "A patch, at ten times the file and the chunks",
        format!("{growth:.1}×"),
        "10×",
    );
    let missing = |lines: usize| {
        in_memory.write("repetitive", "same line\n".repeat(lines));
        let miss = patch(&[
            "*** Update File: repetitive",
            &format!("@@\n{}-another line", " same line\n".repeat(lines / 100)),
        ]);
        repeat(5, |_| {
            drop(quick.refused("NOT_FOUND", "apply_patch", miss.clone()))
        })
    };
    report(
        "A patch that misses, at ten times both",
        format!("{:.1}×", missing(200_000) / missing(20_000)),
        "10×",
    );
}

fn echo(chat: &Chat, rounds: usize) -> f64 {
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

/// Changes evenly spaced lines of a file, back and forth.
fn patching(machine: &Machine, chat: &Chat, lines: usize, chunks: usize, rounds: usize) -> f64 {
    let text = numbered_lines(lines);
    machine.write("patched", &text);
    let patches = [("", "!"), ("!", "")].map(|(old, new)| {
        let chunks: Vec<String> =
            text.lines().step_by(lines / chunks).map(|line| format!("@@\n-{line}{old}\n+{line}{new}")).collect();
        json!({ "name": "apply_patch", "arguments": patch(&["*** Update File: patched", &chunks.join("\n")]) })
    });
    let mut connection = Connection::open(&chat.url);
    let time = repeat(rounds, |round| {
        chat.send_on(&mut connection, "tools/call", patches[round % 2].clone());
        assert_eq!(connection.answer().error, None);
    });
    assert_eq!(machine.read("patched"), text);
    time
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
    let (mut reader, mut buffer) = (pair.master.try_clone_reader().unwrap(), vec![0; 65_536]);
    while reader.read(&mut buffer).unwrap() > 0 {}
    assert!(child.wait().unwrap().success());
}

/// Of 40 bytes each.
fn numbered_lines(count: usize) -> String {
    (0..count)
        .map(|number| format!("{:.<39}\n", format!("line {number} ")))
        .collect()
}

/// With a chat and its shell open.
fn idle() {
    let mut machine = Machine::new();
    machine.start("balanced").output("true");
    let busy_time = || -> f64 {
        machine
            .sh(&format!(
                "cat /proc/{}/task/*/schedstat | awk '{{ sum += $1 }} END {{ print sum }}'",
                machine.pid()
            ))
            .parse()
            .unwrap()
    };
    // Spare threads end after ten seconds.
    std::thread::sleep(std::time::Duration::from_secs(12));
    let before = busy_time();
    std::thread::sleep(std::time::Duration::from_secs(10));
    report(
        "An idle server's share of a core",
        format!("{:.3}%", (busy_time() - before) / 1e8),
        "0.1%",
    );
    report(
        "The binary",
        format!(
            "{:.1} MB",
            std::fs::metadata(BINARY).unwrap().len() as f64 / 1e6
        ),
        "40 MB",
    );
}
