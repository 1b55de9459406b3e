//! Processes: this one's own setup, short helpers, and finding and ending a shell's tree.
//!
//! - `current.rs` is about this process: its program, signals, limits and terminal.
//! - `children.rs` starts children that outlive it, and recognises its descendants.
//! - `helper.rs` runs a short program within bounds.
//! - `trusted.rs` finds programs that no sandboxed command can have replaced.
//! - On Unix, `keeper.rs` is the process that leads a shell's session, and `tree.rs` ends all that
//!   is below it.
//!
//! What differs by system is written down in `system.rs`, as two traits. `unix.rs` and `windows.rs`
//! implement one; `linux.rs` and `portable.rs` implement the other, the process table.
//!
//! There are no tasks here, and one lock, for work in memory. Reading the table blocks, and so does
//! a sweep.

mod children;
mod current;
mod helper;
#[cfg(unix)]
pub mod keeper;
mod system;
#[cfg(unix)]
mod terminal;
#[cfg(unix)]
pub mod tree;
mod trusted;

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod platform;

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "portable.rs")]
mod table;

#[cfg(windows)]
pub use self::children::parent_lookup;
pub use self::children::{detach, is_own_descendant, spawn_detached};
pub use self::current::{
    become_command, has_desktop, lasting_program, limit_own_memory, own_program, owns_terminal,
    prepare_self, raise_file_limit, told_to_stop,
};
#[cfg(target_os = "linux")]
pub use self::helper::Output;
pub use self::helper::{run_helper, run_helper_blocking};
#[cfg(windows)]
pub use self::platform::leave_console;
#[cfg(unix)]
pub use self::platform::{make_fifo, spawn_orphan};
pub use self::system::Pid;
pub use self::table::processor_time;
#[cfg(target_os = "linux")]
pub use self::table::{
    ChildLists, all_pids, innermost_id, lower_thread_priority, status, work_done,
};
#[cfg(unix)]
pub use self::terminal::Terminal;
pub use self::trusted::{distrust, trusted_path, trusted_program};
