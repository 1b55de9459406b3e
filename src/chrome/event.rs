//! The events of Chrome's that Longarm uses, with only the fields that it reads.
//!
//! A newer Chrome must not make an event unreadable. So a field is required only if the protocol
//! requires it, and a set of values that may grow is a string, or has a variant for the rest.

use chromiumoxide::cdp::browser_protocol::dom::BackendNodeId;
use chromiumoxide::cdp::browser_protocol::fetch;
use chromiumoxide::cdp::browser_protocol::network::LoaderId;
use chromiumoxide::cdp::browser_protocol::page::FrameId;
use chromiumoxide::cdp::browser_protocol::target::{SessionId, TargetId};
use serde::Deserialize;
use serde_json::{Value, from_value};

use super::network_event::{HttpRequest, NetworkEvent, WireHeaders};
use super::script::{ExceptionDetails, RemoteObject};
use super::transport::RawEvent;

/// Something that Chrome reports without being asked.
pub struct Event {
    /// The page or frame that it comes from. `None` for the browser itself.
    pub session: Option<SessionId>,
    pub kind: EventKind,
}

/// What happened. A target is a page, a frame with a process of its own, or a worker.
pub enum EventKind {
    TargetAttached(TargetAttached),
    TargetDetached(TargetDetached),
    TargetChanged(TargetChanged),
    /// A target has closed or crashed.
    TargetGone(TargetGone),
    /// The target of the event's own session has crashed.
    SessionCrashed,
    DownloadBegin(DownloadBegin),
    DownloadProgress(DownloadProgress),
    RequestPaused(PausedRequest),
    FrameStartedLoading(FrameLoading),
    FrameStoppedLoading(FrameLoading),
    FrameNavigated(FrameNavigated),
    DialogOpened(DialogOpened),
    DialogClosed,
    FileChooserOpened(FileChooserOpened),
    ConsoleCalled(ConsoleCall),
    ExceptionThrown(ExceptionThrown),
    LogEntryAdded(LogEntryAdded),
    Network(NetworkEvent),
    HeadersSent(WireHeaders),
    HeadersReceived(WireHeaders),
}

impl Event {
    /// `None` for an event that Longarm has no use for.
    pub(super) fn parse(raw: RawEvent) -> Option<Self> {
        // The parser's own message is not logged, since it could quote the page.
        let Ok(kind) = EventKind::parse(&raw.method, raw.params) else {
            tracing::warn!("cannot read Chrome's event {}", raw.method);
            return None;
        };
        Some(Self {
            session: raw.session_id,
            kind: kind?,
        })
    }
}

impl EventKind {
    fn parse(method: &str, params: Value) -> serde_json::Result<Option<Self>> {
        Ok(Some(match method {
            "Target.attachedToTarget" => Self::TargetAttached(from_value(params)?),
            "Target.detachedFromTarget" => Self::TargetDetached(from_value(params)?),
            "Target.targetInfoChanged" => Self::TargetChanged(from_value(params)?),
            "Target.targetDestroyed" => Self::TargetGone(from_value(params)?),
            "Target.targetCrashed" => Self::TargetGone(from_value(params)?),
            "Inspector.targetCrashed" => Self::SessionCrashed,
            "Browser.downloadWillBegin" => Self::DownloadBegin(from_value(params)?),
            "Browser.downloadProgress" => Self::DownloadProgress(from_value(params)?),
            "Fetch.requestPaused" => Self::RequestPaused(from_value(params)?),
            "Page.frameStartedLoading" => Self::FrameStartedLoading(from_value(params)?),
            "Page.frameStoppedLoading" => Self::FrameStoppedLoading(from_value(params)?),
            "Page.frameNavigated" => Self::FrameNavigated(from_value(params)?),
            "Page.javascriptDialogOpening" => Self::DialogOpened(from_value(params)?),
            "Page.javascriptDialogClosed" => Self::DialogClosed,
            "Page.fileChooserOpened" => Self::FileChooserOpened(from_value(params)?),
            "Runtime.consoleAPICalled" => Self::ConsoleCalled(from_value(params)?),
            "Runtime.exceptionThrown" => Self::ExceptionThrown(from_value(params)?),
            "Log.entryAdded" => Self::LogEntryAdded(from_value(params)?),
            "Network.requestWillBeSentExtraInfo" => Self::HeadersSent(from_value(params)?),
            "Network.responseReceivedExtraInfo" => Self::HeadersReceived(from_value(params)?),
            _ => return Ok(NetworkEvent::parse(method, params)?.map(Self::Network)),
        }))
    }
}

/// A target has been given a session.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TargetAttached {
    pub session_id: SessionId,
    pub target_info: TargetInfo,
}

/// A target's session has ended.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TargetDetached {
    pub session_id: SessionId,
}

/// A target has a new address or title.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TargetChanged {
    pub target_info: TargetInfo,
}

/// The target that has closed or crashed.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TargetGone {
    pub target_id: TargetId,
}

/// Chrome's description of a target.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TargetInfo {
    pub target_id: TargetId,
    /// Such as `page`, `iframe` or `worker`.
    #[serde(rename = "type")]
    pub kind: String,
    pub url: String,
    /// For a popup, the page that opened it.
    pub opener_id: Option<TargetId>,
}

/// A frame has started a download.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DownloadBegin {
    /// The download's id, which is also the name of its file.
    pub guid: String,
    pub frame_id: Option<FrameId>,
    pub suggested_filename: Option<String>,
}

/// A download has advanced or ended.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DownloadProgress {
    pub guid: String,
    pub state: DownloadState,
    pub received_bytes: Option<f64>,
    pub total_bytes: Option<f64>,
}

/// Whether a download has ended, and how.
#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum DownloadState {
    InProgress,
    Completed,
    /// Cancelled, or ended in any other way.
    #[serde(other)]
    Failed,
}

/// A request that Chrome holds back until it is told to continue or to fail it.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PausedRequest {
    pub request_id: fetch::RequestId,
    pub request: HttpRequest,
    pub frame_id: Option<FrameId>,
}

/// The frame that has started or stopped loading.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FrameLoading {
    pub frame_id: FrameId,
}

/// A frame shows a new document.
#[derive(Deserialize)]
pub struct FrameNavigated {
    pub frame: FrameInfo,
}

/// Chrome's description of a frame.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FrameInfo {
    pub id: FrameId,
    pub parent_id: Option<FrameId>,
    /// Changes with each new document in the frame.
    pub loader_id: LoaderId,
    pub url: String,
}

/// A script has opened a dialog, which stops its page until it is answered.
#[derive(Deserialize)]
pub struct DialogOpened {
    /// Such as `alert` or `confirm`.
    #[serde(rename = "type")]
    pub kind: String,
    pub message: String,
}

/// A page asks for a file.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FileChooserOpened {
    /// The file input, unless a script asks without one.
    pub backend_node_id: Option<BackendNodeId>,
}

/// A script has written to the console.
#[derive(Deserialize)]
pub struct ConsoleCall {
    /// Such as `log` or `error`.
    #[serde(rename = "type")]
    pub level: String,
    #[serde(default)]
    pub args: Vec<RemoteObject>,
}

/// A script has thrown something that nothing caught.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ExceptionThrown {
    pub exception_details: ExceptionDetails,
}

/// Chrome itself has written to the console.
#[derive(Deserialize)]
pub struct LogEntryAdded {
    pub entry: LogEntry,
}

/// A console message of Chrome's own, such as one about a failed request.
#[derive(Deserialize)]
pub struct LogEntry {
    /// Such as `verbose` or `error`.
    pub level: String,
    pub text: String,
    pub url: Option<String>,
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn values_from_a_newer_chrome_lose_no_event() {
        let events = [
            (
                "Browser.downloadProgress",
                json!({"guid": "g", "state": "new"}),
            ),
            (
                "Runtime.consoleAPICalled",
                json!({"type": "new", "args": [{"type": "new", "subtype": "new"}]}),
            ),
            (
                "Network.responseReceived",
                json!({"requestId": "r", "type": "New", "response": {"url": "", "status": -1}}),
            ),
        ];
        for (method, params) in events {
            let parsed = EventKind::parse(method, params).unwrap();
            assert!(parsed.is_some(), "{method}");
        }
    }
}
