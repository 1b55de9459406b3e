//! The owner's desktop: screen captures, accessibility trees, mouse and keyboard input, windows,
//! the clipboard, and starting programs.
//!
//! A tool calls [`Desktop`] (`api.rs`), which queues a job for the desktop's thread (`worker.rs`).
//! There the tool's closure gets a [`DesktopSession`], whose methods check the call's permit and
//! hand over to `capture.rs`, `outline.rs`, `input.rs` or `arrange.rs`. Those are the same on every
//! system. What differs is behind the traits in `backend.rs`, which `linux/`, `macos/` and
//! `windows/` implement; the last two share `portable/`.
//!
//! One thread runs all jobs in turn, so batches of input never interleave. It also owns what each
//! chat knows of the desktop (`job.rs`), which therefore needs no lock. Each job asks the
//! system's `Connector` for its screen, so a display that appears or restarts is picked up. The
//! clipboard is handled by child processes.

mod api;
mod arrange;
mod backend;
mod batch;
mod capture;
mod clipboard;
mod element;
mod focus;
mod geometry;
mod input;
mod input_guard;
mod job;
mod keys;
mod launch;
mod locate;
mod outline;
mod permits;
mod picture;
mod plan;
mod references;
mod session;
mod view;
mod wait;
mod window;
mod worker;

#[cfg_attr(target_os = "linux", path = "linux/mod.rs")]
#[cfg_attr(target_os = "macos", path = "macos/mod.rs")]
#[cfg_attr(windows, path = "windows/mod.rs")]
mod platform;
#[cfg(not(target_os = "linux"))]
mod portable;

pub use self::api::Desktop;
pub use self::batch::{Batch, Button, Gesture, Target};
pub use self::capture::Capture;
pub use self::clipboard::{CLIPBOARD_LIMIT, hold_clipboard, print_clipboard};
pub use self::geometry::{Point, Rect};
pub use self::keys::Key;
pub use self::launch::{AppCommand, Started, session_variables};
#[cfg(target_os = "linux")]
pub use self::platform::print_frame;
#[cfg(target_os = "macos")]
pub use self::platform::print_layout;
pub use self::session::DesktopSession;
pub use self::view::Subject;
pub use self::window::{Window, WindowAction, WindowId, WindowState};
