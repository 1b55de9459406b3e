//! Choosing the desktop for a job, and keeping what must outlast one.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::connection::XConnection;
use super::private_display::PrivateDisplay;
use super::screen::Screen;
use super::wayland::{Portal, Wayland};
use super::{bus, session, windows};
use crate::desktop::backend::{ConnectorBackend, Environment, Variables};
use crate::desktop::window::Window;
use crate::failure::{Result, fail};

/// Finds the owner's X11 or Wayland desktop, or else the private one.
pub struct Connector {
    /// For the private display's files.
    display_folder: PathBuf,
    private: Option<PrivateDisplay>,
    /// Kept, since its virtual keyboard and its windows' ids last only as long as it does.
    wayland: Option<Rc<Wayland>>,
    /// Kept apart from that, so that a new connection needs no new consent.
    portal: Rc<Portal>,
}

impl ConnectorBackend for Connector {
    type Screen = Screen;

    fn new(state: &Path) -> Self {
        Self {
            display_folder: state.join("display"),
            private: None,
            wayland: None,
            portal: Rc::new(Portal::new(state)),
        }
    }

    fn connect(&mut self) -> Result<Screen> {
        let session = bus::block_on(session::variables());
        self.private.take_if(|private| !private.is_running());
        if let Some(private) = &self.private {
            let x11 = XConnection::open(&private.variables)?;
            // Input that is meant for a program there must not go to an owner who has signed in.
            if !session::has_display(&session) || windows::list(&x11)?.iter().any(Window::is_shown)
            {
                return Ok(Screen::on_x11(x11, private.variables.clone()));
            }
        }
        if let Some(wayland) = &self.wayland
            && wayland.session == session
            && wayland.is_connected()
        {
            return Ok(Screen::on_wayland(wayland.clone()));
        }
        self.wayland = None;
        self.connect_to_owners(session)
    }

    fn lacks_display(&mut self) -> bool {
        self.private.take_if(|private| !private.is_running());
        self.private.is_none() && !session::has_display(&bus::block_on(session::variables()))
    }

    fn start_display(&mut self, environment: &Environment) -> Result<()> {
        self.private = Some(PrivateDisplay::start(&self.display_folder, environment)?);
        Ok(())
    }
}

impl Connector {
    /// A `DISPLAY` that does not answer is an error even on Wayland. The owner may have set it to
    /// keep Longarm off the real desktop.
    fn connect_to_owners(&mut self, session: Variables) -> Result<Screen> {
        if !session::has_display(&session) {
            fail!(
                Unavailable,
                "there is no display. app_launch starts a private one with its first program, or \
                 the owner can sign in to a desktop."
            );
        }
        if session.contains_key("DISPLAY") {
            let x11 = XConnection::open(&session)?;
            if !x11.is_xwayland()? {
                return Ok(Screen::on_x11(x11, session));
            }
        }
        let wayland = Rc::new(Wayland::open(session, self.portal.clone())?);
        self.wayland = Some(wayland.clone());
        Ok(Screen::on_wayland(wayland))
    }
}
