//! Finding the lines of a file that are most like some text that is not in it, in linear time.

use std::cmp::Reverse;
use std::collections::HashMap;

use crate::text;

/// A line that is more common than this says little about where a block belongs.
const MAX_OCCURRENCES: usize = 32;
const COMPARED_BYTES: usize = 200;
/// In thousandths. A line that is no more similar than this is not worth showing.
const MIN_SIMILARITY: usize = 200;
const SHOWN_LINES: usize = 20;

/// The ASCII character that a typographic one stands for. Any other is given back.
pub fn ascii_equivalent(character: char) -> char {
    match character {
        '\u{2010}'..='\u{2015}' | '\u{2212}' => '-',
        '\u{2018}'..='\u{201b}' => '\'',
        '\u{201c}'..='\u{201f}' => '"',
        '\u{a0}' | '\u{2002}'..='\u{200a}' | '\u{202f}' | '\u{205f}' | '\u{3000}' => ' ',
        other => other,
    }
}

/// The numbered lines of `file` that are most like `wanted`, as the end of a failure's message.
///
/// They start on a new line, which keeps them out of the audit log.
pub fn describe(file: &[&str], wanted: &[&str]) -> String {
    let Some(start) = by_equal_lines(file, wanted).or_else(|| by_similar_line(file, wanted)) else {
        return "Nothing in the file is like it; read the file again.".to_owned();
    };
    let first_difference = file[start..]
        .iter()
        .zip(wanted)
        .position(|(line, wanted)| line != wanted)
        .unwrap_or(0);
    let from = start + first_difference.saturating_sub(SHOWN_LINES / 2);
    let end = (start + wanted.len() + 1).min(from + SHOWN_LINES);

    let mut message = "The nearest text is:".to_owned();
    for (index, line) in file
        .iter()
        .enumerate()
        .take(end)
        .skip(from.saturating_sub(1))
    {
        message += &format!("\n{}: {}", index + 1, text::clip(line, 300));
    }
    message
}

/// Each line that occurs in both votes, by its length, for where the block would start.
fn by_equal_lines(file: &[&str], wanted: &[&str]) -> Option<usize> {
    let mut occurrences: HashMap<&str, Vec<usize>> = wanted
        .iter()
        .map(|line| (line.trim(), Vec::new()))
        .collect();
    for (index, line) in file.iter().enumerate() {
        let line = line.trim();
        if line.len() > 2
            && let Some(found) = occurrences.get_mut(line)
            && found.len() < MAX_OCCURRENCES
        {
            found.push(index);
        }
    }

    let mut votes: HashMap<usize, usize> = HashMap::new();
    for (offset, line) in wanted.iter().enumerate() {
        let line = line.trim();
        for index in &occurrences[line] {
            *votes.entry(index.saturating_sub(offset)).or_default() += line.len();
        }
    }
    let (start, _) = votes
        .into_iter()
        .max_by_key(|(start, votes)| (*votes, Reverse(*start)))?;
    Some(start)
}

/// Lines the block up by the line that shares the most pairs of bytes with the block's longest.
fn by_similar_line(file: &[&str], wanted: &[&str]) -> Option<usize> {
    let (offset, longest) = wanted
        .iter()
        .enumerate()
        .max_by_key(|(_, line)| line.trim().len())?;
    let mut sought = byte_pairs(longest);
    sought.sort_unstable();
    let (best, Reverse(index)) = file
        .iter()
        .enumerate()
        .map(|(index, line)| (similarity(&byte_pairs(line), &sought), Reverse(index)))
        .max()?;
    (best > MIN_SIMILARITY).then_some(index.saturating_sub(offset))
}

fn byte_pairs(line: &str) -> Vec<[u8; 2]> {
    let bytes = line.trim().as_bytes();
    bytes
        .array_windows()
        .take(COMPARED_BYTES)
        .copied()
        .collect()
}

/// Dice's coefficient, in thousandths.
fn similarity(pairs: &[[u8; 2]], sorted: &[[u8; 2]]) -> usize {
    let shared = pairs
        .iter()
        .filter(|pair| sorted.binary_search(pair).is_ok())
        .count();
    2000 * shared.min(sorted.len()) / (pairs.len() + sorted.len()).max(1)
}
