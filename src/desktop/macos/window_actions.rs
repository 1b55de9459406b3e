//! Acting on windows, through the Accessibility API.

use objc2_app_kit::NSRunningApplication;

use super::handle::ElementHandle;
use super::windows;
use crate::desktop::geometry::Rect;
use crate::desktop::window::{Window, WindowAction};
use crate::failure::Result;

/// The mode that assistive tools turn on.
const ENHANCED_MODE: &str = "AXEnhancedUserInterface";

pub fn request(window: &Window, action: WindowAction) -> Result<()> {
    let handle = windows::handle_of(window)?;
    // A window without a process has no handle either.
    let pid = window.pid.unwrap_or_default();
    let application = ElementHandle::application(pid);
    match action {
        WindowAction::Focus => {
            handle.set_flag("AXMinimized", false);
            // A program that comes forward gives the focus to its main window.
            handle.set_flag("AXMain", true);
            handle.perform("AXRaise");
            application.set_flag("AXFrontmost", true);
        }
        WindowAction::Minimize => handle.set_flag("AXMinimized", true),
        WindowAction::Maximize => handle.set_flag("AXFullScreen", true),
        WindowAction::Restore => {
            application.set_flag("AXHidden", false);
            handle.set_flag("AXMinimized", false);
            handle.set_flag("AXFullScreen", false);
        }
        WindowAction::Close => {
            if let Some(button) = handle.element("AXCloseButton") {
                button.perform("AXPress");
            }
        }
        WindowAction::SetBounds(bounds) => set_bounds(&application, &handle, bounds),
        WindowAction::Quit => {
            let running =
                NSRunningApplication::runningApplicationWithProcessIdentifier(pid.cast_signed());
            if let Some(running) = running {
                running.terminate();
            }
        }
    }
    Ok(())
}

/// In the enhanced mode a program animates each change, and the next one cuts it short.
fn set_bounds(application: &ElementHandle, window: &ElementHandle, bounds: Rect) {
    let is_enhanced = application.is_set(ENHANCED_MODE);
    if is_enhanced {
        application.set_flag(ENHANCED_MODE, false);
    }
    window.set_bounds(bounds);
    if is_enhanced {
        application.set_flag(ENHANCED_MODE, true);
    }
}
