//! One living shell. A thread drains its terminal at all times, and routes the output by the shell's markers.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::dialect::Program;
use super::job::{End, Job};
use super::launch::ShellLaunch;
use super::markers::{Marker, Piece, Scanner};
use super::permissions::ShellPermissions;
use super::pty::{Pty, REPAINTS, Read};
use super::scratch::Scratch;
use super::terminal::Terminal;
use crate::blocking::may_block;
use crate::failure::{Result, failure};
use crate::files::ChangeId;
use crate::process::Pid;
use crate::sandbox::Guards;

/// How far the log on disk may lag behind the terminal.
const CHECKPOINT: Duration = Duration::from_millis(100);
/// A shell that has printed this much counts as one that floods.
const FLOOD: u64 = crate::text::MIB;
const INTERRUPTED: i32 = 130;

/// Told when a command has moved the shell to another folder.
pub type FolderListener = Arc<dyn Fn(&Path) + Send + Sync>;
/// Applies patches for the shell's `apply_patch`.
pub type Patcher =
    Arc<dyn Fn(PatchRequest) -> BoxFuture<'static, Result<AppliedPatch>> + Send + Sync>;

/// A patch that a command has handed to the shell's `apply_patch`.
pub struct PatchRequest {
    pub folder: PathBuf,
    pub patch: String,
    /// Set once the command is stopped or has ended. After that the patch must not apply.
    pub cancelled: CancellationToken,
}

/// What came of a [`PatchRequest`].
pub struct AppliedPatch {
    pub change: Option<ChangeId>,
    /// For the command to print.
    pub text: String,
}

pub struct ShellSession {
    pub pty: Pty,
    pub scratch: Scratch,
    pub permissions: ShellPermissions,
    pub guards: Guards,
    program: Program,
    on_move: FolderListener,
    runtime: tokio::runtime::Handle,
    state: Mutex<SessionState>,
    phase: watch::Sender<Phase>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Starting,
    /// With the status of the start-up files.
    Ready(i32),
    Ended,
}

pub enum Startup {
    Ready { status: i32, said: String },
    Ended { said: String },
    Hung,
}

struct SessionState {
    folder: PathBuf,
    route: Route,
    /// The running command, or else the last one.
    turn: Option<Turn>,
    /// What the start-up files left running.
    residents: Vec<Pid>,
    why_ended: Option<String>,
}

enum Route {
    Startup(Box<Terminal>),
    ToJob,
    /// The shell's own remarks between commands.
    Nowhere,
}

struct Turn {
    job: Arc<Job>,
    patcher: Option<Patcher>,
    /// Set when the command is stopped or ends.
    over: CancellationToken,
    change: Option<ChangeId>,
    remark: Option<String>,
    interrupted: bool,
    /// What was running before the command, and so is not part of it.
    earlier: Vec<Pid>,
}

impl ShellSession {
    pub fn new(
        pty: Pty,
        scratch: Scratch,
        guards: Guards,
        launch: ShellLaunch,
        runtime: tokio::runtime::Handle,
    ) -> Self {
        let ShellLaunch {
            program,
            permissions,
            folder,
            on_move,
            ..
        } = launch;
        let route = Route::Startup(Box::new(Terminal::new()));
        let state = Mutex::new(SessionState {
            folder,
            route,
            turn: None,
            residents: Vec::new(),
            why_ended: None,
        });
        Self {
            pty,
            scratch,
            permissions,
            guards,
            program,
            on_move,
            runtime,
            state,
            phase: watch::Sender::new(Phase::Starting),
        }
    }

    /// Starts the threads that drain the terminal and `wait` for the shell's end.
    pub fn serve(
        self,
        nonce: &str,
        wait: impl FnOnce() -> i32 + Send + 'static,
    ) -> io::Result<Arc<Self>> {
        let session = Arc::new(self);
        let scanner = if REPAINTS {
            Scanner::printed(nonce, session.scratch.markers()?)
        } else {
            Scanner::new(nonce)
        };
        let (reader, waiter) = (session.clone(), session.clone());
        let (draining, drained) = mpsc::channel::<()>();
        let thread = || std::thread::Builder::new().name("shell".to_owned());
        let threads = thread().spawn(move || {
            let status = wait();
            // The last output comes first, unless a process that escaped holds the terminal open.
            let _ = drained.recv_timeout(Duration::from_millis(500));
            waiter.on_exit(status);
        });
        let threads = threads.and_then(|_| {
            thread().spawn(move || {
                // With nobody reading its terminal, a command would seem to run for ever.
                if catch_unwind(AssertUnwindSafe(|| reader.drain(scanner))).is_err() {
                    reader.close("Longarm met an internal error while reading its output");
                }
                drop(draining);
            })
        });
        threads.inspect_err(|_| session.pty.hang_up())?;
        Ok(session)
    }

    pub async fn started(&self, limit: Duration) -> Startup {
        let mut phase = self.phase.subscribe();
        // Running out of time is one of the outcomes below.
        let _ =
            tokio::time::timeout(limit, phase.wait_for(|phase| *phase != Phase::Starting)).await;
        let said = match std::mem::replace(&mut self.state.lock().route, Route::Nowhere) {
            Route::Startup(terminal) => terminal.open_text().trim().to_owned(),
            _ => String::new(),
        };
        match *self.phase.borrow() {
            Phase::Ready(status) => Startup::Ready { status, said },
            Phase::Ended => Startup::Ended { said },
            Phase::Starting => Startup::Hung,
        }
    }

    pub fn run(
        &self,
        job: Arc<Job>,
        command: &str,
        move_to: Option<&Path>,
        patcher: Patcher,
    ) -> Result<()> {
        let order = self.program.run_order(job.id, move_to);
        let turn = Turn {
            job,
            patcher: Some(patcher),
            over: CancellationToken::new(),
            change: None,
            remark: None,
            interrupted: false,
            earlier: self.pty.processes_since(&[]),
        };
        let mut state = self.state.lock();
        // A marker that is only text could be wiped by the command before the console had sent it.
        state.route = if REPAINTS {
            Route::ToJob
        } else {
            Route::Nowhere
        };
        state.turn.replace(turn).inspect(|last| last.job.retire());
        // A shell that asks drops unread input itself, and would wait for ever for an answer that was dropped here.
        let reset = |()| {
            if self.program.asks_the_terminal() {
                Ok(())
            } else {
                self.pty.reset()
            }
        };
        let sent = (self.scratch.write_command(command).and_then(reset)).and_then(|()| {
            if self.has_ended() {
                Err(io::Error::other("it has just ended"))
            } else {
                self.scratch.order(&order)
            }
        });
        sent.map_err(|error| {
            state.finish(126, Some("The command could not be handed to the shell, and did not run.".to_owned()));
            failure!(Failed, "cannot hand the command to the shell, so nothing ran: {error}. Check the free disk space, then try again.")
        })
    }

    /// Makes the shell drop the rest of `job`, once its current program has ended.
    pub fn interrupt(&self, job: &Job) {
        if let Some(turn) = self
            .state
            .lock()
            .turn
            .as_mut()
            .filter(|turn| turn.job.id == job.id && !job.has_ended())
        {
            turn.interrupted = true;
            turn.over.cancel();
            self.pty.interrupt_shell();
            // The interrupt may cut the report of the job's end short. If this fails too, the shell is closed.
            let _ = self.scratch.order(&self.program.end_order(job.id));
        }
    }

    pub fn folder(&self) -> PathBuf {
        self.state.lock().folder.clone()
    }

    pub fn last_job(&self) -> Option<Arc<Job>> {
        self.state.lock().turn.as_ref().map(|turn| turn.job.clone())
    }

    pub fn running(&self) -> Option<Arc<Job>> {
        self.last_job().filter(|job| !job.has_ended())
    }

    /// What was running before `job`, if that is still this shell's latest.
    pub fn processes_before(&self, job: &Job) -> Option<Vec<Pid>> {
        self.state
            .lock()
            .turn
            .as_ref()
            .filter(|turn| turn.job.id == job.id)
            .map(|turn| turn.earlier.clone())
    }

    /// Whether a command left something running, such as a server started with `&`.
    pub fn has_background_processes(&self) -> bool {
        let residents = self.state.lock().residents.clone();
        !self.pty.processes_since(&residents).is_empty()
    }

    pub fn has_ended(&self) -> bool {
        *self.phase.borrow() == Phase::Ended
    }

    /// Why the shell has ended or is ending, as a clause.
    pub fn why_ended(&self) -> Option<String> {
        self.state.lock().why_ended.clone()
    }

    /// Starts to end the shell and all its processes.
    pub fn close(&self, why: &str) {
        let mut state = self.state.lock();
        if state.why_ended.is_none() {
            state.why_ended = Some(why.to_owned());
            self.pty.hang_up();
        }
    }

    pub async fn ended(&self) {
        // The sender is this session's own, so it outlives the wait.
        let _ = self
            .phase
            .subscribe()
            .wait_for(|phase| *phase == Phase::Ended)
            .await;
    }

    fn drain(self: &Arc<Self>, mut scanner: Scanner) {
        let mut buffer = vec![0; 16 * 1024];
        let mut unsaved_since: Option<Instant> = None;
        let mut total: u64 = 0;
        loop {
            let count = match self
                .pty
                .read(&mut buffer, unsaved_since.map(|_| CHECKPOINT))
            {
                Read::Bytes(count) => count,
                Read::Quiet => 0,
                Read::Closed => return,
            };
            scanner.scan(&buffer[..count], |piece| match piece {
                Piece::Output([]) => {}
                Piece::Output(bytes) => {
                    unsaved_since.get_or_insert_with(Instant::now);
                    self.on_output(bytes);
                }
                Piece::Marker(marker) => self.on_marker(marker),
            });
            if (total + 1..=total + count as u64).contains(&FLOOD) {
                self.pty.give_way();
            }
            total += count as u64;
            if unsaved_since
                .take_if(|since| since.elapsed() >= CHECKPOINT)
                .is_some()
            {
                self.last_job().inspect(|job| job.checkpoint());
            }
        }
    }

    fn on_output(&self, bytes: &[u8]) {
        let mut state = self.state.lock();
        let SessionState { route, turn, .. } = &mut *state;
        let answers = match (route, turn) {
            (Route::ToJob, Some(turn)) => turn.job.feed(bytes),
            (Route::Startup(terminal), _) => {
                terminal.feed(bytes);
                terminal.settled().clear();
                terminal.take_answers()
            }
            _ if self.program.asks_the_terminal() => {
                let mut terminal = Terminal::new();
                terminal.feed(bytes);
                terminal.take_answers()
            }
            _ => return,
        };
        if !answers.is_empty() {
            // A program that is not reading its input is not waiting for the answer.
            let _ = self.pty.write(answers.as_bytes());
        }
    }

    fn on_marker(self: &Arc<Self>, marker: Marker) {
        let mut state = self.state.lock();
        let running = state
            .turn
            .as_ref()
            .map(|turn| &turn.job)
            .filter(|job| !job.has_ended())
            .map(|job| job.id);
        match marker {
            Marker::Ready(status) if *self.phase.borrow() == Phase::Starting => {
                self.pty.note_shell();
                state.residents = self.pty.processes_since(&[]);
                self.phase.send_replace(Phase::Ready(status));
            }
            Marker::Begin(job) if running == Some(job) => state.route = Route::ToJob,
            Marker::End(job, status) if running == Some(job) => {
                state.route = Route::Nowhere;
                state.finish(status, None);
            }
            Marker::Idle if running.is_none() && state.turn.is_some() => state.route = Route::ToJob,
            Marker::Folder(folder)
                if folder != state.folder && folder.is_absolute() && running.is_some() =>
            {
                (self.on_move)(&folder);
                state.folder = folder;
            }
            Marker::CwdMissing => {
                let remark = format!(
                    "The shell's folder {} no longer exists. Use cd, or pass cwd.",
                    state.folder.display()
                );
                state
                    .turn
                    .iter_mut()
                    .for_each(|turn| turn.remark = Some(remark.clone()));
            }
            Marker::Patch(folder) => {
                let patcher = state.turn.as_ref().and_then(|turn| turn.patcher.clone());
                let running = state.turn.as_ref().filter(|turn| !turn.job.has_ended());
                let cancelled = running.map(|turn| turn.over.clone()).unwrap_or_default();
                self.runtime.spawn(may_block(
                    self.clone().apply_patch(patcher, folder, cancelled),
                ));
            }
            _ => {}
        }
    }

    async fn apply_patch(
        self: Arc<Self>,
        patcher: Option<Patcher>,
        folder: PathBuf,
        cancelled: CancellationToken,
    ) {
        let outcome = match (self.scratch.take_patch(), patcher) {
            (Ok(patch), Some(patcher)) => {
                patcher(PatchRequest {
                    folder,
                    patch,
                    cancelled: cancelled.clone(),
                })
                .await
            }
            (Ok(_), None) => Err(failure!(
                InvalidArgument,
                "apply_patch works only while its command is in the foreground."
            )),
            (Err(error), _) => Err(failure!(InvalidArgument, "cannot read the patch: {error}.")),
        };
        // The shell may be at its next command, which must not get this answer.
        if cancelled.is_cancelled()
            && self.running().is_none_or(|_| {
                self.state
                    .lock()
                    .turn
                    .as_ref()
                    .is_some_and(|turn| !turn.over.is_cancelled())
            })
        {
            return;
        }
        if let (Ok(AppliedPatch { change, .. }), Some(turn)) =
            (&outcome, &mut self.state.lock().turn)
        {
            turn.change = change.or(turn.change);
        }
        // The pipe was emptied for this answer, so only a shell that has gone can fail to take it.
        let _ = match outcome {
            Ok(AppliedPatch { text, .. }) => self.scratch.answer_patch(0, &text),
            Err(failure) => self.scratch.answer_patch(1, &failure.to_string()),
        };
    }

    fn on_exit(&self, status: i32) {
        let mut state = self.state.lock();
        let why = state
            .why_ended
            .get_or_insert_with(|| format!("it exited with status {status}"))
            .clone();
        self.phase.send_replace(Phase::Ended);
        state.finish(
            status,
            Some(format!(
                "The shell ended, and its processes with it: {why}."
            )),
        );
        state.turn.take().inspect(|last| last.job.retire());
    }
}

impl SessionState {
    fn finish(&mut self, status: i32, remark: Option<String>) {
        if let Some(turn) = self.turn.as_mut().filter(|turn| !turn.job.has_ended()) {
            turn.patcher = None;
            turn.over.cancel();
            // zsh gives an interrupted loop of builtins the status of whatever ran last.
            let status = if turn.interrupted && status < 128 {
                INTERRUPTED
            } else {
                status
            };
            turn.job.finish(
                End {
                    status,
                    remark: remark.or(turn.remark.take()),
                    change: turn.change,
                },
                &self.folder,
            );
        }
    }
}
