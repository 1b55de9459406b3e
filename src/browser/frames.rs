//! The frames of a tab, in whichever process each runs.

use chromiumoxide::cdp::browser_protocol::dom::GetFrameOwnerParams;
use chromiumoxide::cdp::browser_protocol::page::GetFrameTreeParams;
use serde_json::Value;

use super::tab::Tab;
use crate::chrome::CdpSession;
use crate::failure::{Result, failure};

const MAX_FRAMES: usize = 40;

pub struct Frame {
    pub id: String,
    pub parent: Option<String>,
    /// Changes with each new page in the frame.
    pub document: String,
    pub url: String,
    pub session: CdpSession,
}

/// The main frame is first.
pub struct Frames(pub Vec<Frame>);

impl Frames {
    /// Fails if any of them shows a site that the tab's holder is not cleared for.
    pub async fn of(tab: &Tab) -> Result<Self> {
        let mut frames = Vec::new();
        for session in tab.sessions() {
            match session.send(GetFrameTreeParams {}).await {
                Ok(tree) => gather(&tree["frameTree"], &session, &mut frames),
                Err(failure) if frames.is_empty() => return Err(failure),
                // The frame has just gone.
                Err(_) => {}
            }
        }
        frames.truncate(MAX_FRAMES);
        tab.state.send_modify(|state| {
            state.frame_urls = frames.iter().map(|frame| frame.url.clone()).collect()
        });
        let allowlist = tab.holder.lock().allowlist.clone();
        for address in tab.addresses() {
            if allowlist
                .admit_url(&address)
                .await
                .is_err_and(|failure| failure.rule.is_some())
            {
                let advice = "Send the call again to ask the owner, or open another address.";
                return Err(failure!(
                    PermissionDenied,
                    "the tab shows {address}, which this call is not cleared for. {advice}"
                )
                .by_rule("other sites"));
            }
        }
        Ok(Self(frames))
    }

    pub fn parent_of(&self, frame: &Frame) -> Option<&Frame> {
        self.0
            .iter()
            .find(|other| Some(&other.id) == frame.parent.as_ref())
    }

    /// The frame above, and the element there that holds this one.
    pub async fn holder_of(&self, frame: &Frame) -> Option<(&Frame, i64)> {
        let parent = self.parent_of(frame)?;
        let owner = parent
            .session
            .send(GetFrameOwnerParams::new(frame.id.clone()))
            .await
            .ok()?;
        Some((parent, owner["backendNodeId"].as_i64()?))
    }
}

fn gather(tree: &Value, session: &CdpSession, frames: &mut Vec<Frame>) {
    let field = |name: &str| tree["frame"][name].as_str().map(str::to_owned);
    frames.push(Frame {
        id: field("id").unwrap_or_default(),
        parent: field("parentId"),
        document: field("loaderId").unwrap_or_default(),
        url: field("url").unwrap_or_default(),
        session: session.clone(),
    });
    tree["childFrames"]
        .as_array()
        .into_iter()
        .flatten()
        .for_each(|child| gather(child, session, frames));
}
