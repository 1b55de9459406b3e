//! Which characters the owner's keyboard layouts have. The portal can type no others.

use std::collections::HashSet;
use std::fs::File;
use std::os::unix::fs::FileExt;

use wayland_client::Proxy;
use xkeysym::Keysym;

use super::compositor::{Compositor, broken};
use crate::desktop::keys::Key;
use crate::failure::{Result, fail};

/// A key alone, with Shift, and with AltGr. GNOME reaches no further.
const REACHABLE_LEVELS: usize = 3;

pub fn check(compositor: &Compositor, keys: &[Key]) -> Result<()> {
    let characters: Vec<char> = keys
        .iter()
        .filter_map(|key| match key {
            Key::Character(character) if !character.is_control() => Some(*character),
            _ => None,
        })
        .collect();
    if characters.is_empty() {
        return Ok(());
    }
    let keymap = read_keymap(compositor)?;
    let symbols = keymap.as_deref().map(symbols_in);
    let is_typable = |character: char| match &symbols {
        Some(symbols) => has_character(symbols, character),
        None => character.is_ascii(),
    };
    // The message is logged, so it gives the character's place and not the character.
    if let Some(index) = characters
        .iter()
        .position(|character| !is_typable(*character))
    {
        fail!(
            Unavailable,
            "this Wayland compositor types only what the owner's keyboard layout has, and that \
             lacks printable character number {}. Put the text on the clipboard, and paste it.",
            index + 1
        );
    }
    Ok(())
}

/// In XKB's language. `None` if the desktop has no keyboard yet.
fn read_keymap(compositor: &Compositor) -> Result<Option<String>> {
    if !compositor.state.borrow().has_keyboard {
        return Ok(None);
    }
    let keyboard = compositor.seat()?.get_keyboard(&compositor.handle, ());
    compositor.sync()?;
    if keyboard.version() >= 3 {
        keyboard.release();
    }
    let Some((descriptor, size)) = compositor.state.borrow_mut().keymap.take() else {
        return Ok(None);
    };
    let mut bytes = vec![0; size as usize];
    let file = File::from(descriptor);
    file.read_exact_at(&mut bytes, 0).map_err(broken)?;
    Ok(Some(String::from_utf8_lossy(&bytes).into_owned()))
}

/// The symbols as they are written in lists such as `[ e, E, eacute ]`.
fn symbols_in(keymap: &str) -> HashSet<&str> {
    let (_, section) = keymap.split_once("xkb_symbols").unwrap_or_default();
    // An index, as in `symbols[1]`, has no space before it.
    let starts = section.match_indices('[').map(|(start, _)| start);
    starts
        .filter(|start| section[..*start].ends_with(char::is_whitespace))
        .filter_map(|start| section[start + 1..].split_once(']'))
        .flat_map(|(list, _)| list.split(',').take(REACHABLE_LEVELS))
        .map(str::trim)
        .collect()
}

/// A symbol is written as its name, its code point or its number.
fn has_character(symbols: &HashSet<&str>, character: char) -> bool {
    let symbol = Keysym::from_char(character);
    let name = symbol.name().and_then(|name| name.strip_prefix("XK_"));
    let spellings = [
        format!("U{:04X}", u32::from(character)),
        format!("{:#x}", symbol.raw()),
        format!("{:#010x}", symbol.raw()),
    ];
    name.is_some_and(|name| symbols.contains(name))
        || spellings
            .iter()
            .any(|spelling| symbols.contains(spelling.as_str()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_layout_has_what_its_first_three_levels_give() {
        let symbols = symbols_in(
            "xkb_symbols { key <AD03> { symbols[1]= [ e, E, eacute, Eacute ] };\n\
             key <AE02> {\t[ 0x32, U754C ] }; };",
        );
        let has = |character: char| has_character(&symbols, character);
        assert!("eEé2界".chars().all(has));
        assert!(!"É1x".chars().any(has));
    }
}
