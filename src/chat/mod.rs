//! State keyed to each chat. Clients never say goodbye, so chats are capped and expire.

mod dedup;

use std::collections::HashMap;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use self::dedup::DedupCache;
pub use self::dedup::{CallIdentity, Joined, Outcome};
use crate::config::store::{self, Stored};
use crate::failure::{IoContext, Result, failure};
use crate::reply::Reply;
use crate::shell::{ChatShells, Shells};

const MAX_CHATS: usize = 256;
const REMEMBERED_CHATS: usize = 1000;
pub const IDLE_LIMIT: Duration = Duration::from_secs(2 * 60 * 60);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Entrance {
    Local,
    Stdio,
    Ngrok,
    Proxy,
    OpenAi,
}

#[derive(Clone, Debug)]
pub struct Caller {
    pub entrance: Entrance,
    pub subject: Option<String>,
    /// The client's own name for the conversation.
    pub session: Option<String>,
    /// A bridge's workspace.
    pub workspace: Option<PathBuf>,
    /// When the caller stops listening, if it has said.
    pub answer_by: Option<tokio::time::Instant>,
    /// The JSON-RPC id of the request, by which its client would cancel it.
    pub rpc_id: Option<String>,
}

pub struct Chat {
    pub id: String,
    pub entrance: Entrance,
    pub workspace: PathBuf,
    pub chat_shells: Arc<ChatShells>,
    pub dedup: DedupCache<Reply>,
    /// From the owner, for the chat's next result.
    pub messages: Mutex<Vec<String>>,
    pub began: Timestamp,
    pub last_active: Mutex<Timestamp>,
    /// Held by the call that is using the chat's tabs.
    pub browsing: tokio::sync::Mutex<()>,
    folder: Mutex<PathBuf>,
    file: PathBuf,
    /// Each [`ChatGuard`] has a share.
    visits: Arc<()>,
}

/// A chat as a call holds it, which keeps it open.
#[derive(Clone)]
pub struct ChatGuard {
    chat: Arc<Chat>,
    _share: Arc<()>,
}

/// The result of [`Chats::enter`].
pub struct Entered {
    pub chat: ChatGuard,
    /// The id of a chat that was closed to make room.
    pub evicted: Option<String>,
}

impl Deref for ChatGuard {
    type Target = Chat;

    fn deref(&self) -> &Chat {
        &self.chat
    }
}

#[derive(Serialize, Deserialize)]
struct Remembered {
    folder: PathBuf,
}

impl Stored for Remembered {
    const VERSION: u32 = 1;
}

pub struct Chats {
    pub workspace: PathBuf,
    folder: PathBuf,
    shells: Arc<Shells>,
    open: Mutex<HashMap<String, Arc<Chat>>>,
}

impl Caller {
    pub fn at(entrance: Entrance) -> Self {
        Self {
            entrance,
            subject: None,
            session: None,
            workspace: None,
            answer_by: None,
            rpc_id: None,
        }
    }
}

impl Entrance {
    pub fn is_remote(self) -> bool {
        !matches!(self, Self::Local | Self::Stdio)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Local => "local",
            Self::Stdio => "stdio",
            Self::Ngrok => "ngrok",
            Self::Proxy => "proxy",
            Self::OpenAi => "openai",
        }
    }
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

    /// The workspace is part of it, so that remembered folders do not follow a chat into another project.
    pub fn id_of(&self, caller: &Caller) -> String {
        let workspace = caller
            .workspace
            .as_ref()
            .unwrap_or(&self.workspace)
            .to_string_lossy();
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

    pub fn enter(&self, caller: &Caller) -> Result<Entered> {
        let id = self.id_of(caller);
        let mut open = self.open.lock();
        let mut dropped = None;
        if !open.contains_key(&id) && open.len() >= MAX_CHATS {
            let mut by_age: Vec<&Arc<Chat>> = open.values().collect();
            by_age.sort_by_cached_key(|chat| *chat.last_active.lock());
            let oldest =
                by_age.into_iter().find(|chat| chat.is_idle()).map(|chat| chat.id.clone()).ok_or_else(|| {
                    failure!(
                        LimitExceeded,
                        "{MAX_CHATS} chats are at work, and no more can start. Try again when one has finished."
                    )
                })?;
            open.remove(&oldest);
            self.shells.release(&oldest);
            dropped = Some(oldest);
        }
        let chat = open
            .entry(id.clone())
            .or_insert_with(|| Arc::new(self.start(id, caller)))
            .clone();
        *chat.last_active.lock() = Timestamp::now();
        Ok(Entered {
            chat: ChatGuard {
                _share: chat.visits.clone(),
                chat,
            },
            evicted: dropped,
        })
    }

    /// The most recently active first.
    pub fn all(&self) -> Vec<Arc<Chat>> {
        let mut all: Vec<_> = self.open.lock().values().cloned().collect();
        all.sort_by_cached_key(|chat| std::cmp::Reverse(*chat.last_active.lock()));
        all
    }

    /// Drops the chats that `is_over` picks, unless something of theirs is running. Gives their ids.
    pub fn expire(&self, is_over: impl Fn(&Chat) -> bool) -> Vec<String> {
        let mut open = self.open.lock();
        let expired: Vec<String> = open
            .extract_if(|_, chat| is_over(chat) && chat.is_idle())
            .map(|(id, _)| id)
            .collect();
        expired.iter().for_each(|id| self.shells.release(id));
        expired
    }

    /// Caps what is remembered on disk of chats that are no longer open.
    pub fn forget_oldest(&self) -> std::io::Result<()> {
        store::keep_newest(&self.folder, REMEMBERED_CHATS).and(store::keep_newest(
            &self.shells.bookmarks_folder(),
            REMEMBERED_CHATS,
        ))
    }

    fn start(&self, id: String, caller: &Caller) -> Chat {
        let workspace = caller
            .workspace
            .clone()
            .unwrap_or_else(|| self.workspace.clone());
        let file = self.folder.join(format!("{id}.json"));
        // A damaged file costs only the working folder, which the next result shows.
        let remembered = store::read::<Remembered>(&file)
            .ok()
            .flatten()
            .map(|remembered| remembered.folder);
        Chat {
            entrance: caller.entrance,
            chat_shells: self.shells.chat_shells(&id),
            dedup: DedupCache::new(),
            messages: Mutex::default(),
            began: Timestamp::now(),
            last_active: Mutex::new(Timestamp::now()),
            browsing: tokio::sync::Mutex::default(),
            folder: Mutex::new(remembered.unwrap_or_else(|| workspace.clone())),
            visits: Arc::default(),
            id,
            workspace,
            file,
        }
    }
}

impl Chat {
    /// Where relative paths start.
    pub fn folder(&self) -> PathBuf {
        self.folder.lock().clone()
    }

    pub fn move_to(&self, folder: &Path) -> Result<()> {
        if self.folder() != folder {
            store::write(
                &self.file,
                &Remembered {
                    folder: folder.to_owned(),
                },
            )
            .context("write", &self.file)?;
            folder.clone_into(&mut self.folder.lock());
        }
        self.chat_shells.move_shell(crate::shell::MAIN, folder);
        Ok(())
    }

    pub fn idle_time(&self) -> Duration {
        crate::clock::age(*self.last_active.lock())
    }

    fn is_idle(&self) -> bool {
        Arc::strong_count(&self.visits) == 1 && !self.chat_shells.is_at_work()
    }
}
