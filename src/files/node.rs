//! What can stand at a path, as plans and the journal describe it.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cap_std::fs::Metadata;
use serde::{Deserialize, Serialize};

use super::{handles, platform};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", tag = "kind")]
pub enum Node {
    Absent,
    /// With no attributes, a new file or folder gets the usual ones.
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
    /// Whatever stood at `from`, renamed.
    Moved {
        from: StoredPath,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attributes {
    pub mode: u32,
    pub owner: Option<(u32, u32)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Step {
    pub before: Node,
    pub after: Node,
    /// The file is written where it is, because a new one would lose its hard links or its owner.
    pub in_place: bool,
}

/// A path in JSON: text where it can be, and the system's own units where it is not Unicode.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum StoredPath {
    Text(String),
    Units(OsString),
}

/// Where a new file's content comes from.
#[derive(Clone)]
pub enum Source {
    Bytes(Arc<Vec<u8>>),
    /// A real path that a scope has admitted.
    Path(PathBuf),
    /// Part of a file of Longarm's own.
    Slice {
        file: Arc<File>,
        offset: u64,
        size: u64,
    },
}

impl Node {
    /// What is at `real` now.
    pub fn inspect(real: &Path) -> io::Result<Self> {
        handles::metadata(real)?.map_or(Ok(Self::Absent), |metadata| {
            Self::described_by(real, &metadata)
        })
    }

    pub fn described_by(real: &Path, metadata: &Metadata) -> io::Result<Self> {
        let attributes = Some(platform::attributes(metadata));
        Ok(if metadata.is_symlink() {
            let (folder, name) = handles::parent(real)?;
            Self::Link {
                target: folder.read_link_contents(name)?.as_path().into(),
            }
        } else if metadata.is_dir() {
            Self::Folder { attributes }
        } else if metadata.is_file() {
            Source::Path(real.to_owned()).as_node(attributes)?
        } else {
            Self::Special
        })
    }

    /// Whether the two hold the same, whatever their attributes.
    pub fn holds_the_same(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::File { hash, .. }, Self::File { hash: other, .. }) => hash == other,
            (Self::Folder { .. }, Self::Folder { .. }) => true,
            _ => self == other,
        }
    }

    pub fn attributes(&self) -> Option<Attributes> {
        match self {
            Self::File { attributes, .. } | Self::Folder { attributes } => *attributes,
            _ => None,
        }
    }

    pub fn is_folder(&self) -> bool {
        matches!(self, Self::Folder { .. })
    }

    pub fn is_file(&self) -> bool {
        matches!(self, Self::File { .. })
    }
}

impl Source {
    pub fn open(&self) -> io::Result<Box<dyn Read + '_>> {
        Ok(match self {
            Self::Bytes(bytes) => Box::new(&bytes[..]),
            Self::Path(real) => Box::new(handles::file(real)?),
            Self::Slice { file, offset, size } => {
                (&**file).seek(SeekFrom::Start(*offset))?;
                Box::new((&**file).take(*size))
            }
        })
    }

    /// Copies the content to `sink`, and gives the file that it makes.
    pub fn copy_to(
        &self,
        sink: &mut impl Write,
        attributes: Option<Attributes>,
    ) -> io::Result<Node> {
        let mut hashing = Hashing {
            sink,
            hasher: blake3::Hasher::new(),
        };
        let size = match self {
            Self::Bytes(bytes) => io::copy(&mut &bytes[..], &mut hashing),
            _ => io::copy(
                &mut io::BufReader::with_capacity(32 * 1024, self.open()?),
                &mut hashing,
            ),
        }?;
        Ok(Node::File {
            hash: hashing.hasher.finalize().to_hex().to_string(),
            size,
            attributes,
        })
    }

    pub fn as_node(&self, attributes: Option<Attributes>) -> io::Result<Node> {
        self.copy_to(&mut io::sink(), attributes)
    }

    pub fn bytes(&self) -> io::Result<Arc<Vec<u8>>> {
        if let Self::Bytes(bytes) = self {
            return Ok(bytes.clone());
        }
        let mut bytes = Vec::new();
        match self {
            // A file knows its size, and is read in one go.
            Self::Path(real) => handles::file(real)?.read_to_end(&mut bytes),
            _ => self.open()?.read_to_end(&mut bytes),
        }?;
        Ok(Arc::new(bytes))
    }
}

struct Hashing<'a, W> {
    sink: &'a mut W,
    hasher: blake3::Hasher,
}

impl<W: Write> Write for Hashing<'_, W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = self.sink.write(bytes)?;
        self.hasher.update(&bytes[..count]);
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.sink.flush()
    }
}

impl From<&Path> for StoredPath {
    fn from(path: &Path) -> Self {
        path.to_str().map_or_else(
            || Self::Units(path.into()),
            |text| Self::Text(text.to_owned()),
        )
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
