//! The layout of the virtual keyboard: a US one, plus whatever else has been typed. Pure.
//!
//! The usual keys have their usual codes, since some programs go by those.

use xkeysym::key;

/// A row's first code, and its characters without and with Shift.
const ROWS: [(u32, &str, &str); 5] = [
    (2, "1234567890-=", "!@#$%^&*()_+"),
    (16, "qwertyuiop[]", "QWERTYUIOP{}"),
    (30, "asdfghjkl;'`", "ASDFGHJKL:\"~"),
    (43, "\\zxcvbnm,./", "|ZXCVBNM<>?"),
    (57, " ", " "),
];
/// Each symbol with its code.
const NAMED_KEYS: [(u32, u32); 19] = [
    (key::Escape, 1),
    (key::BackSpace, 14),
    (key::Tab, 15),
    (key::Return, 28),
    (key::Caps_Lock, 58),
    (key::F11, 87),
    (key::F12, 88),
    (key::Print, 99),
    (key::Home, 102),
    (key::Up, 103),
    (key::Page_Up, 104),
    (key::Left, 105),
    (key::Right, 106),
    (key::End, 107),
    (key::Down, 108),
    (key::Page_Down, 109),
    (key::Insert, 110),
    (key::Delete, 111),
    (key::Menu, 127),
];
/// Each symbol with its code, and its modifier's name and bit.
const MODIFIERS: [(u32, u32, &str, u32); 4] = [
    (key::Shift_L, 42, "Shift", 1),
    (key::Control_L, 29, "Control", 1 << 2),
    (key::Alt_L, 56, "Mod1", 1 << 3),
    (key::Super_L, 125, "Mod4", 1 << 6),
];
const F1_CODE: u32 = 59;
const FIRST_SPARE_CODE: u32 = 183;
/// X11 programs know no code beyond these.
const SPARE_CODES: usize = 64;
/// XKB's codes are this much above the kernel's.
const XKB_OFFSET: u32 = 8;

/// What to press for one symbol.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stroke {
    pub code: u32,
    pub is_shifted: bool,
}

/// Which code gives which symbols.
pub struct Keymap {
    /// Each code, with its symbols without and with Shift. The spare codes come last.
    keys: Vec<(u32, [u32; 2])>,
    fixed_count: usize,
}

impl Default for Keymap {
    fn default() -> Self {
        let mut keys = Vec::new();
        for (first, plain, shifted) in ROWS {
            for (code, (plain, shifted)) in (first..).zip(plain.chars().zip(shifted.chars())) {
                keys.push((code, [u32::from(plain), u32::from(shifted)]));
            }
        }
        keys.extend(NAMED_KEYS.map(|(symbol, code)| (code, [symbol; 2])));
        keys.extend(MODIFIERS.map(|(symbol, code, ..)| (code, [symbol; 2])));
        keys.extend((0..10).map(|index| (F1_CODE + index, [key::F1 + index; 2])));
        Self {
            fixed_count: keys.len(),
            keys,
        }
    }
}

impl Keymap {
    pub fn stroke(&self, symbol: u32) -> Option<Stroke> {
        let (code, symbols) = self
            .keys
            .iter()
            .find(|(_, symbols)| symbols.contains(&symbol))?;
        Some(Stroke {
            code: *code,
            is_shifted: symbols[0] != symbol,
        })
    }

    /// Gives spare codes to the first of `symbols`, and to as many of the rest as fit.
    /// Earlier ones keep their codes until those run out.
    pub fn add(&mut self, symbols: &[u32]) {
        if self.keys.len() == self.fixed_count + SPARE_CODES {
            self.keys.truncate(self.fixed_count);
        }
        for &symbol in symbols {
            let used = self.keys.len() - self.fixed_count;
            if used < SPARE_CODES && self.stroke(symbol).is_none() {
                self.keys
                    .push((FIRST_SPARE_CODE + used as u32, [symbol; 2]));
            }
        }
    }

    /// In XKB's language, with the closing zero that compositors expect.
    pub fn text(&self) -> String {
        let mut codes = String::new();
        let mut symbols = String::new();
        for (code, [plain, shifted]) in &self.keys {
            codes += &format!("<K{code}> = {};\n", code + XKB_OFFSET);
            symbols += &if plain == shifted {
                format!("key <K{code}> {{ [ {plain:#x} ] }};\n")
            } else {
                format!("key <K{code}> {{ [ {plain:#x}, {shifted:#x} ] }};\n")
            };
        }
        for (_, code, name, _) in MODIFIERS {
            symbols += &format!("modifier_map {name} {{ <K{code}> }};\n");
        }
        format!(
            "xkb_keymap {{\n\
             xkb_keycodes {{ minimum = 8; maximum = 255;\n{codes}}};\n\
             xkb_types {{ include \"complete\" }};\n\
             xkb_compatibility {{ include \"complete\" }};\n\
             xkb_symbols {{\n{symbols}}};\n\
             }};\n\0"
        )
    }
}

/// Zero for a key that is no modifier.
pub fn modifier_bit(code: u32) -> u32 {
    let modifier = MODIFIERS.iter().find(|modifier| modifier.1 == code);
    modifier.map_or(0, |modifier| modifier.3)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn all_of_ascii_has_a_key() {
        let keymap = Keymap::default();
        assert!((0x20..0x7f).all(|symbol| keymap.stroke(symbol).is_some()));
    }

    #[test]
    fn spare_codes_are_used_again_once_they_run_out() {
        let symbols: Vec<u32> = (0x0100_4e00..).take(SPARE_CODES + 1).collect();
        let mut keymap = Keymap::default();
        keymap.add(&symbols);
        assert_eq!(keymap.stroke(symbols[SPARE_CODES]), None);
        keymap.add(&symbols[SPARE_CODES..]);
        let stroke = keymap.stroke(symbols[SPARE_CODES]).unwrap();
        assert_eq!(stroke.code, FIRST_SPARE_CODE);
    }
}
