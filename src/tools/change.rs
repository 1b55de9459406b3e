//! The tools that change files: `apply_patch`, `file_write`, `file_edit`, `file_manage` and `file_undo`.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_PAD_INDIFFERENT;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::saving::Saving;
use super::{Action, Call, Tool, ToolKind};
use crate::blocking::blocking;
use crate::failure::{Result, fail, failure};
use crate::files::{Author, ChangeId, CheckedPath, Content, Overwrite, Patch, Plan, Replacement};
use crate::gate::Effect;
use crate::reply::Reply;
use crate::web;

/// Add, update, move and delete files with one patch, all or nothing. Format: "*** Begin Patch"; then for each file
/// "*** Add File: path" with +lines, "*** Delete File: path", or "*** Update File: path" (optionally "*** Move to: path")
/// with chunks; then "*** End Patch". A chunk is "@@" or "@@ a line above it", then lines that start with a space
/// (context, about 3 each side), - or +.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ApplyPatch {
    patch: String,
    /// Where the patch's paths start
    cwd: Option<String>,
}

impl Tool for ApplyPatch {
    const NAME: &'static str = "apply_patch";
    const KIND: ToolKind = ToolKind::Undoable;

    async fn prepare(self, call: Call) -> Result<Action> {
        let folder = call.path(self.cwd.as_deref())?;
        change(&call, move |plan| {
            let patch = Patch::parse(&self.patch)?;
            if CheckedPath::target(plan.scope(), &folder).is_ok_and(|place| !place.is_folder()) {
                fail!(
                    NotFound,
                    "the folder {} does not exist, so nothing was changed. Pass another cwd.",
                    folder.display()
                );
            }
            plan.patch(&folder, &patch).map(|()| Reply::default())
        })
        .await
    }
}

/// Create, overwrite or append to a file, making its folders. An existing text file keeps its encoding and line endings.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FileWrite {
    path: String,
    content: Option<String>,
    /// An attachment to save, in place of content
    file: Option<Attachment>,
    #[serde(default)]
    append: bool,
    /// content is base64 of the exact bytes
    #[serde(default)]
    base64: bool,
}

#[derive(Deserialize, JsonSchema)]
#[expect(dead_code, reason = "ChatGPT requires a schema with all four fields")]
struct Attachment {
    download_url: String,
    file_id: String,
    mime_type: Option<String>,
    file_name: Option<String>,
}

impl Tool for FileWrite {
    const NAME: &'static str = "file_write";
    const KIND: ToolKind = ToolKind::Undoable;
    const SUBJECT: Option<&'static str> = Some("path");
    const ATTACHMENT: Option<&'static str> = Some("file");

    fn identify(arguments: &mut Value) -> Option<String> {
        // An attachment's address differs each time that it is sent.
        if let Some(attachment) = arguments.get_mut("file") {
            *attachment = attachment["file_id"].clone();
        }
        None
    }

    async fn prepare(self, call: Call) -> Result<Action> {
        let place = CheckedPath::target(&call.scope, &call.named_path(&self.path)?)?;
        let how: Writing = if self.append {
            Plan::append
        } else {
            Plan::overwrite
        };
        let content = match (self.content, self.file) {
            (Some(text), None) if self.base64 => Content::Bytes(decode_base64(text)?),
            (Some(text), None) => Content::Text(text),
            (None, Some(_)) if self.append => {
                fail!(
                    InvalidArgument,
                    "an attachment cannot be appended. Save it to a file of its own."
                )
            }
            (None, Some(attachment)) => return save_attachment(call, place, attachment).await,
            _ => fail!(
                InvalidArgument,
                "give either content or file. An empty content makes an empty file."
            ),
        };
        write(&call, place, how, content).await
    }
}

/// Replace exact text in a file. old_text must occur once, unless replace_all is set. A miss shows the nearest text.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FileEdit {
    path: String,
    old_text: String,
    new_text: String,
    #[serde(default)]
    replace_all: bool,
}

impl Tool for FileEdit {
    const NAME: &'static str = "file_edit";
    const KIND: ToolKind = ToolKind::Undoable;
    const SUBJECT: Option<&'static str> = Some("path");

    async fn prepare(self, call: Call) -> Result<Action> {
        let place = CheckedPath::target(&call.scope, &call.named_path(&self.path)?)?;
        change(&call, move |plan| {
            let count = plan.replace(
                &place,
                &Replacement {
                    old: &self.old_text,
                    new: &self.new_text,
                    all: self.replace_all,
                },
            )?;
            Ok(Reply::default()
                .with("replaced", count)
                .at("path", place.path()))
        })
        .await
    }
}

/// Copy, move or delete a file, link or folder, or make a folder. file_undo reverts it.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FileManage {
    action: Management,
    path: String,
    /// The whole new path, for copy and move
    to: Option<String>,
    /// Replace what is at to
    #[serde(default)]
    overwrite: bool,
    /// Delete a folder that is not empty
    #[serde(default)]
    recursive: bool,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Management {
    Copy,
    Move,
    Delete,
    Mkdir,
}

impl Tool for FileManage {
    const NAME: &'static str = "file_manage";
    const KIND: ToolKind = ToolKind::Undoable;
    const SUBJECT: Option<&'static str> = Some("path");

    async fn prepare(self, call: Call) -> Result<Action> {
        let locate = match self.action {
            Management::Copy | Management::Mkdir => CheckedPath::target,
            Management::Move | Management::Delete => CheckedPath::entry,
        };
        let place = locate(&call.scope, &call.named_path(&self.path)?)?;
        let to = self
            .to
            .filter(|to| !to.is_empty())
            .map(|to| CheckedPath::entry(&call.scope, &call.path(Some(&to))?))
            .transpose()?;
        let overwrite = if self.overwrite {
            Overwrite::Allowed
        } else {
            Overwrite::Refused
        };
        change(&call, move |plan| {
            match (self.action, &to) {
                (Management::Copy, Some(to)) => plan.copy(&place, to, overwrite)?,
                (Management::Move, Some(to)) => plan.rename(&place, to, overwrite)?,
                (Management::Delete, None) if self.recursive => plan.delete_all(&place)?,
                (Management::Delete, None) => plan.delete(&place)?,
                (Management::Mkdir, None) => plan.make_folder(&place)?,
                _ => fail!(
                    InvalidArgument,
                    "copy and move need `to`, the whole new path; delete and mkdir take none."
                ),
            }
            Ok(Reply::default().at("path", to.as_ref().unwrap_or(&place).path()))
        })
        .await
    }
}

/// Undo a change made by the file tools, unless its files have changed since. Shell commands are not covered.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FileUndo {
    /// From a result's change=N. Default: this chat's last that is not yet undone
    change: Option<ChangeId>,
}

impl Tool for FileUndo {
    const NAME: &'static str = "file_undo";
    const KIND: ToolKind = ToolKind::Undoable;

    async fn prepare(self, call: Call) -> Result<Action> {
        let chat = call.chat.id.clone();
        change(&call, move |plan| {
            let id = self
                .change
                .map_or_else(|| plan.last_change(Some(&chat)), Ok)?;
            plan.undo(id).map(|()| Reply::default().with("undid", id))
        })
        .await
    }
}

/// Plans a change, and gives the action that commits it. `build` gives the rest of the result's head.
async fn change(
    call: &Call,
    build: impl FnOnce(&mut Plan) -> Result<Reply> + Send + 'static,
) -> Result<Action> {
    let planning = call.app.journal().plan(call.scope.clone());
    let Ok(mut plan) = tokio::time::timeout(call.work_time(), planning).await else {
        fail!(
            Timeout,
            "nothing was changed, since another change has not finished; its disk may not be answering. Try again later."
        );
    };
    let author = Author {
        chat: call.chat.id.clone(),
        tool: call.tool.to_owned(),
    };
    blocking(move || {
        let head = build(&mut plan)?;
        let diff = plan.diff();
        let detail = diff.full();
        let action = Action::blocking(diff.summary(), plan.effects(), move |permit| {
            let mut reply = head.with("change", plan.commit(author, &diff, &permit)?);
            reply.body = diff.brief();
            Ok(reply)
        });
        Ok(Action { detail, ..action })
    })
    .await
}

pub type Writing = fn(&mut Plan, &CheckedPath, Content) -> Result<()>;

pub async fn write(
    call: &Call,
    place: CheckedPath,
    how: Writing,
    content: Content,
) -> Result<Action> {
    change(call, move |plan| {
        how(plan, &place, content).map(|()| Reply::default().at("path", place.path()))
    })
    .await
}

async fn save_attachment(call: Call, place: CheckedPath, attachment: Attachment) -> Result<Action> {
    let host = url::Url::parse(&attachment.download_url)
        .ok()
        .and_then(|url| url.host_str().map(str::to_owned));
    let summary = format!(
        "{} (an attachment from {})",
        place.path().display(),
        host.unwrap_or_default()
    );
    let saving = Saving::plan(&call, place).await?;
    let effects = [saving.effects.clone(), vec![Effect::FetchAttachment]].concat();
    Ok(Action::new(summary, effects, async move |permit| {
        let (address, state) = (&attachment.download_url, &call.app.home().state);
        let file = web::download_attachment(address, state, &call.scope, call.work_time(), &permit)
            .await?;
        saving.commit(&call, file, permit).await
    }))
}

fn decode_base64(mut text: String) -> Result<Vec<u8>> {
    text.retain(|character| !character.is_ascii_whitespace());
    STANDARD_PAD_INDIFFERENT.decode(text).map_err(|error| {
        failure!(
            InvalidArgument,
            "content is not base64 ({error}). Encode it again, or leave base64 unset."
        )
    })
}
