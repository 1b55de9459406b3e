//! macOS's sandbox, Seatbelt.

use std::ffi::{CStr, OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::{fmt, io};

use super::backend::Backend;
use super::paths::SandboxPaths;
use super::read_only::ReadOnlyView;
use super::wrapped::{SandboxMounts, Wrapped};
use super::{seatbelt, trial};

const PROGRAM: &str = "/usr/bin/sandbox-exec";

/// Seatbelt, once it has been seen to work on this machine.
#[derive(Debug)]
pub struct Sandbox;

impl Backend for Sandbox {
    const LIMITS: &'static [&'static str] = &[
        "/tmp is writable too, but a socket must be in $TMPDIR or an allowed folder, with a path \
         under 104 bytes",
        "ps, top and other setuid programs cannot run",
        "swift build needs --disable-sandbox",
    ];

    /// Seatbelt is always there, but it does not nest, and its language changes between releases.
    fn probe() -> Result<Self, String> {
        trial::run(&Self).map_err(|cause| format!("Seatbelt cannot run here ({cause:#})"))?;
        Ok(Self)
    }

    /// For Apple's `mktemp`, the shims behind `git` and `make`, and bash 3.2's here-documents.
    fn shared_temp() -> Vec<PathBuf> {
        let of_this_account = [
            libc::_CS_DARWIN_USER_TEMP_DIR,
            libc::_CS_DARWIN_USER_CACHE_DIR,
        ];
        let of_everyone = ["/private/tmp", "/private/var/tmp"];
        of_this_account
            .into_iter()
            .filter_map(configured_folder)
            .chain(of_everyone.map(PathBuf::from))
            .collect()
    }

    fn wrap(&self, paths: &SandboxPaths, mounts: &SandboxMounts<'_>) -> io::Result<Wrapped> {
        let mut prefix = vec![OsString::from(PROGRAM)];
        prefix.extend(seatbelt::arguments(paths, mounts));
        Ok(Wrapped::in_place(prefix, mounts))
    }

    fn wrap_read_only(
        &self,
        view: &ReadOnlyView,
        mounts: &SandboxMounts<'_>,
    ) -> io::Result<Wrapped> {
        let mut prefix = vec![OsString::from(PROGRAM)];
        prefix.extend(seatbelt::read_only_arguments(view, mounts));
        Ok(Wrapped::in_place(prefix, mounts))
    }
}

impl Sandbox {
    /// Whether the chat's temporary folder appears as `/tmp`.
    pub fn has_own_tmp(&self) -> bool {
        false
    }

    pub fn guards_protected_paths(&self) -> bool {
        true
    }
}

impl fmt::Display for Sandbox {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Seatbelt")
    }
}

#[allow(unsafe_code)]
fn configured_folder(name: libc::c_int) -> Option<PathBuf> {
    let mut buffer = [0_u8; libc::PATH_MAX as usize];
    // SAFETY: the call writes no more than the length that it is given.
    let length = unsafe { libc::confstr(name, buffer.as_mut_ptr().cast(), buffer.len()) };
    let path = CStr::from_bytes_with_nul(buffer.get(..length)?).ok()?;
    Some(OsStr::from_bytes(path.to_bytes()).into())
}
