//! Drawings, frames and controls, of which Markdown can keep only the words.

use dom_query::NodeRef;

use super::dom::{self, attribute, select};

pub fn replace_with_text(root: &NodeRef<'_>) {
    for drawing in select(root, "svg") {
        dom::replace_with_text(&drawing, &words_of(&drawing));
    }
    for image in select(root, "img[src^='data:']") {
        dom::replace_with_text(&image, &attribute(&image, "alt"));
    }
    for frame in select(root, "iframe, frame") {
        link_to_frame(&frame);
    }
    for frames in select(root, "frameset") {
        frames.rename("div");
    }
    // A box that cannot be changed is an item of a task list.
    for checkbox in select(root, "input[type=checkbox][disabled]") {
        let is_checked = checkbox.has_attr("checked");
        let state = if is_checked { "[x] " } else { "[ ] " };
        checkbox.replace_with(&dom::new_element(root, dom::VERBATIM, state));
    }
    for button in select(root, "button, clipboard-copy, .copybtn, summary.hideme") {
        if is_page_control(&button) {
            button.remove_from_parent();
        } else {
            // Styles keep buttons apart, and their words would otherwise run together.
            button.insert_after(&root.tree.new_text(" "));
        }
    }
}

/// A diagram's labels, or the name of an icon that is a table's value.
fn words_of(drawing: &NodeRef<'_>) -> String {
    let mut words = Vec::new();
    for label in select(drawing, "text, .nodeLabel, .edgeLabel > span") {
        words.push(label.text().to_string());
    }
    if words.is_empty() && drawing.is("td *") {
        let name = drawing.attr("aria-label").unwrap_or_else(|| drawing.text());
        words.push(name.to_string());
    }
    words.join(" ")
}

fn link_to_frame(frame: &NodeRef<'_>) {
    if !frame.is("[src]:not([src=''], [src^='about:'], [width='0'], [hidden])") {
        frame.remove_from_parent();
        return;
    }
    let label = format!("Embedded page {}", attribute(frame, "title"));
    let link = dom::new_element(frame, "a", label.trim_end());
    link.set_attr("href", &attribute(frame, "src"));
    let line = frame.tree.new_element("p");
    line.append_child(&link);
    frame.replace_with(&line);
}

/// Whether a button copies code or folds text. Others may hold content, such as a question.
fn is_page_control(button: &NodeRef<'_>) -> bool {
    let label = button.text().trim().to_lowercase();
    let labels = ["copy", "copy code", "copy to clipboard"];
    labels.contains(&label.as_str())
        || button.is("pre *, summary.hideme, #copy-path, [class*=copy], [class*=Copy]")
}
