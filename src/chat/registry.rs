//! The open chats: finding one, opening one, and closing those that are idle.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::state::{ChatFile, WorkingFolder};
use super::{Caller, Chat, ChatGuard};
use crate::config::store;
use crate::failure::{IoContext, Result, fail};
use crate::shell::Shells;

const MAX_CHATS: usize = 256;
const REMEMBERED_CHATS: usize = 1000;
const WAITING_NOTICES: usize = 64;
pub const IDLE_LIMIT: Duration = Duration::from_secs(2 * 60 * 60);

/// Every open chat, by its id.
pub struct Chats {
    /// The server's own, for chats that bring none.
    pub workspace: PathBuf,
    /// Holds one file for each chat.
    folder: PathBuf,
    shells: Arc<Shells>,
    open: Mutex<HashMap<String, Arc<Chat>>>,
}

/// The result of [`Chats::enter`].
pub struct Entered {
    pub chat: ChatGuard,
    /// The id of a chat that was closed to make room.
    pub evicted: Option<String>,
}

impl Chats {
    pub fn new(state: &Path, workspace: PathBuf, shells: Arc<Shells>) -> Result<Self> {
        let folder = state.join("chats");
        store::create_private_folder(&folder).context("create", &folder)?;
        Ok(Self {
            workspace,
            folder,
            shells,
            open: Mutex::default(),
        })
    }

    /// The workspace is part of it, so that remembered folders do not follow a chat into another
    /// project.
    pub fn id_of(&self, caller: &Caller) -> String {
        let workspace = self.workspace_of(caller).to_string_lossy();
        let parts = serde_json::json!([
            caller.entrance.name(),
            caller.subject,
            caller.session,
            workspace
        ]);
        blake3::hash(parts.to_string().as_bytes()).to_hex()[..12].to_owned()
    }

    /// The caller's chat, if it is open.
    pub fn find(&self, caller: &Caller) -> Option<Arc<Chat>> {
        self.open.lock().get(&self.id_of(caller)).cloned()
    }

    /// The caller's chat, which is opened if need be.
    pub fn enter(&self, caller: &Caller) -> Result<Entered> {
        let id = self.id_of(caller);
        if let Some(chat) = self.open.lock().get(&id) {
            return Ok(Entered {
                chat: chat.begin_call(),
                evicted: None,
            });
        }
        // The file is read before the lock that all chats share is taken again.
        let workspace = self.workspace_of(caller);
        let (working_folder, notices) = WorkingFolder::load(self.file_of(&id), workspace);

        let mut open = self.open.lock();
        let needs_room = open.len() >= MAX_CHATS && !open.contains_key(&id);
        let evicted = needs_room.then(|| self.evict(&mut open)).transpose()?;
        let chat = open.entry(id.clone()).or_insert_with(|| {
            let chat_shells = self.shells.chat_shells(&id);
            Arc::new(Chat::new(
                id,
                caller.entrance,
                workspace.to_owned(),
                working_folder,
                chat_shells,
            ))
        });
        chat.notices.lock().extend(notices);
        Ok(Entered {
            chat: chat.begin_call(),
            evicted,
        })
    }

    pub fn get(&self, id: &str) -> Option<Arc<Chat>> {
        self.open.lock().get(id).cloned()
    }

    /// Where a chat works, or last worked.
    pub fn folder_of(&self, id: &str) -> Option<PathBuf> {
        match self.get(id) {
            Some(chat) => Some(chat.folder()),
            None => self.stored(id).map(|stored| stored.folder),
        }
    }

    /// Puts a notice into a chat's next result, even if that comes after a restart.
    pub fn tell(&self, id: &str, notice: String) -> Result<()> {
        if let Some(chat) = self.get(id) {
            return add_notice(&mut chat.notices.lock(), notice);
        }
        let Some(mut stored) = self.stored(id) else {
            fail!(NotFound, "that chat is no longer remembered.");
        };
        add_notice(&mut stored.notices, notice)?;
        let file = self.file_of(id);
        store::write(&file, &stored).context("write", &file)
    }

    /// The most recently active first.
    pub fn all(&self) -> Vec<Arc<Chat>> {
        let mut all: Vec<Arc<Chat>> = self.open.lock().values().cloned().collect();
        all.sort_by_cached_key(|chat| Reverse(*chat.last_active.lock()));
        all
    }

    /// Closes the chats that `is_over` picks, unless something of theirs runs. Gives their ids.
    pub fn expire(&self, is_over: impl Fn(&Chat) -> bool) -> Vec<String> {
        let mut open = self.open.lock();
        let closed = open.extract_if(|_, chat| is_over(chat) && chat.is_idle());
        let mut ids = Vec::new();
        for (id, chat) in closed {
            self.close(&chat);
            ids.push(id);
        }
        ids
    }

    /// For a server that is stopping: keeps what its chats have not been told.
    pub fn store_notices(&self) {
        for chat in self.all() {
            chat.store_notices();
        }
    }

    /// Caps what is remembered on disk of chats that are no longer open.
    pub fn forget_oldest(&self) -> std::io::Result<()> {
        store::keep_newest(&self.folder, REMEMBERED_CHATS)?;
        store::keep_newest(&self.shells.bookmarks_folder(), REMEMBERED_CHATS)
    }

    fn file_of(&self, id: &str) -> PathBuf {
        self.folder.join(format!("{id}.json"))
    }

    fn stored(&self, id: &str) -> Option<ChatFile> {
        // The id becomes a file's name, and may have been typed.
        if !id.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return None;
        }
        store::read(&self.file_of(id)).ok().flatten()
    }

    fn workspace_of<'a>(&'a self, caller: &'a Caller) -> &'a Path {
        caller.workspace.as_ref().unwrap_or(&self.workspace)
    }

    /// Closes the chat that has been idle longest, and gives its id.
    fn evict(&self, open: &mut HashMap<String, Arc<Chat>>) -> Result<String> {
        let mut by_age: Vec<&Arc<Chat>> = open.values().collect();
        by_age.sort_by_cached_key(|chat| *chat.last_active.lock());
        let Some(oldest) = by_age.into_iter().find(|chat| chat.is_idle()) else {
            fail!(
                LimitExceeded,
                "{MAX_CHATS} chats are at work, and no more can start. Try again when one has \
                 finished."
            );
        };
        let id = oldest.id.clone();
        self.close(oldest);
        open.remove(&id);
        Ok(id)
    }

    /// Called under the lock, so that a chat which returns at once gets its notices and new shells.
    fn close(&self, chat: &Chat) {
        chat.store_notices();
        self.shells.release(&chat.id);
    }
}

fn add_notice(notices: &mut Vec<String>, notice: String) -> Result<()> {
    if notices.len() >= WAITING_NOTICES {
        fail!(
            LimitExceeded,
            "{WAITING_NOTICES} notices already wait for that chat's next call."
        );
    }
    notices.push(notice);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::chat::Entrance;

    fn chats(state: &Path) -> Chats {
        let shells = Arc::new(Shells::new(state, None).unwrap());
        Chats::new(state, state.to_owned(), shells).unwrap()
    }

    fn caller(number: usize) -> Caller {
        Caller {
            session: Some(number.to_string()),
            ..Caller::at(Entrance::Local)
        }
    }

    #[test]
    fn a_chat_with_a_call_in_progress_does_not_expire() {
        let state = tempfile::tempdir().unwrap();
        let chats = chats(state.path());
        let call = chats.enter(&caller(0)).unwrap();
        assert!(chats.expire(|_| true).is_empty());
        drop(call);
        assert_eq!(chats.expire(|_| true), [chats.id_of(&caller(0))]);
    }

    #[test]
    fn a_notice_for_a_closed_chat_is_given_once_after_a_restart() {
        let state = tempfile::tempdir().unwrap();
        let notices_on_entering = || {
            let entered = chats(state.path()).enter(&caller(0)).unwrap();
            entered.chat.notices.lock().clone()
        };
        assert!(notices_on_entering().is_empty());
        let closed = chats(state.path());
        let id = closed.id_of(&caller(0));
        closed.tell(&id, "Undone.".to_owned()).unwrap();
        assert_eq!(notices_on_entering(), ["Undone."]);
        assert!(notices_on_entering().is_empty());
    }

    #[test]
    fn what_a_chat_was_not_told_outlasts_its_expiry_and_a_restart() {
        let state = tempfile::tempdir().unwrap();
        let first = chats(state.path());
        let chat = first.enter(&caller(0)).unwrap().chat;
        chat.messages.lock().push("Stop.".to_owned());
        first.tell(&chat.id, "Undone.".to_owned()).unwrap();
        drop(chat);
        assert_eq!(first.expire(|_| true).len(), 1);
        first.enter(&caller(0)).unwrap();
        first.store_notices();

        let chat = chats(state.path()).enter(&caller(0)).unwrap().chat;
        let expected = ["Message from the owner: Stop.", "Undone."];
        assert_eq!(chat.take_notices(), expected);
    }

    #[test]
    fn at_the_cap_only_an_idle_chat_makes_room() {
        let state = tempfile::tempdir().unwrap();
        let chats = chats(state.path());
        let mut calls: Vec<Entered> = (0..MAX_CHATS)
            .map(|number| chats.enter(&caller(number)).unwrap())
            .collect();
        assert!(chats.enter(&caller(MAX_CHATS)).is_err());
        calls.remove(7);
        let evicted = chats.enter(&caller(MAX_CHATS)).unwrap().evicted;
        assert_eq!(evicted, Some(chats.id_of(&caller(7))));
    }
}
