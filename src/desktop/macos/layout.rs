//! Which key gives a character. enigo would press A for any that the layout in use lacks, as in Command-C under Russian.

use std::ptr::NonNull;

use objc2_core_foundation::{CFData, CFRetained, CFString, CFType};

use crate::desktop::keys::Key;

const FUNCTION_KEYS: [u16; 20] =
    [122, 120, 99, 118, 96, 97, 98, 100, 101, 109, 103, 111, 105, 107, 113, 106, 64, 79, 80, 90];
const HELP_KEY: u16 = 114;
/// The main block, without the number pad.
const CHARACTER_KEYS: std::ops::Range<u16> = 0..51;

#[link(name = "Carbon", kind = "framework")]
unsafe extern "C" {
    static kTISPropertyUnicodeKeyLayoutData: &'static CFString;
    fn TISCopyCurrentASCIICapableKeyboardLayoutInputSource() -> Option<NonNull<CFType>>;
    fn TISGetInputSourceProperty<'a>(source: &'a CFType, property: &CFString) -> Option<&'a CFData>;
    fn LMGetKbdType() -> u8;
    fn UCKeyTranslate(
        layout: *const u8,
        code: u16,
        action: u16,
        modifiers: u32,
        keyboard: u32,
        options: u32,
        dead_keys: &mut u32,
        room: usize,
        length: &mut usize,
        text: *mut u16,
    ) -> i32;
}

/// The key's code, and whether it needs Shift.
pub fn key_code(key: Key) -> Option<(u16, bool)> {
    match key {
        Key::Insert => Some((HELP_KEY, false)),
        Key::Function(number) => Some((*FUNCTION_KEYS.get(usize::from(number) - 1)?, false)),
        Key::Character(character) => find(u16::try_from(character).ok()?),
        _ => None,
    }
}

/// In the layout that macOS itself uses for shortcuts.
fn find(wanted: u16) -> Option<(u16, bool)> {
    const SHIFT: u32 = 2;
    const NO_DEAD_KEYS: u32 = 1;
    // SAFETY: the source is this function's to release, and its layout lives as long as it does.
    let source = unsafe { CFRetained::from_raw(TISCopyCurrentASCIICapableKeyboardLayoutInputSource()?) };
    // SAFETY: this property is data.
    let layout = unsafe { TISGetInputSourceProperty(&source, kTISPropertyUnicodeKeyLayoutData) }?.byte_ptr();
    let gives_it = |&(code, is_shifted): &(u16, bool)| {
        let (mut text, mut length, modifiers) = ([0; 4], 0, if is_shifted { SHIFT } else { 0 });
        // SAFETY: the buffer is as large as the call is told.
        unsafe {
            let keyboard = LMGetKbdType().into();
            UCKeyTranslate(
                layout,
                code,
                0,
                modifiers,
                keyboard,
                NO_DEAD_KEYS,
                &mut 0,
                4,
                &mut length,
                text.as_mut_ptr(),
            )
        };
        length == 1 && text[0] == wanted
    };
    [false, true].into_iter().flat_map(|is_shifted| CHARACTER_KEYS.map(move |code| (code, is_shifted))).find(gives_it)
}
