//! Windows: finding them, giving them orders, and seeing what came of those.

use std::fmt;
use std::time::Duration;

use super::geometry::{Display, Rect};
use super::{DesktopSession, comes_true};
use crate::failure::{Result, fail, failure};
use crate::id::numeric_id;
use crate::process::Pid;
use crate::text;

const PATIENCE: Duration = Duration::from_secs(2);
const RESIZE_PATIENCE: Duration = Duration::from_millis(700);

numeric_id! {
    /// The window system's own number for a window.
    WindowId
}

#[derive(Clone, Debug, PartialEq)]
pub struct Window {
    pub id: WindowId,
    pub title: String,
    pub app: String,
    pub pid: Option<Pid>,
    pub bounds: Rect,
    pub state: WindowState,
    pub is_focused: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum WindowState {
    Normal,
    Maximized,
    Minimized,
    /// On another workspace, or put away by its program.
    Hidden,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum WindowAction {
    Focus,
    Minimize,
    Maximize,
    Restore,
    Close,
    Place(Rect),
    /// Asks, as Close does, so that the program can offer to save.
    Quit,
}

impl Window {
    pub fn is_shown(&self) -> bool {
        matches!(self.state, WindowState::Normal | WindowState::Maximized)
    }

    pub fn is_hidden(&self) -> bool {
        self.state == WindowState::Hidden
    }

    /// The title and the program, which are private.
    pub fn name(&self) -> String {
        format!(
            "title={} app={}",
            text::quoted(&self.title, 200),
            text::quoted(&self.app, 80)
        )
    }

    pub fn placement(&self) -> String {
        format!(
            "{} state={}{}",
            self.bounds,
            self.state,
            if self.is_focused { " focused" } else { "" }
        )
    }

    /// This window, and the others that its process shows.
    pub(super) fn kin<'a>(&self, windows: &'a [Self]) -> impl Iterator<Item = &'a Self> {
        windows
            .iter()
            .filter(|other| other.id == self.id || (self.pid.is_some() && other.pid == self.pid))
    }
}

impl DesktopSession<'_> {
    /// The frontmost first.
    pub fn windows(&self) -> Result<Vec<Window>> {
        self.screen.windows()
    }

    pub fn window(&self, id: WindowId) -> Result<Window> {
        find(&self.windows()?, id).cloned()
    }

    /// The main one first.
    pub fn displays(&self) -> Result<Vec<Display>> {
        self.screen.displays()
    }

    /// The window as it is afterwards, or nothing if it has gone. An order that was not followed is an error.
    pub fn order(&self, window: &Window, order: WindowAction) -> Result<Option<Window>> {
        if matches!(order, WindowAction::Place(_)) && window.state != WindowState::Normal {
            let restored = self.order(window, WindowAction::Restore)?;
            return self.order(restored.as_ref().unwrap_or(window), order);
        }
        self.screen.order(window, order)?;
        let (mut now, patience) = (
            None,
            if matches!(order, WindowAction::Place(_)) {
                RESIZE_PATIENCE
            } else {
                PATIENCE
            },
        );
        let was_followed = comes_true(patience, || {
            let windows = self.windows()?;
            now = find(&windows, window.id).ok().cloned();
            Ok(match (order, &now) {
                (WindowAction::Quit, _) => window.kin(&windows).all(Window::is_hidden),
                (_, None) => true,
                (WindowAction::Close, Some(now)) => now.is_hidden() && !window.is_hidden(),
                (WindowAction::Focus, Some(now)) => now.is_focused && now.is_shown(),
                (WindowAction::Minimize, Some(now)) => now.state == WindowState::Minimized,
                (WindowAction::Maximize, Some(now)) => now.state == WindowState::Maximized,
                (WindowAction::Restore, Some(now)) => {
                    now.state == WindowState::Normal || (now.is_shown() && !window.is_shown())
                }
                (WindowAction::Place(wanted), Some(now)) => now.bounds == wanted,
            })
        })?;
        let (id, placement) = (
            window.id,
            now.as_ref().map(Window::placement).unwrap_or_default(),
        );
        match order {
            _ if was_followed => Ok(now),
            // A program may round its size, or keep to a smallest one.
            WindowAction::Place(_)
                if now.as_ref().is_some_and(|now| now.bounds != window.bounds) =>
            {
                Ok(now)
            }
            WindowAction::Close | WindowAction::Quit => fail!(
                Failed,
                "window {id} was asked to close, and its program is still showing. It may be asking about unsaved work; \
                 take a screen_capture."
            ),
            _ => fail!(
                Failed,
                "window {id} did not follow, and is at {placement}. Its program or the window manager may not allow it."
            ),
        }
    }
}

pub fn find(windows: &[Window], id: WindowId) -> Result<&Window> {
    let found = windows.iter().find(|window| window.id == id);
    found.ok_or_else(|| {
        failure!(
            NotFound,
            "there is no window {id}; it may have closed. window_list gives the ids."
        )
    })
}

pub fn find_shown(windows: &[Window], id: WindowId) -> Result<&Window> {
    match find(windows, id)? {
        window if window.is_shown() => Ok(window),
        window => fail!(
            Conflict,
            "window {id} is {}. Focus it with window_control first.",
            window.state
        ),
    }
}

pub fn focused(windows: &[Window]) -> Option<&Window> {
    windows.iter().find(|window| window.is_focused)
}

impl fmt::Display for WindowState {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&format!("{self:?}").to_lowercase())
    }
}
