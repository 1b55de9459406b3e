//! macOS's sandbox, Seatbelt.

use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::{fmt, io};

use super::{SandboxMounts, SandboxPaths, Wrapped, seatbelt, trial};

const PROGRAM: &str = "/usr/bin/sandbox-exec";

/// What a model would otherwise learn by failing.
pub const LIMITS: &str = "; /tmp is writable too, but a socket must be in $TMPDIR or an allowed folder, with a path \
                          under 104 bytes; ps, top and other setuid programs cannot run; swift build needs \
                          --disable-sandbox";

/// Apple's `mktemp`, the shims behind `git` and `make`, and bash 3.2's here-documents use these, whatever `TMPDIR` says.
pub fn shared_temp() -> Vec<PathBuf> {
    let of_the_account = [
        libc::_CS_DARWIN_USER_TEMP_DIR,
        libc::_CS_DARWIN_USER_CACHE_DIR,
    ]
    .map(configured_folder);
    let of_everyone = ["/private/tmp", "/private/var/tmp"].map(PathBuf::from);
    of_the_account
        .into_iter()
        .flatten()
        .chain(of_everyone)
        .collect()
}

#[allow(unsafe_code)]
fn configured_folder(name: libc::c_int) -> Option<PathBuf> {
    let mut buffer = [0_u8; libc::PATH_MAX as usize];
    // SAFETY: the call writes no more than the length that it is given.
    let length = unsafe { libc::confstr(name, buffer.as_mut_ptr().cast(), buffer.len()) };
    let path = CStr::from_bytes_with_nul(buffer.get(..length)?).ok()?;
    Some(OsStr::from_bytes(path.to_bytes()).into())
}

#[derive(Debug)]
pub struct Sandbox;

impl Sandbox {
    /// Seatbelt does not nest, and its language changes between releases.
    pub(super) fn probe() -> Result<Self, String> {
        trial::run(&Self).map_err(|cause| format!("Seatbelt cannot run here ({cause:#})"))?;
        Ok(Self)
    }

    pub(super) fn wrap(
        &self,
        paths: &SandboxPaths,
        mounts: &SandboxMounts<'_>,
    ) -> io::Result<Wrapped> {
        let prefix = [PROGRAM.into()]
            .into_iter()
            .chain(seatbelt::arguments(paths, mounts))
            .collect();
        Ok(Wrapped::in_place(prefix, mounts))
    }
}

impl fmt::Display for Sandbox {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Seatbelt")
    }
}
