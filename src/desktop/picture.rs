//! From the displays' pixels to one small JPEG image. Pure.

use fast_image_resize::images::{CroppedImageMut, Image, ImageRef};
use fast_image_resize::{FilterType, PixelType, ResizeAlg, ResizeOptions, Resizer};
use image::RgbaImage;
use jpeg_encoder::{ColorType, Encoder, SamplingFactor};

use super::geometry::Rect;

/// In bytes. ngrok's free plan counts every one, and base64 adds a third.
const SIZE_LIMIT: usize = 220_000;
/// Tried in turn, until the image is small enough.
const QUALITIES: [u8; 3] = [80, 55, 30];

/// What one display contributes to a picture.
#[derive(PartialEq)]
pub struct Tile {
    pub pixels: RgbaImage,
    /// Where in the picture the pixels belong. They are scaled to fit.
    pub destination: Rect,
}

/// Makes an image of `picture`'s size. What no tile covers is black.
pub fn encode(picture: Rect, tiles: &[Tile], channel_order: ColorType) -> anyhow::Result<Vec<u8>> {
    let mut canvas = Image::new(picture.width as u32, picture.height as u32, PixelType::U8x4);
    for tile in tiles {
        paint(&mut canvas, tile)?;
    }
    let width = picture.width as u16;
    let height = picture.height as u16;
    let mut jpeg = Vec::new();
    for quality in QUALITIES {
        jpeg.clear();
        let mut encoder = Encoder::new(&mut jpeg, quality);
        encoder.set_sampling_factor(SamplingFactor::R_4_2_0);
        encoder.encode(canvas.buffer(), width, height, channel_order)?;
        if jpeg.len() <= SIZE_LIMIT {
            break;
        }
    }
    Ok(jpeg)
}

/// Whether each tile is all of one colour.
pub fn is_blank(tiles: &[Tile]) -> bool {
    tiles.iter().all(|tile| {
        let (pixels, _) = tile.pixels.as_raw().as_chunks::<4>();
        // The fourth byte is alpha, or padding.
        pixels.iter().all(|pixel| pixel[..3] == pixels[0][..3])
    })
}

fn paint(canvas: &mut Image<'_>, tile: &Tile) -> anyhow::Result<()> {
    let Tile {
        pixels,
        destination,
    } = tile;
    let source = ImageRef::new(pixels.width(), pixels.height(), pixels, PixelType::U8x4)?;
    let mut target = CroppedImageMut::new(
        canvas,
        destination.x as u32,
        destination.y as u32,
        destination.width as u32,
        destination.height as u32,
    )?;
    let options = ResizeOptions::new()
        .resize_alg(ResizeAlg::Convolution(FilterType::CatmullRom))
        .use_alpha(false);
    Resizer::new().resize(&source, &mut target, &options)?;
    Ok(())
}
