//! The text of a PDF. A child process extracts it, which a hostile PDF can crash or stall safely.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::Path;
use std::time::Duration;

use tokio::process::Command;

use super::read::refuse_large_media;
use crate::failure::{IoContext, Result, fail};
use crate::process;
use crate::text::{self, MIB};

const TEXT_LIMIT: u64 = 16 * MIB;
const MEMORY_LIMIT: u64 = 1024 * MIB;
const ADVICE: &str = "Try pdftotext in a shell, or base64=true for its bytes.";

/// The text of `file`, in UTF-8. `path` is for messages only.
pub async fn pdf_text(mut file: File, path: &Path, timeout: Duration) -> Result<Vec<u8>> {
    refuse_large_media(&file, path)?;
    file.rewind().context("read", path)?;
    let mut command = Command::new(process::own_program().context("read", path)?);
    command.arg("pdf-text").env_clear();
    match process::run_helper(&mut command, file.into(), timeout, TEXT_LIMIT).await {
        Ok(output) if output.success => Ok(output.stdout),
        // The parser may quote the file, and the first line of a failure goes in the audit log.
        Ok(output) => fail!(
            InvalidArgument,
            "{} is a damaged or locked PDF. {ADVICE}\nThe parser says: {}",
            path.display(),
            text::clip(&text::one_line(&output.stderr), 200)
        ),
        Err(error) => fail!(
            Timeout,
            "cannot get the text of {}: {error}. {ADVICE}",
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
    let pages = pdf_extract::extract_text_from_mem_by_pages(&bytes)?;
    for (number, page) in (1..).zip(pages) {
        let text = match page.trim() {
            "" => "(no text; it may be a scan)",
            text => text,
        };
        writeln!(io::stdout(), "[page {number}]\n{text}")?;
    }
    Ok(())
}
