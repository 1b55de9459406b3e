//! The little that checkpoints read of a repository: its HEAD, and which paths it tracks.
//!
//! The files are read directly: git may be missing, and its settings can make it run programs.

use std::fmt;
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::files::handles;
use crate::files::paths::resolve_links;
use crate::sandbox::git_pointer_target;
use crate::text::{self, MIB};

const FILE_LIMIT: u64 = 64 * MIB;
/// The bytes of times, ids, mode and size with which each entry of git's index starts.
const STAT_LENGTH: usize = 40;
/// The lengths of SHA-1 and SHA-256.
const HASH_LENGTHS: [usize; 2] = [20, 32];
const NAME_LENGTH_MASK: usize = 0xfff;
const EXTENDED_FLAG: usize = 0x4000;

/// Where a repository's HEAD is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Head {
    branch: Option<String>,
    commit: Option<String>,
}

/// The paths in a repository's index, in order, with `/` between their names.
#[derive(Default)]
pub struct TrackedPaths(Vec<Vec<u8>>);

impl Head {
    pub fn read(repository: &Path) -> Option<Self> {
        let folder = git_folder(repository);
        let head = read_text(&folder.join("HEAD"))?;
        let Some(reference) = head.strip_prefix("ref: ") else {
            return Some(Self {
                branch: None,
                commit: Some(commit_id(&head)?),
            });
        };
        let branch = reference.strip_prefix("refs/heads/")?;
        let common = common_folder(folder);
        let packed = || {
            let lines = read_text(&common.join("packed-refs"))?;
            let mut pairs = lines.lines().filter_map(|line| line.split_once(' '));
            let (id, _) = pairs.find(|(_, name)| *name == reference)?;
            Some(id.to_owned())
        };
        let id = read_text(&common.join(reference)).or_else(packed);
        Some(Self {
            branch: Some(text::one_line(&text::clip(branch, 60))),
            commit: id.as_deref().and_then(commit_id),
        })
    }
}

impl fmt::Display for Head {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let commit = self.commit.as_deref().unwrap_or("no commit");
        match &self.branch {
            Some(branch) => write!(formatter, "{branch} ({commit})"),
            None => formatter.write_str(commit),
        }
    }
}

impl TrackedPaths {
    /// An index that is missing or cannot be understood tracks nothing.
    pub fn read(index_file: &Path) -> Self {
        let bytes = read_file(index_file).unwrap_or_default();
        let mut lengths = HASH_LENGTHS.into_iter();
        let paths = lengths.find_map(|length| parse_index(&bytes, length));
        Self(paths.unwrap_or_default())
    }

    /// Whether `relative` is tracked, or anything below it is.
    pub fn includes(&self, relative: &Path) -> bool {
        let names: Vec<&[u8]> = relative
            .iter()
            .map(|name| name.as_encoded_bytes())
            .collect();
        let mut wanted = names.join(&b'/');
        if self.0.binary_search(&wanted).is_ok() {
            return true;
        }
        wanted.push(b'/');
        let next = self.0.partition_point(|path| *path < wanted);
        self.0
            .get(next)
            .is_some_and(|path| path.starts_with(&wanted))
    }
}

pub fn is_repository(folder: &Path) -> bool {
    folder.join(".git").symlink_metadata().is_ok()
}

/// Whether git would still take `repository` for one.
pub fn has_history(repository: &Path) -> bool {
    let folder = git_folder(repository);
    if !folder.join("HEAD").exists() {
        return false;
    }
    let common = common_folder(folder);
    common.join("objects").exists() && common.join("refs").exists()
}

/// A linked worktree shares its branches and objects with the main one.
fn common_folder(git_folder: PathBuf) -> PathBuf {
    read_text(&git_folder.join("commondir"))
        .and_then(|written| resolve_links(&git_folder.join(written)).ok())
        .unwrap_or(git_folder)
}

/// `.git`, or the folder that a worktree's or submodule's `.git` file names.
pub fn git_folder(repository: &Path) -> PathBuf {
    let own = repository.join(".git");
    let named = read_text(&own).and_then(|text| git_pointer_target(&own, &text));
    named.unwrap_or(own)
}

/// `None` for anything but a regular file that can be read.
pub fn read_text(real: &Path) -> Option<String> {
    let bytes = read_file(real)?;
    let text = String::from_utf8_lossy(&bytes);
    Some(text.trim_start_matches('\u{feff}').trim_end().to_owned())
}

fn read_file(real: &Path) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    let file = handles::file(real).ok()?;
    file.take(FILE_LIMIT).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}

/// The short form of a commit's id. Other text is refused, since it would be shown.
fn commit_id(text: &str) -> Option<String> {
    let is_id = text.len() >= 40 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    is_id.then(|| text[..9].to_owned())
}

/// Reads versions 2 to 4 of the format in gitformat-index(5).
fn parse_index(bytes: &[u8], hash_length: usize) -> Option<Vec<Vec<u8>>> {
    let number = |at: usize, length: usize| {
        let digits = bytes.get(at..at + length)?.iter();
        Some(digits.fold(0, |sum: usize, byte| (sum << 8) | usize::from(*byte)))
    };
    bytes.strip_prefix(b"DIRC")?;
    let is_compressed = number(4, 4)? == 4;
    let mut paths: Vec<Vec<u8>> = Vec::new();
    let mut start = 12;
    for _ in 0..number(8, 4)? {
        let mut at = start + STAT_LENGTH + hash_length;
        let flags = number(at, 2)?;
        at += if flags & EXTENDED_FLAG == 0 { 2 } else { 4 };
        let mut path = Vec::new();
        if is_compressed {
            let dropped = read_varint(bytes, &mut at)?;
            let previous = paths.last().map_or(&[][..], Vec::as_slice);
            path.extend_from_slice(&previous[..previous.len().checked_sub(dropped)?]);
        }
        let end = at + memchr::memchr(0, bytes.get(at..)?)?;
        path.extend_from_slice(&bytes[at..end]);
        if path.len().min(NAME_LENGTH_MASK) != flags & NAME_LENGTH_MASK || path.len() > 8192 {
            return None;
        }
        paths.push(path);
        start = if is_compressed {
            end + 1
        } else {
            start + (end + 1 - start).next_multiple_of(8)
        };
    }
    Some(paths)
}

fn read_varint(bytes: &[u8], at: &mut usize) -> Option<usize> {
    let mut value: usize = 0;
    loop {
        let byte = *bytes.get(*at)?;
        *at += 1;
        value |= usize::from(byte & 0x7f);
        if byte & 0x80 == 0 {
            return Some(value);
        }
        value = value.checked_add(1)?.checked_mul(128)?;
    }
}
