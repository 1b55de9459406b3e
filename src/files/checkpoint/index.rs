//! What a project held when it was last scanned.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::rules::Omission;
use super::stamp::Stamp;
use crate::files::file_system::Attributes;
use crate::files::node::{Node, StoredPath};

/// Each covered folder of a project, by its real path.
#[derive(Default)]
pub struct Index {
    pub folders: BTreeMap<PathBuf, Folder>,
}

/// One folder and what is directly in it.
#[derive(Clone, Default, PartialEq)]
pub struct Folder {
    /// None if it could not be opened.
    pub stamp: Option<Stamp>,
    pub attributes: Option<Attributes>,
    pub entries: BTreeMap<OsString, Entry>,
}

/// What has a name in a folder. This is part of the index's stored format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Entry {
    /// The index has a [`Folder`] for it.
    Folder,
    /// Anything else that is covered. A file whose content is not in the store is
    /// [`Node::Unrecorded`].
    Leaf { node: Node, stamp: Stamp },
    Omitted {
        reason: Omission,
        is_folder: bool,
        /// By this it is known under another name.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        identity: Option<u64>,
        /// Only an ignored file has one, so that a write to it can be named.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        stamp: Option<Stamp>,
    },
}

/// A change to the index, in the form in which it is also stored.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Update {
    Set {
        folder: StoredPath,
        stamp: Option<Stamp>,
        attributes: Option<Attributes>,
        /// Only those that differ. A name with no entry is gone.
        entries: Vec<(StoredPath, Option<Entry>)>,
    },
    Remove(StoredPath),
}

/// How much is covered.
#[derive(Clone, Copy, Default)]
pub struct Totals {
    pub entries: usize,
    /// The size of the files whose content is kept.
    pub bytes: u64,
}

impl Index {
    pub fn apply(&mut self, update: Update) {
        match update {
            Update::Set {
                folder,
                stamp,
                attributes,
                entries,
            } => {
                let folder = self.folders.entry(folder.path().to_owned()).or_default();
                folder.stamp = stamp;
                folder.attributes = attributes;
                for (name, entry) in entries {
                    let name = name.path().as_os_str();
                    match entry {
                        Some(entry) => folder.entries.insert(name.to_owned(), entry),
                        None => folder.entries.remove(name),
                    };
                }
            }
            Update::Remove(folder) => {
                self.folders.remove(folder.path());
            }
        }
    }

    pub fn totals(&self) -> Totals {
        let mut totals = Totals::default();
        for entry in self.entries() {
            totals.entries += 1;
            totals.bytes += entry.content().map_or(0, |(_, size)| size);
        }
        totals
    }

    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        let folders = self.folders.values();
        folders.flat_map(|folder| folder.entries.values())
    }

    /// The folders that have a `.git`.
    pub fn repositories(&self) -> Vec<PathBuf> {
        let name = OsString::from(".git");
        let folders = self.folders.iter();
        folders
            .filter(|(_, folder)| folder.entries.contains_key(&name))
            .map(|(path, _)| path.clone())
            .collect()
    }
}

impl Entry {
    /// The hash and the size of its content in the store.
    pub fn content(&self) -> Option<(&str, u64)> {
        match self {
            Self::Leaf { node, .. } => content_of(node),
            Self::Folder | Self::Omitted { .. } => None,
        }
    }

    pub fn is_folder(&self) -> bool {
        match self {
            Self::Folder => true,
            Self::Leaf { .. } => false,
            Self::Omitted { is_folder, .. } => *is_folder,
        }
    }

    pub fn stamp(&self) -> Option<&Stamp> {
        match self {
            Self::Leaf { stamp, .. } => Some(stamp),
            Self::Omitted { stamp, .. } => stamp.as_ref(),
            Self::Folder => None,
        }
    }

    pub fn omission(&self) -> Option<Omission> {
        match self {
            Self::Omitted { reason, .. } => Some(*reason),
            Self::Folder | Self::Leaf { .. } => None,
        }
    }
}

impl Update {
    /// What turns `old` into `new`.
    pub fn between(path: &Path, old: &Folder, new: &Folder) -> Self {
        let mut entries = Vec::new();
        for name in old.entries.keys() {
            if !new.entries.contains_key(name) {
                entries.push((Path::new(name).into(), None));
            }
        }
        for (name, entry) in &new.entries {
            if old.entries.get(name) != Some(entry) {
                entries.push((Path::new(name).into(), Some(entry.clone())));
            }
        }
        Self::Set {
            folder: path.into(),
            stamp: new.stamp,
            attributes: new.attributes,
            entries,
        }
    }
}

/// The hash and the size of a file.
pub fn content_of(node: &Node) -> Option<(&str, u64)> {
    match node {
        Node::File { hash, size, .. } => Some((hash, *size)),
        _ => None,
    }
}
