//! Lists of path patterns. A pattern covers what it names and everything below that.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

use crate::config;

#[derive(Clone, Debug)]
pub struct PathRules {
    written: Vec<String>,
    /// Patterns with no wildcard, each with its place in `written`. Comparing components costs nothing to set up.
    anchored: Vec<(usize, PathBuf)>,
    /// The same for patterns that are plain names after `**/`.
    floating: Vec<(usize, Vec<String>)>,
    globs: GlobSet,
    glob_rules: Vec<(usize, String)>,
}

/// Where letter case does not tell two files apart, it does not tell two rules apart.
const IGNORE_CASE: bool = cfg!(any(target_os = "macos", windows));

impl PathRules {
    pub fn new(written: Vec<String>) -> Result<Self> {
        let (mut anchored, mut floating, mut glob_rules) = (Vec::new(), Vec::new(), Vec::new());
        let mut globs = GlobSetBuilder::new();
        for (index, pattern) in written.iter().enumerate() {
            let stem = pattern
                .trim()
                .trim_end_matches(['/', '\\'])
                .trim_end_matches("/**");
            let stem = stem.trim_start_matches("./").trim_start_matches("**/");
            let path = config::expand_tilde(Path::new(stem));
            match (stem.contains(['*', '?', '[', '{']), path.has_root()) {
                (false, true) => anchored.extend([(index, real_spelling(&path)), (index, path)]),
                (false, false) => {
                    floating.push((index, stem.split('/').map(str::to_owned).collect()))
                }
                (true, rooted) => {
                    let start = if rooted { "" } else { "**/" };
                    let stem = format!(
                        "{start}{}",
                        path.to_string_lossy()
                            .replace(std::path::MAIN_SEPARATOR, "/")
                    );
                    for glob in [stem.clone(), format!("{stem}/**")] {
                        let compiled = GlobBuilder::new(&glob)
                            .literal_separator(true)
                            .case_insensitive(IGNORE_CASE)
                            .build();
                        globs.add(
                            compiled
                                .with_context(|| format!("`{pattern}` is not a valid pattern"))?,
                        );
                        glob_rules.push((index, glob));
                    }
                }
            }
        }
        anchored.dedup();
        Ok(Self {
            written,
            anchored,
            floating,
            globs: globs.build()?,
            glob_rules,
        })
    }

    /// The pattern that covers `path`, as its author wrote it.
    pub fn find(&self, path: &Path) -> Option<&str> {
        if self.written.is_empty() {
            return None;
        }
        let bytes = path.as_os_str().as_encoded_bytes();
        let names: Vec<&[u8]> = bytes
            .split(|byte| std::path::is_separator(char::from(*byte)))
            .collect();
        let floats = |wanted: &[String]| {
            names.windows(wanted.len()).any(|run| {
                run.iter()
                    .zip(wanted)
                    .all(|(a, b)| same_name(a, b.as_bytes()))
            })
        };
        let index = (self
            .anchored
            .iter()
            .find(|(_, folder)| is_within(path, folder))
            .map(|rule| rule.0))
        .or_else(|| {
            self.floating
                .iter()
                .find(|(_, wanted)| floats(wanted))
                .map(|rule| rule.0)
        })
        .or_else(|| {
            self.globs
                .is_match(path)
                .then(|| self.glob_rules[self.globs.matches(path)[0]].0)
        })?;
        Some(&self.written[index])
    }

    pub fn written(&self) -> &[String] {
        &self.written
    }

    /// The paths that patterns name outright, and the folders in which anchored wildcards begin.
    pub fn anchors(&self) -> impl Iterator<Item = PathBuf> {
        let before_wildcard = |(_, glob): &(usize, String)| -> PathBuf {
            Path::new(glob)
                .iter()
                .take_while(|name| !name.to_string_lossy().contains(['*', '?', '[', '{']))
                .collect()
        };
        let named = self.anchored.iter().map(|(_, path)| path.clone());
        named
            .chain(self.glob_rules.iter().map(before_wildcard))
            .filter(|path| path.has_root())
    }

    /// What the patterns that are plain names after `**/` would name directly in `folder`.
    pub fn named_in(&self, folder: &Path) -> impl Iterator<Item = PathBuf> {
        self.floating
            .iter()
            .map(move |(_, names)| folder.join(names.join("/")))
    }
}

/// Whether `path` is `folder` or lies below it. Both are absolute and have no `.` or `..`.
pub fn is_within(path: &Path, folder: &Path) -> bool {
    let (path, folder) = (
        path.as_os_str().as_encoded_bytes(),
        folder.as_os_str().as_encoded_bytes(),
    );
    let is_separator = |byte: &u8| std::path::is_separator(char::from(*byte));
    path.split_at_checked(folder.len())
        .is_some_and(|(start, rest)| {
            same_name(start, folder)
                && (rest.first().is_none_or(is_separator)
                    || folder.last().is_some_and(is_separator))
        })
}

/// `path` with the links in its existing part resolved.
pub fn real_spelling(path: &Path) -> PathBuf {
    path.ancestors()
        .find_map(|existing| {
            Some(
                config::plain_spelling(existing.canonicalize().ok()?)
                    .join(path.strip_prefix(existing).ok()?),
            )
        })
        .unwrap_or_else(|| path.to_owned())
        .components()
        .collect()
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
    fn a_pattern_covers_what_it_names_and_all_below() {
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
