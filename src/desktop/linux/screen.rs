//! One job's screen, which hands each request to X11 or to Wayland.

use std::rc::Rc;

use image::RgbaImage;
use jpeg_encoder::ColorType;

use super::connection::XConnection;
use super::input::Input;
use super::tree::Tree;
use super::wayland::Wayland;
use super::{windows, x11_screen};
use crate::desktop::backend::{Direction, InputBackend, ScreenBackend, Variables};
use crate::desktop::batch::Button;
use crate::desktop::geometry::{Display, Point, Rect};
use crate::desktop::keys::Key;
use crate::desktop::window::{Window, WindowAction};
use crate::failure::{Failure, Result};

/// Chrome and Qt describe their windows only when these are set.
const ACCESSIBILITY_SWITCHES: [&str; 2] =
    ["ACCESSIBILITY_ENABLED", "QT_LINUX_ACCESSIBILITY_ALWAYS_ON"];

/// One job's connection to a Linux desktop.
pub struct Screen {
    server: Server,
    /// The variables by which the desktop was found.
    session: Variables,
}

enum Server {
    X11(Rc<XConnection>),
    Wayland(Rc<Wayland>),
}

impl Screen {
    pub(super) fn on_x11(x11: XConnection, mut session: Variables) -> Self {
        // A program that could choose Wayland would not appear on this display.
        session.remove("WAYLAND_DISPLAY");
        Self {
            server: Server::X11(Rc::new(x11)),
            session,
        }
    }

    pub(super) fn on_wayland(wayland: Rc<Wayland>) -> Self {
        Self {
            session: wayland.session.clone(),
            server: Server::Wayland(wayland),
        }
    }

    fn wayland(&self) -> Option<&Wayland> {
        match &self.server {
            Server::X11(_) => None,
            Server::Wayland(wayland) => Some(wayland.as_ref()),
        }
    }
}

impl ScreenBackend for Screen {
    const CHANNEL_ORDER: ColorType = ColorType::Bgra;
    const BLANK_ADVICE: &'static str =
        "The screen may be locked or asleep, or the window has not been drawn yet.";

    type Tree = Tree;

    fn open_input(&self) -> Result<impl InputBackend> {
        let input: Box<dyn InputBackend + '_> = match &self.server {
            Server::X11(x11) => Box::new(Input::open(x11)?),
            Server::Wayland(wayland) => wayland.open_input()?,
        };
        Ok(input)
    }

    fn open_tree(&self) -> Result<Tree> {
        let x11 = match &self.server {
            Server::X11(x11) => Some(Rc::clone(x11)),
            Server::Wayland(_) => None,
        };
        Tree::open(x11, &self.session)
    }

    fn missing_access(&self) -> Vec<Failure> {
        let input = match &self.server {
            Server::X11(x11) => Input::open(x11).err(),
            Server::Wayland(wayland) => wayland.check_access().err(),
        };
        let failures = [input, self.check_clipboard().err(), self.open_tree().err()];
        failures.into_iter().flatten().collect()
    }

    fn request_access(&self) {
        if let Some(wayland) = self.wayland() {
            wayland.request_access();
        }
    }

    fn check_keys(&self, keys: &[Key]) -> Result<()> {
        self.wayland()
            .map_or(Ok(()), |wayland| wayland.check_keys(keys))
    }

    fn check_clipboard(&self) -> Result<()> {
        self.wayland().map_or(Ok(()), Wayland::check_clipboard)
    }

    fn window_list_limits(&self) -> Option<&'static str> {
        self.wayland()?.window_list_limits()
    }

    fn can_focus(&self) -> bool {
        self.wayland().is_none_or(Wayland::can_focus)
    }

    fn child_variables(&self) -> Variables {
        let mut variables = self.session.clone();
        for name in ACCESSIBILITY_SWITCHES {
            variables.insert(name.to_owned(), "1".to_owned());
        }
        variables
    }

    fn displays(&self) -> Result<Vec<Display>> {
        match &self.server {
            Server::X11(x11) => x11_screen::displays(x11),
            Server::Wayland(wayland) => wayland.displays(),
        }
    }

    fn grab(&self, display: &Display, area: Rect) -> Result<RgbaImage> {
        match &self.server {
            Server::X11(x11) => x11_screen::grab(x11, area),
            Server::Wayland(wayland) => wayland.grab(display, area),
        }
    }

    fn windows(&self) -> Result<Vec<Window>> {
        match &self.server {
            Server::X11(x11) => windows::list(x11),
            Server::Wayland(wayland) => wayland.windows(),
        }
    }

    fn request_action(&self, window: &Window, action: WindowAction) -> Result<()> {
        match &self.server {
            Server::X11(x11) => windows::request_action(x11, window, action),
            Server::Wayland(wayland) => wayland.request_action(window, action),
        }
    }
}

impl<T: InputBackend + ?Sized> InputBackend for Box<T> {
    fn pointer(&self) -> Result<Point> {
        (**self).pointer()
    }

    fn move_to(&mut self, point: Point) -> Result<()> {
        (**self).move_to(point)
    }

    fn button(&mut self, button: Button, direction: Direction) -> Result<()> {
        (**self).button(button, direction)
    }

    fn scroll(&mut self, notches: Point) -> Result<()> {
        (**self).scroll(notches)
    }

    fn key(&mut self, key: Key, direction: Direction) -> Result<()> {
        (**self).key(key, direction)
    }

    fn type_text(&mut self, text: &str, may_continue: &dyn Fn() -> Result<()>) -> Result<()> {
        (**self).type_text(text, may_continue)
    }
}
