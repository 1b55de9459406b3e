//! From a path as a model wrote it to a real path that the policy admits.

use std::ffi::OsStr;
use std::path::{Component, Path, PathBuf};

use unicode_normalization::UnicodeNormalization;

use super::{handles, platform};
use crate::config::{expand_tilde, plain_spelling};
use crate::failure::{Failure, IoContext, Result, fail, failure};
use crate::gate::Scope;
use crate::text;

const PATH_LIMIT: usize = 4096;
const MAX_LINKS: usize = 40;
/// How many names of a folder are compared when looking for the one that was meant.
const COMPARED_NAMES: usize = 20_000;

/// An absolute path with no link in it, except perhaps the last name, that a scope has admitted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CheckedPath(PathBuf);

/// `written` as an absolute path. `~` is home, and a relative path starts at `base`.
pub fn absolute(base: &Path, written: &str) -> Result<PathBuf> {
    if written.contains('\0') || written.len() > PATH_LIMIT {
        let shown = text::one_line(&text::clip(written, 80));
        fail!(
            InvalidArgument,
            "`{shown}` is not a path: it holds a NUL or is over {PATH_LIMIT} bytes long."
        );
    }
    Ok(base
        .join(expand_tilde(Path::new(written)))
        .components()
        .collect())
}

/// Follows every link in `path`. Names that do not exist are kept as they are.
pub fn resolve_links(path: &Path) -> Result<PathBuf> {
    let mut real = PathBuf::new();
    follow(&mut real, path, &mut 0).ok_or_else(|| {
        failure!(
            InvalidArgument,
            "{} leads into a loop of symbolic links. file_list shows where a link points.",
            path.display()
        )
    })?;
    platform::settle_spelling(real).context("use", path)
}

fn follow(real: &mut PathBuf, path: &Path, links: &mut usize) -> Option<()> {
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => drop(real.pop()),
            Component::Prefix(_) | Component::RootDir => real.push(component),
            Component::Normal(name) => {
                real.push(name);
                if let Ok(target) = std::fs::read_link(&real) {
                    *links += 1;
                    real.pop();
                    (*links <= MAX_LINKS)
                        .then(|| follow(real, &plain_spelling(target), links))??;
                }
            }
        }
    }
    Some(())
}

impl CheckedPath {
    /// What `path` leads to.
    pub fn target(scope: &Scope, path: &Path) -> Result<Self> {
        Self::admit(scope, path, resolve_links(path)?)
    }

    /// What `path` names: a link itself, not its target.
    pub fn entry(scope: &Scope, path: &Path) -> Result<Self> {
        match (path.parent(), path.file_name()) {
            (Some(parent), Some(name)) => {
                let real = platform::settle_spelling(resolve_links(parent)?.join(name))
                    .context("use", path)?;
                Self::admit(scope, path, real)
            }
            _ => Self::target(scope, path),
        }
    }

    /// As [`Self::target`], for something that must exist. A name typed with another Unicode form or space is found.
    pub fn existing(scope: &Scope, path: &Path) -> Result<Self> {
        let place = Self::target(scope, path)?;
        if handles::metadata(place.path())
            .context("open", path)?
            .is_some()
        {
            return Ok(place);
        }
        match look_alike(scope, place.path()) {
            Some(meant) => Self::target(scope, &meant),
            None => Err(place.missing(scope)),
        }
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn is_folder(&self) -> bool {
        handles::folder(&self.0).is_ok()
    }

    pub fn is_link(&self) -> bool {
        handles::metadata(&self.0)
            .is_ok_and(|metadata| metadata.is_some_and(|metadata| metadata.is_symlink()))
    }

    /// The failure for a path that does not exist, with the name that was probably meant.
    pub(super) fn missing(&self, scope: &Scope) -> Failure {
        let near_name = || {
            let (parent, name) = (self.0.parent()?, self.0.file_name()?.to_str()?);
            Some(parent.join(text::nearest(
                name,
                names_in(scope, parent).iter().map(String::as_str),
            )?))
        };
        let advice = match look_alike(scope, &self.0).or_else(near_name) {
            Some(meant) => format!("Did you mean {}?", meant.display()),
            None => "file_search with mode=\"names\" finds a file by its name.".to_owned(),
        };
        failure!(NotFound, "{} does not exist. {advice}", self.0.display())
    }

    fn admit(scope: &Scope, spelt: &Path, real: PathBuf) -> Result<Self> {
        scope.admit(&real)?;
        // A denied folder may be a link to a place that no pattern names.
        if spelt != real
            && !spelt
                .components()
                .any(|component| component == Component::ParentDir)
        {
            scope.refuse_denied(spelt)?;
        }
        Ok(Self(real))
    }
}

/// The one existing path that reads the same as `real`.
fn look_alike(scope: &Scope, real: &Path) -> Option<PathBuf> {
    let existing = real
        .ancestors()
        .find(|ancestor| handles::folder(ancestor).is_ok())?;
    real.strip_prefix(existing)
        .ok()?
        .iter()
        .try_fold(existing.to_owned(), |folder, name| {
            let wanted = fold(name);
            let mut alike = names_in(scope, &folder)
                .into_iter()
                .filter(|other| fold(other.as_ref()) == wanted);
            alike
                .next()
                .filter(|_| alike.next().is_none())
                .map(|found| folder.join(found))
        })
}

fn names_in(scope: &Scope, folder: &Path) -> Vec<String> {
    let entries = handles::folder(folder)
        .and_then(|folder| folder.entries())
        .into_iter()
        .flatten()
        .flatten();
    let names = entries
        .take(COMPARED_NAMES)
        .filter_map(|entry| entry.file_name().into_string().ok());
    names
        .filter(|name| scope.admit(&folder.join(name)).is_ok())
        .collect()
}

fn fold(name: &OsStr) -> String {
    name.to_string_lossy()
        .nfkc()
        .map(super::nearest::plain_form)
        .collect()
}
