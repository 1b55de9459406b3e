//! Starting a shell: its sandbox, its environment, and a second try without start-up files that
//! misbehave.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use tokio::runtime::Handle;

use super::dialect::Program;
use super::permissions::ShellPermissions;
use super::pty::{PseudoTerminal, Pty};
use super::reader;
use super::scratch::{MAILBOXES, Scratch};
use super::session::{FolderListener, SessionParts, ShellSession, Startup};
use crate::blocking::blocking;
use crate::failure::{Failure, Result, fail, failure};
use crate::git;
use crate::sandbox::{self, ChatSandbox, SandboxMounts, Wrapped};
use crate::text;

/// These describe the terminal that Longarm itself was started in.
pub const OUTER_TERMINAL_VARIABLES: [&str; 6] = [
    "COLUMNS",
    "LINES",
    "TMUX",
    "TMUX_PANE",
    "STY",
    "TERM_PROGRAM",
];
pub const DEFAULT_LANG: &str = if cfg!(target_os = "macos") {
    "en_US.UTF-8"
} else {
    "C.UTF-8"
};

/// All that is needed to start a shell.
#[derive(Clone)]
pub struct ShellLaunch {
    pub program: Program,
    pub permissions: ShellPermissions,
    pub folder: PathBuf,
    /// The owner's PATH, where the shell's own start-up files would not give it.
    pub login_path: Option<OsString>,
    /// Where scratch folders go that are in no sandbox.
    pub scratch_parent: PathBuf,
    pub sandbox: Option<Arc<ChatSandbox>>,
    pub on_move: FolderListener,
}

/// A shell that is ready for a command.
pub struct StartedShell {
    pub session: Arc<ShellSession>,
    /// What the caller should be told about it.
    pub notices: Vec<String>,
}

/// Whether a shell reads the owner's start-up files.
#[derive(Clone, Copy)]
enum StartupFiles {
    Read,
    Skip,
}

impl ShellLaunch {
    pub async fn start(self) -> Result<StartedShell> {
        let session = self.spawn(StartupFiles::Read).await?;
        let trouble = match session.started().await {
            Startup::Ready { status, printed } => {
                let mut notices = Vec::new();
                if status != 0 && !printed.is_empty() {
                    let error = last_line(&printed);
                    notices.push(format!(
                        "The shell's start-up files reported an error: {error}"
                    ));
                }
                return Ok(StartedShell { session, notices });
            }
            Startup::Ended { printed } => {
                format!(
                    "ended the shell, or started another ({})",
                    last_line(&printed)
                )
            }
            Startup::Hung => {
                let limit = self.program.startup_limit();
                format!("did not finish within {} s", limit.as_secs())
            }
        };
        session.close("its start-up files misbehaved");
        self.start_without_startup_files(&trouble).await
    }

    /// `trouble` is what those files did on the first try.
    async fn start_without_startup_files(&self, trouble: &str) -> Result<StartedShell> {
        tracing::debug!("a shell did not become ready, and is tried without its start-up files");
        let session = self.spawn(StartupFiles::Skip).await?;
        let cause = match session.started().await {
            Startup::Ready { .. } => {
                let notices = vec![format!(
                    "The owner's start-up files {trouble}, so this shell runs without them."
                )];
                return Ok(StartedShell { session, notices });
            }
            Startup::Ended { printed } => last_line(&printed),
            Startup::Hung => "it does not answer".to_owned(),
        };
        session.close("it could not start");
        fail!(
            Unavailable,
            "the shell {} cannot start: {cause}. The owner can name another with --shell.",
            self.program.path.display()
        )
    }

    async fn spawn(&self, files: StartupFiles) -> Result<Arc<ShellSession>> {
        let launch = self.clone();
        let runtime = Handle::current();
        let session = blocking(move || launch.spawn_on_this_thread(files, runtime)).await?;
        tracing::debug!(confinement = ?self.permissions.confinement, "started a shell");
        Ok(session)
    }

    fn spawn_on_this_thread(
        self,
        files: StartupFiles,
        runtime: Handle,
    ) -> Result<Arc<ShellSession>> {
        let sandbox = self.sandbox.as_deref();
        let container = sandbox.and_then(ChatSandbox::container);
        let pty = Pty::open(container).map_err(cannot_start)?;
        let parent = sandbox.map_or(&*self.scratch_parent, ChatSandbox::folder);
        let scratch = Scratch::create(parent, &self.program).map_err(cannot_start)?;
        let wrapped = self.wrap(scratch.path(), pty.path())?;
        let git_channel = sandbox
            .map(|_| git::Channel::create(scratch.path(), &wrapped.scratch, &wrapped.program))
            .transpose()
            .map_err(cannot_start)?;
        let nonce = format!("{:016x}", getrandom::u64().unwrap_or_default());
        let environment = self.environment(&wrapped, &nonce, files);
        let mut command_line = wrapped.prefix;
        command_line.extend(self.program.command_line(&wrapped.scratch));

        // The first command moves the shell to its folder, which may exist only inside the sandbox.
        let existing = self.folder.ancestors().find(|folder| folder.is_dir());
        let start_folder = existing.unwrap_or(&self.folder);
        let wait_for_exit = pty
            .spawn(
                container,
                command_line,
                &environment,
                start_folder,
                scratch.path(),
            )
            .map_err(cannot_start)?;

        let session = Arc::new(ShellSession::new(SessionParts {
            pty,
            scratch,
            permissions: self.permissions,
            sandbox: self.sandbox,
            program: self.program,
            folder: self.folder,
            on_move: self.on_move,
            runtime,
        }));
        if let Err(error) = reader::start_threads(&session, &nonce, wait_for_exit) {
            session.close("it could not start");
            return Err(cannot_start(error));
        }
        if let Some(channel) = git_channel {
            session.serve_git(channel);
        }
        Ok(session)
    }

    /// The sandbox's wrapper, which is empty for a shell that has no sandbox.
    fn wrap(&self, scratch: &Path, terminal: Option<&Path>) -> Result<Wrapped> {
        let Some(sandbox) = &self.sandbox else {
            let mounts = SandboxMounts {
                scratch,
                writable_files: &[],
                temp: scratch,
                terminal,
            };
            return Ok(Wrapped::in_place(Vec::new(), &mounts));
        };
        for folder in self.program.own_folders() {
            fs::create_dir_all(folder).map_err(cannot_start)?;
        }
        let pipes = [MAILBOXES, git::FIFOS].concat();
        sandbox
            .wrap(scratch, &pipes, terminal)
            .map_err(sandbox::cannot_set_up)
    }

    fn environment(
        &self,
        wrapped: &Wrapped,
        nonce: &str,
        files: StartupFiles,
    ) -> BTreeMap<OsString, OsString> {
        let mut environment = self.permissions.environment();
        for name in OUTER_TERMINAL_VARIABLES {
            environment.remove(OsStr::new(name));
        }
        environment
            .entry("LANG".into())
            .or_insert_with(|| DEFAULT_LANG.into());
        self.program
            .add_variables(&mut environment, &wrapped.scratch);

        let mut set = |name: &str, value: &OsStr| {
            environment.insert(name.into(), value.to_owned());
        };
        set("TERM", OsStr::new("xterm-256color"));
        if let Some(path) = &self.login_path {
            set("PATH", path);
        }
        if cfg!(unix) {
            set("SHELL", self.program.path.as_os_str());
            set("PWD", self.folder.as_os_str());
        }
        if let Some(sandbox) = &self.sandbox {
            for (name, value) in sandbox.variables() {
                set(&name.to_string_lossy(), value);
            }
            let shims = wrapped.scratch.join(git::SHIM_FOLDER);
            set("LONGARM_SHIMS", shims.as_os_str());
            set("XDG_RUNTIME_DIR", wrapped.temp.as_os_str());
            set("TMPDIR", wrapped.temp.as_os_str());
            set("TMPPREFIX", wrapped.temp.join("zsh").as_os_str());
        }

        // The scripts in `init/` read these, and remove them.
        let terminal = wrapped.terminal.clone().unwrap_or_default();
        let skips_startup_files = match files {
            StartupFiles::Read => "",
            StartupFiles::Skip => "1",
        };
        set("LONGARM_SCRATCH", wrapped.scratch.as_os_str());
        set("LONGARM_TTY", terminal.as_os_str());
        set("LONGARM_NONCE", OsStr::new(nonce));
        set("LONGARM_BARE", OsStr::new(skips_startup_files));
        environment
    }
}

fn cannot_start(error: io::Error) -> Failure {
    failure!(Unavailable, "cannot start a shell: {error}.")
}

fn last_line(printed: &str) -> String {
    let line = printed.lines().last().unwrap_or("it printed nothing");
    text::clip(line, 300).into_owned()
}
