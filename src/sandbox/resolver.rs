//! Turns a policy's patterns into the paths that exist now, since a sandbox can guard only those,
//! and tells when that must be done again.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::backend::Backend;
use super::paths::{SandboxPaths, is_in_any, outermost, without_nested};
use super::platform::Sandbox;
use super::repositories::{self, GitFolders};
use super::stamp::{self, FileId, Stamp};
use super::survey::{Kind, SharedSurvey, Survey};
use super::tracked;
use crate::config::user_home;
use crate::gate::{Mode, Scope, is_within, real_spelling};
use crate::process;

/// The paths for one scope at one moment, with the facts that they rest on.
pub struct Resolution {
    pub paths: SandboxPaths,
    survey: Arc<SharedSurvey>,
    survey_version: u64,
    /// What each path that the survey does not watch led to.
    targets: Vec<(PathBuf, Option<FileId>)>,
    stamps: Vec<(PathBuf, Option<Stamp>)>,
}

/// The paths that the policy denies or protects, and Longarm's own, as they are spelt. Some may not
/// exist.
#[derive(Default)]
struct Guarded {
    hidden: Vec<PathBuf>,
    read_only: Vec<PathBuf>,
}

impl Resolution {
    /// `caches` are writable besides the policy's.
    pub fn of(scope: &Scope, caches: &[PathBuf]) -> Self {
        Self::with_folders(scope, writable_folders(scope, caches))
    }

    /// For a program that writes nothing, so no cache is made. What comes out as writable is the
    /// allowed folders and their git folders.
    pub fn for_reading(scope: &Scope) -> Self {
        Self::with_folders(scope, scope.folders.clone())
    }

    fn with_folders(scope: &Scope, mut writable: Vec<PathBuf>) -> Self {
        let mut guarded = Guarded::named_by(scope);
        let mut watched: Vec<PathBuf> = guarded.all().chain(&writable).cloned().collect();
        // The survey watches these, but may reach a limit before it finds them.
        for folder in &scope.folders {
            let policy = &scope.policy;
            guarded.hidden.extend(policy.denied.named_in(folder));
            guarded.read_only.extend(policy.protected.named_in(folder));
        }

        let shared = SharedSurvey::of(scope);
        let mut survey = shared.survey.lock();
        survey.add_roots(roots(scope));
        survey.update();
        for git in outside_git_folders(scope, &survey) {
            guarded.add_git_folders(scope, &git);
            survey.add_roots([git.common.clone()]);
            writable.push(git.common);
        }
        let survey_version = survey.update();
        for (path, kind) in survey.matches() {
            match kind {
                Kind::Denied => guarded.hidden.push(path.clone()),
                Kind::Protected => guarded.read_only.push(path.clone()),
                Kind::GitFile => continue,
            }
            if dunce::canonicalize(path).ok().as_ref() != Some(path) {
                watched.push(path.clone());
            }
        }
        drop(survey);

        let targets = watched.into_iter().map(with_target).collect();
        let mut paths = guarded.into_paths(scope, outermost(writable));
        if scope.policy.mode != Mode::Full {
            process::distrust(paths.writable.iter().chain(&paths.shared_temp));
        }
        let tracked = tracked::find(scope, &paths.hidden);
        paths.tracked = tracked.files;
        Self {
            paths,
            survey: shared,
            survey_version,
            targets,
            stamps: tracked.evidence,
        }
    }

    /// Whether the paths would come out the same now, for `scope`.
    pub fn is_current(&self, scope: &Scope) -> bool {
        let has_its_target = |(path, id): &(PathBuf, Option<FileId>)| stamp::id_of(path) == *id;
        let is_unchanged = |(path, stamp): &(PathBuf, Option<Stamp>)| Stamp::of(path) == *stamp;
        self.survey.is_for(scope)
            && self.survey.survey.lock().update() == self.survey_version
            && self.targets.iter().all(has_its_target)
            && self.stamps.iter().all(is_unchanged)
    }
}

/// Whether a sandboxed command could create, change or delete a real path.
pub fn is_writable(scope: &Scope, real: &Path) -> bool {
    let is_open = scope.contains(real) || is_in_any(real, &scope.policy.writable_caches);
    is_open && scope.refuse_denied(real).is_ok() && scope.policy.protected.find(real).is_none()
}

/// Whether a real path is in a git folder outside the allowed folders that a sandbox opens.
pub fn is_in_outside_git_folder(scope: &Scope, real: &Path) -> bool {
    let shared = SharedSurvey::of(scope);
    let mut survey = shared.survey.lock();
    survey.add_roots(roots(scope));
    survey.update();
    let opened = outside_git_folders(scope, &survey);
    opened.iter().any(|git| is_within(real, &git.common))
}

fn with_target(path: PathBuf) -> (PathBuf, Option<FileId>) {
    let id = stamp::id_of(&path);
    (path, id)
}

fn writable_folders(scope: &Scope, caches: &[PathBuf]) -> Vec<PathBuf> {
    let mut folders = scope.folders.clone();
    for cache in scope.policy.writable_caches.iter().chain(caches) {
        // A cache that cannot be made is left out later, like any path that does not exist.
        if let Err(error) = fs::create_dir_all(cache) {
            tracing::debug!("the cache {} cannot be made: {error}", cache.display());
        }
        folders.push(cache.clone());
    }
    if scope.policy.mode == Mode::Full {
        folders.push(PathBuf::from("/"));
    }
    // A command could replace a folder that is inside another by a link to anywhere.
    without_nested(folders)
}

/// The allowed folders, and those in which an anchored wildcard begins.
fn roots(scope: &Scope) -> Vec<PathBuf> {
    let mut roots = scope.folders.clone();
    for rules in [&scope.policy.denied, &scope.policy.protected] {
        let starts = rules.anchors().filter(|path| rules.find(path).is_none());
        roots.extend(starts.map(|path| real_spelling(&path)));
    }
    roots
}

fn outside_git_folders(scope: &Scope, survey: &Survey) -> Vec<GitFolders> {
    let git_files = survey.matches().filter(|(_, kind)| *kind == Kind::GitFile);
    let allowed_files = git_files.filter(|(file, _)| is_in_any(file, &scope.folders));
    let linked = allowed_files.filter_map(|(file, _)| repositories::linked(file));
    let folders = scope.folders.iter();
    let enclosing = folders.filter_map(|folder| repositories::enclosing(folder));
    // A command could have written what is in a writable folder.
    let is_trusted = |git: &GitFolders| {
        !scope.contains(&git.own)
            && !is_in_any(&git.own, &scope.policy.writable_caches)
            && scope.refuse_denied(&git.own).is_ok()
    };
    linked.chain(enclosing).filter(is_trusted).collect()
}

impl Guarded {
    /// What a pattern names outright is found without a search, and so whatever its limits.
    fn named_by(scope: &Scope) -> Self {
        let policy = &scope.policy;
        let mut guarded = Self::default();
        guarded.hidden.extend(scope.closed.iter().cloned());
        guarded.hidden.extend(policy.denied.named_in(&user_home()));
        let denied = policy.denied.anchors();
        guarded
            .hidden
            .extend(denied.filter(|path| policy.denied.find(path).is_some()));

        let protected = policy.protected.anchors();
        guarded
            .read_only
            .extend(protected.filter(|path| policy.protected.find(path).is_some()));
        guarded
            .read_only
            .extend(process::own_program().map(Path::to_owned));
        // All else is read-only already, unless a link leads from there into a writable folder.
        guarded
            .read_only
            .retain(|path| scope.contains(path) || path.exists());
        guarded
    }

    /// Protects in these folders what the policy protects in a `.git`, whatever they are called.
    fn add_git_folders(&mut self, scope: &Scope, git: &GitFolders) {
        let dot_git = Path::new("/.git");
        for path in scope.policy.protected.named_below(dot_git) {
            if let Ok(name) = path.strip_prefix(dot_git) {
                self.read_only.push(git.common.join(name));
                self.read_only.push(git.own.join(name));
            }
        }
        self.read_only.push(git.own.join("gitdir"));
        // Another worktree's would lead the owner's git there to any settings.
        let siblings = fs::read_dir(git.common.join("worktrees")).into_iter();
        for sibling in siblings.flatten().flatten() {
            let names = ["commondir", "config.worktree", "gitdir"];
            self.read_only
                .extend(names.map(|name| sibling.path().join(name)));
        }
    }

    fn all(&self) -> impl Iterator<Item = &PathBuf> {
        self.hidden.iter().chain(&self.read_only)
    }

    fn into_paths(mut self, scope: &Scope, writable: Vec<PathBuf>) -> SandboxPaths {
        // Most are absent, and resolving one costs a system call for each of its names.
        let may_exist = |path: &PathBuf| !matches!(path.try_exists(), Ok(false));
        self.hidden.retain(may_exist);
        self.read_only.retain(may_exist);
        let shared_temp = outermost(Sandbox::shared_temp());
        let is_open = |path: &Path| is_in_any(path, &writable) || is_in_any(path, &shared_temp);
        let links: Vec<PathBuf> = self.all().flat_map(|path| links_in(path)).collect();

        let mut hidden = self.hidden;
        // A link named like a credential must not hide the whole workspace.
        hidden.retain(|path| {
            !is_within(&scope.folders[0], &real_spelling(path)) || scope.closed.contains(path)
        });
        let hidden = outermost(hidden);
        let mut read_only = self.read_only;
        read_only.retain(|path| is_open(&real_spelling(path)));
        let mut read_only = outermost(read_only);
        read_only.retain(|path| !is_in_any(path, &hidden));

        let guards = hidden.iter().chain(&read_only);
        let parents = guards.filter_map(|path| path.parent());
        let ways = parents.chain(links.iter().map(PathBuf::as_path));
        let pinned: BTreeSet<PathBuf> = ways
            .flat_map(Path::ancestors)
            .filter(|path| is_open(path) && *path != Path::new("/"))
            .map(Path::to_owned)
            .collect();
        SandboxPaths {
            writable,
            shared_temp,
            read_only,
            hidden,
            tracked: Vec::new(),
            pinned,
            network: scope.policy.network,
            closed_ports: scope.ports.list(),
        }
    }
}

/// The links on the way to `path`, if it exists, each by the real path of its folder.
fn links_in(path: &Path) -> Vec<PathBuf> {
    if !dunce::canonicalize(path).is_ok_and(|real| real != path) {
        return Vec::new();
    }
    let links = path.ancestors().filter(|up| up.is_symlink());
    links
        .filter_map(|link| Some(real_spelling(link.parent()?).join(link.file_name()?)))
        .collect()
}
