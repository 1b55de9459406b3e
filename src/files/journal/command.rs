//! What the journal keeps about a change that a command made.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::files::node::{Step, StoredPath};

/// A change that a command has made, and that is to be recorded.
pub struct CommandChange {
    pub chat: String,
    pub origin: CommandOrigin,
    pub summary: String,
    pub diff: String,
    pub steps: BTreeMap<PathBuf, Step>,
}

/// The command behind a change. This is part of the journal's stored format.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CommandOrigin {
    /// The command's id.
    pub job: u64,
    /// Set if the change is uncertain. Only an undo by its number then takes it back.
    pub doubt: Option<Doubt>,
    /// What it removed that checkpoints do not cover.
    pub removed_uncovered: Vec<StoredPath>,
    /// Where it put things from places that checkpoints do not cover. An undo must not delete them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub moved_in: Vec<StoredPath>,
}

/// Why a command's change may hold somebody else's work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Doubt {
    OutlivedCall,
    Overlapped,
    CutOff,
}

/// A clause that follows "since".
impl fmt::Display for Doubt {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::OutlivedCall => "the command outlived its call, and others' edits may be in it",
            Self::Overlapped => "another command ran meanwhile, and its writes may be in it",
            Self::CutOff => "Longarm was cut off in mid-command, and others' edits may be in it",
        })
    }
}
