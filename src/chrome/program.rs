//! Finding Chrome.

use std::path::{Path, PathBuf};

use super::platform::Native;
use super::system::System;
use crate::failure::{Result, failure};
use crate::process::trusted_program;

const NAMES: [&str; 6] = [
    "google-chrome",
    "google-chrome-stable",
    "chromium",
    "chromium-browser",
    "chrome",
    "microsoft-edge",
];
const ADVICE: &str = "The owner can install Google Chrome or Chromium (on Debian, `apt install \
                      chromium`), or name its program in LONGARM_CHROME.";

/// The program that the owner chose, or else the first on PATH or where installers put it.
pub fn find_program(chosen: Option<&Path>) -> Result<PathBuf> {
    if let Some(program) = chosen {
        let shown = program.display();
        // A bare name must not lead to a folder on PATH that commands can write.
        let found = if program.components().count() == 1 {
            trusted_program(program).ok()
        } else {
            which::which(program).ok()
        };
        return found
            .ok_or_else(|| failure!(Unavailable, "there is no Chrome at {shown}. {ADVICE}"));
    }
    let on_path = NAMES.into_iter().map(PathBuf::from);
    on_path
        .chain(Native::usual_programs())
        .find_map(|program| trusted_program(program).ok())
        .ok_or_else(|| failure!(Unavailable, "Chrome is not installed. {ADVICE}"))
}
