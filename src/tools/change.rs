//! The tools that change files: `apply_patch`, `file_write`, `file_edit` and `file_manage`.

use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_PAD_INDIFFERENT;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use url::Url;

use super::download::Destination;
use super::planning::{WriteMode, plan_change, plan_write};
use super::values::non_empty;
use super::{Action, Call, Tool, ToolKind};
use crate::failure::{Result, fail, failure};
use crate::files::{self, CheckedPath, Content, Overwrite, Patch, Replacement};
use crate::gate::Effect;
use crate::reply::Reply;
use crate::web;

/// Add, update, move and delete files with one patch, all or nothing. Format: "*** Begin Patch";
/// then for each file "*** Add File: path" with +lines, "*** Delete File: path", or "*** Update
/// File: path" (optionally "*** Move to: path") with chunks; then "*** End Patch". A chunk is "@@"
/// or "@@ a line above it", then lines that start with a space (context, about 3 each side), - or
/// +.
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
        plan_change(&call, move |plan| {
            let patch = Patch::parse(&self.patch)?;
            // A folder outside the scope is no fault in itself: each of the patch's paths is
            // judged.
            if let Ok(checked) = CheckedPath::target(plan.scope(), &folder)
                && !checked.is_folder()
            {
                fail!(
                    NotFound,
                    "the folder {} does not exist, so nothing was changed. Pass another cwd.",
                    folder.display()
                );
            }
            plan.patch(&folder, &patch)?;
            Ok(Reply::default())
        })
        .await
    }
}

/// Create, overwrite or append to a file, making its folders. An existing text file keeps its
/// encoding and line endings.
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
        let target = call.target_path(&self.path)?;
        let content = match (self.content, self.file) {
            (Some(text), None) if self.base64 => Content::Bytes(decode_base64(text)?),
            (Some(text), None) => Content::Text(text),
            (None, Some(_)) if self.append => fail!(
                InvalidArgument,
                "an attachment cannot be appended. Save it to a file of its own."
            ),
            (None, Some(attachment)) => return attachment.prepare_save(call, target).await,
            _ => fail!(
                InvalidArgument,
                "give either content or file. An empty content makes an empty file."
            ),
        };
        let mode = if self.append {
            WriteMode::Append
        } else {
            WriteMode::Overwrite
        };
        plan_write(&call, target, mode, content).await
    }
}

impl Attachment {
    async fn prepare_save(self, call: Call, target: CheckedPath) -> Result<Action> {
        // The rest of the address is a credential. One that is malformed fails in the download.
        let url = Url::parse(&self.download_url).ok();
        let host = url.as_ref().and_then(Url::host_str).unwrap_or_default();
        let summary = format!("{} (an attachment from {host})", target.path().display());
        let destination = Destination::plan(&call, target).await?;
        let mut effects = destination.effects.clone();
        effects.push(Effect::FetchAttachment);
        Ok(Action::new(summary, effects, async move |permit| {
            let download = web::download_attachment(
                &self.download_url,
                &call.app.home().state,
                &call.scope,
                call.work_time(),
                &permit,
            )
            .await?;
            destination.save(&call, download, permit).await
        }))
    }
}

fn decode_base64(mut text: String) -> Result<Vec<u8>> {
    text.retain(|character| !character.is_ascii_whitespace());
    // The error names a byte of the content, and a failure's first line goes in the audit log.
    STANDARD_PAD_INDIFFERENT.decode(text).map_err(|error| {
        failure!(
            InvalidArgument,
            "content is not base64. Encode it again, or leave base64 unset.\n{error}"
        )
    })
}

/// Replace exact text in a file. old_text must occur once, unless replace_all is set. A miss shows
/// the nearest text.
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
        let target = call.target_path(&self.path)?;
        plan_change(&call, move |plan| {
            let replacement = Replacement {
                old: &self.old_text,
                new: &self.new_text,
                all: self.replace_all,
            };
            let count = plan.replace(&target, &replacement)?;
            Ok(Reply::default()
                .with("replaced", count)
                .at("path", target.path()))
        })
        .await
    }
}

/// Copy, move or delete a file, link or folder, or make a folder. file_undo reverts it.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FileManage {
    action: Operation,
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
enum Operation {
    Copy,
    Move,
    Delete,
    Mkdir,
}

/// The whole new path for `from`, which the caller `named`. A file goes into a `written` path that
/// ends with a slash.
fn destination(
    call: &Call,
    named: &Path,
    from: &CheckedPath,
    written: &str,
) -> Result<CheckedPath> {
    let mut path = call.path(Some(written))?;
    if files::names_folder(written)
        && let Some(name) = named.file_name()
    {
        if !from.is_folder() {
            path.push(name);
        } else if CheckedPath::target(&call.scope, &path)?.is_folder() {
            fail!(
                Conflict,
                "{} is a folder already. To go into it, give {} as `to`. To replace it, leave off \
                 the last slash and set overwrite=true.",
                path.display(),
                path.join(name).display()
            );
        }
    }
    CheckedPath::entry(&call.scope, &path)
}

impl Tool for FileManage {
    const NAME: &'static str = "file_manage";
    const KIND: ToolKind = ToolKind::Undoable;
    const SUBJECT: Option<&'static str> = Some("path");

    async fn prepare(self, call: Call) -> Result<Action> {
        let named = call.required_path(&self.path)?;
        // A link is moved or deleted itself, but copied as what it leads to.
        let path = match self.action {
            Operation::Copy | Operation::Mkdir => CheckedPath::target(&call.scope, &named)?,
            Operation::Move | Operation::Delete => CheckedPath::entry(&call.scope, &named)?,
        };
        let to = match non_empty(self.to.as_deref()) {
            Some(to) => Some(destination(&call, &named, &path, to)?),
            None => None,
        };
        let overwrite = if self.overwrite {
            Overwrite::Allowed
        } else {
            Overwrite::Refused
        };
        plan_change(&call, move |plan| {
            match (self.action, &to) {
                (Operation::Copy, Some(to)) => plan.copy(&path, to, overwrite)?,
                (Operation::Move, Some(to)) => plan.rename(&path, to, overwrite)?,
                (Operation::Delete, None) if self.recursive => plan.delete_all(&path)?,
                (Operation::Delete, None) => plan.delete(&path)?,
                (Operation::Mkdir, None) => plan.make_folder(&path)?,
                _ => fail!(
                    InvalidArgument,
                    "copy and move need `to`, the whole new path; delete and mkdir take none."
                ),
            }
            let changed = to.as_ref().unwrap_or(&path);
            Ok(Reply::default().at("path", changed.path()))
        })
        .await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_audited_line_of_a_base64_failure_tells_nothing_of_the_content() {
        let first_line = |content: &str| {
            let failure = decode_base64(content.to_owned()).unwrap_err();
            failure.message.lines().next().unwrap().to_owned()
        };
        assert_eq!(first_line("ab!d"), first_line("abcde?gh"));
    }
}
