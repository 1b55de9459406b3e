//! Reading the text of a patch. It does no I/O.

use crate::failure::{Failure, Result, failure};
use crate::text;

const BEGIN: &str = "*** Begin Patch";
const END: &str = "*** End Patch";
const END_OF_FILE: &str = "*** End of File";

/// A patch that is well formed. It borrows from the text that it was read from.
#[derive(Debug, PartialEq, Eq)]
pub struct Patch<'a> {
    sections: Vec<Section<'a>>,
}

/// The part of a patch that is about one file.
#[derive(Debug, PartialEq, Eq)]
pub struct Section<'a> {
    pub path: &'a str,
    pub operation: Operation<'a>,
}

/// What a section does to its file.
#[derive(Debug, PartialEq, Eq)]
pub enum Operation<'a> {
    /// Creates it with these lines.
    Add(Vec<&'a str>),
    Delete,
    Update {
        move_to: Option<&'a str>,
        chunks: Vec<Chunk<'a>>,
    },
}

/// One run of changed lines in an update, with its context.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Chunk<'a> {
    /// The text after each `@@`: lines to find first, one after another.
    pub anchors: Vec<&'a str>,
    pub lines: Vec<Line<'a>>,
    pub at_end_of_file: bool,
}

/// A line of a chunk, and whether it is in the old text, the new text, or both.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Line<'a> {
    pub text: &'a str,
    pub in_old: bool,
    pub in_new: bool,
}

/// A line of the patch itself.
struct PatchLine<'a> {
    number: usize,
    text: &'a str,
}

/// Why a line is wrong, as the rest of a sentence that starts "line 7".
type Complaint = &'static str;

impl<'a> Patch<'a> {
    pub fn parse(text: &'a str) -> Result<Self> {
        let lines: Vec<PatchLine<'a>> = (1..)
            .zip(text.trim_start_matches('\u{feff}').lines())
            .map(|(number, text)| PatchLine { number, text })
            .collect();
        let mut sections: Vec<Section<'a>> = Vec::new();
        for (index, line) in between_markers(&lines)?.iter().enumerate() {
            // Inside an update, a leading space makes a line context, whatever follows it.
            let marker = match sections.last().map(|section| &section.operation) {
                Some(Operation::Update { .. }) => line.text.trim_end(),
                _ => line.text.trim(),
            };
            if index == 0 && marker.starts_with("*** Environment ID: ") {
                continue;
            }
            if let Some(section) = section_header(marker) {
                if let Some(previous) = sections.last() {
                    check_complete(previous)?;
                }
                sections.push(section);
                continue;
            }
            add_line(sections.last_mut(), line.text)
                .map_err(|complaint| malformed_line(line, complaint))?;
        }
        let last = sections
            .last()
            .ok_or_else(|| malformed("it names no file"))?;
        check_complete(last)?;
        Ok(Self { sections })
    }

    pub(in crate::files) fn sections(&self) -> &[Section<'a>] {
        &self.sections
    }
}

impl Line<'_> {
    pub fn is_context(&self) -> bool {
        self.in_old && self.in_new
    }
}

/// The lines between [`BEGIN`] and [`END`].
fn between_markers<'l, 'a>(lines: &'l [PatchLine<'a>]) -> Result<&'l [PatchLine<'a>]> {
    let rest = match strip_wrappers(lines) {
        [first, rest @ ..] if first.text.trim() == BEGIN => rest,
        _ => return Err(malformed(&format!("its first line must be `{BEGIN}`"))),
    };
    match rest {
        [body @ .., last] if last.text.trim() == END => Ok(body),
        _ => Err(malformed(&format!("its last line must be `{END}`"))),
    }
}

/// Strips blank lines, Markdown fences and here-document wrappers from both ends.
fn strip_wrappers<'l, 'a>(mut lines: &'l [PatchLine<'a>]) -> &'l [PatchLine<'a>] {
    loop {
        lines = match lines {
            [first, rest @ ..] if first.text.trim().is_empty() => rest,
            [rest @ .., last] if last.text.trim().is_empty() => rest,
            [first, rest @ .., last] if is_wrapper(first.text.trim(), last.text.trim()) => rest,
            _ => return lines,
        };
    }
}

fn is_wrapper(first: &str, last: &str) -> bool {
    match first.split_once("<<") {
        Some((command, word)) if ["", "apply_patch", "applypatch"].contains(&command.trim()) => {
            last == word.trim_matches(['-', ' ', '\'', '"'])
        }
        _ => first.starts_with("```") && last.starts_with("```"),
    }
}

/// The empty section that `marker` starts, if it is a line such as `*** Add File: path`.
fn section_header(marker: &str) -> Option<Section<'_>> {
    let (verb, path) = marker.strip_prefix("*** ")?.split_once(" File: ")?;
    let operation = match verb {
        "Add" => Operation::Add(Vec::new()),
        "Delete" => Operation::Delete,
        "Update" => Operation::Update {
            move_to: None,
            chunks: Vec::new(),
        },
        _ => return None,
    };
    Some(Section {
        path: path.trim(),
        operation,
    })
}

/// Adds a line that is not a header to the section that it is in.
fn add_line<'a>(section: Option<&mut Section<'a>>, line: &'a str) -> Result<(), Complaint> {
    match section.map(|section| &mut section.operation) {
        Some(Operation::Add(content)) => {
            let Some(text) = line.strip_prefix('+') else {
                return Err("is in an added file, so it must start with `+`");
            };
            content.push(text);
            Ok(())
        }
        Some(Operation::Update { move_to, chunks }) => {
            if move_to.is_none()
                && chunks.is_empty()
                && let Some(path) = line.trim_end().strip_prefix("*** Move to: ")
            {
                *move_to = Some(path.trim());
                return Ok(());
            }
            add_update_line(chunks, line)
        }
        Some(Operation::Delete) | None => {
            Err("should be `*** Add File: `, `*** Update File: ` or `*** Delete File: ` and a path")
        }
    }
}

fn add_update_line<'a>(chunks: &mut Vec<Chunk<'a>>, line: &'a str) -> Result<(), Complaint> {
    let marker = line.trim_end();
    let is_head = marker == "@@" || marker.starts_with("@@ ");
    // Several `@@` lines in a row belong to one chunk.
    let starts_chunk = chunks
        .last()
        .is_none_or(|last| is_head && !last.lines.is_empty());
    if starts_chunk {
        chunks.push(Chunk::default());
    }
    let current = chunks.len() - 1;
    let chunk = &mut chunks[current];

    if is_head {
        if let Some(anchor) = marker.strip_prefix("@@ ")
            && !is_unified_head(anchor)
        {
            chunk.anchors.push(anchor);
        }
        return Ok(());
    }
    if chunk.at_end_of_file {
        if marker.is_empty() {
            return Ok(());
        }
        return Err("follows `*** End of File`, so a new `@@` must come first");
    }
    if marker == END_OF_FILE && !chunk.lines.is_empty() {
        chunk.at_end_of_file = true;
        return Ok(());
    }
    if marker == END || marker == BEGIN {
        return Err("starts or ends a second patch; put all files in one");
    }
    // An empty line is context that has lost its space.
    let sign = line.chars().next().unwrap_or(' ');
    if !matches!(sign, ' ' | '-' | '+') {
        return Err("must start with a space (context), `-`, `+` or `@@`");
    }
    chunk.lines.push(Line {
        text: line.get(1..).unwrap_or_default(),
        in_old: sign != '+',
        in_new: sign != '-',
    });
    Ok(())
}

/// Such as `-1,2 +1,3 @@`, whose numbers are not used.
fn is_unified_head(anchor: &str) -> bool {
    let is_range = |word: Option<&str>, sign: char| {
        word.and_then(|word| word.strip_prefix(sign))
            .is_some_and(|range| range.split(',').all(|number| number.parse::<u64>().is_ok()))
    };
    let mut words = anchor.split(' ');
    is_range(words.next(), '-') && is_range(words.next(), '+') && words.next() == Some("@@")
}

/// An update must end with a chunk that has lines, unless it only moves its file.
fn check_complete(section: &Section<'_>) -> Result<()> {
    let Operation::Update { move_to, chunks } = &section.operation else {
        return Ok(());
    };
    let is_complete = match chunks.last() {
        Some(last) => !last.lines.is_empty(),
        None => move_to.is_some(),
    };
    if is_complete {
        return Ok(());
    }
    let path = section.path;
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
