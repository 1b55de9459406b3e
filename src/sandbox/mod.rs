//! The operating system's sandbox round a shell: a wrapper in front of its command line.
//!
//! 1. On first use, `selection.rs` asks the system's `Backend` for a sandbox, which must pass the
//!    trial in `trial.rs`. Linux has bubblewrap or Landlock, macOS has Seatbelt, Windows has none.
//! 2. For each shell, `paths.rs` turns the policy into the paths to open, protect and hide.
//! 3. The backend turns those into the wrapper's words, which `shell/` then runs.
//!
//! There are no tasks or threads here, but all of it blocks. The outcome of the trial is kept for
//! the life of the process, and callers that come during the trial wait for it.

mod backend;
mod blocked;
#[cfg(target_os = "linux")]
mod bubblewrap;
#[cfg(target_os = "linux")]
pub mod landlock;
mod paths;
#[cfg(any(target_os = "macos", all(test, unix)))]
mod seatbelt;
mod selection;
#[cfg(unix)]
mod trial;
mod wrapped;

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod platform;

pub use self::blocked::may_have_blocked;
pub use self::platform::Sandbox;
pub use self::selection::{describe, in_use, wrap};
pub use self::wrapped::{Guards, SandboxMounts, Wrapped};
