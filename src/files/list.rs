//! Listing a folder, or describing one entry.

use std::path::Path;

use cap_std::fs::{Dir, Metadata};

use super::handles::{self, LastFolder};
use super::{CheckedPath, Walk, platform};
use crate::failure::{IoContext, Result};
use crate::gate::Permit;
use crate::text;

pub struct Listing {
    /// One line an entry: its path from the folder, its size and its time.
    pub lines: Vec<String>,
    /// The same entries' paths alone, with a slash after each folder.
    pub names: Vec<String>,
    pub total: usize,
    pub is_cut: bool,
}

/// When `limit` cuts the listing, the entries nearest the top are kept.
pub fn list(
    place: &CheckedPath,
    walk: &Walk<'_>,
    limit: usize,
    permit: &Permit,
) -> Result<Listing> {
    permit.require_read(place.path())?;
    let root = place.path();
    if !place.is_folder() {
        let (folder, name) = handles::parent(root).context("open", root)?;
        let metadata = folder.symlink_metadata(name).context("open", root)?;
        let line = format!(
            "{}  mode {:o}",
            describe(&folder, name, root, &metadata),
            platform::attributes(&metadata).mode
        );
        return Ok(Listing {
            lines: vec![line],
            names: Vec::new(),
            total: 1,
            is_cut: false,
        });
    }
    handles::folder(root)
        .and_then(|folder| folder.entries())
        .context("list", root)?;
    let (entries, is_cut) = walk.run(root)?;
    let mut kept: Vec<usize> = (0..entries.len()).collect();
    kept.sort_by_key(|index| entries[*index].depth);
    kept.truncate(limit);
    kept.sort_unstable();
    let mut listing = Listing {
        lines: Vec::new(),
        names: Vec::new(),
        total: entries.len(),
        is_cut: is_cut || entries.len() > limit,
    };
    let mut last = LastFolder::default();
    for path in kept.into_iter().map(|index| &entries[index].path) {
        // An entry that has just gone is not listed.
        let Ok((folder, name)) = last.parent(path) else {
            continue;
        };
        let Ok(metadata) = folder.symlink_metadata(name) else {
            continue;
        };
        let relative = path.strip_prefix(root).unwrap_or(path);
        listing
            .lines
            .push(describe(folder, name, relative, &metadata));
        listing.names.push(shown_name(relative, &metadata));
    }
    Ok(listing)
}

/// `name` is in `folder`; `shown` is how to spell it.
pub(super) fn describe(folder: &Dir, name: &Path, shown: &Path, metadata: &Metadata) -> String {
    let time = metadata
        .modified()
        .ok()
        .and_then(|time| jiff::Timestamp::try_from(time.into_std()).ok());
    let time = time
        .map(|time| text::local_time(time, "%Y-%m-%d %H:%M"))
        .unwrap_or_default();
    let what = if metadata.is_symlink() {
        format!(
            " -> {}",
            text::one_line(
                &folder
                    .read_link_contents(name)
                    .unwrap_or_default()
                    .to_string_lossy()
            )
        )
    } else if metadata.is_file() {
        format!("  {}", text::size(metadata.len()))
    } else if metadata.is_dir() {
        String::new()
    } else {
        "  (pipe, socket or device)".to_owned()
    };
    format!("{}{what}  {time}", shown_name(shown, metadata))
}

fn shown_name(path: &Path, metadata: &Metadata) -> String {
    text::one_line(&path.to_string_lossy()) + if metadata.is_dir() { "/" } else { "" }
}
