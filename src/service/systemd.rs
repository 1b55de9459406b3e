//! A systemd user unit.

use std::path::PathBuf;

use anyhow::Result;

use super::{ARGUMENTS, Manager, ServiceProgram, run};
use crate::config::user_home;

const UNIT: &str = "longarm.service";

pub struct Systemd;

impl Manager for Systemd {
    fn file(&self) -> PathBuf {
        let config = std::env::var_os("XDG_CONFIG_HOME")
            .map(PathBuf::from)
            .filter(|folder| folder.is_absolute());
        config
            .unwrap_or_else(|| user_home().join(".config"))
            .join("systemd/user")
            .join(UNIT)
    }

    /// Each shell's keeper ends its own processes, so only the server is signalled, and launched programs stay.
    fn definition(&self, ServiceProgram { program, variables }: &ServiceProgram) -> Vec<u8> {
        let set = |(name, value): &(&str, String)| {
            format!("Environment={}\n", quote(&format!("{name}={value}")))
        };
        let (command, environment) = (
            quote(program) + " " + &ARGUMENTS.join(" "),
            String::from_iter(variables.iter().map(set)),
        );
        format!(
            "[Unit]\nDescription=Longarm\nStartLimitIntervalSec=0\n\n[Service]\nExecStart={command}\n{environment}\
             Restart=on-failure\nRestartSec=3\nKillMode=process\nTimeoutStopSec=15\n\n[Install]\nWantedBy=default.target\n"
        )
        .into_bytes()
    }

    fn enable(&self) -> Result<()> {
        run("systemctl", &["--user", "daemon-reload"])?;
        run("systemctl", &["--user", "enable", UNIT])?;
        self.start()
    }

    fn start(&self) -> Result<()> {
        run("systemctl", &["--user", "restart", UNIT]).map(drop)
    }

    fn disable(&self) -> Result<()> {
        run("systemctl", &["--user", "disable", "--now", UNIT]).map(drop)
    }

    fn unattended(&self) -> &'static str {
        "To have it start at boot and stay after you sign out, run `loginctl enable-linger`."
    }
}

/// systemd expands `$` in neither a program's path nor an Environment line.
fn quote(text: &str) -> String {
    format!(
        "\"{}\"",
        text.replace('\\', "\\\\")
            .replace('"', "\\\"")
            .replace('\n', "\\n")
            .replace('%', "%%")
    )
}
