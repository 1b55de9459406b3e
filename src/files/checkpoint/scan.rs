//! Reading what differs on disk from a project's index.
//!
//! Every stamp is checked, in parallel, and only a folder in which one differs is listed again.
//! Files are read last, once it is known that the project is within its limits.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::io::{self, Read};
use std::ops::Bound;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::SystemTime;

use cap_std::fs::{Dir, Metadata};
use parking_lot::Mutex;

use super::arrivals::lasting_identity;
use super::index::{Entry, Folder, Index, Totals};
use super::rules::{Omission, Rules};
use super::stamp::Stamp;
use super::store::Store;
use crate::config::store::unless_missing;
use crate::files::file_system::FileSystem;
use crate::files::handles;
use crate::files::node::Node;
use crate::files::platform::Native;
use crate::text::MIB;

pub const MAX_ENTRIES: usize = 100_000;
pub const MAX_BYTES: u64 = 1024 * MIB;
/// The largest file whose content is kept.
pub const FILE_LIMIT: u64 = 32 * MIB;
/// How many stamps a thread checks in one go. Fewer are not worth a thread.
const BATCH: usize = 512;
/// How many files to read are worth a thread.
const READS_PER_THREAD: usize = 16;

static THREADS: LazyLock<usize> =
    LazyLock::new(|| thread::available_parallelism().map_or(1, |count| count.get().min(8)));

/// How a scan applies the rules.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Judge {
    /// To new names only, so that a command which edits `.gitignore` stays covered as it began.
    New,
    /// To everything in the folders that are listed.
    Listed,
    /// To everything in the project.
    All,
    /// New names are left out, whatever they are.
    Nothing,
}

/// The project is past [`MAX_ENTRIES`] or [`MAX_BYTES`].
pub struct TooBig;

/// Folders as they are on disk now.
pub type Listings = BTreeMap<PathBuf, Folder>;

/// One look at a project.
pub struct Scan<'a, 'r> {
    index: &'a Index,
    rules: &'a mut Rules<'r>,
    judge: Judge,
    listings: Listings,
    /// Files that are in the listings as unrecorded until they have been read.
    unread: Vec<PathBuf>,
    totals: Totals,
}

/// Some neighbouring entries of one folder.
struct Batch<'a> {
    path: &'a Path,
    folder: &'a Folder,
    from: Bound<&'a OsStr>,
}

/// The folders that have changed, or that hold a file which may have.
pub fn stale_folders(index: &Index) -> BTreeSet<PathBuf> {
    let mut batches = Vec::with_capacity(index.folders.len());
    let mut stamps = 0;
    for (path, folder) in &index.folders {
        stamps += 1 + folder.entries.len();
        let batch = |from| Batch { path, folder, from };
        batches.push(batch(Bound::Unbounded));
        if folder.entries.len() > BATCH {
            let starts = folder.entries.keys().step_by(BATCH).skip(1);
            batches.extend(starts.map(|name| batch(Bound::Included(name.as_os_str()))));
        }
    }
    let stale = in_parallel(&batches, stamps / BATCH, |batch| {
        (!batch.is_unchanged()).then(|| batch.path.to_owned())
    });
    stale.into_iter().collect()
}

impl Batch<'_> {
    fn is_unchanged(&self) -> bool {
        let (Some(stamp), Ok(handle)) = (&self.folder.stamp, handles::folder(self.path)) else {
            return false;
        };
        let vouches = |stamp: &Stamp, metadata: io::Result<Metadata>| {
            metadata.is_ok_and(|metadata| stamp.vouches_for(&metadata))
        };
        let bounds = (self.from, Bound::Unbounded);
        let entries = self.folder.entries.range::<OsStr, _>(bounds);
        vouches(stamp, handle.dir_metadata())
            && entries
                .take(BATCH)
                .all(|(name, entry)| match entry.stamp() {
                    Some(stamp) => vouches(stamp, handle.symlink_metadata(name)),
                    None => true,
                })
    }
}

impl<'a, 'r> Scan<'a, 'r> {
    pub fn new(index: &'a Index, rules: &'a mut Rules<'r>, judge: Judge) -> Self {
        Self {
            index,
            rules,
            judge,
            listings: Listings::new(),
            unread: Vec::new(),
            totals: Totals::default(),
        }
    }

    /// Lists the `stale` folders and the new ones in them, and stores the content that is new.
    pub fn run(mut self, mut stale: BTreeSet<PathBuf>, store: &Store) -> Result<Listings, TooBig> {
        // Parents come first.
        while let Some(path) = stale.pop_first() {
            if self.is_detached(&path) {
                continue;
            }
            let folder = self.list(&path)?;
            let entries = folder.entries.iter();
            for (name, _) in entries.filter(|(_, entry)| **entry == Entry::Folder) {
                let below = path.join(name);
                if self.judge == Judge::All || !self.index.folders.contains_key(&below) {
                    stale.insert(below);
                }
            }
            self.listings.insert(path, folder);
        }
        let threads = self.unread.len() / READS_PER_THREAD;
        let read = in_parallel(&self.unread, threads, |path| {
            Some((path.clone(), keep_content(path, store)))
        });
        for (path, outcome) in read {
            self.note_content(&path, outcome);
        }
        Ok(self.listings)
    }

    /// Whether a folder above `path` has just been found gone, or no longer covered.
    fn is_detached(&self, path: &Path) -> bool {
        path.ancestors().any(|folder| {
            let listing = folder.parent().and_then(|parent| self.listings.get(parent));
            listing
                .zip(folder.file_name())
                .is_some_and(|(listing, name)| listing.entries.get(name) != Some(&Entry::Folder))
        })
    }

    fn list(&mut self, path: &Path) -> Result<Folder, TooBig> {
        let index = self.index;
        let old = index.folders.get(path);
        let before = SystemTime::now();
        // What cannot be seen is taken to be as it was, and is looked at again next time.
        let mut folder = Folder {
            stamp: None,
            ..old.cloned().unwrap_or_default()
        };
        let handle = match unless_missing(handles::folder(path)) {
            Ok(Some(handle)) => handle,
            Ok(None) => {
                folder.entries.clear();
                return Ok(folder);
            }
            Err(_) => return Ok(folder),
        };
        let Ok(own) = handle.dir_metadata() else {
            return Ok(folder);
        };
        folder.attributes = Some(Native::attributes(&own));
        let Ok(names) = names_in(&handle) else {
            return Ok(folder);
        };
        let mut known = std::mem::take(&mut folder.entries);
        for name in names {
            let old = known.remove(&name);
            let entry = match unless_missing(handle.symlink_metadata(&name)) {
                Ok(Some(metadata)) => {
                    let stamp = Stamp::new(&metadata, before);
                    Some(self.entry(path.join(&name), old, &metadata, stamp))
                }
                Ok(None) => None,
                Err(_) => old,
            };
            folder.entries.extend(entry.map(|entry| (name, entry)));
            self.totals.entries += 1;
            if self.totals.is_past_limits() && self.judge != Judge::Nothing {
                return Err(TooBig);
            }
        }
        folder.stamp = Some(Stamp::new(&own, before));
        Ok(folder)
    }

    fn entry(&mut self, path: PathBuf, old: Option<Entry>, now: &Metadata, stamp: Stamp) -> Entry {
        let is_folder = now.is_dir();
        let old = old.filter(|old| old.is_folder() == is_folder);
        let omission = match (self.judge, &old) {
            (Judge::New | Judge::Nothing, Some(old)) => old.omission(),
            (Judge::Nothing, None) => self.rules.judge(&path, now).or(Some(Omission::Overflow)),
            _ => self.rules.judge(&path, now),
        };
        if let Some(reason) = omission {
            return Entry::Omitted {
                reason,
                is_folder,
                identity: Some(lasting_identity(now)),
                stamp: (reason == Omission::Ignored && !is_folder).then_some(stamp),
            };
        }
        if is_folder {
            return Entry::Folder;
        }
        let is_kept = now.is_file() && now.len() <= FILE_LIMIT;
        if is_kept {
            self.totals.bytes += now.len();
        }
        let tries_again = is_kept && self.judge == Judge::All;
        let old = old.filter(|old| !tries_again || old.content().is_some());
        let node = match old {
            Some(Entry::Leaf { node, stamp }) if stamp.vouches_for(now) => node,
            _ if is_kept => {
                self.unread.push(path);
                Node::Unrecorded
            }
            _ if now.is_file() => Node::Unrecorded,
            _ => Node::from_metadata(&path, now).unwrap_or(Node::Unrecorded),
        };
        Entry::Leaf { node, stamp }
    }

    fn note_content(&mut self, path: &Path, outcome: io::Result<Node>) {
        let folder = path.parent().and_then(|path| self.listings.get_mut(path));
        let (Some(folder), Some(name)) = (folder, path.file_name()) else {
            return;
        };
        match outcome {
            Ok(kept) => {
                if let Some(Entry::Leaf { node, .. }) = folder.entries.get_mut(name) {
                    *node = kept;
                }
            }
            Err(error) => tracing::debug!("a file is not in the checkpoint: {}", error.kind()),
        }
    }
}

impl Totals {
    pub fn is_past_limits(self) -> bool {
        self.entries > MAX_ENTRIES || self.bytes > MAX_BYTES
    }
}

/// Stops early in a folder that is past the limit by itself.
fn names_in(folder: &Dir) -> io::Result<Vec<OsString>> {
    let entries = folder.entries()?.take(10 * MAX_ENTRIES);
    entries.map(|entry| Ok(entry?.file_name())).collect()
}

/// Puts a file's content in the store, and describes the file.
fn keep_content(real: &Path, store: &Store) -> io::Result<Node> {
    let file = handles::file(real)?;
    let metadata = Metadata::from_file(&file)?;
    let mut bytes = Vec::with_capacity(metadata.len().min(FILE_LIMIT) as usize + 1);
    file.take(FILE_LIMIT + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > FILE_LIMIT {
        return Ok(Node::Unrecorded);
    }
    let attributes = Native::attributes(&metadata);
    Ok(Node::file(store.add(&bytes)?, Some(attributes)))
}

/// What `work` gives for `items`, in any order. It uses up to `threads` threads, this one included.
fn in_parallel<T: Sync, R: Send>(
    items: &[T],
    threads: usize,
    work: impl Fn(&T) -> Option<R> + Sync,
) -> Vec<R> {
    if threads < 2 {
        return items.iter().filter_map(work).collect();
    }
    let next = AtomicUsize::new(0);
    let results = Mutex::new(Vec::new());
    let drain = || {
        while let Some(item) = items.get(next.fetch_add(1, Ordering::Relaxed)) {
            if let Some(result) = work(item) {
                results.lock().push(result);
            }
        }
    };
    thread::scope(|scope| {
        for _ in 1..threads.min(*THREADS) {
            // The others do the share of a thread that cannot start.
            let _ = thread::Builder::new().spawn_scoped(scope, drain);
        }
        drain();
    });
    results.into_inner()
}
