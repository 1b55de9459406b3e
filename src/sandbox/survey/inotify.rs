//! Linux's reports of changed folders. A change is in the queue before the call that made it returns.

use std::collections::{HashMap, HashSet};
use std::mem::MaybeUninit;
use std::path::{Path, PathBuf};
use std::{fs, io};

use rustix::fd::OwnedFd;
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, Reader, WatchFlags};

const EVENTS: WatchFlags = WatchFlags::CREATE
    .union(WatchFlags::DELETE)
    .union(WatchFlags::MOVE)
    .union(WatchFlags::DELETE_SELF)
    .union(WatchFlags::MOVE_SELF)
    .union(WatchFlags::ONLYDIR)
    .union(WatchFlags::DONT_FOLLOW);

/// One queue of events, and the folder of each of its watches.
pub struct Inotify {
    queue: OwnedFd,
    folders: HashMap<i32, PathBuf>,
    watches: HashMap<PathBuf, i32>,
    limit: usize,
}

impl Inotify {
    pub fn new() -> io::Result<Self> {
        let allowed = fs::read_to_string("/proc/sys/fs/inotify/max_user_watches")?;
        let allowed: usize = allowed.trim().parse().map_err(io::Error::other)?;
        Ok(Self {
            queue: inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?,
            folders: HashMap::new(),
            watches: HashMap::new(),
            // The owner's editors and dev servers need the rest.
            limit: allowed / 4,
        })
    }

    /// Gives whether the folder is now watched.
    pub fn add(&mut self, folder: &Path) -> bool {
        if self.watches.len() >= self.limit && !self.watches.contains_key(folder) {
            return false;
        }
        let Ok(watch) = inotify::add_watch(&self.queue, folder, EVENTS) else {
            return false;
        };
        if self.watches.get(folder) != Some(&watch) {
            self.remove(folder);
        }
        // A folder that was moved keeps its watch.
        if let Some(old_name) = self.folders.insert(watch, folder.to_owned()) {
            self.watches.remove(&old_name);
        }
        self.watches.insert(folder.to_owned(), watch);
        true
    }

    pub fn remove(&mut self, folder: &Path) {
        if let Some(watch) = self.watches.remove(folder) {
            self.folders.remove(&watch);
            // The watch of a deleted folder is gone already.
            let _ = inotify::remove_watch(&self.queue, watch);
        }
    }

    pub fn take_changed(&mut self) -> Vec<PathBuf> {
        let mut buffer = [MaybeUninit::uninit(); 8192];
        let mut reader = Reader::new(&self.queue, &mut buffer);
        let mut changed = HashSet::new();
        while let Ok(event) = reader.next() {
            if event.events().contains(ReadFlags::QUEUE_OVERFLOW) {
                changed.extend(self.folders.keys());
            }
            changed.insert(event.wd());
        }
        let folders = changed.iter().filter_map(|watch| self.folders.get(watch));
        folders.cloned().collect()
    }
}
