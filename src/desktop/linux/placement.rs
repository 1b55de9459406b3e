//! Where an element really is on the desktop, which is not always where its toolkit says.

use super::atspi::{Address, Atspi, Origin};
use super::connection::XConnection;
use super::windows;
use crate::desktop::geometry::{Point, Rect};
use crate::desktop::window::Window;

/// A faulty program could make an element its own ancestor.
const MAX_ANCESTORS: usize = 100;

/// Places the elements of one window.
pub struct Placement<'a> {
    pub atspi: &'a Atspi,
    /// `None` on Wayland.
    pub x11: Option<&'a XConnection>,
    pub window: &'a Window,
    /// The element that is the window.
    pub root: Address,
    pub is_gtk4: bool,
}

impl Placement<'_> {
    /// In the desktop's units. `None` if the element has gone, or its place cannot be known.
    pub async fn bounds(&self, element: &Address) -> Option<Rect> {
        let root_extents = self.atspi.extents(&self.root, Origin::Screen).await?;
        let scale = self.scale(root_extents);
        // GTK 4, and any program on Wayland, knows only where an element is within its window.
        let in_window = content_corner(self.window.bounds, scaled(root_extents, scale));
        let (origin, corner) = match self.x11 {
            None if self.is_in_popup(element).await => return None,
            None => (Origin::Window, in_window),
            Some(x11) if self.is_gtk4 => {
                let in_popover = self.popover_corner(x11, element, scale).await;
                (Origin::Window, in_popover.unwrap_or(in_window))
            }
            Some(_) => (Origin::Screen, Point { x: 0, y: 0 }),
        };
        let extents = scaled(self.atspi.extents(element, origin).await?, scale);
        Some(Rect {
            x: extents.x.saturating_add(corner.x),
            y: extents.y.saturating_add(corner.y),
            ..extents
        })
    }

    /// After its window has moved, LibreOffice places all that is in its root pane too high by its
    /// menu bar, until it next sees the pointer. The pane then ends above the window's content.
    pub async fn drift(&self, element: &Address) -> Option<i32> {
        if self.x11.is_none() || self.is_gtk4 {
            return None;
        }
        let atspi = self.atspi;
        for ancestor in self.ancestors(element).await {
            if atspi.role(&ancestor).await? != "root pane" {
                continue;
            }
            let pane = atspi.extents(&ancestor, Origin::Screen).await?;
            let content = atspi.first_children(&self.root, 1).await.pop()?;
            let content = atspi.extents(&content, Origin::Screen).await?;
            let scale = self.scale(atspi.extents(&self.root, Origin::Screen).await?);
            let gap = content.bottom().saturating_sub(pane.bottom());
            return (gap > 0 && pane.width == content.width).then_some(gap.saturating_mul(scale));
        }
        None
    }

    /// On a scaled desktop, toolkits count in larger units than X11 does.
    fn scale(&self, root_extents: Rect) -> i32 {
        let ratio = f64::from(self.window.bounds.width) / f64::from(root_extents.width.max(1));
        ratio.round().clamp(1.0, 4.0) as i32
    }

    /// GTK 4 places a popover at the corner of its button, wherever it is drawn. It is an X11
    /// window of its own, and is recognised by its size. Gives what its elements are measured from.
    async fn popover_corner(
        &self,
        x11: &XConnection,
        element: &Address,
        scale: i32,
    ) -> Option<Point> {
        let popups = windows::popup_bounds(x11, self.window).ok()?;
        if popups.is_empty() {
            return None;
        }
        for ancestor in self.ancestors(element).await {
            // A menu's page is no widget, and has no size.
            let Some(claimed) = self.atspi.extents(&ancestor, Origin::Window).await else {
                continue;
            };
            let claimed = scaled(claimed, scale);
            let size = (claimed.width, claimed.height);
            if let Some(popup) = popups.iter().find(|it| (it.width, it.height) == size) {
                return Some(Point {
                    x: popup.x.saturating_sub(claimed.x),
                    y: popup.y.saturating_sub(claimed.y),
                });
            }
        }
        None
    }

    /// On Wayland, nothing tells where a menu or a popover is drawn.
    async fn is_in_popup(&self, element: &Address) -> bool {
        let mut is_in_popup = false;
        for ancestor in self.ancestors(element).await {
            let role = self.atspi.role(&ancestor).await.unwrap_or_default();
            // A web page's menu is drawn in the page.
            if role.starts_with("document") {
                return false;
            }
            is_in_popup |= matches!(role.as_str(), "menu" | "popup menu")
                || (self.is_gtk4 && self.atspi.name(&ancestor).await == "GtkPopoverContent");
        }
        is_in_popup
    }

    /// The nearest first, up to the window and without it.
    async fn ancestors(&self, element: &Address) -> Vec<Address> {
        let mut ancestors: Vec<Address> = Vec::new();
        while ancestors.len() < MAX_ANCESTORS {
            let child = ancestors.last().unwrap_or(element);
            let parent = self.atspi.parent(child).await;
            match parent {
                Some(parent) if parent != self.root => ancestors.push(parent),
                _ => break,
            }
        }
        ancestors
    }
}

fn scaled(rect: Rect, scale: i32) -> Rect {
    Rect {
        x: rect.x.saturating_mul(scale),
        y: rect.y.saturating_mul(scale),
        width: rect.width.saturating_mul(scale),
        height: rect.height.saturating_mul(scale),
    }
}

/// Where content of this size starts. A frame is as thick below as at its sides, and the rest of it
/// is the title bar. A shadow, which makes the content the larger, is a frame of negative width.
fn content_corner(window: Rect, content: Rect) -> Point {
    let side = window.width.saturating_sub(content.width) / 2;
    let above_and_below = window.height.saturating_sub(content.height);
    Point {
        x: window.x.saturating_add(side),
        y: window
            .y
            .saturating_add(above_and_below.saturating_sub(side)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn content_starts_below_the_title_bar() {
        let window = Rect::between(100, 100, 504, 427);
        let corner = content_corner(window, Rect::between(0, 0, 400, 300));
        assert_eq!(corner, Point { x: 102, y: 125 });
    }
}
