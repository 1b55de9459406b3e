//! Looking at a tab.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};

use chromiumoxide::cdp::browser_protocol::accessibility::GetFullAxTreeParams;
use chromiumoxide::cdp::browser_protocol::page::{
    CaptureScreenshotFormat, CaptureScreenshotParams,
};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use super::frames::{Frame, Frames};
use super::outline::{Line, outline};
use super::tab::{Tab, TabId};
use crate::blocking::blocking;
use crate::failure::Result;
use crate::text;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ViewKind {
    Snapshot,
    /// Its content is a JPEG in base64.
    Screenshot,
    Text,
    Console,
    Network,
}

pub struct PageView {
    pub tab: TabId,
    pub url: String,
    pub title: String,
    pub status: Option<u64>,
    pub is_loading: bool,
    pub new_errors: usize,
    /// Its kind and its message. The page cannot be seen while one is open.
    pub dialog: Option<(String, String)>,
    pub content: String,
}

impl PageView {
    pub(super) fn of(tab: &Tab, content: String) -> Self {
        let mut new_errors = 0;
        tab.state
            .send_modify(|state| new_errors = std::mem::take(&mut state.records.new_errors));
        let state = tab.state.borrow();
        let (url, title, dialog) = (state.url.clone(), state.title.clone(), state.dialog.clone());
        Self {
            tab: tab.id,
            url,
            title,
            status: state.records.status,
            is_loading: state.is_loading,
            new_errors,
            dialog,
            content,
        }
    }
}

impl ViewKind {
    /// What can be shown even when the page does not answer.
    pub(super) fn recall(self, tab: &Tab) -> Option<String> {
        let records = &tab.state.borrow().records;
        match self {
            Self::Console => Some(
                records
                    .console
                    .iter()
                    .map(|line| format!("{line}\n"))
                    .collect(),
            ),
            Self::Network => Some(
                records
                    .network
                    .iter()
                    .map(|exchange| format!("{exchange}\n"))
                    .collect(),
            ),
            _ => None,
        }
    }

    pub(super) async fn capture(self, tab: &Tab) -> Result<String> {
        let frames = Frames::of(tab).await?;
        // Chrome's own word on the title comes late.
        let title = tab
            .session
            .evaluate("String(document.title).slice(0, 200)")
            .await
            .unwrap_or_default();
        tab.state
            .send_modify(|state| state.title = title.as_str().unwrap_or_default().to_owned());
        if self == Self::Screenshot {
            let format = Some(CaptureScreenshotFormat::Jpeg);
            let shot = tab
                .session
                .send(CaptureScreenshotParams {
                    format,
                    quality: Some(75),
                    ..Default::default()
                })
                .await?;
            return Ok(shot["data"].as_str().unwrap_or_default().to_owned());
        }
        // Chrome's error page says nothing that the failure did not.
        let Some(main) = frames
            .0
            .first()
            .filter(|main| !main.url.starts_with("chrome-error:"))
        else {
            return Ok(String::new());
        };
        let lines = lines_of(&frames, main).await?;
        Ok(if self == Self::Text {
            as_text(&lines)
        } else {
            as_snapshot(tab, &lines)
        })
    }
}

fn lines_of<'a>(frames: &'a Frames, frame: &'a Frame) -> BoxFuture<'a, Result<Vec<Line>>> {
    async move {
        let whole = GetFullAxTreeParams {
            frame_id: Some(frame.id.clone().into()),
            depth: None,
        };
        let (tree, mut inner) = (frame.session.send(whole), HashMap::new());
        for child in frames
            .0
            .iter()
            .filter(|child| child.parent.as_ref() == Some(&frame.id))
        {
            // A frame that goes away meanwhile is left out.
            if let (Some((_, holder)), Ok(lines)) =
                (frames.holder_of(child).await, lines_of(frames, child).await)
            {
                inner.insert(holder, lines);
            }
        }
        let (tree, document) = (tree.await?, frame.document.clone());
        blocking(move || {
            Ok(outline(
                tree["nodes"].as_array().map_or(&[], Vec::as_slice),
                &document,
                inner,
            ))
        })
        .await
    }
    .boxed()
}

/// An element keeps its reference from one snapshot to the next, and no reference is ever used for another.
fn as_snapshot(tab: &Tab, lines: &[Line]) -> String {
    static LAST_REFERENCE: AtomicU64 = AtomicU64::new(0);
    let mut references = tab.references.lock();
    let earlier = std::mem::take(&mut *references);
    let mut render = |line: &Line| {
        let reference = line.identity.clone().map(|identity| {
            let known = earlier.get(&identity).copied();
            *references.entry(identity).or_insert_with(|| {
                known.unwrap_or_else(|| LAST_REFERENCE.fetch_add(1, Ordering::Relaxed) + 1)
            })
        });
        line.render(reference) + "\n"
    };
    lines.iter().map(&mut render).collect()
}

fn as_text(lines: &[Line]) -> String {
    let names = lines
        .iter()
        .map(|line| line.name.trim())
        .filter(|name| !name.is_empty());
    names.map(|name| text::visible(name) + "\n").collect()
}
