//! The mouse, at a point of a tab's viewport.

use chromiumoxide::cdp::browser_protocol::input::{
    DispatchMouseEventParams, DispatchMouseEventType, MouseButton,
};
use futures_util::future::try_join_all;
use serde::{Deserialize, Serialize};

use super::session::CdpSession;
use crate::failure::Result;

/// The protocol's bit for the left button, among those that are held.
const LEFT_IS_HELD: i64 = 1;

/// A position in CSS pixels, from the top left corner of a viewport.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Point {
    pub x: f64,
    pub y: f64,
}

/// Which button is clicked, and how often.
#[derive(Clone, Copy)]
pub enum ClickKind {
    Single,
    Double,
    Right,
}

impl Point {
    pub fn distance_to(self, other: Self) -> f64 {
        (self.x - other.x).hypot(self.y - other.y)
    }

    /// The point that is this `fraction` of the way to `other`.
    pub fn towards(self, other: Self, fraction: f64) -> Self {
        Self {
            x: self.x + (other.x - self.x) * fraction,
            y: self.y + (other.y - self.y) * fraction,
        }
    }
}

impl CdpSession {
    pub async fn move_mouse(&self, to: Point) -> Result<()> {
        let event = mouse_event(DispatchMouseEventType::MouseMoved, to);
        self.send(event).await?;
        Ok(())
    }

    pub async fn click(&self, at: Point) -> Result<()> {
        self.click_as(ClickKind::Single, at).await
    }

    /// All events leave at once, so that the button comes up even if it opens a dialog.
    pub async fn click_as(&self, kind: ClickKind, at: Point) -> Result<()> {
        let (button, clicks) = match kind {
            ClickKind::Single => (MouseButton::Left, 1),
            ClickKind::Double => (MouseButton::Left, 2),
            ClickKind::Right => (MouseButton::Right, 1),
        };
        let mut sent = Vec::new();
        for count in 1..=clicks {
            for change in [
                DispatchMouseEventType::MousePressed,
                DispatchMouseEventType::MouseReleased,
            ] {
                sent.push(self.send(DispatchMouseEventParams {
                    button: Some(button.clone()),
                    click_count: Some(count),
                    ..mouse_event(change, at)
                }));
            }
        }
        try_join_all(sent).await?;
        Ok(())
    }

    /// Presses the left button, and keeps it down.
    pub async fn hold_button(&self, at: Point) -> Result<()> {
        let event = DispatchMouseEventParams {
            buttons: Some(LEFT_IS_HELD),
            ..left_button(DispatchMouseEventType::MousePressed, at)
        };
        self.send(event).await?;
        Ok(())
    }

    /// Moves with the left button down. Over a draggable element, Chrome makes an HTML drag of it.
    pub async fn drag_mouse(&self, to: Point) -> Result<()> {
        let event = DispatchMouseEventParams {
            button: Some(MouseButton::Left),
            buttons: Some(LEFT_IS_HELD),
            ..mouse_event(DispatchMouseEventType::MouseMoved, to)
        };
        self.send(event).await?;
        Ok(())
    }

    pub async fn release_button(&self, at: Point) -> Result<()> {
        let event = left_button(DispatchMouseEventType::MouseReleased, at);
        self.send(event).await?;
        Ok(())
    }

    /// Scrolls what is under `at` by these many pixels.
    pub async fn turn_wheel(&self, at: Point, right: f64, down: f64) -> Result<()> {
        let event = DispatchMouseEventParams {
            delta_x: Some(right),
            delta_y: Some(down),
            ..mouse_event(DispatchMouseEventType::MouseWheel, at)
        };
        self.send(event).await?;
        Ok(())
    }
}

fn left_button(kind: DispatchMouseEventType, at: Point) -> DispatchMouseEventParams {
    DispatchMouseEventParams {
        button: Some(MouseButton::Left),
        click_count: Some(1),
        ..mouse_event(kind, at)
    }
}

fn mouse_event(kind: DispatchMouseEventType, at: Point) -> DispatchMouseEventParams {
    DispatchMouseEventParams::new(kind, at.x, at.y)
}
