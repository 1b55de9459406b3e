//! Reading, searching and changing files.
//!
//! A path is resolved until no link is left in it, judged by the policy, and then opened one name at a time with
//! links refused. So the file that is opened is the file that was judged, whatever is swapped in meanwhile.
//! Every change goes plan, gate, journal, commit.

mod checked_path;
mod diff;
mod document;
mod edit;
mod handles;
mod journal;
mod list;
mod manage;
mod nearest;
mod node;
mod patch;
mod pdf;
mod picture;
mod plan;
mod read;
mod search;
mod walk;

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod platform;

pub use checked_path::{CheckedPath, absolute, resolve_links};
pub use diff::Diff;
pub use edit::{Content, Replacement};
pub use journal::{Author, ChangeId, Journal};
pub use list::list;
pub use manage::Overwrite;
pub use patch::Patch;
#[cfg(feature = "fuzzing")]
pub use patch::fuzz::fuzz_patch;
pub use pdf::{pdf_text, print_pdf_text};
pub use picture::scale_image;
pub use plan::Plan;
pub use read::{FileKind, MEDIA_LIMIT, Opened, Page, Range, page_of_text, read_small_text};
pub use search::{Query, SearchTarget, search};
pub use walk::Walk;
