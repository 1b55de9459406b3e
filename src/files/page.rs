//! Reading any range of a text of any size, in bounded memory.

use std::io::{self, BufReader, Cursor, Read, Seek, SeekFrom};

use encoding_rs::UTF_8;

use super::document::{TextFormat, is_utf8_continuation};
use super::encoding;

/// Even, so that a block never ends inside a UTF-16 unit.
pub const BLOCK: usize = 64 * 1024;
/// Past the end of any file, yet safe to seek to.
const MAX_OFFSET: u64 = i64::MAX as u64 / 2;

/// The part of a text that is asked for. The default is all of it.
#[derive(Clone, Copy, Default)]
pub struct Range {
    /// From 1; a negative one counts from the end.
    pub start_line: Option<i64>,
    pub lines: Option<u64>,
    /// In bytes. Lines are counted from here.
    pub offset: Option<u64>,
}

/// As much of a [`Range`] as fits in a budget of bytes.
pub struct Page {
    /// With LF for CRLF.
    pub text: String,
    /// `None` for plain UTF-8.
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

/// A page of text that is not in a file, such as a PDF's.
pub fn page_of_text(text: &[u8], range: Range, budget: usize) -> io::Result<Page> {
    read_page(&mut Cursor::new(text), TextFormat::plain(), range, budget)
}

pub fn read_page(
    source: &mut (impl Read + Seek),
    format: TextFormat,
    range: Range,
    budget: usize,
) -> io::Result<Page> {
    let line_feed = format.encode("\n").unwrap_or_default().into_owned();
    let start = find_start(source, format, &line_feed, range)?;

    // UTF-16 takes two bytes for one of UTF-8.
    let capacity = budget * line_feed.len() + 8;
    let raw = read_at(source, start.offset, capacity)?;
    let reaches_end = raw.len() < capacity;
    let skipped = if format.encoding == UTF_8 && range.offset.is_some() {
        partial_character_length(&raw)
    } else {
        0
    };
    let raw = &raw[skipped..];
    let format = detect_again(source, format, raw)?;

    let range_end = range
        .lines
        .and_then(|count| end_of_line(raw, &line_feed, count));
    let wanted = &raw[..range_end.unwrap_or(raw.len())];
    let mut decoded = decode(format, wanted, budget, reaches_end);
    let is_cut = decoded.read < wanted.len() || (range_end.is_none() && !reaches_end);
    // A page that is cut ends with a whole line, if it has one.
    if is_cut && let Some(end) = line_ends(&wanted[..decoded.read], &line_feed).next_back() {
        decoded = decode(format, &wanted[..end], budget, false);
    }

    let Decoded { mut text, read } = decoded;
    let has_crlf = text.contains("\r\n");
    if has_crlf {
        text = text.replace("\r\n", "\n");
    }
    let has_more = read < raw.len() || !reaches_end;
    let past_the_end = match (start.total_lines, start.line) {
        (None, Some(line)) if line > 1 && raw.is_empty() => Some(line - 1),
        (total_lines, _) => total_lines,
    };
    Ok(Page {
        text,
        encoding: encoding_label(format),
        has_crlf,
        first_line: start.line,
        next_offset: has_more.then_some(start.offset + (skipped + read) as u64),
        is_cut,
        past_the_end,
    })
}

/// At most `count` bytes from `offset`.
pub fn read_at(source: &mut (impl Read + Seek), offset: u64, count: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(count);
    source.seek(SeekFrom::Start(offset))?;
    source.take(count as u64).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Where a range starts.
struct Start {
    offset: u64,
    /// The line's number, if lines were counted from the start of the text.
    line: Option<u64>,
    /// How many lines there were, if the text ended before the range began.
    total_lines: Option<u64>,
}

impl Start {
    fn at(offset: u64) -> Self {
        Self {
            offset,
            line: None,
            total_lines: None,
        }
    }
}

fn find_start(
    source: &mut (impl Read + Seek),
    format: TextFormat,
    line_feed: &[u8],
    range: Range,
) -> io::Result<Start> {
    let text_start = format.bom_length as u64;
    let start_line = range.start_line.unwrap_or(1);
    if start_line < 0 {
        let offset = start_of_last_lines(source, line_feed, start_line.unsigned_abs())?;
        return Ok(Start::at(offset.max(text_start)));
    }
    let line = start_line.unsigned_abs().max(1);
    let offset = range.offset.unwrap_or(0).clamp(text_start, MAX_OFFSET);
    let offset = offset - offset % line_feed.len() as u64;
    let mut start = skip_lines(source, line_feed, offset, line - 1)?;
    start.line = (offset == text_start).then_some(line);
    Ok(start)
}

/// Goes `count` lines on from `offset`.
fn skip_lines(
    source: &mut (impl Read + Seek),
    line_feed: &[u8],
    mut offset: u64,
    count: u64,
) -> io::Result<Start> {
    let mut passed = 0;
    let mut is_inside_line = false;
    while passed < count {
        let block = read_at(source, offset, BLOCK)?;
        if block.is_empty() {
            return Ok(Start {
                total_lines: Some(passed + u64::from(is_inside_line)),
                ..Start::at(offset)
            });
        }
        for end in line_ends(&block, line_feed) {
            passed += 1;
            if passed == count {
                return Ok(Start::at(offset + end as u64));
            }
        }
        offset += block.len() as u64;
        is_inside_line = !block.ends_with(line_feed);
    }
    Ok(Start::at(offset))
}

fn start_of_last_lines(
    source: &mut (impl Read + Seek),
    line_feed: &[u8],
    mut count: u64,
) -> io::Result<u64> {
    let size = source.seek(SeekFrom::End(0))?;
    for index in (0..size.div_ceil(BLOCK as u64)).rev() {
        let block_start = index * BLOCK as u64;
        let block = read_at(source, block_start, BLOCK)?;
        for end in line_ends(&block, line_feed).rev() {
            let line_start = block_start + end as u64;
            // The text's last line feed starts no line.
            if line_start >= size {
                continue;
            }
            count -= 1;
            if count == 0 {
                return Ok(line_start);
            }
        }
    }
    Ok(0)
}

/// The position after each line feed in `bytes`, which starts at a whole unit of its encoding.
fn line_ends<'a>(bytes: &'a [u8], line_feed: &'a [u8]) -> impl DoubleEndedIterator<Item = usize> {
    let unit_start = |position: usize| position - position % line_feed.len();
    memchr::memchr_iter(b'\n', bytes)
        .map(unit_start)
        .filter(|start| bytes[*start..].starts_with(line_feed))
        .map(|start| start + line_feed.len())
}

/// The position after line `number`, counted from 1, if `bytes` holds all of that line.
fn end_of_line(bytes: &[u8], line_feed: &[u8], number: u64) -> Option<usize> {
    let index = usize::try_from(number.checked_sub(1)?).ok()?;
    line_ends(bytes, line_feed).nth(index)
}

/// How many bytes at the start of `utf8` belong to a character that began before it.
fn partial_character_length(utf8: &[u8]) -> usize {
    utf8.iter()
        .take(3)
        .take_while(|byte| is_utf8_continuation(**byte))
        .count()
}

/// A file was judged by its first block. Where that leaves doubt, it is judged as a whole, as it is
/// for an edit.
fn detect_again(
    source: &mut (impl Read + Seek),
    format: TextFormat,
    page: &[u8],
) -> io::Result<TextFormat> {
    // A page may end inside a character.
    let is_utf8 = !str::from_utf8(page).is_err_and(|error| error.error_len().is_some());
    if format.bom_length > 0 || (format.encoding == UTF_8 && is_utf8) {
        return Ok(format);
    }
    source.rewind()?;
    let guessed = match encoding::guess(BufReader::with_capacity(BLOCK, source))? {
        None => encoding::guess(page)?,
        found => found,
    };
    Ok(TextFormat {
        encoding: guessed.unwrap_or(format.encoding),
        bom_length: 0,
    })
}

struct Decoded {
    text: String,
    /// How many bytes went into the text.
    read: usize,
}

/// Decodes as much of `bytes` as fits in `budget`. `is_last` says that no more bytes follow.
fn decode(format: TextFormat, bytes: &[u8], budget: usize, is_last: bool) -> Decoded {
    // The decoder fills the string's capacity, and needs room for one character.
    let mut text = String::with_capacity(budget.max(4));
    let mut decoder = format.encoding.new_decoder_without_bom_handling();
    let (_, read, _) = decoder.decode_to_string(bytes, &mut text, is_last);
    Decoded { text, read }
}

fn encoding_label(format: TextFormat) -> Option<String> {
    if format == TextFormat::plain() {
        return None;
    }
    let suffix = if format.bom_length > 0 { "+bom" } else { "" };
    Some(format.encoding.name().to_lowercase() + suffix)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn from_line(text: &str, line: i64) -> Page {
        let range = Range {
            start_line: Some(line),
            ..Range::default()
        };
        page_of_text(text.as_bytes(), range, 100).unwrap()
    }

    #[test]
    fn a_negative_line_counts_from_the_end() {
        assert_eq!(from_line("a\nb\nc\n", -2).text, "b\nc\n");
        assert_eq!(from_line("a\nb\nc", -2).text, "b\nc");
    }

    #[test]
    fn a_start_past_the_end_gives_the_number_of_lines() {
        assert_eq!(from_line("a\nb\n", 3).past_the_end, Some(2));
        assert_eq!(from_line("a\nb", 9).past_the_end, Some(2));
    }

    #[test]
    fn a_cut_page_ends_with_a_whole_line() {
        let page = page_of_text(b"one\ntwo\nthree\n", Range::default(), 10).unwrap();
        assert_eq!(page.text, "one\ntwo\n");
        assert_eq!(page.next_offset, Some(8));
    }
}
