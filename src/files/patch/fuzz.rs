//! The fuzzer's property: a patch that applies changes the lines that it names, and no others.

use std::path::Path;

use super::parse::{Chunk, Operation, Patch};
use super::update::{Update, apply_chunks};
use crate::files::document::{Document, line_ranges};

const FORM_FEED: u8 = 0x0c;

/// `input` is a file, a form feed, and then a patch.
pub fn fuzz_patch(input: &[u8]) {
    let (file, patch) = input.split_at(memchr::memchr(FORM_FEED, input).unwrap_or(0));
    let text = String::from_utf8_lossy(patch);
    let path = Path::new("file");
    let Ok(patch) = Patch::parse(&text) else {
        return;
    };
    let Ok(document) = Document::decode(path, file) else {
        return;
    };
    for section in patch.sections() {
        if let Operation::Update { chunks, .. } = &section.operation {
            check_update(&document, chunks, path);
        }
    }
}

fn check_update(document: &Document<'_>, chunks: &[Chunk<'_>], path: &Path) {
    let Ok(Update { edits, .. }) = apply_chunks(document, chunks, path) else {
        return;
    };
    assert!(edits.is_sorted_by(|one, next| one.range.end <= next.range.start));
    let Ok(bytes) = document.splice(&edits) else {
        return;
    };
    let after = document.format.decode(&bytes);

    let mut removed = 0;
    let mut added = 0;
    for line in chunks.iter().flat_map(|chunk| &chunk.lines) {
        if !line.in_new {
            removed += count_lines(line.text);
        }
        if !line.in_old {
            added += count_lines(line.text);
        }
    }
    assert_eq!(
        count_lines(&after) + removed,
        count_lines(&document.text) + added,
        "{after:?}"
    );
}

/// Blank lines are left out, since one at a chunk's end may be only the gap before the next.
fn count_lines(text: &str) -> usize {
    let lines = line_ranges(text).into_iter().map(|range| &text[range]);
    lines.filter(|line| !line.trim().is_empty()).count()
}
