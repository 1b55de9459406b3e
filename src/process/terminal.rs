//! A pseudo-terminal for a program that is started by other means than `portable-pty`.

use std::io;
use std::path::{Path, PathBuf};

use rustix::fd::OwnedFd;
use rustix::fs::{Mode, OFlags};
use rustix::io::FdFlags;
use rustix::pty::{self, OpenptFlags};

const FLAGS: OFlags = OFlags::RDWR.union(OFlags::NOCTTY).union(OFlags::CLOEXEC);

/// Both ends of a pseudo-terminal. No read or write of the master blocks.
pub struct Terminal {
    pub master: OwnedFd,
    pub slave: OwnedFd,
    /// The slave's path, for the programs that run on it.
    pub name: PathBuf,
    /// The slave's path, for this process.
    pub path: PathBuf,
}

impl Terminal {
    pub fn open() -> io::Result<Self> {
        let master = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY)?;
        rustix::io::fcntl_setfd(&master, FdFlags::CLOEXEC)?;
        Self::with_master(master, Path::new("/"))
    }

    /// Opens one in the `/dev` of a container, whose tree is seen at `root`.
    pub fn open_below(root: &Path) -> io::Result<Self> {
        let master = rustix::fs::open(root.join("dev/pts/ptmx"), FLAGS, Mode::empty())?;
        Self::with_master(master, root)
    }

    fn with_master(master: OwnedFd, root: &Path) -> io::Result<Self> {
        pty::grantpt(&master)?;
        pty::unlockpt(&master)?;
        let name = pty::ptsname(&master, Vec::new())?;
        let name = name.to_string_lossy();
        let path = root.join(name.trim_start_matches('/'));
        let slave = rustix::fs::open(&path, FLAGS, Mode::empty())?;
        rustix::io::ioctl_fionbio(&master, true)?;
        Ok(Self {
            master,
            slave,
            name: name.into_owned().into(),
            path,
        })
    }
}
