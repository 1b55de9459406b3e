//! Reading the text of a patch. It does no I/O.

use std::borrow::Cow;
use std::path::Path;

use super::markers::{Head, Marker, is_fence, strip_wrappers};
use super::unified;
use crate::failure::{Failure, Result, failure};
use crate::text;

const NEEDS_HEADER: Complaint =
    "should be `*** Add File: `, `*** Update File: ` or `*** Delete File: ` and a path";

/// A patch that is well formed. It borrows from the text that it was read from.
#[derive(Debug, PartialEq, Eq)]
pub struct Patch<'a> {
    sections: Vec<Section<'a>>,
    /// It began as a patch that has an end line, and had none.
    pub(in crate::files) may_be_cut_short: bool,
}

/// The part of a patch that is about one file.
#[derive(Debug, PartialEq, Eq)]
pub struct Section<'a> {
    pub path: Cow<'a, str>,
    pub operation: Operation<'a>,
    /// From the mode in a git diff.
    pub is_executable: Option<bool>,
}

/// What a section does to its file.
#[derive(Debug, PartialEq, Eq)]
pub enum Operation<'a> {
    /// Creates it with this text.
    Add(String),
    /// Deletes it. A unified diff lists the lines that it holds.
    Delete(Vec<&'a str>),
    Update {
        move_to: Option<Cow<'a, str>>,
        chunks: Vec<Chunk<'a>>,
    },
}

/// One run of changed lines in an update, with its context.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Chunk<'a> {
    /// The text after each `@@`: lines to find first, one after another.
    pub anchors: Vec<&'a str>,
    pub position: Option<Position<'a>>,
    pub lines: Vec<Line<'a>>,
    pub at_end_of_file: bool,
    /// `\ No newline at end of file` follows one of its old lines.
    pub old_lacks_ending: bool,
    /// The same follows its last added line.
    pub new_lacks_ending: bool,
}

/// Where a head such as `@@ -5,2 +5,3 @@ heading` says that its chunk is. Models often miscount.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position<'a> {
    /// From 0.
    pub line: usize,
    pub old_count: usize,
    pub new_count: usize,
    pub heading: Option<&'a str>,
}

/// A line of a chunk, and whether it is in the old text, the new text, or both.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Line<'a> {
    pub text: &'a str,
    pub in_old: bool,
    pub in_new: bool,
}

/// A line of the patch itself.
pub struct PatchLine<'a> {
    number: usize,
    pub text: &'a str,
}

/// Why a line is wrong, as the rest of a sentence that starts "line 7".
pub type Complaint = &'static str;

/// The sections that have been read so far. The last is still open.
#[derive(Default)]
struct Parser<'a> {
    sections: Vec<Section<'a>>,
    /// The last section began as in a unified diff.
    is_unified: bool,
    /// Blank lines, which belong to an added file only if more of it follows.
    pending_blanks: usize,
    /// The number of the line that opened a Markdown fence.
    open_fence: Option<usize>,
}

impl<'a> Patch<'a> {
    pub fn parse(text: &'a str) -> Result<Self> {
        let lines: Vec<PatchLine<'a>> = (1..)
            .zip(text.trim_start_matches('\u{feff}').lines())
            .map(|(number, text)| PatchLine { number, text })
            .collect();
        let mut rest = strip_wrappers(&lines);
        let marker = |line: &PatchLine<'a>| Marker::read(line.text.trim());
        let has_begin = rest.first().and_then(marker) == Some(Marker::Begin);
        if has_begin {
            rest = &rest[1..];
        }
        let has_end = rest.last().and_then(marker) == Some(Marker::End);
        if has_end {
            rest = &rest[..rest.len() - 1];
        }

        let mut parser = Parser::default();
        while let Some(line) = rest.first() {
            let taken = parser
                .read(rest)
                .map_err(|complaint| malformed_line(line, complaint))?;
            rest = &rest[taken..];
        }
        if let Some(number) = parser.open_fence {
            return Err(malformed(&format!(
                "line {number} opens a fence that is never closed"
            )));
        }
        if parser.sections.is_empty() {
            return Err(malformed("it names no file"));
        }
        for section in &mut parser.sections {
            finish(section)?;
        }
        Ok(Self {
            sections: parser.sections,
            may_be_cut_short: has_begin && !has_end,
        })
    }

    pub(in crate::files) fn sections(&self) -> &[Section<'a>] {
        &self.sections
    }
}

impl Operation<'_> {
    /// Whether it takes lines, and has none yet.
    fn awaits_lines(&self) -> bool {
        match self {
            Self::Add(content) => content.is_empty(),
            Self::Delete(_) => false,
            Self::Update { chunks, .. } => chunks.iter().all(Chunk::is_only_a_gap),
        }
    }
}

impl Chunk<'_> {
    /// Whether it is nothing but the blank lines below a section's header.
    fn is_only_a_gap(&self) -> bool {
        let has_head = !self.anchors.is_empty() || self.position.is_some();
        !has_head && !self.lines.is_empty() && self.lines.iter().all(Line::is_gap)
    }

    /// Whether its head counts exactly one more removed line and one more added line.
    fn awaits_pair(&self) -> bool {
        let old = self.lines.iter().filter(|line| line.in_old).count();
        let new = self.lines.iter().filter(|line| line.in_new).count();
        self.position
            .is_some_and(|head| (head.old_count, head.new_count) == (old + 1, new + 1))
    }
}

impl Line<'_> {
    pub fn is_context(&self) -> bool {
        self.in_old && self.in_new
    }

    /// Whether it may be only the gap between two parts of the patch.
    pub fn is_gap(&self) -> bool {
        self.is_context() && self.text.is_empty()
    }
}

impl<'a> Parser<'a> {
    /// Reads the first of `lines`, or the header that they start. Gives how many it took.
    fn read(&mut self, lines: &[PatchLine<'a>]) -> Result<usize, Complaint> {
        if self.is_at_unified_header(lines) {
            let (section, length) = unified::read_header(lines)?;
            if !self.is_repeated_by(&section) {
                self.start(section);
                self.is_unified = true;
            }
            return Ok(length);
        }
        let line = lines[0].text;
        // Inside an update, a leading space makes a line context, whatever follows it.
        let marker = match self.operation() {
            Some(Operation::Update { .. }) => Marker::read(line),
            _ => Marker::read(line.trim_start()),
        };
        if let Some(marker) = marker {
            self.add_marker(marker)?;
        } else if is_fence(line) && self.is_between_parts(&lines[1..]) {
            self.open_fence = self.open_fence.xor(Some(lines[0].number));
        } else {
            self.add_line(line)?;
        }
        Ok(1)
    }

    fn operation(&self) -> Option<&Operation<'a>> {
        self.sections.last().map(|section| &section.operation)
    }

    /// In an update, `--- x` and `+++ y` may also replace the line `-- x` with `++ y`.
    fn is_at_unified_header(&self, lines: &[PatchLine<'a>]) -> bool {
        if unified::is_plainly_header(lines) {
            return true;
        }
        if unified::name_pair(lines).is_none() {
            return false;
        }
        let Some(operation @ Operation::Update { chunks, .. }) = self.operation() else {
            return true;
        };
        let is_before_head = lines.get(2).is_some_and(|line| line.text.starts_with("@@"));
        let is_after_hunk = || self.is_unified && !chunks.last().is_some_and(Chunk::awaits_pair);
        is_before_head && (operation.awaits_lines() || is_after_hunk())
    }

    /// Models put the header of a unified diff below `*** Update File`, for the same file.
    fn is_repeated_by(&self, section: &Section<'a>) -> bool {
        !self.is_unified
            && self.sections.last().is_some_and(|last| {
                let (one, other) = (Path::new(&*last.path), Path::new(&*section.path));
                last.operation.awaits_lines() && (one.ends_with(other) || other.ends_with(one))
            })
    }

    /// Whether a fence before `following` wraps part of the patch, and is not a file's own line.
    fn is_between_parts(&self, following: &[PatchLine<'a>]) -> bool {
        let next = following.iter().find(|line| !line.text.trim().is_empty());
        let ends_part = next.is_none_or(|line| {
            !line.text.starts_with([' ', '+', '-']) || line.text.starts_with("--- ")
        });
        let starts_part = self.operation().is_none_or(Operation::awaits_lines);
        ends_part || (starts_part && self.open_fence.is_none())
    }

    fn start(&mut self, section: Section<'a>) {
        self.sections.push(section);
        self.is_unified = false;
        self.pending_blanks = 0;
    }

    fn add_marker(&mut self, marker: Marker<'a>) -> Result<(), Complaint> {
        let open = self.sections.last_mut().map(|last| &mut last.operation);
        let (path, operation) = match (marker, open) {
            (Marker::Add(path), _) => (path, Operation::Add(String::new())),
            (Marker::Delete(path), _) => (path, Operation::Delete(Vec::new())),
            (Marker::Update(path), _) => {
                let (move_to, chunks) = (None, Vec::new());
                (path, Operation::Update { move_to, chunks })
            }
            (Marker::MoveTo(path), Some(Operation::Update { move_to, .. }))
                if move_to.is_none() =>
            {
                *move_to = Some(path.into());
                return Ok(());
            }
            (Marker::EndOfFile, Some(Operation::Update { chunks, .. })) => {
                let chunk = chunks.last_mut().filter(|chunk| !chunk.lines.is_empty());
                chunk.ok_or("must follow a chunk's lines")?.at_end_of_file = true;
                return Ok(());
            }
            (Marker::EndOfFile, Some(Operation::Add(_))) | (Marker::Environment, None) => {
                return Ok(());
            }
            (Marker::Begin | Marker::End, _) => {
                return Err("starts or ends a patch in mid-text; send one patch, and nothing else");
            }
            _ => return Err(NEEDS_HEADER),
        };
        self.start(Section {
            path: path.into(),
            operation,
            is_executable: None,
        });
        Ok(())
    }

    /// Adds a line that is not a header to the section that it is in.
    fn add_line(&mut self, line: &'a str) -> Result<(), Complaint> {
        match self.sections.last_mut().map(|last| &mut last.operation) {
            Some(Operation::Update { chunks, .. }) => add_update_line(chunks, line),
            _ if line.trim().is_empty() => {
                self.pending_blanks += 1;
                Ok(())
            }
            Some(Operation::Add(content)) => {
                let blanks = std::mem::take(&mut self.pending_blanks);
                add_new_line(content, blanks, line)
            }
            // A diff lists the lines of the file that it deletes.
            Some(Operation::Delete(listed))
                if self.is_unified && line.starts_with(['-', '@', '\\']) =>
            {
                listed.extend(line.strip_prefix('-'));
                Ok(())
            }
            Some(Operation::Delete(_)) | None => Err(NEEDS_HEADER),
        }
    }
}

/// Adds `line` to a new file, after the blank lines that lost their `+`.
fn add_new_line(content: &mut String, blanks: usize, line: &str) -> Result<(), Complaint> {
    if content.is_empty() && line.starts_with("@@") {
        return Ok(());
    }
    if is_no_newline_note(line) {
        content.truncate(content.strip_suffix('\n').map_or(content.len(), str::len));
        return Ok(());
    }
    let Some(text) = line.strip_prefix('+') else {
        return Err("is in an added file, so it must start with `+`");
    };
    if !content.is_empty() {
        let ended = usize::from(content.ends_with('\n'));
        content.push_str(&"\n".repeat(blanks + 1 - ended));
    }
    content.push_str(text);
    content.push('\n');
    Ok(())
}

fn add_update_line<'a>(chunks: &mut Vec<Chunk<'a>>, line: &'a str) -> Result<(), Complaint> {
    let head = Head::read(line);
    if head.is_some() {
        chunks.pop_if(|last| last.is_only_a_gap());
    }
    // Several `@@` lines in a row belong to one chunk.
    let starts_chunk = chunks
        .last()
        .is_none_or(|last| head.is_some() && !last.lines.is_empty());
    if starts_chunk {
        chunks.push(Chunk::default());
    }
    let current = chunks.len() - 1;
    let chunk = &mut chunks[current];
    match head {
        Some(Head::Bare) => {}
        Some(Head::Anchor(anchor)) => chunk.anchors.push(anchor),
        Some(Head::Numbered(position)) => chunk.position = Some(position),
        None => add_chunk_line(chunk, line)?,
    }
    Ok(())
}

fn add_chunk_line<'a>(chunk: &mut Chunk<'a>, line: &'a str) -> Result<(), Complaint> {
    if chunk.at_end_of_file {
        if line.trim().is_empty() {
            return Ok(());
        }
        return Err("follows `*** End of File`, so a new `@@` must come first");
    }
    if is_no_newline_note(line)
        && let Some(last) = chunk.lines.last()
    {
        chunk.old_lacks_ending |= last.in_old;
        chunk.new_lacks_ending = !last.in_old;
        return Ok(());
    }
    // An empty line is context that has lost its space.
    let sign = line.chars().next().unwrap_or(' ');
    if !matches!(sign, ' ' | '-' | '+') {
        return Err("must start with a space (context), `-`, `+` or `@@`");
    }
    let text = line.get(1..).unwrap_or_default();
    let (in_old, in_new) = (sign != '+', sign != '-');
    let with_text = |text: &'a str| Line {
        text,
        in_old,
        in_new,
    };
    if in_old {
        // A lone CR ends a line of the file, so it must end one here.
        let parts = text.trim_end_matches('\r').split('\r');
        chunk.lines.extend(parts.map(with_text));
    } else {
        chunk.lines.push(with_text(text));
        chunk.new_lacks_ending = false;
    }
    Ok(())
}

fn is_no_newline_note(line: &str) -> bool {
    let note = line.strip_prefix('\\');
    note.is_some_and(|note| note.to_lowercase().contains("no newline"))
}

/// An update must end with a chunk that has lines, unless it only moves its file or sets its mode.
fn finish(section: &mut Section<'_>) -> Result<()> {
    let Operation::Update { move_to, chunks } = &mut section.operation else {
        return Ok(());
    };
    chunks.pop_if(|last| last.is_only_a_gap());
    for chunk in chunks.iter_mut() {
        let has_no_old_lines = chunk.position.is_some_and(|head| head.old_count == 0);
        if has_no_old_lines || chunk.old_lacks_ending || chunk.new_lacks_ending {
            let last = chunk.lines.iter().rposition(|line| !line.is_gap());
            chunk.lines.truncate(last.map_or(0, |last| last + 1));
        }
    }
    let is_complete = match chunks.last() {
        Some(last) => !last.lines.is_empty(),
        None => move_to.is_some() || section.is_executable.is_some(),
    };
    if is_complete {
        return Ok(());
    }
    let path = &section.path;
    Err(malformed(&format!(
        "the update of {path} ends with no lines to change"
    )))
}

fn malformed(cause: &str) -> Failure {
    failure!(
        InvalidArgument,
        "the patch is malformed: {cause}. Nothing was changed; correct it and send the whole \
         patch again."
    )
}

/// The line is quoted below the message's first, which goes in the audit log.
fn malformed_line(line: &PatchLine<'_>, complaint: Complaint) -> Failure {
    let mut failure = malformed(&format!("line {} {complaint}", line.number));
    failure.message += &format!("\nThat line is `{}`.", text::clip(line.text, 80));
    failure
}
