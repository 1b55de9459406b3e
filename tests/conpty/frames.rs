//! Turning what programs print into frames: the rows that were touched, as they look now.

use std::fmt::Write;
use std::num::NonZeroU16;

pub struct Painter {
    screen: vt100::Parser,
    /// Each row's text, and whether it has changed since the last frame.
    rows: Vec<(String, bool)>,
    /// What had to be painted early, since it was about to scroll out of view.
    early: String,
}

impl Painter {
    pub fn new(rows: NonZeroU16, columns: NonZeroU16) -> Self {
        let blank = vec![(String::new(), false); rows.get().into()];
        Self {
            screen: vt100::Parser::new(rows, columns, 0),
            rows: blank,
            early: String::new(),
        }
    }

    pub fn feed(&mut self, bytes: &[u8]) {
        for piece in bytes.chunk_by(|first, next| *first != b'\n' && !b"\x1b\r\n".contains(next)) {
            let last = self.rows.len();
            if piece == b"\n" && usize::from(self.screen.screen().cursor_position().0) + 1 == last {
                self.early = format!("{}\x1b[{last};1H\n", self.frame());
                self.rows.remove(0);
                self.rows.push((String::new(), false));
            }
            self.screen.process(piece);
            for (now, (before, is_dirty)) in
                self.screen.screen().rows(0, u16::MAX).zip(&mut self.rows)
            {
                *is_dirty |= now != *before;
                *before = now;
            }
        }
    }

    pub fn frame(&mut self) -> String {
        let mut frame = std::mem::take(&mut self.early);
        for (index, (text, is_dirty)) in self.rows.iter_mut().enumerate() {
            if std::mem::take(is_dirty) {
                let _ = write!(frame, "\x1b[{};1H\x1b[K{text}", index + 1);
            }
        }
        let (row, column) = self.screen.screen().cursor_position();
        frame + &format!("\x1b[{};{}H", row + 1, column + 1)
    }
}
