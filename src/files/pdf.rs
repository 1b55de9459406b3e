//! The text of a PDF.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::Path;
use std::time::Duration;

use super::read::refuse_large_media;
use crate::failure::{IoContext, Result, fail};
use crate::process;
use crate::text::{self, MIB};

const TEXT_LIMIT: u64 = 16 * MIB;
const MEMORY_LIMIT: u64 = 1024 * MIB;

/// The text is extracted by a child process, which a hostile PDF can crash or stall without harm.
pub async fn pdf_text(mut file: File, path: &Path, time: Duration) -> Result<Vec<u8>> {
    refuse_large_media(&file, path)?;
    file.rewind().context("read", path)?;
    let mut command = tokio::process::Command::new(process::own_program().context("read", path)?);
    let advice = "Try pdftotext in a shell, or base64=true for its bytes.";
    match process::run_helper(
        command.arg("pdf-text").env_clear(),
        file.into(),
        time,
        TEXT_LIMIT,
    )
    .await
    {
        Ok(output) if output.success => Ok(output.stdout),
        Ok(output) => fail!(
            InvalidArgument,
            "{} is a damaged or locked PDF ({}). {advice}",
            path.display(),
            text::clip(&text::one_line(&output.stderr), 200)
        ),
        Err(error) => fail!(
            Timeout,
            "cannot get the text of {}: {error}. {advice}",
            path.display()
        ),
    }
}

/// `longarm pdf-text`: a PDF on standard input, its text on standard output.
pub fn print_pdf_text() -> anyhow::Result<()> {
    // Where memory cannot be limited, the time limit still holds.
    let _ = process::limit_own_memory(MEMORY_LIMIT);
    let mut bytes = Vec::new();
    io::stdin().read_to_end(&mut bytes)?;
    for (number, page) in (1..).zip(pdf_extract::extract_text_from_mem_by_pages(&bytes)?) {
        let text = if page.trim().is_empty() {
            "(no text; it may be a scan)"
        } else {
            page.trim()
        };
        writeln!(io::stdout(), "[page {number}]\n{text}")?;
    }
    Ok(())
}
