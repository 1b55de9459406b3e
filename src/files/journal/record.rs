//! One change on disk.
//!
//! A record is a header line, a line of steps, and then the old content of each file in the steps'
//! order. Its name is the change's id, and its extension says how far the commit got. A command's
//! record has no content, since that is in the checkpoints' store.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, BufWriter, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::command::CommandOrigin;
use super::folder_modes::FolderMode;
use crate::config::store::{self, Stored};
use crate::failure::{IoContext, Result, fail};
use crate::files::node::{Node, Step, StoredPath};
use crate::files::source::Source;
use crate::id::numeric_id;

numeric_id! {
    /// Numbers a change to files, across chats and restarts.
    ChangeId
}

/// The first line of a record: who made the change, and what it was.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Header {
    pub id: ChangeId,
    pub time: Timestamp,
    pub chat: String,
    pub tool: String,
    pub summary: String,
    /// Its start only.
    pub diff: String,
    pub undoes: Option<ChangeId>,
    pub reversible: bool,
    /// Part of the names of the commit's temporary files.
    pub token: String,
    /// The earlier changes that it takes back along with `undoes`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub also_undoes: Vec<ChangeId>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub folder_modes: Vec<FolderMode>,
    /// Set if a command made the change.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub command: Option<CommandOrigin>,
}

impl Header {
    /// The changes that this one takes back.
    pub fn undone(&self) -> impl Iterator<Item = ChangeId> {
        self.undoes.iter().chain(&self.also_undoes).copied()
    }

    /// Whether some of it may be another writer's work.
    pub fn is_uncertain(&self) -> bool {
        self.command.as_ref().is_some_and(|own| own.doubt.is_some())
    }
}

impl Stored for Header {
    const VERSION: u32 = 1;
}

/// How far a commit has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// New content is being put beside its targets.
    Staging,
    /// Targets are being exchanged for it.
    Swapping,
    /// The change is made, and what it displaced is being deleted.
    Clearing,
    Done,
}

/// A change that is recorded on disk.
pub struct ChangeRecord {
    pub header: Header,
    pub steps: BTreeMap<PathBuf, Step>,
    pub phase: Phase,
    folder: PathBuf,
}

/// A record that has been read back.
pub struct SavedChange {
    pub record: ChangeRecord,
    /// What each file held before the change.
    pub old_content: BTreeMap<PathBuf, Source>,
}

impl Phase {
    pub const ALL: [Self; 4] = [Self::Staging, Self::Swapping, Self::Clearing, Self::Done];

    /// Where the record of change `id` is while in this phase.
    pub fn file(self, folder: &Path, id: ChangeId) -> PathBuf {
        let extension = match self {
            Self::Staging => "staging",
            Self::Swapping => "swapping",
            Self::Clearing => "clearing",
            Self::Done => "done",
        };
        folder.join(format!("{id}.{extension}"))
    }

    /// Whether the change has taken effect, so that recovery would finish it and not take it back.
    pub fn is_made(self) -> bool {
        matches!(self, Self::Clearing | Self::Done)
    }
}

impl ChangeRecord {
    /// Saves the old content, and so checks that it is still what was planned on.
    pub fn create(folder: &Path, header: Header, steps: BTreeMap<PathBuf, Step>) -> Result<Self> {
        let record = Self {
            header,
            steps,
            phase: Phase::Staging,
            folder: folder.to_owned(),
        };
        if let Err(failure) = record.write() {
            // A record that is left over has staged nothing, and goes at the next start.
            if let Err(error) = record.delete() {
                tracing::debug!("cannot delete an unfinished undo record: {error}");
            }
            return Err(failure);
        }
        Ok(record)
    }

    /// Records a change that has been made already. The record appears whole, or not at all.
    pub fn create_done(
        folder: &Path,
        header: Header,
        steps: BTreeMap<PathBuf, Step>,
    ) -> io::Result<Self> {
        let record = Self {
            header,
            steps,
            phase: Phase::Done,
            folder: folder.to_owned(),
        };
        let staged = folder.join("command.new");
        let mut options = store::private_file();
        let file = options
            .write(true)
            .create(true)
            .truncate(true)
            .open(&staged)?;
        let mut writer = BufWriter::new(file);
        record.write_header_and_steps(&mut writer)?;
        writer.flush()?;
        drop(writer);
        fs::rename(&staged, record.file())?;
        Ok(record)
    }

    pub fn read_header(file: &Path) -> io::Result<Header> {
        let mut reader = BufReader::new(File::open(file)?);
        store::decode(&read_line(&mut reader)?)
    }

    pub fn open(folder: &Path, id: ChangeId, phase: Phase) -> io::Result<SavedChange> {
        let mut reader = BufReader::new(File::open(phase.file(folder, id))?);
        let header: Header = store::decode(&read_line(&mut reader)?)?;
        let stored: Vec<(StoredPath, Step)> = serde_json::from_slice(&read_line(&mut reader)?)?;
        let mut offset = reader.stream_position()?;
        let file = Arc::new(reader.into_inner());

        let mut steps = BTreeMap::new();
        let mut old_content = BTreeMap::new();
        for (path, step) in stored {
            let path = path.path().to_owned();
            if let Node::File { size, .. } = step.before
                && header.command.is_none()
            {
                let file = file.clone();
                old_content.insert(path.clone(), Source::Slice { file, offset, size });
                offset += size;
            }
            steps.insert(path, step);
        }
        let record = Self {
            header,
            steps,
            phase,
            folder: folder.to_owned(),
        };
        Ok(SavedChange {
            record,
            old_content,
        })
    }

    pub fn file(&self) -> PathBuf {
        self.phase.file(&self.folder, self.header.id)
    }

    /// Moves on to `phase`, or back to it, by renaming the record.
    pub fn enter(&mut self, phase: Phase) -> io::Result<()> {
        fs::rename(self.file(), phase.file(&self.folder, self.header.id))?;
        self.phase = phase;
        // Clearing twice does no harm, so the last rename need not survive a power cut.
        if phase == Phase::Done {
            return Ok(());
        }
        store::sync_folder(&self.folder)
    }

    pub fn delete(&self) -> io::Result<()> {
        fs::remove_file(self.file())
    }

    fn write(&self) -> Result<()> {
        const VERB: &str = "write the undo journal";
        let path = self.file();
        let file = store::private_file()
            .write(true)
            .create(true)
            .truncate(true)
            .open(&path)
            .context("create", &path)?;
        let mut writer = BufWriter::new(&file);
        self.write_header_and_steps(&mut writer)
            .context(VERB, &path)?;
        self.write_old_content(&mut writer)?;
        writer.flush().context(VERB, &path)?;
        file.sync_all().context(VERB, &path)?;
        // A move takes its source away while staging, so the record must be findable by then.
        if self.steps.values().any(|step| step.after.is_moved()) {
            store::sync_folder(&self.folder).context(VERB, &path)?;
        }
        Ok(())
    }

    fn write_header_and_steps(&self, writer: &mut impl Write) -> io::Result<()> {
        let steps: Vec<(StoredPath, &Step)> = self
            .steps
            .iter()
            .map(|(path, step)| (path.as_path().into(), step))
            .collect();
        writer.write_all(&store::encode(&self.header)?)?;
        serde_json::to_writer(&mut *writer, &steps)?;
        writer.write_all(b"\n")
    }

    fn write_old_content(&self, writer: &mut impl Write) -> Result<()> {
        for (real, step) in self.steps.iter().filter(|(_, step)| step.before.is_file()) {
            let saved = step
                .old_content(real)
                .and_then(|content| content.copy_to(&mut *writer))
                .context("keep the old content of", real)?;
            if !step.before.is_file_with(&saved) {
                fail!(
                    Conflict,
                    "another program has just changed {}, so nothing was done. Read it again.",
                    real.display()
                );
            }
        }
        Ok(())
    }
}

fn read_line(reader: &mut impl BufRead) -> io::Result<Vec<u8>> {
    let mut line = Vec::new();
    reader.read_until(b'\n', &mut line)?;
    Ok(line)
}
