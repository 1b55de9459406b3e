//! An element that a reference names: finding it again, and reaching it with the mouse.

use std::time::Duration;

use chromiumoxide::cdp::browser_protocol::accessibility::GetPartialAxTreeParams;
use chromiumoxide::cdp::browser_protocol::dom::{
    BackendNodeId, ResolveNodeParams, ScrollIntoViewIfNeededParams,
};
use chromiumoxide::cdp::js_protocol::runtime::{
    CallArgument, CallFunctionOnParams, ReleaseObjectParams,
};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::frames::{Frame, Frames};
use super::outline::NodeIdentity;
use super::tab::Tab;
use crate::chrome::{CdpSession, Point};
use crate::failure::{Code, Failure, Result, fail, failure};
use crate::text;

/// How long an element may take to hold still, uncovered and enabled.
const PATIENCE: Duration = Duration::from_secs(2);

pub struct Element<'a> {
    pub frame: &'a Frame,
    pub node: i64,
    reference: u64,
    identity: NodeIdentity,
    tab: &'a Tab,
    frames: &'a Frames,
}

impl<'a> Element<'a> {
    pub fn find(tab: &'a Tab, frames: &'a Frames, reference: u64) -> Result<Self> {
        let known = tab
            .references
            .lock()
            .iter()
            .find(|(_, own)| **own == reference)
            .map(|(identity, _)| identity.clone());
        let identity = known.ok_or_else(|| stale(reference))?;
        let frame = frames
            .0
            .iter()
            .find(|frame| frame.document == identity.document)
            .ok_or_else(|| stale(reference))?;
        Ok(Self {
            frame,
            node: identity.node,
            reference,
            identity,
            tab,
            frames,
        })
    }

    /// A page may use one element again for something else.
    pub async fn check_unchanged(&self) -> Result<()> {
        let alone = GetPartialAxTreeParams {
            backend_node_id: self.id(),
            fetch_relatives: Some(false),
            ..Default::default()
        };
        let now = self.frame.session.send(alone).await.unwrap_or_default();
        let is_same = NodeIdentity::of(&now["nodes"][0], &self.frame.document).as_ref()
            == Some(&self.identity);
        if is_same {
            Ok(())
        } else {
            Err(stale(self.reference))
        }
    }

    /// Runs one of the verbs of `element.js`.
    pub async fn perform(&self, verb: &str, argument: impl Into<Value>) -> Result<Value> {
        self.perform_on(&self.frame.session, self.node, verb, argument.into())
            .await
    }

    /// Calls `function` with the element as `this`.
    pub async fn call(&self, function: &str) -> Result<Value> {
        self.call_on(&self.frame.session, self.node, function, Vec::new())
            .await
    }

    pub async fn reveal(&self) -> Result<()> {
        let scroll = ScrollIntoViewIfNeededParams {
            backend_node_id: self.id(),
            ..Default::default()
        };
        // What cannot be scrolled to is reported when it is aimed at.
        let _ = self.frame.session.send(scroll).await;
        // Chrome sends the mouse to the frame that it last painted at that place.
        if self.frame.parent.is_some() {
            self.perform("paint", ()).await?;
        }
        Ok(())
    }

    /// Moves the mouse onto the element, and gives the place.
    pub async fn hover(&self, must_be_enabled: bool) -> Result<Point> {
        self.reveal().await?;
        let (deadline, mut mouse) = (Instant::now() + PATIENCE, None::<Point>);
        loop {
            match self.aim(must_be_enabled).await {
                // The mouse's arrival can itself move things.
                Ok((x, y)) if mouse.is_some_and(|mouse| (mouse.0 - x).hypot(mouse.1 - y) < 2.0) => {
                    return Ok((x, y));
                }
                Ok(_) if Instant::now() > deadline => {
                    fail!(
                        Conflict,
                        "e{} keeps moving. Wait, or use evaluate.",
                        self.reference
                    )
                }
                Ok((x, y)) => {
                    self.tab.session.move_mouse((x, y)).await?;
                    mouse = Some((x, y));
                }
                Err(failure) if failure.code != Code::Conflict || Instant::now() > deadline => {
                    return Err(failure);
                }
                Err(_) => {
                    self.perform("centre", Value::Null).await?;
                    sleep(Duration::from_millis(50)).await;
                }
            }
        }
    }

    pub async fn click(&self) -> Result<()> {
        self.tab.session.click(self.hover(true).await?).await
    }

    async fn aim(&self, must_be_enabled: bool) -> Result<Point> {
        let (mut point, mut frame) = (self.perform("aim", must_be_enabled).await?, self.frame);
        while frame.parent.is_some() {
            let (parent, holder) = self
                .frames
                .holder_of(frame)
                .await
                .ok_or_else(|| stale(self.reference))?;
            (point, frame) = (
                self.perform_on(&parent.session, holder, "carry", point)
                    .await?,
                parent,
            );
        }
        point["x"]
            .as_f64()
            .zip(point["y"].as_f64())
            .ok_or_else(|| stale(self.reference))
    }

    async fn perform_on(
        &self,
        session: &CdpSession,
        node: i64,
        verb: &str,
        argument: Value,
    ) -> Result<Value> {
        let outcome = self
            .call_on(
                session,
                node,
                include_str!("element.js"),
                vec![json!(verb), argument],
            )
            .await?;
        match outcome["problem"].as_str() {
            Some(problem) => fail!(
                Conflict,
                "e{} {}.",
                self.reference,
                text::one_line(&text::clip(problem, 2000))
            ),
            None if outcome["isGone"] == true => Err(stale(self.reference)),
            None => Ok(outcome),
        }
    }

    async fn call_on(
        &self,
        session: &CdpSession,
        node: i64,
        function: &str,
        arguments: Vec<Value>,
    ) -> Result<Value> {
        let node = ResolveNodeParams {
            backend_node_id: Some(BackendNodeId::new(node)),
            ..Default::default()
        };
        let resolved = session.send(node).await.unwrap_or_default();
        let object = resolved["object"]["objectId"]
            .as_str()
            .ok_or_else(|| stale(self.reference))?;
        call_function(session, object, function, arguments).await
    }

    fn id(&self) -> Option<BackendNodeId> {
        Some(BackendNodeId::new(self.node))
    }
}

/// Calls `function` with `object` as `this`, and then lets go of the object.
pub async fn call_function(
    session: &CdpSession,
    object: &str,
    function: &str,
    arguments: Vec<Value>,
) -> Result<Value> {
    let arguments = arguments.into_iter().map(|value| CallArgument {
        value: Some(value),
        ..Default::default()
    });
    let reply = session.send(CallFunctionOnParams {
        object_id: Some(object.to_owned().into()),
        arguments: Some(arguments.collect()),
        await_promise: Some(true),
        return_by_value: Some(true),
        ..CallFunctionOnParams::new(function)
    });
    session.send_no_wait(ReleaseObjectParams::new(object.to_owned()));
    CdpSession::value_of(reply.await?)
}

fn stale(reference: u64) -> Failure {
    failure!(
        NotFound,
        "e{reference} is stale: it has changed, or is not in this tab's page. Use a ref from the latest snapshot."
    )
}
