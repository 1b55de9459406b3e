//! Planning to write a whole file, add to one, or replace text in one.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use memchr::memmem;

use super::steps::{EDIT_LIMIT, Plan};
use crate::failure::{IoContext, Result, fail};
use crate::files::checked_path::CheckedPath;
use crate::files::document::{Document, Edit, line_ranges};
use crate::files::node::Node;
use crate::files::source::Source;
use crate::files::{line_endings, nearest};

const BYTE_ORDER_MARK: char = '\u{feff}';

/// What to write to a file.
pub enum Content {
    /// Takes the encoding and line endings of the file that it goes into.
    Text(String),
    Bytes(Vec<u8>),
    /// A temporary file of Longarm's own.
    Download(File),
}

/// Text to find in a file, and what to put in its place.
pub struct Replacement<'a> {
    pub old: &'a str,
    pub new: &'a str,
    /// Replace every match. Otherwise there must be exactly one.
    pub all: bool,
}

impl Plan {
    /// Creates `file`, or replaces all that it holds.
    pub fn overwrite(&mut self, file: &CheckedPath, content: Content) -> Result<()> {
        let source = match content {
            Content::Text(text) => Source::from(self.encode_like(file, text)?),
            Content::Bytes(bytes) => Source::from(bytes),
            Content::Download(download) => Source::Slice {
                size: download.metadata().context("save", file.path())?.len(),
                offset: 0,
                file: Arc::new(download),
            },
        };
        self.overwritten.push(file.path().to_owned());
        self.write(file, source, None)
    }

    /// Creates `file`, or adds to its end. A program that has it open can go on writing.
    pub fn append(&mut self, file: &CheckedPath, content: Content) -> Result<()> {
        let is_as_on_disk = !self.sources.contains_key(file.path());
        let present = self.read(file)?.unwrap_or_default();
        let added = match content {
            Content::Text(text) => {
                let document = Document::decode(file.path(), &present)?;
                let text = with_endings_like(&text, "", document.line_ending());
                document.encode(&text)?.into_owned()
            }
            Content::Bytes(bytes) => bytes,
            Content::Download(_) => fail!(
                InvalidArgument,
                "an attachment cannot be appended. Save it to a file of its own."
            ),
        };
        self.write(
            file,
            Source::from([&present[..], &added[..]].concat()),
            None,
        )?;
        if let Some(step) = self.steps.get_mut(file.path())
            && step.before.is_file()
            && is_as_on_disk
        {
            step.in_place = true;
            step.appends = true;
        }
        Ok(())
    }

    /// Gives how many matches were replaced.
    pub fn replace(&mut self, file: &CheckedPath, replacement: &Replacement<'_>) -> Result<usize> {
        let bytes = self.read_existing(file)?;
        let document = Document::decode(file.path(), &bytes)?;
        let edits = replacement.edits(&document, file.path())?;
        self.write(file, Source::from(document.splice(&edits)?), None)?;
        Ok(edits.len())
    }

    /// A model reads and writes plain UTF-8 with LF, so a file that it rewrites keeps its own
    /// encoding and line endings.
    fn encode_like(&mut self, file: &CheckedPath, text: String) -> Result<Vec<u8>> {
        let present = match self.node(file.path())? {
            Node::File { size, .. } if size <= EDIT_LIMIT => self.read_existing(file)?,
            _ => return Ok(text.into_bytes()),
        };
        let Ok(document) = Document::decode(file.path(), &present) else {
            return Ok(text.into_bytes());
        };
        // The file keeps its own byte order mark, and needs no second one.
        let body = match text.strip_prefix(BYTE_ORDER_MARK) {
            Some(rest) if document.format.bom_length > 0 => rest,
            _ => text.as_str(),
        };
        let bytes = document.splice(&[Edit {
            range: 0..document.text.len(),
            text: with_endings_like(body, &document.text, document.line_ending()),
        }])?;
        if bytes != text.as_bytes() {
            let remark =
                "The file keeps its encoding and line endings; base64=true writes exact bytes.";
            self.remarks.push(remark.to_owned());
        }
        Ok(bytes)
    }
}

impl Replacement<'_> {
    /// One edit for each match. `path` is for messages only.
    fn edits(&self, document: &Document<'_>, path: &Path) -> Result<Vec<Edit>> {
        let old = self.old.trim_start_matches(BYTE_ORDER_MARK);
        if old.is_empty() {
            fail!(
                InvalidArgument,
                "old_text is empty. Give the text to replace, or use file_write to create or \
                 append."
            );
        }
        // Text with a line's CR is matched as it is, if it can be, so that line endings can be
        // changed on purpose.
        let has_ending = old.contains("\r\n") || old.ends_with('\r');
        let is_literal = has_ending && document.text.contains(old);
        if !is_literal {
            return self.edits_keeping_line_endings(document, old, path);
        }
        let starts = self.find_matches(&document.text, old, path)?;
        let edit = |start: usize| Edit {
            range: start..start + old.len(),
            text: self.new.to_owned(),
        };
        Ok(starts.into_iter().map(edit).collect())
    }

    /// Matches with CRLF read as LF, and gives the new text the endings of what it replaces.
    fn edits_keeping_line_endings(
        &self,
        document: &Document<'_>,
        old: &str,
        path: &Path,
    ) -> Result<Vec<Edit>> {
        let haystack = document.text.replace("\r\n", "\n");
        let old = old.replace("\r\n", "\n");
        let new = self.new.replace("\r\n", "\n");
        let starts = self.find_matches(&haystack, &old, path)?;

        // Where in the haystack each line feed is that lost its CR.
        let shortened: Vec<usize> = memmem::find_iter(document.text.as_bytes(), "\r\n")
            .enumerate()
            .map(|(earlier, position)| position - earlier)
            .collect();
        let in_document =
            |position: usize| position + shortened.partition_point(|feed| *feed < position);

        // What the two texts share at either end is left untouched.
        let prefix = common_length(old.chars(), new.chars());
        let suffix = common_length(old[prefix..].chars().rev(), new[prefix..].chars().rev());
        let changed = &new[prefix..new.len() - suffix];
        let usual_ending = document.line_ending();
        let edit = |start: usize| {
            let range = in_document(start + prefix)..in_document(start + old.len() - suffix);
            let text = with_endings_of(changed, &document.text[range.clone()], usual_ending);
            Edit { range, text }
        };
        Ok(starts.into_iter().map(edit).collect())
    }

    /// Where `old` starts in `haystack`. Fails if that is nowhere, or is ambiguous.
    fn find_matches(&self, haystack: &str, old: &str, path: &Path) -> Result<Vec<usize>> {
        let path = path.display();
        let bytes = haystack.as_bytes();
        let starts: Vec<usize> = memmem::find_iter(bytes, old).collect();
        let Some(&first) = starts.first() else {
            let ranges = line_ranges(haystack);
            let lines: Vec<&str> = ranges.into_iter().map(|line| &haystack[line]).collect();
            let wanted: Vec<&str> = old.lines().collect();
            fail!(
                NotFound,
                "old_text is not in {path}, so nothing was changed. It must match exactly, spaces \
                 included. {}",
                nearest::describe(&lines, &wanted)
            );
        };
        // This also finds a second match that overlaps the first, which `starts` leaves out.
        if !self.all && memmem::find(&bytes[first + 1..], old.as_bytes()).is_some() {
            let line_of = |start: &usize| memchr::memchr_iter(b'\n', &bytes[..*start]).count() + 1;
            let lines: Vec<String> = starts
                .iter()
                .take(8)
                .map(|start| line_of(start).to_string())
                .collect();
            fail!(
                Conflict,
                "old_text occurs {} times in {path} (first on lines {}), so nothing was changed. \
                 Add the text round the one you mean, or set replace_all.",
                starts.len().max(2),
                lines.join(", ")
            );
        }
        Ok(starts)
    }
}

/// How many bytes the two have in common before they first differ.
fn common_length(left: impl Iterator<Item = char>, right: impl Iterator<Item = char>) -> usize {
    left.zip(right)
        .take_while(|(left, right)| left == right)
        .map(|(same, _)| same.len_utf8())
        .sum()
}

/// As [`with_endings_of`], except that text with a CRLF of its own is taken to mean its endings.
fn with_endings_like(new: &str, replaced: &str, usual: &'static str) -> String {
    if new.contains("\r\n") || usual == "\r" {
        return new.to_owned();
    }
    with_endings_of(new, replaced, usual)
}

/// Gives each line of `new` the ending of the line that it replaces, or else `usual`.
fn with_endings_of(new: &str, replaced: &str, usual: &'static str) -> String {
    let mut old_lines = Vec::new();
    let mut old_endings = Vec::new();
    for line in replaced.split_inclusive('\n') {
        let ending = if line.ends_with("\r\n") { "\r\n" } else { "\n" };
        if let Some(content) = line.strip_suffix(ending) {
            old_lines.push(content);
            old_endings.push(ending);
        }
    }
    let mut new_lines: Vec<&str> = new.split('\n').collect();
    let unended = new_lines.pop().unwrap_or_default();
    let endings = line_endings::inherit(&old_lines, &old_endings, &new_lines, usual);

    let mut text = String::with_capacity(new.len());
    for (line, ending) in new_lines.iter().zip(endings) {
        text.push_str(line);
        text.push_str(ending);
    }
    text + unended
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::failure::Code;

    fn replace(file: &str, old: &str, new: &str) -> Result<String> {
        let path = Path::new("file");
        let document = Document::decode(path, file.as_bytes())?;
        let replacement = Replacement {
            old,
            new,
            all: false,
        };
        let edits = replacement.edits(&document, path)?;
        Ok(String::from_utf8(document.splice(&edits)?).unwrap())
    }

    #[test]
    fn each_replaced_line_keeps_its_ending() {
        let replaced = replace("a\r\nb\nc\r\n", "a\nb\nc", "x\ny\nz").unwrap();
        assert_eq!(replaced, "x\r\ny\nz\r\n");
    }

    #[test]
    fn matches_that_overlap_are_ambiguous() {
        assert_eq!(replace("aaa", "aa", "b").unwrap_err().code, Code::Conflict);
    }

    #[test]
    fn a_miss_quotes_the_file_only_below_its_first_line() {
        let failure = replace("secret one\n", "secret two", "x").unwrap_err();
        let (first_line, rest) = failure.message.split_once('\n').unwrap();
        assert!(!first_line.contains("secret"), "{first_line}");
        assert_eq!(rest, "1: secret one");
    }
}
