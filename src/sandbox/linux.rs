//! Choosing Linux's sandbox: bubblewrap, or Landlock where that cannot run.

use std::ffi::OsString;
use std::path::PathBuf;
use std::{fmt, io};

use super::{Lodging, Walls, Wrapped, bubblewrap, landlock};

#[derive(Debug)]
pub enum Sandbox {
    Bubblewrap(PathBuf),
    Landlock,
}

impl Sandbox {
    pub(super) fn probe() -> Result<Self, String> {
        bubblewrap::probe().map(Self::Bubblewrap).or_else(|why| {
            let neither = || format!("{why}, and this kernel has no Landlock of Linux 6.2 or later");
            landlock::is_supported().then_some(Self::Landlock).ok_or_else(neither)
        })
    }

    pub(super) fn wrap(&self, walls: &Walls, lodging: &Lodging<'_>) -> io::Result<Wrapped> {
        let mut prefix: Vec<OsString> = vec![crate::process::own_program()?.into(), "confine".into()];
        match self {
            Self::Bubblewrap(program) => {
                let mut wrapped = bubblewrap::wrap(program, walls, lodging)?;
                prefix.push("--".into());
                wrapped.prefix.splice(..0, prefix);
                Ok(wrapped)
            }
            Self::Landlock => {
                prefix.extend(["--walls".into(), landlock::describe(walls, lodging)?.into(), "--".into()]);
                Ok(Wrapped::in_place(prefix, lodging))
            }
        }
    }
}

impl fmt::Display for Sandbox {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Bubblewrap(_) => "bubblewrap",
            Self::Landlock => "Landlock (it cannot guard protected_paths; bubblewrap can)",
        })
    }
}
