//! Where input on macOS needs more than enigo.

use std::time::Duration;

use enigo::{Coordinate, Enigo, Mouse};
use objc2_core_foundation::CFRetained;
use objc2_core_graphics::{CGEvent, CGEventFlags, CGEventTapLocation};

use super::access;
use super::layout::Layout;
use crate::desktop::backend::Direction;
use crate::desktop::geometry::Point;
use crate::desktop::keys::Key;
use crate::desktop::portable::{InputQuirks, KeyCode};
use crate::failure::{Result, fail};

/// macOS queues events, and what is queued cannot be stopped by a pause or a deadline.
const BETWEEN_KEY_PRESSES: Duration = Duration::from_millis(20);
/// The codes of F1 to F20.
const FUNCTION_KEYS: [u16; 20] = [
    122, 120, 99, 118, 96, 97, 98, 100, 101, 109, 103, 111, 105, 107, 113, 106, 64, 79, 80, 90,
];
/// It is where other keyboards have Insert.
const HELP_KEY: u16 = 114;

/// The quirks of input on macOS.
#[derive(Default)]
pub struct Quirks {
    layout: Layout,
}

impl InputQuirks for Quirks {
    /// enigo scrolls by lines here.
    const SCROLL_UNITS_PER_NOTCH: i32 = 3;

    /// The Accessibility permission covers every program, so only the lock screen is in the way.
    fn check_can_type(&self) -> Result<()> {
        access::check_unlocked()
    }

    /// A drag follows the distance that each event states, and enigo states it backwards for an
    /// absolute move.
    fn move_pointer(&self, enigo: &mut Enigo, point: Point) -> Result<()> {
        let (x, y) = enigo.location()?;
        Ok(enigo.move_mouse(point.x - x, point.y - y, Coordinate::Rel)?)
    }

    fn key_code(&self, key: Key) -> Result<Option<KeyCode>> {
        match key {
            Key::Insert => Ok(Some(KeyCode::unshifted(HELP_KEY))),
            Key::Function(number) => {
                let code = FUNCTION_KEYS.get(usize::from(number) - 1);
                Ok(code.copied().map(KeyCode::unshifted))
            }
            Key::Character(character) => self.layout.key_for(character),
            _ => Ok(None),
        }
    }

    /// Sends them as one press of a key. enigo would never let that key up, and would wait for all
    /// its events only after sending them.
    fn type_characters(&self, _enigo: &mut Enigo, characters: &str) -> Result<()> {
        let units: Vec<u16> = characters.encode_utf16().collect();
        let down = text_event(&units, Direction::Down)?;
        let up = text_event(&units, Direction::Up)?;
        CGEvent::post(CGEventTapLocation::HIDEventTap, Some(&down));
        CGEvent::post(CGEventTapLocation::HIDEventTap, Some(&up));
        std::thread::sleep(BETWEEN_KEY_PRESSES);
        Ok(())
    }
}

/// A key event without modifiers, which carries at most 20 UTF-16 units.
fn text_event(units: &[u16], direction: Direction) -> Result<CFRetained<CGEvent>> {
    let Some(event) = CGEvent::new_keyboard_event(None, 0, direction == Direction::Down) else {
        fail!(
            Failed,
            "macOS made no key event. system_info names any missing permission."
        );
    };
    // SAFETY: the text is as long as the call is told, and is copied.
    unsafe { CGEvent::keyboard_set_unicode_string(Some(&event), units.len() as _, units.as_ptr()) };
    CGEvent::set_flags(Some(&event), CGEventFlags::empty());
    Ok(event)
}
