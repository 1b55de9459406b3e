//! Using ChatGPT's page as its user would: the editor, and the Send button.

use std::time::Duration;

use chromiumoxide::cdp::browser_protocol::input::InsertTextParams;
use serde::Deserialize;
use tokio::time::{Instant, sleep, timeout};

use super::error::TurnError;
use super::site;
use crate::chrome::{CdpSession, Chord, Point};

/// For the editor to appear.
const LOAD_TIMEOUT: Duration = Duration::from_secs(60);
/// For the page to answer a command.
const COMMAND_TIMEOUT: Duration = Duration::from_secs(15);
/// For the page to show the effect of a click or a key.
const REACTION_TIMEOUT: Duration = Duration::from_secs(3);
/// For the Stop button, which can linger after an answer, to give way to Send.
const STOP_BUTTON_TIMEOUT: Duration = Duration::from_secs(15);
const POLL_INTERVAL: Duration = Duration::from_millis(200);
/// For the switch between Chat and Work to appear, as a multiple of the pace.
const UNTIL_SWITCH: u32 = 5;

const CHOOSING_CHAT: &str = "choosing Chat in place of Work";

/// The prompt editor of one tab.
pub struct Composer<'a> {
    pub session: &'a CdpSession,
    pub pace: Duration,
}

/// How a prompt that is in the editor can be sent.
#[derive(Clone, Copy)]
pub enum SendAction {
    Click(Point),
    PressEnter,
}

/// What `page.js` sees. A point is given only where a click would reach the element.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PageState {
    address: String,
    has_editor: bool,
    editor: Option<Point>,
    /// The text in the editor.
    draft: String,
    is_focused: bool,
    send_button: Option<Point>,
    is_answering: bool,
    /// Between Chat and Work. Some accounts have none, and nor has a conversation that has begun.
    has_switch: bool,
    is_chat_chosen: bool,
    chat_button: Option<Point>,
    has_announcement: bool,
    is_signed_out: bool,
    is_human_check: bool,
    /// The site's words about a rate limit.
    limit: Option<String>,
    /// The site's words about a fault of its own.
    fault: Option<String>,
}

impl PageState {
    /// The id of the saved conversation that the tab shows.
    pub fn conversation(&self) -> Option<String> {
        site::conversation_in(&self.address)
    }

    /// A page that is not there yet shows no switch either, and proves nothing.
    fn is_in_chat(&self) -> bool {
        self.has_editor && (self.is_chat_chosen || !self.has_switch)
    }
}

impl Composer<'_> {
    /// Fails if the page shows a reason to stop.
    pub async fn read_page(&self) -> Result<PageState, TurnError> {
        let script = format!("({})({})", include_str!("page.js"), site::selectors());
        let Ok(evaluated) = timeout(COMMAND_TIMEOUT, self.session.evaluate(&script)).await else {
            return Err(TurnError::tab_lost("its page does not answer."));
        };
        let page: PageState = match evaluated {
            Ok(value) => serde_json::from_value(value).unwrap_or_default(),
            // For a tab that has closed, Chrome says that it cannot find the session.
            Err(failure) if !self.session.is_connected() || failure.message.contains("Session") => {
                return Err(failure.into());
            }
            // A new page is replacing the old.
            Err(_) => PageState::default(),
        };
        if page.is_human_check {
            return Err(TurnError::HumanCheck);
        }
        if page.is_signed_out {
            return Err(TurnError::SignedOut);
        }
        if let Some(words) = page.limit {
            return Err(TurnError::RateLimit(words));
        }
        if let Some(words) = page.fault {
            return Err(TurnError::SiteFault(words));
        }
        Ok(page)
    }

    /// Does everything short of sending.
    pub async fn prepare(
        &self,
        prompt: &str,
        conversation: Option<&str>,
    ) -> Result<SendAction, TurnError> {
        // The switch can appear after the prompt is written, and using it can empty the editor.
        for _ in 0..2 {
            self.write(prompt, conversation).await?;
            let action = self.find_send_action().await?;
            if self.read_page().await?.is_in_chat() {
                return Ok(action);
            }
        }
        Err(TurnError::StepFailed(CHOOSING_CHAT))
    }

    /// Acts once. Only the page's own request tells whether it worked.
    pub async fn send(&self, action: SendAction) {
        let sending = async {
            match action {
                SendAction::Click(button) => self.click(button).await,
                SendAction::PressEnter => self.press("Enter").await,
            }
        };
        if !matches!(timeout(COMMAND_TIMEOUT, sending).await, Ok(Ok(()))) {
            tracing::debug!("Chrome did not confirm the input that sends a subagent's prompt");
        }
    }

    /// Puts the prompt into the editor, and checks that the tab shows `conversation`.
    async fn write(&self, prompt: &str, conversation: Option<&str>) -> Result<(), TurnError> {
        self.find_editor().await?;
        // The editor shows before the page is ready for input.
        sleep(self.pace * 2).await;
        if conversation.is_none() {
            let time = self.pace * UNTIL_SWITCH;
            self.wait_for(time, |page| page.has_switch).await?;
        }
        self.choose_chat().await?;
        self.empty_editor().await?;
        self.session.send(InsertTextParams::new(prompt)).await?;
        sleep(self.pace).await;
        let step = "typing the whole prompt into the editor";
        let is_typed = |page: &PageState| holds_prompt(&page.draft, prompt);
        let page = self.require(step, is_typed).await?;
        if page.conversation().as_deref() != conversation {
            let step = "opening this agent's own conversation";
            return Err(TurnError::StepFailed(step));
        }
        Ok(())
    }

    async fn find_editor(&self) -> Result<Point, TurnError> {
        let loaded = self.wait_for(LOAD_TIMEOUT, |page| page.has_editor).await?;
        if loaded.is_none() {
            return Err(TurnError::StepFailed("finding the editor"));
        }
        let step = "reaching the editor, which something covers";
        let page = self.require(step, |page| page.editor.is_some()).await?;
        page.editor.ok_or(TurnError::StepFailed(step))
    }

    async fn choose_chat(&self) -> Result<(), TurnError> {
        let step = "reaching the Chat button, which is out of reach while Work is chosen";
        let can_choose = |page: &PageState| page.is_in_chat() || page.chat_button.is_some();
        let page = self.require(step, can_choose).await?;
        if !page.is_chat_chosen
            && let Some(button) = page.chat_button
        {
            self.click(button).await?;
            self.require(CHOOSING_CHAT, |page| page.is_chat_chosen)
                .await?;
        }
        Ok(())
    }

    async fn empty_editor(&self) -> Result<(), TurnError> {
        let editor = self.find_editor().await?;
        self.click(editor).await?;
        self.press("Control+a").await?;
        self.press("Backspace").await?;
        let is_empty = |page: &PageState| page.is_focused && page.draft.trim().is_empty();
        self.require("emptying the editor", is_empty).await?;
        Ok(())
    }

    async fn find_send_action(&self) -> Result<SendAction, TurnError> {
        let time = if self.read_page().await?.is_answering {
            STOP_BUTTON_TIMEOUT
        } else {
            REACTION_TIMEOUT
        };
        let page = self
            .wait_for(time, |page| page.send_button.is_some())
            .await?;
        let button = page.and_then(|page| page.send_button);
        Ok(button.map_or(SendAction::PressEnter, SendAction::Click))
    }

    /// Fails, naming `step`, unless the page is ready soon.
    async fn require(
        &self,
        step: &'static str,
        is_ready: impl Fn(&PageState) -> bool,
    ) -> Result<PageState, TurnError> {
        let page = self.wait_for(REACTION_TIMEOUT, is_ready).await?;
        page.ok_or(TurnError::StepFailed(step))
    }

    /// `None` if the page is not ready in time. Closes announcements meanwhile.
    async fn wait_for(
        &self,
        time: Duration,
        is_ready: impl Fn(&PageState) -> bool,
    ) -> Result<Option<PageState>, TurnError> {
        let deadline = Instant::now() + time;
        loop {
            let page = self.read_page().await?;
            if page.has_announcement {
                self.press("Escape").await?;
            }
            if is_ready(&page) {
                return Ok(Some(page));
            }
            if Instant::now() > deadline {
                return Ok(None);
            }
            sleep(POLL_INTERVAL).await;
        }
    }

    async fn click(&self, point: Point) -> Result<(), TurnError> {
        self.session.move_mouse(point).await?;
        self.session.click(point).await?;
        Ok(())
    }

    async fn press(&self, key: &str) -> Result<(), TurnError> {
        Chord::parse(key)?.press(self.session).await?;
        Ok(())
    }
}

/// The editor adds and moves marks and spaces, but keeps the letters in their order.
fn holds_prompt(draft: &str, prompt: &str) -> bool {
    let mut typed = draft.chars();
    let mut letters = prompt.chars().filter(|letter| letter.is_alphabetic());
    !draft.trim().is_empty() && letters.all(|letter| typed.any(|other| other == letter))
}
