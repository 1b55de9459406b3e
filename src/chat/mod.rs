//! What Longarm keeps for each conversation.
//!
//! A request's [`Caller`] gives a chat id. [`Chats`] opens that [`Chat`] on its first call, and
//! each call holds a [`ChatGuard`] on it. Few clients say goodbye, so chats are capped and
//! expire, but never while a call or a command of theirs runs. Only a chat's folders, and what
//! the owner has yet to tell it, outlive it.
//!
//! All chats share one lock, on the list of open ones. Each chat's own state has its own locks.

mod caller;
mod dedup;
mod registry;
mod state;

pub use self::caller::{Caller, Entrance};
pub use self::dedup::{CallIdentity, Joined, Outcome};
pub use self::registry::{Chats, IDLE_LIMIT};
pub use self::state::{Chat, ChatGuard};
