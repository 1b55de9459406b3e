//! Searching a tree's contents or names with ripgrep's crates: in parallel, yet in a stable order.

use std::path::{MAIN_SEPARATOR, Path};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use grep_matcher::Matcher;
use grep_regex::{RegexMatcher, RegexMatcherBuilder};

use super::checked_path::CheckedPath;
use super::globs::with_braces;
use super::handles::{self, FolderCache};
use super::list::describe;
use super::search_file::{FileSearcher, Searched};
use super::walk::{EntryKind, SkipReason, Skipped, Walk, WalkEntry, WalkResult};
use crate::failure::{Result, failure};
use crate::gate::Permit;

/// Threads take files in batches, since neighbours share a folder.
const BATCH_SIZE: usize = 64;
const MAX_THREADS: usize = 12;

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
    /// How many entries there were to search.
    pub candidates: usize,
    pub skipped: Vec<Skipped>,
    /// How many files were searched in a legacy encoding, which can only be guessed.
    pub guessed: usize,
}

/// A line of a search's result.
pub struct Line {
    pub text: String,
    pub kind: LineKind,
}

/// What a line of a search's result shows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LineKind {
    Match,
    Context,
    /// The name of a file whose first line in the result is context.
    Heading,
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
    let mut found = entries_to_search(target, walk);
    let is_for_content = query.target == SearchTarget::Content;
    for entry in &found.entries {
        let reason = match entry.kind {
            EntryKind::Link => SkipReason::Link,
            EntryKind::Special if is_for_content => SkipReason::Special,
            _ => continue,
        };
        let path = entry.path.clone();
        found.skipped.push(Skipped { path, reason });
    }
    found.entries.retain(|entry| match entry.kind {
        EntryKind::File => true,
        // A glob filters files only, so every folder would pass it.
        EntryKind::Folder => !is_for_content && walk.glob.is_none(),
        EntryKind::Link | EntryKind::Special => !is_for_content,
    });
    let mut findings = match query.target {
        SearchTarget::Names => search_names(root, &found.entries, &matcher, walk, query),
        SearchTarget::Content => search_contents(&found.entries, &matcher, walk, query),
    };
    findings.cut_to_limit(query);
    findings.is_cut |= found.is_cut;
    findings.candidates = found.entries.len();
    findings.skipped.append(&mut found.skipped);
    Ok(findings)
}

impl Query<'_> {
    /// Whether this is for names, and written as `*.spec.ts` is.
    pub fn is_wildcard(&self) -> bool {
        self.target == SearchTarget::Names && !self.is_regex && self.text.contains('*')
    }

    fn compile(&self) -> Result<RegexMatcher> {
        let pattern = if self.is_wildcard() {
            wildcard_regex(self.text)
        } else {
            self.text.to_owned()
        };
        let matcher = RegexMatcherBuilder::new()
            .fixed_strings(!self.is_regex && !self.is_wildcard())
            .case_insensitive(self.ignore_case)
            .multi_line(true)
            .crlf(true)
            .line_terminator(Some(b'\n'))
            .build(&pattern);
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

/// A regex for the paths whose last names match `wildcard`.
fn wildcard_regex(wildcard: &str) -> String {
    let mut pattern = regex::escape(&with_braces(wildcard.trim_start_matches("./")));
    if pattern.contains('{') && pattern.matches('{').count() == pattern.matches('}').count() {
        pattern = pattern
            .replace(r"\{", "(?:")
            .replace(r"\}", ")")
            .replace(',', "|");
    }
    let pattern = pattern
        .replace(r"\*\*/", "(?:.*/)?")
        .replace(r"\*\*", ".*")
        .replace(r"\*", "[^/]*")
        .replace(r"\?", "[^/]");
    format!("(?:^|/)(?:{pattern})$")
}

impl Findings {
    /// Drops the matches past the limit, and their context.
    fn cut_to_limit(&mut self, query: &Query<'_>) {
        let is_match = |index: &usize| self.lines[*index].kind == LineKind::Match;
        let mut matches = (0..self.lines.len()).filter(is_match);
        let last_kept = matches.nth(query.limit - 1);
        let first_extra = matches.next();
        if let (Some(last_kept), Some(_)) = (last_kept, first_extra) {
            let following = self.lines[last_kept + 1..].iter().take(query.context);
            let context = following.take_while(|line| line.kind == LineKind::Context);
            let length = last_kept + 1 + context.count();
            self.lines.truncate(length);
            self.is_cut = true;
        }
    }
}

fn entries_to_search(target: &CheckedPath, walk: &Walk<'_>) -> WalkResult {
    if target.is_folder() {
        return walk.run(target.path());
    }
    // Merely opening a device can have effects.
    let kind = match handles::metadata(target.path()) {
        Ok(Some(metadata)) if !metadata.is_file() && !metadata.is_dir() => EntryKind::Special,
        _ => EntryKind::File,
    };
    let file = WalkEntry {
        path: target.path().to_owned(),
        depth: 0,
        kind,
    };
    WalkResult {
        entries: vec![file],
        ..WalkResult::default()
    }
}

fn search_names(
    root: &Path,
    entries: &[WalkEntry],
    matcher: &RegexMatcher,
    walk: &Walk<'_>,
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
            text: describe(folder, name, &walk.scope.shown(&entry.path), &metadata),
            kind: LineKind::Match,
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
    walk: &Walk<'_>,
    query: &Query<'_>,
) -> Findings {
    let search = ContentSearch {
        files,
        matcher,
        query,
        walk,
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
        all.skipped.extend(findings.skipped);
        all.guessed += findings.guessed;
    }
    all
}

/// What the threads of one search share.
struct ContentSearch<'a> {
    files: &'a [WalkEntry],
    matcher: &'a RegexMatcher,
    query: &'a Query<'a>,
    walk: &'a Walk<'a>,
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
        let mut searcher = FileSearcher::new(self.walk.scope, self.query, self.matcher.clone());
        let mut batches = Vec::new();
        while self.matches.load(Ordering::Relaxed) < self.query.matches_to_find() {
            let index = self.next_batch.fetch_add(1, Ordering::Relaxed);
            let Some(files) = self.files.chunks(BATCH_SIZE).nth(index) else {
                break;
            };
            let findings = self.search_batch(files, &mut searcher);
            batches.push(Batch { index, findings });
        }
        batches
    }

    fn search_batch(&self, files: &[WalkEntry], searcher: &mut FileSearcher<'_>) -> Findings {
        let mut findings = Findings::default();
        let mut wanted = self.query.matches_to_find();
        for entry in files {
            findings.is_cut = Instant::now() > self.walk.deadline;
            if wanted == 0 || findings.is_cut {
                break;
            }
            let reason = match searcher.search(&entry.path, &mut findings.lines, &mut wanted) {
                Ok(Searched::Plainly) => continue,
                Ok(Searched::InGuessedEncoding) => {
                    findings.guessed += 1;
                    continue;
                }
                Ok(Searched::Binary) => SkipReason::Binary,
                Err(_) => SkipReason::Unreadable,
            };
            let path = entry.path.clone();
            findings.skipped.push(Skipped { path, reason });
        }
        let found = self.query.matches_to_find() - wanted;
        self.matches.fetch_add(found, Ordering::Relaxed);
        findings
    }
}
