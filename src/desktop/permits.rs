//! The checks of a permit for reads, which more than one effect allows.

use crate::failure::Result;
use crate::gate::{Effect, Permit};

/// For captures, window lists, accessibility trees and the clipboard's text.
pub fn require_sensitive_read(permit: &Permit) -> Result<()> {
    permit.require_any("a read of the desktop", allows_reading)
}

/// For one window, named by its id. An action on a window starts by finding it.
pub fn require_window_lookup(permit: &Permit) -> Result<()> {
    permit.require_any("a lookup of a window", |effect| {
        allows_reading(effect) || *effect == Effect::Arrange
    })
}

/// Input counts, since its result is a capture.
fn allows_reading(effect: &Effect) -> bool {
    matches!(effect, Effect::Sensitive(_) | Effect::Operate)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_permit_to_arrange_reads_only_the_window_it_acts_on() {
        let permit = Permit::for_tests(&[Effect::Arrange]);
        assert!(require_window_lookup(&permit).is_ok());
        assert!(require_sensitive_read(&permit).is_err());
    }
}
