//! Choosing what to show of a job's output: what is new, within a budget, with the call that gets
//! the rest.

use super::log::Chunk;
use super::output::JobOutput;
use super::record::JobRecord;

/// Room for one note about what was left out.
const NOTE_ROOM: usize = 80;
/// The most bytes that one character takes.
const LONGEST_CHARACTER: usize = 4;

/// How far a chat has read.
#[derive(Clone, Default)]
pub struct Seen {
    settled: u64,
    /// The text after `settled` as it was shown. It may have been redrawn since.
    open: String,
}

/// A job's output and record at one moment.
pub struct OutputView<'a> {
    output: &'a JobOutput,
    /// How many bytes are final.
    pub settled: u64,
    /// The text after those, which may still be redrawn.
    open: String,
    /// The screen of a full-screen program.
    pub screen: Option<String>,
    pub record: JobRecord,
    pub log_fault: Option<String>,
}

/// A part of the output, with notes on what it leaves out.
pub struct Page {
    pub text: String,
    /// Where the next page starts, unless this is the last.
    pub next_offset: Option<u64>,
}

impl Seen {
    pub fn up_to(offset: u64) -> Self {
        Self {
            settled: offset,
            open: String::new(),
        }
    }
}

impl<'a> OutputView<'a> {
    pub fn of(output: &'a JobOutput) -> Self {
        // The record's end is set under this lock too, so a view with an end has all the output.
        let state = output.state.lock();
        Self {
            output,
            settled: state.log.len(),
            open: state.terminal.open_text(),
            screen: state.terminal.screen(),
            record: output.record(),
            log_fault: state.log.fault.clone(),
        }
    }

    pub fn len(&self) -> u64 {
        self.settled + self.open.len() as u64
    }

    /// What a chat has seen once it is shown this view to its end.
    pub fn seen(&self) -> Seen {
        Seen {
            settled: self.settled,
            open: self.open.clone(),
        }
    }

    /// The offset after what was shown, or that of the first line that has been redrawn since.
    pub fn first_unseen(&self, seen: &Seen) -> u64 {
        let now = self.read(seen.settled, seen.open.len());
        if now.start > seen.settled {
            return seen.settled;
        }
        let pairs = now.bytes.iter().zip(seen.open.as_bytes());
        let unchanged = pairs.take_while(|(new, old)| new == old).count();
        if unchanged == seen.open.len() {
            return now.start + unchanged as u64;
        }
        let line_end = memchr::memrchr(b'\n', &now.bytes[..unchanged]);
        now.start + line_end.map_or(0, |end| end as u64 + 1)
    }

    /// As [`super::log::Log::read`], going on into the text that may still change.
    pub fn read(&self, from: u64, limit: usize) -> Chunk {
        let mut chunk = if from < self.settled {
            self.output.state.lock().log.read(from, limit)
        } else {
            Chunk::empty_at(from)
        };
        // The log may have grown since this view was taken.
        let in_view = self.settled.saturating_sub(chunk.start);
        chunk
            .bytes
            .truncate(usize::try_from(in_view).unwrap_or(usize::MAX));
        chunk.continue_with(self.open.as_bytes(), self.settled, limit);
        chunk
    }

    /// The output from `from` on. If that is over `budget`: its start, and more of its end, where
    /// failures are.
    pub fn start_and_end(&self, from: u64, budget: usize) -> String {
        let mut first = self.read(from, budget);
        let has_start = first.start == from;
        if has_start && first.end() >= self.len() {
            return String::from_utf8_lossy(&first.bytes).into_owned();
        }
        let room = budget.saturating_sub(NOTE_ROOM);
        first.bytes.truncate(if has_start { room / 4 } else { 0 });
        let head = trim_ragged_end(&first.bytes);
        let gap_start = from + head.len() as u64;

        let tail_start = self.len().saturating_sub((room - head.len()) as u64);
        let last = self.read(tail_start.max(gap_start), room);
        let skipped = ragged_start_length(&last.bytes);
        let gap_length = last.start + skipped as u64 - gap_start;
        let tail = String::from_utf8_lossy(&last.bytes[skipped..]);
        format!(
            "{}[… {gap_length} bytes left out; shell_poll id={} offset={gap_start} …]\n{tail}",
            on_its_own_lines(head),
            self.output.id
        )
    }

    /// Up to `budget` of the output from `offset` on.
    pub fn page(&self, offset: u64, budget: usize) -> Page {
        let mut chunk = self.read(offset, budget);
        let mut text = match chunk.start.saturating_sub(offset) {
            0 => String::new(),
            lost => format!("[… {lost} bytes from here on were not kept …]\n"),
        };
        let skipped = split_character_length(&chunk.bytes);
        if chunk.end() >= self.len() && text.len() + chunk.bytes.len() <= budget {
            text += &String::from_utf8_lossy(&chunk.bytes[skipped..]);
            return Page {
                text,
                next_offset: None,
            };
        }
        // A page has at least one character, so that paging ends.
        let room = budget.saturating_sub(NOTE_ROOM + text.len());
        chunk.bytes.truncate(room.max(skipped + LONGEST_CHARACTER));
        let shown = trim_ragged_end(&chunk.bytes[skipped..]);
        let next = chunk.start + (skipped + shown.len()) as u64;
        text += &on_its_own_lines(shown);
        text += &format!(
            "[… {} more bytes; shell_poll id={} offset={next} …]",
            self.len() - next,
            self.output.id
        );
        Page {
            text,
            next_offset: Some(next),
        }
    }
}

/// `bytes` up to its last line end if that is near, else up to its last whole character.
fn trim_ragged_end(bytes: &[u8]) -> &str {
    let text = bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid());
    match text.rfind('\n') {
        Some(end) if end >= text.len() / 2 => &text[..=end],
        _ => text,
    }
}

/// How much of `bytes` to skip to reach a line start if that is near, else a whole character.
fn ragged_start_length(bytes: &[u8]) -> usize {
    match memchr::memchr(b'\n', &bytes[..bytes.len() / 2]) {
        Some(end) => end + 1,
        None => split_character_length(bytes),
    }
}

/// How many of the first `bytes` are the rest of a character that began before them.
fn split_character_length(bytes: &[u8]) -> usize {
    bytes
        .iter()
        .take_while(|byte| **byte & 0xc0 == 0x80)
        .count()
}

fn on_its_own_lines(text: &str) -> String {
    if text.is_empty() || text.ends_with('\n') {
        text.to_owned()
    } else {
        format!("{text}\n")
    }
}
