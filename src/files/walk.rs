//! The names in a tree, with ignore files honoured and denied paths left out.
//!
//! The walk goes by ordinary paths, so it yields names only: whatever is shown is opened through `handles`.

use std::path::{Path, PathBuf};
use std::time::Instant;

use ignore::overrides::OverrideBuilder;
use ignore::{WalkBuilder, WalkState};
use parking_lot::Mutex;

use crate::failure::{Result, failure};
use crate::gate::Scope;

const ENTRY_LIMIT: usize = 1_000_000;

pub struct Walk<'a> {
    pub scope: &'a Scope,
    pub depth: Option<usize>,
    pub glob: Option<&'a str>,
    pub include_ignored: bool,
    pub deadline: Instant,
}

pub struct WalkEntry {
    pub path: PathBuf,
    pub depth: usize,
    pub is_file: bool,
}

impl Walk<'_> {
    /// What is below `root`, in path order, and whether a limit ended the walk early.
    pub(super) fn run(&self, root: &Path) -> Result<(Vec<WalkEntry>, bool)> {
        let mut builder = WalkBuilder::new(root);
        builder
            .standard_filters(!self.include_ignored)
            .hidden(false)
            .require_git(false)
            .max_depth(self.depth);
        if let Some(glob) = self.glob {
            let overrides = OverrideBuilder::new(root)
                .add(glob)
                .and_then(|builder| builder.build());
            builder.overrides(overrides.map_err(|error| {
                failure!(
                    InvalidArgument,
                    "{error}. A glob looks like *.rs or src/**/*.ts."
                )
            })?);
        }
        let found = Mutex::new((Vec::new(), false));
        builder.build_parallel().run(|| {
            Box::new(|entry| {
                let Some(entry) = entry.ok().filter(|entry| entry.depth() > 0) else {
                    return WalkState::Continue;
                };
                if (entry.file_name() == ".git" && !self.include_ignored)
                    || self.scope.refuse_denied(entry.path()).is_err()
                {
                    return WalkState::Skip;
                }
                let (depth, is_file) = (
                    entry.depth(),
                    entry.file_type().is_some_and(|kind| kind.is_file()),
                );
                let is_late = Instant::now() > self.deadline;
                let (entries, is_cut) = &mut *found.lock();
                entries.push(WalkEntry {
                    path: entry.into_path(),
                    depth,
                    is_file,
                });
                *is_cut |= is_late || entries.len() >= ENTRY_LIMIT;
                if *is_cut {
                    WalkState::Quit
                } else {
                    WalkState::Continue
                }
            })
        });
        let (mut entries, is_cut) = found.into_inner();
        // As comparing by components would, but much faster: a separator sorts before any other byte.
        let key = |entry: &WalkEntry| -> Vec<u8> {
            let below = &entry.path.as_os_str().as_encoded_bytes()[root.as_os_str().len()..];
            below
                .iter()
                .map(|byte| {
                    if *byte == std::path::MAIN_SEPARATOR as u8 {
                        0
                    } else {
                        *byte
                    }
                })
                .collect()
        };
        entries.sort_by_cached_key(key);
        Ok((entries, is_cut))
    }
}
