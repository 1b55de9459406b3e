//! What each control character and escape sequence does to the transcript, and the answers to
//! terminal queries.

use std::fmt::Write;

use super::screen::{COLUMNS, Cursor, ROWS, new_screen};
use super::transcript::Transcript;

/// A file full of queries must not flood the input of whatever reads next.
const ANSWER_LIMIT: usize = 1024;
/// The private mode in which the arrow keys have their other form.
const APPLICATION_CURSOR_MODE: u16 = 1;
/// The private modes that switch to the alternate screen.
const ALTERNATE_SCREEN_MODES: [u16; 3] = [47, 1047, 1049];

/// Which of their two forms the program wants the arrow keys in.
#[derive(Clone, Copy)]
pub enum CursorKeys {
    Normal,
    Application,
}

/// The state that control characters and escape sequences act on.
pub struct Controls {
    pub transcript: Transcript,
    /// Present while a full-screen program runs. The transcript stands still meanwhile.
    pub screen: Option<Box<vt100::Parser>>,
    pub answers: String,
    pub cursor_keys: CursorKeys,
    /// A whole sequence has been read, so the parser is back among plain text.
    pub sequence_ended: bool,
    saved_cursor: Cursor,
    /// The first row below the scrolling region, where programs such as apt keep a status bar.
    status_row: Option<usize>,
    in_status_bar: bool,
    /// The cursor was last placed by its coordinates, as `clear` does, and not by steps, as a
    /// progress display does.
    moved_by_coordinates: bool,
    last_printed: char,
}

impl Controls {
    pub fn new() -> Self {
        Self {
            transcript: Transcript::new(),
            screen: None,
            answers: String::new(),
            cursor_keys: CursorKeys::Normal,
            sequence_ended: false,
            saved_cursor: Cursor::default(),
            status_row: None,
            in_status_bar: false,
            moved_by_coordinates: false,
            last_printed: ' ',
        }
    }

    /// `text` has no control characters.
    pub fn write(&mut self, text: &str) {
        if self.is_transcribing()
            && let Some(last) = text.chars().next_back()
        {
            self.last_printed = last;
            self.transcript.write(text);
        }
    }

    fn is_transcribing(&self) -> bool {
        self.screen.is_none() && !self.in_status_bar
    }

    fn answer(&mut self, answer: std::fmt::Arguments<'_>) {
        if self.answers.len() < ANSWER_LIMIT {
            // Writing to a string cannot fail.
            let _ = self.answers.write_fmt(answer);
        }
    }

    fn cursor(&self) -> Cursor {
        let Some(parser) = &self.screen else {
            return self.transcript.cursor();
        };
        let (row, column) = parser.screen().cursor_position();
        Cursor {
            row: row.into(),
            column: column.into(),
        }
    }

    fn set_mode(&mut self, mode: u16) {
        if mode == APPLICATION_CURSOR_MODE {
            self.cursor_keys = CursorKeys::Application;
        } else if ALTERNATE_SCREEN_MODES.contains(&mode) {
            self.screen.get_or_insert_with(new_screen);
        }
    }

    fn reset_mode(&mut self, mode: u16) {
        if mode == APPLICATION_CURSOR_MODE {
            self.cursor_keys = CursorKeys::Normal;
        } else if ALTERNATE_SCREEN_MODES.contains(&mode) {
            self.screen = None;
        }
    }

    fn restore_cursor(&mut self) {
        self.in_status_bar = false;
        let Cursor { row, column } = self.saved_cursor;
        self.transcript.move_to(row, column);
    }

    fn place_cursor(&mut self, row: usize, column: usize) {
        self.in_status_bar = self.status_row.is_some_and(|status_row| row >= status_row);
        if !self.in_status_bar {
            self.moved_by_coordinates = true;
            self.transcript.move_to(row, column);
        }
    }

    /// Applies the sequence `ESC [ first ; second action`. A number that was left out is 0.
    fn edit(&mut self, action: char, first: usize, second: usize) {
        let count = first.max(1);
        let Cursor { row, column } = self.transcript.cursor();
        let is_at_home = self.moved_by_coordinates && row == 0 && column == 0;
        let transcript = &mut self.transcript;
        match (action, first) {
            // These can leave the status bar, in which all else is ignored.
            ('H' | 'f', _) => self.place_cursor(count - 1, second.clamp(1, COLUMNS) - 1),
            ('u', _) => self.restore_cursor(),
            _ if self.in_status_bar => {}

            // Up, down, right and left; down to a line's start; to a column; to a row.
            ('A' | 'F', _) => {
                self.moved_by_coordinates = false;
                let column = if action == 'A' { column } else { 0 };
                transcript.move_to(row.saturating_sub(count), column);
            }
            ('B' | 'e', _) => transcript.move_to(row + count, column),
            ('C' | 'a', _) => {
                let rightmost = column.max(COLUMNS - 1);
                transcript.move_to(row, (column + count).min(rightmost));
            }
            ('D', _) => transcript.move_to(row, column.saturating_sub(count)),
            ('E', _) => transcript.move_to(row + count, 0),
            ('G' | '`', _) => transcript.move_to(row, count.min(COLUMNS) - 1),
            ('d', _) => transcript.move_to(count - 1, column),

            // Erase in the screen, and in the line.
            ('J', 2) => transcript.clear_screen(),
            ('J', 0) if is_at_home => transcript.clear_screen(),
            ('J', 0) => transcript.erase_below(),
            ('K', 0) => transcript.erase_to_line_end(),
            ('K', 1) => transcript.splice_columns(0, column + 1, column + 1),
            ('K', 2) => transcript.splice_columns(0, usize::MAX, 0),

            // Insert, delete and blank characters; insert and delete lines.
            ('@', _) => transcript.splice_columns(column, 0, count),
            ('P', _) => transcript.splice_columns(column, count, 0),
            ('X', _) => transcript.splice_columns(column, count, count),
            ('L', _) => transcript.insert_lines(count),
            ('M', _) => transcript.delete_lines(count),

            // Repeat a character; set the scrolling region; save the cursor.
            ('b', _) => transcript.write(&self.last_printed.to_string().repeat(count.min(COLUMNS))),
            ('r', _) => self.status_row = (1..ROWS).contains(&second).then_some(second),
            ('s', _) => self.saved_cursor = Cursor { row, column },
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
            _ if !self.is_transcribing() => {}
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
            for mode in numbers {
                if action == 'h' {
                    self.set_mode(mode);
                } else {
                    self.reset_mode(mode);
                }
            }
            return;
        }
        let first = numbers.next().unwrap_or(0);
        let second = numbers.next().unwrap_or(0);
        match (intermediates, action, first) {
            // Colours and styles.
            (_, 'm', _) => {}
            // Queries: the status, the cursor, the kind of terminal, its version, and its size.
            (b"", 'n', 5) => self.answer(format_args!("\x1b[0n")),
            (b"", 'n', 6) => {
                let Cursor { row, column } = self.cursor();
                let column = column.min(COLUMNS - 1);
                self.answer(format_args!("\x1b[{};{}R", row + 1, column + 1));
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
            // Save and restore the cursor; a line up; a line down; reset the terminal.
            b'7' => self.edit('s', 0, 0),
            b'8' => self.restore_cursor(),
            b'M' => self.edit('A', 1, 0),
            b'D' | b'E' => self.transcript.new_line(),
            b'c' => self.transcript.clear_screen(),
            _ => {}
        }
    }

    fn osc_dispatch(&mut self, parameters: &[&[u8]], bell_terminated: bool) {
        self.sequence_ended = bell_terminated;
        match parameters {
            // Queries for the colours of the text and of the background.
            [b"10", b"?"] => self.answer(format_args!("\x1b]10;rgb:ffff/ffff/ffff\x1b\\")),
            [b"11", b"?"] => self.answer(format_args!("\x1b]11;rgb:0000/0000/0000\x1b\\")),
            _ => {}
        }
    }

    fn terminated(&self) -> bool {
        self.sequence_ended
    }
}
