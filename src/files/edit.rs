//! Writing a whole file, adding to one, and replacing text in one.

use std::fs::File;
use std::sync::Arc;

use memchr::memmem;

use super::document::{Document, Edit, line_ranges};
use super::node::{Node, Source};
use super::plan::EDIT_LIMIT;
use super::{CheckedPath, Plan, nearest};
use crate::failure::{IoContext, Result, fail};

pub enum Content {
    /// Takes the encoding and line endings of the file that it goes into.
    Text(String),
    Bytes(Vec<u8>),
    Download(File),
}

pub struct Replacement<'a> {
    pub old: &'a str,
    pub new: &'a str,
    pub all: bool,
}

impl Plan {
    pub fn overwrite(&mut self, place: &CheckedPath, content: Content) -> Result<()> {
        let source = match content {
            Content::Text(text) => Source::Bytes(Arc::new(self.in_present_form(place, text)?)),
            Content::Bytes(bytes) => Source::Bytes(Arc::new(bytes)),
            Content::Download(file) => {
                let size = file.metadata().context("save", place.path())?.len();
                Source::Slice {
                    file: Arc::new(file),
                    offset: 0,
                    size,
                }
            }
        };
        self.write(place, source, None)
    }

    pub fn append(&mut self, place: &CheckedPath, content: Content) -> Result<()> {
        let present = self.read(place)?.unwrap_or_default();
        let whole = match content {
            Content::Text(text) => {
                let document = Document::decode(place.path(), &present)?;
                let end = document.text.len();
                document.splice(&[(end..end, with_line_endings(text, document.line_ending()))])?
            }
            Content::Bytes(bytes) => [&present[..], &bytes].concat(),
            Content::Download(_) => {
                fail!(
                    InvalidArgument,
                    "an attachment cannot be appended. Save it to a file of its own."
                )
            }
        };
        self.write(place, Source::Bytes(Arc::new(whole)), None)
    }

    /// Gives how many places were changed.
    pub fn replace(&mut self, place: &CheckedPath, replacement: &Replacement<'_>) -> Result<usize> {
        let bytes = self.read_existing(place)?;
        let document = Document::decode(place.path(), &bytes)?;
        let edits = find_edits(&document, replacement, place)?;
        self.write(
            place,
            Source::Bytes(Arc::new(document.splice(&edits)?)),
            None,
        )?;
        Ok(edits.len())
    }

    /// A model reads and writes plain UTF-8 with LF, so a file that it rewrites keeps its own form.
    fn in_present_form(&mut self, place: &CheckedPath, text: String) -> Result<Vec<u8>> {
        let is_editable =
            matches!(self.node(place.path())?, Node::File { size, .. } if size <= EDIT_LIMIT);
        let present = if is_editable {
            self.read_existing(place)?
        } else {
            Arc::default()
        };
        let Ok(document) = Document::decode(place.path(), &present) else {
            return Ok(text.into_bytes());
        };
        let plain = text
            .strip_prefix('\u{feff}')
            .filter(|_| document.form.mark > 0)
            .unwrap_or(&text);
        let bytes = document.splice(&[(
            0..document.text.len(),
            with_line_endings(plain.to_owned(), document.line_ending()),
        )])?;
        if bytes != text.as_bytes() {
            self.remarks.push(
                "The file keeps its encoding and line endings; base64=true writes exact bytes."
                    .to_owned(),
            );
        }
        Ok(bytes)
    }
}

/// Text that has a CR of its own is taken to mean its endings.
fn with_line_endings(text: String, ending: &str) -> String {
    if ending == "\r\n" && !text.contains('\r') {
        text.replace('\n', ending)
    } else {
        text
    }
}

fn find_edits(
    document: &Document<'_>,
    replacement: &Replacement<'_>,
    place: &CheckedPath,
) -> Result<Vec<Edit>> {
    let path = place.path().display();
    let old = replacement.old.trim_start_matches('\u{feff}');
    if old.is_empty() {
        fail!(
            InvalidArgument,
            "old_text is empty. Give the text to replace, or use file_write to create or append."
        );
    }
    // Text with a CR of its own is matched as it is, if it can be, so that endings can be changed on purpose.
    let is_literal = old.contains('\r') && document.text.contains(old);
    let unify = |text: &str| {
        if is_literal {
            text.to_owned()
        } else {
            text.replace("\r\n", "\n")
        }
    };
    let (haystack, old, new) = (unify(&document.text), unify(old), unify(replacement.new));
    let starts: Vec<usize> = memmem::find_iter(haystack.as_bytes(), &old).collect();
    let Some(&first) = starts.first() else {
        let lines: Vec<&str> = line_ranges(&haystack)
            .into_iter()
            .map(|line| &haystack[line])
            .collect();
        let nearest = nearest::describe(&lines, &old.lines().collect::<Vec<_>>());
        fail!(
            NotFound,
            "old_text is not in {path}, so nothing was changed. It must match exactly, spaces included. {nearest}"
        );
    };
    let overlaps = || memmem::find(&haystack.as_bytes()[first + 1..], old.as_bytes()).is_some();
    if !replacement.all && (starts.len() > 1 || overlaps()) {
        let line_of = |start: &usize| {
            (memchr::memchr_iter(b'\n', &haystack.as_bytes()[..*start]).count() + 1).to_string()
        };
        let lines = starts
            .iter()
            .take(8)
            .map(line_of)
            .collect::<Vec<_>>()
            .join(", ");
        fail!(
            Conflict,
            "old_text occurs {} times in {path} (first on lines {lines}), so nothing was changed. Add the text round the \
             one you mean, or set replace_all.",
            starts.len().max(2)
        );
    }
    if is_literal {
        return Ok(starts
            .into_iter()
            .map(|start| (start..start + old.len(), new.clone()))
            .collect());
    }
    // Where each CRLF's line feed stands in the haystack.
    let shortened: Vec<usize> = memmem::find_iter(document.text.as_bytes(), "\r\n")
        .enumerate()
        .map(|(count, at)| at - count)
        .collect();
    let original = |position: usize| position + shortened.partition_point(|feed| *feed < position);
    let (same_start, same_end) = common_ends(&old, &new);
    let fresh = &new[same_start..new.len() - same_end];
    let edit = |start: usize| {
        let range = original(start + same_start)..original(start + old.len() - same_end);
        (
            range.clone(),
            with_endings_of(fresh, &document.text[range], document.line_ending()),
        )
    };
    Ok(starts.into_iter().map(edit).collect())
}

/// How many bytes the two share at their start, and then at their end.
fn common_ends(old: &str, new: &str) -> (usize, usize) {
    let shared = |pairs: &mut dyn Iterator<Item = (char, char)>| -> usize {
        pairs
            .take_while(|(left, right)| left == right)
            .map(|(same, _)| same.len_utf8())
            .sum()
    };
    let start = shared(&mut old.chars().zip(new.chars()));
    (
        start,
        shared(&mut old[start..].chars().rev().zip(new[start..].chars().rev())),
    )
}

/// Gives each line of `new` the ending of the line that it replaces, and `usual` to lines that replace none.
fn with_endings_of(new: &str, replaced: &str, usual: &str) -> String {
    let ending_of = |line: &str| if line.ends_with("\r\n") { "\r\n" } else { "\n" };
    let old: Vec<&str> = replaced
        .split_inclusive('\n')
        .filter(|line| line.ends_with('\n'))
        .collect();
    let unchanged: std::collections::HashMap<&str, &str> = old
        .iter()
        .map(|line| (line.trim_end(), ending_of(line)))
        .collect();
    let is_line_for_line = old.len() == new.matches('\n').count();
    let ended = |(index, line): (usize, &str)| match line.strip_suffix('\n') {
        Some(content) if is_line_for_line => [content, ending_of(old[index])].concat(),
        Some(content) => [
            content,
            unchanged.get(content.trim_end()).copied().unwrap_or(usual),
        ]
        .concat(),
        None => line.to_owned(),
    };
    new.split_inclusive('\n').enumerate().map(ended).collect()
}
