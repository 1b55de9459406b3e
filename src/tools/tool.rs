//! What a tool is.

use std::path::PathBuf;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::{Call, schema};
use crate::failure::{Result, blocking, failure};
use crate::gate::{Effect, Permit};
use crate::reply::Reply;
use crate::text;

pub trait Tool: DeserializeOwned + JsonSchema + Send + 'static {
    const NAME: &'static str;
    const NATURE: Nature;
    /// The argument that takes a ChatGPT attachment.
    const ATTACHMENT: Option<&'static str> = None;

    /// Works out what the call would do, without doing any of it. After an approval, it is asked again.
    fn prepare(self, call: Call) -> impl Future<Output = Result<Action>> + Send;
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Nature {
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
pub struct Entry {
    pub name: &'static str,
    pub nature: Nature,
    pub attachment: Option<&'static str>,
    /// The description and the input schema.
    pub describe: fn() -> (String, Map<String, Value>),
    pub(super) prepare: fn(&Value, Call) -> Result<BoxFuture<'static, Result<Action>>>,
}

impl Entry {
    pub const fn of<T: Tool>() -> Self {
        Self {
            name: T::NAME,
            nature: T::NATURE,
            attachment: T::ATTACHMENT,
            describe: schema::describe::<T>,
            prepare: prepare::<T>,
        }
    }

    pub fn is_read_only(&self) -> bool {
        matches!(self.nature, Nature::Reads | Nature::Fetches)
    }

    pub fn is_destructive(&self) -> bool {
        matches!(self.nature, Nature::Stops | Nature::Runs)
    }

    pub fn is_open_world(&self) -> bool {
        matches!(self.nature, Nature::Fetches | Nature::Runs)
    }
}

fn prepare<T: Tool>(arguments: &Value, call: Call) -> Result<BoxFuture<'static, Result<Action>>> {
    let tool: T = serde_path_to_error::deserialize(arguments).map_err(|error| {
        let (argument, cause) = (error.path().to_string(), error.inner().to_string());
        let subject = if argument == "." || cause.starts_with("unknown field") { T::NAME } else { &argument };
        let cause = text::with_suggestion(&text::clip(&cause, 600)).replace(" field", " argument");
        failure!(InvalidArgument, "{subject}: {cause} Correct the call and send it again.")
    })?;
    Ok(tool.prepare(call).boxed())
}

impl Action {
    pub fn new<F>(summary: String, effects: Vec<Effect>, run: impl FnOnce(Permit) -> F + Send + 'static) -> Self
    where
        F: Future<Output = Result<Reply>> + Send + 'static,
    {
        Self { summary, detail: String::new(), effects, elsewhere: None, run: Box::new(|permit| run(permit).boxed()) }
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
