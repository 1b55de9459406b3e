//! A display's pixels, through wlroots' screencopy protocol.

use std::os::fd::AsFd;
use std::os::unix::fs::FileExt;

use image::{RgbaImage, imageops};
use wayland_client::WEnum;
use wayland_client::protocol::wl_shm::Format;
use wayland_protocols_wlr::screencopy::v1::client::{
    zwlr_screencopy_frame_v1::ZwlrScreencopyFrameV1,
    zwlr_screencopy_manager_v1::ZwlrScreencopyManagerV1,
};

use super::compositor::{Compositor, broken, shared_file};
use super::events::CopyProgress;
use super::frame::{self, FrameShape, PixelFormat};
use crate::desktop::geometry::Display;
use crate::failure::{Failure, Result, fail, failure};

const WITHOUT_POINTER: i32 = 0;

/// All of the display, upright.
pub fn grab(compositor: &Compositor, display: &Display) -> Result<RgbaImage> {
    let outputs = compositor.outputs()?;
    let Some(output) = outputs
        .iter()
        .find(|output| output.bounds == display.bounds)
    else {
        fail!(Conflict, "the displays have just changed. Try again.");
    };
    let manager: ZwlrScreencopyManagerV1 = compositor.bind(1)?;
    compositor.state.borrow_mut().copy = CopyProgress::default();
    let request = manager.capture_output(WITHOUT_POINTER, &output.handle, &compositor.handle, ());
    let copied = copy(compositor, &request);
    request.destroy();
    manager.destroy();
    // The compositor keeps the buffer's memory until it hears of these.
    compositor.sync()?;
    Ok(frame::turn_upright(copied?, output.transform))
}

fn copy(compositor: &Compositor, request: &ZwlrScreencopyFrameV1) -> Result<RgbaImage> {
    compositor.wait_until(|state| state.copy.buffer.is_some() || state.copy.has_failed)?;
    let wanted = compositor.state.borrow().copy.buffer.ok_or_else(refused)?;
    let known = match wanted.format {
        WEnum::Value(format) => pixel_format(format).map(|pixels| (format, pixels)),
        WEnum::Unknown(_) => None,
    };
    let Some((format, pixels)) = known else {
        fail!(
            Unavailable,
            "the compositor gives its pixels as {:?}, which Longarm cannot read.",
            wanted.format
        );
    };
    let shape = FrameShape {
        format: pixels,
        width: wanted.width,
        height: wanted.height,
        stride: wanted.stride,
    };
    let size = shape.stride.saturating_mul(shape.height);
    let file = shared_file()?;
    file.set_len(size.into()).map_err(broken)?;

    let queue = &compositor.handle;
    let pool = compositor
        .shm()?
        .create_pool(file.as_fd(), size as i32, queue, ());
    let [width, height, stride] = [shape.width, shape.height, shape.stride].map(u32::cast_signed);
    let buffer = pool.create_buffer(0, width, height, stride, format, queue, ());
    request.copy(&buffer);
    let waited = compositor.wait_until(|state| state.copy.is_ready || state.copy.has_failed);
    buffer.destroy();
    pool.destroy();
    waited?;

    let progress = std::mem::take(&mut compositor.state.borrow_mut().copy);
    if progress.has_failed {
        return Err(refused());
    }
    let mut bytes = vec![0; size as usize];
    file.read_exact_at(&mut bytes, 0).map_err(broken)?;
    let mut image = shape.decode(&bytes).ok_or_else(refused)?;
    if progress.is_upside_down {
        imageops::flip_vertical_in_place(&mut image);
    }
    Ok(image)
}

/// Wayland names the colours from the highest bits down, so the other way round from their bytes.
fn pixel_format(format: Format) -> Option<PixelFormat> {
    match format {
        Format::Xrgb8888 | Format::Argb8888 => Some(PixelFormat::Bgrx),
        Format::Xbgr8888 | Format::Abgr8888 => Some(PixelFormat::Rgbx),
        Format::Xrgb2101010 | Format::Argb2101010 => Some(PixelFormat::Bgr10),
        Format::Xbgr2101010 | Format::Abgr2101010 => Some(PixelFormat::Rgb10),
        _ => None,
    }
}

fn refused() -> Failure {
    failure!(
        Unavailable,
        "the Wayland compositor refused to copy the display. It may be off or locked."
    )
}
