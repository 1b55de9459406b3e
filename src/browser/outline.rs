//! From Chrome's accessibility tree to the few lines that a model needs. Pure.

use std::collections::HashMap;

use serde_json::Value;

use crate::text;

const MAX_DEPTH: usize = 200;
const TEXT: &str = "StaticText";
/// Their text runs on with the text around them.
const INLINE: [&str; 10] = [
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
const PLAIN: [&str; 15] = [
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
const PICKERS: [&str; 3] = ["Date", "DateTime", "InputTime"];
const SKIPPED: [&str; 4] = ["InlineTextBox", "LineBreak", "ListMarker", "separator"];
const FLAGS: [&str; 8] = [
    "checked", "pressed", "selected", "expanded", "disabled", "required", "invalid", "focused",
];

/// What a reference stands for. An element whose role or name has changed is another one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct NodeIdentity {
    pub document: String,
    pub node: i64,
    pub label: blake3::Hash,
}

pub struct Line {
    pub depth: usize,
    /// Empty for plain text.
    pub role: String,
    pub name: String,
    pub details: String,
    pub identity: Option<NodeIdentity>,
}

struct Tree<'a> {
    nodes: HashMap<&'a str, &'a Value>,
    document: &'a str,
    /// The lines of each inner frame, by the node that holds it.
    frames: HashMap<i64, Vec<Line>>,
}

/// `nodes` is one frame's tree, with its root first.
pub fn outline(nodes: &[Value], document: &str, frames: HashMap<i64, Vec<Line>>) -> Vec<Line> {
    let by_id = nodes
        .iter()
        .map(|node| (node["nodeId"].as_str().unwrap_or_default(), node))
        .collect();
    let mut tree = Tree {
        nodes: by_id,
        document,
        frames,
    };
    nodes
        .first()
        .map(|root| tree.describe(root, 0))
        .unwrap_or_default()
}

impl NodeIdentity {
    pub fn of(node: &Value, document: &str) -> Option<Self> {
        let label =
            blake3::hash(format!("{} {}", value(&node["role"]), value(&node["name"])).as_bytes());
        Some(Self {
            document: document.to_owned(),
            node: node["backendDOMNodeId"].as_i64()?,
            label,
        })
    }
}

impl<'a> Tree<'a> {
    fn describe(&mut self, node: &'a Value, nesting: usize) -> Vec<Line> {
        let (role, name) = (value(&node["role"]), value(&node["name"]));
        if SKIPPED.contains(&role) || nesting > MAX_DEPTH {
            return Vec::new();
        }
        let is_field = !property(node, "editable").is_null()
            && !property(node, "focusable").is_null()
            && nesting > 0;
        let mut inside = match node["backendDOMNodeId"]
            .as_i64()
            .and_then(|id| self.frames.remove(&id))
        {
            Some(frame) => frame,
            None if is_field || PICKERS.contains(&role) => Vec::new(),
            None => self.describe_children(node, nesting),
        };
        let is_control = property(node, "focusable") == true && nesting > 0;
        let is_unnamed = name.is_empty() || nesting == 0 || spells(&inside, name);
        if role == "cell" && inside.is_empty() && name.is_empty() {
            return vec![Line {
                identity: None,
                ..self.line(node, "", "")
            }];
        }
        if node["ignored"] == true || (PLAIN.contains(&role) && is_unnamed && !is_control) {
            return inside;
        }
        if role == "MenuListPopup" {
            let choices = inside
                .iter()
                .map(|line| line.name.as_str())
                .collect::<Vec<_>>()
                .join(" | ");
            return vec![Line {
                identity: None,
                ..self.line(node, "options", &text::clip(&choices, 400))
            }];
        }
        let mut line = Line {
            details: details(node),
            ..self.line(node, &role.to_lowercase(), name)
        };
        // The same words are not given twice.
        let is_all_text = inside.iter().all(|line| line.role.is_empty());
        if is_unnamed && is_all_text && (inside.len() == 1 || !name.is_empty()) && role != "row" {
            line.name = if name.is_empty() {
                inside.remove(0).name
            } else {
                line.name
            };
            inside.clear();
        } else if is_unnamed && is_control && !name.is_empty() {
            inside.retain(|line| !["", "image"].contains(&line.role.as_str()));
        } else if is_unnamed {
            line.name.clear();
        }
        inside.iter_mut().for_each(|line| line.depth += 1);
        inside.insert(0, line);
        inside
    }

    fn describe_children(&mut self, node: &'a Value, nesting: usize) -> Vec<Line> {
        let (mut lines, mut is_in_text) = (Vec::<Line>::new(), false);
        let mut pending: Vec<&Value> = self.children(node).rev().collect();
        while let Some(child) = pending.pop() {
            match (value(&child["role"]), lines.last_mut()) {
                (role, _) if INLINE.contains(&role) && property(child, "focusable").is_null() => {
                    pending.extend(self.children(child).rev());
                }
                (TEXT, Some(last)) if is_in_text => last.name += value(&child["name"]),
                (TEXT, _) if value(&child["name"]).trim().is_empty() => {}
                (TEXT, _) => {
                    lines.push(self.line(child, "", value(&child["name"])));
                    is_in_text = true;
                }
                _ => {
                    lines.extend(self.describe(child, nesting + 1));
                    is_in_text = false;
                }
            }
        }
        // A field's label is its name as well.
        let labels = |text: &Line, field: &Line| {
            text.role.is_empty()
                && !text.name.is_empty()
                && text.name.trim() == field.name.trim()
                && is_field_role(&field.role)
        };
        lines.dedup_by(|later, earlier| {
            if earlier.depth == later.depth && labels(earlier, later) {
                std::mem::swap(earlier, later);
            }
            earlier.depth == later.depth && labels(later, earlier)
        });
        lines
    }

    fn children(&self, node: &'a Value) -> impl DoubleEndedIterator<Item = &'a Value> {
        let ids = node["childIds"].as_array().into_iter().flatten();
        ids.filter_map(|id| self.nodes.get(id.as_str()?).copied())
    }

    fn line(&self, node: &Value, role: &str, name: &str) -> Line {
        let identity = NodeIdentity::of(node, self.document);
        Line {
            depth: 0,
            role: role.to_owned(),
            name: name.to_owned(),
            details: String::new(),
            identity,
        }
    }
}

impl Line {
    /// As in `button "Save" disabled [e12]`.
    pub fn render(&self, reference: Option<u64>) -> String {
        let name = if self.name.is_empty() && !self.role.is_empty() {
            String::new()
        } else {
            quoted(&self.name)
        };
        let reference = reference
            .map(|number| format!("[e{number}]"))
            .unwrap_or_default();
        let parts = [&self.role, &name, &self.details, &reference].map(String::as_str);
        " ".repeat(self.depth.min(20))
            + &parts
                .into_iter()
                .filter(|part| !part.is_empty())
                .collect::<Vec<_>>()
                .join(" ")
    }
}

fn details(node: &Value) -> String {
    let mut details = Vec::new();
    match &node["value"]["value"] {
        Value::String(text) if !text.is_empty() => details.push(format!("value={}", quoted(text))),
        Value::Number(number) => details.push(format!("value={number}")),
        _ => {}
    }
    if value(&node["role"]) == "heading" {
        details.push(format!("level={}", property(node, "level")));
    }
    for flag in FLAGS {
        match property(node, flag) {
            state if state == true || state == "true" => details.push(flag.to_owned()),
            state if state == "mixed" => details.push(format!("{flag}=mixed")),
            _ => {}
        }
    }
    details.join(" ")
}

fn is_field_role(role: &str) -> bool {
    [
        "textbox",
        "searchbox",
        "checkbox",
        "radio",
        "combobox",
        "listbox",
        "spinbutton",
        "slider",
        "switch",
    ]
    .contains(&role)
}

/// Whether `name` is no more than the names in `lines`.
fn spells(lines: &[Line], name: &str) -> bool {
    let is_visible = |character: &char| !character.is_whitespace();
    lines
        .iter()
        .flat_map(|line| line.name.chars())
        .filter(is_visible)
        .eq(name.chars().filter(is_visible))
}

/// A page's text cannot pass for a line or a reference of the snapshot.
fn quoted(text: &str) -> String {
    text::quoted(text.trim(), 2000)
}

fn value(field: &Value) -> &str {
    field["value"].as_str().unwrap_or_default()
}

fn property<'a>(node: &'a Value, name: &str) -> &'a Value {
    let mut properties = node["properties"].as_array().into_iter().flatten();
    properties
        .find(|property| property["name"] == name)
        .map_or(&Value::Null, |property| &property["value"]["value"])
}
