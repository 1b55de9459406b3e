//! Recognising the notification by which a client cancels a call.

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
    /// The cancellation in `body`, if that is one.
    pub fn parse(body: &[u8]) -> Option<Self> {
        if body.len() > SIZE_LIMIT {
            return None;
        }
        let Notification { method, params } = serde_json::from_slice(body).ok()?;
        (method == METHOD).then_some(params)
    }

    /// The id of the call to cancel, spelled as `Caller::rpc_id` spells it.
    pub fn rpc_id(&self) -> String {
        match &self.request_id {
            Value::String(text) => text.clone(),
            other => other.to_string(),
        }
    }

    /// A text in the notification's `_meta`.
    pub fn meta(&self, key: &str) -> Option<String> {
        self.meta.get(key)?.as_str().map(str::to_owned)
    }

    /// Clients also cancel when they tire of waiting. That counts as hanging up: the call goes on,
    /// and may be sent again for its answer.
    pub fn is_timeout(&self) -> bool {
        let Some(reason) = &self.reason else {
            return false;
        };
        let reason = reason.to_lowercase();
        reason.contains("timeout") || reason.contains("timed out")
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
    fn a_clients_timeout_is_told_from_its_users_wish() {
        let is_timeout = |reason: &str| {
            let params = json!({ "requestId": 7, "reason": reason });
            serde_json::from_value::<Cancellation>(params)
                .unwrap()
                .is_timeout()
        };
        assert!(is_timeout("McpError: Request timed out"));
        assert!(!is_timeout("The user pressed stop"));
    }
}
