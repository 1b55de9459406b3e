//! The child process: it limits its own memory, runs one conversion, and prints the result.

use std::io::{self, Read, Write};

use anyhow::Result;

use super::{Conversion, Extent, Request, Summary, TEXT_LIMIT, notebook, office, pdf};
use crate::process;
use crate::text::{self, MIB};

const MEMORY_LIMIT: u64 = 1024 * MIB;

/// `longarm convert-document REQUEST`, with the file on standard input.
pub fn print_converted(request: &str) -> Result<()> {
    // Where memory cannot be limited, the time limit still holds.
    let _ = process::limit_own_memory(MEMORY_LIMIT);
    let Request { conversion, extent } = serde_json::from_str(request)?;
    let mut input = Vec::new();
    io::stdin().read_to_end(&mut input)?;

    let mut summary = Summary::default();
    let output = match conversion {
        Conversion::PdfText(page) => bounded(pdf::text(input, page, extent, &mut summary)?, extent),
        Conversion::PdfPicture(page) => pdf::picture(input, page)?,
        Conversion::Office(format) => bounded(office::text(input, format, &mut summary)?, extent),
        Conversion::Notebook => bounded(notebook::text(&input)?, extent),
    };
    let mut stdout = io::stdout().lock();
    writeln!(stdout, "{}", serde_json::to_string(&summary)?)?;
    stdout.write_all(&output)?;
    Ok(stdout.flush()?)
}

fn bounded(mut text: String, extent: Extent) -> Vec<u8> {
    if text.len() > TEXT_LIMIT {
        text.truncate(text.floor_char_boundary(TEXT_LIMIT));
        let limit = text::size(TEXT_LIMIT as u64);
        text += &format!("\n[The document goes on, but only {limit} of its text can be read.]\n");
    }
    if let Some(end) = extent.end_in(&text) {
        text.truncate(end);
    }
    text.into_bytes()
}
