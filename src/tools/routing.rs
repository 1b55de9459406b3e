//! Deciding, once for each call, which machine it acts on, and moving a chat after `project_open`.
//!
//! A call for another machine gets a twin of its tool, with the same name and kind, whose `prepare`
//! is `forward.rs`. So it takes the usual path through the gate, and cannot reach the code that
//! would act here. The calls that a running command makes do not come this way.

use std::sync::LazyLock;
use std::time::Duration;

use serde_json::Value;

use super::project::ProjectOpen;
use super::values::non_empty;
use super::{REGISTRY, Tool, ToolEntry, arguments, forward, registry};
use crate::app::App;
use crate::chat::{CallIdentity, Caller, Chat, Joined};
use crate::config::LOCAL_MACHINE;
use crate::failure::{Result, fail};
use crate::reply::Reply;
use crate::text;

static TWINS: LazyLock<Vec<ToolEntry>> = LazyLock::new(|| {
    let twin = |tool: &ToolEntry| tool.prepared_by(forward::prepare);
    REGISTRY.iter().map(twin).collect()
});

/// Where a call goes.
pub struct Route {
    pub tool: &'static ToolEntry,
    /// `None` is this machine.
    machine: Option<String>,
    /// The call names its machine, and the chat stays there if it succeeds.
    is_move: bool,
    /// Its result names the machines. A chat that came over a link can go no further.
    lists_machines: bool,
}

impl Route {
    /// For another machine, its name is put among the `arguments`, so that the same call on two
    /// machines counts as two.
    pub fn find(
        app: &App,
        caller: &Caller,
        chat: &Chat,
        name: &str,
        arguments: &mut Value,
    ) -> Result<Self> {
        let mut tool = registry::find(name)?;
        let lists_machines = name == ProjectOpen::NAME && caller.link.is_none();
        let named = if lists_machines {
            take_machine(arguments)?
        } else {
            None
        };
        let is_move = named.is_some();
        let machine = match named {
            Some(named) if named.eq_ignore_ascii_case(LOCAL_MACHINE) => None,
            Some(named) => Some(named),
            None => app.machines().machine_of(&chat.id)?,
        };
        if let Some(machine) = &machine {
            let Some(twin) = TWINS.iter().find(|twin| twin.name == name) else {
                fail!(Unavailable, "{name} does not work on another machine.");
            };
            tool = twin;
            arguments[forward::MACHINE] = machine.as_str().into();
        }
        Ok(Self {
            tool,
            machine,
            is_move,
            lists_machines,
        })
    }

    pub fn finish(self, app: &App, chat: &Chat, result: Result<Reply>) -> Result<Reply> {
        let mut reply = match result {
            Err(mut failure) if self.is_move => {
                failure.message += "\nThe chat has not moved.";
                return Err(failure);
            }
            other => other?,
        };
        if self.is_move {
            let machines = app.machines();
            machines.move_chat(&chat.id, self.machine.as_deref())?;
        }
        if self.lists_machines {
            reply.notices.extend(self.describe_machines(app));
        }
        Ok(reply)
    }

    fn describe_machines(&self, app: &App) -> Option<String> {
        let names: Vec<String> = match app.machines().pool.endpoints() {
            Ok(endpoints) => endpoints.into_keys().collect(),
            Err(failure) => return Some(failure.to_string()),
        };
        (!names.is_empty()).then(|| {
            format!(
                "machines: {LOCAL_MACHINE}, {}. This chat is on {}; project_open with machine \
                 moves it.",
                text::one_line(&names.join(", ")),
                self.machine.as_deref().unwrap_or(LOCAL_MACHINE)
            )
        })
    }
}

/// A call that came over a link waits no longer than the machine that sent it.
pub fn longest_wait(app: &App, caller: &Caller) -> Duration {
    match &caller.link {
        Some(link) => link.wait.min(app.max_wait()),
        None => app.max_wait(),
    }
}

/// Recognises a changing call that was sent again. One that came over a link is known by its id,
/// and its outcome is kept after it is sent, since the link may yet lose it.
pub fn join<'a>(
    caller: &Caller,
    chat: &'a Chat,
    mut identity: CallIdentity,
) -> Result<Joined<'a, Reply>> {
    let link_id = caller.link.as_ref().and_then(|link| link.id.as_deref());
    if let Some(id) = link_id {
        identity.request_id = Some(blake3::hash(id.as_bytes()));
    }
    let joined = chat.dedup.join(identity, caller.rpc_id.clone())?;
    if let Some(rpc_id) = &caller.rpc_id
        && link_id.is_some()
    {
        chat.dedup.mark_unheard(rpc_id);
    }
    Ok(joined)
}

fn take_machine(written: &mut Value) -> Result<Option<String>> {
    let named = match &written["machine"] {
        Value::Null => None,
        Value::String(name) => non_empty(Some(name.trim())).map(str::to_owned),
        _ => fail!(
            InvalidArgument,
            "machine must be a name that project_open lists, or {LOCAL_MACHINE}."
        ),
    };
    arguments::remove(written, &["machine"]);
    Ok(named)
}
