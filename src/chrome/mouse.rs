//! The mouse, at a point of a tab's viewport.

use chromiumoxide::cdp::browser_protocol::input::{
    DispatchMouseEventParams, DispatchMouseEventType, MouseButton,
};

use super::CdpSession;
use crate::failure::Result;

pub type Point = (f64, f64);

impl CdpSession {
    pub async fn move_mouse(&self, (x, y): Point) -> Result<()> {
        self.send(DispatchMouseEventParams::new(
            DispatchMouseEventType::MouseMoved,
            x,
            y,
        ))
        .await
        .map(drop)
    }

    /// Both events leave at once, so that the button comes up even if it opens a dialog.
    pub async fn click(&self, (x, y): Point) -> Result<()> {
        let send = |kind: DispatchMouseEventType| {
            let event = DispatchMouseEventParams::new(kind, x, y);
            self.send(DispatchMouseEventParams {
                button: Some(MouseButton::Left),
                click_count: Some(1),
                ..event
            })
        };
        tokio::try_join!(
            send(DispatchMouseEventType::MousePressed),
            send(DispatchMouseEventType::MouseReleased)
        )
        .map(drop)
    }

    pub async fn turn_wheel(&self, (x, y): Point, (across, down): Point) -> Result<()> {
        let wheel = DispatchMouseEventParams::new(DispatchMouseEventType::MouseWheel, x, y);
        self.send(DispatchMouseEventParams {
            delta_x: Some(across),
            delta_y: Some(down),
            ..wheel
        })
        .await
        .map(drop)
    }
}
