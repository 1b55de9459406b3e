//! The processes below one of ours, where there is no `/proc`.

use std::time::Duration;

use sysinfo::{Pid, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

#[derive(Clone, Copy, PartialEq)]
pub struct Process(pub u32);

impl Process {
    /// macOS gives orphans to launchd, so there the members of a descendant's session count too.
    pub fn descendants(self) -> Vec<Self> {
        let system = read(ProcessesToUpdate::All, ProcessRefreshKind::nothing());
        let mut found: Vec<&sysinfo::Process> =
            system.process(Pid::from_u32(self.0)).into_iter().collect();
        let mut next = 0;
        while let Some(&above) = found.get(next) {
            for process in system.processes().values() {
                // Windows keeps the ids of dead parents, and gives them to new processes.
                let is_child = process.parent() == Some(above.pid())
                    && process.start_time() >= above.start_time();
                let is_member = cfg!(unix) && process.session_id() == Some(above.pid());
                if (is_child || is_member) && found.iter().all(|known| known.pid() != process.pid())
                {
                    found.push(process);
                }
            }
            next += 1;
        }
        found
            .iter()
            .skip(1)
            .map(|process| Self(process.pid().as_u32()))
            .collect()
    }

    /// Tells it from a later process with its id.
    pub fn birth(self) -> Option<u64> {
        self.look(ProcessRefreshKind::nothing(), sysinfo::Process::start_time)
    }

    /// Empty once it has ended.
    pub fn command_line(self) -> String {
        let wanted = ProcessRefreshKind::nothing().with_cmd(UpdateKind::Always);
        let words = self
            .look(wanted, |process| process.cmd().to_vec())
            .unwrap_or_default();
        words
            .iter()
            .map(|word| word.to_string_lossy().into_owned() + " ")
            .collect()
    }

    pub fn open_files(self) -> usize {
        self.look(ProcessRefreshKind::nothing(), sysinfo::Process::open_files)
            .flatten()
            .unwrap()
    }

    /// How far its memory rises during `work`. No peak is on record, so this takes samples.
    pub fn peak_growth_mib(self, work: impl FnOnce() + Send) -> f64 {
        let memory = || {
            self.look(
                ProcessRefreshKind::nothing().with_memory(),
                sysinfo::Process::memory,
            )
            .unwrap()
        };
        let before = memory();
        let mut peak = before;
        std::thread::scope(|scope| {
            let worker = scope.spawn(work);
            while !worker.is_finished() {
                peak = peak.max(memory());
                std::thread::sleep(Duration::from_millis(10));
            }
        });
        (peak - before) as f64 / f64::from(1 << 20)
    }

    /// It may have ended already.
    pub fn kill(self) {
        self.look(ProcessRefreshKind::nothing(), sysinfo::Process::kill);
    }

    fn look<T>(
        self,
        wanted: ProcessRefreshKind,
        ask: impl FnOnce(&sysinfo::Process) -> T,
    ) -> Option<T> {
        let pid = Pid::from_u32(self.0);
        let system = read(ProcessesToUpdate::Some(&[pid]), wanted);
        system
            .process(pid)
            .filter(|process| process.status() != ProcessStatus::Zombie)
            .map(ask)
    }
}

fn read(which: ProcessesToUpdate<'_>, wanted: ProcessRefreshKind) -> System {
    let mut system = System::new().unwrap();
    system.refresh_processes_specifics(which, true, wanted);
    system
}
