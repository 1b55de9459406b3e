//! Starting children that outlive this process, and recognising its descendants.

use std::io;
use std::process::{Child, Command};

use super::platform::Control;
use super::system::{NO_PARENT, Pid, ProcessControl, ProcessTable};
use super::table::Table;

/// Windows keeps the ids of dead parents, so a line of parents can loop.
const MAX_ANCESTORS: usize = 256;

/// See [`ProcessControl::detach`].
pub fn detach(command: &mut Command) {
    Control::detach(command);
}

/// See [`ProcessControl::spawn_detached`].
pub fn spawn_detached(command: &mut Command) -> io::Result<Child> {
    Control::spawn_detached(command)
}

/// See [`ProcessTable::parent_lookup`].
pub fn parent_lookup() -> impl Fn(Pid) -> Option<Pid> {
    Table::parent_lookup()
}

/// Whether this process started `pid`, directly or not. `None` when the line of parents cannot be
/// followed.
pub fn is_own_descendant(mut pid: Pid) -> Option<bool> {
    let parent = parent_lookup();
    for _ in 0..MAX_ANCESTORS {
        pid = parent(pid)?;
        if pid == NO_PARENT {
            return Some(false);
        }
        if pid == std::process::id() {
            return Some(true);
        }
    }
    None
}
