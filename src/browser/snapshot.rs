//! A whole tab as lines, with its frames and its editors' text in their places.

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, join_all};
use serde_json::Value;

use super::accessibility::{AxNode, AxTree};
use super::field::editor_text;
use super::frames::{Frame, Frames};
use super::outline::{Insertions, Line, outline};
use super::tab::{DomNode, Tab};
use super::tree::read_tree;
use crate::blocking::blocking;
use crate::failure::{Code, Result};
use crate::text;

/// For a page that is too long for a snapshot.
const READ_PLAIN_TEXT: &str = "(() => {
    const text = document.body.innerText;
    return text.length > 8e6 ? text.slice(0, 8e6) + '\\n[… the rest is left out …]' : text;
})()";

/// Whether a page's text includes what its fields and editors hold.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FieldValues {
    Shown,
    LeftOut,
}

pub async fn read_lines(tab: &Tab, frames: &Frames) -> Result<Vec<Line>> {
    match frames.main_frame() {
        Some(frame) if !frame.url.starts_with("chrome-error:") => {
            outline_frame(tab, frames, frame).await
        }
        // Chrome's error page says nothing that the failure did not.
        _ => Ok(Vec::new()),
    }
}

/// An outline of the page, with a reference for each element.
pub async fn read_snapshot(tab: &Tab, frames: &Frames) -> Result<String> {
    let lines = read_lines(tab, frames).await?;
    let mut references = tab.references.lock();
    let mut snapshot = String::new();
    for line in lines {
        let reference = line.identity.map(|identity| references.number(identity));
        snapshot.push_str(&line.render(reference));
        snapshot.push('\n');
    }
    references.finish_snapshot(|document| frames.showing(document).is_some());
    Ok(snapshot)
}

pub async fn read_text(tab: &Tab, frames: &Frames, values: FieldValues) -> Result<String> {
    let lines = match read_lines(tab, frames).await {
        Err(failure) if failure.code == Code::LimitExceeded => return read_plain_text(tab).await,
        lines => lines?,
    };
    let mut shown = String::new();
    for line in &lines {
        let value = line.value.as_deref();
        let value = value.filter(|_| values == FieldValues::Shown);
        for part in [line.name.trim(), value.unwrap_or_default().trim_end()] {
            if !part.is_empty() {
                shown += &text::visible(part);
                shown.push('\n');
            }
        }
    }
    Ok(shown)
}

async fn read_plain_text(tab: &Tab) -> Result<String> {
    let note = "The page is so long that its frames, shadow trees and fields are left out.";
    tab.update(|state| state.log.add_note(note.to_owned()));
    let value = tab.session.evaluate(READ_PLAIN_TEXT).await?;
    Ok(text::visible(value.as_str().unwrap_or_default()))
}

fn outline_frame<'a>(
    tab: &'a Tab,
    frames: &'a Frames,
    frame: &'a Frame,
) -> BoxFuture<'a, Result<Vec<Line>>> {
    async move {
        let tree = read_tree(tab, frame).await?;
        let mut pending = Vec::new();
        for node in possible_editors(&tree, frame) {
            pending.push(with_text(node));
        }
        let editors = join_all(pending).await;
        let mut insertions = Insertions::default();
        for (node, text) in editors.into_iter().flatten() {
            insertions.editors.insert(node.id, text);
        }
        for child in frames.children_of(frame) {
            // A frame that has gone meanwhile has no place in the page.
            let Some(iframe) = frame.element_of(child).await else {
                continue;
            };
            let lines = match outline_frame(tab, frames, child).await {
                Ok(lines) => lines,
                Err(failure) => vec![Line::left_out(&failure.message)],
            };
            insertions.frames.insert(iframe.id, lines);
        }
        let document = frame.document;
        blocking(move || Ok(outline(&tree.nodes, document, insertions))).await
    }
    .boxed()
}

/// Every code editor takes its keys through a text box of several lines.
fn possible_editors(tree: &AxTree, frame: &Frame) -> Vec<DomNode> {
    let is_multiline = |node: &&AxNode| node.property("multiline") == Some(&Value::Bool(true));
    let boxes = tree.nodes.iter().filter(is_multiline);
    let ids = boxes.filter_map(|node| node.dom_node);
    let in_frame = |id| DomNode {
        session: frame.session.clone(),
        id,
    };
    ids.map(in_frame).collect()
}

async fn with_text(node: DomNode) -> Option<(DomNode, String)> {
    let text = editor_text(&node).await?;
    Some((node, text))
}
