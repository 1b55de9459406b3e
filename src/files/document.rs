//! A file as text, and edits to it that leave every other byte as it was.

use std::borrow::Cow;
use std::ops::Range;
use std::path::Path;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

use crate::failure::{Result, fail, failure};

/// How much of a file the detector is shown, from its first byte that is not ASCII.
const DETECTOR_SAMPLE: usize = 64 * 1024;
/// Like git, take a NUL this near the start to mean a binary file.
const BINARY_SAMPLE: usize = 8000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TextFormat {
    pub encoding: &'static Encoding,
    /// The length of the byte order mark, if there is one.
    pub mark: usize,
}

pub struct Document<'a> {
    path: &'a Path,
    bytes: &'a [u8],
    pub form: TextFormat,
    /// Without the byte order mark.
    pub text: Cow<'a, str>,
}

/// A range of a document's text, and what replaces it.
pub type Edit = (Range<usize>, String);

impl TextFormat {
    /// `None` for a binary file.
    pub fn of(bytes: &[u8]) -> Option<Self> {
        if let Some((encoding, mark)) = Encoding::for_bom(bytes) {
            return Some(Self { encoding, mark });
        }
        if bytes[..bytes.len().min(BINARY_SAMPLE)].contains(&0) {
            return None;
        }
        if Encoding::utf8_valid_up_to(bytes) == bytes.len() {
            return Some(Self {
                encoding: UTF_8,
                mark: 0,
            });
        }
        let rest = &bytes[Encoding::ascii_valid_up_to(bytes).saturating_sub(64)..];
        let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
        detector.feed(&rest[..rest.len().min(DETECTOR_SAMPLE)], false);
        Some(Self {
            encoding: detector.guess(None, Utf8Detection::Allow),
            mark: 0,
        })
    }

    /// `text` in this encoding, or the first character that the encoding lacks.
    pub fn encode(self, text: &str) -> Result<Cow<'_, [u8]>, char> {
        if self.encoding == UTF_16LE || self.encoding == UTF_16BE {
            let to_bytes = if self.encoding == UTF_16LE {
                u16::to_le_bytes
            } else {
                u16::to_be_bytes
            };
            return Ok(text.encode_utf16().flat_map(to_bytes).collect());
        }
        let lacks = |character: &char| self.encoding.encode(character.encode_utf8(&mut [0; 4])).2;
        match self.encoding.encode(text) {
            (bytes, _, false) => Ok(bytes),
            _ => Err(text
                .chars()
                .find(lacks)
                .unwrap_or(char::REPLACEMENT_CHARACTER)),
        }
    }
}

impl<'a> Document<'a> {
    pub fn decode(path: &'a Path, bytes: &'a [u8]) -> Result<Self> {
        let form = TextFormat::of(bytes).ok_or_else(|| {
            failure!(
                InvalidArgument,
                "{} is a binary file, and was not changed. file_write with base64=true writes bytes.",
                path.display()
            )
        })?;
        Ok(Self {
            path,
            bytes,
            form,
            text: form
                .encoding
                .decode_without_bom_handling(&bytes[form.mark..])
                .0,
        })
    }

    /// The ending that new lines get: the file's first.
    pub fn line_ending(&self) -> &'static str {
        match self
            .text
            .find(['\r', '\n'])
            .map(|start| &self.text[start..])
        {
            Some(rest) if rest.starts_with("\r\n") => "\r\n",
            Some(rest) if rest.starts_with('\r') => "\r",
            _ => "\n",
        }
    }

    /// The file's bytes with `edits` made. They are in order and do not overlap.
    ///
    /// Only the new text is encoded. The rest is copied, so it survives even if the encoding was named wrongly.
    pub fn splice(&self, edits: &[Edit]) -> Result<Vec<u8>> {
        let (path, name) = (self.path.display(), self.form.encoding.name());
        let (mark, body) = self.bytes.split_at(self.form.mark);
        let is_verbatim = matches!(self.text, Cow::Borrowed(_));
        let mut offsets = Offsets {
            decoder: self.form.encoding.new_decoder_without_bom_handling(),
            body,
            read: 0,
            written: 0,
        };
        let mut locate = |position: usize| {
            if is_verbatim {
                position
            } else {
                offsets.byte_at(position)
            }
        };
        let (mut spliced, mut copied) = (mark.to_vec(), 0);
        for (range, new) in edits {
            let encoded = self.form.encode(new).map_err(|lacking| {
                failure!(
                    InvalidArgument,
                    "{path} is in {name}, which cannot hold `{lacking}` (U+{:04X}), so nothing was changed. Use another \
                     character, or convert the file with iconv first.",
                    u32::from(lacking)
                )
            })?;
            spliced.extend_from_slice(&body[copied..locate(range.start)]);
            spliced.extend_from_slice(&encoded);
            copied = locate(range.end);
        }
        spliced.extend_from_slice(&body[copied..]);
        if !is_verbatim
            && self
                .form
                .encoding
                .decode_without_bom_handling(&spliced[mark.len()..])
                .0
                != self.edited_text(edits)
        {
            fail!(
                InvalidArgument,
                "{path} cannot be edited there without harm to bytes that are not valid {name}. Convert the file with iconv first."
            );
        }
        Ok(spliced)
    }

    fn edited_text(&self, edits: &[Edit]) -> String {
        let (mut edited, mut copied) = (String::with_capacity(self.text.len()), 0);
        for (range, new) in edits {
            edited.extend([&self.text[copied..range.start], new]);
            copied = range.end;
        }
        edited + &self.text[copied..]
    }
}

/// Maps rising positions in the decoded text to positions in the bytes, by decoding up to them.
struct Offsets<'a> {
    decoder: encoding_rs::Decoder,
    body: &'a [u8],
    read: usize,
    written: usize,
}

impl Offsets<'_> {
    fn byte_at(&mut self, position: usize) -> usize {
        let mut sink = [0; 1024];
        while self.written < position && self.read < self.body.len() {
            // No byte yields more than a few bytes of text, so a step of this size cannot pass the position.
            let step = ((position - self.written) / 16)
                .clamp(1, 128)
                .min(self.body.len() - self.read);
            let (_, read, written, _) =
                self.decoder
                    .decode_to_utf8(&self.body[self.read..][..step], &mut sink, false);
            (self.read, self.written) = (self.read + read, self.written + written);
        }
        self.read
    }
}

/// Each line's range without its ending. LF, CRLF and a lone CR all end a line.
pub fn line_ranges(text: &str) -> Vec<Range<usize>> {
    let (mut lines, mut start) = (Vec::new(), 0);
    while start < text.len() {
        let end = memchr::memchr2(b'\n', b'\r', &text.as_bytes()[start..])
            .map_or(text.len(), |length| start + length);
        lines.push(start..end);
        start = end
            + if text[end..].starts_with("\r\n") {
                2
            } else {
                1
            };
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    fn replace(bytes: &[u8], old: &str, new: &str) -> Result<Vec<u8>> {
        let document = Document::decode(Path::new("file"), bytes)?;
        let start = document.text.find(old).unwrap();
        document.splice(&[(start..start + old.len(), new.to_owned())])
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
    fn text_that_the_encoding_lacks_is_refused() {
        assert!(
            replace(b"old caf\xe9\n", "old", "界")
                .unwrap_err()
                .message
                .contains("U+754C")
        );
    }
}
