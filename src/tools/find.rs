//! `file_list` and `file_search`.

use std::time::Instant;

use schemars::JsonSchema;
use serde::Deserialize;

use super::paging::{budget, fit_lines};
use super::{Action, Call, Tool, ToolKind};
use crate::failure::{Result, fail, failure};
use crate::files::{self, CheckedPath, Query, SearchTarget, Walk};
use crate::gate::{Effect, Permit};
use crate::reply::Reply;

const MAX_LIMIT: usize = 5000;
const MAX_CONTEXT: usize = 20;
const NOTE_ROOM: usize = 140;

/// List a folder with sizes and times, leaving out what git ignores. For a file or link, gives its metadata.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FileList {
    path: Option<String>,
    /// Default 1
    depth: Option<usize>,
    /// Entries; default 200
    limit: Option<usize>,
    #[serde(default)]
    include_ignored: bool,
    max_bytes: Option<usize>,
}

impl Tool for FileList {
    const NAME: &'static str = "file_list";
    const KIND: ToolKind = ToolKind::Reads;
    const SUBJECT: Option<&'static str> = Some("path");

    async fn prepare(self, call: Call) -> Result<Action> {
        let path = call.path(self.path.as_deref())?;
        // A trailing separator asks for what is inside a link to a folder.
        let link = CheckedPath::entry(&call.scope, &path)
            .ok()
            .filter(CheckedPath::is_link);
        let link = link.filter(|_| {
            !self
                .path
                .as_deref()
                .is_some_and(|path| path.ends_with(std::path::is_separator))
        });
        let place = link.map_or_else(|| CheckedPath::existing(&call.scope, &path), Ok)?;
        Ok(walking(
            call,
            place.path().display().to_string(),
            place,
            move |place, walk, permit| {
                let walk = Walk {
                    depth: Some(self.depth.unwrap_or(1).max(1)),
                    include_ignored: self.include_ignored,
                    ..walk
                };
                let listing = files::list(
                    place,
                    &walk,
                    self.limit.unwrap_or(200).clamp(1, MAX_LIMIT),
                    permit,
                )?;
                let (mut body, shown) = fit_lines(
                    listing.lines.iter().map(String::as_str),
                    budget(self.max_bytes).saturating_sub(NOTE_ROOM),
                );
                let is_cut = listing.is_cut || shown < listing.lines.len();
                if is_cut {
                    body += &format!(
                        "[… {shown} of {} entries are shown; raise limit or max_bytes, lower depth or list a subfolder …]",
                        listing.total
                    );
                } else if place.is_link() {
                    body += "[To list a folder through a link, end the path with a slash.]";
                }
                Ok(Reply::new(body).with("entries", shown).flag("more", is_cut))
            },
        ))
    }
}

/// Search file contents or names, leaving out what git ignores. Gives path:line:text; more=true means it was cut.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FileSearch {
    /// Plain text unless regex is set
    query: String,
    path: Option<String>,
    mode: Option<Mode>,
    #[serde(default)]
    regex: bool,
    #[serde(default)]
    ignore_case: bool,
    /// Such as *.rs, or !*.lock to leave out
    glob: Option<String>,
    /// Lines each side
    context: Option<usize>,
    /// Matches; default 100
    limit: Option<usize>,
    #[serde(default)]
    include_ignored: bool,
    max_bytes: Option<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Mode {
    Content,
    Names,
}

impl Tool for FileSearch {
    const NAME: &'static str = "file_search";
    const KIND: ToolKind = ToolKind::Reads;
    const SUBJECT: Option<&'static str> = Some("query");

    async fn prepare(self, call: Call) -> Result<Action> {
        let target = if self.mode == Some(Mode::Names) {
            SearchTarget::Names
        } else {
            SearchTarget::Content
        };
        if self.query.is_empty() && target == SearchTarget::Content {
            fail!(
                InvalidArgument,
                "query is empty. Give the text to find, or use mode=\"names\" with a glob to list files."
            );
        }
        let place = CheckedPath::existing(&call.scope, &call.path(self.path.as_deref())?)?;
        Ok(walking(
            call,
            format!("{:?} in {}", self.query, place.path().display()),
            place,
            move |place, walk, permit| {
                let walk = Walk {
                    glob: self.glob.as_deref().filter(|glob| !glob.is_empty()),
                    include_ignored: self.include_ignored,
                    ..walk
                };
                let (context, limit) = (
                    self.context.unwrap_or(0).min(MAX_CONTEXT),
                    self.limit.unwrap_or(100).clamp(1, MAX_LIMIT),
                );
                let query = Query {
                    text: &self.query,
                    target,
                    is_regex: self.regex,
                    ignore_case: self.ignore_case,
                    context,
                    limit,
                };
                let findings = files::search(place, &walk, &query, permit)?;
                let (mut body, shown) = fit_lines(
                    findings.lines.iter().map(|line| line.text.as_str()),
                    budget(self.max_bytes).saturating_sub(NOTE_ROOM),
                );
                let is_cut = findings.is_cut || shown < findings.lines.len();
                if is_cut {
                    body += "[… the search stopped here; raise limit or max_bytes, or narrow it with path or glob …]\n";
                } else if shown == 0 {
                    let is_like_pattern = !self.regex && self.query.contains(['*', '|', '\\', '^']);
                    body += if is_like_pattern {
                        "No match. The query was taken as plain text; see regex and glob.\n"
                    } else {
                        "No match.\n"
                    };
                }
                if findings.unreadable > 0 {
                    body += &format!("[{} files could not be read]", findings.unreadable);
                }
                let matches = findings.lines[..shown]
                    .iter()
                    .filter(|line| line.is_match)
                    .count();
                Ok(Reply::new(body)
                    .with("matches", matches)
                    .flag("more", is_cut))
            },
        ))
    }
}

fn walking(
    call: Call,
    summary: String,
    place: CheckedPath,
    look: impl FnOnce(&CheckedPath, Walk<'_>, &Permit) -> Result<Reply> + Send + 'static,
) -> Action {
    let path = place.path().to_owned();
    Action::new(
        summary,
        vec![Effect::Read(path.clone())],
        async move |permit| {
            let time = call.work_time();
            let work = crate::blocking::blocking(move || {
                let walk = Walk {
                    scope: &call.scope,
                    depth: None,
                    glob: None,
                    include_ignored: false,
                    deadline: Instant::now() + time.mul_f32(0.9),
                };
                look(&place, walk, &permit)
            });
            // The walk minds its own deadline, but cannot while a dead network mount holds it.
            let late = |_| {
                failure!(
                    Timeout,
                    "{} did not answer within {} s. Choose a folder inside it.",
                    path.display(),
                    time.as_secs()
                )
            };
            Ok(tokio::time::timeout(time, work)
                .await
                .map_err(late)??
                .at("path", &path))
        },
    )
}
