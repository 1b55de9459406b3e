//! The pointer and the keyboard, through XTEST.

use std::time::Duration;

use x11rb::connection::RequestConnection;
use x11rb::protocol::xproto::{
    BUTTON_PRESS_EVENT, BUTTON_RELEASE_EVENT, ConnectionExt as _, MOTION_NOTIFY_EVENT,
    QueryPointerReply,
};
use x11rb::protocol::xtest::{self, ConnectionExt as _};
use x11rb::wrapper::ConnectionExt as _;

use super::Screen;
use super::keyboard::Keyboard;
use crate::desktop::comes_true;
use crate::desktop::geometry::Point;
use crate::desktop::input::Button;
use crate::desktop::keys::Key;
use crate::failure::{Result, fail};

pub struct Input<'a> {
    screen: &'a Screen,
    keyboard: Option<Keyboard<'a>>,
}

impl<'a> Input<'a> {
    pub fn new(screen: &'a Screen) -> Result<Self> {
        if screen
            .server
            .extension_information(xtest::X11_EXTENSION_NAME)?
            .is_none()
        {
            fail!(
                Unavailable,
                "the display takes no input from programs. The owner can turn its XTEST extension on."
            );
        }
        Ok(Self {
            screen,
            keyboard: None,
        })
    }

    pub fn pointer(&self) -> Result<Point> {
        let pointer = self.query()?;
        Ok(Point {
            x: pointer.root_x.into(),
            y: pointer.root_y.into(),
        })
    }

    pub fn move_to(&mut self, point: Point) -> Result<()> {
        let (Screen { server, root, .. }, x, y) = (self.screen, point.x as i16, point.y as i16);
        Ok(server
            .xtest_fake_input(MOTION_NOTIFY_EVENT, 0, 0, *root, x, y, 0)?
            .check()?)
    }

    pub fn button(&mut self, button: Button, is_down: bool) -> Result<()> {
        let number = match button {
            Button::Left => 1,
            Button::Wheel => 2,
            Button::Right => 3,
            Button::Back => 8,
            Button::Forward => 9,
        };
        self.screen.fake(&[(
            if is_down {
                BUTTON_PRESS_EVENT
            } else {
                BUTTON_RELEASE_EVENT
            },
            number,
        )])?;
        // A window manager holds the pointer's events back while it looks at a click, and keys would overtake them.
        let is_up = || Ok(u16::from(self.query()?.mask) & 0x80 << number.min(3) == 0);
        if !is_down && !comes_true(Duration::from_secs(5), is_up)? {
            fail!(
                Timeout,
                "the click was not delivered. Someone holds the mouse, or the window manager hangs."
            );
        }
        Ok(())
    }

    /// Each notch is a click of one of the buttons 4 to 7.
    pub fn scroll(&mut self, by: Point) -> Result<()> {
        for (notches, backwards) in [(by.y, 4), (by.x, 6)] {
            let click = [BUTTON_PRESS_EVENT, BUTTON_RELEASE_EVENT]
                .map(|event| (event, backwards + u8::from(notches > 0)));
            self.screen
                .fake(&click.repeat(notches.unsigned_abs() as usize))?;
        }
        Ok(())
    }

    pub fn key(&mut self, key: Key, is_down: bool) -> Result<()> {
        self.keyboard()?.key(key, is_down)
    }

    pub fn write(&mut self, text: &str, may_go_on: &dyn Fn() -> Result<()>) -> Result<()> {
        self.keyboard()?.write(text, may_go_on)
    }

    fn query(&self) -> Result<QueryPointerReply> {
        Ok(self
            .screen
            .server
            .query_pointer(self.screen.root)?
            .reply()?)
    }

    fn keyboard(&mut self) -> Result<&mut Keyboard<'a>> {
        let keyboard = self
            .keyboard
            .take()
            .map_or_else(|| Keyboard::new(self.screen), Ok)?;
        Ok(self.keyboard.insert(keyboard))
    }
}

impl Screen {
    /// Events of buttons or keys, sent together so that a busy server cannot let a key repeat.
    pub(super) fn fake(&self, events: &[(u8, u8)]) -> Result<()> {
        for (event, number) in events {
            self.server
                .xtest_fake_input(*event, *number, 0, self.root, 0, 0, 0)?;
        }
        Ok(self.server.sync()?)
    }
}
