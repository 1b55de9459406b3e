//! What macOS and Windows share: capture through xcap, and input through enigo.
//!
//! Each of those systems calls in here, and this folder knows neither. Where their input differs,
//! they implement [`InputQuirks`].

mod displays;
mod input;

pub use self::displays::{displays, grab};
pub use self::input::{EnigoInput, InputQuirks, KeyCode};
