//! `longarm sandbox-init`: a container's first process. It starts the shells that the server asks
//! for, and reports their ends.
//!
//! No signal from inside the container can end it. It ends when its input does, however the server
//! ended, and the kernel then ends everything else in there.

use std::collections::HashSet;
use std::io::{self, BufRead, Write};
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::thread;

use anyhow::Result;
use parking_lot::Mutex;
use rustix::fs::{Mode, OFlags};
use rustix::process::{DumpableBehavior, WaitOptions, set_dumpable_behavior, wait};
use serde::{Deserialize, Serialize};
use signal_hook::consts::SIGCHLD;
use signal_hook::iterator::Signals;

use super::command_line::PROGRAM;
use crate::process::{Pid, tree};
use crate::sandbox::container::SpawnRequest;

/// A line of its output. The ids are the container's.
#[derive(Serialize, Deserialize)]
pub enum Report {
    Ready,
    /// The answer to a request: the keeper, or why there is none.
    Started(Result<Pid, String>),
    /// With the keeper's status, unless it was killed.
    Ended(Pid, Option<i32>),
}

/// Serves requests, one a line, until the input ends.
pub fn run() -> Result<()> {
    // The programs in the container share its account, and must not reach its pipes.
    set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    // Locked while one starts, so that its end is not reported first.
    let keepers = Arc::new(Mutex::new(HashSet::new()));
    let mut signals = Signals::new([SIGCHLD])?;
    let reaped = keepers.clone();
    thread::spawn(move || {
        for _ in signals.forever() {
            reap(&mut reaped.lock());
        }
    });
    report(&Report::Ready);
    for line in io::stdin().lock().lines().map_while(Result::ok) {
        let request: SpawnRequest = serde_json::from_str(&line)?;
        let mut keepers = keepers.lock();
        let started = start_keeper(request).map_err(|error| error.to_string());
        keepers.extend(started.iter());
        report(&Report::Started(started));
    }
    tree::sweep(std::process::id());
    Ok(())
}

fn start_keeper(request: SpawnRequest) -> io::Result<Pid> {
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    let terminal = rustix::fs::open(&request.terminal, flags, Mode::empty())?;
    let mut folders = Path::new(&request.folder).ancestors();
    let existing = folders.find(|folder| folder.join(".").is_dir());
    let keeper = Command::new(PROGRAM)
        .args(["keep", "--"])
        .args(&request.command_line)
        .env_clear()
        .envs(request.environment.iter().cloned())
        .current_dir(existing.unwrap_or(Path::new("/")))
        .stdin(terminal.try_clone()?)
        .stdout(terminal.try_clone()?)
        .stderr(terminal)
        .spawn()?;
    Ok(keeper.id())
}

fn reap(keepers: &mut HashSet<Pid>) {
    while let Ok(Some((pid, status))) = wait(WaitOptions::NOHANG) {
        let pid = pid.as_raw_pid().unsigned_abs();
        if keepers.remove(&pid) {
            report(&Report::Ended(pid, status.exit_status()));
        }
    }
}

fn report(report: &Report) {
    if let Ok(line) = serde_json::to_string(report) {
        // With the server gone, the input ends too.
        let _ = writeln!(io::stdout(), "{line}");
    }
}
