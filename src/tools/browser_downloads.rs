//! Saving what a page downloaded, in the `downloads` folder of the chat's project.
//!
//! The page chose the name, and the gate never saw it. So no file is replaced, and nothing is
//! written that the owner would be asked about.

use std::fs::File;
use std::path::{Path, PathBuf};

use super::Call;
use super::download::Destination;
use crate::browser::Download;
use crate::failure::{Result, fail};
use crate::files::CheckedPath;
use crate::gate::Permit;
use crate::reply::Reply;
use crate::text;

/// The highest number that is added to a name which is taken.
const MAX_NUMBER: usize = 999;

/// Saves a download if it has finished, and says in one line what became of it.
pub async fn save(call: &Call, download: Download, permit: &Permit) -> String {
    let name = text::one_line(&download.name);
    let saved = match download.content {
        None => return format!("{name} is still downloading. A later browser_act saves it."),
        Some(Ok(file)) => save_as_new(call, &download.name, file, permit).await,
        Some(Err(failure)) => Err(failure),
    };
    match saved {
        Ok(reply) => {
            let text = reply.text();
            let head = text.lines().next().unwrap_or_default();
            format!("Downloaded {head}")
        }
        Err(failure) => format!("The download {name} was not saved: {}", failure.message),
    }
}

async fn save_as_new(call: &Call, name: &str, file: File, permit: &Permit) -> Result<Reply> {
    let path = unused_path(&call.chat.folder().join("downloads"), name)?;
    let target = CheckedPath::target(&call.scope, &path)?;
    let destination = Destination::plan(call, target).await?;
    let Some(permit) = call.permit_also(&destination.effects, permit)? else {
        fail!(
            PermissionDenied,
            "{} is a protected path. Use http_request with save_to.",
            path.display()
        );
    };
    destination.save(call, file, permit).await
}

/// `a.tar.gz`, or else `a-2.tar.gz`, and so on.
fn unused_path(folder: &Path, name: &str) -> Result<PathBuf> {
    let stem = Path::new(name).file_prefix().unwrap_or_default();
    let (stem, extensions) = name.split_at(stem.len());
    for number in 1..=MAX_NUMBER {
        let path = match number {
            1 => folder.join(name),
            _ => folder.join(format!("{stem}-{number}{extensions}")),
        };
        if path.symlink_metadata().is_err() {
            return Ok(path);
        }
    }
    fail!(
        Conflict,
        "{} has too many files of that name.",
        folder.display()
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_taken_name_gets_a_number_before_all_its_extensions() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("a.tar.gz"), "").unwrap();
        assert_eq!(
            unused_path(folder.path(), "a.tar.gz").unwrap(),
            folder.path().join("a-2.tar.gz")
        );
    }
}
