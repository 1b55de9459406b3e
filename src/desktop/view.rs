//! Which part of the desktop a capture shows, and so what its pixels mean as coordinates. Pure.

use super::geometry::{Display, Point, Projection, Rect};
use super::window::{self, Window, WindowId};
use crate::failure::{Failure, Result, fail, failure};

const EVERYWHERE: Rect = Rect {
    x: i32::MIN / 2,
    y: i32::MIN / 2,
    width: i32::MAX,
    height: i32::MAX,
};

/// What a capture is of.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Subject {
    /// Counted from 1, which is the main one.
    Display(usize),
    AllDisplays,
    Window(WindowId),
    /// In the desktop's units.
    Region(Rect),
}

/// A capture without its pixels: its subject, and how the desktop was laid out at the time.
#[derive(Clone)]
pub struct CaptureView {
    pub subject: Subject,
    pub projection: Projection,
    pub displays: Vec<Display>,
    focused: Option<WindowId>,
}

impl CaptureView {
    pub fn new(subject: Subject, windows: &[Window], displays: Vec<Display>) -> Result<Self> {
        let wanted = match subject {
            Subject::AllDisplays => EVERYWHERE,
            Subject::Region(region) => region,
            Subject::Window(id) => window::find_with_bounds(windows, id)?.bounds,
            Subject::Display(number) => match displays.get(number.saturating_sub(1)) {
                Some(display) => display.bounds,
                None => fail!(
                    NotFound,
                    "there is no display {number}. They are numbered 1 to {}.",
                    displays.len()
                ),
            },
        };
        let Some(projection) = Projection::of(wanted, &displays) else {
            fail!(
                Conflict,
                "no display shows {wanted}. window_list gives the displays; window_control moves \
                 a window."
            );
        };
        Ok(Self {
            subject,
            projection,
            displays,
            focused: window::focused_id(windows),
        })
    }

    /// What to show after input: the `latest` subject again or, if another window has taken the
    /// focus, the whole of the display that it is on.
    pub fn after_input(
        latest: Option<&Self>,
        windows: &[Window],
        displays: Vec<Display>,
    ) -> Result<Self> {
        if let Some(latest) = latest
            && latest.is_still_relevant(window::focused_id(windows))
            && let Ok(view) = Self::new(latest.subject, windows, displays.clone())
        {
            return Ok(view);
        }
        let index = window::focused(windows).and_then(|window| {
            let centre = window.bounds.centre();
            displays
                .iter()
                .position(|display| display.bounds.contains(centre))
        });
        Self::new(Subject::Display(index.unwrap_or(0) + 1), windows, displays)
    }

    /// Fails if this view's pixels no longer mean what they did.
    pub fn check_unchanged(&self, windows: &[Window], displays: Vec<Display>) -> Result<()> {
        let now = Self::new(self.subject, windows, displays)?;
        if now.projection != self.projection || now.displays != self.displays {
            fail!(
                Conflict,
                "what the latest capture shows has since moved or changed size. Call \
                 screen_capture."
            );
        }
        Ok(())
    }

    /// Whether any of a window lies in this view.
    pub fn includes(&self, window: &Window) -> bool {
        window.is_shown() && window.bounds.overlap(self.projection.area).is_some()
    }

    /// The point on the desktop that a pixel shows.
    pub fn locate(&self, pixel: Point) -> Result<Point> {
        let name = format!("({}, {})", pixel.x, pixel.y);
        let Some(point) = self.projection.point_on_desktop(pixel) else {
            return Err(self.outside(&name));
        };
        let shows_it = |display: &Display| display.bounds.contains(point);
        if !self.displays.iter().any(shows_it) {
            fail!(
                InvalidArgument,
                "{name} is in a gap between displays. Aim at what the capture shows."
            );
        }
        Ok(point)
    }

    /// The area of the desktop that a rectangle of pixels shows.
    pub fn locate_region(&self, pixels: Rect) -> Result<Rect> {
        let area = self.projection.rect_on_desktop(pixels);
        area.ok_or_else(|| self.outside("the region"))
    }

    fn is_still_relevant(&self, focused: Option<WindowId>) -> bool {
        match self.subject {
            Subject::AllDisplays => true,
            Subject::Window(id) if focused == Some(id) => true,
            _ => focused == self.focused,
        }
    }

    fn outside(&self, what: &str) -> Failure {
        let Rect { width, height, .. } = self.projection.picture;
        failure!(
            InvalidArgument,
            "{what} is not inside the capture, which is {width}×{height}. Use its pixels, from 0."
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::failure::Code;

    const FIRST_WINDOW: Subject = Subject::Window(WindowId(1));

    fn two_displays() -> Vec<Display> {
        let display_at = |left: i32| Display {
            bounds: Rect::between(left, 0, left + 800, 600),
            density: 1.0,
        };
        vec![display_at(0), display_at(800)]
    }

    fn window_at(id: u64, left: i32) -> Window {
        Window::for_tests(id, Rect::between(left, 0, left + 100, 100))
    }

    #[test]
    fn coordinates_are_refused_once_their_window_has_moved() {
        let view = CaptureView::new(FIRST_WINDOW, &[window_at(1, 0)], two_displays()).unwrap();
        let moved = view.check_unchanged(&[window_at(1, 5)], two_displays());
        assert_eq!(moved.unwrap_err().code, Code::Conflict);
    }

    #[test]
    fn the_view_after_input_follows_the_focus_to_another_display() {
        let latest = CaptureView::new(FIRST_WINDOW, &[window_at(1, 0)], two_displays()).unwrap();
        let dialog = Window {
            is_focused: true,
            ..window_at(2, 900)
        };
        let windows = [dialog, window_at(1, 0)];
        let next = CaptureView::after_input(Some(&latest), &windows, two_displays()).unwrap();
        assert_eq!(next.subject, Subject::Display(2));
    }
}
