//! Which paths one call may touch.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{ClosedPorts, Mode, Policy, is_within};
use crate::failure::{Failure, Result, failure};

/// The policy in force for one call, with the folders that its chat may use.
#[derive(Clone, Debug)]
pub struct Scope {
    pub policy: Arc<Policy>,
    /// The workspace first, then the other allowed folders, by their real paths.
    pub folders: Vec<PathBuf>,
    /// Longarm's own settings, state and credentials, which no policy opens.
    pub closed: Arc<[PathBuf]>,
    pub ports: ClosedPorts,
}

impl Scope {
    /// Admits a path that has no links left in it.
    pub fn admit(&self, real: &Path) -> Result<()> {
        self.refuse_denied(real)?;
        if self.contains(real) {
            return Ok(());
        }
        let folders: Vec<_> = self
            .folders
            .iter()
            .map(|folder| folder.display().to_string())
            .collect();
        Err(failure!(
            PermissionDenied,
            "{} is outside the allowed folders ({}). project_open asks the owner for another \
             folder, or the owner can run `longarm allow DIR`.",
            real.display(),
            folders.join(", ")
        )
        .by_rule("allowed_folders"))
    }

    /// As [`Self::admit`], for a path that is to change. What holds Longarm's files cannot move or
    /// go.
    pub fn admit_change(&self, real: &Path) -> Result<()> {
        self.admit(real)?;
        let program = crate::process::own_program().ok();
        let mut own_paths = self.closed.iter().map(PathBuf::as_path).chain(program);
        match own_paths.find(|own| is_within(own, real) && own.exists()) {
            Some(own) => Err(own_file_refusal(own)),
            None => Ok(()),
        }
    }

    /// Whether a path is in the allowed folders.
    pub fn contains(&self, real: &Path) -> bool {
        self.policy.mode == Mode::Full || self.folders.iter().any(|folder| is_within(real, folder))
    }

    /// Refuses Longarm's own files and the policy's `denied_paths`, wherever they are.
    pub fn refuse_denied(&self, path: &Path) -> Result<()> {
        // A process's environment and memory hold the secrets that Longarm keeps from its children.
        let process_secrets = is_within(path, Path::new("/proc"))
            && (path.ends_with("environ") || path.ends_with("mem"));
        if process_secrets || self.closed.iter().any(|own| is_within(path, own)) {
            return Err(own_file_refusal(path));
        }
        match self.policy.denied.find(path) {
            Some(pattern) => Err(failure!(
                PermissionDenied,
                "{} matches `{pattern}` in the policy's denied_paths. The owner can change that \
                 list.",
                path.display()
            )
            .by_rule(format!("denied_paths: {pattern}"))),
            None => Ok(()),
        }
    }
}

fn own_file_refusal(path: &Path) -> Failure {
    failure!(
        PermissionDenied,
        "{} belongs to Longarm itself (its program, settings, state or secrets), which no policy \
         opens to the tools. Only the owner can change it.",
        path.display()
    )
    .by_rule("own files")
}
