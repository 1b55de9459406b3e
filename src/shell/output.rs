//! A command's output and its end, as its shell reports them, in memory and on disk.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tokio::time::Instant;

use super::log::Log;
use super::pty::REPAINTS;
use super::record::{End, JobId, JobRecord};
use super::terminal::Terminal;
use crate::config::store;

const RECORD_FILE: &str = "job.jsonl";
/// The status of a command that SIGHUP ended.
const HUNG_UP: i32 = 129;

/// What one command has printed, and its record. The shell's session writes it, and chats read it.
pub struct JobOutput {
    pub id: JobId,
    /// Held while the log is read or written.
    pub state: Mutex<OutputState>,
    /// Notified whenever the command prints.
    pub printed: Notify,
    /// Where the record and the log are stored.
    folder: PathBuf,
    // Every chat reads these three, and must not wait for `state` to do so.
    record: Mutex<JobRecord>,
    size_on_disk: AtomicU64,
    ended: watch::Sender<bool>,
}

/// The text so far: what is final is in the log, and what may be redrawn is in the terminal.
pub struct OutputState {
    pub terminal: Terminal,
    pub log: Log,
    /// When the command last printed or was sent anything.
    pub last_activity: Instant,
}

impl JobOutput {
    /// For a command that is about to start. Stores its record in `folder`.
    pub fn create(folder: PathBuf, record: JobRecord) -> Self {
        let output = Self::with_log(Log::new(folder.clone()), folder, record);
        output.save_record(&mut output.state.lock().log);
        output
    }

    /// Reads what an earlier command left in `folder`.
    pub fn load(folder: &Path) -> Option<Self> {
        let lines = fs::read(folder.join(RECORD_FILE)).ok()?;
        let mut record: JobRecord = lines
            .rsplit(|byte| *byte == b'\n')
            .find_map(|line| store::decode(line).ok())?;
        record.end.get_or_insert_with(|| End {
            status: HUNG_UP,
            remark: Some("Longarm was stopped while this command ran, and ended it.".to_owned()),
            change: None,
        });
        let log = Log::open(folder.to_owned());
        Some(Self::with_log(log, folder.to_owned(), record))
    }

    fn with_log(log: Log, folder: PathBuf, record: JobRecord) -> Self {
        let has_ended = record.end.is_some();
        let terminal = if REPAINTS && !has_ended {
            Terminal::with_grid()
        } else {
            Terminal::new()
        };
        Self {
            id: record.id,
            state: Mutex::new(OutputState {
                terminal,
                log,
                last_activity: Instant::now(),
            }),
            printed: Notify::new(),
            folder,
            record: Mutex::new(record),
            size_on_disk: AtomicU64::new(0),
            ended: watch::Sender::new(has_ended),
        }
    }

    pub fn record(&self) -> JobRecord {
        self.record.lock().clone()
    }

    pub fn size_on_disk(&self) -> u64 {
        self.size_on_disk.load(Ordering::Relaxed)
    }

    pub fn has_ended(&self) -> bool {
        *self.ended.borrow()
    }

    pub async fn ended(&self) {
        // The sender is a field of `self`, so it outlives the wait.
        let _ = self.ended.subscribe().wait_for(|ended| *ended).await;
    }

    /// Takes output, and gives the answers to any terminal queries in it.
    pub fn feed(&self, bytes: &[u8]) -> String {
        let mut state = self.state.lock();
        state.terminal.feed(bytes);
        state.move_settled_to_log();
        state.last_activity = Instant::now();
        self.publish_size(&state.log);
        self.printed.notify_waiters();
        state.terminal.take_answers()
    }

    /// Brings the log on disk up to date.
    pub fn checkpoint(&self) {
        let mut state = self.state.lock();
        let draft = state.terminal.open_text();
        state.log.flush(&draft);
    }

    /// Records that the command has ended, with its shell in `shell_folder`.
    pub fn finish(&self, end: End, shell_folder: &Path) {
        let mut state = self.state.lock();
        state.settle();
        self.publish_size(&state.log);

        let mut record = self.record.lock();
        record.end = Some(end);
        shell_folder.clone_into(&mut record.folder);
        drop(record);

        self.save_record(&mut state.log);
        // Under the lock, so that whoever finds the end in a view also finds the shell free.
        self.ended.send_replace(true);
    }

    /// Makes final what background processes printed after the command's end.
    pub fn settle(&self) {
        self.state.lock().settle();
    }

    fn publish_size(&self, log: &Log) {
        self.size_on_disk
            .store(log.size_on_disk(), Ordering::Relaxed);
    }

    /// A failure is reported as a fault of `log`, which is on the same disk.
    fn save_record(&self, log: &mut Log) {
        if let Err(error) = append_record(&self.folder, &self.record()) {
            log.fault.get_or_insert(error.to_string());
        }
    }
}

impl OutputState {
    fn move_settled_to_log(&mut self) {
        self.log.append(self.terminal.settled());
        self.terminal.settled().clear();
    }

    fn settle(&mut self) {
        self.terminal.finish();
        self.move_settled_to_log();
        self.terminal = Terminal::new();
        self.log.close();
    }
}

/// Records are appended and the last whole line counts, so a kill cannot tear one.
fn append_record(folder: &Path, record: &JobRecord) -> io::Result<()> {
    store::create_private_folder(folder)?;
    let mut file = store::private_file()
        .append(true)
        .create(true)
        .open(folder.join(RECORD_FILE))?;
    file.write_all(&store::encode(record)?)
}
