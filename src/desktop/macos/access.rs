//! Checks of the login session, the lock screen, and the two permissions that the owner grants.

use objc2_application_services::{AXIsProcessTrusted, AXIsProcessTrustedWithOptions};
use objc2_core_foundation::{CFBoolean, CFDictionary, CFRetained, CFString, CFType};
use objc2_core_graphics::{
    CGPreflightScreenCaptureAccess, CGRequestScreenCaptureAccess, CGSessionCopyCurrentDictionary,
};

use crate::failure::{Failure, Result, fail, failure};

const SCREEN_RECORDING: &str = "Screen Recording";
const ACCESSIBILITY: &str = "Accessibility";

/// Fails outside a desktop's login session.
pub fn check_session() -> Result<()> {
    session()?;
    Ok(())
}

/// Asked afresh each time, or the rest of a batch would go into the lock screen's password field.
pub fn check_unlocked() -> Result<()> {
    let session = session()?;
    // SAFETY: the session's keys are strings.
    let session = unsafe { session.cast_unchecked::<CFString, CFType>() };
    let locked = session.get(&CFString::from_str("CGSSessionScreenIsLocked"));
    if locked.is_some() {
        fail!(
            Unavailable,
            "the screen is locked. The owner must unlock it."
        );
    }
    Ok(())
}

/// Without this permission, macOS would capture only the wallpaper. Asking for it prompts the
/// owner, and puts Longarm on the list in System Settings.
pub fn require_screen_recording() -> Result<()> {
    check_unlocked()?;
    if CGPreflightScreenCaptureAccess() || CGRequestScreenCaptureAccess() {
        return Ok(());
    }
    Err(not_granted(SCREEN_RECORDING))
}

/// Without this permission, macOS would drop input and report nothing. Asking prompts the owner.
pub fn require_accessibility() -> Result<()> {
    check_unlocked()?;
    let prompt = CFString::from_str("AXTrustedCheckOptionPrompt");
    let options = CFDictionary::from_slices(&[&*prompt], &[CFBoolean::new(true)]);
    // SAFETY: the one option is a boolean, as it must be.
    if unsafe { AXIsProcessTrustedWithOptions(Some(options.as_opaque())) } {
        return Ok(());
    }
    Err(not_granted(ACCESSIBILITY))
}

/// What the checks above would refuse, found without prompting the owner.
pub fn missing() -> Vec<Failure> {
    let mut missing = Vec::new();
    if let Err(locked) = check_unlocked() {
        missing.push(locked);
    }
    if !CGPreflightScreenCaptureAccess() {
        missing.push(not_granted(SCREEN_RECORDING));
    }
    // SAFETY: takes no arguments.
    if !unsafe { AXIsProcessTrusted() } {
        missing.push(not_granted(ACCESSIBILITY));
    }
    missing
}

fn session() -> Result<CFRetained<CFDictionary>> {
    CGSessionCopyCurrentDictionary().ok_or_else(|| {
        failure!(
            Unavailable,
            "Longarm runs outside any desktop, as it does over ssh. The owner can sign in to \
             macOS and start it there, or run `longarm service install`."
        )
    })
}

fn not_granted(permission: &str) -> Failure {
    failure!(
        Unavailable,
        "macOS has not granted {permission}. The owner can turn it on in System Settings > \
         Privacy & Security > {permission}, for longarm or the terminal that started it, then run \
         `longarm restart`."
    )
}
