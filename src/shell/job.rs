//! One command: its record, its output and its end.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Weak;
use std::sync::atomic::{AtomicU64, Ordering};

use jiff::Timestamp;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::{Notify, watch};
use tokio::time::Instant;

use super::log::Log;
use super::pty::REPAINTS;
use super::session::ShellSession;
use super::terminal::Terminal;
use crate::config::store::{self, Stored};
use crate::id::numeric_id;

numeric_id! {
    /// Numbers a command, across chats and restarts.
    JobId
}

const RECORD_FILE: &str = "job.jsonl";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JobRecord {
    pub id: JobId,
    pub chat: String,
    pub shell: String,
    /// Its start only.
    pub command: String,
    pub started: Timestamp,
    pub sandboxed: bool,
    /// The shell's folder: at the start while the command runs, then at the end.
    pub folder: PathBuf,
    pub end: Option<End>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct End {
    pub status: i32,
    /// What else the caller should know, such as that the shell ended too.
    pub remark: Option<String>,
    /// The last change that `apply_patch` made in this command.
    pub change: Option<crate::files::ChangeId>,
}

impl Stored for JobRecord {
    const VERSION: u32 = 1;
}

pub struct Job {
    pub id: JobId,
    pub(super) session: Weak<ShellSession>,
    pub(super) state: Mutex<JobState>,
    pub(super) printed: Notify,
    /// The log's size. Reading it must not wait for the lock of a job that is flooding.
    pub(super) size_on_disk: AtomicU64,
    ended: watch::Sender<bool>,
    folder: PathBuf,
}

pub(super) struct JobState {
    pub record: JobRecord,
    pub terminal: Terminal,
    pub log: Log,
    /// When the command last printed or was sent anything.
    pub last_activity: Instant,
}

impl Job {
    pub(super) fn new(folder: PathBuf, record: JobRecord, session: Weak<ShellSession>) -> Self {
        let job = Self::with_log(Log::new(folder.clone()), folder, record, session);
        job.save(&mut job.state.lock());
        job
    }

    /// A job that is no longer in memory. One with no recorded end was cut off by the server's own.
    pub(super) fn load(folder: &Path) -> Option<Self> {
        let lines = std::fs::read(folder.join(RECORD_FILE)).ok()?;
        let mut record: JobRecord = lines
            .rsplit(|byte| *byte == b'\n')
            .find_map(|line| store::decode(line).ok())?;
        let remark = Some("Longarm was stopped while this command ran, and ended it.".to_owned());
        record.end.get_or_insert(End {
            status: 128 + 1,
            remark,
            change: None,
        });
        Some(Self::with_log(
            Log::open(folder.to_owned()),
            folder.to_owned(),
            record,
            Weak::new(),
        ))
    }

    fn with_log(log: Log, folder: PathBuf, record: JobRecord, session: Weak<ShellSession>) -> Self {
        let (id, ended) = (record.id, watch::Sender::new(record.end.is_some()));
        let terminal = if REPAINTS && record.end.is_none() {
            Terminal::with_grid()
        } else {
            Terminal::new()
        };
        let state = Mutex::new(JobState {
            record,
            terminal,
            log,
            last_activity: Instant::now(),
        });
        Self {
            id,
            session,
            state,
            printed: Notify::new(),
            size_on_disk: AtomicU64::new(0),
            ended,
            folder,
        }
    }

    pub fn record(&self) -> JobRecord {
        self.state.lock().record.clone()
    }

    pub fn has_ended(&self) -> bool {
        *self.ended.borrow()
    }

    pub async fn ended(&self) {
        // The sender is this job's own, so it outlives the wait.
        let _ = self.ended.subscribe().wait_for(|ended| *ended).await;
    }

    /// Takes output, and gives the answers to any terminal queries in it.
    pub(super) fn feed(&self, bytes: &[u8]) -> String {
        let mut state = self.state.lock();
        state.terminal.feed(bytes);
        state.move_settled_to_log();
        state.last_activity = Instant::now();
        self.size_on_disk
            .store(state.log.size_on_disk(), Ordering::Relaxed);
        self.printed.notify_waiters();
        state.terminal.take_answers()
    }

    /// Brings the log on disk up to date.
    pub(super) fn checkpoint(&self) {
        let mut state = self.state.lock();
        let draft = state.terminal.open_text();
        state.log.flush(&draft);
    }

    pub(super) fn finish(&self, end: End, folder: &Path) {
        let mut state = self.state.lock();
        state.settle();
        self.size_on_disk
            .store(state.log.size_on_disk(), Ordering::Relaxed);
        (state.record.end, state.record.folder) = (Some(end), folder.to_owned());
        self.save(&mut state);
        drop(state);
        self.ended.send_replace(true);
    }

    /// Makes final what background processes printed after the command's end.
    pub(super) fn retire(&self) {
        self.state.lock().settle();
    }

    /// Records are appended and the last whole line counts, so a kill cannot tear one.
    fn save(&self, state: &mut JobState) {
        let saved = store::create_private_folder(&self.folder)
            .and_then(|()| {
                store::private_file()
                    .append(true)
                    .create(true)
                    .open(self.folder.join(RECORD_FILE))
            })
            .and_then(|mut file| file.write_all(&store::encode(&state.record)?));
        if let Err(error) = saved {
            state.log.fault.get_or_insert(error.to_string());
        }
    }
}

impl JobState {
    fn move_settled_to_log(&mut self) {
        self.log.append(self.terminal.settled());
        self.terminal.settled().clear();
    }

    fn settle(&mut self) {
        self.terminal.finish();
        self.move_settled_to_log();
        self.terminal = Terminal::new();
        self.log.rest();
    }
}
