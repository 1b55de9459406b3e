//! The server: its start, its memory, and what a call costs.

use crate::shells::echo;
use crate::support::http::{Connection, request};
use crate::support::processes::Process;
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
    chat.output("true");
    let below = Process(machine.pid()).descendants();
    let is_shell = |process: &Process| {
        let line = process.command_line();
        let program = line.split(' ').next();
        program.is_some_and(|path| path.ends_with("bash"))
    };
    let Process(shell) = below.into_iter().find(is_shell).unwrap();
    let before = busy_milliseconds(&machine, shell);
    report(
        "`echo` in a warm sandboxed shell, over HTTP",
        format!("{:.2} ms", echo(&chat, 2000)),
        "2 ms",
    );
    let in_shell = (busy_milliseconds(&machine, shell) - before) / 2000.0;
    report(
        "Of that, bash's own processor time",
        format!("{in_shell:.2} ms"),
        "",
    );
    let reconnecting = repeat(1000, |_| assert_eq!(chat.output("echo hi"), "hi"));
    report(
        "The same, with a new connection each call",
        format!("{reconnecting:.2} ms"),
        "2 ms",
    );
    let mut connection = Connection::open(&chat.url);
    let quiet = machine.chat("quiet");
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

/// With a chat and its shell open.
fn idle() {
    let mut machine = Machine::new();
    machine.start("balanced").output("true");
    let busy_time = || busy_milliseconds(&machine, machine.pid());
    // Spare threads end after ten seconds.
    std::thread::sleep(std::time::Duration::from_secs(12));
    let before = busy_time();
    std::thread::sleep(std::time::Duration::from_secs(10));
    report(
        "An idle server's share of a core",
        format!("{:.3}%", (busy_time() - before) / 100.0),
        "0.1%",
    );
    report(
        "The binary",
        format!(
            "{:.1} MB",
            std::fs::metadata(binary()).unwrap().len() as f64 / 1e6
        ),
        "40 MB",
    );
}

fn busy_milliseconds(machine: &Machine, pid: u32) -> f64 {
    let sum = "awk '{ sum += $1 } END { printf \"%f\", sum / 1e6 }'";
    let time = machine.sh(&format!("cat /proc/{pid}/task/*/schedstat | {sum}"));
    time.parse().unwrap()
}
