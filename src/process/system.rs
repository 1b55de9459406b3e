//! What each system must provide to control processes, and to list them.

use std::io;
use std::process::{Child, Command, ExitCode};

/// A process id, on any system.
pub type Pid = u32;

/// What [`ProcessTable::parent_lookup`] gives for a process that has no parent.
pub const NO_PARENT: Pid = 0;

/// A system's control over this process, and over how its children start.
pub trait ProcessControl {
    /// Undoes inherited settings that would harm this process or its children.
    fn prepare_self();

    /// Installs the handlers for requests to stop, such as Ctrl-C or a closed terminal. The future
    /// resolves at the first.
    fn told_to_stop() -> io::Result<impl Future<Output = ()>>;

    /// Whether reading standard input would reach a person, and not stop this process.
    fn owns_terminal() -> bool;

    /// Makes this process's allocations fail beyond `bytes`.
    fn limit_own_memory(bytes: u64) -> io::Result<()>;

    /// Lets this process open enough files for dozens of shells.
    fn raise_file_limit() -> io::Result<()>;

    /// Runs `command` in this process's place, as nearly as the system allows. If this returns a
    /// code, the process is to exit with it.
    fn become_command(command: &mut Command) -> io::Result<ExitCode>;

    /// Sets `command` up so that its process outlives this one, and its terminal.
    fn detach(command: &mut Command);

    /// Starts a detached child that also outlives the login, where the system allows that.
    fn spawn_detached(command: &mut Command) -> io::Result<Child>;
}

/// A system's table of processes. Windows needs only parents, since a Job Object holds each tree.
pub trait ProcessTable {
    /// Gives any process's parent, which may be [`NO_PARENT`]. `None` if the table does not say.
    fn parent_lookup() -> impl Fn(Pid) -> Option<Pid>;

    /// Every living process.
    #[cfg(unix)]
    fn snapshot() -> Vec<ProcessEntry>;

    /// A function that gives any process's children, and is cheap enough to walk a tree with.
    #[cfg(unix)]
    fn children_lookup() -> impl Fn(Pid) -> Vec<Pid>;

    /// Makes this process the parent of its descendants' orphans, so that a daemon cannot leave
    /// its tree.
    #[cfg(unix)]
    fn adopt_orphans() -> io::Result<()>;
}

/// One living process in a snapshot of the table.
#[cfg(unix)]
pub struct ProcessEntry {
    pub pid: Pid,
    pub parent: Pid,
    /// The id of the process that leads its session, or zero if that is not known.
    pub session: Pid,
}
