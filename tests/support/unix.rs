//! A test's computer on Linux and macOS.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use rustix::process::{Pid, Signal, kill_process};

use super::Machine;

const IS_MACOS: bool = cfg!(target_os = "macos");
const OWN_PATH: &str = if IS_MACOS {
    "/opt/homebrew/bin:/usr/local/bin:/usr/bin:/bin"
} else {
    "/usr/local/bin:/usr/bin:/bin"
};
/// Without a keychain in its home, Chrome on macOS would ask for one.
const CHROME: &str = if IS_MACOS {
    "'/Applications/Google Chrome.app/Contents/MacOS/Google Chrome' --use-mock-keychain"
} else {
    "chromium"
};
const NO_NAMES: &str = "'--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1'";

/// Not /tmp, which a sandbox replaces.
pub fn scratch_parent() -> PathBuf {
    "/var/tmp".into()
}

/// macOS looks for its keychains in HOME, so the real ones are out of reach.
pub fn environment(root: &Path, _home: &Path) -> Vec<(String, String)> {
    let runtime = root.join("runtime");
    fs::create_dir(&runtime).unwrap();
    let variables = [
        ("PATH", OWN_PATH),
        // Keeps the real session bus, and so the real keyring, out of reach.
        ("XDG_RUNTIME_DIR", runtime.to_str().unwrap()),
        ("LANG", if IS_MACOS { "en_US.UTF-8" } else { "C.UTF-8" }),
    ];
    variables
        .map(|(name, value)| (name.to_owned(), value.to_owned()))
        .into()
}

pub fn mode(metadata: &fs::Metadata) -> u32 {
    metadata.permissions().mode() & 0o7777
}

impl Machine {
    /// Chromium is started through a script that keeps it from looking up any name, and notes its
    /// process id.
    pub fn with_chromium(self) -> Self {
        let program = self.script(
            "../chrome",
            &format!(r#"echo $$ >"$0.pid"; exec {CHROME} "$@" {NO_NAMES}"#),
        );
        self.with("LONGARM_CHROME", program.to_str().unwrap())
    }

    /// A Chromium whose debugging pipes are its standard input and output.
    pub(super) fn piped_chromium(&self) -> Command {
        let script =
            format!(r#"exec {CHROME} {NO_NAMES} "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1"#);
        let mut command = self.command("sh");
        command.args(["-c", &script, "sh", "--remote-debugging-pipe"]);
        if rustix::process::geteuid().is_root() {
            command.arg("--no-sandbox");
        }
        command
    }

    /// Of the Chromium that was started last.
    pub fn chromium_pid(&self) -> Pid {
        Pid::from_raw(self.read("../chrome.pid").trim().parse().unwrap()).unwrap()
    }

    pub fn kill_chromium(&self) {
        kill_process(self.chromium_pid(), Signal::KILL).unwrap();
    }

    pub fn end(&mut self, signal: Signal) {
        self.note_processes();
        kill_process(Pid::from_raw(self.pid() as i32).unwrap(), signal).unwrap();
        self.server.take().unwrap().wait().unwrap();
    }

    pub fn stop(&mut self) {
        self.end(Signal::TERM);
    }

    pub fn kill(&mut self) {
        self.end(Signal::KILL);
    }

    /// The environment has done that already.
    pub(super) fn spare_the_keyring(&self) {}

    /// Runs a script as the owner would, outside Longarm.
    pub fn sh(&self, script: &str) -> String {
        let output = self.command("sh").args(["-ec", script]).output().unwrap();
        assert!(
            output.status.success(),
            "{script}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    }

    /// Writes a program for `sh`.
    pub fn script(&self, name: &str, text: &str) -> PathBuf {
        let path = self.write(name, format!("#!/bin/sh\n{text}\n"));
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        path
    }

    pub fn link_folder(&self, name: &str, target: &str) {
        std::os::unix::fs::symlink(target, self.work.join(name)).unwrap();
    }

    /// A command that prints `up` and stays.
    pub fn lingering(&self) -> String {
        "echo up; sleep 300".to_owned()
    }

    /// Whether the command from [`Self::lingering`] runs.
    pub fn lingers(&self) -> bool {
        self.runs("sleep 300")
    }
}
