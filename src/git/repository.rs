//! The repository that a command is about, as the real git sees it from inside the sandbox.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::settings::{self, Setting};

/// The real git, with the options that the caller put before the subcommand.
#[derive(Clone)]
pub struct Git {
    pub program: PathBuf,
    pub globals: Vec<String>,
}

/// Where a repository's parts are, and its settings.
pub struct Repository {
    pub git: Git,
    pub git_folder: PathBuf,
    /// Holds the config. It differs from the git folder in a linked worktree.
    pub common_folder: PathBuf,
    pub hooks_folder: PathBuf,
    /// For a bare repository, the git folder.
    pub work_tree: PathBuf,
    /// Where git runs, after any `-C`.
    pub folder: PathBuf,
    pub settings: Vec<Setting>,
    /// Those of the settings that come from `-c` or from variables.
    pub given_settings: Vec<Setting>,
}

impl Git {
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.args(&self.globals);
        command
    }

    /// What git prints, if it succeeds. The command itself will report whatever is wrong.
    pub fn read(&self, arguments: &[&str]) -> Option<String> {
        let mut command = self.command();
        let output = command.args(arguments).stdin(Stdio::null()).output().ok()?;
        let text = String::from_utf8_lossy(&output.stdout);
        let text = text.strip_suffix('\n').unwrap_or(&text);
        output.status.success().then(|| text.to_owned())
    }

    /// The fields that git prints with `-z`.
    pub fn list(&self, arguments: &[&str]) -> Vec<String> {
        let text = self.read(arguments).unwrap_or_default();
        let fields = text.split('\0').filter(|field| !field.is_empty());
        fields.map(str::to_owned).collect()
    }

    /// The id of the commit that `name` stands for.
    pub fn commit(&self, name: &str) -> Option<String> {
        let name = if name == "-" { "@{-1}" } else { name };
        // `a...b` is their merge base, and a side that is left out is HEAD.
        if let Some((left, right)) = name.split_once("...") {
            let [left, right] =
                [left, right].map(|side| if side.is_empty() { "HEAD" } else { side });
            return self.read(&["merge-base", left, right]);
        }
        let id = self.read(&["rev-parse", "-q", "--verify", name])?;
        self.read(&["rev-parse", "-q", "--verify", &format!("{id}^{{commit}}")])
    }

    pub fn settings_in(&self, file: &Path) -> Option<Vec<Setting>> {
        let file = file.to_string_lossy();
        let listing = self.read(&["config", "--file", &file, "--list", "-z"])?;
        Some(settings::parse(&listing))
    }
}

impl Repository {
    pub fn find(git: &Git) -> Option<Self> {
        let places = git.read(&[
            "rev-parse",
            "--path-format=absolute",
            "--git-dir",
            "--git-common-dir",
            "--git-path",
            "hooks",
        ])?;
        let places: Vec<&Path> = places.lines().map(Path::new).collect();
        let [git_folder, common_folder, hooks_folder] = places[..] else {
            return None;
        };
        let inside = git.read(&["rev-parse", "--show-toplevel", "--show-prefix"]);
        let (work_tree, prefix) = match inside.as_deref().and_then(|text| text.split_once('\n')) {
            Some((top, prefix)) => (Path::new(top), prefix),
            None => (git_folder, ""),
        };
        let listing = git.read(&["config", "--list", "--show-scope", "-z"])?;
        Some(Self {
            git: git.clone(),
            git_folder: git_folder.to_owned(),
            common_folder: common_folder.to_owned(),
            hooks_folder: hooks_folder.to_owned(),
            work_tree: work_tree.to_owned(),
            folder: work_tree.join(prefix),
            settings: settings::parse_scoped(&listing, |_| true),
            given_settings: settings::parse_scoped(&listing, |scope| scope == "command"),
        })
    }

    pub fn config(&self) -> PathBuf {
        self.common_folder.join("config")
    }

    pub fn setting(&self, key: &str) -> Option<&str> {
        settings::last_value(&self.settings, key)
    }

    pub fn is_on(&self, key: &str) -> bool {
        let value = self.setting(key).unwrap_or_default().to_ascii_lowercase();
        !["", "false", "no", "off", "0"].contains(&value.as_str())
    }
}
