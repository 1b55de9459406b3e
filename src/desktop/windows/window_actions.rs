//! Acting on windows. Every call here returns at once, even if the window's program hangs.

use windows_sys::Win32::Foundation::HWND;
use windows_sys::Win32::UI::Input::KeyboardAndMouse::{
    IsWindowEnabled, MOUSEEVENTF_MOVE, mouse_event,
};
use windows_sys::Win32::UI::WindowsAndMessaging::{
    GetLastActivePopup, PostMessageW, SHOW_WINDOW_CMD, SW_MAXIMIZE, SW_MINIMIZE, SW_RESTORE,
    SW_SHOW, SWP_ASYNCWINDOWPOS, SWP_NOACTIVATE, SWP_NOZORDER, SetForegroundWindow, SetWindowPos,
    ShowWindowAsync, WM_CLOSE,
};

use super::{access, windows};
use crate::desktop::geometry::Rect;
use crate::desktop::window::{Window, WindowAction, WindowState};
use crate::failure::{Result, fail};

pub fn request(window: &Window, action: WindowAction) -> Result<()> {
    let handle = windows::handle_of(window.id);
    access::check_not_elevated(handle)?;
    match action {
        WindowAction::Focus => focus(window)?,
        WindowAction::Minimize => show(handle, SW_MINIMIZE),
        WindowAction::Maximize => show(handle, SW_MAXIMIZE),
        WindowAction::Restore => show(handle, SW_RESTORE),
        WindowAction::Close => close(handle),
        WindowAction::SetBounds(wanted) => set_bounds(window, wanted),
        WindowAction::Quit => close_all_of_process(window)?,
    }
    Ok(())
}

fn focus(window: &Window) -> Result<()> {
    access::check_unlocked()?;
    let handle = windows::handle_of(window.id);
    let is_minimized = window.state == WindowState::Minimized;
    show(handle, if is_minimized { SW_RESTORE } else { SW_SHOW });
    let dialog = blocking_dialog(handle);
    // SAFETY: both take numbers only.
    unsafe {
        // Only the program that gave the last input may move the focus.
        mouse_event(MOUSEEVENTF_MOVE, 0, 0, 0, 0);
        SetForegroundWindow(dialog.unwrap_or(handle));
    }
    if let Some(dialog) = dialog {
        fail!(
            Conflict,
            "window {} takes no input while its dialog, window {}, is open. Deal with that first.",
            window.id,
            windows::id_of(dialog)
        );
    }
    Ok(())
}

fn blocking_dialog(window: HWND) -> Option<HWND> {
    // SAFETY: takes a number only.
    let popup = unsafe { GetLastActivePopup(window) };
    // SAFETY: takes a number only.
    let is_disabled = unsafe { IsWindowEnabled(window) } == 0;
    (is_disabled && !popup.is_null() && popup != window).then_some(popup)
}

fn show(window: HWND, command: SHOW_WINDOW_CMD) {
    // SAFETY: takes numbers only, and fails on a window that has gone.
    unsafe { ShowWindowAsync(window, command) };
}

fn close(window: HWND) {
    // SAFETY: takes numbers only, and fails on a window that has gone.
    unsafe { PostMessageW(window, WM_CLOSE, 0, 0) };
}

/// One Explorer process shows both folders and the taskbar, but only the folders are listed.
fn close_all_of_process(window: &Window) -> Result<()> {
    for other in windows::list() {
        if window.shares_process_with(&other) && !other.is_hidden() {
            request(&other, WindowAction::Close)?;
        }
    }
    Ok(())
}

/// `wanted` is what can be seen, and Windows counts an invisible border too.
fn set_bounds(window: &Window, wanted: Rect) {
    let handle = windows::handle_of(window.id);
    let outer = windows::outer_bounds(handle);
    let visible = window.bounds;
    let x = wanted.x + outer.x - visible.x;
    let y = wanted.y + outer.y - visible.y;
    let width = wanted.width + outer.width - visible.width;
    let height = wanted.height + outer.height - visible.height;
    let flags = SWP_ASYNCWINDOWPOS | SWP_NOACTIVATE | SWP_NOZORDER;
    // SAFETY: takes numbers only, and fails on a window that has gone.
    unsafe { SetWindowPos(handle, std::ptr::null_mut(), x, y, width, height, flags) };
}
