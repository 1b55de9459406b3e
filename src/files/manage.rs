//! Planning copies, moves, deletions and new folders.

use std::path::{Path, PathBuf};

use cap_fs_ext::MetadataExt;
use cap_std::fs::Metadata;

use super::node::{Attributes, Node, Source, Step};
use super::plan::{UNDO_LIMIT, refuse_unless_file};
use super::{CheckedPath, Plan, handles, platform};
use crate::failure::{IoContext, Result, fail};
use crate::gate::{Effect, is_within};
use crate::text::{self, MIB};

/// The most entries that one change copies or keeps for undo.
const ENTRY_LIMIT: usize = 50_000;
/// The most entries that are looked through before a folder is moved or deleted whole.
const SURVEY_LIMIT: usize = 1_000_000;
const COPY_LIMIT: u64 = 2048 * MIB;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Overwrite {
    Allowed,
    Refused,
}

/// A path and all below it, parents first.
struct Tree {
    entries: Vec<(PathBuf, Metadata)>,
    bytes: u64,
}

impl Plan {
    pub fn make_folder(&mut self, place: &CheckedPath) -> Result<()> {
        self.ensure_folder(place.path())
    }

    /// Deletes a file, a link or an empty folder.
    pub fn delete(&mut self, place: &CheckedPath) -> Result<()> {
        let has_entries = handles::folder(place.path())
            .and_then(|folder| folder.entries())
            .is_ok_and(|mut all| all.next().is_some());
        if has_entries {
            fail!(
                Conflict,
                "{} is a folder that is not empty. Set recursive=true to delete all of it.",
                place.path().display()
            );
        }
        self.delete_all(place)
    }

    pub fn delete_all(&mut self, place: &CheckedPath) -> Result<()> {
        self.refuse_allowed_folder(place)?;
        let tree = self.resolve(place)?;
        for (path, _) in tree
            .entries
            .iter()
            .filter(|(_, metadata)| metadata.is_dir())
        {
            // Found now, this stops the change; found later, it would leave half a folder behind.
            handles::parent(path)
                .and_then(|(folder, name)| platform::check_writable(&folder, name))
                .context("delete", path)?;
        }
        if tree.entries.len() <= ENTRY_LIMIT && self.recorded_bytes + tree.bytes <= UNDO_LIMIT {
            // Parents come last, so that their contents are still looked up on disk.
            return tree
                .entries
                .iter()
                .rev()
                .try_for_each(|(path, _)| self.put(path, Node::Absent, None));
        }
        self.declare_protected(tree.entries.into_iter().map(|(path, _)| path));
        self.steps.insert(
            place.path().to_owned(),
            Step {
                before: Node::Unrecorded,
                after: Node::Absent,
                in_place: false,
            },
        );
        Ok(())
    }

    pub fn copy(
        &mut self,
        from: &CheckedPath,
        to: &CheckedPath,
        overwrite: Overwrite,
    ) -> Result<()> {
        let tree = self.resolve(from)?;
        if tree.entries.len() > ENTRY_LIMIT || tree.bytes > COPY_LIMIT {
            let (path, limit) = (from.path().display(), text::size(COPY_LIMIT));
            fail!(
                LimitExceeded,
                "{path} has over {ENTRY_LIMIT} entries or {limit}, too much to copy here. Use cp in a shell."
            );
        }
        self.clear_destination(from, to, overwrite)?;
        self.further_effects
            .push(Effect::Read(from.path().to_owned()));
        for (path, metadata) in &tree.entries {
            let mut node = Node::described_by(path, metadata).context("read", path)?;
            match &mut node {
                Node::Special => {
                    self.remarks.push(format!(
                        "{} is a pipe, socket or device, and was left out.",
                        path.display()
                    ));
                    continue;
                }
                // A copy belongs to whoever made it, and gives nobody else's rights.
                Node::File { attributes, .. } | Node::Folder { attributes } => {
                    *attributes = attributes.map(|old| Attributes {
                        mode: old.mode & 0o777,
                        owner: None,
                    });
                }
                _ => {}
            }
            self.put(
                &rebased(path, from.path(), to.path()),
                node,
                Some(Source::Path(path.clone())),
            )?;
        }
        Ok(())
    }

    pub fn rename(
        &mut self,
        from: &CheckedPath,
        to: &CheckedPath,
        overwrite: Overwrite,
    ) -> Result<()> {
        self.refuse_allowed_folder(from)?;
        handles::metadata(from.path())
            .context("open", from.path())?
            .ok_or_else(|| from.missing(&self.scope))?;
        let device = |path: &Path| {
            path.ancestors()
                .skip(1)
                .find_map(|up| handles::metadata(up).ok()?)
                .map(|folder| folder.dev())
        };
        if device(from.path()) != device(to.path()) {
            self.copy(from, to, overwrite)?;
            return self.delete_all(from);
        }
        if is_same_entry_in_other_case(from.path(), to.path()) {
            self.assume_absent(to.path());
        } else {
            self.clear_destination(from, to, overwrite)?;
        }
        self.put_moved(from, to.path())
    }

    /// Plans the rename itself. The policy judges every path inside, both where it is and where it would be.
    pub(super) fn put_moved(&mut self, from: &CheckedPath, to: &Path) -> Result<()> {
        let tree = self.resolve(from)?;
        let moved: Vec<PathBuf> = tree
            .entries
            .iter()
            .map(|(path, _)| rebased(path, from.path(), to))
            .collect();
        moved
            .iter()
            .try_for_each(|path| self.scope.refuse_denied(path))?;
        self.declare_protected(tree.entries.into_iter().map(|(path, _)| path).chain(moved));
        self.further_effects
            .push(Effect::Write(from.path().to_owned()));
        self.put(
            to,
            Node::Moved {
                from: from.path().into(),
            },
            None,
        )
    }

    /// Plans on nothing being at `real` by the time it is exchanged, whatever the disk says now.
    pub(super) fn assume_absent(&mut self, real: &Path) {
        self.steps.insert(
            real.to_owned(),
            Step {
                before: Node::Absent,
                after: Node::Absent,
                in_place: false,
            },
        );
    }

    fn clear_destination(
        &mut self,
        from: &CheckedPath,
        to: &CheckedPath,
        overwrite: Overwrite,
    ) -> Result<()> {
        let (source, destination) = (from.path().display(), to.path().display());
        if is_within(to.path(), from.path()) || is_within(from.path(), to.path()) {
            fail!(
                InvalidArgument,
                "{destination} is {source} itself, or one holds the other. Give the whole new path in `to`."
            );
        }
        let Some(present) = handles::metadata(to.path()).context("open", to.path())? else {
            return Ok(());
        };
        if present.is_dir() && !from.is_folder() {
            fail!(
                Conflict,
                "{destination} is a folder. Give the whole new path in `to`, with the file's name."
            );
        }
        if overwrite == Overwrite::Refused {
            fail!(
                Conflict,
                "{destination} already exists. Set overwrite=true to replace it, or choose another path."
            );
        }
        self.delete_all(to)
    }

    fn refuse_allowed_folder(&self, place: &CheckedPath) -> Result<()> {
        self.scope.admit_change(place.path())?;
        if is_within(&self.scope.folders[0], place.path())
            || place
                .path()
                .parent()
                .is_none_or(|up| !self.scope.contains(up))
        {
            fail!(
                PermissionDenied,
                "{} is the workspace or an allowed folder, or holds one. Change what is inside it.",
                place.path().display()
            );
        }
        Ok(())
    }

    fn declare_protected(&mut self, paths: impl Iterator<Item = PathBuf>) {
        let protected = paths.filter(|path| self.scope.policy.protected.find(path).is_some());
        self.further_effects
            .extend(protected.take(10).map(Effect::Write).collect::<Vec<_>>());
    }

    /// Refuses a tree that holds a denied path, which copying or moving would bring into view.
    fn resolve(&self, place: &CheckedPath) -> Result<Tree> {
        let root = place.path();
        let metadata = handles::metadata(root)
            .context("open", root)?
            .ok_or_else(|| place.missing(&self.scope))?;
        if !(metadata.is_dir() || metadata.is_file() || metadata.is_symlink()) {
            refuse_unless_file(root, &Node::Special)?;
        }
        let mut entries = vec![(root.to_owned(), metadata)];
        let mut next = 0;
        while let Some((path, metadata)) = entries.get(next).cloned() {
            next += 1;
            if !metadata.is_dir() {
                continue;
            }
            let folder = handles::folder(&path).context("open", &path)?;
            for entry in folder.entries().context("list", &path)? {
                let name = entry.context("list", &path)?.file_name();
                let child = path.join(&name);
                self.scope.refuse_denied(&child)?;
                entries.push((child, folder.symlink_metadata(name).context("list", &path)?));
            }
            if entries.len() > SURVEY_LIMIT {
                fail!(
                    LimitExceeded,
                    "{} has over {SURVEY_LIMIT} entries. Use a shell command for it.",
                    root.display()
                );
            }
        }
        let bytes = entries
            .iter()
            .filter(|(_, metadata)| metadata.is_file())
            .map(|(_, metadata)| metadata.len())
            .sum();
        Ok(Tree { entries, bytes })
    }
}

pub(super) fn rebased(path: &Path, from: &Path, to: &Path) -> PathBuf {
    to.iter()
        .chain(path.strip_prefix(from).unwrap_or(path))
        .collect()
}

/// On a file system that ignores case, the new name seems to exist already.
pub(super) fn is_same_entry_in_other_case(from: &Path, to: &Path) -> bool {
    let identity = |path: &Path| {
        handles::metadata(path)
            .ok()?
            .map(|metadata| (metadata.dev(), metadata.ino()))
    };
    let is_listed = || {
        let names = handles::parent(to).and_then(|(folder, _)| folder.entries());
        names
            .into_iter()
            .flatten()
            .flatten()
            .any(|entry| Some(&*entry.file_name()) == to.file_name())
    };
    from != to && from.parent() == to.parent() && identity(from) == identity(to) && !is_listed()
}
