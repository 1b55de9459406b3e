//! The screen on X11: its displays and their pixels, and the way to everything else.

use image::RgbaImage;
use jpeg_encoder::ColorType;
use x11rb::protocol::randr::{ConnectionExt as _, MonitorInfo};
use x11rb::protocol::xproto::{ConnectionExt as _, ImageFormat};

use super::connection::XConnection;
use super::input::Input;
use super::tree::Tree;
use super::{bus, session, windows};
use crate::desktop::backend::{InputBackend, ScreenBackend, Variables};
use crate::desktop::geometry::{Display, Rect};
use crate::desktop::window::{Window, WindowAction};
use crate::failure::{Failure, Result, fail};

const ALL_PLANES: u32 = u32::MAX;
/// Chrome and Qt describe their windows only when these are set.
const ACCESSIBILITY_SWITCHES: [&str; 2] =
    ["ACCESSIBILITY_ENABLED", "QT_LINUX_ACCESSIBILITY_ALWAYS_ON"];

/// One job's connection to an X11 desktop.
pub struct Screen {
    x11: XConnection,
    /// The variables by which the desktop was found.
    session: Variables,
}

impl ScreenBackend for Screen {
    const CHANNEL_ORDER: ColorType = ColorType::Bgra;
    const BLANK_ADVICE: &'static str =
        "The screen may be locked or asleep, or the window has not been drawn yet.";

    type Tree = Tree;

    fn open() -> Result<Self> {
        let session = bus::block_on(session::variables());
        let x11 = XConnection::open(&session)?;
        Ok(Self { x11, session })
    }

    fn open_input(&self) -> Result<impl InputBackend> {
        Input::open(&self.x11)
    }

    fn open_tree(&self) -> Result<Tree> {
        Tree::open(&self.x11)
    }

    fn missing_access(&self) -> Vec<Failure> {
        let failures = [self.open_input().err(), self.open_tree().err()];
        failures.into_iter().flatten().collect()
    }

    fn child_variables(&self) -> Variables {
        let mut variables = self.session.clone();
        // A program that could choose Wayland would not appear on this display.
        variables.remove("WAYLAND_DISPLAY");
        for name in ACCESSIBILITY_SWITCHES {
            variables.insert(name.to_owned(), "1".to_owned());
        }
        variables
    }

    fn displays(&self) -> Result<Vec<Display>> {
        let root = self.x11.server.get_geometry(self.x11.root)?.reply()?;
        let whole = Rect::between(0, 0, root.width.into(), root.height.into());
        let mut monitors = monitors(&self.x11).unwrap_or_default();
        monitors.sort_by_key(|monitor| !monitor.primary);
        let mut areas: Vec<Rect> = monitors
            .iter()
            .filter_map(|monitor| bounds_of(monitor).overlap(whole))
            .collect();
        if areas.is_empty() {
            areas.push(whole);
        }
        let displays = areas.into_iter().map(|bounds| Display {
            bounds,
            density: 1.0,
        });
        Ok(displays.collect())
    }

    fn grab(&self, _display: &Display, area: Rect) -> Result<RgbaImage> {
        let width = area.width as u16;
        let height = area.height as u16;
        let request = self.x11.server.get_image(
            ImageFormat::Z_PIXMAP,
            self.x11.root,
            area.x as i16,
            area.y as i16,
            width,
            height,
            ALL_PLANES,
        )?;
        let image = request.reply()?;
        let depth = image.depth;
        match RgbaImage::from_raw(width.into(), height.into(), image.data) {
            // A depth of 30 also fills four bytes, but not with one for each colour.
            Some(pixels) if depth.is_multiple_of(8) => Ok(pixels),
            _ => fail!(
                Unavailable,
                "the display has {depth} bits of colour, and needs 24."
            ),
        }
    }

    fn windows(&self) -> Result<Vec<Window>> {
        windows::list(&self.x11)
    }

    fn request_action(&self, window: &Window, action: WindowAction) -> Result<()> {
        windows::request_action(&self.x11, window, action)
    }
}

/// `None` from a server without the RandR extension.
fn monitors(x11: &XConnection) -> Option<Vec<MonitorInfo>> {
    let request = x11.server.randr_get_monitors(x11.root, true).ok()?;
    Some(request.reply().ok()?.monitors)
}

fn bounds_of(monitor: &MonitorInfo) -> Rect {
    Rect {
        x: monitor.x.into(),
        y: monitor.y.into(),
        width: monitor.width.into(),
        height: monitor.height.into(),
    }
}
