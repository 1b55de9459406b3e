//! Content that a page's HTML holds but does not show at first: streamed parts, templates,
//! `noscript` and tabs.

use std::collections::{HashMap, HashSet};

use dom_query::{NodeData, NodeRef};

use super::dom::{self, attribute, select, text_length};
use super::section;

/// A `noscript` that names JavaScript in fewer bytes than this only asks for it.
const SCRIPT_REQUEST_LENGTH: usize = 500;
/// A hidden element with this much text is more than a status message.
const CONTENT_LENGTH: usize = 200;
/// How far above a row of tabs its panels are looked for.
const TAB_DEPTH: usize = 4;

const TAB_PANELS: &str = "[role=tabpanel], .tabbed-block";
/// Selects the hidden elements that a reader can open, or that a script is about to show.
const REACHABLE: &str = "[role=tabpanel], [role=region], [hidden=until-found], [id*='S:'], \
                         [data-tab], [class*=tab], [class*=Tab], [class*=accordion], \
                         [class*=collaps], details, details *";

/// Puts streamed parts, templates and `noscript` content into the page.
pub fn reveal(root: &NodeRef<'_>) {
    place_streamed_parts(root);
    open_templates(root);
    for element in select(root, "noscript") {
        if is_noscript_content(&element) {
            dom::replace_with_children(&element, &element);
        } else {
            element.remove_from_parent();
        }
    }
}

/// Moves each tab's name to the start of its panel, since all the panels are shown.
pub fn label_tabs(root: &NodeRef<'_>) {
    for row in select(root, "[role=tablist], .tabbed-labels") {
        let tabs = select(&row, "[role=tab], .tabbed-labels > label");
        let panels = panels_near(&row);
        if tabs.len() != panels.len() {
            continue;
        }
        for (tab, in_order) in tabs.iter().zip(&panels) {
            let controlled = tab.attr("aria-controls");
            let named = panels
                .iter()
                .find(|panel| controlled.is_some() && panel.id_attr() == controlled);
            let label = dom::collapse_spaces(&tab.text());
            dom::prepend_label(named.unwrap_or(in_order), &label);
            tab.remove_from_parent();
        }
    }
}

/// Removes the hidden elements that are no content, such as error messages kept ready. Returns the
/// length of their text.
pub fn remove_unreachable(root: &NodeRef<'_>) -> usize {
    let mut controlled = HashSet::new();
    for control in select(root, "[aria-controls]") {
        let ids = attribute(&control, "aria-controls");
        controlled.extend(ids.split_whitespace().map(str::to_owned));
    }
    let mut removed = 0;
    for element in select(root, "[hidden]:not(body)").iter().rev() {
        if !controlled.contains(&attribute(element, "id")) && !is_hidden_content(element) {
            removed += text_length(element);
            element.remove_from_parent();
        }
    }
    removed
}

fn is_hidden_content(element: &NodeRef<'_>) -> bool {
    if element.is(REACHABLE) || dom::contains(element, "pre, main") || section::is_in(element) {
        return true;
    }
    let has_blanks_to_fill = element.text().contains("{{");
    text_length(element) >= CONTENT_LENGTH && !has_blanks_to_fill
}

/// React sends a late part as an element `S:1`, for the place of a template `B:1` or `P:1`.
fn place_streamed_parts(root: &NodeRef<'_>) {
    let mut places = HashMap::new();
    for template in select(root, "template[id]") {
        places.insert(attribute(&template, "id"), template);
    }
    for part in select(root, "[id*='S:']") {
        let id = attribute(&part, "id");
        if let Some(place) = places.remove(&id.replace("S:", "B:")) {
            for node in fallback_after(&place) {
                node.remove_from_parent();
            }
            dom::replace_with_children(&place, &part);
        } else if let Some(place) = places.remove(&id.replace("S:", "P:")) {
            dom::replace_with_children(&place, &part);
        }
    }
}

/// What React shows until a part arrives. The comments `$…` and `/$` enclose it, and may nest.
fn fallback_after<'a>(place: &NodeRef<'a>) -> Vec<NodeRef<'a>> {
    let mut nodes = Vec::new();
    let mut depth = 0;
    for node in std::iter::successors(place.next_sibling(), NodeRef::next_sibling) {
        match comment_text(&node).as_str() {
            "/$" if depth == 0 => return nodes,
            "/$" => depth -= 1,
            comment if comment.starts_with('$') => depth += 1,
            _ => {}
        }
        nodes.push(node);
    }
    Vec::new()
}

/// Empty for any other kind of node.
fn comment_text(node: &NodeRef<'_>) -> String {
    node.query_or(String::new(), |node| match &node.data {
        NodeData::Comment { contents } => contents.to_string(),
        _ => String::new(),
    })
}

/// A template that is a shadow tree is shown. Any other becomes a hidden element.
fn open_templates(root: &NodeRef<'_>) {
    let mut templates = select(root, "template");
    while let Some(template) = templates.pop() {
        let contents = template
            .element_ref()
            .and_then(|element| element.template_contents);
        let opened = root.tree.new_element("div");
        if let Some(contents) = contents.and_then(|id| root.tree.get(&id)) {
            for child in contents.children() {
                opened.append_child(&child);
            }
        }
        opened.set_attr("id", &attribute(&template, "id"));
        if !template.has_attr("shadowrootmode") && !template.has_attr("shadowroot") {
            opened.set_attr("hidden", "");
        }
        template.replace_with(&opened);
        templates.extend(select(&opened, "template"));
    }
}

fn is_noscript_content(element: &NodeRef<'_>) -> bool {
    let text = element.text().trim().to_lowercase();
    // A browser that ran the scripts gives the element's markup as text.
    let is_markup = text.starts_with('<') && element.first_element_child().is_none();
    let asks_for_scripts = text.len() < SCRIPT_REQUEST_LENGTH
        && text.contains("javascript")
        && ["enable", "disable", "require", "need", "turn on"]
            .iter()
            .any(|word| text.contains(word));
    let has_described_image = dom::contains(element, "img[alt]:not([alt=''])");
    !is_markup && !asks_for_scripts && (!text.is_empty() || has_described_image)
}

/// The panels of one row of tabs, without those of the tabs inside them.
fn panels_near<'a>(row: &NodeRef<'a>) -> Vec<NodeRef<'a>> {
    let parent_id = |node: &NodeRef<'_>| node.parent().map(|parent| parent.id);
    for ancestor in row.ancestors(Some(TAB_DEPTH)) {
        let mut panels = select(&ancestor, TAB_PANELS);
        if let Some(first) = panels.first().copied() {
            panels.retain(|panel| parent_id(panel) == parent_id(&first));
            return panels;
        }
    }
    Vec::new()
}
