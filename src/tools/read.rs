//! `file_read`: a part of a text, a document or an image, raw bytes, or several files at once.

use std::fs::File;
use std::path::Path;

use schemars::JsonSchema;
use serde::Deserialize;

use super::paging::budget;
use super::read_file::{LoadedFile, ReadOptions, picture_reply};
use super::values::non_empty;
use super::{Action, Call, Tool, ToolKind, read_several};
use crate::blocking::blocking;
use crate::failure::{Result, fail};
use crate::files::{self, CheckedPath, Range};
use crate::gate::{Effect, Permit};
use crate::reply::Reply;

/// Read any part of a file of any size, or several files. Text comes without line numbers, an
/// image as an image, PDF and Office files as text.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FileRead {
    path: Option<String>,
    /// In place of path, e.g. ["a.py", "b.py:40-80"]
    paths: Option<Vec<String>>,
    /// From 1; negative counts from the end
    start_line: Option<i64>,
    /// How many
    lines: Option<u64>,
    /// Start at this byte
    offset: Option<u64>,
    /// Only this page of a PDF
    page: Option<usize>,
    /// Also show the page
    #[serde(default)]
    picture: bool,
    /// A notebook's cells, not its JSON
    #[serde(default)]
    cells: bool,
    /// Return the raw bytes
    #[serde(default)]
    base64: bool,
    /// Default 16000, up to 200000
    max_bytes: Option<usize>,
}

impl Tool for FileRead {
    const NAME: &'static str = "file_read";
    const KIND: ToolKind = ToolKind::Reads;
    const SUBJECT: Option<&'static str> = Some("path");

    async fn prepare(self, call: Call) -> Result<Action> {
        let options = self.options()?;
        let paths = self.paths.filter(|paths| !paths.is_empty());
        match (self.path, paths) {
            (Some(path), None) => prepare_one(call, &path, options),
            (path, Some(paths)) if non_empty(path.as_ref()).is_none() => {
                read_several::prepare(call, paths, options)
            }
            (None, None) => fail!(
                InvalidArgument,
                "file_read: missing argument `path`. Correct the call and send it again."
            ),
            _ => fail!(InvalidArgument, "give either path or paths, not both."),
        }
    }
}

impl FileRead {
    fn options(&self) -> Result<ReadOptions> {
        if self.lines == Some(0) {
            fail!(
                InvalidArgument,
                "lines is 0. Give 1 or more, or leave it out to read on to the end."
            );
        }
        if self.page == Some(0) {
            fail!(
                InvalidArgument,
                "page is 0. Pages count from 1; leave it out to read from the start."
            );
        }
        // A value that means the file's start contradicts nothing.
        let has_offset = !matches!(self.offset, None | Some(0));
        let has_start_line = !matches!(self.start_line, None | Some(0 | 1));
        if has_offset && has_start_line {
            fail!(
                InvalidArgument,
                "give either start_line or offset, not both."
            );
        }
        Ok(ReadOptions {
            range: Range {
                start_line: self.start_line,
                lines: self.lines,
                offset: self.offset,
            },
            page: self.page,
            picture: self.picture,
            cells: self.cells,
            base64: self.base64,
            budget: budget(self.max_bytes),
        })
    }
}

fn prepare_one(call: Call, written: &str, options: ReadOptions) -> Result<Action> {
    let (target, range) = read_several::find(&call, written, options.range)?;
    let options = ReadOptions { range, ..options };
    let summary = call.scope.shown(target.path()).display().to_string();
    let effects = vec![Effect::Read(target.path().to_owned())];
    Ok(Action::new(summary, effects, async move |permit| {
        let result = read_one(&call, target, options, permit).await;
        result.map_err(|failure| call.respell(failure))
    }))
}

async fn read_one(
    call: &Call,
    target: CheckedPath,
    options: ReadOptions,
    permit: Permit,
) -> Result<Reply> {
    let mut file = LoadedFile::load(call, &target, options, &permit, call.work_time()).await?;
    let reply = if file.is_quick() {
        file.reply(options.budget)?
    } else {
        blocking(move || file.reply(options.budget)).await?
    };
    Ok(reply.at("path", &call.scope.shown(target.path())))
}

/// An image file as a result, scaled down if it is too large to send.
pub async fn image_reply(file: File, path: &Path) -> Result<Reply> {
    Ok(picture_reply(files::scale_image(file, path).await?))
}
