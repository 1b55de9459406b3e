//! The pointer and the keyboard, through the XTEST extension.

use std::time::Duration;

use x11rb::connection::RequestConnection;
use x11rb::protocol::xproto::{ConnectionExt as _, MOTION_NOTIFY_EVENT, QueryPointerReply};
use x11rb::protocol::xtest::{self, ConnectionExt as _};

use super::connection::{InputEvent, XConnection};
use super::keyboard::Keyboard;
use crate::desktop::backend::{Direction, InputBackend};
use crate::desktop::batch::Button;
use crate::desktop::geometry::Point;
use crate::desktop::keys::Key;
use crate::desktop::wait::wait_until;
use crate::failure::{Result, fail};

const CLICK_TIMEOUT: Duration = Duration::from_secs(5);
// To X11, each notch of the wheel is a click of one of these buttons.
const WHEEL_UP: u8 = 4;
const WHEEL_DOWN: u8 = 5;
const WHEEL_LEFT: u8 = 6;
const WHEEL_RIGHT: u8 = 7;

/// The mouse and keyboard of an X server.
pub struct Input<'a> {
    x11: &'a XConnection,
    /// Opened for the first key, since that reads the whole layout.
    keyboard: Option<Keyboard<'a>>,
}

impl<'a> Input<'a> {
    pub fn open(x11: &'a XConnection) -> Result<Self> {
        let extension = x11
            .server
            .extension_information(xtest::X11_EXTENSION_NAME)?;
        if extension.is_none() {
            fail!(
                Unavailable,
                "the display takes no input from programs. The owner can turn its XTEST extension \
                 on."
            );
        }
        Ok(Self {
            x11,
            keyboard: None,
        })
    }

    fn keyboard(&mut self) -> Result<&mut Keyboard<'a>> {
        let keyboard = match self.keyboard.take() {
            Some(keyboard) => keyboard,
            None => Keyboard::open(self.x11)?,
        };
        Ok(self.keyboard.insert(keyboard))
    }

    fn query_pointer(&self) -> Result<QueryPointerReply> {
        Ok(self.x11.server.query_pointer(self.x11.root)?.reply()?)
    }

    /// A window manager holds the pointer's events back while it looks at a click, and keys would
    /// overtake them.
    fn wait_for_release(&self, number: u8) -> Result<()> {
        // The mask has no bits for Back and Forward, so those go by the right button's.
        let button_bit = 0x80_u16 << number.min(3);
        let is_released = wait_until(CLICK_TIMEOUT, || {
            let held = u16::from(self.query_pointer()?.mask);
            Ok(held & button_bit == 0)
        })?;
        if !is_released {
            fail!(
                Timeout,
                "the click was not delivered. Someone holds the mouse, or the window manager hangs."
            );
        }
        Ok(())
    }

    fn turn_wheel(&self, notches: i32, backwards: u8, forwards: u8) -> Result<()> {
        let number = if notches > 0 { forwards } else { backwards };
        let click = [
            InputEvent::Button(number, Direction::Down),
            InputEvent::Button(number, Direction::Up),
        ];
        self.x11
            .send_input(&click.repeat(notches.unsigned_abs() as usize))
    }
}

impl InputBackend for Input<'_> {
    fn pointer(&self) -> Result<Point> {
        let pointer = self.query_pointer()?;
        Ok(Point {
            x: pointer.root_x.into(),
            y: pointer.root_y.into(),
        })
    }

    fn move_to(&mut self, point: Point) -> Result<()> {
        let XConnection { server, root, .. } = self.x11;
        let x = point.x as i16;
        let y = point.y as i16;
        let request = server.xtest_fake_input(MOTION_NOTIFY_EVENT, 0, 0, *root, x, y, 0)?;
        Ok(request.check()?)
    }

    fn button(&mut self, button: Button, direction: Direction) -> Result<()> {
        let number = match button {
            Button::Left => 1,
            Button::Wheel => 2,
            Button::Right => 3,
            Button::Back => 8,
            Button::Forward => 9,
        };
        self.x11
            .send_input(&[InputEvent::Button(number, direction)])?;
        match direction {
            Direction::Down => Ok(()),
            Direction::Up => self.wait_for_release(number),
        }
    }

    fn scroll(&mut self, notches: Point) -> Result<()> {
        self.turn_wheel(notches.y, WHEEL_UP, WHEEL_DOWN)?;
        self.turn_wheel(notches.x, WHEEL_LEFT, WHEEL_RIGHT)
    }

    fn key(&mut self, key: Key, direction: Direction) -> Result<()> {
        self.keyboard()?.key(key, direction)
    }

    fn type_text(&mut self, text: &str, may_continue: &dyn Fn() -> Result<()>) -> Result<()> {
        self.keyboard()?.type_text(text, may_continue)
    }
}
