//! A repository's state in words: its branch, its changes, and what is under way in it.
//!
//! A tree is called clean only if git has looked at all of it.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::folders::repository_depth;
use super::git::{Confined, Git, Printed};
use crate::gate::{Effect, Permit};
use crate::text;

const SHOWN_CHANGES: usize = 25;
const MAX_SUBMODULES: usize = 32;
/// After this long, no further submodule is looked into.
const SUBMODULE_TIME: Duration = Duration::from_secs(3);

/// The options override settings that hide changes. Git is kept out of submodules' files, since it
/// would run their filters.
const STATUS: &[&str] = &[
    "status",
    "--short",
    "--branch",
    "--no-renames",
    "--untracked-files=normal",
    "--ignore-submodules=dirty",
];
const INDEX: &[&str] = &["ls-files", "--stage", "-v", "-z", "--", ":/"];
const LOG: &[&str] = &["log", "-5", "--format=%h %s"];
const STASHES: &[&str] = &["rev-list", "--walk-reflogs", "--count", "refs/stash", "--"];
const GIT_FOLDER: &[&str] = &["rev-parse", "--absolute-git-dir"];
const BRANCHES: &[&str] = &["branch", "--no-color", "--no-column", "--points-at=HEAD"];

const DETACHED: &str = "HEAD (no branch)";
const SUBMODULE_MODE: &str = "160000";
const CONFLICT_CODES: [&str; 7] = ["DD", "AU", "UD", "UA", "DU", "AA", "UU"];
/// The files by which git marks an operation. The first that exists names it.
const OPERATIONS: [(&str, &str); 7] = [
    ("rebase-apply/applying", "git am"),
    ("rebase-apply", "rebase"),
    ("rebase-merge", "rebase"),
    ("MERGE_HEAD", "merge"),
    ("CHERRY_PICK_HEAD", "cherry-pick"),
    ("REVERT_HEAD", "revert"),
    ("sequencer", "cherry-pick or revert"),
];

/// The branch, the changed files and the latest commits; or why they are not known.
pub async fn git_state(confined: &Confined<'_>, permit: &Permit) -> String {
    if let Err(failure) = permit.require(&Effect::Enter(confined.folder.to_owned())) {
        return unknown(&failure.message);
    }
    if repository_depth(confined.folder).is_none() {
        return "not a repository".to_owned();
    }
    match Git::open(confined, Path::new(".")).await {
        Ok(git) => describe(confined, &git).await,
        Err(cause) => unknown(&cause),
    }
}

fn unknown(cause: &str) -> String {
    format!("unknown ({})", text::clip(&text::one_line(cause), 300))
}

async fn describe(confined: &Confined<'_>, git: &Git<'_>) -> String {
    let (tree, operations, stashes, log) = tokio::join!(
        Tree::read_with_submodules(confined, git),
        operations(git),
        git.run(STASHES),
        git.run(LOG)
    );
    let mut facts = match &tree {
        Ok(tree) if tree.branch == DETACHED => vec![detached_head(git).await, tree.summary()],
        Ok(tree) => vec![tree.branch.clone(), tree.summary()],
        Err(cause) => vec![unknown(cause)],
    };
    facts.extend(operations.iter().map(|name| format!("{name} in progress")));
    // With no stash there is no such reference.
    if let Ok(stashes) = stashes {
        facts.push(format!("{} stashed", stashes.text.trim()));
    }

    let mut state = facts.join("; ");
    let changes = tree.map(|tree| tree.changes).unwrap_or_default();
    for change in changes.iter().take(SHOWN_CHANGES) {
        state += &format!("\n{}", text::clip(change, 200));
    }
    if changes.len() > SHOWN_CHANGES {
        state += "\n[… git status shows the rest …]";
    }
    // A repository with no commit has no log.
    if let Ok(log) = log {
        state += "\nlatest commits:";
        for line in log.text.lines() {
            state += &format!("\n{}", text::clip(line, 100));
        }
    }
    state
}

/// Git's own words name the branch that is being rebased or bisected.
async fn detached_head(git: &Git<'_>) -> String {
    let branches = git.run(BRANCHES).await.map(|printed| printed.text);
    let branches = branches.unwrap_or_default();
    match branches.lines().find_map(|line| line.strip_prefix("* ")) {
        Some(place) => format!("detached HEAD {}", text::clip(place, 150)),
        None => "detached HEAD".to_owned(),
    }
}

async fn operations(git: &Git<'_>) -> Vec<&'static str> {
    let Ok(printed) = git.run(GIT_FOLDER).await else {
        return Vec::new();
    };
    let folder = PathBuf::from(printed.text.trim_end_matches(['\r', '\n']));
    let has = |name: &str| folder.join(name).symlink_metadata().is_ok();
    let mut names = Vec::new();
    for (mark, name) in OPERATIONS {
        // In this format of references, some of the marks are not files.
        let may_be_in_table = mark.ends_with("_HEAD") && has("reftable");
        let verify = ["rev-parse", "--quiet", "--verify", mark];
        if has(mark) || (may_be_in_table && git.run(&verify).await.is_ok()) {
            names.push(name);
            break;
        }
    }
    if has("BISECT_LOG") {
        names.push("bisect");
    }
    names
}

/// What git says of one work tree.
#[derive(Default)]
struct Tree {
    branch: String,
    /// Lines of the short status.
    changes: Vec<String>,
    /// Why there may be more changes than those.
    doubts: Vec<&'static str>,
    /// Those that are checked out, by their paths from the project's folder.
    submodules: Vec<PathBuf>,
}

impl Tree {
    async fn read_with_submodules(confined: &Confined<'_>, git: &Git<'_>) -> Result<Self, String> {
        let mut tree = Self::read(confined, git, Path::new("")).await?;
        let began = Instant::now();
        let mut visited = 0;
        while let Some(path) = tree.submodules.pop() {
            visited += 1;
            if visited > MAX_SUBMODULES || began.elapsed() > SUBMODULE_TIME {
                tree.doubts.push("not every submodule was looked into");
                break;
            }
            match Self::read_submodule(confined, &path).await {
                Ok(inner) => tree.add_submodule(&path, inner),
                Err(_) => tree.doubts.push("a submodule could not be read"),
            }
        }
        tree.changes.sort_by_key(|change| !is_conflict(change));
        tree.doubts.sort_unstable();
        tree.doubts.dedup();
        Ok(tree)
    }

    async fn read_submodule(confined: &Confined<'_>, path: &Path) -> Result<Self, String> {
        let git = Git::open(confined, path).await?;
        Self::read(confined, &git, path).await
    }

    /// `git` runs in `below`, which is a path from the project's folder.
    async fn read(confined: &Confined<'_>, git: &Git<'_>, below: &Path) -> Result<Self, String> {
        let (status, index) = tokio::join!(git.run(STATUS), git.run(INDEX));
        let mut tree = Self::from_status(&status?);
        match index {
            Ok(index) if !index.is_cut => tree.add_index(confined.folder, below, &index.text),
            _ => tree.doubts.push("submodules were not looked for"),
        }
        Ok(tree)
    }

    fn from_status(status: &Printed) -> Self {
        let mut lines = status.text.lines();
        let branch = lines.next().unwrap_or_default().trim_start_matches("## ");
        let mut tree = Self {
            branch: text::clip(branch, 300).into_owned(),
            changes: lines.map(str::to_owned).collect(),
            ..Self::default()
        };
        if status.is_cut {
            tree.doubts.push("the status was cut");
        }
        // Git says "unable to access" of its own settings, which hide no change.
        let is_about_tree =
            |line: &str| line.contains("Permission denied") && !line.contains("unable to access");
        if status.warnings.lines().any(is_about_tree) {
            tree.doubts.push("git could not read some of the tree");
        }
        tree
    }

    /// Each entry is a flag, a mode, a hash and a stage, then a tab and the path.
    fn add_index(&mut self, project: &Path, below: &Path, index: &str) {
        let mut hides_changes = false;
        for entry in index.split('\0') {
            let Some((fields, name)) = entry.split_once('\t') else {
                continue;
            };
            let mut fields = fields.split(' ');
            let flag = fields.next().unwrap_or_default();
            if fields.next() == Some(SUBMODULE_MODE) {
                let path = below.join(name);
                if project.join(&path).join(".git").exists() && !self.submodules.contains(&path) {
                    self.submodules.push(path);
                }
            }
            // A sparse checkout marks the files that it leaves out in the same way.
            let is_skipped = flag == "S" && !hides_changes;
            hides_changes |= matches!(flag, "h" | "s")
                || (is_skipped && project.join(below).join(name).exists());
        }
        if hides_changes {
            self.doubts
                .push("git passes over files marked assume-unchanged or skip-worktree");
        }
    }

    fn add_submodule(&mut self, path: &Path, inner: Self) {
        self.doubts.extend(inner.doubts);
        self.submodules.extend(inner.submodules);
        let name = text::one_line(&path.to_string_lossy());
        let is_listed = |change: &String| change.get(3..) == Some(name.as_str());
        if !inner.changes.is_empty() && !self.changes.iter().any(is_listed) {
            let count = inner.changes.len();
            self.changes
                .push(format!(" m {name} (submodule; {count} changed)"));
        }
    }

    fn summary(&self) -> String {
        let doubts = self.doubts.join(", and ");
        let mut summary = match (self.changes.len(), doubts.is_empty()) {
            (0, true) => "clean".to_owned(),
            (0, false) => format!("no change seen, but {doubts}"),
            (count, true) => format!("{count} changed"),
            (count, false) => format!("at least {count} changed ({doubts})"),
        };
        let conflicts = self.changes.iter().filter(|change| is_conflict(change));
        let conflicts = conflicts.count();
        if conflicts > 0 {
            summary += &format!("; {conflicts} in conflict");
        }
        summary
    }
}

fn is_conflict(change: &str) -> bool {
    CONFLICT_CODES.iter().any(|code| change.starts_with(*code))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn summary(text: &str, warnings: &str, is_cut: bool) -> String {
        let status = Printed {
            text: text.to_owned(),
            warnings: warnings.to_owned(),
            is_cut,
        };
        Tree::from_status(&status).summary()
    }

    #[test]
    fn only_a_whole_status_is_called_clean() {
        assert_eq!(summary("## main\n", "", false), "clean");
        assert_eq!(
            summary("## main\nUU a\n", "", true),
            "at least 1 changed (the status was cut); 1 in conflict"
        );
        let warning = "warning: could not open directory 'a/': Permission denied";
        assert!(summary("## main\n", warning, false).starts_with("no change seen"));
    }
}
