//! The mouse, at a point of a tab's viewport.

use chromiumoxide::cdp::browser_protocol::input::{
    DispatchMouseEventParams, DispatchMouseEventType, MouseButton,
};
use serde::{Deserialize, Serialize};

use super::session::CdpSession;
use crate::failure::Result;

/// A position in CSS pixels, from the top left corner of a viewport.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Point {
    pub x: f64,
    pub y: f64,
}

impl Point {
    pub fn distance_to(self, other: Self) -> f64 {
        (self.x - other.x).hypot(self.y - other.y)
    }
}

impl CdpSession {
    pub async fn move_mouse(&self, to: Point) -> Result<()> {
        let event = mouse_event(DispatchMouseEventType::MouseMoved, to);
        self.send(event).await?;
        Ok(())
    }

    /// Both events leave at once, so that the button comes up even if it opens a dialog.
    pub async fn click(&self, at: Point) -> Result<()> {
        let pressed = self.send(left_button(DispatchMouseEventType::MousePressed, at));
        let released = self.send(left_button(DispatchMouseEventType::MouseReleased, at));
        tokio::try_join!(pressed, released)?;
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
