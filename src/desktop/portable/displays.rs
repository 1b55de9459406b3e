//! The displays and their pixels, through xcap.
//!
//! Each function takes the system's `advice`, a sentence with which to end a failure.

use image::RgbaImage;
use xcap::{Monitor, XCapError, XCapResult};

use crate::desktop::geometry::{Display, Rect};
use crate::failure::{Failure, Result, fail, failure};

/// The main one first.
pub fn displays(advice: &str) -> Result<Vec<Display>> {
    let mut monitors = Monitor::all().map_err(|error| unreadable(&error, advice))?;
    if monitors.is_empty() {
        fail!(
            Unavailable,
            "no display is on. The owner can wake one, or plug in a dummy display."
        );
    }
    monitors.sort_by_key(|monitor| !monitor.is_primary().unwrap_or(false));
    let displays: XCapResult<Vec<Display>> = monitors.iter().map(describe).collect();
    displays.map_err(|error| unreadable(&error, advice))
}

/// The pixels of `area`, which lies within `display`, in RGBA order.
pub fn grab(display: &Display, area: Rect, advice: &str) -> Result<RgbaImage> {
    let centre = display.bounds.centre();
    let x = (area.x - display.bounds.x) as u32;
    let y = (area.y - display.bounds.y) as u32;
    Monitor::from_point(centre.x, centre.y)
        .and_then(|monitor| monitor.capture_region(x, y, area.width as u32, area.height as u32))
        .map_err(|error| unreadable(&error, advice))
}

fn describe(monitor: &Monitor) -> XCapResult<Display> {
    let bounds = Rect {
        x: monitor.x()?,
        y: monitor.y()?,
        width: monitor.width()? as i32,
        height: monitor.height()? as i32,
    };
    // A Windows program that is aware of DPI counts in pixels.
    let density = if cfg!(windows) {
        1.0
    } else {
        f64::from(monitor.scale_factor()?.max(1.0))
    };
    Ok(Display { bounds, density })
}

fn unreadable(error: &XCapError, advice: &str) -> Failure {
    failure!(Unavailable, "cannot read the display: {error}. {advice}")
}
