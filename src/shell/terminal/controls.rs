//! What each control character and escape sequence does to the transcript, and the answers to terminal queries.

use std::fmt::Write;

use super::transcript::Transcript;
use super::{COLUMNS, ROWS};

/// A file full of queries must not flood the input of whatever reads next.
const ANSWER_LIMIT: usize = 1024;

pub struct Controls {
    pub transcript: Transcript,
    /// Present while a full-screen program runs. The transcript stands still meanwhile.
    pub screen: Option<Box<vt100::Parser>>,
    pub answers: String,
    pub application_cursor: bool,
    /// A whole sequence has been read, so the parser is back among plain text.
    pub sequence_ended: bool,
    saved_cursor: (usize, usize),
    /// The first row below the scrolling region, where programs such as apt keep a status bar.
    status_row: usize,
    in_status_bar: bool,
    /// The cursor was last placed by its coordinates, as `clear` does, and not by steps, as a progress display does.
    addressed: bool,
    last_printed: char,
}

impl Controls {
    pub fn new() -> Self {
        Self {
            transcript: Transcript::new(),
            screen: None,
            answers: String::new(),
            application_cursor: false,
            sequence_ended: false,
            saved_cursor: (0, 0),
            status_row: usize::MAX,
            in_status_bar: false,
            addressed: false,
            last_printed: ' ',
        }
    }

    /// `text` has no control characters.
    pub fn write(&mut self, text: &str) {
        if let Some(last) = text
            .chars()
            .next_back()
            .filter(|_| self.screen.is_none() && !self.in_status_bar)
        {
            self.last_printed = last;
            self.transcript.write(text);
        }
    }

    fn answer(&mut self, answer: std::fmt::Arguments<'_>) {
        if self.answers.len() < ANSWER_LIMIT {
            // Writing to a string cannot fail.
            let _ = self.answers.write_fmt(answer);
        }
    }

    fn cursor(&self) -> (usize, usize) {
        match &self.screen {
            Some(parser) => {
                let (row, column) = parser.screen().cursor_position();
                (row.into(), column.into())
            }
            None => self.transcript.cursor(),
        }
    }

    fn set_mode(&mut self, mode: u16, on: bool) {
        match (mode, on) {
            (1, _) => self.application_cursor = on,
            (47 | 1047 | 1049, true) => drop(self.screen.get_or_insert_with(super::new_screen)),
            (47 | 1047 | 1049, false) => self.screen = None,
            _ => {}
        }
    }

    fn restore_cursor(&mut self) {
        self.in_status_bar = false;
        self.transcript
            .move_to(self.saved_cursor.0, self.saved_cursor.1);
    }

    fn edit(&mut self, action: char, first: usize, second: usize) {
        let (count, (row, column)) = (first.max(1), self.transcript.cursor());
        let transcript = &mut self.transcript;
        match (action, first) {
            ('H' | 'f', _) if count > self.status_row => self.in_status_bar = true,
            ('H' | 'f', _) => {
                (self.addressed, self.in_status_bar) = (true, false);
                transcript.move_to(count - 1, second.clamp(1, COLUMNS) - 1);
            }
            ('u', _) => self.restore_cursor(),
            _ if self.in_status_bar => {}
            ('A' | 'F', _) => {
                self.addressed = false;
                transcript.move_to(
                    row.saturating_sub(count),
                    if action == 'A' { column } else { 0 },
                );
            }
            ('B' | 'e', _) => transcript.move_to(row + count, column),
            ('C' | 'a', _) => {
                transcript.move_to(row, (column + count).min(column.max(COLUMNS - 1)))
            }
            ('D', _) => transcript.move_to(row, column.saturating_sub(count)),
            ('E', _) => transcript.move_to(row + count, 0),
            ('G' | '`', _) => transcript.move_to(row, count.min(COLUMNS) - 1),
            ('d', _) => transcript.move_to(count - 1, column),
            // Clearing the screen does not unprint what was on it.
            ('J', 2) => transcript.turn_page(),
            ('J', 0) if self.addressed && (row, column) == (0, 0) => transcript.turn_page(),
            ('J', 0) => transcript.erase_below(),
            ('K', 0) => transcript.erase_to_line_end(),
            ('K', 1) => transcript.splice_columns(0, column + 1, column + 1),
            ('K', 2) => transcript.splice_columns(0, usize::MAX, 0),
            ('@', _) => transcript.splice_columns(column, 0, count),
            ('P', _) => transcript.splice_columns(column, count, 0),
            ('X', _) => transcript.splice_columns(column, count, count),
            ('L', _) => transcript.insert_lines(count),
            ('M', _) => transcript.delete_lines(count),
            ('b', _) => transcript.write(&self.last_printed.to_string().repeat(count.min(COLUMNS))),
            ('r', _) => {
                self.status_row = if (1..ROWS).contains(&second) {
                    second
                } else {
                    usize::MAX
                }
            }
            ('s', _) => self.saved_cursor = (row, column),
            _ => {}
        }
    }
}

impl vte::Perform for Controls {
    fn print(&mut self, character: char) {
        if !character.is_control() {
            self.write(character.encode_utf8(&mut [0; 4]));
        }
    }

    fn execute(&mut self, byte: u8) {
        match byte {
            _ if self.screen.is_some() || self.in_status_bar => {}
            b'\n' | 0x0b | 0x0c => self.transcript.new_line(),
            b'\r' => self.transcript.carriage_return(),
            b'\t' => self.transcript.tab(),
            0x08 => self.transcript.backspace(),
            _ => {}
        }
    }

    fn csi_dispatch(
        &mut self,
        parameters: &vte::Params,
        intermediates: &[u8],
        _ignore: bool,
        action: char,
    ) {
        self.sequence_ended = true;
        let mut numbers = parameters
            .iter()
            .filter_map(|parameter| parameter.first().copied());
        if let (b"?", 'h' | 'l') = (intermediates, action) {
            return numbers.for_each(|mode| self.set_mode(mode, action == 'h'));
        }
        let (first, second) = (numbers.next().unwrap_or(0), numbers.next().unwrap_or(0));
        match (intermediates, action, first) {
            (_, 'm', _) => {}
            (b"", 'n', 5) => self.answer(format_args!("\x1b[0n")),
            (b"", 'n', 6) => {
                let (row, column) = self.cursor();
                self.answer(format_args!(
                    "\x1b[{};{}R",
                    row + 1,
                    column.min(COLUMNS - 1) + 1
                ));
            }
            (b"", 'c', 0) => self.answer(format_args!("\x1b[?62;22c")),
            (b">", 'c', 0) => self.answer(format_args!("\x1b[>1;10;0c")),
            (b"", 't', 18) => self.answer(format_args!("\x1b[8;{ROWS};{COLUMNS}t")),
            (b"", ..) if self.screen.is_none() => self.edit(action, first.into(), second.into()),
            _ => {}
        }
    }

    fn esc_dispatch(&mut self, intermediates: &[u8], _ignore: bool, byte: u8) {
        self.sequence_ended = true;
        match byte {
            _ if self.screen.is_some() || !intermediates.is_empty() => {}
            b'7' => self.edit('s', 0, 0),
            b'8' => self.restore_cursor(),
            b'M' => self.edit('A', 1, 0),
            b'D' | b'E' => self.transcript.new_line(),
            b'c' => self.transcript.turn_page(),
            _ => {}
        }
    }

    fn osc_dispatch(&mut self, parameters: &[&[u8]], bell_terminated: bool) {
        self.sequence_ended = bell_terminated;
        match parameters {
            [b"10", b"?"] => self.answer(format_args!("\x1b]10;rgb:ffff/ffff/ffff\x1b\\")),
            [b"11", b"?"] => self.answer(format_args!("\x1b]11;rgb:0000/0000/0000\x1b\\")),
            _ => {}
        }
    }

    fn terminated(&self) -> bool {
        self.sequence_ended
    }
}
