//! The pseudo-terminal that a shell runs on, and the processes that run on it.
//!
//! [`PseudoTerminal`] is the contract, and [`Pty`] is this system's implementation of it. On Unix a
//! keeper process holds the shell's tree together, and on Windows a Job Object does.
//!
//! A session owns its `Pty`. Its reader thread alone reads, and any thread may do the rest. On
//! Windows each `Pty` has two threads of its own, one for each of the console's pipes.

mod contract;
#[cfg(target_os = "linux")]
mod linux;

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod platform;

pub use self::contract::{
    Force, InboundPipe, InputMode, KeepOpen, PseudoTerminal, REPAINTS, ReadOutcome, TtyWaitState,
    WaitForExit,
};
pub use self::platform::Pty;
