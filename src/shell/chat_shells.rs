//! One chat's shells: their names and folders, and what the chat has been shown.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use super::excerpt::{OutputView, Seen};
use super::session::ShellSession;
use super::wait::{WaitOptions, wait};
use super::{Job, JobId, JobRecord};
use crate::config::store::{self, Stored};
use crate::text;

const REMEMBERED_SHELLS: usize = 64;
const REMEMBERED_JOBS: usize = 256;
/// However small the budget, there is room for some output beside the note on what was left out.
const SMALLEST_BUDGET: usize = 100;

pub struct ChatShells {
    pub chat: String,
    pub(super) shells: Mutex<BTreeMap<String, Arc<ShellSlot>>>,
    pub(super) bookmarks: Arc<Bookmarks>,
    seen: Mutex<BTreeMap<JobId, Seen>>,
    /// Jobs that this chat started and has not yet seen end.
    pub(super) unannounced: Mutex<Vec<Arc<Job>>>,
}

/// A name that a session can come and go under.
pub(super) struct ShellSlot {
    /// Held from the check that the shell is free until its command has started.
    pub turn: tokio::sync::Mutex<()>,
    pub session: Mutex<Option<Arc<ShellSession>>>,
    /// Why the last session ended.
    pub last_end: Mutex<Option<String>>,
    pub last_used: Mutex<Instant>,
}

/// Each named shell's last folder, kept across restarts.
pub(super) struct Bookmarks {
    file: PathBuf,
    held: Mutex<Folders>,
}

#[derive(Default, Serialize, Deserialize)]
struct Folders {
    shells: BTreeMap<String, PathBuf>,
}

impl Stored for Folders {
    const VERSION: u32 = 1;
}

pub struct JobReport {
    pub record: JobRecord,
    pub waiting: bool,
    pub body: String,
    pub is_screen: bool,
    pub next_offset: Option<u64>,
    pub log_fault: Option<String>,
}

impl ChatShells {
    pub(super) fn open(chat: &str, file: PathBuf) -> Self {
        // A damaged file costs only the folders that the shells start in.
        let held = Mutex::new(store::read(&file).ok().flatten().unwrap_or_default());
        let bookmarks = Arc::new(Bookmarks { file, held });
        Self {
            chat: chat.to_owned(),
            shells: Mutex::default(),
            bookmarks,
            seen: Mutex::default(),
            unannounced: Mutex::default(),
        }
    }

    /// Waits as `watch` says, then reports what is new to this chat, or the log from `offset` on.
    pub async fn follow(
        &self,
        job: &Arc<Job>,
        offset: Option<u64>,
        watch: &WaitOptions<'_>,
        budget: usize,
    ) -> JobReport {
        let seen = || self.seen.lock().get(&job.id).cloned().unwrap_or_default();
        let waiting = wait(job, &offset.map_or_else(seen, Seen::up_to), watch).await;
        let view = OutputView::of(job);
        let screen = view
            .screen
            .as_deref()
            .filter(|_| offset.is_none())
            .map(|screen| {
                text::clip(
                    screen,
                    budget
                        .saturating_sub(SMALLEST_BUDGET + 1)
                        .max(SMALLEST_BUDGET),
                )
            });
        let budget = budget
            .saturating_sub(screen.as_ref().map_or(0, |screen| screen.len() + 1))
            .max(SMALLEST_BUDGET);
        let (mut body, next_offset) = match offset {
            Some(offset) => view.page(offset, budget),
            None => (view.start_and_end(view.first_unseen(&seen()), budget), None),
        };
        if let Some(screen) = &screen {
            body = if body.trim().is_empty() {
                screen.to_string()
            } else {
                format!("{}\n{screen}", body.trim_end())
            };
        }
        if next_offset.is_none() {
            let mut all_seen = self.seen.lock();
            all_seen.insert(job.id, view.seen());
            if all_seen.len() > REMEMBERED_JOBS {
                all_seen.pop_first();
            }
        }
        if view.record.end.is_some() {
            self.unannounced.lock().retain(|other| other.id != job.id);
        }
        let is_screen = screen.is_some();
        JobReport {
            waiting,
            body,
            is_screen,
            next_offset,
            record: view.record.clone(),
            log_fault: view.log_fault.clone(),
        }
    }

    /// The jobs that have ended since a result showed them running. Each is given once.
    pub fn take_finished(&self) -> Vec<JobRecord> {
        let seen = self.seen.lock();
        let is_news = |job: &mut Arc<Job>| job.has_ended() && seen.contains_key(&job.id);
        self.unannounced
            .lock()
            .extract_if(.., is_news)
            .map(|job| job.record())
            .collect()
    }

    /// Makes `folder` the one in which the shell `name` runs its next command.
    pub fn move_shell(&self, name: &str, folder: &Path) {
        if self.bookmarks.get(name).is_some() {
            self.bookmarks.set(name, folder);
        }
    }

    /// The folder of the shell `name`, if it has ever run.
    pub fn folder_of(&self, name: &str) -> Option<PathBuf> {
        self.bookmarks
            .get(name)
            .or_else(|| Some(self.session(name)?.folder()))
    }

    /// Every shell's name and folder, whether it lives, and the command that it runs.
    pub fn list(&self) -> Vec<(String, PathBuf, bool, Option<JobRecord>)> {
        let mut folders = self.bookmarks.held.lock().shells.clone();
        for (name, session) in self.sessions() {
            folders.entry(name).or_insert_with(|| session.folder());
        }
        let describe = |(name, folder): (String, PathBuf)| {
            let session = self.session(&name);
            (
                name,
                folder,
                session.is_some(),
                session
                    .and_then(|session| session.running())
                    .map(|job| job.record()),
            )
        };
        folders.into_iter().map(describe).collect()
    }

    /// Whether a command, or something that one left behind, is running.
    pub fn is_at_work(&self) -> bool {
        self.sessions()
            .iter()
            .any(|(_, session)| session.running().is_some() || session.has_background_processes())
    }

    pub(super) fn shell(&self, name: &str) -> Arc<ShellSlot> {
        let mut shells = self.shells.lock();
        if shells.len() >= REMEMBERED_SHELLS {
            shells.retain(|_, shell| Arc::strong_count(shell) > 1 || shell.living().is_some());
        }
        let new = || ShellSlot {
            turn: tokio::sync::Mutex::default(),
            session: Mutex::default(),
            last_end: Mutex::default(),
            last_used: Mutex::new(Instant::now()),
        };
        shells
            .entry(name.to_owned())
            .or_insert_with(|| Arc::new(new()))
            .clone()
    }

    pub(super) fn session(&self, name: &str) -> Option<Arc<ShellSession>> {
        self.shells.lock().get(name)?.living()
    }

    pub(super) fn sessions(&self) -> Vec<(String, Arc<ShellSession>)> {
        self.shells
            .lock()
            .iter()
            .filter_map(|(name, shell)| Some((name.clone(), shell.living()?)))
            .collect()
    }
}

impl ShellSlot {
    /// Takes `session` on until it ends, and gives why the one before it ended.
    pub fn host(self: &Arc<Self>, session: Arc<ShellSession>) -> Option<String> {
        let last = self.session.lock().replace(session.clone());
        let shell = self.clone();
        // An ended session still holds its terminal and pipes.
        tokio::spawn(async move {
            session.ended().await;
            *shell.last_end.lock() = session.why_ended();
            shell
                .session
                .lock()
                .take_if(|current| Arc::ptr_eq(current, &session));
        });
        last.and_then(|last| last.why_ended())
            .or_else(|| self.last_end.lock().take())
    }

    pub fn living(&self) -> Option<Arc<ShellSession>> {
        self.session
            .lock()
            .clone()
            .filter(|session| session.why_ended().is_none())
    }
}

impl Bookmarks {
    pub fn get(&self, name: &str) -> Option<PathBuf> {
        self.held.lock().shells.get(name).cloned()
    }

    pub fn set(&self, name: &str, folder: &Path) {
        let mut held = self.held.lock();
        if held
            .shells
            .insert(name.to_owned(), folder.to_owned())
            .as_deref()
            == Some(folder)
        {
            return;
        }
        let mut others = held
            .shells
            .keys()
            .filter(|other| *other != name && *other != super::MAIN);
        if let Some(forgotten) = others
            .next()
            .cloned()
            .filter(|_| held.shells.len() > REMEMBERED_SHELLS)
        {
            held.shells.remove(&forgotten);
        }
        // On a full disk the shell goes on, and only a restart would forget its folder.
        let _ = store::write(&self.file, &*held);
    }
}
