//! Searching one file, in whatever encoding it has, and turning its matches into lines.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek};
use std::path::Path;

use cap_std::fs::OpenOptions;
use encoding_rs::{Encoding, UTF_8};
use grep_matcher::Matcher;
use grep_regex::RegexMatcher;
use grep_searcher::{Searcher, SearcherBuilder, Sink, SinkContext, SinkMatch};

use super::document::{TextFormat, is_utf8_continuation};
use super::encoding;
use super::handles::{self, FolderCache};
use super::search::{Line, LineKind, Query};
use crate::gate::Scope;
use crate::text::{self, MIB};

/// How many bytes of a line are shown.
const SHOWN_LINE: usize = 300;
/// A file with a longer line counts as unreadable.
const LINE_LIMIT: u64 = 64 * MIB;
/// A file up to this size is searched in memory.
const START_SIZE: usize = 64 * 1024;
/// As for a read, a NUL this near the start means a binary file.
const BINARY_SAMPLE: usize = 8000;
/// The mark of UTF-32, which starts like that of UTF-16.
const UTF_32_MARK: &[u8] = b"\xff\xfe\0\0";

/// What one thread needs to search file after file.
pub struct FileSearcher<'a> {
    scope: &'a Scope,
    query: &'a Query<'a>,
    /// Threads that shared a matcher would contend for its cache.
    matcher: RegexMatcher,
    searcher: Searcher,
    folders: FolderCache,
    start: Vec<u8>,
}

/// How a file was searched.
pub enum Searched {
    Plainly,
    InGuessedEncoding,
    /// Not at all.
    Binary,
}

impl<'a> FileSearcher<'a> {
    pub fn new(scope: &'a Scope, query: &'a Query<'a>, matcher: RegexMatcher) -> Self {
        Self {
            scope,
            query,
            matcher,
            searcher: searcher_builder(query).build(),
            folders: FolderCache::default(),
            start: Vec::with_capacity(START_SIZE),
        }
    }

    /// Adds up to `wanted` matches to `lines`, and counts `wanted` down.
    pub fn search(
        &mut self,
        path: &Path,
        lines: &mut Vec<Line>,
        wanted: &mut usize,
    ) -> io::Result<Searched> {
        let (folder, name) = self.folders.parent(path)?;
        let file = handles::file_in(folder, name, OpenOptions::new().read(true))?;
        self.start.clear();
        let mut limited = (&file).take(START_SIZE as u64);
        limited.read_to_end(&mut self.start)?;
        if is_binary(&self.start) {
            return Ok(Searched::Binary);
        }

        let legacy = self.legacy_encoding(&file)?;
        let mut decoding;
        let searcher = match legacy {
            Some(encoding) => {
                let encoding = grep_searcher::Encoding::new(encoding.name())
                    .map_err(|error| io::Error::other(error.to_string()))?;
                decoding = searcher_builder(self.query)
                    .encoding(Some(encoding))
                    .build();
                &mut decoding
            }
            None => &mut self.searcher,
        };
        let collector = Collector {
            scope: self.scope,
            matcher: &self.matcher,
            path,
            is_path_shown: false,
            lines,
            wanted,
        };
        if self.start.len() < START_SIZE {
            searcher.search_slice(&self.matcher, &self.start, collector)?;
        } else {
            (&file).rewind()?;
            searcher.search_file(&self.matcher, &file, collector)?;
        }
        Ok(match legacy {
            Some(_) => Searched::InGuessedEncoding,
            None => Searched::Plainly,
        })
    }

    /// The encoding to decode `file` from, if it is a legacy one and that matters to the query.
    fn legacy_encoding(&self, mut file: &File) -> io::Result<Option<&'static Encoding>> {
        let is_ascii = self.query.text.is_ascii();
        // The searcher itself follows a byte order mark.
        if (is_ascii && !self.query.is_regex) || Encoding::for_bom(&self.start).is_some() {
            return Ok(None);
        }
        let is_whole = self.start.len() < START_SIZE;
        // The last character of a file's start may be cut in two.
        let is_utf8_so_far = Encoding::utf8_valid_up_to(&self.start) + 4 > self.start.len();
        let guessed = if is_whole {
            TextFormat::detect(&self.start).map(|format| format.encoding)
        } else if is_ascii && is_utf8_so_far {
            None
        } else {
            file.rewind()?;
            encoding::guess(BufReader::new(file))?
        };
        Ok(guessed.filter(|encoding| *encoding != UTF_8))
    }
}

fn searcher_builder(query: &Query<'_>) -> SearcherBuilder {
    let mut builder = SearcherBuilder::new();
    builder
        .before_context(query.context)
        .after_context(query.context)
        .heap_limit(Some(LINE_LIMIT as usize));
    builder
}

fn is_binary(start: &[u8]) -> bool {
    if Encoding::for_bom(start).is_some() {
        return start.starts_with(UTF_32_MARK);
    }
    memchr::memchr(0, &start[..start.len().min(BINARY_SAMPLE)]).is_some()
}

/// Turns the matches in one file into lines of the result.
struct Collector<'a> {
    scope: &'a Scope,
    matcher: &'a RegexMatcher,
    path: &'a Path,
    /// Whether a line of the result has named the file yet.
    is_path_shown: bool,
    lines: &'a mut Vec<Line>,
    /// How many more matches are wanted.
    wanted: &'a mut usize,
}

impl Collector<'_> {
    fn shown_path(&mut self) -> String {
        self.is_path_shown = true;
        text::one_line(&self.scope.shown(self.path).to_string_lossy())
    }
}

impl Sink for Collector<'_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, found: &SinkMatch<'_>) -> io::Result<bool> {
        let focus = match self.matcher.find(found.bytes()) {
            Ok(Some(first)) => first.start(),
            _ => 0,
        };
        let path = self.shown_path();
        let number = found.line_number().unwrap_or_default();
        self.lines.push(Line {
            text: format!("{path}:{number}:{}", excerpt(found.bytes(), focus)),
            kind: LineKind::Match,
        });
        *self.wanted -= 1;
        Ok(*self.wanted > 0)
    }

    /// A line of context has no path, which would often be longer than its text.
    fn context(&mut self, _: &Searcher, context: &SinkContext<'_>) -> io::Result<bool> {
        if !self.is_path_shown {
            let text = format!("{}:", self.shown_path());
            let kind = LineKind::Heading;
            self.lines.push(Line { text, kind });
        }
        let number = context.line_number().unwrap_or_default();
        self.lines.push(Line {
            text: format!("{number}-{}", excerpt(context.bytes(), 0)),
            kind: LineKind::Context,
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
    let shown = text::clip(&decoded, SHOWN_LINE).replace('\0', "␀");
    format!("{ellipsis}{shown}")
}
