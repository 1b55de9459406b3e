//! A window's accessibility tree as indented lines of text, such as `button "Save" [e12]`.

use std::time::Instant;

use super::backend::TreeBackend;
use super::element::{Element, MAX_CHILDREN, VALUE_LIMIT};
use super::references::{References, Referent};
use super::window::Window;
use crate::failure::Result;
use crate::text;

const MAX_ELEMENTS: usize = 4000;
const MAX_DEPTH: usize = 100;
/// An element with one of these roles and no name only holds others, and gets no line.
const CONTAINERS: [&str; 12] = [
    "filler",
    "panel",
    "pane",
    "group",
    "section",
    "viewport",
    "scroll pane",
    "scroll area",
    "split pane",
    "separator",
    "label",
    "unknown",
];

/// An element that has been read, and is waiting for its line.
struct Node<H> {
    handle: H,
    element: Element<H>,
    /// How many of its ancestors have a line.
    depth: usize,
}

/// Walks the window's tree depth first, and gives each line's element a ref.
pub fn outline<T: TreeBackend>(
    tree: &T,
    window: &Window,
    references: &mut References<T::Handle>,
    deadline: Instant,
) -> Result<String> {
    references.make_room(MAX_ELEMENTS);
    let mut stack = read_reversed(tree, vec![tree.root(window)?], 0, deadline);
    let mut lines = String::new();
    let mut count = 0;
    let mut is_cut = false;
    while let Some(Node {
        handle,
        element,
        mut depth,
    }) = stack.pop()
    {
        let caption = element.caption();
        if !CONTAINERS.contains(&caption.as_str()) {
            let description = describe(&element);
            let referent = Referent {
                handle,
                window: window.id,
                caption,
            };
            let number = references.assign(element.identity, referent);
            lines += &format!("{:depth$}{description} [e{number}]\n", "");
            depth += 1;
        }
        count += 1;
        if count >= MAX_ELEMENTS || Instant::now() > deadline {
            is_cut = true;
            break;
        }
        is_cut |= element.children.len() >= MAX_CHILDREN || depth >= MAX_DEPTH;
        if depth < MAX_DEPTH {
            stack.extend(read_reversed(tree, element.children, depth, deadline));
        }
    }
    if is_cut || Instant::now() >= deadline || tree.take_timeout() {
        lines += "[The tree is too large or slow to read whole. screen_capture shows the rest.]\n";
    }
    Ok(lines)
}

/// The elements that are on screen, last first, so that a stack gives them back in order.
fn read_reversed<T: TreeBackend>(
    tree: &T,
    handles: Vec<T::Handle>,
    depth: usize,
    deadline: Instant,
) -> Vec<Node<T::Handle>> {
    let elements = tree.read_until(&handles, deadline);
    let mut nodes = Vec::new();
    for (handle, element) in handles.into_iter().zip(elements).rev() {
        if let Some(element) = element {
            nodes.push(Node {
                handle,
                element,
                depth,
            });
        }
    }
    nodes
}

/// An element's caption, its value if that adds anything, and its states.
fn describe<H>(element: &Element<H>) -> String {
    let mut description = element.caption();
    if let Some(value) = &element.value
        && !value.is_empty()
        && value.trim() != element.name.trim()
    {
        description += &format!(" value={}", text::quoted(value, VALUE_LIMIT));
    }
    for state in &element.states {
        description.push(' ');
        description.push_str(state.name());
    }
    description
}
