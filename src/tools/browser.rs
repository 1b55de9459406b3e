//! The tools for Longarm's own browser: `browser_act` and `browser_read`.
//!
//! A chat's calls take turns at its tabs, by holding the chat's `browsing` lock while they run.

use std::borrow::Cow;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use url::Url;

use super::browser_sites::{begin_browsing, reading_effects, sites_of};
use super::browser_steps::{CheckedStep, WrittenStep};
use super::paging::{DEFAULT_BUDGET, filter_lines_by, page};
use super::values::{non_empty, parse_element_ref};
use super::{Action, Call, Tool, ToolKind, browser_downloads};
use crate::browser::{
    BrowserCall, Dialog, PageView, ScreenshotOf, Step, TabId, TabSummary, ViewKind,
};
use crate::failure::{Failure, Result, fail};
use crate::gate::{Effect, Permit, RuleAction, Site};
use crate::reply::{Image, Reply};
use crate::{text, web};

const MAX_STEPS: usize = 50;
/// How much of the page comes with a failure.
const FAILURE_BUDGET: usize = 6000;
/// How much of the page is shown, however long the notes are.
const MIN_SNAPSHOT: usize = 1000;
const NOTES_LIMIT: usize = 10_000;
/// Room for the head and the page's title.
const HEAD_ROOM: usize = 300;
/// Room for the note on what comes before the part of a snapshot that is shown.
const SKIPPED_NOTE_ROOM: usize = 100;

/// Drive this chat's tabs in a real browser. The steps run in order, and the result is the settled
/// page, in lines like `button "Save" [e12]`. Start with open. Downloads go to downloads/.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct BrowserAct {
    steps: Vec<WrittenStep>,
    /// Switch to this tab first
    tab: Option<TabId>,
}

impl Tool for BrowserAct {
    const NAME: &'static str = "browser_act";
    const KIND: ToolKind = ToolKind::Runs;

    async fn prepare(self, call: Call) -> Result<Action> {
        let steps = self.check_steps(&call)?;
        let mut addresses = if self.steps[0].leaves_page() {
            Vec::new()
        } else {
            call.app.browser().addresses(&call.chat.id, self.tab)
        };
        let summary = self.summary(&addresses);

        let mut effects = vec![Effect::Browse];
        for step in &steps {
            match step {
                CheckedStep::Ready(Step::Open(url) | Step::NewTab(Some(url))) => {
                    addresses.push(url.clone());
                }
                CheckedStep::Ready(_) => {}
                CheckedStep::Upload { files, .. } => {
                    for file in files {
                        effects.push(Effect::Read(file.path().to_owned()));
                    }
                }
            }
        }
        let sites = sites_of(&call, &addresses).await;
        // Where the owner is asked, approving the site covers its page.
        if call.scope.policy.sensitive_reads == RuleAction::Deny {
            effects.extend(reading_effects(&sites));
        }
        effects.extend(sites.iter().cloned().map(Effect::Contact));

        let mut detail = String::new();
        for step in &self.steps {
            detail += &format!("{}\n", json!(step));
        }
        let action = Action::new(summary, effects, move |permit| {
            self.run(call, steps, sites, permit)
        });
        Ok(action.with_detail(detail))
    }
}

/// How far a call's steps got.
#[derive(Default)]
struct StepsTaken {
    /// Why a step failed. The steps after it did not run.
    failure: Option<Failure>,
    /// The last element that a step named.
    last_element: Option<u64>,
}

impl BrowserAct {
    /// Checks every step, so that none runs if one is malformed.
    fn check_steps(&self, call: &Call) -> Result<Vec<CheckedStep>> {
        if !(1..=MAX_STEPS).contains(&self.steps.len()) {
            fail!(
                InvalidArgument,
                "give 1 to {MAX_STEPS} steps. browser_read shows the page with none."
            );
        }
        let mut checked = Vec::new();
        for (index, step) in self.steps.iter().enumerate() {
            match step.check(call) {
                Ok(step) => checked.push(step),
                Err(failure) => return Err(self.blame(index, failure, "No step ran.")),
            }
        }
        Ok(checked)
    }

    /// `addresses` are those of the page that the steps start on.
    fn summary(&self, addresses: &[Url]) -> String {
        let mut summary = String::new();
        for address in addresses {
            summary += &format!("at {address} ");
        }
        let steps: Vec<String> = self.steps.iter().map(WrittenStep::summary).collect();
        summary + &steps.join(", ")
    }

    async fn run(
        self,
        call: Call,
        steps: Vec<CheckedStep>,
        sites: Vec<Site>,
        permit: Permit,
    ) -> Result<Reply> {
        let _turn = call.chat.browsing.lock().await;
        let mut browser = begin_browsing(&call, sites, self.tab, &permit)?;
        let taken = self.take_steps(&mut browser, steps, &permit).await;
        for download in browser.downloads().await {
            let note = browser_downloads::save(&call, download, &permit).await;
            browser.notes.push(note);
        }
        let reply = show_outcome(&call, &mut browser, &taken).await;
        match taken.failure {
            // The page comes with the failure, so that the model can see what went wrong.
            Some(failure) => Err(Failure {
                message: format!("{}\n{}", failure.message.trim_end(), reply.text()),
                ..failure
            }),
            None => Ok(reply),
        }
    }

    async fn take_steps(
        &self,
        browser: &mut BrowserCall,
        steps: Vec<CheckedStep>,
        permit: &Permit,
    ) -> StepsTaken {
        let progress = if steps.len() > 1 {
            "The steps before it ran, and those after it did not."
        } else {
            ""
        };
        let mut taken = StepsTaken::default();
        for (index, step) in steps.into_iter().enumerate() {
            let result = match step.into_step(permit) {
                Ok(step) => {
                    taken.last_element = step.reference().or(taken.last_element);
                    browser.run_step(step).await
                }
                Err(failure) => Err(failure),
            };
            if let Err(failure) = result {
                taken.failure = Some(self.blame(index, failure, progress));
                break;
            }
        }
        taken
    }

    /// Says which step a failure belongs to. `progress` says which steps ran.
    fn blame(&self, index: usize, failure: Failure, progress: &str) -> Failure {
        let number = index + 1;
        let step = self.steps[index].summary();
        Failure {
            message: format!("step {number} ({step}): {} {progress}", failure.message),
            ..failure
        }
    }
}

/// The page as the steps left it, under the notes on what happened meanwhile.
async fn show_outcome(call: &Call, browser: &mut BrowserCall, taken: &StepsTaken) -> Reply {
    let view = browser.read_page(ViewKind::Snapshot).await;
    let notes = text::clip(&note_lines(browser), NOTES_LIMIT).into_owned();
    let budget = match taken.failure {
        Some(_) => FAILURE_BUDGET,
        None => DEFAULT_BUDGET,
    };
    let room = budget
        .saturating_sub(notes.len() + HEAD_ROOM)
        .max(MIN_SNAPSHOT);
    match view {
        Ok(view) => {
            let part = snapshot_near(&view.content, taken.last_element, room);
            page_reply(&view, &notes, part)
        }
        Err(_) if call.app.browser().list(&call.chat.id).is_empty() => {
            Reply::new(notes + "No tab is open.").with("tabs", 0)
        }
        Err(failure) => {
            let body = format!("{notes}The page is not shown: {}", failure.message);
            Reply::new(body).with("shown", false)
        }
    }
}

/// The snapshot from its top, or from a little before an element that was acted on further down.
fn snapshot_near(snapshot: &str, element: Option<u64>, room: usize) -> Reply {
    let start = element.map_or(0, |element| start_to_show(snapshot, element, room));
    let next_call = "browser_read with find searches, or";
    let mut part = page(snapshot, start, room - SKIPPED_NOTE_ROOM, next_call);
    if start > 0 {
        let note = format!("[… {start} bytes come before this; browser_read shows them …]\n");
        part.body.insert_str(0, &note);
    }
    part.into_reply()
}

/// The top, if `element` is well within `room` of it. Otherwise the start of a line about a quarter
/// of `room` before the element.
fn start_to_show(snapshot: &str, element: u64, room: usize) -> usize {
    let position = match snapshot.find(&format!("[e{element}]\n")) {
        Some(position) if position > room * 3 / 4 => position,
        _ => return 0,
    };
    let before = &snapshot[..snapshot.floor_char_boundary(position - room / 4)];
    before.rfind('\n').map_or(0, |line_break| line_break + 1)
}

/// Look at a tab of this chat without acting.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct BrowserRead {
    /// Default snapshot
    view: Option<WantedView>,
    tab: Option<TabId>,
    /// Only the lines around this text. network: those requests' headers and bodies
    find: Option<String>,
    offset: Option<usize>,
    /// For screenshot
    full_page: Option<bool>,
    /// For screenshot
    #[serde(rename = "ref")]
    reference: Option<String>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum WantedView {
    Snapshot,
    Screenshot,
    Text,
    Tabs,
    Console,
    Network,
}

impl Tool for BrowserRead {
    const NAME: &'static str = "browser_read";
    const KIND: ToolKind = ToolKind::Reads;

    async fn prepare(self, call: Call) -> Result<Action> {
        let subject = self.screenshot_subject()?;
        let view = match self.view {
            None if subject != ScreenshotOf::Viewport => WantedView::Screenshot,
            view => view.unwrap_or(WantedView::Snapshot),
        };
        if subject != ScreenshotOf::Viewport && !matches!(view, WantedView::Screenshot) {
            fail!(
                InvalidArgument,
                "`full_page` and `ref` are for view=screenshot. Other views take `find`."
            );
        }
        let kind = match view {
            WantedView::Tabs => return Ok(list_tabs(&call).await),
            WantedView::Snapshot => ViewKind::Snapshot,
            WantedView::Screenshot => ViewKind::Screenshot(subject),
            WantedView::Text => ViewKind::Text,
            WantedView::Console => ViewKind::Console,
            WantedView::Network => ViewKind::Network,
        };
        let mut addresses = call.app.browser().addresses(&call.chat.id, self.tab);
        if let Some(wanted) = self.wanted_requests(kind) {
            let browser = call.app.browser();
            addresses.extend(browser.request_addresses(&call.chat.id, self.tab, wanted));
        }
        let sites = sites_of(&call, &addresses).await;
        let names: Vec<String> = sites.iter().map(Site::to_string).collect();
        let effects = reading_effects(&sites);
        Ok(Action::new(names.join(", "), effects, move |permit| {
            self.run(call, kind, sites, permit)
        }))
    }
}

impl BrowserRead {
    fn screenshot_subject(&self) -> Result<ScreenshotOf> {
        let offset = self.offset.unwrap_or(0);
        Ok(match non_empty(self.reference.as_deref()) {
            Some(written) => ScreenshotOf::Element {
                reference: parse_element_ref(written)?,
                offset,
            },
            None if self.full_page == Some(true) => ScreenshotOf::Page { offset },
            None => ScreenshotOf::Viewport,
        })
    }

    /// The text to look for, if the call asks for requests' headers and bodies.
    fn wanted_requests(&self, kind: ViewKind) -> Option<&str> {
        non_empty(self.find.as_deref()).filter(|_| kind == ViewKind::Network)
    }

    /// The part of `content` from the call's offset on that fits beside the notes.
    fn part(&self, content: &str, notes: &str) -> Reply {
        let room = DEFAULT_BUDGET.saturating_sub(notes.len() + HEAD_ROOM);
        page(content, self.offset.unwrap_or(0), room, Self::NAME).into_reply()
    }

    async fn run(
        self,
        call: Call,
        kind: ViewKind,
        sites: Vec<Site>,
        permit: Permit,
    ) -> Result<Reply> {
        let _turn = call.chat.browsing.lock().await;
        let mut browser = begin_browsing(&call, sites, self.tab, &permit)?;
        if let Some(wanted) = self.wanted_requests(kind) {
            let (view, matches) = browser.read_requests(wanted).await?;
            let notes = note_lines(&browser);
            let part = self.part(&view.content, &notes).with("matches", matches);
            return Ok(page_reply(&view, &notes, part));
        }
        let view = browser.read_page(kind).await?;
        let notes = note_lines(&browser);

        if matches!(kind, ViewKind::Screenshot(_)) {
            let mut reply = page_reply(&view, &notes, Reply::default());
            // A page that a dialog holds cannot be captured.
            if view.dialog.is_none() {
                reply.image = Some(Image {
                    base64: view.content,
                    mime_type: "image/jpeg",
                });
            }
            return Ok(reply);
        }

        let wanted = self.find.as_deref();
        let lines = filter_lines_by(&view.content, wanted, |line| match kind {
            ViewKind::Snapshot => searched_text(line),
            _ => line.into(),
        });
        let part = self.part(&lines.text, &notes);
        Ok(page_reply(
            &view,
            &notes,
            part.with_some("matches", lines.matches),
        ))
    }
}

/// A snapshot's line as `find` sees it: with no reference, and with quotes as the page has them.
fn searched_text(line: &str) -> Cow<'_, str> {
    // A page's own text ends with a quote, so it cannot pass for a reference.
    let text = match line.rsplit_once(" [e") {
        Some((text, _)) if line.ends_with(']') => text,
        _ => line,
    };
    if !text.contains('\\') {
        return text.into();
    }
    // Both spellings are searched, since a model may copy either.
    let unescaped = text.replace("\\\"", "\"").replace("\\\\", "\\");
    format!("{text}\n{unescaped}").into()
}

/// The list is made before the gate, so that the tabs which it judges are those that are shown.
async fn list_tabs(call: &Call) -> Action {
    let tabs = call.app.browser().list(&call.chat.id);
    let mut body = String::new();
    let mut addresses = Vec::new();
    for TabSummary {
        id,
        url,
        title,
        is_current,
    } in &tabs
    {
        let mark = if *is_current { " current" } else { "" };
        body += &format!("tab={id}{mark} {url} {}\n", text::one_line(title));
        // A blank tab has no site.
        if let Ok(address) = web::parse_url(url) {
            addresses.push(address);
        }
    }
    let effects = reading_effects(&sites_of(call, &addresses).await);
    let reply = Reply::new(body).with("tabs", tabs.len());
    Action::new("tabs".to_owned(), effects, async move |_| Ok(reply))
}

fn note_lines(browser: &BrowserCall) -> String {
    let mut lines = String::new();
    for note in &browser.notes {
        lines += note;
        lines.push('\n');
    }
    lines
}

/// Puts the notes and the page's title above a `part` of its content, and its state in the head.
fn page_reply(view: &PageView, notes: &str, mut part: Reply) -> Reply {
    let mut heading = format!("{notes}title: {}\n", text::one_line(&view.title));
    if let Some(Dialog { kind, message }) = &view.dialog {
        heading += &format!(
            "A {kind} dialog holds the page: \"{}\". Answer it with a dialog step.\n",
            text::one_line(message)
        );
    }
    part.body.insert_str(0, &heading);
    let error_status = view.status.filter(|status| *status >= 400);
    let console_errors = (view.new_errors > 0).then_some(view.new_errors);
    // The head goes in the audit log.
    let url = if view.url.contains('@') {
        super::browser_steps::without_login(&view.url)
    } else {
        view.url.clone()
    };
    part.with("tab", view.tab)
        .with_some("status", error_status)
        .flag("loading", view.is_loading)
        .with_some("console_errors", console_errors)
        .with("url", url.replace(char::is_whitespace, "%20"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn buttons() -> String {
        let lines: Vec<String> = (1..=500).map(|id| format!("button [e{id}]\n")).collect();
        lines.concat()
    }

    #[test]
    fn a_snapshot_starts_at_its_top_for_an_element_near_it() {
        let body = snapshot_near(&buttons(), Some(10), MIN_SNAPSHOT).body;
        assert!(body.starts_with("button [e1]\n"), "{body}");
    }

    #[test]
    fn a_snapshot_skips_ahead_to_an_element_far_down() {
        let body = snapshot_near(&buttons(), Some(400), MIN_SNAPSHOT).body;
        assert!(body.contains("button [e400]\n"), "{body}");
    }
}
