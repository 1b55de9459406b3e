//! What is remembered of agents and their turns, across restarts.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::clock::age;
use crate::config::store::Stored;
use crate::failure::{Result, fail};
use crate::id::numeric_id;
use crate::text;

/// How many turns may run at once, in all chats together.
pub const AT_ONCE: usize = 3;
const PER_HOUR: usize = 60;
const HOUR: Duration = Duration::from_secs(3600);
/// The owner's chat has depth 0, and the subagents of its subagents have this.
const MAX_DEPTH: u8 = 2;
const KEPT_TURNS: usize = 100;
const KEPT_AGENTS: usize = 1000;
/// How long nothing is sent after the site has reported a rate limit.
const LIMIT_PAUSE: Duration = Duration::from_secs(15 * 60);

numeric_id! {
    /// Numbers a prompt to a subagent, with its answer.
    TurnId
}

/// The latest turns of all chats, and each agent's conversation.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct TurnStore {
    last_id: TurnId,
    /// The newest is last.
    agents: Vec<Agent>,
    /// The newest is last.
    turns: Vec<Turn>,
    /// When the site last reported a rate limit.
    pub limited_at: Option<Timestamp>,
}

impl Stored for TurnStore {
    const VERSION: u32 = 1;
    const DURABLE: bool = true;
}

/// A name that a chat has given to a conversation in ChatGPT.
#[derive(Clone, Serialize, Deserialize)]
struct Agent {
    chat: String,
    name: String,
    conversation: String,
}

/// One prompt to an agent, and what has become of it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Turn {
    pub id: TurnId,
    pub chat: String,
    pub agent: String,
    depth: u8,
    pub began: Timestamp,
    pub ended: Option<Timestamp>,
    /// Set before Send is clicked.
    pub may_be_sent: bool,
    /// ChatGPT's id for the prompt, known once its request has left.
    pub prompt_id: Option<String>,
    pub status: TurnStatus,
    /// Its end has not yet been shown to its chat.
    #[serde(skip)]
    pub is_unannounced: bool,
}

/// Where a turn stands.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", tag = "kind", content = "text")]
pub enum TurnStatus {
    /// With what it is doing.
    Running(String),
    /// With the answer.
    Done(String),
    /// With the cause, and whether the prompt was sent.
    Failed(String),
    /// The prompt was sent and its answer was missed. The saved conversation may yet show it.
    Unknown(String),
}

/// The chat that starts turns.
pub struct Asker {
    pub chat: String,
    /// When it first called, if it could itself be a subagent.
    pub first_seen: Option<Timestamp>,
}

impl TurnStore {
    /// Adds a turn for each agent, or for none.
    pub fn begin(&mut self, asker: &Asker, agents: &[&str]) -> Result<Vec<Turn>> {
        let depth = self.depth_of(asker) + 1;
        if depth > MAX_DEPTH {
            fail!(
                LimitExceeded,
                "this chat began while a subagent's subagent was at work, so it cannot start more. \
                 Do the task here."
            );
        }
        self.check_limits(&asker.chat, agents)?;
        let began = Timestamp::now();
        let mut begun = Vec::new();
        for agent in agents {
            self.last_id = self.last_id.next();
            begun.push(Turn {
                id: self.last_id,
                chat: asker.chat.clone(),
                agent: (*agent).to_owned(),
                depth,
                began,
                ended: None,
                may_be_sent: false,
                prompt_id: None,
                status: TurnStatus::Running("starting".to_owned()),
                is_unannounced: false,
            });
        }
        self.turns.extend_from_slice(&begun);
        self.forget_old_turns();
        Ok(begun)
    }

    /// Sets a turn running again if its answer was missed, and was last looked for over `pause`
    /// ago. Gives whether it did.
    pub fn begin_recovery(&mut self, id: TurnId, pause: Duration) -> bool {
        if self.recent_limit().is_some() {
            return false;
        }
        let Some(turn) = self.turns.iter_mut().find(|turn| turn.id == id) else {
            return false;
        };
        let was_interrupted = turn.ended == Some(turn.began);
        let has_paused = turn.ended.is_some_and(|ended| age(ended) > pause);
        let is_due = turn.has_missed_answer() && (was_interrupted || has_paused);
        if is_due {
            turn.status = TurnStatus::Running("reading the saved conversation".to_owned());
        }
        is_due
    }

    pub fn running(&self) -> impl Iterator<Item = &Turn> {
        self.turns.iter().filter(|turn| turn.is_running())
    }

    pub fn is_busy(&self) -> bool {
        self.turns.iter().any(Turn::is_running)
    }

    pub fn has_been_idle_for(&self, time: Duration) -> bool {
        let is_old = |turn: &Turn| turn.ended.is_some_and(|ended| age(ended) >= time);
        !self.is_busy() && self.turns.iter().all(is_old)
    }

    pub fn find_all(&self, chat: &str, ids: &[TurnId]) -> Result<Vec<Turn>> {
        ids.iter().map(|id| self.find(chat, *id).cloned()).collect()
    }

    /// The chat's turns that have ended since it last heard of them.
    pub fn take_unannounced(&mut self, chat: &str) -> Vec<Turn> {
        let mut finished = Vec::new();
        for turn in &mut self.turns {
            if turn.is_unannounced && turn.chat == chat {
                turn.is_unannounced = false;
                finished.push(turn.clone());
            }
        }
        finished
    }

    /// The agent's last turn before this one that reached ChatGPT, if its answer was missed.
    pub fn unanswered_before(&self, turn: &Turn) -> Option<Turn> {
        let previous = self.turns.iter().rfind(|other| {
            other.id < turn.id && other.has_same_agent(turn) && other.prompt_id.is_some()
        })?;
        previous.has_missed_answer().then(|| previous.clone())
    }

    pub fn conversation_of(&self, turn: &Turn) -> Option<String> {
        let agent = self.agents.iter().find(|agent| agent.has_turn(turn))?;
        Some(agent.conversation.clone())
    }

    /// Records the conversation in which the turn's agent goes on.
    pub fn set_conversation(&mut self, turn: &Turn, conversation: String) {
        self.agents.retain(|agent| !agent.has_turn(turn));
        self.agents.push(Agent {
            chat: turn.chat.clone(),
            name: turn.agent.clone(),
            conversation,
        });
        let excess = self.agents.len().saturating_sub(KEPT_AGENTS);
        self.agents.drain(..excess);
    }

    pub fn change(&mut self, id: TurnId, change: impl FnOnce(&mut Turn)) {
        if let Some(turn) = self.turns.iter_mut().find(|turn| turn.id == id) {
            change(turn);
        }
    }

    /// Ends a turn with `cause`, and with what is known of its prompt.
    pub fn end_without_answer(&mut self, id: TurnId, cause: &str, may_still_answer: bool) {
        let Some(turn) = self.turns.iter().find(|turn| turn.id == id) else {
            return;
        };
        let was_sent = turn.prompt_id.is_some();
        let can_be_recovered = was_sent && self.conversation_of(turn).is_some();
        let status = if can_be_recovered && may_still_answer {
            TurnStatus::Unknown(format!(
                "{cause} The prompt was sent once, and ChatGPT may still be working."
            ))
        } else if was_sent {
            TurnStatus::Failed(format!(
                "{cause} The prompt was sent once, and is not sent again."
            ))
        } else if turn.may_be_sent {
            TurnStatus::Failed(format!(
                "{cause} The prompt may have been sent, and is not sent again."
            ))
        } else {
            TurnStatus::Failed(format!("{cause} The prompt was not sent."))
        };
        self.change(id, |turn| turn.end(status));
    }

    /// Ends the turns that were running when the server last stopped.
    pub fn end_interrupted_turns(&mut self) {
        let interrupted: Vec<TurnId> = self.running().map(|turn| turn.id).collect();
        for id in interrupted {
            self.end_without_answer(id, "Longarm stopped during this turn.", true);
            // By this mark, the saved conversation is read as soon as the chat asks.
            self.change(id, |turn| turn.ended = Some(turn.began));
        }
    }

    fn check_limits(&self, chat: &str, agents: &[&str]) -> Result<()> {
        if let Some(moment) = self.recent_limit() {
            let time = text::local_time(moment, "%H:%M");
            fail!(
                LimitExceeded,
                "ChatGPT reported a rate limit at {time}, so nothing is sent for 15 minutes from \
                 then. Tell the owner."
            );
        }
        let is_asked = |turn: &&Turn| turn.chat == chat && agents.contains(&turn.agent.as_str());
        if let Some(busy) = self.running().find(is_asked) {
            fail!(
                Conflict,
                "`{}` is still at work on turn {}, so nothing was sent. Wait with subagent_result.",
                busy.agent,
                busy.id
            );
        }
        let running = self.running().count();
        if running + agents.len() > AT_ONCE {
            fail!(
                LimitExceeded,
                "{running} of {AT_ONCE} subagents are at work, so nothing was sent. Wait with \
                 subagent_result, or start fewer."
            );
        }
        let in_last_hour = self.turns.iter().filter(|turn| age(turn.began) < HOUR);
        if in_last_hour.count() + agents.len() > PER_HOUR {
            fail!(
                LimitExceeded,
                "{PER_HOUR} turns an hour is the limit, so nothing was sent. Try again later."
            );
        }
        Ok(())
    }

    /// When the site reported a rate limit whose pause is not yet over.
    fn recent_limit(&self) -> Option<Timestamp> {
        self.limited_at.filter(|moment| age(*moment) < LIMIT_PAUSE)
    }

    fn find(&self, chat: &str, id: TurnId) -> Result<&Turn> {
        let of_chat = self.turns.iter().filter(|turn| turn.chat == chat);
        if let Some(turn) = of_chat.clone().find(|turn| turn.id == id) {
            return Ok(turn);
        }
        let latest: Vec<u64> = of_chat.rev().take(10).map(|turn| turn.id.0).collect();
        fail!(
            NotFound,
            "this chat has no turn {id}; the last {KEPT_TURNS} are kept. Its latest are {latest:?}."
        )
    }

    /// A turn that still runs is kept, however old.
    fn forget_old_turns(&mut self) {
        let excess = self.turns.len().saturating_sub(KEPT_TURNS);
        let forgotten = self.turns.extract_if(..excess, |turn| !turn.is_running());
        forgotten.for_each(drop);
    }

    /// ChatGPT does not say which conversation a call is from, but a subagent's first call comes
    /// during its turn.
    fn depth_of(&self, asker: &Asker) -> u8 {
        let Some(first_seen) = asker.first_seen else {
            return 0;
        };
        let may_be_parent = |turn: &&Turn| turn.chat != asker.chat && turn.spans(first_seen);
        let parents = self.turns.iter().filter(may_be_parent);
        parents.map(|turn| turn.depth).max().unwrap_or(0)
    }
}

impl Agent {
    fn has_turn(&self, turn: &Turn) -> bool {
        self.chat == turn.chat && self.name == turn.agent
    }
}

impl Turn {
    pub fn is_running(&self) -> bool {
        matches!(self.status, TurnStatus::Running(_))
    }

    pub fn has_same_agent(&self, other: &Self) -> bool {
        self.chat == other.chat && self.agent == other.agent
    }

    pub fn end(&mut self, status: TurnStatus) {
        self.status = status;
        self.ended = Some(Timestamp::now());
        self.is_unannounced = true;
    }

    fn has_missed_answer(&self) -> bool {
        matches!(self.status, TurnStatus::Unknown(_))
    }

    fn spans(&self, moment: Timestamp) -> bool {
        self.began <= moment && self.ended.is_none_or(|ended| moment <= ended)
    }
}

impl TurnStatus {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Running(_) => "running",
            Self::Done(_) => "done",
            Self::Failed(_) => "failed",
            Self::Unknown(_) => "unknown",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn begin(store: &mut TurnStore, agents: &[&str]) -> Result<Vec<Turn>> {
        let asker = Asker {
            chat: "chat".to_owned(),
            first_seen: None,
        };
        store.begin(&asker, agents)
    }

    /// A store with one running turn, whose prompt has reached ChatGPT.
    fn with_sent_turn() -> (TurnStore, TurnId) {
        let mut store = TurnStore::default();
        let turn = begin(&mut store, &["a"]).unwrap().remove(0);
        store.change(turn.id, |turn| turn.prompt_id = Some("prompt".to_owned()));
        store.set_conversation(&turn, "conversation".to_owned());
        (store, turn.id)
    }

    #[test]
    fn a_batch_that_is_too_big_starts_no_turn() {
        let (mut store, _) = with_sent_turn();
        assert!(begin(&mut store, &["b", "c", "d"]).is_err());
        assert_eq!(store.running().count(), 1);
    }

    #[test]
    fn a_turn_that_a_restart_interrupted_is_recovered_at_once() {
        let (mut store, id) = with_sent_turn();
        store.end_interrupted_turns();
        assert!(store.begin_recovery(id, HOUR));
    }

    #[test]
    fn an_answer_that_was_just_missed_is_not_looked_for_yet() {
        let (mut store, id) = with_sent_turn();
        store.change(id, |turn| turn.began = Timestamp::UNIX_EPOCH);
        store.end_without_answer(id, "Lost.", true);
        assert!(store.turns[0].has_missed_answer());
        assert!(!store.begin_recovery(id, HOUR));
    }

    #[test]
    fn an_unknown_turn_lists_the_known_ones_as_numbers() {
        let (store, _) = with_sent_turn();
        let failure = store.find("chat", TurnId(9)).err().unwrap();
        assert!(failure.message.ends_with("Its latest are [1]."));
    }
}
