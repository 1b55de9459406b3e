//! Holding a server's whole tree of processes on Windows, in a Job Object.

use std::io;
use std::path::Path;
use std::process::Command;

use tokio::process::Child;
use win32job::{ExtendedLimitInfo, Job};

/// A server's processes, which end with Longarm however it ends.
pub struct ProcessTree {
    job: Job,
}

impl ProcessTree {
    /// The command that runs `program`. Its arguments are still to be added.
    pub fn command(program: &Path) -> io::Result<Command> {
        Ok(Command::new(program))
    }

    pub fn hold(child: &Child) -> io::Result<Self> {
        let mut limits = ExtendedLimitInfo::new();
        limits.limit_kill_on_job_close();
        let job = Job::create_with_limit_info(&limits).map_err(io::Error::other)?;
        if let Some(handle) = child.raw_handle() {
            job.assign_process(handle as isize)
                .map_err(io::Error::other)?;
        }
        Ok(Self { job })
    }

    pub fn end(self, _child: &Child) {
        drop(self.job);
    }
}
