//! Signals, limits, detached children, FIFOs and the controlling terminal on Unix.

use std::ffi::CString;
use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, ExitCode};

use rustix::fs::{Mode, OFlags};
use rustix::process::{Resource, getrlimit, setrlimit};
use tokio::io::AsyncReadExt;
use tokio::signal::unix::{SignalKind, signal};

use super::system::ProcessControl;

/// macOS allows 256 open files by default, which a few dozen shells would use up.
const OPEN_FILES_WANTED: u64 = 1024;

/// Process control on Linux and macOS.
pub struct Control;

impl ProcessControl for Control {
    /// Unix needs nothing.
    fn prepare_self() {}

    fn told_to_stop() -> io::Result<impl Future<Output = ()>> {
        let mut terminate = signal(SignalKind::terminate())?;
        let mut interrupt = signal(SignalKind::interrupt())?;
        let mut hangup = if hangup_is_ignored() {
            None
        } else {
            Some(signal(SignalKind::hangup())?)
        };
        // With a handler, which stays installed, a write past `ulimit -f` is an ordinary error.
        drop(signal(SignalKind::from_raw(libc::SIGXFSZ))?);
        Ok(async move {
            tokio::select! {
                _ = terminate.recv() => {}
                _ = interrupt.recv() => {}
                Some(()) = async { hangup.as_mut()?.recv().await } => {}
            }
        })
    }

    /// A background job that reads its terminal is stopped.
    fn owns_terminal() -> bool {
        let foreground = rustix::termios::tcgetpgrp(io::stdin());
        foreground.is_ok_and(|group| group == rustix::process::getpgrp())
    }

    fn limit_own_memory(bytes: u64) -> io::Result<()> {
        let mut limit = getrlimit(Resource::Data);
        limit.current = Some(bytes);
        setrlimit(Resource::Data, limit)?;
        Ok(())
    }

    fn raise_file_limit() -> io::Result<()> {
        // In both fields, `None` stands for no limit.
        let mut limit = getrlimit(Resource::Nofile);
        let wanted = OPEN_FILES_WANTED.min(limit.maximum.unwrap_or(u64::MAX));
        limit.current = limit.current.map(|current| current.max(wanted));
        setrlimit(Resource::Nofile, limit)?;
        Ok(())
    }

    /// Returns only if it fails.
    fn become_command(command: &mut Command) -> io::Result<ExitCode> {
        Err(command.exec())
    }

    #[allow(unsafe_code)]
    fn detach(command: &mut Command) {
        // SAFETY: `setsid` is safe to call between fork and exec.
        unsafe { command.pre_exec(start_new_session) };
    }

    fn spawn_detached(command: &mut Command) -> io::Result<Child> {
        Self::detach(command);
        command.spawn()
    }
}

/// Starts a detached process whose parent has exited already. The future resolves if it ends.
///
/// Its standard input is a socket, whose closing shows that. Once the future is dropped, that input
/// is at its end.
#[allow(unsafe_code)]
pub fn spawn_orphan(mut command: Command) -> io::Result<impl Future<Output = io::Result<u8>>> {
    let (own_end, input) = UnixStream::pair()?;
    command.stdin(OwnedFd::from(input));
    let leave_parent = || {
        // SAFETY: both are safe to call between fork and exec.
        match unsafe { libc::fork() } {
            -1 => Err(io::Error::last_os_error()),
            0 => start_new_session(),
            // SAFETY: as above.
            _ => unsafe { libc::_exit(0) },
        }
    };
    // SAFETY: the closure takes no lock and allocates nothing.
    unsafe { command.pre_exec(leave_parent) };
    command.spawn()?.wait()?;
    own_end.set_nonblocking(true)?;
    let mut own_end = tokio::net::UnixStream::from_std(own_end)?;
    Ok(async move { own_end.read_u8().await })
}

/// Makes a FIFO, and opens it for both directions, so that it never ends and never blocks.
#[allow(unsafe_code)]
pub fn make_fifo(path: &Path) -> io::Result<File> {
    let name = CString::new(path.as_os_str().as_encoded_bytes())?;
    // SAFETY: `name` is a valid C string that outlives the call.
    if unsafe { libc::mkfifo(name.as_ptr(), 0o600) } != 0 {
        return Err(io::Error::last_os_error());
    }
    let flags = OFlags::RDWR | OFlags::NONBLOCK | OFlags::CLOEXEC;
    Ok(rustix::fs::open(path, flags, Mode::empty())?.into())
}

fn start_new_session() -> io::Result<()> {
    rustix::process::setsid()?;
    Ok(())
}

/// Whether the server was started with `nohup`.
#[allow(unsafe_code)]
fn hangup_is_ignored() -> bool {
    // SAFETY: all-zero bytes are a valid `sigaction`, and with no new action the call only reads
    // the current one.
    unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGHUP, std::ptr::null(), &raw mut current) == 0
            && current.sa_sigaction == libc::SIG_IGN
    }
}
