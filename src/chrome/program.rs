//! Finding Chrome.

use std::path::{Path, PathBuf};

use crate::failure::{Result, failure};

const NAMES: [&str; 6] = [
    "google-chrome",
    "google-chrome-stable",
    "chromium",
    "chromium-browser",
    "chrome",
    "microsoft-edge",
];

/// The program that the owner chose, or else the first on PATH or in the usual places.
pub fn find_program(chosen: Option<&Path>) -> Result<PathBuf> {
    let advice = "The owner can install Google Chrome or Chromium (on Debian, `apt install chromium`), or name its \
                  program in LONGARM_CHROME.";
    match chosen {
        Some(program) => which::which(program).map_err(|_| {
            failure!(
                Unavailable,
                "there is no Chrome at {}. {advice}",
                program.display()
            )
        }),
        None => (NAMES
            .into_iter()
            .map(PathBuf::from)
            .chain(super::platform::usual_places()))
        .find_map(|program| which::which(program).ok())
        .ok_or_else(|| failure!(Unavailable, "Chrome is not installed. {advice}")),
    }
}
