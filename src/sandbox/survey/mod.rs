//! Finds what the policy's patterns match below the allowed folders, and keeps that up to date.
//!
//! The folders are listed once, nearest first. After that only those that `watch` names are listed
//! again, so a command in an unchanged tree costs next to nothing. Chats with the same folders and
//! policy share a survey.

mod folders;
#[cfg(target_os = "linux")]
mod inotify;
#[cfg(test)]
#[cfg(unix)]
mod tests;
mod watch;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ffi::OsString;
use std::fs::{self, DirEntry};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use self::watch::Watch;
use super::stamp::{self, FileId};
use crate::gate::{Policy, Scope};

const ENTRY_LIMIT: usize = 200_000;
/// Each match becomes a mount or a rule, and bubblewrap takes 9,000 arguments.
const MATCH_LIMIT: usize = 2000;
/// For one update, on a slow disk.
const TIME_LIMIT: Duration = Duration::from_secs(5);

/// A survey, and the folders and policy that it is for.
pub struct SharedSurvey {
    folders: Vec<PathBuf>,
    policy: Arc<Policy>,
    pub survey: Mutex<Survey>,
}

/// Why a path is of interest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Denied,
    Protected,
    /// The `.git` file of a linked worktree or a submodule.
    GitFile,
}

/// What is known of the trees below some roots.
pub struct Survey {
    policy: Arc<Policy>,
    roots: Vec<PathBuf>,
    listings: BTreeMap<PathBuf, Listing>,
    /// Folders that are past a limit, or that cannot be listed.
    unsearched: BTreeSet<PathBuf>,
    /// Those of them that a limit kept from being listed at all. Later updates try them again.
    postponed: BTreeSet<PathBuf>,
    watch: Watch,
    entry_limit: usize,
    time_limit: Duration,
    entry_count: usize,
    match_count: usize,
    version: u64,
}

#[derive(Default)]
struct Listing {
    id: Option<FileId>,
    entry_count: usize,
    subfolders: BTreeSet<OsString>,
    matches: BTreeSet<(PathBuf, Kind)>,
}

impl SharedSurvey {
    /// The survey for `scope`. It has looked at nothing until it is given roots.
    pub fn of(scope: &Scope) -> Arc<Self> {
        static IN_USE: Mutex<Vec<Weak<SharedSurvey>>> = Mutex::new(Vec::new());
        // So that the one which `project_open` made is still there for the first shell.
        static LATEST: Mutex<Option<Arc<SharedSurvey>>> = Mutex::new(None);

        let mut in_use = IN_USE.lock();
        in_use.retain(|shared| shared.strong_count() > 0);
        let mut living = in_use.iter().filter_map(Weak::upgrade);
        if let Some(shared) = living.find(|shared| shared.is_for(scope)) {
            return shared;
        }
        let shared = Arc::new(Self {
            folders: scope.folders.clone(),
            policy: scope.policy.clone(),
            survey: Mutex::new(Survey::new(scope.policy.clone(), ENTRY_LIMIT)),
        });
        in_use.push(Arc::downgrade(&shared));
        *LATEST.lock() = Some(shared.clone());
        shared
    }

    pub fn is_for(&self, scope: &Scope) -> bool {
        Arc::ptr_eq(&self.policy, &scope.policy) && self.folders == scope.folders
    }
}

impl Survey {
    fn new(policy: Arc<Policy>, entry_limit: usize) -> Self {
        Self {
            policy,
            roots: Vec::new(),
            listings: BTreeMap::new(),
            unsearched: BTreeSet::new(),
            postponed: BTreeSet::new(),
            watch: Watch::new(),
            entry_limit,
            time_limit: TIME_LIMIT,
            entry_count: 0,
            match_count: 0,
            version: 0,
        }
    }

    /// Has the next update cover these real paths too.
    pub fn add_roots(&mut self, roots: impl IntoIterator<Item = PathBuf>) {
        for root in roots {
            if !self.roots.iter().any(|known| root.starts_with(known)) {
                self.roots.push(root);
            }
        }
    }

    /// Takes up what has changed. Gives a number that changes whenever the findings do.
    pub fn update(&mut self) -> u64 {
        let mut queue = VecDeque::from(self.watch.take_changed());
        for root in &self.roots {
            let known = self.listings.get(root).and_then(|listing| listing.id);
            if known != stamp::id_of(root) && !self.unsearched.contains(root) {
                queue.push_back(root.clone());
            }
        }
        let deadline = Instant::now() + self.time_limit;
        self.search_all(queue, VecDeque::new(), deadline);
        if !self.is_full() {
            let is_generated = |folder: &PathBuf| folders::is_generated(folder, &self.roots);
            let (generated, queue) = self.postponed.iter().cloned().partition(is_generated);
            self.search_all(queue, generated, deadline);
        }
        self.version
    }

    /// Lists the folders of `queue` and then those of `generated`, with what is new below them.
    fn search_all(
        &mut self,
        mut queue: VecDeque<PathBuf>,
        mut generated: VecDeque<PathBuf>,
        deadline: Instant,
    ) {
        while let Some(folder) = queue.pop_front().or_else(|| generated.pop_front()) {
            let is_known = self.listings.contains_key(&folder);
            if !is_known && (self.is_full() || Instant::now() >= deadline) {
                self.postponed.insert(folder.clone());
                self.mark_unsearched(folder);
                continue;
            }
            self.postponed.remove(&folder);
            for subfolder in self.search(&folder) {
                if folders::is_generated(&subfolder, &self.roots) {
                    generated.push_back(subfolder);
                } else {
                    queue.push_back(subfolder);
                }
            }
        }
    }

    /// The matches, as their folders spell them. Some may be links.
    pub fn matches(&self) -> impl Iterator<Item = &(PathBuf, Kind)> {
        self.listings.values().flat_map(|listing| &listing.matches)
    }

    /// The folders in which a match would not have been found.
    pub fn unsearched(&self) -> &BTreeSet<PathBuf> {
        &self.unsearched
    }

    fn is_full(&self) -> bool {
        self.entry_count >= self.entry_limit
            || self.match_count >= MATCH_LIMIT
            || self.watch.is_full()
    }

    /// Lists `folder`, and gives those of its subfolders that are still to be listed.
    fn search(&mut self, folder: &Path) -> Vec<PathBuf> {
        let id = stamp::id_of(folder);
        let known = self.listings.get(folder);
        if known.is_some_and(|listing| id.is_some() && listing.id != id) {
            self.forget(folder);
        }
        // First, so that no change falls between the listing and the watch.
        self.watch.add(folder);
        match self.list(folder) {
            Ok(listing) => self.record(folder, Listing { id, ..listing }),
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                // What was found there stands, or `chmod 0` would take a guard off. A command
                // cannot open another account's folder either.
                if stamp::is_own(folder) {
                    self.mark_unsearched(folder.to_owned());
                }
                self.watch.poll_instead(folder);
                Vec::new()
            }
            Err(_) => {
                self.forget(folder);
                Vec::new()
            }
        }
    }

    fn list(&self, folder: &Path) -> io::Result<Listing> {
        if !fs::symlink_metadata(folder)?.is_dir() {
            return Err(io::ErrorKind::NotADirectory.into());
        }
        let mut listing = Listing::default();
        if folders::is_passed_over(folder) {
            return Ok(listing);
        }
        for entry in fs::read_dir(folder)?.flatten().take(self.entry_limit) {
            listing.entry_count += 1;
            self.classify(&entry, &mut listing);
        }
        Ok(listing)
    }

    fn classify(&self, entry: &DirEntry, listing: &mut Listing) {
        let Ok(file_type) = entry.file_type() else {
            return;
        };
        let path = entry.path();
        let Policy {
            denied, protected, ..
        } = &*self.policy;
        if denied.covers_entry(&path) {
            listing.matches.insert((path, Kind::Denied));
            return;
        }
        if file_type.is_dir() {
            listing.subfolders.insert(entry.file_name());
        } else if file_type.is_symlink() {
            // The search follows no link, but `.vscode` may be one.
            for (rules, kind) in [(denied, Kind::Denied), (protected, Kind::Protected)] {
                let named = rules.named_below(&path).map(|below| (below, kind));
                listing.matches.extend(named);
            }
        } else if path.ends_with(".git") {
            listing.matches.insert((path.clone(), Kind::GitFile));
        }
        if protected.covers_entry(&path) {
            listing.matches.insert((path, Kind::Protected));
        }
    }

    /// Gives the subfolders that have no listing.
    fn record(&mut self, folder: &Path, mut listing: Listing) -> Vec<PathBuf> {
        let old = self.listings.remove(folder).unwrap_or_default();
        for gone in old.subfolders.difference(&listing.subfolders) {
            self.forget(&folder.join(gone));
        }
        self.entry_count = self.entry_count - old.entry_count + listing.entry_count;
        self.match_count -= old.matches.len();

        let room = MATCH_LIMIT.saturating_sub(self.match_count);
        if listing.entry_count >= self.entry_limit || listing.matches.len() > room {
            listing.matches = listing.matches.into_iter().take(room).collect();
            self.mark_unsearched(folder.to_owned());
        } else if self.unsearched.remove(folder) {
            self.version += 1;
        }
        self.match_count += listing.matches.len();
        if listing.matches != old.matches {
            self.version += 1;
        }

        let subfolders = listing.subfolders.iter().map(|name| folder.join(name));
        let unlisted = subfolders
            .filter(|subfolder| !self.listings.contains_key(subfolder))
            .collect();
        self.listings.insert(folder.to_owned(), listing);
        unlisted
    }

    /// Drops all that is known of `folder` and what is below it.
    fn forget(&mut self, folder: &Path) {
        let mut to_forget = vec![folder.to_owned()];
        while let Some(folder) = to_forget.pop() {
            self.watch.remove(&folder);
            self.postponed.remove(&folder);
            let was_unsearched = self.unsearched.remove(&folder);
            let listing = self.listings.remove(&folder).unwrap_or_default();
            if was_unsearched || !listing.matches.is_empty() {
                self.version += 1;
            }
            self.entry_count -= listing.entry_count;
            self.match_count -= listing.matches.len();
            to_forget.extend(listing.subfolders.iter().map(|name| folder.join(name)));
        }
    }

    fn mark_unsearched(&mut self, folder: PathBuf) {
        if self.unsearched.insert(folder) {
            self.version += 1;
        }
    }
}
