//! Accessibility trees, through UI Automation.

use uiautomation::patterns::{UIExpandCollapsePattern, UISelectionItemPattern, UITogglePattern, UIValuePattern};
use uiautomation::types::{ExpandCollapseState, ToggleState};
use uiautomation::{UIAutomation, UIElement, UITreeWalker};

use super::{Screen, access};
use crate::desktop::geometry::Rect;
use crate::desktop::outline::{Element, MAX_CHILDREN};
use crate::desktop::window::Window;
use crate::failure::{Failure, Result, failure};

pub type Handle = UIElement;

pub struct Tree {
    automation: UIAutomation,
    walker: UITreeWalker,
}

impl Tree {
    pub fn open(_screen: &Screen) -> Result<Self> {
        let automation = UIAutomation::new().map_err(unavailable)?;
        Ok(Self { walker: automation.get_control_view_walker().map_err(unavailable)?, automation })
    }

    pub fn root(&self, window: &Window) -> Result<Handle> {
        access::check_unlocked()?;
        access::check_not_elevated(window.id as _)?;
        // Each question to a program that hangs would hold up all other work on the desktop.
        access::check_responding(window.id as _)?;
        self.automation.element_from_handle((window.id as isize).into()).map_err(unavailable)
    }

    /// Nothing for an element that has gone or is not on screen.
    pub fn read(&self, handles: &[Handle]) -> Vec<Option<Element>> {
        handles.iter().map(|handle| self.element(handle)).collect()
    }

    pub fn bounds(&self, handle: &Handle, _window: &Window) -> Option<Rect> {
        let bounds = handle.get_bounding_rectangle().ok()?;
        Some(Rect::between(bounds.get_left(), bounds.get_top(), bounds.get_right(), bounds.get_bottom()))
    }

    fn element(&self, handle: &Handle) -> Option<Element> {
        if handle.is_offscreen().ok()? {
            return None;
        }
        let toggle = handle.get_pattern::<UITogglePattern>().and_then(|pattern| pattern.get_toggle_state());
        let expansion = handle.get_pattern::<UIExpandCollapsePattern>().and_then(|pattern| pattern.get_state());
        let selection = handle.get_pattern::<UISelectionItemPattern>().and_then(|pattern| pattern.is_selected());
        let states = [
            ("checked", matches!(toggle, Ok(ToggleState::On))),
            ("expanded", matches!(expansion, Ok(ExpandCollapseState::Expanded))),
            ("focused", handle.has_keyboard_focus().unwrap_or(false)),
            ("selected", selection.unwrap_or(false)),
            ("disabled", !handle.is_enabled().unwrap_or(true)),
        ];
        let value = handle.get_pattern::<UIValuePattern>().ok().filter(|_| !handle.is_password().unwrap_or(true));
        let (first, next) =
            (self.walker.get_first_child(handle).ok(), |child: &Handle| self.walker.get_next_sibling(child).ok());
        Some(Element {
            identity: format!("{:?}", handle.get_runtime_id().ok()?),
            role: format!("{:?}", handle.get_control_type().ok()?).to_lowercase(),
            name: handle.get_name().unwrap_or_default(),
            value: value.and_then(|pattern| pattern.get_value().ok()).unwrap_or_default(),
            states: states.into_iter().filter_map(|(name, holds)| holds.then_some(name)).collect(),
            children: std::iter::successors(first, next).take(MAX_CHILDREN).collect(),
        })
    }
}

fn unavailable(error: uiautomation::Error) -> Failure {
    failure!(Unavailable, "UI Automation cannot describe the window ({error}). Use screen_capture and coordinates.")
}
