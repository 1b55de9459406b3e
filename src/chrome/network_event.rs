//! The events about a page's network traffic. They can hold account tokens, so none is `Debug`.

use std::collections::BTreeMap;

use chromiumoxide::cdp::browser_protocol::network::RequestId;
use chromiumoxide::cdp::browser_protocol::page::FrameId;
use serde::Deserialize;
use serde_json::{Number, Value, from_value};

/// Values by name. A header that is repeated has one value a line.
pub type Headers = BTreeMap<String, Value>;

/// A stage in the life of a request, or a message on a WebSocket.
pub enum NetworkEvent {
    RequestSent(RequestSent),
    ResponseReceived(ResponseReceived),
    DataReceived(DataReceived),
    LoadingFinished(LoadingFinished),
    LoadingFailed(LoadingFailed),
    WebSocketFrameReceived(WebSocketFrameReceived),
}

impl NetworkEvent {
    /// `None` if `method` is none of these.
    pub(super) fn parse(method: &str, params: Value) -> serde_json::Result<Option<Self>> {
        Ok(Some(match method {
            "Network.requestWillBeSent" => Self::RequestSent(from_value(params)?),
            "Network.responseReceived" => Self::ResponseReceived(from_value(params)?),
            "Network.dataReceived" => Self::DataReceived(from_value(params)?),
            "Network.loadingFinished" => Self::LoadingFinished(from_value(params)?),
            "Network.loadingFailed" => Self::LoadingFailed(from_value(params)?),
            "Network.webSocketFrameReceived" => Self::WebSocketFrameReceived(from_value(params)?),
            _ => return Ok(None),
        }))
    }
}

/// A request is leaving. After a redirect it leaves again, with the same id.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RequestSent {
    pub request_id: RequestId,
    pub request: HttpRequest,
    /// Such as `Document`, `Script` or `XHR`.
    #[serde(rename = "type")]
    pub resource_type: Option<String>,
    pub redirect_response: Option<HttpResponse>,
}

/// A response's head has arrived.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ResponseReceived {
    pub request_id: RequestId,
    pub response: HttpResponse,
    #[serde(rename = "type")]
    pub resource_type: Option<String>,
    pub frame_id: Option<FrameId>,
}

/// A part of a response's body has arrived.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DataReceived {
    pub request_id: RequestId,
    /// In base64, and only if Chrome was asked to stream this response.
    pub data: Option<String>,
}

/// A response has arrived whole.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LoadingFinished {
    pub request_id: RequestId,
}

/// A request has failed, or its response has broken off.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LoadingFailed {
    pub request_id: RequestId,
    pub error_text: String,
}

/// A message has arrived on one of the page's WebSockets.
#[derive(Deserialize)]
pub struct WebSocketFrameReceived {
    #[serde(rename = "response")]
    pub frame: WebSocketFrame,
}

/// One message on a WebSocket.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct WebSocketFrame {
    opcode: f64,
    /// In base64, if the message is binary.
    pub payload_data: String,
}

impl WebSocketFrame {
    pub fn is_binary(&self) -> bool {
        self.opcode == 2.0
    }
}

/// A request that a page makes.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct HttpRequest {
    pub url: String,
    pub method: String,
    /// Chrome leaves out a long body.
    pub post_data: Option<String>,
    #[serde(default)]
    pub has_post_data: bool,
    #[serde(default)]
    pub headers: Headers,
}

/// The head of a response.
#[derive(Deserialize)]
pub struct HttpResponse {
    pub url: String,
    status: Option<Number>,
    #[serde(default)]
    pub headers: Headers,
}

/// Headers as they crossed the network, with those that pages cannot see. This event can come
/// before or after the others of its request.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct WireHeaders {
    pub request_id: RequestId,
    #[serde(default)]
    pub headers: Headers,
}

impl HttpResponse {
    pub fn status(&self) -> Option<u64> {
        self.status.as_ref()?.as_u64()
    }
}
