//! File contents by their hash, so that equal content is kept once.

use std::collections::HashSet;
use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::config::store::{self, Stored, create_private_folder};
use crate::files::source::{Digest, Source};
use crate::text::MIB;

/// The least that a file takes on disk.
const BLOCK: u64 = 4096;
const USAGE_FILE: &str = "usage.json";
const UNFINISHED_PREFIX: &str = "new-";
/// A file that has been unfinished for this long was cut off by a kill.
const ABANDONED_AFTER: Duration = Duration::from_secs(600);

/// A folder of contents, shared by all projects and all recorded changes.
pub struct Store {
    /// A real path.
    folder: PathBuf,
    /// How much has been added since the last sweep.
    added: AtomicU64,
    /// The value of `added` that is in its file.
    added_on_disk: AtomicU64,
    /// During a sweep, the hashes that have been asked for since it began.
    wanted: Mutex<Option<HashSet<String>>>,
}

#[derive(Serialize, Deserialize)]
struct Usage {
    added: u64,
}

impl Stored for Usage {
    const VERSION: u32 = 1;
}

impl Store {
    pub fn open(folder: PathBuf) -> Self {
        let usage = store::read::<Usage>(&folder.join(USAGE_FILE));
        let added = usage.ok().flatten().map_or(0, |usage| usage.added);
        Self {
            folder,
            added: AtomicU64::new(added),
            added_on_disk: AtomicU64::new(added),
            wanted: Mutex::default(),
        }
    }

    pub fn source(&self, hash: &str) -> Source {
        Source::Path(self.path(hash))
    }

    /// Whether this content is here. If so, a sweep that is under way spares it.
    pub fn holds(&self, hash: &str, size: u64) -> bool {
        if let Some(wanted) = &mut *self.wanted.lock() {
            wanted.insert(hash.to_owned());
        }
        fs::metadata(self.path(hash)).is_ok_and(|metadata| metadata.len() == size)
    }

    pub fn add(&self, bytes: &[u8]) -> io::Result<Digest> {
        let digest = Digest {
            hash: blake3::hash(bytes).to_hex().to_string(),
            size: bytes.len() as u64,
        };
        if self.holds(&digest.hash, digest.size) {
            return Ok(digest);
        }
        let path = self.path(&digest.hash);
        let shard = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
        let create = || tempfile::NamedTempFile::with_prefix_in(UNFINISHED_PREFIX, shard);
        let mut file =
            create().or_else(|_| create_private_folder(shard).and_then(|()| create()))?;
        file.write_all(bytes)?;
        // Windows may refuse to replace the same content that another thread has just added.
        if let Err(refusal) = file.persist(&path)
            && !self.holds(&digest.hash, digest.size)
        {
            return Err(refusal.error);
        }
        self.added
            .fetch_add(size_on_disk(digest.size), Ordering::Relaxed);
        Ok(digest)
    }

    /// The count is saved now and then, so that restarts do not put a sweep off for ever.
    pub fn added_since_sweep(&self) -> u64 {
        let added = self.added.load(Ordering::Relaxed);
        if added.abs_diff(self.added_on_disk.load(Ordering::Relaxed)) >= MIB {
            self.added_on_disk.store(added, Ordering::Relaxed);
            if let Err(error) = store::write(&self.folder.join(USAGE_FILE), &Usage { added }) {
                tracing::debug!("cannot save the checkpoint store's size: {error}");
            }
        }
        added
    }

    /// Deletes all but the hashes that `mark` gives, and those that are asked for meanwhile. If it
    /// gives none, or another sweep is under way, nothing is deleted.
    pub fn sweep(&self, mark: impl FnOnce() -> Option<HashSet<String>>) {
        {
            let mut wanted = self.wanted.lock();
            if wanted.is_some() {
                return;
            }
            *wanted = Some(HashSet::new());
        }
        if let Some(live) = mark() {
            self.added.store(0, Ordering::Relaxed);
            let shards = fs::read_dir(&self.folder).into_iter().flatten();
            for shard in shards.flatten() {
                self.sweep_shard(&shard, &live);
            }
        }
        *self.wanted.lock() = None;
    }

    fn sweep_shard(&self, shard: &fs::DirEntry, live: &HashSet<String>) {
        let start = shard.file_name().to_string_lossy().into_owned();
        for file in fs::read_dir(shard.path()).into_iter().flatten().flatten() {
            let rest = file.file_name().to_string_lossy().into_owned();
            let hash = format!("{start}{rest}");
            let is_being_added = rest.starts_with(UNFINISHED_PREFIX) && !is_abandoned(&file);
            if is_being_added || live.contains(&hash) {
                continue;
            }
            // Held across the deletion, so that `holds` never vouches for what is about to go.
            let wanted = self.wanted.lock();
            if wanted.as_ref().is_some_and(|wanted| wanted.contains(&hash)) {
                continue;
            }
            if let Err(error) = fs::remove_file(file.path()) {
                tracing::debug!("cannot delete from the checkpoint store: {error}");
            }
        }
    }

    fn path(&self, hash: &str) -> PathBuf {
        let (shard, rest) = hash.split_at_checked(2).unwrap_or(("", hash));
        self.folder.join(shard).join(rest)
    }
}

pub fn size_on_disk(size: u64) -> u64 {
    size.max(1).next_multiple_of(BLOCK)
}

fn is_abandoned(file: &fs::DirEntry) -> bool {
    let modified = file.metadata().and_then(|metadata| metadata.modified());
    modified.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > ABANDONED_AFTER))
}
