//! Turning the chunks of an update into edits of a document. It does no I/O.

use std::ops::Range;
use std::path::Path;

use super::locate::{COUNTED_MATCHES, Finder, Found, Strictness};
use super::parse::{Chunk, Line};
use crate::failure::{Result, fail};
use crate::files::document::{Document, Edit, line_ranges};
use crate::files::nearest;
use crate::text;

/// What an update's chunks come to in one document.
pub struct Update {
    /// In order, and not overlapping.
    pub edits: Vec<Edit>,
    /// One for each match that was loose, or not the only one.
    pub remarks: Vec<String>,
}

/// Finds each chunk in `document`, after the one before. `path` is for messages only.
pub fn apply_chunks(document: &Document<'_>, chunks: &[Chunk<'_>], path: &Path) -> Result<Update> {
    let ranges = line_ranges(&document.text);
    let lines: Vec<&str> = ranges
        .iter()
        .map(|range| &document.text[range.clone()])
        .collect();
    let layout = Layout {
        lines: &ranges,
        length: document.text.len(),
        ending: document.line_ending(),
    };
    let mut locator = Locator {
        finder: Finder::new(&lines),
        lines: &lines,
        cursor: 0,
    };

    let mut edits: Vec<Edit> = Vec::new();
    let mut remarks: Vec<String> = Vec::new();
    for (number, chunk) in (1..).zip(chunks) {
        let name = format!("chunk {number} of {}", path.display());
        let located = locator.locate(chunk, &name)?;
        remarks.extend(remark(&name, &located.found));
        edits.extend(layout.edits_for(&located));
    }
    edits.sort_by_key(|edit| (edit.range.start, edit.range.end));
    layout.end_last_line(&mut edits);
    Ok(Update { edits, remarks })
}

/// Where a chunk applies, and its lines as they apply there.
struct LocatedChunk<'c> {
    found: Found,
    lines: Vec<Line<'c>>,
}

/// Where a document's lines are in its text, and how new ones end.
struct Layout<'a> {
    lines: &'a [Range<usize>],
    length: usize,
    ending: &'static str,
}

impl Layout<'_> {
    /// One edit for each run of changed lines. Context stays as the file has it.
    fn edits_for(&self, chunk: &LocatedChunk<'_>) -> Vec<Edit> {
        let mut edits = Vec::new();
        let mut start = chunk.found.line;
        for run in chunk
            .lines
            .chunk_by(|one, next| one.is_context() == next.is_context())
        {
            let end = start + old_lines(run).len();
            let added = run.iter().filter(|line| line.in_new);
            let text: String = added.flat_map(|line| [line.text, self.ending]).collect();
            if !run[0].is_context() && (end > start || !text.is_empty()) {
                let range = self.start_of(start)..self.start_of(end);
                edits.push(Edit { range, text });
            }
            start = end;
        }
        edits
    }

    fn start_of(&self, line: usize) -> usize {
        self.lines
            .get(line)
            .map_or(self.length, |range| range.start)
    }

    /// A last line with no ending gets one only if it stays and something follows it.
    fn end_last_line(&self, edits: &mut [Edit]) {
        let lacks_ending = self
            .lines
            .last()
            .is_some_and(|last| last.end == self.length);
        if lacks_ending
            && let Some(edit) = edits.iter_mut().find(|edit| edit.range.end == self.length)
            && edit.range.is_empty()
        {
            edit.text.insert_str(0, self.ending);
        }
    }
}

/// Finds chunks in a file, one after another.
struct Locator<'a> {
    finder: Finder<'a>,
    lines: &'a [&'a str],
    /// The line at which the next search starts.
    cursor: usize,
}

impl Locator<'_> {
    /// Finds `chunk`, and moves the cursor past it. `name` is for messages.
    fn locate<'c>(&mut self, chunk: &Chunk<'c>, name: &str) -> Result<LocatedChunk<'c>> {
        for anchor in &chunk.anchors {
            self.cursor = self.find_anchor(anchor, name)? + 1;
        }
        let has_anchor = !chunk.anchors.is_empty();
        let old = old_lines(&chunk.lines);
        if old.is_empty() {
            // Lines that are only added go after their anchor, or else at the end.
            let line = if has_anchor && !chunk.at_end_of_file {
                self.cursor
            } else {
                self.lines.len()
            };
            return Ok(LocatedChunk {
                found: Found::exactly_at(line),
                lines: chunk.lines.clone(),
            });
        }

        let mut located = self.find_chunk(chunk, self.cursor);
        // Models often repeat the anchor as the first line of context.
        if located.is_none() && has_anchor && chunk.lines[0].in_old {
            located = self.find_chunk(chunk, self.cursor - 1);
        }
        let Some(located) = located else {
            fail!(
                NotFound,
                "cannot find the context and `-` lines in {name}, so no file was changed. {}",
                self.advice(&old)
            );
        };
        self.cursor = located.found.line + old_lines(&located.lines).len();
        Ok(located)
    }

    /// An anchor is a whole line, or the start of exactly one.
    fn find_anchor(&self, anchor: &str, name: &str) -> Result<usize> {
        if let Some(found) = self.finder.find(&[anchor], self.cursor) {
            return Ok(found.line);
        }
        if let Some(line) = self.finder.only_line_beginning_with(anchor, self.cursor) {
            return Ok(line);
        }
        fail!(
            NotFound,
            "cannot find the line after `@@` in {name}, so no file was changed.\n\
             That line is `{}`. {}",
            text::clip(anchor, 100),
            self.advice(&[anchor])
        )
    }

    /// Tries the chunk as it is, and then without a blank last line.
    fn find_chunk<'c>(&self, chunk: &Chunk<'c>, from: usize) -> Option<LocatedChunk<'c>> {
        let search = |lines: Vec<Line<'c>>| -> Option<LocatedChunk<'c>> {
            let old = old_lines(&lines);
            let found = if chunk.at_end_of_file && !old.is_empty() {
                self.finder.find_at_end(&old, from)?
            } else {
                self.finder.find(&old, from)?
            };
            Some(LocatedChunk { found, lines })
        };
        search(chunk.lines.clone()).or_else(|| search(without_last_blank(&chunk.lines)?))
    }

    /// Where to look for lines that were not found from the cursor on.
    fn advice(&self, wanted: &[&str]) -> String {
        let Some(found) = self.finder.find(wanted, 0) else {
            return nearest::describe(self.lines, wanted);
        };
        let number = found.line + 1;
        if found.line >= self.cursor {
            return format!("They are at line {number}, which is not the end of the file.");
        }
        format!(
            "They are at line {number}, but the search starts at line {}: put chunks in file \
             order, with no shared lines.",
            self.cursor + 1
        )
    }
}

fn old_lines<'c>(lines: &[Line<'c>]) -> Vec<&'c str> {
    let old = lines.iter().filter(|line| line.in_old);
    old.map(|line| line.text).collect()
}

/// A blank line at a chunk's end is often only the gap before what follows it in the patch.
fn without_last_blank<'c>(lines: &[Line<'c>]) -> Option<Vec<Line<'c>>> {
    let mut lines = lines.to_vec();
    let last_old = lines.iter_mut().rfind(|line| line.in_old)?;
    if !last_old.text.is_empty() {
        return None;
    }
    last_old.in_old = false;
    if let Some(last_new) = lines.iter_mut().rfind(|line| line.in_new)
        && last_new.text.is_empty()
    {
        last_new.in_new = false;
    }
    Some(lines)
}

fn remark(name: &str, found: &Found) -> Option<String> {
    let how = match found.strictness {
        Strictness::Exact if found.others == 0 => return None,
        Strictness::Exact => "",
        Strictness::TrailingSpace => " loosely, ignoring trailing whitespace",
        Strictness::Indentation => " loosely, ignoring indentation",
        Strictness::Punctuation => " loosely, ignoring indentation and typographic punctuation",
    };
    let others = match found.others {
        0 => String::new(),
        1 => "; 1 other match further on was left alone".to_owned(),
        COUNTED_MATCHES => {
            format!("; {COUNTED_MATCHES} or more other matches further on were left alone")
        }
        count => format!("; {count} other matches further on were left alone"),
    };
    let number = found.line + 1;
    Some(format!(
        "Note: {name} matched at line {number}{how}{others}."
    ))
}
