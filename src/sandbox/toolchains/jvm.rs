//! Gradle, and Maven's wrapper.

use std::ffi::OsString;
use std::path::Path;

use super::{OwnCache, Setup};
use crate::gate::{gradle_properties_without_credentials, read_settings};

const PROPERTIES: &str = "gradle/gradle.properties";

pub(super) fn set_up(setup: &mut Setup<'_>, own: &OwnCache) {
    if let Some(owners) = setup.redirect("GRADLE_USER_HOME", "~/.gradle", own.path("gradle")) {
        share_gradle_home(setup, own, &owners);
    }
    separate_gradle_daemons(setup, own);

    if let Some(owners) = setup.redirect("MAVEN_USER_HOME", "~/.m2/wrapper", own.path("maven")) {
        own.link_entries("maven/wrapper/dists", &owners.join("dists"), 2);
    }
}

fn share_gradle_home(setup: &mut Setup<'_>, own: &OwnCache, owners: &Path) {
    own.link_entries("gradle/init.d", &owners.join("init.d"), 1);
    for script in ["init.gradle", "init.gradle.kts"] {
        own.link(Path::new("gradle").join(script), &owners.join(script));
    }
    // The wrapper takes a lock beside each distribution, so that folder is not linked whole.
    own.link_entries("gradle/wrapper/dists", &owners.join("wrapper/dists"), 3);
    own.link_entries("gradle/jdks", &owners.join("jdks"), 1);

    let properties = owners.join("gradle.properties");
    match read_settings(&properties) {
        Some(text) if setup.is_denied(&properties) => {
            let clean = gradle_properties_without_credentials(&text);
            own.write(PROPERTIES, clean.as_bytes(), None);
        }
        _ => {
            own.remove(PROPERTIES);
            own.link(PROPERTIES, &properties);
        }
    }

    let caches = owners.join("caches");
    if setup.folders.variable("GRADLE_RO_DEP_CACHE").is_none() && caches.join("modules-2").is_dir()
    {
        setup.set("GRADLE_RO_DEP_CACHE", caches);
    }
}

/// A daemon builds for whoever finds it, with the rights of the sandbox that started it. So only
/// sandboxes with the same rights share a list of daemons.
fn separate_gradle_daemons(setup: &mut Setup<'_>, own: &OwnCache) {
    let rights = format!("{:?} {}", setup.scope.folders, setup.scope.policy.digest);
    let hash = blake3::hash(rights.as_bytes()).to_hex();
    let mut options = OsString::new();
    if let Some(owners) = setup.folders.variable("GRADLE_OPTS") {
        options.push(owners);
        options.push(" ");
    }
    options.push("\"-Dorg.gradle.daemon.registry.base=");
    options.push(own.path("gradle/daemons").join(&hash[..12]));
    options.push("\"");
    setup.set("GRADLE_OPTS", options);
}
