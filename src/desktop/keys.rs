//! The names of keys, in OpenAI's spelling and the other usual ones.

use crate::failure::{Result, fail};
use crate::text;

/// A key of the keyboard, by what it means and not by where it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Key {
    Control,
    Shift,
    Alt,
    /// Command, or the Windows key.
    Meta,
    Enter,
    Tab,
    Escape,
    Backspace,
    Delete,
    Insert,
    Home,
    End,
    PageUp,
    PageDown,
    Up,
    Down,
    Left,
    Right,
    CapsLock,
    Menu,
    PrintScreen,
    /// F1 to F20.
    Function(u8),
    Character(char),
}

/// Each key's names, separated by spaces.
const NAMES: [(&str, Key); 24] = [
    ("ctrl control", Key::Control),
    ("shift", Key::Shift),
    ("alt option", Key::Alt),
    ("meta cmd command super win windows", Key::Meta),
    ("enter return", Key::Enter),
    ("tab", Key::Tab),
    ("esc escape", Key::Escape),
    ("backspace", Key::Backspace),
    ("delete del", Key::Delete),
    ("insert", Key::Insert),
    ("home", Key::Home),
    ("end", Key::End),
    ("pageup", Key::PageUp),
    ("pagedown", Key::PageDown),
    ("up arrowup", Key::Up),
    ("down arrowdown", Key::Down),
    ("left arrowleft", Key::Left),
    ("right arrowright", Key::Right),
    ("capslock", Key::CapsLock),
    ("menu contextmenu", Key::Menu),
    ("printscreen", Key::PrintScreen),
    ("space", Key::Character(' ')),
    ("plus", Key::Character('+')),
    ("minus", Key::Character('-')),
];

impl Key {
    /// One key, or several joined as in `ctrl+c`.
    pub fn parse_all(written: &str) -> Result<Vec<Self>> {
        let is_joined = written.split('+').all(|name| !name.is_empty());
        if is_joined {
            written.split('+').map(Self::parse).collect()
        } else {
            Ok(vec![Self::parse(written)?])
        }
    }

    pub fn is_modifier(self) -> bool {
        matches!(self, Self::Control | Self::Shift | Self::Alt | Self::Meta)
    }

    fn parse(written: &str) -> Result<Self> {
        let lowercase = written.to_lowercase();
        if let Ok(character) = lowercase.parse::<char>()
            && !character.is_control()
        {
            return Ok(Self::Character(character));
        }
        let name = lowercase.replace(['_', '-', ' '], "");
        if let Some(digits) = name.strip_prefix('f')
            && let Ok(number @ 1..=20) = digits.parse::<u8>()
        {
            return Ok(Self::Function(number));
        }
        for (names, key) in NAMES {
            if names.split(' ').any(|known| known == name) {
                return Ok(key);
            }
        }
        let all_names = NAMES.iter().flat_map(|(names, _)| names.split(' '));
        let suggestion = text::suggestion(&name, all_names);
        let shown = text::quoted(written, 40);
        fail!(
            InvalidArgument,
            "{shown} is not a key, such as CTRL, ENTER, F5 or a.{suggestion}"
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plus_joins_keys_unless_it_stands_alone() {
        assert_eq!(
            Key::parse_all("CTRL+f5"),
            Ok(vec![Key::Control, Key::Function(5)])
        );
        assert_eq!(Key::parse_all("+"), Ok(vec![Key::Character('+')]));
    }
}
