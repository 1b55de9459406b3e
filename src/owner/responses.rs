//! The responses that the command line reads. Their field names are shared with other releases.

use serde::{Deserialize, Serialize};

use crate::tunnel::TunnelState;

/// How a running server is set up, and how busy it is.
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

/// A standing approval, an added folder, an OAuth client or a device, as the owner sees it listed.
#[derive(Serialize, Deserialize)]
pub struct GrantSummary {
    pub id: u64,
    pub allows: String,
}
