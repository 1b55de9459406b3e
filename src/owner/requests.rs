//! The requests of the control channel, and the type of each one's response.
//!
//! Other releases and the dashboard's scripts speak this JSON too, so its names must not change.
//! A request without fields still has braces: serde then ignores fields that a later release adds.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::changes::DiffPage;
use super::jobs::{JobSummary, LogPiece};
use super::news::News;
use super::overview::Overview;
use super::responses::{GrantSummary, ServerStatus};
use super::timeline::Timeline;
use crate::files::ChangeId;
use crate::gate::{Answer, ApprovalRequest, RequestId};
use crate::shell::JobId;

/// Something that the owner can ask of a server.
pub trait Request: Into<ControlRequest> {
    /// What the server answers. A `String` is text to show the owner.
    type Response: Serialize;
}

/// Takes a line for each request: its name in JSON, its type, and its response's type.
macro_rules! requests {
    ($($name:literal: $request:ident => $response:ty,)*) => {
        /// Any request, as it is sent.
        #[derive(Serialize, Deserialize)]
        #[serde(tag = "order")]
        pub enum ControlRequest {
            $(#[serde(rename = $name)] $request($request),)*
        }

        $(
            impl Request for $request {
                type Response = $response;
            }

            impl From<$request> for ControlRequest {
                fn from(request: $request) -> Self {
                    Self::$request(request)
                }
            }
        )*
    };
}

requests! {
    "status": GetStatus => ServerStatus,
    "stop": Stop => String,
    "restart": Restart => String,
    "approvals": ListApprovals => Vec<ApprovalRequest>,
    "watch_approvals": WatchApprovals => Vec<ApprovalRequest>,
    "answer": AnswerApproval => String,
    "grants": ListGrants => Vec<GrantSummary>,
    "revoke": Revoke => String,
    "allow": AllowFolder => String,
    "pause": SetPaused => String,
    "say": Say => String,
    "undo": Undo => String,
    "undo_chat": UndoChat => String,
    "diff": GetDiff => DiffPage,
    "jobs": ListJobs => Vec<JobSummary>,
    "log": GetLog => LogPiece,
    "kill": Kill => String,
    "type": TypeInto => String,
    "timeline": GetTimeline => Timeline,
    "news": GetNews => News,
    "dashboard_link": NewDashboardLink => String,
    "close_browsers": CloseBrowsers => (),
    "overview": GetOverview => Overview,
}

/// Asks how the server is set up, and how busy it is.
#[derive(Serialize, Deserialize)]
pub struct GetStatus {}

/// Stops the server. The response comes before it has stopped.
#[derive(Serialize, Deserialize)]
pub struct Stop {}

/// Stops the server and starts it again, unless its settings would keep it from starting.
#[derive(Serialize, Deserialize)]
pub struct Restart {}

/// Lists the calls that wait for approval.
#[derive(Serialize, Deserialize)]
pub struct ListApprovals {}

/// Lists the calls that wait for approval, once they differ from `known` or after a while.
#[derive(Serialize, Deserialize)]
pub struct WatchApprovals {
    pub known: Vec<RequestId>,
}

/// Approves or denies a waiting call.
#[derive(Serialize, Deserialize)]
pub struct AnswerApproval {
    pub id: RequestId,
    pub answer: Answer,
}

/// Lists standing approvals, added folders, OAuth clients and devices.
#[derive(Serialize, Deserialize)]
pub struct ListGrants {}

/// Ends a grant.
#[derive(Serialize, Deserialize)]
pub struct Revoke {
    pub id: u64,
}

/// Opens a folder to every chat.
#[derive(Serialize, Deserialize)]
pub struct AllowFolder {
    pub folder: PathBuf,
}

/// Starts or stops refusing all calls.
#[derive(Serialize, Deserialize)]
pub struct SetPaused {
    pub paused: bool,
}

/// Puts a message into a chat's next result.
#[derive(Serialize, Deserialize)]
pub struct Say {
    pub text: String,
    /// The start of the chat's id. With none, the chat that was last active.
    pub chat: Option<String>,
}

/// Undoes a change made by a file tool or a command.
#[derive(Serialize, Deserialize)]
pub struct Undo {
    /// With none, the last that is not yet undone.
    pub change: Option<ChangeId>,
}

/// Undoes all that a chat has changed, as one change.
#[derive(Serialize, Deserialize)]
pub struct UndoChat {
    /// The start of the chat's id.
    pub chat: String,
    /// The `last` of the diff that the owner saw. If there is a newer change, nothing is undone.
    pub last: Option<ChangeId>,
}

/// Asks for a page of one change's diff, or else of a chat's net diff.
#[derive(Serialize, Deserialize)]
pub struct GetDiff {
    /// The start of the chat's id. With none, the chat that last changed something.
    pub chat: Option<String>,
    pub change: Option<ChangeId>,
    /// How many files the earlier pages had.
    #[serde(default)]
    pub skip: usize,
}

/// Lists the commands that are kept, newest first.
#[derive(Serialize, Deserialize)]
pub struct ListJobs {
    /// The start of a chat's id.
    pub chat: Option<String>,
}

/// Asks for the last piece of a command's log between two offsets.
#[derive(Serialize, Deserialize)]
pub struct GetLog {
    pub id: JobId,
    #[serde(default)]
    pub from: u64,
    /// With none, the log's end.
    pub before: Option<u64>,
}

/// Ends a command, and all that it started.
#[derive(Serialize, Deserialize)]
pub struct Kill {
    pub id: JobId,
}

/// Types into a running command.
#[derive(Serialize, Deserialize)]
pub struct TypeInto {
    pub id: JobId,
    #[serde(default)]
    pub text: String,
    /// Sent after the text, by the names that `shell_input` takes.
    #[serde(default)]
    pub keys: Vec<String>,
    /// Whether to refuse if the terminal would echo the text.
    #[serde(default)]
    pub secret: bool,
}

/// Asks for a page of a chat's timeline.
#[derive(Serialize, Deserialize)]
pub struct GetTimeline {
    /// The chat's whole id.
    pub chat: String,
    /// With none, the latest page.
    pub before: Option<Timestamp>,
    /// Commands to report on, whichever page they are on.
    #[serde(default)]
    pub follow: Vec<JobId>,
}

/// Asks for all that the dashboard shows, once that differs from `known` or after a while.
#[derive(Serialize, Deserialize)]
pub struct GetNews {
    /// The last answer's stamp. With none, the answer comes at once.
    pub known: Option<String>,
    /// How many of the latest chats to list.
    #[serde(default)]
    pub chats: usize,
    pub timeline: Option<GetTimeline>,
    pub log: Option<GetLog>,
}

/// Asks for a link that opens the dashboard once.
#[derive(Serialize, Deserialize)]
pub struct NewDashboardLink {}

/// Frees Chrome's profiles for `longarm browser login`.
#[derive(Serialize, Deserialize)]
pub struct CloseBrowsers {}

/// Asks for all that the dashboard of an earlier release shows.
#[derive(Serialize, Deserialize)]
pub struct GetOverview {
    /// The job whose output is wanted. With none, the first that is listed.
    pub job: Option<JobId>,
    /// The change whose diff is wanted.
    pub change: Option<ChangeId>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn released_requests_keep_their_json() {
        for released in [
            r#"{"order":"status"}"#,
            r#"{"order":"stop"}"#,
            r#"{"order":"restart"}"#,
            r#"{"order":"approvals"}"#,
            r#"{"order":"watch_approvals","known":[1001]}"#,
            r#"{"order":"answer","id":1001,"answer":"once"}"#,
            r#"{"order":"grants"}"#,
            r#"{"order":"revoke","id":1}"#,
            r#"{"order":"allow","folder":"/work"}"#,
            r#"{"order":"pause","paused":true}"#,
            r#"{"order":"say","text":"hello","chat":null}"#,
            r#"{"order":"undo","change":2}"#,
            r#"{"order":"dashboard_link"}"#,
            r#"{"order":"close_browsers"}"#,
            r#"{"order":"overview","job":3,"change":null}"#,
        ] {
            let request: ControlRequest = serde_json::from_str(released).unwrap();
            assert_eq!(serde_json::to_string(&request).unwrap(), released);
        }
    }

    #[test]
    fn a_field_from_a_later_release_is_ignored() {
        let request: ControlRequest =
            serde_json::from_str(r#"{"order":"stop","force":true}"#).unwrap();
        assert!(matches!(request, ControlRequest::Stop(_)));
    }
}
