//! What a session does with its shell's output, markers and exit. The threads of `reader` call
//! these, so they may block.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::{Phase, Route, SessionState, ShellSession};
use crate::shell::command::LatestCommand;
use crate::shell::markers::Marker;
use crate::shell::patch::PatchAccess;
use crate::shell::pty::PseudoTerminal;
use crate::shell::record::JobId;
use crate::shell::terminal::Terminal;

/// How far a report on the shell's variables may lag behind the marker that it comes before.
const REPORT_TIME: Duration = Duration::from_secs(2);
/// A process that ends this soon after its command was not left behind.
const EXIT_TIME: Duration = Duration::from_millis(50);

impl ShellSession {
    /// Takes what the terminal printed between markers.
    pub fn on_output(&self, bytes: &[u8]) {
        let mut state = self.state.lock();
        let SessionState { route, router, .. } = &mut *state;
        let answers = match route {
            Route::ToCommand => router.feed(bytes),
            Route::Startup(terminal) => answer_queries(terminal, bytes),
            _ if self.program.queries_terminal() => answer_queries(&mut Terminal::new(), bytes),
            _ => return,
        };
        if !answers.is_empty() {
            // A program that is not reading its input is not waiting for the answer.
            let _ = self.pty.write(answers.as_bytes());
        }
    }

    /// Takes one of the shell's reports on itself. One that comes out of turn is ignored.
    pub fn on_marker(self: &Arc<Self>, marker: Marker) {
        // Whoever learns that the shell is free may read its variables at once.
        let frees_shell = match &marker {
            Marker::Ready(_) => self.phase() == Phase::Starting,
            Marker::End(job, _) => self.running().is_some_and(|output| output.id == *job),
            _ => false,
        };
        if frees_shell && !self.scratch.wait_for_report(REPORT_TIME) {
            tracing::debug!("a shell did not report its variables in time");
        }
        if let Marker::End(job, _) = &marker {
            self.note_leftovers(*job);
        }
        let mut state = self.state.lock();
        let running = self.running().map(|output| output.id);
        match marker {
            Marker::Ready(status) if self.phase() == Phase::Starting => {
                self.pty.record_shell_processes();
                self.startup_processes
                    .get_or_init(|| self.pty.processes_since(&[]));
                self.phase.send_replace(Phase::Ready(status));
            }
            // What a hook writes to the terminal itself cannot be told from a job's output.
            Marker::Hooks if running.is_some() && !state.has_jobs => state.route = Route::Nowhere,
            Marker::Begin(job) if running == Some(job) => state.route_to_command(),
            Marker::End(job, status) if running == Some(job) => {
                if self.program.prints_between_commands() {
                    state.route = Route::Nowhere;
                } else if matches!(state.route, Route::Nowhere) {
                    // The command was stopped before it began.
                    state.route_to_command();
                }
                state.finish_command(status, None);
            }
            Marker::Idle if running.is_none() && state.command.is_some() => {
                state.route = Route::ToCommand;
            }
            Marker::Folder(folder)
                if running.is_some() && folder.is_absolute() && folder != state.folder =>
            {
                (self.on_move)(&folder);
                state.folder = folder;
            }
            Marker::CwdMissing => state.remark_on_missing_folder(),
            Marker::Patch(folder) => {
                let access = state.command.as_ref().and_then(LatestCommand::patch_access);
                let call = self.clone().serve_patch(access, folder);
                self.scratch.patches.spawn(&self.runtime, call);
            }
            _ => {}
        }
    }

    /// Takes the shell's exit status, once nothing of it is left.
    pub fn on_exit(&self, status: i32) {
        self.scratch.finish_reports();
        let mut state = self.state.lock();
        let why = self
            .why_ended
            .get_or_init(|| format!("it exited with status {status}"));
        let remark = format!("The shell ended, and its processes with it: {why}.");
        state.finish_command(status, Some(remark));
        *self.latest_output.lock() = None;
        state.command = None;
        state.router.close();
        self.phase.send_replace(Phase::Ended);
    }

    /// Tells the watch of `job`, which is ending, of any processes that it leaves behind.
    fn note_leftovers(self: &Arc<Self>, job: JobId) {
        let Some(earlier) = self.processes_before(job) else {
            return;
        };
        if self.pty.processes_since(&earlier).is_empty() {
            return;
        }
        std::thread::sleep(EXIT_TIME);
        if self.pty.processes_since(&earlier).is_empty() {
            return;
        }
        let session = Arc::downgrade(self);
        let has_left = move |session: Arc<Self>| {
            !session.has_ended() && !session.pty.processes_since(&earlier).is_empty()
        };
        if let Some(command) = self.state.lock().command_for(job) {
            let still_runs = move || session.upgrade().is_some_and(&has_left);
            command.watch.note_leftovers(still_runs);
        }
    }

    async fn serve_patch(self: Arc<Self>, access: Option<PatchAccess>, folder: PathBuf) {
        let patches = &self.scratch.patches;
        let outcome = patches.apply(access, folder).await;

        let mut state = self.state.lock();
        if let (Ok(applied), Some(command)) = (&outcome, &mut state.command) {
            command.change = applied.change.or(command.change);
        }
        // The caller is about to be ended, and an answer would let its command go on until then.
        if self.closing.is_cancelled() {
            return;
        }
        if state
            .command
            .as_ref()
            .is_some_and(LatestCommand::is_stopped)
        {
            patches.answer_with_nothing();
        } else {
            patches.answer(&outcome);
        }
    }
}

impl SessionState {
    fn route_to_command(&mut self) {
        if let Some(command) = &self.command {
            self.router.begin(command.output.clone(), self.has_jobs);
            self.route = Route::ToCommand;
        }
    }

    fn remark_on_missing_folder(&mut self) {
        if let Some(command) = &mut self.command {
            command.remark = Some(format!(
                "The shell's folder {} no longer exists. Use cd, or pass cwd.",
                self.folder.display()
            ));
        }
    }
}

/// Feeds output that no log keeps to `terminal`, and gives the answers to any queries in it.
fn answer_queries(terminal: &mut Terminal, bytes: &[u8]) -> String {
    terminal.feed(bytes);
    terminal.settled().clear();
    terminal.take_answers()
}
