//! Reading a tab: as a snapshot, a screenshot, plain text, or one of its logs.

use std::collections::HashMap;
use std::fmt::Display;
use std::sync::atomic::{AtomicU64, Ordering};

use chromiumoxide::cdp::browser_protocol::accessibility::GetFullAxTreeParams;
use chromiumoxide::cdp::browser_protocol::page::{
    CaptureScreenshotFormat, CaptureScreenshotParams,
};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde_json::Value;

use super::accessibility::AxTree;
use super::frames::{Frame, Frames};
use super::outline::{Line, outline};
use super::tab::{Dialog, Tab, TabId};
use crate::blocking::blocking;
use crate::failure::Result;
use crate::text;

const READ_TITLE: &str = "String(document.title).slice(0, 200)";

/// The form in which a tab is read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ViewKind {
    /// An outline of the page, with a reference for each element.
    Snapshot,
    /// A JPEG in base64.
    Screenshot,
    Text,
    Console,
    Network,
}

/// A tab as it was read.
pub struct PageView {
    pub tab: TabId,
    pub url: String,
    pub title: String,
    /// The HTTP status of the page.
    pub status: Option<u64>,
    pub is_loading: bool,
    /// How many console errors there have been since the last view.
    pub new_errors: usize,
    /// The page cannot be read while one is open.
    pub dialog: Option<Dialog>,
    /// In the form that was asked for.
    pub content: String,
}

impl PageView {
    pub(super) fn of(tab: &Tab, content: String) -> Self {
        let new_errors = tab.take(|state| &mut state.log.new_errors);
        let state = tab.state.borrow();
        Self {
            tab: tab.id,
            url: state.url.clone(),
            title: state.title.clone(),
            status: state.log.status,
            is_loading: state.is_loading,
            new_errors,
            dialog: state.dialog.clone(),
            content,
        }
    }
}

impl ViewKind {
    /// The content, if it is a log. Those can be read even when the page does not answer.
    pub(super) fn read_log(self, tab: &Tab) -> Option<String> {
        let state = tab.state.borrow();
        match self {
            Self::Console => Some(one_a_line(&state.log.console)),
            Self::Network => Some(one_a_line(&state.log.network)),
            Self::Snapshot | Self::Screenshot | Self::Text => None,
        }
    }

    /// Asks the page for the content.
    pub(super) async fn capture(self, tab: &Tab) -> Result<String> {
        let frames = Frames::of(tab).await?;
        refresh_title(tab).await;
        if self == Self::Screenshot {
            return screenshot(tab).await;
        }
        let main_frame = match frames.main_frame() {
            Some(frame) if !frame.url.starts_with("chrome-error:") => frame,
            // Chrome's error page says nothing that the failure did not.
            _ => return Ok(String::new()),
        };
        let lines = outline_frame(&frames, main_frame).await?;
        if self == Self::Text {
            Ok(as_text(&lines))
        } else {
            Ok(as_snapshot(tab, &lines))
        }
    }
}

/// Chrome's own event about the title comes late.
async fn refresh_title(tab: &Tab) {
    let title = match tab.session.evaluate(READ_TITLE).await {
        Ok(Value::String(title)) => title,
        _ => String::new(),
    };
    tab.update(|state| state.title = title);
}

async fn screenshot(tab: &Tab) -> Result<String> {
    let command = CaptureScreenshotParams {
        format: Some(CaptureScreenshotFormat::Jpeg),
        quality: Some(75),
        ..Default::default()
    };
    let reply = tab.session.send(command).await?;
    Ok(reply.data.into())
}

/// The frame's lines, with those of its inner frames in their places.
fn outline_frame<'a>(frames: &'a Frames, frame: &'a Frame) -> BoxFuture<'a, Result<Vec<Line>>> {
    async move {
        let tree = frame.session.send_as::<AxTree, _>(GetFullAxTreeParams {
            frame_id: Some(frame.id.clone()),
            depth: None,
        });
        let mut inner_frames = HashMap::new();
        for child in frames.children_of(frame) {
            // A frame that goes away meanwhile is left out.
            if let Some(iframe) = frame.element_of(child).await
                && let Ok(lines) = outline_frame(frames, child).await
            {
                inner_frames.insert(iframe.id, lines);
            }
        }
        let tree = tree.await?;
        let document = frame.document.clone();
        blocking(move || Ok(outline(&tree.nodes, &document, inner_frames))).await
    }
    .boxed()
}

/// An element keeps its reference from one snapshot to the next, and no reference is ever reused.
fn as_snapshot(tab: &Tab, lines: &[Line]) -> String {
    static NEXT_REFERENCE: AtomicU64 = AtomicU64::new(1);
    let mut references = tab.references.lock();
    let earlier = std::mem::take(&mut *references);
    let mut snapshot = String::new();
    for line in lines {
        let reference = line.identity.as_ref().map(|identity| {
            let entry = references.entry(identity.clone());
            *entry.or_insert_with(|| match earlier.get(identity) {
                Some(known) => *known,
                None => NEXT_REFERENCE.fetch_add(1, Ordering::Relaxed),
            })
        });
        snapshot.push_str(&line.render(reference));
        snapshot.push('\n');
    }
    snapshot
}

fn as_text(lines: &[Line]) -> String {
    let names = lines.iter().map(|line| line.name.trim());
    one_a_line(names.filter(|name| !name.is_empty()).map(text::visible))
}

fn one_a_line(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| format!("{item}\n")).collect()
}
