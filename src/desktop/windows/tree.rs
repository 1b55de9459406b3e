//! Accessibility trees, through UI Automation.

use uiautomation::core::UICacheRequest;
use uiautomation::patterns::{
    UIExpandCollapsePattern, UIPatternType, UIRangeValuePattern, UISelectionItemPattern,
    UITextPattern, UITogglePattern, UIValuePattern,
};
use uiautomation::types::{ControlType, ExpandCollapseState, ToggleState, UIProperty};
use uiautomation::{UIAutomation, UIElement, UITreeWalker};

use super::{Screen, access};
use crate::desktop::geometry::Rect;
use crate::desktop::outline::{Element, MAX_CHILDREN, VALUE_LIMIT};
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

pub type Handle = UIElement;

pub struct Tree {
    automation: UIAutomation,
    walker: UITreeWalker,
    request: UICacheRequest,
}

impl Tree {
    pub fn open(_screen: &Screen) -> Result<Self> {
        let automation = UIAutomation::new().map_err(unavailable)?;
        let walker = automation.get_control_view_walker().map_err(unavailable)?;
        let request = cache_request(&automation).map_err(unavailable)?;
        Ok(Self {
            automation,
            walker,
            request,
        })
    }

    pub fn root(&self, window: &Window) -> Result<Handle> {
        access::check_unlocked()?;
        access::check_not_elevated(window.id.0 as _)?;
        // Each question to a program that hangs would hold up all other work on the desktop.
        access::check_responding(window.id.0 as _)?;
        self.automation
            .element_from_handle((window.id.0 as isize).into())
            .map_err(unavailable)
    }

    /// Nothing for an element that has gone or is not on screen.
    pub fn read(&self, handles: &[Handle]) -> Vec<Option<Element>> {
        handles.iter().map(|handle| self.element(handle)).collect()
    }

    pub fn bounds(&self, handle: &Handle, _window: &Window) -> Option<Rect> {
        let bounds = handle.get_bounding_rectangle().ok()?;
        Some(Rect::between(
            bounds.get_left(),
            bounds.get_top(),
            bounds.get_right(),
            bounds.get_bottom(),
        ))
    }

    fn element(&self, handle: &Handle) -> Option<Element> {
        let cached = handle.build_updated_cache(&self.request).ok()?;
        if cached.is_cached_offscreen().ok()? {
            return None;
        }
        let control_type = cached.get_cached_control_type().ok();
        let first_child = self.walker.get_first_child(handle).ok();
        let children = std::iter::successors(first_child, |child| {
            self.walker.get_next_sibling(child).ok()
        });
        Some(Element {
            identity: format!("{:?}", handle.get_runtime_id().ok()?),
            role: control_type.map_or_else(
                || "unknown".to_owned(),
                |known| format!("{known:?}").to_lowercase(),
            ),
            name: cached.get_cached_name().unwrap_or_default(),
            value: value(&cached).unwrap_or_default(),
            states: states(&cached),
            children: children.take(MAX_CHILDREN).collect(),
        })
    }
}

/// Each question is a call into the other program, so one request asks for all of these.
fn cache_request(automation: &UIAutomation) -> uiautomation::Result<UICacheRequest> {
    let request = automation.create_cache_request()?;
    request.set_tree_filter(automation.create_true_condition()?)?;
    PROPERTIES
        .into_iter()
        .try_for_each(|property| request.add_property(property))?;
    PATTERNS
        .into_iter()
        .try_for_each(|pattern| request.add_pattern(pattern))?;
    Ok(request)
}

fn states(cached: &UIElement) -> Vec<&'static str> {
    let toggle = cached
        .get_cached_pattern::<UITogglePattern>()
        .and_then(|it| it.get_cached_toggle_state());
    let expansion = cached
        .get_cached_pattern::<UIExpandCollapsePattern>()
        .and_then(|it| it.get_cached_state());
    let selection = cached
        .get_cached_pattern::<UISelectionItemPattern>()
        .and_then(|it| it.is_cached_selected());
    let states = [
        ("checked", matches!(toggle, Ok(ToggleState::On))),
        (
            "expanded",
            matches!(expansion, Ok(ExpandCollapseState::Expanded)),
        ),
        (
            "focused",
            cached.has_cached_keyboard_focus().unwrap_or(false),
        ),
        ("selected", selection.unwrap_or(false)),
        ("disabled", !cached.is_cached_enabled().unwrap_or(true)),
    ];
    states
        .into_iter()
        .filter_map(|(name, holds)| holds.then_some(name))
        .collect()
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
    if !matches!(
        cached.get_cached_control_type(),
        Ok(ControlType::Edit | ControlType::Document)
    ) {
        return None;
    }
    let text = cached
        .get_cached_pattern::<UITextPattern>()
        .ok()?
        .get_document_range()
        .ok()?;
    text.get_text(VALUE_LIMIT as i32 + 1).ok()
}

fn unavailable(error: uiautomation::Error) -> Failure {
    failure!(
        Unavailable,
        "UI Automation cannot describe the window ({error}). Use screen_capture and coordinates."
    )
}
