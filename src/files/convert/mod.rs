//! Turning PDFs, Office files and notebooks into text, and a PDF's page into a picture.
//!
//! A child process does it, which a hostile file can crash or stall safely. It gets a [`Request`]
//! as its argument and the file on standard input. It prints a [`Summary`] as one line of JSON, and
//! then the text or the picture. This file is the server's side, and the others are the child's.

mod annotations;
mod child;
mod glyphs;
mod layout;
mod notebook;
mod office;
mod pdf;
mod times;
mod word;
mod workbook;

use std::fs::File;
use std::io::Seek;
use std::path::Path;
use std::time::Duration;

pub use child::print_converted;
use office_oxide::DocumentFormat;
use serde::{Deserialize, Serialize};
use tokio::process::Command;

use super::page::Range;
use super::picture::{Picture, scale_image_bytes};
use super::read::refuse_large_media;
use crate::failure::{Failure, IoContext, Result, fail, failure};
use crate::process;
use crate::text::{self, MIB};

const TEXT_LIMIT: usize = 16 * MIB as usize;
/// The child ends its text at [`TEXT_LIMIT`] and says so, which leaves this unreached.
const OUTPUT_LIMIT: u64 = 17 * MIB;
const ADVICE: &str = "Convert it in a shell, or use base64=true for its bytes.";

/// What a file is to be turned into.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Conversion {
    /// The text of that page, counted from 1, or of all pages.
    PdfText(Option<usize>),
    PdfPicture(usize),
    Office(DocumentFormat),
    Notebook,
}

/// The start of a text that is enough for one read: some bytes, then some lines, then a budget.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Extent {
    skipped_bytes: usize,
    skipped_lines: usize,
    budget: usize,
}

/// What the child found out beside the text.
#[derive(Default, Serialize, Deserialize)]
pub struct Summary {
    /// How many pages a PDF has.
    pub pages: Option<usize>,
    /// The pages, among those read, that their text does not stand for.
    pub picture_pages: Vec<usize>,
    /// Sentences on what the text leaves out.
    pub remarks: Vec<String>,
}

/// A conversion's result.
pub struct Converted {
    pub summary: Summary,
    /// Text in UTF-8, or a PNG.
    pub bytes: Vec<u8>,
}

#[derive(Serialize, Deserialize)]
struct Request {
    conversion: Conversion,
    extent: Extent,
}

impl Extent {
    const WHOLE: Self = Self {
        skipped_bytes: 0,
        skipped_lines: 0,
        budget: 2 * TEXT_LIMIT,
    };
    /// A read looks a little past its budget, to learn whether the text goes on.
    const MARGIN: usize = 64;

    pub fn of(range: Range, budget: usize) -> Self {
        // Lines that are counted from the end need all of the text.
        let Ok(start_line) = usize::try_from(range.start_line.unwrap_or(1)) else {
            return Self::WHOLE;
        };
        Self {
            skipped_bytes: usize::try_from(range.offset.unwrap_or(0)).unwrap_or(usize::MAX),
            skipped_lines: start_line.saturating_sub(1),
            budget,
        }
    }

    /// Where `text` may be cut off, if it is long enough.
    fn end_in(self, text: &str) -> Option<usize> {
        let rest = text.as_bytes().get(self.skipped_bytes..)?;
        let start = match self.skipped_lines.checked_sub(1) {
            Some(last) => memchr::memchr_iter(b'\n', rest).nth(last)?,
            None => 0,
        };
        let end = self.skipped_bytes + start + self.budget + Self::MARGIN;
        (end < text.len()).then(|| text.ceil_char_boundary(end))
    }
}

/// Converts at least `extent` of `file`. `path` is for messages only.
pub async fn convert(
    file: &File,
    path: &Path,
    conversion: Conversion,
    extent: Extent,
    timeout: Duration,
) -> Result<Converted> {
    refuse_large_media(file, path)?;
    let mut input = file.try_clone().context("read", path)?;
    input.rewind().context("read", path)?;
    let request = serde_json::to_string(&Request { conversion, extent });
    let request = request.map_err(|_| Failure::own_fault())?;
    let mut command = Command::new(process::own_program().context("read", path)?);
    command.args(["convert-document", &request]).env_clear();
    match process::run_helper(&mut command, input.into(), timeout, OUTPUT_LIMIT).await {
        Ok(output) if output.success => split_output(output.stdout).ok_or_else(Failure::own_fault),
        Ok(output) => Err(explain(&output.stderr, path)),
        Err(error) => fail!(
            Timeout,
            "cannot get the text of {}: {error}. {ADVICE}",
            path.display()
        ),
    }
}

/// The text of a whole PDF, in UTF-8.
pub async fn pdf_text(file: File, path: &Path, timeout: Duration) -> Result<Vec<u8>> {
    let conversion = Conversion::PdfText(None);
    let converted = convert(&file, path, conversion, Extent::WHOLE, timeout).await?;
    Ok(converted.bytes)
}

/// A PDF's page, counted from 1, as it looks.
pub async fn pdf_picture(
    file: &File,
    path: &Path,
    page: usize,
    timeout: Duration,
) -> Result<Picture> {
    let conversion = Conversion::PdfPicture(page);
    let converted = convert(file, path, conversion, Extent::WHOLE, timeout).await?;
    scale_image_bytes(converted.bytes, path).await
}

fn split_output(mut output: Vec<u8>) -> Option<Converted> {
    let line_end = memchr::memchr(b'\n', &output)?;
    let bytes = output.split_off(line_end + 1);
    let summary = serde_json::from_slice(&output).ok()?;
    Some(Converted { summary, bytes })
}

fn explain(complaint: &str, path: &Path) -> Failure {
    let is_locked = ["password", "encrypt"]
        .iter()
        .any(|word| complaint.contains(word));
    let cause = if is_locked {
        "is locked with a password. Ask the owner for a copy without one"
    } else {
        "is damaged, of another kind, or too large once unpacked"
    };
    // The parser may quote the file, and the first line of a failure goes in the audit log.
    failure!(
        InvalidArgument,
        "{} {cause}. {ADVICE}\nThe parser says: {}",
        path.display(),
        text::clip(&text::one_line(complaint), 200)
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_extent_reaches_past_its_first_line_by_the_budget() {
        let text = "123456789\n".repeat(100);
        let from_line = |line: i64| Range {
            start_line: Some(line),
            ..Range::default()
        };
        assert_eq!(Extent::of(from_line(11), 100).end_in(&text), Some(263));
        assert_eq!(Extent::of(from_line(95), 100).end_in(&text), None);
        assert_eq!(Extent::of(from_line(-1), 100).end_in(&text), None);
    }
}
