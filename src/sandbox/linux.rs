//! Linux's sandbox: bubblewrap, or Landlock where that cannot run.

use std::ffi::OsString;
use std::path::PathBuf;
use std::{fmt, io};

use super::backend::Backend;
use super::paths::SandboxPaths;
use super::wrapped::{SandboxMounts, Wrapped};
use super::{bubblewrap, landlock, trial};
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
