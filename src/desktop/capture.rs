//! Capturing what the displays show, and remembering where each pixel came from.

use std::time::{Duration, Instant};

use super::geometry::{Display, Frame, Point, Rect};
use super::picture::{self, Part};
use super::window::{self, Window, WindowId};
use super::{DesktopSession, platform};
use crate::failure::{Result, fail, failure};

const EVERYWHERE: Rect = Rect {
    x: i32::MIN / 2,
    y: i32::MIN / 2,
    width: i32::MAX,
    height: i32::MAX,
};
/// After input, the screen counts as settled once it is unchanged for this long.
const STILLNESS: Duration = Duration::from_millis(50);
const SETTLING_LIMIT: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Subject {
    /// From 1, which is the main one.
    Display(usize),
    AllDisplays,
    Window(WindowId),
    Region(Rect),
}

/// A chat's latest capture, without its pixels.
#[derive(Clone)]
pub struct CaptureView {
    pub subject: Subject,
    pub frame: Frame,
    displays: Vec<Display>,
    focused: Option<WindowId>,
}

pub struct Capture {
    pub jpeg: Vec<u8>,
    pub subject: Subject,
    pub picture: Rect,
    pub focused: Option<Window>,
    /// The windows that hide some of the captured one.
    pub in_front: Vec<WindowId>,
}

impl CaptureView {
    fn among<'a>(&self, windows: &'a [Window]) -> impl Iterator<Item = &'a Window> {
        windows
            .iter()
            .filter(|window| window.is_shown() && window.bounds.overlap(self.frame.area).is_some())
    }

    /// A new window is listed before it is drawn. An empty desktop or a small region may well be one colour.
    fn is_undrawn(&self, windows: &[Window], parts: &[Part]) -> bool {
        !matches!(self.subject, Subject::Region(_))
            && self.among(windows).next().is_some()
            && picture::is_blank(parts)
    }
}

impl DesktopSession<'_> {
    /// `region` is in pixels of the capture that `subject` would give or, with none, of the latest one.
    pub fn capture(&mut self, subject: Option<Subject>, region: Option<Rect>) -> Result<Capture> {
        let whole = subject.unwrap_or(Subject::Display(1));
        let subject = match region {
            None => whole,
            Some(region) => {
                let latest = self.state.view.clone().filter(|_| subject.is_none());
                let frame = latest
                    .map_or_else(|| self.aim(whole, &self.screen.windows()?), Ok)?
                    .frame;
                Subject::Region(
                    frame
                        .rect_on_desktop(region)
                        .ok_or_else(|| outside("the region", frame))?,
                )
            }
        };
        let began = Instant::now();
        loop {
            let windows = self.screen.windows()?;
            let view = self.aim(subject, &windows)?;
            let parts = self.grab(&view)?;
            if !view.is_undrawn(&windows, &parts) || began.elapsed() > SETTLING_LIMIT {
                return self.develop(view, &windows, &parts);
            }
            std::thread::sleep(STILLNESS);
        }
    }

    /// The latest capture again once the screen is still, or a whole display if another window has taken the focus.
    /// A screen that is as it was `before` is given longer to change.
    pub(super) fn capture_when_settled(&mut self, before: &[Part]) -> Result<Capture> {
        let (began, mut last) = (Instant::now(), Vec::new());
        loop {
            std::thread::sleep(STILLNESS);
            let (view, windows, parts) = self.glance()?;
            if (parts == last && parts != before && !view.is_undrawn(&windows, &parts))
                || began.elapsed() > SETTLING_LIMIT
            {
                return self.develop(view, &windows, &parts);
            }
            last = parts;
        }
    }

    pub(super) fn glance(&self) -> Result<(CaptureView, Vec<Window>, Vec<Part>)> {
        let windows = self.screen.windows()?;
        let view = self.follow(&windows)?;
        self.grab(&view).map(|parts| (view, windows, parts))
    }

    /// The latest capture, if its coordinates still mean what they did.
    pub(super) fn current_view(&self) -> Result<CaptureView> {
        let Some(view) = self.state.view.clone() else {
            fail!(
                InvalidArgument,
                "coordinates are pixels of a capture, and this chat has none. Call screen_capture."
            );
        };
        let now = self.aim(view.subject, &self.screen.windows()?)?;
        if (now.frame, &now.displays) != (view.frame, &view.displays) {
            fail!(
                Conflict,
                "what the latest capture shows has since moved or changed size. Call screen_capture."
            );
        }
        Ok(view)
    }

    fn follow(&self, windows: &[Window]) -> Result<CaptureView> {
        let focused = window::focused(windows);
        let still_fits = |view: &&CaptureView| match view.subject {
            Subject::AllDisplays => true,
            Subject::Window(id) if focused.is_some_and(|window| window.id == id) => true,
            _ => view.focused == focused.map(|window| window.id),
        };
        let again = self
            .state
            .view
            .as_ref()
            .filter(still_fits)
            .and_then(|view| self.aim(view.subject, windows).ok());
        let shows_focus = |display: &Display| {
            focused.is_some_and(|window| display.bounds.contains(window.bounds.centre()))
        };
        let index = self
            .screen
            .displays()?
            .iter()
            .position(shows_focus)
            .unwrap_or(0);
        again.map_or_else(|| self.aim(Subject::Display(index + 1), windows), Ok)
    }

    fn aim(&self, subject: Subject, windows: &[Window]) -> Result<CaptureView> {
        let displays = self.screen.displays()?;
        let wanted = match subject {
            Subject::AllDisplays => EVERYWHERE,
            Subject::Region(region) => region,
            Subject::Window(id) => window::find_shown(windows, id)?.bounds,
            Subject::Display(number) => match displays.get(number.saturating_sub(1)) {
                Some(display) => display.bounds,
                None => fail!(
                    NotFound,
                    "there is no display {number}. They are numbered 1 to {}.",
                    displays.len()
                ),
            },
        };
        let frame = Frame::of(wanted, &displays).ok_or_else(|| {
            failure!(
                Conflict,
                "no display shows {wanted}. window_list gives the displays; window_control moves a window."
            )
        })?;
        Ok(CaptureView {
            subject,
            frame,
            displays,
            focused: window::focused(windows).map(|window| window.id),
        })
    }

    fn grab(&self, view: &CaptureView) -> Result<Vec<Part>> {
        let mut parts = Vec::new();
        for display in &view.displays {
            if let Some((area, place)) = display
                .bounds
                .overlap(view.frame.area)
                .zip(view.frame.rect_in_picture(display.bounds))
            {
                parts.push(Part {
                    pixels: self.screen.grab(display, area)?,
                    place,
                });
            }
        }
        Ok(parts)
    }

    fn develop(
        &mut self,
        view: CaptureView,
        windows: &[Window],
        parts: &[Part],
    ) -> Result<Capture> {
        let (subject, picture) = (view.subject, view.frame.picture);
        if view.is_undrawn(windows, parts) {
            fail!(
                Unavailable,
                "the capture is blank, though a window is there. {}",
                platform::BLANK_ADVICE
            );
        }
        let in_front = match subject {
            Subject::Window(id) => view
                .among(windows)
                .map(|window| window.id)
                .take_while(|other| *other != id)
                .collect(),
            _ => Vec::new(),
        };
        let jpeg = picture::encode(picture, parts).map_err(|error| {
            failure!(
                Failed,
                "cannot encode the capture: {error}. Try a smaller region."
            )
        })?;
        self.state.view = Some(view);
        Ok(Capture {
            jpeg,
            subject,
            picture,
            focused: window::focused(windows).cloned(),
            in_front,
        })
    }
}

impl CaptureView {
    pub fn locate(&self, pixel: Point) -> Result<Point> {
        let name = format!("({}, {})", pixel.x, pixel.y);
        let point = self
            .frame
            .point_on_desktop(pixel)
            .ok_or_else(|| outside(&name, self.frame))?;
        if !self
            .displays
            .iter()
            .any(|display| display.bounds.contains(point))
        {
            fail!(
                InvalidArgument,
                "{name} is in a gap between displays. Aim at what the capture shows."
            );
        }
        Ok(point)
    }
}

fn outside(what: &str, frame: Frame) -> crate::failure::Failure {
    let Rect { width, height, .. } = frame.picture;
    failure!(
        InvalidArgument,
        "{what} is not inside the capture, which is {width}×{height}. Use its pixels, from 0."
    )
}
