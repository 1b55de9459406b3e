//! Lists of path patterns. A pattern covers what it names and everything below that.

use std::path::{MAIN_SEPARATOR, Path, PathBuf};

use anyhow::{Context, Result};
use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

use crate::config;

const WILDCARDS: [char; 4] = ['*', '?', '[', '{'];

/// A policy's list of path patterns, ready to be matched.
#[derive(Clone, Debug)]
pub struct PathRules {
    written: Vec<String>,
    /// Absolute paths with no wildcard. Comparing components costs nothing to set up.
    anchored: Vec<Pattern<PathBuf>>,
    /// Plain names after `**/`.
    floating: Vec<Pattern<Vec<String>>>,
    /// The last name of each of those two kinds.
    last_names: Vec<Vec<u8>>,
    globs: Vec<Pattern<String>>,
    /// `globs`, compiled in the same order.
    glob_set: GlobSet,
}

/// One form of a written pattern.
#[derive(Clone, Debug, PartialEq)]
struct Pattern<T> {
    /// Which of the written patterns it comes from.
    index: usize,
    value: T,
}

/// Where letter case does not tell two files apart, it does not tell two rules apart.
const IGNORE_CASE: bool = cfg!(any(target_os = "macos", windows));

impl PathRules {
    pub fn new(written: Vec<String>) -> Result<Self> {
        let mut anchored = Vec::new();
        let mut floating = Vec::new();
        let mut globs = Vec::new();
        let mut glob_set = GlobSetBuilder::new();
        for (index, pattern) in written.iter().enumerate() {
            let stem = stem_of(pattern);
            let path = config::expand_tilde(Path::new(stem));
            if stem.contains(WILDCARDS) {
                for value in globs_for(&path) {
                    let glob = GlobBuilder::new(&value)
                        .literal_separator(true)
                        .case_insensitive(IGNORE_CASE)
                        .build()
                        .with_context(|| format!("`{pattern}` is not a valid pattern"))?;
                    glob_set.add(glob);
                    globs.push(Pattern { index, value });
                }
            } else if path.has_root() {
                let spellings = [real_spelling(&path), path];
                anchored.extend(spellings.map(|value| Pattern { index, value }));
            } else {
                let value: Vec<String> = stem.split('/').map(str::to_owned).collect();
                floating.push(Pattern { index, value });
            }
        }
        anchored.dedup();
        let of_anchored = anchored.iter().filter_map(|it| it.value.file_name());
        let of_floating = floating.iter().filter_map(|it| it.value.last());
        let last_names = of_anchored
            .map(|name| name.as_encoded_bytes().to_vec())
            .chain(of_floating.map(|name| name.as_bytes().to_vec()))
            .collect();
        Ok(Self {
            written,
            last_names,
            anchored,
            floating,
            globs,
            glob_set: glob_set.build()?,
        })
    }

    /// The pattern that covers `path`, as its author wrote it.
    pub fn find(&self, path: &Path) -> Option<&str> {
        if self.written.is_empty() {
            return None;
        }
        let index = self
            .find_anchored(path)
            .or_else(|| self.find_floating(path))
            .or_else(|| self.find_glob(path))?;
        Some(&self.written[index])
    }

    /// Whether a pattern covers `path`, given that no plain one covers its folder. For a search, in
    /// which nearly every name is soon ruled out.
    pub fn covers_entry(&self, path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default().as_encoded_bytes();
        let is_named = self.last_names.iter().any(|last| same_name(last, name));
        (is_named && self.find(path).is_some()) || self.glob_set.is_match(path)
    }

    pub fn written(&self) -> &[String] {
        &self.written
    }

    /// The paths that patterns name outright, and the folders in which anchored wildcards begin.
    pub fn anchors(&self) -> impl Iterator<Item = PathBuf> {
        let before_wildcard = |glob: &Pattern<String>| -> PathBuf {
            Path::new(&glob.value)
                .iter()
                .take_while(|name| !name.to_string_lossy().contains(WILDCARDS))
                .collect()
        };
        let named = self.anchored.iter().map(|pattern| pattern.value.clone());
        named
            .chain(self.globs.iter().map(before_wildcard))
            .filter(|path| path.has_root())
    }

    /// What the patterns that are plain names after `**/` would name directly in `folder`.
    pub fn named_in(&self, folder: &Path) -> impl Iterator<Item = PathBuf> {
        self.floating
            .iter()
            .map(move |pattern| folder.join(pattern.value.join("/")))
    }

    /// What those patterns would name below `folder`, whose own name is their first.
    pub fn named_below(&self, folder: &Path) -> impl Iterator<Item = PathBuf> {
        self.floating.iter().filter_map(move |pattern| {
            let (first, rest) = pattern.value.split_first()?;
            let is_below = !rest.is_empty() && folder.ends_with(first);
            is_below.then(|| folder.join(rest.join("/")))
        })
    }

    fn find_anchored(&self, path: &Path) -> Option<usize> {
        let mut patterns = self.anchored.iter();
        let found = patterns.find(|pattern| is_within(path, &pattern.value))?;
        Some(found.index)
    }

    fn find_floating(&self, path: &Path) -> Option<usize> {
        let bytes = path.as_os_str().as_encoded_bytes();
        let names: Vec<&[u8]> = bytes.split(is_separator).collect();
        let found = self.floating.iter().find(|pattern| {
            names.windows(pattern.value.len()).any(|run| {
                let mut pairs = run.iter().zip(&pattern.value);
                pairs.all(|(name, wanted)| same_name(name, wanted.as_bytes()))
            })
        })?;
        Some(found.index)
    }

    fn find_glob(&self, path: &Path) -> Option<usize> {
        // Most paths match nothing, and this test is the quicker.
        if !self.glob_set.is_match(path) {
            return None;
        }
        let first = *self.glob_set.matches(path).first()?;
        Some(self.globs[first].index)
    }
}

/// A pattern without the beginnings and endings that add nothing to its meaning.
fn stem_of(pattern: &str) -> &str {
    pattern
        .trim()
        .trim_end_matches(['/', '\\'])
        .trim_end_matches("/**")
        .trim_start_matches("./")
        .trim_start_matches("**/")
}

/// The globs for what `pattern` names, and for all below that.
fn globs_for(pattern: &Path) -> [String; 2] {
    let start = if pattern.has_root() { "" } else { "**/" };
    let slashed = pattern.to_string_lossy().replace(MAIN_SEPARATOR, "/");
    [format!("{start}{slashed}"), format!("{start}{slashed}/**")]
}

/// Whether `path` is `folder` or lies below it. Both are absolute and have no `.` or `..`.
pub fn is_within(path: &Path, folder: &Path) -> bool {
    let path = path.as_os_str().as_encoded_bytes();
    let folder = folder.as_os_str().as_encoded_bytes();
    let Some((start, rest)) = path.split_at_checked(folder.len()) else {
        return false;
    };
    let ends_at_name =
        rest.first().is_none_or(is_separator) || folder.last().is_some_and(is_separator);
    ends_at_name && same_name(start, folder)
}

/// `path` with the links in its existing part resolved.
pub fn real_spelling(path: &Path) -> PathBuf {
    // Looking costs one system call, and resolving one for each name.
    let resolved = path
        .ancestors()
        .filter(|it| it.exists())
        .find_map(|existing| {
            let real = config::plain_spelling(existing.canonicalize().ok()?);
            Some(real.join(path.strip_prefix(existing).ok()?))
        });
    // Collecting the components drops a trailing separator.
    resolved.as_deref().unwrap_or(path).components().collect()
}

fn is_separator(byte: &u8) -> bool {
    std::path::is_separator(char::from(*byte))
}

fn same_name(left: &[u8], right: &[u8]) -> bool {
    if IGNORE_CASE {
        left.eq_ignore_ascii_case(right)
    } else {
        left == right
    }
}

#[cfg(test)]
#[cfg(unix)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_covers_the_tree_that_it_names() {
        for (pattern, path, covered) in [
            ("**/.ssh/**", "/a/.ssh", true),
            ("**/.ssh/**", "/a/.ssh/keys/id", true),
            ("**/.ssh/**", "/a/.sshd/id", false),
            ("private/", "/a/private/key", true),
            ("**/.git/config", "/a/.git/config", true),
            ("**/.git/config", "/a/.git/x/config", false),
            ("*.pem", "/a/b/key.pem", true),
            ("/nowhere/data/", "/nowhere/data/x", true),
            ("/nowhere/data", "/nowhere/database", false),
            ("/nowhere/*/key", "/nowhere/a/key", true),
            ("/nowhere/*/key", "/nowhere/a/b/key", false),
        ] {
            let rules = PathRules::new(vec![pattern.to_owned()]).unwrap();
            assert_eq!(
                rules.find(Path::new(path)).is_some(),
                covered,
                "{pattern} on {path}"
            );
        }
    }
}
