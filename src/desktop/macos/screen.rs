//! The screen on macOS, and the way to everything else.

use image::RgbaImage;
use jpeg_encoder::ColorType;

use super::input::Quirks;
use super::pool::AutoreleasePool;
use super::power::DisplayWaker;
use super::tree::Tree;
use super::{access, window_actions, windows};
use crate::desktop::backend::{InputBackend, ScreenBackend};
use crate::desktop::geometry::{Display, Rect};
use crate::desktop::portable::{self, EnigoInput};
use crate::desktop::window::{Window, WindowAction};
use crate::failure::{Failure, Result};

/// One job's use of the macOS desktop.
pub struct Screen {
    quirks: Quirks,
    waker: DisplayWaker,
    _pool: AutoreleasePool,
}

impl Screen {
    /// Connects to the desktop, and fails if there is none.
    pub fn open() -> Result<Self> {
        access::check_session()?;
        Ok(Self {
            quirks: Quirks::default(),
            waker: DisplayWaker::default(),
            _pool: AutoreleasePool::open(),
        })
    }

    /// Input, accessibility trees and window actions all need a display that is awake, and the
    /// Accessibility permission.
    fn prepare_to_control(&self) -> Result<()> {
        self.waker.wake()?;
        access::require_accessibility()
    }
}

impl ScreenBackend for Screen {
    const CHANNEL_ORDER: ColorType = ColorType::Rgba;
    const BLANK_ADVICE: &'static str =
        "The display may be asleep, or the program may forbid captures.";

    type Tree = Tree;

    fn open_input(&self) -> Result<impl InputBackend> {
        self.prepare_to_control()?;
        EnigoInput::open(&self.quirks)
    }

    fn open_tree(&self) -> Result<Tree> {
        self.prepare_to_control()?;
        Ok(Tree)
    }

    fn missing_access(&self) -> Vec<Failure> {
        access::missing()
    }

    fn request_access(&self) {
        // Each check shows its prompt. `missing_access` says what is then still refused.
        drop(access::require_screen_recording());
        drop(self.prepare_to_control());
    }

    fn displays(&self) -> Result<Vec<Display>> {
        self.waker.wake()?;
        portable::displays(Self::BLANK_ADVICE)
    }

    fn grab(&self, display: &Display, area: Rect) -> Result<RgbaImage> {
        access::require_screen_recording()?;
        portable::grab(display, area, Self::BLANK_ADVICE)
    }

    fn windows(&self) -> Result<Vec<Window>> {
        Ok(windows::list())
    }

    fn request_action(&self, window: &Window, action: WindowAction) -> Result<()> {
        self.prepare_to_control()?;
        window_actions::request(window, action)
    }
}
