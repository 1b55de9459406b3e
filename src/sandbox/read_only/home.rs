//! What programs need of the home folder in order to run: toolchains, and git's settings.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use crate::config::{expand_tilde, user_home};
use crate::gate::{Scope, ToolFolders, is_within, read_settings, real_spelling};
use crate::sandbox::paths::is_in_any;

/// Where version managers keep what their shims on PATH start. None holds credentials.
const TOOLCHAINS: &str = "\
    ~/.rustup ~/.pyenv ~/.rbenv ~/.asdf ~/.volta ~/.nvm/versions ~/.sdkman/candidates \
    ~/.local/lib ~/.local/share/uv/python ~/.local/share/uv/tools ~/.local/share/mise/installs \
    ~/.local/share/pipx/venvs ~/.local/pipx/venvs ~/.local/share/fnm ~/.tool-versions \
    ~/.python-version";
/// What the programs in a `bin` folder load from beside it.
const BESIDE_BIN: [&str; 5] = ["lib", "lib64", "libexec", "include", "pyvenv.cfg"];
const GIT_SETTINGS: [&str; 4] = [
    "~/.gitconfig",
    "~/.config/git/config",
    "~/.config/git/ignore",
    "~/.config/git/attributes",
];
/// The keys of git's settings that name another file for it to read.
const FILE_KEYS: [&str; 5] = [
    "path",
    "excludesfile",
    "attributesfile",
    "orderfile",
    "ignorerevsfile",
];
/// Files can include each other.
const MAX_GIT_FILES: usize = 64;

/// The paths as they are spelt. Some do not exist.
pub fn tools_and_settings(scope: &Scope, search_path: &OsStr) -> Vec<PathBuf> {
    let folders = ToolFolders::new(&scope.policy.child_environment());
    let mut paths = git_settings(&folders);
    paths.extend(TOOLCHAINS.split(' ').map(|usual| folders.locate(usual)));

    let home = user_home();
    for folder in std::env::split_paths(search_path).filter(|folder| folder.is_absolute()) {
        let folder = real_spelling(&folder);
        // The links in an allowed folder are a project's, and must open nothing.
        if is_within(&folder, &home) && folder != home && !is_in_any(&folder, &scope.folders) {
            paths.extend(programs_in(&folder, &home));
        }
    }
    paths
}

/// A folder on PATH, the programs that its links lead to, and what all those load.
fn programs_in(folder: &Path, home: &Path) -> Vec<PathBuf> {
    let mut paths = beside_bin(folder, home);
    paths.push(folder.to_owned());
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let link = entry.path();
        if link.is_symlink() && link.is_file() {
            let program = real_spelling(&link);
            paths.extend(beside_bin(program.parent().unwrap_or(folder), home));
            paths.push(program);
        }
    }
    paths.sort();
    paths.dedup();
    paths
}

/// What lies beside `~/bin` is the owner's own, and no toolchain.
fn beside_bin(folder: &Path, home: &Path) -> Vec<PathBuf> {
    match folder.parent() {
        Some(prefix) if folder.ends_with("bin") && prefix != home => {
            BESIDE_BIN.map(|name| prefix.join(name)).into()
        }
        _ => Vec::new(),
    }
}

/// Git gives up if it cannot read a file that its settings include.
fn git_settings(folders: &ToolFolders) -> Vec<PathBuf> {
    let mut files = Vec::from(GIT_SETTINGS.map(|usual| folders.locate(usual)));
    files.extend(folders.variable("GIT_CONFIG_GLOBAL").map(PathBuf::from));
    let mut next = 0;
    while next < files.len().min(MAX_GIT_FILES) {
        let text = read_settings(&files[next]).unwrap_or_default();
        let folder = files[next].parent().map(Path::to_owned).unwrap_or_default();
        let named = text.lines().filter_map(named_file);
        files.extend(named.map(|name| folder.join(expand_tilde(Path::new(name)))));
        next += 1;
    }
    files.retain(|file| file.is_file());
    files
}

/// The file that a line of git's settings names, as it is written there.
fn named_file(line: &str) -> Option<&str> {
    let (before, value) = line.split_once('=')?;
    // A key may follow its section's header on one line.
    let key = before.rsplit(']').next()?.trim();
    if !FILE_KEYS
        .iter()
        .any(|known| known.eq_ignore_ascii_case(key))
    {
        return None;
    }
    match value.trim().strip_prefix('"') {
        Some(quoted) => quoted.split('"').next(),
        None => value.split(['#', ';']).next().map(str::trim),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_files_that_git_settings_name_are_found() {
        for (line, expected) in [
            ("\tpath = ~/.work ; at the office\r", Some("~/.work")),
            ("[core] excludesFile=\"a #b\"", Some("a #b")),
            ("# path = ~/.old", None),
            ("signingkey = ~/key", None),
        ] {
            assert_eq!(named_file(line), expected, "{line}");
        }
    }

    #[test]
    fn only_a_toolchains_bin_opens_its_neighbours() {
        let beside = |folder: &str| beside_bin(Path::new(folder), Path::new("/home"));
        assert!(beside("/home/env/bin").contains(&PathBuf::from("/home/env/lib")));
        assert!(beside("/home/bin").is_empty());
        assert!(beside("/home/code/scripts").is_empty());
    }
}
