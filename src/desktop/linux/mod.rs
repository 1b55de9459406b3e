//! The desktop on Linux: X11 or Wayland for the screen, its windows and input, and AT-SPI over
//! D-Bus for accessibility trees.
//!
//! All are spoken directly, since xcap and enigo would make the binary need desktop libraries to
//! build or start. `connector.rs` is the way in. It finds the owner's desktop or keeps a private
//! one (`private_display.rs`), and gives each job a `Screen`. That hands over to `wayland/`, or to
//! the X11 files here, which borrow the job's connection (`connection.rs`). Only the private
//! display starts threads.

mod atspi;
mod authority;
mod bus;
mod connection;
mod connector;
mod focus_keeper;
mod input;
mod key_delivery;
mod keyboard;
mod launcher;
mod layout;
mod placement;
mod private_display;
mod screen;
mod session;
mod table;
mod tree;
mod wayland;
mod windows;
mod x11_screen;

pub use self::connector::Connector;
pub use self::launcher::Launcher;
pub use self::screen::Screen;
pub use self::tree::{ElementHandle, Tree};
pub use self::wayland::print_frame;
