//! Searching a tree's contents or names with ripgrep's crates: in parallel, yet in a stable order.

use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use cap_std::fs::OpenOptions;
use grep_matcher::Matcher;
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, Sink, SinkContext, SinkMatch};

use super::document::TextFormat;
use super::handles::{self, LastFolder};
use super::walk::WalkEntry;
use super::{CheckedPath, Walk, list};
use crate::failure::{Result, failure};
use crate::gate::Permit;
use crate::text::{self, MIB};

/// Threads take files in runs, since neighbours share a folder.
const RUN: usize = 64;
const SHOWN_LINE: usize = 300;
const LINE_LIMIT: u64 = 64 * MIB;

pub struct Query<'a> {
    pub text: &'a str,
    pub target: SearchTarget,
    pub is_regex: bool,
    pub ignore_case: bool,
    pub context: usize,
    pub limit: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SearchTarget {
    Content,
    Names,
}

#[derive(Default)]
pub struct Findings {
    pub lines: Vec<Line>,
    /// There are matches past the limit, or the search ran out of time.
    pub is_cut: bool,
    pub unreadable: usize,
}

pub struct Line {
    pub text: String,
    pub is_match: bool,
}

pub fn search(
    place: &CheckedPath,
    walk: &Walk<'_>,
    query: &Query<'_>,
    permit: &Permit,
) -> Result<Findings> {
    permit.require_read(place.path())?;
    let matcher = RegexMatcherBuilder::new()
        .fixed_strings(!query.is_regex)
        .case_insensitive(query.ignore_case)
        .multi_line(true)
        .crlf(true)
        .line_terminator(Some(b'\n'))
        .build(query.text)
        .map_err(|error| failure!(InvalidArgument, "the query cannot be used: {error}\nA match lies within one line; leave regex unset to search for plain text."))?;
    let root = place.path();
    let alone = || {
        (
            vec![WalkEntry {
                path: root.to_owned(),
                depth: 0,
                is_file: true,
            }],
            false,
        )
    };
    let (mut entries, is_cut) = if place.is_folder() {
        walk.run(root)?
    } else {
        alone()
    };
    let mut findings = match query.target {
        SearchTarget::Names => search_names(root, &entries, &matcher, walk, query),
        SearchTarget::Content => {
            entries.retain(|entry| entry.is_file);
            search_contents(&entries, &matcher, walk.deadline, query)
        }
    };
    let mut matches = findings
        .lines
        .iter()
        .enumerate()
        .filter(|(_, line)| line.is_match)
        .map(|(index, _)| index);
    if let Some((last, first_extra)) = matches.nth(query.limit - 1).zip(matches.next()) {
        findings
            .lines
            .truncate(first_extra.min(last + 1 + query.context));
        findings.is_cut = true;
    }
    findings.is_cut |= is_cut;
    Ok(findings)
}

fn search_names(
    root: &Path,
    entries: &[WalkEntry],
    matcher: &RegexMatcher,
    walk: &Walk<'_>,
    query: &Query<'_>,
) -> Findings {
    let mut last = LastFolder::default();
    // A query with no slash is for the name alone, or a matching folder would bring all that it holds.
    let is_match = |entry: &&WalkEntry| {
        let relative = entry
            .path
            .strip_prefix(root)
            .ok()
            .filter(|_| query.text.contains('/'))
            .map(Path::as_os_str);
        let subject = relative.or(entry.path.file_name()).unwrap_or_default();
        // A query is written with slashes on every system.
        let subject = subject
            .to_string_lossy()
            .replace(std::path::MAIN_SEPARATOR, "/");
        (entry.is_file || walk.glob.is_none())
            && matcher.is_match(subject.as_bytes()).unwrap_or(false)
    };
    let describe = |entry: &WalkEntry| {
        let (folder, name) = last.parent(&entry.path).ok()?;
        Some(Line {
            text: list::describe(
                folder,
                name,
                &entry.path,
                &folder.symlink_metadata(name).ok()?,
            ),
            is_match: true,
        })
    };
    Findings {
        lines: entries
            .iter()
            .filter(is_match)
            .filter_map(describe)
            .take(query.limit + 1)
            .collect(),
        ..Findings::default()
    }
}

/// Runs are taken in order and always finished, so what is found is a true start of the whole result.
fn search_contents(
    files: &[WalkEntry],
    matcher: &RegexMatcher,
    deadline: Instant,
    query: &Query<'_>,
) -> Findings {
    let (next_run, matches) = (AtomicUsize::new(0), AtomicUsize::new(0));
    let work = || {
        let mut searcher = SearcherBuilder::new()
            .binary_detection(BinaryDetection::quit(0))
            .before_context(query.context)
            .after_context(query.context)
            .heap_limit(Some(LINE_LIMIT as usize))
            .build();
        let (matcher, mut last, mut done) = (matcher.clone(), LastFolder::default(), Vec::new());
        while matches.load(Ordering::Relaxed) <= query.limit {
            let index = next_run.fetch_add(1, Ordering::Relaxed);
            let Some(run) = files.chunks(RUN).nth(index) else {
                break;
            };
            let mut sink = Collector {
                matcher: &matcher,
                path: Path::new(""),
                findings: Findings::default(),
                room: query.limit + 1,
            };
            for entry in run {
                sink.findings.is_cut = Instant::now() > deadline;
                if sink.room == 0 || sink.findings.is_cut {
                    break;
                }
                sink.path = &entry.path;
                let file = last.parent(&entry.path).and_then(|(folder, name)| {
                    handles::file_in(folder, name, OpenOptions::new().read(true))
                });
                let searched =
                    file.and_then(|file| searcher.search_file(&matcher, &file, &mut sink));
                sink.findings.unreadable += usize::from(searched.is_err());
            }
            matches.fetch_add(query.limit + 1 - sink.room, Ordering::Relaxed);
            done.push((index, sink.findings));
        }
        done
    };
    let threads = std::thread::available_parallelism()
        .map_or(1, usize::from)
        .min(12)
        .min(files.len().div_ceil(RUN));
    let mut runs: Vec<(usize, Findings)> = std::thread::scope(|scope| {
        let helpers: Vec<_> = (1..threads).map(|_| scope.spawn(work)).collect();
        let own = work();
        let joined = helpers.into_iter().flat_map(|helper| {
            helper
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        });
        joined.chain(own).collect()
    });
    runs.sort_unstable_by_key(|(index, _)| *index);
    runs.into_iter()
        .fold(Findings::default(), |mut all, (_, run)| {
            all.lines.extend(run.lines);
            Findings {
                lines: all.lines,
                is_cut: all.is_cut || run.is_cut,
                unreadable: all.unreadable + run.unreadable,
            }
        })
}

struct Collector<'a> {
    matcher: &'a RegexMatcher,
    path: &'a Path,
    findings: Findings,
    /// How many more matches are wanted.
    room: usize,
}

impl Collector<'_> {
    /// A long line is shown round `focus`.
    fn push(&mut self, is_match: bool, number: Option<u64>, bytes: &[u8], focus: usize) {
        let near = if bytes.len() > SHOWN_LINE {
            focus.saturating_sub(SHOWN_LINE / 3)
        } else {
            0
        };
        let start = (near..focus)
            .find(|index| bytes[*index] & 0xc0 != 0x80)
            .unwrap_or(near);
        let part = bytes[start..bytes.len().min(start + 2 * SHOWN_LINE)].trim_ascii_end();
        let decoded = TextFormat::of(part)
            .map_or(encoding_rs::UTF_8, |form| form.encoding)
            .decode(part)
            .0;
        let number = number.unwrap_or_default();
        // On each line of context, the path would often be longer than the text.
        let place = match is_match {
            true => format!("{}:{number}:", text::one_line(&self.path.to_string_lossy())),
            false => format!("{number}-"),
        };
        let text = format!(
            "{place}{}{}",
            if start > 0 { "…" } else { "" },
            text::clip(&decoded, SHOWN_LINE)
        );
        self.findings.lines.push(Line { text, is_match });
    }
}

impl Sink for Collector<'_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, found: &SinkMatch<'_>) -> io::Result<bool> {
        let focus = self
            .matcher
            .find(found.bytes())
            .ok()
            .flatten()
            .map_or(0, |first| first.start());
        self.push(true, found.line_number(), found.bytes(), focus);
        self.room -= 1;
        Ok(self.room > 0)
    }

    fn context(&mut self, _: &Searcher, context: &SinkContext<'_>) -> io::Result<bool> {
        self.push(false, context.line_number(), context.bytes(), 0);
        Ok(true)
    }
}
