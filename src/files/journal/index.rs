//! The list of recorded changes: adding one, recovering unfinished ones, and dropping old ones.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use jiff::Timestamp;

use super::command::CommandChange;
use super::commit;
use super::folder_modes::{FolderMode, with_folder_modes};
use super::record::{ChangeId, ChangeRecord, Header, Phase, SavedChange};
use super::swap::Checkpoint;
use crate::config::store;
use crate::failure::{Result, failure};
use crate::files::checkpoint::{Checkpoints, Store, content_of, size_on_disk};
use crate::files::node::{Node, Step};
use crate::files::source::Source;
use crate::text::{self, MIB};

pub const MAX_CHANGES: usize = 1000;
pub const MAX_BYTES: u64 = 1024 * MIB;
const SUMMARY_LIMIT: usize = 1000;
const DIFF_LIMIT: usize = 16 * 1024;
/// How much of what a tool writes is also put in the store, to show the change later.
const SHOWN_CONTENT_LIMIT: usize = 1024 * 1024;

/// Which changes the journal's folder holds, and how far each has got.
pub struct JournalIndex {
    folder: PathBuf,
    changes: BTreeMap<ChangeId, IndexEntry>,
    checkpoints: Arc<Checkpoints>,
}

struct IndexEntry {
    phase: Phase,
    /// The size of its record, which is looked up when the journal is first trimmed.
    size: Option<u64>,
}

/// The chat and the tool that a change came from.
#[derive(Clone)]
pub struct Author {
    pub chat: String,
    pub tool: String,
}

/// A change that has passed the gate, and is to be recorded and made.
pub struct NewChange {
    pub author: Author,
    pub summary: String,
    pub diff: String,
    pub undoes: Option<Undoing>,
    pub is_reversible: bool,
    pub steps: BTreeMap<PathBuf, Step>,
    /// The content of each file that the steps make.
    pub sources: HashMap<PathBuf, Source>,
}

/// What makes a change an undo.
#[derive(Default)]
pub struct Undoing {
    /// Newest first.
    pub changes: Vec<ChangeId>,
    pub folder_modes: Vec<FolderMode>,
    /// Where the commands that are taken back put another file, as `ln -f` and `mv` do.
    pub replaced: HashSet<PathBuf>,
}

impl Undoing {
    /// Makes the `planned` steps put a new file wherever a command replaced one. The file that is
    /// there now may have other names, whose content a write in place would destroy.
    ///
    /// To be called for each change that is `taken_back`, once its inverse is planned.
    pub fn spare_links(&mut self, taken_back: &SavedChange, planned: &mut BTreeMap<PathBuf, Step>) {
        let record = &taken_back.record;
        if record.header.command.is_some() {
            let replaced = record.steps.iter().filter(|(_, step)| !step.in_place);
            self.replaced.extend(replaced.map(|(path, _)| path.clone()));
        }
        for (path, step) in planned {
            step.in_place = step.in_place && !self.replaced.contains(path);
        }
    }
}

impl JournalIndex {
    /// Builds the index from the names of the files in `folder`.
    pub(super) fn scan(folder: &Path, checkpoints: &Arc<Checkpoints>) -> io::Result<Self> {
        let identify = |path: PathBuf| {
            let id: ChangeId = path.file_stem()?.to_str()?.parse().ok()?;
            let mut phases = Phase::ALL.into_iter().rev();
            let phase = phases.find(|phase| phase.file(folder, id) == path)?;
            Some((id, IndexEntry { phase, size: None }))
        };
        let files = fs::read_dir(folder)?.flatten();
        Ok(Self {
            folder: folder.to_owned(),
            changes: files.filter_map(|file| identify(file.path())).collect(),
            checkpoints: checkpoints.clone(),
        })
    }

    /// The headers of the changes that were made, newest first.
    pub fn headers(&self) -> impl Iterator<Item = Header> {
        let newest_first = self.changes.iter().rev();
        newest_first
            .filter(|(_, entry)| entry.phase.is_made())
            .filter_map(|(id, entry)| self.header(*id, entry.phase))
    }

    pub fn store(&self) -> &Store {
        &self.checkpoints.store
    }

    /// The oldest change that has not made way for newer ones.
    pub fn oldest(&self) -> Option<ChangeId> {
        self.changes.keys().next().copied()
    }

    /// Opens a change that was made, in order to undo or show it.
    pub fn open_change(&self, id: ChangeId) -> io::Result<SavedChange> {
        let mut saved = ChangeRecord::open(&self.folder, id, Phase::Done)
            .or_else(|_| ChangeRecord::open(&self.folder, id, Phase::Clearing))?;
        let ChangeRecord { header, steps, .. } = &mut saved.record;
        steps.extend(header.folder_modes.iter().map(FolderMode::to_step));
        if header.command.is_some() {
            for (path, step) in steps.iter() {
                if let Some((hash, _)) = content_of(&step.before) {
                    let source = self.store().source(hash);
                    saved.old_content.insert(path.clone(), source);
                }
            }
        }
        Ok(saved)
    }

    /// Records a change, and makes all of it or none.
    pub fn commit(&mut self, change: NewChange, checkpoint: Checkpoint<'_>) -> Result<ChangeId> {
        let checkpoints = self.checkpoints.clone();
        let paths = change.paths();
        let undoing = change.undoes.as_ref();
        let modes = undoing.map_or_else(Vec::new, |undoing| undoing.folder_modes.clone());
        checkpoints.apart_from_commands(self, &paths, |journal| {
            with_folder_modes(&modes, || journal.make(change, checkpoint))
        })
    }

    /// Records what a command has done.
    pub fn record_command(&mut self, change: CommandChange) -> io::Result<ChangeId> {
        // A kill may have come just after the record was written.
        if let Some(last) = self.headers().next()
            && last.command.is_some_and(|own| own.job == change.origin.job)
            && let Ok(saved) = self.open_change(last.id)
            && results(&saved.record.steps).eq(results(&change.steps))
        {
            return Ok(last.id);
        }
        let is_restorable = |step: &Step| !matches!(step.before, Node::Unrecorded | Node::Special);
        let author = Author {
            chat: change.chat,
            tool: "shell_run".to_owned(),
        };
        let header = Header {
            reversible: change.steps.values().any(is_restorable),
            command: Some(change.origin),
            ..self.next_header(author, &change.summary, &change.diff)
        };
        let record = ChangeRecord::create_done(&self.folder, header, change.steps)?;
        self.add(&record);
        Ok(record.header.id)
    }

    /// Adds to `live` the hashes in the store that the changes refer to. Once they have added
    /// `limit` bytes, the older changes are dropped.
    pub fn mark_content(&mut self, live: &mut HashSet<String>, limit: u64) {
        let mut total_bytes = 0;
        let mut expired = Vec::new();
        for (id, entry) in self.changes.iter().rev() {
            if total_bytes > limit && entry.phase == Phase::Done {
                expired.push(*id);
                continue;
            }
            let Ok(SavedChange { record, .. }) = self.open_change(*id) else {
                continue;
            };
            let is_command = record.header.command.is_some();
            for step in record.steps.values() {
                let before = content_of(&step.before).filter(|_| is_command);
                for (hash, size) in before.into_iter().chain(content_of(&step.after)) {
                    if live.insert(hash.to_owned()) && self.store().holds(hash, size) {
                        total_bytes += size_on_disk(size);
                    }
                }
            }
        }
        self.delete(expired);
    }

    fn make(&mut self, change: NewChange, checkpoint: Checkpoint<'_>) -> Result<ChangeId> {
        let mut header = Header {
            reversible: change.is_reversible,
            token: random_token()?,
            ..self.next_header(change.author, &change.summary, &change.diff)
        };
        if let Some(undoing) = change.undoes {
            let mut undone = undoing.changes.into_iter();
            header.undoes = undone.next();
            header.also_undoes = undone.collect();
            header.folder_modes = undoing.folder_modes;
        }
        let id = header.id;
        let mut record = ChangeRecord::create(&self.folder, header, change.steps)?;
        let outcome = commit::commit(&mut record, &change.sources, checkpoint);
        // A change that was taken back whole has left no record.
        if record.file().exists() {
            self.add(&record);
            self.keep_new_content(&change.sources);
        }
        outcome.map(|()| id)
    }

    fn next_header(&self, author: Author, summary: &str, diff: &str) -> Header {
        let last_id = self.changes.keys().next_back().copied();
        Header {
            id: last_id.unwrap_or_default().next(),
            time: Timestamp::now(),
            chat: author.chat,
            tool: author.tool,
            summary: text::clip(summary, SUMMARY_LIMIT).into_owned(),
            diff: text::clip(diff, DIFF_LIMIT).into_owned(),
            undoes: None,
            reversible: true,
            token: String::new(),
            also_undoes: Vec::new(),
            folder_modes: Vec::new(),
            command: None,
        }
    }

    fn add(&mut self, record: &ChangeRecord) {
        let entry = IndexEntry {
            phase: record.phase,
            size: None,
        };
        self.changes.insert(record.header.id, entry);
        self.trim();
    }

    /// With this, a chat's work can be shown apart from the owner's later edits to the same file.
    fn keep_new_content(&self, sources: &HashMap<PathBuf, Source>) {
        let mut room = SHOWN_CONTENT_LIMIT;
        for source in sources.values() {
            if let Source::Bytes(bytes) = source
                && let Some(left) = room.checked_sub(bytes.len())
            {
                room = left;
                if let Err(error) = self.store().add(bytes) {
                    tracing::debug!("cannot keep a change's new content: {error}");
                }
            }
        }
    }

    /// Finishes or takes back each change that was cut off. Gives notices for the owner.
    pub(super) fn recover(&mut self, checkpoint: Checkpoint<'_>) -> Vec<String> {
        let mut notices = Vec::new();
        self.changes.retain(|id, entry| {
            entry.phase == Phase::Done || entry.recover(&self.folder, *id, checkpoint, &mut notices)
        });
        notices
    }

    fn header(&self, id: ChangeId, phase: Phase) -> Option<Header> {
        match ChangeRecord::read_header(&phase.file(&self.folder, id)) {
            Ok(header) => Some(header),
            Err(error) => {
                // A parser's own words could quote the diff.
                tracing::debug!("cannot read the record of change {id}: {}", error.kind());
                None
            }
        }
    }

    /// Drops the oldest changes. The newest always stays, so that ids do not repeat.
    fn trim(&mut self) {
        let mut total_bytes = 0;
        let mut expired = Vec::new();
        for (newer, (id, entry)) in self.changes.iter_mut().rev().enumerate() {
            total_bytes += entry.record_size(&self.folder, *id);
            let is_over_limit = newer >= MAX_CHANGES || total_bytes > MAX_BYTES;
            if newer > 0 && is_over_limit && entry.phase == Phase::Done {
                expired.push(*id);
            }
        }
        self.delete(expired);
    }

    fn delete(&mut self, expired: Vec<ChangeId>) {
        for id in expired {
            let file = Phase::Done.file(&self.folder, id);
            if let Err(error) = store::unless_missing(fs::remove_file(file)) {
                tracing::debug!("cannot delete the record of change {id}: {error}");
                continue;
            }
            self.changes.remove(&id);
        }
    }
}

impl NewChange {
    /// All that it changes is at or below these.
    fn paths(&self) -> Vec<PathBuf> {
        let mut paths: Vec<PathBuf> = self.steps.keys().cloned().collect();
        for step in self.steps.values() {
            if let Node::Moved { from } = &step.after {
                paths.push(from.path().to_owned());
            }
        }
        let modes = self.undoes.iter().flat_map(|undoing| &undoing.folder_modes);
        paths.extend(modes.map(|mode| mode.path.path().to_owned()));
        paths
    }
}

impl IndexEntry {
    fn record_size(&mut self, folder: &Path, id: ChangeId) -> u64 {
        let phase = self.phase;
        let look_up = || fs::metadata(phase.file(folder, id)).map_or(0, |metadata| metadata.len());
        *self.size.get_or_insert_with(look_up)
    }

    /// Finishes or takes back this change. Gives whether its record is still on disk.
    fn recover(
        &mut self,
        folder: &Path,
        id: ChangeId,
        checkpoint: Checkpoint<'_>,
        notices: &mut Vec<String>,
    ) -> bool {
        let file = self.phase.file(folder, id);
        let shown = file.display();
        let mut record = match ChangeRecord::open(folder, id, self.phase) {
            Ok(saved) => saved.record,
            Err(error) => {
                // Nothing is staged until the record is whole, so half a record can simply go.
                if self.phase == Phase::Staging && error.kind() == io::ErrorKind::UnexpectedEof {
                    return fs::remove_file(&file).is_err();
                }
                notices.push(format!(
                    "cannot read the unfinished change {shown}: {error}"
                ));
                return true;
            }
        };
        match commit::recover(&mut record, checkpoint) {
            Ok(_) if record.phase == Phase::Done => {}
            Ok(left_alone) => {
                let summary = &record.header.summary;
                notices.push(format!("took back an unfinished change: {summary}"));
                notices.extend(left_alone);
            }
            Err(error) => notices.push(format!("cannot finish or take back {shown}: {error}")),
        }
        self.phase = record.phase;
        record.file().exists()
    }
}

/// What `steps` leave at each path.
fn results(steps: &BTreeMap<PathBuf, Step>) -> impl Iterator<Item = (&PathBuf, &Node)> {
    steps.iter().map(|(path, step)| (path, &step.after))
}

fn random_token() -> Result<String> {
    let number =
        getrandom::u32().map_err(|error| failure!(Failed, "no random numbers: {error}."))?;
    Ok(format!("{number:08x}"))
}
