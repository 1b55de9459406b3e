//! The server's log, and `longarm logs` and `longarm audit`, which read files and need no server.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};

use super::{print, print_json};
use crate::config::{Home, store};
use crate::gate::audit::{Audit, AuditEntry, parse_lines};
use crate::text::{self, MIB};

const FOLLOW_PAUSE: Duration = Duration::from_millis(200);
const FILE_LIMIT: u64 = 2 * MIB;
const SHOWN_LINES: usize = 200;

/// What the server says, in the current file and one before it.
pub struct ServerLog {
    file: PathBuf,
}

impl ServerLog {
    pub fn new(home: &Home) -> Self {
        Self {
            file: home.state.join("server.log"),
        }
    }

    pub fn append(&self, said: &str) -> io::Result<()> {
        if fs::metadata(&self.file).is_ok_and(|file| file.len() > FILE_LIMIT) {
            fs::rename(&self.file, self.older())?;
        }
        let time = text::local_time(jiff::Timestamp::now(), "%Y-%m-%d %H:%M:%S");
        let lines: String = said
            .lines()
            .map(|line| format!("{time}  {line}\n"))
            .collect();
        store::private_file()
            .append(true)
            .create(true)
            .open(&self.file)?
            .write_all(lines.as_bytes())
    }

    pub fn last_lines(&self, count: usize) -> String {
        let bytes = [self.older(), self.file.clone()]
            .map(|file| fs::read(file).unwrap_or_default())
            .concat();
        let text = String::from_utf8_lossy(&bytes);
        let lines: Vec<&str> = text.lines().collect();
        lines[lines.len().saturating_sub(count)..].join("\n")
    }

    fn older(&self) -> PathBuf {
        self.file.with_extension("1.log")
    }
}

pub async fn show_log(home: &Home, follow: bool) -> Result<()> {
    let log = ServerLog::new(home);
    let tail = Tail::at_end_of(&log.file)?;
    print(
        Some(log.last_lines(SHOWN_LINES))
            .filter(|lines| !lines.is_empty())
            .as_deref()
            .unwrap_or("No server has run yet."),
    )?;
    if follow {
        tail.follow(|lines| String::from_utf8_lossy(lines).lines().try_for_each(print))
            .await
    } else {
        Ok(())
    }
}

pub async fn show_audit(home: &Home, json: bool, follow: bool) -> Result<()> {
    let audit = Audit::new(&home.state, Vec::new());
    let show = |entry: AuditEntry| {
        if json {
            print_json(&entry)
        } else {
            print(&entry.readable("%Y-%m-%d %H:%M:%S"))
        }
    };
    let tail = Tail::at_end_of(&audit.file)?;
    audit
        .history()
        .with_context(|| format!("cannot read {}", audit.file.display()))?
        .into_iter()
        .try_for_each(show)?;
    if follow {
        tail.follow(|lines| parse_lines(lines).try_for_each(show))
            .await
    } else {
        Ok(())
    }
}

/// What is added to a log, across its rotations.
struct Tail<'a> {
    path: &'a Path,
    file: Option<File>,
}

impl<'a> Tail<'a> {
    fn at_end_of(path: &'a Path) -> io::Result<Self> {
        let mut file = File::open(path).ok();
        file.as_mut()
            .map(|file| file.seek(SeekFrom::End(0)))
            .transpose()?;
        Ok(Self { path, file })
    }

    async fn follow(mut self, show: impl Fn(&[u8]) -> Result<()>) -> Result<()> {
        let mut unread = Vec::new();
        loop {
            tokio::time::sleep(FOLLOW_PAUSE).await;
            if let Some(file) = &mut self.file {
                file.read_to_end(&mut unread)?;
            }
            let whole_lines = memchr::memrchr(b'\n', &unread).map_or(0, |end| end + 1);
            show(unread.drain(..whole_lines).as_slice())?;
            // A log that is shorter than what has been read is a new one.
            let position = self
                .file
                .as_mut()
                .map_or(Ok(u64::MAX), Seek::stream_position)?;
            if fs::metadata(self.path).is_ok_and(|current| current.len() < position) {
                self.file = File::open(self.path).ok();
            }
        }
    }
}
