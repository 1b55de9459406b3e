//! Reading any range of a file of any size, in bounded memory.

use std::fs::File;
use std::io::{self, Cursor, Read, Seek, SeekFrom};
use std::path::Path;

use cap_std::fs::OpenOptions;
use encoding_rs::UTF_8;

use super::document::TextFormat;
use super::node::Node;
use super::plan::refuse_unless_file;
use super::{CheckedPath, handles};
use crate::failure::{IoContext, Result, fail};
use crate::gate::Permit;
use crate::text::{self, MIB};

/// Even, so that a block never ends inside a UTF-16 unit.
const BLOCK: usize = 64 * 1024;
/// The largest image or PDF.
pub const MEDIA_LIMIT: u64 = 64 * MIB;

pub struct Opened {
    pub file: File,
    pub size: u64,
    pub kind: FileKind,
}

pub enum FileKind {
    Text(TextFormat),
    Image,
    Pdf,
    Binary,
}

#[derive(Clone, Copy, Default)]
pub struct Range {
    /// From 1; a negative one counts from the end.
    pub start_line: Option<i64>,
    pub lines: Option<u64>,
    /// In bytes. Lines are counted from here.
    pub offset: Option<u64>,
}

pub struct Page {
    /// With LF for CRLF.
    pub text: String,
    pub encoding: Option<String>,
    pub has_crlf: bool,
    /// Known when the page was counted from the file's start.
    pub first_line: Option<u64>,
    /// Where the rest of the file starts, if there is any.
    pub next_offset: Option<u64>,
    /// The budget ended the page before the range did.
    pub is_cut: bool,
    /// How many lines the file has, when the range starts past them.
    pub past_the_end: Option<u64>,
}

impl Opened {
    pub fn open(place: &CheckedPath, permit: &Permit) -> Result<Self> {
        let path = place.path();
        permit.require_read(path)?;
        let (folder, name) = handles::parent(path).context("read", path)?;
        // Merely opening a device can have effects.
        let metadata = folder.symlink_metadata(name).context("read", path)?;
        if !metadata.is_file() {
            refuse_unless_file(
                path,
                &if metadata.is_dir() {
                    Node::Folder { attributes: None }
                } else {
                    Node::Special
                },
            )?;
        }
        let mut file =
            handles::file_in(&folder, name, OpenOptions::new().read(true)).context("read", path)?;
        let start = read_at(&mut file, 0, BLOCK).context("read", path)?;
        let form = TextFormat::of(&start);
        let kind = match image::guess_format(&start) {
            // Some formats' signatures are short enough for a text to begin with.
            Ok(format) if format.reading_enabled() && form.is_none() => FileKind::Image,
            _ if start.starts_with(b"%PDF-") => FileKind::Pdf,
            _ => form.map_or(FileKind::Binary, FileKind::Text),
        };
        Ok(Self {
            size: metadata.len(),
            file,
            kind,
        })
    }

    pub fn page(&mut self, form: TextFormat, range: Range, budget: usize) -> io::Result<Page> {
        page(&mut self.file, form, range, budget)
    }

    pub fn bytes(&mut self, offset: u64, count: usize) -> io::Result<Vec<u8>> {
        read_at(&mut self.file, offset.min(self.size), count)
    }
}

/// A page of text that is not in a file, such as a PDF's.
pub fn page_of_text(text: &[u8], range: Range, budget: usize) -> io::Result<Page> {
    page(
        &mut Cursor::new(text),
        TextFormat {
            encoding: UTF_8,
            mark: 0,
        },
        range,
        budget,
    )
}

/// The start of a text file, such as a project's instructions. `None` if it is not one.
pub fn read_small_text(place: &CheckedPath, budget: usize, permit: &Permit) -> Option<Page> {
    let mut opened = Opened::open(place, permit).ok()?;
    let FileKind::Text(form) = opened.kind else {
        return None;
    };
    opened.page(form, Range::default(), budget).ok()
}

pub(super) fn refuse_large_media(file: &File, path: &Path) -> Result<()> {
    if file.metadata().context("read", path)?.len() > MEDIA_LIMIT {
        fail!(
            LimitExceeded,
            "{} is over {}, the limit for images and PDFs. Convert it in a shell first.",
            path.display(),
            text::size(MEDIA_LIMIT)
        );
    }
    Ok(())
}

fn page(
    source: &mut (impl Read + Seek),
    mut form: TextFormat,
    range: Range,
    budget: usize,
) -> io::Result<Page> {
    let feed = form.encode("\n").unwrap_or_default().into_owned();
    let mark = form.mark as u64;
    let offset = range.offset.unwrap_or(0).clamp(mark, i64::MAX as u64 / 2);
    let offset = offset - offset % feed.len() as u64;
    let (start, first_line, past_the_end) = match range.start_line.unwrap_or(1) {
        ..0 => (
            start_from_end(source, &feed, range.start_line.unwrap_or(1).unsigned_abs())?.max(mark),
            None,
            None,
        ),
        line => {
            let (start, lines) =
                skip_lines(source, &feed, offset, line.unsigned_abs().saturating_sub(1))?;
            (
                start,
                (offset == mark).then_some(line.unsigned_abs().max(1)),
                lines,
            )
        }
    };
    // UTF-16 takes two bytes for one of UTF-8.
    let raw = read_at(source, start, budget * feed.len() + 8)?;
    let is_all = raw.len() < budget * feed.len() + 8;
    let skipped = if form.encoding == UTF_8 && range.offset.is_some() {
        raw.iter()
            .take(3)
            .take_while(|byte| **byte & 0xc0 == 0x80)
            .count()
    } else {
        0
    };
    let (start, raw) = (start + skipped as u64, &raw[skipped..]);
    if form
        == (TextFormat {
            encoding: UTF_8,
            mark: 0,
        })
    {
        // A legacy file can be plain ASCII for longer than its first block.
        form.encoding = TextFormat::of(raw)
            .filter(|own| own.mark == 0)
            .map_or(UTF_8, |own| own.encoding);
    }
    let wanted = range
        .lines
        .and_then(|count| line_ends(raw, &feed).nth(usize::try_from(count.checked_sub(1)?).ok()?));
    let asked = &raw[..wanted.unwrap_or(raw.len())];
    let decode = |bytes: &[u8], last: bool| {
        let mut text = String::with_capacity(budget.max(4));
        let (_, read, _) = form
            .encoding
            .new_decoder_without_bom_handling()
            .decode_to_string(bytes, &mut text, last);
        (text, read)
    };
    let (mut text, mut read) = decode(asked, is_all);
    let is_cut = read < asked.len() || (wanted.is_none() && !is_all);
    if let Some(end) = line_ends(&asked[..read], &feed).last().filter(|_| is_cut) {
        (text, read) = decode(&asked[..end], false);
    }
    let has_crlf = text.contains("\r\n");
    let is_plain = form
        == (TextFormat {
            encoding: UTF_8,
            mark: 0,
        });
    Ok(Page {
        text: if has_crlf {
            text.replace("\r\n", "\n")
        } else {
            text
        },
        encoding: (!is_plain)
            .then(|| form.encoding.name().to_lowercase() + if form.mark > 0 { "+bom" } else { "" }),
        has_crlf,
        first_line,
        next_offset: (read < raw.len() || !is_all).then_some(start + read as u64),
        is_cut,
        past_the_end: past_the_end.or_else(|| {
            first_line
                .filter(|line| *line > 1 && raw.is_empty())
                .map(|line| line - 1)
        }),
    })
}

/// The position after each line feed in `bytes`, which starts at a whole unit.
fn line_ends<'a>(bytes: &'a [u8], feed: &'a [u8]) -> impl DoubleEndedIterator<Item = usize> {
    let unit_start = |position: usize| position - position % feed.len();
    memchr::memchr_iter(b'\n', bytes)
        .map(unit_start)
        .filter(|start| bytes[*start..].starts_with(feed))
        .map(|start| start + feed.len())
}

/// The position `count` lines after `offset`; and, if the file ends first, how many lines there were.
fn skip_lines(
    source: &mut (impl Read + Seek),
    feed: &[u8],
    mut offset: u64,
    count: u64,
) -> io::Result<(u64, Option<u64>)> {
    let (mut passed, mut in_line) = (0, false);
    while passed < count {
        let block = read_at(source, offset, BLOCK)?;
        if block.is_empty() {
            return Ok((offset, Some(passed + u64::from(in_line))));
        }
        for end in line_ends(&block, feed) {
            passed += 1;
            if passed == count {
                return Ok((offset + end as u64, None));
            }
        }
        (offset, in_line) = (offset + block.len() as u64, !block.ends_with(feed));
    }
    Ok((offset, None))
}

/// Where the last `count` lines start.
fn start_from_end(source: &mut (impl Read + Seek), feed: &[u8], mut count: u64) -> io::Result<u64> {
    let size = source.seek(SeekFrom::End(0))?;
    for start in (0..size.div_ceil(BLOCK as u64))
        .rev()
        .map(|block| block * BLOCK as u64)
    {
        let block = read_at(source, start, BLOCK)?;
        for end in line_ends(&block, feed)
            .rev()
            .map(|end| start + end as u64)
            .filter(|end| *end < size)
        {
            count -= 1;
            if count == 0 {
                return Ok(end);
            }
        }
    }
    Ok(0)
}

fn read_at(source: &mut (impl Read + Seek), offset: u64, count: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(count);
    source.seek(SeekFrom::Start(offset))?;
    source.take(count as u64).read_to_end(&mut bytes)?;
    Ok(bytes)
}
