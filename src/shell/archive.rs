//! Every job's id and folder, across chats and restarts, within a cap on their number and size.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use super::job::Job;
use super::log::Log;
use super::record::JobId;
use crate::failure::{Result, fail};
use crate::text::MIB;

const MAX_BYTES: u64 = 512 * MIB;
const MAX_JOBS: usize = 1000;
/// Finished jobs stay in memory for a while: their background processes may still print.
const MAX_IN_MEMORY: usize = 128;
const MAX_ON_DISK: usize = MAX_JOBS - MAX_IN_MEMORY;

/// The jobs of all chats. Each has a folder, named by its id.
pub struct Archive {
    folder: PathBuf,
    /// Read from disk for the first command. All chats share the lock.
    index: OnceLock<Mutex<Index>>,
}

#[derive(Default)]
struct Index {
    last_id: JobId,
    in_memory: BTreeMap<JobId, Arc<Job>>,
    /// The other jobs, with their sizes.
    on_disk: BTreeMap<JobId, u64>,
}

impl Archive {
    pub fn new(folder: PathBuf) -> Self {
        Self {
            folder,
            index: OnceLock::new(),
        }
    }

    /// The newest job is never deleted, so ids do not repeat after a restart.
    pub fn next_id(&self) -> JobId {
        let mut index = self.index().lock();
        index.last_id = index.last_id.next();
        index.last_id
    }

    pub fn folder_of(&self, id: JobId) -> PathBuf {
        self.folder.join(id.to_string())
    }

    /// Adds `job`, and deletes the oldest jobs that are now past the caps.
    pub fn add(&self, job: Arc<Job>) {
        let mut index = self.index().lock();
        index.in_memory.insert(job.id, job);
        let evicted = index.trim();
        drop(index);

        for id in evicted {
            // A folder that stays is found and tried again after a restart.
            if let Err(error) = fs::remove_dir_all(self.folder_of(id)) {
                tracing::debug!("cannot delete the log of command {id}: {error}");
            }
        }
    }

    pub fn find(&self, id: JobId) -> Result<Arc<Job>> {
        if let Some(index) = self.index.get()
            && let Some(job) = index.lock().in_memory.get(&id)
        {
            return Ok(job.clone());
        }
        match Job::load(&self.folder_of(id)) {
            Some(job) => Ok(Arc::new(job)),
            None => fail!(
                NotFound,
                "no command has id {id}, or its log has made way for newer ones. shell_list shows \
                 the current ids."
            ),
        }
    }

    /// The jobs that are in memory, oldest first.
    pub fn recent(&self) -> Vec<Arc<Job>> {
        match self.index.get() {
            Some(index) => index.lock().in_memory.values().cloned().collect(),
            None => Vec::new(),
        }
    }

    /// Every job that is kept, newest first.
    pub fn ids(&self) -> Vec<JobId> {
        let index = self.index().lock();
        let all = index.in_memory.keys().chain(index.on_disk.keys());
        let mut ids: Vec<JobId> = all.copied().collect();
        ids.sort_unstable_by_key(|id| std::cmp::Reverse(*id));
        ids
    }

    fn index(&self) -> &Mutex<Index> {
        self.index
            .get_or_init(|| Mutex::new(Index::read(&self.folder)))
    }
}

impl Index {
    fn read(folder: &Path) -> Self {
        let mut index = Self::default();
        // The folder is missing until the first command has run.
        let Ok(entries) = fs::read_dir(folder) else {
            return index;
        };
        for entry in entries.flatten() {
            if let Ok(id) = entry.file_name().to_string_lossy().parse::<JobId>() {
                let size = Log::open(entry.path()).size_on_disk();
                index.on_disk.insert(id, size);
                index.last_id = index.last_id.max(id);
            }
        }
        index
    }

    /// Forgets jobs until the rest are within the caps. Gives those to delete from disk.
    fn trim(&mut self) -> Vec<JobId> {
        let mut evicted = Vec::new();
        let mut total = self.total_size();
        loop {
            let is_disk_full = total > MAX_BYTES || self.on_disk.len() > MAX_ON_DISK;
            if is_disk_full && let Some((oldest, size)) = self.on_disk.pop_first() {
                total = total.saturating_sub(size);
                evicted.push(oldest);
                continue;
            }
            let is_full = is_disk_full || self.in_memory.len() > MAX_IN_MEMORY;
            if !is_full {
                return evicted;
            }
            let Some(unused) = self.in_memory.values().find(|job| is_unused(job)) else {
                return evicted;
            };
            let id = unused.id;
            self.on_disk.insert(id, unused.output.size_on_disk());
            self.in_memory.remove(&id);
        }
    }

    fn total_size(&self) -> u64 {
        let in_memory = self.in_memory.values().map(|job| job.output.size_on_disk());
        in_memory.chain(self.on_disk.values().copied()).sum()
    }
}

/// A chat holds a job until it has been told of its end, and a shell holds the output until its
/// next command.
fn is_unused(job: &Arc<Job>) -> bool {
    job.has_ended() && Arc::strong_count(job) == 1 && Arc::strong_count(&job.output) == 1
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_jobs_make_way_for_newer_ones() {
        let mut index = Index {
            on_disk: (1..=4).map(|id| (JobId(id), MAX_BYTES / 2)).collect(),
            ..Index::default()
        };
        assert_eq!(index.trim(), [JobId(1), JobId(2)]);
    }

    #[test]
    fn ids_go_on_from_the_highest_on_disk() {
        let folder = tempfile::tempdir().unwrap();
        for name in ["9", "10", "other"] {
            fs::create_dir(folder.path().join(name)).unwrap();
        }
        assert_eq!(Archive::new(folder.path().to_owned()).next_id(), JobId(11));
    }
}
