//! A test's computer on Windows.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use super::processes::Process;
use super::{BINARY, Machine, json, native};

/// The variables that describe the system, and not one person's folders. A trailing `*` stands for
/// any ending.
const CARRIED: &str = "PATH PATHEXT SYSTEMROOT SYSTEMDRIVE WINDIR COMSPEC PROGRAMFILES* \
    PROGRAMW6432 PROGRAMDATA COMMONPROGRAM* ALLUSERSPROFILE PUBLIC USERNAME USERDOMAIN \
    COMPUTERNAME OS PROCESSOR_* NUMBER_OF_PROCESSORS PSMODULEANALYSISCACHEPATH DOTNET_* LANG WINE*";
const SHARING_VIOLATION: i32 = 32;

pub fn scratch_parent() -> PathBuf {
    std::env::temp_dir()
}

pub fn environment(root: &Path, home: &Path) -> Vec<(String, String)> {
    let is_carried = |name: &str| {
        let mut patterns = CARRIED.split(' ');
        patterns.any(|pattern| {
            pattern
                .strip_suffix('*')
                .map_or(name == pattern, |start| name.starts_with(start))
        })
    };
    let inherited = std::env::vars().map(|(name, value)| (name.to_uppercase(), value));
    let mut variables: Vec<(String, String)> =
        inherited.filter(|(name, _)| is_carried(name)).collect();
    for (name, folder) in [
        ("USERPROFILE", home.to_owned()),
        ("APPDATA", home.join(r"AppData\Roaming")),
        ("LOCALAPPDATA", home.join(r"AppData\Local")),
        ("TEMP", root.join("temp")),
        ("TMP", root.join("temp")),
    ] {
        fs::create_dir_all(&folder).unwrap();
        variables.push((name.to_owned(), folder.display().to_string()));
    }
    if let Ok(shell) = std::env::var("TEST_POWERSHELL") {
        variables.push(("LONGARM_SHELL".to_owned(), shell));
    }
    variables
}

pub fn mode(metadata: &fs::Metadata) -> u32 {
    if metadata.permissions().readonly() {
        0o444
    } else {
        0o666
    }
}

/// `chrome_wrapper.rs`, compiled once. No script could stand in Chrome's place here.
fn chrome_wrapper() -> &'static Path {
    static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| {
        let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/support/chrome_wrapper.rs");
        let program = Path::new(env!("CARGO_TARGET_TMPDIR")).join("chrome_wrapper.exe");
        let status = Command::new("rustc")
            .arg("--edition=2024")
            .arg(source)
            .arg("-o")
            .arg(&program)
            .status();
        assert!(status.expect("the browser's tests need rustc").success());
        program
    });
    PROGRAM.as_path()
}

impl Machine {
    /// Chrome is started through a program that keeps it from looking up any name, and notes its
    /// process id.
    pub fn with_chromium(self) -> Self {
        let program = self.root.join("chrome.exe");
        fs::copy(chrome_wrapper(), &program).unwrap();
        self.with("LONGARM_CHROME", program.to_str().unwrap())
    }

    /// A Chrome whose debugging pipes are its standard input and output.
    pub(super) fn piped_chromium(&self) -> Command {
        let mut command = self.command(chrome_wrapper().to_str().unwrap());
        command.args([
            "--pipes-on-stdio",
            "--remote-debugging-pipe",
            "--do-not-de-elevate",
        ]);
        command
    }

    /// The Chrome that was started last.
    pub fn kill_chromium(&self) {
        Process(self.read("../chrome.pid").parse().unwrap()).kill();
    }

    /// No signal asks politely here, short of a Ctrl-C for the whole console.
    pub fn stop(&mut self) {
        self.note_processes();
        let stopped = self.command(BINARY).arg("stop").output().unwrap();
        if stopped.status.success() {
            self.server.take().unwrap().wait().unwrap();
        } else {
            self.kill();
        }
    }

    pub fn kill(&mut self) {
        self.note_processes();
        let mut server = self.server.take().unwrap();
        server.kill().unwrap();
        server.wait().unwrap();
    }

    /// No variable hides Credential Manager. A server that finds its signing key in the file never
    /// turns to it.
    pub(super) fn spare_the_keyring(&self) {
        let file = self.state.join("credentials.json");
        if !file.exists() {
            let key = json!({ "in": "file", "secret": format!("lak_{}", "synthetic".repeat(5)) });
            fs::create_dir_all(&self.state).unwrap();
            fs::write(
                file,
                json!({ "version": 1, "credentials": { "OAUTH_SIGNING_KEY": key } }).to_string(),
            )
            .unwrap();
        }
    }

    /// Writes a program for the `sh` that comes with Git.
    pub fn script(&self, name: &str, text: &str) -> PathBuf {
        self.write(name, format!("#!/bin/sh\n{text}\n"))
    }

    pub fn link_folder(&self, name: &str, target: &str) {
        let made = std::os::windows::fs::symlink_dir(native(target), self.work.join(name));
        made.expect("making a link needs Developer Mode, or an administrator");
    }

    /// A command that prints `up` and stays. PowerShell sleeps in its own process, so a file that
    /// it holds is the sign.
    pub fn lingering(&self) -> String {
        let file = self.root.join("held");
        format!(
            "$held = [IO.File]::Open('{}', 'CreateNew', 'Write', 'None'); echo up; sleep 300",
            file.display()
        )
    }

    /// Whether the shell of the command from [`Self::lingering`] runs.
    pub fn lingers(&self) -> bool {
        fs::File::open(self.root.join("held"))
            .is_err_and(|error| error.raw_os_error() == Some(SHARING_VIOLATION))
    }
}
