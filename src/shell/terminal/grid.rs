//! The transcript of a console that sends pictures of its screen, as ConPTY does, and not its
//! programs' own bytes.
//!
//! Such a stream addresses real rows, which the lines of an ordinary transcript are not.

use vt100::capture::{BasicFormattedCaptureState, RowContents, basic_formatted_to_plain};

use super::screen::{COLUMNS, ROWS, cells};

/// A screen of cells, and the text that has scrolled off it.
pub struct Grid {
    parser: vt100::Parser<ScrolledOut>,
}

#[derive(Default)]
struct ScrolledOut {
    text: String,
}

impl vt100::Callbacks for ScrolledOut {
    fn on_scroll(&mut self, row: RowContents<'_>, alternate_screen: bool) {
        if alternate_screen {
            return;
        }
        // A row's line end is only written before the next row. So the row is written twice, to
        // learn whether it wraps.
        let mut twice = String::new();
        let mut state = BasicFormattedCaptureState::new();
        for _ in 0..2 {
            if row.write_formatted_basic(&mut twice, &mut state).is_err() {
                return;
            }
        }
        let plain: String = basic_formatted_to_plain(&twice).collect();
        match plain.split_once('\n') {
            Some((once, _)) => end_line(&mut self.text, once),
            None => self.text.push_str(&plain[..plain.len() / 2]),
        }
    }
}

impl Grid {
    pub fn new() -> Self {
        let callbacks = ScrolledOut::default();
        Self {
            parser: vt100::Parser::new_with_callbacks(cells(ROWS), cells(COLUMNS), 0, callbacks),
        }
    }

    pub fn feed(&mut self, text: &str) {
        self.parser.process(text.as_bytes());
    }

    pub fn settled(&mut self) -> &mut String {
        &mut self.parser.callbacks_mut().text
    }

    /// Down to the cursor, or to the last row with anything on it.
    pub fn open_text(&self) -> String {
        let screen = self.parser.screen();
        let rows: Vec<String> = screen.rows(0, u16::MAX).collect();
        let last_used = rows.iter().rposition(|row| !row.trim().is_empty());
        let last = last_used.unwrap_or(0).max(self.cursor_row());
        let mut text = String::new();
        for (number, row) in (0..).zip(&rows[..last]) {
            if screen.row_wrapped(number) {
                text.push_str(row);
            } else {
                end_line(&mut text, row);
            }
        }
        text + rows[last].trim_end()
    }

    pub fn cursor_line(&self) -> String {
        let mut rows = self.parser.screen().rows(0, u16::MAX);
        rows.nth(self.cursor_row()).unwrap_or_default()
    }

    fn cursor_row(&self) -> usize {
        let (row, _) = self.parser.screen().cursor_position();
        row.into()
    }
}

/// Adds the last row of a line to `text`, without the spaces that a repaint pads it with.
fn end_line(text: &mut String, row: &str) {
    text.push_str(row.trim_end());
    text.push('\n');
}
