//! Turning the chunks of an update into edits of a document. It does no I/O.

use std::path::Path;

use super::locate::{COUNTED_MATCHES, Finder, Found, Strictness};
use super::parse::{Chunk, Line};
use crate::failure::{Result, fail};
use crate::files::document::{Document, Edit, line_ranges};
use crate::files::nearest;
use crate::text;

/// The edits, and remarks on matches that were loose or not the only one.
pub fn edits(
    document: &Document<'_>,
    chunks: &[Chunk<'_>],
    path: &Path,
) -> Result<(Vec<Edit>, Vec<String>)> {
    let ranges = line_ranges(&document.text);
    let lines: Vec<&str> = ranges
        .iter()
        .map(|range| &document.text[range.clone()])
        .collect();
    let start_of = |line: usize| {
        ranges
            .get(line)
            .map_or(document.text.len(), |range| range.start)
    };
    let (finder, ending) = (Finder::new(&lines), document.line_ending());
    let (mut edits, mut remarks, mut cursor): (Vec<Edit>, Vec<String>, usize) = Default::default();
    for (number, chunk) in (1..).zip(chunks) {
        let name = format!("chunk {number} of {}", path.display());
        let (found, body) = Site {
            finder: &finder,
            lines: &lines,
            name: &name,
        }
        .locate(chunk, &mut cursor)?;
        remarks.extend(remark(&name, &found));
        let mut line = found.line;
        let is_context = |line: &Line<'_>| line.in_old && line.in_new;
        for run in body.chunk_by(|one, next| is_context(one) == is_context(next)) {
            let end = line + old_lines(run).len();
            let added: String = run
                .iter()
                .filter(|line| line.in_new)
                .flat_map(|line| [line.text, ending])
                .collect();
            if !is_context(&run[0]) && (end > line || !added.is_empty()) {
                edits.push((start_of(line)..start_of(end), added));
            }
            line = end;
        }
    }
    edits.sort_by_key(|(range, _)| (range.start, range.end));
    // A last line with no ending gets one only if it stays and something follows it.
    let end = document.text.len();
    if let Some(first_at_end) = edits
        .iter()
        .position(|(range, _)| range.end == end)
        .filter(|_| ranges.last().is_some_and(|last| last.end == end))
        && edits[first_at_end].0.is_empty()
    {
        edits[first_at_end].1.insert_str(0, ending);
    }
    Ok((edits, remarks))
}

struct Site<'a, 'text> {
    finder: &'a Finder<'text>,
    lines: &'a [&'a str],
    name: &'a str,
}

impl Site<'_, '_> {
    /// Where the chunk applies, and its lines as they apply there. Moves `cursor` past the place.
    fn locate<'c>(&self, chunk: &Chunk<'c>, cursor: &mut usize) -> Result<(Found, Vec<Line<'c>>)> {
        for anchor in &chunk.anchors {
            let whole = self.finder.find(&[anchor], *cursor).map(|found| found.line);
            let Some(line) =
                whole.or_else(|| self.finder.only_line_beginning_with(anchor, *cursor))
            else {
                return self.miss(
                    &format!("the line after `@@` (`{}`)", text::clip(anchor, 100)),
                    &[anchor],
                    *cursor,
                );
            };
            *cursor = line + 1;
        }
        let old = old_lines(&chunk.lines);
        if old.is_empty() {
            let line = if chunk.anchors.is_empty() || chunk.at_end_of_file {
                self.lines.len()
            } else {
                *cursor
            };
            return Ok((
                Found {
                    line,
                    strictness: Strictness::Exact,
                    others: 0,
                },
                chunk.lines.clone(),
            ));
        }
        let search = |body: Vec<Line<'c>>, from: usize| {
            let old = old_lines(&body);
            let found = if chunk.at_end_of_file && !old.is_empty() {
                self.finder.find_at_end(&old, from)
            } else {
                self.finder.find(&old, from)
            }?;
            Some((found, body))
        };
        let attempt = |from: usize| {
            search(chunk.lines.clone(), from)
                .or_else(|| search(without_last_blank(&chunk.lines)?, from))
        };
        // Models often repeat the anchor as the first line of context.
        let repeats_anchor = !chunk.anchors.is_empty() && chunk.lines[0].in_old;
        let Some((found, body)) =
            attempt(*cursor).or_else(|| repeats_anchor.then(|| attempt(*cursor - 1))?)
        else {
            return self.miss("the context and `-` lines", &old, *cursor);
        };
        *cursor = found.line + old_lines(&body).len();
        Ok((found, body))
    }

    fn miss<T>(&self, what: &str, wanted: &[&str], cursor: usize) -> Result<T> {
        let advice = match self.finder.find(wanted, 0).map(|found| found.line) {
            Some(line) if line < cursor => format!(
                "They are at line {}, but the search starts at line {}: put chunks in file order, with no shared lines.",
                line + 1,
                cursor + 1
            ),
            Some(line) => format!(
                "They are at line {}, which is not the end of the file.",
                line + 1
            ),
            None => nearest::describe(self.lines, wanted),
        };
        fail!(
            NotFound,
            "cannot find {what} in {}, so no file was changed. {advice}",
            self.name
        )
    }
}

fn old_lines<'c>(body: &[Line<'c>]) -> Vec<&'c str> {
    body.iter()
        .filter(|line| line.in_old)
        .map(|line| line.text)
        .collect()
}

/// A blank line at a chunk's end is often only the gap before what follows it in the patch.
fn without_last_blank<'c>(body: &[Line<'c>]) -> Option<Vec<Line<'c>>> {
    let mut body = body.to_vec();
    body.iter_mut()
        .rfind(|line| line.in_old)
        .filter(|line| line.text.is_empty())?
        .in_old = false;
    if let Some(line) = body
        .iter_mut()
        .rfind(|line| line.in_new)
        .filter(|line| line.text.is_empty())
    {
        line.in_new = false;
    }
    Some(body)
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
    Some(format!(
        "Note: {name} matched at line {}{how}{others}.",
        found.line + 1
    ))
}
