//! Reading a tab: as a snapshot, a screenshot, plain text, or one of its logs.

use std::fmt::Display;

use futures_util::future::join_all;
use serde_json::Value;

use super::console;
use super::earlier_sites::Clearance;
use super::frames::Frames;
use super::requests::LoggedRequest;
use super::screenshot::{ScreenshotOf, take_screenshot};
use super::snapshot::{FieldValues, read_snapshot, read_text};
use super::tab::{Dialog, Tab, TabId};
use crate::chrome;
use crate::failure::Result;

/// Of the requests that match, this many of the latest are shown with headers and bodies.
const MAX_DETAILED: usize = 10;
/// How much of a body is shown when its request is the only one that matches, and otherwise.
const SOLE_BODY_LIMIT: usize = 1_000_000;
const BODY_LIMIT: usize = 4000;
const READ_TITLE: &str = "String(document.title).slice(0, 200)";

/// The form in which a tab is read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ViewKind {
    /// An outline of the page, with a reference for each element.
    Snapshot,
    /// A JPEG in base64.
    Screenshot(ScreenshotOf),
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
    pub(super) async fn read_log(self, tab: &Tab, clearance: &Clearance) -> Option<String> {
        let mut content = None;
        if self == Self::Console {
            console::await_expanded(tab).await;
            tab.update(|state| content = Some(state.log.read_console(clearance)));
        } else if self == Self::Network {
            tab.update(|state| content = Some(state.log.read_network(clearance)));
        }
        content
    }

    /// Asks the page for the content.
    pub(super) async fn capture(self, tab: &Tab) -> Result<String> {
        let frames = Frames::of(tab).await?;
        refresh_title(tab).await;
        let content = match self {
            Self::Screenshot(subject) => take_screenshot(tab, &frames, subject).await,
            Self::Text => read_text(tab, &frames, FieldValues::Shown).await,
            _ => read_snapshot(tab, &frames).await,
        };
        tab.update(|state| state.long_read = None);
        tokio::task::spawn_blocking(chrome::release_memory);
        content
    }
}

/// The latest of `requests` with their headers and bodies, and a line for each of the others.
pub(super) async fn describe_requests(tab: &Tab, requests: &[LoggedRequest]) -> String {
    let (earlier, latest) = requests.split_at(requests.len().saturating_sub(MAX_DETAILED));
    let body_limit = if requests.len() == 1 {
        SOLE_BODY_LIMIT
    } else {
        BODY_LIMIT
    };
    let mut pending = Vec::new();
    for request in latest.iter().rev() {
        pending.push(describe_if_cleared(tab, request, body_limit));
    }
    let mut shown = join_all(pending).await.join("\n");
    if !earlier.is_empty() {
        shown += "\nThese match too; a narrower find gives their headers and bodies:\n";
        shown += &one_a_line(earlier.iter().rev());
    }
    shown
}

/// The log outlasts its page, so it can hold a site's answers that this call may not read.
async fn describe_if_cleared(tab: &Tab, request: &LoggedRequest, body_limit: usize) -> String {
    let allowlist = tab.allowlist();
    let is_cleared = match request.origin() {
        Some(origin) => {
            let admitted = allowlist.admit_url(&origin).await;
            // A failure with no rule is a failed lookup, which is no refusal.
            !admitted.is_err_and(|failure| failure.rule.is_some())
        }
        None => false,
    };
    if !is_cleared {
        return format!("{request}\n[this call is not cleared to read that site]\n");
    }
    request.describe(body_limit).await
}

/// Chrome's own event about the title comes late.
async fn refresh_title(tab: &Tab) {
    let title = match tab.session.evaluate(READ_TITLE).await {
        Ok(Value::String(title)) => title,
        _ => String::new(),
    };
    tab.update(|state| state.title = title);
}

fn one_a_line(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| format!("{item}\n")).collect()
}
