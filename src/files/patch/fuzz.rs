//! A file, a form feed, then a patch. A patch that applies changes the lines that it names, and no others.

use std::path::Path;

use super::parse::{Operation, parse};
use super::update::edits;
use crate::files::document::{Document, line_ranges};

pub fn fuzz_patch(input: &[u8]) {
    let (file, patch) = input.split_at(memchr::memchr(0x0c, input).unwrap_or(0));
    let (path, patch) = (Path::new("file"), String::from_utf8_lossy(patch));
    let (Ok(sections), Ok(document)) = (parse(&patch), Document::decode(path, file)) else {
        return;
    };
    for section in sections {
        let Operation::Update { chunks, .. } = section.operation else {
            continue;
        };
        let Ok((edits, _)) = edits(&document, &chunks, path) else {
            continue;
        };
        assert!(edits.is_sorted_by(|one, next| one.0.end <= next.0.start));
        let Ok(bytes) = document.splice(&edits) else {
            continue;
        };
        let after = document
            .form
            .encoding
            .decode_without_bom_handling(&bytes[document.form.mark..])
            .0;
        // Blank lines are left out, since one at a chunk's end may be only the gap before the next.
        let count = |text: &str| {
            line_ranges(text)
                .into_iter()
                .filter(|line| !text[line.clone()].trim().is_empty())
                .count()
        };
        let lines = || chunks.iter().flat_map(|chunk| &chunk.lines);
        let removed: usize = lines()
            .filter(|line| !line.in_new)
            .map(|line| count(line.text))
            .sum();
        let added: usize = lines()
            .filter(|line| !line.in_old)
            .map(|line| count(line.text))
            .sum();
        assert_eq!(
            count(&after) + removed,
            count(&document.text) + added,
            "{after:?}"
        );
    }
}
