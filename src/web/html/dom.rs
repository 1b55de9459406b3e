//! Small questions about a page's tree, and small changes to it.

use dom_query::{NodeRef, Selection};

/// The name of an element whose text goes into the Markdown with no escapes.
pub const VERBATIM: &str = "longarm-verbatim";

/// The descendants that match `selector`, in the page's order. The tree may change while the list
/// is in use.
pub fn select<'a>(node: &NodeRef<'a>, selector: &str) -> Vec<NodeRef<'a>> {
    Selection::from(*node).select(selector).nodes().to_vec()
}

pub fn contains(node: &NodeRef<'_>, selector: &str) -> bool {
    !select(node, selector).is_empty()
}

/// Empty if the attribute is missing.
pub fn attribute(node: &NodeRef<'_>, name: &str) -> String {
    node.attr_or(name, "").to_string()
}

/// The bytes of text, not counting spaces.
pub fn text_length(node: &NodeRef<'_>) -> usize {
    node.text().split_whitespace().map(str::len).sum()
}

pub fn collapse_spaces(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// A new element that holds `text`, in the tree of `neighbour` but with no place in it yet.
pub fn new_element<'a>(neighbour: &NodeRef<'a>, name: &str, text: &str) -> NodeRef<'a> {
    let element = neighbour.tree.new_element(name);
    element.append_child(&neighbour.tree.new_text(text));
    element
}

pub fn replace_with_text(node: &NodeRef<'_>, text: &str) {
    node.replace_with(&node.tree.new_text(text));
}

/// Moves the children of `source` to where `place` is, and removes both.
pub fn replace_with_children(place: &NodeRef<'_>, source: &NodeRef<'_>) {
    for child in source.children() {
        place.insert_before(&child);
    }
    place.remove_from_parent();
    source.remove_from_parent();
}

/// Starts `node` with a line in bold.
pub fn prepend_label(node: &NodeRef<'_>, label: &str) {
    let line = node.tree.new_element("p");
    line.append_child(&new_element(node, "strong", label));
    node.prepend_child(&line);
}
