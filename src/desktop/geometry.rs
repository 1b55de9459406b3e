//! Points and rectangles, and conversion between a capture's pixels and the desktop's units. Pure.
//!
//! Units are what the system places windows and the pointer in: pixels on X11 and Windows, points
//! on macOS.

use std::fmt;

/// Small text stays legible at this size, and models' hosts shrink larger images, which would move
/// every coordinate.
const MAX_PIXELS: f64 = 1600.0 * 900.0;
const MAX_SIDE: f64 = 2000.0;

/// A position, rightwards and down.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Point {
    pub x: i32,
    pub y: i32,
}

/// A rectangle, by its top left corner and its size.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Rect {
    pub x: i32,
    pub y: i32,
    pub width: i32,
    pub height: i32,
}

/// A monitor, and where it lies on the desktop.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Display {
    pub bounds: Rect,
    /// Pixels to a unit.
    pub density: f64,
}

/// How an area of the desktop maps to a picture of it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Projection {
    /// In the desktop's units.
    pub area: Rect,
    /// In pixels. Its origin is zero.
    pub picture: Rect,
}

impl Point {
    /// The larger of the distances across and down.
    pub fn distance_to(self, other: Self) -> u32 {
        self.x.abs_diff(other.x).max(self.y.abs_diff(other.y))
    }
}

impl Rect {
    pub fn between(left: i32, top: i32, right: i32, bottom: i32) -> Self {
        Self {
            x: left,
            y: top,
            width: right.saturating_sub(left),
            height: bottom.saturating_sub(top),
        }
    }

    pub fn right(self) -> i32 {
        self.x.saturating_add(self.width)
    }

    pub fn bottom(self) -> i32 {
        self.y.saturating_add(self.height)
    }

    pub fn centre(self) -> Point {
        Point {
            x: self.x + self.width / 2,
            y: self.y + self.height / 2,
        }
    }

    pub fn contains(self, point: Point) -> bool {
        (self.x..self.right()).contains(&point.x) && (self.y..self.bottom()).contains(&point.y)
    }

    /// The part that both cover, unless that is empty.
    pub fn overlap(self, other: Self) -> Option<Self> {
        let shared = Self::between(
            self.x.max(other.x),
            self.y.max(other.y),
            self.right().min(other.right()),
            self.bottom().min(other.bottom()),
        );
        (shared.width > 0 && shared.height > 0).then_some(shared)
    }

    /// The smallest rectangle that covers both.
    pub fn union(self, other: Self) -> Self {
        Self::between(
            self.x.min(other.x),
            self.y.min(other.y),
            self.right().max(other.right()),
            self.bottom().max(other.bottom()),
        )
    }
}

impl Projection {
    /// For what the displays show of `wanted`, if they show any of it. The picture is as sharp as
    /// the sharpest of them, unless that would make it too large.
    pub fn of(wanted: Rect, displays: &[Display]) -> Option<Self> {
        let area = displays
            .iter()
            .filter_map(|display| display.bounds.overlap(wanted))
            .reduce(Rect::union)?;
        let density = displays
            .iter()
            .filter(|display| display.bounds.overlap(wanted).is_some())
            .map(|display| display.density)
            .reduce(f64::max)?;
        let width = f64::from(area.width);
        let height = f64::from(area.height);
        let scale = density
            .min((MAX_PIXELS / (width * height)).sqrt())
            .min(MAX_SIDE / width.max(height));
        let pixels = |units: f64| (units * scale).round().max(1.0) as i32;
        let picture = Rect::between(0, 0, pixels(width), pixels(height));
        Some(Self { area, picture })
    }

    /// What lies under the middle of a pixel.
    pub fn point_on_desktop(self, pixel: Point) -> Option<Point> {
        let Self { area, picture } = self;
        picture.contains(pixel).then(|| Point {
            x: area.x + scale_length(2 * pixel.x + 1, 2 * picture.width, area.width),
            y: area.y + scale_length(2 * pixel.y + 1, 2 * picture.height, area.height),
        })
    }

    /// What lies under some pixels, if all of them are in the picture.
    pub fn rect_on_desktop(self, pixels: Rect) -> Option<Rect> {
        let is_inside = self.picture.overlap(pixels) == Some(pixels);
        is_inside.then(|| rescale(pixels, self.picture, self.area))
    }

    /// Where the part of `units` that is in the picture lies.
    pub fn rect_in_picture(self, units: Rect) -> Option<Rect> {
        Some(rescale(units.overlap(self.area)?, self.area, self.picture))
    }
}

/// The part of `to` that corresponds to `part` of `from`. It is never empty.
fn rescale(part: Rect, from: Rect, to: Rect) -> Rect {
    let across = |x: i32| to.x + scale_length(x - from.x, from.width, to.width);
    let down = |y: i32| to.y + scale_length(y - from.y, from.height, to.height);
    let left = across(part.x);
    let top = down(part.y);
    let right = across(part.right()).max(left + 1);
    let bottom = down(part.bottom()).max(top + 1);
    Rect::between(left, top, right, bottom)
}

fn scale_length(value: i32, from: i32, to: i32) -> i32 {
    (i64::from(value) * i64::from(to) / i64::from(from)) as i32
}

impl fmt::Display for Rect {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            formatter,
            "x={} y={} width={} height={}",
            self.x, self.y, self.width, self.height
        )
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// A row of displays with mixed densities, which may start left of and above the origin.
    fn displays() -> impl Strategy<Value = Vec<Display>> {
        let one = (
            -1500..1500,
            320..4000,
            240..2400,
            prop::sample::select(vec![1.0, 1.25, 1.5, 2.0, 3.0]),
        );
        (-8000..100, prop::collection::vec(one, 1..4)).prop_map(|(mut right, shapes)| {
            let next_display = |(y, width, height, density)| {
                right += width;
                Display {
                    bounds: Rect {
                        x: right - width,
                        y,
                        width,
                        height,
                    },
                    density,
                }
            };
            shapes.into_iter().map(next_display).collect()
        })
    }

    fn pixel_of(picture: Rect, across: f64, down: f64) -> Point {
        Point {
            x: (f64::from(picture.width) * across) as i32,
            y: (f64::from(picture.height) * down) as i32,
        }
    }

    /// How far the middle of a unit is from the middle of a pixel, in units, along one axis.
    fn rounding_error(pixel: i32, pixels: i32, unit: i32, units: i32) -> f64 {
        let exact = (f64::from(pixel) + 0.5) * f64::from(units) / f64::from(pixels);
        (exact - f64::from(unit) - 0.5).abs()
    }

    proptest! {
        #![proptest_config(crate::seeded(2000))]

        #[test]
        fn a_pixel_maps_to_what_it_shows(
            displays in displays(),
            (x, y, width, height) in (-8000..4000, -1500..1500, 1..12_000, 1..4000),
            (across, down) in (0.0..1.0, 0.0..1.0),
        ) {
            let Some(projection) = Projection::of(Rect { x, y, width, height }, &displays) else {
                return Ok(());
            };
            let Projection { area, picture } = projection;
            prop_assert!(picture.width.max(picture.height) <= 2000);
            prop_assert!(picture.width * picture.height < 1_445_000);
            let pixel = pixel_of(picture, across, down);
            let point = projection.point_on_desktop(pixel).unwrap();
            prop_assert!(area.contains(point));
            let error_x = rounding_error(pixel.x, picture.width, point.x - area.x, area.width);
            let error_y = rounding_error(pixel.y, picture.height, point.y - area.y, area.height);
            prop_assert!(error_x.max(error_y) < 0.501);
            for outside in [
                Point { x: -1, ..pixel },
                Point { x: picture.width, ..pixel },
                Point { y: i32::MAX, ..pixel },
            ] {
                prop_assert_eq!(projection.point_on_desktop(outside), None);
            }
        }

        #[test]
        fn each_display_is_painted_where_its_clicks_land(displays in displays()) {
            let everywhere = Rect::between(-99_999, -99_999, 99_999, 99_999);
            let projection = Projection::of(everywhere, &displays).unwrap();
            for display in displays {
                let painted = projection.rect_in_picture(display.bounds).unwrap();
                prop_assert_eq!(projection.picture.overlap(painted), Some(painted));
                let clicked = projection.point_on_desktop(painted.centre()).unwrap();
                prop_assert!(display.bounds.contains(clicked));
            }
        }

        #[test]
        fn a_zoomed_region_holds_the_pixel_it_was_drawn_round(
            displays in displays(),
            (across, down) in (0.0..1.0, 0.0..1.0),
        ) {
            let whole = Projection::of(displays[0].bounds, &displays).unwrap();
            let pixel = pixel_of(whole.picture, across, down);
            let around = Rect { x: pixel.x - 20, y: pixel.y - 20, width: 40, height: 40 };
            let region = whole.rect_on_desktop(around.overlap(whole.picture).unwrap()).unwrap();
            let zoomed = Projection::of(region, &displays).unwrap();
            prop_assert!(zoomed.area.contains(whole.point_on_desktop(pixel).unwrap()));
            let sharpest = f64::from(zoomed.area.width) * displays[0].density;
            prop_assert!((f64::from(zoomed.picture.width) - sharpest).abs() <= 0.5);
        }
    }
}
