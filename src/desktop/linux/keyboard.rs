//! Typing any character under any layout.
//!
//! X11 sends key codes, and each program looks them up later. A character that the layout lacks is
//! bound to a spare code. That code must keep its meaning until the program has read the key, so it
//! is unbound or used again only once the program has caught up.

use std::collections::HashMap;

use x11rb::NO_SYMBOL;
use x11rb::protocol::xkb::{self, ConnectionExt as _, GetStateReply, Group};
use x11rb::protocol::xproto::{ConnectionExt as _, ModMask};
use xkeysym::key;

use super::connection::{InputEvent, XConnection};
use super::key_delivery;
use super::layout::{Layout, Stroke};
use crate::desktop::backend::Direction;
use crate::desktop::keys::Key;
use crate::failure::{Result, fail};

/// The keyboard, for one gesture. Dropping it puts the layout and Caps Lock back as they were.
pub struct Keyboard<'a> {
    x11: &'a XConnection,
    layout: Layout,
    /// The symbols that are bound to spare codes now. Those codes are used in order.
    bound: HashMap<u32, Stroke>,
    /// How many of the spare codes have been bound at any time.
    changed_codes: usize,
    /// Caps Lock and the choice of layout as they were, while they are turned off.
    saved_locks: Option<GetStateReply>,
}

impl<'a> Keyboard<'a> {
    pub fn open(x11: &'a XConnection) -> Result<Self> {
        // The server shows the layout of whichever keyboard was used last, and XTEST's may differ
        // from the real one's. So a key without a meaning is pressed first, and is never given one.
        let blank = Layout::read(x11)?.spare_codes.pop();
        if let Some(code) = blank {
            x11.send_input(&[
                InputEvent::Key(code, Direction::Down),
                InputEvent::Key(code, Direction::Up),
            ])?;
        }
        let mut layout = Layout::read(x11)?;
        layout.spare_codes.retain(|code| Some(*code) != blank);
        Ok(Self {
            x11,
            layout,
            bound: HashMap::new(),
            changed_codes: 0,
            saved_locks: None,
        })
    }

    pub fn key(&mut self, key: Key, direction: Direction) -> Result<()> {
        if matches!(key, Key::Character(_)) {
            self.suspend_locks()?;
        }
        let symbol = self.layout.symbol(key);
        self.bind_missing(&[symbol])?;
        self.x11.send_input(&self.events(symbol, direction)?)
    }

    pub fn type_text(&mut self, text: &str, may_continue: &dyn Fn() -> Result<()>) -> Result<()> {
        self.suspend_locks()?;
        let symbols: Vec<u32> = text
            .chars()
            .map(|character| self.layout.symbol(Key::Character(character)))
            .collect();
        for (index, &symbol) in symbols.iter().enumerate() {
            if self.stroke(symbol).is_none() {
                self.free_spare_codes()?;
                self.bind_missing(&symbols[index..])?;
            }
            may_continue()?;
            let mut events = self.events(symbol, Direction::Down)?;
            events.extend(self.events(symbol, Direction::Up)?);
            self.x11.send_input(&events)?;
        }
        self.free_spare_codes()
    }

    fn stroke(&self, symbol: u32) -> Option<Stroke> {
        let in_layout = self.layout.strokes.get(&symbol);
        in_layout.or(self.bound.get(&symbol)).copied()
    }

    fn require_stroke(&self, symbol: u32) -> Result<Stroke> {
        match self.stroke(symbol) {
            Some(stroke) => Ok(stroke),
            None => fail!(
                Unavailable,
                "the keyboard layout has no such key, and no unused one. Paste with the clipboard \
                 tool."
            ),
        }
    }

    /// If a symbol needs Shift, that goes down first and comes up last.
    fn events(&self, symbol: u32, direction: Direction) -> Result<Vec<InputEvent>> {
        let stroke = self.require_stroke(symbol)?;
        let mut events = Vec::new();
        if stroke.is_shifted {
            let shift = self.require_stroke(key::Shift_L)?;
            events.push(InputEvent::Key(shift.code, direction));
        }
        events.push(InputEvent::Key(stroke.code, direction));
        if direction == Direction::Up {
            events.reverse();
        }
        Ok(events)
    }

    /// Binds each of `symbols` that has no key to a spare code, until those run out.
    fn bind_missing(&mut self, symbols: &[u32]) -> Result<()> {
        for &symbol in symbols {
            if self.stroke(symbol).is_some() {
                continue;
            }
            let Some(&code) = self.layout.spare_codes.get(self.bound.len()) else {
                break;
            };
            self.bound.insert(
                symbol,
                Stroke {
                    code,
                    is_shifted: false,
                },
            );
            self.changed_codes = self.changed_codes.max(self.bound.len());
            let with_shift = match u8::try_from(symbol) {
                Ok(letter) => u32::from(letter.to_ascii_uppercase()),
                Err(_) => symbol,
            };
            self.set_symbols(code, [symbol, with_shift])?;
        }
        Ok(())
    }

    /// Waits until the spare codes can be given other meanings.
    fn free_spare_codes(&mut self) -> Result<()> {
        if self.bound.is_empty() {
            return Ok(());
        }
        self.bound.clear();
        if !key_delivery::wait_until_read(self.x11)? {
            fail!(
                Timeout,
                "the focused program is not reading its keys, so some may be lost."
            );
        }
        Ok(())
    }

    /// Sets what a code gives without Shift, and with it.
    fn set_symbols(&self, code: u8, symbols: [u32; 2]) -> Result<()> {
        let request = self
            .x11
            .server
            .change_keyboard_mapping(1, code, 2, &symbols)?;
        Ok(request.check()?)
    }

    /// Turns Caps Lock off and switches to the first layout, which is the one that was read.
    fn suspend_locks(&mut self) -> Result<()> {
        if self.saved_locks.is_some() {
            return Ok(());
        }
        let server = &self.x11.server;
        server.xkb_use_extension(1, 0)?.reply()?;
        let state = server
            .xkb_get_state(xkb::ID::USE_CORE_KBD.into())?
            .reply()?;
        self.saved_locks = Some(state);
        self.set_locks(ModMask::default(), Group::M1)
    }

    /// Of the `modifiers`, only Caps Lock is set. A group is one of the keyboard's layouts.
    fn set_locks(&self, modifiers: ModMask, group: Group) -> Result<()> {
        let keyboard = xkb::ID::USE_CORE_KBD.into();
        let caps_lock = modifiers & ModMask::LOCK;
        let no_latches = ModMask::default();
        let request = self.x11.server.xkb_latch_lock_state(
            keyboard,
            ModMask::LOCK,
            caps_lock,
            true,
            group,
            no_latches,
            false,
            0,
        )?;
        Ok(request.check()?)
    }
}

impl Drop for Keyboard<'_> {
    fn drop(&mut self) {
        if let Err(failure) = self.free_spare_codes() {
            tracing::debug!("spare key codes are unbound before they were read: {failure}");
        }
        for &code in &self.layout.spare_codes[..self.changed_codes] {
            if let Err(failure) = self.set_symbols(code, [NO_SYMBOL; 2]) {
                tracing::debug!("cannot unbind a spare key code: {failure}");
            }
        }
        if let Some(saved) = self.saved_locks
            && let Err(failure) = self.set_locks(saved.locked_mods, saved.locked_group)
        {
            tracing::debug!("cannot restore Caps Lock and the layout: {failure}");
        }
    }
}
