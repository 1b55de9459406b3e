//! From what a scan listed to what has changed: steps for the journal, and updates for the index.

use std::collections::{BTreeMap, HashSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::arrivals::moved_in;
use super::index::{Entry, Folder, Index, Update};
use super::rules::Omission;
use super::scan::Listings;
use crate::files::node::{Node, Step};

/// What has changed in a project between two scans.
#[derive(Default)]
pub struct Differences {
    pub steps: BTreeMap<PathBuf, Step>,
    /// Repositories, folders that are left out and large ignored files that are gone.
    pub removed_uncovered: Vec<PathBuf>,
    /// Large ignored files that were written to.
    pub written_uncovered: Vec<PathBuf>,
    /// Paths of `steps` whose content came from a place that is not covered.
    pub moved_in: Vec<PathBuf>,
    /// So much was new that it was left out.
    pub has_overflowed: bool,
    /// Something has changed on which the rules' verdicts rest.
    pub affects_rules: bool,
    pub updates: Vec<Update>,
}

struct Comparison<'a> {
    index: &'a Index,
    listings: &'a Listings,
    /// Folders that were there before, and are covered only from now on.
    adopted: Vec<PathBuf>,
    /// The identities of what was left out, and may no longer be where it was.
    departed: HashSet<u64>,
    /// The changed paths that name the same file as before, with its identity.
    rewritten: Vec<(PathBuf, u64)>,
    /// The identities of the files that have got a new name.
    newly_named: HashSet<u64>,
    found: Differences,
}

/// `last_scan` is when the scan that made `index` began.
pub fn compare(index: &Index, listings: &Listings, last_scan: SystemTime) -> Differences {
    let mut comparison = Comparison {
        index,
        listings,
        adopted: Vec::new(),
        departed: HashSet::new(),
        rewritten: Vec::new(),
        newly_named: HashSet::new(),
        found: Differences::default(),
    };
    let empty = Folder::default();
    for (path, new) in listings {
        let known = index.folders.get(path);
        let old = known.unwrap_or(&empty);
        if known != Some(new) {
            let update = Update::between(path, old, new);
            comparison.found.updates.push(update);
        }
        // A folder that could never be listed did not get its files just now.
        if known.is_some_and(|old| old.stamp.is_none() && is_unreadable(old)) {
            comparison.adopted.push(path.clone());
        }
        if !index.folders.is_empty() {
            comparison.compare_folder(path, old, new);
        }
    }
    comparison.mark_writes_in_place();
    let mut found = comparison.found;
    found.moved_in = moved_in(index, &found.steps, &comparison.departed, last_scan);
    found
}

/// Whether the two differ in kind, content or mode.
pub fn differ(one: &Node, other: &Node) -> bool {
    !one.has_same_content(other) || one.mode() != other.mode()
}

fn is_unreadable(folder: &Folder) -> bool {
    let forbids_listing = folder
        .attributes
        .is_none_or(|own| own.mode & 0o500 != 0o500);
    folder.entries.is_empty() && forbids_listing
}

impl Comparison<'_> {
    fn compare_folder(&mut self, path: &Path, old: &Folder, new: &Folder) {
        if let (Some(before), Some(after)) = (old.attributes, new.attributes)
            && before.mode != after.mode
        {
            let step = Step::new(folder_node(Some(old)), folder_node(Some(new)));
            self.found.steps.insert(path.to_owned(), step);
        }
        if self.adopted.iter().any(|folder| path.starts_with(folder)) {
            return;
        }
        for (name, entry) in &old.entries {
            self.compare_entry(path, name, Some(entry), new.entries.get(name));
        }
        for (name, entry) in &new.entries {
            if !old.entries.contains_key(name) {
                self.compare_entry(path, name, None, Some(entry));
            }
        }
    }

    fn compare_entry(
        &mut self,
        folder: &Path,
        name: &OsStr,
        old: Option<&Entry>,
        new: Option<&Entry>,
    ) {
        if old == new {
            return;
        }
        let path = folder.join(name);
        self.found.affects_rules |= name == ".gitignore" || name == ".git";
        self.found.has_overflowed |= new.and_then(Entry::omission) == Some(Omission::Overflow);
        if let Some(Entry::Omitted { identity, .. }) = old {
            self.departed.extend(*identity);
        }
        if old.and_then(Entry::omission).is_some() && was_written(old, new) {
            self.found.written_uncovered.push(path.clone());
        }
        if let (Some(old), Some(new)) = (old, new)
            && old.is_folder() == new.is_folder()
            && (old.omission().is_some() || new.omission().is_some())
        {
            // Only the verdict on it has changed.
            match (old, new) {
                (Entry::Folder, _) => self.forget(&path),
                (_, Entry::Folder) => self.adopted.push(path),
                _ => {}
            }
            return;
        }
        if old == Some(&Entry::Folder) {
            self.note_emptied(&path);
        }
        if old.is_some_and(|old| is_missed(name, old)) {
            self.found.removed_uncovered.push(path.clone());
        }
        let before = node_of(old, self.index.folders.get(&path));
        let after = node_of(new, self.listings.get(&path));
        if differ(&before, &after) || (after == Node::Unrecorded && was_written(old, new)) {
            self.note_identity(&path, old, new);
            self.found.steps.insert(path, Step::new(before, after));
        }
    }

    fn note_identity(&mut self, path: &Path, old: Option<&Entry>, new: Option<&Entry>) {
        let Some(now) = new.and_then(Entry::stamp).map(|stamp| stamp.identity) else {
            return;
        };
        if old.and_then(Entry::stamp).map(|stamp| stamp.identity) == Some(now) {
            self.rewritten.push((path.to_owned(), now));
        } else {
            self.newly_named.insert(now);
        }
    }

    /// An undo writes through a file's hard links only if the command did, and made none of them.
    fn mark_writes_in_place(&mut self) {
        for (path, identity) in &self.rewritten {
            if let Some(step) = self.found.steps.get_mut(path) {
                step.in_place = !self.newly_named.contains(identity);
            }
        }
    }

    /// Notes that all in the folder at `path` is gone with it.
    fn note_emptied(&mut self, path: &Path) {
        let index = self.index;
        let Some(folder) = index.folders.get(path) else {
            return;
        };
        for (name, entry) in &folder.entries {
            self.compare_entry(path, name, Some(entry), None);
        }
        self.found.updates.push(Update::Remove(path.into()));
    }

    /// Drops a folder that is still there from the index.
    fn forget(&mut self, path: &Path) {
        let from_here = self.index.folders.range(path.to_owned()..);
        let inside = from_here.take_while(|(folder, _)| folder.starts_with(path));
        let removals = inside.map(|(folder, _)| Update::Remove(folder.as_path().into()));
        self.found.updates.extend(removals);
    }
}

fn node_of(entry: Option<&Entry>, folder: Option<&Folder>) -> Node {
    match entry {
        Some(Entry::Folder) => folder_node(folder),
        Some(Entry::Leaf { node, .. }) => node.clone(),
        Some(Entry::Omitted { .. }) | None => Node::Absent,
    }
}

fn folder_node(folder: Option<&Folder>) -> Node {
    Node::Folder {
        attributes: folder.and_then(|folder| folder.attributes),
    }
}

fn was_written(old: Option<&Entry>, new: Option<&Entry>) -> bool {
    let stamps = old.and_then(Entry::stamp).zip(new.and_then(Entry::stamp));
    stamps.is_some_and(|(old, new)| new.shows_write_since(old))
}

/// Whether `entry` is not covered, and its loss is worth a word. That of a tool's cache is not.
pub fn is_missed(name: &OsStr, entry: &Entry) -> bool {
    let name = name.to_string_lossy();
    let is_cache = name == "__pycache__" || name.ends_with("_cache");
    match entry.omission() {
        Some(Omission::Repository | Omission::Ignored) => true,
        Some(Omission::Generated) => entry.is_folder() && !is_cache,
        Some(Omission::Closed | Omission::Overflow) | None => false,
    }
}
