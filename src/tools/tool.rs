//! What a tool is, and what it is given.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use tokio::time::Instant;

use super::{Workbench, schema};
use crate::chat::Chat;
use crate::desktop::Session;
use crate::failure::{Result, blocking, fail, failure};
use crate::gate::{Effect, Permit, Scope, Site, Zone};
use crate::reply::Reply;
use crate::text;
use crate::web::Clearance;

const DEFAULT_BYTES: usize = 16_000;
const MAX_BYTES: usize = 200_000;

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

#[derive(Clone)]
pub struct Call {
    pub bench: Arc<Workbench>,
    pub chat: Arc<Chat>,
    pub tool: &'static str,
    pub scope: Scope,
    /// No wait goes past this.
    pub deadline: Instant,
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

impl Call {
    /// `written` as an absolute path; with none, the chat's working folder.
    pub fn path(&self, written: Option<&str>) -> Result<PathBuf> {
        crate::files::absolute(&self.chat.folder(), written.unwrap_or_default())
    }

    /// As [`Self::path`], where an empty one is a slip that must not mean the working folder.
    pub fn named_path(&self, written: &str) -> Result<PathBuf> {
        if written.is_empty() {
            fail!(InvalidArgument, "path is empty. Name the file or folder.");
        }
        self.path(Some(written))
    }

    /// Whether the call could have these effects too, with no further question to the owner.
    pub fn allows_also(&self, effects: &[Effect]) -> Result<bool> {
        self.bench.gate.allows_also(&self.scope, &self.chat.id, &self.chat.folder(), self.tool, effects)
    }

    /// Where a call that the gate passes for `sites` may be led on to: their like, or anywhere if nobody would be asked.
    pub fn clearance(&self, sites: Vec<Site>) -> Result<Clearance> {
        let zones =
            match self.allows_also(&[Effect::Contact(Site { host: String::new(), port: 0, zone: Zone::Private })])? {
                true => vec![Zone::Local, Zone::Public, Zone::Private],
                false => sites.iter().map(|site| site.zone).filter(|zone| *zone != Zone::Private).collect(),
            };
        Ok(Clearance { zones, named: sites, closed: self.scope.ports.clone() })
    }

    /// Does `work` when the desktop is free, with what this chat knows of it.
    pub async fn at_desktop<T: Send + 'static>(
        &self,
        permit: &Permit,
        work: impl FnOnce(&mut Session<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.bench.desktop.visit(permit, &self.chat.id, self.work_time(), work).await
    }

    /// When a wait of `milliseconds` from now ends.
    pub fn after(&self, milliseconds: u64) -> Instant {
        let wait = Duration::from_millis(milliseconds);
        Instant::now().checked_add(wait).map_or(self.deadline, |end| end.min(self.deadline))
    }

    /// How long work that is not a wait may take. A short wait limit does not make a search or a download fail.
    pub fn work_time(&self) -> Duration {
        self.deadline.saturating_duration_since(Instant::now()).max(Duration::from_secs(10))
    }
}

/// The size of a body, from a `max_bytes` argument.
pub fn budget(max_bytes: Option<usize>) -> usize {
    max_bytes.unwrap_or(DEFAULT_BYTES).clamp(1, MAX_BYTES)
}

/// As many whole lines as fit in `budget`, and how many that is.
pub fn fit_lines<'a>(lines: impl IntoIterator<Item = &'a str>, budget: usize) -> (String, usize) {
    let (mut body, mut count) = (String::new(), 0);
    for line in lines {
        if body.len() + line.len() >= budget {
            break;
        }
        body.extend([line, "\n"]);
        count += 1;
    }
    (body, count)
}
