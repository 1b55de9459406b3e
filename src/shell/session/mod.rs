//! One running shell: handing it commands, asking about it, and ending it. What the shell sends
//! back is taken up in `events`.

mod events;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::sync::watch;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::command::{Handlers, LatestCommand};
use super::dialect::Program;
use super::output::JobOutput;
use super::permissions::ShellPermissions;
use super::pty::{Force, PseudoTerminal, Pty, REPAINTS};
use super::record::JobId;
use super::router::Router;
use super::scratch::Scratch;
use super::state::Occasion;
use super::terminal::Terminal;
use crate::failure::{Result, fail};
use crate::git;
use crate::process::Pid;
use crate::sandbox::ChatSandbox;

/// The status that shells give to a command that they cannot run.
const CANNOT_RUN: i32 = 126;

/// Told when a command has moved the shell to another folder.
pub type FolderListener = Arc<dyn Fn(&Path) + Send + Sync>;

/// What a session is made from, once its shell has been spawned.
pub struct SessionParts {
    pub pty: Pty,
    pub scratch: Scratch,
    pub permissions: ShellPermissions,
    pub sandbox: Option<Arc<ChatSandbox>>,
    pub program: Program,
    pub folder: PathBuf,
    pub on_move: FolderListener,
    pub runtime: Handle,
}

/// One shell process on its terminal, from its start to its end.
pub struct ShellSession {
    pub pty: Pty,
    pub scratch: Scratch,
    pub program: Program,
    pub sandbox: Option<Arc<ChatSandbox>>,
    permissions: Mutex<ShellPermissions>,
    on_move: FolderListener,
    runtime: Handle,
    /// Held while the log is written. Other chats use the fields below, so those are outside it.
    state: Mutex<SessionState>,
    phase: watch::Sender<Phase>,
    /// The output of `state.command`.
    latest_output: Mutex<Option<Arc<JobOutput>>>,
    /// What the start-up files left running.
    startup_processes: OnceLock<Vec<Pid>>,
    why_ended: OnceLock<String>,
    closing: CancellationToken,
}

/// How a shell's start went. `printed` is what its start-up files printed.
pub enum Startup {
    Ready { status: i32, printed: String },
    Ended { printed: String },
    Hung,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Starting,
    /// With the status of the start-up files.
    Ready(i32),
    Ended,
}

struct SessionState {
    folder: PathBuf,
    /// Whether the next command enters its folder even if the shell seems to be there.
    must_move: bool,
    /// That of the sandbox when the last command began.
    generation: u64,
    route: Route,
    router: Router,
    /// Whether earlier commands had left something running when the latest was handed over.
    has_jobs: bool,
    command: Option<LatestCommand>,
}

/// Where the terminal's output goes.
enum Route {
    Startup(Box<Terminal>),
    ToCommand,
    /// For the remarks of PowerShell between commands, and those of the owner's hooks.
    Nowhere,
}

impl ShellSession {
    pub fn new(parts: SessionParts) -> Self {
        Self {
            pty: parts.pty,
            scratch: parts.scratch,
            program: parts.program,
            sandbox: parts.sandbox,
            permissions: Mutex::new(parts.permissions),
            on_move: parts.on_move,
            runtime: parts.runtime,
            state: Mutex::new(SessionState {
                folder: parts.folder,
                must_move: false,
                generation: 0,
                route: Route::Startup(Box::new(Terminal::new())),
                router: Router::default(),
                has_jobs: false,
                command: None,
            }),
            phase: watch::Sender::new(Phase::Starting),
            latest_output: Mutex::default(),
            startup_processes: OnceLock::new(),
            why_ended: OnceLock::new(),
            closing: CancellationToken::new(),
        }
    }

    /// Waits until the shell has read its start-up files, or has had long enough.
    pub async fn started(&self) -> Startup {
        let mut phase = self.phase.subscribe();
        let has_started = phase.wait_for(|phase| *phase != Phase::Starting);
        let limit = self.program.startup_limit();
        // Running out of time is one of the outcomes below.
        let _ = timeout(limit, has_started).await;
        let route = std::mem::replace(&mut self.state.lock().route, Route::Nowhere);
        let printed = match route {
            Route::Startup(terminal) => terminal.open_text().trim().to_owned(),
            Route::ToCommand | Route::Nowhere => String::new(),
        };
        match self.phase() {
            Phase::Ready(status) => Startup::Ready { status, printed },
            Phase::Ended => Startup::Ended { printed },
            Phase::Starting => Startup::Hung,
        }
    }

    /// To be awaited before [`Self::run`], so that no answer reaches the wrong `apply_patch`.
    pub async fn finish_patches(&self) {
        let may_be_read = || self.has_background_processes();
        self.scratch.patches.finish_calls(may_be_read).await;
    }

    /// Starts the command `text` in `folder`. If that fails, `output` is ended.
    pub fn run(
        &self,
        output: Arc<JobOutput>,
        text: &str,
        folder: &Path,
        handlers: Handlers,
    ) -> Result<()> {
        let earlier_processes = self.pty.processes_since(&[]);
        let from_startup = self.startup_processes.get().map_or(&[][..], Vec::as_slice);
        let has_jobs = earlier_processes
            .iter()
            .any(|process| !from_startup.contains(process));
        if has_jobs {
            handlers.watch.note_other_processes();
        }
        let command =
            LatestCommand::new(output.clone(), earlier_processes, handlers, &self.closing);

        let generation = self.sandbox.as_ref().map_or(0, |it| it.generation());
        let mut state = self.state.lock();
        // A shell stays on the mount on which it entered its folder, even once another covers that.
        state.must_move |= std::mem::replace(&mut state.generation, generation) != generation;
        let must_move = std::mem::take(&mut state.must_move) || state.folder != folder;
        let instruction = self
            .program
            .run_instruction(output.id, must_move.then_some(folder));
        // A marker that is only text could be wiped by the command before the console had sent it.
        if REPAINTS {
            state.router.begin(output.clone(), false);
            state.route = Route::ToCommand;
        } else if self.program.prints_between_commands() {
            state.route = Route::Nowhere;
        }
        state.has_jobs = has_jobs;
        *self.latest_output.lock() = Some(output);
        state.command = Some(command);
        if let Err(error) = self.send_command(text, &instruction) {
            let remark = "The command could not be handed to the shell, and did not run.";
            state.finish_command(CANNOT_RUN, Some(remark.to_owned()));
            fail!(
                Failed,
                "cannot hand the command to the shell, so nothing ran: {error}. Try again, and if \
                 that fails too, check the free disk space."
            );
        }
        Ok(())
    }

    /// Cancels the patches of `job`, makes the shell drop its rest, and signals its processes.
    /// Does nothing once the shell has gone on to another command.
    pub fn signal_command(&self, job: JobId, force: Force) {
        // Held to the end, so that a cancelled `apply_patch` returns only after the signals.
        let mut state = self.state.lock();
        let Some(command) = state.command_for(job) else {
            return;
        };
        if command.is_running() {
            command.mark_stopped();
            self.pty.interrupt_shell();
            // The interrupt may cut the shell's own report of the end short.
            if let Err(error) = self.scratch.instruct(&self.program.end_instruction(job)) {
                tracing::debug!("cannot ask the shell to report the end of command {job}: {error}");
            }
        }
        self.pty.signal_since(&command.earlier_processes, force);
    }

    /// Starts to end the shell and all its processes. `why` is a clause, for the caller to read.
    pub fn close(&self, why: &str) {
        self.closing.cancel();
        if self.why_ended.set(why.to_owned()).is_ok() {
            self.pty.hang_up();
        }
    }

    /// Another shell's command may have widened the sandbox that they share.
    pub fn permissions(&self) -> ShellPermissions {
        let mut permissions = self.permissions.lock().clone();
        if let Some(sandbox) = &self.sandbox {
            permissions.scope = sandbox.scope();
        }
        permissions
    }

    /// Serves the requests of the shell's `git` until the shell ends.
    pub fn serve_git(self: &Arc<Self>, channel: git::Channel) {
        let session = self.clone();
        self.runtime.spawn(async move {
            let access = || session.state.lock().command.as_ref()?.git_access();
            tokio::select! {
                () = git::serve(channel, access) => {}
                () = session.ended() => {}
            }
        });
    }

    /// Only changes the record, and gives the previous one.
    pub fn replace_permissions(&self, permissions: ShellPermissions) -> ShellPermissions {
        std::mem::replace(&mut *self.permissions.lock(), permissions)
    }

    /// Makes the next command enter its folder by its path, wherever the shell seems to be.
    pub fn enter_folder_again(&self) {
        self.state.lock().must_move = true;
    }

    pub fn folder(&self) -> PathBuf {
        self.state.lock().folder.clone()
    }

    /// The output of the running command, or else of the last one.
    pub fn latest_output(&self) -> Option<Arc<JobOutput>> {
        self.latest_output.lock().clone()
    }

    /// The output of the running command.
    pub fn running(&self) -> Option<Arc<JobOutput>> {
        self.latest_output().filter(|output| !output.has_ended())
    }

    /// What was running before `job`, if that is still this shell's latest.
    pub fn processes_before(&self, job: JobId) -> Option<Vec<Pid>> {
        let mut state = self.state.lock();
        Some(state.command_for(job)?.earlier_processes.clone())
    }

    /// Whether a command left something running, such as a server started with `&`.
    pub fn has_background_processes(&self) -> bool {
        let from_startup = self.startup_processes.get().map_or(&[][..], Vec::as_slice);
        !self.pty.processes_since(from_startup).is_empty()
    }

    /// Why the shell has ended or is ending, as a clause.
    pub fn why_ended(&self) -> Option<String> {
        self.why_ended.get().cloned()
    }

    pub fn has_ended(&self) -> bool {
        self.phase() == Phase::Ended
    }

    /// Once this returns, the end of the shell's command is recorded, and its logs are final.
    pub async fn ended(&self) {
        let mut phase = self.phase.subscribe();
        // The sender is a field of `self`, so it outlives the wait.
        let _ = phase.wait_for(|phase| *phase == Phase::Ended).await;
    }

    /// As [`Self::ended`], for a thread outside the runtime.
    pub fn block_until_ended(&self) {
        self.runtime.block_on(self.ended());
    }

    fn phase(&self) -> Phase {
        *self.phase.borrow()
    }

    fn send_command(&self, text: &str, instruction: &str) -> io::Result<()> {
        if let Some(why) = self.why_ended() {
            return Err(io::Error::other(format!("it has just ended ({why})")));
        }
        self.scratch.write_command(&self.program.script(text))?;
        // A shell that queries its terminal drops unread input itself. It would wait for ever for
        // an answer that was dropped here.
        if !self.program.queries_terminal() {
            self.pty.reset()?;
        }
        self.scratch.state.await_next(Occasion::End);
        self.scratch.instruct(instruction)
    }
}

impl SessionState {
    fn command_for(&mut self, job: JobId) -> Option<&mut LatestCommand> {
        self.command
            .as_mut()
            .filter(|command| command.output.id == job)
    }

    fn finish_command(&mut self, status: i32, remark: Option<String>) {
        if let Some(command) = &mut self.command {
            command.finish(status, remark, &self.folder);
        }
    }
}
