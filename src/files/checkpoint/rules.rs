//! Which of a project's files and folders checkpoints cover.
//!
//! What git tracks is covered whatever its name, unless the policy denies it.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::SystemTime;

use cap_std::fs::Metadata;
use serde::{Deserialize, Serialize};

use super::git::{self, TrackedPaths};
use super::stamp::Stamp;
use crate::files::handles;
use crate::files::ignore_rules::IgnoreFiles;
use crate::gate::Scope;
use crate::text::MIB;

/// An ignored file up to this size is covered, since it may be one such as `.env`.
const IGNORED_FILE_LIMIT: u64 = MIB;
/// Bounds the recursion through a folder that has been deleted.
const MAX_DEPTH: usize = 128;

/// Folders that only tools fill, wherever they are.
#[rustfmt::skip]
const GENERATED_FOLDERS: &[&str] = &[
    ".angular", ".build", ".bundle", ".cache", ".dart_tool", ".direnv", ".eggs", ".gradle",
    ".hypothesis", ".ipynb_checkpoints", ".mypy_cache", ".next", ".nox", ".nuxt", ".nyc_output",
    ".parcel-cache", ".pnpm-store", ".pytest_cache", ".ruff_cache", ".stack-work", ".svelte-kit",
    ".terraform", ".tox", ".turbo", ".venv", ".vite", ".zig-cache", "CMakeFiles", "DerivedData",
    "__pycache__", "bower_components", "dist-newstyle", "htmlcov", "node_modules", "zig-out",
];
/// Folders that tools fill at the top of a package. Elsewhere these names are often source.
#[rustfmt::skip]
const OUTPUT_FOLDERS: &[&str] = &[
    "Pods", "_build", "build", "coverage", "dist", "obj", "target", "vendor", "venv",
];
/// Files that mark the top of a package.
#[rustfmt::skip]
const MANIFESTS: &[&str] = &[
    ".git", "CMakeLists.txt", "Cargo.toml", "Gemfile", "Makefile", "Podfile", "build.gradle",
    "build.gradle.kts", "build.sbt", "composer.json", "go.mod", "meson.build", "mix.exs",
    "package.json", "pom.xml", "pubspec.yaml", "pyproject.toml", "setup.py",
];
/// Files by which tools mark a folder of any name as theirs.
const GENERATED_MARKS: &[&str] = &["CACHEDIR.TAG", "pyvenv.cfg"];
#[rustfmt::skip]
const GENERATED_FILES: &[&str] = &[
    ".DS_Store", ".coverage", ".eslintcache", ".phpunit.result.cache", "Thumbs.db", "cover.out",
    "coverage.json", "coverage.lcov", "coverage.out", "coverage.xml", "lcov.info",
];
#[rustfmt::skip]
const GENERATED_ENDINGS: &[&str] = &[
    ".class", ".egg-info", ".gcda", ".gcno", ".gcov", ".o", ".profdata", ".profraw", ".pyc", ".pyo",
    ".tsbuildinfo",
];

/// Why a file or folder is not covered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Omission {
    /// Denied by the policy, or Longarm's own. It is never named.
    Closed,
    /// `.git`.
    Repository,
    Ignored,
    /// Dependencies, build output and caches.
    Generated,
    /// It came with more than the index has room for.
    Overflow,
}

/// The stamp of each index of git's that a verdict rests on. One that is missing has none.
pub type GitIndexes = HashMap<PathBuf, Option<Stamp>>;

/// The rules for one scan. They read ignore files and git's index when they first need them.
pub struct Rules<'a> {
    root: &'a Path,
    scope: &'a Scope,
    folders: HashMap<PathBuf, Rc<FolderRules>>,
    tracked: HashMap<PathBuf, TrackedPaths>,
    pub consulted: GitIndexes,
}

/// What applies to the entries of one folder.
#[derive(Clone, Default)]
struct FolderRules {
    ignore_files: IgnoreFiles,
    repository: Option<PathBuf>,
    /// The folder is covered only because git tracks something in it.
    is_ignored: bool,
}

impl<'a> Rules<'a> {
    pub fn new(root: &'a Path, scope: &'a Scope) -> Self {
        Self {
            root,
            scope,
            folders: HashMap::new(),
            tracked: HashMap::new(),
            consulted: GitIndexes::new(),
        }
    }

    /// `None` if `path`, which is below the root, is covered.
    pub fn judge(&mut self, path: &Path, metadata: &Metadata) -> Option<Omission> {
        let name = path.file_name()?.to_string_lossy();
        if self.is_closed(path, &name) {
            return Some(Omission::Closed);
        }
        if [".git", ".hg", ".jj", ".svn"].contains(&&*name) {
            return Some(Omission::Repository);
        }
        let is_folder = metadata.is_dir();
        if is_folder && path.iter().count() > MAX_DEPTH {
            return Some(Omission::Overflow);
        }
        let rules = self.rules_in(path.parent()?);
        let may_be_ignored = is_folder || metadata.len() > IGNORED_FILE_LIMIT;
        let omission = if self.is_generated(path, &name, metadata) {
            Omission::Generated
        } else if rules.is_ignored
            || (may_be_ignored && rules.ignore_files.ignores(path, is_folder))
        {
            Omission::Ignored
        } else {
            return None;
        };
        (!self.is_tracked(path, &rules)).then_some(omission)
    }

    fn is_closed(&self, path: &Path, name: &str) -> bool {
        // The journal's temporary names have a token of eight digits.
        let token = name
            .strip_prefix(".longarm-")
            .and_then(|rest| rest.split_once('-'));
        let is_staged = token.is_some_and(|(token, _)| {
            token.len() == 8 && token.bytes().all(|digit| digit.is_ascii_hexdigit())
        });
        let is_own_program = crate::process::own_program().is_ok_and(|program| program == path);
        is_staged || is_own_program || self.scope.refuse_denied(path).is_err()
    }

    fn is_generated(&self, path: &Path, name: &str, metadata: &Metadata) -> bool {
        if !metadata.is_dir() {
            let has_ending = |ending: &&str| name.ends_with(*ending);
            return GENERATED_FILES.contains(&name)
                || GENERATED_ENDINGS.iter().any(has_ending)
                || name.starts_with(".coverage.");
        }
        let is_package = |folder: &Path| folder == self.root || has_any(folder, MANIFESTS);
        GENERATED_FOLDERS.contains(&name)
            || name.ends_with(".egg-info")
            || (OUTPUT_FOLDERS.contains(&name) && path.parent().is_some_and(is_package))
            || has_any(path, GENERATED_MARKS)
    }

    fn is_tracked(&mut self, path: &Path, rules: &FolderRules) -> bool {
        let Some(repository) = &rules.repository else {
            return false;
        };
        let tracked = self.tracked.entry(repository.clone()).or_insert_with(|| {
            let file = git::git_folder(repository).join("index");
            self.consulted.insert(file.clone(), stamp_of(&file));
            TrackedPaths::read(&file)
        });
        path.strip_prefix(repository)
            .is_ok_and(|relative| tracked.includes(relative))
    }

    fn rules_in(&mut self, folder: &Path) -> Rc<FolderRules> {
        if let Some(known) = self.folders.get(folder) {
            return known.clone();
        }
        let is_repository = git::is_repository(folder);
        let mut rules = match folder.parent() {
            Some(parent) if !is_repository => FolderRules::clone(&self.rules_in(parent)),
            _ => FolderRules::default(),
        };
        rules.is_ignored = rules.is_ignored || rules.ignore_files.ignores(folder, true);
        // A repository around the project may ignore all of it, as one in a home folder does.
        if folder == self.root && (rules.is_ignored || rules.repository.is_none()) {
            rules = FolderRules::default();
        }
        if is_repository {
            rules.repository = Some(folder.to_owned());
            let exclude = git::read_text(&git::git_folder(folder).join("info/exclude"));
            rules.ignore_files.add(folder, exclude.as_deref());
        }
        let own = git::read_text(&folder.join(".gitignore"));
        rules.ignore_files.add(folder, own.as_deref());
        let rules = Rc::new(rules);
        self.folders.insert(folder.to_owned(), rules.clone());
        rules
    }
}

/// Git replaces its index with a new file, so the stamp needs no time to settle.
pub fn stamp_of(git_index: &Path) -> Option<Stamp> {
    let metadata = handles::metadata(git_index).ok()??;
    Some(Stamp::new(&metadata, SystemTime::UNIX_EPOCH))
}

fn has_any(folder: &Path, names: &[&str]) -> bool {
    let exists = |name: &&str| folder.join(name).symlink_metadata().is_ok();
    names.iter().any(exists)
}
