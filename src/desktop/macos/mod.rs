//! The desktop on macOS.

#![allow(unsafe_code)]

mod element;
mod frames;
mod layout;
mod pages;
mod pool;
mod power;
mod tree;
mod typing;

use std::cell::{Cell, OnceCell};
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use enigo::{Coordinate, Enigo, Mouse};
use objc2_application_services::{AXIsProcessTrusted, AXIsProcessTrustedWithOptions};
use objc2_core_foundation::{CFBoolean, CFDictionary, CFRetained, CFString, CFType};
use objc2_core_graphics::{
    CGPreflightScreenCaptureAccess, CGRequestScreenCaptureAccess, CGSessionCopyCurrentDictionary,
};

use self::layout::Layout;
pub use self::layout::print_layout;
use self::pool::Pool;
pub use self::tree::{Handle, Tree};
pub use self::typing::type_run;
use super::geometry::Point;
pub use super::portable::{CHANNEL_ORDER, Input};
use crate::failure::{Failure, Result, fail, failure};

pub const BLANK_ADVICE: &str = "The display may be asleep, or the program may forbid captures.";
/// enigo scrolls by lines here.
pub const SCROLL_UNITS_PER_NOTCH: i32 = 3;

pub struct Screen {
    layout: OnceCell<io::Result<Layout>>,
    has_tried_waking: Cell<bool>,
    _pool: Pool,
}

impl Screen {
    pub fn open() -> Result<Self> {
        session().map(|_| Self {
            layout: OnceCell::new(),
            has_tried_waking: Cell::new(false),
            _pool: Pool::open(),
        })
    }

    pub fn lacks(&self) -> Vec<Failure> {
        let capture = (!CGPreflightScreenCaptureAccess()).then(|| lack("Screen Recording"));
        // SAFETY: takes no arguments.
        let input = (!unsafe { AXIsProcessTrusted() }).then(|| lack("Accessibility"));
        [self.check_unlocked().err(), capture, input]
            .into_iter()
            .flatten()
            .collect()
    }

    /// Without the permission, macOS would capture only the wallpaper. Asking puts Longarm on the list to be ticked.
    pub fn may_capture(&self) -> Result<()> {
        self.check_unlocked()?;
        if CGPreflightScreenCaptureAccess() || CGRequestScreenCaptureAccess() {
            Ok(())
        } else {
            Err(lack("Screen Recording"))
        }
    }

    /// Without the permission, macOS would drop input and report nothing.
    pub fn may_send_input(&self) -> Result<()> {
        self.wake()?;
        self.check_unlocked()?;
        let prompt = CFString::from_str("AXTrustedCheckOptionPrompt");
        let options = CFDictionary::from_slices(&[&*prompt], &[CFBoolean::new(true)]);
        // SAFETY: the one option is a boolean, as it must be.
        if unsafe { AXIsProcessTrustedWithOptions(Some(options.as_opaque())) } {
            Ok(())
        } else {
            Err(lack("Accessibility"))
        }
    }

    /// The one permission covers every program.
    pub fn may_type(&self) -> Result<()> {
        self.check_unlocked()
    }

    /// A drag follows the distance that each event states, and enigo states it backwards for an absolute move.
    pub fn move_pointer(&self, enigo: &mut Enigo, point: Point) -> Result<()> {
        let (x, y) = enigo.location()?;
        Ok(enigo.move_mouse(point.x - x, point.y - y, Coordinate::Rel)?)
    }

    /// Asked afresh each time, since the rest of a batch would go into the lock screen's password field.
    fn check_unlocked(&self) -> Result<()> {
        let session = session()?;
        // SAFETY: the session's keys are strings.
        let session = unsafe { session.cast_unchecked::<CFString, CFType>() };
        if session
            .get(&CFString::from_str("CGSSessionScreenIsLocked"))
            .is_some()
        {
            fail!(
                Unavailable,
                "the screen is locked. The owner must unlock it."
            );
        }
        Ok(())
    }
}

fn session() -> Result<CFRetained<CFDictionary>> {
    CGSessionCopyCurrentDictionary().ok_or_else(|| {
        failure!(
            Unavailable,
            "Longarm runs outside any desktop, as it does over ssh. The owner can sign in to macOS and start it \
             there, or run `longarm service install`."
        )
    })
}

fn lack(permission: &str) -> Failure {
    failure!(
        Unavailable,
        "macOS has not granted {permission}. The owner can turn it on in System Settings > Privacy & Security > \
         {permission}, for longarm or the terminal that started it, then run `longarm restart`."
    )
}

/// `open` finds an application by its name, and fails if there is none.
pub fn application(name: &Path, is_visible: bool) -> Option<(PathBuf, Vec<String>)> {
    let words = [
        if is_visible { "-a" } else { "-gja" },
        name.to_str()?,
        "--args",
    ];
    Some(("/usr/bin/open".into(), words.map(str::to_owned).into()))
}

pub fn set_apart(command: &mut Command, _is_visible: bool) {
    crate::process::detach(command);
}
