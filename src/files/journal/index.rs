//! The list of recorded changes: adding one, recovering unfinished ones, and dropping old ones.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::{fs, io};

use jiff::Timestamp;

use super::commit;
use super::record::{ChangeId, ChangeRecord, Header, Phase, SavedChange};
use super::swap::Checkpoint;
use crate::config::store;
use crate::failure::{Result, failure};
use crate::files::node::Step;
use crate::files::source::Source;
use crate::text::{self, MIB};

pub const MAX_CHANGES: usize = 1000;
pub const MAX_BYTES: u64 = 1024 * MIB;
const SUMMARY_LIMIT: usize = 1000;
const DIFF_LIMIT: usize = 16 * 1024;

/// Which changes the journal's folder holds, and how far each has got.
pub struct JournalIndex {
    folder: PathBuf,
    changes: BTreeMap<ChangeId, IndexEntry>,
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
    pub undoes: Option<ChangeId>,
    pub is_reversible: bool,
    pub steps: BTreeMap<PathBuf, Step>,
    /// The content of each file that the steps make.
    pub sources: HashMap<PathBuf, Source>,
}

impl JournalIndex {
    /// Builds the index from the names of the files in `folder`.
    pub(super) fn scan(folder: &Path) -> io::Result<Self> {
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
        })
    }

    /// The headers of the changes that were made, newest first.
    pub fn headers(&self) -> impl Iterator<Item = Header> {
        let newest_first = self.changes.iter().rev();
        newest_first
            .filter(|(_, entry)| entry.phase.is_made())
            .filter_map(|(id, entry)| self.header(*id, entry.phase))
    }

    /// Opens a change that was made, in order to undo it.
    pub fn open_change(&self, id: ChangeId) -> io::Result<SavedChange> {
        ChangeRecord::open(&self.folder, id, Phase::Done)
            .or_else(|_| ChangeRecord::open(&self.folder, id, Phase::Clearing))
    }

    /// Records a change, and makes all of it or none.
    pub fn commit(&mut self, change: NewChange, checkpoint: Checkpoint<'_>) -> Result<ChangeId> {
        let last_id = self.changes.keys().next_back().copied();
        let id = last_id.unwrap_or_default().next();
        let header = Header {
            id,
            time: Timestamp::now(),
            chat: change.author.chat,
            tool: change.author.tool,
            summary: text::clip(&change.summary, SUMMARY_LIMIT).into_owned(),
            diff: text::clip(&change.diff, DIFF_LIMIT).into_owned(),
            undoes: change.undoes,
            reversible: change.is_reversible,
            token: random_token()?,
        };
        let mut record = ChangeRecord::create(&self.folder, header, change.steps)?;
        let outcome = commit::commit(&mut record, &change.sources, checkpoint);
        // A change that was taken back whole has left no record.
        if record.file().exists() {
            let phase = record.phase;
            self.changes.insert(id, IndexEntry { phase, size: None });
            self.trim();
        }
        outcome.map(|()| id)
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

fn random_token() -> Result<String> {
    let number =
        getrandom::u32().map_err(|error| failure!(Failed, "no random numbers: {error}."))?;
    Ok(format!("{number:08x}"))
}
