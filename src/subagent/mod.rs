//! Subagents: conversations in the owner's signed-in chatgpt.com, each in a background tab.
//!
//! A turn is one prompt with its answer. [`Subagents::start`] records a turn and gives it a task.
//! That task (`runner.rs`) opens a tab, types the prompt (`composer.rs`), clicks Send, and reads
//! the answer from the page's own network traffic (`traffic.rs`, `stream.rs`). If the answer is
//! missed, it is read from the saved conversation. No prompt is sent twice: the turn is marked on
//! disk before the click.
//!
//! The turns of all chats are behind one lock, which is never held across a wait or a write
//! (`shared_store.rs`). They share one Chrome, which starts on first use (`tab_pool.rs`). A turn's
//! task lingers after its end, and the last of them closes Chrome when it has been idle.

mod composer;
mod delta;
mod error;
#[cfg(feature = "fuzzing")]
mod fuzz;
mod lenient;
mod manager;
mod message;
mod runner;
mod shared_store;
mod site;
mod stream;
mod tab_pool;
mod traffic;
mod turn_store;
mod window;

#[cfg(feature = "fuzzing")]
pub use self::fuzz::fuzz_stream;
pub use self::manager::Subagents;
pub use self::turn_store::{AT_ONCE, Asker, Turn, TurnId, TurnStatus};
pub use self::window::profile_command;
