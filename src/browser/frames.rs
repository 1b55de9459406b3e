//! The frames of a tab, in whichever process each runs.

use chromiumoxide::cdp::browser_protocol::dom::GetFrameOwnerParams;
use chromiumoxide::cdp::browser_protocol::page::{FrameId, GetFrameTreeParams};
use serde::Deserialize;

use super::accessibility::DocumentId;
use super::tab::{DomNode, Tab};
use crate::chrome::{CdpSession, FrameInfo};
use crate::failure::{Result, failure};

const MAX_FRAMES: usize = 40;

/// A tab's page, or an `<iframe>` somewhere in it.
pub struct Frame {
    pub id: FrameId,
    pub parent: Option<FrameId>,
    pub document: DocumentId,
    pub url: String,
    pub session: CdpSession,
}

/// A tab's frames at one moment. The main frame is first.
pub struct Frames(Vec<Frame>);

/// Chrome's reply to `Page.getFrameTree`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct FrameTreeReply {
    frame_tree: FrameTree,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct FrameTree {
    frame: FrameInfo,
    #[serde(default)]
    child_frames: Vec<FrameTree>,
}

impl Frames {
    /// Fails if any of them shows a site that the tab's allowlist refuses.
    pub async fn of(tab: &Tab) -> Result<Self> {
        let mut frames = Vec::new();
        for session in tab.sessions() {
            let reply: Result<FrameTreeReply> = session.send_as(GetFrameTreeParams {}).await;
            match reply {
                Ok(reply) => flatten(reply.frame_tree, &session, &mut frames),
                Err(failure) if frames.is_empty() => return Err(failure),
                // An inner frame has just gone.
                Err(_) => {}
            }
        }
        if frames.len() > MAX_FRAMES {
            let note = format!("The page has over {MAX_FRAMES} frames, and the rest are not read.");
            tab.update(|state| state.log.add_note(note));
        }
        frames.truncate(MAX_FRAMES);
        let urls = frames.iter().map(|frame| frame.url.clone()).collect();
        tab.update(|state| state.frame_urls = urls);
        check_origins(tab).await?;
        Ok(Self(frames))
    }

    pub fn main_frame(&self) -> Option<&Frame> {
        self.0.first()
    }

    pub fn showing(&self, document: DocumentId) -> Option<&Frame> {
        self.0.iter().find(|frame| frame.document == document)
    }

    pub fn parent_of(&self, frame: &Frame) -> Option<&Frame> {
        let parent = frame.parent.as_ref()?;
        self.0.iter().find(|other| other.id == *parent)
    }

    pub fn children_of(&self, frame: &Frame) -> Vec<&Frame> {
        let is_child = |other: &&Frame| other.parent.as_ref() == Some(&frame.id);
        self.0.iter().filter(is_child).collect()
    }
}

impl Frame {
    /// The `<iframe>` in this frame that shows `child`. `None` if it has gone.
    pub async fn element_of(&self, child: &Self) -> Option<DomNode> {
        let command = GetFrameOwnerParams::new(child.id.clone());
        let reply = self.session.send(command).await.ok()?;
        Some(DomNode {
            session: self.session.clone(),
            id: reply.backend_node_id,
        })
    }
}

fn flatten(tree: FrameTree, session: &CdpSession, frames: &mut Vec<Frame>) {
    frames.push(Frame {
        id: tree.frame.id,
        parent: tree.frame.parent_id,
        document: DocumentId::of(&tree.frame.loader_id),
        url: tree.frame.url,
        session: session.clone(),
    });
    for child in tree.child_frames {
        flatten(child, session, frames);
    }
}

async fn check_origins(tab: &Tab) -> Result<()> {
    let allowlist = tab.allowlist();
    for origin in tab.origins() {
        let admitted = allowlist.admit_url(&origin).await;
        // A failure with no rule is a failed lookup, which is no refusal.
        if admitted.is_err_and(|failure| failure.rule.is_some()) {
            let refusal = failure!(
                PermissionDenied,
                "the tab shows {origin}, which this call is not cleared for. Send the call again \
                 to ask the owner, or open another address."
            );
            return Err(refusal.by_rule("other sites"));
        }
    }
    Ok(())
}
