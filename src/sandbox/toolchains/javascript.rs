//! npm, pnpm, corepack and the test browsers.

use std::fs;
use std::path::Path;

use super::{OwnCache, Setup, native};
use crate::gate::{npmrc_without_credentials, read_settings};

/// Where the owner's `.npmrc` is hidden, leads npm to a copy that has no credentials.
pub(super) fn give_npmrc(setup: &mut Setup<'_>, scratch: &Path, scratch_inside: &Path) {
    let owners = setup.folders.locate("~/.npmrc");
    if !setup.is_denied(&owners) {
        return;
    }
    let Some(text) = read_settings(&owners) else {
        return;
    };
    let clean = npmrc_without_credentials(&text);
    let copy = scratch.join("npmrc");
    // A running npm may be reading it.
    let is_current = fs::read(&copy).is_ok_and(|bytes| bytes == clean.as_bytes());
    if !is_current && let Err(error) = fs::write(&copy, clean) {
        tracing::warn!("npm will not know the owner's registries: {error}");
        return;
    }
    setup.set("NPM_CONFIG_USERCONFIG", scratch_inside.join("npmrc"));
}

pub(super) fn set_up(setup: &mut Setup<'_>, own: &OwnCache) {
    set_up_pnpm(setup, own);

    let usual = "~/.cache/node/corepack";
    if let Some(owners) = setup.redirect("COREPACK_HOME", usual, own.path("corepack")) {
        own.link_entries("corepack/v1", &owners.join("v1"), 2);
        let defaults = owners.join("lastKnownGood.json");
        own.copy_if_newer("corepack/lastKnownGood.json", &defaults);
    }

    let playwright = native("~/.cache/ms-playwright", "~/Library/Caches/ms-playwright");
    let cypress = native("~/.cache/Cypress", "~/Library/Caches/Cypress");
    for (variable, usual, name) in [
        ("PLAYWRIGHT_BROWSERS_PATH", playwright, "playwright"),
        ("CYPRESS_CACHE_FOLDER", cypress, "cypress"),
    ] {
        if let Some(owners) = setup.redirect(variable, usual, own.path(name)) {
            own.link_entries(name, &owners, 1);
        }
    }
}

/// Unless it is told which store to use, pnpm leaves one to which it cannot make hard links, and
/// then refuses the project that the owner installed.
fn set_up_pnpm(setup: &mut Setup<'_>, own: &OwnCache) {
    let usual_store = native("~/.local/share/pnpm/store", "~/Library/pnpm/store");
    // A project names its store, and the owner's pnpm refuses one that names another. So this cache
    // is made in its usual place, wherever pnpm is likely to come.
    if may_use_pnpm(&setup.scope.folders[0])
        && let Some(store) = setup.scope.policy.preset_cache(&setup.folders, usual_store)
    {
        setup.open(store);
    }
    let stores = [
        setup.folders.locate(usual_store),
        setup.folders.unmoved(usual_store),
    ];
    let Some(store) = stores.into_iter().find(|store| setup.is_open(store)) else {
        setup.set("pnpm_config_store_dir", own.path("pnpm-store"));
        return;
    };
    setup.set("pnpm_config_store_dir", &store);
    if !may_use_pnpm_10(&setup.scope.folders[0], &store) {
        return;
    }
    setup.set("npm_config_store_dir", &store);
    let cache = native("~/.cache/pnpm", "~/Library/Caches/pnpm");
    setup.redirect("npm_config_cache_dir", cache, own.path("pnpm-cache"));
    // It keeps here the versions of itself that projects ask for.
    let usual_home = native("~/.local/share/pnpm", "~/Library/pnpm");
    if let Some(owners) = setup.redirect("PNPM_HOME", usual_home, own.path("pnpm")) {
        own.link_entries("pnpm/.tools", &owners.join(".tools"), 2);
    }
}

/// Whether the workspace, or a folder just below it, is a package that no other manager has locked.
fn may_use_pnpm(workspace: &Path) -> bool {
    const OTHER_LOCKS: [&str; 4] = ["package-lock.json", "yarn.lock", "bun.lock", "bun.lockb"];
    const ENTRIES_LOOKED_AT: usize = 100;
    let is_locked_by_pnpm = |folder: &Path| folder.join("pnpm-lock.yaml").exists();
    let is_unlocked = |folder: &Path| {
        folder.join("package.json").exists()
            && !OTHER_LOCKS.iter().any(|lock| folder.join(lock).exists())
    };
    let entries = fs::read_dir(workspace).into_iter().flatten().flatten();
    let mut below = entries.take(ENTRIES_LOOKED_AT).map(|entry| entry.path());
    workspace.ancestors().any(is_locked_by_pnpm)
        || is_unlocked(workspace)
        || below.any(|folder| is_locked_by_pnpm(&folder) || is_unlocked(&folder))
}

/// Up to version 10, pnpm reads only npm's variables. npm warns about those that it does not know,
/// so they are not set without cause.
fn may_use_pnpm_10(workspace: &Path, store: &Path) -> bool {
    let has_old_store = store.join("v10").exists() || store.join("v3").exists();
    let mut folders = workspace.ancestors();
    if folders.any(|folder| folder.join("pnpm-lock.yaml").exists()) {
        has_old_store || !store.join("v11").exists()
    } else {
        has_old_store && !workspace.join("package-lock.json").exists()
    }
}
