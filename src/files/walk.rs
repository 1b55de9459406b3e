//! The names in a tree, with ignore files honoured and denied paths left out.
//!
//! The walk goes by ordinary paths, which could be swapped for links meanwhile. So it yields names
//! only, and whatever is shown is then opened through `handles`.

use std::path::{MAIN_SEPARATOR, Path, PathBuf};
use std::time::Instant;

use ignore::overrides::{Override, OverrideBuilder};
use ignore::{DirEntry, WalkBuilder, WalkState};
use parking_lot::Mutex;

use crate::failure::{Result, failure};
use crate::gate::Scope;

const ENTRY_LIMIT: usize = 1_000_000;

/// Which entries of a tree to visit, and when to give up.
pub struct Walk<'a> {
    pub scope: &'a Scope,
    pub depth: Option<usize>,
    pub glob: Option<&'a str>,
    pub include_ignored: bool,
    pub deadline: Instant,
}

/// What a walk found.
#[derive(Default)]
pub struct WalkResult {
    /// In path order, without the root.
    pub entries: Vec<WalkEntry>,
    /// A limit ended the walk early.
    pub is_cut: bool,
}

/// A file, folder or link that a walk found.
pub struct WalkEntry {
    pub path: PathBuf,
    pub depth: usize,
    pub is_file: bool,
}

impl Walk<'_> {
    pub(super) fn run(&self, root: &Path) -> Result<WalkResult> {
        let mut builder = WalkBuilder::new(root);
        // A cache's ignore file hides all of it, and a package's hides what was built from it.
        let is_source = !self.scope.contains(root) && self.scope.is_source(root);
        let ignores = !self.include_ignored && !is_source;
        builder
            .standard_filters(ignores)
            // To a command, the folders above the temporary one are not its parents.
            .parents(ignores && !self.scope.is_in_temp(root))
            .hidden(false)
            .require_git(false)
            .max_depth(self.depth);
        if let Some(glob) = self.glob {
            builder.overrides(compile_glob(root, glob)?);
        }

        let found = Mutex::new(WalkResult::default());
        builder.build_parallel().run(|| {
            Box::new(|entry| match entry {
                Ok(entry) if entry.depth() > 0 => self.visit(entry, &found),
                _ => WalkState::Continue,
            })
        });
        let mut found = found.into_inner();
        found
            .entries
            .sort_by_cached_key(|entry| sort_key(root, &entry.path));
        Ok(found)
    }

    fn visit(&self, entry: DirEntry, found: &Mutex<WalkResult>) -> WalkState {
        let is_ignored = entry.file_name() == ".git" && !self.include_ignored;
        if is_ignored || self.scope.refuse_denied_read(entry.path()).is_err() {
            return WalkState::Skip;
        }
        let entry = WalkEntry {
            depth: entry.depth(),
            is_file: entry.file_type().is_some_and(|kind| kind.is_file()),
            path: entry.into_path(),
        };
        let is_late = Instant::now() > self.deadline;

        let mut found = found.lock();
        found.entries.push(entry);
        if is_late || found.entries.len() >= ENTRY_LIMIT {
            found.is_cut = true;
        }
        if found.is_cut {
            WalkState::Quit
        } else {
            WalkState::Continue
        }
    }
}

fn compile_glob(root: &Path, glob: &str) -> Result<Override> {
    let mut builder = OverrideBuilder::new(root);
    let compiled = builder.add(glob).and_then(|builder| builder.build());
    compiled.map_err(|error| {
        failure!(
            InvalidArgument,
            "{error}. A glob looks like *.rs or src/**/*.ts."
        )
    })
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
