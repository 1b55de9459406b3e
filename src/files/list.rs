//! Listing a folder, or describing one entry.

use std::path::Path;

use cap_std::fs::{Dir, Metadata};

use super::checked_path::CheckedPath;
use super::file_system::FileSystem;
use super::handles::{self, FolderCache};
use super::platform::Native;
use super::walk::{Skipped, Walk, WalkEntry};
use crate::failure::{IoContext, Result};
use crate::gate::Permit;
use crate::text;

/// The entries of a folder, ready to show.
pub struct Listing {
    /// One line an entry: its path from the folder, its size and its time.
    pub lines: Vec<String>,
    /// The same entries' paths alone, with a slash after each folder.
    pub names: Vec<String>,
    /// How many entries were found, shown or not.
    pub total: usize,
    pub is_cut: bool,
    pub skipped: Vec<Skipped>,
}

/// When `limit` cuts the listing, the entries nearest the top are kept.
pub fn list(
    target: &CheckedPath,
    walk: &Walk<'_>,
    limit: usize,
    permit: &Permit,
) -> Result<Listing> {
    let root = target.path();
    permit.require_read(root)?;
    if !target.is_folder() {
        return list_one(root, &walk.scope.shown(root));
    }
    // The walk would pass over a folder that it cannot read, and find it empty.
    handles::entries(root).context("list", root)?;

    let found = walk.run(root);
    let mut listing = Listing {
        lines: Vec::new(),
        names: Vec::new(),
        total: found.entries.len(),
        is_cut: found.is_cut || found.entries.len() > limit,
        skipped: found.skipped,
    };
    let mut folders = FolderCache::default();
    for entry in shallowest(&found.entries, limit) {
        // An entry that has just gone is not listed.
        let Ok((folder, name)) = folders.parent(&entry.path) else {
            continue;
        };
        let Ok(metadata) = folder.symlink_metadata(name) else {
            continue;
        };
        let relative = entry.path.strip_prefix(root).unwrap_or(&entry.path);
        listing
            .lines
            .push(describe(folder, name, relative, &metadata));
        listing.names.push(shown_name(relative, &metadata));
    }
    Ok(listing)
}

/// A listing's line for `name` in `folder`, which it calls `shown`.
pub(super) fn describe(folder: &Dir, name: &Path, shown: &Path, metadata: &Metadata) -> String {
    let detail = if metadata.is_symlink() {
        let target = folder.read_link_contents(name).unwrap_or_default();
        format!(" -> {}", text::one_line(&target.to_string_lossy()))
    } else if metadata.is_file() {
        format!("  {}", text::size(metadata.len()))
    } else if metadata.is_dir() {
        String::new()
    } else {
        "  (pipe, socket or device)".to_owned()
    };
    let time = modified_time(metadata).unwrap_or_default();
    format!("{}{detail}  {time}", shown_name(shown, metadata))
}

fn list_one(real: &Path, shown: &Path) -> Result<Listing> {
    let (folder, name) = handles::parent(real).context("open", real)?;
    let metadata = folder.symlink_metadata(name).context("open", real)?;
    let description = describe(&folder, name, shown, &metadata);
    let mode = Native::attributes(&metadata).mode;
    Ok(Listing {
        lines: vec![format!("{description}  mode {mode:o}")],
        names: Vec::new(),
        total: 1,
        is_cut: false,
        skipped: Vec::new(),
    })
}

/// The `count` entries nearest the top, in the order that they had.
fn shallowest(entries: &[WalkEntry], count: usize) -> Vec<&WalkEntry> {
    let mut kept: Vec<usize> = (0..entries.len()).collect();
    kept.sort_by_key(|index| entries[*index].depth);
    kept.truncate(count);
    kept.sort_unstable();
    kept.into_iter().map(|index| &entries[index]).collect()
}

fn modified_time(metadata: &Metadata) -> Option<String> {
    let time = metadata.modified().ok()?.into_std();
    let time = jiff::Timestamp::try_from(time).ok()?;
    Some(text::local_time(time, "%Y-%m-%d %H:%M"))
}

fn shown_name(path: &Path, metadata: &Metadata) -> String {
    let suffix = if metadata.is_dir() { "/" } else { "" };
    text::one_line(&path.to_string_lossy()) + suffix
}
