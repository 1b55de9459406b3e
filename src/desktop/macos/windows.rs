//! Listing windows: their order from the window server, and their state from the Accessibility API.

use std::collections::{HashMap, HashSet};

use objc2_app_kit::{NSApplicationActivationPolicy, NSRunningApplication};
use objc2_core_foundation::{CFDictionary, CFNumber, CFRetained, CFString, CFType, ConcreteType};
use objc2_core_graphics::{CGWindowListCopyWindowInfo, CGWindowListOption};

use super::handle::ElementHandle;
use crate::desktop::element::MAX_CHILDREN;
use crate::desktop::geometry::Rect;
use crate::desktop::window::{Window, WindowId, WindowState};
use crate::failure::{Result, fail};
use crate::process::Pid;

const MAX_WINDOWS_PER_PROCESS: usize = 1000;
const MAX_NESTED_SHEETS: usize = 3;
/// The Dock, the menu bar and the like lie in higher layers.
const PROGRAM_LAYERS: std::ops::Range<f64> = 0.0..20.0;

/// What the window server says of one window, or of its bounds.
type Record = CFDictionary<CFString, CFType>;

/// The frontmost first. Without Accessibility, none is known to be focused, minimised or full
/// screen.
pub fn list() -> Vec<Window> {
    let mut handles = HandleCache::default();
    // Only the list of those on screen is in order.
    let mut windows =
        ask_window_server(CGWindowListOption::OptionOnScreenOnly, WindowState::Normal);
    let focused = focused_window(&windows);
    for other in ask_window_server(CGWindowListOption::OptionAll, WindowState::Hidden) {
        let is_listed = windows.iter().any(|listed| listed.id == other.id);
        if !is_listed && is_worth_listing(&other, &mut handles) {
            windows.push(other);
        }
    }
    for window in &mut windows {
        window.is_focused = Some(window.id) == focused;
        if let Some(handle) = handles.get(window) {
            add_details(window, handle);
        }
    }
    windows
}

/// A window's element in the Accessibility API.
pub fn handle_of(window: &Window) -> Result<ElementHandle> {
    let mut handles = window.pid.map(window_handles).unwrap_or_default();
    if let Some(handle) = handles.remove(&window.id) {
        return Ok(handle);
    }
    match find_sheet(handles.into_values().collect(), window.id) {
        Some(sheet) => Ok(sheet),
        None => fail!(
            Unavailable,
            "window {} is on another Space, or its program is busy or does not describe it. \
             app_launch brings a program forward.",
            window.id
        ),
    }
}

/// Asks each process for its windows' handles at most once.
#[derive(Default)]
struct HandleCache(HashMap<Pid, HashMap<WindowId, ElementHandle>>);

impl HandleCache {
    fn get(&mut self, window: &Window) -> Option<&ElementHandle> {
        let pid = window.pid?;
        let handles = self.0.entry(pid).or_insert_with(|| window_handles(pid));
        handles.get(&window.id)
    }
}

/// Most hidden windows with no title are a program's own helpers. But without Screen Recording no
/// window has a title, so the program is asked.
fn is_worth_listing(hidden: &Window, handles: &mut HandleCache) -> bool {
    if !hidden.title.is_empty() {
        return true;
    }
    hidden.pid.is_some_and(is_in_dock) && handles.get(hidden).is_some()
}

/// Adds what only the Accessibility API knows.
fn add_details(window: &mut Window, handle: &ElementHandle) {
    if window.title.is_empty() {
        window.title = handle.text("AXTitle").unwrap_or_default();
    }
    if handle.is_set("AXMinimized") {
        window.state = WindowState::Minimized;
    } else if window.is_shown() && handle.is_set("AXFullScreen") {
        window.state = WindowState::Maximized;
    }
}

fn focused_window(shown: &[Window]) -> Option<WindowId> {
    let named = ElementHandle::system_wide().element("AXFocusedApplication");
    let application = named.or_else(|| frontmost_application(shown))?;
    application.element("AXFocusedWindow")?.window_id()
}

/// The system often names no focused program while that is Chrome or built on it, and NSWorkspace's
/// answer goes stale without a run loop. So each program on screen is asked.
fn frontmost_application(shown: &[Window]) -> Option<ElementHandle> {
    let mut asked = HashSet::new();
    shown
        .iter()
        .filter_map(|window| window.pid)
        .filter(|pid| asked.insert(*pid))
        .map(ElementHandle::application)
        .find(|application| application.is_set("AXFrontmost"))
}

/// A sheet, such as a Save dialog, is a window to the window server, but a child of one to the
/// Accessibility API.
fn find_sheet(mut parents: Vec<ElementHandle>, id: WindowId) -> Option<ElementHandle> {
    for _ in 0..MAX_NESTED_SHEETS {
        let sheets: Vec<ElementHandle> = parents
            .iter()
            .flat_map(|parent| parent.elements("AXChildren", MAX_CHILDREN))
            .filter(|child| child.has_role("AXSheet"))
            .collect();
        if let Some(sheet) = sheets.iter().find(|sheet| sheet.window_id() == Some(id)) {
            return Some(sheet.clone());
        }
        parents = sheets;
    }
    None
}

fn window_handles(pid: Pid) -> HashMap<WindowId, ElementHandle> {
    ElementHandle::application(pid)
        .elements("AXWindows", MAX_WINDOWS_PER_PROCESS)
        .into_iter()
        .filter_map(|handle| Some((handle.window_id()?, handle)))
        .collect()
}

/// Background services own windows too, and may never answer the Accessibility API.
fn is_in_dock(pid: Pid) -> bool {
    let running = NSRunningApplication::runningApplicationWithProcessIdentifier(pid.cast_signed());
    running.is_some_and(|application| {
        application.activationPolicy() == NSApplicationActivationPolicy::Regular
    })
}

/// Each of the windows is given `state`, and none has the focus.
fn ask_window_server(which: CGWindowListOption, state: WindowState) -> Vec<Window> {
    let options = which | CGWindowListOption::ExcludeDesktopElements;
    let Some(records) = CGWindowListCopyWindowInfo(options, 0) else {
        return Vec::new();
    };
    // SAFETY: the list holds dictionaries whose keys are strings.
    let records = unsafe { records.cast_unchecked::<Record>() };
    records
        .iter()
        .filter_map(|record| describe(&record, state))
        .collect()
}

/// `None` for what a person would not count as a window.
fn describe(record: &Record, state: WindowState) -> Option<Window> {
    if !PROGRAM_LAYERS.contains(&number(record, "kCGWindowLayer")?) {
        return None;
    }
    // A wholly transparent window is listed as on screen, and would seem to cover those behind it.
    if state == WindowState::Normal && number(record, "kCGWindowAlpha") == Some(0.0) {
        return None;
    }
    Some(Window {
        id: WindowId(number(record, "kCGWindowNumber")? as u64),
        title: text(record, "kCGWindowName").unwrap_or_default(),
        app: text(record, "kCGWindowOwnerName").unwrap_or_default(),
        pid: number(record, "kCGWindowOwnerPID").map(|pid| pid as Pid),
        bounds: bounds(record)?,
        state,
        is_focused: false,
    })
}

fn bounds(record: &Record) -> Option<Rect> {
    let bounds = field::<CFDictionary>(record, "kCGWindowBounds")?;
    // SAFETY: the keys of a rectangle are strings.
    let bounds = unsafe { bounds.cast_unchecked::<CFString, CFType>() };
    Some(Rect {
        x: number(bounds, "X")? as i32,
        y: number(bounds, "Y")? as i32,
        width: number(bounds, "Width")? as i32,
        height: number(bounds, "Height")? as i32,
    })
}

fn number(record: &Record, key: &str) -> Option<f64> {
    field::<CFNumber>(record, key)?.as_f64()
}

fn text(record: &Record, key: &str) -> Option<String> {
    Some(field::<CFString>(record, key)?.to_string())
}

fn field<T: ConcreteType>(record: &Record, key: &str) -> Option<CFRetained<T>> {
    record.get(&CFString::from_str(key))?.downcast().ok()
}
