//! Running the conversion of a page to Markdown.
//!
//! A child process does the work, which a hostile page can crash or stall without harm.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::Path;
use std::time::Duration;

use tokio::process::Command;
use url::Url;

use super::html::{Converted, Extent, convert};
use crate::failure::{IoContext, Result, failure};
use crate::process;
use crate::text::MIB;

const MEMORY_LIMIT: u64 = 1024 * MIB;
const OUTPUT_LIMIT: u64 = 64 * MIB;

/// Converts `html`, which came from `url`. `folder` holds the page on its way to the child.
pub async fn to_markdown(
    html: &str,
    url: &Url,
    extent: Extent,
    folder: &Path,
    timeout: Duration,
) -> Result<Converted> {
    let input = write_input(html, url, extent, folder).context("write in", folder)?;
    let mut command = Command::new(process::own_program().context("write in", folder)?);
    command.arg("markdown").env_clear();
    let finished = process::run_helper(&mut command, input.into(), timeout, OUTPUT_LIMIT).await;
    let converted: Option<Converted> = match finished {
        Ok(output) => serde_json::from_slice(&output.stdout).ok(),
        Err(error) => {
            tracing::debug!("the Markdown converter did not finish: {error}");
            None
        }
    };
    converted.ok_or_else(|| {
        failure!(
            LimitExceeded,
            "the page is too large or too deeply nested to convert. Use format=html."
        )
    })
}

/// `longarm markdown`: reads a line of JSON with the URL and the extent, and then the page. Prints
/// a [`Converted`].
pub fn print_markdown() -> anyhow::Result<()> {
    // Where memory cannot be limited, the time limit still holds.
    let _ = process::limit_own_memory(MEMORY_LIMIT);
    let mut input = String::new();
    io::stdin().read_to_string(&mut input)?;
    let (head, html) = input.split_once('\n').unwrap_or_default();
    let (url, extent): (String, Extent) = serde_json::from_str(head)?;
    let converted = convert(html, &Url::parse(&url)?, extent)?;
    serde_json::to_writer(io::BufWriter::new(io::stdout()), &converted)?;
    Ok(())
}

/// The standard input for [`print_markdown`].
fn write_input(html: &str, url: &Url, extent: Extent, folder: &Path) -> io::Result<File> {
    let mut file = tempfile::tempfile_in(folder)?;
    let head = serde_json::to_string(&(url.as_str(), extent))?;
    write!(file, "{head}\n{html}")?;
    file.rewind()?;
    Ok(file)
}
