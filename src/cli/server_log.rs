//! The server's log on disk.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::config::{Home, store};
use crate::text::{self, MIB};

const FILE_LIMIT: u64 = 2 * MIB;
const START_FAILURE: &str = "Cannot start: ";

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

    pub fn current_file(&self) -> &Path {
        &self.file
    }

    /// Adds `message`, with the time in front of each of its lines.
    pub fn append(&self, message: &str) -> io::Result<()> {
        if fs::metadata(&self.file).is_ok_and(|file| file.len() > FILE_LIMIT) {
            fs::rename(&self.file, self.older_file())?;
        }
        let time = text::local_time(jiff::Timestamp::now(), "%Y-%m-%d %H:%M:%S");
        let lines: String = message
            .lines()
            .map(|line| format!("{time}  {line}\n"))
            .collect();
        let mut file = store::private_file()
            .append(true)
            .create(true)
            .open(&self.file)?;
        file.write_all(lines.as_bytes())
    }

    pub fn append_start_failure(&self, error: &anyhow::Error) -> io::Result<()> {
        self.append(&text::visible(&format!("{START_FAILURE}{error:#}")))
    }

    /// The last lines. If a start failed in them, those before are of earlier runs, and left out.
    pub fn last_words(&self) -> String {
        let end = self.last_lines(3);
        let lines: Vec<&str> = end.lines().collect();
        let failure = lines.iter().rposition(|line| line.contains(START_FAILURE));
        lines[failure.unwrap_or(0)..].join("\n")
    }

    /// A file that cannot be read counts as empty.
    pub fn last_lines(&self, count: usize) -> String {
        let mut bytes = fs::read(self.older_file()).unwrap_or_default();
        bytes.extend(fs::read(&self.file).unwrap_or_default());
        let text = String::from_utf8_lossy(&bytes);
        let lines: Vec<&str> = text.lines().collect();
        lines[lines.len().saturating_sub(count)..].join("\n")
    }

    fn older_file(&self) -> PathBuf {
        self.file.with_extension("1.log")
    }
}
