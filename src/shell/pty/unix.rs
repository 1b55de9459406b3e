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
use rustix::termios::{self, InputModes, LocalModes, OptionalActions, QueueSelector, Termios};

use super::{Force, InputMode, Read, TtyWaitState};
use crate::process::tree::{self, Signal};
use crate::process::{self, Pid};
use crate::shell::terminal::{COLUMNS, ROWS};

/// A terminal drops what is typed past the end of its line buffer, which on macOS holds 1,024 bytes.
const LINE_BUFFER: usize = 1000;
const END_OF_FILE: u8 = 0x04;

pub struct Pty {
    pub path: PathBuf,
    master: OwnedFd,
    slave: Mutex<Option<Box<dyn SlavePty + Send>>>,
    modes: Termios,
    keeper: OnceLock<Pid>,
    /// The shell, then the wrappers above it.
    lineage: OnceLock<Vec<Pid>>,
}

impl Pty {
    #[allow(unsafe_code)]
    pub fn open() -> io::Result<Self> {
        let size = PtySize {
            rows: ROWS as u16,
            cols: COLUMNS as u16,
            ..PtySize::default()
        };
        let pair = native_pty_system()
            .openpty(size)
            .map_err(io::Error::other)?;
        let (fd, path) = pair
            .master
            .as_raw_fd()
            .zip(pair.master.tty_name())
            .ok_or(io::ErrorKind::Unsupported)?;
        // SAFETY: `pair.master` keeps the descriptor open until after it has been duplicated.
        let master = unsafe { BorrowedFd::borrow_raw(fd) }.try_clone_to_owned()?;
        rustix::io::ioctl_fionbio(&master, true)?;
        let mut modes = termios::tcgetattr(&master)?;
        // Ctrl-C must not discard a marker that is on its way.
        modes.local_modes.insert(LocalModes::NOFLSH);
        modes.input_modes.remove(InputModes::IXON);
        modes.input_modes.insert(InputModes::IUTF8);
        termios::tcsetattr(&master, OptionalActions::Now, &modes)?;
        Ok(Self {
            path,
            master,
            slave: Mutex::new(Some(pair.slave)),
            modes,
            keeper: OnceLock::new(),
            lineage: OnceLock::new(),
        })
    }

    /// Starts `command` under a keeper. The result waits until nothing of it is left, and gives its status.
    pub fn spawn(
        &self,
        command: Vec<OsString>,
        environment: &BTreeMap<OsString, OsString>,
        folder: &Path,
        scratch: &Path,
    ) -> io::Result<impl FnOnce() -> i32 + Send + use<>> {
        let mut builder = CommandBuilder::new(process::own_program()?);
        builder.args(
            ["keep".into(), scratch.into(), "--".into()]
                .into_iter()
                .chain(command),
        );
        builder.env_clear();
        environment
            .iter()
            .for_each(|(name, value)| builder.env(name, value));
        builder.cwd(folder);
        let slave = self
            .slave
            .lock()
            .take()
            .ok_or(io::ErrorKind::AlreadyExists)?;
        let mut child = slave.spawn_command(builder).map_err(io::Error::other)?;
        let pid = child.process_id().ok_or(io::ErrorKind::NotFound)?;
        self.keeper.get_or_init(|| pid);
        Ok(move || match child.wait() {
            Ok(status) if status.signal().is_none() => status.exit_code().cast_signed(),
            // A keeper that was killed has not cleared up.
            _ => {
                tree::sweep(pid);
                128 + libc::SIGKILL
            }
        })
    }

    /// Waits for output, for at most `patience` if that is given.
    pub fn read(&self, buffer: &mut [u8], patience: Option<Duration>) -> Read {
        loop {
            match rustix::io::read(&self.master, &mut *buffer) {
                Ok(count @ 1..) => return Read::Bytes(count),
                Err(Errno::AGAIN | Errno::INTR) => {}
                _ => return Read::Closed,
            }
            let patience = patience.and_then(|patience| Timespec::try_from(patience).ok());
            if poll(
                &mut [PollFd::new(&self.master, PollFlags::IN)],
                patience.as_ref(),
            ) == Ok(0)
            {
                return Read::Quiet;
            }
        }
    }

    /// Called by a thread that has read a flood, so that it does not hold up the threads that answer other chats.
    pub fn give_way(&self) {
        // Without it, those answers are only slower.
        #[cfg(target_os = "linux")]
        let _ = process::lower_thread_priority();
    }

    /// Never blocks: gives how much the terminal took, which is nothing when its buffer is full.
    pub fn write(&self, bytes: &[u8]) -> io::Result<usize> {
        match rustix::io::write(&self.master, bytes) {
            Err(Errno::AGAIN | Errno::INTR) => Ok(0),
            other => Ok(other?),
        }
    }

    /// `typed`, with long lines handed over in parts when the terminal is collecting lines.
    pub fn fit_to_line_buffer(&self, typed: Vec<u8>) -> Vec<u8> {
        if self.input_mode() == InputMode::Keys {
            return typed;
        }
        let in_parts = |line: &[u8]| {
            line.chunks(LINE_BUFFER)
                .collect::<Vec<_>>()
                .join(&END_OF_FILE)
        };
        typed
            .split_inclusive(|byte| *byte == b'\r')
            .flat_map(in_parts)
            .collect()
    }

    /// Drops input that the last command left unread, and undoes its changes to the terminal's modes.
    pub fn reset(&self) -> io::Result<()> {
        let slave = rustix::fs::open(
            &self.path,
            OFlags::RDWR | OFlags::NOCTTY | OFlags::NONBLOCK | OFlags::CLOEXEC,
            Mode::empty(),
        )?;
        termios::tcflush(&slave, QueueSelector::IFlush)?;
        Ok(termios::tcsetattr(
            &self.master,
            OptionalActions::Now,
            &self.modes,
        )?)
    }

    pub fn input_mode(&self) -> InputMode {
        let modes =
            termios::tcgetattr(&self.master).map_or(LocalModes::ICANON, |modes| modes.local_modes);
        match (
            modes.contains(LocalModes::ICANON),
            modes.contains(LocalModes::ECHO),
        ) {
            (true, true) => InputMode::Lines,
            (true, false) => InputMode::Secret,
            (false, _) => InputMode::Keys,
        }
    }

    #[cfg(target_os = "linux")]
    pub fn wait_state(&self) -> TtyWaitState {
        match (
            self.keeper.get(),
            self.foreground(),
            rustix::fs::stat(&self.path),
        ) {
            (Some(keeper), Some(group), Ok(terminal)) => {
                super::linux::wait_state(*keeper, group, terminal.st_rdev)
            }
            _ => TtyWaitState::Unknown,
        }
    }

    #[cfg(not(target_os = "linux"))]
    pub fn wait_state(&self) -> TtyWaitState {
        TtyWaitState::Unknown
    }

    /// To be called once the shell is ready, when it has the terminal to itself.
    pub fn note_shell(&self) {
        if let Some((shell, keeper)) = self.foreground().zip(self.keeper.get()) {
            self.lineage.get_or_init(|| tree::lineage(shell, *keeper));
        }
    }

    /// The processes that run beside the shell, less those of `earlier` and their descendants.
    pub fn processes_since(&self, earlier: &[Pid]) -> Vec<Pid> {
        let own = self.lineage.get().map_or(&[][..], Vec::as_slice);
        let mut found = self.keeper.get().map_or(Vec::new(), |keeper| {
            tree::descendants(*keeper, |pid| !earlier.contains(&pid))
        });
        found.retain(|pid| !own.contains(pid));
        found
    }

    /// Signals the processes that are newer than `earlier`.
    pub fn signal_since(&self, earlier: &[Pid], force: Force) {
        let signals: &[Signal] = match force {
            Force::Interrupt => &[Signal::INT, Signal::CONT],
            // A nested shell ignores all but a hangup.
            Force::Terminate => &[Signal::TERM, Signal::HUP, Signal::CONT],
            Force::Kill => &[Signal::KILL],
        };
        for pid in self.processes_since(earlier) {
            signals.iter().for_each(|signal| tree::signal(pid, *signal));
        }
    }

    pub fn interrupt_shell(&self) {
        self.lineage
            .get()
            .and_then(|lineage| lineage.first())
            .inspect(|shell| tree::signal(**shell, Signal::INT));
    }

    /// Tells the keeper to end everything.
    pub fn hang_up(&self) {
        if let Some(keeper) = self.keeper.get() {
            tree::signal(*keeper, Signal::HUP);
            tree::signal(*keeper, Signal::CONT);
        }
    }

    fn foreground(&self) -> Option<Pid> {
        termios::tcgetpgrp(&self.master)
            .ok()
            .map(|group| group.as_raw_pid().unsigned_abs())
    }
}

/// Makes a named pipe and opens both its ends, so that the shell never sees it closed and no write blocks.
#[allow(unsafe_code)]
pub fn make_pipe(path: &Path) -> io::Result<File> {
    let name = std::ffi::CString::new(path.as_os_str().as_encoded_bytes())?;
    // SAFETY: `name` is a valid C string that outlives the call.
    if unsafe { libc::mkfifo(name.as_ptr(), 0o600) } != 0 {
        return Err(io::Error::last_os_error());
    }
    Ok(rustix::fs::open(
        path,
        OFlags::RDWR | OFlags::NONBLOCK | OFlags::CLOEXEC,
        Mode::empty(),
    )?
    .into())
}
