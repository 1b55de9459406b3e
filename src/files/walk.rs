//! The names in a tree, with ignore files honoured and denied paths left out.
//!
//! The walk goes by ordinary paths, which could be swapped for links meanwhile. So it yields names
//! only, and whatever is shown is then opened through `handles`. It follows no link.

use std::path::{MAIN_SEPARATOR, Path, PathBuf};
use std::time::Instant;

use ignore::{DirEntry, WalkBuilder, WalkState};
use parking_lot::Mutex;

use super::globs::Globs;
use super::ignore_rules::IgnoreRules;
use crate::gate::Scope;

const ENTRY_LIMIT: usize = 1_000_000;

/// Which entries of a tree to visit, and when to give up.
pub struct Walk<'a> {
    pub scope: &'a Scope,
    pub depth: Option<usize>,
    pub glob: Option<&'a Globs>,
    pub include_ignored: bool,
    pub deadline: Instant,
}

/// What a walk found.
#[derive(Default)]
pub struct WalkResult {
    /// In path order, without the root.
    pub entries: Vec<WalkEntry>,
    /// In no order. What the glob left out is not among these.
    pub skipped: Vec<Skipped>,
    /// A limit ended the walk early.
    pub is_cut: bool,
}

/// A file, folder or link that a walk found.
pub struct WalkEntry {
    pub path: PathBuf,
    pub depth: usize,
    pub kind: EntryKind,
}

/// What an entry of a folder is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum EntryKind {
    File,
    Folder,
    Link,
    /// A pipe, a socket or a device.
    Special,
}

/// A file, or a folder with all that it holds, that a walk or a search passed over.
pub struct Skipped {
    pub path: PathBuf,
    pub reason: SkipReason,
}

/// Why something was passed over.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SkipReason {
    Ignored,
    Denied,
    Unreadable,
    Binary,
    Link,
    Special,
}

impl Walk<'_> {
    pub(super) fn run(&self, root: &Path) -> WalkResult {
        // A cache's ignore file hides all of it, and a package's hides what was built from it.
        let is_source = !self.scope.contains(root) && self.scope.is_source(root);
        let uses_rules = !self.include_ignored && !is_source;
        let visitor = Visitor {
            walk: self,
            root,
            rules: uses_rules.then(|| IgnoreRules::new(self.scope, root)),
            found: Mutex::default(),
        };
        let mut builder = WalkBuilder::new(root);
        builder.standard_filters(false).max_depth(self.depth);
        builder.build_parallel().run(|| {
            Box::new(|entry| match entry {
                Ok(entry) if entry.depth() == 0 => WalkState::Continue,
                Ok(entry) => visitor.visit(entry),
                Err(error) => {
                    let path = path_of(&error).unwrap_or(visitor.root);
                    visitor.skip(path.to_owned(), SkipReason::Unreadable)
                }
            })
        });
        let mut found = visitor.found.into_inner();
        found
            .entries
            .sort_by_cached_key(|entry| sort_key(root, &entry.path));
        found
    }
}

/// What the threads of one walk share.
struct Visitor<'a> {
    walk: &'a Walk<'a>,
    root: &'a Path,
    rules: Option<IgnoreRules<'a>>,
    found: Mutex<WalkResult>,
}

impl Visitor<'_> {
    fn visit(&self, entry: DirEntry) -> WalkState {
        let path = entry.path();
        let kind = kind_of(&entry);
        let is_folder = kind == EntryKind::Folder;
        let glob = self.walk.glob;
        let is_named = || glob.is_some_and(|glob| glob.names(path));

        let is_git = entry.file_name() == ".git" && !self.walk.include_ignored && !is_named();
        if is_git || glob.is_some_and(|glob| !glob.admits(path, is_folder)) {
            return self.unless_cut(WalkState::Skip);
        }
        if self.walk.scope.refuse_denied_read(path).is_err() {
            return self.skip(path.to_owned(), SkipReason::Denied);
        }
        let rules = self.rules.as_ref();
        if rules.is_some_and(|rules| rules.ignores(path, is_folder)) && !is_named() {
            return self.skip(path.to_owned(), SkipReason::Ignored);
        }
        self.found.lock().entries.push(WalkEntry {
            path: path.to_owned(),
            depth: entry.depth(),
            kind,
        });
        self.unless_cut(WalkState::Continue)
    }

    fn skip(&self, path: PathBuf, reason: SkipReason) -> WalkState {
        self.found.lock().skipped.push(Skipped { path, reason });
        self.unless_cut(WalkState::Skip)
    }

    fn unless_cut(&self, next: WalkState) -> WalkState {
        let is_late = Instant::now() > self.walk.deadline;
        let mut found = self.found.lock();
        let is_full = found.entries.len() + found.skipped.len() >= ENTRY_LIMIT;
        found.is_cut |= is_late || is_full;
        if found.is_cut { WalkState::Quit } else { next }
    }
}

fn kind_of(entry: &DirEntry) -> EntryKind {
    match entry.file_type() {
        Some(kind) if kind.is_file() => EntryKind::File,
        Some(kind) if kind.is_dir() => EntryKind::Folder,
        Some(kind) if kind.is_symlink() => EntryKind::Link,
        _ => EntryKind::Special,
    }
}

fn path_of(error: &ignore::Error) -> Option<&Path> {
    match error {
        ignore::Error::WithPath { path, .. } => Some(path),
        ignore::Error::WithDepth { err, .. } => path_of(err),
        _ => None,
    }
}

/// Sorts as comparing by components would, but much faster: a separator is put before any byte.
fn sort_key(root: &Path, path: &Path) -> Vec<u8> {
    let mut key = path.as_os_str().as_encoded_bytes()[root.as_os_str().len()..].to_vec();
    for byte in &mut key {
        if *byte == MAIN_SEPARATOR as u8 {
            *byte = 0;
        }
    }
    key
}
