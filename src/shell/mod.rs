//! Persistent shells on real terminals: starting commands in them, and keeping their number within bounds.

mod archive;
mod chat_shells;
mod dialect;
mod excerpt;
#[cfg(feature = "fuzzing")]
mod fuzz;
mod job;
mod keys;
mod launch;
mod log;
mod markers;
mod permissions;
mod pty;
mod scratch;
mod session;
mod steer;
mod terminal;
mod wait;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::time::Instant;

use self::archive::Archive;
use self::chat_shells::ShellSlot;
pub use self::chat_shells::{ChatShells, JobReport};
pub use self::dialect::Program;
#[cfg(feature = "fuzzing")]
pub use self::fuzz::fuzz_markers;
pub use self::job::{Job, JobId, JobRecord};
use self::launch::ShellLaunch;
pub use self::permissions::ShellPermissions;
pub use self::pty::InputMode;
pub use self::session::{AppliedPatch, PatchRequest, Patcher};
use self::session::{FolderListener, ShellSession};
pub use self::steer::{PendingInput, stop};
pub use self::wait::WaitOptions;
use crate::config::store;
use crate::failure::{IoContext, Result, fail, failure};
use crate::gate::{Confinement, Effect, Permit};
use crate::text;

pub const MAIN: &str = "main";
const SHELLS_PER_CHAT: usize = 16;
const SHELLS_IN_ALL: usize = 64;
/// Calls sent together should not fail because one was a moment ahead.
const QUEUE_TIME: Duration = Duration::from_secs(1);

pub struct Shells {
    /// The shell that the owner chose, if any.
    chosen: Option<PathBuf>,
    state: PathBuf,
    archive: Archive,
    by_chat: Mutex<HashMap<String, Arc<ChatShells>>>,
}

pub struct RunRequest {
    pub shell: String,
    pub command: String,
    /// Where to move first.
    pub cwd: Option<PathBuf>,
    /// Where a shell that has never run starts.
    pub default_folder: PathBuf,
    pub permissions: ShellPermissions,
    /// Run in a new shell, which starts as a copy of the named one and ends with the command.
    pub ephemeral: bool,
    pub patcher: Patcher,
}

impl Shells {
    pub fn new(state: &Path, chosen: Option<PathBuf>) -> Result<Self> {
        let shells = Self {
            chosen,
            state: state.to_owned(),
            archive: Archive::new(state.join("jobs")),
            by_chat: Mutex::default(),
        };
        // What the last server's shells left is of no use, and harmless if it stays.
        let _ = std::fs::remove_dir_all(shells.scratch_parent());
        store::create_private_folder(&shells.bookmarks_folder())
            .context("create", &shells.bookmarks_folder())?;
        Ok(shells)
    }

    pub fn program(&self) -> Result<Program> {
        Program::find(self.chosen.as_deref())
    }

    pub fn chat_shells(&self, chat: &str) -> Arc<ChatShells> {
        let open = || {
            Arc::new(ChatShells::open(
                chat,
                self.bookmarks_folder().join(format!("{chat}.json")),
            ))
        };
        self.by_chat
            .lock()
            .entry(chat.to_owned())
            .or_insert_with(open)
            .clone()
    }

    pub fn job(&self, id: JobId) -> Result<Arc<Job>> {
        self.archive.find(id)
    }

    /// Every running job and the latest finished ones, oldest first.
    pub fn recent_jobs(&self) -> Vec<Arc<Job>> {
        self.archive.recent()
    }

    pub fn running(&self) -> Vec<JobRecord> {
        self.recent_jobs()
            .iter()
            .filter(|job| !job.has_ended())
            .map(|job| job.record())
            .collect()
    }

    /// Whether any sandboxed shell lives, or is still being ended.
    pub fn any_sandboxed(&self) -> bool {
        let sandboxed = |shell: &Arc<ShellSlot>| {
            let is_sandboxed = |session: &Arc<ShellSession>| {
                session.permissions.confinement == Confinement::Sandboxed && !session.has_ended()
            };
            shell.turn.try_lock().is_err()
                || shell.session.lock().as_ref().is_some_and(is_sandboxed)
        };
        self.by_chat
            .lock()
            .values()
            .any(|chat_shells| chat_shells.shells.lock().values().any(sandboxed))
    }

    /// Where `chat`'s sandboxed programs keep temporary files.
    pub fn temp_folder(&self, chat: &str) -> PathBuf {
        self.scratch_parent().join(format!("tmp-{chat}"))
    }

    /// Whether a shell on `terms` would find `folder`. A sandbox may have a `/tmp` of its own.
    pub fn has_folder(
        &self,
        chat_shells: &ChatShells,
        permissions: &ShellPermissions,
        folder: &Path,
    ) -> bool {
        let in_own_temp = |inside: &Path| {
            permissions.sandbox().is_some()
                && self.temp_folder(&chat_shells.chat).join(inside).is_dir()
        };
        folder.is_dir() || folder.strip_prefix("/tmp").is_ok_and(in_own_temp)
    }

    pub fn scratch_parent(&self) -> PathBuf {
        self.state.join("run")
    }

    /// Starts a command. Also gives what the caller should be told about its shell.
    pub async fn run(
        &self,
        chat_shells: &ChatShells,
        order: RunRequest,
        permit: &Permit,
    ) -> Result<(Arc<Job>, Vec<String>)> {
        let aside_id = order.ephemeral.then(|| self.archive.next_id());
        let name = aside_id.map_or_else(|| order.shell.clone(), |id| format!("job-{id}"));
        let shell = chat_shells.shell(&name);
        let _turn = shell.turn.lock().await;
        if let Some(job) = shell.living().and_then(|session| session.running())
            && tokio::time::timeout(QUEUE_TIME, job.ended()).await.is_err()
        {
            let JobRecord { id, command, .. } = job.record();
            fail!(
                ShellBusy,
                "the shell `{name}` is still running command {id} ({}). Use shell_poll, shell_input or shell_stop with \
                 id={id}, or run this with another shell_name or background=true.",
                text::clip(&text::one_line(&command), 100)
            );
        }
        *shell.last_used.lock() = Instant::now();
        let folder = order
            .cwd
            .clone()
            .or_else(|| chat_shells.folder_of(&order.shell))
            .unwrap_or_else(|| order.default_folder.clone());
        let mut notices = Vec::new();
        if let Some(session) = shell.living().filter(|session| !session.guards.hold()) {
            session
                .close("a file that its sandbox guards was replaced, as git does with its config");
        }
        let session = match shell.living() {
            Some(session)
                if session.permissions.is_subset_of(&order.permissions)
                    && order.permissions.is_subset_of(&session.permissions) =>
            {
                session
            }
            stale => {
                stale.inspect(|session| session.close("the policy or the allowed folders changed"));
                self.start(chat_shells, &shell, &name, &order, &folder, &mut notices)
                    .await?
            }
        };
        permit.require(&Effect::Command(
            order.command.clone(),
            session.permissions.confinement,
        ))?;
        let record = JobRecord {
            id: aside_id.unwrap_or_else(|| self.archive.next_id()),
            chat: chat_shells.chat.clone(),
            shell: name,
            command: text::clip(&order.command, 500).into_owned(),
            started: Timestamp::now(),
            sandboxed: order.permissions.confinement == Confinement::Sandboxed,
            folder: folder.clone(),
            end: None,
        };
        let job = Arc::new(Job::new(
            self.archive.folder_of(record.id),
            record,
            Arc::downgrade(&session),
        ));
        // A start-up file may have moved a new shell.
        let move_to = Some(folder.as_path())
            .filter(|folder| *folder != session.folder() || session.last_job().is_none());
        let sent = session.run(job.clone(), &order.command, move_to, order.patcher);
        self.archive.add(job.clone());
        if order.ephemeral {
            tokio::spawn(close_when_done(session, job.clone()));
        }
        sent?;
        chat_shells.unannounced.lock().push(job.clone());
        Ok((job, notices))
    }

    /// Ends the shell `name` and all its processes.
    pub async fn close(&self, chat_shells: &ChatShells, name: &str, permit: &Permit) -> Result<()> {
        permit.require(&Effect::Stop)?;
        if let Some(session) = chat_shells.session(name) {
            session.close("shell_stop closed it");
            session.ended().await;
        } else if chat_shells.folder_of(name).is_none() {
            fail!(
                NotFound,
                "this chat has no shell named `{}`. shell_list shows its shells.",
                text::clip(name, 64)
            );
        }
        Ok(())
    }

    /// Ends a chat's shells and frees what it holds in memory. Their folders are remembered.
    pub fn release(&self, chat: &str) {
        let chat_shells = self.by_chat.lock().remove(chat);
        chat_shells
            .iter()
            .flat_map(|chat_shells| chat_shells.sessions())
            .for_each(|(_, session)| session.close("its chat was idle"));
        // A chat that never ran a sandboxed command has no such folder.
        let _ = std::fs::remove_dir_all(self.temp_folder(chat));
    }

    /// Holds one file a chat, with its shells' last folders.
    pub fn bookmarks_folder(&self) -> PathBuf {
        self.state.join("shells")
    }

    /// Ends the shells of `desk` that can do more than `terms` now allow.
    pub fn enforce(&self, chat_shells: &ChatShells, permissions: &ShellPermissions) {
        let is_wider = |session: &ShellSession| {
            !session.permissions.is_subset_of(permissions) || !session.guards.hold()
        };
        for (_, session) in chat_shells
            .sessions()
            .iter()
            .filter(|(_, session)| is_wider(session))
        {
            session.close("the owner narrowed what shells may do");
        }
    }

    pub async fn close_all(&self) {
        let by_chat: Vec<_> = self.by_chat.lock().values().cloned().collect();
        let sessions: Vec<_> = by_chat
            .iter()
            .flat_map(|chat_shells| chat_shells.sessions())
            .map(|(_, session)| session)
            .collect();
        sessions
            .iter()
            .for_each(|session| session.close("Longarm was stopped"));
        futures_util::future::join_all(sessions.iter().map(|session| session.ended())).await;
    }

    async fn start(
        &self,
        chat_shells: &ChatShells,
        shell: &Arc<ShellSlot>,
        name: &str,
        order: &RunRequest,
        folder: &Path,
        notices: &mut Vec<String>,
    ) -> Result<Arc<ShellSession>> {
        if !self.has_folder(chat_shells, &order.permissions, folder) {
            chat_shells.move_shell(&order.shell, &order.default_folder);
            let (gone, next) = (folder.display(), order.default_folder.display());
            fail!(
                NotFound,
                "the shell's folder {gone} no longer exists, so nothing ran. Send the command again to run it in {next}, or pass cwd."
            );
        }
        self.make_room(chat_shells, shell)?;
        let model = chat_shells.session(&order.shell).filter(|model| {
            order.ephemeral
                && !order.permissions.is_as_owner()
                && model.permissions.confinement == order.permissions.confinement
        });
        let (bookmarks, bookmark) = (
            chat_shells.bookmarks.clone(),
            (!order.ephemeral).then(|| name.to_owned()),
        );
        let on_move: FolderListener =
            Arc::new(move |folder| bookmark.iter().for_each(|name| bookmarks.set(name, folder)));
        let launch = ShellLaunch {
            program: self.program()?,
            permissions: order.permissions.clone(),
            folder: folder.to_owned(),
            inherited: model
                .and_then(|model| model.scratch.exports().ok())
                .unwrap_or_default(),
            scratch_parent: self.scratch_parent(),
            temp: self.temp_folder(&chat_shells.chat),
            on_move: on_move.clone(),
        };
        let (session, trouble) = launch.start().await?;
        let why = shell.host(session.clone());
        if chat_shells.bookmarks.get(name).is_some() {
            let why = why.unwrap_or_else(|| "Longarm restarted, or the chat was idle".to_owned());
            notices.push(format!(
                "The shell `{name}` started afresh in its folder ({why}). Its variables, functions and jobs are lost."
            ));
        }
        notices.extend(trouble);
        on_move(folder);
        Ok(session)
    }

    /// Closes an idle shell if `new` would be one too many. A running command is never ended for room.
    fn make_room(&self, chat_shells: &ChatShells, new: &Arc<ShellSlot>) -> Result<()> {
        let in_use = |chat_shells: &ChatShells| -> Vec<Arc<ShellSlot>> {
            let is_in_use = |shell: &&Arc<ShellSlot>| {
                shell.living().is_some() || shell.turn.try_lock().is_err()
            };
            chat_shells
                .shells
                .lock()
                .values()
                .filter(|shell| !Arc::ptr_eq(shell, new))
                .filter(is_in_use)
                .cloned()
                .collect()
        };
        let by_chat = self.by_chat.lock();
        let (own, all) = (
            in_use(chat_shells),
            by_chat
                .values()
                .flat_map(|chat_shells| in_use(chat_shells))
                .collect::<Vec<_>>(),
        );
        let (rivals, limit, whose) =
            match (own.len() >= SHELLS_PER_CHAT, all.len() >= SHELLS_IN_ALL) {
                (true, _) => (own, SHELLS_PER_CHAT, "a chat"),
                (_, true) => (all, SHELLS_IN_ALL, "Longarm"),
                _ => return Ok(()),
            };
        let idle = rivals.iter().filter_map(|shell| {
            let turn = shell.turn.try_lock().ok()?;
            let session = shell
                .living()
                .filter(|session| session.running().is_none())?;
            Some((
                (session.has_background_processes(), *shell.last_used.lock()),
                session,
                turn,
            ))
        });
        let (_, session, _turn) = idle.min_by_key(|(worth, ..)| *worth).ok_or_else(|| {
            failure!(LimitExceeded, "{whose} may have {limit} shells, and all are running commands. End one with shell_stop; shell_list shows them.")
        })?;
        session.close("it was idle, and another shell needed its place");
        Ok(())
    }
}

/// A shell made for one command stays only if the command left something running in the sandbox or the usual shell.
async fn close_when_done(session: Arc<ShellSession>, job: Arc<Job>) {
    job.ended().await;
    if session.permissions.is_as_owner() || !session.has_background_processes() {
        session.close("its one command had ended");
    }
}
