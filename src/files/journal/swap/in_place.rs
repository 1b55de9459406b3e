//! Swaps that write to the file itself: appending, and rewriting a file that is not replaced.
//!
//! Such a file cannot be renamed aside. For a rewrite a copy of it is staged, which takes the name
//! for old content only while the file may have been written to. An append stages what it adds.

use std::fs::File;
use std::io::{self, Seek, Write};
use std::path::Path;
use std::sync::Arc;

use cap_std::fs::OpenOptions;

use super::conflict::changed;
use super::entries::{create_file, remove, rename};
use super::{Checkpoint, Swap};
use crate::files::file_system::FileSystem;
use crate::files::handles::{self, exists};
use crate::files::node::Node;
use crate::files::page::read_at;
use crate::files::platform::Native;
use crate::files::source::Source;

impl Swap<'_> {
    /// `whole` is the file's planned content, of which only the end is new.
    pub(super) fn stage_append(&self, whole: &Source) -> io::Result<()> {
        let whole = whole.bytes()?;
        let added = whole
            .get(self.step.before.size() as usize..)
            .ok_or(io::ErrorKind::InvalidData)?;
        let mut options = OpenOptions::new();
        Native::create_as_private(&mut options);
        let mut file = open(&self.new, options.write(true).create_new(true))?;
        file.write_all(added)?;
        file.sync_all()
    }

    /// One write at the end, wherever that is by now, so that no other writer is disturbed.
    pub(super) fn append(&self) -> io::Result<()> {
        let added = Source::Path(self.new.clone()).bytes()?;
        let mut file = open(self.path, OpenOptions::new().append(true))?;
        file.write_all(&added)?;
        file.sync_all()
    }

    /// Cuts off what [`Self::append`] wrote, unless the file has gained anything else.
    pub(super) fn take_back_append(&self) -> io::Result<Option<String>> {
        if !exists(&self.new)? || !exists(self.path)? {
            return Ok(None);
        }
        let added = Source::Path(self.new.clone()).bytes()?;
        let old_size = self.step.before.size();
        let gained = read_at(&mut handles::file(self.path)?, old_size, added.len() + 1)?;
        if gained.is_empty() {
            return Ok(None);
        }
        if !added.starts_with(&gained) {
            return self.left_alone_notice().map(Some);
        }
        let file = open(self.path, OpenOptions::new().write(true))?;
        file.set_len(old_size)?;
        file.sync_all()?;
        Ok(None)
    }

    pub(super) fn stage_copy(&self) -> io::Result<()> {
        let present = Source::Path(self.path.to_owned());
        create_file(&self.name("copy"), &present, &self.step.before)?.sync_all()
    }

    /// Writes the new content over the old, unless someone else has changed that.
    pub(super) fn rewrite(&self, checkpoint: Checkpoint<'_>) -> io::Result<()> {
        let mut content = handles::file(&self.new)?;
        rename(&self.name("copy"), &self.old)?;
        self.sync_parent()?;
        let file = match self.open_unchanged() {
            Ok(file) => file,
            Err(error) => {
                remove(&self.old)?;
                // The same change may have written it already, through another hard link.
                let found = Node::inspect(self.path);
                let is_done = found.is_ok_and(|found| found.has_same_content(&self.step.after));
                return if is_done { Ok(()) } else { Err(error) };
            }
        };
        write_from_start(&file, &mut content)?;
        checkpoint()?;
        if self.step.after.size() < self.step.before.size() {
            self.cut_to_length(&file)?;
        }
        // Readers need not wait for the disk. Closing the file unlocks it in any case.
        if let Err(error) = file.unlock() {
            tracing::debug!("cannot unlock a file: {error}");
        }
        file.sync_all()
    }

    /// [`Swap::exchange_back`] for [`Self::rewrite`].
    pub(super) fn write_back(&self, checkpoint: Checkpoint<'_>) -> io::Result<Option<String>> {
        if !exists(&self.old)? {
            return Ok(None);
        }
        if !exists(self.path)? || !self.is_part_old_part_new()? {
            return self.left_alone_notice().map(Some);
        }
        let file = open(self.path, OpenOptions::new().write(true))?;
        let length = write_from_start(&file, &mut handles::file(&self.old)?)?;
        checkpoint()?;
        file.set_len(length)?;
        file.sync_all()?;
        remove(&self.old)?;
        Ok(None)
    }

    fn open_unchanged(&self) -> io::Result<Arc<File>> {
        let file = Arc::new(open(self.path, OpenOptions::new().read(true).write(true))?);
        // On Windows this keeps every other writer out, and elsewhere those that also lock.
        if let Err(error) = file.try_lock() {
            tracing::debug!("cannot lock a file: {error}");
        }
        let before = &self.step.before;
        if !starts_with(&file, before)? || file.metadata()?.len() != before.size() {
            return Err(changed(self.path));
        }
        Ok(file)
    }

    /// This comes last, so that putting the old content back needs no new blocks.
    fn cut_to_length(&self, file: &Arc<File>) -> io::Result<()> {
        if !starts_with(file, &self.step.after)? {
            return Err(changed(self.path));
        }
        if file.metadata()?.len() > self.step.before.size() {
            // Someone has added to the old content, so that goes back in front of theirs.
            write_from_start(file, &mut handles::file(&self.old)?)?;
            file.sync_all()?;
            remove(&self.old)?;
            return Err(changed(self.path));
        }
        file.set_len(self.step.after.size())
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

fn open(real: &Path, options: &mut OpenOptions) -> io::Result<File> {
    let (folder, name) = handles::parent(real)?;
    handles::file_in(&folder, name, options)
}

fn starts_with(file: &Arc<File>, content: &Node) -> io::Result<bool> {
    let start = Source::Slice {
        file: file.clone(),
        offset: 0,
        size: content.size(),
    };
    Ok(content.is_file_with(&start.digest()?))
}

/// Gives how many bytes were written.
fn write_from_start(mut file: &File, content: &mut File) -> io::Result<u64> {
    file.rewind()?;
    io::copy(content, &mut file)
}
