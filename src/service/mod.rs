//! Running the server as the owner's own service, which starts at sign-in and again after a crash.
//!
//! [`Service`] writes a definition file, and has the system's service manager take it up: systemd,
//! launchd or Windows's Task Scheduler. `manager.rs` says what each of them must provide. A manager
//! is only a file and some commands, so all three are compiled, and their files tested, everywhere.
//!
//! All of this runs in the command line's process, with no tasks or locks.

mod install;
mod launchd;
mod manager;
mod supervisor;
mod systemd;
mod task_scheduler;

pub use self::install::Service;
pub use self::supervisor::supervise;
