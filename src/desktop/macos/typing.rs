//! Text as key events. enigo would never let the key up, and would wait for all its events only after sending them.

use std::time::Duration;

use objc2_core_graphics::{CGEvent, CGEventFlags, CGEventTapLocation};

use crate::failure::{Result, failure};

/// macOS queues events, and what is queued cannot be stopped by a pause or a deadline.
const BETWEEN_RUNS: Duration = Duration::from_millis(20);

/// At most 20 UTF-16 units, as one press of a key.
pub fn type_run(run: &str) -> Result<()> {
    let units: Vec<u16> = run.encode_utf16().collect();
    let make = |is_down: bool| {
        CGEvent::new_keyboard_event(None, 0, is_down).ok_or_else(|| {
            failure!(
                Failed,
                "macOS made no key event. system_info names any missing permission."
            )
        })
    };
    for event in [make(true)?, make(false)?] {
        // SAFETY: the text is as long as the call is told, and is copied.
        unsafe {
            CGEvent::keyboard_set_unicode_string(Some(&event), units.len() as _, units.as_ptr())
        };
        CGEvent::set_flags(Some(&event), CGEventFlags::empty());
        CGEvent::post(CGEventTapLocation::HIDEventTap, Some(&event));
    }
    std::thread::sleep(BETWEEN_RUNS);
    Ok(())
}
