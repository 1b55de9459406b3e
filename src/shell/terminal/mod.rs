//! The terminal emulator: bytes in; a transcript, a screen and answers to queries out.
//!
//! `emulator` decodes the bytes, and splits them into text and escape sequences. `controls` applies
//! those to the `transcript`, or hands over to `vt100` while a full-screen program runs. For a
//! console that sends repaints, the `grid` gives the text in the transcript's place.
//!
//! Text is *open* while the cursor can still reach it, and *settled* once it can no longer change.
//!
//! There is no I/O here, no thread and no lock. No result depends on how the bytes are split.

mod controls;
mod emulator;
mod grid;
mod line;
mod screen;
mod transcript;

pub use self::controls::CursorKeys;
pub use self::emulator::Terminal;
pub use self::screen::{COLUMNS, ROWS};
