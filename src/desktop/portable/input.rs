//! The pointer and the keyboard, through enigo.

use std::time::Duration;

use enigo::{Axis, Enigo, InputError, Keyboard, Mouse, Settings};

use crate::desktop::backend::{Direction, InputBackend};
use crate::desktop::batch::Button;
use crate::desktop::geometry::Point;
use crate::desktop::keys::Key;
use crate::failure::{Failure, Result, fail, failure};

/// macOS takes 20 UTF-16 units in one event, and a character may be two.
const CHARACTERS_AT_ONCE: usize = 10;

/// The parts of input that enigo does not do, or does wrongly, on one system.
pub trait InputQuirks {
    /// How many of enigo's units of scrolling make one notch of the wheel.
    const SCROLL_UNITS_PER_NOTCH: i32;

    /// Fails if keys that were sent now would be dropped, or reach something that they must not.
    fn check_can_type(&self) -> Result<()>;

    /// Sends the pointer to a point on any display.
    fn move_pointer(&self, enigo: &mut Enigo, point: Point) -> Result<()>;

    /// The button to press for the effect that `button` usually has.
    fn physical_button(&self, button: Button) -> Button {
        button
    }

    /// The code of a key that enigo has no name for on both systems, if the keyboard has that key.
    fn key_code(&self, key: Key) -> Result<Option<KeyCode>>;

    /// The pause that the focused program needs after each character, if it needs one.
    fn typing_pause(&self) -> Option<Duration> {
        None
    }

    /// Types a few printable characters as themselves, whatever the layout.
    fn type_characters(&self, enigo: &mut Enigo, characters: &str) -> Result<()>;
}

/// A key by the system's own number for it, and whether Shift goes with it.
pub struct KeyCode {
    pub code: u16,
    pub is_shifted: bool,
}

impl KeyCode {
    pub fn unshifted(code: u16) -> Self {
        Self {
            code,
            is_shifted: false,
        }
    }
}

/// The mouse and keyboard of a system with the quirks `Q`.
pub struct EnigoInput<'a, Q> {
    enigo: Enigo,
    quirks: &'a Q,
}

impl<'a, Q: InputQuirks> EnigoInput<'a, Q> {
    pub fn open(quirks: &'a Q) -> Result<Self> {
        let settings = Settings {
            open_prompt_to_get_permissions: false,
            ..Settings::default()
        };
        let enigo = Enigo::new(&settings)
            .map_err(|error| failure!(Unavailable, "cannot send input: {error}."))?;
        Ok(Self { enigo, quirks })
    }

    fn key_by_code(&mut self, key: Key, direction: enigo::Direction) -> Result<()> {
        let Some(KeyCode { code, is_shifted }) = self.quirks.key_code(key)? else {
            fail!(
                InvalidArgument,
                "this keyboard has no key {key:?}. A type action enters text."
            );
        };
        if is_shifted {
            self.enigo.key(enigo::Key::Shift, direction)?;
        }
        Ok(self.enigo.key(enigo::Key::Other(code.into()), direction)?)
    }
}

impl<Q: InputQuirks> InputBackend for EnigoInput<'_, Q> {
    fn pointer(&self) -> Result<Point> {
        let (x, y) = self.enigo.location()?;
        Ok(Point { x, y })
    }

    fn move_to(&mut self, point: Point) -> Result<()> {
        self.quirks.move_pointer(&mut self.enigo, point)
    }

    fn button(&mut self, button: Button, direction: Direction) -> Result<()> {
        let button = match self.quirks.physical_button(button) {
            Button::Left => enigo::Button::Left,
            Button::Right => enigo::Button::Right,
            Button::Wheel => enigo::Button::Middle,
            Button::Back => enigo::Button::Back,
            Button::Forward => enigo::Button::Forward,
        };
        Ok(self.enigo.button(button, enigo_direction(direction))?)
    }

    fn scroll(&mut self, notches: Point) -> Result<()> {
        for (count, axis) in [(notches.y, Axis::Vertical), (notches.x, Axis::Horizontal)] {
            if count != 0 {
                self.enigo.scroll(count * Q::SCROLL_UNITS_PER_NOTCH, axis)?;
            }
        }
        Ok(())
    }

    fn key(&mut self, key: Key, direction: Direction) -> Result<()> {
        // A release is never refused, or the key would stay down.
        if direction == Direction::Down {
            self.quirks.check_can_type()?;
        }
        let direction = enigo_direction(direction);
        let named = match key {
            Key::Control => enigo::Key::Control,
            Key::Shift => enigo::Key::Shift,
            Key::Alt => enigo::Key::Alt,
            Key::Meta => enigo::Key::Meta,
            Key::Enter => enigo::Key::Return,
            Key::Tab => enigo::Key::Tab,
            Key::Escape => enigo::Key::Escape,
            Key::Backspace => enigo::Key::Backspace,
            Key::Delete => enigo::Key::Delete,
            Key::Home => enigo::Key::Home,
            Key::End => enigo::Key::End,
            Key::PageUp => enigo::Key::PageUp,
            Key::PageDown => enigo::Key::PageDown,
            Key::Up => enigo::Key::UpArrow,
            Key::Down => enigo::Key::DownArrow,
            Key::Left => enigo::Key::LeftArrow,
            Key::Right => enigo::Key::RightArrow,
            Key::CapsLock => enigo::Key::CapsLock,
            Key::Insert | Key::Menu | Key::PrintScreen | Key::Function(_) | Key::Character(_) => {
                return self.key_by_code(key, direction);
            }
        };
        Ok(self.enigo.key(named, direction)?)
    }

    fn type_text(&mut self, text: &str, may_continue: &dyn Fn() -> Result<()>) -> Result<()> {
        let pause = self.quirks.typing_pause();
        let at_once = if pause.is_some() {
            1
        } else {
            CHARACTERS_AT_ONCE
        };
        let characters: Vec<char> = text.chars().collect();
        // enigo mishandles line ends and tabs, so each stands alone and is sent as a key.
        let runs = characters.chunk_by(|first, next| !first.is_control() && !next.is_control());
        for run in runs.flat_map(|run| run.chunks(at_once)) {
            may_continue()?;
            self.quirks.check_can_type()?;
            match run {
                ['\n'] => self
                    .enigo
                    .key(enigo::Key::Return, enigo::Direction::Click)?,
                ['\t'] => self.enigo.key(enigo::Key::Tab, enigo::Direction::Click)?,
                _ => self
                    .quirks
                    .type_characters(&mut self.enigo, &String::from_iter(run))?,
            }
            if let Some(pause) = pause {
                std::thread::sleep(pause);
            }
        }
        Ok(())
    }
}

fn enigo_direction(direction: Direction) -> enigo::Direction {
    match direction {
        Direction::Down => enigo::Direction::Press,
        Direction::Up => enigo::Direction::Release,
    }
}

impl From<InputError> for Failure {
    fn from(error: InputError) -> Self {
        failure!(
            Failed,
            "the system did not take the input: {error}. system_info names any missing \
             permission."
        )
    }
}
