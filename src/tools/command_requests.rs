//! Carrying over a link the requests for approval that a running command makes, as its `git` can.
//!
//! No call's result has such a request, so the near end inquires: while a shell tool's call lasts,
//! after one that leaves a command running, and then for as long as a request waits. The far end
//! replies with the usual form, and the next inquiry brings the owner's answer.

use std::time::Duration;

use serde_json::{Map, Value, json};
use tokio::time::{Instant, sleep};

use super::Call;
use super::dispatch::Response;
use super::forward::record_answer;
use super::perform::{Asking, Invocation};
use crate::app::App;
use crate::blocking::may_block;
use crate::chat::Caller;
use crate::failure::Result;
use crate::gate::{FarRequest, Patience, RelayStatus, RequestId};
use crate::machines::Link;
use crate::mcp_client::{Block, Question, Step};
use crate::reply::Reply;

/// Sent in place of a tool's name.
const INQUIRY: &str = "longarm.command_request";
const INTERVAL: Duration = Duration::from_millis(500);

/// At the far end, marks a request if it is a command's. Only those wait with this patience.
pub fn note(waiting: &Invocation, id: RequestId, asking: &Asking) {
    if matches!(asking, Asking::Owner(Patience::UntilDeadline)) {
        let requests = &waiting.app.machines().requests;
        requests.note_from_command(&waiting.app.gate().approvals, id);
    }
}

/// At the far end, the reply to an inquiry. `None` for any other call.
pub fn reply(app: &App, caller: &Caller, name: &str, asking: &Asking) -> Option<Response> {
    let Asking::Instead(form) = asking else {
        return None;
    };
    if name != INQUIRY || caller.link.is_none() {
        return None;
    }
    let requests = &app.machines().requests;
    if let Ok(chat) = app.enter_chat(caller)
        && let Some(id) = requests.first_from_command(&app.gate().approvals, &chat.id)
    {
        // If the link is gone, the request waits for the owner here.
        let _ = form.send(id);
    }
    Some(Response {
        result: Ok(Reply::new("No request waits.")),
        notices: Vec::new(),
    })
}

/// Awaits `sending`, and follows the chat's commands if that lasts.
pub async fn follow_during<T>(call: &Call, link: &Link, sending: impl Future<Output = T>) -> T {
    if !call.tool.starts_with("shell_") {
        return sending.await;
    }
    let mut sending = std::pin::pin!(sending);
    loop {
        tokio::select! {
            biased;
            outcome = &mut sending => return outcome,
            () = sleep(INTERVAL) => follow(call, link),
        }
    }
}

/// Inquires in a task of its own, which ends once no request waits.
pub fn follow(call: &Call, link: &Link) {
    let requests = &call.app.machines().requests;
    if !requests.begin_following(&link.machine, &call.chat.id) {
        return;
    }
    let mut follower = Follower {
        call: call.clone(),
        link: link.clone(),
        shown: None,
    };
    let following = may_block(async move {
        if let Err(failure) = follower.run().await {
            tracing::debug!("a command's request waits for the next inquiry: {failure}");
        }
    });
    let stopping = call.app.stopping().clone();
    tokio::spawn(stopping.run_until_cancelled_owned(following));
}

/// Keeps a copy of one chat's request among this machine's own. Dropping it withdraws the copy.
struct Follower {
    call: Call,
    link: Link,
    shown: Option<RequestId>,
}

impl Follower {
    async fn run(&mut self) -> Result<()> {
        let mut answered = None;
        while let Some(question) = self.inquire(answered.take()).await? {
            let project = self.call.chat.folder();
            let request = FarRequest {
                machine: &self.link.machine,
                chat: &self.call.chat.id,
                project: &project,
                tool: "shell_run",
                fingerprint: blake3::hash(question.message.as_bytes()),
                message: &question.message,
            };
            let status = self.call.app.gate().relay(&request)?;
            match status {
                RelayStatus::Answered(answer) => {
                    record_answer(&self.call, &self.link.machine, answer, "a running command");
                    answered = Some((question, json!({ "answer": answer })));
                }
                RelayStatus::Waiting(id) => {
                    self.show(id);
                    sleep(INTERVAL).await;
                }
            }
        }
        Ok(())
    }

    async fn inquire(&self, answered: Option<(Question, Value)>) -> Result<Option<Question>> {
        let link = &self.link;
        let sending = link.send(INQUIRY, Map::new(), None, answered, Instant::now());
        let output = match sending.await? {
            Step::Asks(question) => return Ok(Some(question)),
            Step::Done(output) => output,
        };
        // An older Longarm refuses the inquiry, and adds the notices that waited for the chat.
        for block in output.blocks.into_iter().skip(1) {
            if let Block::Text(notice) = block {
                self.call.chat.notices.lock().push(notice);
            }
        }
        Ok(None)
    }

    fn show(&mut self, id: RequestId) {
        if self.shown == Some(id) {
            return;
        }
        self.withdraw();
        self.shown = Some(id);
        self.call.chat.notices.lock().push(format!(
            "A command on {} has asked for approval. Unless the owner has answered, ask them to \
             run `longarm approve {id}`.",
            self.link.machine
        ));
    }

    fn withdraw(&mut self) {
        if let Some(id) = self.shown.take() {
            self.call.app.gate().approvals.withdraw_request(id);
        }
    }
}

impl Drop for Follower {
    fn drop(&mut self) {
        self.withdraw();
        let requests = &self.call.app.machines().requests;
        requests.end_following(&self.link.machine, &self.call.chat.id);
    }
}
