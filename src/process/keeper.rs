//! The keeper: a small process that leads a shell's session, and ends the shell's whole tree.
//!
//! When the server dies, however it dies, the kernel closes the terminal and sends the keeper
//! SIGHUP. The keeper has no log, and its standard error is the shell's terminal.

use std::ffi::OsString;
use std::path::Path;
use std::process::{Command, ExitCode};
use std::time::Duration;

use anyhow::{Context, Result};
use rustix::process::{WaitOptions, getppid, wait};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP};
use signal_hook::iterator::Signals;

use super::system::{Pid, ProcessTable};
use super::table::Table;
use super::tree;

const PARENT_CHECK: Duration = Duration::from_secs(1);

/// Runs `command`, and ends with its status once nothing of it is left, `scratch` included.
pub fn keep(scratch: Option<&Path>, command: &[OsString]) -> Result<ExitCode> {
    // In a container it is given the terminal, but does not lead its session yet.
    if rustix::process::setsid().is_ok() {
        rustix::process::ioctl_tiocsctty(std::io::stdin())?;
    }
    // Where orphans cannot be adopted, the sweep still finds those that stay in the session.
    let _ = Table::adopt_orphans();
    // The keyboard's signals are caught, not ignored: the shell would inherit an ignored one.
    let mut signals = Signals::new([SIGCHLD, SIGHUP, SIGTERM, SIGINT, SIGQUIT, SIGTSTP])?;
    let (program, arguments) = command.split_first().context("no program was named")?;
    let shell = Command::new(program)
        .args(arguments)
        .spawn()
        .with_context(|| format!("cannot run {}", program.display()))?;
    let status = wait_for_end(&mut signals, shell.id());

    tree::sweep(std::process::id());
    reap_children(shell.id());
    if let Some(scratch) = scratch {
        // The server clears what is left at its next start.
        let _ = std::fs::remove_dir_all(scratch);
    }
    let code = status.and_then(|status| u8::try_from(status).ok());
    Ok(ExitCode::from(code.unwrap_or(u8::MAX)))
}

/// As [`keep`], for a program with no terminal. The end of the keeper's parent stands in for the
/// hang-up. The keeper leads its session already.
pub fn keep_for_parent(command: &[OsString]) -> Result<ExitCode> {
    let parent = getppid();
    std::thread::spawn(move || {
        while getppid() == parent {
            std::thread::sleep(PARENT_CHECK);
        }
        tree::signal(std::process::id(), tree::Signal::HUP);
    });
    keep(None, command)
}

/// Waits until the shell ends or the keeper is told to, and gives the status to exit with.
fn wait_for_end(signals: &mut Signals, shell: Pid) -> Option<i32> {
    signals.forever().find_map(|signal| match signal {
        SIGCHLD => reap_children(shell),
        SIGHUP | SIGTERM => Some(status_for_signal(signal)),
        _ => None,
    })
}

/// Collects every child that has ended, and gives the shell's status if it is among them.
fn reap_children(shell: Pid) -> Option<i32> {
    let mut shell_status = None;
    while let Ok(Some((pid, status))) = wait(WaitOptions::NOHANG) {
        if pid.as_raw_pid().unsigned_abs() == shell {
            let by_signal = status.terminating_signal().map(status_for_signal);
            shell_status = status.exit_status().or(by_signal);
        }
    }
    shell_status
}

/// As shells report a process that a signal ended.
fn status_for_signal(signal: i32) -> i32 {
    128 + signal
}
