//! What development tools need in a sandbox, besides the caches that the policy opens.
//!
//! Some tools keep programs in their caches, which the owner later runs outside. Variables lead
//! those tools to folders of the sandboxes' own, in which `own_cache.rs` links to what the owner
//! has. Settings files that hold credentials are given without them.

mod javascript;
mod jvm;
mod missing_caches;
mod own_cache;
mod python;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use self::own_cache::OwnCache;
use crate::config;
use crate::gate::{self, SANDBOX_CACHE, Scope, ToolFolders, is_within, real_spelling};

/// What a sandbox adds for the sake of development tools.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Toolchains {
    /// Further folders to open, by their real paths. They exist.
    pub writable: Vec<PathBuf>,
    /// For each sandboxed shell.
    pub variables: Vec<(OsString, OsString)>,
}

/// For a shell that starts with the policy's variables. `scratch` is a folder that the sandbox can
/// only read, and sees at `scratch_inside`.
pub fn prepare(scope: &Scope, scratch: &Path, scratch_inside: &Path) -> Toolchains {
    let environment = scope.policy.child_environment();
    let setup = Setup::new(scope, &environment, Vec::new());
    setup.finish(scratch, scratch_inside)
}

/// As [`prepare`], for the variables that a shell has once the owner's start-up files have run.
/// `writable` then also has the caches that only those variables lead to.
///
/// Variables that a command or a project's `.envrc` has set must never come here.
pub fn prepare_started(
    scope: &Scope,
    started: &BTreeMap<OsString, OsString>,
    scratch: &Path,
    scratch_inside: &Path,
) -> Toolchains {
    // What `prepare` set says nothing about where the owner's folders are.
    let first = prepare(scope, scratch, scratch_inside);
    let inherited = scope.policy.child_environment();
    let mut environment = started.clone();
    let mut led = Vec::new();
    for (name, value) in &first.variables {
        if started.get(name) == Some(value) {
            led.push(name.clone());
            environment.remove(name);
            environment.extend(inherited.get(name).map(|own| (name.clone(), own.clone())));
        }
    }
    if environment == inherited {
        return first;
    }

    let caches = scope.policy.caches_under(&environment);
    let mut setup = Setup::new(scope, &environment, caches);
    missing_caches::lead_back(&mut setup, &led);
    setup.finish(scratch, scratch_inside)
}

/// What a hidden file reads as, where that is more than nothing. Some tools read these files
/// whatever the variables say.
#[cfg_attr(
    not(target_os = "linux"),
    allow(
        dead_code,
        reason = "only bubblewrap can put one file in another's place"
    )
)]
pub fn stand_in(hidden: &Path) -> Option<Vec<u8>> {
    let name = hidden.file_name()?.to_str()?;
    // A hidden path is a real one, and the owner's file may be a link to one of any name.
    let is_npmrc = hidden.ends_with("npm/npmrc")
        || hidden.ends_with("pnpm/auth.ini")
        || hidden == real_spelling(&config::user_home().join(".npmrc"));
    let filter: fn(&str) -> String = match name {
        _ if is_npmrc => gate::npmrc_without_credentials,
        "gradle.properties" => gate::gradle_properties_without_credentials,
        _ => return None,
    };
    Some(filter(&gate::read_settings(hidden)?).into_bytes())
}

/// A [`Toolchains`] in the making.
struct Setup<'a> {
    scope: &'a Scope,
    environment: &'a BTreeMap<OsString, OsString>,
    folders: ToolFolders,
    result: Toolchains,
}

impl<'a> Setup<'a> {
    /// Opens `caches`, and those of the preset's that have come into use since the policy was read.
    fn new(
        scope: &'a Scope,
        environment: &'a BTreeMap<OsString, OsString>,
        mut caches: Vec<PathBuf>,
    ) -> Self {
        let folders = ToolFolders::new(environment).with_settings();
        caches.extend(scope.policy.further_caches(&folders));
        let mut setup = Self {
            scope,
            environment,
            folders,
            result: Toolchains::default(),
        };
        for cache in caches {
            setup.open(cache);
        }
        setup
    }

    /// Makes a cache, given by its real path, and has the sandbox open it.
    fn open(&mut self, cache: PathBuf) {
        if !self.is_open(&cache) && !self.is_denied(&cache) && fs::create_dir_all(&cache).is_ok() {
            self.result.writable.push(cache);
        }
    }

    fn finish(mut self, scratch: &Path, scratch_inside: &Path) -> Toolchains {
        self.return_to_usual_caches();
        javascript::give_npmrc(&mut self, scratch, scratch_inside);
        if let Some(own) = self.open_own_cache() {
            missing_caches::set_up(&mut self, &own);
            javascript::set_up(&mut self, &own);
            python::set_up(&mut self, &own);
            jvm::set_up(&mut self, &own);
            self.set_up_mise(&own);
            self.result.writable.push(own.path(""));
        }
        self.result
    }

    /// A tool whose cache was moved to where the policy does not open uses the usual one.
    fn return_to_usual_caches(&mut self) {
        for folder in self.folders.moved() {
            if !self.is_open(&folder.moved) && self.is_cache(&folder.usual) {
                self.set(folder.variable, folder.usual);
            }
        }
    }

    fn open_own_cache(&self) -> Option<OwnCache> {
        if !self.scope.policy.allows_caches() {
            return None;
        }
        let places = [
            self.folders.locate(SANDBOX_CACHE),
            self.folders.unmoved(SANDBOX_CACHE),
        ];
        let mut allowed = places.iter().filter(|place| !self.is_denied(place));
        allowed.find_map(|place| {
            OwnCache::open(place)
                .inspect_err(|error| tracing::debug!("cannot use {}: {error}", place.display()))
                .ok()
        })
    }

    fn set_up_mise(&mut self, own: &OwnCache) {
        let cache = native("~/.cache/mise", "~/Library/Caches/mise");
        self.redirect("MISE_CACHE_DIR", cache, own.path("mise/cache"));
        let state = own.path("mise/state");
        if let Some(owners) = self.redirect("MISE_STATE_DIR", "~/.local/state/mise", state) {
            let trusted = owners.join("trusted-configs");
            own.link_entries("mise/state/trusted-configs", &trusted, 1);
        }
    }

    /// Leads a tool to `own`, unless it can write the owner's folder anyway. Gives the owner's
    /// folder if the tool is led away from it and may still read it.
    fn redirect(&mut self, variable: &str, usual: &str, own: PathBuf) -> Option<PathBuf> {
        let owners = self.folders.locate(usual);
        // Such a value names a place in the project, or is a switch.
        let value = self.folders.variable(variable);
        let is_relative = value.is_some_and(|value| self.folders.unmoved(value).is_relative());
        if is_relative || self.is_open(&owners) {
            return None;
        }
        self.set(variable, own);
        (owners.exists() && !self.is_denied(&owners)).then_some(owners)
    }

    /// Also replaces a variable whose name differs only in case, which npm would take as well.
    fn set(&mut self, name: &str, value: impl Into<OsString>) {
        let value = value.into();
        let variables = &mut self.result.variables;
        variables.retain(|(known, _)| !known.eq_ignore_ascii_case(name));
        for other in self.environment.keys() {
            if other != name && other.eq_ignore_ascii_case(name) {
                variables.push((other.clone(), value.clone()));
            }
        }
        variables.push((name.into(), value));
    }

    fn is_set(&self, name: &str) -> bool {
        let mut variables = self.result.variables.iter();
        variables.any(|(known, _)| known.eq_ignore_ascii_case(name))
    }

    /// Whether the sandbox can write at `path`.
    fn is_open(&self, path: &Path) -> bool {
        self.scope.contains(path)
            || self.scope.contains(&real_spelling(path))
            || self.is_cache(path)
    }

    fn is_cache(&self, path: &Path) -> bool {
        let real = real_spelling(path);
        let listed = &self.scope.policy.writable_caches;
        let mut caches = listed.iter().chain(&self.result.writable);
        caches.any(|cache| is_within(&real, cache))
    }

    fn is_denied(&self, path: &Path) -> bool {
        self.scope.refuse_denied(&real_spelling(path)).is_err()
    }
}

/// The usual place on this system. Windows has no sandbox.
fn native(linux: &'static str, macos: &'static str) -> &'static str {
    if cfg!(target_os = "macos") {
        macos
    } else {
        linux
    }
}
