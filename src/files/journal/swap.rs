//! The exchange of one path, with all below it, for its new content; and the way back.
//!
//! New content is built under a temporary name beside its target, and what it displaces is renamed aside until the
//! whole change is made. So going back needs no disk space. It also needs no memory of how far things got: that is
//! read from which names exist, which makes it the same after an error and after a kill.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Seek};
use std::path::{Path, PathBuf};

use cap_fs_ext::{DirExt, FollowSymlinks, OpenOptionsFollowExt, OpenOptionsMaybeDirExt};
use cap_std::fs::OpenOptions;

use super::record::ChangeRecord;
use crate::files::manage::rebased;
use crate::files::node::{Node, Source, Step};
use crate::files::{handles, platform};

/// Called between any two writes. Tests make it fail, or cut the commit off there.
pub type Checkpoint<'a> = &'a dyn Fn() -> io::Result<()>;

pub struct Swap<'a> {
    pub path: &'a Path,
    step: &'a Step,
    /// The steps for `path` and all below it, parents first.
    tree: Vec<(&'a Path, &'a Step)>,
    new: PathBuf,
    old: PathBuf,
}

impl<'a> Swap<'a> {
    pub fn all_of(record: &'a ChangeRecord) -> Vec<Self> {
        let mut swaps: Vec<Self> = Vec::new();
        for (path, step) in &record.steps {
            match swaps.last_mut() {
                Some(above) if path.starts_with(above.path) => above.tree.push((path, step)),
                _ => {
                    let beside = |role: &str| {
                        path.with_file_name(format!(
                            ".longarm-{}-{}.{role}",
                            record.header.token,
                            swaps.len()
                        ))
                    };
                    swaps.push(Self {
                        path,
                        step,
                        tree: vec![(path, step)],
                        new: beside("new"),
                        old: beside("old"),
                    });
                }
            }
        }
        swaps
    }

    pub fn stage(
        &self,
        sources: &HashMap<PathBuf, Source>,
        checkpoint: Checkpoint<'_>,
    ) -> io::Result<()> {
        for (path, step) in &self.tree {
            checkpoint()?;
            let staged = rebased(path, self.path, &self.new);
            match &step.after {
                Node::Folder { .. } => {
                    handles::parent(&staged).and_then(|(folder, name)| folder.create_dir(name))?
                }
                Node::Link { target } => handles::parent(&staged)
                    .and_then(|(folder, name)| platform::make_link(&folder, name, target.path()))?,
                Node::Moved { from } => rename(from.path(), &staged)?,
                Node::File { .. } => {
                    let file = create_file(
                        &staged,
                        sources.get(*path).ok_or(io::ErrorKind::NotFound)?,
                        &step.after,
                    )?;
                    if step.before.is_file() {
                        platform::copy_extended_attributes(&handles::file(path)?, &file);
                    }
                    file.sync_all()?;
                }
                Node::Absent | Node::Special | Node::Unrecorded => {}
            }
        }
        // A folder's mode comes last, since it may forbid writing.
        for (path, step) in self
            .tree
            .iter()
            .rev()
            .filter(|(_, step)| step.after.is_folder())
        {
            let staged = rebased(path, self.path, &self.new);
            let (folder, name) = handles::parent(&staged)?;
            platform::sync_folder(&folder.open_dir_nofollow(name)?)?;
            if let Some(attributes) = step.after.attributes() {
                let handle = folder.open_with(
                    name,
                    OpenOptions::new()
                        .read(true)
                        .maybe_dir(true)
                        .follow(FollowSymlinks::No),
                )?;
                platform::set_attributes(&handle.into_std(), attributes)?;
            }
        }
        if self.step.in_place {
            create_file(
                &self.old,
                &Source::Path(self.path.to_owned()),
                &self.step.before,
            )?
            .sync_all()?;
        }
        Ok(())
    }

    pub fn exchange(&self, checkpoint: Checkpoint<'_>) -> io::Result<()> {
        checkpoint()?;
        if self.step.in_place {
            return write_in_place(self.path, &self.new, checkpoint);
        }
        // With a second name for the old file, its first is never missing, even for a moment.
        let link_aside = || {
            let ((folder, name), (_, aside)) =
                (handles::parent(self.path)?, handles::parent(&self.old)?);
            folder.hard_link(name, &folder, aside)
        };
        let is_linked =
            self.step.before.is_file() && self.step.after.is_file() && link_aside().is_ok();
        if !is_linked && self.step.before != Node::Absent {
            rename(self.path, &self.old)?;
        }
        checkpoint()?;
        match (&self.step.after, is_linked) {
            (Node::Absent, _) => Ok(()),
            (_, true) => rename_over(&self.new, self.path),
            (_, false) => rename(&self.new, self.path),
        }
    }

    /// Makes the renames durable.
    pub fn sync(&self) -> io::Result<()> {
        platform::sync_folder(&handles::parent(self.path)?.0)
    }

    /// Deletes the temporary names, once the change is made.
    pub fn clear(&self) -> io::Result<()> {
        remove(&self.old).and(remove(&self.new))
    }

    /// Undoes [`Self::exchange`]. Later work at the path is never touched: then this says where the old content is.
    pub fn exchange_back(&self, checkpoint: Checkpoint<'_>) -> io::Result<Option<String>> {
        checkpoint()?;
        let left_alone = || -> io::Result<Option<String>> {
            let old = if exists(&self.old)? {
                format!("; its old content is in {}", self.old.display())
            } else {
                String::new()
            };
            Ok(Some(format!(
                "{} has changed since, and was left as it is{old}",
                self.path.display()
            )))
        };
        if self.step.in_place {
            if !exists(&self.old)? {
                return Ok(None);
            }
            if !exists(self.path)? || !self.is_part_old_part_new()? {
                return left_alone();
            }
            write_in_place(self.path, &self.old, checkpoint)?;
            return remove(&self.old).map(|()| None);
        }
        if self.step.after != Node::Absent && !exists(&self.new)? && exists(self.path)? {
            if !self.is_as_planned()? {
                return left_alone();
            }
            rename(self.path, &self.new)?;
        }
        checkpoint()?;
        match (exists(&self.old)?, exists(self.path)?) {
            (false, _) => Ok(None),
            (true, false) => rename(&self.old, self.path).map(|()| None),
            (true, true)
                if self.step.before.is_file()
                    && Node::inspect(self.path)? == Node::inspect(&self.old)? =>
            {
                remove(&self.old).map(|()| None)
            }
            (true, true) => left_alone(),
        }
    }

    /// Undoes [`Self::stage`].
    pub fn unstage(&self) -> io::Result<()> {
        for (path, step) in &self.tree {
            let staged = rebased(path, self.path, &self.new);
            if let Node::Moved { from } = &step.after
                && exists(&staged)?
            {
                rename(&staged, from.path())?;
            }
        }
        if self.step.in_place && Node::inspect(self.path)?.holds_the_same(&self.step.before) {
            remove(&self.old)?;
        }
        remove(&self.new)
    }

    fn is_as_planned(&self) -> io::Result<bool> {
        let mut planned = self
            .tree
            .iter()
            .filter(|(_, step)| step.after != Node::Absent);
        let (mut entries, expected) = (1, planned.clone().count());
        let intact = planned.try_fold(true, |intact, (path, step)| -> io::Result<bool> {
            if step.after.is_folder() {
                entries += handles::folder(path)
                    .and_then(|folder| folder.entries())
                    .map_or(0, Iterator::count);
            }
            Ok(intact
                && (matches!(step.after, Node::Moved { .. })
                    || Node::inspect(path)?.holds_the_same(&step.after)))
        })?;
        Ok(intact && entries == expected)
    }

    /// Whether the file could be what a write in place, in either direction, left when it was cut off.
    fn is_part_old_part_new(&self) -> io::Result<bool> {
        let read = |path: &Path| Source::Path(path.to_owned()).bytes();
        let (present, old, new) = (read(self.path)?, read(&self.old)?, read(&self.new)?);
        let is_known = |(index, byte): (usize, &u8)| {
            old.get(index) == Some(byte) || new.get(index) == Some(byte)
        };
        Ok(present.len() >= old.len().min(new.len()) && present.iter().enumerate().all(is_known))
    }
}

fn create_file(real: &Path, source: &Source, planned: &Node) -> io::Result<File> {
    let (folder, name) = handles::parent(real)?;
    let mut options = OpenOptions::new();
    if planned.attributes().is_some() {
        platform::start_private(&mut options);
    }
    let mut file = handles::file_in(&folder, name, options.write(true).create_new(true))?;
    if !source.copy_to(&mut file, None)?.holds_the_same(planned) {
        return Err(io::Error::other(
            "its source changed while it was being copied",
        ));
    }
    planned.attributes().map_or(Ok(()), |attributes| {
        platform::set_attributes(&file, attributes)
    })?;
    Ok(file)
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

fn exists(real: &Path) -> io::Result<bool> {
    Ok(handles::metadata(real)?.is_some())
}

fn rename(from: &Path, to: &Path) -> io::Result<()> {
    if exists(to)? {
        return Err(io::Error::new(
            io::ErrorKind::AlreadyExists,
            format!("{} has just been created", to.display()),
        ));
    }
    rename_over(from, to)
}

fn rename_over(from: &Path, to: &Path) -> io::Result<()> {
    let ((source, name), (destination, new_name)) = (handles::parent(from)?, handles::parent(to)?);
    platform::despite_locks(|| source.rename(name, &destination, new_name))
}

fn remove(real: &Path) -> io::Result<()> {
    let Some(metadata) = handles::metadata(real)? else {
        return Ok(());
    };
    let (folder, name) = handles::parent(real)?;
    platform::despite_locks(|| {
        if metadata.is_dir() {
            folder.remove_dir_all(name)
        } else {
            folder.remove_file_or_symlink(name)
        }
    })
}
