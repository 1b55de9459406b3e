//! The git folders that lie outside the allowed folders, but that a commit in them must write.
//!
//! A command can write a `.git` file that points anywhere. So a folder counts only if it names the
//! work tree in return, which no command can make it do.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use crate::config::{plain_spelling, user_home};
use crate::gate::real_spelling;

const READ_LIMIT: u64 = 64 * 1024;

/// A work tree's own git folder, and the one that it shares with the repository's other work trees.
#[derive(Debug, PartialEq)]
pub struct GitFolders {
    pub own: PathBuf,
    pub common: PathBuf,
}

/// The top of the work tree that holds `path`.
pub fn work_tree_of(path: &Path) -> Option<&Path> {
    path.ancestors().find(|up| up.join(".git").exists())
}

/// The git folders of the repository of which `folder` is a part.
///
/// A repository of the whole home folder does not count: the owner's next checkout would write
/// their start-up files from it.
pub fn enclosing(folder: &Path) -> Option<GitFolders> {
    let top = work_tree_of(folder)?;
    if top == folder || real_spelling(&user_home()).starts_with(top) {
        return None;
    }
    let dot_git = top.join(".git");
    if dot_git.symlink_metadata().ok()?.is_dir() {
        return Some(GitFolders {
            own: dot_git.clone(),
            common: dot_git,
        });
    }
    linked(&dot_git)
}

/// The git folders of a linked worktree or a submodule, whose `.git` is `git_file`.
pub fn linked(git_file: &Path) -> Option<GitFolders> {
    let own = target_of(git_file)?;
    let parent = own.parent()?;
    let pointer_back = own.join("gitdir");
    if pointer_back.is_file() {
        let common = parent.parent()?.to_owned();
        let is_linked = parent.ends_with("worktrees") && target_of(&pointer_back)? == git_file;
        return is_linked.then_some(GitFolders { own, common });
    }
    let config = read(&own.join("config"))?;
    let written = config.lines().find_map(work_tree_setting)?;
    let work_tree = dunce::canonicalize(own.join(written)).ok()?;
    (work_tree == git_file.parent()?).then(|| GitFolders {
        common: own.clone(),
        own,
    })
}

/// The index of the work tree whose top is `top`.
pub fn index_of(top: &Path) -> PathBuf {
    let dot_git = top.join(".git");
    target_of(&dot_git).unwrap_or(dot_git).join("index")
}

/// The real path that `file` names, given its `text`. It is a work tree's `.git`, or the `gitdir`
/// by which a git folder points back.
pub fn git_pointer_target(file: &Path, text: &str) -> Option<PathBuf> {
    let mut written = text.trim_start_matches('\u{feff}');
    if !file.ends_with("gitdir") {
        written = written.strip_prefix("gitdir:")?;
    }
    let named = file.parent()?.join(written.trim());
    named.canonicalize().ok().map(plain_spelling)
}

fn target_of(file: &Path) -> Option<PathBuf> {
    git_pointer_target(file, &read(file)?)
}

fn work_tree_setting(line: &str) -> Option<&str> {
    let (key, value) = line.split_once('=')?;
    (key.trim() == "worktree").then(|| value.trim().trim_matches('"'))
}

fn read(file: &Path) -> Option<String> {
    // Opening a named pipe would wait for ever.
    if !file.is_file() {
        return None;
    }
    io::read_to_string(File::open(file).ok()?.take(READ_LIMIT)).ok()
}

#[cfg(test)]
#[cfg(unix)]
mod tests {
    use std::fs;

    use super::*;

    fn tree_with(files: &[(&str, &str)]) -> (tempfile::TempDir, PathBuf) {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        for (name, text) in files {
            fs::create_dir_all(root.join(name).parent().unwrap()).unwrap();
            fs::write(root.join(name), text).unwrap();
        }
        (folder, root)
    }

    #[test]
    fn a_worktrees_folder_opens_only_to_the_worktree_that_it_names() {
        let (_folder, root) = tree_with(&[
            ("main/.git/worktrees/w/gitdir", "../../../../side/.git\r\n"),
            ("side/.git", "gitdir: ../main/.git/worktrees/w\r\n"),
            ("forged/.git", "gitdir: ../main/.git/worktrees/w\n"),
            ("direct/.git", "gitdir: ../main/.git\n"),
            ("main/.git/config", "[core]\n"),
        ]);
        let common = linked(&root.join("side/.git")).unwrap().common;
        assert_eq!(common, root.join("main/.git"));
        assert_eq!(linked(&root.join("forged/.git")), None);
        assert_eq!(linked(&root.join("direct/.git")), None);
    }

    #[test]
    fn a_submodule_opens_its_own_folder_and_not_its_superprojects() {
        let (_folder, root) = tree_with(&[
            (".git/modules/m/config", "[core]\n\tworktree = ../../../m\n"),
            ("m/.git", "gitdir: ../.git/modules/m\n"),
            ("m/src/a", ""),
        ]);
        let common = enclosing(&root.join("m/src")).unwrap().common;
        assert_eq!(common, root.join(".git/modules/m"));
    }
}
