//! Accessibility trees, through UI Automation.

use uiautomation::core::UICacheRequest;
use uiautomation::patterns::{
    UIExpandCollapsePattern, UIPatternType, UIRangeValuePattern, UISelectionItemPattern,
    UITextPattern, UITogglePattern, UIValuePattern,
};
use uiautomation::types::{ControlType, ExpandCollapseState, ToggleState, UIProperty};
use uiautomation::{UIAutomation, UIElement, UITreeWalker};

use super::{access, windows};
use crate::desktop::backend::TreeBackend;
use crate::desktop::element::{Element, ElementState, MAX_CHILDREN, VALUE_LIMIT};
use crate::desktop::geometry::Rect;
use crate::desktop::window::Window;
use crate::failure::{Failure, Result, failure};

const PROPERTIES: [UIProperty; 9] = [
    UIProperty::ControlType,
    UIProperty::ExpandCollapseExpandCollapseState,
    UIProperty::HasKeyboardFocus,
    UIProperty::IsEnabled,
    UIProperty::IsOffscreen,
    UIProperty::IsPassword,
    UIProperty::Name,
    UIProperty::SelectionItemIsSelected,
    UIProperty::ToggleToggleState,
];
const PATTERNS: [UIPatternType; 6] = [
    UIPatternType::ExpandCollapse,
    UIPatternType::RangeValue,
    UIPatternType::SelectionItem,
    UIPatternType::Text,
    UIPatternType::Toggle,
    UIPatternType::Value,
];

/// A reference to an element, which keeps it alive in UI Automation.
pub type ElementHandle = UIElement;

/// A client of UI Automation.
pub struct Tree {
    automation: UIAutomation,
    walker: UITreeWalker,
    request: UICacheRequest,
}

impl TreeBackend for Tree {
    type Handle = ElementHandle;

    fn root(&self, window: &Window) -> Result<ElementHandle> {
        let handle = windows::handle_of(window.id);
        access::check_unlocked()?;
        access::check_not_elevated(handle)?;
        // Each question to a program that hangs would hold up all other work on the desktop.
        access::check_responding(handle)?;
        self.automation
            .element_from_handle((handle as isize).into())
            .map_err(unavailable)
    }

    fn read(&self, handles: &[ElementHandle]) -> Vec<Option<Element<ElementHandle>>> {
        handles.iter().map(|handle| self.element(handle)).collect()
    }

    fn bounds(&self, handle: &ElementHandle, _window: &Window) -> Option<Rect> {
        let bounds = handle.get_bounding_rectangle().ok()?;
        Some(Rect::between(
            bounds.get_left(),
            bounds.get_top(),
            bounds.get_right(),
            bounds.get_bottom(),
        ))
    }
}

impl Tree {
    pub fn open() -> Result<Self> {
        let automation = UIAutomation::new().map_err(unavailable)?;
        let walker = automation.get_control_view_walker().map_err(unavailable)?;
        let request = cache_request(&automation).map_err(unavailable)?;
        Ok(Self {
            automation,
            walker,
            request,
        })
    }

    fn element(&self, handle: &ElementHandle) -> Option<Element<ElementHandle>> {
        let cached = handle.build_updated_cache(&self.request).ok()?;
        if cached.is_cached_offscreen().ok()? {
            return None;
        }
        let role = match cached.get_cached_control_type() {
            Ok(control_type) => format!("{control_type:?}").to_lowercase(),
            Err(_) => "unknown".to_owned(),
        };
        let first_child = self.walker.get_first_child(handle).ok();
        let children = std::iter::successors(first_child, |child| {
            self.walker.get_next_sibling(child).ok()
        });
        Some(Element {
            identity: format!("{:?}", handle.get_runtime_id().ok()?),
            role,
            name: cached.get_cached_name().unwrap_or_default(),
            value: value(&cached),
            states: states(&cached),
            children: children.take(MAX_CHILDREN).collect(),
        })
    }
}

/// Each question is a call into the other program, so one request asks for all that is needed.
fn cache_request(automation: &UIAutomation) -> uiautomation::Result<UICacheRequest> {
    let request = automation.create_cache_request()?;
    request.set_tree_filter(automation.create_true_condition()?)?;
    for property in PROPERTIES {
        request.add_property(property)?;
    }
    for pattern in PATTERNS {
        request.add_pattern(pattern)?;
    }
    Ok(request)
}

fn states(cached: &UIElement) -> Vec<ElementState> {
    let toggle = cached
        .get_cached_pattern::<UITogglePattern>()
        .and_then(|pattern| pattern.get_cached_toggle_state());
    let expansion = cached
        .get_cached_pattern::<UIExpandCollapsePattern>()
        .and_then(|pattern| pattern.get_cached_state());
    let selection = cached
        .get_cached_pattern::<UISelectionItemPattern>()
        .and_then(|pattern| pattern.is_cached_selected());
    let is_expanded = matches!(expansion, Ok(ExpandCollapseState::Expanded));
    let is_focused = cached.has_cached_keyboard_focus().unwrap_or(false);
    let is_enabled = cached.is_cached_enabled().unwrap_or(true);
    ElementState::those_set(&[
        (ElementState::Checked, matches!(toggle, Ok(ToggleState::On))),
        (ElementState::Expanded, is_expanded),
        (ElementState::Focused, is_focused),
        (ElementState::Selected, selection.unwrap_or(false)),
        (ElementState::Disabled, !is_enabled),
    ])
}

/// Values are not in the cache, so that a password is never asked for.
fn value(cached: &UIElement) -> Option<String> {
    if cached.is_cached_password().unwrap_or(true) {
        return None;
    }
    if let Ok(pattern) = cached.get_cached_pattern::<UIValuePattern>() {
        return pattern.get_value().ok();
    }
    if let Ok(pattern) = cached.get_cached_pattern::<UIRangeValuePattern>() {
        return pattern.get_value().ok().map(|number| number.to_string());
    }
    // A field of several lines often has text and no value. A label's text only repeats its name.
    let control_type = cached.get_cached_control_type().ok()?;
    if !matches!(control_type, ControlType::Edit | ControlType::Document) {
        return None;
    }
    let pattern = cached.get_cached_pattern::<UITextPattern>().ok()?;
    let text = pattern.get_document_range().ok()?;
    text.get_text(VALUE_LIMIT as i32 + 1).ok()
}

fn unavailable(error: uiautomation::Error) -> Failure {
    failure!(
        Unavailable,
        "UI Automation cannot describe the window ({error}). Use screen_capture and coordinates."
    )
}
