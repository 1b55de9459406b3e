//! Starting a shell: its command line, its environment, and a second try without start-up files that misbehave.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

use super::dialect::Program;
use super::permissions::ShellPermissions;
use super::pty::Pty;
use super::scratch::{MAILBOXES, Scratch};
use super::session::{FolderListener, ShellSession, Startup};
use crate::blocking::blocking;
use crate::config::store;
use crate::failure::{Result, fail, failure};
use crate::sandbox::{self, SandboxMounts, Wrapped};
use crate::text;

#[derive(Clone)]
pub struct ShellLaunch {
    pub program: Program,
    pub permissions: ShellPermissions,
    pub folder: PathBuf,
    /// Exported variables to take over from another shell.
    pub inherited: Vec<u8>,
    /// Where scratch folders go.
    pub scratch_parent: PathBuf,
    /// The chat's temporary folder, for a sandboxed shell.
    pub temp: PathBuf,
    pub on_move: FolderListener,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum StartupFiles {
    Read,
    Skip,
}

impl ShellLaunch {
    /// The shell, and a notice if its start-up files gave trouble.
    pub async fn start(self) -> Result<(Arc<ShellSession>, Option<String>)> {
        let (session, startup) = self.clone().attempt(StartupFiles::Read).await?;
        let trouble = match startup {
            Startup::Ready { status, said } if status == 0 || said.is_empty() => {
                return Ok((session, None));
            }
            Startup::Ready { said, .. } => {
                return Ok((
                    session,
                    Some(format!(
                        "The shell's start-up files reported an error: {}",
                        last_words(&said)
                    )),
                ));
            }
            Startup::Ended { said } => format!(
                "ended the shell, or started another ({})",
                last_words(&said)
            ),
            Startup::Hung => format!(
                "did not finish within {} s",
                self.program.startup_limit().as_secs()
            ),
        };
        session.close("its start-up files misbehaved");
        let path = self.program.path.clone();
        let (session, startup) = self.attempt(StartupFiles::Skip).await?;
        let cause = match startup {
            Startup::Ready { .. } => {
                return Ok((
                    session,
                    Some(format!(
                        "The owner's start-up files {trouble}, so this shell runs without them."
                    )),
                ));
            }
            Startup::Ended { said } => last_words(&said),
            Startup::Hung => "it does not answer".to_owned(),
        };
        session.close("it could not start");
        fail!(
            Unavailable,
            "the shell {} cannot start: {cause}. The owner can name another with --shell.",
            path.display()
        )
    }

    async fn attempt(self, files: StartupFiles) -> Result<(Arc<ShellSession>, Startup)> {
        let (runtime, limit) = (
            tokio::runtime::Handle::current(),
            self.program.startup_limit(),
        );
        let session = blocking(move || self.spawn(files, runtime)).await?;
        let startup = session.started(limit).await;
        tracing::debug!(confinement = ?session.permissions.confinement, is_ready = matches!(startup, Startup::Ready { .. }), "started a shell");
        Ok((session, startup))
    }

    fn spawn(
        self,
        files: StartupFiles,
        runtime: tokio::runtime::Handle,
    ) -> Result<Arc<ShellSession>> {
        let cannot =
            |error: std::io::Error| failure!(Unavailable, "cannot start a shell: {error}.");
        let pty = Pty::open().map_err(cannot)?;
        let scratch = Scratch::create(&self.scratch_parent, &self.program, &self.inherited)
            .map_err(cannot)?;
        let mounts = SandboxMounts {
            scratch: scratch.path(),
            mailboxes: &MAILBOXES,
            temp: &self.temp,
            terminal: Some(&pty.path),
        };
        let mut environment = self.permissions.environment();
        let inside = match self.permissions.sandbox() {
            None => Wrapped::in_place(Vec::new(), &mounts),
            Some(sandbox) => {
                store::create_private_folder(&self.temp).map_err(cannot)?;
                self.program
                    .own_folders()
                    .iter()
                    .try_for_each(std::fs::create_dir_all)
                    .map_err(cannot)?;
                let inside = sandbox::wrap(sandbox, &self.permissions.scope, &mounts)?;
                environment.insert("TMPDIR".into(), inside.temp.clone().into());
                environment.insert("TMPPREFIX".into(), inside.temp.join("zsh").into());
                inside
            }
        };
        let nonce = format!("{:016x}", getrandom::u64().unwrap_or_default());
        let mut variables = self
            .program
            .variables(&inside.scratch, environment.get(&OsString::from("ZDOTDIR")));
        variables.extend([
            ("TERM", "xterm-256color".into()),
            ("LONGARM_SCRATCH", inside.scratch.clone().into()),
            ("LONGARM_TTY", inside.terminal.unwrap_or_default().into()),
            ("LONGARM_NONCE", nonce.clone().into()),
            (
                "LONGARM_BARE",
                if files == StartupFiles::Skip { "1" } else { "" }.into(),
            ),
        ]);
        if cfg!(unix) {
            variables.extend([
                ("SHELL", self.program.path.clone().into()),
                ("PWD", self.folder.clone().into()),
            ]);
        }
        environment.extend(
            variables
                .into_iter()
                .map(|(name, value)| (name.into(), value)),
        );
        environment.entry("LANG".into()).or_insert(
            if cfg!(target_os = "macos") {
                "en_US.UTF-8"
            } else {
                "C.UTF-8"
            }
            .into(),
        );
        // These describe the terminal that Longarm itself was started in.
        environment.retain(|name, _| {
            ![
                "COLUMNS",
                "LINES",
                "TMUX",
                "TMUX_PANE",
                "STY",
                "TERM_PROGRAM",
            ]
            .iter()
            .any(|own| name == own)
        });

        let command = inside
            .prefix
            .into_iter()
            .chain(self.program.command_line(&inside.scratch))
            .collect();
        // The first command moves the shell to its folder, which may exist only inside the sandbox.
        let start = self
            .folder
            .ancestors()
            .find(|folder| folder.is_dir())
            .unwrap_or(&self.folder);
        let wait = pty
            .spawn(command, &environment, start, scratch.path())
            .map_err(cannot)?;
        ShellSession::new(pty, scratch, inside.guards, self, runtime)
            .serve(&nonce, wait)
            .map_err(cannot)
    }
}

fn last_words(said: &str) -> String {
    text::clip(said.lines().last().unwrap_or("it printed nothing"), 300).into_owned()
}
