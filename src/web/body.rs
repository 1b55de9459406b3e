//! A response's body, and what kind of thing it is.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::sync::LazyLock;

use encoding_rs::{Encoding, UTF_8};
use regex::bytes::Regex;

/// How much of a body its kind is judged by.
const KIND_SAMPLE: u64 = 1024;
/// How far into a page its `<meta charset>` is looked for.
const CHARSET_SAMPLE: usize = 2048;

/// The whole body of a response, in a temporary file.
pub struct Body {
    pub file: File,
    pub size: u64,
    /// In lower case. Empty if the response named none.
    pub content_type: String,
}

/// What a body holds, judged by its content type and its first bytes.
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
        let name = self.content_type.split([';', ' ']).next();
        name.filter(|name| !name.is_empty())
    }

    pub fn kind(&mut self) -> io::Result<BodyKind> {
        let start = self.first_bytes(KIND_SAMPLE)?;
        let is_html = match self.media_type() {
            Some(name) => matches!(name, "text/html" | "application/xhtml+xml"),
            None => start.trim_ascii_start().starts_with(b"<"),
        };
        let is_labelled_text =
            self.content_type.starts_with("text/") || self.content_type.contains("charset=");
        // Some servers name a charset for every file, images too.
        let is_binary = start.contains(&0);
        let is_image = image::guess_format(&start).is_ok_and(|format| format.reading_enabled());
        Ok(if is_html {
            BodyKind::Html
        } else if start.starts_with(b"%PDF-") {
            BodyKind::Pdf
        } else if is_binary && is_image {
            BodyKind::Image
        } else if is_labelled_text || !is_binary {
            BodyKind::Text
        } else {
            BodyKind::Binary
        })
    }

    /// The text in its declared encoding, and a warning if it is not valid in that.
    pub fn text(&mut self) -> io::Result<(String, Option<String>)> {
        let bytes = self.first_bytes(self.size)?;
        // Any other text only quotes a `<meta>` element.
        let is_html = self.kind()? == BodyKind::Html;
        let page: &[u8] = if is_html { &bytes } else { &[] };
        let declared = declared_encoding(&self.content_type, page);
        let (text, encoding, is_damaged) = declared.unwrap_or(UTF_8).decode(&bytes);
        let warning = is_damaged.then(|| {
            format!(
                "Some bytes are not valid {} and show as U+FFFD; the site's charset label is \
                 wrong or missing. http_request with save_to keeps the bytes.",
                encoding.name()
            )
        });
        Ok((text.into_owned(), warning))
    }

    fn first_bytes(&mut self, count: u64) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.file.rewind()?;
        self.file.by_ref().take(count).read_to_end(&mut bytes)?;
        Ok(bytes)
    }
}

/// The encoding that the content type names, or else a `<meta>` element near the page's start.
fn declared_encoding(content_type: &str, page: &[u8]) -> Option<&'static Encoding> {
    static CHARSET: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r#"(?i-u)(?:^[^<\n]*|<meta[^>]*)charset=["']?([\w:-]+)"#).ok());
    let page_start = &page[..page.len().min(CHARSET_SAMPLE)];
    let declarations = [content_type.as_bytes(), b"\n", page_start].concat();
    let captures = CHARSET.as_ref()?.captures(&declarations)?;
    let label = captures.get(1)?;
    let encoding = Encoding::for_label(label.as_bytes())?;
    if label.start() < content_type.len() {
        return Some(encoding);
    }
    // A page whose `<meta>` could be read as ASCII is not in UTF-16, whatever it says.
    Some(encoding.output_encoding())
}

#[cfg(test)]
mod tests {
    use encoding_rs::{KOI8_R, SHIFT_JIS};

    use super::*;

    #[test]
    fn the_header_names_the_encoding_before_the_page_does() {
        let page = b"<meta charset='koi8-r'>";
        let labelled = "text/html; charset=shift_jis";
        assert_eq!(declared_encoding(labelled, page), Some(SHIFT_JIS));
        assert_eq!(declared_encoding("text/html", page), Some(KOI8_R));
    }

    #[test]
    fn a_meta_element_that_cannot_be_meant_is_passed_over() {
        for (content_type, content) in [
            (
                "application/json",
                r#"["<meta charset='latin1'>", "Grüße"]"#,
            ),
            ("text/html", "<meta charset=utf-16>Grüße"),
        ] {
            let mut file = tempfile::tempfile().unwrap();
            io::Write::write_all(&mut file, content.as_bytes()).unwrap();
            let mut body = Body {
                file,
                size: content.len() as u64,
                content_type: content_type.to_owned(),
            };
            assert_eq!(body.text().unwrap(), (content.to_owned(), None));
        }
    }
}
