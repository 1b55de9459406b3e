//! Key presses, written as `Enter` or `Control+a`.

use chromiumoxide::cdp::browser_protocol::input::{DispatchKeyEventParams, DispatchKeyEventType};
use chromiumoxide::keys::{KeyDefinition, USKEYBOARD_LAYOUT};

use super::CdpSession;
use crate::failure::{Result, fail, failure};
use crate::text;

const ALT: i64 = 1;
const CONTROL: i64 = 2;
const META: i64 = 4;
const SHIFT: i64 = 8;

pub struct Chord {
    modifiers: i64,
    key: &'static KeyDefinition,
}

impl Chord {
    pub fn parse(written: &str) -> Result<Self> {
        let last = written.char_indices().last().map_or(0, |(index, _)| index);
        let (held, name) = written[..last].rfind('+').map_or(("", written), |plus| {
            (&written[..plus], &written[plus + 1..])
        });
        let mut modifiers = 0;
        for modifier in held.split_terminator('+') {
            modifiers |= match modifier.trim().to_lowercase().as_str() {
                "alt" | "option" => ALT,
                "control" | "ctrl" => CONTROL,
                "meta" | "cmd" | "command" => META,
                "shift" => SHIFT,
                _ => fail!(
                    InvalidArgument,
                    "`{}` is not Control, Shift, Alt or Meta.",
                    text::clip(modifier, 40)
                ),
            };
        }
        let key = find_key(name).ok_or_else(|| {
            let suggestion = text::suggestion(name, USKEYBOARD_LAYOUT.iter().map(|key| key.key));
            let shown = text::clip(name, 40);
            failure!(
                InvalidArgument,
                "`{shown}` is not a key, such as Enter, ArrowDown or Control+a; type enters text.{suggestion}"
            )
        })?;
        if (key.code == "KeyV" && modifiers & (CONTROL | META) != 0)
            || (key.key == "Insert" && modifiers & SHIFT != 0)
        {
            fail!(
                PermissionDenied,
                "pasting would show the page the owner's clipboard. Use a type step."
            );
        }
        Ok(Self { modifiers, key })
    }

    /// Both events leave at once, so that the key comes up even if it opens a dialog.
    pub async fn press(&self, session: &CdpSession) -> Result<()> {
        let Self { modifiers, key } = *self;
        let event = |kind: DispatchKeyEventType| DispatchKeyEventParams {
            modifiers: Some(modifiers),
            key: Some(key.key.to_owned()),
            code: Some(key.code.to_owned()),
            windows_virtual_key_code: Some(key.key_code),
            ..DispatchKeyEventParams::new(kind)
        };
        let text = key
            .text
            .or(Some(key.key).filter(|name| name.len() == 1))
            .filter(|_| modifiers & !SHIFT == 0);
        let text = text.map(|text| {
            if modifiers == SHIFT {
                text.to_uppercase()
            } else {
                text.to_owned()
            }
        });
        let commands = self.command().map(|command| vec![command.to_owned()]);
        let down = session.send(DispatchKeyEventParams {
            text,
            commands,
            ..event(DispatchKeyEventType::KeyDown)
        });
        tokio::try_join!(down, session.send(event(DispatchKeyEventType::KeyUp))).map(drop)
    }

    /// On macOS the system, and not the page, turns a shortcut into a command, so Chrome must be told the command.
    fn command(&self) -> Option<&'static str> {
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
    keys.clone()
        .find(|key| key.key == name)
        .or_else(|| keys.find(|key| key.key.eq_ignore_ascii_case(name)))
}
