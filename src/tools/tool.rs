//! What a tool is: the trait that it implements, the action that it prepares, and its entry in the
//! registry.

use std::path::PathBuf;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::{Call, argument_names, schema};
use crate::blocking::blocking;
use crate::chat::CallIdentity;
use crate::failure::{Failure, Result, failure};
use crate::gate::{Effect, Permit};
use crate::reply::Reply;
use crate::text;

/// A tool, implemented by the struct that holds its arguments.
pub trait Tool: DeserializeOwned + JsonSchema + Send + 'static {
    const NAME: &'static str;
    const KIND: ToolKind;
    /// The argument that takes a ChatGPT attachment.
    const ATTACHMENT: Option<&'static str> = None;
    /// The argument that says what a call is about, for the audit line of one that fails early.
    const SUBJECT: Option<&'static str> = None;

    /// Takes out of `arguments` whatever may differ when the same call is sent again. Gives the id
    /// that the model chose for the call, if the tool takes one.
    fn identify(_arguments: &mut Value) -> Option<String> {
        None
    }

    /// Works out what the call would do, without doing any of it. After an approval, it is asked
    /// again.
    fn prepare(self, call: Call) -> impl Future<Output = Result<Action>> + Send;
}

/// The most that a tool can do. Clients get their hints from it, and the gate learns from it which
/// tools only read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ToolKind {
    /// Reads from this computer.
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

/// A prepared call: what it would do, for the gate to judge, and the closure that does it.
pub struct Action {
    /// For the owner and the audit log, so it holds no content and nothing that may be a secret.
    pub summary: String,
    /// Shown to an owner who is asked to approve the call, and never logged.
    pub detail: String,
    pub effects: Vec<Effect>,
    /// Where it acts, if that is outside the chat's project. The project's grants then do not cover
    /// it.
    pub elsewhere: Option<PathBuf>,
    pub run: Box<dyn FnOnce(Permit) -> BoxFuture<'static, Result<Reply>> + Send>,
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

    pub fn with_detail(self, detail: String) -> Self {
        Self { detail, ..self }
    }
}

/// A tool with its type erased, as the registry holds it.
pub struct ToolEntry {
    pub name: &'static str,
    pub kind: ToolKind,
    pub attachment: Option<&'static str>,
    pub(super) subject: Option<&'static str>,
    identify: fn(&mut Value) -> Option<String>,
    /// Gives the description and the input schema.
    pub describe: fn() -> (String, Map<String, Value>),
    pub(super) prepare: Prepare,
}

/// Parses the arguments, and gives the tool's [`Tool::prepare`] to await.
type Prepare = fn(&Value, Call) -> Result<BoxFuture<'static, Result<Action>>>;

impl ToolEntry {
    pub const fn of<T: Tool>() -> Self {
        Self {
            name: T::NAME,
            kind: T::KIND,
            attachment: T::ATTACHMENT,
            subject: T::SUBJECT,
            identify: T::identify,
            describe: schema::describe::<T>,
            prepare: parse_and_prepare::<T>,
        }
    }

    /// The same tool to a client and to the gate, which does something else.
    pub(super) fn prepared_by(&self, prepare: Prepare) -> Self {
        Self { prepare, ..*self }
    }

    /// What a call is recognised by when it is sent again. `arguments` are normalized.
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

fn parse_and_prepare<T: Tool>(
    arguments: &Value,
    call: Call,
) -> Result<BoxFuture<'static, Result<Action>>> {
    let tool: T = serde_path_to_error::deserialize(arguments)
        .map_err(|error| invalid_arguments(T::NAME, &error))?;
    Ok(tool.prepare(call).boxed())
}

/// serde's complaint in words for a model, led by the argument at fault.
fn invalid_arguments(tool: &str, error: &serde_path_to_error::Error<serde_json::Error>) -> Failure {
    let argument = error.path().to_string();
    let cause = without_value(error.inner().to_string());
    let is_about_whole_call = argument == "." || cause.starts_with("unknown field");
    let subject = if is_about_whole_call { tool } else { &argument };
    let cause = with_suggestion(&text::clip(&cause, 600)).replace(" field", " argument");
    failure!(
        InvalidArgument,
        "{subject}: {cause} Correct the call and send it again."
    )
}

/// Suggests what other servers mean by an unknown argument's name, or else the nearest spelling.
fn with_suggestion(cause: &str) -> String {
    let quoted: Vec<&str> = cause.split('`').skip(1).step_by(2).collect();
    if cause.starts_with("unknown field")
        && let Some((written, expected)) = quoted.split_first()
        && let Some(meaning) = argument_names::usual_meaning(written, expected)
    {
        return format!("{cause}. Did you mean `{meaning}`?");
    }
    text::with_suggestion(cause)
}

/// serde quotes a text of the wrong type. It may be a credential, and the failure goes in the audit
/// log.
fn without_value(cause: String) -> String {
    if let Some(rest) = cause.strip_prefix("invalid type: string ")
        && let Some((_value, expected)) = rest.rsplit_once(", expected ")
    {
        return format!("invalid type: string, expected {expected}");
    }
    cause
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_text_of_the_wrong_type_is_not_quoted() {
        let cause = r#"invalid type: string "Bearer x, expected y", expected a map"#;
        assert_eq!(
            without_value(cause.to_owned()),
            "invalid type: string, expected a map"
        );
    }
}
