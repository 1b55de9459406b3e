//! A test's files. Each name starts at the workspace.

use std::fs;
use std::path::{Path, PathBuf};

use super::{Machine, system};

impl Machine {
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.work.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.work.join(name)).unwrap()
    }

    pub fn has(&self, name: &str) -> bool {
        self.work.join(name).symlink_metadata().is_ok()
    }

    pub fn make_folder(&self, name: &str) {
        fs::create_dir_all(self.work.join(name)).unwrap();
    }

    /// Pads a file with zeros, which cost no time to write. A missing one is made.
    pub fn resize(&self, name: &str, size: u64) {
        let file = fs::File::options()
            .write(true)
            .create(true)
            .truncate(false)
            .open(self.work.join(name));
        file.unwrap().set_len(size).unwrap();
    }

    /// The names in a folder, in order, with spaces between.
    pub fn names(&self, folder: &str) -> String {
        let entries = fs::read_dir(self.work.join(folder)).unwrap();
        let mut names: Vec<String> = entries
            .map(|entry| entry.unwrap().file_name().into_string().unwrap())
            .collect();
        names.sort();
        names.join(" ")
    }

    /// The regular files at or below `name` that hold `text`.
    pub fn files_with(&self, name: &str, text: &str) -> Vec<PathBuf> {
        let holds = |path: &Path| {
            fs::read(path).is_ok_and(|bytes| String::from_utf8_lossy(&bytes).contains(text))
        };
        walk(&self.work.join(name))
            .filter(|path| path.is_file() && holds(path))
            .collect()
    }

    /// Every name in the workspace with its kind, mode and content.
    pub fn tree(&self) -> String {
        let describe = |path: PathBuf| {
            let metadata = path.symlink_metadata().unwrap();
            let content = match metadata.file_type() {
                kind if kind.is_symlink() => format!("link to {:?}", fs::read_link(&path).unwrap()),
                kind if kind.is_file() => {
                    format!("file {}", blake3::hash(&fs::read(&path).unwrap()))
                }
                kind if kind.is_dir() => "folder".to_owned(),
                _ => "special".to_owned(),
            };
            format!(
                "{:?} {:o} {content}\n",
                path.strip_prefix(&self.work).unwrap(),
                system::mode(&metadata)
            )
        };
        walk(&self.work).skip(1).map(describe).collect()
    }
}

/// `root`, then all below it, in order.
fn walk(root: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let walk = ignore::WalkBuilder::new(root)
        .standard_filters(false)
        .sort_by_file_path(Path::cmp)
        .build();
    walk.flatten().map(ignore::DirEntry::into_path)
}
