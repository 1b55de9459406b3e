//! A job's rendered output on disk, in numbered segments. Past the cap the middle is dropped, and
//! offsets never change.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use crate::config::store;
use crate::text::MIB;

const SEGMENT: u64 = 4 * MIB;
/// The first segment and the latest ones: 32 MiB a job.
const KEPT_SEGMENTS: usize = 8;
const WRITE_SIZE: usize = 64 * 1024;
/// What is kept of the start, on disk, once the disk has failed.
const RESCUED_START: u64 = 20_000;
/// What is kept of the end, in memory, once the disk has failed.
const RESCUED_END: usize = 200_000;

/// Text that is only ever appended to, and is read by its byte offset.
pub struct Log {
    folder: PathBuf,
    segments: BTreeSet<u64>,
    file: Option<File>,
    /// Where `buffer` starts. Everything before that is on disk or dropped.
    flushed: u64,
    buffer: Vec<u8>,
    /// Whether the last segment ends with text that may still change.
    has_draft: bool,
    /// Why the disk was given up on.
    pub fault: Option<String>,
}

/// Bytes that follow each other in a log.
#[derive(Debug, PartialEq, Eq)]
pub struct Chunk {
    /// The offset of the first.
    pub start: u64,
    pub bytes: Vec<u8>,
}

impl Chunk {
    pub fn empty_at(start: u64) -> Self {
        Self {
            start,
            bytes: Vec::new(),
        }
    }

    pub fn end(&self) -> u64 {
        self.start + self.bytes.len() as u64
    }

    /// Grows to at most `limit` bytes with what follows it in `more`, which is at `more_start`.
    pub fn continue_with(&mut self, more: &[u8], more_start: u64, limit: usize) {
        if let Some(offset) = self.end().checked_sub(more_start)
            && let Ok(offset) = usize::try_from(offset)
            && let Some(rest) = more.get(offset..)
        {
            let count = rest.len().min(limit - self.bytes.len());
            self.bytes.extend_from_slice(&rest[..count]);
        }
    }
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
        let mut log = Self::new(folder);
        if let Ok(entries) = fs::read_dir(&log.folder) {
            log.segments = entries.flatten().filter_map(segment_number).collect();
        }
        if let Some(&last) = log.segments.last() {
            let length = fs::metadata(log.path(last)).map_or(0, |metadata| metadata.len());
            log.flushed = last * SEGMENT + length;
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

    /// Writes what is buffered, then `draft`, which the next write replaces. So a killed server
    /// loses no last line.
    pub fn flush(&mut self, draft: &str) {
        if self.fault.is_none()
            && let Err(error) = self.write_out(draft)
        {
            self.give_up_on_disk(&error);
        }
        if self.buffer.len() > 2 * RESCUED_END {
            let dropped = self.buffer.len() - RESCUED_END;
            self.buffer.drain(..dropped);
            self.flushed += dropped as u64;
        }
    }

    /// Lets go of the file and the buffer's memory until more is written.
    pub fn close(&mut self) {
        self.flush("");
        self.file = None;
        self.buffer.shrink_to_fit();
    }

    /// Up to `limit` bytes from `from`, or from the first offset after it that was kept.
    pub fn read(&self, from: u64, limit: usize) -> Chunk {
        let mut chunk = self.read_segments(from, limit);
        if chunk.bytes.is_empty() {
            chunk.start = from.max(self.flushed);
        }
        chunk.continue_with(&self.buffer, self.flushed, limit);
        chunk
    }

    fn read_segments(&self, from: u64, limit: usize) -> Chunk {
        let mut chunk = Chunk::empty_at(from);
        // A draft may run on past the end of the last segment.
        let last = self.segments.last().copied().unwrap_or(0);
        let first = (from / SEGMENT).min(last);
        for &number in self.segments.range(first..) {
            if chunk.bytes.is_empty() {
                chunk.start = chunk.start.max(number * SEGMENT);
            }
            // A chunk ends where a segment was dropped.
            let Some(offset) = chunk.end().checked_sub(number * SEGMENT) else {
                break;
            };
            let room = (limit - chunk.bytes.len()) as u64;
            let count = self.flushed.saturating_sub(chunk.end()).min(room);
            if let Err(error) = read_part(&self.path(number), offset, count, &mut chunk.bytes) {
                tracing::debug!("a part of a log cannot be read, and counts as dropped: {error}");
            }
        }
        chunk
    }

    fn write_out(&mut self, draft: &str) -> io::Result<()> {
        if self.has_draft
            && let Some(file) = &self.file
        {
            file.set_len(self.flushed % SEGMENT)?;
        }
        while !self.buffer.is_empty() {
            let room = SEGMENT - self.flushed % SEGMENT;
            let count = self.buffer.len().min(room as usize);
            self.last_segment()?.write_all(&self.buffer[..count])?;
            self.buffer.drain(..count);
            self.flushed += count as u64;
            if self.flushed.is_multiple_of(SEGMENT) {
                self.file = None;
            }
        }
        self.has_draft = !draft.is_empty();
        if self.has_draft {
            self.last_segment()?.write_all(draft.as_bytes())?;
        }
        Ok(())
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
        if self.segments.len() > KEPT_SEGMENTS
            && let Some(&middle) = self.segments.iter().nth(1)
        {
            self.drop_segment(middle);
        }
        self.file.insert(file).try_clone()
    }

    /// Keeps the start on disk and the end in memory. The rest is freed, so that the audit log can
    /// go on.
    fn give_up_on_disk(&mut self, error: &io::Error) {
        self.fault = Some(error.to_string());
        self.file = None;
        let end_start = self.flushed.saturating_sub(RESCUED_END as u64);
        let end = self.read(end_start, RESCUED_END + self.buffer.len());
        self.flushed = end.start;
        self.buffer = end.bytes;
        for number in self.segments.split_off(&1) {
            self.drop_segment(number);
        }
        let kept = self.flushed.min(RESCUED_START);
        let first = File::options().write(true).open(self.path(0));
        // The first segment may be the one that could not be made.
        let _ = first.and_then(|file| file.set_len(kept));
    }

    fn drop_segment(&mut self, number: u64) {
        self.segments.remove(&number);
        if let Err(error) = fs::remove_file(self.path(number)) {
            tracing::debug!("a part of a log stays until its job is deleted: {error}");
        }
    }

    fn path(&self, number: u64) -> PathBuf {
        self.folder.join(format!("{number}.log"))
    }
}

fn segment_number(entry: fs::DirEntry) -> Option<u64> {
    let name = entry.file_name();
    name.to_str()?.strip_suffix(".log")?.parse().ok()
}

/// Appends up to `count` bytes of the file, from `offset` on, to `bytes`.
fn read_part(path: &Path, offset: u64, count: u64, bytes: &mut Vec<u8>) -> io::Result<()> {
    let mut file = File::open(path)?;
    file.seek(SeekFrom::Start(offset))?;
    file.take(count).read_to_end(bytes)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn flooded(folder: PathBuf, mebibytes: u64) -> Log {
        let mut log = Log::new(folder);
        log.append("start");
        for _ in 0..mebibytes {
            log.append(&"x".repeat(MIB as usize));
        }
        log.append("end");
        log.flush("draft");
        log
    }

    fn chunk(start: u64, text: &str) -> Chunk {
        Chunk {
            start,
            bytes: text.into(),
        }
    }

    #[test]
    fn past_its_cap_a_log_keeps_both_ends_at_their_offsets() {
        let folder = tempfile::tempdir().unwrap();
        let log = flooded(folder.path().to_owned(), 40);
        assert_eq!(log.read(0, 6), chunk(0, "startx"));
        assert_eq!(log.read(SEGMENT - 2, 9), chunk(SEGMENT - 2, "xx"));
        assert_eq!(log.read(SEGMENT, 2), chunk(4 * SEGMENT, "xx"));
        assert_eq!(log.read(40 * MIB - 1, 99).bytes, b"xxxxxxend");
        assert_eq!(fs::read_dir(&folder).unwrap().count(), KEPT_SEGMENTS);
    }

    #[test]
    fn a_reopened_log_ends_with_its_draft() {
        let folder = tempfile::tempdir().unwrap();
        drop(flooded(folder.path().to_owned(), 4));
        let log = Log::open(folder.path().to_owned());
        assert_eq!(log.read(4 * MIB + 4, 99).bytes, b"xenddraft");
    }

    #[test]
    fn a_log_that_cannot_be_written_keeps_its_end_in_memory() {
        let log = flooded(tempfile::tempdir().unwrap().path().join("missing"), 2);
        assert!(log.fault.is_some() && log.buffer.len() <= 2 * RESCUED_END);
        assert_eq!(log.read(log.len() - 4, 9).bytes, b"xend");
    }
}
