//! The pointer and the keyboard, through the RemoteDesktop portal.

use std::rc::Rc;
use std::sync::atomic::Ordering;
use std::thread::sleep;

use super::super::layout::usual_symbol;
use super::portal_session::{Options, PortalSession};
use super::{BETWEEN_CHARACTERS, NEW_DEVICE_DELAY, button_code};
use crate::desktop::backend::{Direction, InputBackend};
use crate::desktop::batch::Button;
use crate::desktop::geometry::{Display, Point};
use crate::desktop::keys::Key;
use crate::failure::Result;

const VERTICAL: u32 = 0;
const HORIZONTAL: u32 = 1;

/// The shared desktop's mouse and keyboard, for one gesture.
pub struct PortalInput {
    session: Rc<PortalSession>,
    displays: Vec<Display>,
    is_gnome: bool,
    /// Where the pointer was sent. Wayland does not tell where it is.
    position: Option<Point>,
}

impl PortalInput {
    pub fn open(
        session: Rc<PortalSession>,
        displays: Vec<Display>,
        is_gnome: bool,
    ) -> Result<Self> {
        session.require_input()?;
        let is_first = !session.has_had_input.swap(true, Ordering::Relaxed);
        let mut input = Self {
            session,
            displays,
            is_gnome,
            position: None,
        };
        // The compositor makes each device at its first event, which programs may then miss.
        if is_first {
            input.move_by(0.0, 0.0)?;
            input.tap(Key::Shift)?;
            sleep(NEW_DEVICE_DELAY);
        }
        Ok(input)
    }

    fn tap(&mut self, key: Key) -> Result<()> {
        let pressed = self.key(key, Direction::Down);
        // A press that fails may still have been sent.
        let released = self.key(key, Direction::Up);
        pressed.and(released)
    }

    fn move_by(&self, across: f64, down: f64) -> Result<()> {
        let arguments = (&self.session.handle, Options::new(), across, down);
        self.session.notify("PointerMotion", arguments)
    }

    /// GNOME takes a position in a scaled display's pixels, and other desktops in its units.
    fn scale_at(&self, point: Point) -> f64 {
        let display = self
            .displays
            .iter()
            .find(|display| display.bounds.contains(point));
        match display {
            Some(display) if self.is_gnome => display.density,
            _ => 1.0,
        }
    }

    fn turn_wheel(&self, axis: u32, notches: i32) -> Result<()> {
        for _ in 0..notches.abs() {
            let arguments = (&self.session.handle, Options::new(), axis, notches.signum());
            self.session.notify("PointerAxisDiscrete", arguments)?;
        }
        Ok(())
    }
}

impl InputBackend for PortalInput {
    fn pointer(&self) -> Result<Point> {
        Ok(self.position.unwrap_or(Point { x: 0, y: 0 }))
    }

    fn move_to(&mut self, point: Point) -> Result<()> {
        let stream = self.session.stream_at(point)?;
        let scale = self.scale_at(point);
        let x = f64::from(point.x - stream.bounds.x) * scale;
        let y = f64::from(point.y - stream.bounds.y) * scale;
        // The portal refuses a position beyond the size in units, so the rest is a relative move.
        let reached_x = x.min(f64::from(stream.bounds.width - 1));
        let reached_y = y.min(f64::from(stream.bounds.height - 1));
        let falls_short = reached_x < x || reached_y < y;
        let previous = self.position.replace(point);
        // A drag must not stray on its way.
        if falls_short && let Some(previous) = previous {
            return self.move_by(
                f64::from(point.x - previous.x),
                f64::from(point.y - previous.y),
            );
        }
        let handle = &self.session.handle;
        let arguments = (handle, Options::new(), stream.node, reached_x, reached_y);
        self.session.notify("PointerMotionAbsolute", arguments)?;
        if falls_short {
            self.move_by((x - reached_x) / scale, (y - reached_y) / scale)?;
        }
        Ok(())
    }

    fn button(&mut self, button: Button, direction: Direction) -> Result<()> {
        let code = i32::from(button_code(button));
        let is_down = u32::from(direction == Direction::Down);
        let arguments = (&self.session.handle, Options::new(), code, is_down);
        self.session.notify("PointerButton", arguments)
    }

    fn scroll(&mut self, notches: Point) -> Result<()> {
        self.turn_wheel(VERTICAL, notches.y)?;
        self.turn_wheel(HORIZONTAL, notches.x)
    }

    fn key(&mut self, key: Key, direction: Direction) -> Result<()> {
        let symbol = usual_symbol(key).cast_signed();
        let is_down = u32::from(direction == Direction::Down);
        let arguments = (&self.session.handle, Options::new(), symbol, is_down);
        self.session.notify("KeyboardKeysym", arguments)
    }

    fn type_text(&mut self, text: &str, may_continue: &dyn Fn() -> Result<()>) -> Result<()> {
        for character in text.chars() {
            may_continue()?;
            self.tap(Key::Character(character))?;
            sleep(BETWEEN_CHARACTERS);
        }
        Ok(())
    }
}
