//! The sandbox that bubblewrap makes: namespaces, and mounts that open and guard paths.
//!
//! `mounts` says which mounts the paths need. For a single program, `command_line` gives them to
//! `bwrap`. For a chat's shells, `container` has `bwrap` make only the namespaces and the read-only
//! system, with `init` as their first process. The `mounter` then adds the mounts from outside, and
//! does so again whenever they must change, so no shell has to start again.
//!
//! A container has one thread, which reads what `init` reports.

mod command_line;
mod container;
pub mod init;
pub mod mounter;
mod mounter_process;
mod mounts;

pub use self::command_line::{SCRATCH, find, replaced_folders, wrap, wrap_read_only};
pub use self::container::BubblewrapContainer;
