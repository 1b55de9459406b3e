//! What each step does in a page.

use chromiumoxide::cdp::browser_protocol::page::{
    GetNavigationHistoryParams, HandleJavaScriptDialogParams, NavigateParams,
    NavigateToHistoryEntryParams, ReloadParams,
};
use chromiumoxide::cdp::js_protocol::runtime::EvaluateParams;
use serde::Deserialize;
use serde_json::Value;
use url::Url;

use super::element::{Element, ElementCommand, call_and_release};
use super::log::explain_network_error;
use super::screenshot::Area;
use super::step::Direction;
use super::tab::{Tab, Viewport};
use crate::chrome::{Chord, Point, ScriptReply};
use crate::failure::{Result, fail};
use crate::web::host_and_port;

/// How much of the viewport one scroll step moves by.
const SCROLL_SHARE: f64 = 0.8;

const AWAIT_PAINT: &str =
    "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))";
/// Calls a function, and gives an element as its HTML, since neither has a JSON form.
const TO_JSON_VALUE: &str = "async function () {
    const value = await (typeof this === 'function' ? this() : this);
    return value instanceof Node ? (value.outerHTML ?? value.textContent) : value;
}";

/// Chrome's reply to `Page.getNavigationHistory`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct History {
    current_index: i64,
    entries: Vec<HistoryEntry>,
}

#[derive(Deserialize)]
struct HistoryEntry {
    id: i64,
    url: String,
}

pub async fn navigate(tab: &Tab, url: &Url) -> Result<()> {
    tab.update(|state| state.refusal = None);
    let reply = tab.session.send(NavigateParams::new(url.as_str())).await?;
    tab.report_refusal()?;
    match reply.error_text.as_deref() {
        // A download leaves the page as it is, and an error status with no body is still an answer.
        None | Some("net::ERR_ABORTED" | "net::ERR_HTTP_RESPONSE_CODE_FAILURE") => Ok(()),
        Some(error) => fail!(
            Failed,
            "cannot open {} ({}). Check the address and its server.",
            host_and_port(url),
            explain_network_error(error)
        ),
    }
}

pub async fn go_in_history(tab: &Tab, distance: i64) -> Result<()> {
    let history: History = tab.session.send_as(GetNavigationHistoryParams {}).await?;
    let index = usize::try_from(history.current_index + distance).ok();
    let entry = index.and_then(|index| history.entries.get(index));
    // Every tab's history starts with the blank page that it was opened on.
    let Some(entry) = entry.filter(|entry| entry.url != "about:blank") else {
        let which = if distance < 0 { "earlier" } else { "later" };
        fail!(NotFound, "the tab's history has no {which} page.");
    };
    let command = NavigateToHistoryEntryParams::new(entry.id);
    tab.session.send(command).await?;
    Ok(())
}

pub async fn reload(tab: &Tab) -> Result<()> {
    tab.session.send(ReloadParams::default()).await?;
    Ok(())
}

pub async fn answer_dialog(tab: &Tab, accept: bool, prompt_text: Option<String>) -> Result<()> {
    // Cleared first, since the page may open the next one before Chrome replies.
    tab.update(|state| state.dialog = None);
    let answer = HandleJavaScriptDialogParams {
        accept,
        prompt_text,
    };
    tab.session.send(answer).await?;
    Ok(())
}

pub async fn resize(tab: &Tab, viewport: Viewport) -> Result<()> {
    tab.session.send(viewport.command()).await?;
    tab.update(|state| {
        state.viewport = viewport;
        state.screenshot_area = None;
    });
    tab.session.evaluate(AWAIT_PAINT).await?;
    Ok(())
}

/// Presses a key in an element, or wherever the focus is.
pub async fn press(tab: &Tab, element: Option<&Element<'_>>, chord: &Chord) -> Result<()> {
    let Some(element) = element else {
        return chord.press(&tab.session).await;
    };
    element.run(ElementCommand::Focus).await?;
    chord.press(&element.node.session).await
}

/// Turns the wheel over an element, or over the middle of the page.
pub async fn scroll(tab: &Tab, over: Option<&Element<'_>>, direction: Direction) -> Result<()> {
    let Area { width, height, .. } = Area::of_viewport(tab);
    let point = match over {
        Some(element) => element.hover().await?,
        None => Point {
            x: width / 2.0,
            y: height / 2.0,
        },
    };
    let (right, down) = match direction {
        Direction::Up => (0.0, -height * SCROLL_SHARE),
        Direction::Down => (0.0, height * SCROLL_SHARE),
        Direction::Left => (-width * SCROLL_SHARE, 0.0),
        Direction::Right => (width * SCROLL_SHARE, 0.0),
    };
    tab.session.turn_wheel(point, right, down).await?;
    tab.session.evaluate(AWAIT_PAINT).await?;
    Ok(())
}

/// Runs an expression, statements or a function. With an element, a function that is given it.
pub async fn evaluate(tab: &Tab, element: Option<&Element<'_>>, script: &str) -> Result<Value> {
    // In both wrappers, a line break ends any comment on the script's last line.
    if let Some(element) = element {
        let argument = "this instanceof Text ? this.parentElement : this";
        let function = format!("function () {{ return ({script}\n)({argument}); }}");
        return element.call(&function).await;
    }
    let mut reply = run_as_in_console(tab, script).await?;
    if let Some(description) = &reply.result.description
        && description.starts_with("SyntaxError: Illegal return")
    {
        reply = run_as_in_console(tab, &format!("async () => {{ {script}\n}}")).await?;
    }
    if reply.exception_details.is_none()
        && let Some(object) = reply.result.object_id.clone()
    {
        return call_and_release(&tab.session, object, TO_JSON_VALUE, None).await;
    }
    reply.into_value()
}

/// As in Chrome's console, the script may use `await`, and may declare a variable again.
async fn run_as_in_console(tab: &Tab, script: &str) -> Result<ScriptReply> {
    let command = EvaluateParams {
        repl_mode: Some(true),
        ..EvaluateParams::new(script)
    };
    tab.session.send_as(command).await
}
