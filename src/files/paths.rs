//! From a path as a model wrote it to an absolute path with no links in it.

use std::path::{Component, Path, PathBuf};

use super::file_system::FileSystem;
use super::platform::Native;
use crate::config::{expand_tilde, plain_spelling};
use crate::failure::{IoContext, Result, fail};
use crate::text;

const PATH_LIMIT: usize = 4096;
const MAX_LINKS: usize = 40;

/// `written` as an absolute path. `~` is home, and a relative path starts at `base`.
pub fn absolute(base: &Path, written: &str) -> Result<PathBuf> {
    if written.contains('\0') || written.len() > PATH_LIMIT {
        let shown = text::one_line(&text::clip(written, 80));
        fail!(
            InvalidArgument,
            "`{shown}` is not a path: it holds a NUL or is over {PATH_LIMIT} bytes long."
        );
    }
    let joined = base.join(expand_tilde(Path::new(written)));
    Ok(joined.components().collect())
}

/// Follows every link in `path`. Names that do not exist are kept as they are.
pub fn resolve_links(path: &Path) -> Result<PathBuf> {
    let mut real = PathBuf::new();
    if push_resolved(&mut real, path, &mut 0).is_err() {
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

/// Adds `path` to `real` one name at a time, putting each link's target in the link's place.
fn push_resolved(real: &mut PathBuf, path: &Path, links: &mut usize) -> Result<(), TooManyLinks> {
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => {
                real.pop();
            }
            Component::Prefix(_) | Component::RootDir => real.push(component),
            Component::Normal(name) => {
                real.push(name);
                let Ok(target) = std::fs::read_link(&real) else {
                    continue;
                };
                *links += 1;
                if *links > MAX_LINKS {
                    return Err(TooManyLinks);
                }
                real.pop();
                push_resolved(real, &plain_spelling(target), links)?;
            }
        }
    }
    Ok(())
}
