//! What git in a sandbox asks of the server, and what it gets back.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::settings::{KeyChange, Setting};

/// A part of a git command that the sandbox would stop. Any command can make one up.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case", tag = "kind")]
pub enum Request {
    Configure(ConfigRequest),
    Run(RunRequest),
    Sign(SignRequest),
}

/// Keys to set in a repository's config.
#[derive(Serialize, Deserialize)]
pub struct ConfigRequest {
    pub common_folder: PathBuf,
    pub changes: Vec<KeyChange>,
}

/// A whole command, for a sandbox that lets it finish.
#[derive(Serialize, Deserialize)]
pub struct RunRequest {
    pub work_tree: PathBuf,
    pub git_folder: PathBuf,
    pub folder: PathBuf,
    /// What the caller gave with `-c`.
    pub settings: Vec<Setting>,
    /// The variables that name a commit's author and committer.
    pub identity: Vec<(String, String)>,
    pub subcommand: String,
    pub arguments: Vec<String>,
    /// The files that it would change and cannot, relative to the work tree.
    pub blocked: Vec<String>,
}

/// A commit or tag to sign, and how git would have signed it.
#[derive(Serialize, Deserialize)]
pub struct SignRequest {
    pub folder: PathBuf,
    pub common_folder: PathBuf,
    pub format: String,
    pub program: String,
    pub key: Option<String>,
    /// Empty to ask the owner ahead of a series of commits.
    pub payload: Vec<u8>,
}

/// What the program that the server ran has printed, and how it ended.
#[derive(Default, Serialize, Deserialize)]
pub struct Output {
    pub has_failed: bool,
    pub stdout: String,
    pub stderr: String,
}
