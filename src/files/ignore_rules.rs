//! The ignore files that apply to a walk.
//!
//! They are read here and not by the walker, which would wait for ever on a pipe of that name, and
//! would apply those above a repository.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::Path;
use std::sync::Arc;

use ignore::gitignore::{Gitignore, GitignoreBuilder, gitconfig_excludes_path};
use parking_lot::RwLock;

use super::checkpoint::{git_folder, is_repository, read_text};
use super::paths::resolve_links;
use crate::gate::{Scope, is_within};

/// Says which entries of a tree are ignored. It reads each folder's files when first asked.
pub struct IgnoreRules<'a> {
    /// No ignore file above this folder applies.
    top: &'a Path,
    /// The text of the owner's `core.excludesFile`.
    global: Option<String>,
    folders: RwLock<HashMap<OsString, Arc<IgnoreFiles>>>,
}

/// The ignore files that apply to the entries of one folder, weakest first.
#[derive(Clone, Default)]
pub struct IgnoreFiles(Vec<Arc<Gitignore>>);

impl<'a> IgnoreRules<'a> {
    pub fn new(scope: &Scope, root: &'a Path) -> Self {
        let global = gitconfig_excludes_path().and_then(|file| read_through_links(&file));
        Self {
            top: top_folder(scope, root),
            global,
            folders: RwLock::default(),
        }
    }

    /// `path` is below the walk's root.
    pub fn ignores(&self, path: &Path, is_folder: bool) -> bool {
        path.parent()
            .is_some_and(|folder| self.rules_in(folder).ignores(path, is_folder))
    }

    fn rules_in(&self, folder: &Path) -> Arc<IgnoreFiles> {
        if let Some(known) = self.folders.read().get(folder.as_os_str()) {
            return known.clone();
        }
        let mut rules = match folder.parent() {
            Some(parent) if folder != self.top && !is_repository(folder) => {
                self.inherited(parent, folder)
            }
            _ => self.outermost(folder),
        };
        for name in [".gitignore", ".ignore"] {
            rules.add(folder, read_regular(&folder.join(name)).as_deref());
        }
        let rules = Arc::new(rules);
        self.folders.write().insert(folder.into(), rules.clone());
        rules
    }

    /// A walk is in an ignored folder only if the caller named it, and so wants what it holds.
    fn inherited(&self, parent: &Path, folder: &Path) -> IgnoreFiles {
        let outer = self.rules_in(parent);
        if outer.ignores(folder, true) {
            return IgnoreFiles::default();
        }
        IgnoreFiles::clone(&outer)
    }

    fn outermost(&self, folder: &Path) -> IgnoreFiles {
        let mut rules = IgnoreFiles::default();
        rules.add(folder, self.global.as_deref());
        // A linked worktree shares this file with the main one.
        let own = git_folder(folder);
        let common = own.join(read_regular(&own.join("commondir")).unwrap_or_default());
        let exclude = read_through_links(&common.join("info").join("exclude"));
        rules.add(folder, exclude.as_deref());
        rules
    }
}

impl IgnoreFiles {
    pub fn ignores(&self, path: &Path, is_folder: bool) -> bool {
        let strongest_first = self.0.iter().rev();
        strongest_first
            .map(|file| file.matched(path, is_folder))
            .find(|verdict| !verdict.is_none())
            .is_some_and(|verdict| verdict.is_ignore())
    }

    /// Adds the lines of an ignore file, whose patterns start at `folder`.
    pub fn add(&mut self, folder: &Path, text: Option<&str>) {
        let Some(text) = text else {
            return;
        };
        let mut builder = GitignoreBuilder::new(folder);
        for line in text.lines() {
            // Git too passes over a pattern that it cannot read.
            let _ = builder.add_line(None, line);
        }
        if let Ok(file) = builder.build()
            && !file.is_empty()
        {
            self.0.push(Arc::new(file));
        }
    }
}

/// The root of the repository that holds `root`, or else the outermost allowed folder that does.
fn top_folder<'a>(scope: &Scope, root: &'a Path) -> &'a Path {
    // To a command, the folders above the temporary one are not its parents.
    let is_in_temp = scope.is_in_temp(root);
    let parents = root
        .ancestors()
        .take_while(|folder| !is_in_temp || scope.is_in_temp(folder));
    let mut top = root;
    for folder in parents {
        if is_repository(folder) {
            return folder;
        }
        if scope.folders.iter().any(|own| is_within(folder, own)) {
            top = folder;
        }
    }
    top
}

fn read_through_links(file: &Path) -> Option<String> {
    read_regular(&resolve_links(file).ok()?)
}

/// The kind is checked first, since merely opening a device can have effects.
fn read_regular(file: &Path) -> Option<String> {
    if !file.symlink_metadata().ok()?.is_file() {
        return None;
    }
    read_text(file)
}
