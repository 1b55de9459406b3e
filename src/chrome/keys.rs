//! Key presses, written as `Enter` or `Control+a`.

use chromiumoxide::cdp::browser_protocol::input::{
    DispatchKeyEventParams, DispatchKeyEventType, InsertTextParams,
};
use chromiumoxide::keys::{KeyDefinition, USKEYBOARD_LAYOUT};

use super::session::CdpSession;
use crate::failure::{Result, fail};
use crate::text;

// The protocol's bit for each modifier.
const ALT: i64 = 1;
const CONTROL: i64 = 2;
const META: i64 = 4;
const SHIFT: i64 = 8;

/// A key, with the modifiers that are held while it is pressed.
pub struct Chord {
    modifiers: i64,
    key: &'static KeyDefinition,
}

impl Chord {
    pub fn parse(written: &str) -> Result<Self> {
        // The last character is no separator: it may be the key, as in `Control++`.
        let last = written.char_indices().last().map_or(0, |(index, _)| index);
        let (held, name) = match written[..last].rfind('+') {
            Some(plus) => (&written[..plus], &written[plus + 1..]),
            None => ("", written),
        };
        let mut modifiers = 0;
        for modifier in held.split_terminator('+') {
            modifiers |= parse_modifier(modifier)?;
        }
        let Some(key) = find_key(name) else {
            let suggestion = text::suggestion(name, USKEYBOARD_LAYOUT.iter().map(|key| key.key));
            let shown = text::clip(name, 40);
            fail!(
                InvalidArgument,
                "`{shown}` is not a key, such as Enter, ArrowDown or Control+a; type enters \
                 text.{suggestion}"
            );
        };
        let chord = Self { modifiers, key };
        if chord.pastes() {
            fail!(
                PermissionDenied,
                "pasting would show the page the owner's clipboard. Use a type step."
            );
        }
        Ok(chord)
    }

    /// Both events leave at once, so that the key comes up even if it opens a dialog.
    pub async fn press(&self, session: &CdpSession) -> Result<()> {
        let down = session.send(DispatchKeyEventParams {
            text: self.typed_text(),
            commands: self.editing_command().map(|name| vec![name.to_owned()]),
            ..self.event(DispatchKeyEventType::KeyDown)
        });
        let up = session.send(self.event(DispatchKeyEventType::KeyUp));
        tokio::try_join!(down, up)?;
        Ok(())
    }

    fn pastes(&self) -> bool {
        (self.key.code == "KeyV" && self.modifiers & (CONTROL | META) != 0)
            || (self.key.key == "Insert" && self.modifiers & SHIFT != 0)
    }

    fn event(&self, kind: DispatchKeyEventType) -> DispatchKeyEventParams {
        DispatchKeyEventParams {
            modifiers: Some(self.modifiers),
            key: Some(self.key.key.to_owned()),
            code: Some(self.key.code.to_owned()),
            windows_virtual_key_code: Some(self.key.key_code),
            ..DispatchKeyEventParams::new(kind)
        }
    }

    /// What the press enters into a field. A shortcut enters nothing.
    fn typed_text(&self) -> Option<String> {
        let text = match self.key.text {
            Some(text) => text,
            None if self.key.key.len() == 1 => self.key.key,
            None => return None,
        };
        match self.modifiers {
            0 => Some(text.to_owned()),
            SHIFT => Some(text.to_uppercase()),
            _ => None,
        }
    }

    /// On macOS the system, and not the page, turns a shortcut into a command, so Chrome must be
    /// told the command.
    fn editing_command(&self) -> Option<&'static str> {
        let is_shifted = self.modifiers & SHIFT != 0;
        Some(match (self.modifiers & !SHIFT, self.key.code, is_shifted) {
            (CONTROL | META, "KeyA", false) => "selectAll",
            _ if !cfg!(target_os = "macos") => return None,
            (CONTROL | META, "KeyZ", false) => "undo",
            (CONTROL | META, "KeyZ", true) => "redo",
            (META, "Backspace", _) => "deleteToBeginningOfLine",
            (META, "ArrowLeft", false) => "moveToLeftEndOfLine",
            (META, "ArrowLeft", true) => "moveToLeftEndOfLineAndModifySelection",
            (META, "ArrowRight", false) => "moveToRightEndOfLine",
            (META, "ArrowRight", true) => "moveToRightEndOfLineAndModifySelection",
            (META, "ArrowUp", false) | (CONTROL, "Home", false) => "moveToBeginningOfDocument",
            (META, "ArrowUp", true) | (CONTROL, "Home", true) => {
                "moveToBeginningOfDocumentAndModifySelection"
            }
            (META, "ArrowDown", false) | (CONTROL, "End", false) => "moveToEndOfDocument",
            (META, "ArrowDown", true) | (CONTROL, "End", true) => {
                "moveToEndOfDocumentAndModifySelection"
            }
            _ => return None,
        })
    }
}

impl CdpSession {
    /// Enters `text` one key at a time. It must have no control characters, such as line breaks.
    pub async fn type_keys(&self, text: &str) -> Result<()> {
        for character in text.chars().map(String::from) {
            let in_layout = find_key(&character).filter(|key| key.key == character);
            let event = |kind: DispatchKeyEventType| DispatchKeyEventParams {
                key: Some(character.clone()),
                code: in_layout.map(|key| key.code.to_owned()),
                windows_virtual_key_code: in_layout.map(|key| key.key_code),
                ..DispatchKeyEventParams::new(kind)
            };
            let down = self.send(DispatchKeyEventParams {
                text: Some(character.clone()),
                ..event(DispatchKeyEventType::KeyDown)
            });
            let up = self.send(event(DispatchKeyEventType::KeyUp));
            tokio::try_join!(down, up)?;
        }
        Ok(())
    }

    /// Enters `text` at once, between the events of one nameless key, as a phone's keyboard does.
    pub async fn insert_text(&self, text: &str) -> Result<()> {
        let event = |kind: DispatchKeyEventType| DispatchKeyEventParams {
            key: Some("Unidentified".to_owned()),
            ..DispatchKeyEventParams::new(kind)
        };
        self.send(event(DispatchKeyEventType::KeyDown)).await?;
        self.send(InsertTextParams::new(text)).await?;
        self.send(event(DispatchKeyEventType::KeyUp)).await?;
        Ok(())
    }
}

fn parse_modifier(name: &str) -> Result<i64> {
    match name.trim().to_lowercase().as_str() {
        "alt" | "option" => Ok(ALT),
        "control" | "ctrl" => Ok(CONTROL),
        "meta" | "cmd" | "command" => Ok(META),
        "shift" => Ok(SHIFT),
        _ => fail!(
            InvalidArgument,
            "`{}` is not Control, Shift, Alt or Meta.",
            text::clip(name, 40)
        ),
    }
}

fn find_key(name: &str) -> Option<&'static KeyDefinition> {
    let name = match name.to_lowercase().as_str() {
        "esc" => "Escape",
        "return" => "Enter",
        "space" => " ",
        "up" => "ArrowUp",
        "down" => "ArrowDown",
        "left" => "ArrowLeft",
        "right" => "ArrowRight",
        _ => name,
    };
    // The layout lists the number pad's keys under the same names.
    let mut keys = USKEYBOARD_LAYOUT
        .iter()
        .filter(|key| !key.code.starts_with("Numpad"));
    let exact = keys.clone().find(|key| key.key == name);
    exact.or_else(|| keys.find(|key| key.key.eq_ignore_ascii_case(name)))
}
