//! The desktop on macOS: the window server and the Accessibility API for windows and their trees,
//! and xcap and enigo (`portable/`) for captures and input.
//!
//! `screen.rs` is the way in. Without a permission, macOS drops input or captures only the
//! wallpaper and reports no error, so `access.rs` checks first. Nothing here starts a thread. The
//! keyboard's layout is read by a child process (`layout.rs`).

#![allow(unsafe_code)]

mod access;
mod handle;
mod input;
mod launcher;
mod layout;
mod pool;
mod power;
mod screen;
mod tree;
mod web_pages;
mod window_actions;
mod windows;

pub use self::handle::ElementHandle;
pub use self::launcher::Launcher;
pub use self::layout::print_layout;
pub use self::screen::Screen;
pub use self::tree::Tree;
pub use super::portable::Connector;
