//! What is stored about a command, apart from its output.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::config::store::Stored;
use crate::files::ChangeId;
use crate::id::numeric_id;

numeric_id! {
    /// Numbers a command, across chats and restarts.
    JobId
}

/// Who ran a command, where and when, and how it ended.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JobRecord {
    pub id: JobId,
    pub chat: String,
    pub shell: String,
    /// Only the start of a long command.
    pub command: String,
    pub started: Timestamp,
    pub sandboxed: bool,
    /// The shell's folder: at the start while the command runs, then at the end.
    pub folder: PathBuf,
    pub end: Option<End>,
}

/// How a command ended.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct End {
    pub status: i32,
    /// What else the caller should know, such as that the shell ended too.
    pub remark: Option<String>,
    /// The last change that `apply_patch` made in this command, or else the command's own.
    pub change: Option<ChangeId>,
}

impl Stored for JobRecord {
    const VERSION: u32 = 1;
}

#[cfg(test)]
impl JobRecord {
    /// The record of a command that has just started.
    pub(super) fn for_tests(id: JobId) -> Self {
        Self {
            id,
            chat: "chat".to_owned(),
            shell: "main".to_owned(),
            command: "true".to_owned(),
            started: Timestamp::now(),
            sandboxed: false,
            folder: PathBuf::new(),
            end: None,
        }
    }
}
