//! The transcript of a console that sends pictures of its screen, as ConPTY does, and not its programs' own bytes.
//!
//! Such a stream addresses real rows, which the lines of a [`super::transcript::Transcript`] are not.

use vt100::capture::{BasicFormattedCaptureState, RowContents, basic_formatted_to_plain};

use super::{COLUMNS, ROWS};

pub struct Grid(vt100::Parser<ScrolledOut>);

/// The text of the rows that have left the screen.
#[derive(Default)]
struct ScrolledOut(String);

impl vt100::Callbacks for ScrolledOut {
    fn on_scroll(&mut self, row: RowContents<'_>, alternate_screen: bool) {
        // A row's line end is written before the next, so it is written twice to learn whether it wraps.
        let (mut twice, mut state) = (String::new(), BasicFormattedCaptureState::new());
        if !alternate_screen
            && (0..2).all(|_| row.write_formatted_basic(&mut twice, &mut state).is_ok())
        {
            let plain: String = basic_formatted_to_plain(&twice).collect();
            match plain.split_once('\n') {
                Some((text, _)) => add_row(&mut self.0, text, false),
                None => add_row(&mut self.0, &plain[..plain.len() / 2], true),
            }
        }
    }
}

impl Grid {
    pub fn new() -> Self {
        Self(vt100::Parser::new_with_callbacks(
            super::cells(ROWS),
            super::cells(COLUMNS),
            0,
            ScrolledOut::default(),
        ))
    }

    pub fn feed(&mut self, text: &str) {
        self.0.process(text.as_bytes());
    }

    pub fn settled(&mut self) -> &mut String {
        &mut self.0.callbacks_mut().0
    }

    /// Down to the cursor, or to the last row with anything on it.
    pub fn open_text(&self) -> String {
        let screen = self.0.screen();
        let rows: Vec<String> = screen.rows(0, u16::MAX).collect();
        let last = rows
            .iter()
            .rposition(|row| !row.trim().is_empty())
            .unwrap_or(0)
            .max(screen.cursor_position().0.into());
        let mut text = String::new();
        (0..)
            .zip(&rows[..last])
            .for_each(|(number, row)| add_row(&mut text, row, screen.row_wrapped(number)));
        text + rows[last].trim_end()
    }

    pub fn cursor_line(&self) -> String {
        let screen = self.0.screen();
        screen
            .rows(0, u16::MAX)
            .nth(screen.cursor_position().0.into())
            .unwrap_or_default()
    }
}

/// A repaint pads rows with spaces.
fn add_row(text: &mut String, row: &str, is_wrapped: bool) {
    if is_wrapped {
        text.push_str(row)
    } else {
        text.extend([row.trim_end(), "\n"])
    }
}
