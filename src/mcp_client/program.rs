//! Running the command behind a connection, and learning why it ended.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::{Child, ChildStderr, ChildStdin};
use tokio::time::{sleep, timeout};
use tokio_util::io::InspectReader;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::platform::ProcessTree;
use crate::config::{self, Endpoint, EndpointKind};
use crate::process;
use crate::text::{self, MIB};

const KEPT_STDERR: usize = 2000;
/// Twice the largest message.
const FLOOD_LIMIT: u64 = 32 * MIB;
/// A program that writes more to standard error than this at a time is read slowly.
const STDERR_CHUNK: usize = 16 * 1024;
/// How long a program has to end by itself, once its input is closed.
const GRACE: Duration = Duration::from_secs(1);
const SWEEP_TIMEOUT: Duration = Duration::from_secs(4);
/// How long what an ended program wrote may still be on its way.
const DRAIN_TIMEOUT: Duration = Duration::from_millis(300);
/// Beside `LC_*`.
const SERVER_VARIABLES: [&str; 4] = ["PATH", "HOME", "LANG", "LANGUAGE"];
/// Programs on Windows do not start without these.
const WINDOWS_VARIABLES: &str = "\
    SYSTEMROOT SYSTEMDRIVE WINDIR COMSPEC PATHEXT TEMP TMP USERPROFILE USERNAME HOMEDRIVE HOMEPATH \
    APPDATA LOCALAPPDATA PROGRAMFILES PROCESSOR_ARCHITECTURE";

/// How a connection's other end is doing.
pub struct Health {
    /// Cancel this to end the connection and its program.
    pub stop: CancellationToken,
    /// Cancelled once the cause of the end is known.
    ended: CancellationToken,
    cause: Mutex<Option<String>>,
    stderr: Mutex<Vec<u8>>,
    /// What the program has written since a request last began or ended.
    unanswered_bytes: AtomicU64,
}

/// A running program's standard output and input.
pub struct Pipes {
    pub output: Box<dyn AsyncRead + Send + Unpin>,
    pub input: ChildStdin,
}

impl Health {
    pub fn new(stop: CancellationToken) -> Self {
        Self {
            stop,
            ended: CancellationToken::new(),
            cause: Mutex::default(),
            stderr: Mutex::default(),
            unanswered_bytes: AtomicU64::new(0),
        }
    }

    pub fn is_over(&self) -> bool {
        self.stop.is_cancelled() || self.ended.is_cancelled()
    }

    /// A program's pipes close a moment before its exit is known.
    pub async fn cause_of_end(&self) -> Option<String> {
        timeout(GRACE, self.ended.cancelled()).await.ok()?;
        self.cause.lock().clone()
    }

    pub fn end_of_stderr(&self) -> String {
        let stderr = self.stderr.lock();
        String::from_utf8_lossy(&stderr).trim().replace('\r', "")
    }

    pub fn note_progress(&self) {
        self.unanswered_bytes.store(0, Ordering::Relaxed);
    }

    /// The first cause stands.
    fn note_end(&self, cause: String) {
        self.cause.lock().get_or_insert(cause);
        self.ended.cancel();
    }

    fn note_output(&self, length: u64) {
        if self.unanswered_bytes.fetch_add(length, Ordering::Relaxed) > FLOOD_LIMIT {
            let limit = text::size(FLOOD_LIMIT);
            self.note_end(format!(
                "it wrote over {limit} without answering, and was ended"
            ));
            self.stop.cancel();
        }
    }

    fn note_stderr(&self, bytes: &[u8]) {
        let mut stderr = self.stderr.lock();
        stderr.extend_from_slice(bytes);
        let excess = stderr.len().saturating_sub(KEPT_STDERR);
        stderr.drain(..excess);
    }
}

/// Starts the command, and a task that ends it at `health.stop`.
///
/// A server's whole tree ends with it. A link's does not, since what that leaves behind, such as a
/// shared ssh connection or a Longarm, is meant to stay.
pub fn start(
    kind: EndpointKind,
    endpoint: &Endpoint,
    health: &Arc<Health>,
    tasks: &TaskTracker,
) -> Result<Pipes> {
    let mut child = tokio::process::Command::from(command(kind, endpoint)?)
        .kill_on_drop(true)
        .spawn()
        .context("its command cannot be run")?;
    let tree = match kind {
        EndpointKind::Server => Some(ProcessTree::hold(&child)?),
        EndpointKind::Machine => None,
    };
    let input = child.stdin.take().context("it has no input")?;
    let stdout = child.stdout.take().context("it has no output")?;
    let stderr = child.stderr.take().context("it has no standard error")?;
    tasks.spawn(supervise(child, tree, stderr, health.clone()));
    let health = health.clone();
    let count = move |bytes: &[u8]| health.note_output(bytes.len() as u64);
    Ok(Pipes {
        output: Box::new(InspectReader::new(stdout, count)),
        input,
    })
}

fn command(kind: EndpointKind, endpoint: &Endpoint) -> Result<Command> {
    let (name, arguments) = endpoint
        .command
        .split_first()
        .context("it has no command")?;
    let folder = endpoint.folder();
    ensure!(
        folder.is_dir(),
        "its folder {} does not exist",
        folder.display()
    );
    let path = endpoint.env.get("PATH").map(OsString::from);
    let path = path.or_else(|| std::env::var_os("PATH"));
    // On Windows this also finds a script, such as `npx.cmd`.
    let program = which::which_in(name, path, &folder)
        .ok()
        .with_context(|| format!("`{name}` is no program, or is not on Longarm's PATH"))?;
    let mut command = match kind {
        EndpointKind::Server => ProcessTree::command(&program)?,
        EndpointKind::Machine => Command::new(&program),
    };
    command
        .args(arguments)
        .current_dir(&folder)
        .env_clear()
        .envs(inherited_variables(kind))
        .envs(&endpoint.env)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    // With no terminal, ssh fails at once where it would ask for a password.
    process::detach(&mut command);
    Ok(command)
}

/// A link's command is the owner's own ssh, which needs their agent and their settings.
fn inherited_variables(kind: EndpointKind) -> BTreeMap<OsString, OsString> {
    let mut variables = config::owner_environment();
    if kind == EndpointKind::Server {
        variables.retain(|name, _| is_for_servers(&name.to_string_lossy().to_ascii_uppercase()));
    }
    variables
}

fn is_for_servers(name: &str) -> bool {
    SERVER_VARIABLES.contains(&name)
        || name.starts_with("LC_")
        || (cfg!(windows) && WINDOWS_VARIABLES.split(' ').any(|known| known == name))
}

async fn supervise(
    mut child: Child,
    tree: Option<ProcessTree>,
    stderr: ChildStderr,
    health: Arc<Health>,
) {
    let mut reading = tokio::spawn(read_stderr(stderr, health.clone()));
    match health.stop.run_until_cancelled(child.wait()).await {
        Some(status) => {
            // A process that it left behind may hold the pipe open.
            let _ = timeout(DRAIN_TIMEOUT, &mut reading).await;
            health.note_end(describe_exit(status.ok()));
            sleep(DRAIN_TIMEOUT).await;
            health.stop.cancel();
        }
        None => {
            health.note_end("Longarm ended it".to_owned());
            if timeout(GRACE, child.wait()).await.is_err()
                && let Some(tree) = tree
            {
                tree.end(&child);
                // What is left after this is killed as `child` is dropped.
                let _ = timeout(SWEEP_TIMEOUT, child.wait()).await;
            }
        }
    }
    reading.abort();
}

async fn read_stderr(mut stderr: ChildStderr, health: Arc<Health>) {
    let mut chunk = vec![0; STDERR_CHUNK];
    while let Ok(length @ 1..) = stderr.read(&mut chunk).await {
        health.note_stderr(&chunk[..length]);
        if length == STDERR_CHUNK {
            sleep(Duration::from_millis(1)).await;
        }
    }
}

fn describe_exit(status: Option<ExitStatus>) -> String {
    match status.and_then(|status| status.code()) {
        Some(code) => format!("its command exited with status {code}"),
        None => "its command was killed".to_owned(),
    }
}
