//! Finding a block of lines in a file, from an exact match down to a loose one.
//!
//! Each strictness has an index, built when first needed, so that many chunks cost no more than one
//! pass over the file. Lines are numbered from 0 here.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::hash::{BuildHasher, RandomState};

use crate::files::nearest::ascii_equivalent;

/// Other matches are counted up to this many.
pub const COUNTED_MATCHES: usize = 20;
/// An odd multiplier for the rolling hash over lines.
const BASE: u64 = 0x9e37_79b9_7f4a_7c15;

/// What a comparison of two lines ignores. Each ignores all that those before it do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strictness {
    Exact,
    TrailingSpace,
    Indentation,
    Punctuation,
}

/// Where a block of lines starts in a file, and how well it matched.
pub struct Found {
    pub line: usize,
    pub strictness: Strictness,
    /// How many later matches there are.
    pub others: usize,
}

/// Searches the lines of one file.
pub struct Finder<'a> {
    lines: &'a [&'a str],
    hasher: RandomState,
    /// One for each [`Strictness`].
    indexes: [OnceCell<Index>; 4],
    /// Each line without its indentation, and its number, sorted.
    alphabetical: OnceCell<Vec<(&'a str, usize)>>,
}

/// A hash table of line numbers. It is two flat lists, so that building it is linear and allocates
/// nothing for a line.
struct Index {
    /// By bucket, and in order within each.
    line_numbers: Vec<usize>,
    /// Where each bucket starts in `line_numbers`, and where the last one ends.
    buckets: Vec<usize>,
    /// For each line, and for the end of the file, the rolling hash of all the lines before it.
    prefixes: Vec<u64>,
}

impl Strictness {
    const ALL: [Self; 4] = [
        Self::Exact,
        Self::TrailingSpace,
        Self::Indentation,
        Self::Punctuation,
    ];

    /// `line` without what this strictness ignores.
    fn normalize(self, line: &str) -> Cow<'_, str> {
        match self {
            Self::Exact => line.into(),
            Self::TrailingSpace => line.trim_end().into(),
            Self::Punctuation if !line.is_ascii() => {
                line.trim().chars().map(ascii_equivalent).collect()
            }
            Self::Indentation | Self::Punctuation => line.trim().into(),
        }
    }
}

impl Found {
    pub fn exactly_at(line: usize) -> Self {
        Self {
            line,
            strictness: Strictness::Exact,
            others: 0,
        }
    }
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
            return Some(Found::exactly_at(from));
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
        let line = self.lines.len().checked_sub(block.len())?;
        if line < from {
            return None;
        }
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
            let unindented = self.lines.iter().map(|line| line.trim_start());
            let mut sorted: Vec<_> = unindented.zip(0..).collect();
            sorted.sort_unstable();
            sorted
        });
        let start = start.trim();
        let first = sorted.partition_point(|(line, _)| *line < start);
        let mut numbers = sorted[first..]
            .iter()
            .take_while(|(line, _)| line.starts_with(start))
            .map(|(_, number)| *number)
            .filter(|number| *number >= from);
        let number = numbers.next()?;
        numbers.next().is_none().then_some(number)
    }

    fn matches_at(&self, block: &[&str], line: usize, strictness: Strictness) -> bool {
        let mut pairs = block.iter().zip(&self.lines[line..]);
        pairs.all(|(wanted, found)| strictness.normalize(wanted) == strictness.normalize(found))
    }

    /// The starts, in order, at which the block's rolling hash is found.
    fn candidates(
        &self,
        block: &[&str],
        from: usize,
        strictness: Strictness,
    ) -> impl Iterator<Item = usize> {
        let index = self.indexes[strictness as usize]
            .get_or_init(|| Index::new(&self.hash_each(self.lines, strictness)));
        let hashes = self.hash_each(block, strictness);

        // Only the occurrences of the block's rarest line are tried.
        let (offset, rarest) = hashes
            .iter()
            .enumerate()
            .map(|(offset, hash)| (offset, index.lines_like(*hash, from + offset)))
            .min_by_key(|(_, lines)| lines.len())
            .unwrap_or_default();

        let wanted = hashes.iter().copied().fold(0, roll);
        let length = block.len();
        // What rolling over the block multiplies the hash of the lines before it by.
        let shift = (0..length).fold(1, |shift: u64, _| shift.wrapping_mul(BASE));
        let has_wanted_hash = move |start: &usize| {
            let Some(through_block) = index.prefixes.get(start + length) else {
                return false;
            };
            let before_block = index.prefixes[*start].wrapping_mul(shift);
            through_block.wrapping_sub(before_block) == wanted
        };
        rarest
            .iter()
            .map(move |line| line - offset)
            .filter(has_wanted_hash)
    }

    fn hash_each(&self, lines: &[&str], strictness: Strictness) -> Vec<u64> {
        let hash = |line: &&str| self.hasher.hash_one(strictness.normalize(line));
        lines.iter().map(hash).collect()
    }
}

impl Index {
    /// `hashes` has the hash of each line of the file.
    fn new(hashes: &[u64]) -> Self {
        let mut prefixes = Vec::with_capacity(hashes.len() + 1);
        let mut rolled = 0;
        prefixes.push(rolled);
        for hash in hashes {
            rolled = roll(rolled, *hash);
            prefixes.push(rolled);
        }
        let mut index = Self {
            line_numbers: vec![0; hashes.len()],
            buckets: vec![0; hashes.len() / 4 + 2],
            prefixes,
        };

        // A counting sort: size the buckets, find where each ends, then fill each from its end.
        for hash in hashes {
            let bucket = index.bucket_of(*hash);
            index.buckets[bucket] += 1;
        }
        let mut total = 0;
        for bucket in &mut index.buckets {
            total += *bucket;
            *bucket = total;
        }
        for (line, hash) in hashes.iter().enumerate().rev() {
            let bucket = index.bucket_of(*hash);
            index.buckets[bucket] -= 1;
            index.line_numbers[index.buckets[bucket]] = line;
        }
        index
    }

    fn bucket_of(&self, hash: u64) -> usize {
        hash as usize % (self.buckets.len() - 1)
    }

    /// The lines at or after `from` that have this hash, among a few that only share its bucket.
    fn lines_like(&self, hash: u64, from: usize) -> &[usize] {
        let bucket = self.bucket_of(hash);
        let lines = &self.line_numbers[self.buckets[bucket]..self.buckets[bucket + 1]];
        &lines[lines.partition_point(|line| *line < from)..]
    }
}

fn roll(rolled: u64, hash: u64) -> u64 {
    rolled.wrapping_mul(BASE).wrapping_add(hash)
}
