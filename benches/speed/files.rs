//! The file tools.

use crate::support::bridge::Bridge;
use crate::support::http::Connection;
use crate::support::*;
use crate::timing::*;

pub fn files() {
    let (machine, chat) = Machine::started("balanced");
    reading(&machine);
    searching(&machine, &chat);
    changing(&machine, &chat);
}

fn reading(machine: &Machine) {
    machine.write("read", numbered_lines(250));
    let mut bridge = Bridge::open(machine, &machine.work);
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
}

fn searching(machine: &Machine, chat: &Chat) {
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
    let (small, _) = search("small", 2500);
    let (large, ripgrep) = search("large", 25_000);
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
}

fn changing(machine: &Machine, chat: &Chat) {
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
        format!("{:.2} ms", patching(machine, chat, 250, 1, 200)),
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

/// Changes evenly spaced lines of a file, back and forth.
fn patching(machine: &Machine, chat: &Chat, lines: usize, chunks: usize, rounds: usize) -> f64 {
    let text = numbered_lines(lines);
    machine.write("patched", &text);
    let patches = [("", "!"), ("!", "")].map(|(old, new)| {
        let chunks: Vec<String> = text
            .lines()
            .step_by(lines / chunks)
            .map(|line| format!("@@\n-{line}{old}\n+{line}{new}"))
            .collect();
        let change = patch(&["*** Update File: patched", &chunks.join("\n")]);
        json!({ "name": "apply_patch", "arguments": change })
    });
    let mut connection = Connection::open(&chat.url);
    let time = repeat(rounds, |round| {
        chat.send_on(&mut connection, "tools/call", patches[round % 2].clone());
        assert_eq!(connection.answer().error, None);
    });
    assert_eq!(machine.read("patched"), text);
    time
}

/// Of 40 bytes each.
fn numbered_lines(count: usize) -> String {
    (0..count)
        .map(|number| format!("{:.<39}\n", format!("line {number} ")))
        .collect()
}
