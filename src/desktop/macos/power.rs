//! Waking the displays. An unattended Mac turns them off, and then lists none and draws nothing.

use std::time::Duration;

use objc2_core_foundation::CFString;
use objc2_core_graphics::{CGDisplayIsAsleep, CGMainDisplayID};

use super::Screen;
use crate::desktop::comes_true;
use crate::failure::Result;

const PATIENCE: Duration = Duration::from_secs(2);
const LOCAL_USER: u32 = 0;

#[link(name = "IOKit", kind = "framework")]
unsafe extern "C" {
    fn IOPMAssertionDeclareUserActivity(name: &CFString, user: u32, assertion: &mut u32) -> i32;
}

impl Screen {
    /// As a touch of the mouse would. A locked screen stays locked, and is an error.
    pub fn wake(&self) -> Result<()> {
        let is_awake = || !CGDisplayIsAsleep(CGMainDisplayID());
        // Once for a job, since a display that cannot wake would hold up every step.
        if is_awake() || self.has_tried_waking.replace(true) {
            return Ok(());
        }
        self.check_unlocked()?;
        // SAFETY: writes one number. The assertion lapses by itself, at the owner's time for display sleep.
        unsafe {
            IOPMAssertionDeclareUserActivity(&CFString::from_str("Longarm"), LOCAL_USER, &mut 0)
        };
        comes_true(PATIENCE, || Ok(is_awake()))?;
        self.check_unlocked()
    }
}
