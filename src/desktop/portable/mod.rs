//! What macOS and Windows share: capture through xcap, and input through enigo.
//!
//! Each of those systems calls in here, and this folder knows only their `Screen`.
//! Where their input differs, they implement [`InputQuirks`].

mod connector;
mod displays;
mod input;

pub use self::connector::Connector;
pub use self::displays::{displays, grab};
pub use self::input::{EnigoInput, InputQuirks, KeyCode};
