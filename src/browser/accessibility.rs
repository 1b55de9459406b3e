//! Chrome's accessibility tree, with only the fields that a snapshot needs.

use chromiumoxide::cdp::browser_protocol::dom::BackendNodeId;
use chromiumoxide::cdp::browser_protocol::network::LoaderId;
use serde::Deserialize;
use serde_json::Value;

/// The nodes of one frame, with the root first.
#[derive(Deserialize)]
pub struct AxTree {
    pub nodes: Vec<AxNode>,
}

/// An element or a piece of text, as a screen reader would be told of it.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AxNode {
    pub node_id: String,
    #[serde(default)]
    pub child_ids: Vec<String>,
    /// Some nodes, such as a list's bullets, have none.
    #[serde(rename = "backendDOMNodeId")]
    pub dom_node: Option<BackendNodeId>,
    #[serde(default)]
    pub ignored: bool,
    role: Option<AxValue>,
    name: Option<AxValue>,
    value: Option<AxValue>,
    #[serde(default)]
    properties: Vec<AxProperty>,
}

#[derive(Deserialize)]
struct AxProperty {
    name: String,
    value: Option<AxValue>,
}

#[derive(Deserialize)]
struct AxValue {
    /// A string, a number or a boolean.
    value: Option<Value>,
}

/// What a reference stands for. An element whose role or name has changed is another one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct NodeIdentity {
    pub document: LoaderId,
    pub node: BackendNodeId,
    role_and_name: blake3::Hash,
}

impl AxNode {
    /// Such as `button`. Empty if it has none.
    pub fn role(&self) -> &str {
        text_of(self.role.as_ref())
    }

    /// Its label or its text. Empty if it has none.
    pub fn name(&self) -> &str {
        text_of(self.name.as_ref())
    }

    /// What a field holds.
    pub fn value(&self) -> Option<&Value> {
        self.value.as_ref()?.value.as_ref()
    }

    pub fn property(&self, name: &str) -> Option<&Value> {
        let property = self.properties.iter().find(|one| one.name == name)?;
        property.value.as_ref()?.value.as_ref()
    }

    /// `None` if the node is not in the DOM, so that no step could act on it.
    pub fn identity(&self, document: &LoaderId) -> Option<NodeIdentity> {
        let role_and_name = format!("{} {}", self.role(), self.name());
        Some(NodeIdentity {
            document: document.clone(),
            node: self.dom_node?,
            role_and_name: blake3::hash(role_and_name.as_bytes()),
        })
    }
}

fn text_of(field: Option<&AxValue>) -> &str {
    match field.and_then(|field| field.value.as_ref()) {
        Some(Value::String(text)) => text,
        _ => "",
    }
}
