//! Persistent shells on real terminals: starting commands in them, and keeping their number within bounds.

mod archive;
mod desk;
mod dialect;
mod excerpt;
mod job;
mod keys;
mod launch;
mod log;
mod markers;
mod pty;
mod scratch;
mod session;
mod steer;
mod terminal;
mod terms;
mod wait;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::time::Instant;

use self::archive::Archive;
use self::desk::Shell;
pub use self::desk::{Desk, Report};
pub use self::dialect::Program;
pub use self::job::{Job, JobId, Record};
use self::launch::Launch;
pub use self::pty::InputMode;
pub use self::session::Patcher;
use self::session::{FolderListener, Session};
pub use self::steer::{Typing, stop};
pub use self::terms::Terms;
pub use self::wait::Watch;
use crate::config::store;
use crate::failure::{Doing, Result, fail, failure};
use crate::gate::{Confinement, Permit};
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
    desks: Mutex<HashMap<String, Arc<Desk>>>,
}

pub struct Order {
    pub shell: String,
    pub command: String,
    /// Where to move first.
    pub cwd: Option<PathBuf>,
    /// Where a shell that has never run starts.
    pub default_folder: PathBuf,
    pub terms: Terms,
    /// Run in a new shell, which starts as a copy of the named one and ends with the command.
    pub aside: bool,
    pub patcher: Patcher,
}

impl Shells {
    pub fn new(state: &Path, chosen: Option<PathBuf>) -> Result<Self> {
        let shells = Self {
            chosen,
            state: state.to_owned(),
            archive: Archive::new(state.join("jobs")),
            desks: Mutex::default(),
        };
        // What the last server's shells left is of no use, and harmless if it stays.
        let _ = std::fs::remove_dir_all(shells.scratch_parent());
        store::create_private_folder(&shells.bookmarks_folder()).doing("create", &shells.bookmarks_folder())?;
        Ok(shells)
    }

    pub fn program(&self) -> Result<Program> {
        Program::find(self.chosen.as_deref())
    }

    pub fn desk(&self, chat: &str) -> Arc<Desk> {
        let open = || Arc::new(Desk::open(chat, self.bookmarks_folder().join(format!("{chat}.json"))));
        self.desks.lock().entry(chat.to_owned()).or_insert_with(open).clone()
    }

    pub fn job(&self, id: JobId) -> Result<Arc<Job>> {
        self.archive.find(id)
    }

    /// Every running job and the latest finished ones, oldest first.
    pub fn recent_jobs(&self) -> Vec<Arc<Job>> {
        self.archive.recent()
    }

    pub fn running(&self) -> Vec<Record> {
        self.recent_jobs().iter().filter(|job| !job.has_ended()).map(|job| job.record()).collect()
    }

    /// Whether any sandboxed shell lives, or is still being ended.
    pub fn any_sandboxed(&self) -> bool {
        let sandboxed = |shell: &Arc<Shell>| {
            let is_sandboxed =
                |session: &Arc<Session>| session.terms.confinement == Confinement::Sandboxed && !session.has_ended();
            shell.turn.try_lock().is_err() || shell.session.lock().as_ref().is_some_and(is_sandboxed)
        };
        self.desks.lock().values().any(|desk| desk.shells.lock().values().any(sandboxed))
    }

    /// Where `chat`'s sandboxed programs keep temporary files.
    pub fn temp_folder(&self, chat: &str) -> PathBuf {
        self.scratch_parent().join(format!("tmp-{chat}"))
    }

    /// Whether a shell on `terms` would find `folder`. A sandbox may have a `/tmp` of its own.
    pub fn has_folder(&self, desk: &Desk, terms: &Terms, folder: &Path) -> bool {
        let in_own_temp =
            |inside: &Path| terms.sandbox().is_some() && self.temp_folder(&desk.chat).join(inside).is_dir();
        folder.is_dir() || folder.strip_prefix("/tmp").is_ok_and(in_own_temp)
    }

    pub fn scratch_parent(&self) -> PathBuf {
        self.state.join("run")
    }

    /// Starts a command. Also gives what the caller should be told about its shell.
    pub async fn run(&self, desk: &Desk, order: Order, _: &Permit) -> Result<(Arc<Job>, Vec<String>)> {
        let aside_id = order.aside.then(|| self.archive.next_id());
        let name = aside_id.map_or_else(|| order.shell.clone(), |id| format!("job-{id}"));
        let shell = desk.shell(&name);
        let _turn = shell.turn.lock().await;
        if let Some(job) = shell.living().and_then(|session| session.running())
            && tokio::time::timeout(QUEUE_TIME, job.ended()).await.is_err()
        {
            let Record { id, command, .. } = job.record();
            fail!(
                ShellBusy,
                "the shell `{name}` is still running command {id} ({}). Use shell_poll, shell_input or shell_stop with \
                 id={id}, or run this with another shell_name or background=true.",
                text::clip(&text::one_line(&command), 100)
            );
        }
        *shell.last_used.lock() = Instant::now();
        let folder =
            order.cwd.clone().or_else(|| desk.folder_of(&order.shell)).unwrap_or_else(|| order.default_folder.clone());
        let mut notices = Vec::new();
        if let Some(session) = shell.living().filter(|session| !session.guards.hold()) {
            session.close("a file that its sandbox guards was replaced, as git does with its config");
        }
        let session = match shell.living() {
            Some(session) if session.terms.fit_within(&order.terms) && order.terms.fit_within(&session.terms) => {
                session
            }
            stale => {
                stale.inspect(|session| session.close("the policy or the allowed folders changed"));
                self.start(desk, &shell, &name, &order, &folder, &mut notices).await?
            }
        };
        let record = Record {
            id: aside_id.unwrap_or_else(|| self.archive.next_id()),
            chat: desk.chat.clone(),
            shell: name,
            command: text::clip(&order.command, 500).into_owned(),
            started: Timestamp::now(),
            sandboxed: order.terms.confinement == Confinement::Sandboxed,
            folder: folder.clone(),
            end: None,
        };
        let job = Arc::new(Job::new(self.archive.folder_of(record.id), record, Arc::downgrade(&session)));
        // A start-up file may have moved a new shell.
        let move_to =
            Some(folder.as_path()).filter(|folder| *folder != session.folder() || session.last_job().is_none());
        let sent = session.run(job.clone(), &order.command, move_to, order.patcher);
        self.archive.add(job.clone());
        if order.aside {
            tokio::spawn(close_when_done(session, job.clone()));
        }
        sent?;
        desk.unannounced.lock().push(job.clone());
        Ok((job, notices))
    }

    /// Ends the shell `name` and all its processes.
    pub async fn close(&self, desk: &Desk, name: &str, _: &Permit) -> Result<()> {
        if let Some(session) = desk.session(name) {
            session.close("shell_stop closed it");
            session.ended().await;
        } else if desk.folder_of(name).is_none() {
            fail!(NotFound, "this chat has no shell named `{}`. shell_list shows its shells.", text::clip(name, 64));
        }
        Ok(())
    }

    /// Ends a chat's shells and frees what it holds in memory. Their folders are remembered.
    pub fn release(&self, chat: &str) {
        let desk = self.desks.lock().remove(chat);
        desk.iter().flat_map(|desk| desk.sessions()).for_each(|(_, session)| session.close("its chat was idle"));
        // A chat that never ran a sandboxed command has no such folder.
        let _ = std::fs::remove_dir_all(self.temp_folder(chat));
    }

    /// Holds one file a chat, with its shells' last folders.
    pub fn bookmarks_folder(&self) -> PathBuf {
        self.state.join("shells")
    }

    /// Ends the shells of `desk` that can do more than `terms` now allow.
    pub fn enforce(&self, desk: &Desk, terms: &Terms) {
        let is_wider = |session: &Session| !session.terms.fit_within(terms) || !session.guards.hold();
        for (_, session) in desk.sessions().iter().filter(|(_, session)| is_wider(session)) {
            session.close("the owner narrowed what shells may do");
        }
    }

    pub async fn close_all(&self) {
        let desks: Vec<_> = self.desks.lock().values().cloned().collect();
        let sessions: Vec<_> = desks.iter().flat_map(|desk| desk.sessions()).map(|(_, session)| session).collect();
        sessions.iter().for_each(|session| session.close("Longarm was stopped"));
        futures_util::future::join_all(sessions.iter().map(|session| session.ended())).await;
    }

    async fn start(
        &self,
        desk: &Desk,
        shell: &Arc<Shell>,
        name: &str,
        order: &Order,
        folder: &Path,
        notices: &mut Vec<String>,
    ) -> Result<Arc<Session>> {
        if !self.has_folder(desk, &order.terms, folder) {
            desk.move_shell(&order.shell, &order.default_folder);
            let (gone, next) = (folder.display(), order.default_folder.display());
            fail!(
                NotFound,
                "the shell's folder {gone} no longer exists, so nothing ran. Send the command again to run it in {next}, or pass cwd."
            );
        }
        self.make_room(desk, shell)?;
        let model = desk.session(&order.shell).filter(|model| {
            order.aside && !order.terms.is_as_owner() && model.terms.confinement == order.terms.confinement
        });
        let (bookmarks, bookmark) = (desk.bookmarks.clone(), (!order.aside).then(|| name.to_owned()));
        let on_move: FolderListener =
            Arc::new(move |folder| bookmark.iter().for_each(|name| bookmarks.set(name, folder)));
        let launch = Launch {
            program: self.program()?,
            terms: order.terms.clone(),
            folder: folder.to_owned(),
            inherited: model.and_then(|model| model.scratch.exports().ok()).unwrap_or_default(),
            scratch_parent: self.scratch_parent(),
            temp: self.temp_folder(&desk.chat),
            on_move: on_move.clone(),
        };
        let (session, trouble) = launch.start().await?;
        let why = shell.host(session.clone());
        if desk.bookmarks.get(name).is_some() {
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
    fn make_room(&self, desk: &Desk, new: &Arc<Shell>) -> Result<()> {
        let in_use = |desk: &Desk| -> Vec<Arc<Shell>> {
            let is_in_use = |shell: &&Arc<Shell>| shell.living().is_some() || shell.turn.try_lock().is_err();
            desk.shells.lock().values().filter(|shell| !Arc::ptr_eq(shell, new)).filter(is_in_use).cloned().collect()
        };
        let desks = self.desks.lock();
        let (own, all) = (in_use(desk), desks.values().flat_map(|desk| in_use(desk)).collect::<Vec<_>>());
        let (rivals, limit, whose) = match (own.len() >= SHELLS_PER_CHAT, all.len() >= SHELLS_IN_ALL) {
            (true, _) => (own, SHELLS_PER_CHAT, "a chat"),
            (_, true) => (all, SHELLS_IN_ALL, "Longarm"),
            _ => return Ok(()),
        };
        let idle = rivals.iter().filter_map(|shell| {
            let turn = shell.turn.try_lock().ok()?;
            let session = shell.living().filter(|session| session.running().is_none())?;
            Some(((session.has_background_processes(), *shell.last_used.lock()), session, turn))
        });
        let (_, session, _turn) = idle.min_by_key(|(worth, ..)| *worth).ok_or_else(|| {
            failure!(LimitExceeded, "{whose} may have {limit} shells, and all are running commands. End one with shell_stop; shell_list shows them.")
        })?;
        session.close("it was idle, and another shell needed its place");
        Ok(())
    }
}

/// A shell made for one command stays only if the command left something running in the sandbox or the usual shell.
async fn close_when_done(session: Arc<Session>, job: Arc<Job>) {
    job.ended().await;
    if session.terms.is_as_owner() || !session.has_background_processes() {
        session.close("its one command had ended");
    }
}
