//! Running each job on each server, and printing the table.

use std::net::TcpStream;
use std::path::Path;
use std::process::Stdio;

use crate::client::Client;
use crate::jobs::{DJANGO, Job, STATIC_PORT, jobs};
use crate::servers::Server;
use crate::support::{Machine, assert_has, until};
use crate::timing::{median, timed};

const ROUNDS: usize = 3;
const MEASURES: [&str; 3] = [
    "calls",
    "bytes both ways",
    "milliseconds, with the browser's start",
];

pub fn compare(apps: &Path) {
    println!("| Job | Measure | Longarm | Playwright MCP | Ratio |\n|---|---|---|---|---|");
    for (index, job) in jobs("").iter().enumerate() {
        let mut ours = Vec::new();
        let mut theirs = Vec::new();
        for round in 0..ROUNDS {
            ours.push(run(
                Server::Longarm,
                apps,
                &jobs(&format!("a{round}"))[index],
            ));
            theirs.push(run(
                Server::Playwright,
                apps,
                &jobs(&format!("b{round}"))[index],
            ));
        }
        for (column, measure) in MEASURES.iter().enumerate() {
            let ours = median(ours.iter().map(|figures| figures[column]));
            let theirs = median(theirs.iter().map(|figures| figures[column]));
            let ratio = ours / theirs;
            println!(
                "| {} | {measure} | {ours:.0} | {theirs:.0} | {ratio:.2} |",
                job.name
            );
        }
    }
}

/// The figures, in the order of [`MEASURES`].
fn run(server: Server, apps: &Path, job: &Job) -> [f64; 3] {
    let machine = Machine::new().with_chromium();
    serve_apps(&machine, apps);
    let mut client = Client::open(server.command(&machine, apps));
    let (requests, bytes) = (client.requests, client.bytes);
    let mut page = String::new();
    let milliseconds = timed(|| {
        for stage in &job.stages {
            page = server.run_stage(&mut client, &page, stage);
        }
    });
    assert_has(&page, job.outcome);
    let calls = client.requests - requests;
    [calls as f64, (client.bytes - bytes) as f64, milliseconds]
}

#[allow(
    clippy::zombie_processes,
    reason = "a client ends every child when it is dropped"
)]
fn serve_apps(machine: &Machine, apps: &Path) {
    let python = apps.join("venv/bin/python");
    let servers = [
        [
            "shop/manage.py",
            "runserver",
            "--noreload",
            "--skip-checks",
            DJANGO,
        ],
        ["-m", "http.server", "--bind", "127.0.0.1", STATIC_PORT],
    ];
    for arguments in servers {
        let mut command = machine.command(python.to_str().unwrap());
        command.args(arguments).current_dir(apps);
        command.stdout(Stdio::null()).stderr(Stdio::null());
        command.spawn().unwrap();
    }
    for address in [DJANGO.to_owned(), format!("127.0.0.1:{STATIC_PORT}")] {
        until("the app listens", || TcpStream::connect(&address).is_ok());
    }
}
