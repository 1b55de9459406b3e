//! The tools that walk a folder: `file_list` and `file_search`.

use std::path::{Path, is_separator};
use std::time::Instant;

use schemars::JsonSchema;
use serde::Deserialize;

use super::paging::{budget, fit_lines};
use super::skipped::SkipReport;
use super::values::non_empty;
use super::{Action, Call, Tool, ToolKind};
use crate::blocking::blocking;
use crate::failure::{Result, fail};
use crate::files::{
    self, CheckedPath, Findings, GlobBases, Globs, LineKind, Query, SearchTarget, Walk,
};
use crate::gate::{Effect, Permit};
use crate::reply::Reply;
use crate::text;

const DEFAULT_ENTRIES: usize = 200;
const DEFAULT_MATCHES: usize = 100;
/// The most entries or matches that a call may ask for.
const MAX_LIMIT: usize = 5000;
const MAX_CONTEXT: usize = 20;
/// Room for the note on what was left out.
const NOTE_ROOM: usize = 140;

/// List a folder with sizes and times, leaving out what git ignores. For a file or link, gives its
/// metadata.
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
        let root = self.root(&call)?;
        let summary = call.scope.shown(root.path()).display().to_string();
        Ok(walk_action(
            call,
            summary,
            root,
            move |root, walk, permit| self.list(root, walk, permit),
        ))
    }
}

impl FileList {
    /// A link stands for itself, unless a trailing separator asks for the folder behind it.
    fn root(&self, call: &Call) -> Result<CheckedPath> {
        let written = self.path.as_deref();
        let path = call.path_to_read(written)?;
        let follows_link = written.is_some_and(|written| written.ends_with(is_separator));
        match CheckedPath::readable_entry(&call.scope, &path) {
            Ok(entry) if entry.is_link() && !follows_link => Ok(entry),
            _ => CheckedPath::readable(&call.scope, &path),
        }
    }

    fn list(&self, root: &CheckedPath, walk: Walk<'_>, permit: &Permit) -> Result<Reply> {
        let walk = Walk {
            depth: Some(self.depth.unwrap_or(1).max(1)),
            include_ignored: self.include_ignored,
            ..walk
        };
        let limit = self.limit.unwrap_or(DEFAULT_ENTRIES).clamp(1, MAX_LIMIT);
        let listing = files::list(root, &walk, limit, permit)?;

        let room = budget(self.max_bytes).saturating_sub(NOTE_ROOM);
        let shown = fit_lines(&listing.lines, room);
        let is_cut = listing.is_cut || shown.count < listing.lines.len();
        let mut body = shown.text;
        if is_cut {
            body += &format!(
                "[… {} of {} entries are shown; raise limit or max_bytes, lower depth or list a \
                 subfolder …]",
                shown.count, listing.total
            );
        } else if root.is_link() {
            body += "[To list a folder through a link, end the path with a slash.]";
        }
        let report = SkipReport::new(root.path(), &listing.skipped);
        // A folder whose entries are all left out must not pass for an empty one.
        let notice = if listing.total == 0 {
            report.in_full("Not listed")
        } else {
            report.unreadable()
        };
        Ok(Reply::new(body)
            .with("entries", shown.count)
            .flag("more", is_cut)
            .noting(Vec::from_iter(notice)))
    }
}

/// Search file contents or names, leaving out what git ignores. Gives path:line:text; more=true
/// means it was cut.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FileSearch {
    /// Plain text unless regex is set
    query: String,
    path: Option<String>,
    mode: Option<SearchMode>,
    #[serde(default)]
    regex: bool,
    #[serde(default)]
    ignore_case: bool,
    /// One or more, such as *.{ts,tsx} src/ !*.lock
    glob: Option<String>,
    /// Lines each side
    context: Option<usize>,
    /// Matches; default 100
    limit: Option<usize>,
    #[serde(default)]
    include_ignored: bool,
    max_bytes: Option<usize>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum SearchMode {
    Content,
    Names,
}

impl Tool for FileSearch {
    const NAME: &'static str = "file_search";
    const KIND: ToolKind = ToolKind::Reads;
    const SUBJECT: Option<&'static str> = Some("query");

    async fn prepare(self, call: Call) -> Result<Action> {
        if self.query.is_empty() && self.target() == SearchTarget::Content {
            fail!(
                InvalidArgument,
                "query is empty. Give the text to find, or use mode=\"names\" with a glob to list \
                 files."
            );
        }
        let root = CheckedPath::readable(&call.scope, &call.path_to_read(self.path.as_deref())?)?;
        let shown = call.scope.shown(root.path());
        let summary = format!("{:?} in {}", self.query, shown.display());
        let working_folder = call.chat.folder();
        Ok(walk_action(
            call,
            summary,
            root,
            move |root, walk, permit| self.search(root, &working_folder, walk, permit),
        ))
    }
}

impl FileSearch {
    fn target(&self) -> SearchTarget {
        match self.mode {
            None | Some(SearchMode::Content) => SearchTarget::Content,
            Some(SearchMode::Names) => SearchTarget::Names,
        }
    }

    fn search(
        &self,
        root: &CheckedPath,
        working_folder: &Path,
        walk: Walk<'_>,
        permit: &Permit,
    ) -> Result<Reply> {
        let bases = GlobBases {
            scope: walk.scope,
            root: root.path(),
            working_folder,
        };
        let globs = match non_empty(self.glob.as_deref()) {
            Some(written) => Some(Globs::parse(written, &bases)?),
            None => None,
        };
        let walk = Walk {
            glob: globs.as_ref(),
            include_ignored: self.include_ignored,
            ..walk
        };
        let query = Query {
            text: &self.query,
            target: self.target(),
            is_regex: self.regex,
            ignore_case: self.ignore_case,
            context: self.context.unwrap_or(0).min(MAX_CONTEXT),
            limit: self.limit.unwrap_or(DEFAULT_MATCHES).clamp(1, MAX_LIMIT),
        };
        let findings = files::search(root, &walk, &query, permit)?;

        let room = budget(self.max_bytes).saturating_sub(NOTE_ROOM);
        let shown = fit_lines(findings.lines.iter().map(|line| &line.text), room);
        let is_cut = findings.is_cut || shown.count < findings.lines.len();
        let mut body = shown.text;
        if is_cut {
            body += "[… the search stopped here; raise limit or max_bytes, or narrow it with \
                     path or glob …]\n";
        } else if shown.count == 0 {
            body += &self.no_match_note(&query, &findings);
        }
        let shown_lines = findings.lines[..shown.count].iter();
        let matches = shown_lines
            .filter(|line| line.kind == LineKind::Match)
            .count();
        let report = SkipReport::new(root.path(), &findings.skipped);
        let notice = if findings.lines.is_empty() {
            body.extend(report.in_full("Not searched"));
            None
        } else {
            report.in_brief("Not searched")
        };
        let mut notices = Vec::from_iter(notice);
        let unmatched = globs.as_ref().map(Globs::unmatched).unwrap_or_default();
        if root.is_folder() && findings.candidates > 0 && !unmatched.is_empty() {
            let patterns = text::one_line(&unmatched.join("`, `"));
            notices.push(format!("No file was found for `{patterns}` in the glob."));
        }
        Ok(Reply::new(body)
            .with("matches", matches)
            .flag("more", is_cut)
            .noting(notices))
    }

    fn no_match_note(&self, query: &Query<'_>, findings: &Findings) -> String {
        let mut note = "No match.".to_owned();
        let looks_like_pattern = self.query.contains(['*', '|', '\\', '^']);
        if findings.candidates == 0 && non_empty(self.glob.as_deref()).is_some() {
            note += " The glob leaves no file to search below this path.";
        } else if looks_like_pattern && !self.regex && !query.is_wildcard() {
            note += " The query was taken as plain text; see regex and glob.";
        }
        if findings.guessed > 0 {
            note += &format!(
                " The encoding of {} of the files had to be guessed.",
                findings.guessed
            );
        }
        note + "\n"
    }
}

/// An action that reads below `root`. `read` runs on a thread of its own, and is given a walk that
/// has the call's scope and deadline.
fn walk_action(
    call: Call,
    summary: String,
    root: CheckedPath,
    read: impl FnOnce(&CheckedPath, Walk<'_>, &Permit) -> Result<Reply> + Send + 'static,
) -> Action {
    let path = call.scope.shown(root.path());
    let effects = vec![Effect::Read(root.path().to_owned())];
    Action::new(summary, effects, async move |permit| {
        let timeout = call.work_time();
        let reading = blocking(move || {
            let walk = Walk {
                scope: &call.scope,
                depth: None,
                glob: None,
                include_ignored: false,
                // Early enough to give what it has found before the timeout.
                deadline: Instant::now() + timeout.mul_f32(0.9),
            };
            read(&root, walk, &permit).map_err(|failure| call.respell(failure))
        });
        // The walk minds its own deadline, but cannot while a dead network mount holds it.
        let Ok(result) = tokio::time::timeout(timeout, reading).await else {
            fail!(
                Timeout,
                "{} did not answer within {} s. Choose a folder inside it.",
                path.display(),
                timeout.as_secs()
            );
        };
        Ok(result?.at("path", &path))
    })
}
