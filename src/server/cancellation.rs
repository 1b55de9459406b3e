//! A client's word that its user has given up a call.

use serde::Deserialize;
use serde_json::{Map, Value};

const METHOD: &str = "notifications/cancelled";
/// A cancellation is small, so no large body is parsed a second time to look for one.
const SIZE_LIMIT: usize = 16 * 1024;

/// The parameters of `notifications/cancelled`.
#[derive(Deserialize)]
pub struct Cancellation {
    #[serde(rename = "requestId")]
    request_id: Value,
    reason: Option<String>,
    #[serde(rename = "_meta", default)]
    meta: Map<String, Value>,
}

#[derive(Deserialize)]
struct Notification {
    method: String,
    params: Cancellation,
}

impl Cancellation {
    /// Clients also cancel when they tire of waiting. That counts as hanging up: the call may be sent again for its answer.
    pub fn parse(body: &[u8]) -> Option<Self> {
        let notification: Notification =
            (body.len() <= SIZE_LIMIT).then(|| serde_json::from_slice(body).ok())??;
        let reason = notification
            .params
            .reason
            .as_deref()
            .unwrap_or_default()
            .to_lowercase();
        let is_timeout = ["timeout", "timed out"]
            .iter()
            .any(|words| reason.contains(words));
        (notification.method == METHOD && !is_timeout).then_some(notification.params)
    }

    /// As the call's own id prints.
    pub fn rpc_id(&self) -> String {
        self.request_id
            .as_str()
            .map_or_else(|| self.request_id.to_string(), str::to_owned)
    }

    pub fn meta(&self, key: &str) -> Option<String> {
        self.meta.get(key)?.as_str().map(str::to_owned)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn cancelled_id(params: Value) -> Option<String> {
        let body = json!({ "jsonrpc": "2.0", "method": METHOD, "params": params }).to_string();
        Cancellation::parse(body.as_bytes()).map(|cancellation| cancellation.rpc_id())
    }

    #[test]
    fn an_id_is_a_number_or_a_text() {
        assert_eq!(cancelled_id(json!({ "requestId": 7 })).unwrap(), "7");
        assert_eq!(
            cancelled_id(json!({ "requestId": "a", "reason": "user" })).unwrap(),
            "a"
        );
    }

    #[test]
    fn a_clients_timeout_is_no_cancellation() {
        assert_eq!(
            cancelled_id(json!({ "requestId": 7, "reason": "McpError: Request timed out" })),
            None
        );
    }
}
