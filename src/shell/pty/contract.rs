//! What every system's pseudo-terminal must do.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::time::Duration;

use crate::process::Pid;
use crate::sandbox::Container;

/// ConPTY sends its own picture of the screen, and not the bytes that programs print.
pub const REPAINTS: bool = cfg!(windows);

/// Blocks until nothing of a shell is left, and gives its exit status.
pub type WaitForExit = Box<dyn FnOnce() -> i32 + Send>;

/// While this lives, an [`InboundPipe`] waits for a shell that has not opened it.
pub type KeepOpen = Box<dyn Send + Sync>;

/// The server's end of a pipe from a shell.
pub struct InboundPipe {
    /// Blocks, and comes to its end once the shell and `keep_open` are both gone.
    pub reader: Box<dyn Read + Send>,
    pub keep_open: KeepOpen,
}

/// A terminal for one shell, with control over every process that the shell starts.
pub trait PseudoTerminal: Sized + Send + Sync {
    /// Opens a terminal with nothing running on it. Its shell is to be in `container`, if given.
    fn open(container: Option<&dyn Container>) -> io::Result<Self>;

    /// Makes a pipe to the shell, which finds it by `path`. No write to it blocks.
    fn make_pipe(path: &Path) -> io::Result<File>;

    /// Makes a pipe from the shell, which finds it by `path`.
    fn make_inbound_pipe(path: &Path) -> io::Result<InboundPipe>;

    /// The terminal's device file as its shell finds it, where the system has such files.
    fn path(&self) -> Option<&Path>;

    /// Starts the shell, once. `scratch` is its private folder, which may be deleted at its end.
    fn spawn(
        &self,
        container: Option<&dyn Container>,
        command_line: Vec<OsString>,
        environment: &BTreeMap<OsString, OsString>,
        folder: &Path,
        scratch: &Path,
    ) -> io::Result<WaitForExit>;

    /// Waits for output, for at most `timeout` if that is given.
    fn read(&self, buffer: &mut [u8], timeout: Option<Duration>) -> ReadOutcome;

    /// Called by the reader of a flood, so that it does not hold up the answers to other chats.
    fn lower_reader_priority(&self);

    /// Never blocks: gives how much the terminal took, which is nothing when its buffer is full.
    fn write(&self, bytes: &[u8]) -> io::Result<usize>;

    /// What to write so that all of `typed` arrives, however long its lines are.
    fn fit_to_line_buffer(&self, typed: Vec<u8>) -> Vec<u8>;

    /// Drops input that the last command left unread, and undoes its changes to the modes.
    fn reset(&self) -> io::Result<()>;

    /// How the terminal is set to take input.
    fn input_mode(&self) -> InputMode;

    /// Whether the foreground job is blocked on the terminal, as far as the system tells.
    fn wait_state(&self) -> TtyWaitState;

    /// Learns which processes are the shell's own. To be called once, when the shell is ready.
    fn record_shell_processes(&self);

    /// The processes that run beside the shell, less those of `earlier` and their descendants.
    fn processes_since(&self, earlier: &[Pid]) -> Vec<Pid>;

    /// Signals the processes that [`Self::processes_since`] gives.
    fn signal_since(&self, earlier: &[Pid], force: Force);

    /// Does to the shell what Ctrl-C does.
    fn interrupt_shell(&self);

    /// Starts to end the shell and all its processes.
    fn hang_up(&self);
}

/// How the terminal is set to take input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(
    dead_code,
    reason = "Windows can tell none of the modes, and the other systems always can"
)]
pub enum InputMode {
    Lines,
    /// Lines with no echo: a password.
    Secret,
    /// Key by key: a REPL or a full-screen program, which does its own echoing.
    Keys,
    Unknown,
}

/// What the foreground job is doing about the terminal. A later state is more like waiting.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(
    not(target_os = "linux"),
    allow(dead_code, reason = "only Linux can tell")
)]
pub enum TtyWaitState {
    Busy,
    Unknown,
    /// Waiting for the terminal among other things.
    Polling,
    Reading,
}

/// How firmly a process is told to end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Force {
    Interrupt,
    Terminate,
    Kill,
}

/// What came of waiting for output.
pub enum ReadOutcome {
    Bytes(usize),
    TimedOut,
    Closed,
}
