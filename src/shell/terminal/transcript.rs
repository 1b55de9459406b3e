//! What a command printed, as a person would have seen it.
//!
//! The last screenful of lines stays open to cursor movement, so progress bars collapse. What scrolls out is final.

use std::collections::VecDeque;

use super::line::{self, Position};
use super::{COLUMNS, ROWS};

/// The start of a longer line becomes final, so that one endless line needs no more memory than many short ones.
const LINE_LIMIT: usize = 8 * 1024;

pub struct Transcript {
    /// Final text that the caller has not yet taken.
    pub settled: String,
    /// Never empty.
    lines: VecDeque<String>,
    row: usize,
    spot: Position,
    /// The cursor's line was drawn over, so spaces at its end only wipe out earlier text.
    redrawn: bool,
}

impl Transcript {
    pub fn new() -> Self {
        Self {
            settled: String::new(),
            lines: [String::new()].into(),
            row: 0,
            spot: Position::default(),
            redrawn: false,
        }
    }

    /// The text that may still change.
    pub fn open_text(&self) -> String {
        let last = self
            .lines
            .iter()
            .rposition(|line| !line.is_empty())
            .unwrap_or(0)
            .max(self.row);
        self.lines
            .range(..=last)
            .map(String::as_str)
            .collect::<Vec<_>>()
            .join("\n")
    }

    /// Makes everything final.
    pub fn settle(&mut self) {
        let settled = std::mem::take(&mut self.settled) + &self.open_text();
        *self = Self {
            settled,
            ..Self::new()
        };
    }

    /// As [`Self::settle`], so that what follows starts on a line of its own.
    pub fn turn_page(&mut self) {
        let open = self.open_text();
        if open.trim().is_empty() {
            *self = Self {
                settled: std::mem::take(&mut self.settled),
                ..Self::new()
            };
            return;
        }
        self.settle();
        if !open.ends_with('\n') {
            self.settled.push('\n');
        }
    }

    pub fn cursor_line(&self) -> &str {
        &self.lines[self.row]
    }

    pub fn cursor(&self) -> (usize, usize) {
        (self.row, line::column_of(self.cursor_line(), self.spot))
    }

    /// `text` has no control characters.
    pub fn write(&mut self, mut text: &str) {
        while let Some(first) = text.chars().next() {
            if self.spot.byte >= LINE_LIMIT {
                self.settle_up_to_cursor();
            }
            let line = &mut self.lines[self.row];
            let taken = if self.spot.byte == line.len() && self.spot.beyond == 0 {
                let taken = text.ceil_char_boundary(LINE_LIMIT - line.len());
                line.push_str(&text[..taken]);
                self.spot.byte += taken;
                taken
            } else {
                self.redrawn = true;
                self.spot = line::overwrite(line, self.spot, first);
                first.len_utf8()
            };
            text = &text[taken..];
        }
    }

    pub fn tab(&mut self) {
        if self.spot.byte == self.cursor_line().len() && self.spot.beyond == 0 {
            self.write("\t");
        } else {
            let (row, column) = self.cursor();
            self.move_to(row, line::advance(column, '\t'));
        }
    }

    pub fn backspace(&mut self) {
        if self.spot.beyond == 0
            && self.cursor_line()[..self.spot.byte].ends_with(|last: char| last.is_ascii_graphic())
        {
            self.spot.byte -= 1;
        } else {
            let (row, column) = self.cursor();
            self.move_to(row, column.saturating_sub(1));
        }
    }

    pub fn carriage_return(&mut self) {
        // A line editor forces a wrap with a space and a return, and means to go on from there.
        let before = &self.cursor_line()[..self.spot.byte];
        if before.len() > COLUMNS && before.ends_with(' ') && self.cursor().1 % COLUMNS == 1 {
            self.spot.byte -= 1;
        } else {
            self.spot = Position::default();
        }
    }

    pub fn new_line(&mut self) {
        if std::mem::take(&mut self.redrawn) {
            let line = &mut self.lines[self.row];
            line.truncate(line.trim_end_matches(' ').len());
        }
        self.spot = Position::default();
        if self.row + 1 < ROWS {
            self.row += 1;
            self.lines
                .resize(self.lines.len().max(self.row + 1), String::new());
        } else if let Some(mut oldest) = self.lines.pop_front() {
            self.settled.push_str(&oldest);
            self.settled.push('\n');
            oldest.clear();
            self.lines.push_back(oldest);
        }
    }

    pub fn move_to(&mut self, row: usize, column: usize) {
        self.row = row.min(ROWS - 1);
        self.lines
            .resize(self.lines.len().max(self.row + 1), String::new());
        let line = &mut self.lines[self.row];
        self.spot = line::seek(line, column);
        self.spot.beyond = self.spot.beyond.min(COLUMNS);
    }

    pub fn erase_to_line_end(&mut self) {
        self.lines[self.row].truncate(self.spot.byte);
    }

    /// Replaces the `removed` columns from `column` on with `blanks` spaces. The cursor stays.
    pub fn splice_columns(&mut self, column: usize, removed: usize, blanks: usize) {
        let (row, cursor) = self.cursor();
        let line = &mut self.lines[row];
        let start = line::seek(line, column).byte;
        let end = line::seek(line, column.saturating_add(removed)).byte;
        let blanks = if end == line.len() || line.len() >= LINE_LIMIT {
            0
        } else {
            blanks.min(COLUMNS)
        };
        line.replace_range(start..end, &" ".repeat(blanks));
        self.move_to(row, cursor);
    }

    pub fn erase_below(&mut self) {
        self.erase_to_line_end();
        self.lines.truncate(self.row + 1);
    }

    pub fn delete_lines(&mut self, count: usize) {
        self.lines
            .drain(self.row..self.lines.len().min(self.row + count));
        self.move_to(self.row, 0);
    }

    pub fn insert_lines(&mut self, count: usize) {
        (0..count.min(ROWS)).for_each(|_| self.lines.insert(self.row, String::new()));
        self.lines.truncate(ROWS);
        self.move_to(self.row, 0);
    }

    fn settle_up_to_cursor(&mut self) {
        for line in self.lines.drain(..self.row) {
            self.settled.push_str(&line);
            self.settled.push('\n');
        }
        self.settled.push_str(&self.lines[0][..self.spot.byte]);
        self.lines[0].drain(..self.spot.byte);
        (self.row, self.spot.byte) = (0, 0);
    }
}
