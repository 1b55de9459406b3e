//! The desktop on Windows.

#![allow(unsafe_code)]

mod access;
mod app_paths;
mod frames;
mod tree;

use std::os::windows::io::FromRawHandle;
use std::os::windows::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use enigo::Enigo;
use windows_sys::Win32::Foundation::POINT;
use windows_sys::Win32::System::Threading::{CREATE_NEW_CONSOLE, CREATE_NO_WINDOW};
use windows_sys::Win32::UI::HiDpi::{
    DPI_AWARENESS_CONTEXT_PER_MONITOR_AWARE_V2, SetProcessDpiAwarenessContext,
    SetThreadDpiAwarenessContext,
};
use windows_sys::Win32::UI::Input::KeyboardAndMouse::{
    GetKeyboardLayout, MOUSEEVENTF_MOVE, VK_APPS, VK_F1, VK_INSERT, VK_SNAPSHOT, VkKeyScanExW,
    mouse_event,
};
use windows_sys::Win32::UI::WindowsAndMessaging::{
    GetForegroundWindow, GetSystemMetrics, GetWindowThreadProcessId, SM_SWAPBUTTON, SetCursorPos,
    WindowFromPoint,
};

pub use self::tree::{Handle, Tree};
use super::geometry::Point;
use super::input::Button;
use super::keys::Key;
pub use super::portable::{CHANNEL_ORDER, Input};
use crate::failure::{Failure, Result};

pub const BLANK_ADVICE: &str = "The display may be off, a Remote Desktop window may be minimised, or the program may forbid captures.";
pub const SCROLL_UNITS_PER_NOTCH: i32 = 1;

pub struct Screen(());

impl Screen {
    pub fn open() -> Result<Self> {
        // Coordinates must be real pixels on every display. UI Automation needs that of the whole process, whose
        // setting cannot be changed once it is made, so this thread gets its own too.
        // SAFETY: both take a constant.
        unsafe {
            SetProcessDpiAwarenessContext(DPI_AWARENESS_CONTEXT_PER_MONITOR_AWARE_V2);
            SetThreadDpiAwarenessContext(DPI_AWARENESS_CONTEXT_PER_MONITOR_AWARE_V2);
        }
        access::check_session().map(Self)
    }

    pub fn lacks(&self) -> Vec<Failure> {
        Vec::from_iter(self.may_capture().and_then(|()| self.may_type()).err())
    }

    pub fn may_capture(&self) -> Result<()> {
        access::check_unlocked()
    }

    pub fn may_send_input(&self) -> Result<()> {
        access::check_unlocked()
    }

    pub fn may_type(&self) -> Result<()> {
        // SAFETY: takes no arguments.
        access::check_not_elevated(unsafe { GetForegroundWindow() })
    }

    /// enigo reaches the main display only.
    pub fn move_pointer(&self, _enigo: &mut Enigo, Point { x, y }: Point) -> Result<()> {
        // SAFETY: takes numbers only.
        access::check_not_elevated(unsafe { WindowFromPoint(POINT { x, y }) })?;
        // SAFETY: both take numbers only. The caller checks where the pointer ends up.
        unsafe {
            SetCursorPos(x, y);
            // Some programs notice only a move that comes as input.
            mouse_event(MOUSEEVENTF_MOVE, 0, 0, 0, 0);
        }
        Ok(())
    }
}

/// Input names the buttons by their places, and the owner may have swapped what they do.
pub fn physical_button(button: Button) -> Button {
    // SAFETY: takes a constant.
    let are_swapped = unsafe { GetSystemMetrics(SM_SWAPBUTTON) } != 0;
    match button {
        Button::Left if are_swapped => Button::Right,
        Button::Right if are_swapped => Button::Left,
        other => other,
    }
}

/// The pause that the focused program needs after each character. Windows 11's Notepad garbles faster text.
pub fn typing_pause() -> Option<Duration> {
    // SAFETY: takes no arguments.
    let focused = unsafe { GetForegroundWindow() };
    (frames::class_name(focused) == "Notepad").then_some(Duration::from_millis(20))
}

/// The virtual key, and whether it needs Shift. Letters and digits have the same ones under every layout.
pub fn key_code(key: Key) -> Option<(u16, bool)> {
    let plain = |code: u16| Some((code, false));
    match key {
        Key::Insert => plain(VK_INSERT),
        Key::Menu => plain(VK_APPS),
        Key::PrintScreen => plain(VK_SNAPSHOT),
        Key::Function(number) => plain(VK_F1 + u16::from(number) - 1),
        Key::Character(character) if character.is_ascii_alphanumeric() => {
            plain(character.to_ascii_uppercase() as u16)
        }
        Key::Character(character) => {
            let unit = u16::try_from(character).ok()?;
            // SAFETY: the only pointer may be null.
            let found = unsafe {
                let thread = GetWindowThreadProcessId(GetForegroundWindow(), std::ptr::null_mut());
                VkKeyScanExW(unit, GetKeyboardLayout(thread))
            };
            let [code, modifiers] = found.to_le_bytes();
            (modifiers <= 1).then_some((code.into(), modifiers == 1))
        }
        _ => None,
    }
}

/// A program that is installed, though not on PATH.
pub fn application(name: &Path, _is_visible: bool) -> Option<(PathBuf, Vec<String>)> {
    Some((app_paths::find(name)?, Vec::new()))
}

pub fn set_apart(command: &mut Command, is_visible: bool) {
    command.creation_flags(if is_visible {
        CREATE_NEW_CONSOLE
    } else {
        CREATE_NO_WINDOW
    });
    if is_visible {
        // A program uses its new console only if it is handed no streams. Given NUL, cmd would end at once.
        // SAFETY: the standard library takes a null handle as no stream, and closing one does nothing.
        let absent = || unsafe { Stdio::from_raw_handle(std::ptr::null_mut()) };
        command.stdin(absent()).stdout(absent()).stderr(absent());
    }
}
