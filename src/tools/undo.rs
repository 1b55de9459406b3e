//! The tools for a chat's earlier changes: `file_undo` and `project_changes`.

use schemars::JsonSchema;
use serde::Deserialize;

use super::paging::{DEFAULT_BUDGET, page};
use super::planning::plan_change;
use super::{Action, Call, Tool, ToolKind};
use crate::failure::{Result, fail};
use crate::files::{ChangeId, ChangesQuery, CheckedPath};
use crate::gate::Effect;
use crate::reply::Reply;

const MISSED_COMMANDS: &str = "Some of this chat's commands were not covered by undo, so what they \
                               changed is no part of this.";

/// Undo a change made by a file tool or a command, unless its files have changed since.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FileUndo {
    /// From a result's change=N. Default: this chat's last that is not yet undone
    change: Option<ChangeId>,
    /// Undo this change and all this chat's later ones
    since: Option<ChangeId>,
    /// Only this file or folder
    path: Option<String>,
}

impl Tool for FileUndo {
    const NAME: &'static str = "file_undo";
    const KIND: ToolKind = ToolKind::Undoable;

    async fn prepare(self, call: Call) -> Result<Action> {
        let chat = call.chat.id.clone();
        let notices = missed_commands(&call);
        let written = self.path.as_deref();
        let part = written.map(|path| call.required_path(path)).transpose()?;
        plan_change(&call, move |plan| {
            let id = match (self.change, self.since) {
                (Some(_), Some(_)) => fail!(
                    InvalidArgument,
                    "give either change, to undo one, or since, to undo from one on."
                ),
                (None, Some(_)) if part.is_some() => fail!(
                    InvalidArgument,
                    "path goes with one change, so give change instead of since."
                ),
                (None, Some(since)) => {
                    let undone = plan.undo_since(&chat, since)?;
                    let reply = Reply::default().with_some("undid", undone.first());
                    return Ok(reply.with("changes", undone.len()).noting(notices));
                }
                (Some(id), None) => id,
                (None, None) => plan.last_change(Some(&chat))?,
            };
            match part {
                Some(part) => {
                    let part = CheckedPath::entry(plan.scope(), &part)?;
                    plan.undo_part(id, part.path())?;
                }
                None => plan.undo(id)?,
            }
            Ok(Reply::default().with("undid", id).noting(notices))
        })
        .await
    }
}

/// The net diff of what this chat has changed, by file tools and commands, with the changes'
/// numbers.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ProjectChanges {
    /// From this change on
    since: Option<ChangeId>,
    /// Only this file or folder
    path: Option<String>,
    offset: Option<usize>,
}

impl Tool for ProjectChanges {
    const NAME: &'static str = "project_changes";
    const KIND: ToolKind = ToolKind::Reads;
    const SUBJECT: Option<&'static str> = Some("path");

    async fn prepare(self, call: Call) -> Result<Action> {
        // It may have been deleted, or be a link that was changed.
        let within = CheckedPath::entry(&call.scope, &call.path(self.path.as_deref())?)?;
        let within = within.path().to_owned();
        let summary = within.display().to_string();
        let effects = vec![Effect::Read(within.clone())];
        Ok(Action::blocking(summary, effects, move |permit| {
            let query = ChangesQuery {
                scope: &call.scope,
                chat: &call.chat.id,
                since: self.since.unwrap_or_default(),
                within: &within,
            };
            let net = call.app.journal().net_changes(&query, &permit)?;
            let offset = self.offset.unwrap_or(0);
            let part = page(&net.text, offset, DEFAULT_BUDGET, Self::NAME);
            Ok(Reply::new(part.body)
                .with("files", net.files)
                .with_some("next_offset", part.next_offset)
                .noting(missed_commands(&call)))
        }))
    }
}

fn missed_commands(call: &Call) -> Vec<String> {
    let has_missed = call.app.journal().has_missed_commands(&call.chat.id);
    Vec::from_iter(has_missed.then(|| MISSED_COMMANDS.to_owned()))
}
