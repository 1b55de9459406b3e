//! The browser that a model drives: one Chrome with a lasting profile, whose tabs belong to chats.
//!
//! [`Browser`] starts Chrome on first use and closes it when idle. A tool call gets a
//! [`BrowserCall`], runs its [`Step`]s in the chat's current tab, and then reads the page as a
//! [`PageView`]. A snapshot gives each element a reference, such as `e12`, for later steps to name.
//! Chrome's accessibility tree (`tree.rs`) becomes lines in `outline.rs`, and `snapshot.rs` puts
//! those of a tab's frames together. The `.js` files run in pages, for the module of the same name
//! or, in the case of `settle.js`, for `timeout.rs`.
//! `render.rs` loads a page for `web_fetch` in the same Chrome, without the profile's cookies.
//!
//! The policy is applied twice. Chrome pauses each request for a page or a frame until `events.rs`
//! has checked it against its tab's allowlist, and makes every connection through `proxy.rs`.
//!
//! Chrome's connection task runs `events.rs`, which keeps each tab's state in a `watch` channel
//! that calls read and wait on. A running Chrome also has a task for its proxy, and one that closes
//! it when idle. Two async locks are held across waits: one while Chrome starts or closes, and one
//! while a tab opens.

mod accessibility;
mod actions;
mod call;
mod choose;
mod console;
mod downloads;
mod earlier_sites;
mod element;
mod events;
mod field;
mod frames;
mod instance;
mod log;
mod manager;
mod outline;
mod pointer;
mod proxy;
mod redact;
mod references;
mod render;
mod requests;
mod screenshot;
mod snapshot;
mod step;
mod tab;
mod tabs;
mod timeout;
mod tree;
mod upload;
mod view;

pub use self::call::{BrowserCall, BrowserCaller};
pub use self::downloads::Download;
pub use self::earlier_sites::Clearance;
pub use self::instance::profile_command;
pub use self::manager::{Browser, TabSummary};
pub use self::render::RenderedPage;
pub use self::screenshot::ScreenshotOf;
pub use self::step::{Direction, Step, Target, Upload};
pub use self::tab::{Dialog, TabId, Viewport};
pub use self::view::{PageView, ViewKind};
