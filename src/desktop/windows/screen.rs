//! The screen on Windows, and the way to everything else.

use image::RgbaImage;
use jpeg_encoder::ColorType;
use windows_sys::Win32::UI::HiDpi::{
    DPI_AWARENESS_CONTEXT_PER_MONITOR_AWARE_V2, SetProcessDpiAwarenessContext,
    SetThreadDpiAwarenessContext,
};

use super::input::Quirks;
use super::tree::Tree;
use super::{access, window_actions, windows};
use crate::desktop::backend::{InputBackend, ScreenBackend};
use crate::desktop::geometry::{Display, Rect};
use crate::desktop::portable::{self, EnigoInput, InputQuirks};
use crate::desktop::window::{Window, WindowAction};
use crate::failure::{Failure, Result};

/// One job's use of the Windows desktop.
pub struct Screen {
    quirks: Quirks,
}

impl Screen {
    /// Connects to the desktop, and fails if there is none.
    pub fn open() -> Result<Self> {
        // Coordinates must be real pixels on every display. UI Automation needs that of the whole
        // process, whose setting cannot be changed once it is made, so this thread gets one too.
        // SAFETY: both take a constant.
        unsafe {
            SetProcessDpiAwarenessContext(DPI_AWARENESS_CONTEXT_PER_MONITOR_AWARE_V2);
            SetThreadDpiAwarenessContext(DPI_AWARENESS_CONTEXT_PER_MONITOR_AWARE_V2);
        }
        access::check_session()?;
        Ok(Self { quirks: Quirks })
    }
}

impl ScreenBackend for Screen {
    const CHANNEL_ORDER: ColorType = ColorType::Rgba;
    const BLANK_ADVICE: &'static str = "The display may be off, a Remote Desktop window may be \
                                        minimised, or the program may forbid captures.";

    type Tree = Tree;

    fn open_input(&self) -> Result<impl InputBackend> {
        access::check_unlocked()?;
        EnigoInput::open(&self.quirks)
    }

    fn open_tree(&self) -> Result<Tree> {
        Tree::open()
    }

    fn missing_access(&self) -> Vec<Failure> {
        match access::check_unlocked().and_then(|()| self.quirks.check_can_type()) {
            Ok(()) => Vec::new(),
            Err(failure) => vec![failure],
        }
    }

    fn displays(&self) -> Result<Vec<Display>> {
        portable::displays(Self::BLANK_ADVICE)
    }

    fn grab(&self, display: &Display, area: Rect) -> Result<RgbaImage> {
        access::check_unlocked()?;
        portable::grab(display, area, Self::BLANK_ADVICE)
    }

    fn windows(&self) -> Result<Vec<Window>> {
        Ok(windows::list())
    }

    fn request_action(&self, window: &Window, action: WindowAction) -> Result<()> {
        window_actions::request(window, action)
    }
}
