//! Opening a file to read it, and telling what kind of file it is.

use std::fs::File;
use std::io;
use std::path::Path;

use cap_std::fs::OpenOptions;
use office_oxide::DocumentFormat;

use super::checked_path::CheckedPath;
use super::document::TextFormat;
use super::handles;
use super::node::{folder_refusal, special_file_refusal};
use super::page::{BLOCK, Page, Range, read_at, read_page};
use crate::failure::{IoContext, Result, fail};
use crate::gate::Permit;
use crate::text::{self, MIB};

/// The largest image or document.
pub const MEDIA_LIMIT: u64 = 64 * MIB;
const ZIP_SIGNATURE: &[u8] = b"PK\x03\x04";
/// Of the older Office formats, and of the newer ones when they are locked.
const COMPOUND_FILE_SIGNATURE: &[u8] = b"\xd0\xcf\x11\xe0";

/// A regular file that is open for reading.
pub struct Opened {
    pub file: File,
    pub size: u64,
    pub kind: FileKind,
}

/// What a file holds, judged by its first bytes and, where they leave doubt, its name.
pub enum FileKind {
    Text(TextFormat),
    Image,
    Pdf,
    Office(DocumentFormat),
    Binary,
}

impl Opened {
    pub fn open(target: &CheckedPath, permit: &Permit) -> Result<Self> {
        let path = target.path();
        permit.require_read(path)?;
        let (folder, name) = handles::parent(path).context("read", path)?;
        // This is checked first, since merely opening a device can have effects.
        let metadata = folder.symlink_metadata(name).context("read", path)?;
        if metadata.is_dir() {
            return Err(folder_refusal(path));
        }
        if !metadata.is_file() {
            return Err(special_file_refusal(path));
        }
        let mut file =
            handles::file_in(&folder, name, OpenOptions::new().read(true)).context("read", path)?;
        let start = read_at(&mut file, 0, BLOCK).context("read", path)?;
        Ok(Self {
            file,
            size: metadata.len(),
            kind: FileKind::detect(&start, path),
        })
    }

    /// As much of `range` as fits in `budget` bytes.
    pub fn page(&mut self, format: TextFormat, range: Range, budget: usize) -> io::Result<Page> {
        read_page(&mut self.file, format, range, budget)
    }

    /// At most `count` bytes from `offset`.
    pub fn bytes(&mut self, offset: u64, count: usize) -> io::Result<Vec<u8>> {
        read_at(&mut self.file, offset.min(self.size), count)
    }
}

impl FileKind {
    fn detect(start: &[u8], path: &Path) -> Self {
        let text_format = TextFormat::detect(start);
        let has_image_signature =
            image::guess_format(start).is_ok_and(|format| format.reading_enabled());
        // Some signatures are short enough for a text to begin with.
        if has_image_signature && text_format.is_none() {
            Self::Image
        } else if is_pdf(start, path) {
            Self::Pdf
        } else if let Some(format) = office_format(start, path) {
            Self::Office(format)
        } else {
            text_format.map_or(Self::Binary, Self::Text)
        }
    }
}

fn is_pdf(start: &[u8], path: &Path) -> bool {
    let is_named_so = path
        .extension()
        .is_some_and(|own| own.eq_ignore_ascii_case("pdf"));
    // Viewers allow some stray bytes before the signature.
    let latest = if is_named_so { 1024 } else { 0 };
    let searched = &start[..start.len().min(latest + 5)];
    memchr::memmem::find(searched, b"%PDF-").is_some()
}

fn office_format(start: &[u8], path: &Path) -> Option<DocumentFormat> {
    if start.starts_with(COMPOUND_FILE_SIGNATURE) {
        return DocumentFormat::from_path(path);
    }
    if !start.starts_with(ZIP_SIGNATURE) {
        return None;
    }
    let main_parts = [
        ("word/document.xml", DocumentFormat::Docx),
        ("ppt/presentation.xml", DocumentFormat::Pptx),
        ("xl/workbook.xml", DocumentFormat::Xlsx),
    ];
    let is_archive = path.extension().is_some_and(|own| own == "zip");
    let has_part = |name: &str| memchr::memmem::find(start, name.as_bytes()).is_some();
    DocumentFormat::from_path(path).or_else(|| {
        let found = main_parts.into_iter().find(|(name, _)| has_part(name));
        found.filter(|_| !is_archive).map(|(_, format)| format)
    })
}

/// The start of a text file, such as a project's instructions. `None` if it is not one.
pub fn read_small_text(target: &CheckedPath, budget: usize, permit: &Permit) -> Option<Page> {
    let mut opened = Opened::open(target, permit).ok()?;
    let FileKind::Text(format) = opened.kind else {
        return None;
    };
    opened.page(format, Range::default(), budget).ok()
}

pub(super) fn refuse_large_media(file: &File, path: &Path) -> Result<()> {
    if file.metadata().context("read", path)?.len() > MEDIA_LIMIT {
        fail!(
            LimitExceeded,
            "{} is over {}, the limit for images and documents. Convert it in a shell first.",
            path.display(),
            text::size(MEDIA_LIMIT)
        );
    }
    Ok(())
}
