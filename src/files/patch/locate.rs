//! Finding a block of lines in a file, from an exact match down to a loose one.
//!
//! Each strictness has an index, built when first needed, so that many chunks cost no more than one pass.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::hash::{BuildHasher, RandomState};
use std::ops::Range;

use crate::files::nearest::plain_form;

/// Other matches are counted up to this many.
pub const COUNTED_MATCHES: usize = 20;
/// An odd multiplier for the rolling hash over lines.
const BASE: u64 = 0x9e37_79b9_7f4a_7c15;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strictness {
    Exact,
    TrailingSpace,
    Indentation,
    Punctuation,
}

pub struct Found {
    pub line: usize,
    pub strictness: Strictness,
    /// How many later places match as well.
    pub others: usize,
}

pub struct Finder<'a> {
    lines: &'a [&'a str],
    hasher: RandomState,
    indexes: [OnceCell<Index>; 4],
    /// Each line without its indentation, and its number, sorted.
    alphabetical: OnceCell<Vec<(&'a str, usize)>>,
}

struct Index {
    /// Each line's hash and number, sorted.
    places: Vec<(u64, usize)>,
    /// The rolling hash of all the lines before each.
    prefixes: Vec<u64>,
}

impl Strictness {
    const ALL: [Self; 4] = [Self::Exact, Self::TrailingSpace, Self::Indentation, Self::Punctuation];

    fn reduce(self, line: &str) -> Cow<'_, str> {
        match self {
            Self::Exact => line.into(),
            Self::TrailingSpace => line.trim_end().into(),
            Self::Punctuation if !line.is_ascii() => line.trim().chars().map(plain_form).collect(),
            Self::Indentation | Self::Punctuation => line.trim().into(),
        }
    }
}

impl<'a> Finder<'a> {
    pub fn new(lines: &'a [&'a str]) -> Self {
        Self { lines, hasher: RandomState::new(), indexes: Default::default(), alphabetical: OnceCell::new() }
    }

    /// The first match that starts at or after `from`, at the strictest level that has one.
    pub fn find(&self, block: &[&str], from: usize) -> Option<Found> {
        if block.is_empty() {
            return Some(Found { line: from, strictness: Strictness::Exact, others: 0 });
        }
        Strictness::ALL.into_iter().find_map(|strictness| {
            let mut candidates = self.candidates(block, from, strictness);
            let line = candidates.find(|line| self.matches_at(block, *line, strictness))?;
            Some(Found { line, strictness, others: candidates.take(COUNTED_MATCHES).count() })
        })
    }

    /// The match that ends with the file's last line.
    pub fn find_at_end(&self, block: &[&str], from: usize) -> Option<Found> {
        let line = self.lines.len().checked_sub(block.len()).filter(|line| *line >= from)?;
        let strictness = Strictness::ALL.into_iter().find(|strictness| self.matches_at(block, line, *strictness))?;
        Some(Found { line, strictness, others: 0 })
    }

    /// The line at or after `from` that begins with `start`, if there is only one.
    pub fn only_line_beginning_with(&self, start: &str, from: usize) -> Option<usize> {
        let sorted = self.alphabetical.get_or_init(|| {
            let mut sorted: Vec<_> = self.lines.iter().map(|line| line.trim_start()).zip(0..).collect();
            sorted.sort_unstable();
            sorted
        });
        let start = start.trim();
        let beginning = sorted[sorted.partition_point(|(line, _)| *line < start)..]
            .iter()
            .take_while(|(line, _)| line.starts_with(start));
        let mut lines = beginning.map(|(_, number)| *number).filter(|number| *number >= from);
        lines.next().filter(|_| lines.next().is_none())
    }

    fn matches_at(&self, block: &[&str], line: usize, strictness: Strictness) -> bool {
        block
            .iter()
            .zip(&self.lines[line..])
            .all(|(wanted, found)| strictness.reduce(wanted) == strictness.reduce(found))
    }

    /// The starts, in order, at which the block's rolling hash is found. Only its rarest line's places are tried.
    fn candidates(&self, block: &[&str], from: usize, strictness: Strictness) -> impl Iterator<Item = usize> {
        let hash = |line: &&str| self.hasher.hash_one(strictness.reduce(line));
        let roll = |rolled: u64, hash: u64| rolled.wrapping_mul(BASE).wrapping_add(hash);
        let index = self.indexes[strictness as usize].get_or_init(|| {
            let mut places: Vec<(u64, usize)> = self.lines.iter().map(hash).zip(0..).collect();
            let mut prefixes = vec![0];
            places.iter().for_each(|(hash, line)| prefixes.push(roll(prefixes[*line], *hash)));
            places.sort_unstable();
            Index { places, prefixes }
        });
        let places_of = |(offset, hash): (usize, &u64)| -> (usize, Range<usize>) {
            let first_from = |line: usize| index.places.partition_point(|place| *place < (*hash, line));
            (offset, first_from(from + offset)..first_from(usize::MAX))
        };
        let hashes: Vec<u64> = block.iter().map(hash).collect();
        let (offset, rarest) =
            hashes.iter().enumerate().map(places_of).min_by_key(|(_, places)| places.len()).unwrap_or_default();
        let (wanted, length) = (hashes.iter().copied().fold(0, roll), block.len());
        let shift = hashes.iter().fold(1, |shift: u64, _| shift.wrapping_mul(BASE));
        index.places[rarest].iter().map(move |(_, line)| line - offset).filter(move |start| {
            index
                .prefixes
                .get(start + length)
                .is_some_and(|end| end.wrapping_sub(index.prefixes[*start].wrapping_mul(shift)) == wanted)
        })
    }
}
