//! Reading, searching and changing files.
//!
//! A path is resolved until no link is left in it, and then judged by the policy, which makes it a
//! [`CheckedPath`]. `handles` opens it one name at a time with links refused. So the file that is
//! opened is the file that was judged, whatever is swapped in meanwhile.
//!
//! Every change takes the same path. It is worked out in memory as a [`Plan`], passes the gate, is
//! recorded in the [`Journal`], and only then is made on disk. What a command changes is found by
//! `checkpoint` afterwards, and goes in the same journal.
//!
//! A plan holds the journal's lock for as long as it lives, and a scan holds its project's. Reads
//! take none. A walk or a search runs threads that end before it returns. Images are decoded on
//! blocking threads, and documents in a child process.

mod checked_path;
mod checkpoint;
mod convert;
mod document;
mod encoding;
mod file_system;
mod globs;
mod handles;
mod hunks;
mod ignore_rules;
mod journal;
mod line_endings;
mod list;
mod nearest;
mod node;
mod page;
mod patch;
mod paths;
mod picture;
mod plan;
mod read;
mod recent_changes;
mod search;
mod search_file;
mod seen;
mod source;
mod walk;
mod written_path;

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod platform;

pub use checked_path::CheckedPath;
pub use checkpoint::{Event, Watch, WatchRequest};
pub use convert::{Conversion, Extent, convert, pdf_picture, pdf_text, print_converted};
pub use document::TextFormat;
pub use globs::{GlobBases, Globs};
pub use journal::{Author, ChangeId, Header, Journal, undone_changes};
pub use list::list;
pub use page::{Page, Range, page_of_text};
pub use patch::Patch;
#[cfg(feature = "fuzzing")]
pub use patch::fuzz::fuzz_patch;
pub use paths::{absolute, resolve_links};
pub use picture::{Picture, scale_image, scale_image_bytes};
pub use plan::{ChangesQuery, Content, Diff, Overwrite, Plan, Replacement, Review, Reviewed};
pub use read::{FileKind, MEDIA_LIMIT, Opened, read_small_text};
pub use recent_changes::RecentChange;
pub use search::{Findings, LineKind, Query, SearchTarget, search};
pub use seen::SeenFiles;
pub use walk::{SkipReason, Skipped, Walk};
pub use written_path::{names_folder, require_file_name};
