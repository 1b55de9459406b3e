//! Comparing two texts by lines, in a time that grows with their length.
//!
//! Long texts are compared a window at a time, starting at each difference. What lies between the
//! differences is only passed over, so it costs neither hashing nor memory.

use std::fmt::Write;
use std::time::Instant;

use similar::udiff::UnifiedHunkHeader;
use similar::{Algorithm, DiffOp, DiffTag};

/// Texts of up to this many lines are compared in one piece.
const SHORT_TEXT: usize = 5000;
/// In lines.
const FIRST_WINDOW: usize = 64;
/// Hunks leave line endings out, so a change to those alone would look like no change at all.
const ENDINGS_NOTE: &str = "\\ The lines above differ only in their line endings.\n";

/// The hunks of a unified diff. Past `deadline` they are coarser, and still right.
pub fn unified_diff(old: &str, new: &str, deadline: Instant) -> String {
    let old = lines_of(old);
    let new = lines_of(new);
    let operations = if old.len().max(new.len()) <= SHORT_TEXT {
        similar::capture_diff_slices_deadline(Algorithm::Myers, &old, &new, Some(deadline))
    } else {
        compare_in_windows(&old, &new, deadline)
    };
    let mut hunks = String::new();
    for group in similar::group_diff_ops(operations, 1) {
        // Writing to a string cannot fail.
        let _ = writeln!(hunks, "{}", UnifiedHunkHeader::new(&group));
        for operation in &group {
            for change in operation.iter_changes(&old, &new) {
                let _ = writeln!(hunks, "{}{}", change.tag(), without_ending(change.value()));
            }
            if operation.tag() != DiffTag::Replace {
                continue;
            }
            let removed = old[operation.old_range()].iter().copied();
            let added = new[operation.new_range()].iter().copied();
            if removed.map(without_ending).eq(added.map(without_ending)) {
                hunks += ENDINGS_NOTE;
            }
        }
    }
    hunks
}

fn without_ending(line: &str) -> &str {
    line.trim_end_matches(['\r', '\n'])
}

fn lines_of(text: &str) -> Vec<&str> {
    let count = memchr::memchr_iter(b'\n', text.as_bytes()).count() + 1;
    let mut lines = Vec::with_capacity(count);
    lines.extend(text.split_inclusive('\n'));
    lines
}

fn compare_in_windows(old: &[&str], new: &[&str], deadline: Instant) -> Vec<DiffOp> {
    let mut operations = Vec::new();
    let mut old_index = 0;
    let mut new_index = 0;
    let mut window = FIRST_WINDOW;
    loop {
        let pairs = old[old_index..].iter().zip(&new[new_index..]);
        let len = pairs.take_while(|(one, other)| one == other).count();
        if len > 0 {
            operations.push(DiffOp::Equal {
                old_index,
                new_index,
                len,
            });
            old_index += len;
            new_index += len;
        }

        let old_end = old.len().min(old_index + window);
        let new_end = new.len().min(new_index + window);
        let found = similar::capture_diff_deadline(
            Algorithm::Myers,
            old,
            old_index..old_end,
            new,
            new_index..new_end,
            Some(deadline),
        );
        if old_end == old.len() && new_end == new.len() {
            operations.extend(found);
            return operations;
        }
        let Some(settled) = settled_count(&found, window) else {
            window *= 4;
            continue;
        };
        operations.extend_from_slice(&found[..settled]);
        old_index = found[settled].old_range().start;
        new_index = found[settled].new_range().start;
        window = FIRST_WINDOW;
    }
}

/// How many of a window's operations to keep. The next one is a run of equal lines.
///
/// Unless half of the window matches, its matches may be chance. The later ones may be so in any
/// case, since the window's end cuts through the texts.
fn settled_count(found: &[DiffOp], window: usize) -> Option<usize> {
    let equal_lines = |operation: &DiffOp| match operation.tag() {
        DiffTag::Equal => operation.old_range().len(),
        _ => 0,
    };
    if found.iter().map(equal_lines).sum::<usize>() < window / 2 {
        return None;
    }
    let mut matched = 0;
    found.iter().position(|operation| {
        matched += equal_lines(operation);
        matched >= window / 4
    })
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn never() -> Instant {
        Instant::now() + Duration::from_secs(3600)
    }

    #[test]
    fn windows_find_what_one_comparison_does() {
        let old: Vec<String> = (0..3000).map(|number| format!("{number}\n")).collect();
        let mut new = old.clone();
        new.truncate(2900);
        new.drain(2000..2300);
        let added = (0..500).map(|number| format!("new {number}\n"));
        new.splice(1000..1000, added);
        for index in (0..600).step_by(7) {
            new[index].insert(0, '!');
        }
        let (old, new) = (old.concat(), new.concat());
        let (old, new) = (lines_of(&old), lines_of(&new));
        let sides = |operations: Vec<DiffOp>| -> Vec<_> {
            let equal = operations.iter().filter(|one| one.tag() == DiffTag::Equal);
            equal.map(DiffOp::as_tag_tuple).collect()
        };
        assert_eq!(
            sides(compare_in_windows(&old, &new, never())),
            sides(similar::capture_diff_slices(Algorithm::Myers, &old, &new))
        );
    }

    #[test]
    fn the_operations_always_make_the_new_text() {
        let mut random = fastrand::Rng::with_seed(1);
        let words = ["a", "b", "c", "d", "e"];
        for round in 0..60 {
            let length = random.usize(..400);
            let old: Vec<&str> = (0..length).map(|_| words[random.usize(..5)]).collect();
            let mut new = old.clone();
            for _ in 0..random.usize(..8) {
                let start = random.usize(..=new.len());
                let end = new.len().min(start + random.usize(..40));
                let added = vec![words[random.usize(..5)]; random.usize(..40)];
                new.splice(start..end, added);
            }
            let mut made: Vec<&str> = Vec::new();
            let mut used = 0;
            for operation in compare_in_windows(&old, &new, never()) {
                used += operation.old_range().len();
                made.extend_from_slice(match operation.tag() {
                    DiffTag::Equal => &old[operation.old_range()],
                    DiffTag::Delete => &[],
                    _ => &new[operation.new_range()],
                });
            }
            assert_eq!((used, made), (old.len(), new), "round {round}");
        }
    }

    #[test]
    fn a_change_of_line_endings_alone_is_said() {
        let hunks = unified_diff("a\nb\n", "a\r\nb\n", never());
        assert!(hunks.ends_with(&format!("-a\n+a\n{ENDINGS_NOTE} b\n")));
        assert!(!unified_diff("a\n", "b\r\n", never()).contains(ENDINGS_NOTE));
    }
}
