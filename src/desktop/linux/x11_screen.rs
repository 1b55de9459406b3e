//! The displays of an X server, and their pixels.

use image::RgbaImage;
use x11rb::protocol::randr::{ConnectionExt as _, MonitorInfo};
use x11rb::protocol::xproto::{ConnectionExt as _, ImageFormat};

use super::connection::XConnection;
use crate::desktop::geometry::{Display, Rect};
use crate::failure::{Result, fail};

const ALL_PLANES: u32 = u32::MAX;

pub fn displays(x11: &XConnection) -> Result<Vec<Display>> {
    let root = x11.server.get_geometry(x11.root)?.reply()?;
    let whole = Rect::between(0, 0, root.width.into(), root.height.into());
    let mut monitors = monitors(x11).unwrap_or_default();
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

pub fn grab(x11: &XConnection, area: Rect) -> Result<RgbaImage> {
    let width = area.width as u16;
    let height = area.height as u16;
    let request = x11.server.get_image(
        ImageFormat::Z_PIXMAP,
        x11.root,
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
