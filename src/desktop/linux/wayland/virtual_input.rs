//! The pointer and the keyboard, as virtual devices of a wlroots compositor.

use std::cell::RefCell;
use std::io::Write;
use std::os::fd::AsFd;
use std::thread::sleep;

use rustix::time::{ClockId, clock_gettime};
use wayland_client::protocol::wl_pointer::{Axis, AxisSource, ButtonState};
use wayland_protocols_misc::zwp_virtual_keyboard_v1::client::{
    zwp_virtual_keyboard_manager_v1::ZwpVirtualKeyboardManagerV1,
    zwp_virtual_keyboard_v1::ZwpVirtualKeyboardV1,
};
use wayland_protocols_wlr::virtual_pointer::v1::client::{
    zwlr_virtual_pointer_manager_v1::ZwlrVirtualPointerManagerV1,
    zwlr_virtual_pointer_v1::ZwlrVirtualPointerV1,
};
use xkeysym::key;

use super::super::layout::usual_symbol;
use super::compositor::{Compositor, broken, shared_file};
use super::keymap::{self, Keymap, Stroke};
use super::{BETWEEN_CHARACTERS, NEW_DEVICE_DELAY, button_code};
use crate::desktop::backend::{Direction, InputBackend};
use crate::desktop::batch::Button;
use crate::desktop::geometry::{Display, Point, Rect};
use crate::desktop::keys::Key;
use crate::failure::{Failure, Result};

const XKB_FORMAT: u32 = 1;
/// How far a real wheel scrolls for one notch.
const NOTCH_DISTANCE: f64 = 15.0;

/// A keyboard and a mouse, which last as long as their connection.
pub struct VirtualDevices {
    keyboard: ZwpVirtualKeyboardV1,
    pointer: ZwlrVirtualPointerV1,
}

/// Those devices, for one gesture.
pub struct VirtualInput<'a> {
    compositor: &'a Compositor,
    devices: &'a VirtualDevices,
    keymap: &'a RefCell<Keymap>,
    /// What covers all the displays.
    desktop: Rect,
    /// Where the pointer was sent. Wayland does not tell where it is.
    position: Point,
    /// The bits of the modifiers that are down.
    modifiers: u32,
}

impl VirtualDevices {
    pub fn create(compositor: &Compositor, keymap: &Keymap) -> Result<Self> {
        let seat = compositor.seat()?;
        let keyboards: ZwpVirtualKeyboardManagerV1 = compositor.bind(1)?;
        let pointers: ZwlrVirtualPointerManagerV1 = compositor.bind(1)?;
        let devices = Self {
            keyboard: keyboards.create_virtual_keyboard(seat, &compositor.handle, ()),
            pointer: pointers.create_virtual_pointer(Some(seat), &compositor.handle, ()),
        };
        devices.set_keymap(compositor, keymap)?;
        sleep(NEW_DEVICE_DELAY);
        Ok(devices)
    }

    /// Programs get a layout in order with the keys, so those that were sent keep their meaning.
    fn set_keymap(&self, compositor: &Compositor, keymap: &Keymap) -> Result<()> {
        let text = keymap.text();
        let mut file = shared_file()?;
        file.write_all(text.as_bytes()).map_err(broken)?;
        self.keyboard
            .keymap(XKB_FORMAT, file.as_fd(), text.len() as u32);
        compositor.sync()
    }
}

impl<'a> VirtualInput<'a> {
    pub fn new(
        compositor: &'a Compositor,
        devices: &'a VirtualDevices,
        keymap: &'a RefCell<Keymap>,
        displays: &[Display],
    ) -> Self {
        let bounds = displays.iter().map(|display| display.bounds);
        Self {
            compositor,
            devices,
            keymap,
            desktop: bounds.reduce(Rect::union).unwrap_or_default(),
            position: Point { x: 0, y: 0 },
            modifiers: 0,
        }
    }

    /// For the first of `symbols`. If the layout lacks it, the later ones are added with it.
    fn stroke(&self, symbols: &[u32]) -> Result<Stroke> {
        let mut keymap = self.keymap.borrow_mut();
        if keymap.stroke(symbols[0]).is_none() {
            keymap.add(symbols);
            self.devices.set_keymap(self.compositor, &keymap)?;
            // A new layout clears the modifiers.
            self.devices.keyboard.modifiers(self.modifiers, 0, 0, 0);
        }
        keymap.stroke(symbols[0]).ok_or_else(Failure::own_fault)
    }

    /// If a symbol needs Shift, that goes down first and comes up last.
    fn send_stroke(&mut self, stroke: Stroke, direction: Direction) -> Result<()> {
        let mut codes = Vec::new();
        if stroke.is_shifted {
            codes.push(self.stroke(&[key::Shift_L])?.code);
        }
        codes.push(stroke.code);
        if direction == Direction::Up {
            codes.reverse();
        }
        for code in codes {
            self.send_code(code, direction);
        }
        Ok(())
    }

    /// The compositor does not work out a virtual keyboard's modifiers from its keys.
    fn send_code(&mut self, code: u32, direction: Direction) {
        let keyboard = &self.devices.keyboard;
        keyboard.key(now(), code, u32::from(direction == Direction::Down));
        let bit = keymap::modifier_bit(code);
        if bit != 0 {
            match direction {
                Direction::Down => self.modifiers |= bit,
                Direction::Up => self.modifiers &= !bit,
            }
            keyboard.modifiers(self.modifiers, 0, 0, 0);
        }
    }

    fn turn_wheel(&self, axis: Axis, notches: i32) -> Result<()> {
        let pointer = &self.devices.pointer;
        let step = notches.signum();
        for _ in 0..notches.abs() {
            pointer.axis_discrete(now(), axis, f64::from(step) * NOTCH_DISTANCE, step);
            pointer.axis_source(AxisSource::Wheel);
            self.end_pointer_frame()?;
        }
        Ok(())
    }

    fn end_pointer_frame(&self) -> Result<()> {
        self.devices.pointer.frame();
        self.compositor.sync()
    }
}

impl InputBackend for VirtualInput<'_> {
    fn pointer(&self) -> Result<Point> {
        Ok(self.position)
    }

    fn move_to(&mut self, point: Point) -> Result<()> {
        let desktop = self.desktop;
        // In halves, so that it aims at the middle of the unit and no rounding moves it.
        let halves = |units: i32| units.max(0).cast_unsigned() * 2;
        self.devices.pointer.motion_absolute(
            now(),
            halves(point.x - desktop.x) + 1,
            halves(point.y - desktop.y) + 1,
            halves(desktop.width),
            halves(desktop.height),
        );
        self.position = point;
        self.end_pointer_frame()
    }

    fn button(&mut self, button: Button, direction: Direction) -> Result<()> {
        let state = match direction {
            Direction::Down => ButtonState::Pressed,
            Direction::Up => ButtonState::Released,
        };
        self.devices
            .pointer
            .button(now(), button_code(button).into(), state);
        self.end_pointer_frame()
    }

    fn scroll(&mut self, notches: Point) -> Result<()> {
        self.turn_wheel(Axis::VerticalScroll, notches.y)?;
        self.turn_wheel(Axis::HorizontalScroll, notches.x)
    }

    fn key(&mut self, key: Key, direction: Direction) -> Result<()> {
        let stroke = self.stroke(&[usual_symbol(key)])?;
        self.send_stroke(stroke, direction)?;
        self.compositor.sync()
    }

    fn type_text(&mut self, text: &str, may_continue: &dyn Fn() -> Result<()>) -> Result<()> {
        let symbols: Vec<u32> = text.chars().map(Key::Character).map(usual_symbol).collect();
        for index in 0..symbols.len() {
            let stroke = self.stroke(&symbols[index..])?;
            may_continue()?;
            self.send_stroke(stroke, Direction::Down)?;
            self.send_stroke(stroke, Direction::Up)?;
            self.compositor.sync()?;
            sleep(BETWEEN_CHARACTERS);
        }
        Ok(())
    }
}

/// In milliseconds, by the clock of real devices. Programs tell a double click by it.
fn now() -> u32 {
    let time = clock_gettime(ClockId::Monotonic);
    (time.tv_sec * 1000 + time.tv_nsec / 1_000_000) as u32
}
