//! Starting turns, giving their results, and closing their Chrome when it is idle.

use std::panic::AssertUnwindSafe;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use jiff::Timestamp;
use tokio::time::{Instant, sleep, sleep_until, timeout_at};
use tokio_util::sync::CancellationToken;

use super::error::TurnError;
use super::runner::TurnRunner;
use super::shared_store::SharedTurnStore;
use super::tab_pool::TabPool;
use super::turn_store::{Asker, Turn, TurnId, TurnStatus};
use crate::config::{BrowserSettings, ChatGptSettings};
use crate::failure::{Failure, Result, fail};
use crate::gate::{Effect, Permit};
use crate::{console, text};

const ANSWER_LIMIT: usize = 400_000;
// These two are multiples of the pace. Opening conversations often brings on the site's rate limit.
const BETWEEN_STARTS: u32 = 5;
const BETWEEN_RECOVERIES: u32 = 30;

/// The subagents of all chats.
pub struct Subagents {
    settings: ChatGptSettings,
    idle_limit: Duration,
    store: SharedTurnStore,
    tabs: TabPool,
    /// The earliest moment for the next turn to start. Turns queue on this lock.
    next_start: tokio::sync::Mutex<Instant>,
    stopping: CancellationToken,
}

/// What a turn's task is to do.
enum Work {
    /// Send this prompt, and wait for its answer.
    Prompt(String),
    /// Look in the saved conversation for an answer that was missed.
    Recovery,
}

impl Subagents {
    pub fn open(
        state: &Path,
        browser: &BrowserSettings,
        settings: &ChatGptSettings,
        stopping: CancellationToken,
    ) -> Arc<Self> {
        Arc::new(Self {
            settings: settings.clone(),
            idle_limit: browser.idle_limit,
            store: SharedTurnStore::load(state),
            tabs: TabPool::new(state, browser, settings),
            next_start: tokio::sync::Mutex::new(Instant::now()),
            stopping,
        })
    }

    /// Whether a turn could be tried. Only the site can say whether the owner is signed in.
    pub fn check(&self) -> Result<()> {
        self.store.check_loaded()?;
        self.tabs.check_chrome()
    }

    /// Starts a turn for each pair of an agent's name and its prompt, or for none.
    pub fn start(
        self: &Arc<Self>,
        asker: &Asker,
        prompts: Vec<(String, String)>,
        permit: &Permit,
    ) -> Result<Vec<Turn>> {
        permit.require(&Effect::Delegate)?;
        self.store.check_loaded()?;
        let agents: Vec<&str> = prompts.iter().map(|(agent, _)| agent.as_str()).collect();
        let turns = self.store.lock().begin(asker, &agents)?;
        for (turn, (_, prompt)) in turns.iter().zip(prompts) {
            self.spawn(turn.clone(), Work::Prompt(prompt));
        }
        Ok(turns)
    }

    /// The turns as they are once all have ended, or at the deadline. An answer that was missed is
    /// looked for again, which sends nothing.
    pub async fn results(
        self: &Arc<Self>,
        chat: &str,
        ids: &[TurnId],
        deadline: Instant,
    ) -> Result<Vec<Turn>> {
        self.store.check_loaded()?;
        let turns = self.store.lock().find_all(chat, ids)?;
        for turn in turns {
            let pause = self.settings.pace * BETWEEN_RECOVERIES;
            let is_due = self.store.lock().begin_recovery(turn.id, pause);
            if is_due {
                self.spawn(turn, Work::Recovery);
            }
        }
        // Those that still run at the deadline are reported as such.
        let _ = timeout_at(deadline, self.store.wait_until_ended(ids)).await;
        let mut store = self.store.lock();
        let turns = store.find_all(chat, ids)?;
        for turn in turns.iter().filter(|turn| !turn.is_running()) {
            store.change(turn.id, |turn| turn.is_unannounced = false);
        }
        Ok(turns)
    }

    /// The chat's turns that have ended since it last heard of them.
    pub fn take_finished(&self, chat: &str) -> Vec<Turn> {
        self.store.lock().take_unannounced(chat)
    }

    /// Frees the profile, as the owner needs for signing in.
    pub async fn close_unless_busy(&self) -> Result<()> {
        if self.store.lock().is_busy() {
            fail!(
                Conflict,
                "subagents are at work in that profile. Try again when they have finished."
            );
        }
        self.close().await;
        Ok(())
    }

    pub async fn close(&self) {
        self.tabs.close().await;
    }

    fn spawn(self: &Arc<Self>, turn: Turn, work: Work) {
        let subagents = self.clone();
        let task = async move {
            subagents.run_to_end(turn, work).await;
            subagents.close_when_idle().await;
        };
        tokio::spawn(self.stopping.clone().run_until_cancelled_owned(task));
    }

    /// Whatever happens, even a panic, the turn is ended.
    async fn run_to_end(&self, turn: Turn, work: Work) {
        let finished = AssertUnwindSafe(self.run(&turn, &work))
            .catch_unwind()
            .await;
        match finished {
            Ok(Ok(answer)) => {
                let status = TurnStatus::Done(text::clip(&answer, ANSWER_LIMIT).into_owned());
                self.store.lock().change(turn.id, |turn| turn.end(status));
            }
            Ok(Err(error)) => self.end_with_error(turn.id, &work, &error),
            Err(_panic) => {
                let error = TurnError::from(Failure::own_fault());
                self.end_with_error(turn.id, &work, &error);
            }
        }
        // The result is still there for as long as the server runs.
        if let Err(failure) = self.store.save().await {
            tracing::warn!("a subagent's result was not saved: {failure}");
        }
    }

    async fn run(&self, turn: &Turn, work: &Work) -> Result<String, TurnError> {
        let runner = TurnRunner {
            turn,
            store: &self.store,
            tabs: &self.tabs,
            settings: &self.settings,
        };
        match work {
            Work::Prompt(prompt) => {
                self.wait_for_start().await;
                runner.ask(prompt).await
            }
            Work::Recovery => {
                let answer = runner.read_saved_answer(turn.prompt_id.as_deref()).await?;
                answer
                    .ok_or_else(|| TurnError::tab_lost("the saved conversation has no answer yet."))
            }
        }
    }

    fn end_with_error(&self, id: TurnId, work: &Work, error: &TurnError) {
        if error.needs_owner() {
            console::say(format!("A subagent has stopped. {error}"));
        }
        let may_still_answer = matches!(work, Work::Recovery) || error.may_still_answer();
        let mut store = self.store.lock();
        if matches!(error, TurnError::RateLimit(_)) {
            store.limited_at = Some(Timestamp::now());
        }
        store.end_without_answer(id, &error.to_string(), may_still_answer);
    }

    async fn wait_for_start(&self) {
        let mut next_start = self.next_start.lock().await;
        sleep_until(*next_start).await;
        *next_start = Instant::now() + self.settings.pace * BETWEEN_STARTS;
    }

    async fn close_when_idle(&self) {
        sleep(self.idle_limit).await;
        let is_idle = self.store.lock().has_been_idle_for(self.idle_limit);
        if is_idle {
            self.close().await;
        }
    }
}
