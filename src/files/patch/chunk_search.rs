//! Finding the chunks of an update in a file, one after another. It does no I/O.

use super::locate::{Finder, Found};
use super::parse::{Chunk, Line, Position};
use crate::files::nearest;
use crate::text;

/// How many anchors are looked for inside lines, which takes a pass over the file each time.
const INNER_SEARCHES: usize = 100;

/// Where a chunk applies, and its lines as they apply there.
pub struct LocatedChunk<'c> {
    pub found: Found,
    pub lines: Vec<Line<'c>>,
}

/// Why a chunk does not apply, and the line at which the search for it started.
pub struct Miss<'c> {
    pub cause: Cause<'c>,
    pub from: usize,
}

/// What kept a chunk from applying. Lines are numbered from 0.
pub enum Cause<'c> {
    Anchor(&'c str),
    Lines(Vec<&'c str>),
    /// Its line number is halfway between these two matches.
    Tie(usize, usize),
    /// It only adds lines, above the end of the chunk before.
    Order,
    /// It matched at this line, but the depth of its added lines is unclear.
    Indentation(usize),
}

/// Searches one file.
pub struct Locator<'a> {
    finder: Finder<'a>,
    lines: &'a [&'a str],
    /// The line at which the next search starts.
    cursor: usize,
    /// The line that the last numbered chunk named, and the one that it was found at.
    drift: (usize, usize),
    inner_searches: usize,
}

impl<'a> Locator<'a> {
    pub fn new(lines: &'a [&'a str]) -> Self {
        Self {
            finder: Finder::new(lines),
            lines,
            cursor: 0,
            drift: (0, 0),
            inner_searches: 0,
        }
    }

    /// Whether `chunk` has a line number, and that is right.
    pub fn is_rightly_numbered(&self, chunk: &Chunk<'_>) -> bool {
        let old = old_lines(&chunk.lines);
        chunk
            .position
            .is_some_and(|position| self.finder.is_exactly_at(&old, position.line))
    }

    /// Finds `chunk`, and moves the cursor past it.
    pub fn locate<'c>(&mut self, chunk: &Chunk<'c>) -> Result<LocatedChunk<'c>, Miss<'c>> {
        let start = self.cursor;
        self.advance_past(chunk).map_err(|cause| {
            // The anchors of a chunk that misses must not hide the chunks after it.
            let from = std::mem::replace(&mut self.cursor, start);
            Miss { cause, from }
        })
    }

    /// What to tell the model of a miss in the chunk called `name`. It takes a pass over the file.
    pub fn explain(&self, miss: &Miss<'_>, name: &str) -> String {
        const OUTCOME: &str = "so no file was changed";
        match &miss.cause {
            Cause::Anchor(anchor) => format!(
                "cannot find the line after `@@` in {name}, {OUTCOME}.\nThat line is `{}`. {}",
                text::clip(anchor, 100),
                self.advice(&[*anchor], miss.from)
            ),
            Cause::Lines(old) => format!(
                "cannot find the context and `-` lines in {name}, {OUTCOME}. {}",
                self.advice(old, miss.from)
            ),
            Cause::Tie(one, other) => format!(
                "{name} matches at lines {} and {}, and its number is no nearer to either, \
                 {OUTCOME}. Give more context.",
                one + 1,
                other + 1
            ),
            Cause::Order => format!(
                "{name} adds lines above the end of the chunk before it, {OUTCOME}. Put chunks in \
                 file order."
            ),
            Cause::Indentation(line) => {
                let shown = self.lines.iter().enumerate().skip(*line).take(8);
                let numbered: Vec<String> = shown
                    .map(|(index, line)| format!("{}: {}", index + 1, text::clip(line, 200)))
                    .collect();
                format!(
                    "{name} is indented unlike the file, and how deep its `+` lines belong is \
                     unclear, {OUTCOME}. Indent it as the file is:\n{}",
                    numbered.join("\n")
                )
            }
        }
    }

    fn advance_past<'c>(&mut self, chunk: &Chunk<'c>) -> Result<LocatedChunk<'c>, Cause<'c>> {
        for &anchor in &chunk.anchors {
            self.cursor = self.find_anchor(anchor).ok_or(Cause::Anchor(anchor))? + 1;
        }
        let old = old_lines(&chunk.lines);
        if old.is_empty() {
            return Ok(LocatedChunk {
                found: Found::exactly_at(self.insertion_line(chunk).ok_or(Cause::Order)?),
                lines: chunk.lines.clone(),
            });
        }

        let mut located = self.find_chunk(chunk, self.cursor);
        // Models often repeat the anchor as the first line of context.
        if located.is_none() && !chunk.anchors.is_empty() && chunk.lines[0].in_old {
            located = self.find_chunk(chunk, self.cursor - 1);
        }
        let located = located.ok_or(Cause::Lines(old))?;
        let line = located.found.line;
        if let Some(other) = located.found.tied_with {
            return Err(Cause::Tie(line, other));
        }
        if let Some(position) = chunk.position {
            self.drift = (position.line, line);
        }
        self.cursor = line + old_lines(&located.lines).len();
        Ok(located)
    }

    /// Lines that are only added go after their anchor, or at their number, or else at the end.
    fn insertion_line(&mut self, chunk: &Chunk<'_>) -> Option<usize> {
        let end = self.lines.len();
        if chunk.at_end_of_file {
            return Some(end);
        }
        if !chunk.anchors.is_empty() {
            return Some(self.cursor);
        }
        let line = chunk
            .position
            .map_or(end, |position| self.expected_line(position));
        if line >= end {
            return Some(end);
        }
        if line < self.cursor {
            return None;
        }
        self.cursor = line;
        Some(line)
    }

    /// A chunk's number is likely to be out by as much as the one before it was.
    fn expected_line(&self, position: Position<'_>) -> usize {
        let (named, found) = self.drift;
        position.line.saturating_add(found).saturating_sub(named)
    }

    /// An anchor is a whole line, or the start of exactly one, or a part of exactly one.
    fn find_anchor(&mut self, anchor: &str) -> Option<usize> {
        if let Some(found) = self.finder.find(&[anchor], self.cursor) {
            return Some(found.line);
        }
        if let Some(line) = self.finder.only_line_beginning_with(anchor, self.cursor) {
            return Some(line);
        }
        self.inner_searches += 1;
        if self.inner_searches > INNER_SEARCHES {
            return None;
        }
        let part = anchor.trim();
        let mut holding =
            (self.cursor..self.lines.len()).filter(|at| self.lines[*at].contains(part));
        let line = holding.next()?;
        holding.next().is_none().then_some(line)
    }

    fn find_chunk<'c>(&self, chunk: &Chunk<'c>, from: usize) -> Option<LocatedChunk<'c>> {
        let readings = readings(&chunk.lines);
        let first_found = |find: &dyn Fn(&[&str]) -> Option<Found>| {
            readings.iter().find_map(|lines| {
                let found = find(&old_lines(lines))?;
                let lines = lines.clone();
                Some(LocatedChunk { found, lines })
            })
        };
        first_found(&|old| self.find_where_stated(chunk, old, from))
            .or_else(|| first_found(&|old| self.search(chunk, old, from)))
    }

    /// An exact match at the chunk's line number, or at the end of a file that it says it ends.
    fn find_where_stated(&self, chunk: &Chunk<'_>, old: &[&str], from: usize) -> Option<Found> {
        if old.is_empty() || chunk.at_end_of_file {
            return None;
        }
        let ends_file = chunk.old_lacks_ending || chunk.new_lacks_ending;
        let stated = [
            chunk.position.map(|position| position.line),
            chunk.position.map(|position| self.expected_line(position)),
            self.lines
                .len()
                .checked_sub(old.len())
                .filter(|_| ends_file),
        ];
        let is_match = |line: &usize| *line >= from && self.finder.is_exactly_at(old, *line);
        let line = stated.into_iter().flatten().find(is_match)?;
        Some(Found::exactly_at(line))
    }

    fn search(&self, chunk: &Chunk<'_>, old: &[&str], from: usize) -> Option<Found> {
        if old.is_empty() {
            return Some(Found::exactly_at(from));
        }
        if chunk.at_end_of_file {
            return self.finder.find_at_end(old, from);
        }
        let Some(position) = chunk.position else {
            return self.finder.find(old, from);
        };
        let near = self.expected_line(position).min(self.lines.len());
        let found = self.finder.find_near(old, from, near)?;
        if found.others == 0 || found.line == near {
            return Some(found);
        }
        // The heading after the numbers rules out the matches above it.
        let below_heading = position
            .heading
            .and_then(|heading| self.finder.only_line_beginning_with(heading, 0))
            .and_then(|line| self.finder.find_near(old, line.max(from), near));
        below_heading.or(Some(found))
    }

    /// Where to look for lines that were not found from line `from` on.
    fn advice(&self, wanted: &[&str], from: usize) -> String {
        let Some(found) = self.finder.find(wanted, 0) else {
            return nearest::describe(self.lines, wanted);
        };
        let number = found.line + 1;
        if found.line >= from {
            return format!("They are at line {number}, which is not the end of the file.");
        }
        format!(
            "They are at line {number}, but the search starts at line {}: put chunks in file \
             order, with no shared lines.",
            from + 1
        )
    }
}

pub fn old_lines<'c>(lines: &[Line<'c>]) -> Vec<&'c str> {
    let old = lines.iter().filter(|line| line.in_old);
    old.map(|line| line.text).collect()
}

/// A chunk as it is, and then without blank lines at its end, which are often only the gap before
/// what follows it in the patch.
fn readings<'c>(lines: &[Line<'c>]) -> Vec<Vec<Line<'c>>> {
    let mut readings = vec![lines.to_vec()];
    readings.extend(without_last_blank(lines));
    let gap = lines.iter().rev().take_while(|line| line.is_gap()).count();
    if gap > 1 {
        readings.push(lines[..lines.len() - gap].to_vec());
    }
    readings
}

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
