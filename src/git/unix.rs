//! FIFOs, scripts and the file system's answer to "may this change?", on Linux and macOS.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::PermissionsExt;
pub use std::os::unix::fs::symlink;
use std::path::Path;

use rustix::fs::{Access, Mode, OFlags, StatVfsMountFlags};
use rustix::io::Errno;
use tokio::net::unix::pipe;

pub use crate::process::make_fifo;

pub fn async_ends(reading: File, writing: File) -> io::Result<(pipe::Receiver, pipe::Sender)> {
    Ok((
        pipe::Receiver::from_file(reading)?,
        pipe::Sender::from_file(writing)?,
    ))
}

/// Opens one FIFO to read and another to write. If the server is gone, this fails at once.
pub fn open_fifos(reading: &Path, writing: &Path) -> io::Result<(File, File)> {
    let open = |path: &Path, direction: OFlags| -> io::Result<File> {
        let flags = direction | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let fifo = rustix::fs::open(path, flags, Mode::empty())?;
        rustix::fs::fcntl_setfl(&fifo, OFlags::empty())?;
        Ok(fifo.into())
    };
    Ok((
        open(reading, OFlags::RDONLY)?,
        open(writing, OFlags::WRONLY)?,
    ))
}

pub fn write_script(path: &Path, text: &str) -> io::Result<()> {
    fs::write(path, text)?;
    fs::set_permissions(path, fs::Permissions::from_mode(0o700))
}

pub fn is_executable(path: &Path) -> bool {
    path.is_file() && rustix::fs::access(path, Access::EXEC_OK).is_ok()
}

/// Whether a mount or a sandbox's rule, and not just its mode, keeps `path` from being written.
pub fn is_read_only(path: &Path) -> bool {
    match rustix::fs::access(path, Access::WRITE_OK) {
        Err(Errno::ROFS | Errno::PERM) => true,
        Err(Errno::ACCESS) => rustix::fs::statvfs(path)
            .is_ok_and(|mount| mount.f_flag.contains(StatVfsMountFlags::RDONLY)),
        _ => false,
    }
}
