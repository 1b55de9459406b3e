//! Where development tools keep their files, once the owner's variables have moved them.
//!
//! A folder is known by its usual place, as a policy spells it.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::{is_within, real_spelling};
use crate::config;

/// A folder that variables can move, with all that is below it.
struct Movable {
    /// Its usual places, on each system.
    usual: &'static [&'static str],
    /// Where it goes instead: variables, each perhaps with a path after it. The first set wins.
    moves: &'static str,
    /// The programs that use it. None for a folder that all kinds share.
    programs: &'static str,
}

const fn movable(
    usual: &'static [&'static str],
    moves: &'static str,
    programs: &'static str,
) -> Movable {
    Movable {
        usual,
        moves,
        programs,
    }
}

/// A folder comes before any that holds it.
#[rustfmt::skip]
const MOVABLE: &[Movable] = &[
    movable(&["~/.npm", "~/AppData/Local/npm-cache"], "NPM_CONFIG_CACHE", "npm"),
    movable(&["~/.npmrc"], "NPM_CONFIG_USERCONFIG", "npm"),
    movable(&["~/.cache/node-gyp", "~/Library/Caches/node-gyp", "~/AppData/Local/node-gyp"],
        "NPM_CONFIG_DEVDIR", "npm"),
    movable(&["~/.cache/node/corepack"], "COREPACK_HOME", "corepack"),
    movable(&["~/.local/share/pnpm/store", "~/Library/pnpm/store", "~/AppData/Local/pnpm/store"],
        "PNPM_CONFIG_STORE_DIR NPM_CONFIG_STORE_DIR", "pnpm corepack"),
    movable(&["~/.local/share/pnpm", "~/Library/pnpm", "~/AppData/Local/pnpm"],
        "PNPM_HOME XDG_DATA_HOME/pnpm", "pnpm corepack"),
    movable(&["~/.cache/pnpm", "~/Library/Caches/pnpm", "~/AppData/Local/pnpm-cache"],
        "PNPM_CONFIG_CACHE_DIR NPM_CONFIG_CACHE_DIR XDG_CACHE_HOME/pnpm", "pnpm corepack"),
    movable(&["~/.config/pnpm", "~/Library/Preferences/pnpm"], "XDG_CONFIG_HOME/pnpm", "pnpm"),
    movable(&["~/.cache/yarn", "~/Library/Caches/Yarn", "~/AppData/Local/Yarn/Cache"],
        "YARN_CACHE_FOLDER", "yarn corepack"),
    movable(&["~/.yarn/berry", "~/AppData/Local/Yarn/Berry"],
        "YARN_GLOBAL_FOLDER XDG_DATA_HOME/yarn/berry", "yarn corepack"),
    movable(&["~/.bun/install/cache"],
        "BUN_INSTALL_CACHE_DIR BUN_INSTALL/install/cache XDG_CACHE_HOME/.bun/install/cache", "bun"),
    movable(&["~/.cache/ms-playwright", "~/Library/Caches/ms-playwright"],
        "PLAYWRIGHT_BROWSERS_PATH", "node"),
    movable(&["~/.cache/Cypress", "~/Library/Caches/Cypress"], "CYPRESS_CACHE_FOLDER", "node"),
    movable(&["~/.cache/pip", "~/Library/Caches/pip", "~/AppData/Local/pip/Cache"],
        "PIP_CACHE_DIR XDG_CACHE_HOME/pip", "pip python3"),
    movable(&["~/.cache/uv", "~/AppData/Local/uv/cache"], "UV_CACHE_DIR", "uv"),
    movable(&["~/.local/share/uv/python"], "UV_PYTHON_INSTALL_DIR", "uv"),
    movable(&["~/.local/share/uv/tools"], "UV_TOOL_DIR", "uv"),
    movable(&["~/.cache/pypoetry/virtualenvs", "~/Library/Caches/pypoetry/virtualenvs"],
        "POETRY_VIRTUALENVS_PATH", "poetry"),
    movable(&["~/.cache/pypoetry", "~/Library/Caches/pypoetry", "~/AppData/Local/pypoetry/Cache"],
        "POETRY_CACHE_DIR", "poetry"),
    movable(&["~/.config/pypoetry", "~/Library/Application Support/pypoetry"],
        "POETRY_CONFIG_DIR", "poetry"),
    movable(&["~/.cache/pre-commit"], "PRE_COMMIT_HOME", "pre-commit"),
    movable(&["~/.pyenv"], "PYENV_ROOT", "pyenv"),
    movable(&["~/.cargo"], "CARGO_HOME", "cargo"),
    movable(&["~/.rustup"], "RUSTUP_HOME", "rustup"),
    movable(&["~/go/pkg/mod"], "GOMODCACHE", "go"),
    movable(&["~/go"], "GOPATH", "go"),
    movable(&["~/.cache/go-build", "~/Library/Caches/go-build", "~/AppData/Local/go-build"],
        "GOCACHE", "go"),
    movable(&["~/.gradle"], "GRADLE_USER_HOME", "java"),
    movable(&["~/.m2/repository"], MAVEN_REPOSITORY, "mvn java"),
    movable(&["~/.m2/wrapper"], "MAVEN_USER_HOME/wrapper", "java"),
    movable(&["~/.m2"], "", "mvn java"),
    movable(&["~/.nuget/packages"], "NUGET_PACKAGES", "dotnet"),
    movable(&["~/.cache/mise", "~/Library/Caches/mise"], "MISE_CACHE_DIR", "mise"),
    movable(&["~/.local/state/mise"], "MISE_STATE_DIR", "mise"),
    movable(&["~/.local/share/mise"], "MISE_DATA_DIR", "mise"),
    movable(&["~/.asdf"], "ASDF_DATA_DIR", "asdf"),
    movable(&["~/.cache"], "XDG_CACHE_HOME", ""),
    movable(&["~/.config"], "XDG_CONFIG_HOME", ""),
    movable(&["~/.local/share"], "XDG_DATA_HOME", ""),
    movable(&["~/.local/state"], "XDG_STATE_HOME", ""),
    movable(&["~/AppData/Local"], "LOCALAPPDATA", ""),
    movable(&["~/AppData/Roaming"], "APPDATA", ""),
];

/// Maven has a property for this and no variable. Here the property counts as one.
const MAVEN_REPOSITORY: &str = "maven.repo.local";

/// Settings that move a folder as a variable does, unless that is set: file, key and variable.
#[rustfmt::skip]
const SETTINGS: [(&str, &str, &str); 7] = [
    ("~/.npmrc", "cache", "NPM_CONFIG_CACHE"),
    ("~/.npmrc", "store-dir", "NPM_CONFIG_STORE_DIR"),
    ("~/.config/pnpm/rc", "store-dir", "NPM_CONFIG_STORE_DIR"),
    ("~/.config/pnpm/config.yaml", "storeDir", "PNPM_CONFIG_STORE_DIR"),
    ("~/Library/Preferences/pnpm/rc", "store-dir", "NPM_CONFIG_STORE_DIR"),
    ("~/Library/Preferences/pnpm/config.yaml", "storeDir", "PNPM_CONFIG_STORE_DIR"),
    ("~/.config/go/env", "GOMODCACHE", "GOMODCACHE"),
];

/// Folders of programs, settings and sockets. What holds one of them is no tool's cache.
const LANDMARKS: &str = "\
    ~/.cache/pre-commit ~/.config/git ~/.local/bin ~/.local/share/uv ~/.local/state ~/.cargo/bin \
    ~/.gradle/init.d ~/.m2/wrapper ~/go/bin ~/Library/Caches/ms-playwright /tmp /var/tmp \
    /dev /etc /opt /proc /run /usr/bin /usr/lib /usr/local/bin /usr/local/lib /usr/share /var/lib";

/// The places of the tools' folders under one set of variables.
pub struct ToolFolders {
    home: PathBuf,
    /// By their names in upper case, since npm takes either.
    variables: BTreeMap<String, OsString>,
}

/// A folder that a variable of its own has moved.
pub struct MovedFolder {
    pub variable: &'static str,
    pub usual: PathBuf,
    pub moved: PathBuf,
}

impl ToolFolders {
    /// Looks at nothing but `environment` and the home folder's name.
    pub fn new(environment: &BTreeMap<OsString, OsString>) -> Self {
        let mut variables: BTreeMap<String, OsString> = environment
            .iter()
            .filter(|(_, value)| !value.is_empty())
            .map(|(name, value)| (name.to_string_lossy().to_ascii_uppercase(), value.clone()))
            .collect();
        let repository = ["MAVEN_ARGS", "MAVEN_OPTS"]
            .iter()
            .filter_map(|name| variables.get(*name)?.to_str())
            .flat_map(str::split_whitespace)
            .find_map(|option| option.strip_prefix("-Dmaven.repo.local="))
            .map(OsString::from);
        variables.extend(repository.map(|folder| (MAVEN_REPOSITORY.to_owned(), folder)));
        Self {
            home: config::user_home(),
            variables,
        }
    }

    /// Adds the moves that the owner's settings files make.
    pub fn with_settings(mut self) -> Self {
        for (file, key, variable) in SETTINGS {
            let Some(text) = read_settings(&self.locate(file)) else {
                continue;
            };
            let mut pairs = text.lines().filter_map(|line| line.split_once(['=', ':']));
            if let Some((_, value)) = pairs.rfind(|(name, _)| name.trim() == key) {
                let value = value.trim().trim_matches(['"', '\'']);
                let value = value.replace("${HOME}", "~");
                let entry = self.variables.entry(variable.to_owned());
                entry.or_insert_with(|| value.into());
            }
        }
        self
    }

    /// Where the path is that is usually at `usual`.
    pub fn locate(&self, usual: &str) -> PathBuf {
        let moved = holders_of(usual).find_map(|(movable, rest)| {
            let mut moves = movable.moves.split(' ');
            Some(moves.find_map(|to| self.target(to))?.join(rest))
        });
        match moved {
            Some(moved) => moved.components().collect(),
            None => self.unmoved(usual),
        }
    }

    /// `usual`, with the home folder in place of `~`.
    pub fn unmoved(&self, usual: impl AsRef<Path>) -> PathBuf {
        match usual.as_ref().strip_prefix("~") {
            Ok(rest) => self.home.join(rest).components().collect(),
            Err(_) => usual.as_ref().to_owned(),
        }
    }

    /// `name` is in upper case.
    pub fn variable(&self, name: &str) -> Option<&OsString> {
        self.variables.get(name)
    }

    /// The folders that a variable of their own moves, once for each usual place.
    pub fn moved(&self) -> Vec<MovedFolder> {
        let mut found = Vec::new();
        for movable in MOVABLE {
            let variable = movable.moves.split(' ').next().unwrap_or_default();
            let is_variable = !variable.contains('/') && variable != MAVEN_REPOSITORY;
            if is_variable
                && !movable.programs.is_empty()
                && let Some(moved) = self.target(variable)
            {
                found.extend(movable.usual.iter().map(|usual| MovedFolder {
                    variable,
                    usual: self.unmoved(usual),
                    moved: moved.clone(),
                }));
            }
        }
        found
    }

    /// Whether this machine has a program that uses the folder at `usual`.
    pub(super) fn has_tool_for(&self, usual: &str) -> bool {
        let Some((movable, _)) = holders_of(usual).next() else {
            return false;
        };
        let mut programs = movable.programs.split_whitespace();
        programs.any(|program| self.find_program(program).is_some())
    }

    /// Whether the folder at `usual` exists, or a tool's own folder that would hold it, as
    /// `~/.cargo` does `~/.cargo/git`.
    pub(super) fn is_in_use(&self, usual: &str) -> bool {
        let is_in_existing = |(movable, rest): (&Movable, &str)| {
            let holder = usual.strip_suffix(rest).unwrap_or(usual);
            !movable.programs.is_empty() && self.locate(holder.trim_end_matches('/')).is_dir()
        };
        self.locate(usual).exists() || holders_of(usual).any(is_in_existing)
    }

    pub(super) fn find_program(&self, name: &str) -> Option<PathBuf> {
        which::which_in(name, self.variable("PATH"), &self.home).ok()
    }

    /// Whether `folder` can be taken for one tool's own. The home folder cannot, nor `~/.cache`.
    pub(super) fn is_narrow(&self, folder: &Path) -> bool {
        // Elsewhere, as in a project, a sandboxed command might have made the link.
        let is_owners_link = |link: &Path| {
            let parent = link.parent().unwrap_or(link);
            config::is_too_broad(&real_spelling(parent))
        };
        let mut links = folder.ancestors().filter(|path| path.is_symlink());
        let real = real_spelling(folder);
        let mut landmarks = LANDMARKS
            .split(' ')
            .flat_map(|usual| [self.unmoved(usual), self.locate(usual)]);
        links.all(is_owners_link)
            && !is_within(&self.home, &real)
            && (real.is_dir() || !real.exists())
            && !landmarks.any(|landmark| is_within(&real_spelling(&landmark), &real))
    }

    /// Whether a folder of PATH is at or below `real`.
    pub(super) fn holds_programs(&self, real: &Path) -> bool {
        self.variable("PATH").is_some_and(|path| {
            std::env::split_paths(path).any(|folder| is_within(&real_spelling(&folder), real))
        })
    }

    /// The path that one of a folder's `moves` gives, if its variable holds an absolute one.
    fn target(&self, to: &str) -> Option<PathBuf> {
        let (name, rest) = to.split_once('/').unwrap_or((to, ""));
        let value = self.variable(name)?;
        let base = match name {
            // It is a list, and downloads go to the first.
            "GOPATH" => std::env::split_paths(value).next()?,
            _ => self.unmoved(value),
        };
        let is_usable = base.is_absolute() && (base.parent().is_some() || rest.is_empty());
        is_usable.then(|| base.join(rest).components().collect())
    }
}

/// The text of a tool's settings. `None` for what is not a plain file, such as a pipe, which might
/// never end.
pub fn read_settings(file: &Path) -> Option<String> {
    let bytes = file.is_file().then(|| std::fs::read(file))?.ok()?;
    Some(config::decode_text(&bytes))
}

/// Whether a variable moves a tool's folder. `name` is in upper case.
pub fn moves_a_folder(name: &str) -> bool {
    let mut moves = MOVABLE.iter().flat_map(|movable| movable.moves.split(' '));
    moves.any(|to| to.split('/').next() == Some(name))
}

/// Whether `usual` could be a place on this system, as far as its spelling tells.
pub(super) fn is_native_place(usual: &str) -> bool {
    (cfg!(target_os = "macos") || !usual.starts_with("~/Library/"))
        && (cfg!(windows) || !usual.starts_with("~/AppData/"))
}

/// The movable folders at or above `usual`, nearest first, each with the way down from it.
fn holders_of(usual: &str) -> impl Iterator<Item = (&'static Movable, &str)> {
    MOVABLE.iter().filter_map(move |movable| {
        let rest = movable.usual.iter().find_map(|folder| {
            let rest = usual.strip_prefix(*folder)?;
            rest.strip_prefix('/').or(rest.is_empty().then_some(rest))
        })?;
        Some((movable, rest))
    })
}

#[cfg(test)]
#[cfg(unix)]
mod tests {
    use super::*;

    fn folders(variables: &[(&str, &str)]) -> ToolFolders {
        let pairs = variables.iter().map(|&(name, to)| (name.into(), to.into()));
        ToolFolders::new(&pairs.collect())
    }

    #[test]
    fn a_variable_moves_its_folder() {
        for (name, value, usual, expected) in [
            ("npm_config_cache", "/a", "~/.npm", "/a"),
            ("CARGO_HOME", "/a/", "~/.cargo/registry", "/a/registry"),
            ("GOPATH", "/a:/b", "~/go/pkg/mod", "/a/pkg/mod"),
            ("XDG_CACHE_HOME", "/a", "~/.cache/uv", "/a/uv"),
            ("XDG_DATA_HOME", "/a", "~/.yarn/berry", "/a/yarn/berry"),
            (
                "MAVEN_OPTS",
                "-Dmaven.repo.local=/a",
                "~/.m2/repository",
                "/a",
            ),
        ] {
            assert_eq!(folders(&[(name, value)]).locate(usual), Path::new(expected));
        }
    }

    #[test]
    fn a_tools_own_variable_beats_a_shared_one() {
        let folders = folders(&[("XDG_CACHE_HOME", "/a"), ("UV_CACHE_DIR", "/b")]);
        assert_eq!(folders.locate("~/.cache/uv"), Path::new("/b"));
    }

    #[test]
    fn a_value_that_is_no_absolute_path_moves_nothing() {
        for value in ["", "off", "./cache"] {
            let folders = folders(&[("GOCACHE", value)]);
            let usual = "~/.cache/go-build";
            assert_eq!(folders.locate(usual), folders.unmoved(usual));
        }
    }

    #[test]
    fn a_folder_that_holds_more_than_a_cache_is_not_narrow() {
        let folders = folders(&[]);
        for broad in [
            "/",
            "/tmp",
            "~",
            "~/..",
            "~/.cache",
            "~/.config",
            "~/.local",
        ] {
            assert!(!folders.is_narrow(&folders.unmoved(broad)), "{broad}");
        }
        assert!(folders.is_narrow(Path::new("/nowhere/cache")));
    }
}
