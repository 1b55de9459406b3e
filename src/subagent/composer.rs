//! Using ChatGPT's page as its user would: the editor, and the Send button.

use std::time::Duration;

use chromiumoxide::cdp::browser_protocol::input::InsertTextParams;
use serde::Deserialize;
use tokio::time::{Instant, sleep, timeout};

use super::site;
use super::stop::Stop;
use super::window::ChatGptTab;
use crate::chrome::{Chord, Point};

const PAGE_TIME: Duration = Duration::from_secs(60);
const ANSWER_TIME: Duration = Duration::from_secs(15);
const BUTTON_TIME: Duration = Duration::from_secs(3);
const LOOK_AGAIN: Duration = Duration::from_millis(200);
/// In units of the pace.
const UNTIL_SWITCH: u32 = 5;
const CHOOSING_CHAT: &str = "choosing Chat in place of Work";

/// What `page.js` sees. A point is given only where a click would reach the element.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Look {
    pub address: String,
    editor: Option<Point>,
    has_editor: bool,
    draft: String,
    is_focused: bool,
    send: Option<Point>,
    is_answering: bool,
    /// Between Chat and Work. Some accounts have none, and nor has a conversation that has begun.
    has_switch: bool,
    is_chat_chosen: bool,
    chat: Option<Point>,
    has_announcement: bool,
    is_signed_out: bool,
    is_human_check: bool,
    limit: Option<String>,
    fault: Option<String>,
}

impl Look {
    /// A page that is not there yet shows no switch either, and proves nothing.
    fn is_in_chat(&self) -> bool {
        self.has_editor && (self.is_chat_chosen || !self.has_switch)
    }
}

pub struct Composer<'a> {
    pub tab: &'a ChatGptTab,
    pub pace: Duration,
}

impl Composer<'_> {
    /// Fails if the page shows a reason to stop.
    pub async fn look(&self) -> Result<Look, Stop> {
        let script = format!("({})({})", include_str!("page.js"), site::selectors());
        let seen = timeout(ANSWER_TIME, self.tab.session.evaluate(&script)).await;
        let look: Look =
            match seen.map_err(|_| Stop::Lost("its page does not answer.".to_owned()))? {
                Ok(seen) => serde_json::from_value(seen).unwrap_or_default(),
                Err(failure)
                    if !self.tab.session.is_connected() || failure.message.contains("Session") =>
                {
                    return Err(failure.into());
                }
                // A new page is replacing the old.
                Err(_) => Look::default(),
            };
        match look {
            Look {
                is_human_check: true,
                ..
            } => Err(Stop::HumanCheck),
            Look {
                is_signed_out: true,
                ..
            } => Err(Stop::SignedOut),
            Look {
                limit: Some(words), ..
            } => Err(Stop::Limit(words)),
            Look {
                fault: Some(words), ..
            } => Err(Stop::Fault(words)),
            look => Ok(look),
        }
    }

    /// Does everything short of sending. Gives where to click, or `None` if Enter must do.
    pub async fn prepare(
        &self,
        prompt: &str,
        conversation: Option<&str>,
    ) -> Result<Option<Point>, Stop> {
        // The switch can appear after the prompt is written, and using it can empty the editor.
        for _ in 0..2 {
            self.write(prompt, conversation).await?;
            let button = self.find_send().await?;
            if self.look().await?.is_in_chat() {
                return Ok(button);
            }
        }
        Err(Stop::Misfit(CHOOSING_CHAT))
    }

    /// Puts the prompt into the editor, and checks that the tab shows `conversation`.
    async fn write(&self, prompt: &str, conversation: Option<&str>) -> Result<(), Stop> {
        self.reachable_editor().await?;
        // The editor shows before the page is ready for input.
        sleep(self.pace * 2).await;
        if conversation.is_none() {
            self.until(self.pace * UNTIL_SWITCH, |look| look.has_switch)
                .await?;
        }
        self.choose_chat().await?;
        self.click(self.reachable_editor().await?).await?;
        self.press("Control+a").await?;
        self.press("Backspace").await?;
        let is_ready = |look: &Look| look.is_focused && look.draft.trim().is_empty();
        self.until(BUTTON_TIME, is_ready)
            .await?
            .ok_or(Stop::Misfit("emptying the editor"))?;
        self.tab.session.send(InsertTextParams::new(prompt)).await?;
        sleep(self.pace).await;
        let look = self
            .until(BUTTON_TIME, |look| holds(&look.draft, prompt))
            .await?;
        let look = look.ok_or(Stop::Misfit("typing the whole prompt into the editor"))?;
        if site::conversation_in(&look.address).as_deref() != conversation {
            return Err(Stop::Misfit("opening this agent's own conversation"));
        }
        Ok(())
    }

    async fn choose_chat(&self) -> Result<(), Stop> {
        let look = self
            .until(BUTTON_TIME, |look| look.is_in_chat() || look.chat.is_some())
            .await?;
        let look = look.ok_or(Stop::Misfit(
            "reaching the Chat button, which is out of reach while Work is chosen",
        ))?;
        if let Some(chat) = look.chat.filter(|_| !look.is_chat_chosen) {
            self.click(chat).await?;
            self.until(BUTTON_TIME, |look| look.is_chat_chosen)
                .await?
                .ok_or(Stop::Misfit(CHOOSING_CHAT))?;
        }
        Ok(())
    }

    async fn find_send(&self) -> Result<Option<Point>, Stop> {
        // The Stop button can linger after an answer.
        let time = if self.look().await?.is_answering {
            ANSWER_TIME
        } else {
            BUTTON_TIME
        };
        Ok(self
            .until(time, |look| look.send.is_some())
            .await?
            .and_then(|look| look.send))
    }

    /// Acts once. Only the page's own request tells whether it worked.
    pub async fn send(&self, button: Option<Point>) {
        let act = async {
            match button {
                Some(button) => self.click(button).await,
                None => self.press("Enter").await,
            }
        };
        let _ = timeout(ANSWER_TIME, act).await;
    }

    async fn reachable_editor(&self) -> Result<Point, Stop> {
        self.until(PAGE_TIME, |look| look.has_editor)
            .await?
            .ok_or(Stop::Misfit("finding the editor"))?;
        let look = self
            .until(BUTTON_TIME, |look| look.editor.is_some())
            .await?;
        look.and_then(|look| look.editor)
            .ok_or(Stop::Misfit("reaching the editor, which something covers"))
    }

    /// Closes announcements meanwhile.
    async fn until(
        &self,
        time: Duration,
        is_ready: impl Fn(&Look) -> bool,
    ) -> Result<Option<Look>, Stop> {
        let deadline = Instant::now() + time;
        loop {
            let look = self.look().await?;
            if look.has_announcement {
                self.press("Escape").await?;
            }
            if is_ready(&look) || Instant::now() > deadline {
                return Ok(Some(look).filter(is_ready));
            }
            sleep(LOOK_AGAIN).await;
        }
    }

    async fn click(&self, point: Point) -> Result<(), Stop> {
        self.tab.session.move_mouse(point).await?;
        Ok(self.tab.session.click(point).await?)
    }

    async fn press(&self, key: &str) -> Result<(), Stop> {
        Ok(Chord::parse(key)?.press(&self.tab.session).await?)
    }
}

/// The editor adds and moves marks and spaces, but keeps the letters in their order.
fn holds(draft: &str, prompt: &str) -> bool {
    let mut typed = draft.chars();
    !draft.trim().is_empty()
        && prompt
            .chars()
            .filter(|letter| letter.is_alphabetic())
            .all(|letter| typed.any(|other| other == letter))
}
