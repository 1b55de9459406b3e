//! One call's use of the browser: which tab each step goes to, and what happened on the way.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep, sleep_until};

use super::downloads::Download;
use super::earlier_sites::Clearance;
use super::element::Element;
use super::frames::Frames;
use super::instance::BrowserInstance;
use super::manager::Browser;
use super::pointer::{self, FoundTarget};
use super::snapshot::{FieldValues, read_text};
use super::step::{Direction, Step, Target};
use super::tab::{Tab, TabId, TabOwner};
use super::tabs::{Tabs, no_such_tab};
use super::timeout::{run_guarded, settle, unblock_or_close};
use super::view::{PageView, ViewKind, describe_requests};
use super::{actions, choose, field, upload};
use crate::failure::{Code, Result, fail};
use crate::gate::Permit;
use crate::text;
use crate::web::NetworkAllowlist;

/// How much of a script's value is shown.
const VALUE_LIMIT: usize = 8000;
const DOWNLOAD_WAIT: Duration = Duration::from_secs(10);
/// Reading the page gets this long, even when the call's time is up.
const GRACE_TIME: Duration = Duration::from_secs(5);
const MIN_POLL_INTERVAL: Duration = Duration::from_millis(50);

/// Who makes a call, where it may go, and how long it has.
pub struct BrowserCaller {
    pub chat: String,
    pub allowlist: NetworkAllowlist,
    pub clearance: Clearance,
    pub has_network: bool,
    pub deadline: Instant,
}

/// A tool call that is using the browser. Chrome is not closed as idle while one exists.
pub struct BrowserCall {
    browser: Arc<Browser>,
    /// `None` until Chrome runs.
    instance: Option<Arc<BrowserInstance>>,
    caller: BrowserCaller,
    permit: Permit,
    /// The tab that the call named, until it has become the current one.
    named_tab: Option<TabId>,
    /// A step may change an element that a later one uses, so each is checked only at first use.
    checked_references: Vec<u64>,
    /// What the steps so far have typed, normalized. A wait does not take that for an answer.
    typed: String,
    /// Values and events, for the result.
    pub notes: Vec<String>,
}

impl Browser {
    /// Each step is checked against `permit`. Reading a page needs nothing of it.
    pub fn begin_call(
        self: &Arc<Self>,
        caller: BrowserCaller,
        tab: Option<TabId>,
        permit: &Permit,
    ) -> BrowserCall {
        BrowserCall {
            browser: self.clone(),
            instance: self.running(),
            caller,
            permit: permit.clone(),
            named_tab: tab,
            checked_references: Vec::new(),
            typed: String::new(),
            notes: Vec::new(),
        }
    }
}

impl BrowserCall {
    /// Takes a step, and waits for the page to settle.
    pub async fn run_step(&mut self, step: Step) -> Result<()> {
        step.check_permit(&self.permit)?;
        let began = Instant::now();
        let deadline = self.caller.deadline;
        if began > deadline {
            fail!(
                Timeout,
                "the call's time was up before this step. Send the rest in another call."
            );
        }
        let tab = match &step {
            Step::NewTab(_) => self.new_tab().await?,
            Step::Open(_) => self.tab_to_navigate().await?,
            // A size may be set before the first page is opened.
            Step::Resize(_) if self.named_tab.is_none() => match self.current_tab() {
                Ok(tab) => tab,
                Err(_) => self.new_tab().await?,
            },
            _ => self.current_tab()?,
        };
        *tab.kept_tree.lock() = None;
        tab.update(|state| state.long_read = None);
        let instance = self.instance()?;
        match step {
            Step::CloseTab => {
                instance.tabs.close(&tab);
                return Ok(());
            }
            Step::Wait(text, time) => {
                let end = deadline.min(Instant::now() + time);
                match text {
                    Some(text) => {
                        let values = if self.typed.contains(&normalize(&text)) {
                            FieldValues::LeftOut
                        } else {
                            FieldValues::Shown
                        };
                        wait_for_text(&instance.tabs, &tab, &text, values, end).await?;
                    }
                    None => {
                        sleep_until(end).await;
                        if end == deadline {
                            let note = "The wait ended early, because the call's time was up.";
                            self.notes.push(note.to_owned());
                        }
                    }
                }
            }
            Step::Dialog { .. } if !tab.has_dialog() => fail!(Conflict, "no dialog is open."),
            Step::Dialog { accept, text } => actions::answer_dialog(&tab, accept, text).await?,
            _ if tab.has_dialog() => fail!(
                Conflict,
                "a dialog is open. Answer it with a dialog step first."
            ),
            step => {
                let is_typing = matches!(step, Step::Type(..));
                let work = self.act(&instance, &tab, step);
                match run_guarded(&instance.tabs, &tab, deadline, work).await {
                    Ok(None) if is_typing => fail!(
                        Conflict,
                        "a dialog stopped the typing, so the field may not have all of the text."
                    ),
                    Ok(_) => {}
                    // A popup's button often closes it.
                    Err(failure) if failure.code == Code::Failed && tab.is_gone() => {}
                    Err(failure) => return Err(failure),
                }
            }
        }
        self.finish_step(&instance.tabs, &tab, began).await
    }

    /// The current tab as it is now.
    pub async fn read_page(&mut self, kind: ViewKind) -> Result<PageView> {
        let tab = self.current_tab()?;
        let instance = self.instance()?;
        let content = match kind.read_log(&tab, &self.caller.clearance).await {
            Some(content) => content,
            None => {
                let deadline = self.deadline_with_grace();
                let captured = run_guarded(&instance.tabs, &tab, deadline, kind.capture(&tab));
                // Behind a dialog there is nothing to show.
                captured.await?.unwrap_or_default()
            }
        };
        self.collect_notes(&tab);
        if kind != ViewKind::Console {
            self.quote_new_errors(&tab);
        }
        Ok(PageView::of(&tab, content))
    }

    /// The current tab's requests that match `wanted`, the latest first, and how many they are.
    pub async fn read_requests(&mut self, wanted: &str) -> Result<(PageView, usize)> {
        let tab = self.current_tab()?;
        let requests = tab.state.borrow().log.network.matching(wanted);
        let content = describe_requests(&tab, &requests).await;
        tab.update(|state| state.log.note_dropped_requests());
        self.collect_notes(&tab);
        self.quote_new_errors(&tab);
        Ok((PageView::of(&tab, content), requests.len()))
    }

    /// The chat's downloads, after a short wait for those that are still arriving.
    pub async fn downloads(&self) -> Vec<Download> {
        let Some(instance) = &self.instance else {
            return Vec::new();
        };
        let deadline = self.caller.deadline.min(Instant::now() + DOWNLOAD_WAIT);
        let chat = &self.caller.chat;
        instance.downloads.collect(chat, deadline).await
    }

    /// The steps that need the page to answer.
    async fn act(&mut self, instance: &BrowserInstance, tab: &Tab, step: Step) -> Result<()> {
        // These leave the page, so it does not matter which sites it shows.
        match &step {
            Step::Open(url) | Step::NewTab(Some(url)) => {
                self.caller.allowlist.admit_url(url).await?;
                return actions::navigate(tab, url).await;
            }
            Step::Go(distance) => return actions::go_in_history(tab, *distance).await,
            Step::Reload => return actions::reload(tab).await,
            _ => {}
        }
        let frames = Frames::of(tab).await?;
        match step {
            Step::Resize(viewport) => actions::resize(tab, viewport).await,
            Step::Click(target, kind) => {
                let target = self.find_target(tab, &frames, target).await?;
                pointer::click(tab, &target, kind).await
            }
            Step::Hover(target) => {
                let target = self.find_target(tab, &frames, target).await?;
                pointer::hover(tab, &target).await.map(drop)
            }
            Step::Drag { from, to } => {
                let from = self.find_target(tab, &frames, from).await?;
                let to = self.find_target(tab, &frames, to).await?;
                pointer::drag(tab, &from, &to).await
            }
            step => self.act_on_element(instance, tab, &frames, step).await,
        }
    }

    /// The steps that take one element at most.
    async fn act_on_element(
        &mut self,
        instance: &BrowserInstance,
        tab: &Tab,
        frames: &Frames,
        step: Step,
    ) -> Result<()> {
        let element = match step.reference() {
            Some(reference) => Some(self.find_element(tab, frames, reference).await?),
            None => None,
        };
        match (step, element.as_ref()) {
            (Step::Select(_, option), Some(element)) => {
                choose::choose(tab, frames, element, &option).await?;
            }
            (Step::Scroll(_, None), Some(element)) => element.scroll_into_view().await?,
            (Step::Scroll(_, direction), element) => {
                actions::scroll(tab, element, direction.unwrap_or(Direction::Down)).await?;
            }
            (Step::Type(_, text), element) => {
                self.typed += &normalize(&text);
                let remark = match element {
                    Some(element) => field::replace_text(element, &text).await?,
                    None => field::insert_at_cursor(tab, &text).await?,
                };
                self.notes.extend(remark);
            }
            (Step::Press(_, chord), element) => actions::press(tab, element, &chord).await?,
            (Step::Upload(_, files), Some(element)) => {
                upload::upload(tab, element, files, &instance.transit_folder).await?;
            }
            (Step::Evaluate(_, script), element) => {
                let value = actions::evaluate(tab, element, &script).await?.to_string();
                let shown = text::visible_json(&text::clip(&value, VALUE_LIMIT));
                self.notes.push(format!("evaluate gave {shown}"));
            }
            // A new tab with no address needs nothing more.
            _ => {}
        }
        Ok(())
    }

    async fn find_target<'a>(
        &mut self,
        tab: &'a Tab,
        frames: &'a Frames,
        target: Target,
    ) -> Result<FoundTarget<'a>> {
        Ok(match target {
            Target::Element(reference) => {
                FoundTarget::Element(self.find_element(tab, frames, reference).await?)
            }
            Target::Pixel(pixel) => FoundTarget::Pixel(pixel),
        })
    }

    async fn find_element<'a>(
        &mut self,
        tab: &'a Tab,
        frames: &'a Frames,
        reference: u64,
    ) -> Result<Element<'a>> {
        let element = Element::find(tab, frames, reference)?;
        if !self.checked_references.contains(&reference) {
            element.check_unchanged().await?;
            self.checked_references.push(reference);
        }
        Ok(element)
    }

    /// Lets `tab` settle, and then the one that is current if a popup has opened or closed.
    async fn finish_step(&mut self, tabs: &Tabs, tab: &Tab, began: Instant) -> Result<()> {
        let deadline = self.deadline_with_grace();
        let settled = settle_guarded(tabs, tab, began, deadline).await;
        self.collect_notes(tab);
        match settled {
            Ok(()) => {}
            Err(failure) if failure.code == Code::Failed => {
                self.notes.push(format!("Tab {} has closed.", tab.id));
            }
            Err(failure) => return Err(failure),
        }
        let current = match self.current_tab() {
            Ok(current) if current.id != tab.id => current,
            _ => return tab.report_refusal(),
        };
        self.notes
            .push(format!("Tab {} is now the current one.", current.id));
        // This is no failure of the step: a popup that only starts a download closes by itself.
        if let Err(failure) = settle_guarded(tabs, &current, began, deadline).await {
            tracing::debug!("the new current tab did not settle: {failure}");
        }
        current.report_refusal()
    }

    fn collect_notes(&mut self, tab: &Tab) {
        self.notes.extend(tab.take(|state| &mut state.log.notes));
        if tab.take(|state| &mut state.file_chooser).is_some() {
            let note = "The page asked for a file. Use an upload step with the same ref.";
            self.notes.push(note.to_owned());
        }
    }

    fn quote_new_errors(&mut self, tab: &Tab) {
        let state = tab.state.borrow();
        let errors = state.log.first_new_errors(&self.caller.clearance);
        self.notes.extend(errors);
    }

    fn instance(&self) -> Result<Arc<BrowserInstance>> {
        let instance = self.instance.clone();
        instance.ok_or_else(|| no_such_tab(self.named_tab))
    }

    /// From here on, the tab may go only where this call may.
    fn current_tab(&mut self) -> Result<Arc<Tab>> {
        let instance = self.instance()?;
        let tab = instance.tabs.find(&self.caller.chat, self.named_tab)?;
        self.named_tab = None;
        instance.tabs.make_current(&tab);
        *tab.owner.lock() = self.tab_owner();
        Ok(tab)
    }

    async fn new_tab(&mut self) -> Result<Arc<Tab>> {
        let instance = self.browser.start_unless_running().await?;
        self.instance = Some(instance.clone());
        self.named_tab = None;
        instance.open_tab(self.tab_owner(), None).await
    }

    /// The current tab, made ready to leave its page; or else a new one.
    async fn tab_to_navigate(&mut self) -> Result<Arc<Tab>> {
        let tab = match self.current_tab() {
            Ok(tab) => tab,
            Err(failure) if self.named_tab.is_some() => return Err(failure),
            Err(_) => return self.new_tab().await,
        };
        if tab.has_dialog() {
            actions::answer_dialog(&tab, false, None).await?;
        }
        let tabs = self.instance()?.tabs.clone();
        if unblock_or_close(&tabs, &tab).await && tab.session.is_connected() {
            return Ok(tab);
        }
        self.new_tab().await
    }

    fn tab_owner(&self) -> TabOwner {
        TabOwner {
            chat: Some(self.caller.chat.clone()),
            allowlist: self.caller.allowlist.clone(),
            has_network: self.caller.has_network,
        }
    }

    fn deadline_with_grace(&self) -> Instant {
        self.caller.deadline.max(Instant::now() + GRACE_TIME)
    }
}

impl Drop for BrowserCall {
    fn drop(&mut self) {
        if let Some(instance) = &self.instance {
            instance.mark_used();
        }
    }
}

async fn settle_guarded(tabs: &Tabs, tab: &Tab, began: Instant, deadline: Instant) -> Result<()> {
    let work = async {
        settle(tab, began).await;
        Ok(())
    };
    run_guarded(tabs, tab, deadline, work).await?;
    Ok(())
}

/// Case and white space are ignored. A dialog ends the wait.
async fn wait_for_text(
    tabs: &Tabs,
    tab: &Tab,
    text: &str,
    values: FieldValues,
    end: Instant,
) -> Result<()> {
    let wanted = normalize(text);
    loop {
        let began = Instant::now();
        let read = async {
            let frames = Frames::of(tab).await?;
            read_text(tab, &frames, values).await
        };
        match run_guarded(tabs, tab, end + GRACE_TIME, read).await {
            Ok(None) => return Ok(()),
            Ok(Some(shown)) if normalize(&shown).contains(&wanted) => return Ok(()),
            Ok(Some(_)) => {}
            // A read fails while a new page replaces the old.
            Err(failure) if failure.code == Code::Failed && !tab.is_gone() => {}
            Err(failure) => return Err(failure),
        }
        if Instant::now() >= end {
            fail!(Timeout, "the text did not appear in the page.");
        }
        // A big page gets at least half of the time to itself.
        sleep(began.elapsed().max(MIN_POLL_INTERVAL)).await;
    }
}

fn normalize(text: &str) -> String {
    text.split_whitespace().collect::<String>().to_lowercase()
}
