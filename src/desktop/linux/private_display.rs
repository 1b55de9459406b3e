//! A desktop for a machine that has none: Xvfb, a session bus and a window manager.
//!
//! The display's cookie and the buses' sockets are in Longarm's state, which neither other accounts
//! nor sandboxed commands can open. Xvfb keeps its abstract socket, which asks for the cookie too:
//! programs try that name first, and would hand the cookie to whoever had taken it.

use std::io::{self, BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;
use std::{fs, thread};

use percent_encoding::{NON_ALPHANUMERIC, percent_encode};

use super::connection::XConnection;
use super::{authority, focus_keeper};
use crate::config::store;
use crate::desktop::backend::{Environment, Variables};
use crate::failure::{IoContext, Result, fail};
use crate::process::tree::{self, Signal};

/// The largest that a capture shows unscaled.
const SCREEN: &str = "1600x900x24";
const START_TIMEOUT: Duration = Duration::from_secs(8);
/// The first would mount a file system inside the state folder. Programs wait for the second.
const BLOCKED_SERVICES: [&str; 2] = [
    "org.freedesktop.portal.Documents",
    "org.freedesktop.portal.Desktop",
];

/// A running private desktop. It ends when this is dropped, or when the thread that started it
/// ends, however that happens.
pub struct PrivateDisplay {
    /// What joins a program to it.
    pub variables: Variables,
    /// Xvfb comes first.
    children: Vec<Child>,
}

impl PrivateDisplay {
    /// Its programs get `environment`, and its files go in `folder`.
    pub fn start(folder: &Path, environment: &Environment) -> Result<Self> {
        prepare_folder(folder).context("prepare", folder)?;
        let mut private = Self {
            variables: Variables::new(),
            children: Vec::new(),
        };
        let cookie_file = folder.join("Xauthority").display().to_string();
        private.set("XAUTHORITY", cookie_file.clone());
        private.set("XDG_RUNTIME_DIR", folder.display().to_string());
        private.set("XDG_SESSION_TYPE", "x11".to_owned());

        let mut xvfb = Command::new("Xvfb");
        xvfb.args(["-displayfd", "1", "-nolisten", "tcp", "-noreset"]);
        xvfb.args(["-screen", "0", SCREEN, "-auth", cookie_file.as_str()]);
        match private.run(xvfb, environment, |line| line.parse::<u16>().is_ok()) {
            Ok(number) => private.set("DISPLAY", format!(":{number}")),
            Err(error) if error.kind() == io::ErrorKind::NotFound => fail!(
                Unavailable,
                "there is no display, and a private one needs Xvfb. The owner can install it: \
                 `apt install xvfb openbox dbus at-spi2-core`, or the package \
                 xorg-x11-server-Xvfb on Fedora and xorg-server-xvfb on Arch."
            ),
            Err(error) => fail!(
                Unavailable,
                "there is no display, and Xvfb did not start ({error}). The owner can run \
                 `Xvfb -displayfd 1` to see why."
            ),
        }
        // Xvfb would be open to all if its file were gone at the first connection, so that is now.
        let x11 = XConnection::open(&private.variables)?;
        private.start_bus(folder, environment);

        let mut openbox = Command::new("openbox");
        openbox.args(["--sm-disable", "--startup", "echo ready"]);
        if let Err(error) = private.run(openbox, environment, |line| line == "ready") {
            tracing::debug!("the private display has no window manager: {error}");
            focus_keeper::start(x11)?;
        }
        Ok(private)
    }

    pub fn is_running(&mut self) -> bool {
        let xvfb = self.children.first_mut();
        xvfb.is_some_and(|xvfb| matches!(xvfb.try_wait(), Ok(None)))
    }

    /// The bus starts the accessibility bus when a program asks for that.
    fn start_bus(&mut self, folder: &Path, environment: &Environment) {
        let socket = folder.join("bus");
        let escaped = percent_encode(socket.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC);
        let mut daemon = Command::new("dbus-daemon");
        daemon.args(["--session", "--nofork", "--print-address"]);
        daemon.arg(format!("--address=unix:path={escaped}"));
        let started = self.run(daemon, environment, |line| line.starts_with("unix:"));
        let address = started.unwrap_or_else(|error| {
            tracing::debug!("the private display has no session bus: {error}");
            // Otherwise a program would start one with an abstract socket, which a sandbox reaches.
            "disabled:".to_owned()
        });
        self.set("DBUS_SESSION_BUS_ADDRESS", address);
    }

    fn set(&mut self, name: &str, value: String) {
        self.variables.insert(name.to_owned(), value);
    }

    /// Starts a program, and gives the line by which it says that it is ready.
    fn run(
        &mut self,
        mut command: Command,
        environment: &Environment,
        is_ready: fn(&str) -> bool,
    ) -> io::Result<String> {
        command
            .env_clear()
            .envs(environment)
            .envs(&self.variables)
            .env("PATH", crate::process::trusted_path())
            .current_dir("/")
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        end_with_this_thread(&mut command);
        let mut child = crate::process::spawn_detached(&mut command)?;
        let stdout = child.stdout.take();
        self.children.push(child);
        let mut output = BufReader::new(stdout.ok_or(io::ErrorKind::BrokenPipe)?);

        let (sender, receiver) = mpsc::channel();
        thread::spawn(move || {
            let mut lines = (&mut output).lines().map_while(io::Result::ok);
            let line = lines.find(|line| is_ready(line));
            // The program's own children write here too, and must neither block nor be cut off.
            if sender.send(line).is_ok() {
                io::copy(&mut output, &mut io::sink()).ok();
            }
        });
        match receiver.recv_timeout(START_TIMEOUT) {
            Ok(line) => line.ok_or_else(|| io::Error::other("it ended at once")),
            Err(_) => Err(io::ErrorKind::TimedOut.into()),
        }
    }
}

impl Drop for PrivateDisplay {
    fn drop(&mut self) {
        for child in self.children.iter_mut().rev() {
            if matches!(child.try_wait(), Ok(None)) {
                tree::signal(child.id(), Signal::TERM);
                if let Err(error) = child.wait() {
                    tracing::debug!("cannot wait for a part of the private display: {error}");
                }
            }
        }
    }
}

fn prepare_folder(folder: &Path) -> io::Result<()> {
    // A session bus looks here for its services before anywhere else.
    let services = folder.join("dbus-1/services");
    store::create_private_folder(&services)?;
    for name in BLOCKED_SERVICES {
        let service = format!("[D-BUS Service]\nName={name}\nExec=/bin/false\n");
        fs::write(services.join(format!("{name}.service")), service)?;
    }
    let mut cookie = [0; 16];
    getrandom::fill(&mut cookie).map_err(|error| io::Error::other(error.to_string()))?;
    store::replace(&folder.join("Xauthority"), &authority::file_with(&cookie))
}

#[allow(unsafe_code)]
fn end_with_this_thread(command: &mut Command) {
    let server = rustix::process::getpid();
    let ask_for_signal = move || -> io::Result<()> {
        rustix::process::set_parent_process_death_signal(Some(Signal::TERM))?;
        // The server may have died before that took effect.
        if rustix::process::getppid() != Some(server) {
            return Err(io::ErrorKind::Interrupted.into());
        }
        Ok(())
    };
    // SAFETY: the closure makes two system calls and allocates nothing, which is safe after a fork.
    unsafe { command.pre_exec(ask_for_signal) };
}
