//! The process table where there is no `/proc`.

use sysinfo::{Process, ProcessRefreshKind, ProcessesToUpdate, System};

#[cfg(unix)]
use super::system::ProcessEntry;
use super::system::{NO_PARENT, Pid, ProcessTable};

/// The process table as `sysinfo` reads it.
pub struct Table;

impl ProcessTable for Table {
    /// A process that has ended counts as having no parent.
    fn parent_lookup() -> impl Fn(Pid) -> Option<Pid> {
        // Windows lists every process to answer for one, so one listing serves all the answers.
        let listing = cfg!(windows).then(|| read(ProcessesToUpdate::All));
        move |pid| {
            let pid = sysinfo::Pid::from_u32(pid);
            Some(match &listing {
                Some(system) => parent_in(system.as_ref()?, pid),
                None => parent_in(&read(ProcessesToUpdate::Some(&[pid]))?, pid),
            })
        }
    }

    #[cfg(unix)]
    fn snapshot() -> Vec<ProcessEntry> {
        let Some(system) = read(ProcessesToUpdate::All) else {
            return Vec::new();
        };
        system
            .processes()
            .iter()
            .filter(|(_, process)| process.status() != sysinfo::ProcessStatus::Zombie)
            .map(|(pid, process)| ProcessEntry {
                pid: pid.as_u32(),
                parent: process.parent().map_or(NO_PARENT, sysinfo::Pid::as_u32),
                session: process.session_id().map_or(0, sysinfo::Pid::as_u32),
            })
            .collect()
    }

    /// All answers come from one snapshot.
    #[cfg(unix)]
    fn children_lookup() -> impl Fn(Pid) -> Vec<Pid> {
        let mut children = std::collections::HashMap::<Pid, Vec<Pid>>::new();
        for entry in Self::snapshot() {
            children.entry(entry.parent).or_default().push(entry.pid);
        }
        move |pid| children.get(&pid).cloned().unwrap_or_default()
    }

    /// Only Linux lets a process adopt orphans. Here they are found by their session.
    #[cfg(unix)]
    fn adopt_orphans() -> std::io::Result<()> {
        Err(std::io::ErrorKind::Unsupported.into())
    }
}

/// The processor time that `processes` have used, in milliseconds.
pub fn processor_time(processes: &[Pid]) -> u64 {
    let ids: Vec<_> = processes
        .iter()
        .copied()
        .map(sysinfo::Pid::from_u32)
        .collect();
    let wanted = ProcessRefreshKind::nothing().with_cpu();
    let Ok(mut system) = System::new() else {
        return 0;
    };
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&ids), true, wanted);
    system
        .processes()
        .values()
        .map(Process::accumulated_cpu_time)
        .sum()
}

fn parent_in(system: &System, pid: sysinfo::Pid) -> Pid {
    let Some(child) = system.process(pid) else {
        return NO_PARENT;
    };
    let Some(parent) = child.parent() else {
        return NO_PARENT;
    };
    // Windows keeps a dead parent's id, and may have given it to a younger process since.
    let is_reused = system
        .process(parent)
        .is_some_and(|holder| holder.start_time() > child.start_time());
    if is_reused {
        NO_PARENT
    } else {
        parent.as_u32()
    }
}

fn read(which: ProcessesToUpdate<'_>) -> Option<System> {
    let mut system = System::new().ok()?;
    system.refresh_processes_specifics(which, true, ProcessRefreshKind::nothing());
    Some(system)
}
