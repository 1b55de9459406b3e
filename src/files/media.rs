//! Images and PDFs, made fit for a model.

use std::fs::File;
use std::io::{self, BufReader, Cursor, Read, Seek, Write};
use std::path::Path;
use std::time::Duration;

use image::codecs::jpeg::JpegEncoder;
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, ImageResult, Limits};
use tokio::sync::Semaphore;

use crate::failure::{Doing, Result, fail, failure};
use crate::process;
use crate::text::{self, MIB};

const FILE_LIMIT: u64 = 64 * MIB;
const DECODED_LIMIT: u64 = 256 * MIB;
/// ChatGPT scales larger images down itself, and ngrok's free plan counts every byte.
const LONGEST_SIDE: u32 = 1600;
const SENT_LIMIT: usize = 600_000;
const PDF_TEXT_LIMIT: u64 = 16 * MIB;
const PDF_MEMORY_LIMIT: u64 = 1024 * MIB;

pub struct Picture {
    pub bytes: Vec<u8>,
    pub mime_type: &'static str,
    pub original: (u32, u32),
    pub sent: (u32, u32),
}

/// Always decoded and encoded afresh, since an image that ChatGPT cannot decode ends its turn.
pub async fn scale_image(file: File, path: &Path) -> Result<Picture> {
    static DECODING: Semaphore = Semaphore::const_new(2);
    refuse_if_large(&file, path)?;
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
        _ => failure!(InvalidArgument, "{} is a damaged image: {error}. base64=true reads its bytes.", path.display()),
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
            image.to_rgb8().write_with_encoder(JpegEncoder::new_with_quality(&mut bytes, quality))?;
        }
    }
    Ok(Picture { bytes, mime_type: format.to_mime_type(), original, sent: (image.width(), image.height()) })
}

/// The text is extracted by a child process, which a hostile PDF can crash or stall without harm.
pub async fn pdf_text(mut file: File, path: &Path, time: Duration) -> Result<Vec<u8>> {
    refuse_if_large(&file, path)?;
    file.rewind().doing("read", path)?;
    let mut command = tokio::process::Command::new(process::own_program().doing("read", path)?);
    let advice = "Try pdftotext in a shell, or base64=true for its bytes.";
    match process::run_helper(command.arg("pdf-text").env_clear(), file.into(), time, PDF_TEXT_LIMIT).await {
        Ok(output) if output.success => Ok(output.stdout),
        Ok(output) => fail!(
            InvalidArgument,
            "{} is a damaged or locked PDF ({}). {advice}",
            path.display(),
            text::clip(&text::one_line(&output.stderr), 200)
        ),
        Err(error) => fail!(Timeout, "cannot get the text of {}: {error}. {advice}", path.display()),
    }
}

/// `longarm pdf-text`: a PDF on standard input, its text on standard output.
pub fn print_pdf_text() -> anyhow::Result<()> {
    // Where memory cannot be limited, the time limit still holds.
    let _ = process::limit_own_memory(PDF_MEMORY_LIMIT);
    let mut bytes = Vec::new();
    io::stdin().read_to_end(&mut bytes)?;
    for (number, page) in (1..).zip(pdf_extract::extract_text_from_mem_by_pages(&bytes)?) {
        let text = if page.trim().is_empty() { "(no text; it may be a scan)" } else { page.trim() };
        writeln!(io::stdout(), "[page {number}]\n{text}")?;
    }
    Ok(())
}

fn refuse_if_large(file: &File, path: &Path) -> Result<()> {
    if file.metadata().doing("read", path)?.len() > FILE_LIMIT {
        fail!(
            LimitExceeded,
            "{} is over {}, the limit for images and PDFs. Convert it in a shell first.",
            path.display(),
            text::size(FILE_LIMIT)
        );
    }
    Ok(())
}
