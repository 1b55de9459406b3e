//! X11 and AT-SPI, spoken directly. xcap and enigo would make the binary need desktop libraries to build or start.

mod bus;
mod input;
mod keyboard;
mod screen;
mod session;
mod tree;
mod windows;

use std::path::{Path, PathBuf};
use std::process::Command;

pub use input::Input;
pub use screen::Screen;
pub use session::variables as session_variables;
pub use tree::{Handle, Tree};

pub const CHANNEL_ORDER: jpeg_encoder::ColorType = jpeg_encoder::ColorType::Bgra;
pub const BLANK_ADVICE: &str =
    "The screen may be locked or asleep, or the window has not been drawn yet.";

/// Here an application is a program on PATH.
pub fn application(_name: &Path, _is_visible: bool) -> Option<(PathBuf, Vec<String>)> {
    None
}

pub fn set_apart(command: &mut Command, _is_visible: bool) {
    crate::process::detach(command);
}
