//! The process table where there is no `/proc`.

use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

use super::Pid;

/// A parent that has ended counts as none.
pub fn parent(pid: Pid) -> Option<Pid> {
    let pid = sysinfo::Pid::from_u32(pid);
    let system = read(ProcessesToUpdate::Some(&[pid]))?;
    Some(system.process(pid).and_then(sysinfo::Process::parent).map_or(0, sysinfo::Pid::as_u32))
}

/// Every living process, with its parent and session.
#[cfg(unix)]
pub fn snapshot() -> Vec<(Pid, Pid, Pid)> {
    let number = |pid: Option<sysinfo::Pid>| pid.map_or(0, sysinfo::Pid::as_u32);
    (read(ProcessesToUpdate::All).iter().flat_map(System::processes))
        .filter(|(_, process)| process.status() != sysinfo::ProcessStatus::Zombie)
        .map(|(pid, process)| (pid.as_u32(), number(process.parent()), number(process.session_id())))
        .collect()
}

#[cfg(unix)]
pub fn children(pid: Pid) -> Vec<Pid> {
    snapshot().into_iter().filter(|(_, parent, _)| *parent == pid).map(|(child, ..)| child).collect()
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
