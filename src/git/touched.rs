//! The files of the work tree that a git command would change, found before it runs.
//!
//! Too many costs a needless question, and too few a command that is half done, so a doubt counts
//! a file in. All names are relative to the top of the work tree.

use std::collections::HashSet;
use std::fs;
use std::process::Stdio;

use super::arguments::{Arguments, is_listed};
use super::repository::Repository;
use super::walls;
use crate::gate::real_spelling;

const NAMES_ONLY: [&str; 4] = ["--name-only", "--no-renames", "--no-relative", "-z"];

/// A command, and the repository to look at for it.
pub struct Forecast<'a> {
    pub repository: &'a Repository,
    pub arguments: &'a Arguments,
}

impl Forecast<'_> {
    pub fn touched(&self) -> Vec<String> {
        let arguments = self.arguments;
        let subcommand = arguments.subcommand.as_str();
        let mut names = match subcommand {
            _ if arguments.has("--quit --dry-run --edit-todo --show-current-patch") => Vec::new(),
            "merge" | "rebase" | "cherry-pick" | "revert" | "am"
                if arguments.has("--abort --continue --skip") =>
            {
                self.resumed()
            }
            "switch" | "checkout" => self.checkout(),
            "restore" => self.restore(),
            "reset" => self.reset(),
            "merge" => self.merge(&self.operands_or("@{upstream}")),
            "rebase" => self.rebase(),
            "pull" => self.pull(),
            "cherry-pick" | "revert" => self.log(&self.operands_or("HEAD")),
            "stash" => self.stash(),
            "apply" | "am" => self.patched(),
            "rm" | "mv" | "clean" if arguments.has("-n --cached") => Vec::new(),
            "rm" => self.with_submodule_contents(self.files(&[], &arguments.paths_from(0))),
            "bisect" => self.bisect(),
            "mv" => self.moved(),
            "clean" => self.cleaned(),
            "submodule" => self.submodules(),
            "sparse-checkout" => self.sparse(),
            _ => Vec::new(),
        };
        let recurses =
            arguments.has("--recurse-submodules") || self.repository.is_on("submodule.recurse");
        if recurses {
            names.extend(self.in_submodules(&names));
        }
        names
    }

    /// The files that differ between `revisions`, or between one of them and the work tree.
    pub fn diff(&self, revisions: &[&str], paths: &[&str]) -> Vec<String> {
        let start = ["diff", "--ignore-submodules=dirty"];
        self.list(&[&start, &NAMES_ONLY, revisions, &["--"], paths])
    }

    /// The files that `git add` or `git commit` would take from the work tree.
    pub fn staged(&self) -> Vec<String> {
        let arguments = self.arguments;
        let paths = arguments.paths_from(0);
        let takes_all = match arguments.subcommand.as_str() {
            "add" | "stage" => arguments.has("-A --all -u --update"),
            "commit" => arguments.has("-a --all"),
            _ => return Vec::new(),
        };
        if paths.is_empty() && !takes_all {
            return Vec::new();
        }
        self.list(&[
            &["diff-files", "--ignore-submodules"],
            &NAMES_ONLY,
            &["--"],
            &paths,
        ])
    }

    fn checkout(&self) -> Vec<String> {
        let arguments = self.arguments;
        let is_switch = arguments.subcommand == "switch";
        if is_switch && arguments.has("--orphan") {
            return self.files(&[], &[":/"]);
        }
        let named = arguments.paths.first().filter(|_| is_switch);
        let target = arguments
            .operands
            .first()
            .or(named)
            .and_then(|name| self.branch(name));
        let paths = arguments.paths_from(usize::from(target.is_some()));
        if !is_switch && (!paths.is_empty() || arguments.has("-p --patch")) {
            let mut names = self.diff(target.as_deref().as_slice(), &paths);
            // Files that the source lacks are left alone.
            if let Some(target) = &target
                && !arguments.has("--no-overlay")
            {
                let kept = self.diff(&["--diff-filter=A", target], &paths);
                names.retain(|name| !kept.contains(name));
            }
            return names;
        }
        let mut names = target.map_or_else(Vec::new, |target| self.diff(&["HEAD", &target], &[]));
        if arguments.has("-f --force --discard-changes -m --merge") {
            names.extend(self.uncommitted());
        }
        names
    }

    /// The commit that `name` stands for, or that of a remote's branch of that name.
    fn branch(&self, name: &str) -> Option<String> {
        let git = &self.repository.git;
        git.commit(name).or_else(|| {
            let remote = self.repository.setting("checkout.defaultremote");
            let mut remotes = remote.into_iter().chain(["*"]);
            remotes.find_map(|remote| {
                let pattern = format!("refs/remotes/{remote}/{name}");
                let found = git.read(&["for-each-ref", "--format=%(objectname)", &pattern])?;
                found.lines().next().map(str::to_owned)
            })
        })
    }

    fn restore(&self) -> Vec<String> {
        let arguments = self.arguments;
        let is_staged = arguments.has("-S --staged");
        if is_staged && !arguments.has("-W --worktree") {
            return Vec::new();
        }
        let source = arguments.values("-s --source").pop();
        let source = source.or(is_staged.then_some("HEAD"));
        self.diff(source.as_slice(), &arguments.paths_from(0))
    }

    fn reset(&self) -> Vec<String> {
        let target = self.operands_or("HEAD")[0];
        if self.arguments.has("--keep") {
            self.diff(&["HEAD", target], &[])
        } else if self.arguments.has("--merge") {
            self.diff(&["--cached", target], &[])
        } else if self.arguments.has("--hard") {
            [self.diff(&["--cached", target], &[]), self.diff(&[], &[])].concat()
        } else {
            Vec::new()
        }
    }

    fn merge(&self, others: &[&str]) -> Vec<String> {
        let git = &self.repository.git;
        let mut names = self.autostashed("merge.autostash");
        for other in others.iter().filter_map(|other| git.commit(other)) {
            let base = git.read(&["merge-base", "HEAD", &other]);
            let mut incoming = self.diff(&[base.as_deref().unwrap_or("HEAD"), &other], &[]);
            let differing = self.diff(&["HEAD", &other], &[]);
            let differing: HashSet<_> = differing.iter().collect();
            incoming.retain(|name| differing.contains(name));
            names.extend(incoming);
        }
        names
    }

    fn rebase(&self) -> Vec<String> {
        let arguments = self.arguments;
        let operands = self.operands_or("@{upstream}");
        if arguments.has("--root") {
            return self.log(&[self.operands_or("HEAD")[0], "--do-walk"]);
        }
        let branch = operands.get(1).copied().unwrap_or("HEAD");
        let onto = arguments.values("--onto").pop().unwrap_or(operands[0]);
        self.replayed(operands[0], branch, onto)
    }

    fn replayed(&self, upstream: &str, branch: &str, onto: &str) -> Vec<String> {
        let git = &self.repository.git;
        let (Some(upstream), Some(onto)) = (git.commit(upstream), git.commit(onto)) else {
            return Vec::new();
        };
        let mut names = self.autostashed("rebase.autostash");
        names.extend(self.diff(&["HEAD", branch], &[]));
        let always_replays =
            "-i --interactive -x --exec -f --force-rebase --no-ff --autosquash --signoff";
        let is_up_to_date = upstream == onto
            && !self.arguments.has(always_replays)
            && git
                .read(&["merge-base", "--is-ancestor", &upstream, branch])
                .is_some();
        if !is_up_to_date {
            names.extend(self.diff(&[branch, &onto], &[]));
            names.extend(self.log(&[&format!("{upstream}..{branch}")]));
        }
        names
    }

    /// What a pull brings is known only after a fetch, which is made only if it could matter.
    fn pull(&self) -> Vec<String> {
        let repository = self.repository;
        if walls::blocked(&repository.work_tree, self.files(&[], &[":/"])).is_empty() {
            return Vec::new();
        }
        let mut fetch = repository.git.command();
        fetch
            .arg("fetch")
            .args(self.arguments.has("-q --quiet").then_some("-q"));
        fetch.args(&self.arguments.operands).stdin(Stdio::null());
        match fetch.output() {
            Ok(fetched) if fetched.status.success() => {
                eprint!("{}", String::from_utf8_lossy(&fetched.stderr));
            }
            _ => return Vec::new(),
        }
        let branch = repository
            .git
            .read(&["branch", "--show-current"])
            .unwrap_or_default();
        let rebases = self.arguments.has("-r --rebase")
            || repository.is_on("pull.rebase")
            || repository.is_on(&format!("branch.{branch}.rebase"));
        if rebases && !self.arguments.has("--no-rebase --ff-only") {
            self.replayed("FETCH_HEAD", "HEAD", "FETCH_HEAD")
        } else {
            self.merge(&["FETCH_HEAD"])
        }
    }

    /// For a merge, or a series of commits, that stopped part of the way.
    fn resumed(&self) -> Vec<String> {
        let read = |name: &str| fs::read_to_string(self.repository.git_folder.join(name)).ok();
        let mut names = Vec::new();
        if !self.arguments.has("--continue") {
            names = self.diff(&["--cached"], &[]);
        }
        if self.arguments.has("--abort") {
            let starts = [
                "rebase-merge/orig-head",
                "rebase-apply/orig-head",
                "sequencer/head",
            ];
            if let Some(start) = starts.into_iter().find_map(read) {
                names.extend(self.diff(&["HEAD", start.trim()], &[]));
            }
            return names;
        }
        let lists = ["rebase-merge/git-rebase-todo", "sequencer/todo"];
        let steps = lists.into_iter().find_map(read).unwrap_or_default();
        let is_id =
            |word: &&str| word.len() > 3 && word.chars().all(|digit| digit.is_ascii_hexdigit());
        let steps = steps.lines().filter(|step| !step.starts_with('#'));
        let commits: Vec<&str> = steps
            .filter_map(|step| step.split(' ').find(is_id))
            .collect();
        if !commits.is_empty() {
            names.extend(self.log(&commits));
        }
        names
    }

    fn stash(&self) -> Vec<String> {
        let arguments = self.arguments;
        let verb = arguments.verb();
        if is_listed(verb, "pop apply branch") {
            let entry = arguments.operands.get(if verb == "branch" { 2 } else { 1 });
            let entry = entry.map_or("0", String::as_str);
            let entry = match entry.parse::<u32>() {
                Ok(number) => format!("stash@{{{number}}}"),
                Err(_) => entry.to_owned(),
            };
            let base = format!("{entry}^1");
            let mut names = self.diff(&[&base, &entry], &[]);
            let untracked = format!("{entry}^3");
            names.extend(self.list(&[&[
                "ls-tree",
                "-rz",
                "--name-only",
                "--full-tree",
                &untracked,
            ]]));
            if verb == "branch" {
                names.extend(self.diff(&["HEAD", &base], &[]));
            }
            return names;
        }
        let mut paths = match verb {
            "" | "push" => arguments.paths_from(1),
            "save" => Vec::new(),
            _ => return Vec::new(),
        };
        if paths.is_empty() {
            paths.push(":/");
        }
        let mut names = self.diff(&["--cached"], &paths);
        if !arguments.has("-S --staged") {
            names.extend(self.diff(&[], &paths));
        }
        if arguments.has("-a --all") {
            names.extend(self.files(&["--others"], &paths));
        } else if arguments.has("-u --include-untracked") {
            names.extend(self.files(&["--others", "--exclude-standard"], &paths));
        }
        names
    }

    fn patched(&self) -> Vec<String> {
        let arguments = self.arguments;
        let only_reads =
            arguments.has("--check --stat --numstat --summary") && !arguments.has("--apply");
        let patches = arguments.paths_from(0);
        if only_reads || arguments.has("--cached") || patches.is_empty() {
            return Vec::new();
        }
        let mut options = Vec::new();
        for name in ["-p", "--directory", "--exclude", "--include"] {
            let joint = if name == "-p" { "" } else { "=" };
            let values = arguments.values(name).into_iter();
            options.extend(values.map(|value| format!("{name}{joint}{value}")));
        }
        let mut options: Vec<&str> = options.iter().map(String::as_str).collect();
        let folder = &self.repository.folder;
        let patches: Vec<String> = patches
            .iter()
            .map(|patch| folder.join(patch).display().to_string())
            .collect();
        options.push("--");
        options.extend(patches.iter().map(String::as_str));
        // Below the top, `apply` passes over the files of other folders, and `am` does not.
        let top = self.repository.work_tree.to_string_lossy();
        let start = if arguments.subcommand == "am" {
            &*top
        } else {
            "."
        };
        let mut lines = Vec::new();
        // In reverse, a renamed file is listed by its old name.
        for direction in ["--no-reverse", "--reverse"] {
            lines.extend(self.list(&[
                &["-C", start, "apply", "--numstat", "-z", direction],
                &options,
            ]));
        }
        let names = lines.iter().filter_map(|line| line.splitn(3, '\t').nth(2));
        names.map(str::to_owned).collect()
    }

    fn moved(&self) -> Vec<String> {
        let paths = self.arguments.paths_from(0);
        let Some((target, sources)) = paths.split_last() else {
            return Vec::new();
        };
        let mut names = self.with_submodule_contents(self.files(&[], sources));
        let mut target = real_spelling(&self.repository.folder.join(target));
        if target.is_dir() {
            let first = sources
                .first()
                .and_then(|source| source.rsplit('/').find(|name| !name.is_empty()));
            target.push(first.unwrap_or_default());
        }
        if let Ok(name) = target.strip_prefix(&self.repository.work_tree) {
            names.push(name.display().to_string());
        }
        names
    }

    fn cleaned(&self) -> Vec<String> {
        let arguments = self.arguments;
        let paths = arguments.paths_from(0);
        let mut options = vec!["--others"];
        options.extend((!arguments.has("-x")).then_some("--exclude-standard"));
        options.extend(arguments.has("-X").then_some("--ignored"));
        for pattern in arguments.values("-e --exclude") {
            options.extend(["--exclude", pattern]);
        }
        let keeps_folders = !arguments.has("-d") && paths.is_empty();
        options.extend(keeps_folders.then_some("--directory"));
        let mut names = self.files(&options, &paths);
        names.retain(|name| !name.ends_with('/'));
        names
    }

    fn sparse(&self) -> Vec<String> {
        let arguments = self.arguments;
        if !arguments.writes_git_files() {
            return Vec::new();
        }
        let folders = arguments.paths_from(1);
        let wanted = if folders.is_empty() {
            Vec::new()
        } else {
            self.files(&[], &folders)
        };
        let wanted: HashSet<String> = wanted.into_iter().collect();
        let mut names = self.files(&[], &[":/"]);
        names.retain(|name| {
            let is_there = self.repository.work_tree.join(name).exists();
            // A cone always has the files at the top.
            let stays =
                wanted.contains(name) || (!name.contains('/') && !arguments.has("--no-cone"));
            match arguments.verb() {
                "disable" => !is_there,
                "add" => stays && !is_there,
                "reapply" => false,
                _ => stays != is_there,
            }
        });
        names
    }

    fn autostashed(&self, key: &str) -> Vec<String> {
        if self.arguments.has("--autostash") || self.repository.is_on(key) {
            self.uncommitted()
        } else {
            Vec::new()
        }
    }

    fn uncommitted(&self) -> Vec<String> {
        [self.diff(&["--cached"], &[]), self.diff(&[], &[])].concat()
    }

    /// The files that these commits, or ranges of commits, change.
    pub(super) fn log(&self, revisions: &[&str]) -> Vec<String> {
        let start = [
            "log",
            "--no-walk",
            "-m",
            "--root",
            "--no-show-signature",
            "--format=",
        ];
        self.list(&[&start, &NAMES_ONLY, revisions, &["--"]])
    }

    pub(super) fn files(&self, options: &[&str], paths: &[&str]) -> Vec<String> {
        self.list(&[&["ls-files", "-z", "--full-name"], options, &["--"], paths])
    }

    pub(super) fn list(&self, parts: &[&[&str]]) -> Vec<String> {
        self.repository.git.list(&parts.concat())
    }

    /// Never empty.
    fn operands_or<'a>(&'a self, default: &'a str) -> Vec<&'a str> {
        let operands = self.arguments.operands.iter();
        let operands: Vec<&str> = operands
            .map(|name| if name == "-" { "@{-1}" } else { name.as_str() })
            .collect();
        if operands.is_empty() {
            vec![default]
        } else {
            operands
        }
    }
}
