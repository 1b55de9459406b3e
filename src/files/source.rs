//! Where a file's content comes from, and copying it while taking its hash.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::handles;

/// Where a new file's content comes from.
#[derive(Clone)]
pub enum Source {
    Bytes(Arc<Vec<u8>>),
    /// A real path that a scope has admitted.
    Path(PathBuf),
    /// Part of an open file, such as a download or a record in the journal.
    Slice {
        file: Arc<File>,
        offset: u64,
        size: u64,
    },
}

/// The hash and the size of some content.
pub struct Digest {
    pub hash: String,
    pub size: u64,
}

impl Source {
    /// The first `size` bytes of the file at `real`.
    pub fn start_of(real: &Path, size: u64) -> io::Result<Self> {
        Ok(Self::Slice {
            file: Arc::new(handles::file(real)?),
            offset: 0,
            size,
        })
    }

    /// Copies the content to `sink`, and describes what was copied.
    pub fn copy_to(&self, sink: &mut impl Write) -> io::Result<Digest> {
        let mut writer = HashingWriter {
            sink,
            hasher: blake3::Hasher::new(),
        };
        let size = match self {
            Self::Bytes(bytes) => io::copy(&mut &bytes[..], &mut writer)?,
            _ => {
                let mut reader = BufReader::with_capacity(32 * 1024, self.open()?);
                io::copy(&mut reader, &mut writer)?
            }
        };
        Ok(Digest {
            hash: writer.hasher.finalize().to_hex().to_string(),
            size,
        })
    }

    pub fn digest(&self) -> io::Result<Digest> {
        self.copy_to(&mut io::sink())
    }

    /// All of the content, in memory.
    pub fn bytes(&self) -> io::Result<Arc<Vec<u8>>> {
        let mut bytes = Vec::new();
        match self {
            Self::Bytes(shared) => return Ok(shared.clone()),
            // A file knows its size, and is read in one go.
            Self::Path(real) => handles::file(real)?.read_to_end(&mut bytes)?,
            Self::Slice { .. } => self.open()?.read_to_end(&mut bytes)?,
        };
        Ok(Arc::new(bytes))
    }

    fn open(&self) -> io::Result<Box<dyn Read + '_>> {
        Ok(match self {
            Self::Bytes(bytes) => Box::new(&bytes[..]),
            Self::Path(real) => Box::new(handles::file(real)?),
            Self::Slice { file, offset, size } => {
                let mut file: &File = file;
                file.seek(SeekFrom::Start(*offset))?;
                Box::new(file.take(*size))
            }
        })
    }
}

impl From<Vec<u8>> for Source {
    fn from(bytes: Vec<u8>) -> Self {
        Self::Bytes(Arc::new(bytes))
    }
}

struct HashingWriter<'a, W> {
    sink: &'a mut W,
    hasher: blake3::Hasher,
}

impl<W: Write> Write for HashingWriter<'_, W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = self.sink.write(bytes)?;
        self.hasher.update(&bytes[..count]);
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.sink.flush()
    }
}
