//! The exchange of one path, with all below it, for its new content; and the way back.
//!
//! New content is built under a temporary name beside its target, and what it displaces is renamed
//! aside until the whole change is made. So going back needs no disk space. It also needs no memory
//! of how far things got: that is read from which names exist, which makes it the same after an
//! error and after a kill.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Seek};
use std::path::{Path, PathBuf};

use cap_fs_ext::{DirExt, FollowSymlinks, OpenOptionsFollowExt, OpenOptionsMaybeDirExt};
use cap_std::fs::OpenOptions;

use super::record::ChangeRecord;
use crate::files::file_system::{Attributes, FileSystem};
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
        // A file that is written in place cannot be renamed aside, so it is copied.
        if self.step.in_place {
            let present = Source::Path(self.path.to_owned());
            create_file(&self.old, &present, &self.step.before)?.sync_all()?;
        }
        Ok(())
    }

    /// Sets the old content aside, and puts the new content in its place.
    pub fn exchange(&self, checkpoint: Checkpoint<'_>) -> io::Result<()> {
        checkpoint()?;
        if self.step.in_place {
            return write_in_place(self.path, &self.new, checkpoint);
        }
        // With a second name for the old file, its first is never missing, even for a moment.
        let replaces_file = self.step.before.is_file() && self.step.after.is_file();
        if replaces_file && self.link_aside().is_ok() {
            checkpoint()?;
            return rename_over(&self.new, self.path);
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
        if self.step.in_place {
            return self.write_back_in_place(checkpoint);
        }
        let was_exchanged =
            self.step.after != Node::Absent && !exists(&self.new)? && exists(self.path)?;
        if was_exchanged {
            if !self.is_as_planned()? {
                return self.left_alone_notice().map(Some);
            }
            rename(self.path, &self.new)?;
        }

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
        // The old file may have got its second name, and never lost its first.
        if self.step.before.is_file() && Node::inspect(self.path)? == Node::inspect(&self.old)? {
            remove(&self.old)?;
            return Ok(None);
        }
        self.left_alone_notice().map(Some)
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
        remove(&self.new)
    }

    /// Where the new content for `path` is built.
    fn staged_path(&self, path: &Path) -> PathBuf {
        rebased(path, self.path, &self.new)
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
                let file = create_file(&staged, source, &step.after)?;
                if step.before.is_file() {
                    Native::copy_extended_attributes(&handles::file(path)?, &file);
                }
                file.sync_all()
            }
            Node::Absent | Node::Special | Node::Unrecorded => Ok(()),
        }
    }

    fn link_aside(&self) -> io::Result<()> {
        let (folder, name) = handles::parent(self.path)?;
        let (_, aside) = handles::parent(&self.old)?;
        folder.hard_link(name, &folder, aside)
    }

    /// [`Self::exchange_back`] for a file that is written in place.
    fn write_back_in_place(&self, checkpoint: Checkpoint<'_>) -> io::Result<Option<String>> {
        if !exists(&self.old)? {
            return Ok(None);
        }
        if !exists(self.path)? || !self.is_part_old_part_new()? {
            return self.left_alone_notice().map(Some);
        }
        write_in_place(self.path, &self.old, checkpoint)?;
        remove(&self.old)?;
        Ok(None)
    }

    fn left_alone_notice(&self) -> io::Result<String> {
        let path = self.path.display();
        let mut notice = format!("{path} has changed since, and was left as it is");
        if exists(&self.old)? {
            notice += &format!("; its old content is in {}", self.old.display());
        }
        Ok(notice)
    }

    /// Whether the path holds what the change put there, and nothing more.
    fn is_as_planned(&self) -> io::Result<bool> {
        let mut planned = 0;
        // The path itself, and then the entries of each folder.
        let mut found = 1;
        for (path, step) in &self.tree {
            if step.after == Node::Absent {
                continue;
            }
            planned += 1;
            if step.after.is_folder() {
                found += handles::entries(path).map_or(0, Iterator::count);
            }
            if !step.after.is_moved() && !Node::inspect(path)?.has_same_content(&step.after) {
                return Ok(false);
            }
        }
        Ok(found == planned)
    }

    /// Whether the file could be what a write in place, in either direction, left when cut off.
    fn is_part_old_part_new(&self) -> io::Result<bool> {
        let read = |path: &Path| Source::Path(path.to_owned()).bytes();
        let present = read(self.path)?;
        let old = read(&self.old)?;
        let new = read(&self.new)?;
        let is_known = |(index, byte): (usize, &u8)| {
            old.get(index) == Some(byte) || new.get(index) == Some(byte)
        };
        Ok(present.len() >= old.len().min(new.len()) && present.iter().enumerate().all(is_known))
    }
}

/// Creates a file from `source`. Fails if that does not give the `planned` content.
fn create_file(real: &Path, source: &Source, planned: &Node) -> io::Result<File> {
    let (folder, name) = handles::parent(real)?;
    let mut options = OpenOptions::new();
    if planned.attributes().is_some() {
        Native::create_as_private(&mut options);
    }
    let mut file = handles::file_in(&folder, name, options.write(true).create_new(true))?;
    let copied = source.copy_to(&mut file)?;
    if !planned.is_file_with(&copied) {
        return Err(io::Error::other(
            "its source changed while it was being copied",
        ));
    }
    if let Some(attributes) = planned.attributes() {
        Native::set_attributes(&file, attributes)?;
    }
    Ok(file)
}

/// Syncs a folder that has all its entries, and sets its attributes.
fn finish_folder(real: &Path, attributes: Option<Attributes>) -> io::Result<()> {
    let (parent, name) = handles::parent(real)?;
    Native::sync_folder(&parent.open_dir_nofollow(name)?)?;
    let Some(attributes) = attributes else {
        return Ok(());
    };
    let mut options = OpenOptions::new();
    options
        .read(true)
        .maybe_dir(true)
        .follow(FollowSymlinks::No);
    let handle = parent.open_with(name, &options)?;
    Native::set_attributes(&handle.into_std(), attributes)
}

/// The file is cut to length last, so that putting the old content back needs no new blocks.
fn write_in_place(real: &Path, content: &Path, checkpoint: Checkpoint<'_>) -> io::Result<()> {
    let (folder, name) = handles::parent(real)?;
    let mut file = handles::file_in(&folder, name, OpenOptions::new().write(true))?;
    io::copy(&mut handles::file(content)?, &mut file)?;
    checkpoint()?;
    let length = file.stream_position()?;
    file.set_len(length)?;
    file.sync_all()
}

/// Fails if something is at `to`.
fn rename(from: &Path, to: &Path) -> io::Result<()> {
    if exists(to)? {
        let cause = format!("{} has just been created", to.display());
        return Err(io::Error::new(io::ErrorKind::AlreadyExists, cause));
    }
    rename_over(from, to)
}

fn rename_over(from: &Path, to: &Path) -> io::Result<()> {
    let (old_folder, old_name) = handles::parent(from)?;
    let (new_folder, new_name) = handles::parent(to)?;
    Native::retry_while_locked(|| old_folder.rename(old_name, &new_folder, new_name))
}

/// Deletes whatever is at `real`, if anything is.
fn remove(real: &Path) -> io::Result<()> {
    let Some(metadata) = handles::metadata(real)? else {
        return Ok(());
    };
    let (folder, name) = handles::parent(real)?;
    Native::retry_while_locked(|| {
        if metadata.is_dir() {
            folder.remove_dir_all(name)
        } else {
            folder.remove_file_or_symlink(name)
        }
    })
}
