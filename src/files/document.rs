//! A file as text, and edits to it that leave every other byte as it was.

use std::borrow::Cow;
use std::ops::Range;
use std::path::Path;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

use super::{encoding, line_endings};
use crate::failure::{Failure, Result, fail, failure};

/// Like git, take a NUL this near the start to mean a binary file.
const BINARY_SAMPLE: usize = 8000;
const REPLACEMENT: char = char::REPLACEMENT_CHARACTER;

/// How a text file is encoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TextFormat {
    pub encoding: &'static Encoding,
    /// The length of the byte order mark, or 0 if there is none.
    pub bom_length: usize,
}

/// A text file's bytes, and the text that they decode to.
pub struct Document<'a> {
    path: &'a Path,
    bytes: &'a [u8],
    pub format: TextFormat,
    /// Without the byte order mark.
    pub text: Cow<'a, str>,
}

/// A range of a document's text, and what replaces it.
pub struct Edit {
    pub range: Range<usize>,
    pub text: String,
}

impl TextFormat {
    /// UTF-8 with no byte order mark.
    pub fn plain() -> Self {
        Self {
            encoding: UTF_8,
            bom_length: 0,
        }
    }

    /// `None` for a binary file.
    pub fn detect(bytes: &[u8]) -> Option<Self> {
        if let Some((encoding, bom_length)) = Encoding::for_bom(bytes) {
            return Some(Self {
                encoding,
                bom_length,
            });
        }
        if bytes[..bytes.len().min(BINARY_SAMPLE)].contains(&0) {
            return None;
        }
        if Encoding::utf8_valid_up_to(bytes) == bytes.len() {
            return Some(Self::plain());
        }
        // Reading from memory cannot fail.
        let guessed = encoding::guess(bytes).ok().flatten();
        Some(Self {
            encoding: guessed.unwrap_or(UTF_8),
            bom_length: 0,
        })
    }

    /// The text of a whole file, without its byte order mark.
    pub fn decode(self, file: &[u8]) -> Cow<'_, str> {
        let (text, _) = self
            .encoding
            .decode_without_bom_handling(&file[self.bom_length..]);
        text
    }

    /// `text` in this encoding, or the first character that the encoding lacks.
    pub fn encode(self, text: &str) -> Result<Cow<'_, [u8]>, char> {
        // encoding_rs reads UTF-16, but does not write it.
        if self.encoding == UTF_16LE {
            return Ok(text.encode_utf16().flat_map(u16::to_le_bytes).collect());
        }
        if self.encoding == UTF_16BE {
            return Ok(text.encode_utf16().flat_map(u16::to_be_bytes).collect());
        }
        let (bytes, _, is_lossy) = self.encoding.encode(text);
        if is_lossy {
            let lacking = text.chars().find(|character| self.lacks(*character));
            return Err(lacking.unwrap_or(REPLACEMENT));
        }
        Ok(bytes)
    }

    fn lacks(self, character: char) -> bool {
        let mut buffer = [0; 4];
        let (_, _, is_lossy) = self.encoding.encode(character.encode_utf8(&mut buffer));
        is_lossy
    }
}

impl<'a> Document<'a> {
    /// Fails for a binary file. `path` is for messages only.
    pub fn decode(path: &'a Path, bytes: &'a [u8]) -> Result<Self> {
        let Some(format) = TextFormat::detect(bytes) else {
            fail!(
                InvalidArgument,
                "{} is a binary file, and was not changed. file_write with base64=true writes \
                 bytes.",
                path.display()
            );
        };
        Ok(Self {
            path,
            bytes,
            format,
            text: format.decode(bytes),
        })
    }

    /// The ending that new lines get.
    pub fn line_ending(&self) -> &'static str {
        line_endings::usual(&self.text)
    }

    /// The file's bytes with `edits` made. They must be in order and not overlap.
    ///
    /// Only the new text is encoded. The rest is copied, so it survives even if the encoding was
    /// guessed wrongly.
    pub fn splice(&self, edits: &[Edit]) -> Result<Vec<u8>> {
        let (bom, body) = self.bytes.split_at(self.format.bom_length);
        // Decoding borrows when the text and the bytes are the same.
        let is_verbatim = matches!(self.text, Cow::Borrowed(_));
        let mut offsets = ByteOffsets::new(self.format.encoding, body);
        let mut byte_offset = |position: usize| {
            if is_verbatim {
                position
            } else {
                offsets.advance_to(position)
            }
        };

        let mut spliced = bom.to_vec();
        let mut copied = 0;
        for edit in edits {
            let start = byte_offset(edit.range.start);
            spliced.extend_from_slice(&body[copied..start]);
            copied = byte_offset(edit.range.end);
            let encoded = self.encode_in_place_of(&edit.text, &body[start..copied])?;
            spliced.extend_from_slice(&encoded);
        }
        spliced.extend_from_slice(&body[copied..]);

        if !is_verbatim && self.format.decode(&spliced) != self.edited_text(edits) {
            return Err(self.invalid_bytes_refusal());
        }
        Ok(spliced)
    }

    /// A stray byte in UTF-8 is read as U+FFFD. Where `text` repeats that, it means the byte.
    fn encode_in_place_of<'text>(
        &self,
        text: &'text str,
        replaced: &[u8],
    ) -> Result<Cow<'text, [u8]>> {
        let may_repeat_stray = self.format.encoding == UTF_8 && text.contains(REPLACEMENT);
        if !may_repeat_stray || str::from_utf8(replaced).is_ok() {
            return self.encode(text);
        }
        let mut originals: Vec<&[u8]> = Vec::new();
        for chunk in replaced.utf8_chunks() {
            originals.extend(chunk.valid().matches(REPLACEMENT).map(str::as_bytes));
            if !chunk.invalid().is_empty() {
                originals.push(chunk.invalid());
            }
        }
        if originals.len() != text.matches(REPLACEMENT).count() {
            return Err(self.invalid_bytes_refusal());
        }
        let mut bytes = Vec::with_capacity(text.len());
        for (index, part) in text.split(REPLACEMENT).enumerate() {
            bytes.extend_from_slice(part.as_bytes());
            bytes.extend_from_slice(originals.get(index).copied().unwrap_or_default());
        }
        Ok(bytes.into())
    }

    fn invalid_bytes_refusal(&self) -> Failure {
        failure!(
            InvalidArgument,
            "{} cannot be edited there without harm to bytes that are not valid {}. Convert the \
             file with iconv first.",
            self.path.display(),
            self.format.encoding.name()
        )
    }

    /// `text` in the file's encoding.
    pub fn encode<'text>(&self, text: &'text str) -> Result<Cow<'text, [u8]>> {
        // The first line of a failure goes in the audit log, so it quotes none of the text.
        self.format.encode(text).map_err(|lacking| {
            failure!(
                InvalidArgument,
                "{} is in {}, which cannot hold a character of the new text, so nothing was \
                 changed. Use another character, or convert the file with iconv first.\n\
                 The character is `{lacking}` (U+{:04X}).",
                self.path.display(),
                self.format.encoding.name(),
                u32::from(lacking)
            )
        })
    }

    fn edited_text(&self, edits: &[Edit]) -> String {
        let mut edited = String::with_capacity(self.text.len());
        let mut copied = 0;
        for edit in edits {
            edited.push_str(&self.text[copied..edit.range.start]);
            edited.push_str(&edit.text);
            copied = edit.range.end;
        }
        edited + &self.text[copied..]
    }
}

/// Maps rising positions in the decoded text to offsets in the bytes, by decoding up to them.
struct ByteOffsets<'a> {
    decoder: encoding_rs::Decoder,
    body: &'a [u8],
    read: usize,
    written: usize,
}

impl<'a> ByteOffsets<'a> {
    fn new(encoding: &'static Encoding, body: &'a [u8]) -> Self {
        Self {
            decoder: encoding.new_decoder_without_bom_handling(),
            body,
            read: 0,
            written: 0,
        }
    }

    fn advance_to(&mut self, position: usize) -> usize {
        if self.decoder.encoding() == UTF_8 {
            return self.advance_in_utf8(position);
        }
        let mut sink = [0; 1024];
        while self.written < position && self.read < self.body.len() {
            let rest = &self.body[self.read..];
            // No byte yields more than a few bytes of text, so such a step cannot go too far.
            let step = ((position - self.written) / 16).clamp(1, 128);
            let input = &rest[..step.min(rest.len())];
            let (_, read, written, _) = self.decoder.decode_to_utf8(input, &mut sink, false);
            self.read += read;
            self.written += written;
        }
        self.read
    }

    /// A decoder would read one byte past a stray one before it gave anything for it.
    fn advance_in_utf8(&mut self, position: usize) -> usize {
        while self.written < position {
            let wanted = position - self.written;
            // No character takes more bytes in the file than in the text.
            let end = self.body.len().min(self.read + wanted);
            let Some(chunk) = self.body[self.read..end].utf8_chunks().next() else {
                break;
            };
            let valid = chunk.valid().len();
            if valid > 0 {
                self.read += valid;
                self.written += valid;
            } else {
                self.read += chunk.invalid().len();
                self.written += REPLACEMENT.len_utf8();
            }
        }
        self.read
    }
}

/// Each line's range without its ending. LF, CRLF and a lone CR all end a line.
pub fn line_ranges(text: &str) -> Vec<Range<usize>> {
    let mut lines = Vec::new();
    let mut start = 0;
    while start < text.len() {
        let length = memchr::memchr2(b'\n', b'\r', &text.as_bytes()[start..]);
        let end = length.map_or(text.len(), |length| start + length);
        lines.push(start..end);
        let is_crlf = text[end..].starts_with("\r\n");
        start = if is_crlf { end + 2 } else { end + 1 };
    }
    lines
}

/// Whether `byte` is part of a UTF-8 character, and not its start.
pub fn is_utf8_continuation(byte: u8) -> bool {
    byte & 0xc0 == 0x80
}

#[cfg(test)]
mod tests {
    use super::*;

    fn replace(bytes: &[u8], old: &str, new: &str) -> Result<Vec<u8>> {
        let document = Document::decode(Path::new("file"), bytes)?;
        let start = document.text.find(old).unwrap();
        document.splice(&[Edit {
            range: start..start + old.len(),
            text: new.to_owned(),
        }])
    }

    #[test]
    fn bytes_that_would_not_survive_decoding_stay() {
        assert_eq!(
            replace(b"\xef\xbb\xbfa\xff old \xc3", "old", "é").unwrap(),
            b"\xef\xbb\xbfa\xff \xc3\xa9 \xc3"
        );
        assert_eq!(
            replace(b"\xff\xfe\x00\xd8 \0o\0", "o", "n").unwrap(),
            b"\xff\xfe\x00\xd8 \0n\0"
        );
        // Shift_JIS has two codes for this sign, and an encoder would write the other.
        let japanese = encoding_rs::SHIFT_JIS
            .encode("これは日本語のテキストです。")
            .0;
        let with = |word: &[u8]| [&japanese, &b"\x87\x90"[..], word, &japanese].concat();
        assert_eq!(replace(&with(b"old"), "old", "new").unwrap(), with(b"new"));
    }

    #[test]
    fn a_stray_byte_leaves_a_file_utf8() {
        let with = |line: &[u8]| ["Zoë 日本語\n".as_bytes(), line].concat();
        let file = with(b"a\xe9old\n");
        assert_eq!(
            replace(&file, "old", "é").unwrap(),
            with(b"a\xe9\xc3\xa9\n")
        );
        assert_eq!(
            replace(&file, "a\u{fffd}old", "b\u{fffd}new").unwrap(),
            with(b"b\xe9new\n")
        );
    }

    #[test]
    fn a_character_that_the_encoding_lacks_is_named_below_the_first_line() {
        let failure = replace(b"old caf\xe9\n", "old", "界").unwrap_err();
        let (first_line, rest) = failure.message.split_once('\n').unwrap();
        assert!(!first_line.contains('界'), "{first_line}");
        assert_eq!(rest, "The character is `界` (U+754C).");
    }
}
