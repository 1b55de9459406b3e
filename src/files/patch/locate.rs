//! Finding a block of lines in a file, from an exact match down to a loose one.
//!
//! Each strictness has an index of lines, built when first needed, so that many chunks cost no more
//! than one pass over the file. Where all of a block's lines are common, an index of longer runs of
//! lines takes over. Lines are numbered from 0 here.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::hash::{BuildHasher, RandomState};
use std::ops::Range;

use crate::files::nearest::ascii_equivalent;

/// Other matches are counted up to this many.
pub const COUNTED_MATCHES: usize = 20;
/// A line that occurs more often than this is too common to search by.
const COMMON_LINE: usize = 128;
/// Runs of 1, 2, 4 lines and so on can be indexed, in this many lengths.
const RUN_LENGTHS: usize = 6;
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
    /// How many other matches the search could have taken.
    pub others: usize,
    /// A later match that is just as near to the line that was asked for.
    pub tied_with: Option<usize>,
}

/// Searches the lines of one file.
pub struct Finder<'a> {
    lines: &'a [&'a str],
    hasher: RandomState,
    /// For each [`Strictness`], the [`rolling_hashes`] of the file.
    prefixes: [OnceCell<Vec<u64>>; 4],
    /// For each [`Strictness`], one for each length of run.
    indexes: [[OnceCell<Index>; RUN_LENGTHS]; 4],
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
            tied_with: None,
        }
    }
}

impl<'a> Finder<'a> {
    pub fn new(lines: &'a [&'a str]) -> Self {
        Self {
            lines,
            hasher: RandomState::new(),
            prefixes: Default::default(),
            indexes: Default::default(),
            alphabetical: OnceCell::new(),
        }
    }

    /// The first match that starts at or after `from`, at the strictest level that has one.
    pub fn find(&self, block: &[&str], from: usize) -> Option<Found> {
        self.find_near(block, from, from)
    }

    /// As [`Self::find`], for the match that starts nearest to line `near`.
    pub fn find_near(&self, block: &[&str], from: usize, near: usize) -> Option<Found> {
        if block.is_empty() {
            return Some(Found::exactly_at(from));
        }
        let near = near.max(from);
        let end = self.lines.len().max(near);
        Strictness::ALL.into_iter().find_map(|strictness| {
            let is_match = |line: &usize| self.matches_at(block, *line, strictness);
            let mut earlier = self.candidates(block, from..near, strictness).rev();
            let mut later = self.candidates(block, near..end, strictness);
            let before = earlier.find(is_match);
            let after = later.find(is_match);
            let line = before
                .into_iter()
                .chain(after)
                .min_by_key(|line| line.abs_diff(near))?;
            let runner_up = after.filter(|_| before.is_some());
            let others = earlier.chain(later).chain(runner_up);
            Some(Found {
                line,
                strictness,
                others: others.take(COUNTED_MATCHES).count(),
                tied_with: after.filter(|after| line < near && after - near == near - line),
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
            strictness,
            ..Found::exactly_at(line)
        })
    }

    pub fn is_exactly_at(&self, block: &[&str], line: usize) -> bool {
        let fits = line.saturating_add(block.len()) <= self.lines.len();
        fits && self.matches_at(block, line, Strictness::Exact)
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

    /// The lines among `starts`, in order, at which the block's rolling hash is found.
    fn candidates(
        &self,
        block: &[&str],
        starts: Range<usize>,
        strictness: Strictness,
    ) -> impl DoubleEndedIterator<Item = usize> {
        let prefixes = self.prefixes[strictness as usize]
            .get_or_init(|| self.rolling_hashes(self.lines, strictness));
        let block_prefixes = self.rolling_hashes(block, strictness);
        let length = block.len();

        // Only the occurrences of the block's rarest line, or its rarest run of lines, are tried.
        let rarest_run = |level: usize| {
            let index = self.indexes[strictness as usize][level]
                .get_or_init(|| Index::new(&run_hashes(prefixes, 1 << level)));
            let hashes = run_hashes(&block_prefixes, 1 << level);
            let occurrences = hashes.into_iter().enumerate().map(|(offset, hash)| {
                let among = starts.start + offset..starts.end + offset;
                (offset, index.lines_like(hash, among))
            });
            occurrences
                .min_by_key(|(_, lines)| lines.len())
                .unwrap_or_default()
        };
        let (mut offset, mut rarest) = rarest_run(0);
        if rarest.len() > COMMON_LINE {
            (offset, rarest) = rarest_run((length.ilog2() as usize).min(RUN_LENGTHS - 1));
        }

        let wanted = block_prefixes[length];
        let shift = shift_by(length);
        let has_wanted_hash = move |start: &usize| {
            let Some(through_block) = prefixes.get(start + length) else {
                return false;
            };
            let before_block = prefixes[*start].wrapping_mul(shift);
            through_block.wrapping_sub(before_block) == wanted
        };
        rarest
            .iter()
            .map(move |line| line - offset)
            .filter(has_wanted_hash)
    }

    /// For each line, and for the end, the rolling hash of all the lines before it.
    fn rolling_hashes(&self, lines: &[&str], strictness: Strictness) -> Vec<u64> {
        let mut prefixes = Vec::with_capacity(lines.len() + 1);
        let mut rolled: u64 = 0;
        prefixes.push(rolled);
        for line in lines {
            let hash = self.hasher.hash_one(strictness.normalize(line));
            rolled = rolled.wrapping_mul(BASE).wrapping_add(hash);
            prefixes.push(rolled);
        }
        prefixes
    }
}

impl Index {
    /// `hashes` has the hash of the run that starts at each line of the file.
    fn new(hashes: &[u64]) -> Self {
        let mut index = Self {
            line_numbers: vec![0; hashes.len()],
            buckets: vec![0; hashes.len() / 4 + 2],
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

    /// The lines in `among` that have this hash, with a few that only share its bucket.
    fn lines_like(&self, hash: u64, among: Range<usize>) -> &[usize] {
        let bucket = self.bucket_of(hash);
        let lines = &self.line_numbers[self.buckets[bucket]..self.buckets[bucket + 1]];
        let position = |limit: usize| lines.partition_point(|line| *line < limit);
        &lines[position(among.start)..position(among.end)]
    }
}

/// The hash of each run of `length` lines, from their rolling hashes.
fn run_hashes(prefixes: &[u64], length: usize) -> Vec<u64> {
    let shift = shift_by(length);
    let hash = |run: &[u64]| run[length].wrapping_sub(run[0].wrapping_mul(shift));
    prefixes.windows(length + 1).map(hash).collect()
}

/// What rolling over `length` lines multiplies the hash of the lines before them by.
fn shift_by(length: usize) -> u64 {
    (0..length).fold(1, |shift: u64, _| shift.wrapping_mul(BASE))
}
