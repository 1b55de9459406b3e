//! Accessibility trees, through the Accessibility API.

use std::time::Instant;

use objc2_core_foundation::CFNumber;

use super::handle::{ElementHandle, TIMEOUT};
use super::{web_pages, windows};
use crate::desktop::backend::TreeBackend;
use crate::desktop::element::{Element, ElementState, MAX_CHILDREN};
use crate::desktop::geometry::Rect;
use crate::desktop::window::Window;
use crate::failure::Result;

/// The Accessibility API, which needs no connection.
pub struct Tree;

impl TreeBackend for Tree {
    type Handle = ElementHandle;

    fn root(&self, window: &Window) -> Result<ElementHandle> {
        let root = windows::handle_of(window)?;
        if let Some(pid) = window.pid {
            web_pages::request_description(pid, &root);
        }
        Ok(root)
    }

    fn read(&self, handles: &[ElementHandle]) -> Vec<Option<Element<ElementHandle>>> {
        let mut elements = Vec::new();
        for handle in handles {
            let began = Instant::now();
            let found = element(handle);
            // A hung program would take as long over each of the rest, and hold up every chat.
            if found.is_none() && began.elapsed() >= TIMEOUT {
                elements.push(Some(timeout_notice(handle)));
                break;
            }
            elements.push(found);
        }
        elements.resize_with(handles.len(), || None);
        elements
    }

    fn bounds(&self, handle: &ElementHandle, _window: &Window) -> Option<Rect> {
        handle.bounds()
    }
}

/// An element that tells the outline's reader what was left out.
fn timeout_notice(handle: &ElementHandle) -> Element<ElementHandle> {
    let notice =
        "The program did not answer, so the rest of this level is left out. Inspect it again.";
    Element {
        identity: handle.identity().to_string(),
        role: "unknown".to_owned(),
        name: notice.to_owned(),
        value: None,
        states: Vec::new(),
        children: Vec::new(),
    }
}

fn element(handle: &ElementHandle) -> Option<Element<ElementHandle>> {
    let bounds = handle.bounds()?;
    if bounds.width <= 0 || bounds.height <= 0 {
        return None;
    }
    let role = role_in_words(&handle.text("AXRole")?);
    let number = handle
        .get::<CFNumber>("AXValue")
        .and_then(|number| number.as_f64());
    // A switch's value is 0 or 1, and is shown as a state.
    let is_switch = matches!(role.as_str(), "check box" | "radio button");
    let states = ElementState::those_set(&[
        (ElementState::Checked, is_switch && number == Some(1.0)),
        (ElementState::Expanded, handle.is_set("AXExpanded")),
        (ElementState::Focused, handle.is_set("AXFocused")),
        (ElementState::Selected, handle.is_set("AXSelected")),
        (
            ElementState::Disabled,
            handle.flag("AXEnabled") == Some(false),
        ),
    ]);
    let is_password = handle.text("AXSubrole").as_deref() == Some("AXSecureTextField");
    let value = if is_password || is_switch {
        None
    } else {
        handle
            .text("AXValue")
            .or(number.map(|number| number.to_string()))
    };
    Some(Element {
        identity: handle.identity().to_string(),
        role,
        name: name(handle).unwrap_or_default(),
        value,
        states,
        children: children(handle),
    })
}

/// Of a long table, only the rows that are in view.
fn children(handle: &ElementHandle) -> Vec<ElementHandle> {
    let rows = handle.elements("AXVisibleRows", MAX_CHILDREN);
    if rows.is_empty() {
        return handle.elements("AXChildren", MAX_CHILDREN);
    }
    rows
}

fn name(handle: &ElementHandle) -> Option<String> {
    handle
        .text("AXTitle")
        .or_else(|| handle.text("AXDescription"))
        .or_else(|| label_text(handle))
        .or_else(|| handle.text("AXPlaceholderValue"))
}

/// A field has no title of its own. Its label is another element.
fn label_text(handle: &ElementHandle) -> Option<String> {
    let label = handle.element("AXTitleUIElement")?;
    if !label.has_role("AXStaticText") {
        return None;
    }
    label.text("AXValue")
}

/// `AXScrollArea` becomes `scroll area`, as the outline knows it.
fn role_in_words(role: &str) -> String {
    let mut words = String::new();
    for letter in role.trim_start_matches("AX").chars() {
        if letter.is_uppercase() && !words.is_empty() {
            words.push(' ');
        }
        words.extend(letter.to_lowercase());
    }
    words
}
