//! The audit log: a line before a call acts, and a line with its outcome. Refusals have one line.

mod backwards;

use std::collections::{HashMap, VecDeque};
use std::fs;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use jiff::Timestamp;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::broadcast;

use crate::config::store::{self, Stored};
use crate::redact::Redactor;
use crate::text::{self, MIB};

const FILE_LIMIT: u64 = 8 * MIB;
const ROTATED_FILES: u32 = 4;
const SUMMARY_LIMIT: usize = 4000;
const RECENT_CALLS: usize = 200;

/// One line of the audit log.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AuditEntry {
    pub time: Timestamp,
    /// Shared by the two lines of one call.
    pub call: String,
    pub chat: String,
    pub entrance: String,
    pub tool: String,
    pub summary: String,
    pub effects: Vec<String>,
    pub decision: Decision,
    pub rule: String,
    pub policy: String,
    /// Absent while the call acts.
    pub outcome: Option<String>,
    pub milliseconds: Option<u64>,
    /// The chat that an act of the owner's was aimed at.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub concerns: Option<String>,
}

/// What the gate made of a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Decision {
    Allow,
    Approved,
    Pending,
    Deny,
    /// The call failed before there was anything to decide.
    Invalid,
    /// The call was sent again, and got its earlier result.
    Replayed,
}

impl Stored for AuditEntry {
    const VERSION: u32 = 1;
}

/// The log's files, and its latest entries in memory.
pub struct Audit {
    pub file: PathBuf,
    pub redactor: Redactor,
    /// Puts writers in order.
    writing: Mutex<()>,
    recent: Mutex<VecDeque<AuditEntry>>,
    finished: broadcast::Sender<AuditEntry>,
    appended: AtomicU64,
}

impl Audit {
    pub fn new(state: &Path, secrets: Vec<String>) -> Self {
        let (finished, _) = broadcast::channel(256);
        Self {
            file: state.join("audit.jsonl"),
            redactor: Redactor::new(secrets),
            writing: Mutex::new(()),
            recent: Mutex::default(),
            finished,
            appended: AtomicU64::new(0),
        }
    }

    /// An entry that cannot be written is still shown among the recent ones.
    pub fn append(&self, entry: &AuditEntry) -> io::Result<()> {
        let entry = self.redacted(entry);
        let line = store::encode(&entry)?;
        let _writing = self.writing.lock();
        let written = self.write_line(&line);
        if entry.outcome.is_some() {
            // With nobody subscribed, there is nobody to tell.
            let _ = self.finished.send(entry.clone());
        }
        self.remember(entry);
        self.appended.fetch_add(1, Ordering::SeqCst);
        written
    }

    /// How many entries this process has added.
    pub fn appended(&self) -> u64 {
        self.appended.load(Ordering::SeqCst)
    }

    pub fn recent(&self) -> Vec<AuditEntry> {
        self.recent.lock().iter().cloned().collect()
    }

    /// Calls as they end. A slow reader misses some; it never holds a call up.
    pub fn subscribe(&self) -> broadcast::Receiver<AuditEntry> {
        self.finished.subscribe()
    }

    /// Every call on record, oldest first, one entry each. A torn line is passed over.
    pub fn history(&self) -> io::Result<Vec<AuditEntry>> {
        let mut entries: Vec<AuditEntry> = Vec::new();
        let mut index_of_call: HashMap<String, usize> = HashMap::new();
        for age in (0..=ROTATED_FILES).rev() {
            let bytes = store::unless_missing(fs::read(self.rotated(age)))?.unwrap_or_default();
            for entry in parse_lines(&bytes) {
                if let Some(&index) = index_of_call.get(&entry.call) {
                    entries[index] = entry;
                } else {
                    index_of_call.insert(entry.call.clone(), entries.len());
                    entries.push(entry);
                }
            }
        }
        Ok(entries)
    }

    /// A copy with its free text clipped, and no secrets in it.
    fn redacted(&self, entry: &AuditEntry) -> AuditEntry {
        let redact = |field: &str| {
            // The first cut is generous, so that a secret across the second is still whole.
            let roughly_clipped = text::clip(field, 2 * SUMMARY_LIMIT);
            let redacted = self.redactor.redact(&roughly_clipped);
            text::clip(&redacted, SUMMARY_LIMIT).into_owned()
        };
        AuditEntry {
            tool: redact(&entry.tool),
            summary: redact(&entry.summary),
            effects: entry
                .effects
                .iter()
                .map(String::as_str)
                .map(redact)
                .collect(),
            outcome: entry.outcome.as_deref().map(redact),
            ..entry.clone()
        }
    }

    /// A call's second entry takes the place of its first.
    fn remember(&self, entry: AuditEntry) {
        let mut recent = self.recent.lock();
        match recent
            .iter_mut()
            .rfind(|earlier| earlier.call == entry.call)
        {
            Some(earlier) => *earlier = entry,
            None => recent.push_back(entry),
        }
        if recent.len() > RECENT_CALLS {
            recent.pop_front();
        }
    }

    /// The file is opened for each line, so that a log which was moved or made unwritable is
    /// noticed at once.
    fn write_line(&self, line: &[u8]) -> io::Result<()> {
        let mut file = store::private_file()
            .read(true)
            .append(true)
            .create(true)
            .open(&self.file)?;
        let length = file.metadata()?.len();
        if length >= FILE_LIMIT {
            drop(file);
            for age in (0..ROTATED_FILES).rev() {
                store::unless_missing(fs::rename(self.rotated(age), self.rotated(age + 1)))?;
            }
            return self.write_line(line);
        }
        // A line that a crash tore must not spoil this one.
        let mut last = [b'\n'];
        if length > 0 {
            file.seek(SeekFrom::End(-1))?;
            file.read_exact(&mut last)?;
        }
        if last != [b'\n'] {
            file.write_all(b"\n")?;
        }
        file.write_all(line)
    }

    fn rotated(&self, age: u32) -> PathBuf {
        if age == 0 {
            self.file.clone()
        } else {
            self.file.with_extension(format!("{age}.jsonl"))
        }
    }
}

/// The entries in a part of the log. A torn line is passed over.
pub fn parse_lines(bytes: &[u8]) -> impl Iterator<Item = AuditEntry> {
    bytes
        .split(|byte| *byte == b'\n')
        .filter_map(|line| store::decode(line).ok())
}

impl AuditEntry {
    /// The chat whose story this is part of.
    pub fn subject_chat(&self) -> &str {
        self.concerns.as_deref().unwrap_or(&self.chat)
    }

    /// One line for a terminal.
    pub fn readable(&self, time_format: &str) -> String {
        let outcome = self.outcome.as_deref().unwrap_or("started");
        let mark = if self.decision == Decision::Approved {
            " (approved)"
        } else {
            ""
        };
        text::one_line(&format!(
            "{}  {:<12}  {:<12}  {}  → {}{mark}",
            text::local_time(self.time, time_format),
            self.chat,
            self.tool,
            text::clip(&self.summary, 100),
            text::clip(outcome, 120),
        ))
    }
}
