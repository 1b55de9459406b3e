//! Scaling and encoding an image so that a model can be sent it.

use std::fs::File;
use std::io::{BufReader, Cursor, Seek};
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
const LONGEST_SIDE: u32 = 1600;
const SENT_LIMIT: usize = 600_000;
/// Tried in turn, until the image fits in [`SENT_LIMIT`].
const JPEG_QUALITIES: [u8; 3] = [85, 60, 35];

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
}

/// Always decodes and encodes afresh, since an image that ChatGPT cannot decode ends its turn.
pub async fn scale_image(file: File, path: &Path) -> Result<Picture> {
    refuse_large_media(&file, path)?;
    let slot = DECODER_SLOTS.acquire().await;
    let scaled = tokio::task::spawn_blocking(move || {
        // The thread holds the slot, since it goes on even if the caller stops waiting.
        let _slot = slot;
        scale(file)
    });
    scaled.await?.map_err(|error| explain(&error, path))
}

fn scale(mut file: File) -> ImageResult<Picture> {
    file.rewind()?;
    let reader = ImageReader::new(BufReader::new(file)).with_guessed_format()?;
    let is_photo = reader.format() == Some(ImageFormat::Jpeg);
    let mut image = decode(reader)?;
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
    })
}

/// Decodes within [`DECODED_LIMIT`], and turns the image upright.
fn decode(mut reader: ImageReader<BufReader<File>>) -> ImageResult<DynamicImage> {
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
