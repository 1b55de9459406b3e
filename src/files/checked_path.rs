//! A path that the policy admits, and the search for the one that was meant when it is missing.

use std::ffi::OsStr;
use std::path::{Component, Path, PathBuf};

use unicode_normalization::UnicodeNormalization;

use super::file_system::FileSystem;
use super::handles;
use super::nearest::ascii_equivalent;
use super::paths::{resolve_as_shell, resolve_links};
use super::platform::Native;
use crate::failure::{Failure, IoContext, Result, failure};
use crate::gate::Scope;
use crate::text;

/// How many names of a folder are compared when looking for the one that was meant.
const COMPARED_NAMES: usize = 20_000;

/// An absolute path with no link in it, except perhaps the last name, that a scope has admitted.
///
/// Only [`Self::readable`] and [`Self::readable_entry`] give one outside the allowed folders.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CheckedPath(PathBuf);

impl CheckedPath {
    /// What `path` leads to.
    pub fn target(scope: &Scope, path: &Path) -> Result<Self> {
        Self::admit(scope, path, resolve_links(path)?)
    }

    /// What `path` names: a link itself, not its target.
    pub fn entry(scope: &Scope, path: &Path) -> Result<Self> {
        let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else {
            return Self::target(scope, path);
        };
        let real = resolve_links(parent)?.join(name);
        let real = Native::normalize_spelling(real).context("use", path)?;
        Self::admit(scope, path, real)
    }

    /// As [`Self::target`], for something that must exist. A name is found even if it was typed in
    /// another Unicode form, or with another kind of space.
    pub fn existing(scope: &Scope, path: &Path) -> Result<Self> {
        let target = Self::target(scope, path)?;
        if handles::exists(target.path()).context("open", path)? {
            return Ok(target);
        }
        match look_alike(scope, target.path()) {
            Some(meant) => Self::target(scope, &meant),
            None => Err(target.not_found(scope)),
        }
    }

    /// As [`Self::existing`], for a path that is only read. It may be one that the shell works
    /// with, spelt as the shell spells it.
    pub fn readable(scope: &Scope, path: &Path) -> Result<Self> {
        let target = Self::admit_read(scope, path, resolve_as_shell(scope, path)?)?;
        if handles::exists(target.path()).context("open", path)? {
            return Ok(target);
        }
        match look_alike(scope, target.path()) {
            Some(meant) => {
                let meant = scope.shown(&meant);
                Self::admit_read(scope, &meant, resolve_as_shell(scope, &meant)?)
            }
            None => Err(target.not_found(scope)),
        }
    }

    /// As [`Self::entry`], for a path that is only read.
    pub fn readable_entry(scope: &Scope, path: &Path) -> Result<Self> {
        let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else {
            return Self::readable(scope, path);
        };
        let real = resolve_as_shell(scope, parent)?.join(name);
        let real = Native::normalize_spelling(real).context("use", path)?;
        Self::admit_read(scope, path, real)
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn is_folder(&self) -> bool {
        handles::folder(&self.0).is_ok()
    }

    pub fn is_link(&self) -> bool {
        matches!(handles::metadata(&self.0), Ok(Some(metadata)) if metadata.is_symlink())
    }

    /// The failure for a path that does not exist, with the name that was probably meant.
    pub(super) fn not_found(&self, scope: &Scope) -> Failure {
        let meant = look_alike(scope, &self.0).or_else(|| nearest_sibling(scope, &self.0));
        let advice = match meant {
            Some(meant) => format!("Did you mean {}?", scope.shown(&meant).display()),
            None if scope.temp.as_ref().is_some_and(|temp| temp.real == self.0) => {
                "It is made for this chat's first command.".to_owned()
            }
            None => "file_search with mode=\"names\" finds a file by its name.".to_owned(),
        };
        let shown = scope.shown(&self.0);
        failure!(NotFound, "{} does not exist. {advice}", shown.display())
    }

    fn admit(scope: &Scope, written: &Path, real: PathBuf) -> Result<Self> {
        scope.admit_allowed(&real)?;
        Self::admit_read(scope, written, real)
    }

    fn admit_read(scope: &Scope, written: &Path, real: PathBuf) -> Result<Self> {
        scope.admit(&real)?;
        // A denied folder may be a link to a path that no pattern names.
        let goes_up = written
            .components()
            .any(|part| part == Component::ParentDir);
        if written != real && !goes_up {
            scope.refuse_denied_read(written)?;
        }
        Ok(Self(real))
    }
}

/// The one existing path that reads the same as `real`.
fn look_alike(scope: &Scope, real: &Path) -> Option<PathBuf> {
    let existing = real
        .ancestors()
        .find(|ancestor| handles::folder(ancestor).is_ok())?;
    let mut found = existing.to_owned();
    for name in real.strip_prefix(existing).ok()? {
        let wanted = normalize(name);
        let mut names = admitted_names(scope, &found);
        names.retain(|other| normalize(other.as_ref()) == wanted);
        let [only] = names.as_slice() else {
            return None;
        };
        found.push(only);
    }
    Some(found)
}

/// The entry beside `real` for which its name is most likely a typing mistake.
fn nearest_sibling(scope: &Scope, real: &Path) -> Option<PathBuf> {
    let parent = real.parent()?;
    let name = real.file_name()?.to_str()?;
    let siblings = admitted_names(scope, parent);
    let nearest = text::nearest(name, siblings.iter().map(String::as_str))?;
    Some(parent.join(nearest))
}

fn admitted_names(scope: &Scope, folder: &Path) -> Vec<String> {
    let Ok(entries) = handles::entries(folder) else {
        return Vec::new();
    };
    entries
        .flatten()
        .take(COMPARED_NAMES)
        .filter_map(|entry| entry.file_name().into_string().ok())
        .filter(|name| scope.admit(&folder.join(name)).is_ok())
        .collect()
}

/// Gives names that read the same one spelling.
fn normalize(name: &OsStr) -> String {
    name.to_string_lossy()
        .nfkc()
        .map(ascii_equivalent)
        .collect()
}
