//! The exchange of one path, with all below it, for its new content; and the way back.
//!
//! New content is built under a temporary name beside its target, and what it displaces is renamed
//! aside until the whole change is made. So going back needs no disk space. It also needs no memory
//! of how far things got: that is read from which names exist, which makes it the same after an
//! error and after a kill.
//!
//! Someone else may save a file at any moment. So it is compared with the plan before it is
//! displaced, and again afterwards, when no one can open it by its name. A difference fails the
//! change, and going back returns their file to its place.

mod conflict;
mod entries;
mod in_place;
#[cfg(test)]
#[cfg(unix)]
mod tests;

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};

use self::conflict::{changed, to_failure};
use self::entries::{create_file, finish_folder, remove, rename, rename_atomically};
use super::record::ChangeRecord;
use crate::failure::Result;
use crate::files::file_system::{FileSystem, RenameKind};
use crate::files::handles::{self, exists};
use crate::files::node::{Node, Step};
use crate::files::paths::rebased;
use crate::files::platform::Native;
use crate::files::source::Source;

/// Called between any two writes. Tests make it fail, or cut the commit off there.
pub type Checkpoint<'a> = &'a dyn Fn() -> io::Result<()>;

/// The [`Checkpoint`] for all but tests.
pub fn proceed() -> io::Result<()> {
    Ok(())
}

/// The part of a change that is at or below one path, and so is made by one exchange.
pub struct Swap<'a> {
    pub path: &'a Path,
    step: &'a Step,
    /// The steps for `path` and all below it, parents first.
    tree: Vec<(&'a Path, &'a Step)>,
    /// The temporary name under which the new content is built.
    new: PathBuf,
    /// The temporary name under which the old content is set aside.
    old: PathBuf,
}

impl<'a> Swap<'a> {
    /// Groups a record's steps under their topmost paths.
    pub fn all_of(record: &'a ChangeRecord) -> Vec<Self> {
        let mut swaps: Vec<Self> = Vec::new();
        for (path, step) in &record.steps {
            if let Some(above) = swaps.last_mut()
                && path.starts_with(above.path)
            {
                above.tree.push((path, step));
                continue;
            }
            let stem = format!(".longarm-{}-{}", record.header.token, swaps.len());
            swaps.push(Self {
                path,
                step,
                tree: vec![(path, step)],
                new: path.with_file_name(format!("{stem}.new")),
                old: path.with_file_name(format!("{stem}.old")),
            });
        }
        swaps
    }

    /// Builds the new content under its temporary name.
    pub fn stage(
        &self,
        sources: &HashMap<PathBuf, Source>,
        checkpoint: Checkpoint<'_>,
    ) -> Result<()> {
        self.stage_tree(sources, checkpoint)
            .map_err(|error| to_failure("write", self.path, &error))
    }

    /// Sets the old content aside, and puts the new content in its place.
    pub fn exchange(&self, checkpoint: Checkpoint<'_>) -> Result<()> {
        self.put_in_place(checkpoint)
            .map_err(|error| to_failure("change", self.path, &error))?;
        self.check_displaced()
    }

    /// Fails unless what was set aside is what was planned on. A program that had it open can still
    /// write to it, so this is also the last thing before [`Self::clear`].
    pub fn check_displaced(&self) -> Result<()> {
        if self.step.in_place {
            return Ok(());
        }
        self.require_old_content(&self.old)
            .map_err(|error| to_failure("check", self.path, &error))
    }

    /// Makes the renames survive a power cut.
    pub fn sync_parent(&self) -> io::Result<()> {
        let (folder, _) = handles::parent(self.path)?;
        Native::sync_folder(&folder)
    }

    /// Deletes the temporary names, once the change is made.
    pub fn clear(&self) -> io::Result<()> {
        let old_removed = remove(&self.old);
        let new_removed = remove(&self.new);
        old_removed.and(new_removed)
    }

    /// Undoes [`Self::exchange`]. Later work at the path is never touched: then this gives a notice
    /// that says where the old content is.
    pub fn exchange_back(&self, checkpoint: Checkpoint<'_>) -> io::Result<Option<String>> {
        checkpoint()?;
        if self.step.appends {
            return self.take_back_append();
        }
        if self.step.in_place {
            return self.write_back(checkpoint);
        }
        if self.has_old_content_under_new_name()? {
            rename(&self.new, &self.old)?;
        }
        let was_exchanged =
            self.step.after != Node::Absent && !exists(&self.new)? && exists(self.path)?;
        let mut late_save = None;
        if was_exchanged {
            if !self.has_new_content(self.path)? {
                return self.left_alone_notice().map(Some);
            }
            self.withdraw_new_content()?;
            late_save = self.keep_late_save()?;
        }
        Ok(self.restore_old_content(checkpoint)?.or(late_save))
    }

    /// Undoes [`Self::stage`].
    pub fn unstage(&self) -> io::Result<()> {
        for (path, step) in &self.tree {
            let staged = self.staged_path(path);
            if let Node::Moved { from } = &step.after
                && exists(&staged)?
            {
                rename(&staged, from.path())?;
            }
        }
        if self.step.in_place && Node::inspect(self.path)?.has_same_content(&self.step.before) {
            remove(&self.old)?;
        }
        remove(&self.name("copy"))?;
        remove(&self.new)
    }

    /// Gives a notice if the old content's place is taken.
    fn restore_old_content(&self, checkpoint: Checkpoint<'_>) -> io::Result<Option<String>> {
        checkpoint()?;
        let has_old = exists(&self.old)?;
        let is_occupied = exists(self.path)?;
        if !has_old {
            return Ok(None);
        }
        if !is_occupied {
            rename(&self.old, self.path)?;
            return Ok(None);
        }
        // Earlier versions gave the old file a second name before it lost its first.
        if self.step.before.is_file() && Node::inspect(self.path)? == Node::inspect(&self.old)? {
            remove(&self.old)?;
            return Ok(None);
        }
        self.left_alone_notice().map(Some)
    }

    /// Where the new content for `path` is built.
    fn staged_path(&self, path: &Path) -> PathBuf {
        rebased(path, self.path, &self.new)
    }

    /// Another temporary name beside the target.
    fn name(&self, extension: &str) -> PathBuf {
        self.new.with_extension(extension)
    }

    fn stage_tree(
        &self,
        sources: &HashMap<PathBuf, Source>,
        checkpoint: Checkpoint<'_>,
    ) -> io::Result<()> {
        for (path, step) in &self.tree {
            checkpoint()?;
            self.stage_one(path, step, sources)?;
        }
        // A folder's mode comes last, since it may forbid writing.
        for (path, step) in self.tree.iter().rev() {
            if let Node::Folder { attributes } = step.after {
                finish_folder(&self.staged_path(path), attributes)?;
            }
        }
        if self.step.in_place && !self.step.appends {
            self.stage_copy()?;
        }
        Ok(())
    }

    fn stage_one(
        &self,
        path: &Path,
        step: &Step,
        sources: &HashMap<PathBuf, Source>,
    ) -> io::Result<()> {
        let staged = self.staged_path(path);
        match &step.after {
            Node::Folder { .. } => {
                let (folder, name) = handles::parent(&staged)?;
                folder.create_dir(name)
            }
            Node::Link { target } => {
                let (folder, name) = handles::parent(&staged)?;
                Native::make_link(&folder, name, target.path())
            }
            Node::Moved { from } => rename(from.path(), &staged),
            Node::File { .. } => {
                let source = sources.get(path).ok_or(io::ErrorKind::NotFound)?;
                if step.appends {
                    return self.stage_append(source);
                }
                let file = create_file(&staged, source, &step.after)?;
                // An old file that has gone missing is a conflict, which the exchange reports.
                if matches!(step.before, Node::File { .. } | Node::Unrecorded)
                    && let Ok(old) = handles::file(path)
                {
                    Native::copy_extended_attributes(&old, &file);
                }
                file.sync_all()
            }
            Node::Absent | Node::Special | Node::Unrecorded => Ok(()),
        }
    }

    fn put_in_place(&self, checkpoint: Checkpoint<'_>) -> io::Result<()> {
        checkpoint()?;
        if self.step.appends {
            return self.append();
        }
        if self.step.in_place {
            return self.rewrite(checkpoint);
        }
        // A whole folder is slow to compare, and the check that follows the exchange is enough.
        if !self.step.before.is_folder() {
            self.require_old_content(self.path)?;
        }
        checkpoint()?;
        // This way the file's name is never missing, even for a moment.
        if self.replaces_file() && rename_atomically(&self.new, self.path, RenameKind::Exchange)? {
            checkpoint()?;
            return rename(&self.new, &self.old);
        }
        if self.step.before != Node::Absent {
            rename(self.path, &self.old)?;
        }
        checkpoint()?;
        if self.step.after != Node::Absent {
            rename(&self.new, self.path)?;
        }
        Ok(())
    }

    fn replaces_file(&self) -> bool {
        self.step.before.is_file() && self.step.after.is_file()
    }

    /// Two files that have just traded names show it only by what they hold.
    fn has_old_content_under_new_name(&self) -> io::Result<bool> {
        if !self.replaces_file() || !exists(&self.new)? || exists(&self.old)? {
            return Ok(false);
        }
        let found = Node::inspect(&self.new)?;
        Ok(!found.has_same_content(&self.step.after) || found == self.step.before)
    }

    /// Gives the new content its temporary name again.
    fn withdraw_new_content(&self) -> io::Result<()> {
        if self.replaces_file() && exists(&self.old)? {
            rename(&self.old, &self.new)?;
            if rename_atomically(&self.new, self.path, RenameKind::Exchange)? {
                return Ok(());
            }
            rename(&self.new, &self.old)?;
        }
        rename(self.path, &self.new)
    }

    /// Keeps new content that someone wrote to as it was being withdrawn, and says where it is.
    fn keep_late_save(&self) -> io::Result<Option<String>> {
        if self.has_new_content(&self.new)? {
            return Ok(None);
        }
        let kept = self.name("saved");
        rename(&self.new, &kept)?;
        Ok(Some(format!(
            "what another program saved to {} at that moment is in {}",
            self.path.display(),
            kept.display()
        )))
    }

    fn left_alone_notice(&self) -> io::Result<String> {
        let path = self.path.display();
        let mut notice = format!("{path} has changed since, and was left as it is");
        if exists(&self.old)? {
            notice += &format!("; its old content is in {}", self.old.display());
        }
        Ok(notice)
    }

    /// Whether `root` holds what the change put there, and nothing more.
    fn has_new_content(&self, root: &Path) -> io::Result<bool> {
        let difference = self.first_difference(root, |step| &step.after, Node::has_same_content)?;
        Ok(difference.is_none())
    }

    /// Fails unless `root` holds what was there when the change was planned, and nothing more.
    fn require_old_content(&self, root: &Path) -> io::Result<()> {
        if self.step.before == Node::Absent {
            return Ok(());
        }
        let is_same = |found: &Node, planned: &Node| {
            let has_new_mode = planned.is_file() && found.mode() != planned.mode();
            found.has_same_content(planned) && !has_new_mode
        };
        match self.first_difference(root, |step| &step.before, is_same)? {
            Some(path) => Err(changed(path)),
            None => Ok(()),
        }
    }

    /// Compares the tree at `root` with one `side` of the steps. Gives a step's path.
    fn first_difference(
        &self,
        root: &Path,
        side: fn(&Step) -> &Node,
        is_same: fn(&Node, &Node) -> bool,
    ) -> io::Result<Option<&'a Path>> {
        let mut planned = 0;
        // The root itself, and then the entries of each folder.
        let mut found = 1;
        for &(path, step) in &self.tree {
            let node = side(step);
            if *node == Node::Absent {
                continue;
            }
            planned += 1;
            if matches!(node, Node::Moved { .. } | Node::Unrecorded) {
                continue;
            }
            let real = rebased(path, self.path, root);
            if !is_same(&Node::inspect(&real)?, node) {
                return Ok(Some(path));
            }
            if node.is_folder() {
                found += handles::entries(&real)?.count();
            }
        }
        Ok((found != planned).then_some(self.path))
    }
}
