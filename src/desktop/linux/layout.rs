//! The keyboard's layout: which key code gives which symbol (an X11 keysym).

use std::collections::HashMap;

use x11rb::NO_SYMBOL;
use x11rb::connection::Connection;
use x11rb::protocol::xproto::ConnectionExt as _;
use xkeysym::{Keysym, key};

use super::connection::XConnection;
use crate::desktop::keys::Key;
use crate::failure::Result;

/// Toolkits take this code to mean no key.
const NO_KEY: u8 = 8;
/// Any character has a symbol: this plus its code point.
const UNICODE_SYMBOLS: u32 = 0x0100_0000;

/// What to press for one symbol.
#[derive(Clone, Copy)]
pub struct Stroke {
    pub code: u8,
    pub is_shifted: bool,
}

/// The first of the keyboard's layouts.
pub struct Layout {
    /// By symbol.
    pub strokes: HashMap<u32, Stroke>,
    /// The codes that give no symbol.
    pub spare_codes: Vec<u8>,
}

impl Layout {
    pub fn read(x11: &XConnection) -> Result<Self> {
        let setup = x11.server.setup();
        let codes = setup.min_keycode..=setup.max_keycode;
        let request = x11
            .server
            .get_keyboard_mapping(setup.min_keycode, codes.len() as u8)?;
        let mapping = request.reply()?;
        let symbols_per_code = usize::from(mapping.keysyms_per_keycode.max(1));
        let keys: Vec<(u8, &[u32])> = codes
            .zip(mapping.keysyms.chunks(symbols_per_code))
            .collect();

        let mut strokes = HashMap::new();
        // A key that gives a symbol without Shift is preferred to any that needs it.
        for is_shifted in [false, true] {
            for &(code, symbols) in &keys {
                if let Some(&symbol) = symbols.get(usize::from(is_shifted)) {
                    strokes.entry(symbol).or_insert(Stroke { code, is_shifted });
                }
            }
        }
        strokes.remove(&NO_SYMBOL);

        let mut spare_codes = Vec::new();
        for (code, symbols) in keys {
            if code > NO_KEY && symbols.iter().all(|symbol| *symbol == NO_SYMBOL) {
                spare_codes.push(code);
            }
        }
        Ok(Self {
            strokes,
            spare_codes,
        })
    }

    /// The symbol for a key, whether or not this layout has it.
    pub fn symbol(&self, wanted: Key) -> u32 {
        // Layouts use older symbols for some scripts. Programs disagree on a few of those, so a
        // character that the layout lacks gets Unicode's symbol.
        let symbol = usual_symbol(wanted);
        match wanted {
            Key::Character(character)
                if character > '\u{ff}' && !self.strokes.contains_key(&symbol) =>
            {
                UNICODE_SYMBOLS + u32::from(character)
            }
            _ => symbol,
        }
    }
}

/// The symbol that layouts use for a key, on Wayland too.
pub fn usual_symbol(wanted: Key) -> u32 {
    match wanted {
        Key::Control => key::Control_L,
        Key::Shift => key::Shift_L,
        Key::Alt => key::Alt_L,
        Key::Meta => key::Super_L,
        Key::Enter | Key::Character('\n') => key::Return,
        Key::Tab | Key::Character('\t') => key::Tab,
        Key::Escape => key::Escape,
        Key::Backspace => key::BackSpace,
        Key::Delete => key::Delete,
        Key::Insert => key::Insert,
        Key::Home => key::Home,
        Key::End => key::End,
        Key::PageUp => key::Page_Up,
        Key::PageDown => key::Page_Down,
        Key::Up => key::Up,
        Key::Down => key::Down,
        Key::Left => key::Left,
        Key::Right => key::Right,
        Key::CapsLock => key::Caps_Lock,
        Key::Menu => key::Menu,
        Key::PrintScreen => key::Print,
        Key::Function(number) => key::F1 + u32::from(number) - 1,
        Key::Character(character) => Keysym::from_char(character).raw(),
    }
}
