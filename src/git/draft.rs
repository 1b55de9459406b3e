//! A writable copy of a repository's config, for one git command.
//!
//! Git finds the config in `GIT_COMMON_DIR`. A draft is a temporary folder to put there, with a
//! copy of the config and links to all else. So git itself decides what to write, and the owner's
//! git never sees a key that the server has not judged.

use std::fs;
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};

use tempfile::TempDir;

use super::arguments::{Arguments, is_listed};
use super::platform::symlink;
use super::repository::Repository;
use super::settings::{self, KeyChange, Setting};

/// The folder with the copy. It is deleted when dropped.
pub struct Draft<'a> {
    repository: &'a Repository,
    path: PathBuf,
    before: Vec<Setting>,
    _folder: TempDir,
}

impl<'a> Draft<'a> {
    pub fn create(repository: &'a Repository, subcommand: &str) -> io::Result<Self> {
        let folder = tempfile::tempdir()?;
        let path = dunce::canonicalize(folder.path())?;
        fs::write(path.join("config"), fs::read(repository.config())?)?;
        if subcommand == "worktree" {
            // Git would make it inside the draft.
            fs::create_dir_all(repository.common_folder.join("worktrees"))?;
        }

        for entry in fs::read_dir(&repository.common_folder)? {
            let entry = entry?;
            let name = entry.file_name();
            if name != "config" && !name.to_string_lossy().ends_with(".lock") {
                symlink(entry.path(), path.join(name))?;
            }
        }
        Ok(Self {
            before: read_copy(repository, &path)?,
            repository,
            path,
            _folder: folder,
        })
    }

    /// Makes a git command, which has no subcommand yet, use the draft.
    pub fn apply_to(&self, command: &mut Command) {
        command.env("GIT_COMMON_DIR", &self.path);
        // These would go on in the background, after the draft is gone.
        command.args(["-c", "gc.auto=0", "-c", "maintenance.auto=false"]);
        for Setting { key, value } in &self.before {
            // Such a path is relative to the config, so the copy does not find it.
            if key == "include.path" && !value.starts_with(['/', '~']) {
                let included = self.repository.common_folder.join(value);
                command
                    .arg("-c")
                    .arg(format!("{key}={}", included.display()));
            }
        }
    }

    /// Runs the command. Git takes the draft for the main worktree, so where it may say that a
    /// branch is in use there, its messages are held back and given the real path.
    pub fn run(&self, command: &mut Command, arguments: &Arguments) -> io::Result<ExitStatus> {
        if !self.may_name_main_worktree(arguments) {
            return command.status();
        }
        // Unlike a pipe, a file does not wait for what a hook leaves running.
        let mut file = tempfile::tempfile()?;
        let status = command.stderr(file.try_clone()?).status()?;
        let mut messages = Vec::new();
        file.rewind()?;
        file.read_to_end(&mut messages)?;

        let mut main = self.repository.common_folder.clone();
        if main.ends_with(".git") {
            main.pop();
        }
        let quoted = |path: &Path| format!("'{}'", path.display());
        let messages = String::from_utf8_lossy(&messages);
        eprint!("{}", messages.replace(&quoted(&self.path), &quoted(&main)));
        Ok(status)
    }

    fn may_name_main_worktree(&self, arguments: &Arguments) -> bool {
        let head = fs::read_to_string(self.path.join("HEAD")).unwrap_or_default();
        let Some(branch) = head.trim().strip_prefix("ref: refs/heads/") else {
            return false;
        };
        let may_mean_it =
            |word: &String| word.ends_with(branch) || word == "-" || word.starts_with("@{");
        is_listed(&arguments.subcommand, "switch checkout branch worktree")
            && arguments.words.iter().any(may_mean_it)
    }

    /// Moves all else that git left in the draft to the repository, and gives the config's changes.
    pub fn finish(self) -> io::Result<Vec<KeyChange>> {
        let common_folder = &self.repository.common_folder;
        for entry in fs::read_dir(&self.path)? {
            let entry = entry?;
            // Renaming the current branch replaces the link to HEAD with a file.
            if entry.file_type()?.is_file() && entry.file_name() != "config" {
                let copy = tempfile::NamedTempFile::new_in(common_folder)?;
                fs::copy(entry.path(), copy.path())?;
                copy.persist(common_folder.join(entry.file_name()))?;
            }
        }
        self.repoint_worktrees()?;
        let after = read_copy(self.repository, &self.path)?;
        Ok(settings::changes(&self.before, &after))
    }

    /// A new worktree names its git folder by way of the draft.
    fn repoint_worktrees(&self) -> io::Result<()> {
        let worktrees = self.repository.common_folder.join("worktrees");
        let through_draft = format!("gitdir: {}/", self.path.display());
        for entry in fs::read_dir(worktrees).into_iter().flatten().flatten() {
            let pointer = fs::read_to_string(entry.path().join("gitdir")).unwrap_or_default();
            let pointer = entry.path().join(pointer.trim_end_matches('\n'));
            if fs::read_to_string(&pointer).is_ok_and(|text| text.starts_with(&through_draft)) {
                fs::write(pointer, format!("gitdir: {}\n", entry.path().display()))?;
            }
        }

        Ok(())
    }
}

fn read_copy(repository: &Repository, draft: &Path) -> io::Result<Vec<Setting>> {
    let settings = repository.git.settings_in(&draft.join("config"));
    settings.ok_or_else(|| io::Error::other("git cannot read the copy of its config"))
}
