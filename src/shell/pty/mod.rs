//! The pseudo-terminal that a shell runs on, and what can be learnt from it about the shell's foreground job.

#[cfg(target_os = "linux")]
mod linux;

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod platform;

pub use platform::{Pty, make_pipe};

/// ConPTY sends its own picture of the screen, and not the bytes that programs print.
pub const REPAINTS: bool = cfg!(windows);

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

/// What the foreground job is doing about the terminal.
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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Force {
    Interrupt,
    Terminate,
    Kill,
}

pub enum Read {
    Bytes(usize),
    /// Nothing came within the time allowed.
    Quiet,
    Closed,
}
