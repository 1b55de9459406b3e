//! The preset's caches that this machine does not have yet.
//!
//! Their tools may still come: by a start-up file's PATH, a virtualenv or npx. To create every such
//! cache would litter the home folder, so those tools are led to the sandboxes' own.

use std::ffi::OsString;

use super::{OwnCache, Setup, native};

/// A variable that moves a cache.
struct Cache {
    variable: &'static str,
    /// The usual place of the folder that the variable names.
    usual: &'static str,
    /// The way from that folder to the cache, if the folder also holds other things.
    below: &'static str,
    /// Its name in the sandboxes' own folder.
    name: &'static str,
}

/// Yarn 1 turns to the temporary folder by itself, and its variable would move a project's
/// committed cache under later versions.
#[rustfmt::skip]
fn caches() -> [Cache; 12] {
    let cache = |variable, usual, below, name| Cache { variable, usual, below, name };
    let pip = native("~/.cache/pip", "~/Library/Caches/pip");
    let poetry = native("~/.cache/pypoetry", "~/Library/Caches/pypoetry");
    let pnpm = native("~/.cache/pnpm", "~/Library/Caches/pnpm");
    let node_gyp = native("~/.cache/node-gyp", "~/Library/Caches/node-gyp");
    let go_build = native("~/.cache/go-build", "~/Library/Caches/go-build");
    [
        cache("NPM_CONFIG_CACHE", "~/.npm", "", "npm"),
        // npm warns about the older NPM_CONFIG_DEVDIR.
        cache("npm_package_config_node_gyp_devdir", node_gyp, "", "node-gyp"),
        cache("pnpm_config_cache_dir", pnpm, "", "pnpm-cache"),
        cache("YARN_GLOBAL_FOLDER", "~/.yarn/berry", "", "yarn"),
        cache("BUN_INSTALL_CACHE_DIR", "~/.bun/install/cache", "", "bun"),
        cache("PIP_CACHE_DIR", pip, "", "pip"),
        cache("UV_CACHE_DIR", "~/.cache/uv", "", "uv/cache"),
        cache("POETRY_CACHE_DIR", poetry, "/cache", "poetry/cache"),
        cache("CARGO_HOME", "~/.cargo", "/registry", "cargo"),
        // Go keeps its checksums beside the modules, where no other variable reaches.
        cache("GOPATH", "~/go", "/pkg", "go"),
        cache("GOCACHE", go_build, "", "go-build"),
        cache("NUGET_PACKAGES", "~/.nuget/packages", "", "nuget"),
    ]
}

pub(super) fn set_up(setup: &mut Setup<'_>, own: &OwnCache) {
    if setup.scope.policy.preset_caches.is_empty() {
        return;
    }
    for cache in caches() {
        let holds_more = !cache.below.is_empty() && setup.folders.locate(cache.usual).exists();
        if !holds_more && !cache.is_open(setup) && !setup.is_set(cache.variable) {
            setup.redirect(cache.variable, cache.usual, own.path(cache.name));
        }
    }
    set_up_maven(setup, own);
}

/// Gives the owner's caches back to the tools that `led` had to lead away before the start-up
/// files had told where those are.
pub(super) fn lead_back(setup: &mut Setup<'_>, led: &[OsString]) {
    for cache in caches() {
        if led.iter().any(|name| name == cache.variable) && cache.is_open(setup) {
            let owners = setup.folders.locate(cache.usual);
            setup.set(cache.variable, owners);
        }
    }
}

impl Cache {
    fn is_open(&self, setup: &Setup<'_>) -> bool {
        let usual = format!("{}{}", self.usual, self.below);
        setup.is_open(&setup.folders.locate(&usual))
    }
}

fn set_up_maven(setup: &mut Setup<'_>, own: &OwnCache) {
    let repository = own.path("maven/repository");
    // Maven splits its options at spaces, whatever the quotes. Settings may name a repository.
    if setup.is_open(&setup.folders.locate("~/.m2/repository"))
        || setup.folders.locate("~/.m2").exists()
        || repository.to_string_lossy().contains(char::is_whitespace)
    {
        return;
    }
    let mut options = OsString::from("-Dmaven.repo.local=");
    options.push(repository);
    if let Some(owners) = setup.folders.variable("MAVEN_OPTS") {
        options.push(" ");
        options.push(owners);
    }
    setup.set("MAVEN_OPTS", options);
}
