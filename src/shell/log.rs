//! A job's rendered output on disk, in numbered segments. Past the cap the middle goes; offsets never change.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::PathBuf;

use crate::config::store;
use crate::text::MIB;

const SEGMENT: u64 = 4 * MIB;
/// The first segment and the latest ones: 32 MiB a job.
const KEPT_SEGMENTS: usize = 8;
const WRITE_SIZE: usize = 64 * 1024;
/// What is kept of the start on disk, and of the end in memory, once the disk has failed.
const RESCUED: usize = 200_000;

pub struct Log {
    folder: PathBuf,
    segments: BTreeSet<u64>,
    file: Option<File>,
    /// Where `buffer` starts. Everything before that is on disk or dropped.
    flushed: u64,
    buffer: Vec<u8>,
    /// Whether the last segment ends with text that may still change.
    has_draft: bool,
    pub fault: Option<String>,
}

impl Log {
    pub fn new(folder: PathBuf) -> Self {
        Self {
            folder,
            segments: BTreeSet::new(),
            file: None,
            flushed: 0,
            buffer: Vec::new(),
            has_draft: false,
            fault: None,
        }
    }

    /// The log that an earlier job left in `folder`.
    pub fn open(folder: PathBuf) -> Self {
        let number = |entry: fs::DirEntry| {
            entry
                .file_name()
                .to_str()?
                .strip_suffix(".log")?
                .parse()
                .ok()
        };
        let segments = fs::read_dir(&folder)
            .into_iter()
            .flatten()
            .flatten()
            .filter_map(number)
            .collect();
        let mut log = Self {
            segments,
            ..Self::new(folder)
        };
        if let Some(&last) = log.segments.last() {
            log.flushed =
                last * SEGMENT + fs::metadata(log.path(last)).map_or(0, |metadata| metadata.len());
        }
        log
    }

    pub fn len(&self) -> u64 {
        self.flushed + self.buffer.len() as u64
    }

    pub fn size_on_disk(&self) -> u64 {
        self.flushed.min(self.segments.len() as u64 * SEGMENT)
    }

    pub fn append(&mut self, text: &str) {
        self.buffer.extend_from_slice(text.as_bytes());
        if self.buffer.len() >= WRITE_SIZE {
            self.flush("");
        }
    }

    /// Writes what is buffered, then `draft`, which the next write replaces. So a killed server loses no last line.
    pub fn flush(&mut self, draft: &str) {
        if self.fault.is_none()
            && let Err(error) = self.write_out(draft)
        {
            self.give_up_on_disk(&error);
        }
        if self.buffer.len() > 2 * RESCUED {
            let dropped = self.buffer.len() - RESCUED;
            self.buffer.drain(..dropped);
            self.flushed += dropped as u64;
        }
    }

    /// Lets go of the file and the buffer's memory until more is written.
    pub fn rest(&mut self) {
        self.flush("");
        self.file = None;
        self.buffer.shrink_to_fit();
    }

    /// Up to `limit` unbroken bytes, and their offset: `from`, or the first one after it that was kept.
    pub fn read(&self, from: u64, limit: usize) -> (u64, Vec<u8>) {
        let (mut start, mut bytes) = (from, Vec::new());
        let first = (from / SEGMENT).min(self.segments.last().copied().unwrap_or(0));
        for &number in self.segments.range(first..) {
            if bytes.is_empty() {
                start = start.max(number * SEGMENT);
            }
            let position = start + bytes.len() as u64;
            let Some(offset) = position.checked_sub(number * SEGMENT) else {
                break;
            };
            let wanted = self
                .flushed
                .saturating_sub(position)
                .min((limit - bytes.len()) as u64);
            // A segment that cannot be read counts as dropped.
            let _ = File::open(self.path(number)).and_then(|mut file| {
                file.seek(SeekFrom::Start(offset))?;
                file.take(wanted).read_to_end(&mut bytes)
            });
        }
        if bytes.is_empty() {
            start = from.max(self.flushed);
        }
        let in_buffer = (start + bytes.len() as u64).checked_sub(self.flushed);
        if let Some(rest) =
            in_buffer.and_then(|offset| self.buffer.get(usize::try_from(offset).ok()?..))
        {
            bytes.extend_from_slice(&rest[..rest.len().min(limit - bytes.len())]);
        }
        (start, bytes)
    }

    fn write_out(&mut self, draft: &str) -> io::Result<()> {
        if let Some(file) = self.file.as_ref().filter(|_| self.has_draft) {
            file.set_len(self.flushed % SEGMENT)?;
        }
        while !self.buffer.is_empty() {
            let count = (self.buffer.len() as u64).min(SEGMENT - self.flushed % SEGMENT) as usize;
            self.last_segment()?.write_all(&self.buffer[..count])?;
            self.buffer.drain(..count);
            self.flushed += count as u64;
            if self.flushed.is_multiple_of(SEGMENT) {
                self.file = None;
            }
        }
        self.has_draft = !draft.is_empty();
        if self.has_draft {
            self.last_segment()?.write_all(draft.as_bytes())
        } else {
            Ok(())
        }
    }

    fn last_segment(&mut self) -> io::Result<File> {
        if let Some(file) = &self.file {
            return file.try_clone();
        }
        let number = self.flushed / SEGMENT;
        let file = store::private_file()
            .append(true)
            .create(true)
            .open(self.path(number))?;
        self.segments.insert(number);
        if let Some(&middle) = self
            .segments
            .iter()
            .nth(1)
            .filter(|_| self.segments.len() > KEPT_SEGMENTS)
        {
            self.drop_segment(middle);
        }
        self.file.insert(file).try_clone()
    }

    /// Keeps the start on disk and the end in memory, and frees the rest, so that the audit log can go on.
    fn give_up_on_disk(&mut self, error: &io::Error) {
        self.fault = Some(error.to_string());
        self.file = None;
        let (start, end) = self.read(
            self.flushed.saturating_sub(RESCUED as u64),
            RESCUED + self.buffer.len(),
        );
        (self.flushed, self.buffer) = (start, end);
        self.segments
            .clone()
            .into_iter()
            .filter(|number| *number > 0)
            .for_each(|number| self.drop_segment(number));
        let kept = self.flushed.min(RESCUED as u64 / 10);
        // The first segment may be the one that could not be made.
        let _ = File::options()
            .write(true)
            .open(self.path(0))
            .and_then(|file| file.set_len(kept));
    }

    fn drop_segment(&mut self, number: u64) {
        self.segments.remove(&number);
        // What cannot be deleted now goes with the job's folder.
        let _ = fs::remove_file(self.path(number));
    }

    fn path(&self, number: u64) -> PathBuf {
        self.folder.join(format!("{number}.log"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn flooded(folder: PathBuf, mebibytes: u64) -> Log {
        let mut log = Log::new(folder);
        log.append("start");
        (0..mebibytes).for_each(|_| log.append(&"x".repeat(MIB as usize)));
        log.append("end");
        log.flush("draft");
        log
    }

    #[test]
    fn past_its_cap_a_log_keeps_its_start_and_end_at_their_offsets() {
        let folder = tempfile::tempdir().unwrap();
        let live = flooded(folder.path().to_owned(), 40);
        assert_eq!(live.read(0, 6), (0, b"startx".to_vec()));
        assert_eq!(live.read(SEGMENT - 2, 9), (SEGMENT - 2, b"xx".to_vec()));
        assert_eq!(live.read(SEGMENT, 2), (4 * SEGMENT, b"xx".to_vec()));
        assert_eq!(live.read(40 * MIB - 1, 99).1, b"xxxxxxend");
        assert_eq!(
            Log::open(folder.path().to_owned()).read(40 * MIB + 4, 99).1,
            b"xenddraft"
        );
        assert_eq!(fs::read_dir(&folder).unwrap().count(), KEPT_SEGMENTS);
    }

    #[test]
    fn a_log_that_cannot_be_written_keeps_its_end_in_memory() {
        let log = flooded(tempfile::tempdir().unwrap().path().join("missing"), 2);
        assert!(log.fault.is_some() && log.buffer.len() <= 2 * RESCUED);
        assert_eq!(log.read(log.len() - 4, 9).1, b"xend");
    }
}
