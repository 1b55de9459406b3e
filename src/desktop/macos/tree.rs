//! Accessibility trees, through the Accessibility API.

use std::time::Instant;

use objc2_core_foundation::CFNumber;

pub use super::element::Handle;
use super::element::TIMEOUT;
use super::{Screen, frames, pages};
use crate::desktop::geometry::Rect;
use crate::desktop::outline::{Element, MAX_CHILDREN};
use crate::desktop::window::Window;
use crate::failure::Result;

pub struct Tree(());

impl Tree {
    pub fn open(screen: &Screen) -> Result<Self> {
        screen.may_send_input().map(Self)
    }

    pub fn root(&self, window: &Window) -> Result<Handle> {
        let root = frames::handle_of(window)?;
        if let Some(pid) = window.pid {
            pages::ask_for_pages(pid, &root);
        }
        Ok(root)
    }

    /// Nothing for an element that has gone or is not on screen.
    pub fn read(&self, handles: &[Handle]) -> Vec<Option<Element>> {
        let mut elements = Vec::new();
        for handle in handles {
            let began = Instant::now();
            let found = element(handle);
            // A hung program would take as long over each of the rest, and hold up every desktop tool.
            if found.is_none() && began.elapsed() >= TIMEOUT {
                elements.push(Some(unanswered(handle)));
                break;
            }
            elements.push(found);
        }
        elements.resize_with(handles.len(), || None);
        elements
    }

    pub fn bounds(&self, handle: &Handle, _window: &Window) -> Option<Rect> {
        handle.bounds()
    }
}

/// Stands in the outline for what was left out.
fn unanswered(handle: &Handle) -> Element {
    Element {
        identity: handle.identity().to_string(),
        role: "unknown".to_owned(),
        name:
            "The program did not answer, so the rest of this level is left out. Inspect it again."
                .to_owned(),
        value: String::new(),
        states: Vec::new(),
        children: Vec::new(),
    }
}

fn element(handle: &Handle) -> Option<Element> {
    handle
        .bounds()
        .filter(|bounds| bounds.width > 0 && bounds.height > 0)?;
    let role = in_words(&handle.text("AXRole")?);
    let number = handle
        .get::<CFNumber>("AXValue")
        .and_then(|number| number.as_f64());
    let is_switch = matches!(role.as_str(), "check box" | "radio button");
    let states = [
        ("checked", is_switch && number == Some(1.0)),
        ("expanded", handle.flag("AXExpanded") == Some(true)),
        ("focused", handle.flag("AXFocused") == Some(true)),
        ("selected", handle.flag("AXSelected") == Some(true)),
        ("disabled", handle.flag("AXEnabled") == Some(false)),
    ];
    let is_password = handle
        .text("AXSubrole")
        .is_some_and(|subrole| subrole == "AXSecureTextField");
    let value = handle
        .text("AXValue")
        .or(number.map(|number| number.to_string()));
    // A long table lists the rows in view by themselves.
    let rows = Some(handle.many("AXVisibleRows", MAX_CHILDREN)).filter(|rows| !rows.is_empty());
    Some(Element {
        identity: handle.identity().to_string(),
        role,
        name: name(handle).unwrap_or_default(),
        value: value
            .filter(|_| !is_password && !is_switch)
            .unwrap_or_default(),
        states: states
            .into_iter()
            .filter_map(|(name, holds)| holds.then_some(name))
            .collect(),
        children: rows.unwrap_or_else(|| handle.many("AXChildren", MAX_CHILDREN)),
    })
}

/// A field has no title of its own. Its label is another element.
fn name(handle: &Handle) -> Option<String> {
    let label = || {
        handle
            .one("AXTitleUIElement")
            .filter(|label| label.text("AXRole").as_deref() == Some("AXStaticText"))
    };
    (handle.text("AXTitle"))
        .or_else(|| handle.text("AXDescription"))
        .or_else(|| label()?.text("AXValue"))
        .or_else(|| handle.text("AXPlaceholderValue"))
}

/// `AXScrollArea` is `scroll area`, as the outline knows it.
fn in_words(role: &str) -> String {
    let mut words = String::new();
    for letter in role.trim_start_matches("AX").chars() {
        if letter.is_uppercase() && !words.is_empty() {
            words.push(' ');
        }
        words.extend(letter.to_lowercase());
    }
    words
}
