//! Screenshots of the viewport, of the whole page or of one element. A pixel is a CSS pixel.

use chromiumoxide::cdp::browser_protocol::page::{
    self, CaptureScreenshotFormat, CaptureScreenshotParams, GetLayoutMetricsParams,
};
use serde::Deserialize;

use super::element::Element;
use super::frames::Frames;
use super::tab::Tab;
use crate::failure::{Result, fail};

/// Models take no image with a longer side.
pub const MAX_SIDE: u32 = 8000;

/// Whether what is in the middle of the viewport scrolls by itself, as in many apps.
const SCROLLS_INSIDE: &str = "(() => {
    const scrolls = (element) => !!element && element !== document.documentElement && (
        (element.scrollHeight > element.clientHeight + 1
            && /auto|scroll/.test(getComputedStyle(element).overflowY)
            && document.documentElement.scrollHeight <= innerHeight)
        || scrolls(element.parentElement));
    return scrolls(document.elementFromPoint(innerWidth / 2, innerHeight / 2));
})()";

/// Whether a box around the element, such as one that scrolls, hides a part of it.
const IS_CUT_OFF: &str = "function () {
    if (this.nodeType !== Node.ELEMENT_NODE) return false;
    // The page's own viewport is no limit to a screenshot, but a frame's is.
    const options = { root: document, rootMargin: window === top ? '1000000px' : '0px' };
    return new Promise((done) => new IntersectionObserver(([entry], observer) => {
        observer.disconnect();
        const [whole, shown] = [entry.boundingClientRect, entry.intersectionRect];
        const isSmaller = whole.width - shown.width > 2 || whole.height - shown.height > 2;
        done(isSmaller && shown.height > 0);
    }, options).observe(this));
}";

/// What a screenshot shows. An `offset` is how many pixels of its top are skipped.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ScreenshotOf {
    Viewport,
    Page { offset: usize },
    Element { reference: u64, offset: usize },
}

/// A rectangle of the page, from the top left corner of the document.
#[derive(Clone, Copy, Deserialize)]
pub struct Area {
    pub x: f64,
    pub y: f64,
    pub width: f64,
    pub height: f64,
}

/// Chrome's reply to `Page.getLayoutMetrics`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Layout {
    css_content_size: Area,
    css_visual_viewport: Scroll,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Scroll {
    page_x: f64,
    page_y: f64,
}

impl Area {
    /// As if the page were not scrolled.
    pub fn of_viewport(tab: &Tab) -> Self {
        let viewport = tab.state.borrow().viewport;
        Self {
            x: 0.0,
            y: 0.0,
            width: f64::from(viewport.width),
            height: f64::from(viewport.height),
        }
    }

    fn contains(self, inner: Self) -> bool {
        inner.x >= self.x
            && inner.y >= self.y
            && inner.x + inner.width <= self.x + self.width
            && inner.y + inner.height <= self.y + self.height
    }
}

/// A JPEG in base64.
pub async fn take_screenshot(tab: &Tab, frames: &Frames, subject: ScreenshotOf) -> Result<String> {
    let area = match subject {
        ScreenshotOf::Viewport => None,
        ScreenshotOf::Page { offset } => Some(part_to_show(tab, page_area(tab).await?, offset)?),
        ScreenshotOf::Element { reference, offset } => {
            let element = Element::find(tab, frames, reference)?;
            let whole = element_area(tab, &element).await?;
            Some(part_to_show(tab, whole, offset)?)
        }
    };
    let mut command = CaptureScreenshotParams {
        format: Some(CaptureScreenshotFormat::Jpeg),
        quality: Some(75),
        ..Default::default()
    };
    if let Some(area) = area {
        // Going beyond the viewport resizes the page for a moment, which can close its menus.
        let is_in_view = area_in_view(tab).await?.contains(area);
        command.capture_beyond_viewport = Some(!is_in_view);
        command.clip = Some(page::Viewport {
            x: area.x,
            y: area.y,
            width: area.width,
            height: area.height,
            scale: 1.0,
        });
    }
    let reply = tab.session.send(command).await?;
    tab.update(|state| state.screenshot_area = area);
    Ok(reply.data.into())
}

async fn page_area(tab: &Tab) -> Result<Area> {
    if tab.session.evaluate(SCROLLS_INSIDE).await? == true {
        let note = "The page scrolls inside one of its parts, whose rest is not shown. Scroll it, \
                    or resize to a greater height.";
        tab.update(|state| state.log.add_note(note.to_owned()));
    }
    let layout: Layout = tab.session.send_as(GetLayoutMetricsParams {}).await?;
    Ok(layout.css_content_size)
}

async fn area_in_view(tab: &Tab) -> Result<Area> {
    let layout: Layout = tab.session.send_as(GetLayoutMetricsParams {}).await?;
    Ok(Area {
        x: layout.css_visual_viewport.page_x,
        y: layout.css_visual_viewport.page_y,
        ..Area::of_viewport(tab)
    })
}

async fn element_area(tab: &Tab, element: &Element<'_>) -> Result<Area> {
    element.check_unchanged().await?;
    element.scroll_into_view().await?;
    let (top_left, bottom_right) = element.corners().await?;
    if element.call(IS_CUT_OFF).await? == true {
        let note = "A box around the element cuts it off, and other things show in place of its \
                    rest. Scroll that box, or resize.";
        tab.update(|state| state.log.add_note(note.to_owned()));
    }
    let view = area_in_view(tab).await?;
    let x = (view.x + top_left.x).floor().max(0.0);
    let y = (view.y + top_left.y).floor().max(0.0);
    Ok(Area {
        x,
        y,
        width: ((view.x + bottom_right.x).ceil() - x).max(1.0),
        height: ((view.y + bottom_right.y).ceil() - y).max(1.0),
    })
}

/// As much of `whole` as one image holds. A note says what is left out.
fn part_to_show(tab: &Tab, whole: Area, offset: usize) -> Result<Area> {
    let Area { width, height, .. } = whole;
    let top = offset as f64;
    if top >= height {
        fail!(
            InvalidArgument,
            "it is only {height} pixels high. Use a smaller offset."
        );
    }
    let part = Area {
        x: whole.x,
        y: whole.y + top,
        width: width.min(f64::from(MAX_SIDE)).ceil(),
        height: (height - top).min(f64::from(MAX_SIDE)).ceil(),
    };
    let bottom = top + part.height;
    let mut note = format!("The screenshot is {} by {}", part.width, part.height);
    if part.width < width || part.height < height {
        note += &format!(", of {width} by {height}");
    }
    if bottom < height {
        note += &format!("; browser_read goes on with offset={bottom}");
    }
    tab.update(|state| state.log.add_note(note + "."));
    Ok(part)
}
