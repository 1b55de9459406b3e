//! The tools that hand work to other conversations: `subagent_run` and `subagent_result`.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Deserialize;

use super::paging::{DEFAULT_BUDGET, page};
use super::{Action, Call, Tool, ToolKind};
use crate::failure::{Result, fail};
use crate::gate::{Effect, Permit};
use crate::reply::Reply;
use crate::subagent::{AT_ONCE, Asker, Turn, TurnId, TurnStatus};
use crate::text;

/// ChatGPT's editor silently cuts longer ones.
const PROMPT_LIMIT: usize = 49_000;
const MAX_RESULTS: usize = 10;
const WAIT_MS: u64 = 45_000;
/// Room for what surrounds one answer in a result.
const HEADING_ROOM: usize = 300;

/// Start up to three subagents: separate conversations in the user's ChatGPT, which know nothing of
/// this chat. Returns turn ids at once; subagent_result gets the answers.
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
        let mut names = Vec::new();
        let mut detail = String::new();
        for assignment in &self.agents {
            assignment.check(&names)?;
            names.push(assignment.agent_id.as_str());
            detail += &format!("To {}:\n{}\n", assignment.agent_id, assignment.prompt);
        }
        call.app.subagents().check()?;
        let summary = names.join(", ");
        let action = Action::new(summary, vec![Effect::Delegate], async move |permit| {
            self.start(&call, &permit)
        });
        Ok(action.with_detail(detail))
    }
}

impl SubagentRun {
    fn start(self, call: &Call, permit: &Permit) -> Result<Reply> {
        let asker = Asker {
            chat: call.chat.id.clone(),
            first_seen: call.chat.entrance.is_remote().then_some(call.chat.began),
        };
        let prompts = self
            .agents
            .into_iter()
            .map(|agent| (agent.agent_id, agent.prompt))
            .collect();
        let turns = call.app.subagents().start(&asker, prompts, permit)?;
        let body: String = turns.iter().map(|turn| heading(turn) + "\n").collect();
        let ids: Vec<String> = turns.iter().map(|turn| turn.id.to_string()).collect();
        Ok(Reply::new(body).with("turn_ids", ids.join(",")))
    }
}

impl Assignment {
    fn check(&self, earlier_names: &[&str]) -> Result<()> {
        let Self { agent_id, prompt } = self;
        if !(1..=64).contains(&agent_id.len()) || agent_id.contains(char::is_control) {
            fail!(
                InvalidArgument,
                "an agent_id is a name of 1 to 64 bytes, on one line."
            );
        }
        if earlier_names.contains(&agent_id.as_str()) {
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
                "the prompt for `{agent_id}` is over {PROMPT_LIMIT} characters. Put the material \
                 in a file, and name it."
            );
        }
        Ok(())
    }
}

/// Wait for subagents' turns, and get their answers or their progress. A prompt never needs sending
/// again.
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
        let summary = format!("{:?}", self.turn_ids);
        Ok(Action::new(summary, Vec::new(), async move |_| {
            let deadline = call.deadline_after(self.wait_ms.unwrap_or(WAIT_MS));
            let subagents = call.app.subagents();
            let turns = subagents
                .results(&call.chat.id, &self.turn_ids, deadline)
                .await?;
            Ok(results_reply(&turns, self.offset.unwrap_or(0)))
        }))
    }
}

/// The answers share the result's budget equally.
fn results_reply(turns: &[Turn], offset: usize) -> Reply {
    let answers = turns
        .iter()
        .filter(|turn| matches!(turn.status, TurnStatus::Done(_)))
        .count();
    let room = DEFAULT_BUDGET / answers.max(1) - HEADING_ROOM;
    let reports: Vec<String> = turns
        .iter()
        .map(|turn| report(turn, offset, room))
        .collect();
    Reply::new(reports.join("\n\n")).with("status", overall_status(turns))
}

fn report(turn: &Turn, offset: usize, room: usize) -> String {
    let body = match &turn.status {
        TurnStatus::Done(answer) => page(answer, offset, room, "this turn id alone").body,
        TurnStatus::Running(activity) => {
            let seconds = Timestamp::now().duration_since(turn.began).as_secs();
            format!("{activity}, after {seconds} s")
        }
        TurnStatus::Failed(cause) => cause.clone(),
        TurnStatus::Unknown(cause) => {
            format!("{cause} A later subagent_result looks for the answer again.")
        }
    };
    format!("{}\n{body}", heading(turn))
}

/// The status of the turn that is least settled.
fn overall_status(turns: &[Turn]) -> &'static str {
    ["running", "unknown", "failed"]
        .into_iter()
        .find(|name| turns.iter().any(|turn| turn.status.name() == *name))
        .unwrap_or("done")
}

/// The notice that a turn has ended.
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
