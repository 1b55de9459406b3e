//! A project's instructions: its AGENTS.md or CLAUDE.md files, what those import, and the owner's.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::folders::project_folders;
use super::imports::imports;
use super::owner::{check_owner_file, owner_folders};
use crate::files::{CheckedPath, Page, absolute, read_small_text};
use crate::gate::{Permit, Scope, is_within, real_spelling};

/// In each folder, the first of these that can be read and is not empty is used.
const AGENTS_NAMES: [&str; 2] = ["AGENTS.override.md", "AGENTS.md"];
/// Where there is none, all of these are.
const CLAUDE_NAMES: [&str; 3] = ["CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md"];
/// Instructions below these folders are a dependency's, and not the project's.
const DEPENDENCY_FOLDERS: [&str; 4] = ["node_modules", "site-packages", "vendor", ".git"];
/// Each file gets this many bytes, even when the budget is spent.
const MIN_BUDGET: usize = 200;
/// The most imports that are followed.
const MAX_IMPORTS: usize = 12;

/// A file of instructions that applies.
pub struct InstructionFile {
    /// A real path if it was read.
    pub path: PathBuf,
    /// Its start, or why it was not read.
    pub content: Result<Page, &'static str>,
}

/// Whose a file is, which decides where it may lie.
#[derive(Clone, Copy)]
enum Origin {
    Project,
    Owner,
}

/// Reads instructions within a budget of bytes, and no file twice.
pub struct InstructionReader<'a> {
    scope: &'a Scope,
    permit: &'a Permit,
    budget: usize,
    known: HashSet<PathBuf>,
    imports: usize,
    found: Vec<InstructionFile>,
}

impl<'a> InstructionReader<'a> {
    pub fn new(scope: &'a Scope, budget: usize, permit: &'a Permit) -> Self {
        Self {
            scope,
            permit,
            budget,
            known: HashSet::new(),
            imports: 0,
            found: Vec::new(),
        }
    }

    /// All that apply in `folder`, outermost first. The budget goes to the innermost first.
    pub fn for_project(mut self, folder: &Path) -> Vec<InstructionFile> {
        let mut groups = Vec::new();
        for folder in project_folders(self.scope, folder) {
            self.read_folder(folder, Origin::Project);
            groups.push(std::mem::take(&mut self.found));
        }
        for folder in owner_folders(self.scope) {
            self.read_folder(&folder, Origin::Owner);
        }
        // People copy one text to each agent's folder.
        let mut texts = HashSet::new();
        self.found.retain(|file| match &file.content {
            Ok(page) => page.next_offset.is_some() || texts.insert(page.text.clone()),
            Err(_) => true,
        });
        groups.push(self.found);
        groups.into_iter().rev().flatten().collect()
    }

    /// Those that apply in the `used` folders but not in `project`, less the `known` files.
    pub fn nested(
        mut self,
        project: &Path,
        used: &[PathBuf],
        known: HashSet<PathBuf>,
    ) -> Vec<InstructionFile> {
        self.known = known;
        let mut visited = HashSet::new();
        for used in used {
            for folder in project_folders(self.scope, used).into_iter().rev() {
                if visited.insert(folder) && is_nested(self.scope, project, folder) {
                    self.read_folder(folder, Origin::Project);
                }
            }
        }
        self.found
    }

    fn read_folder(&mut self, folder: &Path, origin: Origin) {
        for name in AGENTS_NAMES {
            if self.read(&folder.join(name), origin) {
                return;
            }
        }
        for name in CLAUDE_NAMES {
            let path: PathBuf = folder.join(name).components().collect();
            self.read_with_imports(&path, origin);
        }
    }

    fn read_with_imports(&mut self, path: &Path, origin: Origin) {
        let index = self.found.len();
        self.read(path, origin);
        let Some(InstructionFile {
            path: real,
            content: Ok(page),
        }) = self.found.get(index)
        else {
            return;
        };
        let folder = real.parent().unwrap_or(real).to_owned();
        let written = imports(&page.text).into_iter();
        let targets: Vec<PathBuf> = written
            .filter_map(|written| absolute(&folder, written).ok())
            .collect();
        for target in targets {
            self.import(&folder, &target, origin);
        }
    }

    /// `folder` holds the file that imports `target`.
    fn import(&mut self, folder: &Path, target: &Path, origin: Origin) {
        // Most words after an `@` are names of people or packages.
        if !target.is_file() {
            return;
        }
        let real = real_spelling(target);
        if self.known.contains(&real) {
            return;
        }
        self.imports += 1;
        if self.imports <= MAX_IMPORTS {
            let is_beside = is_within(&real, folder);
            let origin = if is_beside { origin } else { Origin::Project };
            self.read_with_imports(target, origin);
        } else if self.imports == MAX_IMPORTS + 1 {
            self.leave_out(
                target,
                "too many files are imported, and later ones are left out too",
            );
        }
    }

    /// Gives whether `path` holds instructions, which have been read now or earlier.
    fn read(&mut self, path: &Path, origin: Origin) -> bool {
        if path.symlink_metadata().is_err() || self.scope.refuse_denied(path).is_err() {
            return false;
        }
        let checked = match origin {
            Origin::Project => CheckedPath::target(self.scope, path),
            Origin::Owner => check_owner_file(self.scope, path),
        };
        let Ok(file) = checked else {
            self.leave_out(path, "it leads outside what the policy allows");
            return false;
        };
        if self.known.contains(file.path()) {
            return true;
        }
        let Some(page) = read_small_text(&file, self.budget.max(MIN_BUDGET), self.permit) else {
            self.leave_out(path, "it is not a text file that can be read");
            return false;
        };
        if page.text.trim().is_empty() && page.next_offset.is_none() {
            return false;
        }
        self.budget = self.budget.saturating_sub(page.text.len());
        self.known.insert(file.path().to_owned());
        self.found.push(InstructionFile {
            path: file.path().to_owned(),
            content: Ok(page),
        });
        true
    }

    fn leave_out(&mut self, path: &Path, reason: &'static str) {
        self.found.push(InstructionFile {
            path: path.to_owned(),
            content: Err(reason),
        });
    }
}

/// Whether `folder` is the owner's work, and opening `project` does not give its instructions.
fn is_nested(scope: &Scope, project: &Path, folder: &Path) -> bool {
    if is_within(project, folder) {
        return false;
    }
    let allowed = scope.folders.iter().map(PathBuf::as_path);
    let mut roots = [project].into_iter().chain(allowed);
    let Some(below) = roots.find_map(|root| folder.strip_prefix(root).ok()) else {
        return false;
    };
    let mut names = below.iter();
    !names.any(|name| DEPENDENCY_FOLDERS.iter().any(|other| name == *other))
}
