//! One change on disk: a header line, a line of steps, then the old content of each file in the steps' order.
//!
//! The file's extension says how far the commit got.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, BufWriter, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::ChangeId;
use crate::config::store::{self, Stored};
use crate::failure::{IoContext, Result, fail};
use crate::files::node::{Node, Source, Step, StoredPath};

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
}

impl Stored for Header {
    const VERSION: u32 = 1;
}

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

pub struct ChangeRecord {
    pub header: Header,
    pub steps: BTreeMap<PathBuf, Step>,
    pub phase: Phase,
    folder: PathBuf,
}

impl Phase {
    pub const ALL: [Self; 4] = [Self::Staging, Self::Swapping, Self::Clearing, Self::Done];

    pub fn file(self, folder: &Path, id: ChangeId) -> PathBuf {
        folder.join(format!(
            "{id}.{}",
            ["staging", "swapping", "clearing", "done"][self as usize]
        ))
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
        // The error that matters is the first; a leftover record has staged nothing, and goes at the next start.
        record.write().inspect_err(|_| drop(record.delete()))?;
        Ok(record)
    }

    pub fn read_header(file: &Path) -> io::Result<Header> {
        store::decode(&read_line(&mut BufReader::new(File::open(file)?))?)
    }

    /// The record, and where to find each file's old content.
    pub fn open(
        folder: &Path,
        id: ChangeId,
        phase: Phase,
    ) -> io::Result<(Self, BTreeMap<PathBuf, Source>)> {
        let mut reader = BufReader::new(File::open(phase.file(folder, id))?);
        let header = store::decode(&read_line(&mut reader)?)?;
        let steps: Vec<(StoredPath, Step)> = serde_json::from_slice(&read_line(&mut reader)?)?;
        let mut offset = reader.stream_position()?;
        let (file, mut originals) = (Arc::new(reader.into_inner()), BTreeMap::new());
        for (path, step) in &steps {
            if let Node::File { size, .. } = step.before {
                originals.insert(
                    path.path().to_owned(),
                    Source::Slice {
                        file: file.clone(),
                        offset,
                        size,
                    },
                );
                offset += size;
            }
        }
        let steps = steps
            .into_iter()
            .map(|(path, step)| (path.path().to_owned(), step))
            .collect();
        Ok((
            Self {
                header,
                steps,
                phase,
                folder: folder.to_owned(),
            },
            originals,
        ))
    }

    pub fn file(&self) -> PathBuf {
        self.phase.file(&self.folder, self.header.id)
    }

    pub fn enter(&mut self, phase: Phase) -> io::Result<()> {
        fs::rename(self.file(), phase.file(&self.folder, self.header.id))?;
        self.phase = phase;
        // Clearing twice does no harm, so only the last step need not survive a power cut.
        if phase == Phase::Done {
            Ok(())
        } else {
            store::sync_folder(&self.folder)
        }
    }

    pub fn delete(&self) -> io::Result<()> {
        fs::remove_file(self.file())
    }

    fn write(&self) -> Result<()> {
        let path = self.file();
        let journal = |result: io::Result<()>| result.context("write the undo journal", &path);
        let file = store::private_file()
            .write(true)
            .create(true)
            .truncate(true)
            .open(&path)
            .context("create", &path)?;
        let mut writer = BufWriter::new(&file);
        let steps: Vec<(StoredPath, &Step)> = self
            .steps
            .iter()
            .map(|(path, step)| (path.as_path().into(), step))
            .collect();
        journal(store::encode(&self.header).and_then(|line| writer.write_all(&line)))?;
        journal(
            serde_json::to_writer(&mut writer, &steps)
                .map_err(io::Error::from)
                .and_then(|()| writer.write_all(b"\n")),
        )?;
        for (real, step) in self.steps.iter().filter(|(_, step)| step.before.is_file()) {
            let saved = Source::Path(real.clone())
                .copy_to(&mut writer, None)
                .context("keep the old content of", real)?;
            if !saved.holds_the_same(&step.before) {
                fail!(
                    Conflict,
                    "another program has just changed {}, so nothing was done. Read it again.",
                    real.display()
                );
            }
        }
        journal(writer.flush().and_then(|()| file.sync_all()))?;
        // A move takes its source away while staging, so the record must be findable by then.
        let has_move = self
            .steps
            .values()
            .any(|step| matches!(step.after, Node::Moved { .. }));
        journal(if has_move {
            store::sync_folder(&self.folder)
        } else {
            Ok(())
        })
    }
}

fn read_line(reader: &mut impl BufRead) -> io::Result<Vec<u8>> {
    let mut line = Vec::new();
    reader.read_until(b'\n', &mut line)?;
    Ok(line)
}
