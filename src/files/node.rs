//! What can be at a path, as plans and the journal describe it.
//!
//! These types are the journal's stored format, so their names and their fields' order must stay.

use std::ffi::OsString;
use std::io;
use std::path::Path;

use cap_std::fs::Metadata;
use serde::{Deserialize, Serialize};

use super::file_system::{Attributes, FileSystem};
use super::handles;
use super::platform::Native;
use super::source::{Digest, Source};
use crate::failure::{Failure, Result, failure};

/// What is at a path. A new file or folder with no attributes gets the usual ones.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", tag = "kind")]
pub enum Node {
    Absent,
    Folder {
        attributes: Option<Attributes>,
    },
    File {
        hash: String,
        size: u64,
        attributes: Option<Attributes>,
    },
    Link {
        target: StoredPath,
    },
    /// A socket, pipe or device, which has no content to keep.
    Special,
    /// A file or a whole folder that is too big for the journal.
    Unrecorded,
    /// Whatever was at `from`, renamed.
    Moved {
        from: StoredPath,
    },
}

/// What a change does to one path.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Step {
    pub before: Node,
    pub after: Node,
    /// The file is written where it is, because a new one would lose its hard links or its owner.
    /// In a command's change, the path still names the file that it named before.
    pub in_place: bool,
    /// The write in place only adds to the file's end, where others may be adding too.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub appends: bool,
}

/// A path in JSON: text where it can be, and the system's own units where it is not Unicode.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum StoredPath {
    Text(String),
    Units(OsString),
}

impl Node {
    pub fn file(content: Digest, attributes: Option<Attributes>) -> Self {
        Self::File {
            hash: content.hash,
            size: content.size,
            attributes,
        }
    }

    /// What is at `real` now.
    pub fn inspect(real: &Path) -> io::Result<Self> {
        match handles::metadata(real)? {
            Some(metadata) => Self::from_metadata(real, &metadata),
            None => Ok(Self::Absent),
        }
    }

    /// What is at `real`, given its metadata. A file is read whole, for its hash.
    pub fn from_metadata(real: &Path, metadata: &Metadata) -> io::Result<Self> {
        let attributes = Some(Native::attributes(metadata));
        if metadata.is_symlink() {
            let (folder, name) = handles::parent(real)?;
            let target = folder.read_link_contents(name)?.as_path().into();
            Ok(Self::Link { target })
        } else if metadata.is_dir() {
            Ok(Self::Folder { attributes })
        } else if metadata.is_file() {
            let content = Source::Path(real.to_owned()).digest()?;
            Ok(Self::file(content, attributes))
        } else {
            Ok(Self::Special)
        }
    }

    /// Whether the two are the same but for their attributes. Any two folders are.
    pub fn has_same_content(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::File { hash, .. }, Self::File { hash: other, .. }) => hash == other,
            (Self::Folder { .. }, Self::Folder { .. }) => true,
            _ => self == other,
        }
    }

    pub fn is_file_with(&self, content: &Digest) -> bool {
        matches!(self, Self::File { hash, .. } if *hash == content.hash)
    }

    pub fn attributes(&self) -> Option<Attributes> {
        match self {
            Self::File { attributes, .. } | Self::Folder { attributes } => *attributes,
            _ => None,
        }
    }

    /// 0 for anything but a file.
    pub fn size(&self) -> u64 {
        match self {
            Self::File { size, .. } => *size,
            _ => 0,
        }
    }

    pub fn mode(&self) -> Option<u32> {
        self.attributes().map(|attributes| attributes.mode)
    }

    pub fn is_folder(&self) -> bool {
        matches!(self, Self::Folder { .. })
    }

    pub fn is_file(&self) -> bool {
        matches!(self, Self::File { .. })
    }

    pub fn is_moved(&self) -> bool {
        matches!(self, Self::Moved { .. })
    }

    /// Fails unless this is a regular file. `real` is its path, for the message.
    pub fn require_file(&self, real: &Path) -> Result<()> {
        match self {
            Self::File { .. } | Self::Unrecorded => Ok(()),
            Self::Folder { .. } => Err(folder_refusal(real)),
            _ => Err(special_file_refusal(real)),
        }
    }
}

impl Step {
    pub fn new(before: Node, after: Node) -> Self {
        Self {
            before,
            after,
            in_place: false,
            appends: false,
        }
    }

    /// Where to find the content of `before`, while the step is yet to be made at `real`.
    pub fn old_content(&self, real: &Path) -> io::Result<Source> {
        if !self.appends {
            return Ok(Source::Path(real.to_owned()));
        }
        Source::start_of(real, self.before.size())
    }

    /// Whether the content differs afterwards, or a file's mode does.
    pub fn changes_something(&self) -> bool {
        let sets_new_mode = self.after.mode().is_some() && self.after.mode() != self.before.mode();
        !self.before.has_same_content(&self.after) || (sets_new_mode && !self.before.is_folder())
    }
}

impl StoredPath {
    pub fn path(&self) -> &Path {
        match self {
            Self::Text(text) => Path::new(text),
            Self::Units(units) => Path::new(units),
        }
    }
}

impl From<&Path> for StoredPath {
    fn from(path: &Path) -> Self {
        match path.to_str() {
            Some(text) => Self::Text(text.to_owned()),
            None => Self::Units(path.into()),
        }
    }
}

/// The failure for a folder where a file is needed.
pub fn folder_refusal(real: &Path) -> Failure {
    failure!(
        InvalidArgument,
        "{} is a folder, not a file. file_list shows what is in it.",
        real.display()
    )
}

/// The failure for a pipe, socket or device where a file is needed.
pub fn special_file_refusal(real: &Path) -> Failure {
    failure!(
        InvalidArgument,
        "{} is a pipe, socket or device, not a regular file. Use a shell command for it.",
        real.display()
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stored_steps_keep_their_spelling() {
        let stored = concat!(
            r#"[{"before":{"kind":"absent"},"after":{"kind":"folder","attributes":null},"#,
            r#""in_place":false},"#,
            r#"{"before":{"kind":"file","hash":"ab","size":2,"#,
            r#""attributes":{"mode":420,"owner":[1,2]}},"#,
            r#""after":{"kind":"link","target":"b"},"in_place":true},"#,
            r#"{"before":{"kind":"unrecorded"},"after":{"kind":"moved","from":"/a"},"#,
            r#""in_place":false},"#,
            r#"{"before":{"kind":"special"},"after":{"kind":"absent"},"in_place":false}]"#,
        );
        let steps: Vec<Step> = serde_json::from_str(stored).unwrap();
        assert_eq!(serde_json::to_string(&steps).unwrap(), stored);
    }
}
