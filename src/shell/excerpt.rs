//! Choosing what to show of a job's output: what is new, within a budget, with the call that gets the rest.

use super::job::{Job, JobRecord};

/// Room for one note about what was left out.
const NOTE_ROOM: usize = 80;

/// How far a chat has read.
#[derive(Clone, Default)]
pub struct Seen {
    settled: u64,
    /// The text after `settled` as it was shown. It may have been redrawn since.
    open: String,
}

impl Job {
    pub fn output_length(&self) -> u64 {
        OutputView::of(self).len()
    }

    /// The screen of a full-screen program, or else the end of the output. It counts as shown to no chat.
    pub fn latest_output(&self, budget: usize) -> String {
        let view = OutputView::of(self);
        view.screen.clone().unwrap_or_else(|| {
            view.page(view.len().saturating_sub(budget as u64), budget)
                .0
        })
    }
}

impl Seen {
    pub fn up_to(offset: u64) -> Self {
        Self {
            settled: offset,
            open: String::new(),
        }
    }
}

/// A job at one moment.
pub struct OutputView<'a> {
    job: &'a Job,
    settled: u64,
    open: String,
    pub screen: Option<String>,
    pub record: JobRecord,
    pub log_fault: Option<String>,
}

impl<'a> OutputView<'a> {
    pub fn of(job: &'a Job) -> Self {
        let state = job.state.lock();
        let (settled, open, screen) = (
            state.log.len(),
            state.terminal.open_text(),
            state.terminal.screen(),
        );
        Self {
            job,
            settled,
            open,
            screen,
            record: state.record.clone(),
            log_fault: state.log.fault.clone(),
        }
    }

    pub fn len(&self) -> u64 {
        self.settled + self.open.len() as u64
    }

    pub fn settled(&self) -> u64 {
        self.settled
    }

    pub fn seen(&self) -> Seen {
        Seen {
            settled: self.settled,
            open: self.open.clone(),
        }
    }

    /// Where the news starts: after what was shown, or at the first line that has been redrawn since.
    pub fn first_unseen(&self, seen: &Seen) -> u64 {
        let (start, now) = self.read(seen.settled, seen.open.len());
        if start > seen.settled {
            return seen.settled;
        }
        let same = now
            .iter()
            .zip(seen.open.as_bytes())
            .take_while(|(new, old)| new == old)
            .count();
        let line_start = || memchr::memrchr(b'\n', &now[..same]).map_or(0, |end| end + 1);
        start
            + if same == seen.open.len() {
                same
            } else {
                line_start()
            } as u64
    }

    /// As [`super::log::Log::read`], going on into the text that may still change.
    pub fn read(&self, from: u64, limit: usize) -> (u64, Vec<u8>) {
        let (start, mut bytes) = if from < self.settled {
            self.job.state.lock().log.read(from, limit)
        } else {
            (from, Vec::new())
        };
        bytes.truncate(usize::try_from(self.settled.saturating_sub(start)).unwrap_or(usize::MAX));
        let in_open = (start + bytes.len() as u64).checked_sub(self.settled);
        if let Some(rest) =
            in_open.and_then(|offset| self.open.as_bytes().get(usize::try_from(offset).ok()?..))
        {
            bytes.extend_from_slice(&rest[..rest.len().min(limit - bytes.len())]);
        }
        (start, bytes)
    }

    /// The output from `from` on. If that is over `budget`: its start, and more of its end, where failures are.
    pub fn start_and_end(&self, from: u64, budget: usize) -> String {
        let (start, mut head) = self.read(from, budget);
        if start == from && start + head.len() as u64 >= self.len() {
            return String::from_utf8_lossy(&head).into_owned();
        }
        let room = budget.saturating_sub(NOTE_ROOM);
        head.truncate(if start == from { room / 4 } else { 0 });
        let head = whole_start(&head);
        let gap = from + head.len() as u64;
        let (tail_start, tail) = self.read(
            self.len()
                .saturating_sub((room - head.len()) as u64)
                .max(gap),
            room,
        );
        let skipped = cut_start(&tail);
        let note = format!(
            "[… {} bytes left out; shell_poll id={} offset={gap} …]",
            tail_start + skipped as u64 - gap,
            self.job.id
        );
        format!(
            "{}{note}\n{}",
            on_its_own_lines(head),
            String::from_utf8_lossy(&tail[skipped..])
        )
    }

    /// Up to `budget` of the output from `offset` on, and the offset of the next page, if there is one.
    pub fn page(&self, offset: u64, budget: usize) -> (String, Option<u64>) {
        let (start, mut bytes) = self.read(offset, budget);
        let mut page = String::new();
        if start > offset {
            page = format!(
                "[… {} bytes from here on were not kept …]\n",
                start - offset
            );
        }
        let skipped = bytes
            .iter()
            .take_while(|byte| is_continuation(**byte))
            .count();
        if start + bytes.len() as u64 >= self.len() && page.len() + bytes.len() <= budget {
            return (page + &String::from_utf8_lossy(&bytes[skipped..]), None);
        }
        bytes.truncate(
            budget
                .saturating_sub(NOTE_ROOM + page.len())
                .max(skipped + 4),
        );
        let shown = whole_start(&bytes[skipped..]);
        let next = start + (skipped + shown.len()) as u64;
        let note = format!(
            "[… {} more bytes; shell_poll id={} offset={next} …]",
            self.len() - next,
            self.job.id
        );
        (
            format!("{page}{}{note}", on_its_own_lines(shown)),
            Some(next),
        )
    }
}

/// `bytes` up to its last line end if that is near, else up to its last whole character.
fn whole_start(bytes: &[u8]) -> &str {
    let text = bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid());
    text.rfind('\n')
        .filter(|end| *end >= text.len() / 2)
        .map_or(text, |end| &text[..=end])
}

/// How much of `bytes` to skip to reach a line start if that is near, else a whole character.
fn cut_start(bytes: &[u8]) -> usize {
    let line_start = memchr::memchr(b'\n', &bytes[..bytes.len() / 2]).map(|end| end + 1);
    line_start.unwrap_or_else(|| {
        bytes
            .iter()
            .take_while(|byte| is_continuation(**byte))
            .count()
    })
}

fn is_continuation(byte: u8) -> bool {
    byte & 0xc0 == 0x80
}

fn on_its_own_lines(text: &str) -> String {
    if text.is_empty() || text.ends_with('\n') {
        text.to_owned()
    } else {
        format!("{text}\n")
    }
}
