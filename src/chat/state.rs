//! One chat's state.

use std::collections::HashSet;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::Entrance;
use super::dedup::DedupCache;
use crate::clock::age;
use crate::config::store::{self, Stored};
use crate::failure::{IoContext, Result};
use crate::files::SeenFiles;
use crate::reply::Reply;
use crate::shell::{self, ChatShells};

/// One conversation with one client.
pub struct Chat {
    pub id: String,
    pub entrance: Entrance,
    pub workspace: PathBuf,
    pub chat_shells: Arc<ChatShells>,
    pub dedup: DedupCache<Reply>,
    /// The files as this chat last read or wrote them.
    pub seen: Arc<SeenFiles>,
    /// The files of instructions that this chat has been given.
    pub given_instructions: Mutex<HashSet<PathBuf>>,
    /// From the owner, for the chat's next result.
    pub messages: Mutex<Vec<String>>,
    /// From Longarm, for the same.
    pub notices: Mutex<Vec<String>>,
    pub began: Timestamp,
    pub last_active: Mutex<Timestamp>,
    /// Held by the call that is using the chat's tabs.
    pub browsing: tokio::sync::Mutex<()>,
    working_folder: WorkingFolder,
    /// Every [`ChatGuard`] holds a clone, so its count says whether a call is in progress.
    calls: Arc<()>,
}

/// Keeps a chat open for as long as a call uses it.
#[derive(Clone)]
pub struct ChatGuard {
    chat: Arc<Chat>,
    _call: Arc<()>,
}

/// Where a chat's relative paths start, and the file that keeps that across restarts.
pub(super) struct WorkingFolder {
    current: Mutex<PathBuf>,
    file: PathBuf,
}

/// What is kept of a chat while it is not open.
#[derive(Serialize, Deserialize)]
pub(super) struct ChatFile {
    pub folder: PathBuf,
    /// What it is to be told when it calls again.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notices: Vec<String>,
}

impl Stored for ChatFile {
    const VERSION: u32 = 1;
}

impl WorkingFolder {
    /// Also takes the notices that waited in the file.
    pub fn load(file: PathBuf, workspace: &Path) -> (Self, Vec<String>) {
        // A damaged file costs only the working folder, which the next result shows.
        let stored = store::read::<ChatFile>(&file).ok().flatten();
        let is_current = stored.as_ref().is_some_and(|own| own.notices.is_empty());
        let mut stored = stored.unwrap_or_else(|| ChatFile {
            folder: workspace.to_owned(),
            notices: Vec::new(),
        });
        let notices = std::mem::take(&mut stored.notices);
        // Even a chat that never moves has a file, since its folder gives it its name.
        if !is_current && let Err(error) = store::write(&file, &stored) {
            tracing::debug!("cannot keep a chat's folder: {error}");
        }
        let current = Mutex::new(stored.folder);
        (Self { current, file }, notices)
    }
}

impl Chat {
    pub(super) fn new(
        id: String,
        entrance: Entrance,
        workspace: PathBuf,
        working_folder: WorkingFolder,
        chat_shells: Arc<ChatShells>,
    ) -> Self {
        Self {
            id,
            entrance,
            workspace,
            chat_shells,
            dedup: DedupCache::new(),
            seen: Arc::default(),
            given_instructions: Mutex::default(),
            messages: Mutex::default(),
            notices: Mutex::default(),
            began: Timestamp::now(),
            last_active: Mutex::new(Timestamp::now()),
            browsing: tokio::sync::Mutex::default(),
            working_folder,
            calls: Arc::default(),
        }
    }

    /// Where relative paths start.
    pub fn folder(&self) -> PathBuf {
        self.working_folder.current.lock().clone()
    }

    /// Moves the main shell too.
    pub fn move_to(&self, folder: &Path) -> Result<()> {
        if self.folder() != folder {
            let WorkingFolder { current, file } = &self.working_folder;
            store::write(
                file,
                &ChatFile {
                    folder: folder.to_owned(),
                    notices: Vec::new(),
                },
            )
            .context("write", file)?;
            *current.lock() = folder.to_owned();
        }
        self.chat_shells.move_shell(shell::MAIN, folder);
        Ok(())
    }

    /// All that waits for the chat's next result, with the owner's messages first.
    pub fn take_notices(&self) -> Vec<String> {
        let messages = std::mem::take(&mut *self.messages.lock());
        let mut notices: Vec<String> = messages
            .iter()
            .map(|text| format!("Message from the owner: {text}"))
            .collect();
        notices.append(&mut self.notices.lock());
        notices
    }

    /// For a chat that is closing: puts what it has not been told in its file.
    pub(super) fn store_notices(&self) {
        let stored = ChatFile {
            folder: self.folder(),
            notices: self.take_notices(),
        };
        if !stored.notices.is_empty()
            && let Err(error) = store::write(&self.working_folder.file, &stored)
        {
            tracing::warn!("cannot keep the notices of the chat {}: {error}", self.id);
        }
    }

    /// Since its last call began.
    pub fn idle_time(&self) -> Duration {
        age(*self.last_active.lock())
    }

    pub(super) fn begin_call(self: &Arc<Self>) -> ChatGuard {
        *self.last_active.lock() = Timestamp::now();
        ChatGuard {
            chat: self.clone(),
            _call: self.calls.clone(),
        }
    }

    /// Whether no call or command of this chat runs.
    pub(super) fn is_idle(&self) -> bool {
        Arc::strong_count(&self.calls) == 1 && !self.chat_shells.is_at_work()
    }
}

impl Deref for ChatGuard {
    type Target = Chat;

    fn deref(&self) -> &Chat {
        &self.chat
    }
}
