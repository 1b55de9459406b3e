//! The desktop on Windows: Win32 for windows, UI Automation for accessibility trees, and xcap and
//! enigo (`portable/`) for captures and input.
//!
//! `screen.rs` is the way in. Windows often drops input or gives a black capture without reporting
//! an error, so `access.rs` checks for those cases first. Nothing here starts a thread.

#![allow(unsafe_code)]

mod access;
mod input;
mod launcher;
mod screen;
mod tree;
mod window_actions;
mod windows;

pub use self::launcher::Launcher;
pub use self::screen::Screen;
pub use self::tree::{ElementHandle, Tree};
pub use super::portable::Connector;
