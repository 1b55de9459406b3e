//! The files in submodules that a git command would change.

use std::fs;
use std::path::Path;

use super::arguments::is_listed;
use super::touched::Forecast;

/// How a submodule's line starts in `git ls-files --stage`.
const SUBMODULE_MODE: &str = "160000 ";

impl Forecast<'_> {
    /// Whether it is a `git mv` that must write a submodule's config.
    pub fn moves_submodule(&self) -> bool {
        let arguments = self.arguments;
        if arguments.subcommand != "mv" || arguments.has("-n --dry-run") {
            return false;
        }
        let mut sources = arguments.paths_from(0);
        sources.pop();
        let is_submodule = |line: &String| line.starts_with(SUBMODULE_MODE);
        !sources.is_empty() && self.files(&["--stage"], &sources).iter().any(is_submodule)
    }

    pub(super) fn submodules(&self) -> Vec<String> {
        let arguments = self.arguments;
        if !is_listed(arguments.verb(), "update deinit") {
            return Vec::new();
        }
        let mut paths = arguments.paths_from(1);
        if paths.is_empty() {
            paths.push(":/");
        }
        let all = self.files(&[], &paths);
        if arguments.verb() == "deinit" {
            return self.contents(&all);
        }
        // The commit to come may not be fetched yet, so any file of such a submodule may change.
        let mut names = if arguments.has("--remote -f --force") {
            self.in_submodules(&all)
        } else {
            self.in_submodules(&self.diff(&[], &paths))
        };
        // A first checkout overwrites what was left in the folder.
        let mut not_checked_out = all;
        let work_tree = &self.repository.work_tree;
        not_checked_out.retain(|name| !work_tree.join(name).join(".git").exists());
        names.extend(self.contents(&not_checked_out));
        names
    }

    /// The tracked files of those of `names` that are submodules.
    pub(super) fn in_submodules(&self, names: &[String]) -> Vec<String> {
        let work_tree = &self.repository.work_tree;
        let submodules = names.iter().filter(|name| work_tree.join(name).is_dir());
        let files_of = |name: &String| {
            self.files(
                &["--recurse-submodules"],
                &[&format!(":(top,literal){name}")],
            )
        };
        submodules.flat_map(files_of).collect()
    }

    /// For a command that removes or moves a submodule's whole folder.
    pub(super) fn with_submodule_contents(&self, mut names: Vec<String>) -> Vec<String> {
        names.extend(self.contents(&names));
        names
    }

    /// All that is in those of `names` that are submodules, tracked or not.
    fn contents(&self, names: &[String]) -> Vec<String> {
        let mut found = Vec::new();
        for name in names {
            add_contents(&self.repository.work_tree, name, &mut found);
        }
        found
    }
}

fn add_contents(work_tree: &Path, folder: &str, found: &mut Vec<String>) {
    let path = work_tree.join(folder);
    if !path.symlink_metadata().is_ok_and(|kind| kind.is_dir()) {
        return;
    }
    for entry in fs::read_dir(path).into_iter().flatten().flatten() {
        if entry.file_name() != ".git" {
            let name = format!("{folder}/{}", entry.file_name().to_string_lossy());
            add_contents(work_tree, &name, found);
            found.push(name);
        }
    }
}
