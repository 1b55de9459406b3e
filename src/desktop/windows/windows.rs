//! Listing top-level windows, and asking about them. xcap's list leaves out hidden ones.

use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::path::Path;
use std::ptr;

use windows_sys::Win32::Foundation::{HWND, LPARAM, RECT};
use windows_sys::Win32::Graphics::Dwm::{
    DWMWA_CLOAKED, DWMWA_EXTENDED_FRAME_BOUNDS, DwmGetWindowAttribute,
};
use windows_sys::Win32::System::Threading::{
    OpenProcess, PROCESS_QUERY_LIMITED_INFORMATION, QueryFullProcessImageNameW,
};
use windows_sys::Win32::UI::WindowsAndMessaging::{
    EnumWindows, FindWindowExW, GWL_EXSTYLE, GWL_STYLE, GetClassNameW, GetForegroundWindow,
    GetWindowLongW, GetWindowRect, GetWindowTextW, GetWindowThreadProcessId, IsIconic,
    IsWindowVisible, IsZoomed, WINDOW_LONG_PTR_INDEX, WS_CAPTION, WS_EX_APPWINDOW,
    WS_EX_TOOLWINDOW,
};
use windows_sys::core::{BOOL, w};

use crate::desktop::geometry::Rect;
use crate::desktop::window::{Window, WindowId, WindowState};
use crate::process::Pid;

/// The frontmost first.
pub fn list() -> Vec<Window> {
    unsafe extern "system" fn collect(window: HWND, all: LPARAM) -> BOOL {
        // SAFETY: `all` is the vector below, which outlives the enumeration.
        unsafe { (*(all as *mut Vec<HWND>)).push(window) };
        1
    }
    let mut all: Vec<HWND> = Vec::new();
    // SAFETY: see `collect`.
    unsafe { EnumWindows(Some(collect), &raw mut all as LPARAM) };
    // EnumWindows leaves out the Start menu and the other panels that lie above all programs.
    let focused = focused();
    if !focused.is_null() && !all.contains(&focused) {
        all.insert(0, focused);
    }
    all.into_iter().filter_map(describe).collect()
}

pub fn id_of(window: HWND) -> WindowId {
    WindowId(window as u64)
}

pub fn handle_of(id: WindowId) -> HWND {
    id.0 as HWND
}

/// Null if no window has the focus.
pub fn focused() -> HWND {
    // SAFETY: takes no arguments.
    unsafe { GetForegroundWindow() }
}

/// The process that made a window.
pub fn pid(window: HWND) -> Option<Pid> {
    let mut pid = 0;
    // SAFETY: writes one number.
    unsafe { GetWindowThreadProcessId(window, &raw mut pid) };
    (pid != 0).then_some(pid)
}

/// A handle with which to ask about a process, and do nothing else.
pub fn open_process(pid: Pid) -> Option<OwnedHandle> {
    // SAFETY: a handle that is not null is this function's to own.
    unsafe {
        let process = OpenProcess(PROCESS_QUERY_LIMITED_INFORMATION, 0, pid);
        (!process.is_null()).then(|| OwnedHandle::from_raw_handle(process))
    }
}

pub fn class_name(window: HWND) -> String {
    let mut name = [0; 256];
    // SAFETY: the buffer is as large as the call is told.
    let length = unsafe { GetClassNameW(window, name.as_mut_ptr(), name.len() as i32) };
    String::from_utf16_lossy(&name[..length as usize])
}

/// With the invisible border by which a window is resized.
pub fn outer_bounds(window: HWND) -> Rect {
    let mut outer = RECT::default();
    // SAFETY: writes one rectangle.
    unsafe { GetWindowRect(window, &raw mut outer) };
    to_rect(outer)
}

/// `None` for a window that a person would not count as one.
fn describe(window: HWND) -> Option<Window> {
    let title = title(window);
    let state = state(window);
    let is_focused = focused() == window;
    // The Start menu, Search and the notifications are such panels.
    let is_open_panel = is_focused && class_name(window) == "Windows.UI.Core.CoreWindow";
    if !is_open_panel && !is_app_window(window, &title, state) {
        return None;
    }
    let bounds = visible_bounds(window);
    if bounds.width <= 1 {
        return None;
    }
    let app_pid = app_pid(window);
    let app = app_pid.or_else(|| pid(window)).and_then(program_name);
    Some(Window {
        id: id_of(window),
        title,
        app: app.unwrap_or_default(),
        pid: app_pid,
        bounds,
        state,
        is_focused,
    })
}

/// Most windows with no title are shadows and overlays, which have neither a title bar nor a button
/// on the taskbar.
fn is_app_window(window: HWND, title: &str, state: WindowState) -> bool {
    if has_style(window, GWL_EXSTYLE, WS_EX_TOOLWINDOW) {
        return false;
    }
    let has_bar_or_button =
        has_style(window, GWL_STYLE, WS_CAPTION) || has_style(window, GWL_EXSTYLE, WS_EX_APPWINDOW);
    !title.is_empty() || (has_bar_or_button && state != WindowState::Hidden)
}

fn has_style(window: HWND, kind: WINDOW_LONG_PTR_INDEX, style: u32) -> bool {
    // SAFETY: takes numbers only.
    let styles = unsafe { GetWindowLongW(window, kind) };
    styles.cast_unsigned() & style == style
}

fn title(window: HWND) -> String {
    let mut title = [0; 512];
    // SAFETY: the buffer is as large as the call is told.
    let length = unsafe { GetWindowTextW(window, title.as_mut_ptr(), title.len() as i32) };
    String::from_utf16_lossy(&title[..length as usize])
}

fn state(window: HWND) -> WindowState {
    // SAFETY: these take a number only, and fail on a window that has gone.
    unsafe {
        if IsWindowVisible(window) == 0 || is_cloaked(window) {
            WindowState::Hidden
        } else if IsIconic(window) != 0 {
            WindowState::Minimized
        } else if IsZoomed(window) != 0 {
            WindowState::Maximized
        } else {
            WindowState::Normal
        }
    }
}

/// A cloaked window, such as one on another virtual desktop, counts as visible but is not drawn.
fn is_cloaked(window: HWND) -> bool {
    let mut cloaked = 0_u32;
    // SAFETY: writes one number, of 4 bytes.
    unsafe { DwmGetWindowAttribute(window, DWMWA_CLOAKED as u32, (&raw mut cloaked).cast(), 4) };
    cloaked != 0
}

/// One process owns the frames of all Store apps, and each app owns a window inside its frame. A
/// minimised frame is empty, so its app is unknown.
fn app_pid(window: HWND) -> Option<Pid> {
    if class_name(window) != "ApplicationFrameWindow" {
        return pid(window);
    }
    let class = w!("Windows.UI.Core.CoreWindow");
    // SAFETY: the class's name ends with a NUL, and the other pointers may be null.
    let content = unsafe { FindWindowExW(window, ptr::null_mut(), class, ptr::null()) };
    pid(content)
}

fn visible_bounds(window: HWND) -> Rect {
    let attribute = DWMWA_EXTENDED_FRAME_BOUNDS as u32;
    let mut visible = RECT::default();
    // SAFETY: writes one rectangle, of 16 bytes.
    let status = unsafe { DwmGetWindowAttribute(window, attribute, (&raw mut visible).cast(), 16) };
    if status == 0 {
        to_rect(visible)
    } else {
        outer_bounds(window)
    }
}

fn to_rect(edges: RECT) -> Rect {
    Rect::between(edges.left, edges.top, edges.right, edges.bottom)
}

fn program_name(pid: Pid) -> Option<String> {
    let process = open_process(pid)?;
    let mut path = [0_u16; 1024];
    let mut length = path.len() as u32;
    // SAFETY: the buffer is as large as the call is told.
    let is_read = unsafe {
        QueryFullProcessImageNameW(
            process.as_raw_handle(),
            0,
            path.as_mut_ptr(),
            &raw mut length,
        ) != 0
    };
    if !is_read {
        return None;
    }
    let path = String::from_utf16_lossy(&path[..length as usize]);
    Some(Path::new(&path).file_stem()?.to_string_lossy().into_owned())
}
