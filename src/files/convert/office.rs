//! Word, Excel and PowerPoint files as text.

use std::io::Cursor;
use std::sync::Arc;

use anyhow::Result;
use office_oxide::{Document, DocumentFormat, limits};

use super::{Summary, TEXT_LIMIT, word, workbook};
use crate::text::{self, MIB};

const UNPACKED_LIMIT: u64 = 256 * MIB;
const LOSSES_NAMED: usize = 5;

pub fn text(file: Vec<u8>, format: DocumentFormat, summary: &mut Summary) -> Result<String> {
    limits::set_max_package_bytes(UNPACKED_LIMIT);
    limits::set_max_part_bytes(UNPACKED_LIMIT);
    limits::set_max_text_chars(TEXT_LIMIT);
    let document = open(file.into(), format)?;

    summary.remarks.push(left_out(document.format()).to_owned());
    let losses = document.damage().into_iter().filter(|own| own.is_loss());
    for loss in losses.take(LOSSES_NAMED) {
        let cause = text::quoted(&loss.to_string(), 200);
        let remark = format!("A part of the document could not be read: {cause}");
        summary.remarks.push(remark);
    }
    let text = match (document.as_xlsx(), document.as_docx()) {
        (Some(book), _) => workbook::text(book),
        (_, Some(document)) => word::text(document),
        (None, None) => document.to_markdown(),
    };
    if text.trim().is_empty() {
        return Ok("[The document has no text.]".to_owned());
    }
    Ok(text)
}

/// A file may be named for the older format and hold the newer one, or the other way round.
fn open(file: Arc<[u8]>, format: DocumentFormat) -> Result<Document> {
    let open_as = |format| Document::from_reader(Cursor::new(file.clone()), format);
    if file.starts_with(b"PK") {
        return Ok(open_as(format.ooxml_upgrade().unwrap_or(format))?);
    }
    // Given any of the older formats, the library finds the right one.
    Ok(open_as(format).or_else(|error| open_as(DocumentFormat::Doc).map_err(|_| error))?)
}

fn left_out(format: DocumentFormat) -> &'static str {
    match format {
        DocumentFormat::Docx | DocumentFormat::Doc => {
            "Tracked changes are shown as if accepted. Hidden text and pictures are left out."
        }
        DocumentFormat::Xlsx => {
            "A formula's value is the one last saved. Pictures, links' addresses and printed \
             headers are left out. Hidden rows and columns are not marked."
        }
        DocumentFormat::Xls => {
            "Cells show their last saved values, rounded as in the sheet. Formulas, empty rows \
             and pictures may be left out."
        }
        DocumentFormat::Pptx | DocumentFormat::Ppt => {
            "Pictures and the slides' layout are left out. Hidden slides are not marked."
        }
    }
}
