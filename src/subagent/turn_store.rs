//! What is remembered of agents and their turns, across restarts.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::clock::age;
use crate::config::store::Stored;
use crate::failure::{Result, fail, failure};
use crate::id::numeric_id;
use crate::text;

pub const AT_ONCE: usize = 3;
const PER_HOUR: usize = 60;
/// The owner's chat has depth 0, and the subagents of its subagents have this.
const MAX_DEPTH: u8 = 2;
const KEPT_TURNS: usize = 100;
const KEPT_AGENTS: usize = 1000;
const LIMIT_PAUSE: Duration = Duration::from_secs(15 * 60);

numeric_id! {
    /// Numbers a prompt to a subagent, with its answer.
    TurnId
}

#[derive(Default, Serialize, Deserialize)]
pub struct TurnStore {
    last_id: TurnId,
    /// The newest is last, in both.
    agents: Vec<Agent>,
    pub turns: Vec<Turn>,
    pub limited_at: Option<Timestamp>,
}

impl Stored for TurnStore {
    const VERSION: u32 = 1;
    const DURABLE: bool = true;
}

#[derive(Serialize, Deserialize)]
struct Agent {
    chat: String,
    name: String,
    conversation: String,
}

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
    pub prompt_id: Option<String>,
    pub status: TurnStatus,
    /// Its end has not yet been shown to its chat.
    #[serde(skip)]
    pub is_news: bool,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", tag = "kind", content = "text")]
pub enum TurnStatus {
    /// With what it is doing.
    Running(String),
    /// With the answer.
    Done(String),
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
    pub fn begin(&mut self, asker: &Asker, agents: &[&str]) -> Result<Vec<TurnId>> {
        let (depth, now) = (self.depth_of(asker) + 1, Timestamp::now());
        let running: Vec<&Turn> = self.turns.iter().filter(|turn| turn.is_running()).collect();
        if depth > MAX_DEPTH {
            fail!(
                LimitExceeded,
                "this chat began while a subagent's subagent was at work, so it cannot start more. Do the task here."
            );
        }
        if let Some(moment) = self.recent_limit() {
            let time = text::local_time(moment, "%H:%M");
            fail!(
                LimitExceeded,
                "ChatGPT reported a rate limit at {time}, so nothing is sent for 15 minutes from then. Tell the owner."
            );
        }
        if let Some(busy) = running
            .iter()
            .find(|turn| turn.chat == asker.chat && agents.contains(&turn.agent.as_str()))
        {
            fail!(
                Conflict,
                "`{}` is still at work on turn {}, so nothing was sent. Wait with subagent_result.",
                busy.agent,
                busy.id
            );
        }
        if running.len() + agents.len() > AT_ONCE {
            fail!(
                LimitExceeded,
                "{} of {AT_ONCE} subagents are at work, so nothing was sent. Wait with subagent_result, or start fewer.",
                running.len()
            );
        }
        if self
            .turns
            .iter()
            .filter(|turn| age(turn.began) < Duration::from_secs(3600))
            .count()
            + agents.len()
            > PER_HOUR
        {
            fail!(
                LimitExceeded,
                "{PER_HOUR} turns an hour is the limit, so nothing was sent. Try again later."
            );
        }
        let ids: Vec<TurnId> = (self.last_id.next().0..)
            .map(TurnId)
            .take(agents.len())
            .collect();
        self.last_id.0 += agents.len() as u64;
        self.turns
            .extend(ids.iter().zip(agents).map(|(id, agent)| Turn {
                id: *id,
                chat: asker.chat.clone(),
                agent: (*agent).to_owned(),
                depth,
                began: now,
                ended: None,
                may_be_sent: false,
                prompt_id: None,
                status: TurnStatus::Running("starting".to_owned()),
                is_news: false,
            }));
        let excess = self.turns.len().saturating_sub(KEPT_TURNS);
        self.turns
            .extract_if(..excess, |turn| !turn.is_running())
            .for_each(drop);
        Ok(ids)
    }

    /// When the site reported a rate limit whose pause is not yet over.
    pub fn recent_limit(&self) -> Option<Timestamp> {
        self.limited_at.filter(|moment| age(*moment) < LIMIT_PAUSE)
    }

    pub fn find(&self, chat: &str, id: TurnId) -> Result<&Turn> {
        self.turns.iter().find(|turn| turn.id == id && turn.chat == chat).ok_or_else(|| {
            let own = self.turns.iter().filter(|turn| turn.chat == chat).rev().take(10).map(|turn| turn.id);
            failure!(
                NotFound,
                "this chat has no turn {id}; the last {KEPT_TURNS} are kept. Its latest are {:?}.",
                own.collect::<Vec<_>>()
            )
        })
    }

    /// The agent's turn before this one that reached ChatGPT.
    pub fn before(&self, turn: &Turn) -> Option<&Turn> {
        self.turns.iter().rfind(|other| {
            other.id < turn.id && other.has_agent_of(turn) && other.prompt_id.is_some()
        })
    }

    pub fn conversation_of(&self, turn: &Turn) -> Option<String> {
        let agent = self
            .agents
            .iter()
            .find(|agent| agent.chat == turn.chat && agent.name == turn.agent);
        agent.map(|agent| agent.conversation.clone())
    }

    pub fn bind(&mut self, turn: &Turn, conversation: String) {
        self.agents
            .retain(|agent| agent.chat != turn.chat || agent.name != turn.agent);
        self.agents
            .drain(..self.agents.len().saturating_sub(KEPT_AGENTS - 1));
        self.agents.push(Agent {
            chat: turn.chat.clone(),
            name: turn.agent.clone(),
            conversation,
        });
    }

    pub fn change(&mut self, id: TurnId, change: impl FnOnce(&mut Turn)) {
        self.turns.iter_mut().find(|turn| turn.id == id).map(change);
    }

    /// Ends a turn that has no answer, saying what is known of its prompt.
    pub fn break_off(&mut self, id: TurnId, cause: &str, may_go_on: bool) {
        let turn = self.turns.iter().find(|turn| turn.id == id);
        let is_saved = turn
            .is_some_and(|turn| turn.prompt_id.is_some() && self.conversation_of(turn).is_some());
        self.change(id, |turn| {
            turn.end(match (turn.may_be_sent, &turn.prompt_id) {
                _ if is_saved && may_go_on => TurnStatus::Unknown(format!(
                    "{cause} The prompt was sent once, and ChatGPT may still be working."
                )),
                (_, Some(_)) => TurnStatus::Failed(format!(
                    "{cause} The prompt was sent once, and is not sent again."
                )),
                (true, None) => TurnStatus::Failed(format!(
                    "{cause} The prompt may have been sent, and is not sent again."
                )),
                (false, None) => TurnStatus::Failed(format!("{cause} The prompt was not sent.")),
            });
        });
    }

    /// ChatGPT does not say which conversation a call is from, but a subagent's first call comes during its turn.
    fn depth_of(&self, asker: &Asker) -> u8 {
        let spans = |turn: &Turn, seen: Timestamp| {
            turn.began <= seen && turn.ended.is_none_or(|ended| seen <= ended)
        };
        let parents = self.turns.iter().filter(|turn| {
            turn.chat != asker.chat && asker.first_seen.is_some_and(|seen| spans(turn, seen))
        });
        parents.map(|turn| turn.depth).max().unwrap_or(0)
    }
}

impl Turn {
    pub fn is_running(&self) -> bool {
        matches!(self.status, TurnStatus::Running(_))
    }

    pub fn has_agent_of(&self, other: &Self) -> bool {
        self.chat == other.chat && self.agent == other.agent
    }

    pub fn end(&mut self, status: TurnStatus) {
        (self.status, self.ended, self.is_news) = (status, Some(Timestamp::now()), true);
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
