//! `subagent_run` and `subagent_result`.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Deserialize;

use super::paging::{budget, page};
use super::{Action, Call, Tool, ToolKind};
use crate::failure::{Result, fail};
use crate::gate::Effect;
use crate::reply::Reply;
use crate::subagent::{AT_ONCE, Asker, Turn, TurnId, TurnStatus};
use crate::text;

/// ChatGPT's editor silently cuts longer ones.
const PROMPT_LIMIT: usize = 49_000;
const MAX_RESULTS: usize = 10;

/// Start up to three subagents: separate conversations in the user's ChatGPT, which know nothing of this chat. Returns
/// turn ids at once; subagent_result gets the answers.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SubagentRun {
    agents: Vec<Assignment>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Assignment {
    /// A name. A known one continues its conversation
    agent_id: String,
    prompt: String,
}

impl Tool for SubagentRun {
    const NAME: &'static str = "subagent_run";
    const KIND: ToolKind = ToolKind::Runs;

    async fn prepare(self, call: Call) -> Result<Action> {
        if !(1..=AT_ONCE).contains(&self.agents.len()) {
            fail!(InvalidArgument, "give 1 to {AT_ONCE} agents.");
        }
        for (index, Assignment { agent_id, prompt }) in self.agents.iter().enumerate() {
            if !(1..=64).contains(&agent_id.len()) || agent_id.contains(char::is_control) {
                fail!(
                    InvalidArgument,
                    "an agent_id is a name of 1 to 64 bytes, on one line."
                );
            }
            if self.agents[..index]
                .iter()
                .any(|earlier| earlier.agent_id == *agent_id)
            {
                fail!(
                    InvalidArgument,
                    "`{agent_id}` is named twice. An agent takes one prompt at a time."
                );
            }
            if prompt.trim().is_empty() {
                fail!(InvalidArgument, "the prompt for `{agent_id}` is empty.");
            }
            if prompt.chars().count() > PROMPT_LIMIT {
                fail!(
                    LimitExceeded,
                    "the prompt for `{agent_id}` is over {PROMPT_LIMIT} characters. Put the material in a file, and name it."
                );
            }
        }
        call.app.subagents().check()?;
        let summary = self
            .agents
            .iter()
            .map(|agent| agent.agent_id.as_str())
            .collect::<Vec<_>>()
            .join(", ");
        let detail = self
            .agents
            .iter()
            .map(|agent| format!("To {}:\n{}\n", agent.agent_id, agent.prompt))
            .collect();
        let action = Action::new(summary, vec![Effect::Delegate], async move |permit| {
            let asker = Asker {
                chat: call.chat.id.clone(),
                first_seen: call.chat.entrance.is_remote().then_some(call.chat.began),
            };
            let prompts = self
                .agents
                .into_iter()
                .map(|agent| (agent.agent_id, agent.prompt))
                .collect();
            let turns = call.app.subagents().start(&asker, prompts, &permit)?;
            let ids: Vec<String> = turns.iter().map(|turn| turn.id.to_string()).collect();
            Ok(Reply::new(
                turns
                    .iter()
                    .map(|turn| heading(turn) + "\n")
                    .collect::<String>(),
            )
            .with("turn_ids", ids.join(",")))
        });
        Ok(Action { detail, ..action })
    }
}

/// Wait for subagents' turns, and get their answers or their progress. A prompt never needs sending again.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SubagentResult {
    turn_ids: Vec<TurnId>,
    /// Default 45000
    wait_ms: Option<u64>,
    /// Into one long answer
    offset: Option<usize>,
}

impl Tool for SubagentResult {
    const NAME: &'static str = "subagent_result";
    const KIND: ToolKind = ToolKind::Reads;

    async fn prepare(self, call: Call) -> Result<Action> {
        if !(1..=MAX_RESULTS).contains(&self.turn_ids.len()) {
            fail!(
                InvalidArgument,
                "give 1 to {MAX_RESULTS} turn ids, from subagent_run."
            );
        }
        Ok(Action::new(
            format!("{:?}", self.turn_ids),
            Vec::new(),
            async move |permit| {
                let deadline = call.after(self.wait_ms.unwrap_or(45_000));
                let turns = call
                    .app
                    .subagents()
                    .results(&call.chat.id, &self.turn_ids, deadline, &permit)
                    .await?;
                let room = budget(None)
                    / turns
                        .iter()
                        .filter(|turn| matches!(turn.status, TurnStatus::Done(_)))
                        .count()
                        .max(1)
                    - 300;
                let report = |turn: &Turn| match &turn.status {
                    TurnStatus::Done(answer) => {
                        page(answer, self.offset.unwrap_or(0), room, "this turn id alone").body
                    }
                    TurnStatus::Running(activity) => {
                        format!(
                            "{activity}, after {} s",
                            Timestamp::now().duration_since(turn.began).as_secs()
                        )
                    }
                    TurnStatus::Failed(cause) => cause.clone(),
                    TurnStatus::Unknown(cause) => {
                        format!("{cause} A later subagent_result looks for the answer again.")
                    }
                };
                let reports: Vec<String> = turns
                    .iter()
                    .map(|turn| format!("{}\n{}", heading(turn), report(turn)))
                    .collect();
                let overall = ["running", "unknown", "failed"]
                    .into_iter()
                    .find(|name| turns.iter().any(|turn| turn.status.name() == *name));
                Ok(Reply::new(reports.join("\n\n")).with("status", overall.unwrap_or("done")))
            },
        ))
    }
}

pub fn announce(turn: &Turn) -> String {
    format!(
        "A subagent has finished: {}. subagent_result has its result.",
        heading(turn)
    )
}

fn heading(turn: &Turn) -> String {
    format!(
        "turn_id={} status={} agent_id={}",
        turn.id,
        turn.status.name(),
        text::one_line(&turn.agent)
    )
}
