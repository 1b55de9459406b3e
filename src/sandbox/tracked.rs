//! The hidden files that git tracks. If they read as empty or gone, git would commit them so.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use tokio::process::Command;

use super::stamp::Stamp;
use super::{repositories, safe_git};
use crate::config::user_home;
use crate::gate::{Scope, real_spelling};
use crate::process::{run_helper_blocking, trusted_program};
use crate::text::MIB;

const TIMEOUT: Duration = Duration::from_secs(5);
const OUTPUT_LIMIT: u64 = 16 * MIB;

/// A file that is hidden, or in a hidden folder, and in git's index.
#[derive(Clone, Debug, PartialEq)]
pub struct TrackedFile {
    pub path: PathBuf,
    /// Whether its bytes are those in the index. Then `git show` gives them anyway, so it is shown.
    pub is_unchanged: bool,
    pub stamp: Option<Stamp>,
}

/// The tracked files among some hidden paths, and the files whose change would outdate that.
#[derive(Default)]
pub struct Tracked {
    pub files: Vec<TrackedFile>,
    pub evidence: Vec<(PathBuf, Option<Stamp>)>,
}

/// Runs git only if one of the `hidden` real paths is in a repository in the allowed folders.
pub fn find(scope: &Scope, hidden: &[PathBuf]) -> Tracked {
    let mut by_work_tree: BTreeMap<&Path, Vec<&Path>> = BTreeMap::new();
    for path in hidden {
        let is_allowed = scope.folders.iter().any(|folder| path.starts_with(folder));
        let is_own = scope.closed.iter().any(|own| own.starts_with(path));
        if is_allowed
            && !is_own
            && let Some(top) = path.parent().and_then(repositories::work_tree_of)
        {
            by_work_tree.entry(top).or_default().push(path);
        }
    }
    let mut tracked = Tracked::default();
    for (top, paths) in by_work_tree {
        let index = repositories::index_of(top);
        if scope.refuse_denied(&index).is_err() {
            continue;
        }
        tracked.evidence.push((index.clone(), Stamp::of(&index)));
        if let Err(error) = tracked.add(scope, top, &paths) {
            tracing::debug!(
                "git does not say what it tracks in {}: {error}",
                top.display()
            );
        }
    }
    if let Some(path) = allowed_signers(scope) {
        tracked.show(path);
    }
    tracked
}

/// The real path of the public keys by which git checks signatures, if only the pattern for all of
/// `.ssh` hides them. They are shown as a tracked file is.
pub fn allowed_signers(scope: &Scope) -> Option<PathBuf> {
    const NAME: &str = "allowed_signers";
    let folder = user_home().join(".ssh");
    let is_plain_file = folder.join(NAME).symlink_metadata().ok()?.is_file();
    let pattern = scope.policy.denied.find(&folder.join(NAME));
    (is_plain_file && pattern == Some("**/.ssh/**")).then(|| real_spelling(&folder).join(NAME))
}

impl Tracked {
    fn show(&mut self, path: PathBuf) {
        let stamp = Stamp::of(&path);
        self.evidence.push((path.clone(), stamp));
        self.files.retain(|file| file.path != path);
        self.files.push(TrackedFile {
            path,
            is_unchanged: true,
            stamp,
        });
    }

    fn add(&mut self, scope: &Scope, top: &Path, hidden: &[&Path]) -> io::Result<()> {
        let listing = git(scope, top, &["ls-files", "--stage", "-z"], hidden)?;
        let mut blobs = BTreeMap::new();
        for (blob, name) in listing.split('\0').filter_map(blob_and_name) {
            let path = top.join(name);
            let stamp = Stamp::of(&path);
            self.evidence.push((path.clone(), stamp));
            // An index that a command wrote can name any path.
            let is_real = dunce::canonicalize(&path).is_ok_and(|real| real == path);
            if is_real && path.is_file() && hidden.iter().any(|it| path.starts_with(it)) {
                blobs.insert(path, (blob, stamp));
            }
        }
        if blobs.is_empty() {
            return Ok(());
        }
        let paths: Vec<&Path> = blobs.keys().map(PathBuf::as_path).collect();
        // A file that cannot be read counts as changed.
        let hashes = git(scope, top, &["hash-object", "--no-filters"], &paths).unwrap_or_default();
        let mut hashes = hashes.lines();
        for (path, (blob, stamp)) in blobs {
            self.files.push(TrackedFile {
                path,
                is_unchanged: hashes.next() == Some(blob),
                stamp,
            });
        }
        Ok(())
    }
}

/// From a line of `git ls-files --stage`: the mode, the blob and the stage, a tab, and the name.
fn blob_and_name(line: &str) -> Option<(&str, &str)> {
    let (fields, name) = line.split_once('\t')?;
    Some((fields.split(' ').nth(1)?, name))
}

fn git(scope: &Scope, top: &Path, arguments: &[&str], paths: &[&Path]) -> io::Result<String> {
    let mut command = Command::new(trusted_program("git")?);
    command
        .args([OsStr::new("--work-tree"), top.as_os_str()])
        .args(arguments)
        .arg("--")
        .args(paths)
        .current_dir(top)
        .env_clear()
        .envs(
            scope
                .policy
                .child_environment()
                .remove_entry(OsStr::new("HOME")),
        )
        .envs(safe_git::READING)
        .envs(safe_git::OFFLINE)
        .env("GIT_LITERAL_PATHSPECS", "1");
    let output = run_helper_blocking(&mut command, Stdio::null(), TIMEOUT, OUTPUT_LIMIT)?;
    if !output.success {
        return Err(io::Error::other(output.stderr));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
