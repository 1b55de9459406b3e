//! Choosing Linux's sandbox: bubblewrap, or Landlock where that cannot run.

use std::ffi::OsString;
use std::path::PathBuf;
use std::{fmt, io};

use super::{SandboxMounts, SandboxPaths, Wrapped, bubblewrap, landlock, trial};

pub const LIMITS: &str = "";

/// Programs here follow `TMPDIR`, and bubblewrap also replaces `/tmp`.
pub fn shared_temp() -> Vec<PathBuf> {
    Vec::new()
}

#[derive(Debug)]
pub enum Sandbox {
    Bubblewrap(PathBuf),
    Landlock { why_not_bubblewrap: String },
}

impl Sandbox {
    pub(super) fn probe() -> Result<Self, String> {
        let why = match bubblewrap::find().map(Self::Bubblewrap) {
            None => {
                "bubblewrap is not installed (the package is usually named bubblewrap)".to_owned()
            }
            Some(sandbox) => match trial::run(&sandbox) {
                Ok(()) => return Ok(sandbox),
                Err(cause) => format!("bubblewrap cannot run here ({cause:#})"),
            },
        };
        if !landlock::is_supported() {
            return Err(format!(
                "{why}, and this kernel has no Landlock of Linux 6.2 or later"
            ));
        }
        let sandbox = Self::Landlock {
            why_not_bubblewrap: why.clone(),
        };
        trial::run(&sandbox)
            .map_err(|cause| format!("{why}, and Landlock does not work here ({cause:#})"))?;
        Ok(sandbox)
    }

    pub(super) fn wrap(
        &self,
        paths: &SandboxPaths,
        mounts: &SandboxMounts<'_>,
    ) -> io::Result<Wrapped> {
        let mut prefix: Vec<OsString> =
            vec![crate::process::own_program()?.into(), "confine".into()];
        match self {
            Self::Bubblewrap(program) => {
                let mut wrapped = bubblewrap::wrap(program, paths, mounts)?;
                prefix.push("--".into());
                wrapped.prefix.splice(..0, prefix);
                Ok(wrapped)
            }
            Self::Landlock { .. } => {
                prefix.extend([
                    "--walls".into(),
                    landlock::describe(paths, mounts)?.into(),
                    "--".into(),
                ]);
                Ok(Wrapped::in_place(prefix, mounts))
            }
        }
    }
}

impl fmt::Display for Sandbox {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bubblewrap(_) => formatter.write_str("bubblewrap"),
            Self::Landlock { why_not_bubblewrap } => {
                write!(
                    formatter,
                    "Landlock (it cannot guard protected_paths; bubblewrap can), since {why_not_bubblewrap}"
                )
            }
        }
    }
}
