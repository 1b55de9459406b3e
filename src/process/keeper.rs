//! The keeper: a small process that leads a shell's session and takes the shell's whole tree with it.
//!
//! When the server dies, however it dies, the kernel closes the terminal and sends the keeper SIGHUP.

use std::ffi::OsString;
use std::path::Path;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};
use rustix::process::{WaitOptions, wait};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP};
use signal_hook::iterator::Signals;

use super::{Pid, table, tree};

/// Runs `command`, and ends with its status once nothing of it is left, `scratch` included.
pub fn keep(scratch: &Path, command: &[OsString]) -> Result<ExitCode> {
    // Where orphans cannot be adopted, the sweep still finds those that stay in the session.
    let _ = table::adopt_orphans();
    // The keyboard's signals are caught, not ignored: the shell would inherit an ignored one.
    let mut signals = Signals::new([SIGCHLD, SIGHUP, SIGTERM, SIGINT, SIGQUIT, SIGTSTP])?;
    let (program, arguments) = command.split_first().context("no program was named")?;
    let shell = Command::new(program)
        .args(arguments)
        .spawn()
        .with_context(|| format!("cannot run {}", program.display()))?;
    let status = signals.forever().find_map(|signal| match signal {
        SIGCHLD => reap(shell.id()),
        SIGHUP | SIGTERM => Some(128 + signal),
        _ => None,
    });
    tree::sweep(std::process::id());
    reap(shell.id());
    // The server clears what is left at its next start.
    let _ = std::fs::remove_dir_all(scratch);
    Ok(ExitCode::from(
        status
            .and_then(|status| u8::try_from(status).ok())
            .unwrap_or(u8::MAX),
    ))
}

/// Collects every child that has ended, and gives the shell's status if it is among them.
fn reap(shell: Pid) -> Option<i32> {
    let mut shell_status = None;
    while let Ok(Some((pid, status))) = wait(WaitOptions::NOHANG) {
        if pid.as_raw_pid().unsigned_abs() == shell {
            shell_status = status
                .exit_status()
                .or(status.terminating_signal().map(|signal| 128 + signal));
        }
    }
    shell_status
}
