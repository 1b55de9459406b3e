//! The messages of the control channel.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::files::ChangeId;
use crate::gate::{Answer, RequestId};
use crate::shell::JobId;
use crate::tunnel::TunnelState;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case", tag = "order")]
pub enum ControlRequest {
    Status,
    Stop,
    Restart,
    Approvals,
    /// Answers when the pending requests are no longer those in `known`, or after a while.
    WatchApprovals {
        known: Vec<RequestId>,
    },
    Answer {
        id: RequestId,
        answer: Answer,
    },
    Grants,
    Revoke {
        id: u64,
    },
    Allow {
        folder: PathBuf,
    },
    Pause {
        paused: bool,
    },
    Say {
        text: String,
        chat: Option<String>,
    },
    Undo {
        change: Option<ChangeId>,
    },
    DashboardLink,
    /// Frees the profiles for `longarm browser login`.
    CloseBrowsers,
    Overview {
        job: Option<JobId>,
        change: Option<ChangeId>,
    },
}

#[derive(Serialize, Deserialize)]
pub struct ServerStatus {
    pub version: String,
    pub pid: u32,
    pub started_by_bridge: bool,
    pub local_url: String,
    /// Without the key.
    pub remote_address: Option<String>,
    #[serde(default)]
    pub is_oauth_only: bool,
    pub tunnel: TunnelState,
    pub owner: String,
    pub workspace: String,
    pub policy: String,
    /// Why the policy file's latest change is not in force.
    pub policy_fault: Option<String>,
    pub sandbox: String,
    pub paused: bool,
    pub chats: usize,
    pub running_commands: usize,
    pub pending_approvals: usize,
}
