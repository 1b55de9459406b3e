//! The everyday work, and the list that is made of it.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};
use std::thread;

use crate::linux::Tracer;
use crate::support::{Machine, Value, binary, json};

const LIST: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/benches/hot_functions/list.txt"
);
/// A longer start would make the list larger and sooner out of date, and save little.
const START_LENGTH: usize = 48;

pub fn write_list() {
    let machine = Machine::new();
    machine.write("prices.py", "def with_tax(price):\n    return price\n");
    machine.sh("git init -q; git add .; git commit -qm Start");
    // The second server finds what the first has stored.
    let mut names = trace_server(&machine);
    machine.sh("git checkout -q .");
    names.extend(trace_server(&machine));

    let starts: BTreeSet<&str> = names.iter().map(|name| start_of(name)).collect();
    let lines: String = starts.iter().map(|start| format!("{start}\n")).collect();
    std::fs::write(LIST, lines).unwrap();
    println!("{} functions ran, in {} lines", names.len(), starts.len());
}

fn trace_server(machine: &Machine) -> BTreeSet<String> {
    let tracer = Tracer::new(&binary());
    let mut command = machine.command(&binary());
    command
        .arg("stdio")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped());
    let bridge = tracer.spawn(&mut command);
    thread::scope(|scope| {
        scope.spawn(|| {
            let outcome = scope.spawn(|| work(bridge)).join();
            // Even after a failure, since the tracer waits for every process to end.
            machine.cli(&["stop"]);
            outcome.unwrap();
        });
        tracer.functions_run()
    })
}

fn work(mut bridge: Child) {
    let mut replies = BufReader::new(bridge.stdout.take().unwrap()).lines();
    let mut requests = bridge.stdin.take().unwrap();
    let mut request = |method: &str, params: Value| {
        let message = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
        writeln!(requests, "{message}").unwrap();
        let line = replies.next().unwrap().unwrap();
        let result = &serde_json::from_str::<Value>(&line).unwrap()["result"];
        assert!(result.is_object() && result["isError"] != true, "{line}");
    };
    let client = json!({ "name": "trace", "version": "1" });
    request(
        "initialize",
        json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client }),
    );
    request("tools/list", json!({}));
    request("ping", json!({}));
    let patch = "*** Begin Patch\n*** Update File: prices.py\n@@\n-    return price\n+    return 2 * price\n\
                 *** End Patch";
    for (name, arguments) in [
        ("project_open", json!({ "path": "." })),
        ("file_search", json!({ "query": "def with_tax" })),
        ("file_read", json!({ "path": "prices.py" })),
        ("apply_patch", json!({ "patch": patch })),
        ("shell_run", json!({ "command": "echo 'new' | tee notes" })),
        ("shell_run", json!({ "command": "git status && git diff" })),
    ] {
        request(
            "tools/call",
            json!({ "name": name, "arguments": arguments }),
        );
    }
}

/// The part of a symbol that stays the same from one build to the next.
fn start_of(symbol: &str) -> &str {
    // Only the standard library's start so, and they have a hash near their start.
    if symbol.starts_with("_R") {
        return "_R";
    }
    let name = symbol.rsplit_once("17h").map_or(symbol, |(name, _)| name);
    &name[..name.len().min(START_LENGTH)]
}
