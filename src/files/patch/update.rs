//! Turning the chunks of an update into edits of a document. It does no I/O.

use std::cell::OnceCell;
use std::ops::Range;
use std::path::Path;

use super::chunk_search::{Cause, LocatedChunk, Locator, Miss, old_lines};
use super::indent::{self, Style};
use super::locate::{COUNTED_MATCHES, Found, Strictness};
use super::parse::Chunk;
use crate::failure::{Failure, Result, failure};
use crate::files::document::{Document, Edit, line_ranges};
use crate::files::line_endings;

/// How many of one file's misses are explained, which takes a pass over it for each.
const EXPLAINED_MISSES: usize = 10;
const LISTED_MISSES: usize = 200;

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
        text: &document.text,
        ranges: &ranges,
        lines: &lines,
        ending: document.line_ending(),
        style: OnceCell::new(),
    };
    let mut locator = Locator::new(&lines);
    let mut numbered: Vec<(usize, &Chunk<'_>)> = (1..).zip(chunks).collect();
    if chunks
        .iter()
        .all(|chunk| locator.is_rightly_numbered(chunk))
    {
        numbered.sort_by_key(|(_, chunk)| chunk.position.map(|position| position.line));
    }

    let mut edits: Vec<Edit> = Vec::new();
    let mut remarks: Vec<String> = Vec::new();
    let mut misses: Vec<(usize, Miss<'_>)> = Vec::new();
    for (number, chunk) in numbered {
        let outcome = locator.locate(chunk).and_then(|located| {
            edits.extend(layout.edits_for(chunk, &located)?);
            Ok(located.found)
        });
        match outcome {
            Ok(found) => remarks.extend(remark(&name(number, path), chunk, &found)),
            Err(miss) => misses.push((number, miss)),
        }
    }
    if !misses.is_empty() {
        return Err(report(&locator, &misses, path));
    }
    edits.sort_by_key(|edit| (edit.range.start, edit.range.end));
    layout.end_last_line(&mut edits);
    Ok(Update { edits, remarks })
}

/// A document's lines, and how new ones are indented and ended.
struct Layout<'a> {
    text: &'a str,
    ranges: &'a [Range<usize>],
    lines: &'a [&'a str],
    ending: &'static str,
    style: OnceCell<Style>,
}

impl Layout<'_> {
    /// One edit for each run of changed lines. Context stays as the file has it.
    fn edits_for<'c>(
        &self,
        chunk: &Chunk<'c>,
        located: &LocatedChunk<'c>,
    ) -> Result<Vec<Edit>, Miss<'c>> {
        let mut start = located.found.line;
        let style = || {
            *self
                .style
                .get_or_init(|| Style::of(self.lines.iter().copied()))
        };
        let Some(added) = indent::added_lines(&located.lines, &self.lines[start..], style) else {
            let cause = Cause::Indentation(start);
            return Err(Miss { cause, from: start });
        };
        let mut added = added.iter().map(|line| &**line);

        let mut edits = Vec::new();
        for run in located
            .lines
            .chunk_by(|one, next| one.is_context() == next.is_context())
        {
            let end = start + old_lines(run).len();
            let count = run.iter().filter(|line| line.in_new).count();
            if !run[0].is_context() && (end > start || count > 0) {
                let new: Vec<&str> = added.by_ref().take(count).collect();
                let is_unended = chunk.new_lacks_ending && end == self.lines.len();
                edits.push(self.replacement(start..end, &new, is_unended));
            }
            start = end;
        }
        Ok(edits)
    }

    fn replacement(&self, old: Range<usize>, new: &[&str], is_unended: bool) -> Edit {
        let old_endings: Vec<&'static str> = old.clone().map(|line| self.ending_of(line)).collect();
        let old_lines = &self.lines[old.clone()];
        let mut endings = line_endings::inherit(old_lines, &old_endings, new, self.ending);
        if is_unended && let Some(last) = endings.last_mut() {
            *last = "";
        }
        let ended = new.iter().zip(endings);
        Edit {
            range: self.start_of(old.start)..self.start_of(old.end),
            text: ended.flat_map(|(line, ending)| [*line, ending]).collect(),
        }
    }

    /// The ending that a line passes on to the one that replaces it.
    fn ending_of(&self, line: usize) -> &'static str {
        let range = &self.ranges[line];
        // After a lone CR, an empty line that ended with LF would merge with it.
        let follows_cr = self.text[..range.start].ends_with('\r');
        match &self.text[range.end..self.start_of(line + 1)] {
            "\r\n" => "\r\n",
            "\r" => "\r",
            "\n" if !follows_cr => "\n",
            _ => self.ending,
        }
    }

    fn start_of(&self, line: usize) -> usize {
        self.ranges
            .get(line)
            .map_or(self.text.len(), |range| range.start)
    }

    /// A last line with no ending gets one only if it stays and something follows it.
    fn end_last_line(&self, edits: &mut [Edit]) {
        let is_open = |text: &str| !text.is_empty() && !text.ends_with(['\n', '\r']);
        let mut follows_open_line = is_open(self.text);
        for edit in edits {
            if edit.range.end < self.text.len() {
                continue;
            }
            if follows_open_line && edit.range.is_empty() {
                edit.text.insert_str(0, self.ending);
            }
            follows_open_line = is_open(&edit.text);
        }
    }
}

fn name(number: usize, path: &Path) -> String {
    format!("chunk {number} of {}", path.display())
}

/// One failure for all of a file's misses. Its first line names each.
fn report(locator: &Locator<'_>, misses: &[(usize, Miss<'_>)], path: &Path) -> Failure {
    let explained: Vec<String> = misses
        .iter()
        .take(EXPLAINED_MISSES)
        .map(|(number, miss)| locator.explain(miss, &name(*number, path)))
        .collect();
    if let [only] = explained.as_slice() {
        return failure!(NotFound, "{only}");
    }
    let mut listed: Vec<String> = misses
        .iter()
        .take(LISTED_MISSES)
        .map(|(number, _)| number.to_string())
        .collect();
    if misses.len() > LISTED_MISSES {
        listed.push(format!("and {} more", misses.len() - LISTED_MISSES));
    }
    failure!(
        NotFound,
        "chunks {} of {} do not apply, so no file was changed.\n{}",
        listed.join(", "),
        path.display(),
        explained.join("\n")
    )
}

fn remark(name: &str, chunk: &Chunk<'_>, found: &Found) -> Option<String> {
    let is_at_its_number = chunk.position.is_some_and(|head| head.line == found.line);
    let others = if is_at_its_number { 0 } else { found.others };
    let how = match found.strictness {
        Strictness::Exact if others == 0 => return None,
        Strictness::Exact => "",
        Strictness::TrailingSpace => " loosely, ignoring trailing whitespace",
        Strictness::Indentation => " loosely, ignoring indentation",
        Strictness::Punctuation => " loosely, ignoring indentation and typographic punctuation",
    };
    let place = match chunk.position {
        Some(_) => "further from its number",
        None => "further on",
    };
    let others = match others {
        0 => String::new(),
        1 => format!("; 1 other match {place} was left alone"),
        COUNTED_MATCHES => {
            format!("; {COUNTED_MATCHES} or more other matches {place} were left alone")
        }
        count => format!("; {count} other matches {place} were left alone"),
    };
    let number = found.line + 1;
    Some(format!(
        "Note: {name} matched at line {number}{how}{others}."
    ))
}
