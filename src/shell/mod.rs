//! Persistent shells on real terminals, and the commands that run in them.
//!
//! [`Shells`] holds each chat's [`ChatShells`], and the archive of every command. A chat has named
//! shells, which keep their state from one command to the next, and ephemeral ones, which are
//! started for one command and can be given no other. A command, running or not, is a [`Job`].
//!
//! The flow of a command:
//!
//! 1. `run` has `guards` bring the chat's sandbox up to date, and picks the shell.
//!    If none lives with the right permissions, `launch` starts one, and
//!    `inheritance` decides what that gets of the last one's `state`.
//! 2. `session` writes the command to the shell's `scratch` folder, and tells the shell to run it.
//! 3. `reader` drains the `pty`. `markers` picks out the shell's reports on itself, one of which
//!    ends the command. The `router` gives the rest to a command's `output`, where it passes
//!    through the `terminal` into the `log`.
//! 4. Meanwhile a caller can `wait` for an `excerpt` of the output, send `input`, or `stop` it.
//!
//! An `inspection` is a read-only command, which runs once, outside any of these shells.
//!
//! Each shell has four threads: one reads its terminal, one waits for its exit, and one drains each
//! `mailbox`. Tasks empty its slot once it has ended, close it after its command if it is ephemeral
//! or after its jobs if it is retired, and serve each `patch`.
//!
//! The state of a session and that of a job's output are locked while the log is written, in that
//! order. What other chats ask about, such as whether a shell is busy, is kept outside both locks.
//! The locks that all chats share are not held during disk work.

mod activity;
mod archive;
mod bookmarks;
mod chat_shells;
mod command;
mod declarations;
mod dialect;
mod excerpt;
mod fish;
#[cfg(feature = "fuzzing")]
mod fuzz;
mod guards;
mod inheritance;
mod input;
mod inspection;
mod job;
mod keys;
mod launch;
mod limits;
mod log;
mod log_search;
mod mailbox;
mod markers;
mod output;
mod patch;
mod permissions;
mod pty;
mod reader;
mod record;
mod router;
mod run;
mod scratch;
mod session;
mod shells;
mod slot;
mod startup_caches;
mod state;
mod stop;
mod terminal;
mod transfer;
mod wait;

pub use self::bookmarks::MAIN;
pub use self::chat_shells::{ChatShells, ShellSummary};
pub use self::command::Handlers;
#[cfg(feature = "fuzzing")]
pub use self::fuzz::fuzz_markers;
pub use self::input::PendingInput;
pub use self::inspection::InspectRequest;
pub use self::job::Job;
pub use self::patch::{AppliedPatch, PatchRequest, Patcher};
pub use self::permissions::ShellPermissions;
pub use self::pty::InputMode;
pub use self::record::{JobId, JobRecord};
pub use self::run::RunRequest;
pub use self::shells::{Closing, Shells};
pub use self::stop::stop;
pub use self::wait::{WaitOptions, awaited_input};
