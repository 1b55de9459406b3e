//! Finding a block of lines in a file, from an exact match down to a loose one.
//!
//! Each strictness has an index, built when first needed, so that many chunks cost no more than one pass.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::hash::{BuildHasher, RandomState};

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

/// A hash table of line numbers, in two flat lists, so that building it is linear and allocates nothing for a line.
struct Index {
    /// By bucket, and in order within each.
    places: Vec<usize>,
    /// Where each bucket starts in `places`, and where the last one ends.
    buckets: Vec<usize>,
    /// The rolling hash of all the lines before each.
    prefixes: Vec<u64>,
}

impl Strictness {
    const ALL: [Self; 4] = [
        Self::Exact,
        Self::TrailingSpace,
        Self::Indentation,
        Self::Punctuation,
    ];

    fn reduce(self, line: &str) -> Cow<'_, str> {
        match self {
            Self::Exact => line.into(),
            Self::TrailingSpace => line.trim_end().into(),
            Self::Punctuation if !line.is_ascii() => line.trim().chars().map(plain_form).collect(),
            Self::Indentation | Self::Punctuation => line.trim().into(),
        }
    }
}

impl Index {
    fn new(hashes: &[u64]) -> Self {
        let mut prefixes = Vec::with_capacity(hashes.len() + 1);
        prefixes.push(0);
        hashes
            .iter()
            .enumerate()
            .for_each(|(line, hash)| prefixes.push(roll(prefixes[line], *hash)));
        let mut index = Self {
            places: vec![0; hashes.len()],
            buckets: vec![0; hashes.len() / 4 + 2],
            prefixes,
        };
        for hash in hashes {
            let bucket = index.bucket_of(*hash);
            index.buckets[bucket] += 1;
        }
        (1..index.buckets.len())
            .for_each(|bucket| index.buckets[bucket] += index.buckets[bucket - 1]);
        for (line, hash) in hashes.iter().enumerate().rev() {
            let bucket = index.bucket_of(*hash);
            index.buckets[bucket] -= 1;
            index.places[index.buckets[bucket]] = line;
        }
        index
    }

    fn bucket_of(&self, hash: u64) -> usize {
        hash as usize % (self.buckets.len() - 1)
    }

    /// The lines at or after `from` that have this hash, among a few that only share its bucket.
    fn lines_like(&self, hash: u64, from: usize) -> &[usize] {
        let bucket = self.bucket_of(hash);
        let lines = &self.places[self.buckets[bucket]..self.buckets[bucket + 1]];
        &lines[lines.partition_point(|line| *line < from)..]
    }
}

fn roll(rolled: u64, hash: u64) -> u64 {
    rolled.wrapping_mul(BASE).wrapping_add(hash)
}

impl<'a> Finder<'a> {
    pub fn new(lines: &'a [&'a str]) -> Self {
        Self {
            lines,
            hasher: RandomState::new(),
            indexes: Default::default(),
            alphabetical: OnceCell::new(),
        }
    }

    /// The first match that starts at or after `from`, at the strictest level that has one.
    pub fn find(&self, block: &[&str], from: usize) -> Option<Found> {
        if block.is_empty() {
            return Some(Found {
                line: from,
                strictness: Strictness::Exact,
                others: 0,
            });
        }
        Strictness::ALL.into_iter().find_map(|strictness| {
            let mut candidates = self.candidates(block, from, strictness);
            let line = candidates.find(|line| self.matches_at(block, *line, strictness))?;
            Some(Found {
                line,
                strictness,
                others: candidates.take(COUNTED_MATCHES).count(),
            })
        })
    }

    /// The match that ends with the file's last line.
    pub fn find_at_end(&self, block: &[&str], from: usize) -> Option<Found> {
        let line = self
            .lines
            .len()
            .checked_sub(block.len())
            .filter(|line| *line >= from)?;
        let strictness = Strictness::ALL
            .into_iter()
            .find(|strictness| self.matches_at(block, line, *strictness))?;
        Some(Found {
            line,
            strictness,
            others: 0,
        })
    }

    /// The line at or after `from` that begins with `start`, if there is only one.
    pub fn only_line_beginning_with(&self, start: &str, from: usize) -> Option<usize> {
        let sorted = self.alphabetical.get_or_init(|| {
            let mut sorted: Vec<_> = self
                .lines
                .iter()
                .map(|line| line.trim_start())
                .zip(0..)
                .collect();
            sorted.sort_unstable();
            sorted
        });
        let start = start.trim();
        let beginning = sorted[sorted.partition_point(|(line, _)| *line < start)..]
            .iter()
            .take_while(|(line, _)| line.starts_with(start));
        let mut lines = beginning
            .map(|(_, number)| *number)
            .filter(|number| *number >= from);
        lines.next().filter(|_| lines.next().is_none())
    }

    fn matches_at(&self, block: &[&str], line: usize, strictness: Strictness) -> bool {
        block
            .iter()
            .zip(&self.lines[line..])
            .all(|(wanted, found)| strictness.reduce(wanted) == strictness.reduce(found))
    }

    /// The starts, in order, at which the block's rolling hash is found. Only its rarest line's places are tried.
    fn candidates(
        &self,
        block: &[&str],
        from: usize,
        strictness: Strictness,
    ) -> impl Iterator<Item = usize> {
        let hash = |line: &&str| self.hasher.hash_one(strictness.reduce(line));
        let hashes_of = |lines: &[&str]| -> Vec<u64> { lines.iter().map(hash).collect() };
        let index =
            self.indexes[strictness as usize].get_or_init(|| Index::new(&hashes_of(self.lines)));
        let hashes = hashes_of(block);
        let places = (0..)
            .zip(&hashes)
            .map(|(offset, hash)| (offset, index.lines_like(*hash, from + offset)));
        let (offset, rarest) = places
            .min_by_key(|(_, lines)| lines.len())
            .unwrap_or_default();
        let (wanted, length) = (hashes.iter().copied().fold(0, roll), block.len());
        let shift = hashes
            .iter()
            .fold(1, |shift: u64, _| shift.wrapping_mul(BASE));
        rarest
            .iter()
            .map(move |line| line - offset)
            .filter(move |start| {
                index.prefixes.get(start + length).is_some_and(|end| {
                    end.wrapping_sub(index.prefixes[*start].wrapping_mul(shift)) == wanted
                })
            })
    }
}
