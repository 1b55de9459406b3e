//! Every job's id and folder, across chats and restarts, within a cap on their number and size.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};

use super::log::Log;
use super::{Job, JobId};
use crate::failure::{Result, failure};
use crate::text::MIB;

const MAX_JOBS: usize = 1000;
const MAX_BYTES: u64 = 512 * MIB;
/// Finished jobs stay in memory for a while: their background processes may still print.
const RECENT_JOBS: usize = 128;

pub struct Archive {
    folder: PathBuf,
    /// Read from disk on first use.
    index: Mutex<Option<Index>>,
}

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
            index: Mutex::default(),
        }
    }

    /// The newest job is never deleted, so ids do not repeat after a restart.
    pub fn next_id(&self) -> JobId {
        let mut index = self.index();
        index.last_id = index.last_id.next();
        index.last_id
    }

    pub fn folder_of(&self, id: JobId) -> PathBuf {
        self.folder.join(id.to_string())
    }

    pub fn add(&self, job: Arc<Job>) {
        let mut index = self.index();
        index.in_memory.insert(job.id, job);
        let size = |job: &Job| job.size_on_disk.load(Ordering::Relaxed);
        // Nothing else holds a job once its shell has moved on and its chat has been told.
        let is_unused = |job: &&Arc<Job>| job.has_ended() && Arc::strong_count(job) == 1;
        let mut total = index.on_disk.values().sum::<u64>()
            + index.in_memory.values().map(|job| size(job)).sum::<u64>();
        while total > MAX_BYTES
            || index.in_memory.len() > RECENT_JOBS
            || index.on_disk.len() > MAX_JOBS - RECENT_JOBS
        {
            if (total > MAX_BYTES || index.on_disk.len() > MAX_JOBS - RECENT_JOBS)
                && let Some((oldest, size)) = index.on_disk.pop_first()
            {
                total -= size;
                // A folder that cannot be deleted is found and tried again after a restart.
                let _ = fs::remove_dir_all(self.folder_of(oldest));
            } else if let Some((id, size)) = index
                .in_memory
                .values()
                .find(is_unused)
                .map(|job| (job.id, size(job)))
            {
                index.in_memory.remove(&id);
                index.on_disk.insert(id, size);
            } else {
                break;
            }
        }
    }

    pub fn find(&self, id: JobId) -> Result<Arc<Job>> {
        let in_memory = self.index().in_memory.get(&id).cloned();
        in_memory.or_else(|| Job::load(&self.folder_of(id)).map(Arc::new)).ok_or_else(|| {
            failure!(
                NotFound,
                "no command has id {id}, or its log has made way for newer ones. shell_list shows the current ids."
            )
        })
    }

    pub fn recent(&self) -> Vec<Arc<Job>> {
        self.index
            .lock()
            .iter()
            .flat_map(|index| index.in_memory.values().cloned())
            .collect()
    }

    fn index(&self) -> MappedMutexGuard<'_, Index> {
        MutexGuard::map(self.index.lock(), |index| {
            index.get_or_insert_with(|| {
                let sized = |entry: fs::DirEntry| {
                    Some((
                        entry.file_name().to_str()?.parse().ok()?,
                        Log::open(entry.path()).size_on_disk(),
                    ))
                };
                let on_disk: BTreeMap<JobId, u64> = fs::read_dir(&self.folder)
                    .into_iter()
                    .flatten()
                    .flatten()
                    .filter_map(sized)
                    .collect();
                Index {
                    last_id: on_disk.keys().last().copied().unwrap_or_default(),
                    in_memory: BTreeMap::new(),
                    on_disk,
                }
            })
        })
    }
}
