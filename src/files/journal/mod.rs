//! The journal: it makes a change to several files all or nothing, and keeps what is needed to undo it.

mod commit;
mod record;
mod swap;
#[cfg(test)]
#[cfg(unix)]
mod tests;
mod undo;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use jiff::Timestamp;
use tokio::sync::Mutex;

pub use self::record::Header;
use self::record::{ChangeRecord, Phase};
use self::swap::Checkpoint;
use super::{Diff, Plan};
use crate::config::store;
use crate::failure::{IoContext, Result, failure};
use crate::gate::{Permit, Scope};
use crate::id::numeric_id;
use crate::text::{self, MIB};

const MAX_CHANGES: usize = 1000;
const MAX_BYTES: u64 = 1024 * MIB;
const KEPT_DIFF: usize = 16 * 1024;

numeric_id! {
    /// Numbers a change to files, across chats and restarts.
    ChangeId
}

pub struct Journal {
    pub folder: PathBuf,
    ledger: Arc<Mutex<JournalIndex>>,
}

pub struct JournalIndex {
    folder: PathBuf,
    changes: BTreeMap<ChangeId, Kept>,
}

struct Kept {
    phase: Phase,
    /// Looked up when the store is first trimmed.
    size: Option<u64>,
}

#[derive(Clone)]
pub struct Author {
    pub chat: String,
    pub tool: String,
}

impl Journal {
    /// Opens the store, and takes back any change that was cut off. Also gives what the owner should hear of that.
    ///
    /// The caller holds the instance lock.
    pub fn open(state: &Path) -> Result<(Self, Vec<String>)> {
        let folder = state.join("undo");
        store::create_private_folder(&folder).context("create", &folder)?;
        let mut ledger = JournalIndex {
            folder: folder.clone(),
            changes: scan(&folder).context("list", &folder)?,
        };
        let news = ledger.recover(&|| Ok(()));
        Ok((
            Self {
                folder,
                ledger: Arc::new(Mutex::new(ledger)),
            },
            news,
        ))
    }

    /// Waits until no other change is being planned or made.
    pub async fn plan(&self, scope: Scope) -> Plan {
        let mut ledger = self.ledger.clone().lock_owned().await;
        // Normally there is nothing to do. The failure that left something was reported when it happened.
        ledger.recover(&|| Ok(()));
        Plan::new(scope, ledger)
    }

    /// The latest changes, newest first. It does not wait for a change that is being made.
    pub fn recent(&self, count: usize) -> Vec<Header> {
        let ledger = JournalIndex {
            folder: self.folder.clone(),
            changes: scan(&self.folder).unwrap_or_default(),
        };
        ledger.headers().take(count).collect()
    }
}

impl Plan {
    pub fn commit(self, author: Author, diff: &Diff, permit: &Permit) -> Result<ChangeId> {
        for effect in self.effects() {
            permit.require(&effect)?;
        }
        self.commit_with(author, diff, &|| Ok(()))
    }

    fn commit_with(
        mut self,
        author: Author,
        diff: &Diff,
        checkpoint: Checkpoint<'_>,
    ) -> Result<ChangeId> {
        let id = self
            .ledger
            .changes
            .keys()
            .last()
            .copied()
            .unwrap_or_default()
            .next();
        let header = Header {
            id,
            time: Timestamp::now(),
            chat: author.chat,
            tool: author.tool,
            summary: text::clip(&diff.summary(), 1000).into_owned(),
            diff: text::clip(&diff.full(), KEPT_DIFF).into_owned(),
            undoes: self.undoes,
            reversible: self.is_reversible(),
            token: format!(
                "{:08x}",
                getrandom::u32()
                    .map_err(|error| failure!(Failed, "no random numbers: {error}."))?
            ),
        };
        let steps = self
            .changes()
            .map(|(path, step)| (path.clone(), step.clone()))
            .collect();
        let mut record = ChangeRecord::create(&self.ledger.folder, header, steps)?;
        let outcome = commit::commit(&mut record, &self.sources, checkpoint);
        if record.file().exists() {
            self.ledger.changes.insert(
                id,
                Kept {
                    phase: record.phase,
                    size: None,
                },
            );
            self.ledger.trim();
        }
        outcome.map(|()| id)
    }
}

impl JournalIndex {
    /// Of the changes that were made, newest first.
    fn headers(&self) -> impl Iterator<Item = Header> {
        let made = self
            .changes
            .iter()
            .rev()
            .filter(|(_, kept)| matches!(kept.phase, Phase::Clearing | Phase::Done));
        made.filter_map(|(id, kept)| {
            ChangeRecord::read_header(&kept.phase.file(&self.folder, *id)).ok()
        })
    }

    fn recover(&mut self, checkpoint: Checkpoint<'_>) -> Vec<String> {
        let mut news = Vec::new();
        self.changes.retain(|id, kept| {
            if kept.phase == Phase::Done {
                return true;
            }
            let file = kept.phase.file(&self.folder, *id);
            let mut record = match ChangeRecord::open(&self.folder, *id, kept.phase) {
                Ok((record, _)) => record,
                // Nothing is staged until the record is whole.
                Err(error)
                    if kept.phase == Phase::Staging
                        && error.kind() == io::ErrorKind::UnexpectedEof =>
                {
                    return fs::remove_file(file).is_err();
                }
                Err(error) => {
                    news.push(format!(
                        "cannot read the unfinished change {}: {error}",
                        file.display()
                    ));
                    return true;
                }
            };
            match commit::recover(&mut record, checkpoint) {
                Ok(_) if record.phase == Phase::Done => {}
                Ok(left_alone) => {
                    news.push(format!(
                        "took back an unfinished change: {}",
                        record.header.summary
                    ));
                    news.extend(left_alone);
                }
                Err(error) => news.push(format!(
                    "cannot finish or take back {}: {error}",
                    file.display()
                )),
            }
            kept.phase = record.phase;
            record.file().exists()
        });
        news
    }

    /// Drops the oldest changes. The newest always stays, so that ids do not repeat.
    fn trim(&mut self) {
        let (mut count, mut bytes) = (0, 0);
        let mut dropped = Vec::new();
        for (id, kept) in self.changes.iter_mut().rev() {
            let file = || kept.phase.file(&self.folder, *id);
            let size = kept
                .size
                .unwrap_or_else(|| fs::metadata(file()).map_or(0, |metadata| metadata.len()));
            (count, bytes) = (count + 1, bytes + size);
            if count > 1 && (count > MAX_CHANGES || bytes > MAX_BYTES) && kept.phase == Phase::Done
            {
                dropped.extend(
                    store::unless_missing(fs::remove_file(file()))
                        .is_ok()
                        .then_some(*id),
                );
            }
            kept.size = Some(size);
        }
        self.changes.retain(|id, _| !dropped.contains(id));
    }
}

fn scan(folder: &Path) -> io::Result<BTreeMap<ChangeId, Kept>> {
    let identify = |path: PathBuf| {
        let id = path.file_stem()?.to_str()?.parse().ok()?;
        let phase = Phase::ALL
            .into_iter()
            .rev()
            .find(|phase| phase.file(folder, id) == path)?;
        Some((id, Kept { phase, size: None }))
    };
    Ok(fs::read_dir(folder)?
        .flatten()
        .filter_map(|entry| identify(entry.path()))
        .collect())
}
