//! The pointer and the keyboard, through enigo.

use std::time::Duration;

use enigo::{Axis, Direction, Enigo, InputError, Keyboard, Mouse, Settings};

use crate::desktop::geometry::Point;
use crate::desktop::input::Button;
use crate::desktop::keys::Key;
use crate::desktop::platform::{self, Screen};
use crate::failure::{Failure, Result, failure};

/// macOS takes 20 UTF-16 units in one event.
const CHARACTERS_AT_ONCE: usize = 10;

pub struct Input<'a> {
    screen: &'a Screen,
    enigo: Enigo,
}

impl<'a> Input<'a> {
    pub fn new(screen: &'a Screen) -> Result<Self> {
        screen.may_send_input()?;
        let settings = Settings {
            open_prompt_to_get_permissions: false,
            ..Settings::default()
        };
        let enigo = Enigo::new(&settings)
            .map_err(|error| failure!(Unavailable, "cannot send input: {error}."))?;
        Ok(Self { screen, enigo })
    }

    pub fn pointer(&self) -> Result<Point> {
        Ok(self.enigo.location().map(|(x, y)| Point { x, y })?)
    }

    pub fn move_to(&mut self, point: Point) -> Result<()> {
        self.screen.move_pointer(&mut self.enigo, point)
    }

    pub fn button(&mut self, button: Button, is_down: bool) -> Result<()> {
        #[cfg(windows)]
        let button = platform::physical_button(button);
        let button = match button {
            Button::Left => enigo::Button::Left,
            Button::Right => enigo::Button::Right,
            Button::Wheel => enigo::Button::Middle,
            Button::Back => enigo::Button::Back,
            Button::Forward => enigo::Button::Forward,
        };
        Ok(self.enigo.button(button, direction(is_down))?)
    }

    pub fn scroll(&mut self, by: Point) -> Result<()> {
        for (notches, axis) in [(by.y, Axis::Vertical), (by.x, Axis::Horizontal)] {
            if notches != 0 {
                self.enigo
                    .scroll(notches * platform::SCROLL_UNITS_PER_NOTCH, axis)?;
            }
        }
        Ok(())
    }

    pub fn key(&mut self, key: Key, is_down: bool) -> Result<()> {
        if is_down {
            self.screen.may_type()?;
        }
        let key = match key {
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
                let missing = || {
                    failure!(
                        InvalidArgument,
                        "this keyboard has no key {key:?}. A type action enters text."
                    )
                };
                #[cfg(target_os = "macos")]
                let found = self.screen.key_code(key)?;
                #[cfg(windows)]
                let found = platform::key_code(key);
                let (code, is_shifted) = found.ok_or_else(missing)?;
                if is_shifted {
                    self.enigo.key(enigo::Key::Shift, direction(is_down))?;
                }
                enigo::Key::Other(code.into())
            }
        };
        Ok(self.enigo.key(key, direction(is_down))?)
    }

    /// Characters are sent as themselves, whatever the layout. enigo mishandles line ends and tabs, so those are keys.
    pub fn write(&mut self, text: &str, may_go_on: &dyn Fn() -> Result<()>) -> Result<()> {
        let characters: Vec<char> = text.chars().collect();
        let runs = characters.chunk_by(|first, next| !first.is_control() && !next.is_control());
        let pause: Option<Duration> = cfg_select! {
            windows => platform::typing_pause(),
            _ => None,
        };
        let at_once = if pause.is_some() {
            1
        } else {
            CHARACTERS_AT_ONCE
        };
        for run in runs.flat_map(|run| run.chunks(at_once)) {
            may_go_on()?;
            self.screen.may_type()?;
            match run {
                ['\n'] => self.enigo.key(enigo::Key::Return, Direction::Click)?,
                ['\t'] => self.enigo.key(enigo::Key::Tab, Direction::Click)?,
                #[cfg(target_os = "macos")]
                _ => platform::type_run(&String::from_iter(run))?,
                #[cfg(windows)]
                _ => self.enigo.text(&String::from_iter(run))?,
            }
            std::thread::sleep(pause.unwrap_or_default());
        }
        Ok(())
    }
}

fn direction(is_down: bool) -> Direction {
    if is_down {
        Direction::Press
    } else {
        Direction::Release
    }
}

impl From<InputError> for Failure {
    fn from(error: InputError) -> Self {
        failure!(
            Failed,
            "the system did not take the input: {error}. system_info names any missing permission."
        )
    }
}
