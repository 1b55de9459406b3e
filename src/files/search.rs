//! Searching a tree's contents or names with ripgrep's crates: in parallel, yet in a stable order.

use std::io;
use std::path::{MAIN_SEPARATOR, Path};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use cap_std::fs::OpenOptions;
use grep_matcher::Matcher;
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, Sink, SinkContext, SinkMatch};

use super::checked_path::CheckedPath;
use super::document::{TextFormat, is_utf8_continuation};
use super::handles::{self, FolderCache};
use super::list::describe;
use super::walk::{Walk, WalkEntry, WalkResult};
use crate::failure::{Result, failure};
use crate::gate::Permit;
use crate::text::{self, MIB};

/// Threads take files in batches, since neighbours share a folder.
const BATCH_SIZE: usize = 64;
const MAX_THREADS: usize = 12;
/// How many bytes of a line are shown.
const SHOWN_LINE: usize = 300;
/// A file with a longer line counts as unreadable.
const LINE_LIMIT: u64 = 64 * MIB;

/// What to search for, and how much to show.
pub struct Query<'a> {
    pub text: &'a str,
    pub target: SearchTarget,
    pub is_regex: bool,
    pub ignore_case: bool,
    /// How many lines to show on each side of a match.
    pub context: usize,
    /// The most matches to show. At least 1.
    pub limit: usize,
}

/// Whether a query is for what files hold, or for their names.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SearchTarget {
    Content,
    Names,
}

/// The result of a search.
#[derive(Default)]
pub struct Findings {
    pub lines: Vec<Line>,
    /// There are matches past the limit, or the search ran out of time.
    pub is_cut: bool,
    /// How many files could not be read.
    pub unreadable: usize,
}

/// A line of a search's result: a match, or context for one.
pub struct Line {
    pub text: String,
    pub is_match: bool,
}

/// Searches a folder's tree, or one file.
pub fn search(
    target: &CheckedPath,
    walk: &Walk<'_>,
    query: &Query<'_>,
    permit: &Permit,
) -> Result<Findings> {
    let root = target.path();
    permit.require_read(root)?;
    let matcher = query.compile()?;
    let WalkResult {
        mut entries,
        is_cut,
    } = entries_to_search(target, walk)?;
    // A glob filters files only, so every folder would pass it.
    if query.target == SearchTarget::Content || walk.glob.is_some() {
        entries.retain(|entry| entry.is_file);
    }
    let mut findings = match query.target {
        SearchTarget::Names => search_names(root, &entries, &matcher, query),
        SearchTarget::Content => search_contents(&entries, &matcher, query, walk.deadline),
    };
    findings.cut_to_limit(query);
    findings.is_cut |= is_cut;
    Ok(findings)
}

impl Query<'_> {
    fn compile(&self) -> Result<RegexMatcher> {
        let matcher = RegexMatcherBuilder::new()
            .fixed_strings(!self.is_regex)
            .case_insensitive(self.ignore_case)
            .multi_line(true)
            .crlf(true)
            .line_terminator(Some(b'\n'))
            .build(self.text);
        matcher.map_err(|error| {
            failure!(
                InvalidArgument,
                "the query cannot be used: {error}\n\
                 A match lies within one line; leave regex unset to search for plain text."
            )
        })
    }

    /// One more than the limit, which shows whether there are more.
    fn matches_to_find(&self) -> usize {
        self.limit + 1
    }
}

impl Findings {
    /// Drops the matches past the limit, and their context.
    fn cut_to_limit(&mut self, query: &Query<'_>) {
        let mut matches = (0..self.lines.len()).filter(|index| self.lines[*index].is_match);
        let last_kept = matches.nth(query.limit - 1);
        let first_extra = matches.next();
        if let (Some(last_kept), Some(first_extra)) = (last_kept, first_extra) {
            self.lines
                .truncate(first_extra.min(last_kept + 1 + query.context));
            self.is_cut = true;
        }
    }
}

fn entries_to_search(target: &CheckedPath, walk: &Walk<'_>) -> Result<WalkResult> {
    if target.is_folder() {
        return walk.run(target.path());
    }
    let file = WalkEntry {
        path: target.path().to_owned(),
        depth: 0,
        is_file: true,
    };
    Ok(WalkResult {
        entries: vec![file],
        is_cut: false,
    })
}

fn search_names(
    root: &Path,
    entries: &[WalkEntry],
    matcher: &RegexMatcher,
    query: &Query<'_>,
) -> Findings {
    let is_match = |entry: &&WalkEntry| {
        let name = name_to_match(root, &entry.path, query);
        matcher.is_match(name.as_bytes()).unwrap_or(false)
    };
    let mut folders = FolderCache::default();
    let to_line = |entry: &WalkEntry| {
        let (folder, name) = folders.parent(&entry.path).ok()?;
        let metadata = folder.symlink_metadata(name).ok()?;
        Some(Line {
            text: describe(folder, name, &entry.path, &metadata),
            is_match: true,
        })
    };
    let lines = entries.iter().filter(is_match).filter_map(to_line);
    Findings {
        lines: lines.take(query.matches_to_find()).collect(),
        ..Findings::default()
    }
}

/// A query with no slash is for the last name alone, or a matching folder would bring all it holds.
fn name_to_match(root: &Path, path: &Path, query: &Query<'_>) -> String {
    let name = match path.strip_prefix(root) {
        Ok(relative) if query.text.contains('/') => relative.as_os_str(),
        _ => path.file_name().unwrap_or_default(),
    };
    // A query is written with slashes on every system.
    name.to_string_lossy().replace(MAIN_SEPARATOR, "/")
}

/// Batches are taken in order and always finished, so what is found is a true start of the whole.
fn search_contents(
    files: &[WalkEntry],
    matcher: &RegexMatcher,
    query: &Query<'_>,
    deadline: Instant,
) -> Findings {
    let search = ContentSearch {
        files,
        matcher,
        query,
        deadline,
        next_batch: AtomicUsize::new(0),
        matches: AtomicUsize::new(0),
    };
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let threads = cores.min(MAX_THREADS).min(files.len().div_ceil(BATCH_SIZE));
    let mut batches = std::thread::scope(|scope| {
        let others: Vec<_> = (1..threads)
            .map(|_| scope.spawn(|| search.work()))
            .collect();
        let mut batches = search.work();
        for thread in others {
            match thread.join() {
                Ok(theirs) => batches.extend(theirs),
                Err(panic) => std::panic::resume_unwind(panic),
            }
        }
        batches
    });

    batches.sort_unstable_by_key(|batch| batch.index);
    let mut all = Findings::default();
    for Batch { findings, .. } in batches {
        all.lines.extend(findings.lines);
        all.is_cut |= findings.is_cut;
        all.unreadable += findings.unreadable;
    }
    all
}

/// What the threads of one search share.
struct ContentSearch<'a> {
    files: &'a [WalkEntry],
    matcher: &'a RegexMatcher,
    query: &'a Query<'a>,
    deadline: Instant,
    next_batch: AtomicUsize,
    /// How many matches the finished batches hold.
    matches: AtomicUsize,
}

struct Batch {
    index: usize,
    findings: Findings,
}

impl ContentSearch<'_> {
    /// One thread's part: it takes batches until enough has been found, or none is left.
    fn work(&self) -> Vec<Batch> {
        let mut searcher = SearcherBuilder::new()
            .binary_detection(BinaryDetection::quit(0))
            .before_context(self.query.context)
            .after_context(self.query.context)
            .heap_limit(Some(LINE_LIMIT as usize))
            .build();
        // Threads that shared a matcher would contend for its cache.
        let matcher = self.matcher.clone();
        let mut folders = FolderCache::default();
        let mut batches = Vec::new();
        while self.matches.load(Ordering::Relaxed) < self.query.matches_to_find() {
            let index = self.next_batch.fetch_add(1, Ordering::Relaxed);
            let Some(files) = self.files.chunks(BATCH_SIZE).nth(index) else {
                break;
            };
            let findings = self.search_batch(files, &mut searcher, &matcher, &mut folders);
            batches.push(Batch { index, findings });
        }
        batches
    }

    fn search_batch(
        &self,
        files: &[WalkEntry],
        searcher: &mut Searcher,
        matcher: &RegexMatcher,
        folders: &mut FolderCache,
    ) -> Findings {
        let mut findings = Findings::default();
        let mut wanted = self.query.matches_to_find();
        for entry in files {
            findings.is_cut = Instant::now() > self.deadline;
            if wanted == 0 || findings.is_cut {
                break;
            }
            let collector = Collector {
                matcher,
                path: &entry.path,
                lines: &mut findings.lines,
                wanted: &mut wanted,
            };
            if collector.search(searcher, folders).is_err() {
                findings.unreadable += 1;
            }
        }
        let found = self.query.matches_to_find() - wanted;
        self.matches.fetch_add(found, Ordering::Relaxed);
        findings
    }
}

/// Turns the matches in one file into lines of the result.
struct Collector<'a> {
    matcher: &'a RegexMatcher,
    path: &'a Path,
    lines: &'a mut Vec<Line>,
    /// How many more matches are wanted.
    wanted: &'a mut usize,
}

impl Collector<'_> {
    fn search(self, searcher: &mut Searcher, folders: &mut FolderCache) -> io::Result<()> {
        let (folder, name) = folders.parent(self.path)?;
        let file = handles::file_in(folder, name, OpenOptions::new().read(true))?;
        let matcher = self.matcher;
        searcher.search_file(matcher, &file, self)
    }
}

impl Sink for Collector<'_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, found: &SinkMatch<'_>) -> io::Result<bool> {
        let focus = match self.matcher.find(found.bytes()) {
            Ok(Some(first)) => first.start(),
            _ => 0,
        };
        let path = text::one_line(&self.path.to_string_lossy());
        let number = found.line_number().unwrap_or_default();
        self.lines.push(Line {
            text: format!("{path}:{number}:{}", excerpt(found.bytes(), focus)),
            is_match: true,
        });
        *self.wanted -= 1;
        Ok(*self.wanted > 0)
    }

    /// A line of context has no path, which would often be longer than its text.
    fn context(&mut self, _: &Searcher, context: &SinkContext<'_>) -> io::Result<bool> {
        let number = context.line_number().unwrap_or_default();
        self.lines.push(Line {
            text: format!("{number}-{}", excerpt(context.bytes(), 0)),
            is_match: false,
        });
        Ok(true)
    }
}

/// A line as text. Of a long one, only the part round the byte at `focus`.
fn excerpt(line: &[u8], focus: usize) -> String {
    let earliest = if line.len() > SHOWN_LINE {
        focus.saturating_sub(SHOWN_LINE / 3)
    } else {
        0
    };
    let start = (earliest..focus)
        .find(|index| !is_utf8_continuation(line[*index]))
        .unwrap_or(earliest);
    let end = line.len().min(start + 2 * SHOWN_LINE);
    let part = line[start..end].trim_ascii_end();
    let format = TextFormat::detect(part).unwrap_or_else(TextFormat::plain);
    let (decoded, _, _) = format.encoding.decode(part);
    let ellipsis = if start > 0 { "…" } else { "" };
    format!("{ellipsis}{}", text::clip(&decoded, SHOWN_LINE))
}
