//! Waking the displays. An unattended Mac turns them off, and then lists none and draws nothing.

use std::cell::Cell;
use std::time::Duration;

use objc2_core_foundation::CFString;
use objc2_core_graphics::{CGDisplayIsAsleep, CGMainDisplayID};

use super::access;
use crate::desktop::wait::wait_until;
use crate::failure::Result;

const TIMEOUT: Duration = Duration::from_secs(2);
const LOCAL_USER: u32 = 0;

#[link(name = "IOKit", kind = "framework")]
unsafe extern "C" {
    fn IOPMAssertionDeclareUserActivity(name: &CFString, user: u32, assertion: &mut u32) -> i32;
}

/// Wakes the displays at most once for a job, since one that cannot wake would hold up every step.
#[derive(Default)]
pub struct DisplayWaker {
    has_tried: Cell<bool>,
}

impl DisplayWaker {
    /// Acts as a touch of the mouse would. A locked screen stays locked, and is an error.
    pub fn wake(&self) -> Result<()> {
        if is_awake() || self.has_tried.get() {
            return Ok(());
        }
        self.has_tried.set(true);
        access::check_unlocked()?;
        let name = CFString::from_str("Longarm");
        // It lapses by itself, at the owner's time for display sleep.
        let mut assertion = 0;
        // SAFETY: writes one number.
        unsafe { IOPMAssertionDeclareUserActivity(&name, LOCAL_USER, &mut assertion) };
        wait_until(TIMEOUT, || Ok(is_awake()))?;
        access::check_unlocked()
    }
}

fn is_awake() -> bool {
    !CGDisplayIsAsleep(CGMainDisplayID())
}
