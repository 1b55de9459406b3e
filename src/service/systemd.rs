//! The service as a systemd user unit, on Linux.

use std::path::PathBuf;

use anyhow::Result;

use super::manager::{Manager, SERVE_ARGUMENTS, ServiceProgram, run};
use crate::config::user_home;

const UNIT: &str = "longarm.service";

/// The owner's own instance of systemd.
pub struct Systemd;

impl Manager for Systemd {
    fn file(&self) -> PathBuf {
        let config = std::env::var_os("XDG_CONFIG_HOME")
            .map(PathBuf::from)
            .filter(|folder| folder.is_absolute())
            .unwrap_or_else(|| user_home().join(".config"));
        config.join("systemd/user").join(UNIT)
    }

    /// With `KillMode=process` only the server is signalled, so programs launched for the owner
    /// stay. Each shell's keeper ends its own processes.
    fn definition(&self, program: &ServiceProgram) -> Vec<u8> {
        let path = quote(&program.path);
        let arguments = SERVE_ARGUMENTS.join(" ");
        let mut environment = String::new();
        for (name, value) in &program.variables {
            let assignment = quote(&format!("{name}={value}"));
            environment += &format!("Environment={assignment}\n");
        }
        let unit = format!(
            "[Unit]\n\
             Description=Longarm\n\
             StartLimitIntervalSec=0\n\
             \n\
             [Service]\n\
             ExecStart={path} {arguments}\n\
             {environment}\
             Restart=on-failure\n\
             RestartSec=3\n\
             KillMode=process\n\
             TimeoutStopSec=15\n\
             \n\
             [Install]\n\
             WantedBy=default.target\n"
        );
        unit.into_bytes()
    }

    fn enable(&self) -> Result<()> {
        systemctl(&["--user", "daemon-reload"])?;
        systemctl(&["--user", "enable", UNIT])?;
        self.start()
    }

    fn start(&self) -> Result<()> {
        systemctl(&["--user", "restart", UNIT])
    }

    fn disable(&self) -> Result<()> {
        systemctl(&["--user", "disable", "--now", UNIT])
    }

    fn how_to_start_at_boot(&self) -> &'static str {
        "To have it start at boot and stay after you sign out, run `loginctl enable-linger`."
    }
}

fn systemctl(arguments: &[&str]) -> Result<()> {
    run("systemctl", arguments)?;
    Ok(())
}

/// `$` needs no escape: systemd expands it in neither a program's path nor an Environment line.
fn quote(text: &str) -> String {
    let escaped = text
        .replace('\\', "\\\\")
        .replace('"', "\\\"")
        .replace('\n', "\\n")
        .replace('%', "%%");
    format!("\"{escaped}\"")
}
