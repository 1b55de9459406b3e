//! The operating system's sandbox round a shell, applied by putting a wrapper in front of its command line.

#[cfg(target_os = "linux")]
mod bubblewrap;
#[cfg(target_os = "linux")]
pub mod landlock;
mod paths;
#[cfg(any(target_os = "macos", all(test, unix)))]
mod seatbelt;
#[cfg(unix)]
mod trial;

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod platform;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::SystemTime;

use paths::SandboxPaths;
pub use platform::Sandbox;

use crate::failure::{Result, failure};
use crate::gate::{Policy, SandboxUse, Scope};

/// What a sandboxed program needs from Longarm's state folder, which is otherwise hidden from it.
pub struct SandboxMounts<'a> {
    /// To be readable.
    pub scratch: &'a Path,
    /// Files in `scratch` that are to be writable too.
    pub mailboxes: &'a [&'a str],
    /// The program's temporary folder.
    pub temp: &'a Path,
    pub terminal: Option<&'a Path>,
}

/// A wrapper, and where the lodging is found from inside it.
pub struct Wrapped {
    pub prefix: Vec<OsString>,
    pub scratch: PathBuf,
    pub temp: PathBuf,
    pub terminal: Option<PathBuf>,
    pub guards: Guards,
}

/// The files that a sandbox guards by mounting over them. Replacing one from outside takes its mount away.
#[derive(Default)]
pub struct Guards(Vec<(PathBuf, Option<SystemTime>)>);

impl Guards {
    #[cfg(target_os = "linux")]
    fn over<'a>(paths: impl Iterator<Item = &'a PathBuf>) -> Self {
        Self(
            paths
                .map(|path| (path.clone(), Self::birth(path)))
                .collect(),
        )
    }

    pub fn hold(&self) -> bool {
        self.0
            .iter()
            .all(|(path, birth)| Self::birth(path) == *birth)
    }

    /// Inode numbers would not do: a file that is replaced twice often gets its first one back.
    fn birth(path: &Path) -> Option<SystemTime> {
        let metadata = path.metadata().ok()?;
        metadata
            .created()
            .ok()
            .or_else(|| metadata.modified().ok().filter(|_| metadata.is_file()))
    }
}

impl Wrapped {
    /// For a wrapper that leaves every path where it is.
    pub fn in_place(prefix: Vec<OsString>, mounts: &SandboxMounts<'_>) -> Self {
        let SandboxMounts {
            scratch,
            temp,
            terminal,
            ..
        } = *mounts;
        Self {
            prefix,
            scratch: scratch.into(),
            temp: temp.into(),
            terminal: terminal.map(Into::into),
            guards: Guards::default(),
        }
    }
}

/// This machine's sandbox, or why it has none. The first call runs a shell in it, to see that it works.
pub fn probe() -> Result<&'static Sandbox, &'static str> {
    static FOUND: LazyLock<Result<Sandbox, String>> = LazyLock::new(Sandbox::probe);
    FOUND.as_ref().map_err(String::as_str)
}

/// The sandbox that shells get under `policy`.
pub fn in_use(policy: &Policy) -> Option<&'static Sandbox> {
    (policy.sandbox != SandboxUse::Off).then(probe)?.ok()
}

pub fn wrap(sandbox: &Sandbox, scope: &Scope, mounts: &SandboxMounts<'_>) -> Result<Wrapped> {
    sandbox
        .wrap(&SandboxPaths::resolve(scope), mounts)
        .map_err(|error| {
            failure!(
                Unavailable,
                "the sandbox cannot be set up: {error}. The owner should check the policy's paths."
            )
        })
}

/// The sandbox's state, for people and models.
pub fn describe(policy: &Policy) -> String {
    if policy.sandbox == SandboxUse::Off {
        return "off; commands act as the owner's whole account".to_owned();
    }
    let network = if policy.network { "on" } else { "off" };
    match probe() {
        Ok(sandbox) => {
            let limits = platform::LIMITS;
            format!(
                "{sandbox}; commands write only in the allowed folders, caches and $TMPDIR; network {network}{limits}"
            )
        }
        Err(why) if policy.sandbox == SandboxUse::Required => {
            format!("none, so commands are refused: {why}")
        }
        Err(why) => format!("none, so commands count as dangerous: {why}"),
    }
}

/// Whether a command's end reads as if the sandbox had stopped it.
pub fn may_have_blocked(output: &str, status: i32, policy: &Policy) -> bool {
    const FILES: [&str; 16] = [
        "path too long",
        "unable to create",
        "/.ssh",
        "/.aws",
        "locate credentials",
        "read-only file system",
        "erofs",
        "permission denied",
        "eacces",
        "operation not permitted",
        "resource busy",
        "no new privileges",
        "sudo:",
        "host key verification failed",
        "could not read username",
        "docker.sock",
    ];
    const NETWORK: [&str; 6] = [
        "unreachable",
        "resolve host",
        "name resolution",
        "eai_again",
        "connection refused",
        "failed to connect",
    ];
    if status == 0 {
        // Git goes on when it cannot record a branch's upstream.
        return output.contains("could not write config file");
    }
    let output = output.to_lowercase();
    FILES
        .iter()
        .chain(NETWORK.iter().filter(|_| !policy.network))
        .any(|sign| output.contains(sign))
}
