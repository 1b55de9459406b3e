//! From a path as a model wrote it to an absolute path with no links in it.

use std::path::{Component, Path, PathBuf};

use super::file_system::FileSystem;
use super::platform::Native;
use super::written_path::interpret;
use crate::config::plain_spelling;
use crate::failure::{IoContext, Result, fail};
use crate::gate::Scope;
use crate::text;

const PATH_LIMIT: usize = 4096;
const MAX_LINKS: usize = 40;

/// `written` as an absolute path. A relative path starts at `base`.
pub fn absolute(base: &Path, written: &str) -> Result<PathBuf> {
    if written.contains('\0') || written.len() > PATH_LIMIT {
        let shown = text::one_line(&text::clip(written, 80));
        fail!(
            InvalidArgument,
            "`{shown}` is not a path: it holds a NUL or is over {PATH_LIMIT} bytes long."
        );
    }
    let joined = base.join(interpret(base, written)?);
    Ok(joined.components().collect())
}

/// Follows every link in `path`. Names that do not exist are kept as they are.
pub fn resolve_links(path: &Path) -> Result<PathBuf> {
    resolve_with(path, &|link| std::fs::read_link(link).ok())
}

/// As [`resolve_links`], but to the file that a sandboxed command would find, whose `/tmp` may be
/// the chat's temporary folder.
pub(super) fn resolve_as_shell(scope: &Scope, path: &Path) -> Result<PathBuf> {
    let on_machine = resolve_links(path);
    if let Ok(real) = &on_machine
        && scope.is_in_folder_or_cache(real)
    {
        return on_machine;
    }
    let locate = |seen: &Path| scope.behind_tmp(seen).unwrap_or_else(|| seen.to_owned());
    let seen = resolve_with(path, &|link| std::fs::read_link(locate(link)).ok())?;
    match scope.behind_tmp(&seen) {
        Some(own) if own.exists() || !is_in_machines_tmp(&seen) => Ok(own),
        // The scope then admits the machine's file, or says why not.
        Some(_) => resolve_links(&seen),
        None => Ok(seen),
    }
}

/// Whether the machine's `/tmp` has the entry that `path` starts with. Looking no deeper tells
/// nothing of what another program's folder holds.
fn is_in_machines_tmp(path: &Path) -> bool {
    let mut ancestors = path.ancestors();
    let entry = ancestors.find(|entry| entry.parent() == Some(Path::new("/tmp")));
    entry.is_some_and(|entry| entry.symlink_metadata().is_ok())
}

fn resolve_with(path: &Path, read_link: ReadLink<'_>) -> Result<PathBuf> {
    let mut real = PathBuf::new();
    if push_resolved(&mut real, path, read_link, &mut 0).is_err() {
        fail!(
            InvalidArgument,
            "{} leads into a loop of symbolic links. file_list shows where a link points.",
            path.display()
        );
    }
    Native::normalize_spelling(real).context("use", path)
}

/// Where `path`, which is at or below `from`, would be if `from` were moved to `to`.
pub fn rebased(path: &Path, from: &Path, to: &Path) -> PathBuf {
    let below = path.strip_prefix(from).unwrap_or(path);
    to.iter().chain(below).collect()
}

struct TooManyLinks;

/// Gives the target of the link at a path, if there is one.
type ReadLink<'a> = &'a dyn Fn(&Path) -> Option<PathBuf>;

/// Adds `path` to `real` one name at a time, putting each link's target in the link's place.
fn push_resolved(
    real: &mut PathBuf,
    path: &Path,
    read_link: ReadLink<'_>,
    links: &mut usize,
) -> Result<(), TooManyLinks> {
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => {
                real.pop();
            }
            Component::Prefix(_) | Component::RootDir => real.push(component),
            Component::Normal(name) => {
                real.push(name);
                let Some(target) = read_link(real.as_path()) else {
                    continue;
                };
                *links += 1;
                if *links > MAX_LINKS {
                    return Err(TooManyLinks);
                }
                real.pop();
                push_resolved(real, &plain_spelling(target), read_link, links)?;
            }
        }
    }
    Ok(())
}
