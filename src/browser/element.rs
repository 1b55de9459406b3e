//! An element that a reference names: finding it again, and reaching it with the mouse.

use std::time::Duration;

use chromiumoxide::cdp::browser_protocol::accessibility::GetPartialAxTreeParams;
use chromiumoxide::cdp::browser_protocol::dom::ScrollIntoViewIfNeededParams;
use chromiumoxide::cdp::js_protocol::runtime::{
    CallArgument, CallFunctionOnParams, ReleaseObjectParams, RemoteObjectId,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::accessibility::{AxTree, NodeIdentity};
use super::frames::{Frame, Frames};
use super::tab::{DomNode, Tab};
use crate::chrome::{CdpSession, Point, ScriptReply};
use crate::failure::{Code, Failure, Result, fail, failure};
use crate::text;

/// How long an element may take to hold still, uncovered and enabled.
const READY_TIMEOUT: Duration = Duration::from_secs(2);
const RETRY_INTERVAL: Duration = Duration::from_millis(50);
/// An element that moves by fewer pixels than this is holding still.
const STILL_DISTANCE: f64 = 2.0;

/// An element of one of the tab's snapshots, whose document is still shown.
pub struct Element<'a> {
    pub node: DomNode,
    reference: u64,
    identity: NodeIdentity,
    tab: &'a Tab,
    frame: &'a Frame,
    frames: &'a Frames,
}

/// What `element.js` can do to an element. Each is described there.
#[derive(Clone, Copy, Serialize)]
#[serde(tag = "command", content = "argument", rename_all = "camelCase")]
pub enum ElementCommand<'a> {
    HoverPoint,
    ClickPoint,
    TopLeft,
    BottomRight,
    Exists,
    #[serde(rename_all = "camelCase")]
    ToParentPoint {
        point: Point,
        must_reach: bool,
    },
    ScrollToCentre,
    AwaitPaint,
    Focus,
    Select(&'a str),
    TakesFiles(usize),
}

/// What `element.js` gives back. Each command sets only the fields that concern it.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct CommandOutcome {
    /// Why the command could not be done, as the rest of a sentence about the element.
    problem: Option<String>,
    is_gone: bool,
    point: Option<Point>,
    /// It is a list that the page draws itself, and nothing has been chosen in it.
    pub opens_on_click: bool,
    pub is_file_input: bool,
}

impl<'a> Element<'a> {
    pub fn find(tab: &'a Tab, frames: &'a Frames, reference: u64) -> Result<Self> {
        let identity = tab.references.lock().identity(reference);
        let identity = identity.ok_or_else(|| stale(reference))?;
        Self::with_identity(tab, frames, reference, identity)
    }

    /// Another element, such as an option of this one. Failures name this one.
    pub fn part(&self, identity: NodeIdentity) -> Result<Self> {
        Self::with_identity(self.tab, self.frames, self.reference, identity)
    }

    fn with_identity(
        tab: &'a Tab,
        frames: &'a Frames,
        reference: u64,
        identity: NodeIdentity,
    ) -> Result<Self> {
        let Some(frame) = frames.showing(identity.document) else {
            return Err(stale(reference));
        };
        Ok(Self {
            node: DomNode {
                session: frame.session.clone(),
                id: identity.node,
            },
            reference,
            identity,
            tab,
            frame,
            frames,
        })
    }

    /// As in `e12`.
    pub fn name(&self) -> String {
        format!("e{}", self.reference)
    }

    /// Fails if the role or the name has changed: a page may reuse an element for something else.
    /// One that is hidden gets a moment to come back, as it does when a popup closes.
    pub async fn check_unchanged(&self) -> Result<()> {
        let deadline = Instant::now() + READY_TIMEOUT;
        loop {
            let only_this_node = GetPartialAxTreeParams {
                backend_node_id: Some(self.node.id),
                fetch_relatives: Some(false),
                ..Default::default()
            };
            let reply: Result<AxTree> = self.node.session.send_as(only_this_node).await;
            let tree = reply.map_err(|_| stale(self.reference))?;
            match tree.nodes.first() {
                Some(node) if node.identity(self.identity.document) == Some(self.identity) => {
                    return Ok(());
                }
                Some(node) if node.ignored => {}
                _ => return Err(stale(self.reference)),
            }
            self.run(ElementCommand::Exists).await?;
            if Instant::now() > deadline {
                fail!(
                    NotFound,
                    "{} is hidden now. If a popup or a dialog is open, close it first.",
                    self.name()
                );
            }
            sleep(RETRY_INTERVAL).await;
        }
    }

    /// Fails with [`Code::Conflict`] if the element's state does not allow the command.
    pub async fn run(&self, command: ElementCommand<'_>) -> Result<CommandOutcome> {
        self.run_on(&self.node, command).await
    }

    /// Calls `function` with the element as `this`.
    pub async fn call(&self, function: &str) -> Result<Value> {
        let object = self.resolve(&self.node).await?;
        call_and_release(&self.node.session, object, function, None).await
    }

    pub async fn scroll_into_view(&self) -> Result<()> {
        let scroll = ScrollIntoViewIfNeededParams {
            backend_node_id: Some(self.node.id),
            ..Default::default()
        };
        // What cannot be scrolled to is reported when a point on it is looked for.
        let _ = self.node.session.send(scroll).await;
        // Chrome sends the mouse to the frame that it last painted at that point.
        if self.frame.parent.is_some() {
            self.run(ElementCommand::AwaitPaint).await?;
        }
        Ok(())
    }

    /// Moves the mouse onto the element, and gives its position.
    pub async fn hover(&self) -> Result<Point> {
        self.move_mouse_to(ElementCommand::HoverPoint).await
    }

    /// As [`Self::hover`], but only for an element that is enabled.
    pub async fn hover_to_click(&self) -> Result<Point> {
        self.move_mouse_to(ElementCommand::ClickPoint).await
    }

    pub async fn click(&self) -> Result<()> {
        let point = self.hover_to_click().await?;
        self.tab.session.click(point).await
    }

    /// The top left and the bottom right one, which may be covered or outside the viewport.
    pub async fn corners(&self) -> Result<(Point, Point)> {
        let top_left = self.point_in_tab(ElementCommand::TopLeft).await?;
        let bottom_right = self.point_in_tab(ElementCommand::BottomRight).await?;
        Ok((top_left, bottom_right))
    }

    pub async fn centre(&self) -> Result<Point> {
        let (top_left, bottom_right) = self.corners().await?;
        Ok(top_left.towards(bottom_right, 0.5))
    }

    /// Follows the point that `find_point` gives until it holds still, since the mouse's arrival
    /// can itself move things.
    async fn move_mouse_to(&self, find_point: ElementCommand<'_>) -> Result<Point> {
        self.scroll_into_view().await?;
        let deadline = Instant::now() + READY_TIMEOUT;
        let mut mouse: Option<Point> = None;
        loop {
            let point = match self.point_in_tab(find_point).await {
                Ok(point) => point,
                Err(failure) if failure.code == Code::Conflict && Instant::now() <= deadline => {
                    self.run(ElementCommand::ScrollToCentre).await?;
                    sleep(RETRY_INTERVAL).await;
                    continue;
                }
                Err(failure) => return Err(failure),
            };
            if mouse.is_some_and(|mouse| mouse.distance_to(point) < STILL_DISTANCE) {
                return Ok(point);
            }
            if Instant::now() > deadline {
                let reference = self.reference;
                fail!(
                    Conflict,
                    "e{reference} keeps moving. Wait, or use evaluate."
                );
            }
            self.tab.session.move_mouse(point).await?;
            mouse = Some(point);
        }
    }

    /// Finds a point in the element's own frame, and converts it for each frame around that.
    async fn point_in_tab(&self, find_point: ElementCommand<'_>) -> Result<Point> {
        let is_stale = || stale(self.reference);
        let mut point = self.run(find_point).await?.point.ok_or_else(is_stale)?;
        let must_reach = !matches!(
            find_point,
            ElementCommand::TopLeft | ElementCommand::BottomRight
        );
        let mut frame = self.frame;
        while frame.parent.is_some() {
            let parent = self.frames.parent_of(frame).ok_or_else(is_stale)?;
            let iframe = parent.element_of(frame).await.ok_or_else(is_stale)?;
            let convert = ElementCommand::ToParentPoint { point, must_reach };
            let converted = self.run_on(&iframe, convert).await?;
            point = converted.point.ok_or_else(is_stale)?;
            frame = parent;
        }
        Ok(point)
    }

    async fn run_on(&self, node: &DomNode, command: ElementCommand<'_>) -> Result<CommandOutcome> {
        let object = self.resolve(node).await?;
        let argument = Some(json!(command));
        let script = include_str!("element.js");
        let value = call_and_release(&node.session, object, script, argument).await?;
        // Some commands give nothing.
        let outcome: CommandOutcome = serde_json::from_value(value).unwrap_or_default();
        if let Some(problem) = &outcome.problem {
            let problem = text::one_line(&text::clip(problem, 2000));
            fail!(Conflict, "e{} {problem}.", self.reference);
        }
        if outcome.is_gone {
            return Err(stale(self.reference));
        }
        Ok(outcome)
    }

    async fn resolve(&self, node: &DomNode) -> Result<RemoteObjectId> {
        node.resolve().await.map_err(|_| stale(self.reference))
    }
}

/// As [`call_function`], and then releases the handle.
pub async fn call_and_release(
    session: &CdpSession,
    object: RemoteObjectId,
    function: &str,
    argument: Option<Value>,
) -> Result<Value> {
    let value = call_function(session, &object, function, argument).await;
    session.send_no_wait(ReleaseObjectParams::new(object));
    value
}

/// Calls `function` with `object` as `this`.
pub async fn call_function(
    session: &CdpSession,
    object: &RemoteObjectId,
    function: &str,
    argument: Option<Value>,
) -> Result<Value> {
    let argument = argument.map(|value| CallArgument {
        value: Some(value),
        ..Default::default()
    });
    let reply = session.send_as::<ScriptReply, _>(CallFunctionOnParams {
        object_id: Some(object.clone()),
        arguments: Some(Vec::from_iter(argument)),
        await_promise: Some(true),
        return_by_value: Some(true),
        ..CallFunctionOnParams::new(function)
    });
    reply.await?.into_value()
}

fn stale(reference: u64) -> Failure {
    failure!(
        NotFound,
        "e{reference} is stale: it has changed, or is not in this tab's page. Use a ref from the \
         latest snapshot."
    )
}
