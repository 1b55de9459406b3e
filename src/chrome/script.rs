//! The values that a page's scripts give back or throw.

use chromiumoxide::cdp::js_protocol::runtime::RemoteObjectId;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::failure::{Result, fail};
use crate::text;

/// Chrome's reply to a command that runs a script.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ScriptReply {
    pub result: RemoteObject,
    pub exception_details: Option<ExceptionDetails>,
}

/// What a script threw.
#[derive(Deserialize)]
pub struct ExceptionDetails {
    /// Chrome's own sentence about it.
    pub text: String,
    pub exception: Option<RemoteObject>,
}

/// A JavaScript value, either as JSON or as a handle to an object that stays in the page.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RemoteObject {
    /// As `typeof` gives it.
    #[serde(rename = "type")]
    pub kind: String,
    /// For an object: such as `array`, `error` or `null`.
    pub subtype: Option<String>,
    pub value: Option<Value>,
    pub description: Option<String>,
    pub object_id: Option<RemoteObjectId>,
    pub preview: Option<ObjectPreview>,
}

/// The first few properties of an object.
#[derive(Deserialize)]
pub struct ObjectPreview {
    #[serde(default)]
    pub properties: Vec<PropertyPreview>,
    /// The object has more properties than these.
    #[serde(default)]
    pub overflow: bool,
}

/// One property of an object, with its value as short text.
#[derive(Deserialize, Serialize)]
pub struct PropertyPreview {
    pub name: String,
    /// As `typeof` gives it.
    #[serde(rename = "type", default)]
    pub kind: String,
    pub value: Option<String>,
}

impl RemoteObject {
    pub fn of_text(text: String) -> Self {
        Self {
            kind: "string".to_owned(),
            subtype: None,
            value: Some(Value::String(text)),
            description: None,
            object_id: None,
            preview: None,
        }
    }
}

impl ScriptReply {
    /// The script's value, with `null` for `undefined`. Fails if the script threw.
    pub fn into_value(self) -> Result<Value> {
        let Some(thrown) = self.exception_details.and_then(|details| details.exception) else {
            // JSON has no form for NaN, an infinity or a BigInt, so Chrome only describes those.
            let described = self.result.description.map(Value::String);
            return Ok(self.result.value.or(described).unwrap_or_default());
        };
        let cause = match thrown.description {
            Some(description) => description,
            None => thrown.value.unwrap_or_default().to_string(),
        };
        fail!(Failed, "the script threw {}", text::clip(&cause, 1000))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_number_that_json_lacks_is_not_null() {
        let reply = json!({ "result": { "type": "number", "description": "NaN" } });
        let reply: ScriptReply = serde_json::from_value(reply).unwrap();
        assert_eq!(reply.into_value().unwrap(), "NaN");
    }
}
