//! One turn: send the prompt once, follow the answer, and if that is missed, read it from the saved
//! conversation.

use std::time::Duration;

use tokio::time::{Instant, timeout, timeout_at};

use super::composer::{Composer, SendAction};
use super::error::TurnError;
use super::shared_store::SharedTurnStore;
use super::tab_pool::TabPool;
use super::traffic::{Traffic, response_body};
use super::turn_store::{Turn, TurnStatus};
use super::window::{ChatGptTab, NetworkListener};
use super::{message, site};
use crate::chrome::NetworkEvent;
use crate::config::ChatGptSettings;

/// For everything up to the click on Send.
const PREPARATION_TIMEOUT: Duration = Duration::from_secs(180);
const HISTORY_TIMEOUT: Duration = Duration::from_secs(20);
/// For the commands to Chrome that one network event can lead to.
const EVENT_TIMEOUT: Duration = Duration::from_secs(20);

// These are multiples of the pace, which is one second unless the owner has changed it.
/// From the click on Send to the prompt's request.
const UNTIL_SENT: u32 = 60;
/// For the page to resume a stream that has broken off.
const UNTIL_RESUMED: u32 = 10;
const BETWEEN_CHECKS: u32 = 180;
const UNTIL_STALLED: u32 = 1800;

const FIRST_PROMPT_NOTE: &str =
    "\n\n(You are a subagent. Answer concisely, and use no subagent or desktop tools.)";

/// One turn, with what it needs to run.
pub struct TurnRunner<'a> {
    pub turn: &'a Turn,
    pub store: &'a SharedTurnStore,
    pub tabs: &'a TabPool,
    pub settings: &'a ChatGptSettings,
}

/// A tab with the prompt in its editor.
struct Prepared {
    tab: ChatGptTab,
    send: SendAction,
}

/// What it takes to find an answer in the saved conversation.
#[derive(Default, PartialEq)]
struct RecoveryIds {
    prompt: Option<String>,
    conversation: Option<String>,
}

impl TurnRunner<'_> {
    /// Sends the prompt, and gives its answer.
    pub async fn ask(&self, prompt: &str) -> Result<String, TurnError> {
        let Ok(prepared) = timeout(PREPARATION_TIMEOUT, self.prepare(prompt)).await else {
            let step = "loading the page and writing the prompt in time";
            return Err(TurnError::StepFailed(step));
        };
        let Prepared { tab, send } = prepared?;
        let mut listener = tab.listen();
        self.change_turn(|turn| turn.may_be_sent = true);
        self.store.save().await?;
        self.composer(&tab).send(send).await;

        let mut traffic = Traffic::default();
        match self.await_answer(&tab, &mut listener, &mut traffic).await {
            Ok(answer) => {
                // A tab that missed its answer may be stuck, so the next turn takes a fresh one.
                if traffic.answer().is_some() {
                    self.tabs.keep(self.turn, tab);
                }
                Ok(answer)
            }
            Err(error @ TurnError::TabLost(_)) => {
                let saved = self.read_saved_answer(traffic.prompt_id.as_deref()).await?;
                saved.ok_or(error)
            }
            Err(error) => Err(error),
        }
    }

    /// Opens the agent's conversation in a tab of its own, and finds the answer to a prompt there.
    pub async fn read_saved_answer(
        &self,
        prompt_id: Option<&str>,
    ) -> Result<Option<String>, TurnError> {
        let (Some(conversation), Some(prompt_id)) = (self.conversation(), prompt_id) else {
            return Ok(None);
        };
        let tab = self.tabs.open_tab().await?;
        let Ok(history) = timeout(HISTORY_TIMEOUT, self.load_history(&tab, &conversation)).await
        else {
            // The page may show a better reason.
            self.composer(&tab).read_page().await?;
            return Err(TurnError::StepFailed("reading the saved conversation"));
        };
        Ok(history?.and_then(|json| message::answer_in_history(&json, prompt_id)))
    }

    /// The JSON in which the page is sent the conversation. `None` if the tab closes first.
    async fn load_history(
        &self,
        tab: &ChatGptTab,
        conversation: &str,
    ) -> Result<Option<Vec<u8>>, TurnError> {
        let mut listener = tab.listen();
        let address = site::conversation_address(&self.settings.url, conversation);
        tab.navigate(&address).await?;
        let mut history_request = None;
        while let Some(event) = listener.next().await {
            match event {
                NetworkEvent::ResponseReceived(received)
                    if site::is_history_of(&received.response.url, conversation) =>
                {
                    TurnError::check_status(received.response.status())?;
                    history_request = Some(received.request_id);
                }
                NetworkEvent::LoadingFinished(finished)
                    if history_request.as_ref() == Some(&finished.request_id) =>
                {
                    return Ok(response_body(&tab.session, finished.request_id).await);
                }
                _ => {}
            }
        }
        Ok(None)
    }

    async fn prepare(&self, prompt: &str) -> Result<Prepared, TurnError> {
        self.finish_previous_turn().await?;
        let conversation = self.conversation();
        let tab = self.tab_showing(conversation.as_deref()).await?;
        self.show_activity("writing the prompt");
        let mut prompt = prompt.to_owned();
        if conversation.is_none() {
            prompt.push_str(FIRST_PROMPT_NOTE);
        }
        let composer = self.composer(&tab);
        let send = composer.prepare(&prompt, conversation.as_deref()).await?;
        if self.store.lock().limited_at > Some(self.turn.began) {
            return Err(TurnError::RateLimit("in another tab".to_owned()));
        }
        Ok(Prepared { tab, send })
    }

    /// A prompt must not interrupt an answer that is still being written.
    async fn finish_previous_turn(&self) -> Result<(), TurnError> {
        let Some(previous) = self.store.lock().unanswered_before(self.turn) else {
            return Ok(());
        };
        let prompt_id = previous.prompt_id.as_deref();
        let Some(answer) = self.read_saved_answer(prompt_id).await? else {
            return Err(TurnError::SiteFault(format!(
                "turn {} has no answer yet; wait for it, or use another agent_id",
                previous.id
            )));
        };
        let done = TurnStatus::Done(answer);
        self.store.lock().change(previous.id, |turn| turn.end(done));
        self.store.save().await?;
        Ok(())
    }

    /// With no `conversation`, a tab in which a new one can start.
    async fn tab_showing(&self, conversation: Option<&str>) -> Result<ChatGptTab, TurnError> {
        if let Some(tab) = self.tabs.take_kept(self.turn) {
            let page = self.composer(&tab).read_page().await;
            if page.is_ok_and(|page| page.conversation().as_deref() == conversation) {
                return Ok(tab);
            }
        }
        self.show_activity("opening ChatGPT");
        let tab = self.tabs.open_tab().await?;
        let start = &self.settings.url;
        let address = match conversation {
            Some(id) => site::conversation_address(start, id),
            None => start.clone(),
        };
        if let Some(reason) = tab.navigate(&address).await? {
            let host = start.authority();
            let cause = format!("{host} did not load ({reason}).");
            return Err(TurnError::TabLost(cause));
        }
        Ok(tab)
    }

    /// Follows the tab's traffic. Whenever that makes no progress for a while, looks for the cause.
    async fn await_answer(
        &self,
        tab: &ChatGptTab,
        listener: &mut NetworkListener,
        traffic: &mut Traffic,
    ) -> Result<String, TurnError> {
        let mut saved_ids = RecoveryIds::default();
        let mut progress = 0;
        let mut last_progress = Instant::now();
        let mut last_check = None;
        loop {
            let due = self.next_check(traffic, last_progress, last_check);
            let Ok(event) = timeout_at(due, listener.next()).await else {
                let silence = last_progress.elapsed();
                if let Some(answer) = self.check_after_silence(tab, traffic, silence).await? {
                    return Ok(answer);
                }
                last_check = Some(Instant::now());
                continue;
            };
            let Some(event) = event else {
                return Err(TurnError::tab_lost("it closed before the answer came."));
            };
            let handled = timeout(EVENT_TIMEOUT, traffic.handle(&tab.session, event)).await;
            // Even after an error, since that is when they are needed.
            self.save_new_ids(traffic, &mut saved_ids).await?;
            handled.map_err(|_| TurnError::tab_lost("its page does not answer."))??;
            if let Some(answer) = traffic.answer() {
                return Ok(answer);
            }
            if traffic.progress() != progress {
                progress = traffic.progress();
                last_progress = Instant::now();
                last_check = None;
                self.show_activity(traffic.activity());
            }
        }
    }

    /// `last_check` is the latest one since `last_progress`.
    fn next_check(
        &self,
        traffic: &Traffic,
        last_progress: Instant,
        last_check: Option<Instant>,
    ) -> Instant {
        let has_stream_ended = traffic.has_broken_off() || traffic.is_complete();
        let paces = if traffic.prompt_id.is_none() {
            1
        } else if has_stream_ended && last_check.is_none() {
            UNTIL_RESUMED
        } else {
            BETWEEN_CHECKS
        };
        last_check.unwrap_or(last_progress) + self.settings.pace * paces
    }

    /// Fails if there is a reason to stop waiting. Gives the answer if it was missed.
    async fn check_after_silence(
        &self,
        tab: &ChatGptTab,
        traffic: &Traffic,
        silence: Duration,
    ) -> Result<Option<String>, TurnError> {
        let page = self.composer(tab).read_page().await;
        if traffic.prompt_id.is_none() {
            page?;
            if silence > self.settings.pace * UNTIL_SENT {
                let step = "seeing the prompt's request after the click on Send";
                return Err(TurnError::StepFailed(step));
            }
            return Ok(None);
        }
        let has_stalled = silence > self.settings.pace * UNTIL_STALLED;
        let page = match page {
            // A limit on reading history lets an answer finish.
            Err(TurnError::RateLimit(_)) if !traffic.has_broken_off() && !has_stalled => {
                return Ok(None);
            }
            page => page?,
        };
        if traffic.conversation().is_none()
            && let Some(conversation) = page.conversation()
        {
            self.store.lock().set_conversation(self.turn, conversation);
            self.store.save().await?;
        }
        match self.read_saved_answer(traffic.prompt_id.as_deref()).await {
            Ok(Some(answer)) => Ok(Some(answer)),
            _ if traffic.is_complete() => Err(TurnError::SiteFault(
                "the turn ended with no final answer".to_owned(),
            )),
            Err(error) if error.needs_owner() => Err(error),
            _ if has_stalled => Err(TurnError::StepFailed(
                "waiting for the answer, which has stalled",
            )),
            _ => Ok(None),
        }
    }

    async fn save_new_ids(
        &self,
        traffic: &Traffic,
        saved: &mut RecoveryIds,
    ) -> Result<(), TurnError> {
        let ids = RecoveryIds {
            prompt: traffic.prompt_id.clone(),
            conversation: traffic.conversation(),
        };
        if ids == *saved {
            return Ok(());
        }
        self.change_turn(|turn| turn.prompt_id.clone_from(&ids.prompt));
        if let Some(conversation) = ids.conversation.clone() {
            self.store.lock().set_conversation(self.turn, conversation);
        }
        self.store.save().await?;
        *saved = ids;
        Ok(())
    }

    /// The id of the agent's conversation, if it has one yet.
    fn conversation(&self) -> Option<String> {
        self.store.lock().conversation_of(self.turn)
    }

    fn show_activity(&self, activity: &str) {
        self.change_turn(|turn| turn.status = TurnStatus::Running(activity.to_owned()));
    }

    fn change_turn(&self, change: impl FnOnce(&mut Turn)) {
        self.store.lock().change(self.turn.id, change);
    }

    fn composer<'t>(&self, tab: &'t ChatGptTab) -> Composer<'t> {
        Composer {
            session: &tab.session,
            pace: self.settings.pace,
        }
    }
}
