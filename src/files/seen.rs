//! What one chat knows of files, so that it does not overwrite a change that it never saw.
//!
//! This is kept in memory only, for the files that the chat used last. A file that is not here may
//! be overwritten. The lock is never held while the disk is read.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use parking_lot::Mutex;

use super::document::Document;
use super::handles;
use super::hunks::unified_diff;
use super::node::{Node, Step};
use super::page::read_at;
use super::paths::rebased;
use super::source::Source;
use crate::failure::{Result, fail};
use crate::text::{self, MIB};

const MAX_FILES: usize = 1000;
/// A larger file is known by its size and time, so that reading a part of it stays quick.
const HASHED_SIZE: u64 = MIB;
/// The largest file whose content is kept, to show what has changed in it.
const KEPT_SIZE: u64 = 128 * 1024;
/// How much content is kept in all.
const KEPT_TOTAL: u64 = 512 * 1024;
const SHOWN_FILES: usize = 10;
/// How many bytes of differences a refusal has in all.
const SHOWN_BYTES: usize = 4000;
const COMPARE_TIMEOUT: Duration = Duration::from_millis(200);

/// The files that a chat has read or written, as they were then.
#[derive(Default)]
pub struct SeenFiles {
    memory: Mutex<Memory>,
}

/// What a change that is about to be made means for its chat's [`SeenFiles`].
pub(super) struct OwnWork(Vec<(PathBuf, Outcome)>);

enum Outcome {
    Gone,
    Written(Version),
    /// Its time is known only once it is written.
    WrittenLarge,
    MovedFrom(PathBuf),
}

#[derive(Default)]
struct Memory {
    files: HashMap<PathBuf, Entry>,
    /// Counts the entries that were made, to tell which is oldest.
    clock: u64,
}

struct Entry {
    version: Version,
    made: u64,
}

/// One state of a file.
#[derive(Clone)]
struct Version {
    size: u64,
    identity: Identity,
    content: Option<Arc<Vec<u8>>>,
}

#[derive(Clone, PartialEq)]
enum Identity {
    Hash(String),
    Modified(SystemTime),
}

impl SeenFiles {
    /// Notes that the chat is about to read `file`, which is open at `real`.
    pub fn mark_read(&self, real: &Path, file: &File) {
        self.set(real, Version::of(file).ok());
    }

    /// Notes that a command of the chat's has changed these real paths.
    pub fn mark_own<'a>(&self, paths: impl IntoIterator<Item = &'a Path>) {
        for real in paths {
            if self.version(real).is_some() {
                self.set(real, Version::on_disk(real));
            }
        }
    }

    /// Fails if any of `paths` is not as the chat saw it. The failure tells the chat, so the next
    /// try passes.
    pub(super) fn refuse_unseen_changes(&self, paths: &[&Path]) -> Result<()> {
        let mut changes = Vec::new();
        for &real in paths {
            if let Some((seen, present)) = self.unseen_change(real) {
                self.set(real, Some(present.clone()));
                changes.push((real, seen, present));
            }
        }
        let Some((first, _, _)) = changes.first() else {
            return Ok(());
        };
        let others = match changes.len() - 1 {
            0 => String::new(),
            count => format!(" and {count} more"),
        };
        let room = SHOWN_BYTES / changes.len().min(SHOWN_FILES);
        let details: Vec<String> = changes
            .iter()
            .take(SHOWN_FILES)
            .map(|(real, seen, present)| describe(real, seen, present, room))
            .collect();
        // The first line goes in the audit log, so the differences come below it.
        fail!(
            Conflict,
            "someone else has changed {}{others} since this chat last read or wrote it, so nothing \
             was written. Work their change into yours, or use file_edit. To overwrite it all the \
             same, send the call again.\n{}",
            first.display(),
            details.join("\n")
        )
    }

    /// To be called before `changes` are made, and given to [`Self::record`] afterwards.
    pub(super) fn own_work<'a>(
        &self,
        changes: impl Iterator<Item = (&'a PathBuf, &'a Step)>,
        sources: &HashMap<PathBuf, Source>,
    ) -> OwnWork {
        let mut outcomes = Vec::new();
        for (real, step) in changes {
            let is_known = self.version(real).is_some();
            let content = match sources.get(real) {
                Some(Source::Bytes(bytes)) => Some(bytes),
                _ => None,
            };
            let outcome = match &step.after {
                Node::Moved { from } => Outcome::MovedFrom(from.path().to_owned()),
                // The chat has not seen what it only copied.
                _ if !is_known && content.is_none() => continue,
                // An edit of one part does not show the chat what others did to the rest.
                Node::File { .. } if self.unseen_change(real).is_some() => continue,
                Node::File { size, .. } if *size > HASHED_SIZE => Outcome::WrittenLarge,
                Node::File { hash, size, .. } => Outcome::Written(Version {
                    size: *size,
                    identity: Identity::Hash(hash.clone()),
                    content: content.cloned(),
                }),
                _ => Outcome::Gone,
            };
            outcomes.push((real.clone(), outcome));
        }
        // What is moved in arrives after what it replaces has gone.
        outcomes.sort_by_key(|(_, outcome)| matches!(outcome, Outcome::MovedFrom(_)));
        OwnWork(outcomes)
    }

    pub(super) fn record(&self, work: OwnWork) {
        for (real, outcome) in work.0 {
            match outcome {
                Outcome::Gone => self.set(&real, None),
                Outcome::Written(version) => self.set(&real, Some(version)),
                Outcome::WrittenLarge => self.set(&real, Version::on_disk(&real)),
                Outcome::MovedFrom(from) => self.memory.lock().follow_move(&from, &real),
            }
        }
    }

    /// The file as the chat saw it and as it is, if those differ.
    fn unseen_change(&self, real: &Path) -> Option<(Version, Version)> {
        let seen = self.version(real)?;
        let present = Version::on_disk(real)?;
        let differs = seen.size != present.size || seen.identity != present.identity;
        differs.then_some((seen, present))
    }

    fn version(&self, real: &Path) -> Option<Version> {
        let memory = self.memory.lock();
        memory.files.get(real).map(|entry| entry.version.clone())
    }

    fn set(&self, real: &Path, version: Option<Version>) {
        let mut memory = self.memory.lock();
        memory.files.remove(real);
        if let Some(version) = version {
            memory.insert(real.to_owned(), version);
        }
    }
}

impl Memory {
    fn insert(&mut self, real: PathBuf, mut version: Version) {
        if version.size > KEPT_SIZE {
            version.content = None;
        }
        self.clock += 1;
        let made = self.clock;
        self.files.insert(real, Entry { version, made });

        if self.files.len() > MAX_FILES {
            let oldest = self.files.values().map(|entry| entry.made).min();
            self.files.retain(|_, entry| Some(entry.made) != oldest);
        }
        let mut with_content: Vec<&mut Entry> = self
            .files
            .values_mut()
            .filter(|entry| entry.version.content.is_some())
            .collect();
        let mut total: u64 = with_content.iter().map(|entry| entry.version.size).sum();
        if total <= KEPT_TOTAL {
            return;
        }
        with_content.sort_unstable_by_key(|entry| entry.made);
        for entry in with_content {
            if total > KEPT_TOTAL {
                total -= entry.version.size;
                entry.version.content = None;
            }
        }
    }

    fn follow_move(&mut self, from: &Path, to: &Path) {
        let moved: Vec<(PathBuf, Entry)> = self
            .files
            .extract_if(|real, _| real.starts_with(from))
            .collect();
        self.files.retain(|real, _| !real.starts_with(to));
        for (real, entry) in moved {
            self.files.insert(rebased(&real, from, to), entry);
        }
    }
}

impl Version {
    /// `None` unless a regular file is there.
    fn on_disk(real: &Path) -> Option<Self> {
        // Merely opening a device can have effects.
        if !handles::metadata(real).ok()??.is_file() {
            return None;
        }
        Self::of(&handles::file(real).ok()?).ok()
    }

    fn of(mut file: &File) -> io::Result<Self> {
        let metadata = file.metadata()?;
        if metadata.len() > HASHED_SIZE {
            return Ok(Self {
                size: metadata.len(),
                identity: Identity::Modified(metadata.modified()?),
                content: None,
            });
        }
        let bytes = read_at(&mut file, 0, metadata.len() as usize)?;
        Ok(Self {
            size: bytes.len() as u64,
            identity: Identity::Hash(blake3::hash(&bytes).to_hex().to_string()),
            content: Some(Arc::new(bytes)),
        })
    }

    fn text(&self, real: &Path) -> Option<String> {
        let document = Document::decode(real, self.content.as_ref()?).ok()?;
        Some(document.text.into_owned())
    }
}

/// What has changed in a file, in about `room` bytes.
fn describe(real: &Path, seen: &Version, present: &Version, room: usize) -> String {
    let path = real.display();
    let (Some(old), Some(new)) = (seen.text(real), present.text(real)) else {
        let (old, new) = (text::size(seen.size), text::size(present.size));
        return format!("{path} was {old} and is now {new}; file_read shows it.");
    };
    let hunks = unified_diff(&old, &new, Instant::now() + COMPARE_TIMEOUT);
    let shown = text::clip(hunks.trim_end(), room);
    if hunks.trim_end().len() > room {
        return format!("In {path}:\n{shown}\n[… more has changed; file_read shows it …]");
    }
    format!("In {path}:\n{shown}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_files_and_contents_make_way() {
        let version = Version {
            size: KEPT_SIZE,
            identity: Identity::Hash(String::new()),
            content: Some(Arc::default()),
        };
        let mut memory = Memory::default();
        for number in 0..=MAX_FILES {
            memory.insert(number.to_string().into(), version.clone());
        }
        assert_eq!(memory.files.len(), MAX_FILES);
        assert!(!memory.files.contains_key(Path::new("0")));
        let entries = memory.files.values();
        let kept = entries.filter(|entry| entry.version.content.is_some());
        assert_eq!(kept.count() as u64, KEPT_TOTAL / KEPT_SIZE);
    }
}
