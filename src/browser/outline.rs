//! From Chrome's accessibility tree to the few lines that a model needs. Pure.

use std::collections::HashMap;

use chromiumoxide::cdp::browser_protocol::dom::BackendNodeId;
use serde_json::Value;

use super::accessibility::{AxNode, DocumentId, NodeIdentity, STATES};
use crate::text;

const MAX_NESTING: usize = 200;
const MAX_INDENT: usize = 20;

const TEXT_ROLE: &str = "StaticText";
/// Their text runs on with the text around them.
const INLINE_ROLES: [&str; 10] = [
    "strong",
    "emphasis",
    "code",
    "mark",
    "subscript",
    "superscript",
    "time",
    "Abbr",
    "insertion",
    "deletion",
];
/// They say nothing that their content does not.
const CONTAINER_ROLES: [&str; 15] = [
    "RootWebArea",
    "generic",
    "none",
    "paragraph",
    "LabelText",
    "list",
    "rowgroup",
    "cell",
    "LayoutTable",
    "LayoutTableRow",
    "LayoutTableCell",
    "Legend",
    "sectionheader",
    "sectionfooter",
    "Pre",
];
/// They are set whole, so their parts are left out.
const PICKER_ROLES: [&str; 3] = ["Date", "DateTime", "InputTime"];
const SKIPPED_ROLES: [&str; 3] = ["LineBreak", "ListMarker", "separator"];
/// Their name is usually a label that is also shown beside them.
const FIELD_ROLES: [&str; 9] = [
    "textbox",
    "searchbox",
    "checkbox",
    "radio",
    "combobox",
    "listbox",
    "spinbutton",
    "slider",
    "switch",
];

/// One line of a snapshot: an element, or a run of text.
pub struct Line {
    depth: usize,
    /// `None` for text.
    pub role: Option<String>,
    pub name: String,
    /// The text that a field or an editor holds.
    pub value: Option<String>,
    /// Its states, and a value that is a number.
    details: Vec<String>,
    /// `None` if no step can act on it.
    pub identity: Option<NodeIdentity>,
}

/// What a frame's tree lacks, by the element where it belongs.
#[derive(Default)]
pub struct Insertions {
    /// The lines of each frame inside it.
    pub frames: HashMap<BackendNodeId, Vec<Line>>,
    /// The text of each code editor.
    pub editors: HashMap<BackendNodeId, String>,
}

struct Outliner<'a> {
    nodes_by_id: HashMap<u64, &'a AxNode>,
    document: DocumentId,
    insertions: Insertions,
}

/// `nodes` is one frame's tree, with its root first.
pub fn outline(nodes: &[AxNode], document: DocumentId, insertions: Insertions) -> Vec<Line> {
    let Some(root) = nodes.first() else {
        return Vec::new();
    };
    let with_ids = nodes.iter().map(|node| (node.id, node));
    let mut outliner = Outliner {
        nodes_by_id: with_ids.collect(),
        document,
        insertions,
    };
    outliner.describe(root, 0)
}

impl<'a> Outliner<'a> {
    /// The lines for a node and all that is in it.
    fn describe(&mut self, node: &'a AxNode, nesting: usize) -> Vec<Line> {
        let role = node.role();
        let name = node.name();
        if SKIPPED_ROLES.contains(&role) {
            return Vec::new();
        }
        if nesting > MAX_NESTING {
            return vec![Line::left_out("it is nested too deeply.")];
        }
        let mut content = self.describe_content(node, nesting);
        let is_root = nesting == 0;
        let is_control = !is_root && node.property("focusable") == Some(&Value::Bool(true));
        let name_adds_nothing = name.is_empty() || is_root || has_same_text(&content, name);

        // An empty cell keeps the cells after it in their columns.
        if role == "cell" && content.is_empty() && name.is_empty() {
            return vec![Line::new(None, "")];
        }
        let is_container = CONTAINER_ROLES.contains(&role) && name_adds_nothing && !is_control;
        if node.ignored || is_container {
            return content;
        }
        if role == "MenuListPopup" {
            return vec![options_line(&content)];
        }

        let mut line = Line {
            value: self.value_of(node),
            details: details_of(node),
            identity: node.identity(self.document),
            ..Line::new(Some(role.to_lowercase()), name)
        };
        // The same words are not given twice, as the name and as the content.
        if name_adds_nothing {
            let is_all_text = content.iter().all(Line::is_text);
            let fits_one_line = is_all_text && (content.len() == 1 || !name.is_empty());
            if fits_one_line && role != "row" {
                if name.is_empty() {
                    line.name = content.remove(0).name;
                }
                content.clear();
            } else if is_control && !name.is_empty() {
                content.retain(|inner| !inner.is_text() && inner.role.as_deref() != Some("image"));
            } else {
                line.name.clear();
            }
        }
        for inner in &mut content {
            inner.depth += 1;
        }
        content.insert(0, line);
        content
    }

    fn value_of(&mut self, node: &AxNode) -> Option<String> {
        let editors = &mut self.insertions.editors;
        let in_editor = node.dom_node.and_then(|id| editors.remove(&id));
        let value = in_editor.or_else(|| node.value()?.as_str().map(str::to_owned));
        value.filter(|text| !text.is_empty())
    }

    fn describe_content(&mut self, node: &'a AxNode, nesting: usize) -> Vec<Line> {
        let frames = &mut self.insertions.frames;
        if let Some(frame) = node.dom_node.and_then(|id| frames.remove(&id)) {
            return frame;
        }
        // A text field's content is shown as its value.
        let is_text_field = nesting > 0
            && node.property("editable").is_some()
            && node.property("focusable").is_some();
        if is_text_field || PICKER_ROLES.contains(&node.role()) {
            return Vec::new();
        }
        self.describe_children(node, nesting)
    }

    fn describe_children(&mut self, node: &'a AxNode, nesting: usize) -> Vec<Line> {
        let mut lines: Vec<Line> = Vec::new();
        let mut is_in_text = false;
        let mut pending = self.children_last_first(node);
        while let Some(child) = pending.pop() {
            let role = child.role();
            if INLINE_ROLES.contains(&role) && child.property("focusable").is_none() {
                pending.extend(self.children_last_first(child));
            } else if role != TEXT_ROLE {
                lines.extend(self.describe(child, nesting + 1));
                is_in_text = false;
            } else if is_in_text && let Some(text) = lines.last_mut() {
                text.name.push_str(child.name());
            } else if !child.name().trim().is_empty() {
                lines.push(Line {
                    identity: child.identity(self.document),
                    ..Line::new(None, child.name())
                });
                is_in_text = true;
            }
        }
        remove_labels(&mut lines);
        lines
    }

    fn children_last_first(&self, node: &AxNode) -> Vec<&'a AxNode> {
        let ids = node.children.iter().rev();
        ids.filter_map(|id| self.nodes_by_id.get(id).copied())
            .collect()
    }
}

impl Line {
    /// As in `button "Save" disabled [e12]`.
    pub fn render(&self, reference: Option<u64>) -> String {
        let mut parts = Vec::from_iter(self.role.clone());
        if self.is_text() || !self.name.is_empty() {
            parts.push(quoted(&self.name));
        }
        if let Some(value) = &self.value {
            parts.push(format!("value={}", quoted(value)));
        }
        parts.extend_from_slice(&self.details);
        if let Some(number) = reference {
            parts.push(format!("[e{number}]"));
        }
        let indent = " ".repeat(self.depth.min(MAX_INDENT));
        format!("{indent}{}", parts.join(" "))
    }

    /// Stands where a part of the page could not be read.
    pub fn left_out(cause: &str) -> Self {
        Self::new(
            Some("unread".to_owned()),
            &format!("A part is left out: {cause}"),
        )
    }

    fn new(role: Option<String>, name: &str) -> Self {
        Self {
            depth: 0,
            role: role.filter(|role| !role.is_empty()),
            name: name.to_owned(),
            value: None,
            details: Vec::new(),
            identity: None,
        }
    }

    fn is_text(&self) -> bool {
        self.role.is_none()
    }

    fn is_label_of(&self, field: &Self) -> bool {
        let role = field.role.as_deref();
        role.is_some_and(|role| FIELD_ROLES.contains(&role))
            && self.is_text()
            && self.depth == field.depth
            && !self.name.is_empty()
            && self.name.trim() == field.name.trim()
    }
}

/// Leaves out the text just before or after a field that only repeats the field's name.
fn remove_labels(lines: &mut Vec<Line>) {
    // Of two neighbours, `dedup_by` can only remove the later.
    lines.dedup_by(|later, earlier| {
        if earlier.is_label_of(later) {
            std::mem::swap(earlier, later);
        }
        later.is_label_of(earlier)
    });
}

/// The options of a `<select>`, on one line.
fn options_line(options: &[Line]) -> Line {
    let names: Vec<&str> = options.iter().map(|line| line.name.as_str()).collect();
    let names = names.join(" | ");
    Line::new(Some("options".to_owned()), &text::clip(&names, 400))
}

fn details_of(node: &AxNode) -> Vec<String> {
    let mut details = Vec::new();
    if let Some(Value::Number(number)) = node.value() {
        details.push(format!("value={number}"));
    }
    if node.role() == "heading"
        && let Some(level) = node.property("level")
    {
        details.push(format!("level={level}"));
    }
    for state in STATES {
        match node.property(state) {
            Some(value) if value == true || value == "true" => details.push(state.to_owned()),
            Some(value) if value == "mixed" => details.push(format!("{state}=mixed")),
            _ => {}
        }
    }
    details
}

/// Whether the names in `lines` add up to `name`, apart from white space.
fn has_same_text(lines: &[Line], name: &str) -> bool {
    let is_visible = |character: &char| !character.is_whitespace();
    let in_lines = lines.iter().flat_map(|line| line.name.chars());
    let in_name = name.chars().filter(is_visible);
    in_lines.filter(is_visible).eq(in_name)
}

/// A page's text cannot pass for a line or a reference of the snapshot.
fn quoted(text: &str) -> String {
    text::quoted(text.trim(), 2000)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn node(id: &str, role: &str, name: &str, children: &[&str]) -> AxNode {
        let node = json!({
            "nodeId": id,
            "role": {"value": role},
            "name": {"value": name},
            "childIds": children,
            "properties": [{"name": "addedLater", "value": {"type": "addedLater"}}],
        });
        serde_json::from_value(node).unwrap()
    }

    fn rendered(nodes: &[AxNode]) -> Vec<String> {
        let lines = outline(nodes, DocumentId::default(), Insertions::default());
        lines.iter().map(|line| line.render(None)).collect()
    }

    #[test]
    fn inline_text_runs_on() {
        let nodes = [
            node("1", "RootWebArea", "Title", &["2", "3"]),
            node("2", "StaticText", "very ", &[]),
            node("3", "strong", "", &["4"]),
            node("4", "StaticText", "bold", &[]),
        ];
        assert_eq!(rendered(&nodes), [r#""very bold""#]);
    }

    #[test]
    fn a_label_is_given_only_as_its_fields_name() {
        let nodes = [
            node("1", "RootWebArea", "Title", &["2", "3"]),
            node("2", "StaticText", "Email", &[]),
            node("3", "textbox", "Email", &[]),
        ];
        assert_eq!(rendered(&nodes), [r#"textbox "Email""#]);
    }
}
