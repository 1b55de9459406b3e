//! Giving files to a page.
//!
//! Chrome is given copies, since it opens a path later, by when that could lead to another file.

use std::fs::File;
use std::io::{self, Seek};
use std::path::{Path, PathBuf};
use std::time::Duration;

use chromiumoxide::cdp::browser_protocol::dom::SetFileInputFilesParams;
use tempfile::TempDir;
use tokio::time::timeout;

use super::element::{Element, ElementCommand};
use super::step::Upload;
use super::tab::{DomNode, Tab};
use crate::blocking::blocking;
use crate::failure::{IoContext, Result, failure};

/// A tab keeps the copies of this many upload steps.
const KEPT_UPLOADS: usize = 16;
const CHOOSER_TIMEOUT: Duration = Duration::from_secs(2);

/// The copies for one step. They are deleted when `folder` is dropped.
struct Copies {
    folder: TempDir,
    paths: Vec<String>,
}

/// `element` is a file input, or something that opens one when it is clicked.
pub async fn upload(
    tab: &Tab,
    element: &Element<'_>,
    files: Vec<Upload>,
    transit_folder: &Path,
) -> Result<()> {
    let transit_folder = transit_folder.to_owned();
    let Copies { folder, paths } = blocking(move || copy_all(files, &transit_folder)).await?;
    keep_copies(tab, folder);
    let outcome = element.run(ElementCommand::TakesFiles(paths.len())).await?;
    let input = if outcome.is_file_input {
        element.node.clone()
    } else {
        open_file_chooser(tab, element).await?
    };
    let command = SetFileInputFilesParams {
        backend_node_id: Some(input.id),
        ..SetFileInputFilesParams::new(paths)
    };
    input.session.send(command).await?;
    Ok(())
}

/// Clicks `element`, and gives the file input that then asks for files.
async fn open_file_chooser(tab: &Tab, element: &Element<'_>) -> Result<DomNode> {
    element.click().await?;
    let opened = tab.wait_until(|state| state.file_chooser.is_some());
    // If none opens in time, there is none to take below.
    let _ = timeout(CHOOSER_TIMEOUT, opened).await;
    tab.take(|state| &mut state.file_chooser).ok_or_else(|| {
        failure!(
            Conflict,
            "it was clicked, and opened no file chooser. Give a file input's ref."
        )
    })
}

fn keep_copies(tab: &Tab, folder: TempDir) {
    let mut kept = tab.uploads.lock();
    kept.insert(0, folder);
    kept.truncate(KEPT_UPLOADS);
}

fn copy_all(files: Vec<Upload>, transit_folder: &Path) -> Result<Copies> {
    let folder = tempfile::tempdir_in(transit_folder).context("write in", transit_folder)?;
    let mut paths = Vec::new();
    for (index, mut upload) in files.into_iter().enumerate() {
        // The page sees each file's name, and two may have the same one.
        let own_folder = folder.path().join(index.to_string());
        let path = copy_into(&own_folder, &mut upload).context("copy", &upload.path)?;
        paths.push(path.to_string_lossy().into_owned());
    }
    Ok(Copies { folder, paths })
}

fn copy_into(folder: &Path, upload: &mut Upload) -> io::Result<PathBuf> {
    std::fs::create_dir(folder)?;
    let path = folder.join(upload.path.file_name().unwrap_or_default());
    upload.file.rewind()?;
    io::copy(&mut upload.file, &mut File::create(&path)?)?;
    Ok(path)
}
