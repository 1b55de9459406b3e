//! What each step does in a page.

use std::fs::File;
use std::io::Seek;
use std::path::{Path, PathBuf};
use std::time::Duration;

use chromiumoxide::cdp::browser_protocol::dom::{BackendNodeId, SetFileInputFilesParams};
use chromiumoxide::cdp::browser_protocol::input::InsertTextParams;
use chromiumoxide::cdp::browser_protocol::page::{
    GetNavigationHistoryParams, NavigateParams, NavigateToHistoryEntryParams,
};
use chromiumoxide::cdp::js_protocol::runtime::EvaluateParams;
use serde_json::Value;
use tokio::time::timeout;
use url::Url;

use super::element::{Element, call_function};
use super::log::explain;
use super::tab::Tab;
use crate::blocking::blocking;
use crate::chrome::{CdpSession, Chord};
use crate::failure::{IoContext, Result, fail, failure};

/// Most of the viewport, in pixels.
const SCROLL_DISTANCE: f64 = 640.0;
const KEPT_UPLOADS: usize = 16;
/// An element or a function has no JSON form.
const PRESENT: &str = "async function () {
    const value = await (typeof this === 'function' ? this() : this);
    return value instanceof Node ? (value.outerHTML ?? value.textContent) : value;
}";

/// The numbers are references.
pub enum Step {
    Open(Url),
    NewTab(Option<Url>),
    CloseTab,
    /// This many pages on in the tab's history.
    Go(i64),
    Reload,
    Click(u64),
    Hover(u64),
    Type(Option<u64>, String),
    Press(Option<u64>, Chord),
    Select(u64, String),
    Scroll(Option<u64>, Option<Direction>),
    Upload(u64, Vec<Upload>),
    /// For some text to show, or else for the whole time.
    Wait(Option<String>, Duration),
    Dialog {
        accept: bool,
        text: Option<String>,
    },
    Evaluate(Option<u64>, String),
}

#[derive(Clone, Copy)]
pub enum Direction {
    Up,
    Down,
    Left,
    Right,
}

pub struct Upload {
    pub path: PathBuf,
    pub file: File,
}

impl Step {
    pub fn reference(&self) -> Option<u64> {
        match self {
            Self::Click(reference)
            | Self::Hover(reference)
            | Self::Select(reference, _)
            | Self::Upload(reference, _) => Some(*reference),
            Self::Type(reference, _)
            | Self::Press(reference, _)
            | Self::Scroll(reference, _)
            | Self::Evaluate(reference, _) => *reference,
            _ => None,
        }
    }
}

pub async fn navigate(tab: &Tab, url: &Url) -> Result<()> {
    tab.state.send_modify(|state| state.refusal = None);
    let reply = tab.session.send(NavigateParams::new(url.as_str())).await?;
    match (tab.take_refusal(), reply["errorText"].as_str()) {
        (Some(refusal), _) => Err(refusal),
        // A download leaves the page as it is, and an error status with no body is still an answer.
        (_, None | Some("net::ERR_ABORTED" | "net::ERR_HTTP_RESPONSE_CODE_FAILURE")) => Ok(()),
        (_, Some(error)) => {
            fail!(
                Failed,
                "cannot open {} ({}). Check the address and its server.",
                url.authority(),
                explain(error)
            )
        }
    }
}

pub async fn go(tab: &Tab, distance: i64) -> Result<()> {
    let history = tab.session.send(GetNavigationHistoryParams {}).await?;
    let index = history["currentIndex"]
        .as_i64()
        .and_then(|current| usize::try_from(current + distance).ok());
    let entry = index
        .map(|index| &history["entries"][index])
        .filter(|entry| entry["url"] != "about:blank");
    let Some(id) = entry.and_then(|entry| entry["id"].as_i64()) else {
        fail!(
            NotFound,
            "the tab's history has no {} page.",
            if distance < 0 { "earlier" } else { "later" }
        );
    };
    tab.session
        .send(NavigateToHistoryEntryParams::new(id))
        .await
        .map(drop)
}

/// Replaces a field's content. With no field, the text goes in at the cursor.
pub async fn type_text(tab: &Tab, field: Option<&Element<'_>>, text: &str) -> Result<()> {
    if let Some(field) = field {
        if field.perform("clear", text).await?["isSet"] == true {
            return Ok(());
        }
    } else if tab
        .session
        .evaluate("document.activeElement === document.body && !document.body.isContentEditable")
        .await?
        == true
    {
        fail!(
            InvalidArgument,
            "no field has the focus. Give the field's ref."
        );
    }
    let session = field.map_or(&tab.session, |field| &field.frame.session);
    if text.is_empty() {
        Chord::parse("Delete")?.press(session).await
    } else {
        session.send(InsertTextParams::new(text)).await.map(drop)
    }
}

/// Turns the wheel over an element, or over the middle of the page.
pub async fn scroll(tab: &Tab, over: Option<&Element<'_>>, direction: Direction) -> Result<()> {
    let point = match over {
        Some(element) => element.hover(false).await?,
        None => (640.0, 400.0),
    };
    let distance = match direction {
        Direction::Up => (0.0, -SCROLL_DISTANCE),
        Direction::Down => (0.0, SCROLL_DISTANCE),
        Direction::Left => (-SCROLL_DISTANCE, 0.0),
        Direction::Right => (SCROLL_DISTANCE, 0.0),
    };
    tab.session.turn_wheel(point, distance).await?;
    tab.session
        .evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
        .await
        .map(drop)
}

/// Chrome is given copies, since it opens a path later, by when that could lead to another file.
pub async fn stage(tab: &Tab, uploads: Vec<Upload>, transit: &Path) -> Result<Vec<String>> {
    let folder = tempfile::tempdir_in(transit).context("write in", transit)?;
    let (folder, paths) = blocking(move || {
        let copy = |(index, mut upload): (usize, Upload)| {
            let own = folder.path().join(index.to_string());
            let path = own.join(upload.path.file_name().unwrap_or_default());
            std::fs::create_dir(own)
                .and_then(|()| upload.file.rewind())
                .and_then(|()| std::io::copy(&mut upload.file, &mut File::create(&path)?))
                .context("copy", &upload.path)
                .map(|_| path.to_string_lossy().into_owned())
        };
        let paths = uploads
            .into_iter()
            .enumerate()
            .map(copy)
            .collect::<Result<_>>()?;
        Ok((folder, paths))
    })
    .await?;
    let mut kept = tab.uploads.lock();
    kept.insert(0, folder);
    kept.truncate(KEPT_UPLOADS);
    Ok(paths)
}

/// `element` is a file input, or something that opens one when it is clicked.
pub async fn upload(tab: &Tab, element: &Element<'_>, paths: Vec<String>) -> Result<()> {
    let mut input = Some((element.frame.session.clone(), element.node));
    if element.perform("takesFiles", paths.len()).await?["isInput"] != true {
        element.click().await?;
        // If none opens, `chooser` stays empty.
        let _ = timeout(
            Duration::from_secs(2),
            tab.state
                .subscribe()
                .wait_for(|state| state.chooser.is_some()),
        )
        .await;
        tab.state.send_modify(|state| input = state.chooser.take());
    }
    let (session, node) = input.ok_or_else(|| {
        failure!(
            Conflict,
            "it was clicked, and opened no file chooser. Give a file input's ref."
        )
    })?;
    let files = SetFileInputFilesParams {
        backend_node_id: Some(BackendNodeId::new(node)),
        ..SetFileInputFilesParams::new(paths)
    };
    session.send(files).await.map(drop)
}

/// An expression, statements or a function. With an element, a function that is given it.
pub async fn evaluate(tab: &Tab, element: Option<&Element<'_>>, script: &str) -> Result<Value> {
    if let Some(element) = element {
        let call = format!(
            "function () {{ return ({script}\n)(this instanceof Text ? this.parentElement : this); }}"
        );
        return element.call(&call).await;
    }
    let run = |script: String| {
        tab.session.send(EvaluateParams {
            repl_mode: Some(true),
            ..EvaluateParams::new(script)
        })
    };
    let mut reply = run(script.to_owned()).await?;
    if reply["result"]["description"]
        .as_str()
        .is_some_and(|error| error.starts_with("SyntaxError: Illegal return"))
    {
        reply = run(format!("async () => {{ {script}\n}}")).await?;
    }
    match reply["result"]["objectId"]
        .as_str()
        .filter(|_| reply["exceptionDetails"].is_null())
    {
        Some(object) => call_function(&tab.session, object, PRESENT, Vec::new()).await,
        None => CdpSession::value_of(reply),
    }
}
