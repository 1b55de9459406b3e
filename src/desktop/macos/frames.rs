//! Windows: their order from the window server, their state and their controls from the Accessibility API.

use std::collections::{HashMap, HashSet};

use objc2_app_kit::{NSApplicationActivationPolicy, NSRunningApplication};
use objc2_core_foundation::{CFDictionary, CFNumber, CFString, CFType};
use objc2_core_graphics::{CGWindowListCopyWindowInfo, CGWindowListOption};

use super::Screen;
use super::element::Handle;
use crate::desktop::geometry::Rect;
use crate::desktop::outline::MAX_CHILDREN;
use crate::desktop::window::{Window, WindowAction, WindowId, WindowState};
use crate::failure::{Result, failure};
use crate::process::Pid;

const MAX_NESTED_SHEETS: usize = 3;

type Record = CFDictionary<CFString, CFType>;

impl Screen {
    /// Without Accessibility, no window is known to be focused, minimised or full screen.
    pub fn windows(&self) -> Result<Vec<Window>> {
        // Only the list of those on screen is in order.
        let mut windows = list(CGWindowListOption::OptionOnScreenOnly, WindowState::Normal);
        let focused = focused_window(&windows);
        let mut handles: HashMap<Option<Pid>, HashMap<WindowId, Handle>> = HashMap::new();
        let mut rest = list(CGWindowListOption::OptionAll, WindowState::Hidden);
        rest.retain(|other| windows.iter().all(|shown| shown.id != other.id));
        // Most that have no title are a program's own scaffolding, but without Screen Recording none has one.
        rest.retain(|other| {
            !other.title.is_empty()
                || (other.pid.is_some_and(is_in_dock)
                    && handles
                        .entry(other.pid)
                        .or_insert_with(|| handles_of(other.pid))
                        .contains_key(&other.id))
        });
        windows.append(&mut rest);
        for window in &mut windows {
            window.is_focused = Some(window.id) == focused;
            let described = handles
                .entry(window.pid)
                .or_insert_with(|| handles_of(window.pid));
            let Some(handle) = described.get(&window.id) else {
                continue;
            };
            if window.title.is_empty() {
                window.title = handle.text("AXTitle").unwrap_or_default();
            }
            if handle.flag("AXMinimized") == Some(true) {
                window.state = WindowState::Minimized;
            } else if window.is_shown() && handle.flag("AXFullScreen") == Some(true) {
                window.state = WindowState::Maximized;
            }
        }
        Ok(windows)
    }

    pub fn order(&self, window: &Window, order: WindowAction) -> Result<()> {
        let (handle, pid) = (self.handle(window)?, window.pid.unwrap_or_default());
        match order {
            WindowAction::Focus => {
                handle.set_flag("AXMinimized", false);
                // A program that comes forward gives the focus to its main window.
                handle.set_flag("AXMain", true);
                handle.perform("AXRaise");
                Handle::application(pid).set_flag("AXFrontmost", true);
            }
            WindowAction::Minimize => handle.set_flag("AXMinimized", true),
            WindowAction::Maximize => handle.set_flag("AXFullScreen", true),
            WindowAction::Restore => {
                Handle::application(pid).set_flag("AXHidden", false);
                ["AXMinimized", "AXFullScreen"]
                    .into_iter()
                    .for_each(|state| handle.set_flag(state, false));
            }
            WindowAction::Close => handle
                .one("AXCloseButton")
                .iter()
                .for_each(|button| button.perform("AXPress")),
            WindowAction::Place(bounds) => place(&Handle::application(pid), &handle, bounds),
            WindowAction::Quit => {
                let running = NSRunningApplication::runningApplicationWithProcessIdentifier(
                    pid.cast_signed(),
                );
                running.map(|application| application.terminate());
            }
        }
        Ok(())
    }

    pub(super) fn handle(&self, window: &Window) -> Result<Handle> {
        self.may_send_input()?;
        handle_of(window)
    }
}

/// The system often names no focused program while that is Chrome or built on it, and NSWorkspace's answer goes stale
/// without a run loop. So the programs on screen are asked next.
fn focused_window(shown: &[Window]) -> Option<WindowId> {
    let application = Handle::everything()
        .one("AXFocusedApplication")
        .or_else(|| {
            let mut asked = HashSet::new();
            let pids = shown
                .iter()
                .filter_map(|window| window.pid)
                .filter(|pid| asked.insert(*pid));
            pids.map(Handle::application)
                .find(|application| application.flag("AXFrontmost") == Some(true))
        });
    application?.one("AXFocusedWindow")?.window_number()
}

/// In the mode that assistive tools turn on, a program animates each change, and the next one cuts it short.
fn place(application: &Handle, window: &Handle, bounds: Rect) {
    const MODE: &str = "AXEnhancedUserInterface";
    let is_on = application.flag(MODE) == Some(true);
    if is_on {
        application.set_flag(MODE, false);
    }
    window.set_bounds(bounds);
    if is_on {
        application.set_flag(MODE, true);
    }
}

pub fn handle_of(window: &Window) -> Result<Handle> {
    let mut handles = handles_of(window.pid);
    handles.remove(&window.id).or_else(|| find_sheet(handles.into_values().collect(), window.id)).ok_or_else(|| {
        failure!(
            Unavailable,
            "window {} is on another Space, or its program is busy or does not describe it. app_launch brings a \
             program forward.",
            window.id
        )
    })
}

/// A sheet, such as a Save dialog, is a window to the window server, but a child of one to the Accessibility API.
fn find_sheet(mut parents: Vec<Handle>, id: WindowId) -> Option<Handle> {
    for _ in 0..MAX_NESTED_SHEETS {
        let children = parents
            .iter()
            .flat_map(|parent| parent.many("AXChildren", MAX_CHILDREN));
        let sheets: Vec<Handle> = children
            .filter(|child| child.text("AXRole").as_deref() == Some("AXSheet"))
            .collect();
        if let Some(sheet) = sheets
            .iter()
            .find(|sheet| sheet.window_number() == Some(id))
        {
            return Some(sheet.clone());
        }
        parents = sheets;
    }
    None
}

fn handles_of(pid: Option<Pid>) -> HashMap<WindowId, Handle> {
    let handles = pid
        .map(|pid| Handle::application(pid).many("AXWindows", 1000))
        .unwrap_or_default();
    handles
        .into_iter()
        .filter_map(|handle| Some((handle.window_number()?, handle)))
        .collect()
}

/// Background services own windows too, and may never answer the Accessibility API.
fn is_in_dock(pid: Pid) -> bool {
    let running = NSRunningApplication::runningApplicationWithProcessIdentifier(pid.cast_signed());
    running.is_some_and(|application| {
        application.activationPolicy() == NSApplicationActivationPolicy::Regular
    })
}

fn list(which: CGWindowListOption, state: WindowState) -> Vec<Window> {
    let Some(records) =
        CGWindowListCopyWindowInfo(which | CGWindowListOption::ExcludeDesktopElements, 0)
    else {
        return Vec::new();
    };
    // SAFETY: the list holds dictionaries whose keys are strings.
    unsafe { records.cast_unchecked::<Record>() }
        .iter()
        .filter_map(|record| describe(&record, state))
        .collect()
}

/// Nothing for the menu bar, the Dock and the like, which lie in other layers.
fn describe(record: &Record, state: WindowState) -> Option<Window> {
    let number = |record: &Record, key: &str| {
        record
            .get(&CFString::from_str(key))?
            .downcast::<CFNumber>()
            .ok()?
            .as_f64()
    };
    let text = |key: &str| {
        Some(
            record
                .get(&CFString::from_str(key))?
                .downcast::<CFString>()
                .ok()?
                .to_string(),
        )
    };
    number(record, "kCGWindowLayer").filter(|layer| (0.0..20.0).contains(layer))?;
    // A wholly transparent window is listed as on screen, and would seem to cover those behind it.
    if state == WindowState::Normal && number(record, "kCGWindowAlpha") == Some(0.0) {
        return None;
    }
    let bounds = record
        .get(&CFString::from_str("kCGWindowBounds"))?
        .downcast::<CFDictionary>()
        .ok()?;
    // SAFETY: the keys of a rectangle are strings.
    let side =
        |key: &str| number(unsafe { bounds.cast_unchecked() }, key).map(|points| points as i32);
    Some(Window {
        id: WindowId(number(record, "kCGWindowNumber")? as u64),
        title: text("kCGWindowName").unwrap_or_default(),
        app: text("kCGWindowOwnerName").unwrap_or_default(),
        pid: number(record, "kCGWindowOwnerPID").map(|pid| pid as Pid),
        bounds: Rect {
            x: side("X")?,
            y: side("Y")?,
            width: side("Width")?,
            height: side("Height")?,
        },
        state,
        is_focused: false,
    })
}
