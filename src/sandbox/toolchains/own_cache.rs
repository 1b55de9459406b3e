//! The sandboxes' own cache folder, and how the owner's downloads appear in it.
//!
//! A link lets a tool use what the owner has, which stays read-only, and add more beside it.
//! Sandboxed commands write here, so nothing is trusted: every path is resolved inside the folder,
//! and no file in it is ever opened except to create it. A failure costs only a download, and is
//! logged.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use cap_std::ambient_authority;
use cap_std::fs::{Dir, OpenOptions};

use crate::config::store;

/// How the names of locks and unfinished downloads end. A tool must be able to make its own.
const TRANSIENT: [&str; 4] = [".lck", ".lock", ".part", "__dirlock"];

/// The open folder. Each `name` is a path inside it.
pub struct OwnCache {
    real: PathBuf,
    dir: Dir,
}

impl OwnCache {
    pub fn open(folder: &Path) -> io::Result<Self> {
        if !folder.exists() {
            store::create_private_folder(folder)?;
        }
        if folder.is_symlink() {
            return Err(io::Error::other("it is a link"));
        }
        let real = dunce::canonicalize(folder)?;
        let dir = Dir::open_ambient_dir(&real, ambient_authority())?;
        Ok(Self { real, dir })
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.real.join(name).components().collect()
    }

    pub fn has(&self, name: impl AsRef<Path>) -> bool {
        self.dir.symlink_metadata(name).is_ok()
    }

    /// Links to each entry that is `depth` levels below `owners`, from the same place below `name`.
    pub fn link_entries(&self, name: impl AsRef<Path>, owners: &Path, depth: usize) {
        self.remove_dead_links(name.as_ref(), depth);
        self.add_links(name.as_ref(), owners, depth);
    }

    /// Links to `target`, unless something has that name already.
    pub fn link(&self, name: impl AsRef<Path>, target: &Path) {
        let name = name.as_ref();
        if !self.has(name) && target.exists() {
            let linked = self.make_parent(name);
            log_failure(name, linked.and_then(|()| symlink(&self.dir, target, name)));
        }
    }

    /// For a file that the tool changes: copies the owner's, if it is the newer.
    pub fn copy_if_newer(&self, name: &str, owners: &Path) {
        let Ok(source) = fs::metadata(owners) else {
            return;
        };
        let own = self.dir.symlink_metadata(name);
        let own_time = own.and_then(|own| own.modified()).ok();
        let is_newer = source.modified().ok() > own_time.map(|time| time.into_std());
        if source.is_file()
            && is_newer
            && let Ok(bytes) = fs::read(owners)
        {
            self.write(name, &bytes, None);
        }
    }

    pub fn write(&self, name: impl AsRef<Path>, bytes: &[u8], mode: Option<fs::Permissions>) {
        let name = name.as_ref();
        let write = || -> io::Result<()> {
            self.make_parent(name)?;
            store::unless_missing(self.dir.remove_file(name))?;
            let mut options = OpenOptions::new();
            options.write(true).create_new(true);
            let mut file = self.dir.open_with(name, &options)?.into_std();
            file.write_all(bytes)?;
            mode.map_or(Ok(()), |mode| file.set_permissions(mode))
        };
        log_failure(name, write());
    }

    /// Removes a file or a link, if there is one.
    pub fn remove(&self, name: impl AsRef<Path>) {
        let name = name.as_ref();
        let removed = store::unless_missing(self.dir.remove_file(name));
        log_failure(name, removed.map(drop));
    }

    fn add_links(&self, name: &Path, owners: &Path, depth: usize) {
        for entry in fs::read_dir(owners).into_iter().flatten().flatten() {
            let file_name = entry.file_name();
            let text = file_name.to_string_lossy();
            if text.starts_with('.') || TRANSIENT.iter().any(|end| text.ends_with(end)) {
                continue;
            }
            if depth <= 1 {
                self.link(name.join(&file_name), &entry.path());
            } else if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                self.add_links(&name.join(&file_name), &entry.path(), depth - 1);
            }
        }
    }

    /// A link to what the owner has since removed would keep a tool from downloading it.
    fn remove_dead_links(&self, name: &Path, depth: usize) {
        for entry in self.dir.read_dir(name).into_iter().flatten().flatten() {
            let child = name.join(entry.file_name());
            let Ok(kind) = entry.file_type() else {
                continue;
            };
            if kind.is_symlink() && !self.real.join(&child).exists() {
                self.remove(&child);
            } else if kind.is_dir() && depth > 1 {
                self.remove_dead_links(&child, depth - 1);
            }
        }
    }

    fn make_parent(&self, name: &Path) -> io::Result<()> {
        name.parent()
            .map_or(Ok(()), |parent| self.dir.create_dir_all(parent))
    }
}

#[cfg(unix)]
fn symlink(dir: &Dir, target: &Path, name: &Path) -> io::Result<()> {
    dir.symlink_contents(target, name)
}

#[cfg(windows)]
fn symlink(_dir: &Dir, _target: &Path, _name: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

fn log_failure(name: &Path, result: io::Result<()>) {
    if let Err(error) = result {
        tracing::debug!("the sandbox's cache lacks {}: {error}", name.display());
    }
}

#[cfg(test)]
#[cfg(unix)]
mod tests {
    use super::*;

    #[test]
    fn links_follow_what_the_owner_has() {
        let folder = tempfile::tempdir().unwrap();
        let own = OwnCache::open(&folder.path().join("own")).unwrap();
        let owners = folder.path().join("owners");
        fs::create_dir_all(owners.join("a/1")).unwrap();
        fs::write(owners.join("a/1.lck"), "").unwrap();
        own.link_entries("tool", &owners, 2);
        assert!(own.path("tool/a/1").is_symlink());
        assert!(!own.has("tool/a/1.lck"));

        fs::remove_dir_all(owners.join("a")).unwrap();
        own.link_entries("tool", &owners, 2);
        assert!(!own.has("tool/a/1"));
    }

    #[test]
    fn nothing_is_written_through_a_link() {
        let folder = tempfile::tempdir().unwrap();
        let own = OwnCache::open(&folder.path().join("own")).unwrap();
        own.link("tool/out", folder.path());
        own.write("tool/out/file", b"", None);
        assert!(own.has("tool/out"));
        assert!(!folder.path().join("file").exists());
    }
}
