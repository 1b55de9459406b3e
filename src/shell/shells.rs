//! The shells of all chats: finding them, their folders on disk, and ending them.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;

use super::archive::Archive;
use super::chat_shells::ChatShells;
use super::dialect::Program;
use super::inheritance::NARROWED;
use super::job::Job;
use super::permissions::ShellPermissions;
use super::record::{JobId, JobRecord};
use super::session::ShellSession;
use super::slot::{ShellKey, ShellSlot};
use crate::config::store;
use crate::failure::{IoContext, Result, fail};
use crate::gate::{Confinement, Effect, Permit};
use crate::text;

pub(super) const STOPPED: &str = "shell_stop closed it";

/// How far the closing of a shell has come.
pub enum Closing {
    Done,
    /// The shell is still starting. It ends as soon as it has started, and runs no command.
    AfterStart,
}

/// Every chat's shells, and every job. A server has one.
pub struct Shells {
    pub(super) archive: Archive,
    /// The shell that the owner chose, if any.
    chosen_program: Option<PathBuf>,
    state_folder: PathBuf,
    by_chat: Mutex<HashMap<String, Arc<ChatShells>>>,
    /// Numbers the temporary folders that wait to be deleted.
    discarded_folders: AtomicU64,
}

impl Shells {
    pub fn new(state_folder: &Path, chosen_program: Option<PathBuf>) -> Result<Self> {
        let shells = Self {
            archive: Archive::new(state_folder.join("jobs")),
            chosen_program,
            state_folder: state_folder.to_owned(),
            by_chat: Mutex::default(),
            discarded_folders: AtomicU64::new(0),
        };
        // What the last server's shells left is of no use.
        delete_folder(&shells.scratch_parent());
        let bookmarks = shells.bookmarks_folder();
        store::create_private_folder(&bookmarks).context("create", &bookmarks)?;
        Ok(shells)
    }

    pub fn program(&self) -> Result<Program> {
        Program::find(self.chosen_program.as_deref())
    }

    /// The shells of `chat`. Does not touch the disk.
    pub fn chat_shells(&self, chat: &str) -> Arc<ChatShells> {
        let bookmarks_file = self.bookmarks_folder().join(format!("{chat}.json"));
        self.by_chat
            .lock()
            .entry(chat.to_owned())
            .or_insert_with(|| Arc::new(ChatShells::new(chat, bookmarks_file)))
            .clone()
    }

    pub fn job(&self, id: JobId) -> Result<Arc<Job>> {
        self.archive.find(id)
    }

    /// Every running job and the latest finished ones, oldest first.
    pub fn recent_jobs(&self) -> Vec<Arc<Job>> {
        self.archive.recent()
    }

    /// Every job that is kept, newest first. Each is read from disk when it is reached.
    pub fn all_jobs(&self) -> impl Iterator<Item = Arc<Job>> {
        let ids = self.archive.ids().into_iter();
        ids.filter_map(|id| self.job(id).ok())
    }

    pub fn running(&self) -> Vec<JobRecord> {
        self.recent_jobs()
            .iter()
            .filter(|job| !job.has_ended())
            .map(|job| job.record())
            .collect()
    }

    /// Whether any sandboxed shell may be starting, lives, or is still being ended.
    pub fn any_sandboxed(&self) -> bool {
        let is_sandboxed = |session: Arc<ShellSession>| {
            session.permissions().confinement == Confinement::Sandboxed && !session.has_ended()
        };
        self.all_slots()
            .iter()
            .any(|slot| slot.is_reserved() || slot.session().is_some_and(is_sandboxed))
    }

    /// Holds each shell's scratch folder and each chat's temporary folder.
    pub fn scratch_parent(&self) -> PathBuf {
        self.state_folder.join("run")
    }

    /// Where `chat`'s sandboxed programs keep temporary files.
    pub fn temp_folder(&self, chat: &str) -> PathBuf {
        self.scratch_parent().join(format!("tmp-{chat}"))
    }

    /// Holds one file a chat, with its shells' last folders.
    pub fn bookmarks_folder(&self) -> PathBuf {
        self.state_folder.join("shells")
    }

    /// Whether a shell with `permissions` would find `folder`.
    pub fn has_folder(
        &self,
        chat_shells: &ChatShells,
        permissions: &ShellPermissions,
        folder: &Path,
    ) -> bool {
        if folder.is_dir() {
            return true;
        }
        // A sandbox may show the chat's temporary folder as `/tmp`.
        let Ok(below_tmp) = folder.strip_prefix("/tmp") else {
            return false;
        };
        let temp = self.temp_folder(&chat_shells.chat);
        permissions.sandbox().is_some() && temp.join(below_tmp).is_dir()
    }

    /// Ends the shell that is listed as `name` and all its processes, and drops its variables. The
    /// retired shells of that name end too.
    ///
    /// A caller may have named a shell after an ephemeral one that is still open. Then both end.
    pub async fn close(
        &self,
        chat_shells: &ChatShells,
        name: &str,
        permit: &Permit,
    ) -> Result<Closing> {
        permit.require(&Effect::Stop)?;
        let mut slots = chat_shells.slots();
        slots.retain(|slot| match &slot.key {
            ShellKey::Retired(former_name, _) if former_name == name => true,
            key => key.to_string() == name,
        });
        let is_starting = slots.iter().any(|slot| slot.is_starting());
        for slot in &slots {
            slot.note_stop();
            slot.reset(STOPPED);
        }
        chat_shells.bookmarks().set_variables(name, Vec::new());
        let closed_count = close_and_wait(&slots, STOPPED).await;
        if is_starting {
            return Ok(Closing::AfterStart);
        }
        if closed_count == 0 && !chat_shells.has_bookmark(name) {
            fail!(
                NotFound,
                "this chat has no shell named `{}`. shell_list shows its shells.",
                text::clip(name, 64)
            );
        }
        Ok(Closing::Done)
    }

    /// Ends every chat's shells.
    pub async fn close_all(&self) {
        close_and_wait(&self.all_slots(), "Longarm was stopped").await;
    }

    /// Ends those of a chat's shells that can do more than `permissions` now allow.
    pub fn enforce(&self, chat_shells: &ChatShells, permissions: &ShellPermissions) {
        let mut narrowed = Vec::new();
        for session in chat_shells.open_sessions() {
            if !session.permissions().is_allowed_by(permissions) {
                session.close(NARROWED);
                narrowed.extend(session.sandbox.clone());
            }
        }
        // A command there could hold its keeper up, or have left it.
        for sandbox in narrowed {
            sandbox.end();
        }
    }

    /// Guards again what was replaced from outside, in every sandbox. This blocks.
    pub fn refresh_guards(&self) {
        for slot in self.all_slots() {
            if let Some(session) = slot.open_session()
                && let Some(sandbox) = &session.sandbox
                && let Err(error) = sandbox.restore()
            {
                tracing::warn!("a sandbox cannot guard a replaced file again: {error}");
            }
        }
    }

    /// Ends a chat's shells, and frees its memory and its temporary folder. Its bookmarks stay.
    ///
    /// Returns at once, since the caller holds the lock on all chats.
    pub fn release(&self, chat: &str) {
        let released = self.by_chat.lock().remove(chat);
        let slots = released.map(|shells| shells.slots()).unwrap_or_default();
        let sessions: Vec<_> = slots.iter().filter_map(|slot| slot.session()).collect();
        for session in &sessions {
            session.close("its chat was idle");
        }
        if let Some(folder) = self.move_temp_folder_aside(chat) {
            delete_once_ended(folder, sessions);
        }
    }

    pub(super) fn all_slots(&self) -> Vec<Arc<ShellSlot>> {
        let by_chat = self.by_chat.lock();
        by_chat.values().flat_map(|shells| shells.slots()).collect()
    }

    /// Gives the folder's new path. If the chat returns, it gets a new folder at the old one.
    fn move_temp_folder_aside(&self, chat: &str) -> Option<PathBuf> {
        let number = self.discarded_folders.fetch_add(1, Ordering::Relaxed);
        let aside = self.scratch_parent().join(format!("old-{chat}-{number}"));
        match store::unless_missing(fs::rename(self.temp_folder(chat), &aside)) {
            Ok(Some(())) => Some(aside),
            // The chat never ran a sandboxed command.
            Ok(None) => None,
            Err(error) => {
                tracing::warn!("a chat's temporary folder stays until the next start: {error}");
                None
            }
        }
    }
}

/// Also waits for the sessions that were being ended already. Gives how many were open.
async fn close_and_wait(slots: &[Arc<ShellSlot>], why: &str) -> usize {
    let sessions: Vec<_> = slots.iter().filter_map(|slot| slot.session()).collect();
    let open = sessions.iter().filter(|it| it.why_ended().is_none());
    let open_count = open.count();
    for session in &sessions {
        session.close(why);
    }
    for session in &sessions {
        session.ended().await;
    }
    open_count
}

/// Deletes `folder` on a thread of its own, once `sessions` can no longer write to it.
fn delete_once_ended(folder: PathBuf, sessions: Vec<Arc<ShellSession>>) {
    let thread = std::thread::Builder::new().name("shell-cleanup".to_owned());
    let spawned = thread.spawn(move || {
        for session in sessions {
            session.block_until_ended();
        }
        delete_folder(&folder);
    });
    if let Err(error) = spawned {
        tracing::warn!("a chat's temporary folder stays until the next start: {error}");
    }
}

/// A folder that stays is harmless, and the next server tries again.
fn delete_folder(folder: &Path) {
    if let Err(error) = store::unless_missing(fs::remove_dir_all(folder)) {
        tracing::debug!("cannot delete {}: {error}", folder.display());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_released_chat_does_not_get_its_temporary_folder_back() {
        let state = tempfile::tempdir().unwrap();
        let shells = Shells::new(state.path(), None).unwrap();
        let temp = shells.temp_folder("chat");
        for _ in 0..2 {
            fs::create_dir_all(temp.join("build")).unwrap();
            shells.release("chat");
            assert!(!temp.exists());
        }
    }
}
