//! Signals, limits and the controlling terminal on Unix.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitCode};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::signal::unix::{SignalKind, signal};

/// Resolves on SIGTERM, Ctrl-C or a closed terminal. The handlers are in place when this returns.
pub fn told_to_stop() -> io::Result<impl Future<Output = ()>> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut hangup = if hangup_is_ignored() {
        None
    } else {
        Some(signal(SignalKind::hangup())?)
    };
    // With a handler, a write past `ulimit -f` is an error like any other.
    drop(signal(SignalKind::from_raw(libc::SIGXFSZ))?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
            Some(()) = async { hangup.as_mut()?.recv().await } => {}
        }
    })
}

/// Whether the server was started with `nohup`.
#[allow(unsafe_code)]
fn hangup_is_ignored() -> bool {
    // SAFETY: all-zero bytes are a valid `sigaction`, and with no new action the call only reads the current one.
    unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGHUP, std::ptr::null(), &raw mut current) == 0
            && current.sa_sigaction == libc::SIG_IGN
    }
}

/// Lets a child outlive this process and its terminal.
#[allow(unsafe_code)]
pub fn detach(command: &mut Command) {
    // SAFETY: `setsid` is safe to call between fork and exec.
    unsafe { command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?)) };
}

/// Starts a child that outlives this process, its terminal and its login.
pub fn spawn_detached(command: &mut Command) -> io::Result<Child> {
    detach(command);
    command.spawn()
}

/// Whether reading standard input would reach a person, and not stop this process as a background job.
pub fn owns_terminal() -> bool {
    rustix::termios::tcgetpgrp(io::stdin()).is_ok_and(|group| group == rustix::process::getpgrp())
}

pub fn limit_own_memory(bytes: u64) -> io::Result<()> {
    Ok(setrlimit(
        Resource::Data,
        Rlimit {
            current: Some(bytes),
            ..getrlimit(Resource::Data)
        },
    )?)
}

/// macOS allows 256 open files by default, which a few dozen shells would use up.
pub fn raise_file_limit() -> io::Result<()> {
    let limit = getrlimit(Resource::Nofile);
    let wanted = limit.maximum.map_or(1024, |maximum| maximum.min(1024));
    Ok(setrlimit(
        Resource::Nofile,
        Rlimit {
            current: limit.current.map(|current| current.max(wanted)),
            ..limit
        },
    )?)
}

/// Unix needs nothing.
pub fn prepare_self() {}

/// Runs `command` in this process's place. Returns only if it cannot.
pub fn become_command(command: &mut Command) -> io::Result<ExitCode> {
    Err(command.exec())
}
