//! Finding the lines of a job's log that match a pattern.

use std::collections::VecDeque;

use regex::bytes::Regex;

use super::excerpt::OutputView;
use super::job::Job;
use crate::text;

const CONTEXT_LINES: usize = 2;
/// A longer line is shown only around its match.
const LINE_LIMIT: usize = 400;
const PIECE: usize = 1024 * 1024;

/// The matching lines of a log. Each run of lines starts with its offset.
#[derive(Default)]
pub struct LogMatches {
    pub text: String,
    /// How many lines match, shown or not.
    pub count: usize,
    /// Where the first match is that did not fit.
    pub next_offset: Option<u64>,
    /// How many bytes the log had dropped, which could not be searched.
    pub dropped: u64,
}

struct Search<'a> {
    pattern: &'a Regex,
    budget: usize,
    found: LogMatches,
    /// The latest lines that are not shown, with their offsets.
    before: VecDeque<(u64, Vec<u8>)>,
    /// How many more lines to show after the last match.
    after: usize,
    /// The offset after the last line that is shown.
    shown_to: Option<u64>,
}

impl Job {
    /// Searches the output from `offset` on. It counts as shown to no chat. This blocks.
    pub fn find(&self, pattern: &Regex, offset: u64, budget: usize) -> LogMatches {
        let view = OutputView::of(&self.output);
        let mut search = Search::new(pattern, budget);
        let mut from = offset;
        loop {
            let mut chunk = view.read(from, PIECE);
            if chunk.bytes.is_empty() {
                return search.found;
            }
            search.found.dropped += chunk.start.saturating_sub(from);
            if chunk.bytes.len() == PIECE
                && let Some(end) = memchr::memrchr(b'\n', &chunk.bytes)
            {
                chunk.bytes.truncate(end + 1);
            }
            search.take_lines(chunk.start, &chunk.bytes);
            from = chunk.end();
        }
    }
}

impl<'a> Search<'a> {
    fn new(pattern: &'a Regex, budget: usize) -> Self {
        Self {
            pattern,
            budget,
            found: LogMatches::default(),
            before: VecDeque::new(),
            after: 0,
            shown_to: None,
        }
    }

    fn take_lines(&mut self, mut offset: u64, lines: &[u8]) {
        for line in lines.split_inclusive(|byte| *byte == b'\n') {
            self.take_line(offset, line);
            offset += line.len() as u64;
        }
    }

    fn take_line(&mut self, offset: u64, line: &[u8]) {
        let is_match = self.pattern.is_match(without_line_end(line));
        self.found.count += usize::from(is_match);
        if self.found.next_offset.is_some() {
            return;
        }
        if is_match {
            self.show_match(offset, line);
        } else if self.after > 0 && self.show(&[(offset, line.to_vec())]) {
            self.after -= 1;
        } else {
            self.after = 0;
            self.before.push_back((offset, line.to_vec()));
            if self.before.len() > CONTEXT_LINES {
                self.before.pop_front();
            }
        }
    }

    fn show_match(&mut self, offset: u64, line: &[u8]) {
        let mut lines: Vec<_> = self.before.drain(..).collect();
        lines.push((offset, line.to_vec()));
        self.after = CONTEXT_LINES;
        if self.show(&lines) {
            return;
        }
        if self.found.text.is_empty() {
            // A page has at least one match, so that paging ends.
            let shown = format!("[offset={offset}]\n{}\n", self.excerpt(line));
            self.found.text = text::clip(&shown, self.budget.max(100)).into_owned();
            self.after = 0;
        } else {
            self.found.next_offset = Some(offset);
        }
    }

    /// Adds all of `lines` if they fit, and gives whether they did.
    fn show(&mut self, lines: &[(u64, Vec<u8>)]) -> bool {
        let mut shown = String::new();
        let mut shown_to = self.shown_to;
        for (offset, line) in lines {
            if shown_to != Some(*offset) {
                shown += &format!("[offset={offset}]\n");
            }
            shown += &self.excerpt(line);
            shown.push('\n');
            shown_to = Some(offset + line.len() as u64);
        }
        let fits = self.found.text.len() + shown.len() <= self.budget;
        if fits {
            self.found.text += &shown;
            self.shown_to = shown_to;
        }
        fits
    }

    fn excerpt(&self, line: &[u8]) -> String {
        let line = without_line_end(line);
        let whole = String::from_utf8_lossy(line);
        if whole.len() <= LINE_LIMIT {
            return whole.into_owned();
        }
        let match_start = self.pattern.find(line).map_or(0, |found| found.start());
        let start = whole.floor_char_boundary(match_start.saturating_sub(LINE_LIMIT / 4));
        let ellipsis = if start > 0 { "…" } else { "" };
        format!("{ellipsis}{}", text::clip(&whole[start..], LINE_LIMIT))
    }
}

fn without_line_end(line: &[u8]) -> &[u8] {
    line.strip_suffix(b"\n").unwrap_or(line)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn find(pattern: &str, log: &str, budget: usize) -> LogMatches {
        let pattern = Regex::new(pattern).unwrap();
        let mut search = Search::new(&pattern, budget);
        search.take_lines(0, log.as_bytes());
        search.found
    }

    #[test]
    fn near_matches_share_their_context() {
        let found = find("^x$", "a\nb\nc\nx\nd\nx\ne\nf\ng\nh\ni\nx", 999);
        assert_eq!(
            found.text,
            "[offset=2]\nb\nc\nx\nd\nx\ne\nf\n[offset=18]\nh\ni\nx\n"
        );
        assert_eq!((found.count, found.next_offset), (3, None));
    }

    #[test]
    fn matches_past_the_budget_are_counted() {
        let found = find("x", &"x\n".repeat(10), 15);
        assert_eq!(found.text, "[offset=0]\nx\nx\n");
        assert_eq!((found.count, found.next_offset), (10, Some(4)));
    }

    #[test]
    fn a_long_line_is_shown_around_its_match() {
        let found = find("needle", &format!("{0}needle{0}", "界".repeat(9000)), 999);
        assert!(found.text.contains("界needle界"), "{}", found.text);
    }
}
