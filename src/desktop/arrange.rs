//! Acting on a window, and confirming that the action took effect.

use std::time::Duration;

use super::backend::ScreenBackend;
use super::platform::Screen;
use super::wait::wait_until;
use super::window::{self, Window, WindowAction, WindowState};
use crate::failure::{Result, fail};

const TIMEOUT: Duration = Duration::from_secs(2);
/// Shorter, since a window that rounds its size never reaches the bounds that were asked for.
const RESIZE_TIMEOUT: Duration = Duration::from_millis(700);
/// Longer than a frame of any animation.
const STILL_TIME: Duration = Duration::from_millis(100);

/// Gives the window as it is afterwards, or `None` if it has gone. An ignored action is an error.
pub fn arrange(screen: &Screen, window: &Window, action: WindowAction) -> Result<Option<Window>> {
    let is_resize = matches!(action, WindowAction::SetBounds(_));
    screen.request_action(window, action)?;

    let timeout = if is_resize { RESIZE_TIMEOUT } else { TIMEOUT };
    let mut windows = Vec::new();
    let is_done = wait_until(timeout, || {
        windows = screen.windows()?;
        Ok(has_taken_effect(action, window, &windows))
    })?;
    if is_done && window.state == WindowState::Minimized {
        windows = wait_for_arrival(screen, window, windows)?;
    }
    let after = window::find(&windows, window.id).ok();
    // A program may round its size, or keep to a smallest one.
    let has_moved = after.is_some_and(|after| after.bounds != window.bounds);
    if is_done || (is_resize && has_moved) {
        return Ok(after.cloned());
    }

    let id = window.id;
    if matches!(action, WindowAction::Close | WindowAction::Quit) {
        fail!(
            Failed,
            "window {id} was asked to close, and its program is still showing. It may be asking \
             about unsaved work; take a screen_capture."
        );
    }
    let placement = after.map(Window::placement).unwrap_or_default();
    fail!(
        Failed,
        "window {id} did not follow, and is at {placement}. Its program or the window manager may \
         not allow it."
    )
}

/// A window that comes back from being minimized is shown before it has slid into place.
fn wait_for_arrival(
    screen: &Screen,
    window: &Window,
    mut windows: Vec<Window>,
) -> Result<Vec<Window>> {
    let bounds = |windows: &[Window]| window::find(windows, window.id).ok().map(|it| it.bounds);
    wait_until(TIMEOUT, || {
        std::thread::sleep(STILL_TIME);
        let earlier = std::mem::replace(&mut windows, screen.windows()?);
        Ok(bounds(&earlier) == bounds(&windows))
    })?;
    Ok(windows)
}

/// `before` is the window as it was, and `windows` is the list as it is now.
fn has_taken_effect(action: WindowAction, before: &Window, windows: &[Window]) -> bool {
    match (action, window::find(windows, before.id).ok()) {
        (WindowAction::Quit, _) => windows
            .iter()
            .filter(|other| before.shares_process_with(other))
            .all(Window::is_hidden),
        (_, None) => true,
        (WindowAction::Close, Some(now)) => now.is_hidden() && !before.is_hidden(),
        (WindowAction::Focus, Some(now)) => now.is_focused && now.is_shown(),
        (WindowAction::Minimize, Some(now)) => now.state == WindowState::Minimized,
        (WindowAction::Maximize, Some(now)) => now.state == WindowState::Maximized,
        // A window that was maximized before it was minimized comes back maximized.
        (WindowAction::Restore, Some(now)) => {
            now.state == WindowState::Normal || (now.is_shown() && !before.is_shown())
        }
        (WindowAction::SetBounds(wanted), Some(now)) => now.bounds == wanted,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::desktop::geometry::Rect;

    fn window_of(pid: u32, id: u64) -> Window {
        Window {
            pid: Some(pid),
            ..Window::for_tests(id, Rect::default())
        }
    }

    #[test]
    fn a_program_has_not_quit_while_it_shows_another_window() {
        let asked = window_of(7, 1);
        assert!(!has_taken_effect(
            WindowAction::Quit,
            &asked,
            &[window_of(7, 2)]
        ));
        assert!(has_taken_effect(
            WindowAction::Quit,
            &asked,
            &[window_of(8, 2)]
        ));
    }
}
