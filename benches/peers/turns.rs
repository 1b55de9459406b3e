//! What real work costs a model and its user: calls, confirmations and bytes.
//!
//! Each step needs the result of the one before, and each server does a step in the fewest calls
//! that it allows, by a read-only tool where that takes no more.

use std::collections::BTreeSet;
use std::path::Path;

use crate::bugs::{BUGS, Bug};
use crate::client::Client;
use crate::servers::Server;
use crate::support::{Machine, json};

const TEST: &str = "python3 -B check.py";
const NOTE: &str = "The fix is in and its check passes. Next: add a changelog entry, then commit.";

/// Calls, calls that are marked destructive, and bytes both ways.
type Cost = [usize; 3];
const COUNTS: [&str; 3] = ["calls", "destructive calls", "bytes both ways"];

/// A client whose calls are being counted.
struct Counted {
    client: Client,
    destructive_tools: BTreeSet<String>,
    bytes_before: usize,
}

pub fn compare(peers: &Path) {
    let names = Server::ALL.map(Server::name).join(" | ");
    println!(
        "\n| Work | {names} |\n{}|",
        "|---".repeat(Server::ALL.len() + 1)
    );
    for bug in &BUGS {
        let costs = Server::ALL.map(|server| fix(server, peers, bug));
        print_rows(&format!("A fix in {}", bug.package), &costs);
    }
    let costs = Server::ALL.map(|server| hand_over(server, peers, &BUGS[0]));
    print_rows("Leaving a note", &costs.map(|(leave, _)| leave));
    print_rows("Resuming in a new chat", &costs.map(|(_, resume)| resume));
}

fn print_rows(work: &str, costs: &[Cost]) {
    for (index, count) in COUNTS.into_iter().enumerate() {
        let cells: Vec<String> = costs.iter().map(|cost| cost[index].to_string()).collect();
        println!("| {work}, {count} | {} |", cells.join(" | "));
    }
}

fn fix(server: Server, peers: &Path, bug: &Bug) -> Cost {
    let machine = project_with(peers, bug);
    let mut counted = Counted::start(server, peers, &machine);
    fix_uncommitted(server, &mut counted.client, &machine, bug);
    server
        .run(&mut counted.client, "git commit -am Fix")
        .expect("1 file changed");
    let committed = machine.sh(&format!("git show HEAD:{}", bug.file));
    assert!(committed.contains(bug.new), "{} made no fix", server.name());
    counted.take_cost()
}

/// The costs of leaving unfinished work, and of learning after a restart what was said and changed.
fn hand_over(server: Server, peers: &Path, bug: &Bug) -> (Cost, Cost) {
    let machine = project_with(peers, bug);
    let mut first = Counted::start(server, peers, &machine);
    fix_uncommitted(server, &mut first.client, &machine, bug);
    first.take_cost();
    server.leave_note(&mut first.client, &machine.work, NOTE, bug.file);
    let leave = first.take_cost();
    drop(first);

    let mut second = Counted::start(server, peers, &machine);
    server
        .resume(&mut second.client, &machine.work)
        .expect(NOTE)
        .expect(bug.file);
    (leave, second.take_cost())
}

/// Opens the project, sees the failure and finds the function, reads it, then edits and tests.
fn fix_uncommitted(server: Server, client: &mut Client, machine: &Machine, bug: &Bug) {
    server.open(client, &machine.work).expect("check.py");
    let reproduce = format!("{TEST} || grep -rn '{}' --include='*.py' .", bug.function);
    server
        .look(client, &reproduce)
        .expect("AssertionError")
        .expect(&format!("{}:{}:", bug.file, bug.lines.0));
    server
        .read_lines(client, &machine.work, bug)
        .expect(bug.old);
    server
        .edit_and_test(client, bug, TEST)
        .expect("check passed");
}

fn project_with(peers: &Path, bug: &Bug) -> Machine {
    let machine = Machine::new();
    let mut copy = machine.command("cp");
    copy.arg("-R")
        .arg(peers.join("bugs").join(bug.package).join("."))
        .arg(".");
    assert!(copy.status().unwrap().success());
    machine.write(
        "check.py",
        format!("{}\nprint('check passed')\n", bug.check),
    );
    // One server keeps the user's own git settings from its commands.
    machine.sh("git init -q; git config user.name Test; git config user.email test@example.com");
    machine.sh("git add .; git commit -qm Start");
    machine
}

impl Counted {
    fn start(server: Server, peers: &Path, machine: &Machine) -> Self {
        let mut client = server.start(peers, machine);
        let catalogue = client.request("tools/list", json!({})).result;
        let tools = catalogue["tools"].as_array().unwrap().iter();
        // By the protocol, a tool is destructive unless a hint says otherwise.
        let destructive_tools = tools
            .filter(|tool| tool["annotations"]["readOnlyHint"] != true)
            .filter(|tool| tool["annotations"]["destructiveHint"] != false)
            .map(|tool| tool["name"].as_str().unwrap().to_owned())
            .collect();
        Self {
            bytes_before: client.bytes,
            client,
            destructive_tools,
        }
    }

    /// The cost since the last time that it was taken.
    fn take_cost(&mut self) -> Cost {
        let called = std::mem::take(&mut self.client.called);
        let destructive = called
            .iter()
            .filter(|tool| self.destructive_tools.contains(*tool));
        let bytes = self.client.bytes - self.bytes_before;
        let cost = [called.len(), destructive.count(), bytes];
        self.bytes_before = self.client.bytes;
        cost
    }
}
