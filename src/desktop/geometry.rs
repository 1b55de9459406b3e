//! Between a capture's pixels and the desktop's units. Pure.
//!
//! Units are what the system places windows and the pointer in: pixels on X11 and Windows, points on macOS.

use std::fmt;

/// Small text stays legible at this size, and models' hosts shrink larger images, which would move every coordinate.
const MAX_PIXELS: f64 = 1600.0 * 900.0;
const MAX_SIDE: f64 = 2000.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Point {
    pub x: i32,
    pub y: i32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Rect {
    pub x: i32,
    pub y: i32,
    pub width: i32,
    pub height: i32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Display {
    pub bounds: Rect,
    /// Pixels to a unit.
    pub density: f64,
}

/// How an area of the desktop lies in a picture.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Frame {
    pub area: Rect,
    /// Its origin is zero.
    pub picture: Rect,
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

    pub fn overlap(self, other: Self) -> Option<Self> {
        let (right, bottom) = (
            self.right().min(other.right()),
            self.bottom().min(other.bottom()),
        );
        Some(Self::between(
            self.x.max(other.x),
            self.y.max(other.y),
            right,
            bottom,
        ))
        .filter(|shared| shared.width > 0 && shared.height > 0)
    }

    fn join(self, other: Self) -> Self {
        let (right, bottom) = (
            self.right().max(other.right()),
            self.bottom().max(other.bottom()),
        );
        Self::between(self.x.min(other.x), self.y.min(other.y), right, bottom)
    }
}

impl Frame {
    /// Of what the displays show of `wanted`: as sharp as the sharpest of them, unless that is too large.
    pub fn of(wanted: Rect, displays: &[Display]) -> Option<Self> {
        let parts = displays
            .iter()
            .filter_map(|display| Some((display.bounds.overlap(wanted)?, display.density)));
        let (area, density) = parts.reduce(|all, part| (all.0.join(part.0), all.1.max(part.1)))?;
        let (width, height) = (f64::from(area.width), f64::from(area.height));
        let scale = density
            .min((MAX_PIXELS / (width * height)).sqrt())
            .min(MAX_SIDE / width.max(height));
        let pixels = |units: f64| (units * scale).round().max(1.0) as i32;
        Some(Self {
            area,
            picture: Rect {
                x: 0,
                y: 0,
                width: pixels(width),
                height: pixels(height),
            },
        })
    }

    /// What lies under the middle of a pixel.
    pub fn point_on_desktop(self, pixel: Point) -> Option<Point> {
        let Self { area, picture } = self;
        picture.contains(pixel).then(|| Point {
            x: area.x + stretch(2 * pixel.x + 1, 2 * picture.width, area.width),
            y: area.y + stretch(2 * pixel.y + 1, 2 * picture.height, area.height),
        })
    }

    pub fn rect_on_desktop(self, pixels: Rect) -> Option<Rect> {
        (self.picture.overlap(pixels) == Some(pixels))
            .then(|| carry(pixels, self.picture, self.area))
    }

    /// Where the part of `units` that is in the picture lies.
    pub fn rect_in_picture(self, units: Rect) -> Option<Rect> {
        Some(carry(units.overlap(self.area)?, self.area, self.picture))
    }
}

/// `part` of `from`, as a part of `to` that is never empty.
fn carry(part: Rect, from: Rect, to: Rect) -> Rect {
    let across = |x: i32| to.x + stretch(x - from.x, from.width, to.width);
    let down = |y: i32| to.y + stretch(y - from.y, from.height, to.height);
    let (left, top) = (across(part.x), down(part.y));
    Rect::between(
        left,
        top,
        across(part.right()).max(left + 1),
        down(part.bottom()).max(top + 1),
    )
}

fn stretch(value: i32, from: i32, to: i32) -> i32 {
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
            let place = |(y, width, height, density)| {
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
            shapes.into_iter().map(place).collect()
        })
    }

    fn pixel_of(picture: Rect, across: f64, down: f64) -> Point {
        Point {
            x: (f64::from(picture.width) * across) as i32,
            y: (f64::from(picture.height) * down) as i32,
        }
    }

    proptest! {
        #![proptest_config(crate::seeded(2000))]

        #[test]
        fn a_pixel_maps_to_what_it_shows(
            displays in displays(),
            (x, y, width, height) in (-8000..4000, -1500..1500, 1..12_000, 1..4000),
            (across, down) in (0.0..1.0, 0.0..1.0),
        ) {
            let Some(frame) = Frame::of(Rect { x, y, width, height }, &displays) else { return Ok(()) };
            let Frame { area, picture } = frame;
            prop_assert!(picture.width.max(picture.height) <= 2000 && picture.width * picture.height < 1_445_000);
            let pixel = pixel_of(picture, across, down);
            let point = frame.point_on_desktop(pixel).unwrap();
            prop_assert!(area.contains(point));
            let exact = |pixel: i32, pixels: i32, units: i32| (f64::from(pixel) + 0.5) * f64::from(units) / f64::from(pixels);
            prop_assert!((exact(pixel.x, picture.width, area.width) - f64::from(point.x - area.x) - 0.5).abs() < 0.501);
            prop_assert!((exact(pixel.y, picture.height, area.height) - f64::from(point.y - area.y) - 0.5).abs() < 0.501);
            for outside in [Point { x: -1, ..pixel }, Point { x: picture.width, ..pixel }, Point { y: i32::MAX, ..pixel }] {
                prop_assert_eq!(frame.point_on_desktop(outside), None);
            }
        }

        #[test]
        fn each_display_is_painted_where_its_clicks_land(displays in displays()) {
            let frame = Frame::of(Rect::between(-99_999, -99_999, 99_999, 99_999), &displays).unwrap();
            for display in displays {
                let painted = frame.rect_in_picture(display.bounds).unwrap();
                prop_assert_eq!(frame.picture.overlap(painted), Some(painted));
                prop_assert!(display.bounds.contains(frame.point_on_desktop(painted.centre()).unwrap()));
            }
        }

        #[test]
        fn a_zoomed_region_holds_the_pixel_it_was_drawn_round(displays in displays(), (across, down) in (0.0..1.0, 0.0..1.0)) {
            let frame = Frame::of(displays[0].bounds, &displays).unwrap();
            let pixel = pixel_of(frame.picture, across, down);
            let around = Rect { x: pixel.x - 20, y: pixel.y - 20, width: 40, height: 40 }.overlap(frame.picture).unwrap();
            let zoomed = Frame::of(frame.rect_on_desktop(around).unwrap(), &displays).unwrap();
            prop_assert!(zoomed.area.contains(frame.point_on_desktop(pixel).unwrap()));
            prop_assert!((f64::from(zoomed.picture.width) - f64::from(zoomed.area.width) * displays[0].density).abs() <= 0.5);
        }
    }
}
