//! What a sandboxed shell's git hands to the server. Each request is a call with its own way
//! through the gate, of a tool that no client is shown.

use std::sync::Arc;

use futures_util::FutureExt;
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::perform::Invocation;
use super::{Action, Call, Tool, ToolEntry, ToolKind, arguments};
use crate::blocking::blocking;
use crate::failure::{Failure, Result};
use crate::gate::{Effect, GitEffect};
use crate::git::{ConfigChange, Handler, Host, Output, Request, Signing, WiderRun};
use crate::reply::Reply;

static GIT: ToolEntry = ToolEntry::of::<GitHandOver>();

/// Do the part of a git command that the sandbox would stop.
#[derive(Deserialize, JsonSchema)]
struct GitHandOver {
    #[schemars(with = "Value")]
    request: Request,
    /// The hash of the key that this command has already been allowed to sign with
    allowed_key: Option<String>,
}

/// Takes the git requests of a command that `call` starts, on behalf of the same chat.
pub fn git_handler(call: &Call) -> Handler {
    let call = call.clone();
    let allowed_key: Arc<Mutex<Option<String>>> = Arc::default();
    Arc::new(move |request: Request, cancelled: CancellationToken| {
        let invocation = Invocation {
            app: call.app.clone(),
            chat: call.chat.clone(),
            tool: &GIT,
            arguments: json!({ "request": request, "allowed_key": allowed_key.lock().clone() }),
            deadline: Instant::now() + call.app.max_wait(),
            cancelled,
        };
        perform(invocation, allowed_key.clone()).boxed()
    })
}

async fn perform(
    invocation: Invocation,
    allowed_key: Arc<Mutex<Option<String>>>,
) -> Result<Output> {
    let reply = invocation.perform().await.result?;
    if let Some(key) = reply.field("key") {
        *allowed_key.lock() = Some(key.to_owned());
    }
    serde_json::from_str(&reply.body).map_err(|_| Failure::own_fault())
}

impl Tool for GitHandOver {
    const NAME: &'static str = "git";
    const KIND: ToolKind = ToolKind::Runs;

    fn identify(arguments: &mut Value) -> Option<String> {
        // A commit has the time in it, so it differs when its command is sent again.
        arguments::remove(&mut arguments["request"], &["payload"]);
        None
    }

    async fn prepare(self, call: Call) -> Result<Action> {
        let shells = call.app.shells();
        let temp = shells.temp_folder(&call.chat.id);
        let host = Host::new(call.scope.clone(), &shells.scratch_parent(), temp)?;
        Ok(match self.request {
            Request::Configure(request) => configure(ConfigChange::plan(host, request).await?),
            Request::Run(request) => run_wider(WiderRun::plan(host, request).await?, call),
            Request::Sign(request) => sign(Signing::plan(host, request).await?, self.allowed_key),
        })
    }
}

fn configure(change: ConfigChange) -> Action {
    let detail = change.detail.clone();
    let action = Action::new(
        change.summary.clone(),
        change.effects.clone(),
        move |permit| async move { Ok(reply(&change.run(&permit).await?)) },
    );
    action.with_detail(detail)
}

fn run_wider(run: WiderRun, call: Call) -> Action {
    let detail = run.detail.clone();
    let action = Action::new(
        run.summary.clone(),
        run.effects.clone(),
        move |permit| async move {
            let outcome = run.run(&permit, git_handler(&call)).await;
            blocking(move || {
                call.app.shells().refresh_guards();
                Ok(())
            })
            .await?;
            Ok(reply(&outcome?))
        },
    );
    action.with_detail(detail)
}

fn sign(signing: Signing, allowed_key: Option<String>) -> Action {
    let key = signing.key.clone();
    let key_hash = blake3::hash(key.as_bytes()).to_string();
    let effect = if allowed_key.is_some_and(|allowed| allowed == key_hash) {
        GitEffect::SignAgain(key)
    } else {
        GitEffect::Sign(key)
    };
    let detail = signing.detail.clone();
    let action = Action::new(
        signing.summary.clone(),
        vec![Effect::Git(effect)],
        move |permit| async move { Ok(reply(&signing.run(&permit).await?).with("key", key_hash)) },
    );
    action.with_detail(detail)
}

fn reply(output: &Output) -> Reply {
    Reply::new(json!(output).to_string()).with("exit", u8::from(output.has_failed))
}
