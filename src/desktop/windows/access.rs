//! Checks for the cases in which Windows reports no error, but gives a black capture, drops input
//! or keeps a caller waiting.

use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};

use windows_sys::Win32::Foundation::{ERROR_TIMEOUT, GetLastError, HWND};
use windows_sys::Win32::Security::{GetTokenInformation, TOKEN_QUERY, TokenElevation};
use windows_sys::Win32::System::RemoteDesktop::{
    ProcessIdToSessionId, WTS_CURRENT_SERVER_HANDLE, WTS_CURRENT_SESSION, WTS_SESSIONSTATE_LOCK,
    WTSDisconnected, WTSFreeMemory, WTSINFOEX_LEVEL1_W, WTSINFOEXW, WTSQuerySessionInformationW,
    WTSSessionInfoEx,
};
use windows_sys::Win32::System::StationsAndDesktops::{
    CloseDesktop, DESKTOP_SWITCHDESKTOP, OpenInputDesktop,
};
use windows_sys::Win32::System::Threading::OpenProcessToken;
use windows_sys::Win32::UI::WindowsAndMessaging::{SMTO_NORMAL, SendMessageTimeoutW, WM_NULL};

use super::windows;
use crate::failure::{Result, fail};
use crate::process::Pid;

/// Fails in session 0, where services run and there is no desktop.
pub fn check_session() -> Result<()> {
    let mut session = 0;
    // SAFETY: writes one number.
    let is_known = unsafe { ProcessIdToSessionId(std::process::id(), &raw mut session) } != 0;
    if is_known && session == 0 {
        fail!(
            Unavailable,
            "Longarm runs outside any desktop, as it does over ssh. The owner can sign in to \
             Windows and start it there, or run `longarm service install`."
        );
    }
    Ok(())
}

/// Fails unless the owner's ordinary desktop is on a display, and takes input.
pub fn check_unlocked() -> Result<()> {
    if let Some(session) = session_state() {
        if session.SessionState == WTSDisconnected {
            fail!(
                Unavailable,
                "this Windows session is disconnected, as it is once Remote Desktop closes, so it \
                 has no display. The owner must connect again, or sign in at the computer."
            );
        }
        // The lock screen's picture is on the ordinary desktop, so the next check would miss it.
        if session.SessionFlags.cast_unsigned() == WTS_SESSIONSTATE_LOCK {
            fail!(Unavailable, "Windows is locked. The owner must unlock it.");
        }
    }
    // SAFETY: takes numbers only, and the handle is closed once.
    let is_open = unsafe {
        let desktop = OpenInputDesktop(0, 0, DESKTOP_SWITCHDESKTOP);
        !desktop.is_null() && CloseDesktop(desktop) != 0
    };
    if !is_open {
        fail!(
            Unavailable,
            "Windows is locked, or shows an administrator's prompt. The owner must unlock it or \
             answer the prompt."
        );
    }
    Ok(())
}

/// Fails if the window's program runs as administrator, and Longarm does not.
pub fn check_not_elevated(window: HWND) -> Result<()> {
    if windows::pid(window).is_some_and(is_elevated) && !is_elevated(std::process::id()) {
        fail!(
            PermissionDenied,
            "that window's program runs as administrator, and Windows drops input to it. The owner \
             can start that program without elevation."
        );
    }
    Ok(())
}

/// Fails if the window's program hangs.
pub fn check_responding(window: HWND) -> Result<()> {
    const TIMEOUT_MS: u32 = 2000;
    // SAFETY: the message carries nothing, and the only pointer may be null.
    let has_timed_out = unsafe {
        SendMessageTimeoutW(
            window,
            WM_NULL,
            0,
            0,
            SMTO_NORMAL,
            TIMEOUT_MS,
            std::ptr::null_mut(),
        ) == 0
            && GetLastError() == ERROR_TIMEOUT
    };
    if has_timed_out {
        fail!(
            Timeout,
            "that window's program is not responding. Wait and try again, or use screen_capture."
        );
    }
    Ok(())
}

fn session_state() -> Option<WTSINFOEX_LEVEL1_W> {
    let mut buffer = std::ptr::null_mut();
    let mut size = 0;
    // SAFETY: writes one pointer and one number.
    let is_read = unsafe {
        WTSQuerySessionInformationW(
            WTS_CURRENT_SERVER_HANDLE,
            WTS_CURRENT_SESSION,
            WTSSessionInfoEx,
            &raw mut buffer,
            &raw mut size,
        ) != 0
    };
    if !is_read {
        return None;
    }
    let is_whole = size as usize >= size_of::<WTSINFOEXW>();
    // SAFETY: the buffer is read only if it is large enough, and is then freed once. The union has
    // one member.
    unsafe {
        let answer = is_whole.then(|| buffer.cast::<WTSINFOEXW>().read_unaligned());
        WTSFreeMemory(buffer.cast());
        answer
            .filter(|answer| answer.Level == 1)
            .map(|answer| answer.Data.WTSInfoExLevel1)
    }
}

fn is_elevated(pid: Pid) -> bool {
    let Some(process) = windows::open_process(pid) else {
        return false;
    };
    let mut token = std::ptr::null_mut();
    let mut elevation = 0_u32;
    let mut size = 0;
    // SAFETY: the token is used only if it was opened, and TOKEN_ELEVATION is one 32-bit number.
    unsafe {
        if OpenProcessToken(process.as_raw_handle(), TOKEN_QUERY, &raw mut token) != 0 {
            let token = OwnedHandle::from_raw_handle(token);
            GetTokenInformation(
                token.as_raw_handle(),
                TokenElevation,
                (&raw mut elevation).cast(),
                4,
                &raw mut size,
            );
        }
    }
    elevation != 0
}
