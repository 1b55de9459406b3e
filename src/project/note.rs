//! The note that a chat leaves for the next one. It is kept in Longarm's state, one for a folder.

use std::cmp::Reverse;
use std::fs;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::folders::repository_root;
use crate::config::store::{self, Stored};
use crate::failure::{IoContext, Result};
use crate::gate::{Scope, is_within};

const KEPT_NOTES: usize = 500;

/// A hand-over note. This is a stored format.
#[derive(Serialize, Deserialize)]
pub struct Note {
    pub project: PathBuf,
    pub written: Timestamp,
    pub text: String,
}

impl Stored for Note {
    const VERSION: u32 = 1;
    const DURABLE: bool = true;
}

/// The notes of all projects.
pub struct Notes {
    folder: PathBuf,
}

/// The notes that bear on one folder.
pub struct FoundNotes {
    /// The folder's own, or else the newest from above or below it in its repository.
    pub own: Option<Note>,
    /// The others from below it, newest first.
    pub below: Vec<Note>,
    /// The folder has a note that cannot be read.
    pub is_damaged: bool,
}

impl Notes {
    pub fn new(state: &Path) -> Self {
        Self {
            folder: state.join("notes"),
        }
    }

    pub fn replace(&self, project: &Path, text: String) -> Result<()> {
        let file = self.file_of(project);
        let note = Note {
            project: project.to_owned(),
            written: Timestamp::now(),
            text,
        };
        store::create_private_folder(&self.folder).context("create", &self.folder)?;
        store::write(&file, &note).context("write", &file)?;
        if let Err(error) = store::keep_newest(&self.folder, KEPT_NOTES) {
            tracing::debug!("old notes stay until next time: {error}");
        }
        Ok(())
    }

    pub fn remove(&self, project: &Path) -> Result<()> {
        let file = self.file_of(project);
        store::unless_missing(fs::remove_file(&file)).context("delete", &file)?;
        Ok(())
    }

    pub fn find(&self, scope: &Scope, project: &Path) -> FoundNotes {
        let stored = store::read::<Note>(&self.file_of(project));
        let is_damaged = stored.is_err();
        let mut own = stored.ok().flatten();
        let mut others = self.above_and_below(scope, project);
        if own.is_none()
            && let Some(repository) = repository_root(project)
        {
            let is_shared = |note: &Note| repository_root(&note.project) == Some(repository);
            let index = others.iter().position(is_shared);
            own = index.map(|index| others.remove(index));
        }
        others.retain(|note| is_within(&note.project, project));
        FoundNotes {
            own,
            below: others,
            is_damaged,
        }
    }

    /// Newest first.
    fn above_and_below(&self, scope: &Scope, project: &Path) -> Vec<Note> {
        // The folder is missing until the first note is written.
        let Ok(files) = fs::read_dir(&self.folder) else {
            return Vec::new();
        };
        let is_related = |note: &Note| {
            let other = note.project.as_path();
            let is_in_line = is_within(other, project) || is_within(project, other);
            is_in_line && other != project && scope.admit_allowed(other).is_ok()
        };
        let mut notes: Vec<Note> = files
            .flatten()
            .filter_map(|file| store::read::<Note>(&file.path()).ok().flatten())
            .filter(is_related)
            .collect();
        notes.sort_by_key(|note| Reverse(note.written));
        notes
    }

    fn file_of(&self, project: &Path) -> PathBuf {
        let hash = blake3::hash(project.to_string_lossy().as_bytes()).to_hex();
        self.folder.join(format!("{}.json", &hash[..32]))
    }
}
