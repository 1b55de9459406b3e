//! When text is not in a file: the place that is most like it. The time taken grows only with the input.

use std::collections::HashMap;
use std::fmt::Write;

use crate::text;

/// A line that is more common than this says little about where a block belongs.
const COMMON: usize = 32;
const COMPARED_BYTES: usize = 200;
const SHOWN_LINES: usize = 20;

/// The ASCII character that a typographic one stands for.
pub fn plain_form(character: char) -> char {
    match character {
        '\u{2010}'..='\u{2015}' | '\u{2212}' => '-',
        '\u{2018}'..='\u{201b}' => '\'',
        '\u{201c}'..='\u{201f}' => '"',
        '\u{a0}' | '\u{2002}'..='\u{200a}' | '\u{202f}' | '\u{205f}' | '\u{3000}' => ' ',
        other => other,
    }
}

/// The numbered lines of `file` that are most like `wanted`, as the end of an error message.
pub fn describe(file: &[&str], wanted: &[&str]) -> String {
    let Some(start) = by_equal_lines(file, wanted).or_else(|| by_similar_line(file, wanted)) else {
        return "Nothing in the file is like it; read the file again.".to_owned();
    };
    let differs = |(line, wanted): (&&str, &&str)| line != wanted;
    let first_difference = file[start..]
        .iter()
        .zip(wanted)
        .position(differs)
        .unwrap_or(0);
    let from = start + first_difference.saturating_sub(SHOWN_LINES / 2);
    let end = (start + wanted.len() + 1)
        .min(from + SHOWN_LINES)
        .min(file.len());
    let mut message = "The nearest text is:".to_owned();
    for (index, line) in file
        .iter()
        .enumerate()
        .take(end)
        .skip(from.saturating_sub(1))
    {
        // Writing to a string cannot fail.
        let _ = write!(message, "\n{}: {}", index + 1, text::clip(line, 300));
    }
    message
}

/// Each line that occurs in both votes for where the block would start.
fn by_equal_lines(file: &[&str], wanted: &[&str]) -> Option<usize> {
    let mut places: HashMap<&str, Vec<usize>> = wanted
        .iter()
        .map(|line| (line.trim(), Vec::new()))
        .collect();
    for (index, line) in file
        .iter()
        .enumerate()
        .filter(|(_, line)| line.trim().len() > 2)
    {
        places
            .get_mut(line.trim())
            .filter(|found| found.len() < COMMON)
            .into_iter()
            .for_each(|found| found.push(index));
    }
    let mut votes: HashMap<usize, usize> = HashMap::new();
    for (offset, line) in wanted.iter().enumerate() {
        for place in &places[line.trim()] {
            *votes.entry(place.saturating_sub(offset)).or_default() += line.trim().len();
        }
    }
    votes
        .into_iter()
        .max_by_key(|(start, votes)| (*votes, std::cmp::Reverse(*start)))
        .map(|(start, _)| start)
}

/// The line that shares the most pairs of bytes with the block's longest.
fn by_similar_line(file: &[&str], wanted: &[&str]) -> Option<usize> {
    let (offset, longest) = wanted
        .iter()
        .enumerate()
        .max_by_key(|(_, line)| line.trim().len())?;
    let pairs = |line: &str| -> Vec<[u8; 2]> {
        line.trim()
            .as_bytes()
            .array_windows()
            .take(COMPARED_BYTES)
            .copied()
            .collect()
    };
    let mut sought = pairs(longest);
    sought.sort_unstable();
    let likeness = |line: &str| {
        let own = pairs(line);
        let shared = own
            .iter()
            .filter(|pair| sought.binary_search(pair).is_ok())
            .count()
            .min(sought.len());
        2000 * shared / (own.len() + sought.len()).max(1)
    };
    let (likeness, index) = file
        .iter()
        .enumerate()
        .map(|(index, line)| (likeness(line), std::cmp::Reverse(index)))
        .max()?;
    (likeness > 200).then_some(index.0.saturating_sub(offset))
}
