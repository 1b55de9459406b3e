//! Which folders have gained or lost an entry. Linux reports that; otherwise each is looked at.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

#[cfg(target_os = "linux")]
use super::inotify::Inotify;
use crate::sandbox::stamp::Stamp;

/// Each of these folders costs every command a system call.
const POLL_LIMIT: usize = 5000;

/// A set of folders that are watched for changes.
pub struct Watch {
    #[cfg(target_os = "linux")]
    inotify: Option<Inotify>,
    /// With no stamp, a folder counts as changed.
    polled: HashMap<PathBuf, Option<Stamp>>,
}

impl Watch {
    pub fn new() -> Self {
        Self {
            #[cfg(target_os = "linux")]
            inotify: Inotify::new().ok(),
            polled: HashMap::new(),
        }
    }

    /// Watches `folder` from now on.
    pub fn add(&mut self, folder: &Path) {
        #[cfg(target_os = "linux")]
        if let Some(inotify) = &mut self.inotify
            && inotify.add(folder)
        {
            self.polled.remove(folder);
            return;
        }
        self.poll_instead(folder);
    }

    /// Unlike the system's reports, this notices a change of the folder's mode.
    pub fn poll_instead(&mut self, folder: &Path) {
        let stamp = Stamp::of(folder).filter(Stamp::is_settled);
        self.polled.insert(folder.to_owned(), stamp);
    }

    pub fn remove(&mut self, folder: &Path) {
        #[cfg(target_os = "linux")]
        if let Some(inotify) = &mut self.inotify {
            inotify.remove(folder);
        }
        self.polled.remove(folder);
    }

    pub fn is_full(&self) -> bool {
        self.polled.len() >= POLL_LIMIT
    }

    /// The folders that may have changed since they were last added, parents first.
    pub fn take_changed(&mut self) -> Vec<PathBuf> {
        let mut changed = Vec::new();
        #[cfg(target_os = "linux")]
        if let Some(inotify) = &mut self.inotify {
            changed.extend(inotify.take_changed());
        }
        for (folder, stamp) in &self.polled {
            if stamp.is_none() || *stamp != Stamp::of(folder) {
                changed.push(folder.clone());
            }
        }
        changed.sort();
        changed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_polled_folder_that_changes_in_the_same_tick_is_noticed() {
        let folder = tempfile::tempdir().unwrap();
        let mut watch = Watch::new();
        watch.poll_instead(folder.path());
        std::fs::write(folder.path().join("new"), "").unwrap();
        assert_eq!(watch.take_changed(), [folder.path()]);
    }
}
