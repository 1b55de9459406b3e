//! The sandbox for one command that can change nothing, whatever the policy lets shells do.
//!
//! Nobody confirms such a command, so it also reads less than a shell: `home` says which parts of
//! the home folder stay open. On Linux, `linux` closes what a read-only mount would leave open.

mod home;
#[cfg(target_os = "linux")]
pub mod linux;

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use super::backend::Backend;
use super::paths::{SandboxPaths, is_in_any, outermost};
use super::platform::Sandbox;
use super::repositories;
use super::resolver::Resolution;
use super::safe_git;
use super::selection::{available, cannot_set_up};
use super::wrapped::{SandboxMounts, Wrapped};
use crate::config::user_home;
use crate::failure::{Result, failure};
use crate::gate::{Scope, is_within};

/// This machine's sandbox, known to be able to keep a command from changing anything.
#[derive(Clone, Copy)]
pub struct ReadOnlySandbox(&'static Sandbox);

/// What a read-only command may read. The paths are real.
#[cfg_attr(
    not(target_os = "linux"),
    allow(dead_code, reason = "Linux uses the rest")
)]
pub struct ReadOnlyView {
    /// Where the command starts.
    pub folder: PathBuf,
    /// The home folder, unless the policy opens all of it.
    pub closed_home: Option<PathBuf>,
    /// Open even inside `closed_home`, except for what is hidden.
    pub readable: Vec<PathBuf>,
    /// A work tree that holds an allowed folder. Git must list it to tell what is untracked.
    pub listable: Vec<PathBuf>,
    /// The temporary folder of the chat's shells, and whether they see it as `/tmp`.
    pub shell_temp: Option<(PathBuf, bool)>,
    /// Only what is hidden or tracked counts.
    pub guards: SandboxPaths,
}

impl ReadOnlySandbox {
    /// The policy's `sandbox` has no say: it is about shells, which can change things.
    pub fn find() -> Result<Self> {
        let found = available().and_then(|sandbox| sandbox.check_read_only().map(|()| sandbox));
        found.map(Self).map_err(|why| {
            failure!(
                Unavailable,
                "no sandbox can keep a command read-only here: {why}. Use shell_run."
            )
        })
    }

    /// The wrapper for a command that starts in `folder`, with `search_path` as its PATH. It can
    /// write only in the temporary folder of `mounts`. This blocks.
    pub fn wrap(
        self,
        scope: &Scope,
        folder: &Path,
        search_path: &OsStr,
        mounts: &SandboxMounts<'_>,
    ) -> Result<Wrapped> {
        let view = ReadOnlyView::of(scope, folder, search_path);
        self.0.wrap_read_only(&view, mounts).map_err(cannot_set_up)
    }
}

impl ReadOnlyView {
    fn of(scope: &Scope, folder: &Path, search_path: &OsStr) -> Self {
        let mut guards = Resolution::for_reading(scope).paths;
        let home = user_home();
        let listable = enclosing_work_trees(scope);

        // These are the allowed folders, and their git folders.
        let mut readable = std::mem::take(&mut guards.writable);
        readable.extend(scope.policy.dependency_sources());
        readable.extend(rules_above(scope, &listable));
        let mut extras = outermost(home::tools_and_settings(scope, search_path));
        extras.retain(|path| !is_within(&home, path));
        readable.extend(extras);
        let mut readable = outermost(readable);
        readable.retain(|path| scope.refuse_denied(path).is_ok());
        // After `su`, variables may name another account's folders, where nothing can be mounted.
        readable.retain(|path| path.is_file() || path.join(".").is_dir());

        let denied = &scope.policy.denied;
        let named = readable.iter().flat_map(|path| denied.named_in(path));
        let mut named = outermost(named.collect());
        // A link named like a credential must not hide the whole workspace.
        named.retain(|path| !is_within(&scope.folders[0], path));
        guards.hidden = outermost([guards.hidden, named].concat());
        readable.retain(|path| !is_in_any(path, &guards.hidden));

        // All that is mounted in the shells' `/tmp` can be read, so no closed work tree may be.
        let is_closed_in_tmp = |tree: &PathBuf| tree.starts_with("/tmp") && is_within(tree, &home);
        let shell_temp = scope
            .temp
            .as_ref()
            .filter(|_| !listable.iter().any(is_closed_in_tmp));
        let is_home_closed = home.parent().is_some() && !scope.contains(&home);
        Self {
            folder: folder.to_owned(),
            closed_home: is_home_closed.then_some(home),
            readable,
            listable,
            shell_temp: shell_temp.map(|temp| (temp.real.clone(), temp.replaces_tmp)),
            guards,
        }
    }
}

fn enclosing_work_trees(scope: &Scope) -> Vec<PathBuf> {
    let folders = scope.folders.iter();
    folders
        .filter(|folder| repositories::enclosing(folder).is_some())
        .filter_map(|folder| repositories::work_tree_of(folder))
        .map(Path::to_owned)
        .collect()
}

/// The files that git reads on its way down from the top of one of `work_trees`.
fn rules_above(scope: &Scope, work_trees: &[PathBuf]) -> Vec<PathBuf> {
    let above = scope.folders.iter().flat_map(|folder| folder.ancestors());
    above
        .filter(|folder| is_in_any(folder, work_trees))
        .flat_map(|folder| [".git", ".gitignore", ".gitattributes"].map(|name| folder.join(name)))
        // A link could lead anywhere.
        .filter(|file| file.is_file() && !file.is_symlink())
        .collect()
}

/// The variables that keep programs from trying to write, or from waiting for a pager.
pub fn read_only_variables(wrapped: &Wrapped) -> Vec<(OsString, OsString)> {
    let fixed = [
        ("GIT_PAGER", "cat"),
        ("PAGER", "cat"),
        ("TERM", "dumb"),
        ("PYTHONDONTWRITEBYTECODE", "1"),
    ];
    let in_temp = [
        ("TMPDIR", wrapped.temp.clone()),
        ("TMPPREFIX", wrapped.temp.join("zsh")),
        ("XDG_RUNTIME_DIR", wrapped.temp.clone()),
        ("XDG_CACHE_HOME", wrapped.temp.join(".cache")),
    ];
    let fixed = fixed
        .into_iter()
        .chain(safe_git::READING)
        .map(|(name, value)| (OsString::from(name), OsString::from(value)));
    let in_temp = in_temp.map(|(name, path)| (OsString::from(name), path.into_os_string()));
    fixed.chain(in_temp).collect()
}
