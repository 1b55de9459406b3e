//! A config file as the server reads and writes it, in a folder that commands can change.

use std::io::{self, Read, Write};
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use cap_fs_ext::{DirExt, FollowSymlinks, OpenOptionsFollowExt, OpenOptionsSyncExt};
use cap_std::fs::{Dir, File, OpenOptions};

use super::host::CONFIG_LIMIT;
use crate::failure::{IoContext, Result};

const LOCK_PAUSE: Duration = Duration::from_millis(50);
const LOCK_TRIES: usize = 40;

/// A file that is reached through no link, so that a command cannot swap it for another.
pub struct ConfigFile {
    pub path: PathBuf,
    folder: Dir,
    name: String,
}

/// Git's own lock on a config. It is released when dropped.
pub struct ConfigLock<'a> {
    folder: &'a Dir,
    name: String,
}

impl ConfigFile {
    /// `folder` is a real path.
    pub fn new(folder: &Path, name: &str) -> Result<Self> {
        Ok(Self {
            path: folder.join(name),
            folder: open_without_links(folder).context("open", folder)?,
            name: name.to_owned(),
        })
    }

    pub fn read(&self) -> Result<Vec<u8>> {
        let mut text = Vec::new();
        self.open(OpenOptions::new().read(true))
            .and_then(|mut file| file.read_to_end(&mut text))
            .context("read", &self.path)?;
        Ok(text)
    }

    /// Writes in place, since a new file would not have the sandbox's mount over it.
    pub fn write(&self, text: &[u8]) -> Result<()> {
        let write = |mut file: File| {
            file.write_all(text)?;
            file.set_len(text.len() as u64)?;
            file.sync_all()
        };
        self.open(OpenOptions::new().write(true))
            .and_then(write)
            .context("write", &self.path)
    }

    /// Puts a file with `text` in place of whatever is there.
    pub fn replace(&self, text: &[u8]) -> Result<()> {
        // If this fails for any reason but that the file is gone, so does creating it.
        let _ = self.folder.remove_file(&self.name);
        self.open(OpenOptions::new().write(true).create_new(true))
            .and_then(|mut file| file.write_all(text))
            .context("write", &self.path)
    }

    pub async fn lock(&self) -> Result<ConfigLock<'_>> {
        let name = format!("{}.lock", self.name);
        let create = || {
            let mut options = OpenOptions::new();
            self.folder
                .open_with(&name, options.write(true).create_new(true))
        };
        let mut created = create();
        for _ in 0..LOCK_TRIES {
            if created.is_ok() {
                break;
            }
            tokio::time::sleep(LOCK_PAUSE).await;
            created = create();
        }
        created.context("create", &self.path.with_file_name(&name))?;
        Ok(ConfigLock {
            folder: &self.folder,
            name,
        })
    }

    fn open(&self, options: &mut OpenOptions) -> io::Result<File> {
        options.follow(FollowSymlinks::No).nonblock(true);
        let file = self.folder.open_with(&self.name, options)?;
        let metadata = file.metadata()?;
        if !metadata.is_file() || metadata.len() > CONFIG_LIMIT {
            return Err(io::Error::other("it is not a config of an ordinary size"));
        }
        Ok(file)
    }
}

impl Drop for ConfigLock<'_> {
    fn drop(&mut self) {
        if let Err(error) = self.folder.remove_file(&self.name) {
            tracing::warn!("the lock on a git config stays: {error}");
        }
    }
}

fn open_without_links(path: &Path) -> io::Result<Dir> {
    let mut folder = Dir::open_ambient_dir("/", cap_std::ambient_authority())?;
    for component in path.components() {
        match component {
            Component::RootDir => {}
            Component::Normal(name) => folder = folder.open_dir_nofollow(name)?,
            _ => return Err(io::ErrorKind::InvalidInput.into()),
        }
    }
    Ok(folder)
}
