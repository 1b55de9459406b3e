//! The size of every shell's screen, and places on it.

use std::num::NonZeroU16;

pub const COLUMNS: usize = 160;
pub const ROWS: usize = 50;

/// Where the cursor is, counted from 0.
#[derive(Clone, Copy, Default)]
pub struct Cursor {
    pub row: usize,
    pub column: usize,
}

/// A blank screen for a full-screen program.
pub fn new_screen() -> Box<vt100::Parser> {
    Box::new(vt100::Parser::new(cells(ROWS), cells(COLUMNS), 0))
}

/// A number of rows or columns, as `vt100` takes it.
pub fn cells(count: usize) -> NonZeroU16 {
    u16::try_from(count)
        .ok()
        .and_then(NonZeroU16::new)
        .unwrap_or(NonZeroU16::MIN)
}
