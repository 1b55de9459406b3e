//! A Unix pseudo-terminal, with a keeper leading its session.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;

use parking_lot::Mutex;
use portable_pty::{CommandBuilder, PtySize, SlavePty, native_pty_system};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use rustix::termios::{
    self, InputModes, LocalModes, OptionalActions, QueueSelector, Termios, Winsize,
};

use super::contract::{
    Force, InboundPipe, InputMode, PseudoTerminal, ReadOutcome, TtyWaitState, WaitForExit,
};
use crate::process::tree::{self, Signal};
use crate::process::{self, Pid, Terminal};
use crate::sandbox::{Container, SpawnRequest, Spawned};
use crate::shell::terminal::{COLUMNS, ROWS};

/// A terminal drops what is typed past the end of its line buffer, which on macOS is 1,024 bytes.
const LINE_BUFFER: usize = 1000;
/// In the middle of a line, this hands over what was typed so far.
const END_OF_FILE: u8 = 0x04;

/// The master side of a terminal, and the keeper that runs on its slave side.
pub struct Pty {
    /// The slave's path for the server, and for the shell.
    path: PathBuf,
    name: PathBuf,
    master: OwnedFd,
    /// Until the keeper is spawned.
    slave: Mutex<Option<Slave>>,
    /// The modes that each command starts with.
    modes: Termios,
    keeper: OnceLock<Pid>,
    /// The shell, then the wrappers above it.
    shell_processes: OnceLock<Vec<Pid>>,
    /// Of those and the keeper. They are looked at several times for each command.
    #[cfg(target_os = "linux")]
    child_lists: OnceLock<Option<process::ChildLists>>,
}

enum Slave {
    OnHost(Box<dyn SlavePty + Send>),
    InContainer(OwnedFd),
}

impl PseudoTerminal for Pty {
    fn open(container: Option<&dyn Container>) -> io::Result<Self> {
        let Some(container) = container else {
            return Self::open_on_host();
        };
        let terminal = Terminal::open_below(&container.path_from_outside(Path::new("/")))?;
        let slave = Slave::InContainer(terminal.slave);
        Self::new(terminal.master, slave, terminal.path, terminal.name)
    }

    /// Opens both ends of a named pipe, so that the shell never sees it closed.
    fn make_pipe(path: &Path) -> io::Result<File> {
        process::make_fifo(path)
    }

    fn make_inbound_pipe(path: &Path) -> io::Result<InboundPipe> {
        // This counts as a writer, so opening the pipe to read does not wait for one.
        let keep_open = Self::make_pipe(path)?;
        Ok(InboundPipe {
            reader: Box::new(File::open(path)?),
            keep_open: Box::new(keep_open),
        })
    }

    fn path(&self) -> Option<&Path> {
        Some(self.name.as_path())
    }

    fn spawn(
        &self,
        container: Option<&dyn Container>,
        command_line: Vec<OsString>,
        environment: &BTreeMap<OsString, OsString>,
        folder: &Path,
        scratch: &Path,
    ) -> io::Result<WaitForExit> {
        let slave = self.slave.lock().take();
        let Spawned { keeper, wait } = match (slave, container) {
            (Some(Slave::OnHost(slave)), None) => {
                spawn_on_host(&*slave, command_line, environment, folder, scratch)?
            }
            // The slave stays open until the keeper has it, or the terminal would read as closed.
            (Some(Slave::InContainer(_slave)), Some(container)) => {
                let request = SpawnRequest::new(&self.name, folder, command_line, environment);
                container.spawn(request)?
            }
            _ => return Err(io::ErrorKind::InvalidInput.into()),
        };
        if let Some(keeper) = keeper {
            self.keeper.get_or_init(|| keeper);
        }
        Ok(Box::new(move || {
            wait().unwrap_or_else(|| {
                // A keeper that was killed has not cleared up.
                if let Some(keeper) = keeper {
                    tree::sweep(keeper);
                }
                128 + libc::SIGKILL
            })
        }))
    }

    fn read(&self, buffer: &mut [u8], timeout: Option<Duration>) -> ReadOutcome {
        let timeout = timeout.and_then(|timeout| Timespec::try_from(timeout).ok());
        loop {
            match rustix::io::read(&self.master, &mut *buffer) {
                Ok(count @ 1..) => return ReadOutcome::Bytes(count),
                Err(Errno::AGAIN | Errno::INTR) => {}
                _ => return ReadOutcome::Closed,
            }
            let mut watched = [PollFd::new(&self.master, PollFlags::IN)];
            if poll(&mut watched, timeout.as_ref()) == Ok(0) {
                return ReadOutcome::TimedOut;
            }
        }
    }

    #[cfg(target_os = "linux")]
    fn lower_reader_priority(&self) {
        if let Err(error) = process::lower_thread_priority() {
            tracing::debug!("a flood of output is read at the usual priority: {error}");
        }
    }

    /// Only Linux gives each thread a nice value of its own.
    #[cfg(not(target_os = "linux"))]
    fn lower_reader_priority(&self) {}

    fn write(&self, bytes: &[u8]) -> io::Result<usize> {
        match rustix::io::write(&self.master, bytes) {
            Err(Errno::AGAIN | Errno::INTR) => Ok(0),
            other => Ok(other?),
        }
    }

    fn fit_to_line_buffer(&self, typed: Vec<u8>) -> Vec<u8> {
        if self.input_mode() == InputMode::Keys {
            return typed;
        }
        let mut fitted = Vec::new();
        for line in typed.split_inclusive(|byte| *byte == b'\r') {
            let parts: Vec<&[u8]> = line.chunks(LINE_BUFFER).collect();
            fitted.extend(parts.join(&END_OF_FILE));
        }
        fitted
    }

    fn reset(&self) -> io::Result<()> {
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let slave = rustix::fs::open(&self.path, flags, Mode::empty())?;
        termios::tcflush(&slave, QueueSelector::IFlush)?;
        termios::tcsetattr(&self.master, OptionalActions::Now, &self.modes)?;
        Ok(())
    }

    fn input_mode(&self) -> InputMode {
        // Modes that cannot be read count as a password's, which keeps the input out of the logs.
        let Ok(modes) = termios::tcgetattr(&self.master) else {
            return InputMode::Secret;
        };
        if !modes.local_modes.contains(LocalModes::ICANON) {
            InputMode::Keys
        } else if modes.local_modes.contains(LocalModes::ECHO) {
            InputMode::Lines
        } else {
            InputMode::Secret
        }
    }

    #[cfg(target_os = "linux")]
    fn wait_state(&self) -> TtyWaitState {
        if let Some(keeper) = self.keeper.get()
            && let Some(group) = self.foreground_group()
            && let Ok(terminal) = rustix::fs::stat(&self.path)
        {
            super::linux::wait_state(*keeper, group, terminal.st_rdev)
        } else {
            TtyWaitState::Unknown
        }
    }

    #[cfg(not(target_os = "linux"))]
    fn wait_state(&self) -> TtyWaitState {
        TtyWaitState::Unknown
    }

    /// A shell that is ready has the terminal to itself, so it leads the foreground group.
    fn record_shell_processes(&self) {
        if let Some(shell) = self.foreground_group()
            && let Some(keeper) = self.keeper.get()
        {
            self.shell_processes
                .get_or_init(|| tree::lineage(shell, *keeper));
        }
    }

    fn processes_since(&self, earlier: &[Pid]) -> Vec<Pid> {
        let Some(keeper) = self.keeper.get() else {
            return Vec::new();
        };
        #[cfg(target_os = "linux")]
        if self.has_only_shell_processes(*keeper) {
            return Vec::new();
        }
        let mut found = tree::descendants(*keeper, |pid| !earlier.contains(&pid));
        if let Some(own) = self.shell_processes.get() {
            found.retain(|pid| !own.contains(pid));
        }
        found
    }

    fn signal_since(&self, earlier: &[Pid], force: Force) {
        let signals: &[Signal] = match force {
            Force::Interrupt => &[Signal::INT, Signal::CONT],
            // A nested shell ignores all but a hangup.
            Force::Terminate => &[Signal::TERM, Signal::HUP, Signal::CONT],
            Force::Kill => &[Signal::KILL],
        };
        for pid in self.processes_since(earlier) {
            for signal in signals {
                tree::signal(pid, *signal);
            }
        }
    }

    fn interrupt_shell(&self) {
        if let Some(shell) = self.shell_processes.get().and_then(|own| own.first()) {
            tree::signal(*shell, Signal::INT);
        }
    }

    fn hang_up(&self) {
        if let Some(keeper) = self.keeper.get() {
            tree::signal(*keeper, Signal::HUP);
            tree::signal(*keeper, Signal::CONT);
        }
    }
}

impl Pty {
    #[allow(unsafe_code)]
    fn open_on_host() -> io::Result<Self> {
        let pair = native_pty_system()
            .openpty(PtySize::default())
            .map_err(io::Error::other)?;
        let fd = pair.master.as_raw_fd().ok_or(io::ErrorKind::Unsupported)?;
        let path = pair.master.tty_name().ok_or(io::ErrorKind::Unsupported)?;
        // SAFETY: `pair.master` keeps the descriptor open until after it has been duplicated.
        let master = unsafe { BorrowedFd::borrow_raw(fd) }.try_clone_to_owned()?;
        rustix::io::ioctl_fionbio(&master, true)?;
        Self::new(master, Slave::OnHost(pair.slave), path.clone(), path)
    }

    fn new(master: OwnedFd, slave: Slave, path: PathBuf, name: PathBuf) -> io::Result<Self> {
        let size = Winsize {
            ws_row: ROWS as u16,
            ws_col: COLUMNS as u16,
            ws_xpixel: 0,
            ws_ypixel: 0,
        };
        termios::tcsetwinsize(&master, size)?;
        let mut modes = termios::tcgetattr(&master)?;
        // Ctrl-C must not discard a marker that is on its way.
        modes.local_modes.insert(LocalModes::NOFLSH);
        modes.input_modes.remove(InputModes::IXON);
        modes.input_modes.insert(InputModes::IUTF8);
        termios::tcsetattr(&master, OptionalActions::Now, &modes)?;
        Ok(Self {
            path,
            name,
            master,
            slave: Mutex::new(Some(slave)),
            modes,
            keeper: OnceLock::new(),
            shell_processes: OnceLock::new(),
            #[cfg(target_os = "linux")]
            child_lists: OnceLock::new(),
        })
    }

    #[cfg(target_os = "linux")]
    fn has_only_shell_processes(&self, keeper: Pid) -> bool {
        let Some(own) = self.shell_processes.get() else {
            return false;
        };
        let open = || process::ChildLists::open(own.iter().copied().chain([keeper]));
        let lists = self.child_lists.get_or_init(open).as_ref();
        lists.is_some_and(|lists| lists.hold_only(own))
    }

    fn foreground_group(&self) -> Option<Pid> {
        let group = termios::tcgetpgrp(&self.master).ok()?;
        Some(group.as_raw_pid().unsigned_abs())
    }
}

fn spawn_on_host(
    slave: &dyn SlavePty,
    command_line: Vec<OsString>,
    environment: &BTreeMap<OsString, OsString>,
    folder: &Path,
    scratch: &Path,
) -> io::Result<Spawned> {
    let mut builder = CommandBuilder::new(process::own_program()?);
    builder.arg("keep");
    builder.arg(scratch);
    builder.arg("--");
    builder.args(command_line);
    builder.env_clear();
    for (name, value) in environment {
        builder.env(name, value);
    }
    builder.cwd(folder);
    let mut child = slave.spawn_command(builder).map_err(io::Error::other)?;
    Ok(Spawned {
        keeper: child.process_id(),
        wait: Box::new(move || {
            let status = child.wait().ok().filter(|it| it.signal().is_none())?;
            Some(status.exit_code().cast_signed())
        }),
    })
}
