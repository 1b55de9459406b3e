//! Getting a frame's accessibility tree from Chrome, which for a long page takes it seconds.
//!
//! A long page is often read several times in a row, to search it or to page through it. So its
//! tree is kept for a minute, and used again while Chrome's much quicker dump of the page's nodes,
//! values and layout stays the same. Any step discards it.

use std::sync::{Arc, Weak};
use std::time::Duration;

use chromiumoxide::cdp::browser_protocol::accessibility::GetFullAxTreeParams;
use chromiumoxide::cdp::browser_protocol::dom_snapshot::CaptureSnapshotParams;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::time::sleep;
use tokio_util::task::AbortOnDropHandle;

use super::accessibility::{AxTree, hash_of};
use super::frames::Frame;
use super::tab::Tab;
use crate::chrome;
use crate::failure::{Result, fail};

/// A page with this many elements is a long one.
const LONG_PAGE: u64 = 3000;
/// Chrome would take minutes over more visible elements than this, or crash.
const MAX_ELEMENTS: u64 = 100_000;
const KEEP_TIME: Duration = Duration::from_secs(60);

/// Takes the limit, above which it counts only what is visible.
const MEASURE: &str = "(limit) => {
    const all = [...document.querySelectorAll('*')];
    const counted = all.length > limit ? all.filter((element) => element.checkVisibility()) : all;
    return { elements: counted.length, focus: all.indexOf(document.activeElement) };
}";

/// The tree of a tab's long page, for as long as it is kept.
pub struct KeptTree {
    fingerprint: u64,
    tree: Weak<AxTree>,
    /// Owns the tree, and drops it when its time is up.
    _keeper: AbortOnDropHandle<()>,
}

/// What [`MEASURE`] gives.
#[derive(Default, Deserialize)]
struct Measures {
    elements: u64,
    /// The position of the element that has the focus, which the dump does not tell.
    focus: i64,
}

/// Fails with `LimitExceeded` if the page is too long to be asked.
pub async fn read_tree(tab: &Tab, frame: &Frame) -> Result<Arc<AxTree>> {
    if frame.parent.is_some() {
        return ask_for_tree(frame).await;
    }
    let measures = measure(frame).await;
    let elements = measures.elements;
    if elements < LONG_PAGE {
        *tab.kept_tree.lock() = None;
        return ask_for_tree(frame).await;
    }
    if elements > MAX_ELEMENTS {
        fail!(
            LimitExceeded,
            "the page has {elements} elements, and a snapshot is made of at most {MAX_ELEMENTS}. \
             Use browser_read with view=text and find, a screenshot, or an evaluate step."
        );
    }
    tab.update(|state| state.long_read = Some(elements));
    read_long_tree(tab, frame, &measures).await
}

async fn read_long_tree(tab: &Tab, frame: &Frame, measures: &Measures) -> Result<Arc<AxTree>> {
    chrome::keep_no_big_blocks();
    let fingerprint = fingerprint(frame, measures).await?;
    let kept = tab.kept_tree.lock().take();
    let unchanged = kept.filter(|kept| kept.fingerprint == fingerprint);
    let kept_tree = unchanged.and_then(|kept| kept.tree.upgrade());
    let tree = match kept_tree {
        Some(tree) => tree,
        None => ask_for_tree(frame).await?,
    };
    let owned = tree.clone();
    let keeper = tokio::spawn(async move {
        sleep(KEEP_TIME).await;
        drop(owned);
        chrome::release_memory();
    });
    *tab.kept_tree.lock() = Some(KeptTree {
        fingerprint,
        tree: Arc::downgrade(&tree),
        _keeper: AbortOnDropHandle::new(keeper),
    });
    Ok(tree)
}

/// A page that has broken what the script uses is taken to be short.
async fn measure(frame: &Frame) -> Measures {
    let script = format!("({MEASURE})({MAX_ELEMENTS})");
    let value = frame.session.evaluate(&script).await.unwrap_or_default();
    serde_json::from_value(value).unwrap_or_default()
}

async fn fingerprint(frame: &Frame, measures: &Measures) -> Result<u64> {
    let command = CaptureSnapshotParams::new(vec!["visibility".to_owned()]);
    let dump: Box<RawValue> = frame.session.send_as(command).await?;
    Ok(hash_of((dump.get(), frame.document, measures.focus)))
}

async fn ask_for_tree(frame: &Frame) -> Result<Arc<AxTree>> {
    let command = GetFullAxTreeParams {
        frame_id: Some(frame.id.clone()),
        depth: None,
    };
    let parts: Vec<AxTree> = frame.session.send_in_parts(command).await?;
    let mut nodes = Vec::with_capacity(parts.iter().map(|part| part.nodes.len()).sum());
    nodes.extend(parts.into_iter().flat_map(|part| part.nodes));
    Ok(Arc::new(AxTree { nodes }))
}
