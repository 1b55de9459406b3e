//! Git in a sandboxed shell, where a repository's config and hooks are read-only.
//!
//! A `git` script goes first on the shell's PATH. It becomes the real git for subcommands that only
//! read, and `longarm git` for the rest. That runs inside the sandbox (`shim.rs`):
//!
//! 1. It works out which files the command would change (`touched.rs`). If the sandbox would stop
//!    any, the whole command goes to the server before anything is done.
//! 2. Otherwise it runs the real git, on a writable copy of the config if need be (`draft.rs`), and
//!    sends the server the keys that changed.
//! 3. Git's signing program is `signer.rs`, which sends the server what is to be signed.
//!
//! These [`Request`]s pass through FIFOs (`channel.rs`). The server trusts nothing in them. It
//! turns each into a plan with effects for the gate: [`ConfigChange`], [`WiderRun`] or [`Signing`].
//!
//! [`serve`] starts a task for each request. The plans block on the disk between their waits.

// Both sides.
mod arguments;
mod channel;
mod request;
mod settings;

// Inside the sandbox.
mod bisect;
mod draft;
mod hooks;
mod repository;
mod shim;
mod signer;
mod submodules;
mod touched;
mod walls;

// In the server.
mod config_change;
mod config_file;
mod host;
mod signing;
mod wider_run;

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod platform;

pub use self::channel::{Channel, FIFOS, Handler, SHIM_FOLDER, serve};
pub use self::config_change::ConfigChange;
pub use self::host::Host;
pub use self::request::{Output, Request};
pub use self::shim::Shim;
pub use self::signing::Signing;
pub use self::wider_run::WiderRun;

/// Ends a refusal that the owner's own git would not meet.
const WAY_THROUGH: &str = "Run this git command alone with unsandboxed=true, which asks the owner.";
