//! Finding where a URL's `#fragment` leads in the Markdown.
//!
//! A mark is put into the page at the fragment's element, goes through the conversion as text, and
//! is taken out at the end.

use dom_query::NodeRef;
use percent_encoding::percent_decode_str;
use url::Url;

use super::dom::{attribute, select};

/// Unicode sets this character aside for a program's own use.
const MARK: &str = "\u{fdd0}";

pub fn mark(root: &NodeRef<'_>, url: &Url) {
    for node in root.descendants() {
        if node.is_text() && is_in(&node) {
            node.set_text(node.text().replace(MARK, ""));
        }
    }
    let Some(target) = url.fragment().and_then(|name| find_target(root, name)) else {
        return;
    };
    let mark = root.tree.new_text(MARK);
    // Later steps may remove these elements.
    if target.is("a, span, img, svg, button, iframe") {
        target.insert_before(&mark);
    } else {
        target.prepend_child(&mark);
    }
}

pub fn is_in(node: &NodeRef<'_>) -> bool {
    node.text().contains(MARK)
}

/// On its own between blocks, the mark would become a paragraph or be moved out of its table.
pub fn move_mark_into_text(root: &NodeRef<'_>) {
    let mut texts = root.descendants();
    texts.retain(|node| node.is_text() && !node.text().trim().is_empty());
    let Some(index) = texts.iter().position(|node| &*node.text() == MARK) else {
        return;
    };
    let Some(next) = texts.get(index + 1) else {
        return;
    };
    texts[index].remove_from_parent();
    // After the first word, it does not change how the start of a line is escaped.
    let mut text = next.text().to_string();
    let word = text.trim_start();
    let word_length = word.find(char::is_whitespace).unwrap_or(word.len());
    let word_end = text.len() - word.len() + word_length;
    text.insert_str(word_end, MARK);
    next.set_text(text);
}

/// Removes the mark, and returns where its line starts.
pub fn take_mark(markdown: &mut String) -> Option<usize> {
    let position = markdown.find(MARK)?;
    let line_start = markdown[..position].rfind('\n').map_or(0, |end| end + 1);
    *markdown = markdown.replace(MARK, "");
    Some(line_start)
}

fn find_target<'a>(root: &NodeRef<'a>, fragment: &str) -> Option<NodeRef<'a>> {
    if fragment.is_empty() {
        return None;
    }
    let decoded = percent_decode_str(fragment).decode_utf8_lossy();
    // GitHub and its kin put a prefix on the ids in a README.
    let prefixed = format!("user-content-{decoded}");
    let mut names = vec![fragment, &*decoded, prefixed.as_str()];
    // In a listing, `#10-20` and `#L10-L20` start at their first line.
    if let Some((first, _)) = fragment.split_once('-')
        && first.trim_start_matches('L').parse::<u32>().is_ok()
    {
        names.push(first);
    }
    let targets = select(root, "[id], a[name]");
    names.into_iter().find_map(|name| {
        targets
            .iter()
            .copied()
            .find(|node| attribute(node, "id") == name || attribute(node, "name") == name)
    })
}
