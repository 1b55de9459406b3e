//! The process table where there is no `/proc`.

use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

use super::Pid;

/// A parent that has ended counts as none.
pub fn parent(pid: Pid) -> Option<Pid> {
    let pid = sysinfo::Pid::from_u32(pid);
    let system = read(ProcessesToUpdate::Some(&[pid]))?;
    let Some(child) = system.process(pid) else {
        return Some(0);
    };
    let Some(parent) = child.parent() else {
        return Some(0);
    };
    // Windows keeps a dead parent's id, and may have given it to a younger process since.
    let is_younger = |system: System| {
        system
            .process(parent)
            .is_some_and(|holder| holder.start_time() > child.start_time())
    };
    let is_reused =
        cfg!(windows) && read(ProcessesToUpdate::Some(&[parent])).is_some_and(is_younger);
    Some(if is_reused { 0 } else { parent.as_u32() })
}

/// Every living process, with its parent and session.
#[cfg(unix)]
pub fn snapshot() -> Vec<(Pid, Pid, Pid)> {
    let number = |pid: Option<sysinfo::Pid>| pid.map_or(0, sysinfo::Pid::as_u32);
    (read(ProcessesToUpdate::All)
        .iter()
        .flat_map(System::processes))
    .filter(|(_, process)| process.status() != sysinfo::ProcessStatus::Zombie)
    .map(|(pid, process)| {
        (
            pid.as_u32(),
            number(process.parent()),
            number(process.session_id()),
        )
    })
    .collect()
}

/// Gives any process's children, from one listing of the table.
#[cfg(unix)]
pub fn children_lookup() -> impl Fn(Pid) -> Vec<Pid> {
    let mut children: std::collections::HashMap<Pid, Vec<Pid>> = Default::default();
    for (pid, parent, _) in snapshot() {
        children.entry(parent).or_default().push(pid);
    }
    move |pid| children.get(&pid).cloned().unwrap_or_default()
}

/// Only Linux lets a process adopt orphans. Here they are found by their session.
#[cfg(unix)]
pub fn adopt_orphans() -> std::io::Result<()> {
    Err(std::io::ErrorKind::Unsupported.into())
}

fn read(which: ProcessesToUpdate<'_>) -> Option<System> {
    let mut system = System::new().ok()?;
    system.refresh_processes_specifics(which, true, ProcessRefreshKind::nothing());
    Some(system)
}
