//! Wayland, where each compositor chooses what other programs may see and do.
//!
//! - Pixels come from wlroots' screencopy (`screencopy.rs`), or else from the portal's stream
//!   (`pipewire.rs`).
//! - Input goes to wlroots' virtual devices (`virtual_input.rs`), or else to the portal
//!   (`portal_input.rs`).
//! - Windows come from sway's socket (`sway.rs`), wlroots' list (`toplevels.rs`), or else the
//!   accessibility bus (`described.rs`).
//!
//! `compositor.rs` is the connection, and `events.rs` what it has told. `portal.rs` gets and
//! remembers the owner's consent, and `portal_session.rs` is what that consent opens.

mod compositor;
mod described;
mod events;
mod frame;
mod keymap;
mod layout;
mod pipewire;
mod pods;
mod portal;
mod portal_input;
mod portal_session;
mod screencopy;
mod sway;
mod toplevels;
mod virtual_input;

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;
use std::time::Duration;

use image::RgbaImage;

use self::compositor::Compositor;
use self::events::Output;
use self::keymap::Keymap;
pub use self::pipewire::print_frame;
pub use self::portal::Portal;
use self::portal_input::PortalInput;
use self::sway::Sway;
use self::virtual_input::{VirtualDevices, VirtualInput};
use crate::desktop::backend::{InputBackend, Variables};
use crate::desktop::batch::Button;
use crate::desktop::geometry::{Display, Rect};
use crate::desktop::keys::Key;
use crate::desktop::window::{Window, WindowAction};
use crate::failure::{Result, fail};

/// A compositor disconnects a program whose unread events pile up.
const BETWEEN_CHARACTERS: Duration = Duration::from_millis(2);
/// A seat that had no keyboard or mouse has one now, and programs need a moment to listen to it.
const NEW_DEVICE_DELAY: Duration = Duration::from_millis(200);

const SCREENCOPY: &str = "zwlr_screencopy_manager_v1";
const VIRTUAL_DEVICES: [&str; 2] = [
    "zwlr_virtual_pointer_manager_v1",
    "zwp_virtual_keyboard_manager_v1",
];
const DATA_CONTROLS: [&str; 2] = [
    "zwlr_data_control_manager_v1",
    "ext_data_control_manager_v1",
];

/// A Wayland desktop. It is kept from one job to the next.
pub struct Wayland {
    /// The variables by which it was found.
    pub session: Variables,
    compositor: Compositor,
    portal: Rc<Portal>,
    /// Made at the first input.
    devices: OnceCell<VirtualDevices>,
    /// That of the virtual keyboard.
    keymap: RefCell<Keymap>,
}

impl Wayland {
    pub fn open(session: Variables, portal: Rc<Portal>) -> Result<Self> {
        Ok(Self {
            compositor: Compositor::connect(&session)?,
            session,
            portal,
            devices: OnceCell::new(),
            keymap: RefCell::default(),
        })
    }

    pub fn is_connected(&self) -> bool {
        self.compositor.sync().is_ok()
    }

    /// Fails if the portal is needed and is missing, or has yet to ask the owner.
    pub fn check_access(&self) -> Result<()> {
        if self.needs_portal() {
            self.portal.check(&self.session)?;
        }
        Ok(())
    }

    pub fn request_access(&self) {
        if self.needs_portal()
            && let Err(failure) = self.portal.request(&self.session)
        {
            tracing::debug!("the portal gave no access: {failure}");
        }
    }

    pub fn displays(&self) -> Result<Vec<Display>> {
        let outputs = self.compositor.outputs()?;
        Ok(outputs.iter().map(Output::display).collect())
    }

    pub fn grab(&self, display: &Display, area: Rect) -> Result<RgbaImage> {
        let whole = if self.compositor.offers(SCREENCOPY) {
            screencopy::grab(&self.compositor, display)?
        } else {
            let session = self.portal.session(&self.session)?;
            let node = session.stream_at(display.bounds.centre())?.node;
            pipewire::grab(session.open_pipewire()?, node)?
        };
        Ok(frame::crop(whole, display.bounds, area))
    }

    pub fn open_input(&self) -> Result<Box<dyn InputBackend + '_>> {
        let displays = self.displays()?;
        if !self.has_virtual_devices() {
            let session = self.portal.session(&self.session)?;
            let desktop = self.session.get("XDG_CURRENT_DESKTOP");
            let is_gnome = desktop.is_some_and(|name| name.contains("GNOME"))
                || self.compositor.offers("gtk_shell1");
            return Ok(Box::new(PortalInput::open(session, displays, is_gnome)?));
        }
        let devices = match self.devices.get() {
            Some(devices) => devices,
            None => {
                let devices = VirtualDevices::create(&self.compositor, &self.keymap.borrow())?;
                self.devices.get_or_init(|| devices)
            }
        };
        let input = VirtualInput::new(&self.compositor, devices, &self.keymap, &displays);
        Ok(Box::new(input))
    }

    /// The portal drops a character that the owner's layout lacks, and does not say so.
    pub fn check_keys(&self, keys: &[Key]) -> Result<()> {
        if self.has_virtual_devices() {
            return Ok(());
        }
        layout::check(&self.compositor, keys)
    }

    /// Without data control, the clipboard is reached through Xwayland, which shares it.
    pub fn check_clipboard(&self) -> Result<()> {
        let has_data_control = DATA_CONTROLS
            .iter()
            .any(|name| self.compositor.offers(name));
        if !has_data_control && !self.session.contains_key("DISPLAY") {
            fail!(
                Unavailable,
                "this Wayland compositor gives its clipboard only to the focused window: it offers \
                 no data-control protocol, and no DISPLAY leads to its Xwayland. The owner can \
                 start Longarm from the desktop, with Xwayland on."
            );
        }
        Ok(())
    }

    pub fn windows(&self) -> Result<Vec<Window>> {
        match Sway::find(&self.session) {
            Some(sway) => sway.windows(),
            None if self.compositor.lists_windows() => toplevels::list(&self.compositor),
            None => Ok(described::list(&self.session)),
        }
    }

    pub fn window_list_limits(&self) -> Option<&'static str> {
        match Sway::find(&self.session) {
            Some(_) => None,
            None if self.compositor.lists_windows() => Some(toplevels::LIMITS),
            None => Some(described::LIMITS),
        }
    }

    pub fn can_focus(&self) -> bool {
        Sway::find(&self.session).is_some() || self.compositor.lists_windows()
    }

    pub fn request_action(&self, window: &Window, action: WindowAction) -> Result<()> {
        if action == WindowAction::Quit {
            for other in self.windows()? {
                // Without a process id, the program's name is all there is to go by.
                let is_namesake =
                    window.pid.is_none() && !window.app.is_empty() && other.app == window.app;
                if window.shares_process_with(&other) || is_namesake {
                    self.request_action(&other, WindowAction::Close)?;
                }
            }
            return Ok(());
        }
        match Sway::find(&self.session) {
            Some(sway) => sway.request_action(window, action),
            None if self.compositor.lists_windows() => {
                toplevels::request_action(&self.compositor, window, action)
            }
            None => fail!(
                Unavailable,
                "this Wayland compositor lets no program focus, move or close another's windows. \
                 Use computer_input: click the window, or press ALT+TAB or ALT+F4."
            ),
        }
    }

    fn has_virtual_devices(&self) -> bool {
        VIRTUAL_DEVICES
            .iter()
            .all(|name| self.compositor.offers(name))
    }

    fn needs_portal(&self) -> bool {
        !self.compositor.offers(SCREENCOPY) || !self.has_virtual_devices()
    }
}

/// The kernel's code for a button, which Wayland and the portal both use.
fn button_code(button: Button) -> u16 {
    match button {
        Button::Left => 0x110,
        Button::Right => 0x111,
        Button::Wheel => 0x112,
        Button::Back => 0x113,
        Button::Forward => 0x114,
    }
}
