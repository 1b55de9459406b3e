//! What a tool is.

use std::path::PathBuf;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::{Call, schema};
use crate::blocking::blocking;
use crate::chat::CallIdentity;
use crate::failure::{Result, failure};
use crate::gate::{Effect, Permit};
use crate::reply::Reply;
use crate::text;

pub trait Tool: DeserializeOwned + JsonSchema + Send + 'static {
    const NAME: &'static str;
    const KIND: ToolKind;
    /// The argument that takes a ChatGPT attachment.
    const ATTACHMENT: Option<&'static str> = None;
    /// The argument that says what a call is about, for the audit line of one that fails early.
    const SUBJECT: Option<&'static str> = None;

    /// Takes out of `arguments` whatever may differ when the same call is sent again. Gives the id that the model chose
    /// for the call, if the tool takes one.
    fn identify(_arguments: &mut Value) -> Option<String> {
        None
    }

    /// Works out what the call would do, without doing any of it. After an approval, it is asked again.
    fn prepare(self, call: Call) -> impl Future<Output = Result<Action>> + Send;
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ToolKind {
    Reads,
    /// Reads from other computers.
    Fetches,
    /// Changes files, and keeps what it replaces.
    Undoable,
    /// Ends processes, or replaces something for good.
    Stops,
    /// Runs code, which can do anything that the policy lets it.
    Runs,
}

pub struct Action {
    /// For the owner and the audit log.
    pub summary: String,
    /// For an approval only.
    pub detail: String,
    pub effects: Vec<Effect>,
    /// Where it acts, if that is outside the chat's project, whose standing approvals then do not cover it.
    pub elsewhere: Option<PathBuf>,
    pub run: Box<dyn FnOnce(Permit) -> BoxFuture<'static, Result<Reply>> + Send>,
}

/// A tool with its type erased.
pub struct ToolEntry {
    pub name: &'static str,
    pub kind: ToolKind,
    pub attachment: Option<&'static str>,
    pub(super) subject: Option<&'static str>,
    identify: fn(&mut Value) -> Option<String>,
    /// The description and the input schema.
    pub describe: fn() -> (String, Map<String, Value>),
    pub(super) prepare: fn(&Value, Call) -> Result<BoxFuture<'static, Result<Action>>>,
}

impl ToolEntry {
    pub const fn of<T: Tool>() -> Self {
        Self {
            name: T::NAME,
            kind: T::KIND,
            attachment: T::ATTACHMENT,
            subject: T::SUBJECT,
            identify: T::identify,
            describe: schema::describe::<T>,
            prepare: prepare::<T>,
        }
    }

    /// `arguments` are normalized.
    pub(super) fn identity(&self, arguments: &Value) -> CallIdentity {
        let mut arguments = arguments.clone();
        let request_id = (self.identify)(&mut arguments);
        CallIdentity {
            fingerprint: blake3::hash(format!("{}{arguments}", self.name).as_bytes()),
            request_id: request_id.map(|id| blake3::hash(id.as_bytes())),
        }
    }

    pub fn is_read_only(&self) -> bool {
        matches!(self.kind, ToolKind::Reads | ToolKind::Fetches)
    }

    pub fn is_destructive(&self) -> bool {
        matches!(self.kind, ToolKind::Stops | ToolKind::Runs)
    }

    pub fn is_open_world(&self) -> bool {
        matches!(self.kind, ToolKind::Fetches | ToolKind::Runs)
    }
}

fn prepare<T: Tool>(arguments: &Value, call: Call) -> Result<BoxFuture<'static, Result<Action>>> {
    let tool: T = serde_path_to_error::deserialize(arguments).map_err(|error| {
        let (argument, cause) = (error.path().to_string(), error.inner().to_string());
        let subject = if argument == "." || cause.starts_with("unknown field") {
            T::NAME
        } else {
            &argument
        };
        let cause = text::with_suggestion(&text::clip(&without_value(cause), 600))
            .replace(" field", " argument");
        failure!(
            InvalidArgument,
            "{subject}: {cause} Correct the call and send it again."
        )
    })?;
    Ok(tool.prepare(call).boxed())
}

/// serde quotes a text of the wrong type. It may be a credential, and the failure goes in the audit log.
fn without_value(cause: String) -> String {
    let expected = cause
        .strip_prefix("invalid type: string ")
        .and_then(|rest| rest.rsplit_once(", expected "));
    expected
        .map(|(_, expected)| format!("invalid type: string, expected {expected}"))
        .unwrap_or(cause)
}

impl Action {
    pub fn new<F>(
        summary: String,
        effects: Vec<Effect>,
        run: impl FnOnce(Permit) -> F + Send + 'static,
    ) -> Self
    where
        F: Future<Output = Result<Reply>> + Send + 'static,
    {
        Self {
            summary,
            detail: String::new(),
            effects,
            elsewhere: None,
            run: Box::new(|permit| run(permit).boxed()),
        }
    }

    /// For work that keeps a thread busy.
    pub fn blocking(
        summary: String,
        effects: Vec<Effect>,
        run: impl FnOnce(Permit) -> Result<Reply> + Send + 'static,
    ) -> Self {
        Self::new(summary, effects, |permit| blocking(|| run(permit)))
    }
}
