//! `longarm supervise`: starts the server again whenever it fails, and ends when it is stopped.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use super::manager::SERVE_ARGUMENTS;
use crate::{config, process};

const RESTART_DELAY: Duration = Duration::from_secs(3);

/// `home` becomes the server's `LONGARM_HOME`.
pub fn supervise(home: Option<&Path>) -> anyhow::Result<()> {
    #[cfg(windows)]
    process::leave_console();
    let mut server = Command::new(process::lasting_program()?);
    server
        .args(SERVE_ARGUMENTS)
        .current_dir(config::user_home())
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    if let Some(home) = home {
        server.env("LONGARM_HOME", home);
    }
    process::detach(&mut server);
    while !server.status()?.success() {
        std::thread::sleep(RESTART_DELAY);
    }
    Ok(())
}
