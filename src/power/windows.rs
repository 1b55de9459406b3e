//! Idle sleep on Windows.

use std::io;
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::time::Duration;

use windows_sys::Win32::Foundation::INVALID_HANDLE_VALUE;
use windows_sys::Win32::System::Power::{
    PowerCreateRequest, PowerRequestSystemRequired, PowerSetRequest,
};
use windows_sys::Win32::System::Threading::{
    POWER_REQUEST_CONTEXT_SIMPLE_STRING, REASON_CONTEXT, REASON_CONTEXT_0,
};

use super::query::query;
use super::sleep_control::{IdleSleep, SleepControl};

/// Power management by power requests and `powercfg`.
pub struct Power;

impl SleepControl for Power {
    async fn hold() -> String {
        match request_to_stay_awake() {
            Ok(_request) => std::future::pending().await,
            Err(error) => error.to_string(),
        }
    }

    /// For when the computer is plugged in.
    async fn idle_sleep() -> Option<IdleSleep> {
        let arguments = ["/query", "SCHEME_CURRENT", "SUB_SLEEP", "STANDBYIDLE"];
        let setting = query("powercfg", &arguments).await?;
        parse(&setting)
    }
}

/// The request ends when its handle is closed.
#[allow(unsafe_code)]
fn request_to_stay_awake() -> io::Result<OwnedHandle> {
    let mut reason: Vec<u16> = "Longarm: a chat is at work\0".encode_utf16().collect();
    let context = REASON_CONTEXT {
        Version: 0,
        Flags: POWER_REQUEST_CONTEXT_SIMPLE_STRING,
        Reason: REASON_CONTEXT_0 {
            SimpleReasonString: reason.as_mut_ptr(),
        },
    };
    // SAFETY: the reason ends with a NUL and is copied, and a handle that is valid is this
    // function's to own.
    unsafe {
        let handle = PowerCreateRequest(&raw const context);
        if handle == INVALID_HANDLE_VALUE || handle.is_null() {
            return Err(io::Error::last_os_error());
        }
        let request = OwnedHandle::from_raw_handle(handle);
        match PowerSetRequest(request.as_raw_handle(), PowerRequestSystemRequired) {
            0 => Err(io::Error::last_os_error()),
            _ => Ok(request),
        }
    }
}

/// The words are in the system's language. The last two numbers are for mains and for battery.
fn parse(setting: &str) -> Option<IdleSleep> {
    let on_mains = setting
        .split_whitespace()
        .filter_map(|word| word.strip_prefix("0x"))
        .nth_back(1)?;
    let seconds = u64::from_str_radix(on_mains, 16).ok()?;
    if seconds == 0 {
        return None;
    }
    Some(IdleSleep {
        after: Duration::from_secs(seconds),
        remedy: "Run `powercfg /change standby-timeout-ac 0`",
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_timer_on_mains_is_read_in_any_language() {
        let timer = |mains: &str| {
            parse(&format!(
                "Maximum: 0xffffffff\r\nWechselstrom: {mains}\r\nGleichstrom: 0x00000384\r\n"
            ))
        };
        assert_eq!(
            timer("0x00000708").unwrap().after,
            Duration::from_secs(1800)
        );
        assert_eq!(timer("0x00000000"), None);
    }
}
