//! Where input on Windows needs more than enigo.

use std::time::Duration;

use enigo::{Enigo, Keyboard};
use windows_sys::Win32::Foundation::POINT;
use windows_sys::Win32::UI::Input::KeyboardAndMouse::{
    GetKeyboardLayout, MOUSEEVENTF_MOVE, VK_APPS, VK_F1, VK_INSERT, VK_SNAPSHOT, VkKeyScanExW,
    mouse_event,
};
use windows_sys::Win32::UI::WindowsAndMessaging::{
    GetSystemMetrics, GetWindowThreadProcessId, SM_SWAPBUTTON, SetCursorPos, WindowFromPoint,
};

use super::{access, windows};
use crate::desktop::batch::Button;
use crate::desktop::geometry::Point;
use crate::desktop::keys::Key;
use crate::desktop::portable::{InputQuirks, KeyCode};
use crate::failure::Result;

/// Windows 11's Notepad garbles text that comes faster.
const NOTEPAD_PAUSE: Duration = Duration::from_millis(20);

/// The quirks of input on Windows.
pub struct Quirks;

impl InputQuirks for Quirks {
    const SCROLL_UNITS_PER_NOTCH: i32 = 1;

    fn check_can_type(&self) -> Result<()> {
        access::check_not_elevated(windows::focused())
    }

    /// enigo reaches the main display only.
    fn move_pointer(&self, _enigo: &mut Enigo, point: Point) -> Result<()> {
        let Point { x, y } = point;
        // SAFETY: takes numbers only.
        let window_there = unsafe { WindowFromPoint(POINT { x, y }) };
        access::check_not_elevated(window_there)?;
        // SAFETY: both take numbers only. The caller checks where the pointer ends up.
        unsafe {
            SetCursorPos(x, y);
            // Some programs notice only a move that comes as input.
            mouse_event(MOUSEEVENTF_MOVE, 0, 0, 0, 0);
        }
        Ok(())
    }

    /// Input names the buttons by their positions, and the owner may have swapped what they do.
    fn physical_button(&self, button: Button) -> Button {
        // SAFETY: takes a constant.
        let are_swapped = unsafe { GetSystemMetrics(SM_SWAPBUTTON) } != 0;
        match button {
            Button::Left if are_swapped => Button::Right,
            Button::Right if are_swapped => Button::Left,
            other => other,
        }
    }

    fn key_code(&self, key: Key) -> Result<Option<KeyCode>> {
        let virtual_key = match key {
            Key::Insert => VK_INSERT,
            Key::Menu => VK_APPS,
            Key::PrintScreen => VK_SNAPSHOT,
            Key::Function(number) => VK_F1 + u16::from(number) - 1,
            // Letters and digits have the same virtual keys under every layout.
            Key::Character(character) if character.is_ascii_alphanumeric() => {
                character.to_ascii_uppercase() as u16
            }
            Key::Character(character) => return Ok(find_in_layout(character)),
            _ => return Ok(None),
        };
        Ok(Some(KeyCode::unshifted(virtual_key)))
    }

    fn typing_pause(&self) -> Option<Duration> {
        let is_notepad = windows::class_name(windows::focused()) == "Notepad";
        is_notepad.then_some(NOTEPAD_PAUSE)
    }

    fn type_characters(&self, enigo: &mut Enigo, characters: &str) -> Result<()> {
        Ok(enigo.text(characters)?)
    }
}

/// The key for a character in the focused program's layout, unless it needs more than Shift.
fn find_in_layout(character: char) -> Option<KeyCode> {
    const SHIFT: u8 = 1;
    let unit = u16::try_from(character).ok()?;
    // SAFETY: the only pointer may be null.
    let found = unsafe {
        let thread = GetWindowThreadProcessId(windows::focused(), std::ptr::null_mut());
        VkKeyScanExW(unit, GetKeyboardLayout(thread))
    };
    let [code, modifiers] = found.to_le_bytes();
    matches!(modifiers, 0 | SHIFT).then_some(KeyCode {
        code: code.into(),
        is_shifted: modifiers == SHIFT,
    })
}
