//! Windows has no sandbox, so its shells run the real git and nothing here is reached.

use std::fs::File;
use std::io;
use std::path::Path;

pub fn make_fifo(_path: &Path) -> io::Result<File> {
    Err(io::ErrorKind::Unsupported.into())
}

pub fn async_ends(
    _reading: File,
    _writing: File,
) -> io::Result<(tokio::io::Empty, tokio::io::Sink)> {
    Err(io::ErrorKind::Unsupported.into())
}

pub fn open_fifos(_reading: &Path, _writing: &Path) -> io::Result<(File, File)> {
    Err(io::ErrorKind::Unsupported.into())
}

pub fn write_script(_path: &Path, _text: &str) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

pub fn symlink(_target: impl AsRef<Path>, _link: impl AsRef<Path>) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

pub fn is_executable(path: &Path) -> bool {
    path.is_file()
}

pub fn is_read_only(_path: &Path) -> bool {
    false
}
