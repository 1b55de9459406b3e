//! `longarm supervise`: starts the server again whenever it fails, and ends when it is stopped.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use crate::{config, process};

const PAUSE: Duration = Duration::from_secs(3);

pub fn supervise(home: Option<&Path>) -> anyhow::Result<()> {
    #[cfg(windows)]
    process::leave_console();
    let mut server = Command::new(process::own_program()?);
    server
        .args(super::ARGUMENTS)
        .envs(home.map(|home| ("LONGARM_HOME", home)))
        .current_dir(config::user_home());
    process::detach(
        server
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null()),
    );
    while !server.status()?.success() {
        std::thread::sleep(PAUSE);
    }
    Ok(())
}
