//! Capturing what the displays show, once it has been drawn.

use std::thread::sleep;
use std::time::{Duration, Instant};

use super::backend::ScreenBackend;
use super::geometry::Rect;
use super::job::Job;
use super::picture::{self, Tile};
use super::platform::Screen;
use super::view::{CaptureView, Subject};
use super::window::{self, Window, WindowId};
use crate::failure::{Result, fail, failure};

/// After input, the screen counts as settled once it is unchanged for this long.
const SETTLE_INTERVAL: Duration = Duration::from_millis(50);
const SETTLE_TIMEOUT: Duration = Duration::from_secs(1);

/// An image of the screen, and what a model needs to know about it.
pub struct Capture {
    pub jpeg: Vec<u8>,
    pub subject: Subject,
    /// The image's size. Its origin is zero.
    pub picture: Rect,
    pub focused: Option<Window>,
    /// The windows that hide some of the captured one.
    pub in_front: Vec<WindowId>,
}

/// Captures a subject, or a region that is given in pixels.
pub fn capture(
    job: &mut Job<'_>,
    subject: Option<Subject>,
    region: Option<Rect>,
) -> Result<Capture> {
    let subject = resolve_subject(job, subject, region)?;
    let began = Instant::now();
    loop {
        let windows = job.screen.windows()?;
        let view = CaptureView::new(subject, &windows, job.screen.displays()?)?;
        let raw = RawCapture::grab(job.screen, view, windows)?;
        if !raw.is_undrawn() || began.elapsed() > SETTLE_TIMEOUT {
            return raw.finish(job);
        }
        sleep(SETTLE_INTERVAL);
    }
}

/// Captures the result of input, once the screen has stopped changing. A screen that is still as it
/// was `before` is given longer to change.
pub fn capture_when_settled(job: &mut Job<'_>, before: &[Tile]) -> Result<Capture> {
    let began = Instant::now();
    let mut previous: Vec<Tile> = Vec::new();
    loop {
        sleep(SETTLE_INTERVAL);
        let raw = RawCapture::after_input(job)?;
        let has_settled = raw.tiles == previous && raw.tiles != before && !raw.is_undrawn();
        if has_settled || began.elapsed() > SETTLE_TIMEOUT {
            return raw.finish(job);
        }
        previous = raw.tiles;
    }
}

/// The screen as it is now, for [`capture_when_settled`]. Empty if it cannot be captured.
pub fn pixels_to_compare(job: &Job<'_>) -> Vec<Tile> {
    match RawCapture::after_input(job) {
        Ok(raw) => raw.tiles,
        Err(failure) => {
            tracing::debug!("cannot capture the screen before a shortcut: {failure}");
            Vec::new()
        }
    }
}

fn resolve_subject(
    job: &Job<'_>,
    subject: Option<Subject>,
    region: Option<Rect>,
) -> Result<Subject> {
    let whole = subject.unwrap_or(Subject::Display(1));
    let Some(region) = region else {
        return Ok(whole);
    };
    let view = match &job.chat.latest_view {
        Some(latest) if subject.is_none() => latest.clone(),
        _ => CaptureView::new(whole, &job.screen.windows()?, job.screen.displays()?)?,
    };
    view.locate_region(region).map(Subject::Region)
}

/// A view's pixels before they are scaled and encoded, and the windows at that moment.
struct RawCapture {
    view: CaptureView,
    windows: Vec<Window>,
    tiles: Vec<Tile>,
}

impl RawCapture {
    fn grab(screen: &Screen, view: CaptureView, windows: Vec<Window>) -> Result<Self> {
        let mut tiles = Vec::new();
        for display in &view.displays {
            if let Some(area) = display.bounds.overlap(view.projection.area)
                && let Some(destination) = view.projection.rect_in_picture(display.bounds)
            {
                let pixels = screen.grab(display, area)?;
                tiles.push(Tile {
                    pixels,
                    destination,
                });
            }
        }
        Ok(Self {
            view,
            windows,
            tiles,
        })
    }

    fn after_input(job: &Job<'_>) -> Result<Self> {
        let windows = job.screen.windows()?;
        let latest = job.chat.latest_view.as_ref();
        let view = CaptureView::after_input(latest, &windows, job.screen.displays()?)?;
        Self::grab(job.screen, view, windows)
    }

    /// A new window is listed before it is drawn. An empty desktop or a small region, though, may
    /// well be one colour.
    fn is_undrawn(&self) -> bool {
        !matches!(self.view.subject, Subject::Region(_))
            && self.windows.iter().any(|window| self.view.includes(window))
            && picture::is_blank(&self.tiles)
    }

    fn windows_in_front(&self) -> Vec<WindowId> {
        let Subject::Window(id) = self.view.subject else {
            return Vec::new();
        };
        self.windows
            .iter()
            .filter(|window| self.view.includes(window))
            .map(|window| window.id)
            .take_while(|other| *other != id)
            .collect()
    }

    /// Encodes the image, and makes this the chat's latest capture.
    fn finish(self, job: &mut Job<'_>) -> Result<Capture> {
        if self.is_undrawn() {
            fail!(
                Unavailable,
                "the capture is blank, though a window is there. {}",
                Screen::BLANK_ADVICE
            );
        }
        let picture = self.view.projection.picture;
        let jpeg =
            picture::encode(picture, &self.tiles, Screen::CHANNEL_ORDER).map_err(|error| {
                failure!(
                    Failed,
                    "cannot encode the capture: {error}. Try a smaller region."
                )
            })?;
        let capture = Capture {
            jpeg,
            subject: self.view.subject,
            picture,
            focused: window::focused(&self.windows).cloned(),
            in_front: self.windows_in_front(),
        };
        job.chat.latest_view = Some(self.view);
        Ok(capture)
    }
}
