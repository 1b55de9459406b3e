//! The operating system's sandbox round a chat's shells, or round one program.
//!
//! 1. On first use, `selection` asks the system's `Backend` for a sandbox, which must pass the
//!    `trial`. Linux has bubblewrap or Landlock, macOS has Seatbelt, Windows has none.
//! 2. The `resolver` turns the policy into the `paths` to open, protect and hide. It draws on the
//!    `survey` of the allowed folders, and on their `repositories` and what those have `tracked`.
//! 3. A `chat_sandbox` has the backend make those into a `container` or a wrapper, in which
//!    `shell/` starts the chat's shells. Before each command it is brought up to date.
//! 4. Afterwards, `review` finds the guarded paths that a command made, and `walls` explains what
//!    the sandbox kept it from.
//!
//! A command that may change nothing skips steps 3 and 4, and gets a wrapper from `read_only`.
//!
//! All of it blocks. The outcome of the trial is kept for the life of the process, and callers that
//! come during the trial wait for it. A chat's sandbox is locked before the survey that it uses.

mod backend;
#[cfg(target_os = "linux")]
pub mod bubblewrap;
mod chat_sandbox;
mod container;
#[cfg(target_os = "linux")]
pub mod landlock;
mod paths;
mod read_only;
mod repositories;
mod resolver;
mod review;
pub mod safe_git;
#[cfg(any(target_os = "macos", all(test, unix)))]
mod seatbelt;
#[cfg(target_os = "linux")]
mod seccomp;
mod selection;
mod stamp;
mod survey;
mod toolchains;
mod tracked;
#[cfg(unix)]
mod trial;
mod walls;
mod wrapped;

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod platform;

pub use self::chat_sandbox::ChatSandbox;
pub use self::container::Container;
#[cfg(unix)]
pub use self::container::{SpawnRequest, Spawned};
pub use self::platform::Sandbox;
pub use self::read_only::{ReadOnlySandbox, read_only_variables};
pub use self::repositories::git_pointer_target;
pub use self::resolver::{is_in_outside_git_folder, is_writable};
pub use self::review::GuardReview;
pub use self::selection::{cannot_set_up, describe, in_use, wrap, wrap_opening};
pub use self::walls::{WallWatches, WatchedCommand};
pub use self::wrapped::{SandboxMounts, Wrapped};
