//! Windows, through wlroots' foreign-toplevel protocol.

use wayland_client::Proxy;

use super::compositor::Compositor;
use super::events::Toplevel;
use crate::desktop::geometry::Rect;
use crate::desktop::window::{Window, WindowAction, WindowState};
use crate::failure::{Result, fail};

pub const LIMITS: &str = "This Wayland compositor does not tell where windows are, or their order. \
                          Capture a display and aim with x and y; refs cannot be clicked.";

// The protocol's numbers for states.
const MAXIMIZED: u32 = 0;
const MINIMIZED: u32 = 1;
const FOCUSED: u32 = 2;
const FULLSCREEN: u32 = 3;

/// The focused one first, and then the newest.
pub fn list(compositor: &Compositor) -> Result<Vec<Window>> {
    compositor.sync()?;
    let state = compositor.state.borrow();
    let mut windows: Vec<Window> = state.toplevels.iter().rev().map(describe).collect();
    windows.sort_by_key(|window| !window.is_focused);
    Ok(windows)
}

pub fn request_action(
    compositor: &Compositor,
    window: &Window,
    action: WindowAction,
) -> Result<()> {
    let handle = {
        let state = compositor.state.borrow();
        let found = state
            .toplevels
            .iter()
            .find(|toplevel| toplevel.id == window.id);
        found.map(|toplevel| toplevel.handle.clone())
    };
    // It has closed, which the caller will see.
    let Some(handle) = handle else {
        return Ok(());
    };
    match action {
        WindowAction::Focus => {
            if !window.is_shown() {
                handle.unset_minimized();
            }
            handle.activate(compositor.seat()?);
        }
        WindowAction::Minimize => handle.set_minimized(),
        WindowAction::Maximize => handle.set_maximized(),
        WindowAction::Restore if !window.is_shown() => handle.unset_minimized(),
        WindowAction::Restore => {
            handle.unset_maximized();
            if handle.version() >= 2 {
                handle.unset_fullscreen();
            }
        }
        WindowAction::Close | WindowAction::Quit => handle.close(),
        WindowAction::SetBounds(_) => fail!(
            Unavailable,
            "this Wayland compositor lets no program move or resize another's windows. Drag the \
             window with computer_input."
        ),
    }
    compositor.sync()
}

fn describe(toplevel: &Toplevel) -> Window {
    let has = |state: u32| toplevel.states.contains(&state);
    let state = if has(MINIMIZED) {
        WindowState::Minimized
    } else if has(MAXIMIZED) || has(FULLSCREEN) {
        WindowState::Maximized
    } else {
        WindowState::Normal
    };
    Window {
        id: toplevel.id,
        title: toplevel.title.clone(),
        app: toplevel.app.clone(),
        pid: None,
        bounds: Rect::default(),
        state,
        is_focused: has(FOCUSED),
    }
}
