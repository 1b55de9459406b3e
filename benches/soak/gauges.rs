//! What the server holds, read at intervals, and whether it levels off.

use crate::support::processes::Process;
use crate::support::*;

/// Each with how much it may swing with the calls that happen to be under way.
const GAUGES: [(&str, f64); 6] = [
    ("Memory (MiB)", 8.0),
    ("Descriptors", 60.0),
    ("Threads", 20.0),
    ("Processes", 40.0),
    ("State (MiB)", 9.0),
    ("Chrome's profiles (MiB)", 20.0),
];

pub type Reading = [f64; GAUGES.len()];

pub fn read(machine: &Machine) -> Reading {
    let server = Process(machine.pid());
    // Files come and go while they are counted.
    let disk = |what: &str| {
        machine
            .sh(&format!("du -sk {what} 2>/dev/null | cut -f1"))
            .parse()
            .unwrap_or(0.0)
            / 1024.0
    };
    [
        machine.memory_mib("VmRSS"),
        server.open_files() as f64,
        server.number("status", "Threads").unwrap(),
        server.descendants().len() as f64,
        disk("--exclude=chrome ../state"),
        disk("../state/chrome"),
    ]
}

/// Prints the peak of each quarter of the run. The last may be a tenth above the third's, besides
/// its swing.
pub fn judge(readings: &[Reading], at_rest: Reading) {
    println!("| Peak of each quarter | 1 | 2 | 3 | 4 | Afterwards |\n|---|---|---|---|---|---|");
    let mut growing = Vec::new();
    for (index, (name, swing)) in GAUGES.into_iter().enumerate() {
        let peak = |quarter: &[Reading]| {
            quarter
                .iter()
                .map(|reading| reading[index])
                .fold(0.0, f64::max)
        };
        let peaks = [0, 1, 2, 3].map(|part| {
            peak(&readings[readings.len() * part / 4..readings.len() * (part + 1) / 4])
        });
        println!(
            "| {name} | {} | {:.0} |",
            peaks.map(|peak| format!("{peak:.0}")).join(" | "),
            at_rest[index]
        );
        if peaks[3] > peaks[2] * 1.1 + swing {
            growing.push(name);
        }
    }
    assert!(growing.is_empty(), "still growing: {growing:?}");
}
