//! Running one command where it can change nothing. It has no shell session, reads no start-up
//! files, and becomes a job once it has ended, so that its log can be paged and searched.

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::{Arc, LazyLock, Weak};
use std::time::Duration;

use jiff::Timestamp;
use regex::bytes::Regex;
use tempfile::TempDir;
use tokio::io::AsyncReadExt;
use tokio::process::Command;
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout, timeout_at};

use super::dialect::{Dialect, Program};
use super::fish;
use super::job::Job;
use super::launch::{DEFAULT_LANG, OUTER_TERMINAL_VARIABLES};
use super::output::JobOutput;
use super::record::{End, JobRecord};
use super::shells::Shells;
use crate::blocking::blocking;
use crate::config::store;
use crate::failure::{Failure, Result, fail, failure};
use crate::gate::{Confinement, Effect, Permit, Scope, real_spelling};
use crate::sandbox::{self, ReadOnlySandbox, SandboxMounts};
use crate::{process, text};

/// What a job's record has in place of a shell's name.
const SHELL_NAME: &str = "(read-only)";
const AT_ONCE: usize = 16;
const OUTPUT_LIMIT: u64 = 8 * text::MIB;
/// How long a keeper may take to end all that is below it.
const SWEEP_TIME: Duration = Duration::from_secs(5);
/// The status of a command that a limit ended, as `timeout` has it.
const CUT_OFF: i32 = 124;
/// The status that shells give to a command whose program they cannot find.
const NOT_FOUND: i32 = 127;
const PATH_NOTICE: &str = "shell_inspect reads no start-up files, so its PATH may lack a program \
    that shell_run finds.";
/// Gives the command no input, and one pipe for both its outputs, so that they keep their order.
const REDIRECT: [&str; 4] = ["/bin/sh", "-c", "exec \"$@\" </dev/null 2>&1", "sh"];
const WALL_NOTICE: &str = "shell_inspect may be the cause: it writes only in $TMPDIR, has no \
    network, sockets, signals or apply_patch, and reads little of the home folder. shell_run can \
    do more.";

/// A command to run read-only.
pub struct InspectRequest {
    pub sandbox: ReadOnlySandbox,
    pub scope: Scope,
    pub chat: String,
    pub command: String,
    pub folder: PathBuf,
    pub time_limit: Duration,
}

/// What a command printed, and its status or else the limit that ended it.
struct Outcome {
    printed: Vec<u8>,
    status: Result<i32, String>,
}

impl Shells {
    /// Runs a command to its end. Dropping the future ends it, with all that it started.
    pub async fn inspect(&self, request: InspectRequest, permit: &Permit) -> Result<Arc<Job>> {
        static PLACES: Semaphore = Semaphore::const_new(AT_ONCE);

        let effect = Effect::Command(request.command.clone(), Confinement::Sandboxed);
        permit.require(&effect)?;
        let deadline = Instant::now() + request.time_limit;
        let Ok(_place) = timeout_at(deadline, PLACES.acquire()).await else {
            fail!(
                LimitExceeded,
                "{AT_ONCE} read-only commands are running, so this one did not. Send it again."
            );
        };
        let started = Timestamp::now();
        let program = self.program()?;
        let parent = self.scratch_parent();
        // The command sees this as the chat's shells do, even before the first has started.
        store::create_private_folder(&self.temp_folder(&request.chat)).map_err(cannot_run)?;
        let login_path = fish::login_path().await;
        let (request, command, _scratch) = blocking(move || {
            let scratch = create_scratch(&parent).map_err(cannot_run)?;
            let command = build_command(&request, &program, scratch.path(), login_path)?;
            Ok((request, command, scratch))
        })
        .await?;
        let outcome = run(command, deadline).await.map_err(cannot_run)?;
        Ok(self.archive_inspection(&request, started, &outcome))
    }

    fn archive_inspection(
        &self,
        request: &InspectRequest,
        started: Timestamp,
        outcome: &Outcome,
    ) -> Arc<Job> {
        let record = JobRecord {
            id: self.archive.next_id(),
            chat: request.chat.clone(),
            shell: SHELL_NAME.to_owned(),
            command: text::clip(&request.command, 500).into_owned(),
            started,
            sandboxed: true,
            folder: request.folder.clone(),
            end: None,
        };
        let output = JobOutput::create(self.archive.folder_of(record.id), record);
        for piece in outcome.printed.chunks(64 * 1024) {
            // A terminal's driver would have added the carriage returns.
            let lines: Vec<&[u8]> = piece.split(|byte| *byte == b'\n').collect();
            output.feed(&lines.join(&b"\r\n"[..]));
        }
        let (status, remark) = match &outcome.status {
            Ok(status) if may_have_met_wall(&request.command, *status, &outcome.printed) => {
                (*status, Some(WALL_NOTICE.to_owned()))
            }
            Ok(NOT_FOUND) => (NOT_FOUND, Some(PATH_NOTICE.to_owned())),
            Ok(status) => (*status, None),
            Err(limit) => {
                let remark = format!(
                    "The command was ended {limit}, which is shell_inspect's limit, so its output \
                     is incomplete. Narrow it, or use shell_run."
                );
                (CUT_OFF, Some(remark))
            }
        };
        let end = End {
            status,
            remark,
            change: None,
        };
        output.finish(end, &request.folder);
        let job = Arc::new(Job::new(output, Weak::new()));
        self.archive.add(job.clone());
        job
    }
}

impl JobRecord {
    /// Whether the command ran read-only, and not in a shell.
    pub fn is_inspection(&self) -> bool {
        self.shell == SHELL_NAME
    }
}

fn create_scratch(parent: &Path) -> io::Result<TempDir> {
    store::create_private_folder(parent)?;
    let scratch = tempfile::tempdir_in(real_spelling(parent))?;
    store::create_private_folder(&scratch.path().join("temp"))?;
    Ok(scratch)
}

/// A keeper, and below it the sandbox with the shell.
fn build_command(
    request: &InspectRequest,
    program: &Program,
    scratch: &Path,
    login_path: Option<OsString>,
) -> Result<Command> {
    let mut environment = request.scope.policy.child_environment();
    for name in OUTER_TERMINAL_VARIABLES.into_iter().chain(["BASH_ENV"]) {
        environment.remove(OsStr::new(name));
    }
    environment
        .entry("LANG".into())
        .or_insert_with(|| DEFAULT_LANG.into());
    environment.extend(login_path.map(|path| ("PATH".into(), path)));
    let search_path = environment
        .get(OsStr::new("PATH"))
        .cloned()
        .unwrap_or_default();

    let mounts = SandboxMounts {
        scratch,
        writable_files: &[],
        temp: &scratch.join("temp"),
        terminal: None,
    };
    let folder = request.folder.as_path();
    let wrapped = request
        .sandbox
        .wrap(&request.scope, folder, &search_path, &mounts)?;
    let shell_flags: &[&str] = match program.dialect {
        Dialect::Bash => &["--norc", "-c", "--"],
        Dialect::Zsh => &["-f", "-c", "--"],
        Dialect::PowerShell => &["-NoProfile", "-NonInteractive", "-Command"],
    };
    let mut command = Command::new(process::own_program().map_err(cannot_run)?);
    command
        .arg("keep")
        .arg(scratch)
        .arg("--")
        .args(REDIRECT)
        .args(&wrapped.prefix)
        .arg(&program.path)
        .args(shell_flags)
        .arg(&request.command)
        // A folder below `/tmp` may exist only in the sandbox, which then moves there itself.
        .current_dir(if folder.is_dir() { folder } else { scratch })
        .env_clear()
        .envs(environment)
        .envs(sandbox::read_only_variables(&wrapped))
        .stdout(Stdio::piped())
        .stderr(Stdio::null());
    Ok(command)
}

async fn run(mut command: Command, deadline: Instant) -> io::Result<Outcome> {
    let began = Instant::now();
    let terminal = attach_terminal(&mut command)?;
    let mut keeper = command.spawn()?;
    drop(command);
    let pipe = keeper.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?;
    let mut pipe = pipe.take(OUTPUT_LIMIT + 1);

    let mut printed = Vec::new();
    let finish = async {
        while pipe.read_buf(&mut printed).await? > 0 {}
        if pipe.limit() == 0 {
            return Ok(None);
        }
        keeper.wait().await.map(Some)
    };
    let status = match timeout_at(deadline, finish).await {
        Ok(finished) => match finished? {
            Some(status) => Ok(status.code().unwrap_or(CUT_OFF)),
            None => Err(format!("after {} of output", text::size(OUTPUT_LIMIT))),
        },
        Err(_) => Err(format!("after {:.0} s", began.elapsed().as_secs_f64())),
    };
    drop(terminal);
    if timeout(SWEEP_TIME, keeper.wait()).await.is_err() {
        tracing::warn!("a read-only command has outlived its terminal");
    }
    Ok(Outcome { printed, status })
}

/// Gives the keeper a terminal, and returns its other end. Once that is closed, even by the
/// server's death, the keeper ends all that is below it.
#[cfg(unix)]
fn attach_terminal(command: &mut Command) -> io::Result<std::fs::File> {
    let terminal = process::Terminal::open()?;
    command.stdin(terminal.slave);
    Ok(terminal.master.into())
}

#[cfg(windows)]
fn attach_terminal(_: &mut Command) -> io::Result<std::fs::File> {
    Err(io::ErrorKind::Unsupported.into())
}

/// No sandbox reports what it refuses, so this goes by the system's usual words for a refusal. They
/// count at a line's end, where a search's hits in source code seldom have them.
fn may_have_met_wall(command: &str, status: i32, printed: &[u8]) -> bool {
    const REFUSALS: &str = "(?mi-u)(read-only file system|permission denied|operation not \
        permitted)( \\(os error \\d+\\)|[:,] .*)?$|^(apply_patch|.*: apply_patch): .*not found|not \
        found: apply_patch|failure in name resolution|could not resolve host|couldn't connect to";
    static PATTERN: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(REFUSALS).ok());

    // These can fail without a word.
    let is_client = |word: &str| ["curl", "wget", "nc", "ping", "ssh", "kill"].contains(&word);
    let is_client_failure = status != 0 && command.split([' ', ';', '(', '\n']).any(is_client);
    is_client_failure
        || PATTERN
            .as_ref()
            .is_some_and(|pattern| pattern.is_match(printed))
}

fn cannot_run(error: io::Error) -> Failure {
    failure!(
        Unavailable,
        "cannot run a read-only command: {error}. Use shell_run."
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refusal_is_told_from_source_code_that_mentions_one() {
        for (printed, expected) in [
            ("touch: cannot touch 'a': Read-only file system\n", true),
            ("OSError: [Errno 13] Permission denied: 'a'\n", true),
            ("rg: a: Permission denied (os error 13)\n", true),
            ("bash: line 1: apply_patch: command not found\n", true),
            ("a.py:3: raise Error(\"permission denied\")\n", false),
        ] {
            assert_eq!(
                may_have_met_wall("x", 0, printed.as_bytes()),
                expected,
                "{printed}"
            );
        }
        assert!(may_have_met_wall("curl -s localhost", 7, b""));
    }
}
