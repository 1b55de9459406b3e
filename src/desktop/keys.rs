//! The names of keys, in OpenAI's spelling and the other usual ones.

use crate::failure::{Result, failure};
use crate::text;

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
        let lower = written.to_lowercase();
        let (character, name) = (
            lower.parse::<char>().ok(),
            lower.replace(['_', '-', ' '], ""),
        );
        let function = name
            .strip_prefix('f')
            .and_then(|number| number.parse().ok());
        (character
            .filter(|character| !character.is_control())
            .map(Self::Character))
        .or(function
            .filter(|number| (1..=20).contains(number))
            .map(Self::Function))
        .or(NAMES
            .iter()
            .find(|(names, _)| names.split(' ').any(|known| known == name))
            .map(|(_, key)| *key))
        .ok_or_else(|| {
            let suggestion =
                text::suggestion(&name, NAMES.iter().flat_map(|(names, _)| names.split(' ')));
            let shown = text::quoted(written, 40);
            failure!(
                InvalidArgument,
                "{shown} is not a key, such as CTRL, ENTER, F5 or a.{suggestion}"
            )
        })
    }
}
