//! What each system's sandbox must provide.

use std::path::{Path, PathBuf};
use std::{fmt, io};

use super::container::Container;
use super::paths::SandboxPaths;
use super::read_only::ReadOnlyView;
use super::wrapped::{SandboxMounts, Wrapped};

/// A system's sandbox. It displays as its name, for people and models.
pub trait Backend: fmt::Display + Sized {
    /// Limits that a model would otherwise learn by failing, each a clause of the description.
    const LIMITS: &'static [&'static str] = &[];

    /// Finds a sandbox that passes the trial on this machine, or says why there is none.
    fn probe() -> Result<Self, String>;

    /// The system's temporary folders that must stay writable, because programs use them whatever
    /// `TMPDIR` says.
    fn shared_temp() -> Vec<PathBuf> {
        Vec::new()
    }

    /// The wrapper that confines a program to `paths` and gives it `mounts`. This may write files
    /// in the scratch folder.
    fn wrap(&self, paths: &SandboxPaths, mounts: &SandboxMounts<'_>) -> io::Result<Wrapped>;

    /// Says why not, if it cannot keep a program from changing anything.
    fn check_read_only(&self) -> Result<(), &'static str> {
        Ok(())
    }

    /// The wrapper in which a program reads `view`, and writes only in its temporary folder. It has
    /// no network, no sockets, and no way to signal others.
    fn wrap_read_only(
        &self,
        _view: &ReadOnlyView,
        _mounts: &SandboxMounts<'_>,
    ) -> io::Result<Wrapped> {
        Err(io::ErrorKind::Unsupported.into())
    }

    /// A container for several shells, and where `mounts` appear in it, if this sandbox has such.
    /// Nothing may run in it before [`Container::apply`].
    fn start_container(
        &self,
        _paths: &SandboxPaths,
        _mounts: &SandboxMounts<'_>,
    ) -> io::Result<Option<(Box<dyn Container>, Wrapped)>> {
        Ok(None)
    }

    /// Where a program inside finds the folder `scratch` of its mounts.
    fn scratch_inside(&self, scratch: &Path) -> PathBuf {
        scratch.to_owned()
    }

    /// Whether a wrapper for `old` confines a program as one for `new` would.
    fn confines_alike(&self, old: &SandboxPaths, new: &SandboxPaths) -> bool {
        old == new
    }
}
