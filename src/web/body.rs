//! A response's body, and what kind of thing it is.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::sync::LazyLock;

use encoding_rs::{Encoding, UTF_8};
use regex::bytes::Regex;

pub struct Body {
    pub file: File,
    pub size: u64,
    /// In lower case.
    pub content_type: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum BodyKind {
    Html,
    Text,
    Pdf,
    Image,
    Binary,
}

impl Body {
    /// The content type without its parameters.
    pub fn media_type(&self) -> Option<&str> {
        self.content_type
            .split([';', ' '])
            .next()
            .filter(|name| !name.is_empty())
    }

    pub fn kind(&mut self) -> io::Result<BodyKind> {
        let start = self.bytes(1024)?;
        let is_labelled_text =
            self.content_type.starts_with("text/") || self.content_type.contains("charset=");
        Ok(match self.media_type() {
            Some("text/html" | "application/xhtml+xml") => BodyKind::Html,
            None if start.trim_ascii_start().starts_with(b"<") => BodyKind::Html,
            _ if start.starts_with(b"%PDF-") => BodyKind::Pdf,
            _ if is_labelled_text || !start.contains(&0) => BodyKind::Text,
            _ if image::guess_format(&start).is_ok_and(|format| format.reading_enabled()) => {
                BodyKind::Image
            }
            _ => BodyKind::Binary,
        })
    }

    /// The text in the encoding that the header or the page declares, and a warning if it does not fit that.
    pub fn text(&mut self) -> io::Result<(String, Option<String>)> {
        static CHARSET: LazyLock<Option<Regex>> = LazyLock::new(|| {
            Regex::new(r#"(?i-u)(?:^[^<\n]*|<meta[^>]*)charset=["']?([\w:-]+)"#).ok()
        });
        let bytes = self.bytes(self.size)?;
        let declarations = [
            self.content_type.as_bytes(),
            b"\n",
            &bytes[..bytes.len().min(2048)],
        ]
        .concat();
        let label = CHARSET
            .as_ref()
            .and_then(|charset| Some(charset.captures(&declarations)?.get(1)?.as_bytes()));
        let (text, encoding, is_damaged) = label
            .and_then(Encoding::for_label)
            .unwrap_or(UTF_8)
            .decode(&bytes);
        let warning = is_damaged.then(|| {
            format!(
                "Some bytes are not valid {} and show as U+FFFD; the site's charset label is wrong or missing. \
                 http_request with save_to keeps the bytes.",
                encoding.name()
            )
        });
        Ok((text.into_owned(), warning))
    }

    fn bytes(&mut self, count: u64) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.file.rewind()?;
        self.file.by_ref().take(count).read_to_end(&mut bytes)?;
        Ok(bytes)
    }
}
