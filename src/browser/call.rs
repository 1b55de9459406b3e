//! One call's use of the browser: which tab each step goes to, and what happened on the way.

use std::sync::Arc;
use std::time::Duration;

use chromiumoxide::cdp::browser_protocol::page::{HandleJavaScriptDialogParams, ReloadParams};
use tokio::time::{Instant, sleep, sleep_until};
use url::Url;

use super::element::Element;
use super::engine::Engine;
use super::frames::Frames;
use super::steps::{self, Direction, Step};
use super::tab::{self, Tab, TabId, TabOwner};
use super::timeout::settle;
use super::{Browser, Download, PageView, ViewKind};
use crate::failure::{Code, Result, fail};
use crate::text;
use crate::web::NetworkAllowlist;

const VALUE_LIMIT: usize = 8000;
const DOWNLOAD_WAIT: Duration = Duration::from_secs(10);
/// A look at the page is worth this much even when the call's time is up.
const LAST_LOOK: Duration = Duration::from_secs(5);

pub struct BrowserCaller {
    pub chat: String,
    pub allowlist: NetworkAllowlist,
    pub has_network: bool,
    pub deadline: Instant,
}

pub struct BrowserCall {
    browser: Arc<Browser>,
    engine: Option<Arc<Engine>>,
    visitor: BrowserCaller,
    /// The tab that the call named, until it has become the current one.
    named: Option<TabId>,
    /// A step may change an element that a later one uses again, so each is checked only at its first use.
    checked: Vec<u64>,
    /// Values and events, for the result.
    pub notes: Vec<String>,
}

impl BrowserCall {
    pub(super) fn new(browser: Arc<Browser>, visitor: BrowserCaller, named: Option<TabId>) -> Self {
        Self {
            engine: browser.live(),
            browser,
            visitor,
            named,
            checked: Vec::new(),
            notes: Vec::new(),
        }
    }

    /// Takes a step, and waits for the page to settle.
    pub async fn take(&mut self, step: Step) -> Result<()> {
        let began = Instant::now();
        if began > self.visitor.deadline {
            fail!(
                Timeout,
                "the call's time was up before this step. Send the rest in another call."
            );
        }
        let (engine, tab) = match &step {
            Step::NewTab(_) => self.new_tab().await?,
            Step::Open(_) => self.vacated_tab().await?,
            _ => self.current()?,
        };
        match step {
            Step::CloseTab => {
                engine.close_tab(&tab);
                return Ok(());
            }
            Step::Wait(text, time) => self.wait(&engine, &tab, text, time).await?,
            Step::Dialog { .. } if tab.state.borrow().dialog.is_none() => {
                fail!(Conflict, "no dialog is open.")
            }
            Step::Dialog { accept, text } => answer_dialog(&tab, accept, text).await?,
            _ if tab.state.borrow().dialog.is_some() => {
                fail!(
                    Conflict,
                    "a dialog is open. Answer it with a dialog step first."
                )
            }
            step => match engine
                .run_guarded(&tab, self.visitor.deadline, self.act(&engine, &tab, step))
                .await
            {
                // A popup's button often closes it.
                Err(failure) if failure.code == Code::Failed && tab.state.borrow().is_gone => {}
                outcome => drop(outcome?),
            },
        }
        self.follow(&engine, tab, began).await
    }

    pub async fn see(&mut self, view: ViewKind) -> Result<PageView> {
        let (engine, tab) = self.current()?;
        let deadline = self.visitor.deadline.max(Instant::now() + LAST_LOOK);
        let content = match view.recall(&tab) {
            Some(content) => content,
            None => engine
                .run_guarded(&tab, deadline, view.capture(&tab))
                .await?
                .unwrap_or_default(),
        };
        self.gather_news(&tab);
        if view != ViewKind::Console {
            self.notes
                .extend(tab.state.borrow().records.first_new_errors());
        }
        Ok(PageView::of(&tab, content))
    }

    pub async fn downloads(&self) -> Vec<Download> {
        let Some(engine) = &self.engine else {
            return Vec::new();
        };
        engine
            .tabs
            .downloads
            .collect(
                &self.visitor.chat,
                self.visitor.deadline.min(Instant::now() + DOWNLOAD_WAIT),
            )
            .await
    }

    async fn act(&mut self, engine: &Engine, tab: &Tab, step: Step) -> Result<()> {
        match &step {
            Step::Open(url) | Step::NewTab(Some(url)) => return self.open(tab, url).await,
            Step::Go(distance) => return steps::go(tab, *distance).await,
            Step::Reload => return tab.session.send(ReloadParams::default()).await.map(drop),
            _ => {}
        }
        let frames = Frames::of(tab).await?;
        let element = step
            .reference()
            .map(|reference| Element::find(tab, &frames, reference))
            .transpose()?;
        if let Some((element, reference)) = element
            .as_ref()
            .zip(step.reference().filter(|one| !self.checked.contains(one)))
        {
            element.check_unchanged().await?;
            self.checked.push(reference);
        }
        match (step, element.as_ref()) {
            (Step::Click(_), Some(element)) => element.click().await,
            (Step::Hover(_), Some(element)) => element.hover(false).await.map(drop),
            (Step::Select(_, option), Some(element)) => {
                element.perform("select", option).await.map(drop)
            }
            (Step::Scroll(_, None), Some(element)) => element.reveal().await,
            (Step::Scroll(_, direction), element) => {
                steps::scroll(tab, element, direction.unwrap_or(Direction::Down)).await
            }
            (Step::Type(_, text), element) => steps::type_text(tab, element, &text).await,
            (Step::Press(_, chord), Some(element)) => {
                element.perform("focus", ()).await?;
                chord.press(&element.frame.session).await
            }
            (Step::Press(_, chord), None) => chord.press(&tab.session).await,
            (Step::Upload(_, uploads), Some(element)) => {
                steps::upload(
                    tab,
                    element,
                    steps::stage(tab, uploads, &engine.transit).await?,
                )
                .await
            }
            (Step::Evaluate(_, script), element) => {
                let value = steps::evaluate(tab, element, &script).await?.to_string();
                self.notes.push(format!(
                    "evaluate gave {}",
                    text::visible_json(&text::clip(&value, VALUE_LIMIT))
                ));
                Ok(())
            }
            _ => Ok(()),
        }
    }

    async fn open(&self, tab: &Tab, url: &Url) -> Result<()> {
        self.visitor.allowlist.admit_url(url).await?;
        steps::navigate(tab, url).await
    }

    async fn wait(
        &self,
        engine: &Engine,
        tab: &Tab,
        text: Option<String>,
        time: Duration,
    ) -> Result<()> {
        let end = self.visitor.deadline.min(Instant::now() + time);
        let Some(text) = text else {
            sleep_until(end).await;
            return Ok(());
        };
        let plain = |text: &str| text.split_whitespace().collect::<String>().to_lowercase();
        loop {
            let looked = Instant::now();
            match engine
                .run_guarded(tab, end + LAST_LOOK, ViewKind::Text.capture(tab))
                .await
            {
                Ok(None) => return Ok(()),
                Ok(Some(shown)) if plain(&shown).contains(&plain(&text)) => return Ok(()),
                Err(failure) if failure.code != Code::Failed || tab.state.borrow().is_gone => {
                    return Err(failure);
                }
                _ if Instant::now() >= end => {
                    fail!(Timeout, "the text did not appear in the page.")
                }
                _ => sleep(looked.elapsed().max(Duration::from_millis(50))).await,
            }
        }
    }

    /// Settles `tab`, and then the one that is current if a popup has opened or closed.
    async fn follow(&mut self, engine: &Engine, tab: Arc<Tab>, began: Instant) -> Result<()> {
        let deadline = self.visitor.deadline.max(Instant::now() + LAST_LOOK);
        let settled = async |tab: &Tab| {
            let waited = engine.run_guarded(tab, deadline, async {
                settle(tab, began).await;
                Ok(())
            });
            waited.await.map(drop)
        };
        let outcome = settled(&tab).await;
        self.gather_news(&tab);
        match outcome {
            Err(failure) if failure.code == Code::Failed => {
                self.notes.push(format!("Tab {} has closed.", tab.id))
            }
            outcome => outcome?,
        }
        let mut last = tab;
        if let Ok((_, now)) = self.current()
            && now.id != last.id
        {
            self.notes
                .push(format!("Tab {} is now the current one.", now.id));
            // A popup that only starts a download closes by itself.
            let _ = settled(&now).await;
            last = now;
        }
        last.take_refusal().map_or(Ok(()), Err)
    }

    fn gather_news(&mut self, tab: &Tab) {
        tab.state.send_modify(|state| {
            self.notes.append(&mut state.records.news);
            if state.chooser.take().is_some() {
                self.notes.push(
                    "The page asked for a file. Use an upload step with the same ref.".to_owned(),
                );
            }
        });
    }

    fn current(&mut self) -> Result<(Arc<Engine>, Arc<Tab>)> {
        let engine = self
            .engine
            .clone()
            .ok_or_else(|| tab::missing(self.named))?;
        let tab = engine.tabs.find(&self.visitor.chat, self.named)?;
        self.named = None;
        engine.tabs.make_current(&tab);
        *tab.holder.lock() = self.holder();
        Ok((engine, tab))
    }

    async fn new_tab(&mut self) -> Result<(Arc<Engine>, Arc<Tab>)> {
        let engine = self.engine.insert(self.browser.engine().await?).clone();
        self.named = None;
        let tab = engine.open_tab(self.holder(), None).await?;
        Ok((engine, tab))
    }

    /// The current tab, made ready to leave its page; or else a new one.
    async fn vacated_tab(&mut self) -> Result<(Arc<Engine>, Arc<Tab>)> {
        match self.current() {
            Ok((engine, tab)) => {
                if tab.state.borrow().dialog.is_some() {
                    answer_dialog(&tab, false, None).await?;
                }
                if engine.free(&tab).await && engine.chrome.session.is_connected() {
                    return Ok((engine, tab));
                }
            }
            Err(failure) if self.named.is_some() => return Err(failure),
            Err(_) => {}
        }
        self.new_tab().await
    }

    fn holder(&self) -> TabOwner {
        let BrowserCaller {
            chat,
            allowlist,
            has_network,
            ..
        } = &self.visitor;
        TabOwner {
            chat: Some(chat.clone()),
            allowlist: allowlist.clone(),
            has_network: *has_network,
        }
    }
}

impl Drop for BrowserCall {
    fn drop(&mut self) {
        self.engine.iter().for_each(|engine| engine.mark_used());
    }
}

async fn answer_dialog(tab: &Tab, accept: bool, prompt_text: Option<String>) -> Result<()> {
    // The page may open the next one before Chrome replies.
    tab.state.send_modify(|state| state.dialog = None);
    tab.session
        .send(HandleJavaScriptDialogParams {
            accept,
            prompt_text,
        })
        .await
        .map(drop)
}
