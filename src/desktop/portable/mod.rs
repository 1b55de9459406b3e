//! What macOS and Windows share: capture through xcap, and input through enigo.

mod input;

use image::RgbaImage;
use xcap::{Monitor, XCapError, XCapResult};

pub use self::input::Input;
use super::geometry::{Display, Rect};
use super::platform::Screen;
use crate::failure::{Failure, Result, failure};

pub const CHANNEL_ORDER: jpeg_encoder::ColorType = jpeg_encoder::ColorType::Rgba;

impl Screen {
    pub fn displays(&self) -> Result<Vec<Display>> {
        #[cfg(target_os = "macos")]
        self.wake()?;
        let mut monitors = Monitor::all()?;
        monitors.sort_by_key(|monitor| !monitor.is_primary().unwrap_or(false));
        if monitors.is_empty() {
            return Err(failure!(
                Unavailable,
                "no display is on. The owner can wake one, or plug in a dummy display."
            ));
        }
        Ok(monitors.iter().map(describe).collect::<XCapResult<_>>()?)
    }

    pub fn grab(&self, display: &Display, area: Rect) -> Result<RgbaImage> {
        self.may_capture()?;
        let (centre, x, y) = (
            display.bounds.centre(),
            area.x - display.bounds.x,
            area.y - display.bounds.y,
        );
        let monitor = Monitor::from_point(centre.x, centre.y)?;
        Ok(monitor.capture_region(x as u32, y as u32, area.width as u32, area.height as u32)?)
    }

    /// Programs find the desktop by themselves.
    pub fn variables(&self) -> std::collections::BTreeMap<String, String> {
        Default::default()
    }
}

fn describe(monitor: &Monitor) -> XCapResult<Display> {
    let (width, height) = (monitor.width()? as i32, monitor.height()? as i32);
    // A Windows program that is aware of DPI counts in pixels.
    let density = if cfg!(windows) {
        1.0
    } else {
        monitor.scale_factor()?.max(1.0).into()
    };
    Ok(Display {
        bounds: Rect {
            x: monitor.x()?,
            y: monitor.y()?,
            width,
            height,
        },
        density,
    })
}

impl From<XCapError> for Failure {
    fn from(error: XCapError) -> Self {
        failure!(
            Unavailable,
            "cannot read the display: {error}. {}",
            super::platform::BLANK_ADVICE
        )
    }
}
