//! The bytes that a terminal sends for text and named keys.

use crate::failure::{Result, fail};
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

pub fn encode(text: &str, keys: &[String], application_cursor: bool) -> Result<Vec<u8>> {
    let mut typed = text.replace("\r\n", "\r").replace('\n', "\r");
    for key in keys {
        typed += &encode_key(key, application_cursor)?;
    }
    Ok(typed.into_bytes())
}

fn encode_key(key: &str, application_cursor: bool) -> Result<String> {
    if key.chars().count() == 1 {
        return Ok(key.to_owned());
    }
    let name = key
        .to_lowercase()
        .replace(['+', '_', ' '], "-")
        .replace("page-", "page")
        .replace("arrow", "");
    if let Some((_, letter)) = CURSOR_KEYS.iter().find(|(known, _)| *known == name) {
        return Ok(format!(
            "\x1b{}{letter}",
            if application_cursor { 'O' } else { '[' }
        ));
    }
    if let Some((_, sequence)) = KEYS.iter().find(|(known, _)| *known == name) {
        return Ok((*sequence).to_owned());
    }
    match name
        .split_once('-')
        .map(|(modifier, rest)| (modifier, rest.as_bytes()))
    {
        Some(("ctrl", &[letter @ (b'a'..=b'z' | b'['..=b'^')])) => {
            Ok(char::from(letter & 0x1f).to_string())
        }
        Some(("alt", &[letter])) => Ok(format!("\x1b{}", char::from(letter))),
        _ => {
            let names = || {
                CURSOR_KEYS
                    .iter()
                    .map(|key| key.0)
                    .chain(KEYS.iter().map(|key| key.0))
            };
            fail!(
                InvalidArgument,
                "unknown key `{}`, so nothing was sent.{} The keys are ctrl-<letter>, alt-<letter>, any one character, {}.",
                text::clip(key, 40),
                text::suggestion(&name, names()),
                names().collect::<Vec<_>>().join(", ")
            )
        }
    }
}
