//! Top-level windows. xcap cannot list hidden ones, or give orders.

use std::os::windows::io::AsRawHandle;
use std::path::Path;

use windows_sys::Win32::Foundation::{HWND, LPARAM, RECT};
use windows_sys::Win32::Graphics::Dwm::{
    DWMWA_CLOAKED, DWMWA_EXTENDED_FRAME_BOUNDS, DwmGetWindowAttribute,
};
use windows_sys::Win32::System::Threading::QueryFullProcessImageNameW;
use windows_sys::Win32::UI::Input::KeyboardAndMouse::{
    IsWindowEnabled, MOUSEEVENTF_MOVE, mouse_event,
};
use windows_sys::Win32::UI::WindowsAndMessaging::{
    EnumWindows, FindWindowExW, GWL_EXSTYLE, GWL_STYLE, GetClassNameW, GetForegroundWindow,
    GetLastActivePopup, GetWindowLongW, GetWindowRect, GetWindowTextW, GetWindowThreadProcessId,
    IsIconic, IsWindowVisible, IsZoomed, PostMessageW, SW_MAXIMIZE, SW_MINIMIZE, SW_RESTORE,
    SW_SHOW, SWP_ASYNCWINDOWPOS, SWP_NOACTIVATE, SWP_NOZORDER, SetForegroundWindow, SetWindowPos,
    ShowWindowAsync, WM_CLOSE, WS_CAPTION, WS_EX_APPWINDOW, WS_EX_TOOLWINDOW,
};
use windows_sys::core::{BOOL, w};

use super::{Screen, access};
use crate::desktop::geometry::Rect;
use crate::desktop::window::{Window, WindowAction, WindowId, WindowState};
use crate::failure::{Result, fail};
use crate::process::Pid;

impl Screen {
    pub fn windows(&self) -> Result<Vec<Window>> {
        unsafe extern "system" fn collect(window: HWND, all: LPARAM) -> BOOL {
            // SAFETY: `all` is the vector below, which outlives the enumeration.
            unsafe { (*(all as *mut Vec<HWND>)).push(window) };
            1
        }
        let mut all: Vec<HWND> = Vec::new();
        // SAFETY: see `collect`.
        unsafe { EnumWindows(Some(collect), &raw mut all as LPARAM) };
        // SAFETY: takes no arguments.
        let focused = unsafe { GetForegroundWindow() };
        // EnumWindows leaves out the Start menu and the other panels that lie above all programs.
        if !focused.is_null() && !all.contains(&focused) {
            all.insert(0, focused);
        }
        Ok(all.into_iter().filter_map(describe).collect())
    }

    /// Every call here returns at once, even if the program hangs.
    pub fn order(&self, window: &Window, order: WindowAction) -> Result<()> {
        let handle = window.id.0 as HWND;
        access::check_not_elevated(handle)?;
        // SAFETY: these take numbers only, and fail on a window that has gone.
        unsafe {
            match order {
                WindowAction::Quit => {
                    let windows = self.windows()?;
                    // One Explorer process shows both folders and the taskbar, but only the folders are listed.
                    let mut open = window.kin(&windows).filter(|each| !each.is_hidden());
                    return open.try_for_each(|each| self.order(each, WindowAction::Close));
                }
                WindowAction::Focus => {
                    access::check_unlocked()?;
                    ShowWindowAsync(
                        handle,
                        if window.state == WindowState::Minimized {
                            SW_RESTORE
                        } else {
                            SW_SHOW
                        },
                    );
                    // Only the program that gave the last input may move the focus.
                    mouse_event(MOUSEEVENTF_MOVE, 0, 0, 0, 0);
                    if let Some(dialog) = blocking_dialog(handle) {
                        SetForegroundWindow(dialog);
                        fail!(
                            Conflict,
                            "window {} takes no input while its dialog, window {}, is open. Deal with that first.",
                            window.id,
                            dialog as u64
                        );
                    }
                    SetForegroundWindow(handle)
                }
                WindowAction::Minimize => ShowWindowAsync(handle, SW_MINIMIZE),
                WindowAction::Maximize => ShowWindowAsync(handle, SW_MAXIMIZE),
                WindowAction::Restore => ShowWindowAsync(handle, SW_RESTORE),
                WindowAction::Close => PostMessageW(handle, WM_CLOSE, 0, 0),
                WindowAction::Place(wanted) => {
                    let (outer, seen) = (outer_bounds(handle), window.bounds);
                    let (x, y) = (wanted.x + outer.x - seen.x, wanted.y + outer.y - seen.y);
                    let (width, height) = (
                        wanted.width + outer.width - seen.width,
                        wanted.height + outer.height - seen.height,
                    );
                    let flags = SWP_ASYNCWINDOWPOS | SWP_NOACTIVATE | SWP_NOZORDER;
                    SetWindowPos(handle, std::ptr::null_mut(), x, y, width, height, flags)
                }
            }
        };
        Ok(())
    }
}

pub fn pid(window: HWND) -> Option<Pid> {
    let mut pid = 0;
    // SAFETY: writes one number.
    unsafe { GetWindowThreadProcessId(window, &raw mut pid) };
    Some(pid).filter(|pid| *pid != 0)
}

fn blocking_dialog(window: HWND) -> Option<HWND> {
    // SAFETY: both take numbers only.
    unsafe {
        let popup = GetLastActivePopup(window);
        (IsWindowEnabled(window) == 0 && !popup.is_null() && popup != window).then_some(popup)
    }
}

fn describe(window: HWND) -> Option<Window> {
    let title = title(window);
    let state = state(window);
    // SAFETY: takes no arguments.
    let is_focused = unsafe { GetForegroundWindow() } == window;
    // The Start menu, Search and the notifications are such windows.
    let is_open_panel = is_focused && class_name(window) == "Windows.UI.Core.CoreWindow";
    if !is_open_panel && !is_app_window(window, &title, state) {
        return None;
    }
    let bounds = visible_bounds(window);
    (bounds.width > 1).then(|| Window {
        id: WindowId(window as u64),
        title,
        app: app_pid(window)
            .or_else(|| pid(window))
            .and_then(program_name)
            .unwrap_or_default(),
        pid: app_pid(window),
        bounds,
        state,
        is_focused,
    })
}

/// Most windows with no title are shadows and overlays, which have neither a title bar nor a button on the taskbar.
fn is_app_window(window: HWND, title: &str, state: WindowState) -> bool {
    // SAFETY: takes numbers only.
    let has_style =
        |kind, style: u32| unsafe { GetWindowLongW(window, kind) }.cast_unsigned() & style == style;
    let has_bar_or_button =
        has_style(GWL_STYLE, WS_CAPTION) || has_style(GWL_EXSTYLE, WS_EX_APPWINDOW);
    !has_style(GWL_EXSTYLE, WS_EX_TOOLWINDOW)
        && (!title.is_empty() || (has_bar_or_button && state != WindowState::Hidden))
}

fn title(window: HWND) -> String {
    let mut title = [0; 512];
    // SAFETY: the buffer is as large as the call is told.
    let length = unsafe { GetWindowTextW(window, title.as_mut_ptr(), title.len() as i32) };
    String::from_utf16_lossy(&title[..length as usize])
}

fn state(window: HWND) -> WindowState {
    let mut is_cloaked = 0_u32;
    // SAFETY: writes one 32-bit number, and the calls fail on a window that has gone.
    unsafe {
        DwmGetWindowAttribute(
            window,
            DWMWA_CLOAKED as u32,
            (&raw mut is_cloaked).cast(),
            4,
        );
        match () {
            () if IsWindowVisible(window) == 0 || is_cloaked != 0 => WindowState::Hidden,
            () if IsIconic(window) != 0 => WindowState::Minimized,
            () if IsZoomed(window) != 0 => WindowState::Maximized,
            () => WindowState::Normal,
        }
    }
}

/// One process owns the frames of all Store apps, and each app owns a window inside its frame. A minimised frame is
/// empty, so its app is unknown.
fn app_pid(window: HWND) -> Option<Pid> {
    if class_name(window) != "ApplicationFrameWindow" {
        return pid(window);
    }
    // SAFETY: the class's name ends with a NUL, and the other pointers may be null.
    pid(unsafe {
        FindWindowExW(
            window,
            std::ptr::null_mut(),
            w!("Windows.UI.Core.CoreWindow"),
            std::ptr::null(),
        )
    })
}

pub fn class_name(window: HWND) -> String {
    let mut name = [0; 256];
    // SAFETY: the buffer is as large as the call is told.
    let length = unsafe { GetClassNameW(window, name.as_mut_ptr(), name.len() as i32) };
    String::from_utf16_lossy(&name[..length as usize])
}

fn visible_bounds(window: HWND) -> Rect {
    let mut seen = RECT::default();
    // SAFETY: writes one rectangle, of 16 bytes.
    let status = unsafe {
        DwmGetWindowAttribute(
            window,
            DWMWA_EXTENDED_FRAME_BOUNDS as u32,
            (&raw mut seen).cast(),
            16,
        )
    };
    if status == 0 {
        rect(seen)
    } else {
        outer_bounds(window)
    }
}

/// With the invisible border by which a window is resized.
fn outer_bounds(window: HWND) -> Rect {
    let mut outer = RECT::default();
    // SAFETY: writes one rectangle.
    unsafe { GetWindowRect(window, &raw mut outer) };
    rect(outer)
}

fn rect(
    RECT {
        left,
        top,
        right,
        bottom,
    }: RECT,
) -> Rect {
    Rect::between(left, top, right, bottom)
}

fn program_name(pid: Pid) -> Option<String> {
    let (process, mut path, mut length) = (access::open_process(pid)?, [0; 1024], 1024);
    // SAFETY: the buffer is as large as the call is told.
    let is_read = unsafe {
        QueryFullProcessImageNameW(
            process.as_raw_handle(),
            0,
            path.as_mut_ptr(),
            &raw mut length,
        )
    };
    let path = (is_read != 0).then(|| String::from_utf16_lossy(&path[..length as usize]))?;
    Some(Path::new(&path).file_stem()?.to_string_lossy().into_owned())
}
