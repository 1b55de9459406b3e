//! A window as every system describes it, and finding one in a list.

use std::fmt;

use super::geometry::Rect;
use crate::failure::{Result, fail};
use crate::id::numeric_id;
use crate::process::Pid;
use crate::text;

numeric_id! {
    /// The window system's own number for a window.
    WindowId
}

/// A top-level window, as it was when it was listed.
#[derive(Clone, Debug, PartialEq)]
pub struct Window {
    pub id: WindowId,
    pub title: String,
    /// The name of its program.
    pub app: String,
    pub pid: Option<Pid>,
    /// With its frame, and without its shadow. All zero if the system does not tell.
    pub bounds: Rect,
    pub state: WindowState,
    pub is_focused: bool,
}

/// Whether a window is on screen, and how.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum WindowState {
    Normal,
    Maximized,
    Minimized,
    /// On another workspace, or put away by its program.
    Hidden,
}

/// What a window can be asked to do.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum WindowAction {
    Focus,
    Minimize,
    Maximize,
    Restore,
    Close,
    /// For a window in the normal state.
    SetBounds(Rect),
    /// Ends the window's program. It only asks, as `Close` does, so the program can offer to save.
    Quit,
}

impl Window {
    pub fn is_shown(&self) -> bool {
        matches!(self.state, WindowState::Normal | WindowState::Maximized)
    }

    pub fn is_hidden(&self) -> bool {
        self.state == WindowState::Hidden
    }

    /// Most Wayland compositors keep that to themselves.
    pub fn has_bounds(&self) -> bool {
        self.bounds != Rect::default()
    }

    /// The title and the program, as text. Showing them to a model is a sensitive read.
    pub fn name(&self) -> String {
        let title = text::quoted(&self.title, 200);
        let app = text::quoted(&self.app, 80);
        format!("title={title} app={app}")
    }

    /// The bounds, the state and the focus, as text.
    pub fn placement(&self) -> String {
        let focus = if self.is_focused { " focused" } else { "" };
        if !self.has_bounds() {
            return format!("state={}{focus}", self.state);
        }
        format!("{} state={}{focus}", self.bounds, self.state)
    }

    /// Whether `other` is this window, or another of its process.
    pub(super) fn shares_process_with(&self, other: &Self) -> bool {
        other.id == self.id || (self.pid.is_some() && other.pid == self.pid)
    }

    /// A shown window without the focus.
    #[cfg(test)]
    pub(super) fn for_tests(id: u64, bounds: Rect) -> Self {
        Self {
            id: WindowId(id),
            title: String::new(),
            app: String::new(),
            pid: None,
            bounds,
            state: WindowState::Normal,
            is_focused: false,
        }
    }
}

pub fn find(windows: &[Window], id: WindowId) -> Result<&Window> {
    match windows.iter().find(|window| window.id == id) {
        Some(window) => Ok(window),
        None => fail!(
            NotFound,
            "there is no window {id}; it may have closed. window_list gives the ids."
        ),
    }
}

pub fn find_shown(windows: &[Window], id: WindowId) -> Result<&Window> {
    let window = find(windows, id)?;
    if !window.is_shown() {
        fail!(
            Conflict,
            "window {id} is {}. Focus it with window_control first.",
            window.state
        );
    }
    Ok(window)
}

/// For what needs to know where a window is.
pub fn find_with_bounds(windows: &[Window], id: WindowId) -> Result<&Window> {
    let window = find_shown(windows, id)?;
    if !window.has_bounds() {
        fail!(
            Unavailable,
            "this desktop does not tell where window {id} is. Capture the display, and aim with x \
             and y."
        );
    }
    Ok(window)
}

pub fn focused(windows: &[Window]) -> Option<&Window> {
    windows.iter().find(|window| window.is_focused)
}

pub fn focused_id(windows: &[Window]) -> Option<WindowId> {
    focused(windows).map(|window| window.id)
}

impl fmt::Display for WindowState {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Normal => "normal",
            Self::Maximized => "maximized",
            Self::Minimized => "minimized",
            Self::Hidden => "hidden",
        })
    }
}
