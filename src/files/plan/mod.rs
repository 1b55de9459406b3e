//! A change to files, worked out in memory before anything is written.
//!
//! A [`Plan`] holds a step for each path: what is there now, and what is to be there. `steps` has
//! the type and its basic operations. On those, `edit`, `manage`, `apply_patch` and `undo` each
//! build one kind of change. `diff` puts a plan into words for the gate and the model, and `commit`
//! hands it to the journal, which does the writing. `take_back` has the inverse of one recorded
//! change, and `net_changes` shows what several came to.
//!
//! A plan holds the journal's lock until it is committed or dropped, so that parallel changes build
//! on each other.

mod apply_patch;
mod commit;
mod diff;
mod edit;
mod manage;
mod net_changes;
mod steps;
mod take_back;
mod undo;

pub use diff::Diff;
pub use edit::{Content, Replacement};
pub use manage::Overwrite;
pub use net_changes::{ChangesQuery, Review, Reviewed};
pub use steps::Plan;
