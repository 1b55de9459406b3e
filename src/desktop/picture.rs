//! From the displays' pixels to one small image.

use fast_image_resize::images::{CroppedImageMut, Image, ImageRef};
use fast_image_resize::{FilterType, PixelType, ResizeAlg, ResizeOptions, Resizer};
use image::RgbaImage;
use jpeg_encoder::{Encoder, SamplingFactor};

use super::geometry::Rect;
use super::platform::CHANNEL_ORDER;

/// ngrok's free plan counts every byte, and base64 adds a third.
const SIZE_LIMIT: usize = 220_000;

/// Some of a display, and where it belongs in the picture.
#[derive(PartialEq)]
pub struct Part {
    pub pixels: RgbaImage,
    pub place: Rect,
}

/// What no part covers is black.
pub fn encode(picture: Rect, parts: &[Part]) -> anyhow::Result<Vec<u8>> {
    let mut canvas = Image::new(picture.width as u32, picture.height as u32, PixelType::U8x4);
    let options = ResizeOptions::new()
        .resize_alg(ResizeAlg::Convolution(FilterType::CatmullRom))
        .use_alpha(false);
    for Part { pixels, place } in parts {
        let source = ImageRef::new(pixels.width(), pixels.height(), pixels, PixelType::U8x4)?;
        let [x, y, width, height] =
            [place.x, place.y, place.width, place.height].map(|number| number as u32);
        Resizer::new().resize(
            &source,
            &mut CroppedImageMut::new(&mut canvas, x, y, width, height)?,
            &options,
        )?;
    }
    let mut jpeg = Vec::new();
    for quality in [80, 55, 30] {
        jpeg.clear();
        let mut encoder = Encoder::new(&mut jpeg, quality);
        encoder.set_sampling_factor(SamplingFactor::R_4_2_0);
        encoder.encode(
            canvas.buffer(),
            picture.width as u16,
            picture.height as u16,
            CHANNEL_ORDER,
        )?;
        if jpeg.len() <= SIZE_LIMIT {
            break;
        }
    }
    Ok(jpeg)
}

pub fn is_blank(parts: &[Part]) -> bool {
    parts.iter().all(|part| {
        part.pixels
            .as_chunks::<4>()
            .0
            .iter()
            .all(|pixel| pixel[..3] == part.pixels.as_raw()[..3])
    })
}
