//! The desktop on Linux: X11 for the screen, its windows and input, and AT-SPI over D-Bus for
//! accessibility trees. Wayland is refused.
//!
//! Both are spoken directly, since xcap and enigo would make the binary need desktop libraries to
//! build or start. `screen.rs` is the way in. It owns the job's X connection (`connection.rs`),
//! which the other files borrow. Nothing here starts a thread.

mod bus;
mod connection;
mod input;
mod key_delivery;
mod keyboard;
mod launcher;
mod layout;
mod screen;
mod session;
mod tree;
mod windows;

pub use self::launcher::Launcher;
pub use self::screen::Screen;
pub use self::tree::{ElementHandle, Tree};
