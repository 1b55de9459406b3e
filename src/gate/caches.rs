//! The owner's cache folders that a policy opens, and the places of dependencies' sources.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::tool_folders::{ToolFolders, is_native_place};
use super::{Policy, is_within, real_spelling};

/// The usual place of the caches that belong to the sandboxes, and that nothing outside uses.
pub const SANDBOX_CACHE: &str = "~/.cache/longarm-sandbox";

/// Where else the sources are that a project builds with.
const SOURCES: [&str; 10] = [
    SANDBOX_CACHE,
    "~/.rustup/toolchains",
    "~/.gradle/caches/modules-2",
    "~/.cache/pypoetry/virtualenvs",
    "~/Library/Caches/pypoetry/virtualenvs",
    "~/AppData/Local/pypoetry/Cache/virtualenvs",
    "~/.local/share/uv/python",
    "~/.local/share/mise/installs",
    "~/.asdf/installs",
    "~/.pyenv/versions",
];

impl Policy {
    /// What `writable_caches` would be under these variables, by real paths. It changes nothing.
    ///
    /// Only the preset's caches follow variables. A policy's own list means what it says.
    pub fn caches_under(&self, environment: &BTreeMap<OsString, OsString>) -> Vec<PathBuf> {
        if self.preset_caches.is_empty() {
            return self.writable_caches.clone();
        }
        self.find_caches(&ToolFolders::new(environment).with_settings())
    }

    /// The preset's caches that are in use now and that `writable_caches` lacks, by real paths.
    pub fn further_caches(&self, folders: &ToolFolders) -> Vec<PathBuf> {
        let is_further = |usual: &&String| {
            let located = folders.locate(usual);
            let mut known = self.writable_caches.iter();
            !known.any(|cache| is_within(&located, cache)) && folders.is_in_use(usual)
        };
        let further = self.preset_caches.iter().filter(is_further);
        further
            .filter_map(|usual| self.preset_cache(folders, usual))
            .collect()
    }

    /// The real path of the cache that is usually at `usual`, if the preset lets that be opened. It
    /// may not exist.
    pub fn preset_cache(&self, folders: &ToolFolders, usual: &str) -> Option<PathBuf> {
        let located = folders.locate(usual);
        let is_listed = self.preset_caches.iter().any(|listed| listed == usual);
        let may_open = is_listed && is_native_place(usual) && self.may_be_cache(folders, &located);
        may_open.then(|| real_spelling(&located))
    }

    /// The caches, and other places of dependencies' sources, by real paths. Some may not exist.
    pub fn dependency_sources(&self) -> Vec<PathBuf> {
        [&self.writable_caches[..], &self.other_sources[..]].concat()
    }

    /// Whether sandboxed shells may keep anything outside the allowed folders.
    pub fn allows_caches(&self) -> bool {
        !self.preset_caches.is_empty() || !self.writable_caches.is_empty()
    }

    /// A sandbox creates the caches that it opens, so a usual place counts only if it exists or
    /// this machine has its tool.
    pub(super) fn find_caches(&self, folders: &ToolFolders) -> Vec<PathBuf> {
        let mut caches = Vec::new();
        for usual in &self.preset_caches {
            let unmoved = folders.unmoved(usual);
            let located = folders.locate(usual);
            let is_moved = located != unmoved && self.may_be_cache(folders, &located);
            if is_moved && is_native_place(usual) {
                let is_named = folders.moved().iter().any(|by| by.moved == located);
                if is_named || located.exists() || folders.has_tool_for(usual) {
                    caches.push(real_spelling(&located));
                }
            }
            let is_wanted = || !is_moved && is_native_place(usual) && folders.has_tool_for(usual);
            if unmoved.exists() || is_wanted() {
                caches.push(real_spelling(&unmoved));
            }
        }
        caches.sort();
        caches.dedup();
        caches
    }

    fn may_be_cache(&self, folders: &ToolFolders, folder: &Path) -> bool {
        let real = real_spelling(folder);
        folders.is_narrow(folder)
            && !folders.holds_programs(&real)
            && self.denied.find(&real).is_none()
            && self.protected.find(&real).is_none()
    }
}

pub(super) fn find_sources(folders: &ToolFolders) -> Vec<PathBuf> {
    let mut sources = Vec::new();
    for usual in SOURCES.into_iter().filter(|usual| is_native_place(usual)) {
        let located = folders.locate(usual);
        if located == folders.unmoved(usual) || folders.is_narrow(&located) {
            sources.push(real_spelling(&located));
        }
    }
    sources.extend(go_library(folders));
    sources
}

/// The sources of Go's standard library.
fn go_library(folders: &ToolFolders) -> Option<PathBuf> {
    let root = match folders.variable("GOROOT") {
        Some(root) => PathBuf::from(root),
        None => {
            let program = real_spelling(&folders.find_program("go")?);
            program.parent()?.parent()?.to_owned()
        }
    };
    // A shim in `~/bin` must not open `~/src`.
    let is_go = root.is_absolute() && root.join("src/runtime/proc.go").is_file();
    is_go.then(|| real_spelling(&root.join("src")))
}

/// The patterns for the denied paths that variables have moved, such as cargo's credentials.
pub(super) fn moved_patterns(folders: &ToolFolders, patterns: &[String]) -> Vec<String> {
    let mut moved = Vec::new();
    for pattern in patterns {
        let usual = pattern.trim_end_matches("/**");
        let located = folders.locate(usual);
        // `/dev/null` is a common way to do without a settings file.
        let is_meant = !located.starts_with("/dev") && !folders.unmoved("~").starts_with(&located);
        if located != folders.unmoved(usual) && is_meant {
            moved.push(globset::escape(&located.to_string_lossy()));
        }
    }
    moved.sort();
    moved.dedup();
    moved
}

#[cfg(test)]
#[cfg(unix)]
mod tests {
    use super::*;
    use crate::config::user_home;

    fn caches(policy: &str, name: &str, value: impl Into<OsString>) -> Vec<PathBuf> {
        let policy = Policy::parse(policy, Path::new("/nowhere/policy.toml"), &[]).unwrap();
        policy.caches_under(&BTreeMap::from([(name.into(), value.into())]))
    }

    #[test]
    fn the_presets_caches_follow_variables() {
        let caches = caches("", "UV_CACHE_DIR", "/nowhere/uv");
        assert!(caches.contains(&"/nowhere/uv".into()), "{caches:?}");
    }

    #[test]
    fn a_policys_own_list_follows_none() {
        let caches = caches("writable_caches = ['a']", "UV_CACHE_DIR", "/nowhere/uv");
        assert_eq!(caches, [Path::new("/nowhere/a")]);
    }

    #[test]
    fn no_variable_opens_a_broad_or_guarded_folder() {
        let home = user_home();
        for folder in ["/".into(), home.join(".ssh"), home.join(".cache"), home] {
            assert!(!caches("", "PIP_CACHE_DIR", &folder).contains(&folder));
        }
    }

    #[test]
    fn credentials_stay_denied_where_a_variable_moves_them() {
        let folders = ToolFolders::new(&BTreeMap::from([("CARGO_HOME".into(), "/a".into())]));
        let patterns = ["~/.cargo/credentials.toml", "**/.ssh/**"].map(str::to_owned);
        assert_eq!(moved_patterns(&folders, &patterns), ["/a/credentials.toml"]);
    }
}
