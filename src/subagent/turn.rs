//! One turn: send the prompt once, hear the answer, and if that is missed, read it from the saved conversation.

use std::time::Duration;

use serde_json::Value;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::{Instant, timeout, timeout_at};

use super::composer::Composer;
use super::stop::Stop;
use super::traffic::{Traffic, path_of, response_body};
use super::turn_store::{Turn, TurnStatus};
use super::window::ChatGptTab;
use super::{Subagents, message, site};
use crate::chrome::{Event, Point};

/// For everything up to the click on Send.
const PREPARATION_TIME: Duration = Duration::from_secs(180);
const HISTORY_TIME: Duration = Duration::from_secs(20);
// These are in units of the pace, which is one second unless the owner has changed it.
const BETWEEN_STARTS: u32 = 5;
const UNTIL_SENT: u32 = 60;
const UNTIL_RESUMED: u32 = 10;
const BETWEEN_CHECKS: u32 = 180;
const UNTIL_STALLED: u32 = 1800;
const FIRST_NOTE: &str =
    "\n\n(You are a subagent. Answer concisely, and use no subagent or desktop tools.)";

impl Subagents {
    pub(super) async fn converse(&self, turn: &Turn, prompt: &str) -> Result<String, Stop> {
        self.wait_for_start().await;
        let prepared = timeout(PREPARATION_TIME, self.prepare(turn, prompt)).await;
        let (tab, button) = prepared
            .map_err(|_| Stop::Misfit("loading the page and writing the prompt in time"))??;
        let mut events = tab.listen();
        self.record(|ledger| ledger.change(turn.id, |turn| turn.may_be_sent = true))?;
        self.composer(&tab).send(button).await;
        let mut traffic = Traffic::default();
        match self.hear(turn, &tab, &mut events, &mut traffic).await {
            Ok(answer) => {
                // A tab that missed its answer may be stuck, so the next turn takes a fresh one.
                if traffic.answer().is_some() {
                    self.park(turn, tab);
                }
                Ok(answer)
            }
            Err(stop @ Stop::Lost(_)) => self
                .read_saved_answer(turn, traffic.prompt_id.as_deref())
                .await?
                .ok_or(stop),
            Err(stop) => Err(stop),
        }
    }

    /// Opens the conversation in a tab of its own, and listens for the history that the page loads.
    pub(super) async fn read_saved_answer(
        &self,
        turn: &Turn,
        prompt_id: Option<&str>,
    ) -> Result<Option<String>, Stop> {
        let conversation = self.ledger.borrow().conversation_of(turn);
        let Some((conversation, prompt_id)) = conversation.zip(prompt_id) else {
            return Ok(None);
        };
        let tab = self.window().await?.open_tab().await?;
        let (mut events, mut request) = (tab.listen(), None);
        let read = async {
            tab.go_to(&site::conversation_address(
                &self.settings.url,
                &conversation,
            ))
            .await?;
            while let Some(event) = tab.next(&mut events).await {
                let id = event.text("/requestId").to_owned();
                if event.method == "Network.responseReceived"
                    && site::is_history_of(&path_of(event.text("/response/url")), &conversation)
                {
                    event.params["response"]["status"]
                        .as_u64()
                        .and_then(Stop::of_status)
                        .map_or(Ok(()), Err)?;
                    request = Some(id);
                } else if event.method == "Network.loadingFinished" && request.as_ref() == Some(&id)
                {
                    let history: Value =
                        serde_json::from_slice(&response_body(&tab.session, id).await)
                            .unwrap_or_default();
                    return Ok(message::answer_in_history(&history, prompt_id));
                }
            }
            Ok(None)
        };
        match timeout(HISTORY_TIME, read).await {
            Ok(answer) => answer,
            Err(_) => self
                .composer(&tab)
                .look()
                .await
                .and(Err(Stop::Misfit("reading the saved conversation"))),
        }
    }

    /// Many new conversations at once bring on the site's limit.
    async fn wait_for_start(&self) {
        let mut next = self.next_start.lock().await;
        tokio::time::sleep_until(*next).await;
        *next = Instant::now() + self.settings.pace * BETWEEN_STARTS;
    }

    async fn prepare(
        &self,
        turn: &Turn,
        prompt: &str,
    ) -> Result<(ChatGptTab, Option<Point>), Stop> {
        self.conclude_previous(turn).await?;
        let conversation = self.ledger.borrow().conversation_of(turn);
        let tab = self.tab_for(turn, conversation.as_deref()).await?;
        self.show(turn, "writing the prompt");
        let (composer, note) = (
            self.composer(&tab),
            if conversation.is_none() {
                FIRST_NOTE
            } else {
                ""
            },
        );
        let button = composer
            .prepare(&format!("{prompt}{note}"), conversation.as_deref())
            .await?;
        if self.ledger.borrow().limited_at > Some(turn.began) {
            return Err(Stop::Limit("in another tab".to_owned()));
        }
        Ok((tab, button))
    }

    /// A prompt must not interrupt an answer that is still being written.
    async fn conclude_previous(&self, turn: &Turn) -> Result<(), Stop> {
        let previous = self
            .ledger
            .borrow()
            .before(turn)
            .filter(|previous| matches!(previous.status, TurnStatus::Unknown(_)))
            .cloned();
        let Some(previous) = previous else {
            return Ok(());
        };
        let Some(answer) = self
            .read_saved_answer(&previous, previous.prompt_id.as_deref())
            .await?
        else {
            return Err(Stop::Fault(format!(
                "turn {} has no answer yet; wait for it, or use another agent_id",
                previous.id
            )));
        };
        Ok(self.record(|ledger| {
            ledger.change(previous.id, |previous| {
                previous.end(TurnStatus::Done(answer))
            })
        })?)
    }

    async fn tab_for(&self, turn: &Turn, conversation: Option<&str>) -> Result<ChatGptTab, Stop> {
        if let Some(tab) = self.unpark(turn)
            && self
                .composer(&tab)
                .look()
                .await
                .is_ok_and(|look| site::conversation_in(&look.address).as_deref() == conversation)
        {
            return Ok(tab);
        }
        self.show(turn, "opening ChatGPT");
        let (tab, start) = (self.window().await?.open_tab().await?, &self.settings.url);
        match tab
            .go_to(
                &conversation
                    .map_or_else(|| start.clone(), |id| site::conversation_address(start, id)),
            )
            .await?
        {
            Some(error) => Err(Stop::Lost(format!(
                "{} did not load ({error}).",
                start.authority()
            ))),
            None => Ok(tab),
        }
    }

    async fn hear(
        &self,
        turn: &Turn,
        tab: &ChatGptTab,
        events: &mut UnboundedReceiver<Event>,
        traffic: &mut Traffic,
    ) -> Result<String, Stop> {
        let (pace, mut known, mut progress) = (self.settings.pace, (None, None), 0);
        let (mut last_progress, mut last_check) = (Instant::now(), None::<Instant>);
        loop {
            let silence = match last_check {
                _ if traffic.prompt_id.is_none() => 1,
                None if traffic.has_broken_off() || traffic.is_complete() => UNTIL_RESUMED,
                _ => BETWEEN_CHECKS,
            };
            let due = last_check.unwrap_or(last_progress) + pace * silence;
            if let Ok(event) = timeout_at(due, tab.next(events)).await {
                let event = event
                    .ok_or_else(|| Stop::Lost("it closed before the answer came.".to_owned()))?;
                let taken = timeout(HISTORY_TIME, traffic.take(&tab.session, &event)).await;
                self.remember(
                    turn,
                    &mut known,
                    (traffic.prompt_id.clone(), traffic.conversation()),
                )?;
                taken.map_err(|_| Stop::Lost("its page does not answer.".to_owned()))??;
                if let Some(answer) = traffic.answer() {
                    return Ok(answer);
                }
                let now = traffic.progress() + u64::from(traffic.prompt_id.is_some());
                if std::mem::replace(&mut progress, now) != now {
                    (last_progress, last_check) = (Instant::now(), None);
                    self.show(turn, traffic.activity());
                }
                continue;
            }
            if let Some(answer) = self
                .look_into_silence(turn, tab, traffic, last_progress.elapsed())
                .await?
            {
                return Ok(answer);
            }
            last_check = Some(Instant::now());
        }
    }

    /// After a silence: is there a reason to stop, or an answer that was missed?
    async fn look_into_silence(
        &self,
        turn: &Turn,
        tab: &ChatGptTab,
        traffic: &Traffic,
        silence: Duration,
    ) -> Result<Option<String>, Stop> {
        let look = self.composer(tab).look().await;
        if traffic.prompt_id.is_none() {
            look?;
            let is_late = silence > self.settings.pace * UNTIL_SENT;
            return if is_late {
                Err(Stop::Misfit(
                    "seeing the prompt's request after the click on Send",
                ))
            } else {
                Ok(None)
            };
        }
        match look {
            // A limit on reading history lets an answer finish.
            Err(Stop::Limit(_))
                if !traffic.has_broken_off() && silence < self.settings.pace * UNTIL_STALLED =>
            {
                return Ok(None);
            }
            Err(stop) => return Err(stop),
            Ok(look) => {
                let shown = site::conversation_in(&look.address)
                    .filter(|_| traffic.conversation().is_none());
                shown.map_or(Ok(()), |conversation| {
                    self.record(|ledger| ledger.bind(turn, conversation))
                })?;
            }
        }
        match self
            .read_saved_answer(turn, traffic.prompt_id.as_deref())
            .await
        {
            Ok(Some(answer)) => Ok(Some(answer)),
            _ if traffic.is_complete() => Err(Stop::Fault(
                "the turn ended with no final answer".to_owned(),
            )),
            Err(stop) if stop.needs_owner() => Err(stop),
            _ if silence > self.settings.pace * UNTIL_STALLED => {
                Err(Stop::Misfit("waiting for the answer, which has stalled"))
            }
            _ => Ok(None),
        }
    }

    /// Saves the ids that recovery needs, as soon as they are known.
    fn remember(&self, turn: &Turn, known: &mut Ids, now: Ids) -> Result<(), Stop> {
        if *known != now {
            known.clone_from(&now);
            self.record(|ledger| {
                ledger.change(turn.id, |turn| turn.prompt_id = now.0);
                now.1
                    .into_iter()
                    .for_each(|conversation| ledger.bind(turn, conversation));
            })?;
        }
        Ok(())
    }

    fn show(&self, turn: &Turn, activity: &str) {
        self.ledger.send_modify(|ledger| {
            ledger.change(turn.id, |turn| {
                turn.status = TurnStatus::Running(activity.to_owned())
            })
        });
    }

    fn composer<'a>(&self, tab: &'a ChatGptTab) -> Composer<'a> {
        Composer {
            tab,
            pace: self.settings.pace,
        }
    }
}

/// Of the prompt, and of its conversation.
type Ids = (Option<String>, Option<String>);
