//! Turning what programs print into frames: the rows that were touched, as they look now.

use std::fmt::Write;
use std::num::NonZeroU16;

pub struct Painter {
    screen: vt100::Parser,
    /// Each row's text, and whether it has changed since the last frame.
    rows: Vec<(String, bool)>,
    /// The next frame so far. A row that is about to scroll out of view is painted early.
    painted: String,
}

impl Painter {
    pub fn new(rows: NonZeroU16, columns: NonZeroU16) -> Self {
        let blank = vec![(String::new(), false); rows.get().into()];
        Self {
            screen: vt100::Parser::new(rows, columns, 0),
            rows: blank,
            painted: String::new(),
        }
    }

    pub fn feed(&mut self, bytes: &[u8]) {
        for piece in bytes.chunk_by(|first, next| *first != b'\n' && !b"\x1b\r\n".contains(next)) {
            let last = self.rows.len();
            let before = self.cursor_row();
            if piece == b"\n" && before + 1 == last {
                self.paint();
                let _ = writeln!(self.painted, "\x1b[{last};1H");
                self.rows.remove(0);
                self.rows.push((String::new(), false));
            }
            self.screen.process(piece);
            // Looking at every row after every piece would be too slow for long output.
            let may_erase = piece.starts_with(b"\x1b") && piece.contains(&b'J');
            let after = self.cursor_row();
            let touched = if may_erase {
                0..=last - 1
            } else {
                before.min(after)..=before.max(after)
            };
            for row in touched {
                self.note_change(row);
            }
        }
    }

    pub fn frame(&mut self) -> String {
        self.paint();
        let (row, column) = self.screen.screen().cursor_position();
        std::mem::take(&mut self.painted) + &format!("\x1b[{};{}H", row + 1, column + 1)
    }

    fn cursor_row(&self) -> usize {
        self.screen.screen().cursor_position().0.into()
    }

    fn note_change(&mut self, row: usize) {
        let now = self
            .screen
            .screen()
            .contents_between(row as u16, 0, row as u16, u16::MAX);
        let (before, is_dirty) = &mut self.rows[row];
        *is_dirty |= now != *before;
        *before = now;
    }

    fn paint(&mut self) {
        for (index, (text, is_dirty)) in self.rows.iter_mut().enumerate() {
            if std::mem::take(is_dirty) {
                let _ = write!(self.painted, "\x1b[{};1H\x1b[K{text}", index + 1);
            }
        }
    }
}
