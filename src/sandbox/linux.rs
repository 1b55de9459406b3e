//! Linux's sandbox: bubblewrap, or Landlock where that cannot run.

use std::ffi::OsString;
use std::fs::File;
use std::os::fd::{AsRawFd, FromRawFd};
use std::path::{Path, PathBuf};
use std::{fmt, io};

use super::backend::Backend;
use super::bubblewrap::{self, BubblewrapContainer};
use super::container::Container;
use super::paths::SandboxPaths;
use super::read_only::ReadOnlyView;
use super::read_only::linux::{self as read_only, Setting};
use super::wrapped::{SandboxMounts, Wrapped};
use super::{landlock, trial};
use crate::process;

/// The sandbox that works on this machine.
#[derive(Debug)]
pub enum Sandbox {
    /// With the path of `bwrap`.
    Bubblewrap(PathBuf),
    Landlock {
        why_not_bubblewrap: String,
    },
}

impl Backend for Sandbox {
    fn probe() -> Result<Self, String> {
        probe_bubblewrap().or_else(|why_not| probe_landlock(&why_not))
    }

    /// Either sandbox starts with `longarm confine`, which applies Landlock's part of it.
    fn wrap(&self, paths: &SandboxPaths, mounts: &SandboxMounts<'_>) -> io::Result<Wrapped> {
        let mut prefix: Vec<OsString> = vec![process::own_program()?.into(), "confine".into()];
        match self {
            Self::Bubblewrap(program) => {
                let mut wrapped = bubblewrap::wrap(program, paths, mounts)?;
                prefix.push("--".into());
                prefix.append(&mut wrapped.prefix);
                Ok(Wrapped { prefix, ..wrapped })
            }
            Self::Landlock { .. } => {
                let rules_file = landlock::write_rules(paths, mounts)?;
                prefix.extend(["--paths".into(), rules_file.into(), "--".into()]);
                Ok(Wrapped::in_place(prefix, mounts))
            }
        }
    }

    fn check_read_only(&self) -> Result<(), &'static str> {
        read_only::check(match self {
            Self::Bubblewrap(_) => Setting::InBubblewrap,
            Self::Landlock { .. } => Setting::Alone,
        })
    }

    fn wrap_read_only(
        &self,
        view: &ReadOnlyView,
        mounts: &SandboxMounts<'_>,
    ) -> io::Result<Wrapped> {
        let (setting, mut wrapped, replaced) = match self {
            Self::Bubblewrap(program) => (
                Setting::InBubblewrap,
                bubblewrap::wrap_read_only(program, view, mounts)?,
                bubblewrap::replaced_folders(view),
            ),
            Self::Landlock { .. } => (
                Setting::Alone,
                Wrapped::in_place(Vec::new(), mounts),
                Vec::new(),
            ),
        };
        read_only::add_to(&mut wrapped, setting, view, mounts.scratch, &replaced)?;
        Ok(wrapped)
    }

    fn start_container(
        &self,
        paths: &SandboxPaths,
        mounts: &SandboxMounts<'_>,
    ) -> io::Result<Option<(Box<dyn Container>, Wrapped)>> {
        let Self::Bubblewrap(program) = self else {
            return Ok(None);
        };
        let (container, places) = BubblewrapContainer::start(program, paths, mounts)?;
        Ok(Some((Box::new(container), places)))
    }

    fn scratch_inside(&self, scratch: &Path) -> PathBuf {
        match self {
            Self::Bubblewrap(_) => bubblewrap::SCRATCH.into(),
            Self::Landlock { .. } => scratch.to_owned(),
        }
    }

    /// Only Landlock is asked, which cannot guard what is merely protected.
    fn confines_alike(&self, old: &SandboxPaths, new: &SandboxPaths) -> bool {
        old.writable == new.writable
            && old.hidden == new.hidden
            && old.tracked == new.tracked
            && old.network == new.network
    }
}

impl Sandbox {
    /// Whether the chat's temporary folder appears as `/tmp`.
    pub fn has_own_tmp(&self) -> bool {
        matches!(self, Self::Bubblewrap(_))
    }

    pub fn guards_protected_paths(&self) -> bool {
        matches!(self, Self::Bubblewrap(_))
    }
}

fn probe_bubblewrap() -> Result<Sandbox, String> {
    let program = bubblewrap::find()
        .ok_or("bubblewrap is not installed (the package is usually named bubblewrap)")?;
    let sandbox = Sandbox::Bubblewrap(program);
    trial::run(&sandbox).map_err(|cause| format!("bubblewrap cannot run here ({cause:#})"))?;
    Ok(sandbox)
}

fn probe_landlock(why_not_bubblewrap: &str) -> Result<Sandbox, String> {
    if !landlock::is_supported() {
        return Err(format!(
            "{why_not_bubblewrap}, and this kernel has no Landlock of Linux 6.2 or later"
        ));
    }
    let sandbox = Sandbox::Landlock {
        why_not_bubblewrap: why_not_bubblewrap.to_owned(),
    };
    trial::run(&sandbox).map_err(|cause| {
        format!("{why_not_bubblewrap}, and Landlock does not work here ({cause:#})")
    })?;
    Ok(sandbox)
}

impl fmt::Display for Sandbox {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bubblewrap(_) => formatter.write_str("bubblewrap"),
            Self::Landlock { why_not_bubblewrap } => write!(
                formatter,
                "Landlock (it cannot guard protected_paths; bubblewrap can), since \
                 {why_not_bubblewrap}"
            ),
        }
    }
}

/// The user namespace that owns `namespace`.
#[allow(unsafe_code)]
pub fn owner_of_namespace(namespace: &File) -> io::Result<File> {
    // SAFETY: this request takes no argument.
    let owner = unsafe { libc::ioctl(namespace.as_raw_fd(), libc::NS_GET_USERNS) };
    if owner < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the descriptor is new, and nothing else owns it.
    Ok(unsafe { File::from_raw_fd(owner) })
}

/// Gives this process its own copy of the mounts.
#[allow(unsafe_code)]
pub fn unshare_mounts() -> io::Result<()> {
    // SAFETY: only unsharing the descriptors could leave another thread with invalid ones.
    Ok(unsafe { rustix::thread::unshare_unsafe(rustix::thread::UnshareFlags::NEWNS) }?)
}
