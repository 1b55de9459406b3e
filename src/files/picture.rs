//! Scaling and encoding an image so that a model can be sent it.

use std::fs::File;
use std::io::{BufRead, BufReader, Cursor, Seek};
use std::path::Path;

use image::codecs::jpeg::JpegEncoder;
use image::{
    DynamicImage, ImageDecoder, ImageError, ImageFormat, ImageReader, ImageResult, Limits,
};
use tokio::sync::Semaphore;

use super::read::refuse_large_media;
use crate::failure::{Failure, Result, failure};
use crate::text::{self, MIB};

const DECODED_LIMIT: u64 = 256 * MIB;
/// ChatGPT scales larger images down itself, and ngrok's free plan counts every byte.
pub(super) const LONGEST_SIDE: u32 = 1600;
const SENT_LIMIT: usize = 600_000;
/// Tried in turn, until the image fits in [`SENT_LIMIT`].
const JPEG_QUALITIES: [u8; 3] = [85, 60, 35];
/// Ink whose every channel is above this would be lost on white.
const LIGHT_INK: u8 = 200;

/// Bounds the memory that images take at one time.
static DECODER_SLOTS: Semaphore = Semaphore::const_new(2);

/// An encoded image that is ready to send.
pub struct Picture {
    pub bytes: Vec<u8>,
    pub mime_type: &'static str,
    /// The width and height before scaling.
    pub original: (u32, u32),
    /// The width and height of `bytes`.
    pub sent: (u32, u32),
    /// The colour that was put behind transparent parts, if there were any.
    pub background: Option<&'static str>,
}

/// Always decodes and encodes afresh, since an image that ChatGPT cannot decode ends its turn.
pub async fn scale_image(file: File, path: &Path) -> Result<Picture> {
    refuse_large_media(&file, path)?;
    scale_on_thread(BufReader::new(file), path).await
}

/// As [`scale_image`], for an encoded image that is in memory.
pub async fn scale_image_bytes(bytes: Vec<u8>, path: &Path) -> Result<Picture> {
    scale_on_thread(Cursor::new(bytes), path).await
}

async fn scale_on_thread(
    source: impl BufRead + Seek + Send + 'static,
    path: &Path,
) -> Result<Picture> {
    let slot = DECODER_SLOTS.acquire().await;
    let scaled = tokio::task::spawn_blocking(move || {
        // The thread holds the slot, since it goes on even if the caller stops waiting.
        let _slot = slot;
        scale(Box::new(source))
    });
    scaled.await?.map_err(|error| explain(&error, path))
}

/// One type for a file and for memory, so that the decoders are compiled once.
trait Source: BufRead + Seek {}

impl<T: BufRead + Seek> Source for T {}

fn scale(mut source: Box<dyn Source>) -> ImageResult<Picture> {
    source.rewind()?;
    let reader = ImageReader::new(source).with_guessed_format()?;
    let is_photo = reader.format() == Some(ImageFormat::Jpeg);
    let (mut image, background) = flatten(decode(reader)?);
    let original = (image.width(), image.height());
    if image.width().max(image.height()) > LONGEST_SIDE {
        image = image.thumbnail(LONGEST_SIDE, LONGEST_SIDE);
    }

    let mut bytes = Vec::new();
    let mut format = ImageFormat::Png;
    if !is_photo {
        image.write_to(Cursor::new(&mut bytes), format)?;
    }
    if is_photo || bytes.len() > SENT_LIMIT {
        bytes = encode_jpeg(&image)?;
        format = ImageFormat::Jpeg;
    }
    Ok(Picture {
        bytes,
        mime_type: format.to_mime_type(),
        original,
        sent: (image.width(), image.height()),
        background,
    })
}

/// Decodes within [`DECODED_LIMIT`], and turns the image upright.
fn decode(mut reader: ImageReader<Box<dyn Source>>) -> ImageResult<DynamicImage> {
    let mut limits = Limits::default();
    limits.max_alloc = Some(DECODED_LIMIT);
    reader.limits(limits.clone());
    let mut decoder = reader.into_decoder()?;
    limits.reserve(decoder.total_bytes())?;
    let orientation = decoder.orientation()?;
    let mut image = DynamicImage::from_decoder(decoder)?;
    image.apply_orientation(orientation);
    Ok(image)
}

/// Puts a background behind transparent parts, which JPEG and some clients would turn black. It is
/// white, or a grey on which both white and black ink show.
fn flatten(image: DynamicImage) -> (DynamicImage, Option<&'static str>) {
    if !image.color().has_alpha() {
        return (image, None);
    }
    let mut pixels = image.into_rgba8();
    if pixels.pixels().all(|pixel| pixel.0[3] == u8::MAX) {
        return (pixels.into(), None);
    }
    let mut ink = 0_usize;
    let mut light_ink = 0_usize;
    for pixel in pixels.pixels() {
        let [red, green, blue, alpha] = pixel.0;
        if alpha > 32 {
            ink += 1;
            light_ink += usize::from(red.min(green).min(blue) > LIGHT_INK);
        }
    }
    let (name, shade) = if light_ink * 200 > ink {
        ("grey", 140)
    } else {
        ("white", 255)
    };
    for pixel in pixels.pixels_mut() {
        let alpha = u32::from(pixel.0[3]);
        for channel in &mut pixel.0[..3] {
            *channel = ((u32::from(*channel) * alpha + shade * (255 - alpha)) / 255) as u8;
        }
        pixel.0[3] = u8::MAX;
    }
    (pixels.into(), Some(name))
}

fn encode_jpeg(image: &DynamicImage) -> ImageResult<Vec<u8>> {
    let pixels = image.to_rgb8();
    let mut bytes = Vec::new();
    for quality in JPEG_QUALITIES {
        bytes.clear();
        pixels.write_with_encoder(JpegEncoder::new_with_quality(&mut bytes, quality))?;
        if bytes.len() <= SENT_LIMIT {
            break;
        }
    }
    Ok(bytes)
}

fn explain(error: &ImageError, path: &Path) -> Failure {
    match error {
        ImageError::Limits(_) => failure!(
            LimitExceeded,
            "{} would take over {} to decode. Scale it down in a shell first.",
            path.display(),
            text::size(DECODED_LIMIT)
        ),
        // The decoder may quote the file, and the first line of a failure goes in the audit log.
        _ => failure!(
            InvalidArgument,
            "{} is a damaged image. base64=true reads its bytes.\nThe decoder says: {error}",
            path.display()
        ),
    }
}

#[cfg(test)]
mod tests {
    use image::{Rgba, RgbaImage};

    use super::*;

    /// The shades of one pixel of ink and of the transparent one beside it.
    fn flattened(ink: u8) -> (u8, u8) {
        let mut image = RgbaImage::new(2, 1);
        image.put_pixel(0, 0, Rgba([ink, ink, ink, 255]));
        let flat = flatten(image.into()).0.into_rgb8();
        (flat.get_pixel(0, 0).0[0], flat.get_pixel(1, 0).0[0])
    }

    #[test]
    fn both_black_and_white_ink_stand_out() {
        assert_eq!(flattened(0), (0, 255));
        assert_eq!(flattened(255), (255, 140));
    }
}
