//! What a command printed, as a person would have seen it.
//!
//! The last screenful of lines stays open to cursor movement, so progress bars collapse. What
//! scrolls out is final.

use std::collections::VecDeque;

use super::line::{self, Position};
use super::screen::{COLUMNS, Cursor, ROWS};

/// The start of a longer line becomes final, so that one endless line needs no more memory than
/// many short ones.
const LINE_LIMIT: usize = 8 * 1024;

/// Lines of text, with a cursor among the last screenful of them.
pub struct Transcript {
    /// Final text that the caller has not yet taken.
    pub settled: String,
    /// The open lines. There is always one for the cursor.
    lines: VecDeque<String>,
    /// The cursor's line, and its place in that line.
    row: usize,
    position: Position,
    /// The cursor's line was drawn over, so spaces at its end only wipe out earlier text.
    redrawn: bool,
}

impl Transcript {
    pub fn new() -> Self {
        Self {
            settled: String::new(),
            lines: [String::new()].into(),
            row: 0,
            position: Position::default(),
            redrawn: false,
        }
    }

    /// The text that may still change.
    pub fn open_text(&self) -> String {
        let last_used = self.lines.iter().rposition(|line| !line.is_empty());
        let last = last_used.unwrap_or(0).max(self.row);
        let lines: Vec<&str> = self.lines.range(..=last).map(String::as_str).collect();
        lines.join("\n")
    }

    /// Makes everything final.
    pub fn settle(&mut self) {
        let open = self.open_text();
        self.settled.push_str(&open);
        self.discard_open_lines();
    }

    /// What was on the screen stays in the transcript, and what follows starts on a new line.
    pub fn clear_screen(&mut self) {
        let open = self.open_text();
        if !open.trim().is_empty() {
            self.settled.push_str(&open);
            if !open.ends_with('\n') {
                self.settled.push('\n');
            }
        }
        self.discard_open_lines();
    }

    pub fn cursor_line(&self) -> &str {
        &self.lines[self.row]
    }

    pub fn cursor(&self) -> Cursor {
        Cursor {
            row: self.row,
            column: line::column_of(self.cursor_line(), self.position),
        }
    }

    /// `text` has no control characters.
    pub fn write(&mut self, mut text: &str) {
        while let Some(first) = text.chars().next() {
            if self.position.byte >= LINE_LIMIT {
                self.settle_up_to_cursor();
            }
            let line = &mut self.lines[self.row];
            let taken = if self.position.byte == line.len() && self.position.beyond == 0 {
                let taken = text.ceil_char_boundary(LINE_LIMIT - line.len());
                line.push_str(&text[..taken]);
                self.position.byte += taken;
                taken
            } else {
                self.redrawn = true;
                self.position = line::overwrite(line, self.position, first);
                first.len_utf8()
            };
            text = &text[taken..];
        }
    }

    pub fn tab(&mut self) {
        if self.position.byte == self.cursor_line().len() && self.position.beyond == 0 {
            self.write("\t");
        } else {
            let Cursor { row, column } = self.cursor();
            self.move_to(row, line::advance(column, '\t'));
        }
    }

    pub fn backspace(&mut self) {
        let before = &self.cursor_line()[..self.position.byte];
        let follows_ascii = before.ends_with(|last: char| last.is_ascii_graphic());
        if follows_ascii && self.position.beyond == 0 {
            self.position.byte -= 1;
        } else {
            let Cursor { row, column } = self.cursor();
            self.move_to(row, column.saturating_sub(1));
        }
    }

    pub fn carriage_return(&mut self) {
        // A line editor forces a wrap with a space and a return, and means to go on from there.
        let before = &self.cursor_line()[..self.position.byte];
        if before.len() > COLUMNS && before.ends_with(' ') && self.cursor().column % COLUMNS == 1 {
            self.position.byte -= 1;
        } else {
            self.position = Position::default();
        }
    }

    pub fn new_line(&mut self) {
        if std::mem::take(&mut self.redrawn) {
            let line = &mut self.lines[self.row];
            line.truncate(line.trim_end_matches(' ').len());
        }
        self.position = Position::default();
        if self.row + 1 < ROWS {
            self.row += 1;
            self.add_lines_up_to_cursor();
        } else if let Some(mut oldest) = self.lines.pop_front() {
            self.settled.push_str(&oldest);
            self.settled.push('\n');
            oldest.clear();
            self.lines.push_back(oldest);
        }
    }

    pub fn move_to(&mut self, row: usize, column: usize) {
        self.row = row.min(ROWS - 1);
        self.add_lines_up_to_cursor();
        let line = &mut self.lines[self.row];
        self.position = line::seek(line, column);
        self.position.beyond = self.position.beyond.min(COLUMNS);
    }

    pub fn erase_to_line_end(&mut self) {
        self.lines[self.row].truncate(self.position.byte);
    }

    /// Replaces the `removed` columns from `column` on with `blanks` spaces. The cursor stays.
    pub fn splice_columns(&mut self, column: usize, removed: usize, blanks: usize) {
        let cursor = self.cursor();
        let line = &mut self.lines[cursor.row];
        let start = line::seek(line, column).byte;
        let end = line::seek(line, column.saturating_add(removed)).byte;
        let blanks = if end == line.len() || line.len() >= LINE_LIMIT {
            0
        } else {
            blanks.min(COLUMNS)
        };
        line.replace_range(start..end, &" ".repeat(blanks));
        self.move_to(cursor.row, cursor.column);
    }

    pub fn erase_below(&mut self) {
        self.erase_to_line_end();
        self.lines.truncate(self.row + 1);
    }

    pub fn delete_lines(&mut self, count: usize) {
        let end = self.lines.len().min(self.row + count);
        self.lines.drain(self.row..end);
        self.move_to(self.row, 0);
    }

    pub fn insert_lines(&mut self, count: usize) {
        for _ in 0..count.min(ROWS) {
            self.lines.insert(self.row, String::new());
        }
        self.lines.truncate(ROWS);
        self.move_to(self.row, 0);
    }

    fn add_lines_up_to_cursor(&mut self) {
        if self.lines.len() <= self.row {
            self.lines.resize(self.row + 1, String::new());
        }
    }

    fn discard_open_lines(&mut self) {
        *self = Self {
            settled: std::mem::take(&mut self.settled),
            ..Self::new()
        };
    }

    fn settle_up_to_cursor(&mut self) {
        for line in self.lines.drain(..self.row) {
            self.settled.push_str(&line);
            self.settled.push('\n');
        }
        self.settled.push_str(&self.lines[0][..self.position.byte]);
        self.lines[0].drain(..self.position.byte);
        self.row = 0;
        self.position.byte = 0;
    }
}
