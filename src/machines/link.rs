//! Sending one chat's call over a link, and noticing that the link is gone.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Map, Value};
use tokio::time::{Instant, sleep, sleep_until};

use super::{CallId, LinkedCall, Machines};
use crate::config::Endpoint;
use crate::failure::{Result, fail, failure};
use crate::gate::{Effect, Permit};
use crate::mcp_client::{Connection, Fault, Question, Step};

/// A network that goes silent closes nothing, so a link is tried while a call waits on it.
const PROBE_INTERVAL: Duration = Duration::from_secs(3);
const PROBE_TIMEOUT: Duration = Duration::from_secs(10);
/// The far end stops waiting this much sooner, so that its answer is in time.
const TRAVEL_TIME: Duration = Duration::from_millis(200);
/// Work that is not a wait may go this far past a call's deadline.
const OVERRUN: Duration = Duration::from_secs(20);
/// It came with links. A Longarm without it would take all chats for one.
const SIGN_OF_LINKS: &str = "mcp_call";

/// One chat's use of an open link.
#[derive(Clone)]
pub struct Link {
    pub machine: String,
    chat: String,
    connection: Arc<Connection>,
}

impl Machines {
    /// A failure here means that nothing was sent.
    pub async fn link(
        &self,
        machine: &str,
        endpoint: &Endpoint,
        chat: &str,
        deadline: Instant,
        permit: &Permit,
    ) -> Result<Link> {
        permit.require(&Effect::Forward(machine.to_owned()))?;
        let connection = self.pool.connect(machine, endpoint, deadline).await?;
        let mut tools = connection.tool_names();
        if tools.is_empty() {
            self.pool.list_tools(machine, &connection, deadline).await?;
            tools = connection.tool_names();
        }
        if let Err(failure) = Link::check_far_end(machine, &tools) {
            connection.close();
            return Err(failure);
        }
        Ok(Link {
            machine: machine.to_owned(),
            chat: self.far_name(chat),
            connection,
        })
    }
}

impl Link {
    /// Fails unless these are the tools of a Longarm that takes links.
    pub fn check_far_end(machine: &str, tools: &[String]) -> Result<()> {
        if tools.iter().all(|tool| tool != SIGN_OF_LINKS) {
            fail!(
                Unavailable,
                "the machine {machine} does not run a Longarm that takes links. The owner must \
                 update it, and run `longarm restart` there."
            );
        }
        Ok(())
    }

    /// Sends the call once. `id` is a changing call's, and `answered` has the filled form for the
    /// question that the call last led to.
    pub async fn send(
        &self,
        tool: &str,
        arguments: Map<String, Value>,
        id: Option<&CallId>,
        answered: Option<(Question, Value)>,
        deadline: Instant,
    ) -> Result<Step> {
        let now = Instant::now();
        let linked = LinkedCall {
            chat: self.chat.clone(),
            id: id.map(|call| call.id.clone()),
            wait: deadline.saturating_duration_since(now + TRAVEL_TIME),
        };
        let meta = linked.into_meta();
        let outcome = tokio::select! {
            biased;
            outcome = self.connection.step(tool, arguments, meta, answered) => outcome,
            () = self.silence() => {
                self.connection.close();
                Err(Fault::Lost("it stopped answering".to_owned()))
            }
            () = sleep_until(deadline.max(now) + OVERRUN) => {
                Err(Fault::Lost("no answer came in time".to_owned()))
            }
        };
        let machine = &self.machine;
        let failure = match outcome {
            Ok(step) => return Ok(step),
            Err(Fault::Refused(cause)) => {
                failure!(Failed, "the machine {machine} gave no result: {cause}.")
            }
            Err(Fault::Lost(cause)) if id.is_some() => failure!(
                Unavailable,
                "the link to the machine {machine} failed: {cause}. The call may have begun \
                 there, and commands there go on. Send the same call again: it will not act \
                 twice, unless Longarm has restarted there."
            ),
            Err(Fault::Lost(cause)) => failure!(
                Unavailable,
                "the link to the machine {machine} failed: {cause}. Commands there go on. Send \
                 the call again."
            ),
        };
        Err(self.connection.explain(failure))
    }

    async fn silence(&self) {
        loop {
            sleep(PROBE_INTERVAL).await;
            if !self.connection.responds_within(PROBE_TIMEOUT).await {
                return;
            }
        }
    }
}
