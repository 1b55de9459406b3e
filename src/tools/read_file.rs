//! One file of a `file_read`: opened or converted once, and then fitted into a budget.

use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::Call;
use crate::failure::{IoContext, Result, fail};
use crate::files::{
    self, CheckedPath, Conversion, Extent, FileKind, Opened, Page, Picture, Range, TextFormat,
};
use crate::gate::Permit;
use crate::reply::{Image, Reply};
use crate::text;

/// Room for the note on what was left out.
const NOTE_ROOM: usize = 70;
/// Up to this size, handing a read to another thread would take longer than the read.
const SMALL_FILE: u64 = 256 * 1024;

/// Which part of a file is wanted, and in what form.
#[derive(Clone, Copy)]
pub struct ReadOptions {
    pub range: Range,
    pub page: Option<usize>,
    pub picture: bool,
    pub cells: bool,
    pub base64: bool,
    /// The most that [`LoadedFile::reply`] will be asked for.
    pub budget: usize,
}

/// A file that is ready to be shown.
pub struct LoadedFile {
    path: PathBuf,
    range: Range,
    content: Content,
    notices: Vec<String>,
}

enum Content {
    Text(Opened, TextFormat),
    Bytes(Opened),
    Document(Document),
    /// A result that no budget changes.
    Fixed(Reply),
}

/// The text of a PDF, an Office file or a notebook.
struct Document {
    kind: &'static str,
    text: Vec<u8>,
    page: Option<usize>,
    pages: Option<usize>,
    image: Option<Image>,
}

impl LoadedFile {
    /// Also notes that the chat has seen the file. A conversion may take `timeout`.
    pub async fn load(
        call: &Call,
        target: &CheckedPath,
        options: ReadOptions,
        permit: &Permit,
        timeout: Duration,
    ) -> Result<Self> {
        let path = target.path();
        let opened = Opened::open(target, permit)?;
        let is_pdf = matches!(opened.kind, FileKind::Pdf);
        if !is_pdf && options.page.is_some_and(|page| page > 1) {
            fail!(
                InvalidArgument,
                "page is for PDFs, and {} is not one. Use start_line or offset.",
                path.display()
            );
        }
        if options.base64 && !matches!(options.range.start_line, None | Some(0 | 1)) {
            fail!(
                InvalidArgument,
                "base64 reads bytes, not lines. Use offset and max_bytes."
            );
        }
        call.chat.seen.mark_read(path, &opened.file);

        let mut notices = Vec::new();
        let is_notebook = has_extension(path, &["ipynb"]);
        let extent = Extent::of(options.range, options.budget);
        let content = match opened.kind {
            _ if options.base64 => Content::Bytes(opened),
            FileKind::Text(_) if is_notebook && options.cells => {
                let conversion = Conversion::Notebook;
                let cells = files::convert(&opened.file, path, conversion, extent, timeout).await?;
                Content::Document(Document::new("notebook", cells.bytes))
            }
            FileKind::Text(format) => {
                if is_notebook {
                    notices.push("cells=true gives a notebook's cells and outputs.".to_owned());
                }
                Content::Text(opened, format)
            }
            FileKind::Office(format) => {
                let conversion = Conversion::Office(format);
                let text = files::convert(&opened.file, path, conversion, extent, timeout).await?;
                notices = text.summary.remarks;
                Content::Document(Document::new(format.extension(), text.bytes))
            }
            FileKind::Pdf => {
                Content::Document(load_pdf(opened, path, options, timeout, &mut notices).await?)
            }
            FileKind::Image => {
                let picture = files::scale_image(opened.file, path).await?;
                Content::Fixed(picture_reply(picture).with("size", opened.size))
            }
            FileKind::Binary => Content::Fixed(binary_reply(path, opened.size)),
        };
        Ok(Self {
            path: path.to_owned(),
            range: options.range,
            content,
            notices,
        })
    }

    /// Whether [`Self::reply`] is too short a wait to need a thread of its own.
    pub fn is_quick(&self) -> bool {
        match &self.content {
            // A size of 0 promises nothing: files that the kernel makes up report it.
            Content::Text(opened, _) | Content::Bytes(opened) => {
                (1..=SMALL_FILE).contains(&opened.size)
            }
            Content::Document(_) | Content::Fixed(_) => true,
        }
    }

    /// As much of the file as fits in `budget`.
    pub fn reply(&mut self, budget: usize) -> Result<Reply> {
        let range = self.range;
        let reply = match &mut self.content {
            Content::Text(opened, format) => {
                let page = fit_page(budget, |budget| opened.page(*format, range, budget));
                page.map(|page| page_reply(page, "").with("size", opened.size))
            }
            Content::Bytes(opened) => base64_reply(opened, range.offset.unwrap_or(0), budget),
            Content::Document(document) => document.reply(range, budget),
            Content::Fixed(reply) => Ok(reply.clone()),
        };
        let reply = reply.context("read", &self.path)?;
        Ok(reply.noting(self.notices.clone()))
    }
}

impl Document {
    fn new(kind: &'static str, text: Vec<u8>) -> Self {
        Self {
            kind,
            text,
            page: None,
            pages: None,
            image: None,
        }
    }

    fn reply(&self, range: Range, budget: usize) -> io::Result<Reply> {
        let page = fit_page(budget, |room| files::page_of_text(&self.text, range, room))?;
        let selection = match self.page {
            Some(number) => format!("page={number} "),
            None if self.kind == "notebook" => "cells=true ".to_owned(),
            None => String::new(),
        };
        Ok(page_reply(page, &selection)
            .with("type", self.kind)
            .with_some("page", self.page)
            .with_some("pages", self.pages)
            .showing(self.image.clone()))
    }
}

async fn load_pdf(
    opened: Opened,
    path: &Path,
    options: ReadOptions,
    timeout: Duration,
    notices: &mut Vec<String>,
) -> Result<Document> {
    let started = Instant::now();
    let conversion = Conversion::PdfText(options.page);
    let extent = Extent::of(options.range, options.budget);
    let converted = files::convert(&opened.file, path, conversion, extent, timeout).await?;
    let mut summary = converted.summary;
    let first = options.page.unwrap_or(1);
    if let Some(pages) = summary.pages.filter(|pages| *pages < first) {
        fail!(
            InvalidArgument,
            "{} has no page {first}. Give a page from 1 to {pages}.",
            path.display()
        );
    }

    let Range {
        start_line, offset, ..
    } = options.range;
    let is_from_start = matches!((start_line, offset), (None | Some(0 | 1), None | Some(0)));
    let mut image = None;
    if options.picture || (is_from_start && summary.picture_pages.contains(&first)) {
        summary.picture_pages.retain(|page| *page != first);
        let time_left = timeout.saturating_sub(started.elapsed());
        match files::pdf_picture(&opened.file, path, first, time_left).await {
            Ok(picture) => {
                image = picture_reply(picture).image;
                notices.push(format!("The picture is page {first}."));
            }
            Err(_) => notices.push(format!(
                "Page {first} could not be drawn: it is damaged, or takes too long. Try pdftoppm \
                 in a shell."
            )),
        }
    }
    if !summary.picture_pages.is_empty() {
        let pages: Vec<String> = summary.picture_pages.iter().map(usize::to_string).collect();
        notices.push(format!(
            "These pages are scans, or their text is not all that they show: {}. A read with \
             page=N gives one as a picture.",
            text::clip(&pages.join(", "), 300)
        ));
    }
    notices.append(&mut summary.remarks);
    Ok(Document {
        page: options.page,
        pages: summary.pages,
        image,
        ..Document::new("pdf", converted.bytes)
    })
}

pub fn picture_reply(picture: Picture) -> Reply {
    let dimensions = |(width, height): (u32, u32)| format!("{width}x{height}");
    let scaled_to = (picture.sent != picture.original).then(|| dimensions(picture.sent));
    let image = Image {
        base64: STANDARD.encode(picture.bytes),
        mime_type: picture.mime_type,
    };
    Reply::default()
        .with("type", "image")
        .with("pixels", dimensions(picture.original))
        .with_some("scaled_to", scaled_to)
        .with_some("transparent_as", picture.background)
        .showing(Some(image))
}

fn binary_reply(path: &Path, size: u64) -> Reply {
    let shown_size = text::size(size);
    let mut note = format!("This is a binary file of {shown_size}. base64=true reads its bytes.");
    if has_extension(path, &["odt", "ods", "odp"]) {
        note += " `soffice --headless --convert-to` makes a docx, xlsx or pptx of it to read.";
    }
    Reply::new(note).with("type", "binary").with("size", size)
}

fn base64_reply(opened: &mut Opened, offset: u64, budget: usize) -> io::Result<Reply> {
    // Base64 spells three bytes with four characters.
    let count = (budget / 4).max(1) * 3;
    let bytes = opened.bytes(offset, count)?;
    let end = offset.saturating_add(bytes.len() as u64);
    let has_more = end < opened.size;
    Ok(Reply::new(STANDARD.encode(bytes))
        .with("type", "base64")
        .flag("more", has_more)
        .with_some("next_offset", has_more.then_some(end))
        .with("size", opened.size))
}

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    let own = path.extension().unwrap_or_default();
    extensions.iter().any(|one| own.eq_ignore_ascii_case(one))
}

/// Has `read` fill the budget. A page that has to be cut is read again, shorter, so that the note
/// fits too.
fn fit_page(budget: usize, mut read: impl FnMut(usize) -> io::Result<Page>) -> io::Result<Page> {
    let page = read(budget)?;
    if page.is_cut && budget > NOTE_ROOM + 4 {
        read(budget - NOTE_ROOM)
    } else {
        Ok(page)
    }
}

/// `selection` holds the arguments that a call must repeat to read on in the same text.
fn page_reply(page: Page, selection: &str) -> Reply {
    let line_count = count_lines(&page.text);
    let lines = match page.first_line {
        Some(first) if line_count > 0 => Some(format!("{first}-{}", first + line_count - 1)),
        _ => None,
    };
    let note = page_note(&page, line_count, selection);
    Reply::new(page.text + &note)
        .with_some("lines", lines)
        .flag("more", page.next_offset.is_some())
        .with_some("next_offset", page.next_offset)
        .with_some("encoding", page.encoding)
        .with_some("line_ends", page.has_crlf.then_some("crlf"))
}

/// A last line counts even without its line break.
fn count_lines(text: &str) -> u64 {
    let line_breaks = memchr::memchr_iter(b'\n', text.as_bytes()).count() as u64;
    let has_open_line = !text.is_empty() && !text.ends_with('\n');
    line_breaks + u64::from(has_open_line)
}

/// Why a page holds less than was asked for, and how to go on. Empty if it holds it all.
fn page_note(page: &Page, line_count: u64, selection: &str) -> String {
    if let Some(total) = page.past_the_end {
        return format!("[The file has only {total} lines.]");
    }
    let offset = match page.next_offset {
        Some(offset) if page.is_cut => offset,
        _ => return String::new(),
    };
    let ends_line = page.text.ends_with('\n');
    let next = match page.first_line {
        Some(first) if ends_line => format!("start_line={}", first + line_count),
        _ => format!("offset={offset}"),
    };
    let line_break = if ends_line { "" } else { "\n" };
    format!("{line_break}[… cut here; file_read goes on with {selection}{next} …]")
}
