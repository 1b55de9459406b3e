//! The connection to the X server, and the small requests that the other files share.

use x11rb::CURRENT_TIME;
use x11rb::connection::{Connection, RequestConnection};
use x11rb::errors::{ConnectionError, ReplyError};
use x11rb::protocol::randr;
use x11rb::protocol::res::{ClientIdMask, ClientIdSpec, ConnectionExt as _};
use x11rb::protocol::xproto::{
    AtomEnum, BUTTON_PRESS_EVENT, BUTTON_RELEASE_EVENT, ClientMessageEvent, ConnectionExt as _,
    EventMask, KEY_PRESS_EVENT, KEY_RELEASE_EVENT,
};
use x11rb::protocol::xtest::ConnectionExt as _;
use x11rb::reexports::x11rb_protocol::parse_display::parse_display;
use x11rb::rust_connection::{DefaultStream, RustConnection};
use x11rb::wrapper::ConnectionExt as _;

use super::authority;
use crate::desktop::backend::{Direction, Variables};
use crate::desktop::geometry::Rect;
use crate::failure::{Failure, Result, failure};
use crate::process::Pid;

/// In units of four bytes.
const MAX_PROPERTY_LENGTH: u32 = 16 * 1024;

x11rb::atom_manager! {
    pub Atoms: AtomsCookie {
        AT_SPI_BUS,
        WM_CHANGE_STATE,
        WM_DELETE_WINDOW,
        WM_PROTOCOLS,
        _GTK_FRAME_EXTENTS,
        _NET_ACTIVE_WINDOW,
        _NET_CLIENT_LIST_STACKING,
        _NET_CLOSE_WINDOW,
        _NET_FRAME_EXTENTS,
        _NET_MOVERESIZE_WINDOW,
        _NET_SUPPORTING_WM_CHECK,
        _NET_WM_NAME,
        _NET_WM_PING,
        _NET_WM_STATE,
        _NET_WM_STATE_FULLSCREEN,
        _NET_WM_STATE_HIDDEN,
        _NET_WM_STATE_MAXIMIZED_HORZ,
        _NET_WM_STATE_MAXIMIZED_VERT,
    }
}

/// A connection to an X server. Its methods name a window by its X11 id.
pub struct XConnection {
    pub server: RustConnection,
    pub root: u32,
    pub atoms: Atoms,
}

/// An event for XTEST to send.
#[derive(Clone, Copy)]
pub enum InputEvent {
    /// By the key's code.
    Key(u8, Direction),
    /// By the button's number.
    Button(u8, Direction),
}

impl XConnection {
    /// Connects to the display that a session's variables name.
    pub fn open(session: &Variables) -> Result<Self> {
        let name = session.get("DISPLAY").map_or("", String::as_str);
        let connected =
            connect_with_cookie(name, session).map_or_else(|| x11rb::connect(Some(name)), Ok);
        let (server, screen_number) = connected.map_err(|error| {
            failure!(
                Unavailable,
                "cannot open the display {name}: {error}. It is picked up as soon as it runs."
            )
        })?;
        let root = server.setup().roots[screen_number].root;
        let atoms = Atoms::new(&server)?.reply()?;
        Ok(Self {
            server,
            root,
            atoms,
        })
    }

    /// Xwayland shows only the X11 programs of a Wayland desktop.
    pub fn is_xwayland(&self) -> Result<bool> {
        if self.server.extension_information("XWAYLAND")?.is_some() {
            return Ok(true);
        }
        // Before version 23.1, only the names of its outputs tell.
        Ok(self
            .first_output_name()
            .is_some_and(|name| name.starts_with(b"XWAYLAND")))
    }

    fn first_output_name(&self) -> Option<Vec<u8>> {
        let request = randr::get_screen_resources_current(&self.server, self.root);
        let resources = request.ok()?.reply().ok()?;
        let output = *resources.outputs.first()?;
        let request = randr::get_output_info(&self.server, output, resources.config_timestamp);
        Some(request.ok()?.reply().ok()?.name)
    }

    /// Empty if the window has no such property.
    pub fn property_bytes(&self, window: u32, property: impl Into<u32>) -> Result<Vec<u8>> {
        let request = self.server.get_property(
            false,
            window,
            property,
            AtomEnum::ANY,
            0,
            MAX_PROPERTY_LENGTH,
        )?;
        Ok(request.reply()?.value)
    }

    /// Empty if the window has no such property.
    pub fn property_numbers(&self, window: u32, property: u32) -> Result<Vec<u32>> {
        let bytes = self.property_bytes(window, property)?;
        let (numbers, _) = bytes.as_chunks::<4>();
        Ok(numbers.iter().copied().map(u32::from_ne_bytes).collect())
    }

    /// A window manager that has died leaves its properties on the root, but not its own window.
    pub fn has_window_manager(&self) -> bool {
        let manager_named_by = |window: u32| -> Option<u32> {
            let ids = self.property_numbers(window, self.atoms._NET_SUPPORTING_WM_CHECK);
            ids.ok()?.first().copied()
        };
        manager_named_by(self.root)
            .and_then(manager_named_by)
            .is_some()
    }

    /// `x11rb::NONE` if no window has the focus.
    pub fn focused_window(&self) -> Result<u32> {
        if !self.has_window_manager() {
            return Ok(self.server.get_input_focus()?.reply()?.focus);
        }
        let active = self.property_numbers(self.root, self.atoms._NET_ACTIVE_WINDOW)?;
        Ok(active.first().copied().unwrap_or(x11rb::NONE))
    }

    /// The process that made a window, if it runs on this machine.
    pub fn pid_of(&self, window: u32) -> Option<Pid> {
        let wanted = [ClientIdSpec {
            client: window,
            mask: ClientIdMask::LOCAL_CLIENT_PID,
        }];
        let request = self.server.res_query_client_ids(&wanted).ok()?;
        let reply = request.reply().ok()?;
        reply.ids.first()?.value.first().copied()
    }

    /// The bounds of what the program itself draws, without the window manager's frame.
    pub fn content_bounds(&self, window: u32) -> Result<Rect> {
        // Both are sent before either is awaited, which saves a round trip.
        let size = self.server.get_geometry(window)?;
        let origin = self.server.translate_coordinates(window, self.root, 0, 0)?;
        let size = size.reply()?;
        let origin = origin.reply()?;
        Ok(Rect {
            x: origin.dst_x.into(),
            y: origin.dst_y.into(),
            width: size.width.into(),
            height: size.height.into(),
        })
    }

    /// Sends a window one of the messages that its `WM_PROTOCOLS` lists.
    pub fn send_protocol_message(&self, window: u32, protocol: u32) -> Result<()> {
        let data = [protocol, CURRENT_TIME, window, 0, 0];
        let message = ClientMessageEvent::new(32, window, self.atoms.WM_PROTOCOLS, data);
        let request = self
            .server
            .send_event(false, window, EventMask::NO_EVENT, message)?;
        Ok(request.check()?)
    }

    /// Sends events together, so that a busy server cannot let a key repeat between them.
    pub fn send_input(&self, events: &[InputEvent]) -> Result<()> {
        for event in events {
            let (kind, detail) = match *event {
                InputEvent::Key(code, Direction::Down) => (KEY_PRESS_EVENT, code),
                InputEvent::Key(code, Direction::Up) => (KEY_RELEASE_EVENT, code),
                InputEvent::Button(number, Direction::Down) => (BUTTON_PRESS_EVENT, number),
                InputEvent::Button(number, Direction::Up) => (BUTTON_RELEASE_EVENT, number),
            };
            self.server
                .xtest_fake_input(kind, detail, 0, self.root, 0, 0, 0)?;
        }
        Ok(self.server.sync()?)
    }
}

/// For a local display whose cookie is in a file that this process's own environment does not name,
/// which is the only place where x11rb looks.
fn connect_with_cookie(name: &str, session: &Variables) -> Option<(RustConnection, usize)> {
    let path = session.get("XAUTHORITY")?;
    if !name.starts_with(':') || std::env::var("XAUTHORITY").is_ok_and(|own| own == *path) {
        return None;
    }
    let display = parse_display(Some(name)).ok()?;
    let file = std::fs::read(path).ok()?;
    let cookie = authority::find_cookie(&file, display.display)?.to_vec();
    let (stream, _) = display
        .connect_instruction()
        .find_map(|address| DefaultStream::connect(&address).ok())?;
    let screen = usize::from(display.screen);
    let kind = authority::COOKIE_KIND.to_vec();
    let server = RustConnection::connect_to_stream_with_auth_info(stream, screen, kind, cookie);
    Some((server.ok()?, screen))
}

impl From<ReplyError> for Failure {
    fn from(error: ReplyError) -> Self {
        match error {
            ReplyError::ConnectionError(error) => error.into(),
            ReplyError::X11Error(error) => failure!(
                Failed,
                "the display refused ({:?} error). A window may have closed.",
                error.error_kind
            ),
        }
    }
}

impl From<ConnectionError> for Failure {
    fn from(error: ConnectionError) -> Self {
        failure!(
            Unavailable,
            "the connection to the display failed: {error}. Try again once it is back."
        )
    }
}
