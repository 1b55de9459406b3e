//! Clicks and drags, on an element or at a pixel of a screenshot.

use std::time::Duration;

use tokio::time::sleep;

use super::element::Element;
use super::screenshot::Area;
use super::tab::Tab;
use crate::chrome::{ClickKind, Point};
use crate::failure::{Result, fail};

/// A drag begins with a few short moves, since pages take a single jump for a slip.
const FIRST_MOVES: [f64; 3] = [3.0, 6.0, 12.0];
const DRAG_MOVES: u32 = 10;
/// Lists make room for what is dragged only once it has rested over them.
const REST_TIME: Duration = Duration::from_millis(120);

/// Scrolls a point of the page into view, and gives it as a point of the viewport.
const BRING_INTO_VIEW: &str = "(x, y) => {
    const start = (at, from, size) => (at >= from && at < from + size ? from : at - size / 2);
    const [left, top] = [start(x, scrollX, innerWidth), start(y, scrollY, innerHeight)];
    scrollTo({ left, top, behavior: 'instant' });
    return { x: x - scrollX, y: y - scrollY };
}";

/// Where the mouse is to go, with its element found.
pub enum FoundTarget<'a> {
    Element(Element<'a>),
    Pixel(Point),
}

pub async fn click(tab: &Tab, target: &FoundTarget<'_>, kind: ClickKind) -> Result<()> {
    let point = match target {
        FoundTarget::Element(element) => element.hover_to_click().await?,
        FoundTarget::Pixel(_) => hover(tab, target).await?,
    };
    tab.session.click_as(kind, point).await
}

/// Moves the mouse onto `target`, and gives its position.
pub async fn hover(tab: &Tab, target: &FoundTarget<'_>) -> Result<Point> {
    match target {
        FoundTarget::Element(element) => element.hover().await,
        FoundTarget::Pixel(pixel) => {
            let point = in_viewport(tab, *pixel).await?;
            tab.session.move_mouse(point).await?;
            Ok(point)
        }
    }
}

/// The same moves serve HTML's drag and drop, and pages that follow the pointer themselves.
pub async fn drag(tab: &Tab, from: &FoundTarget<'_>, to: &FoundTarget<'_>) -> Result<()> {
    // This fails before anything is picked up, and leaves both ends in view where they fit.
    destination(tab, to).await?;
    let start = hover(tab, from).await?;
    tab.session.hold_button(start).await?;
    let end = carry(tab, start, to).await;
    let release_at = end.as_ref().map_or(start, |end| *end);
    tab.session.release_button(release_at).await?;
    end.map(drop)
}

/// Moves the held mouse from `start`, and gives where it has arrived.
async fn carry(tab: &Tab, start: Point, to: &FoundTarget<'_>) -> Result<Point> {
    let heading = match to {
        FoundTarget::Element(element) => element.centre().await?,
        FoundTarget::Pixel(pixel) => pixel_heading(tab, start, *pixel),
    };
    let distance = start.distance_to(heading).max(1.0);
    let mut mouse = start;
    for length in FIRST_MOVES {
        mouse = start.towards(heading, (length / distance).min(1.0));
        tab.session.drag_mouse(mouse).await?;
    }
    // Only now may the page scroll, since the drag has begun.
    let end = destination(tab, to).await?;
    for step in 1..=DRAG_MOVES {
        let fraction = f64::from(step) / f64::from(DRAG_MOVES);
        tab.session.drag_mouse(mouse.towards(end, fraction)).await?;
    }
    sleep(REST_TIME).await;
    // An element gets `dragover`, which allows the drop, only at the move after `dragenter`.
    tab.session.drag_mouse(end).await?;
    Ok(end)
}

/// Where `pixel` is in the viewport, without scrolling. If that takes asking the page, any point
/// a little way from `start` will do.
fn pixel_heading(tab: &Tab, start: Point, pixel: Point) -> Point {
    if tab.state.borrow().screenshot_area.is_none() {
        return pixel;
    }
    Point {
        x: start.x + 20.0,
        ..start
    }
}

/// What is dragged often covers its destination, so that is not checked.
async fn destination(tab: &Tab, to: &FoundTarget<'_>) -> Result<Point> {
    match to {
        FoundTarget::Element(element) => {
            element.scroll_into_view().await?;
            let centre = element.centre().await?;
            let view = Area::of_viewport(tab);
            Ok(Point {
                x: centre.x.clamp(0.0, view.width - 1.0),
                y: centre.y.clamp(0.0, view.height - 1.0),
            })
        }
        FoundTarget::Pixel(pixel) => in_viewport(tab, *pixel).await,
    }
}

/// `pixel` is one of the tab's latest screenshot, which may show more or less than the viewport.
async fn in_viewport(tab: &Tab, pixel: Point) -> Result<Point> {
    let part_of_page = tab.state.borrow().screenshot_area;
    let area = part_of_page.unwrap_or_else(|| Area::of_viewport(tab));
    if !(0.0..area.width).contains(&pixel.x) || !(0.0..area.height).contains(&pixel.y) {
        fail!(
            InvalidArgument,
            "{},{} is outside the screenshot, which is {} by {}.",
            pixel.x,
            pixel.y,
            area.width,
            area.height
        );
    }
    if part_of_page.is_none() {
        return Ok(pixel);
    }
    let script = format!(
        "({BRING_INTO_VIEW})({}, {})",
        area.x + pixel.x,
        area.y + pixel.y
    );
    match serde_json::from_value(tab.session.evaluate(&script).await?) {
        Ok(point) => Ok(point),
        Err(_) => fail!(
            Failed,
            "the page did not scroll there. Take a new screenshot."
        ),
    }
}
