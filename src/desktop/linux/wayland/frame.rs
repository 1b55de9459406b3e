//! From a display's raw pixels to the image that a capture wants. Pure.

use image::{RgbaImage, imageops};

use crate::desktop::geometry::Rect;

/// How a pixel's colours lie in its four bytes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PixelFormat {
    Bgrx,
    Rgbx,
    /// Ten bits for each colour, with blue in the lowest.
    Bgr10,
    Rgb10,
}

/// The shape of a buffer of pixels.
#[derive(Clone, Copy)]
pub struct FrameShape {
    pub format: PixelFormat,
    pub width: u32,
    pub height: u32,
    /// The bytes from one row to the next.
    pub stride: u32,
}

impl FrameShape {
    /// The image, with blue first in each pixel. `None` if `bytes` do not have this shape.
    pub fn decode(self, bytes: &[u8]) -> Option<RgbaImage> {
        let row_length = self.width as usize * 4;
        if row_length == 0 || self.height == 0 {
            return None;
        }
        let mut pixels = Vec::with_capacity(bytes.len());
        for row in 0..self.height as usize {
            let start = row * self.stride as usize;
            pixels.extend_from_slice(bytes.get(start..start + row_length)?);
        }
        if self.format != PixelFormat::Bgrx {
            let (each, _) = pixels.as_chunks_mut::<4>();
            for pixel in each {
                *pixel = self.format.convert(*pixel);
            }
        }
        RgbaImage::from_raw(self.width, self.height, pixels)
    }
}

impl PixelFormat {
    fn convert(self, pixel: [u8; 4]) -> [u8; 4] {
        let word = u32::from_le_bytes(pixel);
        let [low, middle, high] = [2, 12, 22].map(|shift: u32| (word >> shift) as u8);
        match self {
            Self::Bgrx => pixel,
            Self::Rgbx => [pixel[2], pixel[1], pixel[0], 0],
            Self::Bgr10 => [low, middle, high, 0],
            Self::Rgb10 => [high, middle, low, 0],
        }
    }
}

/// Undoes an output's transform, which is in quarter turns, plus four if it is mirrored.
pub fn turn_upright(image: RgbaImage, transform: u32) -> RgbaImage {
    let mut upright = match transform % 4 {
        1 => imageops::rotate90(&image),
        2 => imageops::rotate180(&image),
        3 => imageops::rotate270(&image),
        _ => image,
    };
    if transform >= 4 {
        imageops::flip_horizontal_in_place(&mut upright);
    }
    upright
}

/// The part of a display's `image` that shows `area`. Both rectangles are in the desktop's units.
pub fn crop(image: RgbaImage, display: Rect, area: Rect) -> RgbaImage {
    if area == display {
        return image;
    }
    let scale = |units: i32, of: i32, pixels: u32| {
        (i64::from(units) * i64::from(pixels) / i64::from(of)) as u32
    };
    let across = |units: i32| scale(units, display.width, image.width());
    let down = |units: i32| scale(units, display.height, image.height());
    let left = across(area.x - display.x);
    let top = down(area.y - display.y);
    let width = across(area.width).max(1);
    let height = down(area.height).max(1);
    imageops::crop_imm(&image, left, top, width, height).to_image()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn padding_is_dropped_and_blue_comes_first() {
        let shape = FrameShape {
            format: PixelFormat::Rgbx,
            width: 1,
            height: 2,
            stride: 6,
        };
        let bytes = [1, 2, 3, 0, 9, 9, 4, 5, 6, 0];
        let image = shape.decode(&bytes).unwrap();
        assert_eq!(image.into_raw(), [3, 2, 1, 0, 6, 5, 4, 0]);
        assert!(shape.decode(&bytes[..9]).is_none());
    }

    #[test]
    fn a_scaled_display_is_cropped_at_its_own_sharpness() {
        let display = Rect::between(100, 0, 150, 50);
        let part = crop(
            RgbaImage::new(100, 100),
            display,
            Rect::between(110, 10, 130, 20),
        );
        assert_eq!(part.dimensions(), (40, 20));
    }
}
