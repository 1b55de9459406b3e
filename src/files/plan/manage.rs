//! Planning copies, moves, deletions and new folders.

use std::path::{Path, PathBuf};

use cap_fs_ext::MetadataExt;
use cap_std::fs::Metadata;

use super::steps::{Plan, UNDO_LIMIT};
use crate::failure::{IoContext, Result, fail};
use crate::files::checked_path::CheckedPath;
use crate::files::file_system::{Attributes, FileSystem};
use crate::files::handles;
use crate::files::node::{Node, Step, special_file_refusal};
use crate::files::paths::rebased;
use crate::files::platform::Native;
use crate::files::source::Source;
use crate::gate::{Effect, is_within};
use crate::text::{self, MIB};

/// The most entries that one change copies or keeps for undo.
const ENTRY_LIMIT: usize = 50_000;
/// The most entries that are looked through before a folder is moved or deleted whole.
const SCAN_LIMIT: usize = 1_000_000;
const COPY_LIMIT: u64 = 2048 * MIB;
/// How many of the protected paths in a tree the gate is shown.
const DECLARED_PROTECTED: usize = 10;

/// Whether a copy or a move may replace what is at its destination.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Overwrite {
    Allowed,
    Refused,
}

/// A path and all below it.
struct Tree {
    /// Parents come first.
    entries: Vec<TreeEntry>,
}

struct TreeEntry {
    path: PathBuf,
    metadata: Metadata,
}

impl Tree {
    fn paths(&self) -> impl DoubleEndedIterator<Item = &Path> {
        self.entries.iter().map(|entry| entry.path.as_path())
    }

    /// The size of all its files.
    fn bytes(&self) -> u64 {
        let files = self.entries.iter().filter(|entry| entry.metadata.is_file());
        files.map(|file| file.metadata.len()).sum()
    }
}

impl Plan {
    /// Makes a folder, and those above it.
    pub fn make_folder(&mut self, folder: &CheckedPath) -> Result<()> {
        self.ensure_folder(folder.path())
    }

    /// Deletes a file, a link or an empty folder.
    pub fn delete(&mut self, target: &CheckedPath) -> Result<()> {
        let has_entries =
            handles::entries(target.path()).is_ok_and(|mut entries| entries.next().is_some());
        if has_entries {
            fail!(
                Conflict,
                "{} is a folder that is not empty. Set recursive=true to delete all of it.",
                target.path().display()
            );
        }
        self.delete_all(target)
    }

    /// Deletes `target` and all below it. A tree that is too big to record cannot be brought back.
    pub fn delete_all(&mut self, target: &CheckedPath) -> Result<()> {
        self.refuse_allowed_folder(target)?;
        let tree = self.scan_tree(target)?;
        // Found now, a read-only folder stops the change; found later, it would leave half a tree.
        for TreeEntry { path, metadata } in &tree.entries {
            if metadata.is_dir() {
                let (parent, name) = handles::parent(path).context("delete", path)?;
                Native::check_writable(&parent, name).context("delete", path)?;
            }
        }

        if tree.entries.len() > ENTRY_LIMIT || self.recorded_bytes + tree.bytes() > UNDO_LIMIT {
            self.declare_protected(tree.paths());
            let step = Step::new(Node::Unrecorded, Node::Absent);
            self.steps.insert(target.path().to_owned(), step);
            return Ok(());
        }
        // Parents come last, so that their contents are still looked up on disk.
        for path in tree.paths().rev() {
            self.put(path, Node::Absent, None)?;
        }
        Ok(())
    }

    /// Copies `from` and all below it. `to` is the whole new path.
    pub fn copy(
        &mut self,
        from: &CheckedPath,
        to: &CheckedPath,
        overwrite: Overwrite,
    ) -> Result<()> {
        let tree = self.scan_tree(from)?;
        if tree.entries.len() > ENTRY_LIMIT || tree.bytes() > COPY_LIMIT {
            fail!(
                LimitExceeded,
                "{} has over {ENTRY_LIMIT} entries or {}, too much to copy here. Use cp in a \
                 shell.",
                from.path().display(),
                text::size(COPY_LIMIT)
            );
        }
        self.clear_destination(from, to, overwrite)?;
        self.extra_effects
            .push(Effect::Read(from.path().to_owned()));
        for entry in &tree.entries {
            self.copy_entry(entry, &rebased(&entry.path, from.path(), to.path()))?;
        }
        Ok(())
    }

    /// Moves `from`, by a copy if it goes to another file system. `to` is the whole new path.
    pub fn rename(
        &mut self,
        from: &CheckedPath,
        to: &CheckedPath,
        overwrite: Overwrite,
    ) -> Result<()> {
        self.refuse_allowed_folder(from)?;
        if !handles::exists(from.path()).context("open", from.path())? {
            return Err(from.not_found(&self.scope));
        }
        if device_holding(from.path()) != device_holding(to.path()) {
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

    /// Plans the rename itself. The policy judges every path inside, both where it is and where it
    /// would be.
    pub(super) fn put_moved(&mut self, from: &CheckedPath, to: &Path) -> Result<()> {
        let tree = self.scan_tree(from)?;
        let from = from.path();
        let new_paths: Vec<PathBuf> = tree.paths().map(|path| rebased(path, from, to)).collect();
        for path in &new_paths {
            self.scope.refuse_denied(path)?;
        }
        self.declare_protected(tree.paths().chain(new_paths.iter().map(PathBuf::as_path)));
        self.extra_effects.push(Effect::Write(from.to_owned()));
        self.put(to, Node::Moved { from: from.into() }, None)
    }

    fn copy_entry(&mut self, entry: &TreeEntry, to: &Path) -> Result<()> {
        let TreeEntry { path, metadata } = entry;
        let mut node = Node::from_metadata(path, metadata).context("read", path)?;
        if node == Node::Special {
            let path = path.display();
            let remark = format!("{path} is a pipe, socket or device, and was left out.");
            self.remarks.push(remark);
            return Ok(());
        }
        // A copy belongs to whoever made it, and has no set-id bits to give another's rights.
        if let Node::File { attributes, .. } | Node::Folder { attributes } = &mut node {
            *attributes = attributes.map(|original| Attributes {
                mode: original.mode & 0o777,
                owner: None,
            });
        }
        self.put(to, node, Some(Source::Path(path.clone())))
    }

    /// Plans to delete what is at `to`, if that is allowed.
    fn clear_destination(
        &mut self,
        from: &CheckedPath,
        to: &CheckedPath,
        overwrite: Overwrite,
    ) -> Result<()> {
        let destination = to.path().display();
        if is_within(to.path(), from.path()) || is_within(from.path(), to.path()) {
            fail!(
                InvalidArgument,
                "{destination} is {} itself, or one holds the other. Give the whole new path in \
                 `to`.",
                from.path().display()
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
                "{destination} already exists. Set overwrite=true to replace it, or choose \
                 another path."
            );
        }
        self.overwritten.push(to.path().to_owned());
        self.delete_all(to)
    }

    /// The workspace and the allowed folders themselves are never moved or deleted.
    fn refuse_allowed_folder(&self, target: &CheckedPath) -> Result<()> {
        let path = target.path();
        self.scope.admit_change(path)?;
        let holds_workspace = is_within(&self.scope.folders[0], path);
        let is_in_allowed_folder = path
            .parent()
            .is_some_and(|parent| self.scope.contains(parent));
        if holds_workspace || !is_in_allowed_folder {
            fail!(
                PermissionDenied,
                "{} is the workspace or an allowed folder, or holds one. Change what is inside it.",
                path.display()
            );
        }
        Ok(())
    }

    /// Shows the gate the protected ones among `paths`, which get no steps of their own.
    fn declare_protected<'a>(&mut self, paths: impl Iterator<Item = &'a Path>) {
        let protected = paths.filter(|path| self.scope.policy.protected.find(path).is_some());
        for path in protected.take(DECLARED_PROTECTED) {
            self.extra_effects.push(Effect::Write(path.to_owned()));
        }
    }

    /// Refuses a tree that holds a denied path, which copying or moving would bring into view.
    fn scan_tree(&self, target: &CheckedPath) -> Result<Tree> {
        let root = target.path();
        let Some(metadata) = handles::metadata(root).context("open", root)? else {
            return Err(target.not_found(&self.scope));
        };
        if !(metadata.is_dir() || metadata.is_file() || metadata.is_symlink()) {
            return Err(special_file_refusal(root));
        }
        let path = root.to_owned();
        // The list is its own queue: each folder's children are added to its end.
        let mut entries = vec![TreeEntry { path, metadata }];
        let mut next = 0;
        while let Some(entry) = entries.get(next) {
            next += 1;
            if !entry.metadata.is_dir() {
                continue;
            }
            let children = self.scan_folder(&entry.path)?;
            entries.extend(children);
            if entries.len() > SCAN_LIMIT {
                fail!(
                    LimitExceeded,
                    "{} has over {SCAN_LIMIT} entries. Use a shell command for it.",
                    root.display()
                );
            }
        }
        Ok(Tree { entries })
    }

    fn scan_folder(&self, real: &Path) -> Result<Vec<TreeEntry>> {
        let folder = handles::folder(real).context("open", real)?;
        let mut children = Vec::new();
        for entry in folder.entries().context("list", real)? {
            let name = entry.context("list", real)?.file_name();
            let path = real.join(&name);
            self.scope.refuse_denied(&path)?;
            let metadata = folder.symlink_metadata(name).context("list", real)?;
            children.push(TreeEntry { path, metadata });
        }
        Ok(children)
    }
}

/// On a file system that ignores case, the new name seems to exist already.
pub(super) fn is_same_entry_in_other_case(from: &Path, to: &Path) -> bool {
    let identity = |path: &Path| {
        let metadata = handles::metadata(path).ok()??;
        Some((metadata.dev(), metadata.ino()))
    };
    from != to && from.parent() == to.parent() && identity(from) == identity(to) && !is_listed(to)
}

/// Whether the folder that holds `real` has an entry with exactly this spelling.
fn is_listed(real: &Path) -> bool {
    let Ok(entries) = handles::parent(real).and_then(|(folder, _)| folder.entries()) else {
        return false;
    };
    entries
        .flatten()
        .any(|entry| Some(&*entry.file_name()) == real.file_name())
}

/// The device of the nearest folder above `real` that exists.
fn device_holding(real: &Path) -> Option<u64> {
    let mut above = real.ancestors().skip(1);
    let folder = above.find_map(|folder| handles::metadata(folder).ok()?)?;
    Some(folder.dev())
}
