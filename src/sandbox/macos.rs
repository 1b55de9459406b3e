//! macOS's sandbox, Seatbelt.

use std::process::{Command, Stdio};
use std::{fmt, io};

use super::{Lodging, Walls, Wrapped, seatbelt};

const PROGRAM: &str = "/usr/bin/sandbox-exec";

#[derive(Debug)]
pub struct Sandbox;

impl Sandbox {
    /// Tries the real profile, since Seatbelt does not nest and its language changes between releases.
    pub(super) fn probe() -> Result<Self, String> {
        let temp = std::env::temp_dir();
        let lodging = Lodging { scratch: &temp, mailboxes: &[], temp: &temp, terminal: None };
        let arguments = seatbelt::arguments(&Walls { network: true, ..Walls::default() }, &lodging);
        match Command::new(PROGRAM).args(arguments).arg("/usr/bin/true").env_clear().stdin(Stdio::null()).output() {
            Ok(output) if output.status.success() => Ok(Self),
            Ok(output) => Err(format!("Seatbelt cannot run here ({})", String::from_utf8_lossy(&output.stderr).trim())),
            Err(error) => Err(format!("Seatbelt cannot run here ({error})")),
        }
    }

    pub(super) fn wrap(&self, walls: &Walls, lodging: &Lodging<'_>) -> io::Result<Wrapped> {
        let prefix = [PROGRAM.into()].into_iter().chain(seatbelt::arguments(walls, lodging)).collect();
        Ok(Wrapped::in_place(prefix, lodging))
    }
}

impl fmt::Display for Sandbox {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Seatbelt")
    }
}
