//! The bytes that a terminal sends for text and named keys.

use super::terminal::CursorKeys;
use crate::failure::{Failure, Result, failure};
use crate::text;

/// Cursor keys are given by their last letter, since their start depends on the terminal's mode.
const CURSOR_KEYS: [(&str, char); 6] = [
    ("up", 'A'),
    ("down", 'B'),
    ("right", 'C'),
    ("left", 'D'),
    ("home", 'H'),
    ("end", 'F'),
];
const KEYS: [(&str, &str); 24] = [
    ("enter", "\r"),
    ("return", "\r"),
    ("tab", "\t"),
    ("shift-tab", "\x1b[Z"),
    ("space", " "),
    ("escape", "\x1b"),
    ("esc", "\x1b"),
    ("backspace", "\x7f"),
    ("delete", "\x1b[3~"),
    ("insert", "\x1b[2~"),
    ("pageup", "\x1b[5~"),
    ("pagedown", "\x1b[6~"),
    ("f1", "\x1bOP"),
    ("f2", "\x1bOQ"),
    ("f3", "\x1bOR"),
    ("f4", "\x1bOS"),
    ("f5", "\x1b[15~"),
    ("f6", "\x1b[17~"),
    ("f7", "\x1b[18~"),
    ("f8", "\x1b[19~"),
    ("f9", "\x1b[20~"),
    ("f10", "\x1b[21~"),
    ("f11", "\x1b[23~"),
    ("f12", "\x1b[24~"),
];

/// `text`, with Enter for each line end, and then `keys`.
pub fn encode(text: &str, keys: &[String], cursor_keys: CursorKeys) -> Result<Vec<u8>> {
    let mut typed = text.replace("\r\n", "\r").replace('\n', "\r");
    for key in keys {
        typed += &encode_key(key, cursor_keys)?;
    }
    Ok(typed.into_bytes())
}

fn encode_key(key: &str, cursor_keys: CursorKeys) -> Result<String> {
    if key.chars().count() == 1 {
        return Ok(key.to_owned());
    }
    let name = normalize(key);
    if let Some((_, letter)) = CURSOR_KEYS.iter().find(|(known, _)| *known == name) {
        return Ok(match cursor_keys {
            CursorKeys::Normal => format!("\x1b[{letter}"),
            CursorKeys::Application => format!("\x1bO{letter}"),
        });
    }
    if let Some((_, sequence)) = KEYS.iter().find(|(known, _)| *known == name) {
        return Ok((*sequence).to_owned());
    }
    encode_with_modifier(&name).ok_or_else(|| unknown_key(key, &name))
}

/// Spells names such as `Ctrl+C`, `page_up` and `ArrowLeft` as the tables do.
fn normalize(key: &str) -> String {
    key.to_lowercase()
        .replace(['+', '_', ' '], "-")
        .replace("page-", "page")
        .replace("arrow", "")
}

fn encode_with_modifier(name: &str) -> Option<String> {
    let (modifier, rest) = name.split_once('-')?;
    let &[letter] = rest.as_bytes() else {
        return None;
    };
    match (modifier, letter) {
        ("ctrl", b'a'..=b'z' | b'['..=b'^') => Some(char::from(letter & 0x1f).to_string()),
        ("alt", _) => Some(format!("\x1b{}", char::from(letter))),
        _ => None,
    }
}

fn unknown_key(key: &str, normalized: &str) -> Failure {
    let mut names: Vec<&str> = CURSOR_KEYS.iter().map(|(name, _)| *name).collect();
    names.extend(KEYS.iter().map(|(name, _)| *name));
    failure!(
        InvalidArgument,
        "unknown key `{}`, so nothing was sent.{} The keys are ctrl-<letter>, alt-<letter>, any \
         one character, {}.",
        text::clip(key, 40),
        text::suggestion(normalized, names.iter().copied()),
        names.join(", ")
    )
}
