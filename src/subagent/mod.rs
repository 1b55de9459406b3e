//! Subagents: conversations in the owner's signed-in chatgpt.com, each in a background tab. No prompt is sent twice.

mod composer;
mod delta;
#[cfg(feature = "fuzzing")]
mod fuzz;
mod message;
mod site;
mod stop;
mod stream;
mod traffic;
mod turn;
mod turn_store;
mod window;

use std::panic::AssertUnwindSafe;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures_util::FutureExt;
use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout_at};
use tokio_util::sync::CancellationToken;

#[cfg(feature = "fuzzing")]
pub use self::fuzz::fuzz_stream;
use self::stop::Stop;
use self::turn_store::TurnStore;
pub use self::turn_store::{AT_ONCE, Asker, Turn, TurnId, TurnStatus};
pub use self::window::profile_command;
use self::window::{ChatGptTab, ChatGptWindow};
use crate::clock::age;
use crate::config::{BrowserSettings, ChatGptSettings, store};
use crate::failure::{Failure, IoContext, Result, fail};
use crate::gate::{Effect, Permit};
use crate::{chrome, console, text};

const PARKED_TABS: usize = 6;
const ANSWER_LIMIT: usize = 400_000;
/// In units of the pace. Loading a conversation often brings on the site's limit.
const BETWEEN_LOOKS: u32 = 30;

pub struct Subagents {
    state: PathBuf,
    browser: BrowserSettings,
    settings: ChatGptSettings,
    ledger: watch::Sender<TurnStore>,
    /// Why the ledger cannot be read. It is then left as it is.
    fault: Option<Failure>,
    window: tokio::sync::Mutex<Option<Arc<ChatGptWindow>>>,
    /// The tabs of finished turns, kept for their follow-ups. The newest is first.
    parked: Mutex<Vec<(Turn, ChatGptTab)>>,
    next_start: tokio::sync::Mutex<Instant>,
    stopping: CancellationToken,
}

impl Subagents {
    pub fn open(
        state: &Path,
        browser: &BrowserSettings,
        settings: &ChatGptSettings,
        stopping: CancellationToken,
    ) -> Arc<Self> {
        let file = ledger_file(state);
        let loaded = store::read::<TurnStore>(&file).context("read", &file);
        let (fault, mut ledger) = (
            loaded.as_ref().err().cloned(),
            loaded.ok().flatten().unwrap_or_default(),
        );
        for id in ledger
            .turns
            .iter()
            .filter(|turn| turn.is_running())
            .map(|turn| turn.id)
            .collect::<Vec<_>>()
        {
            ledger.break_off(id, "Longarm stopped during this turn.", true);
            // The saved conversation is looked at as soon as the chat asks.
            ledger.change(id, |turn| turn.ended = Some(turn.began));
        }
        Arc::new(Self {
            state: state.to_owned(),
            browser: browser.clone(),
            settings: settings.clone(),
            ledger: watch::Sender::new(ledger),
            fault,
            window: tokio::sync::Mutex::default(),
            parked: Mutex::default(),
            next_start: tokio::sync::Mutex::new(Instant::now()),
            stopping,
        })
    }

    /// Whether a turn could be tried. Only the site can say whether the owner is signed in.
    pub fn check(&self) -> Result<()> {
        self.fault.clone().map_or(Ok(()), Err)?;
        if self.settings.existing_chrome.is_none() {
            chrome::find_program(self.browser.program.as_deref())?;
        }
        Ok(())
    }

    /// `prompts` are agents' names with their prompts.
    pub fn start(
        self: &Arc<Self>,
        asker: &Asker,
        prompts: Vec<(String, String)>,
        permit: &Permit,
    ) -> Result<Vec<Turn>> {
        permit.require(&Effect::Delegate)?;
        let mut begun = Ok(Vec::new());
        let agents: Vec<&str> = prompts.iter().map(|(agent, _)| agent.as_str()).collect();
        self.ledger
            .send_modify(|ledger| begun = ledger.begin(asker, &agents));
        let turns = self.turns(&asker.chat, &begun?)?;
        for (turn, (_, prompt)) in turns.iter().cloned().zip(prompts) {
            let own = self.clone();
            self.run(turn.id, Stop::leaves_answer_open, async move {
                own.converse(&turn, &prompt).await
            });
        }
        Ok(turns)
    }

    /// The turns as they are once all have ended, or at the deadline. One whose answer was missed is looked for again.
    pub async fn results(
        self: &Arc<Self>,
        chat: &str,
        ids: &[TurnId],
        deadline: Instant,
        _: &Permit,
    ) -> Result<Vec<Turn>> {
        self.turns(chat, ids)?
            .into_iter()
            .for_each(|turn| self.look_again(turn));
        let have_ended = |ledger: &TurnStore| {
            !ledger
                .turns
                .iter()
                .any(|turn| ids.contains(&turn.id) && turn.is_running())
        };
        // Those that still run are reported as such.
        let _ = timeout_at(deadline, self.ledger.subscribe().wait_for(have_ended)).await;
        let turns = self.turns(chat, ids)?;
        let ended = turns.iter().filter(|turn| !turn.is_running());
        self.ledger.send_modify(|ledger| {
            ended.for_each(|turn| ledger.change(turn.id, |turn| turn.is_news = false))
        });
        Ok(turns)
    }

    /// The chat's turns that have ended since it last heard of them.
    pub fn take_finished(&self, chat: &str) -> Vec<Turn> {
        let mut finished = Vec::new();
        self.ledger.send_if_modified(|ledger| {
            for turn in ledger
                .turns
                .iter_mut()
                .filter(|turn| turn.is_news && turn.chat == chat)
            {
                turn.is_news = false;
                finished.push(turn.clone());
            }
            false
        });
        finished
    }

    /// Frees the profile, as the owner needs for signing in.
    pub async fn close_unless_busy(&self) -> Result<()> {
        if self.ledger.borrow().turns.iter().any(Turn::is_running) {
            fail!(
                Conflict,
                "subagents are at work in that profile. Try again when they have finished."
            );
        }
        self.close().await;
        Ok(())
    }

    pub async fn close(&self) {
        let mut window = self.window.lock().await;
        self.parked.lock().clear();
        if let Some(window) = window.take() {
            window.chrome.close().await;
        }
    }

    fn turns(&self, chat: &str, ids: &[TurnId]) -> Result<Vec<Turn>> {
        self.fault.clone().map_or(Ok(()), Err)?;
        ids.iter()
            .map(|id| self.ledger.borrow().find(chat, *id).cloned())
            .collect()
    }

    fn look_again(self: &Arc<Self>, turn: Turn) {
        let mut is_due = false;
        self.ledger.send_modify(|ledger| {
            let limit = ledger.recent_limit();
            ledger.change(turn.id, |turn| {
                let has_rested = turn.ended.is_some_and(|ended| {
                    ended == turn.began || age(ended) > self.settings.pace * BETWEEN_LOOKS
                });
                is_due =
                    matches!(turn.status, TurnStatus::Unknown(_)) && has_rested && limit.is_none();
                if is_due {
                    turn.status = TurnStatus::Running("reading the saved conversation".to_owned());
                }
            });
        });
        if is_due {
            let own = self.clone();
            self.run(turn.id, |_| true, async move {
                let answer = own
                    .read_saved_answer(&turn, turn.prompt_id.as_deref())
                    .await?;
                answer.ok_or_else(|| {
                    Stop::Lost("the saved conversation has no answer yet.".to_owned())
                })
            });
        }
    }

    /// `may_go_on` tells whether ChatGPT could still answer after a stop.
    fn run(
        self: &Arc<Self>,
        id: TurnId,
        may_go_on: fn(&Stop) -> bool,
        work: impl Future<Output = Result<String, Stop>> + Send + 'static,
    ) {
        let own = self.clone();
        tokio::spawn(self.stopping.clone().run_until_cancelled_owned(async move {
            let own_fault = |_| Err(Stop::Lost(Failure::own_fault().message));
            let outcome = AssertUnwindSafe(work)
                .catch_unwind()
                .await
                .unwrap_or_else(own_fault);
            if let Some(stop) = outcome.as_ref().err().filter(|stop| stop.needs_owner()) {
                console::say(format!("A subagent has stopped. {stop}"));
            }
            // If it cannot be saved, the result is still there for as long as the server runs.
            let _ = own.record(|ledger| match outcome {
                Ok(answer) => ledger.change(id, |turn| {
                    turn.end(TurnStatus::Done(
                        text::clip(&answer, ANSWER_LIMIT).into_owned(),
                    ))
                }),
                Err(stop) => {
                    ledger.limited_at = matches!(stop, Stop::Limit(_))
                        .then(Timestamp::now)
                        .or(ledger.limited_at);
                    ledger.break_off(id, &stop.to_string(), may_go_on(&stop));
                }
            });
            sleep(own.browser.idle_limit).await;
            if own.ledger.borrow().turns.iter().all(|turn| {
                turn.ended
                    .is_some_and(|ended| age(ended) >= own.browser.idle_limit)
            }) {
                let _ = own.close_unless_busy().await;
            }
        }));
    }

    fn record(&self, change: impl FnOnce(&mut TurnStore)) -> Result<()> {
        let (file, mut saved) = (ledger_file(&self.state), Ok(()));
        self.ledger.send_modify(|ledger| {
            change(ledger);
            saved = store::write(&file, ledger);
        });
        saved.context("write", &file)
    }

    async fn window(&self) -> Result<Arc<ChatGptWindow>> {
        let mut window = self.window.lock().await;
        if let Some(dead) = window.take_if(|window| !window.chrome.session.is_connected()) {
            dead.chrome.close().await;
        }
        match &*window {
            Some(window) => Ok(window.clone()),
            None => {
                let opened = ChatGptWindow::open(
                    &self.state,
                    self.browser.program.as_deref(),
                    &self.settings,
                )
                .await?;
                Ok(window.insert(Arc::new(opened)).clone())
            }
        }
    }

    fn park(&self, turn: &Turn, tab: ChatGptTab) {
        let mut parked = self.parked.lock();
        parked.insert(0, (turn.clone(), tab));
        parked.truncate(PARKED_TABS);
    }

    fn unpark(&self, turn: &Turn) -> Option<ChatGptTab> {
        self.parked
            .lock()
            .extract_if(.., |(earlier, _)| earlier.has_agent_of(turn))
            .next()
            .map(|(_, tab)| tab)
    }
}

fn ledger_file(state: &Path) -> PathBuf {
    state.join("subagents.json")
}
