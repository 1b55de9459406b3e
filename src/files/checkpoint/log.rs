//! A file of JSON lines that only grows, so that a kill can spoil no more than its last line.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::config::store::{self, Stored};

/// The first line.
#[derive(Serialize, Deserialize)]
struct Heading {}

impl Stored for Heading {
    const VERSION: u32 = 1;
}

/// One such file. It is not synced, so it outlasts a kill, and perhaps not a power cut.
pub struct Log {
    path: PathBuf,
    /// Open from the first write on.
    file: Option<File>,
    length: u64,
}

impl Log {
    /// Does not touch the disk.
    pub fn new(path: PathBuf) -> Self {
        Self {
            path,
            file: None,
            length: 0,
        }
    }

    /// The whole lines. A file that is missing, or of another version, has none.
    pub fn read<T: DeserializeOwned>(&self) -> Vec<T> {
        let bytes = fs::read(&self.path).unwrap_or_default();
        let mut lines = bytes.split(|byte| *byte == b'\n');
        if store::decode::<Heading>(lines.next().unwrap_or_default()).is_err() {
            return Vec::new();
        }
        lines
            .filter_map(|line| serde_json::from_slice(line).ok())
            .collect()
    }

    /// How long the file is, or none if it must be started before it can take a line.
    pub fn length(&self) -> Option<u64> {
        self.file.as_ref().map(|_| self.length)
    }

    /// Puts a file with just `lines` in this one's place, all at once.
    pub fn start<T: Serialize>(&mut self, lines: impl IntoIterator<Item = T>) {
        let written = self.try_start(lines);
        self.discard_unless(written);
    }

    /// Does nothing unless the file has been started.
    pub fn append(&mut self, line: &impl Serialize) {
        let Some(file) = &mut self.file else {
            return;
        };
        let written = encode(line).and_then(|bytes| {
            self.length += bytes.len() as u64;
            file.write_all(&bytes)
        });
        self.discard_unless(written);
    }

    pub fn discard(&mut self) {
        self.file = None;
        if let Err(error) = store::unless_missing(fs::remove_file(&self.path)) {
            tracing::debug!("cannot delete {}: {error}", self.path.display());
        }
    }

    fn try_start<T: Serialize>(&mut self, lines: impl IntoIterator<Item = T>) -> io::Result<()> {
        self.file = None;
        store::create_private_folder(self.path.parent().ok_or(io::ErrorKind::InvalidInput)?)?;
        let staged = self.path.with_extension("new");
        let mut file = store::private_file()
            .write(true)
            .create(true)
            .truncate(true)
            .open(&staged)?;
        let mut writer = io::BufWriter::new(&mut file);
        writer.write_all(&store::encode(&Heading {})?)?;
        for line in lines {
            writer.write_all(&encode(&line)?)?;
        }
        writer.flush()?;
        drop(writer);
        self.length = file.metadata()?.len();
        fs::rename(&staged, &self.path)?;
        self.file = Some(file);
        Ok(())
    }

    /// A file that lacks a line would mislead whoever recovers from it.
    fn discard_unless(&mut self, written: io::Result<()>) {
        if let Err(error) = written {
            tracing::warn!("cannot write {}: {error}", self.path.display());
            self.discard();
        }
    }
}

fn encode(line: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut bytes = serde_json::to_vec(line)?;
    bytes.push(b'\n');
    Ok(bytes)
}
