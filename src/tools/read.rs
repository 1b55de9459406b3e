//! `file_read`: a part of a text, an image, a PDF or raw bytes.

use std::fs::File;
use std::io;
use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use schemars::JsonSchema;
use serde::Deserialize;

use super::paging::budget;
use super::{Action, Call, Tool, ToolKind};
use crate::blocking::blocking;
use crate::failure::{IoContext, Result, fail};
use crate::files::{self, CheckedPath, FileKind, Opened, Page, Range};
use crate::gate::{Effect, Permit};
use crate::reply::{Image, Reply};
use crate::text;

/// Room for the note on what was left out.
const NOTE_ROOM: usize = 70;
/// Up to this size, handing a read to another thread would take longer than the read.
const SMALL_FILE: u64 = 256 * 1024;

/// Read any part of a file of any size. Text comes without line numbers, an image as an image, a
/// PDF as text.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FileRead {
    path: String,
    /// From 1; negative counts from the end
    start_line: Option<i64>,
    /// How many
    lines: Option<u64>,
    /// Start at this byte
    offset: Option<u64>,
    /// Return the raw bytes
    #[serde(default)]
    base64: bool,
    /// Default 16000, up to 200000
    max_bytes: Option<usize>,
}

/// How far reading the disk got: to a result, or to a file that has yet to be converted.
enum Progress {
    Done(Reply),
    Image(Opened),
    Pdf(Opened),
}

impl Tool for FileRead {
    const NAME: &'static str = "file_read";
    const KIND: ToolKind = ToolKind::Reads;
    const SUBJECT: Option<&'static str> = Some("path");

    async fn prepare(self, call: Call) -> Result<Action> {
        self.check_range()?;
        let target = call.readable_path(&self.path)?;
        let summary = call.scope.shown(target.path()).display().to_string();
        let effects = vec![Effect::Read(target.path().to_owned())];
        Ok(Action::new(summary, effects, async move |permit| {
            let result = self.run(&call, target, permit).await;
            result.map_err(|failure| call.respell(failure))
        }))
    }
}

impl FileRead {
    fn check_range(&self) -> Result<()> {
        if self.lines == Some(0) {
            fail!(
                InvalidArgument,
                "lines is 0. Give 1 or more, or leave it out to read on to the end."
            );
        }
        // A value that means the file's start contradicts nothing.
        let has_offset = !matches!(self.offset, None | Some(0));
        let has_start_line = !matches!(self.start_line, None | Some(0 | 1));
        if has_offset && has_start_line {
            fail!(
                InvalidArgument,
                "give either start_line or offset, not both."
            );
        }
        Ok(())
    }

    async fn run(self, call: &Call, target: CheckedPath, permit: Permit) -> Result<Reply> {
        let path = target.path();
        let opened = Opened::open(&target, &permit)?;
        call.chat.seen.mark_read(path, &opened.file);
        // A size of 0 promises nothing: files that the kernel makes up report it.
        let progress = if (1..=SMALL_FILE).contains(&opened.size) {
            self.read(opened, path)?
        } else {
            let arguments = self.clone();
            let path = path.to_owned();
            blocking(move || arguments.read(opened, &path)).await?
        };
        let reply = match progress {
            Progress::Done(reply) => reply,
            Progress::Image(opened) => {
                let reply = image_reply(opened.file, path).await?;
                reply.with("size", opened.size)
            }
            Progress::Pdf(opened) => {
                let text = files::pdf_text(opened.file, path, call.work_time()).await?;
                let page = self.fit_page(|budget| files::page_of_text(&text, self.range(), budget));
                page_reply(page.context("read", path)?).with("type", "pdf")
            }
        };
        Ok(reply.at("path", &call.scope.shown(path)))
    }

    fn read(&self, mut opened: Opened, path: &Path) -> Result<Progress> {
        let reply = match opened.kind {
            _ if self.base64 => self.read_base64(&mut opened).context("read", path)?,
            FileKind::Text(format) => {
                let page = self.fit_page(|budget| opened.page(format, self.range(), budget));
                page_reply(page.context("read", path)?)
            }
            FileKind::Binary => {
                let size = text::size(opened.size);
                let note = format!("This is a binary file of {size}. base64=true reads its bytes.");
                Reply::new(note).with("type", "binary")
            }
            FileKind::Image => return Ok(Progress::Image(opened)),
            FileKind::Pdf => return Ok(Progress::Pdf(opened)),
        };
        Ok(Progress::Done(reply.with("size", opened.size)))
    }

    fn read_base64(&self, opened: &mut Opened) -> io::Result<Reply> {
        let offset = self.offset.unwrap_or(0);
        // Base64 spells three bytes with four characters.
        let count = (budget(self.max_bytes) / 4).max(1) * 3;
        let bytes = opened.bytes(offset, count)?;
        let end = offset.saturating_add(bytes.len() as u64);
        let has_more = end < opened.size;
        Ok(Reply::new(STANDARD.encode(bytes))
            .with("type", "base64")
            .flag("more", has_more)
            .with_some("next_offset", has_more.then_some(end)))
    }

    fn range(&self) -> Range {
        Range {
            start_line: self.start_line,
            lines: self.lines,
            offset: self.offset,
        }
    }

    /// Has `read` fill the budget. A page that has to be cut is read again, shorter, so that the
    /// note fits too.
    fn fit_page(&self, mut read: impl FnMut(usize) -> io::Result<Page>) -> io::Result<Page> {
        let budget = budget(self.max_bytes);
        let page = read(budget)?;
        if page.is_cut && budget > NOTE_ROOM + 4 {
            read(budget - NOTE_ROOM)
        } else {
            Ok(page)
        }
    }
}

fn page_reply(page: Page) -> Reply {
    let line_count = count_lines(&page.text);
    let lines = match page.first_line {
        Some(first) if line_count > 0 => Some(format!("{first}-{}", first + line_count - 1)),
        _ => None,
    };
    let note = page_note(&page, line_count);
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
fn page_note(page: &Page, line_count: u64) -> String {
    if let Some(total) = page.past_the_end {
        return format!("[The file has only {total} lines.]");
    }
    let offset = match page.next_offset {
        Some(offset) if page.is_cut => offset,
        _ => return String::new(),
    };
    if !page.text.ends_with('\n') {
        return format!("\n[… cut here; file_read goes on with offset={offset} …]");
    }
    match page.first_line {
        Some(first) => {
            let next_line = first + line_count;
            format!("[… cut here; file_read goes on with start_line={next_line} …]")
        }
        None => format!("[… cut here; file_read goes on with offset={offset} …]"),
    }
}

/// An image file as a result, scaled down if it is too large to send.
pub async fn image_reply(file: File, path: &Path) -> Result<Reply> {
    let picture = files::scale_image(file, path).await?;
    let dimensions = |(width, height): (u32, u32)| format!("{width}x{height}");
    let scaled_to = (picture.sent != picture.original).then(|| dimensions(picture.sent));
    let image = Image {
        base64: STANDARD.encode(picture.bytes),
        mime_type: picture.mime_type,
    };
    Ok(Reply::default()
        .with("type", "image")
        .with("pixels", dimensions(picture.original))
        .with_some("scaled_to", scaled_to)
        .showing(Some(image)))
}
