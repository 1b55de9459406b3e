//! Reading the text of a patch. It does no I/O.

use crate::failure::{Failure, Result, failure};
use crate::text;

const BEGIN: &str = "*** Begin Patch";
const END: &str = "*** End Patch";
const END_OF_FILE: &str = "*** End of File";

#[derive(Debug, PartialEq, Eq)]
pub struct Section<'a> {
    pub path: &'a str,
    pub operation: Operation<'a>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Operation<'a> {
    Add(Vec<&'a str>),
    Delete,
    Update {
        move_to: Option<&'a str>,
        chunks: Vec<Chunk<'a>>,
    },
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Chunk<'a> {
    /// Lines to find first, one after another.
    pub anchors: Vec<&'a str>,
    pub lines: Vec<Line<'a>>,
    pub at_end_of_file: bool,
}

/// Context is in both the old text and the new.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Line<'a> {
    pub text: &'a str,
    pub in_old: bool,
    pub in_new: bool,
}

pub fn parse(patch: &str) -> Result<Vec<Section<'_>>> {
    let lines: Vec<(usize, &str)> = (1..)
        .zip(patch.trim_start_matches('\u{feff}').lines())
        .collect();
    let body = match unwrap_envelope(&lines) {
        [(_, first), body @ .., (_, last)] if first.trim() == BEGIN && last.trim() == END => body,
        [(_, first), ..] if first.trim() == BEGIN => {
            return Err(malformed(&format!("its last line must be `{END}`")));
        }
        _ => return Err(malformed(&format!("its first line must be `{BEGIN}`"))),
    };
    let mut sections: Vec<Section<'_>> = Vec::new();
    for (index, &(number, line)) in body.iter().enumerate() {
        let complain = |cause: &str| {
            malformed(&format!(
                "line {number} (`{}`) {cause}",
                text::clip(line, 80)
            ))
        };
        // Inside an update, a leading space makes a line context.
        let in_update = matches!(
            sections.last(),
            Some(Section {
                operation: Operation::Update { .. },
                ..
            })
        );
        let marker = if in_update {
            line.trim_end()
        } else {
            line.trim()
        };
        if let Some(section) = section_header(marker) {
            sections.last().map_or(Ok(()), check_complete)?;
            sections.push(section);
            continue;
        }
        match sections.last_mut().map(|section| &mut section.operation) {
            None if index == 0 && marker.starts_with("*** Environment ID: ") => {}
            Some(Operation::Add(content)) => {
                content.push(
                    line.strip_prefix('+').ok_or_else(|| {
                        complain("is in an added file, so it must start with `+`")
                    })?,
                );
            }
            Some(Operation::Update { move_to, chunks }) => {
                match marker.strip_prefix("*** Move to: ") {
                    Some(path) if move_to.is_none() && chunks.is_empty() => {
                        *move_to = Some(path.trim())
                    }
                    _ => add_update_line(chunks, line).map_err(complain)?,
                }
            }
            _ => {
                return Err(complain(
                    "should be `*** Add File: `, `*** Update File: ` or `*** Delete File: ` and a path",
                ));
            }
        }
    }
    check_complete(
        sections
            .last()
            .ok_or_else(|| malformed("it names no file"))?,
    )?;
    Ok(sections)
}

/// Strips blank lines, Markdown fences and here-document wrappers from both ends.
fn unwrap_envelope<'a, 'b>(mut lines: &'a [(usize, &'b str)]) -> &'a [(usize, &'b str)] {
    let closes = |first: &str, last: &str| match first.split_once("<<") {
        Some((command, word)) if ["", "apply_patch", "applypatch"].contains(&command.trim()) => {
            last == word.trim_matches(['-', ' ', '\'', '"'])
        }
        _ => first.starts_with("```") && last.starts_with("```"),
    };
    loop {
        lines = match lines {
            [(_, first), rest @ ..] if first.trim().is_empty() => rest,
            [rest @ .., (_, last)] if last.trim().is_empty() => rest,
            [(_, first), rest @ .., (_, last)] if closes(first.trim(), last.trim()) => rest,
            _ => return lines,
        };
    }
}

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

fn add_update_line<'a>(chunks: &mut Vec<Chunk<'a>>, line: &'a str) -> Result<(), &'static str> {
    let marker = line.trim_end();
    let is_head = marker == "@@" || marker.starts_with("@@ ");
    if chunks
        .last()
        .is_none_or(|last| is_head && !last.lines.is_empty())
    {
        chunks.push(Chunk::default());
    }
    let Some(chunk) = chunks.last_mut() else {
        return Ok(());
    };
    if is_head {
        chunk.anchors.extend(
            marker
                .strip_prefix("@@ ")
                .filter(|anchor| !is_unified_head(anchor)),
        );
        return Ok(());
    }
    if chunk.at_end_of_file {
        return if marker.is_empty() {
            Ok(())
        } else {
            Err("follows `*** End of File`, so a new `@@` must come first")
        };
    }
    let (in_old, in_new) = match line.chars().next() {
        None | Some(' ') => (true, true),
        Some('-') => (true, false),
        Some('+') => (false, true),
        _ if marker == END_OF_FILE && !chunk.lines.is_empty() => {
            chunk.at_end_of_file = true;
            return Ok(());
        }
        _ if marker == END || marker == BEGIN => {
            return Err("starts or ends a second patch; put all files in one");
        }
        _ => return Err("must start with a space (context), `-`, `+` or `@@`"),
    };
    chunk.lines.push(Line {
        text: line.get(1..).unwrap_or_default(),
        in_old,
        in_new,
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

fn check_complete(section: &Section<'_>) -> Result<()> {
    match &section.operation {
        Operation::Update { move_to, chunks }
            if chunks
                .last()
                .map_or(move_to.is_none(), |last| last.lines.is_empty()) =>
        {
            Err(malformed(&format!(
                "the update of {} ends with no lines to change",
                section.path
            )))
        }
        _ => Ok(()),
    }
}

fn malformed(cause: &str) -> Failure {
    failure!(
        InvalidArgument,
        "the patch is malformed: {cause}. Nothing was changed; correct it and send the whole patch again."
    )
}
