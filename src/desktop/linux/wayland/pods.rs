//! PipeWire's descriptions of video formats, which it calls pods. Pure.
//!
//! A pod is its body's size in bytes, its type, and the body, padded to eight bytes. An object's
//! body is its kind and its id, and then properties: each a key, flags and a pod.

use super::frame::PixelFormat;

/// The id of the format that both sides have agreed on.
pub const AGREED_FORMAT: u32 = 4;
const POSSIBLE_FORMATS: u32 = 3;

const ID: u32 = 3;
const OBJECT: u32 = 15;
const CHOICE: u32 = 19;
const FORMAT_OBJECT: u32 = 0x4_0003;
const ONE_OF: u32 = 3;

const MEDIA_TYPE: u32 = 1;
const MEDIA_SUBTYPE: u32 = 2;
const PIXEL_FORMAT: u32 = 0x2_0001;
const SIZE: u32 = 0x2_0003;

const VIDEO: u32 = 2;
const RAW: u32 = 1;
const RGBX: u32 = 7;
const BGRX: u32 = 8;
const RGBA: u32 = 11;
const BGRA: u32 = 12;

/// A pod of [`wanted_formats`]. PipeWire needs it to start at a multiple of eight bytes.
#[repr(C, align(8))]
pub struct WantedFormats(pub [u32; 30]);

/// Raw video of any size, in memory, with four bytes to a pixel.
#[rustfmt::skip]
pub fn wanted_formats() -> WantedFormats {
    WantedFormats([
        112, OBJECT, FORMAT_OBJECT, POSSIBLE_FORMATS,
        MEDIA_TYPE, 0, 4, ID, VIDEO, 0,
        MEDIA_SUBTYPE, 0, 4, ID, RAW, 0,
        // A choice has its kind, flags, its values' size and type, the default, and the values.
        PIXEL_FORMAT, 0, 36, CHOICE, ONE_OF, 0, 4, ID, BGRX, BGRX, BGRA, RGBX, RGBA, 0,
    ])
}

/// The width and height in the body of an agreed format.
pub fn size(body: &[u32]) -> Option<[u32; 2]> {
    property(body, SIZE)?.first_chunk().copied()
}

/// The code of the pixels' format in the body of an agreed format.
pub fn format_code(body: &[u32]) -> Option<u32> {
    property(body, PIXEL_FORMAT)?.first().copied()
}

pub fn pixel_format(code: u32) -> Option<PixelFormat> {
    match code {
        BGRX | BGRA => Some(PixelFormat::Bgrx),
        RGBX | RGBA => Some(PixelFormat::Rgbx),
        _ => None,
    }
}

/// A value that has been agreed on may still be written as a choice, whose default it is.
fn property(body: &[u32], wanted: u32) -> Option<&[u32]> {
    let mut properties = body.get(2..)?;
    loop {
        let (&[key, _flags, size, kind], rest) = properties.split_first_chunk::<4>()?;
        if key == wanted {
            return if kind == CHOICE {
                rest.get(4..)
            } else {
                Some(rest)
            };
        }
        properties = rest.get(size.div_ceil(8) as usize * 2..)?;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gnomes_format_is_read() {
        let body = [
            262147, 4, 1, 0, 20, 19, 0, 0, 4, 3, 2, 0, 2, 0, 20, 19, 0, 0, 4, 3, 1, 0, 131073, 0,
            20, 19, 0, 0, 4, 3, 8, 0, 131075, 0, 8, 10, 1280, 800,
        ];
        assert_eq!(size(&body), Some([1280, 800]));
        assert_eq!(format_code(&body), Some(BGRX));
    }
}
