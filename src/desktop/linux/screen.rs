//! The connection to the X server: finding it, its displays, and their pixels.

use std::collections::BTreeMap;

use image::RgbaImage;
use x11rb::connection::{Connection, RequestConnection};
use x11rb::errors::{ConnectionError, ReplyError};
use x11rb::protocol::randr::ConnectionExt as _;
use x11rb::protocol::xproto::{AtomEnum, ConnectionExt as _, ImageFormat};
use x11rb::rust_connection::RustConnection;

use super::{bus, session};
use crate::desktop::geometry::{Display, Rect};
use crate::failure::{Failure, Result, fail, failure};

const WAYLAND: &str = "this desktop runs on Wayland, which lets no program see or drive the others. The owner can choose \
                       an X11 (Xorg) session at sign-in, or give Longarm a DISPLAY of its own with Xvfb.";

x11rb::atom_manager! {
    pub Atoms: AtomsCookie {
        AT_SPI_BUS, WM_CHANGE_STATE, WM_DELETE_WINDOW, WM_PROTOCOLS, _GTK_FRAME_EXTENTS, _NET_ACTIVE_WINDOW,
        _NET_CLIENT_LIST_STACKING, _NET_CLOSE_WINDOW, _NET_FRAME_EXTENTS, _NET_MOVERESIZE_WINDOW,
        _NET_SUPPORTING_WM_CHECK, _NET_WM_NAME, _NET_WM_PING, _NET_WM_STATE, _NET_WM_STATE_FULLSCREEN,
        _NET_WM_STATE_HIDDEN, _NET_WM_STATE_MAXIMIZED_HORZ, _NET_WM_STATE_MAXIMIZED_VERT,
    }
}

pub struct Screen {
    pub(super) server: RustConnection,
    pub(super) root: u32,
    pub(super) atoms: Atoms,
    session: BTreeMap<String, String>,
}

impl Screen {
    pub fn open() -> Result<Self> {
        let mut session = bus::wait(session::variables());
        let name = match session.get("DISPLAY") {
            Some(name) => name,
            None if session.contains_key("WAYLAND_DISPLAY") => fail!(Unavailable, "{WAYLAND}"),
            None => fail!(
                Unavailable,
                "there is no display. The owner can sign in to an X11 desktop, or start Longarm with DISPLAY set."
            ),
        };
        let (server, number) = x11rb::connect(Some(name)).map_err(|error| {
            failure!(
                Unavailable,
                "cannot open the display {name}: {error}. It is picked up as soon as it runs."
            )
        })?;
        if server.extension_information("XWAYLAND")?.is_some() {
            fail!(Unavailable, "{WAYLAND}");
        }
        let (root, atoms) = (
            server.setup().roots[number].root,
            Atoms::new(&server)?.reply()?,
        );
        session.remove("WAYLAND_DISPLAY");
        Ok(Self {
            server,
            root,
            atoms,
            session,
        })
    }

    pub fn lacks(&self) -> Vec<Failure> {
        [super::Input::new(self).err(), super::Tree::open(self).err()]
            .into_iter()
            .flatten()
            .collect()
    }

    /// For a program that is to appear here. Chrome and Qt describe their windows only when asked to.
    pub fn variables(&self) -> BTreeMap<String, String> {
        let asking = ["ACCESSIBILITY_ENABLED", "QT_LINUX_ACCESSIBILITY_ALWAYS_ON"]
            .map(|name| (name.into(), "1".into()));
        self.session.clone().into_iter().chain(asking).collect()
    }

    pub fn displays(&self) -> Result<Vec<Display>> {
        let whole = self.server.get_geometry(self.root)?.reply()?;
        let whole = Rect {
            x: 0,
            y: 0,
            width: whole.width.into(),
            height: whole.height.into(),
        };
        let listed = self
            .server
            .randr_get_monitors(self.root, true)
            .ok()
            .and_then(|asked| asked.reply().ok());
        let mut monitors = listed.map(|listed| listed.monitors).unwrap_or_default();
        monitors.sort_by_key(|monitor| !monitor.primary);
        let mut all: Vec<Rect> = (monitors.iter())
            .map(|one| Rect {
                x: one.x.into(),
                y: one.y.into(),
                width: one.width.into(),
                height: one.height.into(),
            })
            .filter_map(|bounds| bounds.overlap(whole))
            .collect();
        if all.is_empty() {
            all.push(whole);
        }
        Ok(all
            .into_iter()
            .map(|bounds| Display {
                bounds,
                density: 1.0,
            })
            .collect())
    }

    pub fn grab(&self, _display: &Display, area: Rect) -> Result<RgbaImage> {
        let (x, y, width, height) = (
            area.x as i16,
            area.y as i16,
            area.width as u16,
            area.height as u16,
        );
        let image = self
            .server
            .get_image(ImageFormat::Z_PIXMAP, self.root, x, y, width, height, !0)?
            .reply()?;
        let pixels = RgbaImage::from_raw(width.into(), height.into(), image.data)
            .filter(|_| image.depth % 8 == 0);
        pixels.ok_or_else(|| {
            failure!(
                Unavailable,
                "the display has {} bits of colour, and needs 24.",
                image.depth
            )
        })
    }

    /// Empty if the window has no such property.
    pub(super) fn bytes(&self, window: u32, property: impl Into<u32>) -> Result<Vec<u8>> {
        Ok(self
            .server
            .get_property(false, window, property, AtomEnum::ANY, 0, 16 * 1024)?
            .reply()?
            .value)
    }

    pub(super) fn numbers(&self, window: u32, property: u32) -> Result<Vec<u32>> {
        Ok(self
            .bytes(window, property)?
            .as_chunks()
            .0
            .iter()
            .map(|bytes| u32::from_ne_bytes(*bytes))
            .collect())
    }
}

impl From<ReplyError> for Failure {
    fn from(error: ReplyError) -> Self {
        match error {
            ReplyError::ConnectionError(error) => error.into(),
            ReplyError::X11Error(error) => {
                failure!(
                    Failed,
                    "the display refused ({:?} error). A window may have closed.",
                    error.error_kind
                )
            }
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
