//! Chrome's accessibility tree, with only what a snapshot needs. A long page has 100,000 nodes, so
//! each is kept small.

use std::hash::{DefaultHasher, Hash, Hasher};

use chromiumoxide::cdp::browser_protocol::dom::BackendNodeId;
use chromiumoxide::cdp::browser_protocol::network::LoaderId;
use serde::Deserialize;
use serde_json::Value;

/// The properties that a snapshot shows where they are true.
pub const STATES: [&str; 8] = [
    "checked", "pressed", "selected", "expanded", "disabled", "required", "invalid", "focused",
];
const OTHER_PROPERTIES: [&str; 4] = ["focusable", "editable", "multiline", "level"];

/// The nodes of one frame, or a part of them, with the root first.
#[derive(Deserialize)]
#[serde(from = "RawTree")]
pub struct AxTree {
    pub nodes: Vec<AxNode>,
}

/// An element or a piece of text, as a screen reader would be told of it.
#[derive(Deserialize)]
#[serde(from = "RawNode")]
pub struct AxNode {
    pub id: u64,
    pub children: Box<[u64]>,
    /// Some nodes, such as a list's bullets, have none.
    pub dom_node: Option<BackendNodeId>,
    pub ignored: bool,
    role: Box<str>,
    name: Box<str>,
    value: Option<Box<Value>>,
    properties: Box<[(&'static str, Value)]>,
}

#[derive(Deserialize)]
struct RawTree {
    nodes: Vec<AxNode>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RawNode {
    node_id: String,
    #[serde(default)]
    child_ids: Vec<String>,
    #[serde(rename = "backendDOMNodeId")]
    dom_node: Option<BackendNodeId>,
    #[serde(default)]
    ignored: bool,
    role: Option<RawValue>,
    name: Option<RawValue>,
    value: Option<RawValue>,
    #[serde(default)]
    properties: Vec<RawProperty>,
}

#[derive(Deserialize)]
struct RawProperty {
    name: String,
    value: Option<RawValue>,
}

#[derive(Deserialize)]
struct RawValue {
    /// A string, a number or a boolean.
    value: Option<Value>,
}

/// Changes with each new page in a frame.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct DocumentId(u64);

/// What a reference stands for. An element whose role or name has changed is another one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct NodeIdentity {
    pub document: DocumentId,
    pub node: BackendNodeId,
    role_and_name: u64,
}

impl DocumentId {
    pub fn of(loader: &LoaderId) -> Self {
        Self(hash_of(loader.inner()))
    }
}

impl AxNode {
    /// Such as `button`. Empty if it has none.
    pub fn role(&self) -> &str {
        &self.role
    }

    /// Its label or its text. Empty if it has none.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What a field holds.
    pub fn value(&self) -> Option<&Value> {
        self.value.as_deref()
    }

    /// One of [`STATES`] or [`OTHER_PROPERTIES`].
    pub fn property(&self, name: &str) -> Option<&Value> {
        let (_, value) = self.properties.iter().find(|(own, _)| *own == name)?;
        Some(value)
    }

    /// `None` if the node is not in the DOM, so that no step could act on it.
    pub fn identity(&self, document: DocumentId) -> Option<NodeIdentity> {
        Some(NodeIdentity {
            document,
            node: self.dom_node?,
            role_and_name: hash_of((self.role(), self.name())),
        })
    }
}

impl From<RawTree> for AxTree {
    fn from(RawTree { mut nodes }: RawTree) -> Self {
        // These repeat their parent's text, a line at a time.
        nodes.retain(|node| node.role() != "InlineTextBox");
        nodes.shrink_to_fit();
        Self { nodes }
    }
}

impl From<RawNode> for AxNode {
    fn from(raw: RawNode) -> Self {
        let properties = raw.properties.into_iter().filter_map(|property| {
            let mut used = STATES.into_iter().chain(OTHER_PROPERTIES);
            let name = used.find(|name| *name == property.name)?;
            let value = property.value?.value?;
            (value != "false").then_some((name, value))
        });
        Self {
            id: hash_of(&raw.node_id),
            children: raw.child_ids.iter().map(hash_of).collect(),
            dom_node: raw.dom_node,
            ignored: raw.ignored,
            role: text_of(raw.role),
            name: text_of(raw.name),
            value: raw.value.and_then(|field| field.value).map(Box::new),
            properties: properties.collect(),
        }
    }
}

fn text_of(field: Option<RawValue>) -> Box<str> {
    match field.and_then(|field| field.value) {
        Some(Value::String(text)) => text.into(),
        _ => Box::default(),
    }
}

pub fn hash_of(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
