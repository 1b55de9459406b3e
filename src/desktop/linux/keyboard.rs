//! Typing any character under any layout.
//!
//! X11 sends key codes, and each program looks them up later. A character that the layout lacks is lent an unused code.
//! That code must keep its meaning until the program has read the key, so the loan ends only once it has caught up.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use x11rb::connection::Connection;
use x11rb::protocol::Event;
use x11rb::protocol::xkb::{self, ConnectionExt as _, GetStateReply, Group};
use x11rb::protocol::xproto::{
    ChangeWindowAttributesAux, ConnectionExt as _, EventMask, KEY_PRESS_EVENT, KEY_RELEASE_EVENT,
    ModMask,
};
use xkeysym::{Keysym, key};

use super::Screen;
use crate::desktop::comes_true;
use crate::desktop::keys::Key;
use crate::failure::{Result, fail, failure};
use crate::process::{self, Pid};

const CATCH_UP_PATIENCE: Duration = Duration::from_secs(5);

#[derive(Clone, Copy)]
struct Stroke {
    code: u8,
    is_shifted: bool,
}

pub struct Keyboard<'a> {
    screen: &'a Screen,
    /// The first layout's symbols.
    layout: HashMap<u32, Stroke>,
    unused: Vec<u8>,
    lent: HashMap<u32, Stroke>,
    /// How many of the unused codes have been lent at all.
    changed: usize,
    /// Caps Lock and the layout in use as they were, while they are set aside.
    locks: Option<GetStateReply>,
}

impl<'a> Keyboard<'a> {
    pub fn new(screen: &'a Screen) -> Result<Self> {
        // The server shows the layout of whichever keyboard was used last, and XTEST's may differ from the real one's.
        // The key that switches to it must go on meaning nothing.
        let blank = Self::read(screen)?.unused.pop();
        blank.map_or(Ok(()), |code| {
            screen.fake(&[(KEY_PRESS_EVENT, code), (KEY_RELEASE_EVENT, code)])
        })?;
        let mut keyboard = Self::read(screen)?;
        keyboard.unused.retain(|code| Some(*code) != blank);
        Ok(keyboard)
    }

    pub fn key(&mut self, key: Key, is_down: bool) -> Result<()> {
        if matches!(key, Key::Character(_)) {
            self.set_locks_aside()?;
        }
        let symbol = self.symbol(key);
        if self.stroke(symbol).is_none() {
            self.lend(&[symbol])?;
        }
        self.screen.fake(&self.events(symbol, is_down)?)
    }

    pub fn write(&mut self, text: &str, may_go_on: &dyn Fn() -> Result<()>) -> Result<()> {
        self.set_locks_aside()?;
        let symbols: Vec<u32> = text
            .chars()
            .map(|character| self.symbol(Key::Character(character)))
            .collect();
        for (index, symbol) in symbols.iter().enumerate() {
            if self.stroke(*symbol).is_none() {
                self.take_back()?;
                self.lend(&symbols[index..])?;
            }
            may_go_on()?;
            self.screen
                .fake(&[self.events(*symbol, true)?, self.events(*symbol, false)?].concat())?;
        }
        self.take_back()
    }

    fn read(screen: &'a Screen) -> Result<Self> {
        let codes = screen.server.setup().min_keycode..=screen.server.setup().max_keycode;
        let mapping = screen
            .server
            .get_keyboard_mapping(*codes.start(), codes.len() as u8)?
            .reply()?;
        let keys = || {
            codes.clone().zip(
                mapping
                    .keysyms
                    .chunks(mapping.keysyms_per_keycode.max(1).into()),
            )
        };
        let mut layout = HashMap::new();
        for level in [0, 1] {
            for (code, symbol) in
                keys().filter_map(|(code, symbols)| Some((code, *symbols.get(level)?)))
            {
                layout.entry(symbol).or_insert(Stroke {
                    code,
                    is_shifted: level == 1,
                });
            }
        }
        layout.remove(&0);
        // Toolkits take code 8 to mean no key.
        let unused =
            keys().filter(|(code, symbols)| *code > 8 && symbols.iter().all(|symbol| *symbol == 0));
        Ok(Self {
            screen,
            layout,
            unused: unused.map(|(code, _)| code).collect(),
            lent: HashMap::new(),
            changed: 0,
            locks: None,
        })
    }

    fn stroke(&self, symbol: u32) -> Option<Stroke> {
        self.layout.get(&symbol).or(self.lent.get(&symbol)).copied()
    }

    fn events(&self, symbol: u32, is_down: bool) -> Result<Vec<(u8, u8)>> {
        let missing = || {
            failure!(
                Unavailable,
                "the keyboard layout has no such key, and no unused one. Paste with the clipboard tool."
            )
        };
        let Stroke { code, is_shifted } = self.stroke(symbol).ok_or_else(missing)?;
        let shift = if is_shifted {
            Some(self.stroke(key::Shift_L).ok_or_else(missing)?.code)
        } else {
            None
        };
        Ok(match is_down {
            true => shift
                .into_iter()
                .chain([code])
                .map(|code| (KEY_PRESS_EVENT, code))
                .collect(),
            false => [code]
                .into_iter()
                .chain(shift)
                .map(|code| (KEY_RELEASE_EVENT, code))
                .collect(),
        })
    }

    /// Gives a code each to as many of `symbols` as lack one and there is room for.
    fn lend(&mut self, symbols: &[u32]) -> Result<()> {
        for &symbol in symbols {
            let Some(&code) = self.unused.get(self.lent.len()) else {
                break;
            };
            if self.stroke(symbol).is_none() {
                self.lent.insert(
                    symbol,
                    Stroke {
                        code,
                        is_shifted: false,
                    },
                );
                self.changed = self.changed.max(self.lent.len());
                let shifted = u8::try_from(symbol)
                    .map_or(symbol, |letter| letter.to_ascii_uppercase().into());
                self.bind(code, [symbol, shifted])?;
            }
        }
        Ok(())
    }

    /// Frees the lent codes for other symbols.
    fn take_back(&mut self) -> Result<()> {
        if !std::mem::take(&mut self.lent).is_empty() && !self.await_reader()? {
            fail!(
                Timeout,
                "the focused program is not reading its keys, so some may be lost."
            );
        }
        Ok(())
    }

    fn bind(&self, code: u8, symbols: [u32; 2]) -> Result<()> {
        Ok(self
            .screen
            .server
            .change_keyboard_mapping(1, code, 2, &symbols)?
            .check()?)
    }

    /// A program answers a ping in turn with its keys. One that takes no pings has read them once it rests.
    fn await_reader(&self) -> Result<bool> {
        let (
            Screen {
                server,
                root,
                atoms,
                ..
            },
            window,
        ) = (self.screen, self.screen.focused()?);
        if !self
            .screen
            .numbers(window, atoms.WM_PROTOCOLS)
            .unwrap_or_default()
            .contains(&atoms._NET_WM_PING)
        {
            return self.await_rest(self.screen.pid(window));
        }
        let listen = ChangeWindowAttributesAux::new().event_mask(EventMask::SUBSTRUCTURE_NOTIFY);
        server.change_window_attributes(*root, &listen)?;
        while server.poll_for_event()?.is_some() {}
        drop(self.screen.tell(window, atoms._NET_WM_PING));
        comes_true(CATCH_UP_PATIENCE, || {
            while let Some(event) = server.poll_for_event()? {
                if matches!(event, Event::ClientMessage(answer) if answer.data.as_data32()[0] == atoms._NET_WM_PING)
                {
                    return Ok(true);
                }
            }
            Ok(self.screen.inside(window).is_err())
        })
    }

    /// At rest, a program is asleep and has not run since the last look, though the server was free to answer it.
    fn await_rest(&self, pid: Option<Pid>) -> Result<bool> {
        let (began, mut last_work, mut rested) = (Instant::now(), None, 0);
        comes_true(CATCH_UP_PATIENCE, || {
            self.screen.server.get_input_focus()?.reply()?;
            let is_asleep = pid
                .and_then(process::status)
                .is_none_or(|status| matches!(status.state, 'S' | 'Z'));
            let work = pid.and_then(process::work_done);
            // One that animates never rests for long.
            let has_rested = work == last_work || began.elapsed() > CATCH_UP_PATIENCE * 3 / 4;
            (rested, last_work) = (
                if is_asleep && has_rested {
                    rested + 1
                } else {
                    0
                },
                work,
            );
            Ok(rested > 3)
        })
    }

    fn set_locks_aside(&mut self) -> Result<()> {
        if self.locks.is_none() {
            self.screen.server.xkb_use_extension(1, 0)?.reply()?;
            self.locks = Some(
                self.screen
                    .server
                    .xkb_get_state(xkb::ID::USE_CORE_KBD.into())?
                    .reply()?,
            );
            self.lock(ModMask::default(), Group::M1)?;
        }
        Ok(())
    }

    fn lock(&self, modifiers: ModMask, group: Group) -> Result<()> {
        let (server, keyboard, none) = (
            &self.screen.server,
            xkb::ID::USE_CORE_KBD.into(),
            ModMask::default(),
        );
        let caps = modifiers & ModMask::LOCK;
        Ok(server
            .xkb_latch_lock_state(keyboard, ModMask::LOCK, caps, true, group, none, false, 0)?
            .check()?)
    }

    fn symbol(&self, wanted: Key) -> u32 {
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
            // Layouts use older symbols for some scripts. Programs disagree on a few, so only Unicode's are lent.
            Key::Character(character) => match Keysym::from_char(character).raw() {
                symbol if symbol < 0x100 || self.layout.contains_key(&symbol) => symbol,
                _ => 0x0100_0000 + u32::from(character),
            },
        }
    }
}

impl Drop for Keyboard<'_> {
    fn drop(&mut self) {
        drop(self.take_back());
        self.unused[..self.changed]
            .iter()
            .for_each(|code| drop(self.bind(*code, [0; 2])));
        if let Some(locks) = self.locks {
            drop(self.lock(locks.locked_mods, locks.locked_group));
        }
    }
}
