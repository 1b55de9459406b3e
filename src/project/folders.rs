//! The folders whose instructions and skills apply to a project.

use std::path::Path;

use crate::gate::{Scope, is_within};

/// `folder`, and then those above it, up to the outermost allowed folder or the root of its
/// repository, whichever is higher.
pub fn project_folders<'a>(scope: &Scope, folder: &'a Path) -> Vec<&'a Path> {
    let is_allowed = |path: &Path| scope.folders.iter().any(|allowed| is_within(path, allowed));
    let allowed = folder
        .ancestors()
        .take_while(|path| is_allowed(path))
        .count();
    let in_repository = repository_depth(folder).map_or(0, |depth| depth + 1);
    let count = allowed.max(in_repository).max(1);
    folder.ancestors().take(count).collect()
}

/// How many levels `folder` is below the root of its git repository, if it is in one.
pub fn repository_depth(folder: &Path) -> Option<usize> {
    folder
        .ancestors()
        .position(|path| path.join(".git").exists())
}

/// The root of the git repository that holds `folder`, if one does.
pub fn repository_root(folder: &Path) -> Option<&Path> {
    folder.ancestors().nth(repository_depth(folder)?)
}
