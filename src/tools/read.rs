//! `file_read`.

use std::fs::File;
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
use crate::gate::Effect;
use crate::reply::{Image, Reply};
use crate::text;

/// Room for the note on what was left out.
const NOTE_ROOM: usize = 70;
const SMALL_FILE: u64 = 256 * 1024;

/// Read any part of a file of any size. Text comes without line numbers, an image as an image, a PDF as text.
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

/// A read that is finished, or needs more than the disk.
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
        if self.lines == Some(0) {
            fail!(
                InvalidArgument,
                "lines is 0. Give 1 or more, or leave it out to read on to the end."
            );
        }
        if self.offset.is_some_and(|offset| offset > 0)
            && self.start_line.is_some_and(|line| !(0..=1).contains(&line))
        {
            fail!(
                InvalidArgument,
                "give either start_line or offset, not both."
            );
        }
        let place = CheckedPath::existing(&call.scope, &call.named_path(&self.path)?)?;
        let path = place.path().to_owned();
        Ok(Action::new(
            path.display().to_string(),
            vec![Effect::Read(path.clone())],
            async move |permit| {
                let (opened, arguments) = (Opened::open(&place, &permit)?, self.clone());
                // Handing a small read to another thread would take longer than the read.
                let is_small = (1..=SMALL_FILE).contains(&opened.size);
                let read = move || arguments.read(opened, place.path());
                let progress = if is_small {
                    read()
                } else {
                    blocking(read).await
                }?;
                let reply = match progress {
                    Progress::Done(reply) => reply,
                    Progress::Image(opened) => {
                        picture(opened.file, &path).await?.with("size", opened.size)
                    }
                    Progress::Pdf(opened) => {
                        let text = files::pdf_text(opened.file, &path, call.work_time()).await?;
                        let page = self
                            .fitted(|budget| files::page_of_text(&text, self.range(), budget))
                            .context("read", &path)?;
                        page_reply(page).with("type", "pdf")
                    }
                };
                Ok(reply.at("path", &path))
            },
        ))
    }
}

impl FileRead {
    fn read(&self, mut opened: Opened, path: &Path) -> Result<Progress> {
        let size = opened.size;
        let reply = match opened.kind {
            _ if self.base64 => {
                let offset = self.offset.unwrap_or(0);
                let bytes = opened
                    .bytes(offset, (budget(self.max_bytes) / 4).max(1) * 3)
                    .context("read", path)?;
                let next =
                    Some(offset.saturating_add(bytes.len() as u64)).filter(|next| *next < size);
                Reply::new(STANDARD.encode(bytes))
                    .with("type", "base64")
                    .flag("more", next.is_some())
                    .with_some("next_offset", next)
            }
            FileKind::Text(form) => page_reply(
                self.fitted(|budget| opened.page(form, self.range(), budget))
                    .context("read", path)?,
            ),
            FileKind::Binary => Reply::new(format!(
                "This is a binary file of {}. base64=true reads its bytes.",
                text::size(size)
            ))
            .with("type", "binary"),
            FileKind::Image => return Ok(Progress::Image(opened)),
            FileKind::Pdf => return Ok(Progress::Pdf(opened)),
        };
        Ok(Progress::Done(reply.with("size", size)))
    }

    fn range(&self) -> Range {
        Range {
            start_line: self.start_line,
            lines: self.lines,
            offset: self.offset,
        }
    }

    /// A page that has to be cut is read again, shorter, so that the note fits in the budget too.
    fn fitted(
        &self,
        mut read: impl FnMut(usize) -> std::io::Result<Page>,
    ) -> std::io::Result<Page> {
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
    let ended = memchr::memchr_iter(b'\n', page.text.as_bytes()).count() as u64;
    let count = ended + u64::from(!page.text.is_empty() && !page.text.ends_with('\n'));
    let lines = page
        .first_line
        .filter(|_| count > 0)
        .map(|first| format!("{first}-{}", first + count - 1));
    let note = match (
        page.past_the_end,
        page.next_offset.filter(|_| page.is_cut),
        page.first_line,
    ) {
        (Some(total), ..) => format!("[The file has only {total} lines.]"),
        (_, Some(_), Some(first)) if page.text.ends_with('\n') => {
            format!(
                "[… cut here; file_read goes on with start_line={} …]",
                first + count
            )
        }
        (_, Some(offset), _) => format!(
            "{}[… cut here; file_read goes on with offset={offset} …]",
            if page.text.ends_with('\n') { "" } else { "\n" }
        ),
        _ => String::new(),
    };
    Reply::new(page.text + &note)
        .with_some("lines", lines)
        .flag("more", page.next_offset.is_some())
        .with_some("next_offset", page.next_offset)
        .with_some("encoding", page.encoding)
        .with_some("line_ends", page.has_crlf.then_some("crlf"))
}

pub async fn picture(file: File, path: &Path) -> Result<Reply> {
    let picture = files::scale_image(file, path).await?;
    let dimensions = |(width, height): (u32, u32)| format!("{width}x{height}");
    let scaled = (picture.sent != picture.original).then(|| dimensions(picture.sent));
    Ok(Reply::default()
        .with("type", "image")
        .with("pixels", dimensions(picture.original))
        .with_some("scaled_to", scaled)
        .showing(Some(Image {
            base64: STANDARD.encode(picture.bytes),
            mime_type: picture.mime_type,
        })))
}
