//! `longarm logs` and `longarm audit`, which read files and need no server.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail};

use super::server_log::ServerLog;
use super::terminal::{print, print_json};
use crate::config::Home;
use crate::gate::audit::{Audit, AuditEntry, parse_lines};

const POLL_INTERVAL: Duration = Duration::from_millis(200);
const SHOWN_LINES: usize = 200;

pub async fn show_log(home: &Home, follow: bool) -> Result<()> {
    let log = ServerLog::new(home);
    let mut tail = Tail::at_end_of(log.current_file())?;
    let last_lines = log.last_lines(SHOWN_LINES);
    if last_lines.is_empty() {
        print("No server has run yet.")?;
    } else {
        print(&last_lines)?;
    }
    if !follow {
        return Ok(());
    }
    loop {
        tokio::time::sleep(POLL_INTERVAL).await;
        let added = tail.read_lines()?;
        for line in String::from_utf8_lossy(&added).lines() {
            print(line)?;
        }
    }
}

pub async fn show_audit(home: &Home, json: bool, follow: bool, chat: Option<&str>) -> Result<()> {
    let audit = Audit::new(&home.state, Vec::new());
    let mut tail = Tail::at_end_of(&audit.file)?;
    let history = audit
        .history()
        .with_context(|| format!("cannot read {}", audit.file.display()))?;
    let chat = chat.map(|start| whole_id(&history, start)).transpose()?;
    let is_wanted = |entry: &AuditEntry| chat.as_ref().is_none_or(|id| id == entry.subject_chat());
    for entry in history.into_iter().filter(is_wanted) {
        print_entry(&entry, json)?;
    }
    if !follow {
        return Ok(());
    }
    loop {
        tokio::time::sleep(POLL_INTERVAL).await;
        let added = tail.read_lines()?;
        for entry in parse_lines(&added).filter(is_wanted) {
            print_entry(&entry, json)?;
        }
    }
}

/// The one chat in the log whose id starts with `start`.
fn whole_id(history: &[AuditEntry], start: &str) -> Result<String> {
    let start = start.trim();
    let chats = history.iter().map(AuditEntry::subject_chat);
    let matching: BTreeSet<&str> = chats.filter(|id| id.starts_with(start)).collect();
    match Vec::from_iter(matching).as_slice() {
        [only] => Ok((*only).to_owned()),
        [] => bail!("no chat's id starts with `{start}`; `longarm audit` shows each call's chat"),
        several => bail!(
            "several chats' ids start with `{start}`; give more of one: {}",
            several.join(", ")
        ),
    }
}

fn print_entry(entry: &AuditEntry, json: bool) -> Result<()> {
    if json {
        print_json(entry)
    } else {
        print(&entry.readable("%Y-%m-%d %H:%M:%S"))
    }
}

/// Reads what is added to a log, across its rotations.
struct Tail<'a> {
    path: &'a Path,
    /// `None` until the log exists.
    file: Option<File>,
    /// The start of a line whose end is not yet written.
    partial_line: Vec<u8>,
}

impl<'a> Tail<'a> {
    fn at_end_of(path: &'a Path) -> io::Result<Self> {
        let mut file = File::open(path).ok();
        if let Some(file) = &mut file {
            file.seek(SeekFrom::End(0))?;
        }
        Ok(Self {
            path,
            file,
            partial_line: Vec::new(),
        })
    }

    /// The whole lines that have been added since the last call.
    fn read_lines(&mut self) -> io::Result<Vec<u8>> {
        let Some(file) = &mut self.file else {
            self.file = File::open(self.path).ok();
            return Ok(Vec::new());
        };
        let mut added = std::mem::take(&mut self.partial_line);
        file.read_to_end(&mut added)?;
        let end_of_lines = memchr::memrchr(b'\n', &added).map_or(0, |newline| newline + 1);
        self.partial_line = added.split_off(end_of_lines);

        // A log that is shorter than what has been read is a new one.
        let position = file.stream_position()?;
        if fs::metadata(self.path).is_ok_and(|current| current.len() < position) {
            self.file = File::open(self.path).ok();
        }
        Ok(added)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tail_holds_back_an_unfinished_line() {
        let folder = tempfile::tempdir().unwrap();
        let log = folder.path().join("log");
        fs::write(&log, "").unwrap();
        let mut tail = Tail::at_end_of(&log).unwrap();
        fs::write(&log, "one\ntw").unwrap();
        assert_eq!(tail.read_lines().unwrap(), b"one\n");
        fs::write(&log, "one\ntwo\n").unwrap();
        assert_eq!(tail.read_lines().unwrap(), b"two\n");
    }

    #[test]
    fn a_tail_follows_a_rotation() {
        let folder = tempfile::tempdir().unwrap();
        let log = folder.path().join("log");
        fs::write(&log, "seen already\n").unwrap();
        let mut tail = Tail::at_end_of(&log).unwrap();
        fs::rename(&log, folder.path().join("older")).unwrap();
        fs::write(&log, "new\n").unwrap();
        let read = [tail.read_lines().unwrap(), tail.read_lines().unwrap()];
        assert_eq!(read.concat(), b"new\n");
    }
}
