//! Images, made fit for a model.

use std::fs::File;
use std::io::{BufReader, Cursor, Seek};
use std::path::Path;

use image::codecs::jpeg::JpegEncoder;
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, ImageResult, Limits};
use tokio::sync::Semaphore;

use super::read::refuse_large_media;
use crate::failure::{Result, failure};
use crate::text::{self, MIB};

const DECODED_LIMIT: u64 = 256 * MIB;
/// ChatGPT scales larger images down itself, and ngrok's free plan counts every byte.
const LONGEST_SIDE: u32 = 1600;
const SENT_LIMIT: usize = 600_000;

pub struct Picture {
    pub bytes: Vec<u8>,
    pub mime_type: &'static str,
    pub original: (u32, u32),
    pub sent: (u32, u32),
}

/// Always decoded and encoded afresh, since an image that ChatGPT cannot decode ends its turn.
pub async fn scale_image(file: File, path: &Path) -> Result<Picture> {
    static DECODING: Semaphore = Semaphore::const_new(2);
    refuse_large_media(&file, path)?;
    let turn = DECODING.acquire().await;
    let scaled = tokio::task::spawn_blocking(move || scale(file).inspect(|_| drop(turn))).await?;
    scaled.map_err(|error| match error {
        image::ImageError::Limits(_) => {
            failure!(
                LimitExceeded,
                "{} would take over {} to decode. Scale it down in a shell first.",
                path.display(),
                text::size(DECODED_LIMIT)
            )
        }
        _ => failure!(
            InvalidArgument,
            "{} is a damaged image: {error}. base64=true reads its bytes.",
            path.display()
        ),
    })
}

fn scale(mut file: File) -> ImageResult<Picture> {
    file.rewind()?;
    let mut reader = ImageReader::new(BufReader::new(file)).with_guessed_format()?;
    let is_photo = reader.format() == Some(ImageFormat::Jpeg);
    let mut limits = Limits::default();
    limits.max_alloc = Some(DECODED_LIMIT);
    reader.limits(limits.clone());
    let mut decoder = reader.into_decoder()?;
    limits.reserve(decoder.total_bytes())?;
    let orientation = decoder.orientation()?;
    let mut image = DynamicImage::from_decoder(decoder)?;
    image.apply_orientation(orientation);
    let original = (image.width(), image.height());
    if original.0.max(original.1) > LONGEST_SIDE {
        image = image.thumbnail(LONGEST_SIDE, LONGEST_SIDE);
    }
    let (mut bytes, mut format) = (Vec::new(), ImageFormat::Png);
    if !is_photo {
        image.write_to(Cursor::new(&mut bytes), format)?;
    }
    for quality in [85, 60, 35] {
        if bytes.is_empty() || bytes.len() > SENT_LIMIT {
            (bytes, format) = (Vec::new(), ImageFormat::Jpeg);
            image
                .to_rgb8()
                .write_with_encoder(JpegEncoder::new_with_quality(&mut bytes, quality))?;
        }
    }
    Ok(Picture {
        bytes,
        mime_type: format.to_mime_type(),
        original,
        sent: (image.width(), image.height()),
    })
}
